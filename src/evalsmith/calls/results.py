"""Results of checking one trace, and a set of cases."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base import Result, Score, hidden, optional
from evalsmith.base.results import round_score
from evalsmith.base.section import (
    Coverage,
    Cut,
    Finding,
    Gate,
    Measurement,
    Row,
    Section,
    examples,
    out_of_range,
)
from evalsmith.base.tags import ScoreName
from evalsmith.cases.outcome import Outcome, Tally
from evalsmith.cases.results import CaseRow, CasesResult, TagRates
from evalsmith.cases.trial import TrialDetail, Usage

Order = Literal["strict", "lax", "in_order"]
FailureKind = Literal[
    "missing_call",
    "wrong_arguments",
    "wrong_order",
    "extra_call",
    "forbidden_tool",
    "too_many_calls",
    "no_trace",
    "crashed",
    "wrong_outcome",
    "too_early",
    "wrong_answer",
    "over_budget",
    "not_recorded",
]


class Step(Result):
    """One expected call. Indices count from 0 in the original, unfiltered trace."""

    expected: str
    index: int | None = optional("Its place among the expected calls, if some are left out.")
    matched_index: int | None
    passed: bool
    reasons: list[str]
    kind: FailureKind | None = optional("Why the step failed.")
    displaced: bool | None = optional("Its call is right, but another fault moved it.")
    nearest_index: int | None = optional("The call that came closest, or that aligns best.")
    path: str | None = optional("Where that call's arguments first differ.")
    wrong_args: SkipJsonSchema[list[str] | None] = hidden()
    expected_args: SkipJsonSchema[dict[str, Any] | None] = hidden()
    # Last, because it hides the function of the same name.
    optional: bool | None = optional("It passes without a call, too.")


class UnexpectedCall(Result):
    index: int
    tool: str


class Violation(Result):
    """A broken rule, other than a failed step, that fails the check."""

    kind: FailureKind
    index: int | None = optional()
    tool: str | None = optional()
    message: str


class Fault(Violation):
    """One thing that went wrong, counted once. `index` is the call, and `step` the expected one."""

    step: int | None = optional()


class AgentTrial(TrialDetail):
    steps: list[Step]
    faults: list[Fault]
    parts_at: int | None = optional(
        "The first call that differs from those of the baseline's first passing trial."
    )


class ToolCallResult(Section):
    passed: bool
    order: Order
    score: Score = Field(description="Matched over expected calls; 1 if none is expected.")
    precision: Score | None = optional("Matched over checked calls; 1 if none was made.")
    f1: Score | None = optional()
    steps: list[Step]
    unexpected: list[UnexpectedCall]
    violations: list[Violation] = Field(default_factory=list)
    faults: list[Fault] | None = optional("What went wrong, by the best alignment of the calls.")
    usage: dict[str, Usage] | None = optional()
    calls: list[str]
    summary: str

    def step_number(self, position: int) -> int:
        """What people call `steps[position]`: its place in the expected file, from 1."""
        index = self.steps[position].index
        return (position if index is None else index) + 1

    def listed_faults(self) -> list[Fault]:
        """Format 0.1 has no `faults`, so there they are the failed steps and the violations."""
        return self.faults or [
            *(
                Fault(
                    kind=step.kind or "missing_call",
                    tool=step.expected,
                    message=f"step {self.step_number(at)}: {'; '.join(step.reasons)}",
                )
                for at, step in enumerate(self.steps)
                if not step.passed
            ),
            *(Fault(**dict(violation)) for violation in self.violations),
        ]

    def coverage(self) -> Coverage:
        return Coverage(compared=1, total=1, unit="traces")

    def measure(self, name: ScoreName) -> Measurement:
        return Measurement(self.score, self.coverage())

    def failures(self, gated: bool) -> list[Finding]:
        if any(not step.passed for step in self.steps):
            title = "the agent's tool calls do not match the expected ones"
        elif self.violations:
            title = self.violations[0].message.rstrip(".")
        elif not self.passed and not any(warning.blocking for warning in self.warnings):
            title = "extra tool calls"
        else:
            return []
        return [self.explain(None).model_copy(update={"title": title, "cause": "failed"})]

    def explain(self, gate: Gate | None) -> Finding:
        return Finding(
            label="Seen in one trace",
            explanation="The check is exact, but one run cannot say how often it happens.",
            examples=examples((f.kind.replace("_", " "), f.message) for f in self.listed_faults()),
        )

    def rows(self) -> Iterator[Row]:
        for position, step in enumerate(self.steps):
            name, reasons = f"step {self.step_number(position)}", "; ".join(step.reasons)
            status = "passed" if step.passed else step.kind or "failed"
            cells = _cells(name, status, step.expected, step.matched_index, reasons)
            problem = None if step.passed else reasons or "failed"
            yield Row(f"{name}: {step.expected}", problem, ["failed"], cells)
        # A call with wrong arguments is unpaired too, but that is the same fault.
        blamed = {step.nearest_index for step in self.steps if self.order != "strict" and step.kind}
        for broken in self.violations:
            if broken.kind == "extra_call" and broken.index in blamed:
                continue
            name = broken.kind.replace("_", " ")
            name += "" if broken.index is None else f" {broken.index + 1}: {broken.tool}"
            cells = _cells("rule", broken.kind, broken.tool, broken.index, broken.message)
            yield Row(name, broken.message, ["failed"], cells)

    def why_passed(self) -> list[str]:
        return ["tool calls match" if self.steps or not self.calls else "the trace keeps its rules"]

    def worst(self, cut: Cut) -> dict[str, Any]:
        kept = cut.rows("steps", range(len(self.steps)), lambda at: self.steps[at].passed)
        numbered = (
            self.steps[at].model_copy(update={"index": self.step_number(at) - 1}) for at in kept
        )
        return {
            "steps": self.steps if len(kept) == len(self.steps) else list(numbered),
            "unexpected": cut.rows("unexpected", self.unexpected),
            "violations": cut.rows("violations", self.violations, lambda v: v.kind == "extra_call"),
            "faults": self.faults
            and cut.rows("faults", self.faults, lambda f: f.kind == "extra_call"),
            "calls": cut.rows("calls", self.calls),
        }

    def contradictions(self) -> Iterator[str]:
        yield from out_of_range([self.score])
        if self.passed and (round_score(self.score) < 1 or self.left_out("violations")):
            yield "`passed` is true, but some call failed"


def _cells(name: str, status: str, tool: str | None, call: int | None, why: str) -> dict[str, Any]:
    return {
        "id": name,
        "status": status.replace("_", " "),
        "passed": status == "passed",
        "tool": tool,
        "call": None if call is None else call + 1,
        "failures": why,
    }


class AgentRow(CaseRow):
    trials: int
    passes: int
    passed: bool = Field(description="It has a trace, and enough of its trials passed.")
    failures: list[str] = Field(description="Why its trials failed, each reason once.")
    forbidden: bool = Field(False, description="Some trial called a forbidden tool.")
    baseline_trials: int | None = optional()
    baseline_passes: int | None = optional()
    baseline_passed: bool | None = optional()
    failing_tools: list[str] | None = optional("The tools that its failures are about.")

    def outcome(self) -> Outcome:
        now = Tally(self.trials, self.passes, forbidden=self.forbidden, passed=self.passed)
        before = None
        if self.baseline_trials:
            passed = self.baseline_passed or self.baseline_passes == self.baseline_trials
            before = Tally(self.baseline_trials, self.baseline_passes or 0, passed=passed)
        return Outcome(self.id, now, before, self.tags, self.known_failure)

    def reasons(self) -> list[str]:
        return self.failures

    def cells(self) -> dict[str, Any]:
        names = ("passed", "trials", "passes", "baseline_trials", "baseline_passes")
        return {name: getattr(self, name) for name in names}

    def urgency(self) -> tuple[Any, ...]:
        return *super().urgency(), self.passes / (self.trials or 1)


def _rates(pass_rate: float, pass_hat_k: dict[str, float]) -> dict[str, float]:
    return {"agent_pass_rate": pass_rate} | {f"pass^{k}": rate for k, rate in pass_hat_k.items()}


class AgentTag(TagRates):
    pass_rate: Score
    pass_hat_k: dict[str, Score]

    def rates(self) -> dict[str, float]:
        return _rates(self.pass_rate, self.pass_hat_k)


class AgentCasesResult(CasesResult):
    subject, trial, recorded, trial_metric = "agent", "trial", "trace", "agent_pass_rate"

    passed: bool = Field(False, description="The verdict when no minimum is set.")
    trials: int
    pass_rate: Score
    pass_hat_k: dict[str, Score] = Field(description="The chance that k trials all pass, by k.")
    forbidden_cases: int = Field(description="Cases in which some trial called a forbidden tool.")
    has_forbidden_tools: bool | None = optional()
    failures_by_tool: dict[str, int]
    failures_by_kind: dict[str, int]
    tags: list[AgentTag] | None = optional()
    per_case: list[AgentRow]

    def rates(self) -> dict[str, float]:
        return _rates(self.pass_rate, self.pass_hat_k)

    def can_fail_when_gated(self) -> bool:
        return self.has_baseline or bool(self.has_forbidden_tools)

    def worst(self, cut: Cut) -> dict[str, Any]:
        kept = super().worst(cut)
        return kept | {
            "pass_hat_k": cut.scores("passHatK", self.pass_hat_k, share=1),
            "failures_by_tool": cut.scores("failuresByTool", self.failures_by_tool),
            "tags": kept["tags"]
            and [
                tag.model_copy(update={"pass_hat_k": cut.scores("tags.passHatK", tag.pass_hat_k)})
                for tag in kept["tags"]
            ],
        }

    def contradictions(self) -> Iterator[str]:
        yield from super().contradictions()
        if self.forbidden_cases != self.number("forbidden"):
            yield "`forbiddenCases` is not what the rest of the result shows"
