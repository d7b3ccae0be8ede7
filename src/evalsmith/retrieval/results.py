"""Results of scoring a run and of comparing configs."""

from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base import Difference, PValue, Result, Score, Section, hidden, optional
from evalsmith.retrieval.options import Bootstrap
from evalsmith.retrieval.query_table import QueryTable


class Interval(Result):
    mean: Score
    low: Score
    high: Score


class Delta(Result):
    mean: Difference
    low: Difference
    high: Difference


class Slice(Result):
    tag: str
    queries: int
    metrics: dict[str, Score]
    # Its queries' positions in `per_query`.
    rows: SkipJsonSchema[list[int] | None] = hidden()


class MovedDocument(Result):
    doc_id: str
    grade: float
    before: int | None = Field(description="Its rank in the baseline; null if not retrieved.")
    after: int | None = Field(description="Its rank in the run; null if not retrieved.")


class QueryChange(Result):
    query_id: str
    text: str | None = optional()
    baseline: Score
    candidate: Score
    delta: Difference
    moved: list[MovedDocument] = Field(description="The relevant documents that moved most.")


class MetricChange(Result):
    """One metric of the run against the baseline. `delta` is the run minus the baseline."""

    metric: str
    queries: int | None = optional("The scored queries that the baseline has; others are left out.")
    baseline: Score
    candidate: Score
    delta: Delta
    p_value: PValue
    conclusive: bool
    wins: int
    ties: int
    losses: int
    max_drop: float | None = optional("The largest fall that passes, if this metric is gated.")
    worst_queries: list[QueryChange]


class RetrievalResult(Section):
    queries: int = Field(description="How many queries were scored.")
    skipped_queries: list[str] = Field(description="Queries with no relevant document.")
    missing_from_run: list[str] = Field(description="Judged queries that the run lacks; score 0.")
    metrics: dict[str, Score]
    per_query: QueryTable
    slices: list[Slice] | None = optional("Means over the queries of each tag.")
    change: list[MetricChange] | None = optional("The run against the baseline, per metric.")
    bootstrap: SkipJsonSchema[Bootstrap | None] = hidden()


class ConfigResult(Result):
    name: str
    rank: int
    metrics: dict[str, Score]
    interval: Interval
    per_query: SkipJsonSchema[QueryTable | None] = hidden()


class Pair(Result):
    """`a` is the higher ranked; wins, ties and losses count its queries against `b`."""

    a: str
    b: str
    delta: Delta
    p_value: Annotated[PValue, Field(description="Sign-flip test, Holm-adjusted over all pairs.")]
    conclusive: bool
    wins: int
    ties: int
    losses: int


class ComparisonResult(Section):
    metric: str
    bootstrap: Bootstrap
    queries: int | None = optional("How many queries were scored.")
    configs: list[ConfigResult] = Field(min_length=2)
    winner: str
    runner_up: str
    delta: Delta
    significant: bool = Field(description="The interval of delta excludes zero.")
    p_value: PValue | None = optional("Winner against runner-up, Holm-adjusted.")
    conclusive: bool = Field(False, description="Significant, and pValue <= 1 - confidence.")
    detectable_gap: Difference | None = Field(
        None, description="The smallest gap found with 80% power; null if there is none."
    )
    queries_needed: int | None = Field(
        None, description="Queries that would find the observed gap as often, if not conclusive."
    )
    pairs: list[Pair] = Field(default_factory=list)
    summary: str
