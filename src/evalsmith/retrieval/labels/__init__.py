"""What the two kinds of labels share: judged document ids, and quoted evidence."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from evalsmith.files.sources import File, Source
from evalsmith.retrieval.labels.id_index import IdIndex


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
