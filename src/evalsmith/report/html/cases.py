"""The page's data on agent cases and prompt cases."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import TYPE_CHECKING

from evalsmith.answers.results import AnswerRow
from evalsmith.base.results import score_text
from evalsmith.base.tags import tag_key
from evalsmith.cases.agents import AgentRow
from evalsmith.cases.details import AgentTrial, CaseDetail
from evalsmith.cases.outcome import PASSING
from evalsmith.cases.prompts import PromptRow
from evalsmith.cases.results import CaseRow, CasesResult, _causes
from evalsmith.compare.results import ComparisonResult
from evalsmith.report.html.data import (
    Content,
    Data,
    Limits,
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
from evalsmith.report.html.trials import TrialPages, alignment_data, input_data, reasons
from evalsmith.report.outline import gated_metrics
from evalsmith.report.outline.blocks import Table, Text, name, words
from evalsmith.report.outline.cases import (
    breakdowns,
    by_evidence,
    evidence,
    is_repeated,
    kind_tally,
    leading_tables,
    pass_rates,
    remarks,
    worst_reasons,
)
from evalsmith.report.outline.trials import group_of, status_text
from evalsmith.text import printable

if TYPE_CHECKING:
    from evalsmith.cases.comparison import ComparedCase

_REASON_LENGTH = 240
# A trial counts as this many items of a row's budget.
_ITEMS_PER_TRIAL = 10
_GROUPS = ("got worse", "failing", "flaky", "passing")


def cases(result: CasesResult, run: SectionContext) -> Content:
    key, most = f"{result.subject}-cases", run.limits.table_rows
    tags = tag_spellings(tag.tag for tag in result.tags or ())
    named = {example.id for finding in run.findings for example in finding.examples}
    ordered = result.worst_first()
    urgent = sorted(ordered, key=lambda row: row.id not in named)[: run.limits.rows]
    kept, flaky = {row.id for row in urgent}, set(result.flaky)
    opened, kinds = _bodies(result, urgent, run)
    rows = [_row(r, tags, r.id in flaky, kinds.get(r.id, ())) for r in ordered if r.id in kept]
    rates = pass_rates(result, gated_metrics(run.gates))
    blame = {"retrieved": link(key, show="generation"), "missed": link(key, show="retrieval")}
    data = {
        "kind": "cases",
        "summary": printable(result.summary),
        "figures": {title: score_text(rate) for title, rate in rates.items()},
        "evidence": blocks([*remarks(result), *evidence(result)]),
        "lead": blocks(by_evidence(result), blame)
        + _linked(leading_tables(result, most), key, rows),
        "list": {
            "key": key,
            "trial": result.trial,
            "hasBaseline": result.has_baseline,
            "rows": rows,
            "total": result.cases,
            "mixed": result.total("flaky"),
            "groups": _groups(result),
            "statuses": result.statuses,
            **opened,
        },
        "blocks": _linked(breakdowns(result, most), key, rows),
    }
    return Content(data, key, tags)


def _linked(tables: list[Table], key: str, rows: list[Data]) -> list[Data]:
    """A table of tags, tools, kinds or checks leads to the cases that have each."""
    linked = []
    for table in filter(lambda table: table.rows, tables):
        by = table.columns[0].title
        present = {value for row in rows for value in row.get(f"{by}s", ())}
        views = {name(value): link(key, **{"show": "all", by: value}) for value in present}
        linked += blocks([table], views)
    return linked


def _groups(result: CasesResult) -> list[Data]:
    """The counts come from the result, since a shortened one lists fewer cases."""
    totals: Counter[Text] = Counter()
    for status, number in result.statuses.items():
        totals[group_of(status)] += number
    present = sorted(+totals, key=lambda group: _GROUPS.index(group.text))
    return [{"name": group.text, "tone": group.tone, "total": totals[group]} for group in present]


def _row(row: CaseRow, tags: dict[str, str], is_mixed: bool, kinds: Iterable[str]) -> Data:
    outcome, why, status = row.outcome(), worst_reasons(row), status_text(row.status)
    spelt = (tags.get(tag_key(tag)) or label(tag) for tag in row.tags or () if tag.strip())
    causes = [*_causes(row), "fell"] if outcome.fell else _causes(row)
    if isinstance(row, AnswerRow) and row.cause:
        causes = [*causes, row.cause]
    data = {
        "id": label(row.id),
        "group": group_of(row.status).text,
        "shown": status.text,
        "tone": status.tone,
        "causes": [cause for cause in causes if cause not in (*_GROUPS, *PASSING)],
        "tags": list(dict.fromkeys(spelt)),
        "tools": list(map(label, row.failing_tools or ())) if isinstance(row, AgentRow) else None,
        "kinds": list(map(words, dict.fromkeys([*(row.failure_kinds or ()), *kinds]))),
        "checks": list(map(label, row.failed_checks or ())),
        "tally": kind_tally(row),
        "why": line(why[0], _REASON_LENGTH) if why and row.status not in PASSING else None,
        "others": max(len(why) - 1, 0),
        "history": is_repeated(row) and outcome.history(),
        "mixed": is_mixed,
    }
    return {key: value for key, value in data.items() if value}


def _bodies(
    result: CasesResult, urgent: list[CaseRow], run: SectionContext
) -> tuple[Data, dict[str, list[str]]]:
    """What the rows open to, and every kind of failure that their trials have."""
    by_id = {row.id: row for row in urgent}
    trials = accumulate(map(_trial_count, urgent), initial=0)
    ids = [i for i, read in zip(by_id, trials, strict=False) if read < run.limits.opened_trials]

    def agrees(detail: CaseDetail) -> bool:
        return sum(t.passed for t in detail.trials) == by_id[detail.id].outcome().now.passes

    details, lacking = read_again(result, ids, agrees)

    def body(row: CaseRow, budget: RowBudget) -> Data:
        return _notes(row) | (_case(details[row.id], budget) if details else _merged(row, budget))

    opened = ((row_id, by_id[row_id]) for row_id in details or by_id)
    kinds = {i: [kind for t in case.trials for kind in t.kinds] for i, case in details.items()}
    return bodies(opened, body, run.limits.characters) | {"lacking": lacking}, kinds


def _trial_count(row: CaseRow) -> int:
    outcome = row.outcome()
    return outcome.now.trials + (outcome.before.trials if outcome.before else 0)


def _notes(row: CaseRow) -> Data:
    notes = [f"Known failure: {row.known_failure}"] if row.known_failure else []
    if isinstance(row, AnswerRow) and row.cause:
        notes.append(f"Cause: {row.cause}.")
    if row.relabelled:
        notes.append("Its checks were edited. The baseline did better by its own, so those count.")
    if row.new:
        notes.append("It is new, or has another input, so it has no baseline.")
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
    most, baseline = budget.items // _ITEMS_PER_TRIAL, case.baseline or []
    now, before = case.telling[:most], case.baseline_telling[:most]
    pages = TrialPages([*(case.trials[at] for at in now), *(baseline[at] for at in before)], budget)
    side = pages.side(case.trials, now, case)
    for data, at in zip(side["trials"], now, strict=True):
        if isinstance(trial := case.trials[at], AgentTrial):
            # Harmless calls are left to the list of all that it did.
            rows = [row for row in trial.alignment if row.step is not None or row.passed is False]
            data["trace"] = alignment_data(rows, dict(enumerate(trial.calls)), budget)
            data["failures"] = reasons(trial.other_failures, budget.items)
    # The input of a case with turns is what the user says, which its trials show.
    first = case.trials[now[0]].conversation if now else None
    asked = [said.text for said in first or () if said.role == "user"]
    return {
        "input": None if case.input in (None, "", asked) else input_data(case.input, budget),
        "now": side,
        "baseline": None if case.baseline is None else pages.side(baseline, before, case),
    }


def case_grid(result: ComparisonResult, limits: Limits) -> Data | None:
    """Each case's score under each config. Those on which the configs differ most come first."""
    tables = [config.per_query for config in result.configs if config.per_query]
    if not tables:
        return None
    by_case = zip(*(table.scores[result.metric].tolist() for table in tables), strict=True)
    rows = sorted(zip(tables[0].ids, by_case, strict=True), key=lambda r: min(r[1]) - max(r[1]))
    rows = rows[: min(limits.rows, limits.scores // len(tables))]
    opened = [case_id for case_id, _ in rows[: limits.opened_queries // len(tables) + 1]]
    details, lacking = read_again(result, opened, lambda _: True)
    return {
        "key": "compared-cases",
        "total": len(tables[0]),
        "configs": [label(config.name) for config in result.configs],
        "ids": [label(case_id) for case_id, _ in rows],
        "shares": list(zip(*(shares for _, shares in rows), strict=True)),
        "lacking": lacking,
        **bodies(details.items(), _compared, limits.characters),
    }


def _compared(case: "ComparedCase", budget: RowBudget) -> Data:
    sides = case.configs.values()
    pages = TrialPages([side.trials[at] for side in sides for at in side.telling[:1]], budget)
    return {
        "input": None if case.input in (None, "") else input_data(case.input, budget),
        "sides": [pages.side(side.trials, side.telling[:1], side) for side in sides],
    }
