"""What reports say of single trials: a trace as it was read, one case's trials, and their usage."""

import json
from collections.abc import Iterator
from itertools import groupby, pairwise

from evalsmith.base.results import score_text
from evalsmith.cases.details import (
    AgentTrial,
    CallDetail,
    CaseDetail,
    GradeDetail,
    Said,
    TraceDetail,
    TrialDetail,
)
from evalsmith.cases.options import BUDGETS, figure_text
from evalsmith.cases.outcome import PASSING, WORSE
from evalsmith.cases.results import Usage
from evalsmith.report.outline.blocks import Block, Column, Row, Table, Text, details, name, shown
from evalsmith.text import abridge

_MOST_TRIALS = 10
_TEXT_LENGTH = 2000
_BRIEF_LENGTH = 300
# How much is shown on each side of a failing place.
_CONTEXT = 40
_MOST_PLACES = 5
# What a status adds to the name of its group.
_QUALIFIERS = {
    "forbidden": "forbidden call",
    "still failing": "as before",
    "known failure": "known",
    "fixed": "fixed",
    "improved": "improved",
}


def group_of(status: str) -> Text:
    """JSON has many statuses, and people get four groups of them."""
    if status in PASSING:
        return Text("passing", "pass")
    if status in WORSE:
        return Text("got worse", "fail")
    return Text("flaky", "warn") if status == "flaky" else Text("failing", "fail")


def status_text(status: str) -> Text:
    group, tone = group_of(status)
    label = f"{group} ({_QUALIFIERS[status]})" if status in _QUALIFIERS else group
    return Text(label, "warn" if status in ("still failing", "known failure") else tone)


def _shown(value: object, width: int = _TEXT_LENGTH) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return abridge(text, width)


def talk(trial: TrialDetail) -> dict[int, list[Said]]:
    """What was said before each call, by the call's index, apart from the final answer."""
    said = list(trial.conversation or ())
    if said and said[-1].role != "user" and said[-1].text == trial.answer:
        said.pop()
    return {at: list(own) for at, own in groupby(said, lambda message: message.before_call)}


def trace_blocks(trace: TraceDetail) -> list[Block]:
    """The calls, in a table for each stretch between two things that were said."""
    blocks: list[Block] = []
    said = talk(trace) if isinstance(trace, TrialDetail) else {}
    rounds = {group: at for at, group in enumerate(dict.fromkeys(c.group for c in trace.calls), 1)}
    columns = [Column("call"), Column("reply"), Column("tool", "name"), Column("", "word")]
    for start, end in pairwise([*sorted({0, *said}), len(trace.calls)]):
        blocks += (Text(f"{m.role.capitalize()}: {_shown(m.text)}") for m in said.get(start, ()))
        calls = enumerate(trace.calls[start:end], start + 1)
        rows = [_call_row(number, rounds[call.group], call) for number, call in calls]
        blocks.append(Table("", columns, rows, keys=3))
    return shown([*blocks, *_ending(trace, _TEXT_LENGTH)])


def _call_row(number: int, round_number: int, call: CallDetail) -> Row:
    problem = "" if isinstance(call.args, dict) else "no readable arguments: "
    result = [f"result: {_shown(call.result, _BRIEF_LENGTH)}"] if call.result else []
    ended = Text("failed" if call.failed else "", "fail")
    cells = (str(number), str(round_number), name(call.tool), ended)
    return Row(cells, [problem + _shown(call.args), *result])


def _ending(trace: TraceDetail, width: int) -> Iterator[Text]:
    if trace.answer is not None:
        yield Text(f"Answer: {_shown(trace.answer, width)}")
    if isinstance(trace, TrialDetail) and trace.cut_off:
        yield Text("The reply was cut off at its token limit.", "warn")
    if isinstance(trace, TrialDetail) and trace.state is not None:
        yield Text(f"State: {_shown(trace.state, width)}")
    if trace.lost_calls:
        yield Text(f"The trace leaves calls out: {trace.lost_calls}.", "warn")
    if trace.error:
        yield Text(f"Error: {_shown(trace.error, width)}", "fail")
    if used := [f"{f} {figure_text(n)}" for f in BUDGETS if (n := getattr(trace, f)) is not None]:
        yield Text(f"Usage: {', '.join(used)}")


def case_detail(case: CaseDetail, verbose: bool) -> list[Block]:
    """The most telling trials come first, and one of the baseline's last. In brief, one of each."""
    status, tone = status_text(case.status)
    known = f": {case.known_failure}" if case.known_failure else ""
    passes = sum(trial.passed for trial in case.trials)
    counted = f"; {passes:,} of {len(case.trials):,} trials pass" if len(case.trials) > 1 else ""
    blocks: list[Block] = [Text(f"Status: {status}{known}{counted}", tone)]
    if case.input is not None:
        width = _TEXT_LENGTH if verbose else _BRIEF_LENGTH
        blocks.append(Text(f"Input: {_shown(case.input, width)}"))
    for at in case.telling[: _MOST_TRIALS if verbose else 1]:
        blocks += _trial(f"Trial {at + 1} of {len(case.trials)}", case.trials[at], verbose)
    if verbose and len(case.trials) > _MOST_TRIALS:
        blocks.append(Text(f"... and {len(case.trials) - _MOST_TRIALS:,} more trials"))
    if not case.trials:
        blocks.append(Text("Nothing was recorded for this case.", "fail"))
    if case.baseline:
        at = case.baseline_telling[0]
        title = f"Baseline, trial {at + 1} of {len(case.baseline)}"
        blocks += _trial(title, case.baseline[at], verbose)
    return blocks


def compared_case(given: object, configs: dict[str, CaseDetail], verbose: bool) -> list[Block]:
    """Each config's most telling trial."""
    blocks: list[Block] = [] if given is None else [Text(f"Input: {_shown(given, _BRIEF_LENGTH)}")]
    for config, case in configs.items():
        passes = f"{sum(trial.passed for trial in case.trials):,} of {len(case.trials):,} pass"
        for at in case.telling[:1]:
            title = f"{name(config)} ({passes}), trial {at + 1}"
            blocks += _trial(title, case.trials[at], verbose)
    return blocks


def grade_name(grade: GradeDetail) -> str:
    return grade.check if grade.turn is None else f"turn {grade.turn + 1}: {grade.check}"


def _trial(title: str, trial: TrialDetail, verbose: bool) -> Iterator[Block]:
    yield Text("")
    yield Text(f"{title}: passed", "pass") if trial.passed else Text(f"{title}: failed", "fail")
    yield from (
        Text(f"- {why}") for why in (trial.failures if verbose else details(trial.failures))
    )
    for grade in trial.grades:
        if grade.score is not None:
            why = f": {grade.reason}" if grade.passed and grade.reason else ""
            yield Text(f"Scored {score_text(grade.score)} ({grade_name(grade)}){why}")
    if isinstance(trial, AgentTrial) and trial.parts_at is not None:
        yield Text(f"It parts from the baseline's passing trial at call {trial.parts_at + 1:,}.")
    answer = trial.answer or ""
    for place in trial.places[: None if verbose else _MOST_PLACES]:
        left = answer[max(place.start - _CONTEXT, 0) : place.start]
        inside = abridge(answer[place.start : place.end], 2 * _CONTEXT)
        right = answer[place.end : place.end + _CONTEXT]
        yield Text(f"At character {place.start + 1:,}: {left}[[{inside}]]{right}")
    yield from trace_blocks(trial) if verbose else _in_brief(trial)


def _in_brief(trial: TrialDetail) -> Iterator[Text]:
    """The tools by name, and the last few things that the user asked."""
    asked = [said for said in trial.conversation or () if said.role == "user"]
    for said in asked[-3:] if len(asked) > 1 else ():
        yield Text(f"User, turn {said.turn + 1}: {_shown(said.text, _BRIEF_LENGTH // 2)}")
    if trial.calls:
        yield Text(f"Calls: {_shown(', '.join(call.tool for call in trial.calls), _BRIEF_LENGTH)}")
    yield from _ending(trial, _BRIEF_LENGTH)


def usage_table(usage: dict[str, Usage] | None) -> Table:
    rows = []
    for figure, used in (usage or {}).items():
        values = (used.median, used.max, used.baseline_median, used.baseline_max)
        rows.append(Row([figure, *(None if v is None else figure_text(v) for v in values)]))
    titles = ("median", "largest", "baseline median", "baseline largest")
    return Table("", [Column("per trial", "name"), *map(Column, titles)], rows)
