"""The rules by which a trace is held to its expected calls."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from evalsmith.base import WHOLE, Input
from evalsmith.base.inputs import one_or_more
from evalsmith.calls.results import Order
from evalsmith.checks.patterns import PatternText
from evalsmith.text import canonical, quote
from evalsmith.traces.trace import Call

ToolName = Annotated[str, Field(min_length=1), AfterValidator(canonical)]


def _can_be_a_name(name: str) -> str:
    if found := re.search(r"[()|^$\\\[\]?]", name):
        raise ValueError(
            f"{quote(name)} is not a tool's name, because of {quote(found[0])}. Write each name by "
            "itself; `*` is the only wildcard, and arguments cannot be part of it."
        )
    return name


ToolList = list[Annotated[ToolName, AfterValidator(_can_be_a_name)]]


# One name, or several of which any will do.
AnyOfTools = Annotated[
    ToolList,
    Field(min_length=1),
    BeforeValidator(one_or_more, json_schema_input_type=str | list[str]),
]


def is_listed(tool: str, names: Collection[str]) -> bool:
    """`*` in a name stands for any text."""
    return tool in names or any(fnmatchcase(tool, name) for name in names if "*" in name)


def is_call_to(call: Call, names: Collection[str]) -> bool:
    """A name may leave out the call's namespace, or give it as in `crm.delete_user`."""
    if is_listed(call.tool, names):
        return True
    return call.namespace is not None and is_listed(f"{call.namespace}.{call.tool}", names)


class Rules(Input):
    order: Order = Field(
        "strict",
        description="strict: call i must match expected call i. in_order: the expected calls "
        "occur in their order, with others between them. lax: they occur in any order.",
    )
    extra_calls: Literal["allow", "forbid"] | None = Field(
        None,
        description="Whether a call that was not expected fails the check. By default it does "
        "under strict order only.",
    )
    parallel: Literal["in_order", "any_order"] = Field(
        "in_order", description="any_order lets the calls of one reply come in any order."
    )
    only_tools: Annotated[ToolList, Field(min_length=1)] | None = Field(
        None, description="Check only these tools, in both the trace and the expected calls."
    )
    ignore_tools: ToolList | None = Field(
        None, description="Leave these tools out of both the trace and the expected calls."
    )
    failed_calls: Literal["count", "ignore"] = Field(
        "count", description="ignore leaves out the calls whose result is an error."
    )
    error_pattern: PatternText | None = Field(
        None,
        description="A JavaScript regex for the results that are errors. It replaces our rule.",
    )
    forbidden_tools: ToolList | None = Field(
        None, description="Any call to one of these fails the check, whatever is filtered out."
    )
    max_calls: Annotated[int, Field(ge=0), WHOLE] | None = Field(
        None, description="The most calls that the whole, unfiltered trace may make."
    )
    before: list[Annotated[list[AnyOfTools], Field(min_length=2)]] | None = Field(
        None,
        description="Pairs [a, b]: b may come only after a has succeeded, in an earlier reply.",
    )
    extra_args: Literal["allow", "forbid"] = Field(
        "allow",
        description="forbid fails a call that has an argument which its `args` do not list.",
    )

    def with_free_calls(self) -> Self:
        """The rules for a trace that has no expected calls."""
        return self.model_copy(update={"order": "lax", "extra_calls": "allow"})

    @property
    def forbids_extras(self) -> bool:
        return self.extra_calls == "forbid" if self.extra_calls else self.order == "strict"

    @property
    def limits_calls(self) -> bool:
        """Whether a rule applies to the unfiltered trace."""
        return bool(self.forbidden_tools or self.before) or self.max_calls is not None

    def keeps(self, tool: str) -> bool:
        """Whether the tool filters keep `tool`, which may itself have a wildcard."""
        only = self.only_tools
        listed = only is None or is_listed(tool, only) or any(is_listed(n, [tool]) for n in only)
        return listed and not is_listed(tool, self.ignore_tools or ())

    def keeps_call(self, call: Call) -> bool:
        if self.failed_calls == "ignore" and call.failed:
            return False
        listed = self.only_tools is None or is_call_to(call, self.only_tools)
        return listed and not (self.ignore_tools and is_call_to(call, self.ignore_tools))
