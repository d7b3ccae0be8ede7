"""The calls that a trace should make."""

import json
from typing import Any

from pydantic import Field

from evalsmith.agent.matchers import BARE, Wanted
from evalsmith.agent.rules import ToolName
from evalsmith.base import Input
from evalsmith.logs.trace import Call


class ExpectedCall(Input):
    tool: ToolName = Field(description="The tool's name.")
    args: dict[str, Wanted] = Field(
        default_factory=dict,
        description="A matcher for each argument to check; other arguments go unchecked. A bare "
        "string, number or boolean means `exact`.",
    )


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
