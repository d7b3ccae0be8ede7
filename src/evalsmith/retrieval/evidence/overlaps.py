"""Where a passage and a quote have the same text.

A chunk holds one unbroken piece of a quote. The piece starts where the quote or the chunk starts,
and ends where the quote or the chunk ends. Shared words anywhere else are chance.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rapidfuzz.distance import Postfix

from evalsmith.retrieval.evidence.plain_text import positions_of, span_in, squash
from evalsmith.retrieval.evidence.titles import LONGEST_TITLE, title_ends

# The shortest piece that counts by itself: two English words, or half as many Chinese characters.
_SHORTEST, _SHORTEST_WIDE = 11, 5
_WIDE = re.compile("[\u2e80-\u9fff]")
# In text such as "aaaa", every place would be tried. This many characters are compared at most.
_MOST_COMPARED = 1_000_000
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]?\d")
_SENTENCE_EDGE = re.compile(
    r"^|$|(?<=[.!?:|\u3002])|(?<=[.!?:|*-] )|(?=[.!?|\u3002])", re.MULTILINE
)


class Quote:
    """With a `doc`, it counts only in that document's passages."""

    __slots__ = ("doc", "plain", "shortest", "text")

    def __init__(self, text: str, doc: str | None = None) -> None:
        self.text, self.doc, self.plain = text, doc, squash(text)
        is_wide = not self.plain.isascii() and 2 * len(_WIDE.findall(self.plain)) > len(self.plain)
        self.shortest = min(_SHORTEST_WIDE if is_wide else _SHORTEST, len(self.plain))


class Piece(NamedTuple):
    """`quote.plain[start:end]` stands at `at` in the squashed passage number `passage`."""

    passage: int
    at: int
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class Passages:
    """One query's passages, best first. Each is squashed when a search first reaches it."""

    def __init__(
        self,
        texts: Sequence[str],
        docs: Sequence[str | None] = (),
        squash: Callable[[str], str] = squash,
    ) -> None:
        self.texts, self.docs = texts, docs
        self.plain: list[str] = []
        self._squash = squash
        self._bodies: dict[int, list[int]] = {}

    def squashed(self, count: int | None = None) -> list[str]:
        """The first `count` passages, squashed; by default all."""
        self.plain += map(self._squash, self.texts[len(self.plain) : count])
        return self.plain[:count]

    def open_to(self, quote: Quote, count: int | None) -> list[str]:
        """The same, with the passages of other documents left empty."""
        texts = self.squashed(count)
        if quote.doc is None:
            return texts
        return [text * (doc == quote.doc) for text, doc in zip(texts, self.docs, strict=False)]

    def first_with(self, quote: Quote) -> tuple[int, int] | None:
        """The first passage that has the quote's very text, and the offset at which it does."""
        # Python prepares for each search, and for a short opening that is quicker.
        sought, opening = quote.text, quote.text[:32]
        for number, text in enumerate(self.texts):
            if (
                opening in text
                and sought in text
                and (quote.doc is None or quote.doc == self.docs[number])
            ):
                at = text.index(sought)
                return None if _cuts_a_number(text, at, at + len(sought)) else (number, at)
        return None

    def after_a_title(self, overlap: Piece) -> Piece | None:
        """The part of `overlap` that could be the chunk's own text. A title may match by chance."""
        number, at, start, end = overlap
        if at == 0 or start == 0:
            return overlap
        if number not in self._bodies:
            text = self.texts[number][:LONGEST_TITLE]
            self._bodies[number] = positions_of(text, list(title_ends(self.texts[number])))
        body = next((body for body in self._bodies[number] if body >= at), at + overlap.size)
        return Piece(number, body, start + body - at, end) if body < at + overlap.size else None


def long_overlaps(quote: Quote, passages: Passages, number: int, least: int) -> list[Piece]:
    """The whole quote, or else the passage's overlaps of `least` or more, longest first."""
    plain, text = quote.plain, passages.plain[number]
    for end in _ends_of(plain, text):
        whole = Piece(number, end - len(plain), 0, len(plain))
        if not is_another_number(whole, quote, passages):
            return [whole]
    start, most = text[: len(plain) + LONGEST_TITLE], _MOST_COMPARED // len(text) + 1
    ends = [(at, len(plain)) for at in islice(_ends_of(plain[-least:], start), most)]
    ends += [(len(text), end) for end in islice(_ends_of(text[-least:], plain), most)]
    return sorted(_reaching_back(plain, text, number, ends), key=lambda p: p.start - p.end)


def overlaps_at(position: int, quote: Quote, passages: Passages, number: int) -> list[Piece]:
    """The overlaps that hold `position` of the quote and end soon after it, however short."""
    plain, text = quote.plain, passages.plain[number]
    soon = range(position + 1, min(position + quote.shortest, len(plain) + 1))
    ends = [(len(text), end) for end in soon if text.endswith(plain[position:end])]
    if len(plain) in soon:
        start = text[: len(plain) + LONGEST_TITLE]
        ends += [(at, len(plain)) for at in _ends_of(plain[position:], start)]
    return list(_reaching_back(plain, text, number, ends))


def _reaching_back(
    plain: str, text: str, number: int, ends: list[tuple[int, int]]
) -> Iterator[Piece]:
    """From each pair of ends, back to the quote's start or to where a title could end."""
    for text_end, end in dict.fromkeys(ends):
        size = Postfix.similarity(text[max(0, text_end - end) : text_end], plain[:end])
        if size < len(plain) and (size == end or text_end - size <= LONGEST_TITLE):
            yield Piece(number, text_end - size, end - size, end)


def _ends_of(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at + len(part)
        at = text.find(part, at + 1)


def is_another_number(whole: Piece, quote: Quote, passages: Passages) -> bool:
    plain, after = passages.plain[whole.passage], whole.at + whole.size
    if not (_INSIDE_NUMBER.match(plain, whole.at) or _INSIDE_NUMBER.match(plain, after)):
        return False
    text = passages.texts[whole.passage]
    return _cuts_a_number(text, *span_in(text, whole.at, after))


def _cuts_a_number(text: str, start: int, end: int) -> bool:
    """A fee of 5 is not in a fee of 50. Only a quote cut at random may stop inside a number."""
    return bool(
        (_INSIDE_NUMBER.match(text, start) and _SENTENCE_EDGE.match(text, end))
        or (_INSIDE_NUMBER.match(text, end) and _SENTENCE_EDGE.match(text, start))
    )
