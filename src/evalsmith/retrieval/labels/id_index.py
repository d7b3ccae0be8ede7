"""Look up millions of ids in a fixed set, exactly, at the speed of comparing integers."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Positions = NDArray[np.int64]
Keys = NDArray[np.uint64]


def gather(column: pl.Series, rows: NDArray[np.integer]) -> pl.Series:
    """`column[rows]`, without the search for negative positions that polars would make."""
    return column[pl.Series(rows.astype(np.uint32))]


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
    """Ids, or (query, id) pairs. Hashes only narrow the search; the text confirms a match."""

    def __init__(
        self, ids: pl.Series, queries: NDArray[np.integer] | None = None, query_count: int = 1
    ) -> None:
        self.query_count = query_count
        keys = self.keys_of(ids, queries)
        self._ids = ids.rechunk()
        self._order = np.argsort(keys).astype(np.int32)
        self._keys = keys.take(self._order)
        repeated = self._keys[1:] == self._keys[:-1]
        self.may_repeat = bool(repeated.any())
        if self.may_repeat:
            # The earliest of equal rows must come first. A stable sort of all would be far slower.
            stretches = np.cumsum(np.append(True, ~repeated))
            self._order = (np.sort(stretches * len(keys) + self._order) % len(keys)).astype(
                np.int32
            )
        # Mostly empty buckets turn a miss away at once; a large index makes do with fewer.
        bits = max(min((32 * len(keys)).bit_length(), 23), len(keys).bit_length() + 1)
        self._shift = np.uint64(64 - bits)
        self._first_in_bucket = np.full(1 << bits, -1, dtype=np.int32)
        buckets = (self._keys >> self._shift).view(np.int64)
        firsts = np.flatnonzero(np.append(True, buckets[1:] != buckets[:-1]))[: len(buckets)]
        self._first_in_bucket[buckets.take(firsts)] = firsts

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
        slots, wanted = slots.take(rows).astype(np.int64), keys.take(rows)
        # A key is mostly first or second in its bucket. The others are searched for.
        behind = np.flatnonzero(self._keys.take(slots) < wanted)
        slots[behind] += 1
        behind = behind[self._keys.take(slots[behind], mode="clip") < wanted[behind]]
        slots[behind] = self._keys.searchsorted(wanted[behind])
        positions = np.full(len(rows), -1)
        open_rows = np.flatnonzero(self._keys.take(slots, mode="clip") == wanted)
        while len(open_rows):
            at = self._order.take(slots.take(open_rows))
            same = (gather(ids, rows.take(open_rows)) == gather(self._ids, at)).to_numpy()
            positions[open_rows] = np.where(same, at, -1)
            # Another id has the same hash, so the one that is sought may be next.
            open_rows = open_rows[~same]
            slots[open_rows] += 1
            open_rows = open_rows[slots[open_rows] < len(self._keys)]
            open_rows = open_rows[self._keys[slots[open_rows]] == wanted[open_rows]]
        found = np.flatnonzero(positions >= 0)
        return rows.take(found), positions.take(found)

    def find_all(self, ids: pl.Series, keys: Keys | None = None) -> Positions:
        """Where each of `ids` is, or -1."""
        rows, at = self.find(ids, self.keys_of(ids) if keys is None else keys)
        positions = np.full(len(ids), -1)
        positions[rows] = at
        return positions
