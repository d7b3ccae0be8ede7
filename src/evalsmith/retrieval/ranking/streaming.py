"""Stream a run a batch of whole queries at a time, so that memory does not grow with the file."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.parallel import in_parallel
from evalsmith.retrieval.labels import Labels, Positions, gather, stretch_starts
from evalsmith.retrieval.readers import read
from evalsmith.retrieval.readers.roles import HOW_TO_ORDER, RUN
from evalsmith.retrieval.readers.rows import BATCH_ROWS, Job, Numbers, Texts
from evalsmith.text import quote, sample

Part = TypeVar("Part")
# Gives each chunk's document, or null where it has none.
ChunkMapper = Callable[[pl.Series], pl.Series]

_PARTITIONS = 64
_SAMPLE_DOCS = 2000


class Batch(NamedTuple):
    """Run rows. A query is its position in the labels."""

    queries: NDArray[np.int32]
    docs: pl.Series
    scores: Numbers
    second_order: Numbers | None = None
    texts: Texts | None = None

    def take(self, rows: Positions | slice) -> "Batch":
        docs = self.docs[rows] if isinstance(rows, slice) else gather(self.docs, rows)
        second = None if self.second_order is None else self.second_order[rows]
        texts = None if self.texts is None else self.texts[rows]
        return Batch(self.queries[rows], docs, self.scores[rows], second, texts)


def joined(batches: Sequence[Batch]) -> Batch:
    def optional(columns: Sequence[Any], blank: object) -> Any:
        if all(column is None for column in columns):
            return None
        filled = zip(columns, map(len, queries), strict=True)
        return np.concatenate([np.full(size, blank) if c is None else c for c, size in filled])

    queries, docs, scores, second_orders, texts = zip(*batches, strict=True)
    return Batch(
        np.concatenate(queries),
        pl.concat(docs, rechunk=True),
        np.concatenate(scores),
        optional(second_orders, np.nan),
        optional(texts, None),
    )


def best_first(batch: Batch) -> tuple[Batch, Positions]:
    """Each query's rows together with scores falling, and where each query starts."""
    same_query = batch.queries[1:] == batch.queries[:-1]
    if not (same_query & (batch.scores[1:] > batch.scores[:-1])).any():
        starts = stretch_starts(batch.queries)
        listed = np.sort(batch.queries[starts])
        if (listed[1:] != listed[:-1]).all():
            return batch, starts
    # Ids settle ties later. Passages may have none, and so keep their order.
    by_score = np.argsort(-batch.scores, kind=None if batch.texts is None else "stable")
    # Sorting (query, place by score) as one integer is quicker than a stable sort by query.
    packed = batch.queries.take(by_score).astype(np.int64) << 32
    packed |= np.arange(len(packed))
    packed.sort()
    batch = batch.take(by_score.take(packed & 0xFFFFFFFF))
    return batch, stretch_starts(batch.queries)


class Agreement(NamedTuple):
    """A query whose second order contradicts its scores, and whether any rows agree."""

    contradicted: int | None = None
    partly: bool = False


def agreement(batch: Batch) -> Agreement:
    """`batch` is best first. Rows that tie in either order neither agree nor contradict."""
    queries, scores, second = batch.queries, batch.scores, batch.second_order
    if second is None:
        return Agreement()
    if (unknown := np.isnan(second)).any():
        queries, scores, second = queries[~unknown], scores[~unknown], second[~unknown]
    same_query = queries[1:] == queries[:-1]
    if not (same_query & (second[1:] > second[:-1])).any():
        falls = same_query & (second[1:] < second[:-1]) & (scores[1:] < scores[:-1])
        return Agreement(None, bool(falls.any()))
    ties = np.flatnonzero(np.append(True, ~same_query | (scores[1:] != scores[:-1])))
    lowest, highest = np.minimum.reduceat(second, ties), np.maximum.reduceat(second, ties)
    follows = same_query[ties[1:] - 1]
    against = ties[1:][follows & (highest[1:] > lowest[:-1])]
    partly = bool((follows & (lowest[1:] < highest[:-1])).any())
    return Agreement(int(queries[against[0]]) if len(against) else None, partly)


@dataclass(frozen=True)
class Run:
    """A source of hits, and what is done to them before they are scored."""

    source: Source
    to_documents: ChunkMapper | None = None
    # The user said that its hits are chunks, so a document may well come twice.
    is_chunked: bool = False
    # A cut-off counts chunks, however many of them are one document's.
    counts_chunks: bool = False
    drops_self_hits: bool = False
    judged_only: bool = False


@dataclass
class Lists:
    """What a run has for each query of the labels, whatever their kind."""

    answered: NDArray[np.bool_]
    # How many hits were saved for it.
    sizes: Positions
    # Its passages are all single words, as ids would be.
    has_single_words: NDArray[np.bool_]
    failures: dict[int, str] = field(default_factory=dict)
    unmapped_chunks: int = 0
    sample_docs: list[str] = field(default_factory=list)
    sample_texts: list[str] = field(default_factory=list)
    # Its scores rank it, although it has a rank column too.
    has_ranks: bool = False
    is_trec: bool = False


def stream(
    run: Run,
    labels: Labels,
    handle: Callable[[Batch, Positions], Part],
    extras: tuple[str, ...] = (),
    only: Collection[int] | None = None,
) -> tuple[Lists, list[Part]]:
    """`handle` gets each batch best first, with the row at which each of its queries starts.

    Hits are read with the roles that the labels need, and `extras`. `only` names the queries.
    """
    wanted = None
    if only is not None:
        # The last place stands for a query that the labels lack.
        wanted = np.zeros(len(labels.query_ids) + 1, dtype=bool)
        wanted[list(only)] = True
    extras = tuple(role for role in extras if role not in labels.needs)

    def jobs() -> Iterator[Job]:
        return read(run.source, RUN, labels.needs, extras)

    try:
        return _Pass(run, labels, handle, wanted).grouped(jobs())
    except _ScatteredError:
        return _Pass(run, labels, handle, wanted).scattered(jobs())


class _ScatteredError(Exception):
    """A query came back after it had been handled: the lines are not grouped by query."""


class _Read(NamedTuple):
    """One job's rows of labelled queries, and what else it saw."""

    batch: Batch
    listed: Positions
    whole: bool
    is_trec: bool
    first_queries: list[str]
    unmapped_chunks: int
    failures: dict[int, str]


class _Handled(NamedTuple, Generic[Part]):
    part: Part
    queries: NDArray[np.int32]
    sizes: Positions
    agreement: Agreement


class _Pass(Generic[Part]):
    """One reading of the run. Methods that take a job run on worker threads and change nothing."""

    def __init__(
        self,
        run: Run,
        labels: Labels,
        handle: Callable[[Batch, Positions], Part],
        wanted: NDArray[np.bool_] | None,
    ) -> None:
        self.run, self.labels, self.handle, self.wanted = run, labels, handle, wanted
        size = len(labels.query_ids)
        self.lists = Lists(
            np.zeros(size, dtype=bool), np.zeros(size, dtype=np.int64), np.zeros(size, dtype=bool)
        )
        self.parts: list[Part] = []
        self.first_queries: list[str] = []
        self.agreements: list[Agreement] = []

    def grouped(self, jobs: Iterator[Job]) -> tuple[Lists, list[Part]]:
        """Handle each block as it comes. Its first and last query may run on, and so must wait."""
        waiting: list[Batch] = []
        flush_at = BATCH_ROWS
        # Passages are matched in Python, where threads would only get in each other's way.
        in_turn = "text" in self.labels.needs
        each = (self._handle_inside(job) for job in jobs)
        with closing(each if in_turn else in_parallel(self._handle_inside, jobs)) as blocks:
            for seen, handled, edges in blocks:
                self._note(seen)
                self._keep(handled)
                if len(edges.queries):
                    waiting.append(edges)
                if sum(len(batch.queries) for batch in waiting) > flush_at:
                    rows = joined(waiting)
                    still_open = rows.queries == rows.queries[-1]
                    self._keep(self._handle(rows.take(np.flatnonzero(~still_open))))
                    waiting = [rows.take(np.flatnonzero(still_open))]
                    flush_at = BATCH_ROWS + 2 * len(waiting[0].queries)
        if waiting:
            self._keep(self._handle(joined(waiting)))
        return self._finish()

    def scattered(self, jobs: Iterator[Job]) -> tuple[Lists, list[Part]]:
        """Deal the rows into partitions by query, then handle each partition."""
        partitions: list[list[Batch]] = [[] for _ in range(_PARTITIONS)]
        for seen, parts in in_parallel(self._deal, jobs):
            self._note(seen)
            for partition, part in zip(partitions, parts, strict=True):
                partition.append(part)
        each = (partitions.pop() for _ in range(_PARTITIONS))
        results = in_parallel(lambda parts: self._handle(joined(parts)), each)
        for done, handled in enumerate(results, 1):
            self._keep(handled)
            progress.report(f"Ranking {self.run.source.label}", done, _PARTITIONS)
        return self._finish()

    def _read(self, job: Job) -> _Read:
        rows = job()
        listed = self.labels.query_index.find_all(rows.queries)
        failures = {int(listed[at]): why for at, why in rows.failures.items() if listed[at] >= 0}
        queries = np.repeat(listed.astype(np.int32), rows.counts)
        batch = Batch(queries, rows.docs.rechunk(), rows.values, rows.second_order, rows.texts)
        kept = listed >= 0 if self.wanted is None else self.wanted[listed]
        if not kept.all():
            batch = batch.take(np.flatnonzero(np.repeat(kept, rows.counts)))
        unmapped = 0
        if self.run.to_documents and "doc" in self.labels.needs:
            docs = self.run.to_documents(batch.docs)
            unmapped = docs.null_count()
            batch = batch._replace(docs=docs.fill_null(batch.docs))
        if self.run.drops_self_hits:
            is_other = batch.docs.ne_missing(self.labels.query_ids.gather(batch.queries))
            batch = batch.take(np.flatnonzero(is_other.to_numpy()))
        first = rows.queries.head(3).to_list()
        return _Read(
            batch, listed[listed >= 0], rows.whole, rows.is_trec, first, unmapped, failures
        )

    def _handle(self, batch: Batch) -> _Handled[Part] | None:
        if not len(batch.queries):
            return None
        batch, starts = best_first(batch)
        sizes = np.diff(starts, append=len(batch.queries))
        part = self.handle(batch._replace(second_order=None), starts)
        return _Handled(part, batch.queries[starts], sizes, agreement(batch))

    def _handle_inside(self, job: Job) -> tuple[_Read, _Handled[Part] | None, Batch]:
        seen = self._read(job)
        queries = seen.batch.queries
        if seen.whole or not len(queries):
            return seen, self._handle(seen.batch), seen.batch.take(slice(0))
        at_edge = (queries == queries[0]) | (queries == queries[-1])
        start, end = int(at_edge.argmin()), len(at_edge) - int(at_edge[::-1].argmin())
        inside = seen.batch.take(slice(start, end))
        if at_edge[start:end].any():
            inside = seen.batch.take(np.flatnonzero(~at_edge))
        edges = seen.batch.take(np.flatnonzero(at_edge))
        # A copy, or these few ids would keep their whole block's text in memory.
        return seen, self._handle(inside), edges._replace(docs=edges.docs + "")

    def _deal(self, job: Job) -> tuple[_Read, list[Batch]]:
        seen = self._read(job)
        partition = (seen.batch.queries & (_PARTITIONS - 1)).astype(np.uint8)
        dealt = seen.batch.take(np.argsort(partition, kind="stable"))
        ends = np.cumsum(np.bincount(partition, minlength=_PARTITIONS)).tolist()
        return seen, [dealt.take(slice(start, end)) for start, end in pairwise([0, *ends])]

    def _note(self, seen: _Read) -> None:
        lists = self.lists
        if seen.whole:
            ordered = np.sort(seen.listed)
            again = ordered[lists.answered[ordered] | (np.diff(ordered, prepend=-1) == 0)]
            if len(again):
                raise InputError(f"{self._place(int(again[0]))} has two lists. Keep one.")
        self.first_queries = self.first_queries or seen.first_queries
        lists.answered[seen.listed] = True
        lists.failures |= seen.failures
        lists.unmapped_chunks += seen.unmapped_chunks
        lists.is_trec = seen.is_trec
        lists.has_ranks = seen.batch.second_order is not None and not (seen.whole or seen.is_trec)
        if not lists.sample_docs and seen.batch.docs.count():
            lists.sample_docs = seen.batch.docs.head(_SAMPLE_DOCS).drop_nulls().to_list()
        if not lists.sample_texts and seen.batch.texts is not None:
            lists.sample_texts = seen.batch.texts[:3].tolist()

    def _keep(self, handled: _Handled[Part] | None) -> None:
        if handled:
            if self.lists.sizes[handled.queries].any():
                raise _ScatteredError
            self.lists.sizes[handled.queries] = handled.sizes
            self.parts.append(handled.part)
            self.agreements.append(handled.agreement)
            if handled.agreement.contradicted is not None and not self.lists.is_trec:
                raise InputError(
                    f"{self._place(handled.agreement.contradicted)}: the scores contradict the "
                    "ranks or the listed order, as distances or a reranker's stale scores do. "
                    f"{HOW_TO_ORDER}"
                )

    def _place(self, query: int) -> str:
        return f"{self.run.source.label}: query {quote(self.labels.query_ids[query])}"

    def _finish(self) -> tuple[Lists, list[Part]]:
        label = self.run.source.label
        if self.first_queries and not self.lists.answered.any():
            raise InputError(
                f"{label}: shares no query with {self.labels.label}. The run has ids "
                f"like {sample(dict.fromkeys(self.first_queries))}; the qrels have "
                f"{sample(self.labels.query_names)}. Check that the two belong together."
            )
        is_contradicted = any(each.contradicted is not None for each in self.agreements)
        is_whole_run = self.wanted is None
        if is_whole_run and is_contradicted and not any(each.partly for each in self.agreements):
            raise InputError(
                f"{label}: the ranks run against the scores throughout, as they do when the "
                f"scores are distances. {HOW_TO_ORDER}"
            )
        return self.lists, self.parts
