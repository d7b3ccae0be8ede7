"""The terminal's report on a check of labels."""

from evalsmith.report.outline.blocks import Block, Column, Part, Row, Table, Text, id_list, name
from evalsmith.report.terminal import render_parts
from evalsmith.retrieval.label_results import LabelCheck, QuoteProblem
from evalsmith.text import clip

_MOST_ROWS = 100
_MOST_FILES = 5


def render_label_check(result: LabelCheck, width: int = 80, colour: bool = False) -> str:
    rows = [_row(problem) for problem in result.problems[:_MOST_ROWS]]
    columns = [Column("query", "name"), Column("problem", "name")]
    blocks: list[Block] = [Table("", columns, rows, len(result.problems))] if rows else []
    blocks += id_list("Not read, as they are not text", result.unread_files, 0, _MOST_FILES)
    parts = [Part("Labels", result.passed, blocks)] if blocks else []
    return render_parts(parts, result.passed, result.summary, width, colour)


def _row(problem: QuoteProblem) -> Row:
    lines = [f"quote: {_one_line(problem.quote)}"]
    if nearest := problem.nearest:
        lines.append(f"nearest, in {name(nearest.doc)}: {_one_line(nearest.text)}")
    if problem.problem == "common":
        fault = f"too common: in {problem.places:,} places"
    else:
        fault = f"not in {name(problem.doc or 'the documents')}"
    return Row([name(problem.query_id), Text(fault, "fail")], lines)


def _one_line(text: str) -> str:
    return clip(" ".join(text.split()), 400)
