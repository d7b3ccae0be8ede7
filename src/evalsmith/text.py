"""Users' text: its one spelling, and how messages quote it."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import islice

# Controls, line and paragraph separators, bidirectional overrides, and what XML forbids.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def canonical(text: str) -> str:
    """Compose accents, so that text saved on macOS equals the same text saved elsewhere."""
    return unicodedata.normalize("NFC", text)


def well_formed(text: str) -> str:
    """A plain `str` without half a surrogate pair, which no file, report or regex can take."""
    if text.isascii():
        return str.__str__(text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def fold(name: object) -> str:
    """`Query ID`, `query-id` and `queryId` are one name."""
    return re.sub(r"[\s_\-.]+", "", str(name)).casefold()


def printable(text: str) -> str:
    """One line in which control characters are spelt out instead of obeyed."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def clip(text: str, width: int = 80) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def abridge(text: str, width: int) -> str:
    """A long text without its middle, for when both ends matter."""
    if len(text) <= width:
        return text
    head = (width - 3) // 2
    return f"{text[:head]}...{text[head + 3 - width :]}"


def quote(value: object, width: int = 60) -> str:
    """A user's value as short JSON, for a message."""
    if isinstance(value, str):
        value = value[: width + 1]
    return clip(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True), width)


def shared_start(one: str, other: str) -> int:
    """How many characters two texts have in common before they differ."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def sample(names: Collection[str], most: int = 3) -> str:
    """The first few names, and how many others there are."""
    shown = ", ".join(quote(name) for name in islice(names, most))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists them if none is near."""
    from difflib import get_close_matches

    by_folded = {option.casefold(): option for option in valid}
    near = get_close_matches(name[:100].casefold(), by_folded, n=1)
    if near:
        return f"Did you mean {quote(by_folded[near[0]])}?"
    return f"Use one of {sample(by_folded.values(), 20)}." if by_folded else "There are none."
