"""The page's data on one trial: its input, its calls beside the expected ones, and its answer."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from evalsmith.calls.results import Aligned
from evalsmith.cases.details import AgentTrial, CallDetail, CaseDetail, TrialDetail
from evalsmith.cases.options import BUDGETS, figure_text
from evalsmith.cases.single_trace import TRACE_ID, ToolCallResult
from evalsmith.report.html.data import (
    Content,
    Data,
    RowBudget,
    SectionContext,
    bodies,
    line,
    read_again,
)
from evalsmith.report.outline.blocks import verdict
from evalsmith.report.outline.cases import trace_scores
from evalsmith.text import printable, shared_start

_ARGUMENT_SHARE = 0.2
_RESULT_SHARE = 0.04
_FLAT_LENGTH = 60
_PART_KEYS = ("content", "parts")


def trial_data(
    trial: TrialDetail, case: CaseDetail, other: TrialDetail | None, budget: RowBudget
) -> Data:
    """`other` is the trial that this one is first shown beside."""
    faults = trial.faults if isinstance(trial, AgentTrial) else []
    blamed = {fault.index: fault.kind.replace("_", " ") for fault in reversed(faults)}
    kept = sorted(range(len(trial.calls)), key=lambda at: at not in blamed)[: budget.items]
    data = {
        "passed": trial.passed,
        "failures": reasons(trial.failures, budget.items),
        "calls": [
            {"number": at + 1, "fault": blamed.get(at), **_call_data(trial.calls[at], budget)}
            for at in sorted(kept)
        ],
        "moreCalls": len(trial.calls) - len(kept),
        "answer": _answer(trial, other, budget),
        "error": trial.error and budget.text(trial.error, _ARGUMENT_SHARE),
        "usage": list(_usage(trial, case.budgets)),
    }
    return {key: value for key, value in data.items() if value}


def reasons(lines: list[str], most: int) -> list[str]:
    rest = len(lines) - most
    return [*map(line, lines[:most]), *([f"and {rest:,} more"] if rest > 0 else [])]


def _arguments_of(call: CallDetail) -> dict[str, Any]:
    if call.args is None or isinstance(call.args, dict):
        return call.args or {}
    return {"(not an object)": call.args}


def _call_data(call: CallDetail, budget: RowBudget) -> Data:
    given = _arguments_of(call)
    return {
        "tool": line(call.tool),
        "args": [
            (line(str(key)), budget.text(_value_text(given[key]), _ARGUMENT_SHARE))
            for key in list(given)[: budget.items]
        ],
        "moreArgs": max(len(given) - budget.items, 0),
        "result": call.result and budget.text(call.result, _RESULT_SHARE),
        "failed": call.failed,
    }


def _answer(trial: TrialDetail, other: TrialDetail | None, budget: RowBudget) -> Data | None:
    if trial.answer is None:
        return None
    is_cut = len(trial.answer) > budget.width
    parting = [shared_start(trial.answer, other.answer or "")] if other and is_cut else []
    return budget.marked(trial.answer, [(p.start, p.end) for p in trial.places], around=parting)


def _usage(trial: TrialDetail, budgets: Mapping[str, float]) -> Iterator[Data]:
    for figure in BUDGETS:
        used, limit = getattr(trial, figure), budgets.get(figure)
        if used is not None or limit is not None:
            yield {
                "name": figure,
                "used": "not recorded" if used is None else figure_text(used),
                "budget": None if limit is None else figure_text(limit),
                "over": figure in trial.over,
            }


def _value_text(value: Any) -> str:
    """Equal values give equal text, so that a diff of two shows only what differs."""
    dump = partial(json.dumps, _normalised(value), ensure_ascii=False, default=str)
    return flat if len(flat := dump()) <= _FLAT_LENGTH else dump(indent=2)


def _normalised(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _normalised(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return list(map(_normalised, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def _matcher_text(matcher: Any) -> tuple[str | None, str]:
    """The matcher's kind, and its terms. An exact one has no kind: it is just its value."""
    if not isinstance(matcher, dict):
        return None, _value_text(matcher)
    if matcher["type"] == "exact":
        return None, _value_text(matcher["value"])
    terms = {key: value for key, value in matcher.items() if key != "type"}
    shown = next(iter(terms.values())) if len(terms) == 1 and "optional" not in terms else terms
    return matcher["type"].replace("_", " "), _value_text(shown) if terms else ""


def input_data(given: Any, budget: RowBudget) -> Data:
    """A chat is its messages, an object its fields, and anything else one text."""
    fields = given if isinstance(given, dict) else {"": given}
    parts: list[tuple[str, bool, Any]] = []
    for key, value in fields.items():
        if _is_chat(value):
            parts += [(message["role"], True, _said(message)) for message in value]
        else:
            parts.append((str(key), False, value))
    # The last messages are the ones that were answered.
    kept = parts[-budget.items :]
    return {
        "parts": [
            {"name": line(name), "said": said, "text": budget.text(_text(value), 1 / len(kept))}
            for name, said, value in kept
        ],
        "earlier": len(parts) - len(kept),
    }


def _is_chat(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and isinstance(item.get("role"), str) for item in value)
    )


def _said(message: dict[str, Any]) -> str:
    """A message's words. Whatever else it holds, such as an image or a call, stays JSON."""
    content: Any = next((message[key] for key in _PART_KEYS if message.get(key)), [])
    parts = [
        part.get("text", part) if isinstance(part, dict) else part
        for part in (content if isinstance(content, list) else [content])
    ]
    rest = {k: v for k, v in message.items() if v and k not in ("role", *_PART_KEYS)}
    return "\n".join(map(_text, [*parts, rest] if rest else parts))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _value_text(value)


def single_trace(result: ToolCallResult, run: SectionContext) -> Content:
    details, lacking = read_again(result, [TRACE_ID], lambda _: True)
    tools = dict(enumerate(result.calls)) | {call.index: call.tool for call in result.unexpected}

    def body(detail: CaseDetail | None, budget: RowBudget) -> Data:
        calls, ending = {at: CallDetail(tool=tool, group=0) for at, tool in tools.items()}, {}
        if detail is not None:
            [trial] = detail.trials
            calls = dict(enumerate(trial.calls))
            ending = trial_data(trial.model_copy(update={"calls": []}), detail, None, budget)
        trace = alignment_data(result.alignment(), result.other_failures(), calls, budget)
        return ending | {"trace": trace}

    data = {
        "kind": "trace",
        "summary": printable(result.summary),
        "figures": {**trace_scores(result), "order": result.order.replace("_", " ")},
        "lacking": lacking,
    }
    return Content(data | bodies([(TRACE_ID, details.get(TRACE_ID))], body, run.limits.characters))


def alignment_data(
    rows: list[Aligned], others: list[str], calls: Mapping[int, CallDetail], budget: RowBudget
) -> Data:
    """Each expected call beside the actual one. If there are too many, the failed ones stay."""
    kept = sorted(range(len(rows)), key=lambda at: rows[at].passed is not False)[: budget.items]
    return {
        "rows": [_aligned_row(rows[at], calls, budget) for at in sorted(kept)],
        "more": len(rows) - len(kept),
        "broken": reasons(others, budget.items),
    }


def _aligned_row(row: Aligned, calls: Mapping[int, CallDetail], budget: RowBudget) -> Data:
    call = None if row.call is None else calls.get(row.call)
    wanted, given = row.expected_args or {}, _arguments_of(call) if call else {}
    keys = sorted({**wanted, **given}, key=lambda key: key not in row.wrong_args)[: budget.items]
    return {
        "step": None if row.step is None else row.step + 1,
        "expected": row.expected and line(row.expected),
        "call": None if row.call is None else row.call + 1,
        "tool": None if row.call is None else line(call.tool) if call else "(left out)",
        "outcome": (row.outcome, None if row.passed is None else verdict(row.passed).tone),
        "reasons": list(map(line, row.reasons)),
        "args": [_argument(key, wanted, given, key in row.wrong_args, budget) for key in keys],
        "result": call and call.result and budget.text(call.result, _RESULT_SHARE),
        "failed": call and call.failed,
    }


def _argument(key: str, wanted: Data, given: Data, is_wrong: bool, budget: RowBudget) -> Data:
    kind, expected = _matcher_text(wanted[key]) if key in wanted else (None, None)
    actual = _value_text(given[key]) if key in given else None
    parting = [shared_start(expected or "", actual or "")] if is_wrong else []
    return {
        "name": line(str(key)),
        "matcher": kind,
        "wrong": is_wrong,
        "expected": expected and budget.text(expected, _ARGUMENT_SHARE, parting),
        "actual": actual and budget.text(actual, _ARGUMENT_SHARE, parting),
    }
