"""A run's rows in batches, put best first, and whether two orders that a run gives agree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsmith.retrieval.labels.id_index import Positions, gather
from evalsmith.retrieval.readers.rows import Numbers, Texts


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


def stretch_starts(continues: NDArray[np.bool_]) -> Positions:
    """Where each stretch begins, given whether each row after the first continues the last."""
    return np.flatnonzero(np.append(True, ~continues))


def best_first(batch: Batch) -> tuple[Batch, Positions]:
    """Each query's rows together with scores falling, and where each query starts."""
    same_query = batch.queries[1:] == batch.queries[:-1]
    if not (same_query & (batch.scores[1:] > batch.scores[:-1])).any():
        starts = stretch_starts(same_query)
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
    return batch, stretch_starts(batch.queries[1:] == batch.queries[:-1])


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
    ties = stretch_starts(same_query & (scores[1:] == scores[:-1]))
    lowest, highest = np.minimum.reduceat(second, ties), np.maximum.reduceat(second, ties)
    follows = same_query[ties[1:] - 1]
    against = ties[1:][follows & (highest[1:] > lowest[:-1])]
    partly = bool((follows & (lowest[1:] < highest[:-1])).any())
    return Agreement(int(queries[against[0]]) if len(against) else None, partly)
