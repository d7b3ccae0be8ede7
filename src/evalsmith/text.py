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
_MOST_LISTED = 30
_OPPOSITES = {"min", "max", "no", "non", "not"}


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


def camel_case(name: str) -> str:
    """A field's key in files. pydantic's own `to_camel` is slow enough to show at start-up."""
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))


def printable(text: str) -> str:
    """One line in which control characters are spelt out instead of obeyed."""
    if text.isprintable():
        return text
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
    """A sentence that offers the valid name which `name` is a slip for, or else lists them."""
    from difflib import SequenceMatcher

    given, options = fold(name[:100]), list(dict.fromkeys(valid))

    def distance(option: str) -> float:
        return -SequenceMatcher(None, given, fold(option[:100])).ratio()

    slips = [option for option in options if is_slip(name, option)]
    # `drop` is short for `maxDrop`, if for nothing else.
    longer = [option for option in options if given in _words(option)]
    if meant := slips or (longer if len(longer) == 1 else []):
        return f"Did you mean {quote(min(meant, key=distance))}?"
    if len(options) > _MOST_LISTED:
        options.sort(key=distance)
    return f"Use one of {sample(options, _MOST_LISTED)}." if options else "There are none."


def is_slip(name: str, option: str) -> bool:
    """The one rule for "near": `option` in another style, a letter off, or two in a long name.

    Not if it is a name with another meaning: `minCalls` for `maxCalls`, `border` for `order`.
    """
    a, b = fold(name[:100]), fold(option[:100])
    # A metric's cut-off makes no name more alike.
    letters = len(a.partition("@")[0])
    allowed = 2 if letters >= 9 else 1 if letters >= 3 else 0
    if abs(len(a) - len(b)) > allowed or ("@" in a) > ("@" in b):
        return False
    if sorted(a) != sorted(b) and (a[:1] != b[:1] or len(a) == len(b) < 4):
        return False
    if _OPPOSITES & {*_words(name)} - {*_words(option)}:
        return False
    # It is slow to load, and few names get this far.
    from rapidfuzz.distance import OSA

    return OSA.distance(a, b, score_cutoff=2) <= allowed


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+", name[:100])]
