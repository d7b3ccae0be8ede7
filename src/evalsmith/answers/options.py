"""The options of the `answers` section."""

from typing import Annotated

from pydantic import Field

from evalsmith.base.tags import Limits, score_names
from evalsmith.cases.options import CaseOptions, Checks, is_check_rate
from evalsmith.text import quote


def _answer_rate(metric: str) -> str:
    if not (metric == "answer_pass_rate" or is_check_rate(metric)):
        advice = "Use answer_pass_rate or check.NAME."
        raise ValueError(f"{quote(metric)} is not a rate of answers. {advice}")
    return metric


class AnswerOptions(CaseOptions):
    abstains: Checks = Field(
        default_factory=list, description='Checks that all pass on an "I don\'t know".'
    )
    max_drop: Limits[Annotated[str, score_names(_answer_rate)]] = Field(
        {},
        description='How far the rate may fall below the baseline\'s: {"answer_pass_rate": 0.05}.',
    )
