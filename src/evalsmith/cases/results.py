"""The result for a set of cases. The agents' and the prompts' results are two views of it."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from evalsmith.base import Result, Score, optional
from evalsmith.base.results import PValue, difference_text, interval_text, p_text, score_text
from evalsmith.base.section import (
    Change,
    Coverage,
    Finding,
    Gate,
    Measurement,
    Row,
    Section,
    examples,
    out_of_range,
)
from evalsmith.base.shortening import Ids, Rows, Summaries
from evalsmith.base.tags import ScoreName, has_tag, split_tag
from evalsmith.calls.results import FailureKind
from evalsmith.cases.labels import LabelScores, lowest_macro_f1
from evalsmith.cases.options import FailOn, is_check_rate
from evalsmith.cases.outcome import PASSING, URGENCY, WORSE, Outcome, Status
from evalsmith.text import count

IdList = Annotated[list[str] | None, Ids()]


class Usage(Result):
    """Tokens, seconds or cost, over the trials that record it."""

    trials: int
    median: float | None = optional()
    max: float | None = optional()
    baseline_median: float | None = optional()
    baseline_max: float | None = optional()

    @classmethod
    def of(
        cls, now: Mapping[str, list[float]], before: Mapping[str, list[float]] | None = None
    ) -> dict[str, Self] | None:
        """Each side has the figures of its trials, by their names."""
        usage = {}
        for figure, new in now.items():
            if (old := before[figure] if before else []) or new:
                usage[figure] = cls(
                    trials=len(new),
                    median=_median(new),
                    max=max(new, default=None),
                    baseline_median=_median(old),
                    baseline_max=max(old, default=None),
                )
        return usage or None


def _median(figures: list[float]) -> float | None:
    # Imported here, since most runs record no usage and it is slow to load.
    from statistics import median

    return median(figures) if figures else None


class CheckRate(Result):
    """The share of trials that pass the checks of one name, in the cases that have any."""

    name: str
    cases: int
    pass_rate: Score
    baseline_pass_rate: Score | None = optional()
    mean_score: Score | None = optional("Of the checks that give a score.")
    baseline_mean_score: Score | None = optional()


CheckRates = Annotated[list[CheckRate] | None, Summaries(lambda check: check.pass_rate, 0.25)]


class RateChange(Change):
    coverage: Coverage

    def sentence(self) -> str:
        return (
            f"{score_text(self.baseline)} to {score_text(self.candidate)}: "
            f"{difference_text(self.delta.mean)}, 95% interval {interval_text(self.delta)}"
        )


class CaseRow(Result):
    id: str
    status: Status = "passed"
    tags: list[str] | None = optional()
    known_failure: str | None = optional()
    failure_kinds: dict[FailureKind, int] | None = optional("Failed trials, by their main fault.")
    failed_checks: list[str] | None = optional("The named checks that some trial failed.")
    worse_checks: list[str] | None = optional("The failures that are new, if it failed before too.")
    relabelled: bool | None = optional("The baseline did better under its own checks, which count.")
    new: bool | None = optional("It was added or given another input, and has no baseline.")
    unchanged: bool | None = optional("It has the same samples as the baseline.")

    @abstractmethod
    def outcome(self) -> Outcome: ...

    @abstractmethod
    def reasons(self) -> list[str]:
        """Why the candidate's trials failed."""

    @abstractmethod
    def cells(self) -> dict[str, Any]:
        """The CSV columns that only this kind of case has."""

    def upgrade(self) -> None:
        """Fill in what format 0.1 lacks."""
        self.status = self.outcome().classify("conclusive")

    def urgency(self) -> tuple[Any, ...]:
        return (URGENCY[self.status],)


class TagRates(Result):
    tag: str
    cases: int
    baseline_pass_rate: Score | None = optional()
    checks: CheckRates = optional()
    macro_f1: Score | None = optional()

    @abstractmethod
    def rates(self) -> dict[str, float]:
        """Each rate, by the name that a gate uses. The main one comes first."""


class CasesResult(Section):
    # "agent" or "prompt"; what one try is called; what it leaves; the name of the trials' rate.
    subject: ClassVar[str]
    trial: ClassVar[str]
    recorded: ClassVar[str]
    trial_metric: ClassVar[str]
    # The code of the warning that the baseline lacks some cases.
    missing_baseline: ClassVar[str] = "missing_baseline"

    summary: str
    cases: int
    compared: Coverage | None = optional()
    failed_cases: int = 0
    statuses: dict[Status, int] = Field({}, description="How many cases have each status.")
    case_pass_rate: Score | None = optional("The share of cases that pass.")
    trial_pass_rate: Score | None = optional("The share of trials or samples that pass.")
    baseline_pass_rate: Score | None = optional()
    regressions: IdList = optional("Cases that pass on the baseline and fail now.")
    improvements: IdList = optional("Cases that fail on the baseline and pass now.")
    broken: IdList = optional("Failing cases that fell by more than chance.")
    flaky: Annotated[list[str], Ids()] = Field(
        [], description="Cases with mixed trials, on either side."
    )
    p_value: PValue | None = optional("Exact test of the overall change, stratified by case.")
    declined: bool | None = optional("The pass rate fell conclusively, and a case that fell fails.")
    checks_declined: bool | None = optional("Cases that never pass fail conclusively more checks.")
    reached: int | None = optional("Compared cases with new samples, if the recordings say.")
    fail_on: FailOn | None = optional()
    regressed: bool | None = optional("What got worse fails the run, given failOn.")
    trials_needed: int | None = optional("Trials a side that would find one broken case.")
    pass_rate_change: RateChange | None = optional()
    drop_limits: Annotated[list[RateChange] | None, Summaries(Change.urgency)] = optional()
    usage: dict[str, Usage] | None = optional("Of tokens, seconds and cost, where recorded.")
    checks: CheckRates = optional("The pass rate of each named check.")
    labels: list[LabelScores] | None = optional("The confusion matrix of the `label` checks.")
    failed_beyond_labels: int | None = optional("Cases that fail what `labels` does not count.")
    tags: Annotated[Sequence[TagRates] | None, Summaries(lambda tag: [*tag.rates().values()])] = (
        optional()
    )
    per_case: Annotated[Sequence[CaseRow], Rows(lambda row: row.urgency())]

    @abstractmethod
    def rates(self) -> dict[str, float]:
        """Each rate, by the name that a gate uses. The main one comes first."""

    @model_validator(mode="after")
    def _upgrade(self) -> Self:
        """Format 0.1 has no statuses. They follow from its rows, and from its lists' totals."""
        if self.statuses:
            return self
        for row in self.per_case:
            row.upgrade()
        found = Counter(row.status for row in self.per_case)
        listed = sum(not row.outcome().now.passed for row in self.per_case)
        unlisted = max(self.failed_cases - listed, 0)
        regressed = min(unlisted, max(self.total("regressions") - found["regressed"], 0))
        found["regressed"] += regressed
        found["still failing" if self.has_baseline else "failed"] += unlisted - regressed
        found["passed"] += max(self.cases - found.total(), 0)
        self.statuses, self.failed_cases = dict(+found), listed + unlisted
        if self.has_baseline:
            leans = self.total("regressions") > self.total("improvements")
            self.declined = leans and (self.p_value or 0) <= 0.05
            is_strict = self.fail_on != "conclusive"
            self.regressed = self.declined or (is_strict and self.total("regressions") > 0)
        return self

    @property
    def macro_f1(self) -> float | None:
        return lowest_macro_f1(self.labels)

    @property
    def has_baseline(self) -> bool:
        return self.baseline_pass_rate is not None

    def number(self, status: Status) -> int:
        return self.statuses.get(status, 0)

    def worst_first(self) -> list[CaseRow]:
        return sorted(self.per_case, key=lambda row: row.urgency())

    def failing(self) -> list[CaseRow]:
        """The cases that do not pass, worst first."""
        rows = (row for row in self.per_case if row.status not in PASSING)
        return sorted(rows, key=lambda row: row.urgency())

    def coverage(self) -> Coverage:
        unit = f"{self.subject} cases"
        return self.compared or Coverage(compared=self.cases, total=self.cases, unit=unit)

    def measure(self, name: ScoreName) -> Measurement | None:
        tags = {tag.tag: tag for tag in self.tags or ()}
        scope = self if name.tag is None else name.pick(tags, "case")
        value, size = scope.rates().get(name.metric), scope.cases
        if name.metric == "macro_f1":
            value = scope.macro_f1
        for check in scope.checks or ():
            if name.metric == f"check.{check.name.lower()}":
                value, size = check.pass_rate, check.cases
        coverage = Coverage(compared=size, total=size, unit=f"{self.subject} cases")
        return None if value is None else Measurement(value, coverage)

    def is_decided_by(self, metric: str) -> bool:
        return not (is_check_rate(metric) or (metric == "macro_f1" and self.failed_beyond_labels))

    def drops(self) -> Iterable[tuple[Change, Coverage]]:
        return [(change, change.coverage) for change in self.drop_limits or ()]

    def can_fail_when_gated(self) -> bool:
        return self.has_baseline

    def failures(self, gated: bool) -> list[Finding]:
        """Against a baseline, what got worse fails the run. Otherwise, whatever fails does."""
        blocking: list[Status] = ["forbidden", "broken"]
        if self.declined or self.fail_on != "conclusive":
            blocking += ["regressed", "stopped passing"]
        if self.checks_declined or self.fail_on != "conclusive":
            blocking.append("worse")
        causes: list[str] = [status for status in blocking if self.number(status)]
        if self.regressed and not causes:
            causes.append("declined")
        if self.number("failed") and not gated:
            causes.append("failed")
        ordered = self.failing() if causes else []
        return [self._finding(cause, ordered) for cause in causes]

    def _finding(self, cause: Any, ordered: list[CaseRow]) -> Finding:
        number = self.number(cause)
        cases = count(number, f"{self.subject} case")
        if cause == "forbidden":
            title = f"a forbidden tool was called in {count(number, 'case')}"
            explanation = "One such call fails the run, however rare."
            finding = Finding(label="Forbidden call", tone="fail", explanation=explanation)
        elif cause == "broken":
            title = f"{cases} broke"
            explanation = "Each fell further than chance would make any of the cases fall."
            finding = Finding(label="Broken", tone="fail", explanation=explanation)
        elif cause == "worse":
            title = f"{cases} that already failed got worse"
            explanation = "A check that passed on the baseline fails now, or more checks fail."
            if self.checks_declined:
                explanation += " Over all such cases, that is more than chance explains."
            finding = Finding(label="More checks fail", tone="fail", explanation=explanation)
        elif cause == "failed":
            title = f"{number:,} of {count(self.cases, f'{self.subject} case')} failed"
            title += ", with no baseline result" if self.has_baseline else ""
            finding = self._counted([row for row in ordered if row.status == cause], self.cases)
        else:
            # A regression that is also broken or forbidden has a finding of its own.
            is_all = number == self.total("regressions")
            regressed = count(number, f"{self.subject} regression")
            others = f"{count(number, f'more {self.subject} case')} regressed"
            title = {
                "regressed": regressed if is_all else others,
                "stopped passing": f"{cases} stopped passing any {self.trial}",
            }.get(cause, f"the {self.subject} cases pass less often")
            finding = self._trend()
        finding.cause, finding.title = cause, title
        finding.examples = examples(map(_example, (r for r in ordered if cause in _causes(r))))
        return finding

    def _counted(self, failing: list[CaseRow], size: int) -> Finding:
        text = f"A count over {count(size, 'case')}"
        if flaky := sum(row.outcome().now.is_mixed for row in failing):
            text += f". Failing only some of the time: {flaky:,}."
            return Finding(label="Partly flaky", tone="warn", explanation=text)
        return Finding(label="Checks failed", tone="fail", explanation=f"{text}.")

    def _trend(self) -> Finding:
        if self.declined:
            return Finding(label="Real decline", tone="fail", explanation=self.trend())
        explanation = self.trend()
        # With one trial a case, noise shows only as several cases moving each way.
        moves_both_ways = self.total("improvements") >= max(3, self.total("regressions") / 2)
        if not self.number("broken") and (self.total("flaky") or moves_both_ways):
            explanation += " This looks like noise; consider `failOn: conclusive`."
        return Finding(label="Cases broke, trend unproven", tone="warn", explanation=explanation)

    def trend(self) -> str:
        """Whether the cases moved one way by more than chance."""
        worse, better = self.total("regressions"), self.total("improvements")
        text = f"{count(worse, 'regression')} against {count(better, 'improvement')}"
        if change := self.pass_rate_change:
            text += f"; the share of {self.trial}s that pass went from {change.sentence()}"
        p_value = 1 if self.p_value is None else self.p_value
        lean = "is more than chance explains" if p_value <= 0.05 else "may be chance"
        scope = "" if self.reached is None else f" on the {count(self.reached, 'case')} it reached"
        return f"{text}. The overall change{scope} {lean} ({p_text(p_value)})."

    def explain(self, gate: Gate) -> Finding:
        metric, tag = split_tag(gate.score_name)
        failing = [row for row in self.failing() if has_tag(row.tags, tag)]
        if is_check_rate(metric):
            name = metric.removeprefix("check.")
            failing = [r for r in failing if name in map(str.lower, r.failed_checks or ())]
        if gate.kind:
            change = next(c for c in self.drop_limits or () if c.metric == gate.score_name)
            is_real = change.delta.high < 0
            finding = Finding(
                label="Real drop" if is_real else "May be chance",
                tone="fail" if is_real else "warn",
                explanation=f"Against the baseline, it went from {change.sentence()}.",
            )
            failing = [row for row in failing if is_check_rate(metric) or row.outcome().fell]
        else:
            finding = self._counted(failing, gate.coverage.total if gate.coverage else self.cases)
        finding.examples = examples(map(_example, failing))
        return finding

    def rows(self) -> Iterator[Row]:
        for row in self.per_case:
            reasons = "; ".join(row.reasons())
            problem = None if row.status in PASSING else reasons or "failed"
            if problem and row.status == "known failure":
                problem = f"known failure ({row.known_failure}): {problem}"
            cells = {"id": row.id, "tags": ", ".join(row.tags or ()) or None, "status": row.status}
            cells |= row.cells() | {"known_failure": row.known_failure, "failures": reasons}
            yield Row(row.id, problem, _causes(row), cells)

    def why_passed(self) -> list[str]:
        if not self.has_baseline:
            held = [
                f"{self.cases - self.failed_cases:,} of {self.cases:,} {self.subject} cases pass"
            ]
        elif worse := sum(map(self.number, WORSE)):
            regressions = self.number("regressed")
            changes = [count(regressions, f"{self.subject} regression")] if regressions else []
            if others := worse - regressions:
                changes.append(f"{count(others, f'failing {self.subject} case')} got worse")
            held = [f"{' and '.join(changes)}, not conclusive"]
        else:
            held = [f"no {self.subject} regression"]
        if self.has_baseline and (failed := self.number("failed")):
            held.append(f"{count(failed, 'case fails', 'cases fail')} with no baseline result")
        if self.reached is not None and self.reached < (compared := self.coverage().compared):
            held.append(f"the change reached {self.reached:,} of {count(compared, 'case')}")
        if known := self.number("known failure"):
            held.append(count(known, "known failure"))
        if fixed := self.number("fixed"):
            held.append(count(fixed, "known failure passes again", "known failures pass again"))
        return held

    def contradictions(self) -> Iterator[str]:
        scopes: list[CasesResult | TagRates] = [self, *(self.tags or ())]
        yield from out_of_range(rate for scope in scopes for rate in scope.rates().values())
        listed = Counter(row.status for row in self.per_case)
        failing = sum(n for status, n in self.statuses.items() if status not in PASSING)
        if listed - Counter(self.statuses) or self.failed_cases < failing - self.number(
            "forbidden"
        ):
            yield "`statuses` or `failedCases` is less than the rest of the result shows"
        is_noisy = self.fail_on == "conclusive"
        least = (
            r.outcome().classify("conclusive", others_compared=is_noisy) for r in self.per_case
        )
        if any(URGENCY[s] < URGENCY[r.status] for s, r in zip(least, self.per_case, strict=True)):
            yield "the `status` of a case is kinder than its counts"
        # Format 0.1 does not say what it compared, and its verdict followed other rules.
        causes = (
            {finding.cause for finding in self.failures(gated=False)} if self.compared else set()
        )
        if self.passed and causes:
            yield "`passed` is true, but some cases regressed or failed"
        if not self.regressed and causes.intersection(WORSE):
            yield "`regressed` is not true, but some cases regressed"


def _causes(row: CaseRow) -> tuple[str, ...]:
    return ("declined",) if row.status == "flaky" and row.outcome().fell else (row.status,)


def _example(row: CaseRow) -> tuple[str, str]:
    """One whole reason says more than the ends of several."""
    outcome, (first, *others) = row.outcome(), row.worse_checks or row.reasons() or ["failed"]
    why = f"{first} (and {count(len(others), 'more reason')})" if others else first
    return row.id, f"{outcome.history()}: {why}" if outcome.now.trials > 1 else why
