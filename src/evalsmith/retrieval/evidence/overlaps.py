"""Where a passage and a quote have the same text.

A chunk holds one unbroken piece of a quote. The piece starts where the quote or the chunk starts,
and ends where the quote or the chunk ends. Shared words anywhere else are chance.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Postfix

from evalsmith.retrieval.evidence.plain_text import normal_form, number_marks, origins

# The shortest piece that counts by itself: two English words, or half as many Chinese characters.
_SHORTEST, _SHORTEST_WIDE = 11, 5
# Enough for lines of metadata, or for a sentence or two of context.
LONGEST_TITLE = 600
# In text such as "aaaa", every place would be tried. This many characters are compared at most.
_MOST_COMPARED = 1_000_000

_WIDE = re.compile("[\u2e80-\u9fff]")
_DIGIT = re.compile(r"\d")
_ENDS_A_SENTENCE = re.compile(r"[.!?\u3002][\W_]*\Z")
_WORD_GOES_ON = re.compile(r"[^\W_\u0e00-\U0010ffff]|(?<=\d)[.,]\d")
_NUMBER_GOES_ON = re.compile(r"(?<=\d)[.,]?\d")
_INSIDE_GROUPED_NUMBER = re.compile(r"\d{0,2},\d{3}|(?<=\d,\d)\d\d|(?<=\d,\d\d)\d")


class Quote:
    """With a `doc`, it counts only in that document's passages."""

    def __init__(self, text: str, doc: str | None = None) -> None:
        self.text, self.doc, self.plain = text, doc, normal_form(text)
        is_wide = not self.plain.isascii() and 2 * len(_WIDE.findall(self.plain)) > len(self.plain)
        self.shortest = min(_SHORTEST_WIDE if is_wide else _SHORTEST, len(self.plain))

    @cached_property
    def origins(self) -> NDArray[np.intp]:
        return origins(self.text)


class Piece(NamedTuple):
    """`quote.plain[start:end]` stands at `at` in the normal form of passage number `passage`."""

    passage: int
    at: int
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class Passages:
    """One query's passages, best first. Each is put in normal form when a search reaches it."""

    def __init__(
        self,
        texts: Sequence[str],
        docs: Sequence[str | None] = (),
        normalise: Callable[[str], str] = normal_form,
    ) -> None:
        self.texts, self.docs = texts, docs
        self.plain: list[str] = []
        self._normalise = normalise
        self._origins: dict[int, NDArray[np.intp]] = {}

    def normalised(self, count: int | None = None) -> list[str]:
        """The normal forms of the first `count` passages; by default of all."""
        self.plain += map(self._normalise, self.texts[len(self.plain) : count])
        return self.plain[:count]

    def open_to(self, quote: Quote, count: int | None) -> list[str]:
        """The same, with the passages of other documents left empty."""
        texts = self.normalised(count)
        if quote.doc is None:
            return texts
        docs = zip(texts, self.docs, strict=False)
        return [text if doc == quote.doc else "" for text, doc in docs]

    def origins(self, number: int) -> NDArray[np.intp]:
        if number not in self._origins:
            self._origins[number] = origins(self.texts[number])
        return self._origins[number]

    def span(self, number: int, start: int, end: int) -> tuple[int, int]:
        """The range of a passage's text that became `start:end` of its normal form."""
        offsets = self.origins(number)
        return offsets.item(start), offsets.item(end - 1) + 1

    def first_with(self, quote: Quote) -> tuple[int, int] | None:
        """The first passage that plainly has the quote's very text, and the offset of that."""
        # Python prepares for each search, and for a short opening that is quicker.
        sought, opening = quote.text, quote.text[:32]
        for number, text in enumerate(self.texts):
            if (
                opening in text
                and (at := text.find(sought)) >= 0
                and (quote.doc is None or quote.doc == self.docs[number])
            ):
                joins_a_number = sought[0].isdigit() and text[at - 1 : at].strip()
                runs_on = _WORD_GOES_ON.match(text, at + len(sought))
                return None if quote.plain and (joins_a_number or runs_on) else (number, at)
        return None


def long_overlaps(quote: Quote, passages: Passages, number: int, least: int) -> list[Piece]:
    """The whole quote, or else the passage's overlaps of `least` or more, longest first."""
    plain, text = quote.plain, passages.plain[number]
    for end in _ends_of(plain, text):
        whole = Piece(number, end - len(plain), 0, len(plain))
        if says_the_same(whole, quote, passages):
            return [whole]
    start, most = text[: len(plain) + LONGEST_TITLE], _MOST_COMPARED // len(text) + 1
    ends = [(at, len(plain)) for at in islice(_ends_of(plain[-least:], start), most)]
    ends += [(len(text), end) for end in islice(_ends_of(text[-least:], plain), most)]
    return sorted(_reaching_back(quote, passages, number, ends), key=lambda p: p.start - p.end)


def overlaps_at(position: int, quote: Quote, passages: Passages, number: int) -> list[Piece]:
    """The overlaps that hold `position` of the quote and end soon after it, however short."""
    plain, text = quote.plain, passages.plain[number]
    soon = range(position + 1, min(position + quote.shortest, len(plain) + 1))
    ends = [(len(text), end) for end in soon if text.endswith(plain[position:end])]
    if len(plain) in soon:
        start = text[: len(plain) + LONGEST_TITLE]
        ends += [(at, len(plain)) for at in _ends_of(plain[position:], start)]
    return list(_reaching_back(quote, passages, number, ends))


def _reaching_back(
    quote: Quote, passages: Passages, number: int, ends: list[tuple[int, int]]
) -> Iterator[Piece]:
    """From each pair of ends, back to the quote's start or to where a title could end."""
    plain, text = quote.plain, passages.plain[number]
    for text_end, end in dict.fromkeys(ends):
        size = Postfix.similarity(text[max(0, text_end - end) : text_end], plain[:end])
        if size < len(plain) and (size == end or text_end - size <= LONGEST_TITLE):
            piece = Piece(number, text_end - size, end - size, end)
            if says_the_same(piece, quote, passages):
                yield piece


def _ends_of(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at + len(part)
        at = text.find(part, at + 1)


def says_the_same(piece: Piece, quote: Quote, passages: Passages) -> bool:
    """Equal normal forms may still differ in a number, or in the word that ends the quote."""
    has_digits = _DIGIT.search(quote.plain, piece.start, piece.end)
    is_whole = piece.size == len(quote.plain)
    if not (has_digits or is_whole):
        return True
    text = passages.texts[piece.passage]
    start, end = passages.span(piece.passage, piece.at, piece.at + piece.size)
    if is_whole and _WORD_GOES_ON.match(text, end) and _ENDS_A_SENTENCE.search(quote.text[-8:]):
        return False
    if piece.end == len(quote.plain) and _cuts_a_number(quote, text, start, end):
        return False
    return not has_digits or _has_same_marks(piece, quote, passages)


def _cuts_a_number(quote: Quote, text: str, start: int, end: int) -> bool:
    """A fee of 5 is not in a fee of 50, unless the quote was cut at random, at its other end too.

    A quote may also stop inside 1,234,567, if it has the commas in the same places.
    """
    if _NUMBER_GOES_ON.match(text, start):
        return not _WORD_GOES_ON.match(text, end)
    if not _NUMBER_GOES_ON.match(text, end) or text[start - 1 : start].isalnum():
        return False
    is_as_written = quote.text.rstrip(",").endswith(text[max(start, end - 4) : end])
    return not (is_as_written and _INSIDE_GROUPED_NUMBER.match(text, end))


def _has_same_marks(piece: Piece, quote: Quote, passages: Passages) -> bool:
    """Whether the same digits follow a minus sign or a decimal point in both."""

    def marks(text: str, offsets: NDArray[np.intp], at: int) -> dict[int, str | None]:
        offsets = offsets[at : at + piece.size]
        found = number_marks(text, offsets.item(0), offsets.item(-1) + 1)
        return {int(offsets.searchsorted(offset)): mark for offset, mark in found.items()}

    ours = marks(quote.text, quote.origins, piece.start)
    theirs = marks(passages.texts[piece.passage], passages.origins(piece.passage), piece.at)
    return all(
        ours.get(at) == theirs.get(at) or "unknown" in (ours.get(at), theirs.get(at))
        for at in ours.keys() | theirs.keys()
        # A chunk may be cut between a mark and its digit.
        if at or not piece.start
    )
