"""The calls that a trace should make."""

from typing import Annotated

from pydantic import Field

from evalsmith.base import Input
from evalsmith.calls.matchers import Wanted
from evalsmith.calls.rules import ToolList, ToolName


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
