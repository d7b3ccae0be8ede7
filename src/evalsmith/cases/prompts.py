"""A model's outputs against a golden set, and the result."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar

from pydantic import Field

from evalsmith.base import Result, Score, optional
from evalsmith.base.section import Reread
from evalsmith.cases.case import GoldenCase, collector_paused
from evalsmith.cases.grading import CaseSet
from evalsmith.cases.options import FailOn, PromptOptions
from evalsmith.cases.outcome import NO_OUTPUT, Outcome, Tally, case_pass_rate
from evalsmith.cases.reading import OutputFile, Trials
from evalsmith.cases.results import CaseRow, CasesResult, TagRates
from evalsmith.files.sources import Source
from evalsmith.settings import JudgeSettings
from evalsmith.text import count, sample

_MOST_FAILURES = 20
_SIDES = ("candidate", "baseline")


class OutputResult(Result):
    passed: bool
    failures: list[str]
    samples: int | None = optional("How many samples the output has, if it is a list.")
    passes: int | None = optional("How many of them passed.")
    missing: bool | None = optional("No sample gave a result.")
    error: str | None = optional("Why a sample is missing, if that was recorded.")

    def tally(self) -> Tally:
        trials, passes = self.samples or 1, self.passed if self.passes is None else self.passes
        return Tally(trials, int(passes), errors=trials if self.missing else 0, passed=self.passed)


class JudgeVote(Result):
    preferred: Literal["baseline", "candidate", "tie"]
    reason: str


class PromptRow(CaseRow):
    baseline: OutputResult | None = optional()
    candidate: OutputResult
    judge: JudgeVote | None = optional()

    def outcome(self) -> Outcome:
        before = None if self.baseline is None else self.baseline.tally()
        return Outcome(self.id, self.candidate.tally(), before, self.tags, self.known_failure)

    def reasons(self) -> list[str]:
        return [*self.candidate.failures, *filter(None, [self.candidate.error])]

    def cells(self) -> dict[str, Any]:
        return {
            "passed": self.candidate.passed,
            "baseline_passed": self.baseline and self.baseline.passed,
            "samples": self.candidate.samples,
            "passes": self.candidate.passes,
            "judge": self.judge and self.judge.preferred,
        }

    def upgrade(self) -> None:
        if self.baseline and self.baseline.failures == [NO_OUTPUT.reason]:
            self.baseline.missing = True
        super().upgrade()

    def urgency(self) -> tuple[Any, ...]:
        return *super().urgency(), not self.judge or self.judge.preferred != "baseline"


class JudgeTally(Result):
    model: str
    baseline: int
    candidate: int
    tie: int
    disagreed: int = Field(0, description="Ties in which the two orders chose differently.")
    unreadable: int = Field(0, description="Ties in which an answer could not be read.")


class PromptTag(TagRates):
    candidate_pass_rate: Score

    def rates(self) -> dict[str, float]:
        return {"prompt_pass_rate": self.candidate_pass_rate}


class RegressionResult(CasesResult):
    subject, trial, recorded, trial_metric = "prompt", "sample", "output", "sample_pass_rate"
    missing_baseline = "missing_outputs"

    verdict: Literal["pass", "regressed", "failed"] = Field(
        "failed", description="`failed` means that it fails, but not for getting worse."
    )
    baseline_pass_rate: Score | None = Field(description="Null without a baseline.")
    candidate_pass_rate: Score
    regressions: list[str] = Field(
        [], description="Cases that pass on baseline, fail on candidate."
    )
    improvements: list[str] = Field(
        [], description="Cases that fail on baseline, pass on candidate."
    )
    fail_on: FailOn = "any"
    tags: list[PromptTag] | None = optional()
    per_case: list[PromptRow]
    judge: JudgeTally | None = optional()

    def rates(self) -> dict[str, float]:
        return {"prompt_pass_rate": self.candidate_pass_rate}

    def set_verdict(self, passed: bool | None) -> None:
        self.passed = passed
        self.verdict = "pass" if passed else "regressed" if self.regressed else "failed"

    def contradictions(self) -> Iterator[str]:
        if self.regressed and self.verdict != "regressed":
            yield f'`verdict` is "{self.verdict}", but some cases regressed'
        if self.verdict == "pass" and self.passed is False:
            yield '`verdict` is "pass", but `passed` is false'
        yield from super().contradictions()


R = TypeVar("R", bound=RegressionResult)


def check_outputs(
    golden: Source,
    baseline: Source | None,
    candidate: Source,
    options: PromptOptions,
    judge_settings: JudgeSettings | None = None,
    earlier: CaseSet | None = None,
) -> RegressionResult:
    """The verdict comes from the checks alone. A judge, given its settings, adds its opinion."""
    judge = None
    if judge_settings and options.judge.enabled:
        from evalsmith.cases.judge import Judge

        judge = Judge(judge_settings, options.judge)
    cases = CaseSet.from_file(golden, GoldenCase, options)
    sides = [OutputFile(source) for source in (candidate, baseline) if source is not None]
    result = check_answers(RegressionResult, cases, sides, earlier)
    if judge:
        judge.add_opinions(result, cases.read(), candidate, baseline)
        result.summary = _summary(result)
    return result


@collector_paused()
def check_answers(
    view: type[R],
    cases: CaseSet,
    sides: Sequence[Trials],
    earlier: CaseSet | None = None,
) -> R:
    """`sides` are the candidate's outputs, and then any of the baseline's."""
    from evalsmith.cases.details import case_details
    from evalsmith.cases.summary import summarise

    summary = summarise(view, cases, sides[0], sides[1] if sides[1:] else None, earlier)

    def rates(outcomes: list[Outcome]) -> dict[str, float | None]:
        old = [o.before for o in outcomes if o.before and not o.is_new]
        return {
            "baseline_pass_rate": case_pass_rate(old) if old else None,
            "candidate_pass_rate": case_pass_rate([o.now for o in outcomes]),
        }

    # Most outputs just pass, and share one result.
    passing, rows = OutputResult(passed=True, failures=[]), []
    for outcome in summary.outcomes:
        rows.append(row := outcome.row_fields())
        for key, tally, file in zip(_SIDES, (outcome.now, outcome.before), sides, strict=False):
            if tally and tally.passed and outcome.id not in file.listed:
                row[key] = passing
            elif tally:
                row[key] = _output_fields(tally, file, outcome.id)
    own = {"fail_on": cases.options.fail_on, "tags": summary.tags(rates), "per_case": rows}
    result = view(**summary.fields | rates(summary.outcomes) | own)
    result.summary, result.reread = _summary(result), Reread(case_details, cases, sides, earlier)
    return result


def _output_fields(tally: Tally, file: Trials, case_id: str) -> dict[str, Any]:
    """The fields of an `OutputResult`."""
    reasons = tally.reasons()
    fields: dict[str, Any] = {"passed": tally.passed, "failures": list(reasons)}
    if tally.errors or not tally.trials:
        fields |= {
            "missing": tally.errors == tally.trials or None,
            "error": file.errors.get(case_id),
        }
    if case_id not in file.listed or not tally.trials:
        return fields if tally.trials else fields | {"failures": [NO_OUTPUT.reason]}
    commonest = sorted(reasons.items(), key=lambda reason: -reason[1])
    samples = count(tally.trials, "sample")
    failures = [f"{n:,} of {samples}: {reason}" for reason, n in commonest[:_MOST_FAILURES]]
    if len(commonest) > _MOST_FAILURES:
        failures.append(f"and {count(len(commonest) - _MOST_FAILURES, 'other failure')}")
    return fields | {"failures": failures, "samples": tally.trials, "passes": tally.passes}


def _summary(result: RegressionResult) -> str:
    passing = result.cases - result.failed_cases
    sentences = [f"The candidate passes {passing:,} of {count(result.cases, 'case')}"]
    if result.baseline_pass_rate is not None:
        passed = sum(1 for row in result.per_case if row.baseline and row.baseline.passed)
        sentences[0] += f", the baseline {passed:,}"
        sentences.append(_changes(result))
    elif failed := [row.id for row in result.per_case if not row.candidate.passed]:
        sentences.append(f"Failing: {sample(failed)}")
    if worse := result.number("worse"):
        sentences.append(f"{count(worse, 'case')} that already failed got worse")
    if result.flaky:
        flaky = count(len(result.flaky), "case is flaky", "cases are flaky")
        sentences.append(f"{flaky} on either side" if result.has_baseline else flaky)
    if judge := result.judge:
        sentences.append(
            f"The judge prefers the candidate in {judge.candidate:,} and the baseline in "
            f"{judge.baseline:,}, with {count(judge.tie, 'tie')}"
        )
    return ". ".join(sentences) + "."


def _changes(result: RegressionResult) -> str:
    improvements = count(len(result.improvements), "improvement")
    if not result.regressions:
        return f"No regressions, {improvements}"
    regressions = count(len(result.regressions), "regression")
    changes = f"{regressions} ({sample(result.regressions)}), {improvements}"
    if result.fail_on == "any":
        return changes
    finding = "conclusively worse" if result.regressed else "not conclusively worse"
    return f"{changes}: {finding}"
