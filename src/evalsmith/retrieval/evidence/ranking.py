"""Match a run against quoted evidence, and keep only where each part of a quote is first seen."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsmith.retrieval.detail_models import Hit
from evalsmith.retrieval.evidence.labels import Evidence
from evalsmith.retrieval.evidence.overlaps import Passages, Quote
from evalsmith.retrieval.evidence.plain_text import squash
from evalsmith.retrieval.evidence.sightings import evidence_ranges, first_sightings
from evalsmith.retrieval.labels.id_index import Positions
from evalsmith.retrieval.ranking.batches import Batch
from evalsmith.retrieval.ranking.streaming import Lists, Run, stream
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
