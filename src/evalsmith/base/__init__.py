"""What every input and result model shares."""

from evalsmith.base.inputs import DISTINCT_KEYS, WHOLE, Id, Input, Record
from evalsmith.base.results import (
    Difference,
    PValue,
    Result,
    ResultWarning,
    Score,
    Section,
    hidden,
    optional,
    round_difference,
    round_score,
)
from evalsmith.base.validation import KeyPath, parse, spell_path

__all__ = [
    "DISTINCT_KEYS",
    "WHOLE",
    "Difference",
    "Id",
    "Input",
    "KeyPath",
    "PValue",
    "Record",
    "Result",
    "ResultWarning",
    "Score",
    "Section",
    "hidden",
    "optional",
    "parse",
    "round_difference",
    "round_score",
    "spell_path",
]
