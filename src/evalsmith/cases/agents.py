"""A set of agent cases, and its result."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from evalsmith.base import Score, optional
from evalsmith.base.section import Reread
from evalsmith.base.shortening import Summaries
from evalsmith.cases.case import AgentCase, collector_paused
from evalsmith.cases.grading import CaseSet
from evalsmith.cases.options import AgentOptions
from evalsmith.cases.outcome import Outcome, Tally, pass_hat_k, trial_pass_rate
from evalsmith.cases.results import CaseRow, CasesResult, TagRates
from evalsmith.files.sources import Source
from evalsmith.text import count

_MOST_REASONS = 20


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
    pass_hat_k: Annotated[dict[str, Score], Summaries(share=0.25)]

    def rates(self) -> dict[str, float]:
        return _rates(self.pass_rate, self.pass_hat_k)


class AgentCasesResult(CasesResult):
    subject, trial, recorded, trial_metric = "agent", "trial", "trace", "agent_pass_rate"

    passed: bool = Field(False, description="The verdict when no minimum is set.")
    trials: int
    pass_rate: Score
    pass_hat_k: Annotated[dict[str, Score], Summaries(share=1)] = Field(
        description="The chance that k trials all pass, by k."
    )
    forbidden_cases: int = Field(description="Cases in which some trial called a forbidden tool.")
    has_forbidden_tools: bool | None = optional()
    failures_by_tool: Annotated[dict[str, int], Summaries(share=0.25)]
    failures_by_kind: dict[str, int]
    tags: list[AgentTag] | None = optional()
    per_case: list[AgentRow]

    def rates(self) -> dict[str, float]:
        return _rates(self.pass_rate, self.pass_hat_k)

    def can_fail_when_gated(self) -> bool:
        return self.has_baseline or bool(self.has_forbidden_tools)

    def contradictions(self) -> Iterator[str]:
        yield from super().contradictions()
        if self.forbidden_cases != self.number("forbidden"):
            yield "`forbiddenCases` is not what the rest of the result shows"


@collector_paused()
def check_cases(
    cases: Source,
    traces: Source,
    baseline: Source | None,
    options: AgentOptions,
    earlier: CaseSet | None = None,
) -> AgentCasesResult:
    from evalsmith.cases.details import case_details
    from evalsmith.cases.reading import TraceFile
    from evalsmith.cases.summary import summarise

    case_set = CaseSet.from_file(cases, AgentCase, options)
    sides = [TraceFile(source) for source in (traces, baseline) if source is not None]
    summary = summarise(
        AgentCasesResult, case_set, sides[0], sides[1] if baseline else None, earlier
    )
    tallies = [outcome.now for outcome in summary.outcomes]
    tried = [tally.trials for tally in tallies if tally.trials]
    most, fewest = max(tried), min(tried)
    most_before = max(o.before.trials if o.before else 0 for o in summary.outcomes)

    def rates(outcomes: list[Outcome]) -> dict[str, Any]:
        new, old = (
            [o.now for o in outcomes],
            [o.before for o in outcomes if o.before and not o.is_new],
        )
        return {
            "pass_rate": trial_pass_rate(new, most),
            "baseline_pass_rate": trial_pass_rate(old, most_before) if old else None,
            "pass_hat_k": pass_hat_k(new, fewest),
        }

    by_tool, by_kind = Counter[str | None](), Counter[str | None]()
    for grade, times in (
        each for tally in tallies if tally.failures for each in tally.failed_grades()
    ):
        by_tool[grade.tool] += times
        by_kind[grade.kind] += times
    by_kind["no_trace"] += len(tallies) - len(tried)
    parts = (part for rubric in summary.rubrics.values() for part in rubric.with_turns())
    bans = any(part.rules and part.rules.forbidden_tools for part in parts)
    own = {
        "trials": sum(tried),
        "forbidden_cases": sum(tally.forbidden for tally in tallies),
        "has_forbidden_tools": bans or None,
        "failures_by_tool": {tool: times for tool, times in by_tool.most_common() if tool},
        "failures_by_kind": dict((+by_kind).most_common()),
        "tags": summary.tags(rates),
        "per_case": map(_row, summary.outcomes),
        "reread": Reread(case_details, case_set, sides, earlier),
    }
    result = AgentCasesResult(**summary.fields | rates(summary.outcomes) | own)
    result.summary = _summary(result)
    return result


def _row(outcome: Outcome) -> dict[str, Any]:
    now, row = outcome.now, outcome.row_fields()
    row["trials"], row["passes"], row["passed"] = now.trials, now.passes, now.passed
    row["failures"] = [] if now.trials else ["no trace has this id"]
    if now.failures:
        row["failures"] = reasons = list(now.reasons())
        if len(reasons) > _MOST_REASONS:
            reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS:,} more"]
        tools = dict.fromkeys(grade.tool for grade, _ in now.failed_grades() if grade.tool)
        row["failing_tools"], row["forbidden"] = list(tools) or None, now.forbidden
    if old := outcome.baseline:
        row.update(
            baseline_trials=old.trials, baseline_passes=old.passes, baseline_passed=old.passed
        )
    return row


def _summary(result: AgentCasesResult) -> str:
    passed = result.cases - result.failed_cases
    parts = [
        f"{passed:,} of {count(result.cases, 'case')} passed, in {count(result.trials, 'trial')}"
    ]
    if result.flaky:
        sides = " on either side" if result.has_baseline else ""
        parts.append(f"{len(result.flaky):,} flaky{sides}")
    if result.forbidden_cases:
        parts.append(f"{result.forbidden_cases:,} called a forbidden tool")
    if result.has_baseline:
        parts.append(
            f"{count(result.total('regressions'), 'regression')} and "
            f"{count(result.total('improvements'), 'improvement')} against the baseline"
        )
    if worse := result.number("worse"):
        parts.append(f"{worse:,} that already failed got worse")
    return "; ".join(parts) + "."
