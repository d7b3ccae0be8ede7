"""The normal form in which quotes and passages are compared, and the way back to the text."""

import re
import unicodedata
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from evalsmith.text import well_formed

_ASCII = bytes(range(128))
_PUNCTUATION = bytes(byte for byte in _ASCII if not chr(byte).isalnum())
_LOWER_CASE = bytes(range(256)).lower()
_IS_KEPT = bytes(byte not in _PUNCTUATION for byte in range(256))
# A text may hold half a surrogate pair.
_ANY = "surrogatepass"
_CURLY_QUOTES_AND_DASHES = "\u2019\u2014\u201c\u201d\u2013"
# With more characters beyond ASCII than this, one pass over all is quicker than one for each.
_FEW = 40
# Unicode classes these with letters: an apostrophe, and what makes a symbol an emoji.
_NOT_LETTERS = "\u02bc\ufe0f"
_MAY_BE_DROPPED = re.compile(f"[^\\x00-\\x7f\\w]|[{_NOT_LETTERS}]")

_TAGS = "a|b|i|u|p|br|hr|em|strong|code|kbd|pre|span|div|sub|sup|img|h[1-6]|[ou]l|li|table|t[dhr]"
# The markup that has letters in it. The rest is punctuation.
_MARKUP = re.compile(
    r'\]\((?=[^()\s]*[/#.])(?:[^()\s]|\([^()\s]*+\))*+(?: "[^"\n]*+")?(?:\)|\Z)'  # link targets
    rf"|<(?:/?(?:{_TAGS})(?:\s[^<>]*+)?/?|!--[^<>]*+)>"
    r"|&(?:amp|lt|gt|quot|apos|nbsp|[mn]dash|[lr][sd]quo|#39|#x27);"
    r"|```\w++(?=\r?\n)"
)
# Each match ends at a digit. A comma near the end of a text may be a cut thousands separator.
_NUMBER_MARK = re.compile(
    r"(?P<minus>(?<![\w*`)\]%\u2013\u2014-])[*_`]*+[-\u2212\u2013][$\u20ac\u00a3]?(?=\d))"
    r"|(?P<unknown>(?<=\d),(?=\d\d?\Z))"
    r"|(?P<point>(?<![^\d\s(-])[.\uff0e](?=\d)|(?<=\d),(?=\d\d?(?![\d,])))"
)


def normal_form(text: str) -> str:
    """The letters and digits of `text` outside its markup, in lower case and Unicode's NFKD.

    Each character is changed by itself, so chunks have the form that they had in their document.
    """
    text = _without_markup(text)
    if not text.isascii():
        text = _beyond_ascii(text)
    return text.encode().translate(_LOWER_CASE, _PUNCTUATION).decode()


def _without_markup(text: str) -> str:
    """Spaces take its place, so that offsets stay as they are."""
    if "]" in text or "<" in text or "&" in text or "`" in text:
        return _MARKUP.sub(lambda found: " " * len(found[0]), text)
    return text


def _beyond_ascii(text: str) -> str:
    # English mostly has nothing else.
    for character in _CURLY_QUOTES_AND_DASHES:
        text = text.replace(character, "")
        if text.isascii():
            return text
    others = text.encode("utf-8", _ANY).translate(None, _ASCII).decode("utf-8", _ANY)
    if len(others) > _FEW:
        text = unicodedata.normalize("NFKD", well_formed(text)).casefold()
        others = "".join(_MAY_BE_DROPPED.findall(text))
    for character in set(others):
        text = text.replace(character, _normal_character(character))
    return text


@lru_cache(maxsize=10_000)
def _normal_character(character: str) -> str:
    """Accents and vowel signs are kept with their letters."""
    parts = unicodedata.normalize("NFKD", character).casefold()
    return "".join(part for part in parts if _is_kept(part))


def _is_kept(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" and character not in _NOT_LETTERS


# One more than the length of each character's normal form; 0 until it is first met.
_WIDTHS = np.zeros(0x110000, dtype=np.uint8)


def origins(text: str) -> NDArray[np.intp]:
    """For each character of `normal_form(text)`, the offset in `text` that it comes from."""
    text = _without_markup(text)
    if text.isascii():
        return np.frombuffer(text.encode().translate(_IS_KEPT), dtype=bool).nonzero()[0]
    codes = np.frombuffer(text.encode("utf-32-le", _ANY), dtype=np.uint32)
    widths = _WIDTHS.take(codes)
    if np.count_nonzero(widths) < len(widths):
        for code in set(codes[widths == 0].tolist()):
            _WIDTHS[code] = len(normal_form(chr(code))) + 1
        widths = _WIDTHS.take(codes)
    if np.count_nonzero(widths > 2):
        return np.arange(len(text)).repeat(widths - 1)
    return np.flatnonzero(widths == 2)


def number_marks(text: str, start: int, end: int) -> dict[int, str | None]:
    """The digits that follow a minus sign or a decimal point, by their offsets in `text`."""
    found = _NUMBER_MARK.finditer(text, max(start - 8, 0), min(end + 4, len(text)))
    return {mark.end(): mark.lastgroup for mark in found if start <= mark.end() < end}
