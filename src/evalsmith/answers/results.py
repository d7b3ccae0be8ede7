"""The result for a pipeline's answers: that of a set of cases, with the cause of each failure."""

from typing import Any, Literal

from pydantic import Field

from evalsmith.base import Result, optional
from evalsmith.base.section import Finding, Gate, Measurement
from evalsmith.base.tags import ScoreName, has_tag
from evalsmith.cases.prompts import PromptRow, PromptTag, RegressionResult


class AnswerRow(PromptRow):
    cause: Literal["retrieval", "generation"] | None = optional(
        "Why it fails: `retrieval` if its evidence was not retrieved."
    )

    def reasons(self) -> list[str]:
        return [f"{self.cause}: {reason}" if self.cause else reason for reason in super().reasons()]

    def cells(self) -> dict[str, Any]:
        passed_before = self.baseline and self.baseline.passed
        return {
            "passed": self.candidate.passed,
            "baseline_passed": passed_before,
            "cause": self.cause,
        }


class AnswerTag(PromptTag):
    def rates(self) -> dict[str, float]:
        return {"answer_pass_rate": self.candidate_pass_rate}


class AnswerCounts(Result):
    passed: int = 0
    failed: int = 0


class ByEvidence(Result):
    """The answers, by what retrieval gave them."""

    retrieved: AnswerCounts = Field(default_factory=AnswerCounts)
    missed: AnswerCounts = Field(default_factory=AnswerCounts)
    unanswerable: AnswerCounts = Field(default_factory=AnswerCounts)

    def sentence(self) -> str:
        generation = self.retrieved.failed + self.unanswerable.failed
        return (
            f"Of all failing answers, retrieval caused {self.missed.failed:,} and generation "
            f"{generation:,}."
        )


class AnswersResult(RegressionResult):
    subject, trial, recorded = "answer", "answer", "answer"

    by_evidence: ByEvidence = Field(default_factory=ByEvidence)
    tags: list[AnswerTag] | None = optional()  # type: ignore[assignment]
    per_case: list[AnswerRow]  # type: ignore[assignment]

    def rates(self) -> dict[str, float]:
        return {"answer_pass_rate": self.candidate_pass_rate}

    def measure(self, name: ScoreName) -> Measurement | None:
        """As in retrieval, a minimum leaves out the known failures. A shortened result cannot."""
        measured = super().measure(name)
        if measured and name.metric == "answer_pass_rate" and len(self.per_case) == self.cases:
            passes = [
                row.candidate.passed
                for row in self.per_case
                if has_tag(row.tags, name.tag) and not row.known_failure
            ]
            coverage = measured.coverage.model_copy(update={"compared": len(passes)})
            return Measurement(sum(passes) / (len(passes) or 1), coverage)
        return measured

    def failures(self, gated: bool) -> list[Finding]:
        return list(map(self._with_causes, super().failures(gated)))

    def explain(self, gate: Gate) -> Finding:
        return self._with_causes(super().explain(gate))

    def _with_causes(self, finding: Finding) -> Finding:
        finding.explanation += f" {self.by_evidence.sentence()}"
        return finding
