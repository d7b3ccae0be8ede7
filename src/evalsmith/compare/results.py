"""The result of comparing configs."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base import Result, Score, hidden, optional
from evalsmith.base.results import (
    Delta,
    Difference,
    Interval,
    PValue,
)
from evalsmith.base.section import (
    Coverage,
    Row,
    Section,
)
from evalsmith.base.shortening import Summaries
from evalsmith.base.tags import ScoreName
from evalsmith.compare.score_table import Bootstrap, QueryTable

Compared = Literal["retrieval", "prompts", "agent", "answers"]
PASS_RATE = "pass_rate"


class ConfigResult(Result):
    name: str
    rank: int
    metrics: Annotated[dict[str, Score], Summaries(share=0.25, ranking=lambda c: c.metric.__ne__)]
    characters: dict[str, float] | None = optional(
        "With evidence labels: the mean characters retrieved, by cut-off."
    )
    interval: Interval
    args: Any = optional("What its target was given.")
    cost: float | None = optional("The mean for one trial.")
    tokens: float | None = optional("The mean for one trial.")
    median_seconds: float | None = optional()
    p95_seconds: float | None = optional()
    beaten_by: Annotated[list[str] | None, Summaries(share=0.25)] = optional(
        "The configs that are better, cheaper and faster."
    )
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
    of: Compared = "retrieval"
    metric: str
    bootstrap: Bootstrap
    queries: int | None = optional("How many queries were scored.")
    cases: int | None = optional("Or how many cases, unless it is of retrieval.")
    configs: Annotated[list[ConfigResult], Summaries(share=0.25)] = Field(min_length=2)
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
    pairs: Annotated[list[Pair], Summaries(share=0.25)] = Field(default_factory=list)
    summary: str

    @property
    def nouns(self) -> tuple[str, str]:
        return ("query", "queries") if self.of == "retrieval" else ("case", "cases")

    def coverage(self) -> Coverage:
        size = self.queries or self.cases or 0
        return Coverage(compared=size, total=size, unit=self.nouns[1])

    def measure(self, name: ScoreName) -> None:
        return None

    def failures(self, gated: bool) -> None:
        return None

    def rows(self) -> Iterable[Row]:
        return ()
