"""The result of checking outputs against a golden set."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from evalsmith.base import Result, Score, optional
from evalsmith.cases.case import FailOn
from evalsmith.cases.outcome import Outcome, Tally
from evalsmith.cases.results import CaseRow, CasesResult, TagRates

MISSING_OUTPUT = "the output is missing"


class OutputResult(Result):
    passed: bool
    failures: list[str]
    samples: int | None = optional("How many samples the output has, if it is a list.")
    passes: int | None = optional("How many of them passed.")
    error: str | None = optional("Why a sample is missing, if that was recorded.")

    def tally(self) -> Tally:
        trials, passes = self.samples or 1, self.passed if self.passes is None else self.passes
        is_missing = self.failures == [MISSING_OUTPUT]
        return Tally(trials, int(passes), errors=trials * is_missing, passed=self.passed)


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
