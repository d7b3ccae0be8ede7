"""The JSON report."""

from evalsmith.compare.score_table import QueryTable
from evalsmith.suite.results import SuiteResult

_ROW_BREAK = "\n      "


def render_json(result: SuiteResult) -> str:
    """Indented, except that each query takes one line and is written from its columns."""
    if result.retrieval is None or not result.retrieval.per_query:
        return result.model_dump_json(indent=2) + "\n"
    bare = result.retrieval.model_copy(update={"per_query": QueryTable([], {})})
    frame = result.model_copy(update={"retrieval": bare}).model_dump_json(indent=2)
    # A line break is never part of a JSON string, so this cannot be a user's text.
    before, opening, after = frame.partition('\n    "perQuery": [')
    rows = _query_rows(result.retrieval.per_query)
    return "".join([before, opening, _ROW_BREAK, rows, "\n    ", after, "\n"])


def _query_rows(table: QueryTable) -> str:
    import polars as pl

    columns = {"queryId": pl.Series(table.ids, dtype=pl.String)}
    if table.texts:
        columns["text"] = pl.Series(list(map(table.texts.get, table.ids)), dtype=pl.String)
    columns["metrics"] = pl.DataFrame({m: table.rounded(m) for m in table.scores}).to_struct()
    lines = pl.DataFrame(columns).write_ndjson()
    if table.texts:
        lines = lines.replace(',"text":null,', ",")
    return lines[:-1].replace("\n", "," + _ROW_BREAK)
