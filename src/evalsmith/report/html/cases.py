"""The page's data on agent cases and prompt cases."""

from collections.abc import Iterator
from itertools import accumulate

from evalsmith.base.results import score_text
from evalsmith.base.tags import tag_key
from evalsmith.cases.agents import AgentCasesResult, AgentRow
from evalsmith.cases.details import AgentTrial, CaseDetail, TrialDetail
from evalsmith.cases.outcome import PASSING, URGENCY, Status
from evalsmith.cases.prompts import PromptRow
from evalsmith.cases.results import CaseRow, CasesResult
from evalsmith.report.html.data import (
    Content,
    Data,
    RowBudget,
    SectionContext,
    blocks,
    bodies,
    label,
    line,
    link,
    read_again,
    tag_spellings,
)
from evalsmith.report.html.trials import alignment_data, input_data, reasons, trial_data
from evalsmith.report.outline.blocks import name
from evalsmith.report.outline.cases import (
    breakdowns,
    check_table,
    evidence,
    pass_rates,
    status_tone,
)
from evalsmith.text import printable

_REASON_LENGTH = 240
# A trial counts as this many items of a row's budget.
_ITEMS_PER_TRIAL = 10
# What each status says of the cases that have it.
_MEANINGS: dict[Status, str] = {
    "forbidden": "They called a forbidden tool.",
    "broken": "They fell further than chance explains.",
    "regressed": "They passed on the baseline and fail now, perhaps by chance.",
    "stopped passing": "They were flaky on the baseline, and no {trial} passes now.",
    "worse": "They failed on the baseline too, but more or other checks fail now.",
    "failed": "They fail, and the baseline has no result for them.",
    "flaky": "They pass only some {trial}s, and are new or failed on the baseline too.",
    "still failing": "They fail on the baseline too.",
    "known failure": "They are marked as known failures.",
    "fixed": "They are marked as known failures, but pass again.",
    "improved": "They failed on the baseline and pass now.",
}


def cases(result: CasesResult, run: SectionContext) -> Content:
    key, most = f"{result.subject}-cases", run.limits.table_rows
    tags = tag_spellings(tag.tag for tag in result.tags or ())
    named = {example.id for finding in run.findings for example in finding.examples}
    ordered = result.worst_first()
    urgent = sorted(ordered, key=lambda row: row.id not in named)[: run.limits.rows]
    kept, flaky = {row.id for row in urgent}, set(result.flaky)
    tools = result.failures_by_tool if isinstance(result, AgentCasesResult) else {}
    links = {
        "tag": {name(t.tag): link(key, show="all", tag=label(t.tag)) for t in result.tags or ()},
        "tool": {name(tool): link(key, show="all", tool=label(tool)) for tool in tools},
    }
    data = {
        "kind": "cases",
        "summary": printable(result.summary),
        "figures": {title: score_text(rate) for title, rate in pass_rates(result).items()},
        "evidence": blocks(evidence(result)),
        "list": {
            "key": key,
            "trial": result.trial,
            "hasBaseline": result.has_baseline,
            "rows": [_row(row, tags, row.id in flaky) for row in ordered if row.id in kept],
            "total": result.cases,
            "mixed": result.total("flaky"),
            "statuses": list(_statuses(result)),
            **_bodies(result, urgent, run),
        },
        "blocks": [
            block
            for table in [check_table(result, most), *breakdowns(result, most)]
            for block in blocks([table], links.get(table.columns[0].title, {}))
        ],
    }
    return Content(data, key, tags)


def _statuses(result: CasesResult) -> Iterator[Data]:
    """The counts come from the result, since a shortened one lists fewer cases."""
    present: list[Status] = sorted(result.statuses, key=URGENCY.__getitem__)
    for status in filter(result.number, present):
        meaning = _MEANINGS.get(status, "").format(trial=result.trial)
        yield {
            "name": status,
            "tone": status_tone(status),
            "total": result.number(status),
            "meaning": meaning if result.has_baseline or status != "failed" else "",
        }


def _row(row: CaseRow, tags: dict[str, str], is_mixed: bool) -> Data:
    outcome, why = row.outcome(), row.reasons()
    is_repeated = max(outcome.now.trials, outcome.before.trials if outcome.before else 0) > 1
    spelt = (tags.get(tag_key(tag)) or label(tag) for tag in row.tags or () if tag.strip())
    data = {
        "id": label(row.id),
        "status": row.status,
        "tags": list(dict.fromkeys(spelt)),
        "tools": list(map(label, row.failing_tools or ())) if isinstance(row, AgentRow) else None,
        "why": line(why[0], _REASON_LENGTH) if why and row.status not in PASSING else None,
        "others": max(len(why) - 1, 0),
        "history": is_repeated and outcome.history(),
        "fell": outcome.fell,
        "mixed": is_mixed,
    }
    return {key: value for key, value in data.items() if value}


def _bodies(result: CasesResult, urgent: list[CaseRow], run: SectionContext) -> Data:
    by_id = {row.id: row for row in urgent}
    trials = accumulate(map(_trial_count, urgent), initial=0)
    ids = [i for i, read in zip(by_id, trials, strict=False) if read < run.limits.opened_trials]

    def agrees(detail: CaseDetail) -> bool:
        return sum(t.passed for t in detail.trials) == by_id[detail.id].outcome().now.passes

    details, lacking = read_again(result, ids, agrees)

    def body(row: CaseRow, budget: RowBudget) -> Data:
        return _notes(row) | (_case(details[row.id], budget) if details else _merged(row, budget))

    opened = ((row_id, by_id[row_id]) for row_id in details or by_id)
    return bodies(opened, body, run.limits.characters) | {"lacking": lacking}


def _trial_count(row: CaseRow) -> int:
    outcome = row.outcome()
    return outcome.now.trials + (outcome.before.trials if outcome.before else 0)


def _notes(row: CaseRow) -> Data:
    notes = [f"Known failure: {row.known_failure}"] if row.known_failure else []
    if isinstance(row, PromptRow) and row.judge:
        notes.append(f"Judge: {row.judge.preferred}. {row.judge.reason}")
    return {"notes": list(map(line, notes))} if notes else {}


def _merged(row: CaseRow, budget: RowBudget) -> Data:
    """Without the trials, the result still has the reasons of them all."""
    before = row.baseline.failures if isinstance(row, PromptRow) and row.baseline else []
    return {
        "reasons": reasons(row.reasons(), budget.items),
        "before": reasons(before, budget.items),
    }


def _case(case: CaseDetail, budget: RowBudget) -> Data:
    """Each side keeps its most telling trials."""
    most = budget.items // _ITEMS_PER_TRIAL
    now = {at: case.trials[at] for at in case.telling[:most]}
    before = {at: (case.baseline or [])[at] for at in case.baseline_telling[:most]}

    def side(own: dict[int, TrialDetail], other: dict[int, TrialDetail], total: int) -> Data:
        beside, trials = next(iter(other.values()), None), []
        for at, trial in own.items():
            trials.append({"number": at + 1, **trial_data(trial, case, beside, budget)})
            if isinstance(trial, AgentTrial) and own is now:
                # Harmless calls are left to the list of all that it did.
                rows = [r for r in trial.alignment if r.step is not None or r.passed is False]
                calls = dict(enumerate(trial.calls))
                trials[-1]["trace"] = alignment_data(rows, trial.other_failures, calls, budget)
        return {"trials": trials, "total": total}

    return {
        "input": None if case.input in (None, "") else input_data(case.input, budget),
        "now": side(now, before, len(case.trials)),
        "baseline": None if case.baseline is None else side(before, now, len(case.baseline)),
    }
