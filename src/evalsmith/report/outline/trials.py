"""What reports say of single trials: a trace as it was read, one case's trials, and their usage."""

import json
from collections.abc import Iterator

from evalsmith.cases.details import AgentTrial, CaseDetail, TraceDetail, TrialDetail
from evalsmith.cases.options import BUDGETS, figure_text
from evalsmith.cases.results import Usage
from evalsmith.report.outline.blocks import Block, Column, Row, Table, Text, name
from evalsmith.text import abridge

_MOST_TRIALS = 10
_TEXT_LENGTH = 2000
_RESULT_LENGTH = 300
# How much is shown on each side of a failing place.
_CONTEXT = 40


def _shown(value: object, width: int = _TEXT_LENGTH) -> str:
    return abridge(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str),
        width,
    )


def trace_blocks(trace: TraceDetail) -> list[Block]:
    columns = [Column("call"), Column("turn"), Column("tool", "name"), Column("", "word")]
    turns = {group: at for at, group in enumerate(dict.fromkeys(c.group for c in trace.calls), 1)}
    rows = [
        Row(
            [
                str(number),
                str(turns[call.group]),
                name(call.tool),
                Text("failed" if call.failed else "", "fail"),
            ],
            [
                _shown(call.args)
                if isinstance(call.args, dict)
                else f"no readable arguments: {_shown(call.args)}",
                *([f"result: {_shown(call.result, _RESULT_LENGTH)}"] if call.result else []),
            ],
        )
        for number, call in enumerate(trace.calls, 1)
    ]
    used = [f"{f} {figure_text(n)}" for f in BUDGETS if (n := getattr(trace, f)) is not None]
    return [
        *([Table("", columns, rows, keys=3)] if rows else []),
        *([Text(f"Answer: {_shown(trace.answer)}")] if trace.answer is not None else []),
        *([Text(f"Error: {_shown(trace.error)}", "fail")] if trace.error else []),
        *([Text(f"Usage: {', '.join(used)}")] if used else []),
    ]


def case_detail(case: CaseDetail) -> list[Block]:
    """Failing trials come first. One of the baseline's is shown: a passing one, if it has any."""
    blocks: list[Block] = [
        Text(f"Status: {case.status}" + (f" ({case.known_failure})" if case.known_failure else ""))
    ]
    if case.input is not None:
        blocks.append(Text(f"Input: {_shown(case.input)}"))
    numbered = sorted(enumerate(case.trials, 1), key=lambda entry: entry[1].passed)
    for number, trial in numbered[:_MOST_TRIALS]:
        blocks += _trial(f"Trial {number} of {len(numbered)}", trial)
    if len(numbered) > _MOST_TRIALS:
        blocks.append(Text(f"... and {len(numbered) - _MOST_TRIALS:,} more trials"))
    if not numbered:
        blocks.append(Text("Nothing was recorded for this case.", "fail"))
    if case.baseline:
        number, best = max(enumerate(case.baseline, 1), key=lambda entry: entry[1].passed)
        blocks += _trial(f"Baseline, trial {number} of {len(case.baseline)}", best)
    return blocks


def _trial(title: str, trial: TrialDetail) -> Iterator[Block]:
    yield Text("")
    yield Text(f"{title}: passed", "pass") if trial.passed else Text(f"{title}: failed", "fail")
    yield from (Text(f"- {failure}") for failure in trial.failures)
    if isinstance(trial, AgentTrial) and trial.parts_at is not None:
        yield Text(f"It parts from the baseline's passing trial at call {trial.parts_at + 1:,}.")
    answer = trial.answer or ""
    for place in trial.places:
        left, right = (
            answer[max(place.start - _CONTEXT, 0) : place.start],
            answer[place.end :][:_CONTEXT],
        )
        inside = abridge(answer[place.start : place.end], 2 * _CONTEXT)
        yield Text(f"At character {place.start + 1:,}: {left}[[{inside}]]{right}")
    yield from trace_blocks(trial)


def usage_table(usage: dict[str, Usage] | None) -> Table:
    rows = []
    for figure, used in (usage or {}).items():
        values = (used.median, used.max, used.baseline_median, used.baseline_max)
        rows.append(Row([figure, *(None if v is None else figure_text(v) for v in values)]))
    titles = ("median", "largest", "baseline median", "baseline largest")
    return Table("", [Column("per trial", "name"), *map(Column, titles)], rows)
