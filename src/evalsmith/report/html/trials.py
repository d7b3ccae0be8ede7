"""The page's data on one trial: its calls, its answer, and what it used."""

from collections.abc import Iterator, Mapping
from typing import Any

from evalsmith.calls.results import AgentTrial
from evalsmith.cases.trial import BUDGETS, CallDetail, TrialDetail, figure_text
from evalsmith.report.html.data import Data, line
from evalsmith.report.html.texts import Room
from evalsmith.report.html.values import value_text
from evalsmith.text import shared_start

ARGUMENT_SHARE = 0.2
_RESULT_SHARE = 0.04


def trial_data(
    trial: TrialDetail, budgets: Mapping[str, float], other: TrialDetail | None, room: Room
) -> Data:
    """`other` is the trial that this one is first shown beside."""
    faults = trial.faults if isinstance(trial, AgentTrial) else []
    blamed = {fault.index: fault.kind.replace("_", " ") for fault in reversed(faults)}
    kept = sorted(range(len(trial.calls)), key=lambda at: at not in blamed)[: room.items]
    data = {
        "passed": trial.passed,
        "failures": reasons(trial.failures, room.items),
        "calls": [
            {"number": at + 1, "fault": blamed.get(at), **call_data(trial.calls[at], room)}
            for at in sorted(kept)
        ],
        "moreCalls": len(trial.calls) - len(kept),
        "answer": _answer(trial, other, room),
        "error": trial.error and room.text(trial.error, ARGUMENT_SHARE),
        "usage": list(_usage(trial, budgets)),
    }
    return {key: value for key, value in data.items() if value}


def reasons(lines: list[str], most: int) -> list[str]:
    rest = len(lines) - most
    return [*map(line, lines[:most]), *[f"and {rest:,} more"] * (rest > 0)]


def arguments_of(call: CallDetail) -> dict[str, Any]:
    if call.args is None or isinstance(call.args, dict):
        return call.args or {}
    return {"(not an object)": call.args}


def call_data(call: CallDetail, room: Room) -> Data:
    given = arguments_of(call)
    return {
        "tool": line(call.tool),
        "args": [
            (line(str(key)), room.text(value_text(given[key]), ARGUMENT_SHARE))
            for key in list(given)[: room.items]
        ],
        "moreArgs": max(len(given) - room.items, 0),
        "result": call.result and room.text(call.result, _RESULT_SHARE),
        "failed": call.failed,
    }


def _answer(trial: TrialDetail, other: TrialDetail | None, room: Room) -> Data | None:
    if trial.answer is None:
        return None
    is_cut = len(trial.answer) > room.width
    parting = [shared_start(trial.answer, other.answer or "")] if other and is_cut else []
    return room.marked(trial.answer, [(p.start, p.end) for p in trial.places], around=parting)


def _usage(trial: TrialDetail, budgets: Mapping[str, float]) -> Iterator[Data]:
    for figure in BUDGETS:
        used, limit = getattr(trial, figure), budgets.get(figure)
        if used is not None or limit is not None:
            yield {
                "name": figure,
                "used": "not recorded" if used is None else figure_text(used),
                "budget": None if limit is None else figure_text(limit),
                "over": not trial.passed and limit is not None and (used is None or used > limit),
            }
