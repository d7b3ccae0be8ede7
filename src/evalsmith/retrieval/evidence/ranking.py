"""Match a run against quoted evidence, and keep only where each part of a quote is first seen."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsmith.retrieval.detail_models import Hit
from evalsmith.retrieval.evidence import Evidence, Fact, size_of
from evalsmith.retrieval.evidence.matching import find_quote
from evalsmith.retrieval.evidence.overlaps import Passages, Piece, Quote
from evalsmith.retrieval.evidence.plain_text import normal_form
from evalsmith.retrieval.labels import Positions, places_within
from evalsmith.retrieval.ranking.streaming import Batch, Lists, Run, stream
from evalsmith.text import well_formed

_MATCH = np.dtype(
    [("fact", np.int64), ("rank", np.int64), *((n, np.float64) for n in ("size", "start", "end"))]
)
_PASSAGE = np.dtype([(name, np.int64) for name in ("query", "rank", "size")])
_SAMPLE = 1000


@dataclass(frozen=True)
class EvidenceRanking:
    """What the metrics need of a run. Ranks count from 1."""

    lists: Lists
    # `size` characters of a fact are first seen at a rank, between two offsets. The offsets
    # count through the query's passages as if they were joined end to end.
    matches: NDArray[np.void]
    passages: NDArray[np.void]
    # The top passages with their evidence marked, by query, if they were asked for.
    top: dict[int, list[Hit]]


class _Matched(NamedTuple):
    matches: NDArray[np.void]
    passages: NDArray[np.void]
    top: dict[int, list[Hit]]
    one_word: list[int]
    blank: list[int]


class _Match(NamedTuple):
    """Characters of a quote that are first seen in a passage, between two offsets of its text."""

    passage: int
    start: int
    end: int
    characters: float


def match_run(
    run: Run, evidence: Evidence, top_depth: int = 0, only: Collection[int] | None = None
) -> EvidenceRanking:
    extras = ("doc",) if top_depth or run.drops_self_hits else ()
    match = partial(_match_batch, evidence=evidence, top_depth=top_depth)
    lists, parts = stream(run, evidence, match, extras, only)
    for part in parts:
        lists.has_single_words[part.one_word], lists.sizes[part.blank] = True, 0
    return EvidenceRanking(
        lists,
        np.concatenate([np.empty(0, _MATCH), *(part.matches for part in parts)]),
        np.concatenate([np.empty(0, _PASSAGE), *(part.passages for part in parts)]),
        {query: hits for part in parts for query, hits in part.top.items()},
    )


def _passages_by_query(
    batch: Batch, starts: Positions, *, with_docs: bool
) -> Iterator[tuple[int, Passages]]:
    texts = [] if batch.texts is None else batch.texts.tolist()
    docs = batch.docs.to_list() if with_docs else []
    # Remembering normal forms pays only where queries retrieve the same chunks.
    sample = texts[:_SAMPLE]
    normalise = cache(normal_form) if len(set(sample)) < 0.8 * len(sample) else normal_form
    ranges = pairwise([*starts.tolist(), len(texts)])
    for query, (start, end) in zip(batch.queries[starts].tolist(), ranges, strict=True):
        yield query, Passages(texts[start:end], docs[start:end], normalise)


def _match_batch(batch: Batch, starts: Positions, evidence: Evidence, top_depth: int) -> _Matched:
    matches, sizes, top, one_word, blank = [], [], {}, [], []
    rows, with_docs = len(batch.queries), "doc" in evidence.needs or top_depth > 0
    for query, passages in _passages_by_query(batch, starts, with_docs=with_docs):
        if top_depth:
            top[query] = _marked(evidence.facts[query], passages, top_depth)
        lengths = list(map(len, passages.texts))
        sizes += lengths
        offsets = [0, *accumulate(lengths)]
        for number, fact in enumerate(evidence.facts[query], evidence.first_facts[query]):
            found = _first_matches(fact[0], passages) if len(fact) == 1 else _best(fact, passages)
            for at, start, end, size in found:
                matches.append((number, at + 1, size, offsets[at] + start, offsets[at] + end))
        if all(text.isascii() and " " not in text for text in passages.texts):
            one_word.append(query)
        if all(not text or text.isspace() for text in passages.texts):
            blank.append(query)
    listed = np.empty(rows, _PASSAGE)
    listed["query"], listed["size"] = batch.queries, sizes
    listed["rank"] = places_within(batch.queries)
    return _Matched(np.array(matches, _MATCH), listed, top, one_word, blank)


def _best(fact: Fact, passages: Passages) -> Iterator[_Match]:
    """At each place in the list, a fact is as far found as the most found of its quotes."""
    found = [0.0] * len(fact)
    matches = [(m, at) for at, quote in enumerate(fact) for m in _first_matches(quote, passages)]
    best = 0
    for match, at in sorted(matches):
        found[at] += match.characters
        if (reached := round(found[at] / len(fact[at].text) * size_of(fact))) > best:
            yield match._replace(characters=reached - best)
            best = reached


def _first_matches(quote: Quote, passages: Passages) -> Iterator[_Match]:
    """Each character of the quote that the passages hold, counted once."""
    count = None
    if verbatim := passages.first_with(quote):
        # Most quotes stand in some passage as they were written, and in none of those before it.
        number, at = verbatim
        if not (number and any(find_quote(quote, passages, number))):
            yield _Match(number, at, at + len(quote.text), len(quote.text))
            return
        count = number + 1
    pieces, fragments = find_quote(quote, passages, count)
    if fragments:
        pieces = [piece for piece in pieces if piece.passage <= fragments[-1].passage]
    for done, piece in enumerate(pieces):
        for gap_start, gap_end in _gaps(len(quote.plain), pieces[:done]):
            start, end = max(gap_start, piece.start), min(gap_end, piece.end)
            if start < end:
                new = Piece(piece.passage, piece.at + start - piece.start, start, end)
                size = _characters(quote, start, end, (start == gap_start, end == gap_end))
                yield _Match(piece.passage, *_span(new, quote, passages), size)
    if fragments:
        last = max(fragments, key=lambda fragment: (fragment.passage, fragment.size))
        gaps = _gaps(len(quote.plain), pieces)
        rest = sum(_characters(quote, *gap, (True, True)) for gap in gaps)
        yield _Match(last.passage, *_span(last, quote, passages), rest)


def _span(piece: Piece, quote: Quote, passages: Passages) -> tuple[int, int]:
    """Where a piece stands in its passage's text, with the punctuation that closes the quote."""
    start, end = passages.span(piece.passage, piece.at, piece.at + piece.size)
    closing = quote.text[quote.origins.item(-1) + 1 :] if piece.end == len(quote.plain) else ""
    is_closed = passages.texts[piece.passage].startswith(closing, end)
    return start, end + len(closing) if is_closed else end


def _gaps(length: int, pieces: Sequence[Piece]) -> Iterator[tuple[int, int]]:
    """The ranges of a quote's normal form that none of `pieces` holds."""
    reached = 0
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if piece.start > reached:
            yield reached, piece.start
        reached = max(reached, piece.end)
    if reached < length:
        yield reached, length


def _characters(quote: Quote, start: int, end: int, joins: tuple[bool, bool]) -> int:
    """How much of the quote as written a range of its normal form stands for.

    Spaces and punctuation at either end count where the range `joins` one that was found before.
    """
    offset = quote.origins.item
    first, last = offset(start), offset(end - 1) + 1
    if joins[0]:
        first = offset(start - 1) + 1 if start else 0
    if joins[1]:
        last = offset(end) if end < len(quote.plain) else len(quote.text)
    return max(last - first, 0)


def _marked(facts: Sequence[Fact], passages: Passages, depth: int) -> list[Hit]:
    """The top passages, each with the ranges of its text that hold evidence."""
    spans: list[list[tuple[int, int]]] = [[] for _ in passages.texts]
    for quote in chain(*facts):
        if verbatim := passages.first_with(quote):
            spans[verbatim[0]].append((verbatim[1], verbatim[1] + len(quote.text)))
        for piece in chain(*find_quote(quote, passages)):
            spans[piece.passage].append(_span(piece, quote, passages))
    return [
        Hit(
            rank=at + 1,
            doc_id=passages.docs[at],
            text=well_formed(text),
            relevant=bool(spans[at]),
            evidence=_merged(spans[at]),
        )
        for at, text in enumerate(passages.texts[:depth])
    ]


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged
