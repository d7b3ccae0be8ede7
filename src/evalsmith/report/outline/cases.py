"""What reports say of a set of agent cases or prompt cases, and of one trace."""

from evalsmith.base.results import score_text
from evalsmith.base.section import Tone
from evalsmith.calls.results import Step
from evalsmith.cases.agents import AgentCasesResult
from evalsmith.cases.outcome import PASSING, URGENCY, Status
from evalsmith.cases.prompts import RegressionResult
from evalsmith.cases.results import CasesResult
from evalsmith.cases.single_trace import ToolCallResult
from evalsmith.report.outline.blocks import (
    Block,
    Column,
    Row,
    Table,
    Text,
    details,
    id_list,
    name,
    verdict,
)
from evalsmith.report.outline.trials import usage_table

_MERGED = "These are the reasons of all {trial}s. To see each by itself, run: evalsmith explain ID"


def status_tone(status: Status) -> Tone:
    if status in PASSING:
        return "pass"
    return "fail" if URGENCY[status] <= URGENCY["failed"] else "warn"


def cases(result: CasesResult, gated: list[str], most: int) -> list[Block]:
    failing = [row for row in result.worst_first() if row.status not in PASSING][:most]
    outcomes = [row.outcome() for row in failing]
    repeated = any(max(o.now.trials, o.before.trials if o.before else 0) > 1 for o in outcomes)
    rows = [
        Row(
            [
                Text(row.status, status_tone(row.status)),
                name(row.id),
                outcome.history() if repeated else None,
            ],
            details([*filter(None, [row.known_failure]), *row.reasons()]),
        )
        for row, outcome in zip(failing, outcomes, strict=True)
    ]
    columns = [Column("status", "word"), Column("case", "name"), Column(f"{result.trial}s", "word")]
    total = sum(number for state, number in result.statuses.items() if state not in PASSING)
    rates = pass_rates(result)
    return [
        Text(result.summary),
        Table("Failing cases", columns, rows, total, keys=2),
        *([Text(_MERGED.format(trial=result.trial))] if repeated else []),
        *evidence(result),
        *_ids(result, most),
        Table("", list(map(Column, rates)), [Row(list(map(score_text, rates.values())))], keys=0),
        check_table(result, most),
        *breakdowns(result, most),
    ]


def evidence(result: CasesResult) -> list[Text]:
    """Whether the cases moved by more than chance, and what that means for the run."""
    texts, change = [], result.pass_rate_change
    fell = result.total("regressions") or (change and change.delta.mean < 0)
    if fell or result.total("improvements") or (change and change.delta.mean):
        rule = "Only a conclusive loss" if result.fail_on == "conclusive" else "Any regression"
        texts.append(Text(result.trend() + (f" {rule} fails the run." if fell else "")))
    if result.trials_needed and (result.fail_on == "conclusive" or result.total("flaky")):
        advice = (
            f"These {result.trial}s are too few to tell one broken case from a flaky one. "
            f"{result.trials_needed} a case, on both sides, would do."
        )
        texts.append(Text(advice))
    if isinstance(result, RegressionResult) and (judge := result.judge):
        opinion = (
            f"Judge {name(judge.model)}, not part of the verdict: candidate {judge.candidate:,}, "
            f"baseline {judge.baseline:,}, tie {judge.tie:,} (the two orders disagreed in "
            f"{judge.disagreed:,}; unreadable in {judge.unreadable:,})."
        )
        texts.append(Text(opinion))
    return texts


def _ids(result: CasesResult, most: int) -> list[Text]:
    fixed = [row.id for row in result.per_case if row.status == "fixed"]
    flaky = "Flaky, on either side" if result.has_baseline else "Flaky"
    return [
        *id_list(
            "Known failures that pass again", fixed, result.number("fixed") - len(fixed), most
        ),
        *id_list("Improved", result.improvements or [], result.left_out("improvements"), most),
        *id_list(flaky, result.flaky, result.left_out("flaky"), most),
    ]


def _shown_rates(rates: dict[str, float], baseline: float | None) -> dict[str, float]:
    """The pass rate, the baseline's, and pass^k for the first few k and the last."""
    main, *others = rates
    return {
        "pass rate": rates[main],
        **({} if baseline is None else {"baseline": baseline}),
        **{metric: rates[metric] for metric in others[1:7] + others[7:][-1:]},
    }


def pass_rates(result: CasesResult) -> dict[str, float]:
    return _shown_rates(result.rates(), result.baseline_pass_rate)


def check_table(result: CasesResult, most: int) -> Table:
    rows = []
    for check in sorted(result.checks or (), key=lambda check: check.pass_rate)[:most]:
        scores = (check.mean_score, check.baseline_mean_score)
        rates = (check.pass_rate, check.baseline_pass_rate, *scores)
        figures = (None if rate is None else score_text(rate) for rate in rates)
        rows.append(Row([name(check.name), f"{check.cases:,}", *figures]))
    titles = ("cases", "pass rate", "baseline", "mean score", "baseline's mean")
    return Table("", [Column("check", "name"), *map(Column, titles)], rows, result.total("checks"))


def breakdowns(result: CasesResult, most: int) -> list[Table]:
    if not isinstance(result, AgentCasesResult):
        return [usage_table(result.usage), _tag_table(result, most)]
    kinds = {kind.replace("_", " "): times for kind, times in result.failures_by_kind.items()}
    return [
        usage_table(result.usage),
        _counts("kind", kinds, 0, most),
        _counts("tool", result.failures_by_tool, result.left_out("failuresByTool"), most),
        _tag_table(result, most),
    ]


def _counts(by: str, counts: dict[str, int], left_out: int, most: int) -> Table:
    commonest = sorted(counts.items(), key=lambda item: -item[1])[:most]
    rows = [Row([name(key), f"{times:,}"]) for key, times in commonest]
    columns = [Column(by, "name"), Column("failures")]
    return Table(f"Failures by {by}", columns, rows, len(counts) + left_out)


def _tag_table(result: CasesResult, most: int) -> Table:
    tags = sorted(result.tags or (), key=lambda tag: [*tag.rates().values()])
    rates = [_shown_rates(tag.rates(), tag.baseline_pass_rate) for tag in tags[:most]]
    titles = list(rates[0] if rates else ())
    rows = [
        Row([name(tag.tag), f"{tag.cases:,}", *(score_text(own.get(title)) for title in titles)])
        for tag, own in zip(tags, rates, strict=False)
    ]
    columns = [Column("tag", "name"), *map(Column, ("cases", *titles))]
    return Table("Pass rate by tag, worst first", columns, rows, result.total("tags"))


def trace_scores(result: ToolCallResult) -> dict[str, str]:
    known = {"score": result.score, "precision": result.precision, "F1": result.f1}
    return {label: score_text(value) for label, value in known.items() if value is not None}


def trace(result: ToolCallResult, gated: list[str], most: int) -> list[Block]:
    steps = sorted(
        enumerate(result.steps),
        key=lambda numbered: (numbered[1].passed, bool(numbered[1].displaced)),
    )
    rows = [
        Row(
            [
                Text("moved", "warn") if step.displaced else verdict(step.passed),
                str(result.step_number(index)),
                name(step.expected),
                _call_of(step),
            ],
            [] if step.displaced else details(step.reasons),
        )
        for index, step in steps[:most]
    ]
    columns = [Column("status", "word"), Column("step"), Column("expected", "name"), Column("call")]
    figures = ", ".join(f"{label} {value}" for label, value in trace_scores(result).items())
    unexpected = [f"{call.index + 1}: {call.tool}" for call in result.unexpected]
    allowed = all(fault.kind != "extra_call" for fault in result.listed_faults())
    extras = id_list("Unexpected calls", unexpected, result.left_out("unexpected"), most)
    return [
        Text(result.summary),
        Text(f"Order {result.order}: {figures}."),
        _violations(result, most),
        Table("", columns, rows, result.total("steps"), keys=3),
        *(extras if allowed and result.passed else []),
        usage_table(result.usage),
    ]


def _call_of(step: Step) -> str:
    call = step.nearest_index if step.displaced else step.matched_index
    return str(call + 1) if call is not None else "skipped" if step.optional else "-"


def _violations(result: ToolCallResult, most: int) -> Table:
    # A forbidden tool must not be lost behind a long run of extra calls.
    own = [fault for fault in result.faults or () if fault.step is None]
    violations = sorted(
        own if result.faults else result.violations, key=lambda broken: broken.kind == "extra_call"
    )
    rows = [
        Row([Text(broken.kind.replace("_", " "), "fail")], details([broken.message]))
        for broken in violations[:most]
    ]
    total = len(violations) + result.left_out("faults" if result.faults else "violations")
    return Table("", [Column("broken rule", "word")], rows, total)
