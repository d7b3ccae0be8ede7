"""Settings for scoring and comparing runs, shared by the suite file, the API and MCP."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from evalsmith import limits
from evalsmith.base import WHOLE, Input, parse
from evalsmith.base.tags import Limits, score_names
from evalsmith.compare.score_table import Bootstrap
from evalsmith.files.sources import (
    DataFile,
    FileReference,
    FileReferences,
    Folder,
    Inline,
    OrderBy,
    inline,
)
from evalsmith.retrieval.metric_names import MetricName, parse_metric


class Chunks(Input):
    """How a chunk's id becomes its document's id, and what a cut-off counts."""

    separator: str | None = Field(
        None, min_length=1, description="The document is the text before the last separator."
    )
    map: FileReference | None = Field(None, description="A file that maps chunks to documents.")
    count: Literal["documents", "chunks"] = Field(
        "documents", description="What the k of a cut-off counts."
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = (self.separator is not None) + (self.map is not None)
        if ways == 2 or (not ways and self.model_fields_set != {"count"}):
            raise ValueError('give either `separator` or `map`. In YAML, write "#" in quotes.')
        return self


class OwnChunks(Input):
    """A run that may have been chunked otherwise than the rest."""

    chunks: Chunks | None = Field(
        None, description="This run's own chunking; null turns an inherited one off."
    )

    def chunks_or(self, inherited: Chunks | None) -> Chunks | None:
        """Runs that are compared count alike, unless one says otherwise."""
        if "chunks" not in self.model_fields_set:
            return inherited
        own = self.chunks
        if own and inherited and "count" not in own.model_fields_set:
            return own.model_copy(update={"count": inherited.count})
        return own


class BaselineFile(DataFile, OwnChunks):
    """A baseline's path, with how to read it and how it was chunked."""


def _as_baseline(value: object) -> object:
    return value if isinstance(value, dict | BaselineFile) else {"path": value}


BaselineReference = Annotated[
    BaselineFile, BeforeValidator(_as_baseline, json_schema_input_type=str | BaselineFile)
]


class OwnRun(NamedTuple):
    """A run's reference or data, and its chunking."""

    given: object
    chunks: Chunks | None
    # Where `chunks.map` is, if not beside the labels.
    folder: Folder | None = None


def baseline_run(given: Any, inherited: Chunks | None) -> OwnRun:
    """A baseline may name its own `chunks` beside its `path` or `data`."""
    if isinstance(given, OwnRun):
        return given
    if isinstance(given, OwnChunks):
        return OwnRun(given, given.chunks_or(inherited))
    is_data = isinstance(given, Inline)
    value = given.value if is_data else given
    holders = {"data"} if is_data else {"data", "path"}
    if not (isinstance(value, dict) and "chunks" in value and value.keys() & holders):
        return OwnRun(given, inherited)
    own = parse(OwnChunks, {"chunks": value["chunks"]}, "baseline")
    rest = {key: each for key, each in value.items() if key != "chunks"}
    source = inline({"columns": None} | rest, "baseline") if "data" in rest else rest
    return OwnRun(source, own.chunks_or(inherited))


class ScoringOptions(Input):
    k: list[Annotated[int, Field(ge=1, le=limits.CUTOFF), WHOLE]] = Field(
        [1, 3, 5, 10],
        min_length=1,
        max_length=limits.CUTOFFS,
        description="Cut-offs for the default metrics.",
    )
    metrics: list[MetricName] = Field(
        [],
        max_length=limits.METRICS,
        description="More metrics to report: map, map@k, mrr@k, ndcg, ndcg_exp@k, r_precision, "
        "bpref, f1@k, judged@k, or a default one at another cut-off, as in evidence_recall@2000c.",
    )
    min_grade: Annotated[int, WHOLE] = Field(
        1, ge=1, le=limits.GRADE, description="The lowest relevant grade (trec_eval's -l)."
    )
    empty_queries: Literal["skip", "zero"] = Field(
        "skip", description="Leave out queries with nothing relevant, or score them 0."
    )
    chunks: Chunks | None = Field(None, description="Turns chunk ids into document ids.")
    order_by: OrderBy | None = Field(
        None, description="What ranks the hits of a run whose reference does not say."
    )
    drop_self_hits: bool = Field(False, description="Drop a hit whose id is the query's (BEIR).")
    judged_only: bool = Field(False, description="Drop unjudged hits (trec_eval's -J).")
    bootstrap: Bootstrap = Field(
        default_factory=Bootstrap, description="Resampling behind intervals and p-values."
    )


class RetrievalOptions(ScoringOptions):
    max_drop: Limits[Annotated[str, score_names(parse_metric)]] = Field(
        {},
        description="Fail when a metric falls below the baseline's by more than this, "
        'as in {"ndcg@10": 0.01}.',
    )
    max_seconds: float | None = Field(
        None, gt=0, description="Fail if a query took longer. The run's rows need `seconds`."
    )


class RetrievalSection(RetrievalOptions):
    qrels: FileReferences = Field(description="Relevance judgements: a file, or several to merge.")
    run: FileReference = Field(description="The rankings to score.")
    baseline: BaselineReference | None = Field(None, description="Main's run, to compare against.")
    queries: FileReference | None = Field(None, description="Each query's id, text and tags.")
    corpus: FileReference | None = Field(
        None, description="The documents, to tell an outdated quote from a regression."
    )
