"""What the pieces of a quote come to, in the characters of the quote and passages as given."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from evalsmith.retrieval.evidence.matching import find_quote
from evalsmith.retrieval.evidence.overlaps import Passages, Piece, Quote
from evalsmith.retrieval.evidence.plain_text import offsets_in, span_in


def _gaps(length: int, pieces: Sequence[Piece]) -> Iterator[tuple[int, int]]:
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
    count = None
    if verbatim := passages.first_with(quote):
        # Most quotes stand in some passage as they were written, and in none of those before it.
        number, at = verbatim
        if not (number and any(find_quote(quote, passages, number))):
            yield Sighting(number, len(quote.text), at, at + len(quote.text))
            return
        count = number + 1
    pieces, scraps = find_quote(quote, passages, count)
    if scraps:
        pieces = [piece for piece in pieces if piece.passage <= scraps[-1].passage]
    for done, piece in enumerate(pieces):
        text = passages.texts[piece.passage]
        for gap_start, gap_end in _gaps(len(quote.plain), pieces[:done]):
            start, end = max(gap_start, piece.start), min(gap_end, piece.end)
            if start < end:
                shift = piece.at - piece.start
                span = span_in(text, start + shift, end + shift)
                size = _characters(quote, start, end, (start == gap_start, end == gap_end))
                yield Sighting(piece.passage, size, *span)
    if scraps:
        last = max(scraps, key=lambda scrap: (scrap.passage, scrap.size))
        rest = sum(
            _characters(quote, *gap, (True, True)) for gap in _gaps(len(quote.plain), pieces)
        )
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
        for piece in chain(*find_quote(quote, passages)):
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
