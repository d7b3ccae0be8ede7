"""Tests on one text or one number. Canonically equivalent Unicode is equal."""

import math
import re
from bisect import bisect_right
from decimal import MAX_PREC, Context, Decimal
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from evalsmith.base import Input
from evalsmith.text import canonical, clip, printable

# ECMAScript's WhiteSpace and LineTerminator. Unlike Python's set it has U+FEFF and lacks U+0085.
SPACE = (
    " \t\n\v\f\r\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)

# A start and an end, in code points.
Range = tuple[int, int]


def trim(text: str) -> str:
    """JavaScript's `trim`."""
    return text.strip(SPACE)


def trimmed_range(text: str, start: int = 0, end: int | None = None) -> Range:
    """Where `text[start:end]` lies once it is trimmed."""
    end = start + len(text[start:end].rstrip(SPACE))
    return end - len(text[start:end].lstrip(SPACE)), end


def comparable(text: str, case_sensitive: bool) -> str:
    """The form in which both sides of a comparison are put."""
    if text.isascii():
        return text if case_sensitive else text.lower()
    return canonical(text) if case_sensitive else canonical(canonical(text).casefold())


def range_before_folding(text: str, folded: Range, case_sensitive: bool) -> Range:
    """The part of `text` that became the range `folded` of its comparable form."""
    if text.isascii():
        return folded

    def folded_length(length: int) -> int:
        return len(comparable(text[:length], case_sensitive))

    lengths = range(len(text) + 1)
    start, end = (bisect_right(lengths, at, key=folded_length) - 1 for at in folded)
    # The range may end inside a letter that became two, as ß does.
    return start, end + (folded_length(end) < folded[1])


_EATEN_BACKSLASH = re.compile(r"[\a\x08\f\v](?=[A-Za-z])|(?<=[A-Za-z])\x08")


def _keeps_its_backslashes(text: str) -> str:
    if not text.isprintable() and (found := _EATEN_BACKSLASH.search(text)):
        raise ValueError(
            f"holds the control character {printable(found[0])}, as when double quotes eat a "
            "backslash. Use single quotes in YAML, or two backslashes in JSON. For \\b as the edge "
            "of a word, use `type: regex`."
        )
    return text


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("is empty, and so is found in any text. Write what to look for.")
    return _keeps_its_backslashes(text)


# Text to compare with, and text to look for.
ExpectedText = Annotated[str, AfterValidator(_keeps_its_backslashes)]
Needle = Annotated[str, AfterValidator(_not_empty)]


class Contains(Input):
    """Text that holds `value`."""

    value: Needle = Field(description="The text to look for.")
    case_sensitive: bool = Field(False, description="Whether letter case must agree.")

    def found_in(self, text: str) -> bool:
        return comparable(self.value, self.case_sensitive) in comparable(text, self.case_sensitive)


_EXACT = Context(prec=MAX_PREC)


def _keep_integer(value: object, as_float: ValidatorFunctionWrapHandler) -> object:
    """A float cannot tell 64-bit ids apart."""
    return value if type(value) is int else as_float(value)


def _not_a_percentage(share: float) -> float:
    if share >= 1:
        raise ValueError(
            f"{share:g} allows a difference of {share:.0%}. Write {share / 100:g} for {share:g}%, "
            "or use `tolerance`."
        )
    return share


class Number(Input):
    """`value`, give or take the wider of the two tolerances. Both ends count."""

    value: Annotated[float, WrapValidator(_keep_integer)] = Field(
        description="The expected number."
    )
    tolerance: float = Field(0, ge=0, description="The largest absolute difference allowed.")
    relative_tolerance: Annotated[float, AfterValidator(_not_a_percentage)] = Field(
        0, ge=0, description="The largest difference allowed, as a share of `value`: 0.01 is 1%."
    )

    def accepts(self, actual: object) -> bool:
        """Whether `actual` is near enough. Text, booleans and NaN never are."""
        if isinstance(actual, bool) or not isinstance(actual, int | float):
            return False
        if actual == self.value and type(actual) is type(self.value):
            return True
        low, high = self._bounds
        written = _as_written(actual)
        return written.is_finite() and low <= written <= high

    def describe(self) -> str:
        """For a message: `120`, or `119.5 to 120.5`."""
        low, high = (clip(f"{_EXACT.normalize(bound):f}", 40) for bound in self._bounds)
        return low if low == high else f"{low} to {high}"

    @cached_property
    def _bounds(self) -> tuple[Decimal, Decimal]:
        value = _as_written(self.value)
        share = _EXACT.multiply(value.copy_abs(), _as_written(self.relative_tolerance))
        margin = max(_as_written(self.tolerance), share)
        return _EXACT.subtract(value, margin), _EXACT.add(value, margin)


def _as_written(number: float) -> Decimal:
    """The decimal that a person would write: 0.1 + 0.2 is 0.3."""
    if isinstance(number, int):
        return Decimal(number)
    short = f"{number:.15g}"
    is_noise = not number.is_integer() and abs(float(short) - number) <= math.ulp(number)
    return Decimal(short if is_noise else str(number))
