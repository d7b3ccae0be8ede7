"""What reports say of one trace."""

from evalsmith.base.results import score_text
from evalsmith.calls.results import Step, ToolCallResult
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
        Table("", columns, rows, len(steps) + result.left_out("steps"), keys=3),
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
