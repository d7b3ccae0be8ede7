"""Reads each retrieval file once, however many sections of a suite name it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.sources import File, Folder, Inline, Source, inline, names_a_file
from evalsmith.retrieval.labels import Labels, Qrels, Queries
from evalsmith.retrieval.labels.files import (
    QuestionRows,
    make_labels,
    question_set,
    read_rows,
    run_in,
)
from evalsmith.retrieval.labels.side_files import by_map, by_separator, read_queries
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.retrieval.options import Chunks, OwnRun, ScoringOptions
from evalsmith.retrieval.ranking.metrics import IdTruth
from evalsmith.retrieval.ranking.streaming import ChunkMapper, Run
from evalsmith.retrieval.readers.roles import QRELS, RUN, Kind
from evalsmith.retrieval.scoring import Scorer, Truth

if TYPE_CHECKING:
    from evalsmith.retrieval.evidence import Evidence

T = TypeVar("T")


class Loader:
    """Its methods take a path, a `{path, format, columns}`, or the data itself."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._loaded: dict[object, tuple[Any, object]] = {}

    def labels(self, given: Any, wanted: str | None = None) -> Labels:
        """A list of files is merged. `wanted` settles a file that has ids and evidence."""
        is_list = isinstance(given, list | tuple) and given and names_a_file(given[0])
        sources = [self.source(each, "qrels") for each in (given if is_list else [given])]
        rows = [self._rows(source, QRELS) for source in sources]
        is_quoted = [each is not None and each.serves_evidence(wanted) for each in rows]
        key = ("labels", *is_quoted, *map(_identity, sources))
        return self._once(key, lambda: make_labels(sources, rows, is_quoted), sources)

    def truth(self, given: object, options: ScoringOptions, metrics: Iterable[str]) -> Truth:
        """`metrics` are those that were asked for by name."""
        asked = list(map(parse_metric, metrics))
        labels = self.labels(given, next((m.needs for m in asked if m.needs), None))
        keep_empty = options.empty_queries == "zero"
        if isinstance(labels, Qrels):
            truth: Truth = IdTruth(labels, options.min_grade, keep_empty=keep_empty)
        else:
            from evalsmith.retrieval.evidence.metrics import EvidenceTruth

            if options.judged_only or options.min_grade > 1:
                option = "judgedOnly" if options.judged_only else "minGrade"
                raise InputError(
                    f"`{option}` is about graded documents, but {labels.label} quotes evidence. "
                    "Remove it."
                )
            truth = EvidenceTruth(cast("Evidence", labels), keep_empty=keep_empty)
        for metric in asked:
            truth.check_metric(metric)
        return truth

    def queries(self, given: object, labels: Labels) -> Queries | None:
        """Without a file of their own, the queries are as the labels describe them, if they do."""
        source = self.folder.optional(given, "queries")
        is_labels = isinstance(source, File) and os.path.realpath(source.path) in labels.paths
        if source is None or (is_labels and labels.described):
            return labels.described

        def read() -> Queries:
            questions = question_set(source)
            return read_queries(Inline(questions["queries"], source.label) if questions else source)

        return self._once(("queries", _identity(source)), read, source)

    def run(self, own: OwnRun, name: str, labels: Labels, options: ScoringOptions) -> Run:
        """`name` is what messages call data that was passed in."""
        source, chunks = self.source(own.given, name), own.chunks
        source = replace(source, order_by=source.order_by or options.order_by)
        if rows := self._rows(source, RUN):
            data_set = source
            key = ("run of", labels, _identity(source))
            source = self._once(key, lambda: run_in(data_set, rows, labels), source)
        elif isinstance(source, File) and os.path.realpath(source.path) in labels.paths:
            raise InputError(
                f"{source.label}: holds labels alone. Name the file with the retriever's rankings "
                "as the run: if it is given as both the qrels and a run, it would score perfectly."
            )
        return Run(
            source,
            self._mapper(chunks, own.folder or self.folder),
            is_chunked=chunks is not None,
            counts_chunks=chunks is not None and chunks.count == "chunks",
            drops_self_hits=options.drop_self_hits,
            judged_only=options.judged_only,
        )

    def scorer(
        self, truth: Truth, run: Run, top_depth: int = 0, *, with_hits: bool = False
    ) -> Scorer:
        """With `top_depth`, a run of ids keeps its top documents. `with_hits` keeps every hit."""
        key = ("ranking", truth.labels, _identity(run.source), replace(run, source=_NO_SOURCE))
        every_hit = limits.CUTOFF, range(truth.size)
        # A suite grades its answers first, and what that kept serves for the scores too.
        is_known = not top_depth and (key, every_hit) in self._loaded
        kept = every_hit if with_hits or is_known else (top_depth, None)
        ranking = self._once((key, kept), lambda: truth.rank(run, *kept), run.source)
        return truth.scorer(run, ranking)

    def source(self, given: object, name: str) -> Source:
        """The server wraps all data, so that none is taken for a path. It may have options too."""
        if isinstance(given, Inline) and not (given.columns or given.order_by):
            return inline(given.value, given.label)
        return self.folder.source(given, name)

    def _rows(self, source: Source, kind: Kind) -> QuestionRows | None:
        """A data set that serves as both labels and run is read once."""
        key = ("rows", _identity(replace(source, order_by=None)))
        known = self._loaded.get(key, (None,))[0]
        if kind is RUN:
            return known if known and known.is_data_set else read_rows(source, RUN)
        return self._once(key, lambda: read_rows(source, QRELS), source)

    def _mapper(self, chunks: Chunks | None, folder: Folder) -> ChunkMapper | None:
        if chunks and chunks.map:
            file = folder.file(chunks.map)
            return self._once(("map", _identity(file)), lambda: by_map(file))
        if chunks and (separator := chunks.separator):
            return self._once(("separator", separator), lambda: by_separator(separator))
        return None

    def _once(self, key: object, load: Callable[[], T], data: object = None) -> T:
        """`data` is kept alive, as its address is part of the key."""
        if key not in self._loaded:
            self._loaded[key] = load(), data
        loaded: T = self._loaded[key][0]
        return loaded


_NO_SOURCE = Inline(None, "")


def _identity(source: Source) -> object:
    if isinstance(source, Inline):
        return id(source.value), repr(source.columns), source.order_by
    return repr(source)
