"""Records with named fields, from a file or value of any format, and the values inside them."""

import dataclasses
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, zip_longest
from typing import Any

import msgspec

from evalsmith.errors import InputError
from evalsmith.files.documents import decoded_lines, format_of, load
from evalsmith.files.reading import read_bytes, read_text
from evalsmith.files.sources import Columns, File, Inline, Source
from evalsmith.files.tables import (
    Vocabulary,
    assign_roles,
    cells_below,
    find_header,
    missing_column,
)
from evalsmith.text import clip, fold, quote

# A record's place, for messages, and its fields.
Record = tuple[str, Mapping[Any, Any]]

MOST_COLUMNS = 200
_FRAME_ROWS = 1000

Path = tuple[Any, ...]

_DEEPEST = 4


def records_by_role(
    source: Source, vocabulary: Vocabulary, required: tuple[str, ...] = ()
) -> Iterator[Record]:
    """Each record with its values by role. Every one must have the `required` roles."""
    records = named_records(source, vocabulary, required)
    return by_role(records, vocabulary, required, source.columns)


def by_role(
    records: Iterable[Record],
    vocabulary: Vocabulary,
    required: tuple[str, ...],
    columns: Columns | None,
) -> Iterator[Record]:
    layouts: dict[tuple[Any, ...], dict[str, Path]] = {}
    for place, record in records:
        if (keys := tuple(record)) not in layouts:
            paths: dict[str, Path] = {str(key): (key,) for key in keys}
            for name in columns.values() if isinstance(columns, dict) else ():
                if path := locate(record, name):
                    paths[dotted(path)] = path
            names = list(paths)
            roles = assign_roles(names, vocabulary, columns, place)
            for role in required:
                if role not in roles:
                    raise InputError(missing_column(place, role, names))
            layouts[keys] = {role: paths[names[at]] for role, at in roles.items()}
        yield place, {role: _value_at(record, path) for role, path in layouts[keys].items()}


def _value_at(record: Mapping[Any, Any], path: Path) -> Any:
    return record[path[0]] if len(path) == 1 else pluck([record], path)[0]


def named_records(
    source: Source, vocabulary: Vocabulary, required: tuple[str, ...] = ()
) -> Iterator[Record]:
    """Each record under the source's own names. The vocabulary serves to find a table's header.

    In an object keyed by id, the key has the vocabulary's first role, and a bare value its second.
    """
    label = source.label
    if isinstance(source, Inline):
        yield from _value_records(source.value, label, vocabulary)
        return
    format, _ = format_of(source)
    if format == "parquet":
        with whole_parquet(source):
            yield from _value_records(scan_parquet(source), label, vocabulary)
    elif format == "jsonl":
        yield from _objects(decoded_lines(read_text(source), label, f"Reading {label}", log=True))
    elif format == "table":
        yield from _table_records(source, vocabulary, required)
    else:
        value = load(replace(source, columns=None, order_by=None), nan=True).value
        yield from _value_records(value, label, vocabulary)


def _objects(values: Iterable[tuple[str, Any]]) -> Iterator[Record]:
    for place, value in values:
        if (fields := members(value)) is None:
            raise InputError(f"{place}: should be an object, not {quote(value)}.")
        yield place, fields


def _value_records(value: Any, label: str, vocabulary: Vocabulary) -> Iterator[Record]:
    rows: Iterable[Any]
    if is_frame(value):
        rows = _frame_rows(value)
    elif isinstance(value, list | tuple):
        rows = value
    elif isinstance(value, Mapping):
        rows = table_rows(value, vocabulary, label) or _keyed_rows(value, vocabulary)
    else:
        raise InputError(f"{label}: should be a list of objects, or one keyed by id.")
    return _objects((f"{label}: item {number}", row) for number, row in enumerate(rows, 1))


def _keyed_rows(data: Mapping[Any, Any], vocabulary: Vocabulary) -> Iterator[Any]:
    (key, id_names), (second, _) = list(vocabulary.items())[:2]
    # pandas keys its rows by their numbers, and each then holds its own id.
    is_numbered = next(iter(data), None) == "0"
    for name, item in data.items():
        if not isinstance(item, dict):
            yield {key: name, second: item}
        elif is_numbered and any(fold(each) in id_names for each in item):
            yield item
        else:
            yield {**item, key: name}


def table_rows(data: Mapping[Any, Any], vocabulary: Vocabulary, label: str) -> list[Any] | None:
    """The rows of a table that pandas saved as one object, or that is given as {column: values}.

    None if `data` is keyed by something else, such as ids.
    """
    try:
        if len(data) <= 3 and data.keys() - {"index"} == {"columns", "data"}:
            return [dict(zip(data["columns"], row, strict=True)) for row in data["data"]]
        if data.keys() == {"schema", "data"}:
            return list(data["data"])
    except (TypeError, ValueError):
        raise InputError(f'{label}: is not a whole table. Save it with orient="records".') from None
    if not 2 <= len(data) <= MOST_COLUMNS:
        return None
    known, (first, *others) = len(known_names(data, vocabulary)), data.values()
    if isinstance(first, Mapping):
        # One known name may be an id by chance, but row numbers would not stand under it.
        is_named = known > 1 or (known and str(next(iter(first), "")) == "0")
        if is_named and all(isinstance(c, Mapping) and c.keys() == first.keys() for c in others):
            return [{name: column[row] for name, column in data.items()} for row in first]
    elif known > 1 and all(isinstance(c, list) and len(c) == len(first) for c in data.values()):
        return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    return None


def known_names(names: Iterable[Any], vocabulary: Vocabulary) -> list[Any]:
    usual = {name for names_of_role in vocabulary.values() for name in names_of_role}
    return [name for name in names if fold(name) in usual]


def _table_records(
    file: File, vocabulary: Vocabulary, required: tuple[str, ...]
) -> Iterator[Record]:
    text, label = read_text(file), file.label
    header = find_header(text, vocabulary, file, lambda r: len(r) > 1 and set(required) <= set(r))
    if header:
        for line, cells in cells_below(text, header, label):
            values = map(str.strip, cells[: len(header.names)])
            yield f"{label}:{line}", dict(zip_longest(header.names, values, fillvalue=""))
        return
    # Without a header, tabs separate the roles in order, unquoted, as in MS MARCO's queries.
    for line, whole in enumerate(text.replace("\r", "").split("\n"), 1):
        if whole.strip():
            if not 1 <= whole.count("\t") < len(vocabulary):
                raise InputError(
                    f"{label}:{line}: expected a header that names the columns "
                    f"{', '.join(vocabulary)}, or those columns in order between tabs."
                )
            values = map(str.strip, whole.split("\t"))
            yield f"{label}:{line}", dict(zip(vocabulary, values, strict=False))


def is_frame(value: object) -> bool:
    return type(value).__name__ in ("DataFrame", "LazyFrame")


def frame_records(frame: Any, start: int = 0, size: int | None = None) -> list[dict[Any, Any]]:
    """The rows of a polars frame, eager or lazy, or of a pandas one."""
    if type(frame).__module__.startswith("polars"):
        return list(frame.lazy().slice(start, size).collect().to_dicts())
    part = frame.iloc[start:][:size]
    columns = [part.iloc[:, at].tolist() for at in range(len(part.columns))]
    return [dict(zip(part.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def _frame_rows(frame: Any) -> Iterator[dict[Any, Any]]:
    for start in count(0, _FRAME_ROWS):
        if not (rows := frame_records(frame, start, _FRAME_ROWS)):
            return
        yield from rows


def scan_parquet(file: File) -> Any:
    """Polars gets bytes, never a name that it might take for a pattern or an address."""
    import polars as pl

    return pl.scan_parquet(io.BytesIO(read_bytes(file)))


@contextmanager
def whole_parquet(file: File) -> Iterator[None]:
    """Polars' complaints about a damaged file become our own."""
    from polars.exceptions import PanicException, PolarsError

    try:
        yield
    except (PolarsError, PanicException, OSError) as error:
        problem = f"is not a whole Parquet file ({clip(str(error))})"
        raise InputError(f"{file.label}: {problem}.") from None


def members(value: object) -> Mapping[Any, Any] | None:
    """An object's fields by name, without copying them. None for text, numbers and lists."""
    if type(value) is dict or isinstance(value, Mapping):
        return value
    if value is None or isinstance(value, str | int | float | list):
        return None
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # Elasticsearch's client wraps the JSON that it received.
    if isinstance(body := getattr(value, "body", None), dict):
        return body
    return getattr(value, "__dict__", None) or None


def _children(value: object) -> Mapping[Any, Any]:
    """A path goes into a list of one object by `0`, as in content.0.text."""
    if isinstance(value, list) and len(value) == 1 and members(value[0]):
        return {"0": value[0]}
    return members(value) or {}


def paths_in(record: object, above: Path = ()) -> Iterator[Path]:
    """The path of every field, each before those inside it."""
    for key, value in _children(record).items():
        yield (path := (*above, key))
        if len(path) < _DEEPEST:
            yield from paths_in(value, path)


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def locate(record: object, name: str) -> Path | None:
    """Where a column's name, or a dotted path such as metadata.source, leads in `record`."""
    fields = _children(record)
    if name in fields:
        return (name,)
    for key, value in fields.items():
        if name.startswith(f"{key}.") and (rest := locate(value, name[len(str(key)) + 1 :])):
            return (key, *rest)
    return next(((key,) for key in fields if fold(key) == fold(name)), None)


def pluck(records: Sequence[Any], path: Path) -> Sequence[Any]:
    """Each record's value at `path`, or None where it has none."""
    for key in path:
        try:
            records = [record.get(key) for record in records]
        except AttributeError:
            records = [_children(record).get(key) for record in records]
    return records
