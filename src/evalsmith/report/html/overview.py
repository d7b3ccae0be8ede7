"""The page's data: the first screen, and each section from its own function."""

from collections.abc import Mapping
from importlib import import_module

from pydantic.alias_generators import to_snake

from evalsmith.base.section import Finding, Gate, Section
from evalsmith.cases.case import collector_paused
from evalsmith.report.html.data import (
    Content,
    Data,
    Limits,
    SectionContext,
    blocks,
    bounds,
    gate_link,
    label,
    line,
    link,
)
from evalsmith.report.outline import (
    VIEWS,
    caveats,
    explained,
    gate_actual,
    gate_limit,
    gated_metrics,
    own_name,
    worst_gates,
)
from evalsmith.report.outline.blocks import shortened
from evalsmith.report.outline.cases import graders
from evalsmith.suite.results import SuiteResult
from evalsmith.text import printable

_MOST_REMOVALS = 100


@collector_paused()
def page_data(result: SuiteResult, limits: Limits) -> Data:
    sections, against = result.sections(), result.against
    contents = {key: _content(key, section, result, limits) for key, section in sections.items()}
    links = {gate.metric: _gate_link(gate, contents) for gate in result.gates}
    return {
        "version": result.version,
        "name": line(own_name(result) or ""),
        "passed": result.passed,
        "held": list(map(printable, result.held)),
        "caveats": list(map(printable, caveats(result))),
        "notes": list(map(printable, against.notes)) if against else [],
        "removed": list(map(printable, against.lines(_MOST_REMOVALS))) if against else [],
        "findings": [_finding(*each, contents, links) for each in explained(result.findings)],
        "warnings": [printable(warning.message) for warning in result.warnings],
        "gates": [_card(gate) | {"link": links[gate.metric]} for gate in worst_gates(result.gates)],
        "graders": blocks(graders(result.graders, limits.table_rows)) if result.graders else [],
        "sections": [
            {
                "key": to_snake(key),
                "title": VIEWS[key].title,
                "passed": result.verdicts[key].passed,
                "notes": blocks(shortened(sections[key])),
                **contents[key].data,
            }
            for key in sorted(sections, key=lambda key: result.verdicts[key].passed is not False)
        ],
    }


def _content(key: str, section: Section, result: SuiteResult, limits: Limits) -> Content:
    view = VIEWS[key]
    gates = [gate for gate in result.gates if gate.section == key]
    if view.page is None:
        outline = view.blocks(section, gated_metrics(gates), limits.table_rows)
        return Content({"blocks": blocks(outline)})
    module, function = view.page.split(".")
    run = SectionContext(
        gates, [finding for finding in result.findings if finding.section == key], limits
    )
    content: Content = getattr(import_module(f"{__package__}.{module}"), function)(section, run)
    return content


def _gate_link(gate: Gate, contents: Mapping[str, Content]) -> Data | None:
    key = gate.section
    is_measured = key in contents and gate.actual is not None
    return gate_link(gate, to_snake(key), contents[key]) if is_measured else None


def _finding(
    finding: Finding,
    explanation: str,
    contents: Mapping[str, Content],
    links: Mapping[str, Data | None],
) -> Data:
    content = contents.get(finding.section)
    rows = content.rows if content and finding.examples else None
    if finding.gate:
        target = links.get(finding.gate)
    elif rows:
        target = link(rows, show=finding.cause)
    else:
        target = link(to_snake(finding.section)) if content else None
    return {
        "title": printable(finding.title),
        "link": target,
        # Whether each example is a row of the linked list.
        "opens": rows is not None,
        "examplesTitle": finding.examples_title,
        "examples": [(label(each.id), printable(each.detail)) for each in finding.examples],
        "label": finding.label,
        "tone": finding.tone,
        "text": printable(explanation),
    }


def _card(gate: Gate) -> Data:
    return {
        "name": label(gate.metric),
        "passed": gate.passed,
        "shown": gate_actual(gate),
        "needs": gate_limit(gate),
        "actual": gate.actual,
        "threshold": gate.threshold,
        "drop": gate.kind == "maxDrop",
        "interval": bounds(gate.interval),
    }
