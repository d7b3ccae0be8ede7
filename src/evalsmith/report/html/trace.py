"""The page's data on a trace: each expected call beside the actual one."""

import json
from typing import Any, NamedTuple

from evalsmith.agent.results import Step, ToolCallResult
from evalsmith.base.section import Gate
from evalsmith.report.html.data import MOST_TABLE_ROWS, Data, TextBudget, excerpt, label, lines
from evalsmith.report.outline.trace import trace_scores
from evalsmith.text import printable


class _Pair(NamedTuple):
    """Indices of an expected step and of a call; either may stand alone."""

    step: int | None
    call: int | None


def single_trace(result: ToolCallResult, gates: list[Gate]) -> Data:
    budget = TextBudget()
    return {
        "summary": printable(result.summary),
        "figures": {**trace_scores(result), "order": result.order},
        "trace": trace(result, budget),
        "textsLeftOut": budget.refused,
    }


def trace(result: ToolCallResult, budget: TextBudget) -> Data:
    tools = dict(enumerate(result.calls)) | {call.index: call.tool for call in result.unexpected}
    unexpected = {call.index for call in result.unexpected}
    broken: dict[int | None, list[str]] = {}
    whole_trace = []
    for violation in result.violations:
        if violation.index in tools:
            broken.setdefault(violation.index, []).append(violation.message)
        else:
            whole_trace.append(violation.message)

    def failed(pair: _Pair) -> bool:
        return pair.call in broken or (pair.step is not None and not result.steps[pair.step].passed)

    def row(pair: _Pair) -> Data:
        step = None if pair.step is None else result.steps[pair.step]
        return {
            "failed": failed(pair),
            "matched": step is not None and step.passed,
            "step": None if pair.step is None else str(result.step_number(pair.step)),
            "expected": step and label(step.expected),
            "call": None if pair.call is None else pair.call + 1,
            "tool": None if pair.call is None else label(tools.get(pair.call, "(left out)")),
            "unexpected": pair.call in unexpected,
            "reasons": lines([*(step.reasons if step else ()), *broken.get(pair.call, ())]),
            "args": _arguments(step, _call_args(result, pair.call), budget),
        }

    pairs = _pairs(result.steps, set(tools))
    rows = {pair: row(pair) for pair in sorted(pairs, key=failed, reverse=True)[:MOST_TABLE_ROWS]}
    return {
        "rows": [rows[pair] for pair in pairs if pair in rows],
        "total": len(pairs),
        "broken": lines(whole_trace),
    }


def _pairs(steps: list[Step], calls: set[int]) -> list[_Pair]:
    """Each step with its match or nearest call, and the other calls in between."""
    partners = [step.matched_index if step.passed else step.nearest_index for step in steps]
    loose = sorted(calls.difference(partners), reverse=True)
    pairs = []
    for step, call in enumerate(partners):
        while loose and call is not None and loose[-1] < call:
            pairs.append(_Pair(None, loose.pop()))
        pairs.append(_Pair(step, call))
    return pairs + [_Pair(None, call) for call in reversed(loose)]


def _call_args(result: ToolCallResult, call: int | None) -> Any:
    return None if call is None or not result.call_args else result.call_args[call]


def _arguments(step: Step | None, actual: Any, budget: TextBudget) -> list[list[Any]]:
    """Rows of name, expectation, value, and whether the two differ."""
    wanted = (step and step.expected_args) or {}
    if actual is not None and not isinstance(actual, dict):
        actual = {"(not an object)": actual}
    given = actual or {}
    wrong = (step and step.wrong_args) or ()
    rows = [
        [
            label(str(key)),
            _matcher(wanted[key]) if key in wanted else None,
            _value(given[key]) if key in given else None,
            key in wrong,
        ]
        for key in {**wanted, **given}
    ]
    return rows if not rows or budget.admits(len(str(rows))) else []


def _value(value: Any) -> str:
    flat = json.dumps(value, ensure_ascii=False, default=str)
    nested = len(flat) > 60 and isinstance(value, dict | list)
    return excerpt(json.dumps(value, ensure_ascii=False, default=str, indent=2) if nested else flat)


def _matcher(matcher: Any) -> str:
    """An exact matcher shows as its value, so that it lines up with the argument."""
    if not isinstance(matcher, dict) or "type" not in matcher:
        return _value(matcher)
    options = {key: value for key, value in matcher.items() if key != "type" and value != ""}
    if matcher["type"] == "exact":
        return _value(matcher.get("value"))
    shown = _value(*options.values()) if len(options) == 1 else _value(options) if options else ""
    return f"{matcher['type']} {shown}".strip()
