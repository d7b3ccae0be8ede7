"""What every input and result model shares."""

from evalsmith.base.inputs import WHOLE, Id, Input
from evalsmith.base.results import Result, ResultWarning, Score, hidden, optional
from evalsmith.base.validation import KeyPath, parse, spell_path

__all__ = [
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
