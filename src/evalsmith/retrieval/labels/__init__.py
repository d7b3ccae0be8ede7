"""What all labels share, and the usual kind: judged document ids, with an index to look them up."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.records import Record
from evalsmith.files.sources import File, Source
from evalsmith.parallel import in_parallel
from evalsmith.retrieval.readers import read
from evalsmith.retrieval.readers.roles import QRELS
from evalsmith.retrieval.readers.rows import BATCH_ROWS
from evalsmith.text import quote

Positions = NDArray[np.int64]
Keys = NDArray[np.uint64]


def gather(column: pl.Series, rows: NDArray[np.integer]) -> pl.Series:
    """`column[rows]`, without the search for negative positions that polars would make."""
    return column[pl.Series(rows.astype(np.uint32))]


def stretch_starts(groups: NDArray[Any]) -> Positions:
    """Where each stretch of equal values begins."""
    return np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))[: len(groups)]


def places_within(groups: NDArray[Any]) -> NDArray[Any]:
    """1, 2, 3... along each stretch of equal values."""
    starts = stretch_starts(groups)
    return np.arange(1, len(groups) + 1) - np.repeat(starts, np.diff(starts, append=len(groups)))


def first_appearances(
    ids: pl.Series, queries: NDArray[np.integer], keys: Keys, index: "IdIndex"
) -> Positions | None:
    """For each row, the first row with the same (query, id); None if no row is repeated.

    `keys` are the rows' keys in `index`.
    """
    ordered = np.sort(keys)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    return IdIndex(ids, queries, index.query_count).find_all(ids, keys)


class IdIndex:
    """Looks up millions of ids, or (query, id) pairs, at the speed of comparing integers.

    Hashes only narrow the search; the text confirms a match.
    """

    def __init__(
        self, ids: pl.Series, queries: NDArray[np.integer] | None = None, query_count: int = 1
    ) -> None:
        self.query_count, self._ids, size = query_count, ids.rechunk(), len(ids)
        # An entry is a key with its row in place of the last bits, so one sort orders both.
        self._row_bits = np.uint64((1 << size.bit_length()) - 1)
        self._entries = np.arange(size, dtype=np.uint64)
        # Fresh memory costs more than the arithmetic, so the work is done in parts.
        parts = [slice(start, start + BATCH_ROWS) for start in range(0, size, BATCH_ROWS)]
        for part in parts:
            keys = self.keys_of(self._ids[part], None if queries is None else queries[part])
            self._entries[part] |= keys & ~self._row_bits
        self._entries.sort()
        # Mostly empty buckets turn a miss away at once; a large index makes do with fewer.
        bits = max(min((32 * size).bit_length(), 22), size.bit_length() + 1)
        self._shift = np.uint64(64 - bits)
        self._first_in_bucket = np.full(1 << bits, -1, dtype=np.int32)
        # Backwards, as the last value that is assigned to a bucket stays.
        for part in reversed(parts):
            buckets = (self._entries[part] >> self._shift).view(np.int64)
            slots = np.arange(part.start, part.start + len(buckets), dtype=np.int32)
            self._first_in_bucket.put(buckets[::-1], slots[::-1])

    def possible_repeats(self) -> Positions:
        """The rows that have the key of an earlier one, in order."""
        later = self._entries[1:]
        shared = later[later ^ self._entries[:-1] <= self._row_bits]
        return np.sort(shared & self._row_bits).view(np.int64)

    def keys_of(self, ids: pl.Series, queries: NDArray[np.integer] | None = None) -> Keys:
        """A hash of each id. Its query comes first, so that a batch looks in one part of memory."""
        hashes: Keys = ids.hash().to_numpy()
        if queries is None:
            return hashes
        bits = max((self.query_count - 1).bit_length(), 1)
        keys = queries.astype(np.uint64)
        keys <<= np.uint64(64 - bits)
        keys |= hashes >> np.uint64(bits)
        return keys

    def find(self, ids: pl.Series, keys: Keys) -> tuple[Positions, Positions]:
        """The rows of `ids` that are in the index, in order, and where each is."""
        slots = self._first_in_bucket.take((keys >> self._shift).view(np.int64))
        rows = np.flatnonzero(slots >= 0)
        slots, wanted = slots.take(rows).astype(np.int64), keys.take(rows) & ~self._row_bits
        # A key is mostly first or second in its bucket. The others are searched for.
        behind = np.flatnonzero(self._entries.take(slots) < wanted)
        slots[behind] += 1
        behind = behind[self._entries.take(slots[behind], mode="clip") < wanted[behind]]
        slots[behind] = self._entries.searchsorted(wanted[behind])
        positions, open_rows = np.full(len(rows), -1), np.arange(len(rows))
        while len(open_rows):
            # Where an entry has the key that is wanted, only its row is left.
            at = self._entries.take(slots, mode="clip") ^ wanted
            kept = np.flatnonzero((at <= self._row_bits) & (slots < len(self._entries)))
            open_rows, at = open_rows.take(kept), at.take(kept).view(np.int64)
            same = (gather(ids, rows.take(open_rows)) == gather(self._ids, at)).to_numpy()
            positions[open_rows] = np.where(same, at, -1)
            # Another id has the same hash, so the one that is sought may be next.
            open_rows, kept = open_rows[~same], kept[~same]
            slots, wanted = slots[kept] + 1, wanted[kept]
        found = np.flatnonzero(positions >= 0)
        return rows.take(found), positions.take(found)

    def find_all(self, ids: pl.Series, keys: Keys | None = None) -> Positions:
        """Where each of `ids` is, or -1."""
        rows, at = self.find(ids, self.keys_of(ids) if keys is None else keys)
        positions = np.full(len(ids), -1)
        positions[rows] = at
        return positions


@dataclass(frozen=True)
class Queries:
    """What is said of queries besides their labels, by id."""

    label: str
    texts: dict[str, str] = field(default_factory=dict)
    tags: dict[str, list[str]] = field(default_factory=dict)
    # Why a query is allowed to score badly.
    known_failures: dict[str, str] = field(default_factory=dict)
    # Each query's place in the file, and its row as written. Several rows are merged.
    rows: dict[str, Record] = field(default_factory=dict)


class Labels(ABC):
    """The labelled queries, sorted by id. Elsewhere a query is its position among them."""

    # The roles that each hit must have to be scored against these labels.
    needs: tuple[str, ...] = ("doc",)
    # Some files of labels describe their queries too.
    described: Queries | None = None

    def __init__(self, sources: Sequence[Source], query_ids: pl.Series) -> None:
        self.paths = {os.path.realpath(s.path) for s in sources if isinstance(s, File)}
        self.label = joint_label(sources)
        self.query_ids = query_ids.unique().sort()
        self.query_index = IdIndex(self.query_ids)

    @abstractmethod
    def relevant(self, *, with_misses: bool = False) -> dict[str, set[str]]:
        """Each query's relevant document ids, or its quotes. A miss is judged, but not relevant."""

    @cached_property
    def query_names(self) -> list[str]:
        return self.query_ids.to_list()


def joint_label(sources: Sequence[Source]) -> str:
    return " + ".join(source.label for source in sources)


class Qrels(Labels):
    """Judgement i gives `docs[i]` the grade `grades[i]` for `query_ids[queries[i]]`."""

    def __init__(self, sources: Sequence[Source], judgements: Sequence[Source]) -> None:
        """`judgements` are the sources themselves, or the part of each that holds qrels."""
        batches = [
            rows
            for each in judgements
            for rows in in_parallel(lambda job: job(), read(each, QRELS))
        ]
        if not any((rows.values > 0).any() for rows in batches):
            raise InputError(
                f"{joint_label(sources)}: no document is relevant, so there is nothing to find. "
                "Give at least one a grade above 0."
            )
        listed = pl.concat([rows.queries for rows in batches])
        super().__init__(sources, listed)
        counts = np.concatenate([rows.counts for rows in batches])
        self.queries = np.repeat(self.query_index.find_all(listed).astype(np.int32), counts)
        self.docs = pl.concat([rows.docs for rows in batches], rechunk=True)
        self.grades = np.concatenate([rows.values for rows in batches])
        if self.grades.max() > limits.GRADE:
            at = int(self.grades.argmax())
            raise self._refuse(at, f"a grade above the limit of {limits.GRADE:,}")
        self._arrange()
        if len(repeats := self._repeats()):
            kept = np.delete(np.arange(len(self.grades)), repeats)
            self.queries, self.grades = self.queries[kept], self.grades[kept]
            self.docs = gather(self.docs, kept)
            self._arrange()

    def _arrange(self) -> None:
        """With millions of judgements, each of these steps keeps a core busy."""
        each = in_parallel if len(self.grades) > BATCH_ROWS else map
        list(each(lambda step: step(), (self._build_index, self._sort_by_grade)))

    def _build_index(self) -> None:
        self.index = IdIndex(self.docs, self.queries, len(self.query_ids))

    def _sort_by_grade(self) -> None:
        """Sorting one integer for query and grade is several times as fast as sorting by two."""
        self._levels = np.sort(pl.Series(self.grades).unique().to_numpy())
        self._by_grade = self.queries.astype(np.int64)
        self._by_grade *= len(self._levels)
        self._by_grade += self._levels.searchsorted(self.grades)
        self._by_grade.sort()
        self._counts = np.bincount(self.queries, minlength=len(self.query_ids))

    def ideal(self, k: float) -> tuple[Positions, Positions, NDArray[np.float64]]:
        """The query, rank and grade of each query's top `k`, in the best order there is."""
        sizes = np.minimum(self._counts, k).astype(np.int64)
        queries = np.repeat(np.arange(len(sizes)), sizes)
        ranks, ends = places_within(queries), np.cumsum(self._counts)
        levels = self._by_grade.take(ends.take(queries) - ranks) - queries * len(self._levels)
        return queries, ranks, self._levels.take(levels)

    def relevant(self, *, with_misses: bool = False) -> dict[str, set[str]]:
        found: list[set[str]] = [set() for _ in self.query_names]
        rows = np.flatnonzero((self.grades > 0) | with_misses)
        for query, doc in zip(self.queries[rows].tolist(), self.docs[rows].to_list(), strict=True):
            found[query].add(doc)
        return dict(zip(self.query_names, found, strict=True))

    def _repeats(self) -> Positions:
        """The judgements that were given before. They must agree."""
        rows = self.index.possible_repeats()
        docs = gather(self.docs, rows)
        first = self.index.find_all(docs, self.index.keys_of(docs, self.queries[rows]))
        for at in np.flatnonzero(self.grades[rows] != self.grades[first])[:1]:
            grades = f"{self.grades[first[at]]:g} and {self.grades[rows[at]]:g}"
            raise self._refuse(int(rows[at]), f"two different grades, {grades}. Keep one")
        repeats: Positions = rows[first != rows]
        return repeats

    def _refuse(self, at: int, problem: str) -> InputError:
        query, doc = self.query_ids[int(self.queries[at])], self.docs[at]
        return InputError(
            f"{self.label}: query {quote(query)}, document {quote(doc)} has {problem}."
        )
