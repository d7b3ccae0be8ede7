"""Find a quote in a query's passages, from their text alone.

A chunk holds one unbroken piece of a quote. The piece starts where the quote or the chunk starts,
and ends where the quote or the chunk ends. Shared words anywhere else are chance.

A piece that is long enough counts by itself. A scrap, such as the three letters left over at a
chunk's edge, counts only once the passages so far make up the whole quote.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from rapidfuzz.distance import Postfix

from evalsmith.retrieval.evidence.plain_text import offsets_in, positions_of, span_in, squash
from evalsmith.retrieval.evidence.titles import LONGEST_TITLE, is_title, title_ends

# The shortest piece that counts by itself: two English words, or half as many Chinese characters.
_SHORTEST, _SHORTEST_WIDE = 11, 5
_WIDE = re.compile("[\u2e80-\u9fff]")
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]?\d")
_SENTENCE_EDGE = re.compile(
    r"^|$|(?<=[.!?:|\u3002])|(?<=[.!?:|*-] )|(?=[.!?|\u3002])", re.MULTILINE
)


class Quote:
    """With a `doc`, it counts only in that document's passages."""

    __slots__ = ("doc", "plain", "shortest", "text")

    def __init__(self, text: str, doc: str | None = None) -> None:
        self.text, self.doc, self.plain = text, doc, squash(text)
        is_wide = not text.isascii() and 2 * len(_WIDE.findall(self.plain)) > len(self.plain)
        self.shortest = min(_SHORTEST_WIDE if is_wide else _SHORTEST, len(self.plain))


class Passages:
    """One query's passages, best first, as given and squashed."""

    def __init__(self, texts: Sequence[str], docs: Sequence[str | None] = ()) -> None:
        self.texts, self.docs, self.plain = texts, docs, list(map(squash, texts))
        self._bodies: dict[int, list[int]] = {}

    def open_to(self, quote: Quote) -> list[str]:
        """The squashed passages, with those of other documents left empty."""
        if quote.doc is None:
            return self.plain
        return [text * (doc == quote.doc) for text, doc in zip(self.plain, self.docs, strict=True)]

    def after_a_title(self, overlap: "Piece") -> "Piece | None":
        """The part of `overlap` that could be the chunk's own text. A title may match by chance."""
        number, at, start, end = overlap
        if at == 0 or start == 0:
            return overlap
        if number not in self._bodies:
            text = self.texts[number]
            self._bodies[number] = positions_of(text[:LONGEST_TITLE], list(title_ends(text)))
        body = next((body for body in self._bodies[number] if body >= at), at + overlap.size)
        return Piece(number, body, start + body - at, end) if body < at + overlap.size else None


class Piece(NamedTuple):
    """`quote.plain[start:end]` stands at `at` in the squashed passage number `passage`."""

    passage: int
    at: int
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class Found(NamedTuple):
    """The pieces that count by themselves, and the scraps that complete the quote, if any do."""

    pieces: list[Piece]
    scraps: list[Piece]


def find_quote(quote: Quote, passages: Passages, *, everywhere: bool = False) -> Found:
    """Unless it is to look `everywhere`, it stops at the passage that makes the quote whole."""
    plain, shortest, texts = quote.plain, quote.shortest, passages.open_to(quote)
    ending, held = plain[-shortest:], bytearray(len(plain))
    pieces, overlapping, whole_at = [], set(), len(texts)
    for number, text in enumerate(texts):
        if not text or (ending not in text and text[-shortest:] not in plain):
            continue
        overlapping.add(number)
        overlaps = sorted(_overlaps(quote, passages, number, shortest), key=_size, reverse=True)
        if piece := next(filter(None, (_as_piece(o, quote, passages) for o in overlaps)), None):
            pieces.append(piece)
            held[piece.start : piece.end] = b"\1" * piece.size
            if 0 not in held:
                whole_at = min(whole_at, number)
                if not everywhere:
                    break
    return Found(pieces, _completing_scraps(quote, passages, texts[:whole_at], overlapping))


def _overlaps(quote: Quote, passages: Passages, number: int, least: int) -> Iterator[Piece]:
    """Stretches of `least` or more characters that end where the quote or the passage ends.

    Each starts where the quote starts, or early enough in the passage to follow a title.
    """
    plain, text = quote.plain, passages.plain[number]
    wholes = (Piece(number, end - len(plain), 0, len(plain)) for end in _ends_of(plain, text))
    if whole := next((w for w in wholes if not is_another_number(w, quote, passages)), None):
        yield whole
        return
    reach = len(plain) + LONGEST_TITLE
    ends = [(end, len(plain)) for end in _ends_of(plain[-least:], text[:reach])]
    ends += [(len(text), end) for end in _ends_of(text[-least:], plain)]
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
    """ "The fee is 5" is not in "The fee is 50". A quote cut at random may stop inside a number."""
    plain, after = passages.plain[whole.passage], whole.at + whole.size
    if not any(_INSIDE_NUMBER.match(plain, edge) for edge in (whole.at, after)):
        return False
    text = passages.texts[whole.passage]
    start, end = span_in(text, whole.at, whole.at + whole.size)
    return any(
        _INSIDE_NUMBER.match(text, edge) and _SENTENCE_EDGE.match(text, other_edge)
        for edge, other_edge in ((start, end), (end, start))
    )


def _as_piece(overlap: Piece, quote: Quote, passages: Passages) -> Piece | None:
    """The part of `overlap` that counts by itself."""
    number, at, start, end = overlap
    if overlap.size == len(quote.plain):
        return overlap
    if overlap.size < quote.shortest or _is_boilerplate(overlap, quote, passages):
        return None
    if (quote.plain[:start] + quote.plain[end:]).isdigit():
        return None
    if start == 0:
        return overlap
    if (body := passages.after_a_title(overlap)) is None or body.size < quote.shortest:
        return None
    if at == 0 and body.size >= 2 * quote.shortest:
        return body
    text = passages.texts[number]
    (in_text,), (in_quote,) = offsets_in(text, [body.at]), offsets_in(quote.text, [body.start])
    # A few words that start a sentence here, and not in the quote, are another sentence's.
    starts_anew = text[in_text].isupper() and quote.text[in_quote].islower()
    if starts_anew and body.size < 2 * quote.shortest:
        return None
    is_chunk = at == 0 or is_title(text[:in_text], quote.text[:in_quote], passages.plain)
    return body if is_chunk else None


def _is_boilerplate(overlap: Piece, quote: Quote, passages: Passages) -> bool:
    """Words that the passages so far hold twice could come from anywhere."""
    words = quote.plain[overlap.start : overlap.end]
    return sum(text.count(words) for text in set(passages.plain[: overlap.passage + 1])) > 1


def _completing_scraps(
    quote: Quote, passages: Passages, texts: Sequence[str], overlapping: set[int]
) -> list[Piece]:
    """Overlaps of any length that make up the whole quote, from as few top passages as can.

    `overlapping` are the passages that have a long overlap.
    """
    plain, reached = quote.plain, 0
    scraps: list[Piece] = []
    while reached < len(plain):
        rest = plain[reached : reached + quote.shortest]
        openings, is_last = tuple(accumulate(rest)), len(rest) < quote.shortest
        holders = (
            number
            for number, text in enumerate(texts)
            if text.endswith(openings) or number in overlapping or (is_last and rest in text)
        )
        scrap = next(filter(None, (_scrap_at(reached, quote, passages, n) for n in holders)), None)
        if scrap is None:
            return []
        scraps.append(scrap)
        reached = scrap.end
    if len({scrap.passage for scrap in scraps}) == len(scraps):
        return sorted(scraps)
    # A chunk may fit several places in a repetitive quote, but it came from only one.
    supply = 0
    for number in (number for number, text in enumerate(texts) if text):
        if longest := max(_overlaps(quote, passages, number, 1), key=_size, default=None):
            supply += longest.size
            if supply >= len(plain):
                return sorted([*scraps, longest])
    return []


def _scrap_at(position: int, quote: Quote, passages: Passages, number: int) -> Piece | None:
    """The overlap of this passage that holds `position` of the quote and goes furthest."""
    overlaps = _overlaps(quote, passages, number, 1)
    around = (passages.after_a_title(o) for o in overlaps if o.start <= position < o.end)
    holding = [scrap for scrap in around if scrap and scrap.start <= position]
    return max(holding, key=lambda scrap: scrap.end, default=None)


def _size(piece: Piece) -> int:
    return piece.size


def gaps(length: int, pieces: Sequence[Piece]) -> Iterator[tuple[int, int]]:
    """The ranges of a squashed quote that none of `pieces` holds."""
    reached = 0
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if piece.start > reached:
            yield reached, piece.start
        reached = max(reached, piece.end)
    if reached < length:
        yield reached, length


class Sighting(NamedTuple):
    """Characters of a quote that are first seen in a passage, between two offsets of its text."""

    passage: int
    characters: int
    start: int
    end: int


def first_sightings(quote: Quote, passages: Passages) -> Iterator[Sighting]:
    """Each character of the quote that the passages hold, counted once."""
    pieces, scraps = find_quote(quote, passages)
    if scraps:
        pieces = [piece for piece in pieces if piece.passage <= scraps[-1].passage]
    for done, piece in enumerate(pieces):
        text = passages.texts[piece.passage]
        if not done and piece.size == len(quote.plain) and (at := text.find(quote.text)) >= 0:
            yield Sighting(piece.passage, len(quote.text), at, at + len(quote.text))
            return
        for gap_start, gap_end in gaps(len(quote.plain), pieces[:done]):
            start, end = max(gap_start, piece.start), min(gap_end, piece.end)
            if start < end:
                shift = piece.at - piece.start
                span = span_in(text, start + shift, end + shift)
                size = _characters(quote, start, end, (start == gap_start, end == gap_end))
                yield Sighting(piece.passage, size, *span)
    if scraps:
        last = max(scraps, key=lambda scrap: (scrap.passage, scrap.size))
        rest = sum(_characters(quote, *gap, (True, True)) for gap in gaps(len(quote.plain), pieces))
        span = span_in(passages.texts[last.passage], last.at, last.at + last.size)
        yield Sighting(last.passage, rest, *span)


def _characters(quote: Quote, start: int, end: int, joins: tuple[bool, bool]) -> int:
    """White space at either end counts where the range `joins` one that was found before."""
    before, first, last, after = offsets_in(quote.text, (start - 1, start, end - 1, end))
    if joins[0]:
        first = before + 1 if start else 0
    return max((after if joins[1] else last + 1) - first, 0)


def evidence_ranges(quotes: Sequence[Quote], passages: Passages) -> list[list[tuple[int, int]]]:
    """For each passage, the ranges of its text that hold evidence, in order and apart."""
    spans: list[list[tuple[int, int]]] = [[] for _ in passages.texts]
    for quote in quotes:
        for piece in chain(*find_quote(quote, passages, everywhere=True)):
            text = passages.texts[piece.passage]
            spans[piece.passage].append(span_in(text, piece.at, piece.at + piece.size))
    return list(map(_merged, spans))


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged
