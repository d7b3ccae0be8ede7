"""The options of the `answers` section."""

from typing import Annotated

from pydantic import Field

from evalsmith.base.tags import Limits
from evalsmith.cases.options import CaseOptions, Checks, rate_name

_ANSWER_RATE = rate_name("answer_pass_rate".__eq__, "answers. Use answer_pass_rate")


class AnswerOptions(CaseOptions):
    abstains: Checks = Field(
        default_factory=list, description='Checks that all pass on an "I don\'t know".'
    )
    max_drop: Limits[Annotated[str, _ANSWER_RATE]] = Field(
        {},
        description='How far the rate may fall below the baseline\'s: {"answer_pass_rate": 0.05}.',
    )
