"""The rules by which a trace is held to its expected calls."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from evalsmith.agent.results import Order
from evalsmith.base import WHOLE, Input
from evalsmith.checks.patterns import PatternText
from evalsmith.stats.mcnemar import FailOn
from evalsmith.text import canonical

ToolName = Annotated[str, Field(min_length=1), AfterValidator(canonical)]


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
        "in_order", description="any_order lets the calls of one turn come in any order."
    )
    only_tools: Annotated[list[ToolName], Field(min_length=1)] | None = Field(
        None, description="Check only these tools, in both the trace and the expected calls."
    )
    ignore_tools: list[ToolName] | None = Field(
        None, description="Leave these tools out of both the trace and the expected calls."
    )
    failed_calls: Literal["count", "ignore"] = Field(
        "count", description="ignore leaves out the calls whose result is an error."
    )
    error_pattern: PatternText | None = Field(
        None,
        description="With `failedCalls: ignore`: a JavaScript regex that marks a result as an "
        "error, for logs that have no error flag.",
    )
    forbidden_tools: list[ToolName] | None = Field(
        None, description="Any call to one of these fails the check, whatever is filtered out."
    )
    max_calls: Annotated[int, Field(ge=0), WHOLE] | None = Field(
        None, description="The most calls that the whole, unfiltered trace may make."
    )

    @property
    def forbids_extras(self) -> bool:
        return self.extra_calls == "forbid" if self.extra_calls else self.order == "strict"

    @property
    def limits_calls(self) -> bool:
        """Whether a rule applies to the unfiltered trace."""
        return bool(self.forbidden_tools) or self.max_calls is not None

    def checks(self, tool: str) -> bool:
        """Whether the tool filters keep `tool`."""
        listed = self.only_tools is None or tool in self.only_tools
        return listed and tool not in (self.ignore_tools or ())


class CaseOptions(Rules):
    fail_on: FailOn = Field(
        "any",
        description="With a baseline. any: one regression fails the run. conclusive: only "
        "regressions that outnumber improvements by more than chance do.",
    )
