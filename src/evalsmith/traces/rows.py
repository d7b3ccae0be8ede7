"""What a row of a traces or outputs file says about its trial, beside the log itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evalsmith.traces.recorder import failure
from evalsmith.traces.trace import Trace
from evalsmith.traces.usage import amount, cost_in, tokens_in

ROW_FIELDS = frozenset(("error", "seconds", "cost", "usage", "tokens", "answer", "output"))


def row_error(row: Mapping[str, Any]) -> str | None:
    error = row.get("error")
    # pandas writes NaN into an empty cell.
    return failure("the run failed", error) if error and not isinstance(error, float) else None


def with_row_fields(trace: Trace, row: Mapping[str, Any]) -> Trace:
    """`trace` with the row's `error`, `usage`, `tokens`, `seconds` and `cost`.

    A figure that the row gives, but not as a number, is unknown. A failed trial has no answer.
    """
    trace = replace(trace, error=row_error(row) or trace.error)
    if trace.error:
        trace.answer = None
    if (usage := row.get("usage")) is not None:
        trace.tokens = tokens_in(usage)
        trace.cost = trace.cost if (cost := cost_in(usage)) is None else cost
    if (tokens := row.get("tokens")) is not None:
        trace.tokens = tokens_in(tokens) if (count := amount(tokens)) is None else round(count)
    if row.get("seconds") is not None:
        trace.seconds = amount(row["seconds"])
    if row.get("cost") is not None:
        trace.cost = amount(row["cost"])
    return trace
