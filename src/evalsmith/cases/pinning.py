"""Turn good traces into the expected calls and the cases that they pass."""

import json
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from evalsmith.base.json_values import json_equal
from evalsmith.calls.expected import BARE
from evalsmith.errors import InputError
from evalsmith.files.sources import File, Source
from evalsmith.text import canonical, quote
from evalsmith.traces.reading import is_row, load_log, load_trace, read_trials, split_format
from evalsmith.traces.trace import CALLS_NOT_RECORDED, Call, Trace


class _EveryId(frozenset[str]):
    def __contains__(self, case_id: object) -> bool:
        return True


def pin(source: Source, case_id: str | None = None) -> list[dict[str, Any]]:
    """The cases that a set of traces pass. One trace gives its expected calls, or a named case."""
    is_folder = isinstance(source, File) and source.is_folder()
    rows = [] if is_folder else _rows_in(source)
    if not is_folder and len(rows) < 2:
        traces = [load_trace(source)]
        if case_id is None:
            return as_expected(traces, source.label)
        return [_as_case(case_id, traces, rows[0].get("input") if rows else None, source.label)]
    if case_id is not None:
        raise InputError(f"{source.label}: its traces have their own ids. Leave out --id.")
    inputs = {canonical(str(row.get("id"))): row.get("input") for row in rows}
    by_case: dict[str, list[Trace]] = {}
    for own_id, trace in read_trials(source, _EveryId()):
        by_case.setdefault(own_id, []).extend(filter(None, [trace]))
    return [
        _as_case(i, traces, inputs.get(i), f"{source.label}: case {quote(i)}")
        for i, traces in by_case.items()
    ]


def _as_case(case_id: str, traces: list[Trace], given: Any, where: str) -> dict[str, Any]:
    """It keeps what the user said, if that is the same in every trial, or else the `given` input.

    A run that crashed shows what to ask, but not what to expect.
    """
    said, *others = {tuple(turn.input for turn in trace.turns) for trace in traces}
    has_turns = len(said) > 1 and not others and None not in said
    if given is None and len(said) == 1 and not others:
        given = said[0]
    has_crashed = any(trace.error for trace in traces)
    if not has_turns:
        case = {"id": case_id} if given is None else {"id": case_id, "input": given}
        is_only_input = has_crashed and given is not None
        return case if is_only_input else case | {"expected": as_expected(traces, where)}
    turns: list[dict[str, Any]] = [{"input": text} for text in said]
    for at, turn in enumerate(() if has_crashed else turns):
        parts = [Trace(trace.turns[at].calls, warnings=trace.warnings) for trace in traces]
        turn["expected"] = as_expected(parts, where)
    return {"id": case_id, "turns": turns}


def _rows_in(source: Source) -> list[dict[str, Any]]:
    """Empty if the file is one bare trace."""
    value = load_log(split_format(source)[0]).value
    rows = value if isinstance(value, list) else [value]
    return rows if all(isinstance(row, dict) and is_row(row) for row in rows) else []


def as_expected(traces: list[Trace], where: str) -> list[dict[str, Any]]:
    """Expected calls that all of `traces` pass in strict order. What only some make is optional."""
    steps: list[list[Call]] = []
    for trace in traces:
        if trace.error or CALLS_NOT_RECORDED in trace.warnings:
            problem = (trace.error or "its calls were not recorded").removesuffix(".")
            raise InputError(f"{where}: is not a good run to learn from: {problem}.")
        steps = list(_merged(steps, trace.calls))
    return [
        {"tool": calls[0].tool, "args": _pinned_args(calls)}
        | ({"optional": True} if len(calls) < len(traces) else {})
        for calls in steps
    ]


def _merged(steps: list[list[Call]], calls: list[Call]) -> Iterator[list[Call]]:
    """Each step is the calls, one from each trace so far, that stand for it."""
    names = [step[0].tool for step in steps], [call.tool for call in calls]
    for kind, start, end, first, last in SequenceMatcher(
        None, *names, autojunk=False
    ).get_opcodes():
        if kind == "equal":
            yield from (
                [*s, call] for s, call in zip(steps[start:end], calls[first:last], strict=True)
            )
        else:
            yield from (*steps[start:end], *([call] for call in calls[first:last]))


def _pinned_args(calls: list[Call]) -> dict[str, object]:
    if any(call.unreadable for call in calls):
        return {}
    names = dict.fromkeys(name for call in calls for name in call.args)
    return {n: _pinned([c.args[n] for c in calls if n in c.args], len(calls)) for n in names}


def _pinned(values: list[object], calls: int) -> object:
    distinct = [v for at, v in enumerate(values) if not any(json_equal(v, w) for w in values[:at])]
    matcher: dict[str, object] = {"type": "one_of", "values": distinct}
    if len(distinct) == 1:
        matcher = {"type": "exact", "value": distinct[0]}
    try:
        json.dumps(distinct, allow_nan=False)
    except ValueError:
        # A log may hold NaN, which an expected file cannot.
        matcher = {"type": "any"}
    if len(values) < calls:
        return matcher | {"optional": True}
    return matcher["value"] if isinstance(matcher.get("value"), BARE) else matcher
