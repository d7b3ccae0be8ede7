"""What every input and result model shares."""

from evalsmith.base.inputs import WHOLE, Id, Input
from evalsmith.base.results import Result, ResultWarning, Score, hidden, optional
from evalsmith.base.validation import ON_FIRST_USE, KeyPath, parse, spell_path

__all__ = [
    "ON_FIRST_USE",
    "WHOLE",
    "Id",
    "Input",
    "KeyPath",
    "Result",
    "ResultWarning",
    "Score",
    "hidden",
    "optional",
    "parse",
    "spell_path",
]
