"""A history, for a terminal, a program, a spreadsheet or a browser."""

import csv
import io

from evalsmith.base.results import round_score, score_text
from evalsmith.files.writing import BYTE_ORDER_MARK, guarded
from evalsmith.report.outline.blocks import Block, Column, Row, Table, Text
from evalsmith.report.terminal import render_blocks
from evalsmith.suite.history import History, HistoryCommit
from evalsmith.text import clip, printable
from evalsmith.version import __version__


def render_history(history: History, format: str, width: int = 80, colour: bool = False) -> str:
    if format == "json":
        return history.model_dump_json(indent=2) + "\n"
    if format == "csv":
        return _csv(history)
    if format == "html":
        return _html(history)
    return render_blocks(history_blocks(history), width, colour)


def history_blocks(history: History) -> list[Block]:
    columns = [
        *(Column("commit", "word"), Column("date", "word")),
        *map(Column, history.scores),
        Column("subject", "name"),
    ]
    rows = []
    for before, each in zip([None, *history.commits], history.commits, strict=False):
        scores = (score_text(each.scores.get(name)) for name in history.scores)
        cells = [each.commit[:10], each.date, *scores, clip(each.subject, 50)]
        rows.append(Row(cells, _notes(each, before)))
    tones = [
        Text(trend.summary, "fail" if trend.conclusive and trend.delta < 0 else None)
        for trend in history.trends
    ]
    return [Table(history.id or history.name, columns, rows), *(tones or [Text(history.summary)])]


def _notes(each: HistoryCommit, before: HistoryCommit | None) -> list[str]:
    """A case's outcome is told only where it differs from the one before."""
    notes = [f"not read: {each.gap}"] if each.gap else []
    if each.labels_changed:
        notes.append("the labels changed")
    if each.outcome and not (before and before.outcome == each.outcome):
        notes.append(each.outcome)
    return notes


def _html(history: History) -> str:
    from evalsmith.report.html import html_file
    from evalsmith.report.html.data import blocks

    trends = {trend.score: trend for trend in history.trends}
    scores = []
    for name in history.scores:
        values = [each.scores.get(name) for each in history.commits]
        score = {"name": printable(name), "values": [v and round_score(v) for v in values]}
        if trend := trends.get(name):
            score |= trend.model_dump(include={"delta", "conclusive", "summary"})
        if any(value is not None for value in values):
            scores.append(score)
    title, (table, *_) = f"History of {history.id or history.name}", history_blocks(history)
    data = {
        "version": __version__,
        "title": printable(title),
        "notes": [] if trends else [printable(history.summary)],
        "scores": scores,
        "commits": [each.model_dump(exclude={"scores"}) for each in history.commits],
        "table": blocks([table])[0] if history.commits else None,
    }
    return html_file(title, data, render_history(history, "table"))


def _csv(history: History) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        ["commit", "date", "subject", *history.scores, "labels_changed", "outcome", "gap"]
    )
    for each in history.commits:
        scores = (each.scores.get(name) for name in history.scores)
        subject, outcome, gap = (
            guarded(printable(text or "")) for text in (each.subject, each.outcome, each.gap)
        )
        writer.writerow(
            [
                *(each.commit, each.date, subject),
                *(None if score is None else round_score(score) for score in scores),
                *(str(each.labels_changed).lower(), outcome, gap),
            ]
        )
    return BYTE_ORDER_MARK + out.getvalue()
