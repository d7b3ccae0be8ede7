"""Turn good traces into the expected calls and the cases that they pass."""

import json
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from evalsmith.base.json_values import json_equal
from evalsmith.calls.expected import BARE
from evalsmith.errors import InputError
from evalsmith.files.sources import File, Source
from evalsmith.text import quote
from evalsmith.traces.reading import is_row, load_log, load_trace, read_trials, split_format
from evalsmith.traces.trace import CALLS_NOT_RECORDED, Call, Trace


class _EveryId(frozenset[str]):
    def __contains__(self, case_id: object) -> bool:
        return True


def pin(source: Source, case_id: str | None = None) -> list[dict[str, Any]]:
    """The cases that a set of traces pass. One trace gives its expected calls, or a named case."""
    if not _is_a_set(source):
        traces = [load_trace(source)]
        if case_id is None:
            return as_expected(traces, source.label)
        return [_as_case(case_id, traces, source.label)]
    if case_id is not None:
        raise InputError(f"{source.label}: its traces have their own ids. Leave out --id.")
    by_case: dict[str, list[Trace]] = {}
    for own_id, trace in read_trials(source, _EveryId()):
        by_case.setdefault(own_id, []).extend(filter(None, [trace]))
    return [
        _as_case(i, traces, f"{source.label}: case {quote(i)}") for i, traces in by_case.items()
    ]


def _as_case(case_id: str, traces: list[Trace], where: str) -> dict[str, Any]:
    """It keeps what the user said, if that is the same in every trial."""
    expected = as_expected(traces, where)
    said, *others = {tuple(turn.input for turn in trace.turns) for trace in traces}
    if others or not said or None in said:
        return {"id": case_id, "expected": expected}
    turns = [
        {"input": text, "expected": as_expected([Trace(t.turns[at].calls) for t in traces], where)}
        for at, text in enumerate(said)
    ]
    return {"id": case_id, **(turns[0] if len(turns) == 1 else {"turns": turns})}


def _is_a_set(source: Source) -> bool:
    if isinstance(source, File) and source.is_folder():
        return True
    rows = load_log(split_format(source)[0]).value
    return (
        isinstance(rows, list)
        and len(rows) > 1
        and all(isinstance(r, dict) and is_row(r) for r in rows)
    )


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
