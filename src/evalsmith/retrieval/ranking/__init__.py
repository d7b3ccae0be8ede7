"""Rank a run against judged ids: drop repeats, and place the judged documents."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsmith.parallel import in_parallel
from evalsmith.retrieval.labels import Positions, Qrels, first_appearances, gather, stretch_starts
from evalsmith.retrieval.ranking.streaming import Batch, Lists, Run, stream
from evalsmith.retrieval.readers.rows import BATCH_ROWS
from evalsmith.text import well_formed

Ranks = NDArray[np.int32]

# Sorting costs about this many comparisons of two ids for each id.
_COMPARISONS_PER_SORTED_ID = 8
_TOP = {
    "query": pl.Int32,
    "rank": pl.Int64,
    "depth": pl.Int64,
    "doc": pl.String,
    "grade": pl.Float64,
}


@dataclass(frozen=True)
class Ranking:
    """What the metrics need of a run. Ranks count from 1."""

    lists: Lists
    # How many documents each query has, once repeats are removed.
    lengths: Positions
    # The judged documents that were retrieved: each query's together, best first.
    judgements: NDArray[np.int32]
    ranks: Ranks
    # Their ranks if the repeats before them kept their places.
    chunk_ranks: Ranks
    tie_firsts: Ranks
    tie_lasts: Ranks
    repeats: int
    # Where a cut-off counts chunks: the query and chunk rank of each repeat.
    repeat_places: Positions | None
    # The query, rank, depth, doc, grade and perhaps text of the top documents, if asked for.
    top: pl.DataFrame

    @property
    def depths(self) -> Ranks:
        """The rank that a cut-off is compared with."""
        return self.ranks if self.repeat_places is None else self.chunk_ranks

    def only(self, rows: NDArray[Any]) -> "Ranking":
        """These of the judged documents, as if the others had not been retrieved."""
        columns = ("judgements", "ranks", "chunk_ranks", "tie_firsts", "tie_lasts")
        kept: dict[str, Any] = {name: getattr(self, name)[rows] for name in columns}
        return replace(self, **kept)


class _Ranked(NamedTuple):
    """All that is kept of a batch."""

    queries: NDArray[np.int32]
    lengths: Positions
    # A column per judged document, with a row for each of the five arrays of a `Ranking`.
    hits: NDArray[np.int32]
    repeats: int
    repeat_places: Positions
    top: pl.DataFrame | None


def rank_run(
    run: Run,
    qrels: Qrels,
    top_depth: int = 0,
    *,
    with_texts: bool = False,
    only: Collection[int] | None = None,
) -> Ranking:
    rank = partial(_rank_batch, qrels=qrels, run=run, top_depth=top_depth)
    lists, parts = stream(run, qrels, rank, ("text",) * with_texts, only)
    lengths = np.zeros_like(lists.sizes)
    for part in parts:
        lengths[part.queries] = part.lengths
    columns = zip(np.empty((5, 0), np.int32), *(part.hits for part in parts), strict=True)
    each = in_parallel if len(qrels.grades) > BATCH_ROWS else map
    judgements, ranks, chunk_ranks, tie_firsts, tie_lasts = each(np.concatenate, columns)
    places = [np.empty((2, 0), np.int64), *(part.repeat_places for part in parts)]
    tops = [pl.DataFrame(schema=_TOP | {"text": pl.String}), *(part.top for part in parts)]
    return Ranking(
        lists,
        lengths,
        judgements,
        ranks,
        chunk_ranks,
        tie_firsts,
        tie_lasts,
        repeats=sum(part.repeats for part in parts),
        repeat_places=np.concatenate(places, axis=1) if run.counts_chunks else None,
        top=pl.concat([top for top in tops if top is not None], how="diagonal"),
    )


def _rank_batch(batch: Batch, starts: Positions, qrels: Qrels, run: Run, top_depth: int) -> _Ranked:
    keys = qrels.index.keys_of(batch.docs, batch.queries)
    if run.judged_only:
        # As in trec_eval, a negative grade counts as unjudged.
        rows, judgements = qrels.index.find(batch.docs, keys)
        kept = rows[qrels.grades[judgements] >= 0]
        batch, keys, starts = batch.take(kept), keys[kept], stretch_starts(batch.queries[kept])
    repeats = np.empty(0, np.int64)
    repeat_places = np.empty((2, 0), np.int64)
    if (first := first_appearances(batch.docs, batch.queries, keys, qrels.index)) is not None:
        is_first = first == np.arange(len(first))
        kept, repeats = np.flatnonzero(is_first), np.flatnonzero(~is_first)
        if run.counts_chunks:
            list_starts = starts[np.searchsorted(starts, repeats, side="right") - 1]
            repeat_places = np.stack([batch.queries[repeats], repeats - list_starts + 1])
        batch, keys = batch.take(kept), keys[kept]
        # From here on, a repeat is known by the row that follows it.
        repeats = repeats - np.arange(len(repeats))
        starts = stretch_starts(batch.queries)
    lists = _Lists(batch, starts, repeats)
    rows, judgements = qrels.index.find(batch.docs, keys)
    places = lists.places(rows)
    hits = np.stack([judgements, *lists.ranks(rows, *places)], dtype=np.int32, casting="unsafe")
    top = None
    if top_depth:
        grades = np.full(len(keys), np.nan)
        grades[rows] = qrels.grades[judgements]
        top = _top(batch, lists, grades, top_depth, counts_chunks=run.counts_chunks)
    queries = batch.queries[starts]
    if (places[0][1:] < places[0][:-1]).any():
        hits = hits.take(np.argsort(places[0], kind="stable"), axis=1)
    return _Ranked(queries, lists.lengths, hits, len(repeats), repeat_places, top)


def _top(
    batch: Batch, lists: "_Lists", grades: NDArray[np.float64], depth: int, *, counts_chunks: bool
) -> pl.DataFrame:
    rows = lists.rows_near_top(depth)
    ranks, chunk_ranks, _, _ = lists.ranks(rows, *lists.places(rows))
    kept = ranks <= depth
    rows, ranks, depths = rows[kept], ranks[kept], (chunk_ranks if counts_chunks else ranks)[kept]
    # A copy of the ids, or these few would keep their whole block's text in memory.
    columns = [batch.queries[rows], ranks, depths, gather(batch.docs, rows) + "", grades[rows]]
    top = pl.DataFrame(dict(zip(_TOP, columns, strict=True)), schema=_TOP, nan_to_null=True)
    if batch.texts is None:
        return top
    texts = [text and well_formed(text) for text in batch.texts[rows]]
    return top.with_columns(text=pl.Series(texts, dtype=pl.String))


class _Lists:
    """Ranks within a batch that is best first. Only ties that matter are ever broken."""

    def __init__(self, batch: Batch, starts: Positions, repeats: Positions) -> None:
        self._batch, self._starts, self._repeats = batch, starts, repeats
        self.lengths = np.diff(starts, append=len(batch.queries))
        tied = batch.scores[1:] == batch.scores[:-1]
        tied[starts[1:] - 1] = False
        # Each stretch of equal scores, from its first row to just past its last.
        edges = np.flatnonzero(np.diff(tied, prepend=False, append=False))
        self._tie_starts, self._tie_ends = edges[::2], edges[1::2] + 1

    def rows_near_top(self, depth: int) -> Positions:
        lowest = self._batch.scores[self._starts + np.minimum(self.lengths, depth) - 1]
        return np.flatnonzero(self._batch.scores >= np.repeat(lowest, self.lengths))

    def places(self, rows: Positions) -> tuple[Positions, Positions, Positions]:
        """Where each row stands in trec_eval's order, and its tie's two ends. `rows` must rise."""
        place, first, last = rows.copy(), rows.copy(), rows.copy()
        ties = np.searchsorted(self._tie_ends, rows, side="right")
        tied = np.flatnonzero(np.append(self._tie_starts, len(self._batch.queries))[ties] <= rows)
        if len(tied):
            ties = ties[tied]
            starts, sizes = self._tie_starts[ties], self._tie_ends[ties] - self._tie_starts[ties]
            first[tied], last[tied] = starts, starts + sizes - 1
            distinct = stretch_starts(ties)
            if sizes.sum() <= _COMPARISONS_PER_SORTED_ID * sizes[distinct].sum():
                place[tied] = starts + self._count_ahead(rows[tied], starts, sizes)
            else:
                place[tied] = self._sort_ties(starts[distinct], sizes[distinct])[rows[tied]]
        return place, first, last

    def ranks(
        self, rows: Positions, place: Positions, first: Positions, last: Positions
    ) -> tuple[Positions, Positions, Positions, Positions]:
        """Each row's rank, its rank among chunks, and the first and last rank of its tie."""
        start = np.repeat(self._starts, np.diff(rows.searchsorted(self._starts), append=len(rows)))
        before, rank = start - 1, place - start + 1
        chunk_rank = rank
        if len(self._repeats):
            passed = partial(np.searchsorted, self._repeats, side="right")
            chunk_rank = rank + passed(first) - passed(start)
        return rank, chunk_rank, first - before, last - before

    def _count_ahead(self, rows: Positions, starts: Positions, sizes: Positions) -> Positions:
        """How many members of each row's tie have an id that is higher by bytes."""
        docs = self._batch.docs
        is_ahead = gather(docs, _members(starts, sizes)) > gather(docs, np.repeat(rows, sizes))
        counts: Positions = np.add.reduceat(
            is_ahead.to_numpy(), np.cumsum(sizes) - sizes, dtype=np.int64
        )
        return counts

    def _sort_ties(self, starts: Positions, sizes: Positions) -> Positions:
        """The row at which each member of these ties stands once its ids are in falling order."""
        members, tie_of = _members(starts, sizes), np.repeat(starts, sizes)
        by_id = gather(self._batch.docs, members).arg_sort(descending=True).to_numpy()
        order = by_id[np.argsort(tie_of[by_id], kind="stable")]
        places = np.empty(len(self._batch.queries), dtype=np.int64)
        places[members[order]] = members
        return places


def _members(starts: Positions, sizes: Positions) -> Positions:
    """The rows of each stretch, one stretch after another."""
    rows: Positions = np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
    return rows
