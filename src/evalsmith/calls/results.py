"""What is found when calls are held to the expected ones, and how the two line up."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base import Result, hidden, optional

Order = Literal["strict", "lax", "in_order"]
FailureKind = Literal[
    "missing_call",
    "wrong_arguments",
    "wrong_order",
    "extra_call",
    "forbidden_tool",
    "too_many_calls",
    "no_trace",
    "crashed",
    "wrong_outcome",
    "too_early",
    "wrong_answer",
    "over_budget",
    "not_recorded",
    "wrong_state",
    "wrong_turns",
]


class Step(Result):
    """One expected call. Indices count from 0 in the original, unfiltered trace."""

    expected: str
    index: int | None = optional("Its place among the expected calls, if some are left out.")
    matched_index: int | None
    passed: bool
    reasons: list[str]
    kind: FailureKind | None = optional("Why the step failed.")
    displaced: bool | None = optional("Its call is right, but another fault moved it.")
    nearest_index: int | None = optional("The call that came closest, or that aligns best.")
    path: str | None = optional("Where that call's arguments first differ.")
    turn: int | None = optional()
    wrong_args: SkipJsonSchema[list[str] | None] = hidden()
    expected_args: SkipJsonSchema[dict[str, Any] | None] = hidden()
    # Last, because it hides the function of the same name.
    optional: bool | None = optional("It passes without a call, too.")


class UnexpectedCall(Result):
    index: int
    tool: str


class Violation(Result):
    """A broken rule, other than a failed step, that fails the check."""

    kind: FailureKind
    index: int | None = optional()
    tool: str | None = optional()
    message: str


class Fault(Violation):
    """One thing that went wrong, counted once. `index` is the call, and `step` the expected one."""

    step: int | None = optional()
    turn: int | None = optional()


class Aligned(Result):
    """An expected call beside the call that stands for it. Either may be alone."""

    step: int | None = optional("Its place among the expected calls.")
    expected: str | None = optional()
    expected_args: dict[str, Any] = Field(default_factory=dict)
    call: int | None = optional()
    outcome: str
    passed: bool | None = optional("Absent if it counts neither way.")
    reasons: list[str] = Field(default_factory=list)
    wrong_args: list[str] = Field(default_factory=list)
    turn: int | None = optional()


_OUTCOMES = {"missing_call": "missing", "extra_call": "not expected", "forbidden_tool": "forbidden"}


def line_up(
    steps: Sequence[Step], faults: Sequence[Fault], calls: Iterable[int], allowed: Collection[int]
) -> list[Aligned]:
    """A row for each step and for each call that stands for none, in the order of the run."""
    has_crashed = any(fault.kind in ("crashed", "no_trace") for fault in faults)
    paired = [_step_row(at, step, has_crashed) for at, step in enumerate(steps)]
    loose = sorted(set(calls).difference(row.call for row in paired), reverse=True)

    def loose_before(call: float) -> Iterator[Aligned]:
        while loose and loose[-1] < call:
            outcome = "allowed" if loose[-1] in allowed else "not checked"
            yield Aligned(call=loose.pop(), outcome=outcome)

    rows: list[Aligned] = []
    for row in paired:
        rows += [*loose_before(row.call or 0), row]
    rows += loose_before(float("inf"))
    by_call = {row.call: row for row in rows if row.call is not None}
    for fault in faults:
        if fault.step is None and fault.index in by_call:
            row = by_call[fault.index]
            if row.passed is not False or fault.kind == "forbidden_tool":
                row.outcome, row.passed = _outcome(fault.kind), False
            row.reasons.append(fault.message)
    return rows


def _outcome(kind: str) -> str:
    return _OUTCOMES.get(kind, kind.replace("_", " "))


def _step_row(position: int, step: Step, has_crashed: bool) -> Aligned:
    row = Aligned(
        step=position if step.index is None else step.index,
        expected=step.expected,
        expected_args=step.expected_args or {},
        call=step.matched_index if step.nearest_index is None else step.nearest_index,
        outcome="optional",
        wrong_args=step.wrong_args or [],
    )
    if step.passed or step.displaced:
        if row.call is not None:
            row.outcome, row.passed = "match, moved" if step.displaced else "match", True
    elif has_crashed and row.call is None:
        row.outcome = "not reached"
    else:
        row.outcome, row.passed = _outcome(step.kind or "missing_call"), False
        row.reasons = list(step.reasons)
    return row
