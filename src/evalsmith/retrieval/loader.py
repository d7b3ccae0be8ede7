"""Reads each retrieval file once, however many sections of a suite name it."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from evalsmith.errors import InputError
from evalsmith.files.sources import File, Folder, Inline, Source, names_a_file
from evalsmith.retrieval.options import Chunks
from evalsmith.retrieval.qrels import Qrels
from evalsmith.retrieval.ranking import ChunkMapper, Ranking, rank_run
from evalsmith.retrieval.side_files import Queries, by_map, by_separator, read_queries

T = TypeVar("T")


class Loader:
    """Its methods take a path, a `{path, format, columns}`, or the data itself."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._loaded: dict[object, Any] = {}

    def qrels(self, given: Any) -> Qrels:
        """A list of files is merged."""
        is_list = isinstance(given, list | tuple) and given and names_a_file(given[0])
        sources = [self.folder.source(each, "qrels") for each in (given if is_list else [given])]
        return self._once(("qrels", *map(_identity, sources)), lambda: Qrels(sources))

    def queries(self, given: object) -> Queries | None:
        if given is None:
            return None
        source = self.folder.source(given, "queries")
        return self._once(("queries", _identity(source)), lambda: read_queries(source))

    def ranking(
        self, qrels: Qrels, run: Source, chunks: Chunks | None, unjudged_depth: int = 0
    ) -> Ranking:
        if isinstance(run, File) and os.path.realpath(run.path) in qrels.paths:
            raise InputError(
                f"{run.label}: is given as both the qrels and a run, which would score perfectly. "
                "Name the file that holds the retriever's rankings."
            )
        key = ("run", qrels, _identity(run), repr(chunks), unjudged_depth)
        return self._once(key, lambda: rank_run(run, qrels, self._mapper(chunks), unjudged_depth))

    def _mapper(self, chunks: Chunks | None) -> ChunkMapper | None:
        if chunks and chunks.map:
            file = self.folder.file(chunks.map)
            return self._once(("map", _identity(file)), lambda: by_map(file))
        return by_separator(chunks.separator) if chunks and chunks.separator else None

    def _once(self, key: object, load: Callable[[], T]) -> T:
        if key not in self._loaded:
            self._loaded[key] = load()
        loaded: T = self._loaded[key]
        return loaded


def _identity(source: Source) -> object:
    return id(source.value) if isinstance(source, Inline) else repr(source)
