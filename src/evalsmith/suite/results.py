"""A whole run: its sections, gates and verdict."""

from typing import Literal

from pydantic import Field

from evalsmith.agent.results import AgentCasesResult, ToolCallResult
from evalsmith.base import Result, ResultWarning, optional
from evalsmith.prompts.results import RegressionResult
from evalsmith.retrieval.results import ComparisonResult, RetrievalResult


class Gate(Result):
    """A minimum on a score or, with `kind` maxDrop, a maximum on its fall from the baseline."""

    metric: str
    kind: Literal["maxDrop"] | None = optional()
    threshold: float
    actual: float | None = Field(description="As reported; null if the run has no such score.")
    passed: bool

    @property
    def score_name(self) -> str:
        """The score it watches: `ndcg@10` for the gate `ndcg@10 drop`."""
        return self.metric.removesuffix(" drop") if self.kind else self.metric


class SuiteResult(Result):
    passed: bool
    name: str
    reasons: list[str] = Field(default_factory=list, description="Why it failed, one per cause.")
    warnings: list[ResultWarning] = Field(
        default_factory=list, description="Those of every section."
    )
    retrieval: RetrievalResult | None = optional()
    comparison: ComparisonResult | None = optional()
    tool_calls: ToolCallResult | None = optional()
    agent_cases: AgentCasesResult | None = optional()
    regression: RegressionResult | None = optional()
    gates: list[Gate]
