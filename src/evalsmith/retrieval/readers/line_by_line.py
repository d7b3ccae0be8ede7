"""The careful reader for delimited text: it takes untidy lines, and names a wrong one."""

import ast
import csv
import io
import json
import math
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.blocks import Block
from evalsmith.retrieval.readers.layout import (
    NO_SPACES,
    NUMBER,
    PADDING,
    TREC_RANK,
    TREC_TAG,
    WHITESPACE,
    Layout,
    split_fields,
)
from evalsmith.retrieval.readers.records import record_rows
from evalsmith.retrieval.readers.roles import RUN
from evalsmith.retrieval.readers.rows import Rows, Where, row_per_hit, text_column
from evalsmith.text import count, quote

_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def read_line_by_line(block: Block, layout: Layout) -> Rows:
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
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    stream = io.StringIO(block.text(), newline="")
    reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip(PADDING) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{block.place(line)}: is not valid CSV ({error}).") from None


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


def list_in(cell: str) -> list[Any] | None:
    """The list in a cell, written as JSON or as pandas writes a Python list."""
    for parse in (json.loads, _python_literal):
        try:
            if isinstance(value := parse(cell), list):
                return value
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _python_literal(cell: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(cell)
    # NumPy prints ['a' 'b'], which Python would join into one id.
    is_one_text = isinstance(value, list) and list(map(type, value)) == [str]
    if is_one_text and len(_LITERAL.findall(cell)) > 1:
        raise ValueError(cell)
    return value
