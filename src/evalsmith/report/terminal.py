"""The report for a terminal or a CI log."""

import re
from collections.abc import Iterable, Iterator, Mapping

from evalsmith.base.section import Finding
from evalsmith.cases.details import TraceDetail
from evalsmith.report.layout import Layout, cells, inert
from evalsmith.report.outline import VIEWS, caveats, explained, outline
from evalsmith.report.outline.blocks import Block, Part, Table, Text, name, shown, verdict
from evalsmith.report.outline.query import label_problems
from evalsmith.report.outline.trials import trace_blocks
from evalsmith.retrieval.detail_models import LabelCheck
from evalsmith.suite.results import SuiteResult
from evalsmith.text import count

_BRIEF_ROWS, _MOST_ROWS = 5, 10
_HINT = "--verbose shows the rest; `evalsmith explain ID` shows one query or case."
# GitHub's runner obeys a line that starts with two colons, however far it is indented.
_WORKFLOW_COMMAND = re.compile(r"^ (?=(?:\s|\x1b\[[0-9;]*m)*::)")


def render_table(
    result: SuiteResult, width: int = 80, colour: bool = False, *, verbose: bool = True
) -> str:
    """Unless it is verbose, it has the causes, the gates and the first table of each section."""
    layout, most = Layout(width, colour), _MOST_ROWS if verbose else _BRIEF_ROWS
    lines = [*layout.paragraph(name(result.name), "title", indent=0, bullet="Suite: ")]
    for note in result.against.notes if result.against else ():
        lines += layout.paragraph(note)
    for place, (finding, why) in enumerate(explained(result.findings)):
        lines += layout.paragraph(finding.title, "fail", bullet="Failed: ")
        if place < most:
            lines += layout.paragraph(f"{finding.label}. {why}{_examples(finding)}", indent=10)
    for warning in result.warnings:
        lines += layout.paragraph(warning.message, "warn", bullet="Warning: ")
    for removal in result.against.lines(2 * most) if result.against else ():
        lines += layout.paragraph(removal, "warn", bullet="Taken away: ")
    for part in outline(result, most, verbose=verbose):
        lines += _part(part, layout)
    lines.append("")
    if not verbose and not result.passed:
        lines += layout.paragraph(_HINT, "quiet", indent=0)
    return _joined([*lines, _last_line(result, layout)])


def _examples(finding: Finding) -> str:
    """The queries behind a cause. Cases have no title here, since their section lists them."""
    named = ", ".join(f"{name(each.id)} ({each.detail})" for each in finding.examples)
    return f" {finding.examples_title}: {named}." if finding.examples_title and named else ""


def render_details(
    row_id: str,
    details: Mapping[str, object],
    width: int = 80,
    colour: bool = False,
    *,
    verbose: bool = True,
) -> str:
    """One query or case. `details` go by the key of each section that has it."""
    layout = Layout(width, colour)
    lines = [*layout.paragraph(name(row_id), "title", indent=0)]
    for key, detail in details.items():
        if blocks := VIEWS[key].detail:
            lines += _part(Part(VIEWS[key].title, None, shown(blocks(detail, verbose))), layout)
    if not verbose:
        lines += ["", *layout.paragraph("--verbose shows the rest.", "quiet", indent=0)]
    return _joined(lines)


def render_label_check(result: LabelCheck, width: int = 80, colour: bool = False) -> str:
    layout = Layout(width, colour)
    blocks = label_problems(result)
    lines = [*_part(Part("Labels", result.passed, blocks), layout), ""] if blocks else []
    last = f"{layout.paint(*verdict(result.passed))}: {inert(result.summary)}"
    return _joined([*lines[1:], last])


def render_calls(trace: TraceDetail, width: int = 80, colour: bool = False) -> str:
    note = [] if trace.calls else [Text("The trace has no tool calls.")]
    return render_blocks([*note, *trace_blocks(trace)], width, colour)


def render_blocks(blocks: list[Block], width: int = 80, colour: bool = False) -> str:
    return _joined(_blocks(blocks, Layout(width, colour)))


def _joined(lines: Iterable[str]) -> str:
    return "".join(_WORKFLOW_COMMAND.sub("|", line) + "\n" for line in lines)


def _part(part: Part, layout: Layout) -> Iterator[str]:
    status = "" if part.passed is None else "  " + layout.paint(*verdict(part.passed))
    yield ""
    yield layout.paint(part.title, "title") + status
    yield from _blocks(part.blocks, layout)


def _blocks(blocks: list[Block], layout: Layout) -> Iterator[str]:
    for before, block in zip([None, *blocks], blocks, strict=False):
        if isinstance(before, Table) or (before and isinstance(block, Table) and block.title):
            yield ""
        yield from layout.table(block) if isinstance(block, Table) else layout.paragraph(*block)


def _last_line(result: SuiteResult, layout: Layout) -> str:
    """The fullest wording of the causes that fits on one line, and then the caveats."""
    word, tone = verdict(result.passed)
    kept = "".join(f"; {caveat}" for caveat in caveats(result))
    tail = kept + (f" ({count(len(result.warnings), 'warning')})" if result.warnings else "")
    # The caveats always follow in full, so they do not count against the width.
    width = layout.width - len(f"{word}: ") - len(tail) + len(kept)
    why = next((why for why in _wordings(result) if cells(inert(why)) <= width), "see above")
    return f"{layout.paint(word, tone)}: {inert(why + tail)}"


def _wordings(result: SuiteResult) -> Iterator[str]:
    causes = result.held if result.passed else result.reasons
    yield "; ".join(causes)
    if result.passed:
        for kept in range(len(causes) - 1, 0, -1):
            yield f"{'; '.join(causes[:kept])}; and {len(causes) - kept} more"
        return
    others = [finding for finding in result.findings if finding.gate is None]
    failed = [gate.metric for gate in result.gates if not gate.passed]
    gates = [count(len(failed), "gate")] if failed else []
    for named in (f" ({', '.join(failed)})", ""):
        yield "; ".join([*(f"{n} failed{named}" for n in gates), *(f.title for f in others)])
    titles = {VIEWS[f.section].title.lower(): None for f in others if f.section in VIEWS}
    places = ", ".join([*gates, *titles])
    if all(finding.cause == "unchecked" for finding in result.findings):
        yield f"a warning blocks {places}"
    else:
        yield f"failures in {places}" if places else others[0].label.lower()
