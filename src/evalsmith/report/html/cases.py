"""The page's data on agent cases and prompt cases."""

from evalsmith.agent.results import AgentTrial, ToolCallResult, UnexpectedCall, Violation
from evalsmith.base.json_values import as_text
from evalsmith.base.results import score_text
from evalsmith.base.section import Gate
from evalsmith.cases.outcome import PASSING
from evalsmith.cases.results import CaseRow, CasesResult
from evalsmith.cases.trial import CaseDetail, TrialDetail
from evalsmith.prompts.results import OutputResult, PromptRow
from evalsmith.report.html.data import (
    MOST_ROWS,
    MOST_TABLE_ROWS,
    Data,
    TextBudget,
    blocks,
    excerpt,
    label,
    lines,
)
from evalsmith.report.html.trace import trace
from evalsmith.report.outline.cases import breakdowns, evidence, pass_rates, status
from evalsmith.text import printable


def cases(result: CasesResult, gates: list[Gate]) -> Data:
    """The counts come from the result, since a shortened one lists fewer cases."""
    budget, regressions, flaky = TextBudget(), set(result.regressions or ()), set(result.flaky)
    rows = result.worst_first()[:MOST_ROWS]
    details = result.details([r.id for r in rows if isinstance(r, PromptRow) or r.reasons()])
    listed = [
        {"regressed": row.id in regressions, "flaky": row.id in flaky}
        | _case(row, details.get(row.id), budget)
        for row in rows
    ]
    return {
        "summary": printable(result.summary),
        "cases": listed,
        "counts": {
            "regressions": result.total("regressions"),
            "failing": sum(n for state, n in result.statuses.items() if state not in PASSING),
            "improvements": result.total("improvements"),
            "flaky": result.total("flaky"),
            "all": result.cases,
        },
        "textsLeftOut": budget.refused,
        "figures": {title: score_text(rate) for title, rate in pass_rates(result).items()},
        "evidence": blocks(evidence(result)),
        "blocks": blocks(breakdowns(result, MOST_TABLE_ROWS)),
    }


def _case(row: CaseRow, detail: CaseDetail | None, budget: TextBudget) -> Data:
    data: Data = {
        "id": label(row.id),
        "status": row.status,
        "tone": status(row).tone,
        "tags": [label(tag) for tag in row.tags or ()],
        "failures": lines([*filter(None, [row.known_failure]), *row.reasons()]),
    }
    if isinstance(row, PromptRow):
        return data | _outputs(row, detail, budget)
    data["tally"] = row.outcome().history()
    trial = _first_failed(detail.trials) if detail else None
    if not isinstance(trial, AgentTrial) or trial.passed:
        return data
    broken: list[Violation] = [fault for fault in trial.faults if fault.step is None]
    checked = ToolCallResult.model_construct(
        passed=False,
        order="strict",
        score=0,
        summary="",
        steps=trial.steps,
        violations=broken,
        unexpected=[UnexpectedCall(index=f.index, tool=f.tool or "") for f in broken if f.index],
        calls=[call.tool for call in trial.calls],
        call_args=[call.args for call in trial.calls],
    )
    failure = None if budget.refused else trace(checked, TextBudget())
    return data | ({"trace": failure} if budget.admits(len(str(failure))) else {"cut": True})


def _outputs(row: PromptRow, detail: CaseDetail | None, budget: TextBudget) -> Data:
    data: Data = {
        "baseline": row.baseline and _output(row.baseline),
        "candidate": _output(row.candidate),
    }
    if row.judge:
        data["judge"] = lines([f"Judge: {row.judge.preferred}. {row.judge.reason}"])[0]
    if detail is None:
        return data
    shown = (_first_failed(trials or []) for trials in (detail.baseline, detail.trials))
    texts = [None if detail.input is None else as_text(detail.input)]
    texts += [trial.answer if trial else None for trial in shown]
    kept = [text if text is None else excerpt(text) for text in texts]
    fits = budget.admits(sum(len(text or "") for text in kept))
    return data | ({"texts": kept} if fits else {"cut": True})


def _output(output: OutputResult) -> Data:
    samples = {"samples": f"{output.passes} of {output.samples} passed"} if output.samples else {}
    return {"passed": output.passed, "failures": lines(output.failures), **samples}


def _first_failed(trials: list[TrialDetail]) -> TrialDetail | None:
    return min(trials, key=lambda trial: trial.passed, default=None)
