"""Settings for scoring and comparing runs, shared by the suite file, the API and MCP."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evalsmith import limits
from evalsmith.base import WHOLE, Id, Input
from evalsmith.base.tags import Limits, score_names
from evalsmith.files.sources import FileReference, FileReferences
from evalsmith.retrieval.metric_names import MetricName, parse_metric


class Bootstrap(Input):
    samples: Annotated[int, WHOLE] = Field(
        1000, ge=100, le=limits.BOOTSTRAP_SAMPLES, description="How many resamples to draw."
    )
    seed: Annotated[int, WHOLE] = Field(
        42, description="The same seed gives the same intervals and p-values."
    )
    confidence: float = Field(0.95, gt=0.5, lt=1, description="The intervals' confidence level.")

    @property
    def level(self) -> str:
        return f"{self.confidence * 100:.10g}%"

    def resamples(self, queries: int) -> bool:
        """Whether a mean's interval is a bootstrap's. On many queries the normal one is as good."""
        return queries <= 2000 and queries * self.samples <= 50_000_000


class Chunks(Input):
    """How a chunk's id becomes its document's id."""

    separator: str | None = Field(
        None, min_length=1, description="The document is the text before the last separator."
    )
    map: FileReference | None = Field(None, description="A file that maps chunks to documents.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.separator is None) == (self.map is None):
            raise ValueError('give either `separator` or `map`. In YAML, write "#" in quotes.')
        return self


class ScoringOptions(Input):
    k: list[Annotated[int, Field(ge=1, le=limits.CUTOFF), WHOLE]] = Field(
        [1, 3, 5, 10],
        min_length=1,
        max_length=limits.CUTOFFS,
        description="Cut-offs for recall, precision, ndcg and hit_rate.",
    )
    metrics: list[MetricName] = Field(
        [],
        max_length=limits.METRICS,
        description="More metrics to report: map, map@k, mrr@k, ndcg, ndcg_exp@k, r_precision, "
        "bpref, f1@k, judged@k, or a default one at another cut-off.",
    )
    min_grade: Annotated[int, WHOLE] = Field(
        1, ge=1, le=limits.GRADE, description="The lowest relevant grade (trec_eval's -l)."
    )
    empty_queries: Literal["skip", "zero"] = Field(
        "skip", description="Leave out queries with nothing relevant, or score them 0."
    )
    chunks: Chunks | None = Field(None, description="Turns chunk ids into document ids.")
    bootstrap: Bootstrap = Field(
        default_factory=Bootstrap, description="Resampling behind intervals and p-values."
    )


class RetrievalOptions(ScoringOptions):
    max_drop: Limits[Annotated[str, score_names(parse_metric)]] = Field(
        {},
        description="Fail when a metric falls below the baseline's by more than this, "
        'as in {"ndcg@10": 0.01}.',
    )


class CompareOptions(ScoringOptions):
    metric: MetricName = Field("ndcg@10", description="The metric that ranks the configs.")


class Config(Input):
    """One contender in a comparison. `run` is its data or its file."""

    name: Id = Field(description="What reports call this config; unique.")
    run: Any
    chunks: Chunks | None = Field(
        None, description="This config's own chunking; null turns an inherited one off."
    )

    def chunks_or(self, inherited: Chunks | None) -> Chunks | None:
        return self.chunks if "chunks" in self.model_fields_set else inherited


class RetrievalSection(RetrievalOptions):
    qrels: FileReferences = Field(description="Relevance judgements: a file, or several to merge.")
    run: FileReference = Field(description="The rankings to score.")
    baseline: FileReference | None = Field(None, description="Main's run, to compare against.")
    queries: FileReference | None = Field(None, description="Each query's id, text and tags.")


class ConfigEntry(Config):
    run: FileReference = Field(description="This config's rankings.")


class CompareSection(CompareOptions):
    qrels: FileReferences | None = Field(None, description="Defaults to retrieval.qrels.")
    queries: FileReference | None = Field(None, description="Defaults to retrieval.queries.")
    configs: list[ConfigEntry] = Field(description="Two or more named runs.")
