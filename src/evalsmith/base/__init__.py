"""What every input and result model shares."""

from evalsmith.base.inputs import (
    BY_TYPE,
    ON_FIRST_USE,
    WHOLE,
    Id,
    Input,
    KeyPath,
    parse,
    spell_path,
)
from evalsmith.base.results import Result, ResultWarning, Score, hidden, optional

__all__ = [
    "BY_TYPE",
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
