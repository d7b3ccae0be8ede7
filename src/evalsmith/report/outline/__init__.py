"""A result as a list of parts, each of paragraphs and tables: what every report has to say."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from evalsmith.base.section import Coverage, Finding, Gate
from evalsmith.report.outline import cases, query, retrieval, trials
from evalsmith.report.outline.blocks import (
    Block,
    Column,
    Part,
    Row,
    Table,
    name,
    shortened,
    shown,
    span,
    verdict,
)
from evalsmith.suite.results import SuiteResult


class View(NamedTuple):
    """How reports show a section. `blocks` takes its result, the gated metrics and a row limit."""

    title: str
    junit_suite: str
    blocks: Callable[[Any, list[str], int], list[Block]]
    # The function of `report.html` that gives the page's data. Without one, the page has `blocks`.
    page: str | None = None
    # The blocks for one entry of the section's `details`, in brief or verbose.
    detail: Callable[[Any, bool], list[Block]] | None = None


# By each section's key in the JSON report.
VIEWS = {
    "retrieval": View("Retrieval", "retrieval", retrieval.scores, "retrieval.scores", query.query),
    "comparison": View(
        "Comparison", "comparison", retrieval.comparison, "retrieval.comparison", query.compared
    ),
    "answers": View("Answers", "answers", cases.cases, "cases.cases", trials.case_detail),
    "toolCalls": View(
        "Tool calls", "tool_calls", cases.trace, "trials.single_trace", trials.case_detail
    ),
    "agentCases": View(
        "Agent cases", "agent_cases", cases.cases, "cases.cases", trials.case_detail
    ),
    "regression": View(
        "Prompts", "prompt_regression", cases.cases, "cases.cases", trials.case_detail
    ),
}


def outline(result: SuiteResult, most: int, *, verbose: bool = True) -> list[Part]:
    """Gates and sections, those that failed first. A list keeps its `most` worst rows."""
    gated = gated_metrics(result.gates)
    parts = [_gates(result, most)] if result.gates else []
    if result.graders:
        tables = shown(cases.graders(result.graders, most), verbose=verbose)
        parts.append(Part("Graders", all(each.passed for each in result.graders), tables))
    for key, section in result.sections().items():
        blocks = shown(VIEWS[key].blocks(section, gated, most), verbose=verbose)
        blocks += shortened(section)
        parts.append(Part(VIEWS[key].title, result.verdicts[key].passed, blocks))
    return sorted(parts, key=lambda part: part.passed is not False)


def own_name(result: SuiteResult) -> str | None:
    """None for a suite that was given no name, whose default would read as what failed."""
    return None if result.name == "evalsmith" else name(result.name)


def heading(result: SuiteResult) -> str:
    return f"{verdict(result.passed).text}: {own_name(result) or 'evalsmith report'}"


def explained(findings: Sequence[Finding]) -> Iterator[tuple[Finding, str]]:
    """Each finding with its explanation, which is not repeated where two in a row share it."""
    for before, finding in zip([None, *findings], findings, strict=False):
        is_same = before is not None and before.explanation == finding.explanation
        yield finding, "As above." if is_same else finding.explanation


def caveats(result: SuiteResult) -> list[str]:
    """What stands beside the verdict, as in "18 of 20 queries compared"."""
    partly = result.partly_compared()
    return [*([f"{' and '.join(partly)} compared"] if partly else []), *result.caveats]


def gate_actual(gate: Gate) -> str:
    if gate.actual is None:
        return "no score"
    return f"rose {-gate.actual:.4f}" if gate.actual < 0 else f"{gate.actual:.4f}"


def gate_limit(gate: Gate) -> str:
    return f"{'at most' if gate.kind == 'maxDrop' else 'at least'} {gate.threshold:.10g}"


def worst_gates(gates: list[Gate]) -> list[Gate]:
    """Failures come first, and among them the drops, which point at this very change."""
    return sorted(gates, key=lambda gate: (gate.passed, gate.kind is None))


def gated_metrics(gates: list[Gate]) -> list[str]:
    """The metrics that gates name, without their tags. Those of failed gates come first."""
    return [gate.score_name.partition("[")[0] for gate in worst_gates(gates)]


def _is_partial(coverage: Coverage | None) -> bool:
    return coverage is not None and coverage.compared < coverage.total


def _gates(result: SuiteResult, most: int) -> Part:
    failed = [gate for gate in result.gates if not gate.passed]
    listed = failed + [gate for gate in result.gates if gate.passed][:most]
    rows = [
        Row(
            [
                *(verdict(gate.passed), name(gate.metric), gate_actual(gate), gate_limit(gate)),
                span(gate.interval) if gate.interval else None,
            ],
            [f"on {gate.coverage}"] if _is_partial(gate.coverage) else [],
        )
        for gate in listed
    ]
    columns = [Column("status", "word"), Column("gate", "name"), Column("actual")]
    columns += [Column("needs", "word"), Column("interval", "word")]
    return Part("Gates", not failed, [Table("", columns, rows, len(result.gates), keys=2)])
