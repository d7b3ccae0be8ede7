"""The form in which quotes and passages are compared, and the way back to the text as given."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_SPACES = b" \t\n\r\f\v\x1c\x1d\x1e\x1f"
_LOWER_CASE = bytes(range(256)).lower()
_ASCII = bytes(range(128))
# What Unicode's own normal form leaves alone: curly quotes, rare spaces and invisible marks.
_RESPELT = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"'),
    **dict.fromkeys("\x85\u1680\u2028\u2029\u00ad\u200b\u2060\ufeff", ""),
}
_MOSTLY_ASCII = 8


def squash(text: str) -> str:
    """`text` in lower case and Unicode's NFKD, with straight quotes and without white space.

    Each character is changed by itself, so a text squashes as its chunks do, wherever it is cut.
    """
    if text.isascii():
        return text.encode().translate(_LOWER_CASE, _SPACES).decode()
    data = unicodedata.normalize("NFKD", text).encode("utf-8", "surrogatepass")
    text = data.translate(_LOWER_CASE, _SPACES).decode("utf-8", "surrogatepass")
    # Only the characters beyond ASCII are left to change, and English has few.
    others = data.translate(None, _ASCII).decode("utf-8", "surrogatepass")
    if others != others.casefold():
        text = text.casefold()
    for character in set(others) & _RESPELT.keys() if len(others) < _MOSTLY_ASCII else _RESPELT:
        text = text.replace(character, _RESPELT[character])
    return text


# One more than the length of each character once squashed; 0 until it is first met.
_WIDTHS = np.zeros(0x110000, dtype=np.uint8)


def _ends(text: str) -> NDArray[np.int64]:
    """For each character, how long the text up to and including it is once squashed."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
    widths = _WIDTHS.take(codes)
    if not widths.all():
        for code in set(codes[widths == 0].tolist()):
            _WIDTHS[code] = len(squash(chr(code))) + 1
        widths = _WIDTHS.take(codes)
    return (widths - 1).cumsum(dtype=np.int64)


def offsets_in(text: str, positions: Sequence[int]) -> list[int]:
    """Where in `text` the characters at these positions of `squash(text)` come from."""
    offsets: list[int] = _ends(text).searchsorted(positions, "right").tolist()
    return offsets


def positions_of(text: str, offsets: Sequence[int]) -> list[int]:
    """Where in `squash(text)` the text from each of these offsets, all above 0, begins."""
    positions: list[int] = _ends(text)[np.array(offsets, dtype=np.int64) - 1].tolist()
    return positions


def span_in(text: str, start: int, end: int) -> tuple[int, int]:
    """The range of `text` that became `squash(text)[start:end]`."""
    first, last = offsets_in(text, (start, end - 1))
    return first, last + 1
