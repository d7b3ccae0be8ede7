"""The form in which quotes and passages are compared, and the way back to the text as given."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from evalsmith.text import well_formed

_SPACES = b" \t\n\r\f\v\x1c\x1d\x1e\x1f"
_LOWER_CASE = bytes(range(256)).lower()
# A text may hold half a surrogate pair.
_ANY = "surrogatepass"
_ASCII = bytes(range(128))
_IS_INK = bytes(byte not in _SPACES for byte in range(256))
# What Unicode's own normal form leaves alone: quotes, dashes, rare spaces and invisible marks.
_RESPELT = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\x85\u1680\u2028\u2029\u00ad\u200b\u2060\ufeff", ""),
}
_USUAL = "\u2019\u2014\u201c\u201d\u2013"
# With no more characters beyond ASCII than this, replacing each is quicker than a pass over all.
_FEW = 40


def squash(text: str) -> str:
    """`text` in lower case and Unicode's NFKD, with straight quotes and without white space.

    Each character is changed by itself, so a text squashes as its chunks do, wherever it is cut.
    """
    if not text.isascii():
        text = _beyond_ascii(text)
    return text.encode().translate(_LOWER_CASE, _SPACES).decode()


def _beyond_ascii(text: str) -> str:
    """`_respelt`, by the quickest way. English mostly has nothing but its usual punctuation."""
    for character in _USUAL:
        text = text.replace(character, _RESPELT[character])
        if text.isascii():
            return text
    others = text.encode("utf-8", _ANY).translate(None, _ASCII).decode("utf-8", _ANY)
    if len(others) > _FEW:
        return _respelt(text)
    for character in set(others):
        text = text.replace(character, _respelt_character(character))
    return text


def _respelt(text: str) -> str:
    text = unicodedata.normalize("NFKD", well_formed(text)).casefold()
    for character, plain in _RESPELT.items():
        text = text.replace(character, plain)
    return text


_respelt_character = lru_cache(maxsize=10_000)(_respelt)

# One more than the length of each character once squashed; 0 until it is first met.
_WIDTHS = np.zeros(0x110000, dtype=np.uint8)


def _origins(text: str) -> NDArray[np.intp]:
    """For each character of `squash(text)`, the offset in `text` that it comes from."""
    if text.isascii():
        return np.frombuffer(text.encode().translate(_IS_INK), dtype=bool).nonzero()[0]
    codes = np.frombuffer(text.encode("utf-32-le", _ANY), dtype=np.uint32)
    widths = _WIDTHS.take(codes)
    if np.count_nonzero(widths) < len(widths):
        for code in set(codes[widths == 0].tolist()):
            _WIDTHS[code] = len(squash(chr(code))) + 1
        widths = _WIDTHS.take(codes)
    if np.count_nonzero(widths > 2):
        return np.arange(len(text)).repeat(widths - 1)
    return np.flatnonzero(widths == 2)


def offsets_in(text: str, positions: Sequence[int]) -> list[int]:
    """Where in `text` these positions of `squash(text)` come from. Its end comes from the end."""
    origins = _origins(text)
    return [origins.item(at) if at < len(origins) else len(text) for at in positions]


def positions_of(text: str, offsets: Sequence[int]) -> list[int]:
    """Where in `squash(text)` the text from each of these offsets begins."""
    positions: list[int] = _origins(text).searchsorted(offsets).tolist()
    return positions


def span_in(text: str, start: int, end: int) -> tuple[int, int]:
    """The range of `text` that became `squash(text)[start:end]`."""
    first, last = offsets_in(text, (start, end - 1))
    return first, last + 1
