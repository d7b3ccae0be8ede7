"""TREC, BEIR, MS MARCO, CSV and TSV text, a block at a time."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsmith.errors import InputError
from evalsmith.files.reading import Block, line_blocks
from evalsmith.files.sources import File
from evalsmith.files.tables import csv_rows, list_in
from evalsmith.files.writing import BYTE_ORDER_MARK, GUARD
from evalsmith.retrieval.readers.layout import (
    NO_SPACES,
    NUMBER,
    PADDING,
    TREC_RANK,
    TREC_TAG,
    WHITESPACE,
    Layout,
    detect_layout,
    split_fields,
)
from evalsmith.retrieval.readers.records import record_rows
from evalsmith.retrieval.readers.roles import QRELS, RUN, Reading
from evalsmith.retrieval.readers.rows import (
    POLARS_REFUSALS,
    Job,
    Rows,
    Where,
    composed,
    row_per_hit,
    text_column,
)
from evalsmith.text import count, quote

_SPACE, _NEWLINE = ord(" "), ord("\n")
_TO_SPACES_AND_NEWLINES = bytes.maketrans(b"\t\r", b" \n")

_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def delimited_jobs(file: File, reading: Reading, head: str) -> Iterator[Job]:
    layout = detect_layout(head, file, reading)
    for block in line_blocks(file, layout.skip_lines, quoted=layout.quoted):
        yield partial(_block_rows, block, layout)


def _block_rows(block: Block, layout: Layout) -> Rows:
    """Polars reads a tidy block. Any doubt goes to the line reader, which defines the format."""
    rows, is_ascii = None, block.data.isascii()
    if not is_ascii:
        # Files that were joined end to end bring their byte-order marks along.
        block = replace(block, data=_without_marks(block.data))
    if layout.separator == WHITESPACE:
        data, tabs = block.data, b"\t" in block.data
        if b"\r" not in data and not (tabs and b" " in data):
            rows = _read_tidy(data, "\t" if tabs else " ", layout, block.offset)
        rows = rows or _read_tidy(_squeezed(data), " ", layout, block.offset)
    elif not layout.has_lists:
        rows = _read_tidy(block.data, layout.separator, layout, block.offset)
    rows = rows or _read_line_by_line(block, layout)
    if not is_ascii:
        rows = replace(rows, queries=composed(rows.queries), docs=composed(rows.docs))
    if layout.reading.kind is QRELS and layout.quoted and b"'" in block.data:
        # `evalsmith unjudged` guards ids that a spreadsheet would take for formulas.
        queries, docs = (c.str.replace_all(GUARD, "$1$2") for c in (rows.queries, rows.docs))
        rows = replace(rows, queries=queries, docs=docs)
    return replace(rows, is_trec=layout.is_trec)


def _without_marks(data: bytes) -> bytes:
    mark = BYTE_ORDER_MARK.encode()
    return data.removeprefix(mark).replace(b"\n" + mark, b"\n") if mark[0] in data else data


def _read_tidy(data: bytes, separator: str, layout: Layout, start: int) -> Rows | None:
    if layout.quoted and not _is_regular_csv(data, separator):
        return None
    table = _table(data, separator, layout, extra=False)
    if table is None and layout.allows_extra:
        table = _table(data, separator, layout, extra=True)
        if table is not None and _may_have_shifted(table):
            return None
    if table is None:
        return None
    columns: dict[str, Any] = {role: table[:, at] for role, at in layout.columns.items()}
    words = [role for role in columns if role not in layout.order]
    if layout.quoted:
        if any(byte in data for byte in PADDING.replace(separator, "").encode()) or b'"' in data:
            columns |= {role: columns[role].str.strip_chars(PADDING) for role in words}
            if any((columns[role] == "").any() for role in words):
                return None
        may_be_cut = not data.endswith(b"\n") and table[-1, -1] is None
        if may_be_cut or any(columns[role].has_nulls() for role in words):
            return None
    elif any(column.has_nulls() for column in table):
        return None
    by, against = layout.order
    if by:
        values = columns[by] = columns[by].to_numpy()
        if not np.isfinite(values).all() or (layout.whole_values and (values % 1).any()):
            return None
    elif layout.names and (columns["query"] == layout.names[layout.columns["query"]]).any():
        # Files that were joined end to end repeat their header.
        return None
    if against:
        columns[against] = columns[against].to_numpy()
    if "text" in columns:
        columns["text"] = columns["text"].to_numpy()
    rows = row_per_hit(layout.reading, layout.order, columns, start)
    may_have_comments = layout.has_comments and b"#" in data
    return None if may_have_comments and rows.queries.str.starts_with("#").any() else rows


def _table(data: bytes, separator: str, layout: Layout, *, extra: bool) -> pl.DataFrame | None:
    # Every column is read: an empty or a missing one shows that the others may have shifted.
    numbers = [layout.columns[role] for role in layout.order if role]
    schema = {f"c{at}": pl.Float64 if at in numbers else pl.String for at in range(layout.width)}
    try:
        table = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if layout.quoted and b'"' in data else None,
            schema=schema,
            truncate_ragged_lines=extra,
            extra_columns="ignore" if extra else "raise",
        )
    except POLARS_REFUSALS:
        return None
    return table if len(table) else None


def _may_have_shifted(run: pl.DataFrame) -> bool:
    """A space in an id of a TREC run leaves a word as the rank, or a number as the tag."""
    ranks, tags = (run[:, at].cast(pl.Float64, strict=False) for at in (TREC_RANK, TREC_TAG))
    return ranks.has_nulls() or tags.count() > 0


def _is_regular_csv(data: bytes, separator: str) -> bool:
    """Quotes wrap whole cells, and CR comes only before LF. Polars makes guesses about the rest."""
    if b'"' not in data and b"\r" not in data:
        return True
    text = np.frombuffer(data, dtype=np.uint8)

    def places(byte: bytes) -> NDArray[np.intp]:
        return np.flatnonzero(text == ord(byte)) if byte in data else np.empty(0, np.intp)

    def holds(at: NDArray[np.intp], allowed: str) -> bool:
        # Past either end of the block, "clip" finds the quote or the CR itself.
        return not text.take(at, mode="clip").tobytes().translate(None, allowed.encode())

    quotes = places(b'"')
    return (
        len(quotes) % 2 == 0
        and holds(quotes[::2] - 1, f'{separator}"\n')
        and holds(quotes[1::2] + 1, f'{separator}"\r\n')
        and holds(places(b"\r") + 1, "\n")
    )


def _squeezed(data: bytes) -> bytes:
    """One space between fields, none around a line, and no blank lines."""
    text = np.frombuffer(data.translate(_TO_SPACES_AND_NEWLINES) + b"\n", dtype=np.uint8)
    blank = (text == _SPACE) | (text == _NEWLINE)
    text = text[np.append((text[:-1] != _SPACE) | ~blank[1:], True)]
    blank = (text == _SPACE) | (text == _NEWLINE)
    return bytes(text[~(blank & np.append(True, text[:-1] == _NEWLINE))])


def _read_line_by_line(block: Block, layout: Layout) -> Rows:
    """The careful reader: it takes untidy lines, and names a wrong one."""
    lines: list[int] = []
    rows: list[list[str]] = []
    reading, (by, against) = layout.reading, layout.order
    ids = {role: layout.columns.get(role) for role in ("query", *reading.needs) if role != "text"}
    if layout.has_lists:
        ids.pop("doc", None)
    used = [at for role, at in layout.columns.items() if role != against]
    needed = max(used) + 1 if layout.quoted else layout.width
    # A row may leave out its unused last cells, unless a run breaks off there.
    breaks_off = reading.kind is RUN and not block.data.endswith((b"\n", b"\r"))
    broken_line = len(block.data.splitlines()) if breaks_off else None
    for line, cells in _split(block, layout):
        if not any(cells) or (layout.has_comments and cells[0].startswith("#")):
            continue
        if cells == layout.names:
            continue
        is_short = len(cells) < (layout.width if line == broken_line else needed)
        if is_short or (any(cells[layout.width :]) and not _are_extra_columns(cells, layout)):
            raise InputError(f"{block.place(line)}: {_wrong_width(len(cells), layout)}")
        for role, at in ids.items():
            if at is not None and not cells[at]:
                what = "document" if role == "doc" else role
                raise InputError(
                    f"{block.place(line)}: has no {what} id. Fill it in or drop the row."
                )
        lines.append(line)
        rows.append(cells + [""] * (layout.width - len(cells)))

    def where(row: int) -> str:
        return block.place(lines[row])

    if layout.has_lists:
        records = [_record(cells, layout, where, row) for row, cells in enumerate(rows)]
        return record_rows(records, reading, where)
    columns: dict[str, Any] = {}
    for role, at in layout.columns.items():
        cells = [row[at] for row in rows]
        if role == by:
            columns[role] = np.array(_numbers(cells, layout, where), dtype=np.float64)
        elif role == against:
            columns[role] = np.array(list(map(_number, cells)), dtype=np.float64)
        elif role == "text":
            columns[role] = text_column(cells, where)
        else:
            columns[role] = pl.Series(cells, dtype=pl.String)
    return row_per_hit(reading, layout.order, columns, block.offset)


def _record(cells: list[str], layout: Layout, where: Where, row: int) -> dict[str, Any]:
    """A row whose cells hold lists. Those that are read must be lists, and others may be."""
    record: dict[str, Any] = {}
    for at, (name, cell) in enumerate(zip(layout.names or (), cells, strict=False)):
        is_id = at == layout.columns["query"]
        record[name] = cell if is_id or not cell.startswith("[") else list_in(cell)
        if not isinstance(record[name], list):
            record[name] = cell or None
            if cell and not is_id and at in layout.columns.values():
                raise InputError(
                    f'{where(row)}: should hold a list, as in ["a", "b"], not {quote(cell)}.'
                )
    return record


def _split(block: Block, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    if layout.separator == WHITESPACE:
        for line, text in enumerate(io.StringIO(block.text(), newline=None), 1):
            yield line, split_fields(text.removesuffix("\n"))
        return
    for line, cells in csv_rows(block.text(), layout.separator, block.place):
        yield line, [cell.strip(PADDING) for cell in cells]


def _are_extra_columns(cells: list[str], layout: Layout) -> bool:
    """Not if a space in an id has pushed a TREC run's rank, score and tag to the line's end."""
    if not layout.allows_extra:
        return False
    in_place = NUMBER.fullmatch(cells[TREC_RANK]) and not NUMBER.fullmatch(cells[TREC_TAG])
    return bool(in_place) or not (cells[-3].isdecimal() and NUMBER.fullmatch(cells[-2]))


def _wrong_width(found: int, layout: Layout) -> str:
    problem = f"has {count(found, 'field')} where {layout.width} are expected."
    if found < layout.width:
        return f"{problem} Was the file cut off? Complete the line or remove it."
    if layout.quoted:
        return f"{problem} Put quotes around a value that holds {quote(layout.separator)}."
    return f"{problem} {NO_SPACES}"


def _number(text: str) -> float:
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else math.nan


def _numbers(texts: list[str], layout: Layout, where: Where) -> list[float]:
    """A comma is a decimal mark wherever it cannot be a thousands separator."""
    numbers = []
    for row, text in enumerate(texts):
        number = _number(text)
        if not text:
            raise InputError(f"{where(row)}: has no {layout.order.by}. Fill it in or drop the row.")
        if not math.isfinite(number):
            raise InputError(
                f"{where(row)}: the {layout.order.by} should be a finite number, written as in "
                f"1234.5, not {quote(text)}."
            )
        if layout.whole_values and not number.is_integer():
            raise InputError(
                f"{where(row)}: the third column began as ranks, but holds {text}. "
                "If it is a score, set `columns: [query, doc, score]` (--run-columns)."
            )
        numbers.append(number)
    if commas := [row for row, text in enumerate(texts) if "," in text]:
        grouped = layout.separator != ";" and all(_THOUSANDS.fullmatch(texts[r]) for r in commas)
        if grouped or any("." in text for text in texts):
            raise InputError(
                f"{where(commas[0])}: the comma in {quote(texts[commas[0]])} could mark decimals "
                "or thousands. Write every number with a decimal point and no grouping."
            )
    return numbers
