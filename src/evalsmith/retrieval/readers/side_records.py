"""Small files of records, such as queries, evidence and chunk maps, read one record at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from evalsmith.errors import InputError
from evalsmith.files.blocks import line_blocks
from evalsmith.files.documents import load
from evalsmith.files.reading import read_text
from evalsmith.files.sources import File, Inline, Source
from evalsmith.files.tables import Vocabulary, assign_roles, find_header, rows_below
from evalsmith.retrieval.readers import format_of
from evalsmith.retrieval.readers.frames import frame_records, is_frame, scan_parquet, whole_parquet
from evalsmith.retrieval.readers.json_lines import block_records
from evalsmith.retrieval.readers.nested import Path, dotted, locate, members, pluck
from evalsmith.retrieval.readers.orientations import wrapped_rows
from evalsmith.retrieval.readers.roles import missing_column
from evalsmith.text import fold, quote

_FRAME_ROWS = 1000


class Place:
    """Where a record is. It is spelt out only for a message, as finding a line is slow."""

    __slots__ = ("_at", "_where")

    def __init__(self, where: Any, at: int) -> None:
        self._where, self._at = where, at

    def __str__(self) -> str:
        return str(self._where(self._at))


Record = tuple[Place, Mapping[Any, Any]]


def records_by_role(
    source: Source, vocabulary: Vocabulary, required: tuple[str, ...]
) -> Iterator[Record]:
    """Each record's place and its values by role, from a table, a list or an object keyed by id."""
    columns = source.columns
    layouts: dict[tuple[Any, ...], dict[str, Path]] = {}
    for place, record in named_records(source, vocabulary, required):
        if (keys := tuple(record)) not in layouts:
            paths: dict[str, Path] = {str(key): (key,) for key in keys}
            for name in columns.values() if isinstance(columns, dict) else ():
                if path := locate(record, name):
                    paths[dotted(path)] = path
            names = list(paths)
            roles = assign_roles(names, vocabulary, columns, str(place))
            for role in (role for role in required if role not in roles):
                raise missing_column(str(place), role, names, None)
            layouts[keys] = {role: paths[names[at]] for role, at in roles.items()}
        yield place, {role: _value_at(record, path) for role, path in layouts[keys].items()}


def _value_at(record: Mapping[Any, Any], path: Path) -> Any:
    return record[path[0]] if len(path) == 1 else pluck([record], path)[0]


def named_records(
    source: Source, vocabulary: Vocabulary, required: tuple[str, ...]
) -> Iterator[Record]:
    """Each record under the source's own names. The vocabulary serves to find a table's header."""
    if isinstance(source, Inline):
        yield from _value_records(source.value, source.label, vocabulary)
        return
    format, _ = format_of(source)
    if format == "parquet":
        with whole_parquet(source):
            yield from _value_records(scan_parquet(source), source.label, vocabulary)
    elif format == "jsonl":
        for block in line_blocks(source):
            records, where = block_records(block, log=True)
            yield from _objects(records, where)
    elif format == "table":
        yield from _table_records(source, vocabulary, required)
    else:
        value = load(replace(source, columns=None, order_by=None), nan=True).value
        yield from _value_records(value, source.label, vocabulary)


def _objects(records: Sequence[Any], where: Any, start: int = 0) -> Iterator[Record]:
    for at, record in enumerate(records, start):
        if (fields := members(record)) is None:
            raise InputError(f"{where(at)}: should be an object, not {quote(record)}.")
        yield Place(where, at), fields


def _value_records(value: Any, label: str, vocabulary: Vocabulary) -> Iterator[Record]:
    def where(at: int) -> str:
        return f"{label}: item {at + 1}"

    if is_frame(value):
        for start in count(0, _FRAME_ROWS):
            if not (rows := frame_records(value, start, _FRAME_ROWS)):
                return
            yield from _objects(rows, where, start)
    elif isinstance(value, list | tuple):
        yield from _objects(value, where)
    elif not isinstance(value, Mapping):
        raise InputError(f"{label}: should be a list of objects, or one keyed by id.")
    elif table := wrapped_rows(value, label) or _transposed(value, vocabulary):
        yield from _objects(table, where)
    else:
        (key, id_names), (second, _) = list(vocabulary.items())[:2]
        # pandas keys its rows by their numbers, and each then holds its own id.
        is_numbered = next(iter(value), None) == "0"
        for at, (name, item) in enumerate(value.items()):
            if not isinstance(item, dict):
                yield Place(where, at), {key: name, second: item}
            elif is_numbered and any(fold(each) in id_names for each in item):
                yield Place(where, at), item
            else:
                yield Place(where, at), {**item, key: name}


def _transposed(data: Mapping[Any, Any], vocabulary: Vocabulary) -> list[dict[Any, Any]] | None:
    """The rows of a table that is given as {column: values}."""
    if not 2 <= len(data) <= 200 or not all(isinstance(c, list | dict) for c in data.values()):
        return None
    known = [name for name in data if any(fold(name) in usual for usual in vocabulary.values())]
    if len(known) < 2 or len(set(map(len, data.values()))) > 1:
        return None
    columns = [list(c.values()) if isinstance(c, dict) else c for c in data.values()]
    return [dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)]


def _table_records(
    file: File, vocabulary: Vocabulary, required: tuple[str, ...]
) -> Iterator[Record]:
    def where(line: int) -> str:
        return f"{file.label}:{line}"

    text = read_text(file)
    header = find_header(text, vocabulary, file, lambda r: len(r) > 1 and set(required) <= set(r))
    if header:
        for line, row in rows_below(text, header, file.label):
            cells = {header.names[header.roles[role]]: cell.strip() for role, cell in row.items()}
            yield Place(where, line), cells
        return
    # Without a header, tabs separate the roles in order, unquoted, as in MS MARCO's queries.
    for line, whole in enumerate(text.replace("\r", "").split("\n"), 1):
        if whole.strip():
            if not 1 <= whole.count("\t") < len(vocabulary):
                raise InputError(
                    f"{where(line)}: expected a header that names the columns "
                    f"{', '.join(vocabulary)}, or those columns in order between tabs."
                )
            values = map(str.strip, whole.split("\t"))
            yield Place(where, line), dict(zip(vocabulary, values, strict=False))
