"""Unjudged documents as a sheet to grade, which then reads back as qrels."""

import csv
import io
from collections.abc import Iterable

from evalsmith.files.spreadsheet import guarded
from evalsmith.retrieval.unjudged import UnjudgedDocument
from evalsmith.text import clip, printable

# A spreadsheet's cell holds little more.
_CELL_LENGTH = 30_000


def render_unjudged(documents: Iterable[UnjudgedDocument]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(("query_id", "doc_id", "relevance", "text", "best_rank", "found_by", "passage"))
    for document in documents:
        cells = (
            document.query_id,
            document.doc_id,
            "",
            document.text,
            document.best_rank,
            ", ".join(document.runs),
            clip(" ".join(document.passage.split()), _CELL_LENGTH),
        )
        writer.writerow(guarded(printable(str(cell))) for cell in cells)
    return out.getvalue()
