"""A case: one task, its expected calls, and any rules of its own."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from evalsmith.agent.expected import ExpectedCall
from evalsmith.agent.rules import Rules
from evalsmith.base import Id
from evalsmith.base.spelling import KeyGuard

_RULES = frozenset(Rules.model_fields)
_RULE_KEYS = _RULES | set(map(to_camel, _RULES))
_KEYS = _RULE_KEYS | {"id", "expected", "tags"}
_GUARD = KeyGuard(
    dict.fromkeys(("order", "extraCalls", "parallel", "failedCalls", "errorPattern"), str)
    | dict.fromkeys(("onlyTools", "ignoreTools", "forbiddenTools"), list | str)
    | {"maxCalls": int | float | str},
    guesses={"maxToolCalls": "maxCalls"}
    | dict.fromkeys(("forbid", "forbidden", "forbidTools", "forbiddenCalls"), "forbiddenTools"),
)


class Case(Rules):
    """A rule given here replaces the set's rule of the same name. Other keys are metadata."""

    model_config = ConfigDict(extra="ignore")

    id: Id = Field(description="Names the case. Its traces carry the same id.")
    expected: list[ExpectedCall] = Field(description="The calls that the agent should make.")
    tags: Annotated[
        list[Id] | None, BeforeValidator(lambda tags: [tags] if isinstance(tags, str) else tags)
    ] = Field(None, description="Labels to report and gate pass rates by.")

    @model_validator(mode="before")
    @classmethod
    def _no_lost_rule(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.keys() <= _KEYS:
            _GUARD.check(data, _KEYS)
            if isinstance(data.get("rules"), dict) and not _RULE_KEYS.isdisjoint(data["rules"]):
                raise ValueError('unknown key "rules". Write each rule beside `expected`.')
            if "failOn" in data or "fail_on" in data:
                raise ValueError("`failOn` applies to the whole set: move it to `agent`.")
        return data

    def rules_over(self, shared: Rules) -> Rules:
        own = self.model_fields_set & _RULES
        return shared.model_copy(update={n: getattr(self, n) for n in own}) if own else shared
