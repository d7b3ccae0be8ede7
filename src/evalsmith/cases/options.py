"""The rules that a set of cases and each case may state, and the options of a set."""

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from evalsmith.base import ON_FIRST_USE, WHOLE, Input
from evalsmith.base.tags import Limits, score_names
from evalsmith.calls.rules import Rules
from evalsmith.cases.columns import SetCheck
from evalsmith.checks.kinds import AnyCheck
from evalsmith.text import quote

FailOn = Literal["any", "conclusive"]
PassRate = Annotated[float, Field(gt=0, le=1)]
Checks = Annotated[list[AnyCheck], ON_FIRST_USE]

# What a trace may record of its costs, and the budget on each.
BUDGETS = {"tokens": "maxTokens", "seconds": "maxSeconds", "cost": "maxCost"}


def figure_text(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:,.0f}" if figure >= 10_000 else f"{figure:,.6g}"


class TrialRules(Input):
    checks: Checks = Field(
        default_factory=list, description="Checks on the answer. A set's add to each case's."
    )
    max_tokens: Annotated[int, Field(ge=0), WHOLE] | None = Field(
        None, description="The most tokens that one trial may use."
    )
    max_seconds: float | None = Field(
        None, ge=0, description="The longest that one trial may take."
    )
    max_cost: float | None = Field(None, ge=0, description="The most that one trial may cost.")

    def budgets(self) -> dict[str, float]:
        if self.max_tokens is self.max_seconds is self.max_cost is None:
            return {}
        limits = {"tokens": self.max_tokens, "seconds": self.max_seconds, "cost": self.max_cost}
        return {figure: limit for figure, limit in limits.items() if limit is not None}

    def under(self, case: "TrialRules") -> Self:
        """These rules as they apply to a case or a turn, whose own replace them or add to them."""
        if not (names := case.model_fields_set & _rules_of(type(self), type(case))):
            return self
        return self.model_copy(update={n: self._merged(n, getattr(case, n)) for n in names})

    def _merged(self, name: str, own: Any) -> Any:
        """A case cannot lift a ban by adding one of its own. Only null does."""
        if name in ("forbidden_tools", "before") and own is not None:
            return [*(getattr(self, name) or ()), *own]
        return [*own, *self.checks] if name == "checks" else own


@cache
def _rules_of(options: type[TrialRules], case: type[TrialRules]) -> frozenset[str]:
    """The rules that can stand on both a set and its cases: the fields of their shared base."""
    shared = next(base for base in case.__mro__ if issubclass(options, base))
    assert issubclass(shared, TrialRules)
    return frozenset(shared.model_fields)


class AgentRules(Rules, TrialRules):
    pass


class CaseOptions(TrialRules):
    checks: Annotated[list[SetCheck], ON_FIRST_USE] = Field(
        default_factory=list,
        description='Checks on every answer. "{{column}}" takes a value from each case.',
    )
    min_pass_rate: PassRate = Field(1, description="The share of a case's trials that must pass.")
    fail_on: FailOn = Field(
        "any",
        description="With a baseline. any: one regression fails the run. conclusive: only a case "
        "or a pass rate that fell by more than chance does.",
    )
    max_drop: dict[str, float] = Field({}, description="Each kind of case names its own rates.")


def is_check_rate(metric: str) -> bool:
    return metric.startswith("check.")


def is_agent_rate(metric: str) -> bool:
    return bool(re.fullmatch(r"agent_pass_rate|pass\^[1-9][0-9]{0,5}", metric))


def rate_name(is_own: Callable[[str], bool], names: str) -> Any:
    def check(metric: str) -> str:
        if not (is_own(metric) or is_check_rate(metric)):
            raise ValueError(f"{quote(metric)} is not a rate of {names} or check.NAME.")
        return metric

    return score_names(check)


_AGENT_RATE = rate_name(is_agent_rate, "agent cases. Use agent_pass_rate, pass^K")
_PROMPT_RATE = rate_name("prompt_pass_rate".__eq__, "prompt cases. Use prompt_pass_rate")


class AgentOptions(AgentRules, CaseOptions):
    max_drop: Limits[Annotated[str, _AGENT_RATE]] = Field(
        {}, description='How far a rate may fall below the baseline\'s: {"agent_pass_rate": 0.05}.'
    )


class JudgeConnection(Input):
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


class JudgeOptions(JudgeConnection):
    enabled: bool = Field(
        False, description="Ask a model which output is better. It never changes the verdict."
    )


class PromptOptions(CaseOptions):
    max_drop: Limits[Annotated[str, _PROMPT_RATE]] = Field(
        {},
        description='How far the rate may fall below the baseline\'s: {"prompt_pass_rate": 0.05}.',
    )
    judge: JudgeOptions = Field(
        default_factory=JudgeOptions, description="An optional second opinion from a model."
    )
