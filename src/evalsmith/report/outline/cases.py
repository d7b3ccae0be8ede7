"""What reports say of a set of agent cases or prompt cases, and of one trace."""

from collections import Counter
from collections.abc import Collection

from evalsmith.answers.results import AnswersResult
from evalsmith.base.results import round_difference, score_text
from evalsmith.calls.results import Step
from evalsmith.cases.agents import AgentCasesResult
from evalsmith.cases.labels import LabelScores
from evalsmith.cases.outcome import PASSING
from evalsmith.cases.prompts import RegressionResult
from evalsmith.cases.results import CaseRow, CasesResult, TagRates
from evalsmith.cases.single_trace import ToolCallResult
from evalsmith.report.outline.blocks import (
    MORE,
    Block,
    Column,
    Row,
    Table,
    Text,
    details,
    id_list,
    name,
    verdict,
    words,
)
from evalsmith.report.outline.trials import status_text, usage_table
from evalsmith.suite.agreement import Agreement
from evalsmith.text import count

_MERGED = "These are the reasons of all {trial}s. To see each by itself, run: evalsmith explain ID"
# In a table of fewer rows than this, each case gives only its first reasons.
_LONG_TABLE, _FIRST_REASONS = 10, 2
_MATRIX_CLASSES = 12


def cases(result: CasesResult, gated: list[str], most: int) -> list[Block]:
    """It leads with the cases that do not pass, and with the rates that are gated or named."""
    failing = result.failing()[:most]
    repeated = any(is_repeated(row) for row in failing)
    rows = [
        Row(
            [status_text(row.status), name(row.id), row.outcome().history() if repeated else None],
            _why(row, most if most >= _LONG_TABLE else _FIRST_REASONS),
        )
        for row in failing
    ]
    columns = [Column("status", "word"), Column("case", "name"), Column(f"{result.trial}s", "word")]
    total = sum(number for state, number in result.statuses.items() if state not in PASSING)
    leading, others = pass_rates(result, gated), pass_rates(result, result.rates())
    return [
        Text(result.summary),
        Text(_figures(leading)),
        *remarks(result),
        *by_evidence(result),
        Table("", columns, rows, total, keys=2),
        *leading_tables(result, most),
        MORE,
        *([Text(_MERGED.format(trial=result.trial))] if repeated else []),
        *([Text(_figures(others))] if others != leading else []),
        *evidence(result),
        *_ids(result, most),
        *breakdowns(result, most),
    ]


def is_repeated(row: CaseRow) -> bool:
    outcome = row.outcome()
    return max(outcome.now.trials, outcome.before.trials if outcome.before else 0) > 1


def _why(row: CaseRow, most: int) -> list[str]:
    first = filter(None, [row.known_failure, kind_tally(row)])
    return details([*first, *worst_reasons(row)], min(most, _LONG_TABLE // 2))


def worst_reasons(row: CaseRow) -> list[str]:
    """Why it fails, with what the baseline did not fail first."""
    return list(dict.fromkeys([*(row.worse_checks or ()), *row.reasons()]))


def kind_tally(row: CaseRow) -> str | None:
    """As in "3 wrong arguments, 1 over budget", for a case whose trials fail in several ways."""
    kinds = sorted((row.failure_kinds or {}).items(), key=lambda item: -item[1])
    return ", ".join(f"{n:,} {words(kind)}" for kind, n in kinds) if len(kinds) > 1 else None


def _figures(rates: dict[str, float]) -> str:
    return (
        f"{', '.join(f'{title} {score_text(rate)}' for title, rate in rates.items())}.".capitalize()
    )


def remarks(result: CasesResult) -> list[Text]:
    """What a reader must know to weigh the figures."""
    compared = result.coverage().compared
    if result.reached is None or result.reached == compared:
        return []
    return [Text(f"The change reached {result.reached:,} of {count(compared, 'case')}.")]


def by_evidence(result: CasesResult) -> list[Table]:
    """For a pipeline's answers: retrieval against generation."""
    if not isinstance(result, AnswersResult):
        return []
    table = result.by_evidence
    sides = [("retrieved", table.retrieved, "generation"), ("missed", table.missed, "retrieval")]
    if table.unanswerable.passed or table.unanswerable.failed:
        sides.append(("none exists", table.unanswerable, "generation"))
    rows = [Row([side, f"{n.passed:,}", f"{n.failed:,}", cause]) for side, n, cause in sides]
    numbers = map(Column, ("answer passes", "answer fails"))
    return [Table("", [Column("evidence", "word"), *numbers, Column("to blame", "word")], rows)]


def leading_tables(result: CasesResult, most: int) -> list[Table]:
    return [_check_table(result, most), *(_confusion(each, most) for each in result.labels or ())]


def _confusion(scores: LabelScores, most: int) -> Table:
    """With too many classes for a matrix, the worst are listed with what they were taken for."""
    is_matrix = len(scores.classes) <= min(most, _MATRIX_CLASSES)
    labels = [each.label for each in scores.classes] if is_matrix else []
    has_others, rows = any(each.other for each in scores.classes), []
    for each in scores.classes if is_matrix else sorted(scores.classes, key=lambda c: c.f1)[:most]:
        counts = [f"{each.predicted.get(label, 0):,}" for label in labels]
        rates = map(score_text, (each.precision, each.recall, each.f1))
        mistakes = Counter(each.predicted) - Counter({each.label: each.trials})
        taken = ", ".join(f"{name(label)} ({n:,})" for label, n in mistakes.most_common(3))
        cells = (name(each.label), *counts, f"{each.other:,}" if has_others else None, *rates)
        rows.append(Row(cells, [f"taken for {taken}"] if taken and not is_matrix else []))
    title = f"Answers by class ({name(scores.field)})" if scores.field else "Answers by class"
    title += f": macro F1 {score_text(scores.macro_f1)}"
    if scores.baseline_macro_f1 is not None:
        title += f", baseline {score_text(scores.baseline_macro_f1)}"
    titles = (*map(name, labels), "no class", "precision", "recall", "F1")
    columns = [Column("right class", "name"), *map(Column, titles)]
    return Table(title, columns, rows, len(scores.classes))


def evidence(result: CasesResult) -> list[Text]:
    """Whether the cases moved by more than chance, and what that means for the run."""
    texts, change = [], result.pass_rate_change
    delta = round_difference(change.delta.mean) if change else 0
    fell = result.total("regressions") or delta < 0
    if fell or result.total("improvements") or delta:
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


def pass_rates(scope: CasesResult | TagRates, wanted: Collection[str]) -> dict[str, float]:
    """The pass rate, the baseline's, and those of the others that are `wanted`.

    Of a long series of pass^k, only the first few and the last are given.
    """
    (_, main), *others = scope.rates().items()
    others = [(metric, rate) for metric, rate in others if metric in wanted]
    baseline = {} if scope.baseline_pass_rate is None else {"baseline": scope.baseline_pass_rate}
    return {"pass rate": main, **baseline, **dict(others[:7] + others[7:][-1:])}


def _check_table(result: CasesResult, most: int) -> Table:
    rows = []
    for check in sorted(result.checks or (), key=lambda check: check.pass_rate)[:most]:
        scores = (check.mean_score, check.baseline_mean_score)
        rates = (check.pass_rate, check.baseline_pass_rate, *scores)
        figures = (None if rate is None else score_text(rate) for rate in rates)
        rows.append(Row([name(check.name), f"{check.cases:,}", *figures]))
    titles = ("cases", f"{result.trial}s that pass", "baseline", "mean score", "baseline's mean")
    columns = [Column("check", "name"), *map(Column, titles)]
    return Table("Named checks", columns, rows, result.total("checks"))


def breakdowns(result: CasesResult, most: int) -> list[Table]:
    if not isinstance(result, AgentCasesResult):
        return [usage_table(result.usage), _tag_table(result, most)]
    kinds = {words(kind): times for kind, times in result.failures_by_kind.items()}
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
    rates = [pass_rates(tag, tag.rates()) for tag in tags[:most]]
    titles = list(rates[0] if rates else ())
    rows = [
        Row([name(tag.tag), f"{tag.cases:,}", *(score_text(own.get(title)) for title in titles)])
        for tag, own in zip(tags, rates, strict=False)
    ]
    columns = [Column("tag", "name"), *map(Column, ("cases", *titles))]
    return Table("Pass rate by tag, worst first", columns, rows, result.total("tags"))


def graders(agreements: list[Agreement], most: int) -> list[Block]:
    """How far each graded check agrees with its labelled examples, and where it does not."""
    rows, disputed = [], []
    for each in agreements:
        figures = (score_text(each.agreement), f"{each.min_agreement:g}", f"{each.kappa:.4f}")
        rows.append(Row([verdict(each.passed), name(each.check), f"{each.examples:,}", *figures]))
        for case in each.disagreements:
            cells = (name(case.example), name(each.check), "pass" if case.label else "fail")
            disputed.append(
                Row(cells, details([f"answer: {case.answer}", f"grader: {case.reason}"]))
            )
    numbers = map(Column, ("examples", "agreement", "needs", "kappa"))
    summary = Table("", [Column("status", "word"), Column("check", "name"), *numbers], rows, keys=2)
    columns = [Column("example", "name"), Column("check", "name"), Column("should", "word")]
    total = sum(round(each.examples * (1 - each.agreement)) for each in agreements)
    disagreements = Table("Disagreements", columns, disputed[:most], total)
    is_trusted = all(each.passed for each in agreements)
    return [summary, MORE, disagreements] if is_trusted else [summary, disagreements]


def trace_scores(result: ToolCallResult) -> dict[str, str]:
    known = {"score": result.score, "precision": result.precision, "F1": result.f1}
    return {label: score_text(value) for label, value in known.items() if value is not None}


def trace(result: ToolCallResult, gated: list[str], most: int) -> list[Block]:
    """It leads with what failed."""
    failed = [at for at, step in enumerate(result.steps) if not step.passed]
    failed.sort(key=lambda at: bool(result.steps[at].displaced))
    passed = [at for at, step in enumerate(result.steps) if step.passed]
    figures = ", ".join(f"{label} {value}" for label, value in trace_scores(result).items())
    unexpected = [f"{call.index + 1}: {call.tool}" for call in result.unexpected]
    extras = id_list("Unexpected calls", unexpected, result.left_out("unexpected"), most)
    return [
        Text(result.summary),
        _violations(result, most),
        _step_table(result, failed[:most], len(failed)),
        MORE,
        _step_table(result, passed[:most], result.total("steps") - len(failed)),
        Text(f"Order {result.order}: {figures}."),
        *(extras if result.passed else []),
        usage_table(result.usage),
    ]


def _step_table(result: ToolCallResult, positions: list[int], total: int) -> Table:
    rows = []
    for at in positions:
        step = result.steps[at]
        status = Text("moved", "warn") if step.displaced else verdict(step.passed)
        cells = (status, str(result.step_number(at)), name(step.expected), _call_of(step))
        rows.append(Row(cells, [] if step.displaced else details(step.reasons)))
    columns = [Column("status", "word"), Column("step"), Column("expected", "name"), Column("call")]
    return Table("", columns, rows, total, keys=3)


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
        Row([Text(words(broken.kind), "fail")], details([broken.message]))
        for broken in violations[:most]
    ]
    total = len(violations) + result.left_out("faults" if result.faults else "violations")
    return Table("", [Column("broken rule", "word")], rows, total)
