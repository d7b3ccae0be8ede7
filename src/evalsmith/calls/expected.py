"""The calls that a trace should make, and a case that holds them."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator

from evalsmith.base import Input
from evalsmith.base.spelling import edits
from evalsmith.calls.matchers import Wanted
from evalsmith.calls.rules import Rules, ToolList, ToolName
from evalsmith.cases.case import CASE_GUARD, Case
from evalsmith.text import fold, quote


class ExpectedCall(Input):
    tool: ToolName | Annotated[ToolList, Field(min_length=1)] = Field(
        description="The tool's name, or a list of names of which any will do."
    )
    args: dict[str, Wanted] = Field(
        default_factory=dict,
        description="A matcher for each argument to check; other arguments go unchecked. A bare "
        "string, number or boolean means `exact`.",
    )
    optional: bool = Field(False, description="The call may be left out.")
    succeeded: bool | None = Field(None, description="Whether the call must succeed, or must fail.")

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.tool,) if isinstance(self.tool, str) else tuple(self.tool)

    @property
    def name(self) -> str:
        return " or ".join(self.tools)

    @property
    def lists_args(self) -> bool:
        """A step without `args` says nothing of them. `args: {}` says that there are none."""
        return "args" in self.model_fields_set


class AgentCase(Rules, Case):
    """Its rules replace the set's, but `checks`, `before` and `forbiddenTools` add to them."""

    model_config = ConfigDict(extra="ignore")
    guard = CASE_GUARD.extended(
        dict.fromkeys(("order", "extraCalls", "parallel", "failedCalls", "errorPattern"), str)
        | dict.fromkeys(("onlyTools", "ignoreTools", "forbiddenTools"), list | str)
        | {"maxCalls": int | float | str, "before": list, "extraArgs": str | bool},
        {"maxToolCalls": (object, 'Did you mean "maxCalls"?')}
        | dict.fromkeys(
            ("forbid", "forbidden", "forbidTools", "forbiddenCalls", "disallowedTools"),
            (list | str, 'Did you mean "forbiddenTools"?'),
        ),
    )

    expected: list[ExpectedCall] | None = Field(
        None, description="The calls that the agent should make. Without it, its calls are free."
    )

    @model_validator(mode="before")
    @classmethod
    def _no_lost_calls(cls, data: Any) -> Any:
        """Calls are free without `expected`, so no other key may be meant as that."""
        if not isinstance(data, dict) or data.get("expected") is not None:
            return data
        if "expected" in data:
            raise ValueError(
                "`expected` is empty. List the calls, write [] for none, or remove it."
            )
        for key in data.keys() - {"checks", "input", "metadata"}:
            first = next(iter(data[key]), None) if isinstance(data[key], list) else None
            is_near = isinstance(data[key], list) and edits(fold(key)[:8], "expected") <= 2
            if is_near or (isinstance(first, dict) and "tool" in first):
                raise ValueError(f'unknown key {quote(key)}. Did you mean "expected"?')
        return data

    def rules_over(self, shared: Rules) -> Rules:
        rules = shared.under(self)
        return rules.with_free_calls() if self.expected is None else rules
