"""The result of checking outputs against a golden set."""

from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base import PValue, Result, Score, Section, hidden, optional
from evalsmith.stats.mcnemar import FailOn


class OutputResult(Result):
    passed: bool
    failures: list[str]
    samples: int | None = optional("How many samples the output has, if it is a list.")
    passes: int | None = optional("How many of them passed.")
    # The first failing sample, else the first; None for a missing output.
    text: SkipJsonSchema[str | None] = hidden()


class JudgeVote(Result):
    preferred: Literal["baseline", "candidate", "tie"]
    reason: str


class CaseResult(Result):
    id: str
    tags: list[str] | None = optional()
    baseline: OutputResult | None = optional()
    candidate: OutputResult
    judge: JudgeVote | None = optional()
    input: SkipJsonSchema[str | None] = hidden()


class JudgeTally(Result):
    model: str
    baseline: int
    candidate: int
    tie: int
    disagreed: int = Field(0, description="Ties in which the two orders chose differently.")
    unreadable: int = Field(0, description="Ties in which an answer could not be read.")


class PromptTag(Result):
    tag: str
    cases: int
    baseline_pass_rate: Score | None = optional()
    candidate_pass_rate: Score


class RegressionResult(Section):
    verdict: Literal["pass", "regressed", "failed"] = Field(
        description="`failed` means that there is no baseline and some case fails."
    )
    cases: int
    failed_cases: int | None = optional("How many cases the candidate fails.")
    baseline_pass_rate: Score | None = Field(description="Null without a baseline.")
    candidate_pass_rate: Score
    regressions: list[str] = Field(description="Cases that pass on baseline, fail on candidate.")
    improvements: list[str] = Field(description="Cases that fail on baseline, pass on candidate.")
    flaky: list[str] = Field(default_factory=list, description="Cases with mixed samples.")
    p_value: PValue | None = optional("Exact McNemar test of regressions against improvements.")
    fail_on: FailOn = "any"
    tags: list[PromptTag] | None = optional()
    per_case: list[CaseResult]
    judge: JudgeTally | None = optional()
    summary: str
