"""The options of a prompt regression run, wherever it is started from."""

from typing import Annotated

from pydantic import Field

from evalsmith.base import WHOLE, Input
from evalsmith.checks.answers import AnyCheck
from evalsmith.stats.mcnemar import FailOn


class JudgeOptions(Input):
    enabled: bool = Field(
        False, description="Ask a model which output is better. It never changes the verdict."
    )
    model: str | None = Field(
        None, min_length=1, description="The judge's model. Default: EVALSMITH_JUDGE_MODEL."
    )
    base_url: str | None = Field(
        None,
        min_length=1,
        description="An OpenAI-compatible endpoint. Default: EVALSMITH_JUDGE_BASE_URL, which "
        "alone is sent the API key.",
    )
    concurrency: Annotated[int, WHOLE] = Field(
        4, ge=1, le=64, description="How many requests run at once."
    )
    timeout_seconds: float = Field(
        60, gt=0, le=3600, description="How long to wait for one answer."
    )


class PromptOptions(Input):
    checks: list[AnyCheck] = Field(
        default_factory=list, description="Checks that apply to every case, after its own."
    )
    min_pass_rate: float = Field(
        1, gt=0, le=1, description="The share of an output's samples that must pass."
    )
    fail_on: FailOn = Field(
        "any",
        description="`any` regression fails the run; `conclusive` fails it only when regressions "
        "outnumber improvements with p <= 0.05.",
    )
    judge: JudgeOptions = Field(
        default_factory=JudgeOptions, description="An optional second opinion from a model."
    )
