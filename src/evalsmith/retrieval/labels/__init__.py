"""What all labels share, and the usual kind: judged document ids."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.sources import File, Source
from evalsmith.parallel import in_parallel
from evalsmith.retrieval.labels.id_index import IdIndex
from evalsmith.retrieval.readers import read
from evalsmith.retrieval.readers.roles import QRELS
from evalsmith.text import quote


@dataclass(frozen=True)
class Queries:
    """The text and tags of queries, by id."""

    label: str
    texts: dict[str, str] = field(default_factory=dict)
    tags: dict[str, list[str]] = field(default_factory=dict)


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
    def relevant(self) -> dict[str, set[str]]:
        """Each query's relevant document ids, or its quotes."""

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
        self.index = IdIndex(self.docs, self.queries, len(self.query_ids))
        if self.index.may_repeat:
            self._merge_repeats()
            self.index = IdIndex(self.docs, self.queries, len(self.query_ids))

    def relevant(self) -> dict[str, set[str]]:
        found: list[set[str]] = [set() for _ in self.query_names]
        rows = np.flatnonzero(self.grades > 0)
        for query, doc in zip(self.queries[rows].tolist(), self.docs[rows].to_list(), strict=True):
            found[query].add(doc)
        return dict(zip(self.query_names, found, strict=True))

    def _merge_repeats(self) -> None:
        first = self.index.find_all(self.docs, self.index.keys_of(self.docs, self.queries))
        for at in np.flatnonzero(self.grades != self.grades[first])[:1]:
            grades = f"{self.grades[first[at]]:g} and {self.grades[at]:g}"
            raise self._refuse(int(at), f"two different grades, {grades}. Keep one")
        kept = np.flatnonzero(first == np.arange(len(first)))
        self.queries, self.grades = self.queries[kept], self.grades[kept]
        self.docs = self.docs.gather(kept)

    def _refuse(self, at: int, problem: str) -> InputError:
        query, doc = self.query_ids[int(self.queries[at])], self.docs[at]
        return InputError(
            f"{self.label}: query {quote(query)}, document {quote(doc)} has {problem}."
        )
