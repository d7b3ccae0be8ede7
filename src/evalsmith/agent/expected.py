"""The calls that a trace should make, and a case that holds them."""

import json
from typing import Any

from pydantic import ConfigDict, Field

from evalsmith.agent.matchers import BARE, Wanted
from evalsmith.agent.rules import Rules, ToolName
from evalsmith.base import Input
from evalsmith.cases.case import CASE_GUARD, Case
from evalsmith.logs.trace import Call


class ExpectedCall(Input):
    tool: ToolName = Field(description="The tool's name.")
    args: dict[str, Wanted] = Field(
        default_factory=dict,
        description="A matcher for each argument to check; other arguments go unchecked. A bare "
        "string, number or boolean means `exact`.",
    )


_RULES = frozenset(Rules.model_fields)


class AgentCase(Rules, Case):
    """A rule given here replaces the set's, but `forbiddenTools` adds to it."""

    model_config = ConfigDict(extra="ignore")
    guard = CASE_GUARD.extended(
        dict.fromkeys(("order", "extraCalls", "parallel", "failedCalls", "errorPattern"), str)
        | dict.fromkeys(("onlyTools", "ignoreTools", "forbiddenTools"), list | str)
        | {"maxCalls": int | float | str},
        {"maxToolCalls": (object, 'Did you mean "maxCalls"?')}
        | dict.fromkeys(
            ("forbid", "forbidden", "forbidTools", "forbiddenCalls", "disallowedTools"),
            (list | str, 'Did you mean "forbiddenTools"?'),
        ),
    )

    expected: list[ExpectedCall] = Field(description="The calls that the agent should make.")

    def rules_over(self, shared: Rules) -> Rules:
        own = {name: getattr(self, name) for name in self.model_fields_set & _RULES}
        if own.get("forbidden_tools") is not None:
            own["forbidden_tools"] = [*(shared.forbidden_tools or ()), *own["forbidden_tools"]]
        return shared.model_copy(update=own) if own else shared


def as_expected(calls: list[Call]) -> list[dict[str, Any]]:
    """The content of an expected file that these calls pass."""
    return [
        {
            "tool": call.tool,
            "args": {} if call.unreadable else {n: _pinned(v) for n, v in call.args.items()},
        }
        for call in calls
    ]


def _pinned(value: object) -> object:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        # A log may hold NaN, which an expected file cannot.
        return {"type": "any"}
    return value if isinstance(value, BARE) else {"type": "exact", "value": value}
