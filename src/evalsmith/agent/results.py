"""Results of checking one trace, and a set of cases."""

from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base import PValue, Result, Score, Section, hidden, optional
from evalsmith.stats.mcnemar import FailOn

Order = Literal["strict", "lax", "in_order"]
FailureKind = Literal[
    "missing_call",
    "wrong_arguments",
    "wrong_order",
    "extra_call",
    "forbidden_tool",
    "too_many_calls",
    "no_trace",
]


class Step(Result):
    """One expected call. Indices count from 0 in the original, unfiltered trace."""

    expected: str
    index: int | None = optional("Its place among the expected calls, if some are left out.")
    matched_index: int | None
    passed: bool
    reasons: list[str]
    kind: FailureKind | None = optional("Why the step failed.")
    nearest_index: int | None = optional("The call that came closest, if the step failed.")
    path: str | None = optional("Where that call's arguments first differ.")
    wrong_args: SkipJsonSchema[list[str] | None] = hidden()
    expected_args: SkipJsonSchema[dict[str, Any] | None] = hidden()


class UnexpectedCall(Result):
    index: int
    tool: str


class Violation(Result):
    """A broken rule, other than a failed step, that fails the check."""

    kind: FailureKind
    index: int | None = optional()
    tool: str | None = optional()
    message: str


class ToolCallResult(Section):
    passed: bool
    order: Order
    score: Score = Field(description="Matched over expected calls; 1 if none is expected.")
    precision: Score | None = optional("Matched over checked calls; 1 if none was made.")
    f1: Score | None = optional()
    steps: list[Step]
    unexpected: list[UnexpectedCall]
    violations: list[Violation] = Field(default_factory=list)
    calls: list[str]
    summary: str
    call_args: SkipJsonSchema[list[Any] | None] = hidden()

    def step_number(self, position: int) -> int:
        """What people call `steps[position]`: its place in the expected file, from 1."""
        index = self.steps[position].index
        return (position if index is None else index) + 1


class AgentCase(Result):
    id: str
    trials: int
    passes: int
    passed: bool = Field(description="It has a trace, and every trial passed.")
    tags: list[str] | None = optional()
    failures: list[str] = Field(description="Why its trials failed, each reason once.")
    forbidden: bool = Field(False, description="Some trial called a forbidden tool.")
    baseline_trials: int | None = optional()
    baseline_passes: int | None = optional()
    first_failure: SkipJsonSchema[ToolCallResult | None] = hidden()


class AgentTag(Result):
    tag: str
    cases: int
    pass_rate: Score
    pass_hat_k: dict[str, Score]


class AgentCasesResult(Section):
    passed: bool = Field(description="The verdict when no gate decides.")
    cases: int
    trials: int
    pass_rate: Score
    pass_hat_k: dict[str, Score] = Field(description="The chance that k trials all pass, by k.")
    failed_cases: int
    forbidden_cases: int = Field(description="Cases in which some trial called a forbidden tool.")
    flaky: list[str] = Field(description="Cases with both passing and failing trials.")
    failures_by_tool: dict[str, int]
    failures_by_kind: dict[str, int]
    tags: list[AgentTag] | None = optional()
    baseline_pass_rate: Score | None = optional()
    regressions: list[str] | None = optional("Cases that pass on the baseline and fail now.")
    improvements: list[str] | None = optional("Cases that fail on the baseline and pass now.")
    p_value: PValue | None = optional("Exact McNemar test of regressions against improvements.")
    fail_on: FailOn | None = optional()
    regressed: bool | None = optional("The regressions fail the run, given failOn.")
    per_case: list[AgentCase]
    summary: str
