"""A golden case, and the options of a prompt regression run."""

from typing import Annotated

from pydantic import Field

from evalsmith.base import WHOLE, Input
from evalsmith.base.tags import Limits, score_names
from evalsmith.cases.case import CASE_GUARD, Case, CaseOptions
from evalsmith.text import quote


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


def _prompt_rate(metric: str) -> str:
    if metric != "prompt_pass_rate":
        raise ValueError(f"{quote(metric)} is not a rate of prompt cases. Use prompt_pass_rate.")
    return metric


class PromptOptions(CaseOptions):
    max_drop: Limits[Annotated[str, score_names(_prompt_rate)]] = Field(
        {},
        description='How far the rate may fall below the baseline\'s: {"prompt_pass_rate": 0.05}.',
    )
    judge: JudgeOptions = Field(
        default_factory=JudgeOptions, description="An optional second opinion from a model."
    )


class GoldenCase(Case):
    """One input and its checks. Other keys are metadata."""

    guard = CASE_GUARD.extended(
        {},
        dict.fromkeys(
            ("forbiddenTools", "onlyTools", "maxCalls"), (object, "It is a rule for agent cases.")
        ),
    )
