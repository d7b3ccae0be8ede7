"""Match a run against quoted evidence, and keep only where each part of a quote is first seen."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsmith.retrieval.detail_models import Hit
from evalsmith.retrieval.evidence import Evidence
from evalsmith.retrieval.evidence.matching import Passages, Piece, Quote, find_quote
from evalsmith.retrieval.evidence.plain_text import offsets_in, span_in, squash
from evalsmith.retrieval.labels import Positions
from evalsmith.retrieval.ranking.streaming import Batch, Lists, Run, stream
from evalsmith.text import well_formed

_SIGHTING = np.dtype(
    [("quote", np.int64), ("rank", np.int64), *((n, np.float64) for n in ("size", "start", "end"))]
)
_SAMPLE = 1000
_PASSAGE = np.dtype([(name, np.int64) for name in ("query", "rank", "size")])


@dataclass(frozen=True)
class EvidenceRanking:
    """What the metrics need of a run. Ranks count from 1."""

    lists: Lists
    # `size` characters of a quote are first seen at a rank, between two offsets. The offsets
    # count through the query's passages as if they were joined end to end.
    sightings: NDArray[np.void]
    passages: NDArray[np.void]
    # The top passages with their evidence marked, by query, if they were asked for.
    top: dict[int, list[Hit]]


class _Matched(NamedTuple):
    sightings: NDArray[np.void]
    passages: NDArray[np.void]
    top: dict[int, list[Hit]]
    bare: list[int]
    blank: list[int]


def match_run(
    run: Run, evidence: Evidence, top_depth: int = 0, only: Collection[int] | None = None
) -> EvidenceRanking:
    extras = ("doc",) if top_depth or run.drops_self_hits else ()
    match = partial(_match_batch, evidence=evidence, top_depth=top_depth)
    lists, parts = stream(run, evidence, match, extras, only)
    for part in parts:
        lists.is_bare[part.bare], lists.sizes[part.blank] = True, 0
    return EvidenceRanking(
        lists,
        np.concatenate([np.empty(0, _SIGHTING), *(part.sightings for part in parts)]),
        np.concatenate([np.empty(0, _PASSAGE), *(part.passages for part in parts)]),
        {query: hits for part in parts for query, hits in part.top.items()},
    )


def _passages_by_query(
    batch: Batch, starts: Positions, *, with_docs: bool
) -> Iterator[tuple[int, Passages]]:
    texts = [] if batch.texts is None else batch.texts.tolist()
    docs = batch.docs.to_list() if with_docs else []
    # Remembering squashed passages pays only where queries retrieve the same chunks.
    sample = texts[:_SAMPLE]
    squash_once = cache(squash) if len(set(sample)) < 0.8 * len(sample) else squash
    ranges = pairwise([*starts.tolist(), len(texts)])
    for query, (start, end) in zip(batch.queries[starts].tolist(), ranges, strict=True):
        yield query, Passages(texts[start:end], docs[start:end], squash_once)


def _marked(quotes: list[Quote], passages: Passages, depth: int) -> list[Hit]:
    ranges = evidence_ranges(quotes, passages)
    return [
        Hit(rank=at + 1, doc_id=passages.docs[at], text=well_formed(text), evidence=ranges[at])
        for at, text in enumerate(passages.texts[:depth])
    ]


def _match_batch(batch: Batch, starts: Positions, evidence: Evidence, top_depth: int) -> _Matched:
    sightings, sizes, top, bare, blank = [], [], {}, [], []
    rows, with_docs = len(batch.queries), "doc" in evidence.needs or top_depth > 0
    for query, passages in _passages_by_query(batch, starts, with_docs=with_docs):
        if top_depth:
            top[query] = _marked(evidence.quotes[query], passages, top_depth)
        lengths = list(map(len, passages.texts))
        sizes += lengths
        offsets = [0, *accumulate(lengths)]
        for number, quote in enumerate(evidence.quotes[query], evidence.first_quotes[query]):
            for at, size, start, end in first_sightings(quote, passages):
                sightings.append((number, at + 1, size, offsets[at] + start, offsets[at] + end))
        if all(text.isascii() and " " not in text for text in passages.texts):
            bare.append(query)
        if all(not text or text.isspace() for text in passages.texts):
            blank.append(query)
    listed = np.empty(rows, _PASSAGE)
    listed["query"], listed["size"] = batch.queries, sizes
    listed["rank"] = np.arange(1, rows + 1) - np.repeat(starts, np.diff(starts, append=rows))
    return _Matched(np.array(sightings, _SIGHTING), listed, top, bare, blank)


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
