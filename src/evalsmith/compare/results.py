"""The result of comparing configs."""

from collections.abc import Iterable
from typing import Annotated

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


class ConfigResult(Result):
    name: str
    rank: int
    metrics: Annotated[dict[str, Score], Summaries(share=0.25, ranking=lambda c: c.metric.__ne__)]
    characters: dict[str, float] | None = optional(
        "With evidence labels: the mean characters retrieved, by cut-off."
    )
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

    def coverage(self) -> Coverage:
        return Coverage(compared=self.queries or 0, total=self.queries or 0, unit="queries")

    def measure(self, name: ScoreName) -> None:
        return None

    def failures(self, gated: bool) -> None:
        return None

    def rows(self) -> Iterable[Row]:
        return ()
