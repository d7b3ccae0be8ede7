"""How checks compare texts. Canonically equivalent Unicode is equal."""

import re
from bisect import bisect_right
from typing import Annotated

from pydantic import AfterValidator, Field

from evalsmith.text import canonical, printable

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
    if canonical(text) == text and len(comparable(text, case_sensitive)) == len(text):
        return folded

    def folded_length(length: int) -> int:
        return len(comparable(text[:length], case_sensitive))

    lengths = range(len(text) + 1)
    start, end = (bisect_right(lengths, at, key=folded_length) - 1 for at in folded)
    # The range may end inside a letter that became two, as ß does.
    return start, end + (folded_length(end) < folded[1])


_EATEN_BACKSLASH = re.compile(r"[\a\x08\f\v](?=[A-Za-z])|(?<=[A-Za-z])\x08")


def _can_be_looked_for(text: str) -> str:
    if not text:
        raise ValueError("is empty, and so is found in any text. Write what to look for.")
    if not text.isprintable() and (found := _EATEN_BACKSLASH.search(text)):
        raise ValueError(
            f"holds the control character {printable(found[0])}, as when double quotes eat a "
            "backslash. Use single quotes in YAML, or two backslashes in JSON. For \\b as the edge "
            "of a word, use `type: regex`."
        )
    return text


# Text to look for.
Needle = Annotated[str, AfterValidator(_can_be_looked_for)]
CaseSensitive = Annotated[bool, Field(description="Whether letter case must agree.")]
Trim = Annotated[bool, Field(description="Whether to ignore white space at both ends.")]
