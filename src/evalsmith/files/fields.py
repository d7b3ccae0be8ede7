"""Values inside records, whether those are decoded JSON or a framework's live objects."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalsmith.text import fold

Path = tuple[Any, ...]

_DEEPEST = 4


def members(value: object) -> Mapping[Any, Any] | None:
    """An object's fields by name, without copying them. None for text, numbers and lists."""
    if type(value) is dict or isinstance(value, Mapping):
        return value
    if value is None or isinstance(value, str | int | float | list):
        return None
    if isinstance(value, tuple):
        return value._asdict() if hasattr(value, "_asdict") else None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # Elasticsearch's client wraps the JSON that it received.
    if isinstance(body := getattr(value, "body", None), dict):
        return body
    return getattr(value, "__dict__", None) or None


def paths_in(record: object, above: Path = ()) -> Iterator[Path]:
    """The path of every field, each before those inside it."""
    for key, value in (members(record) or {}).items():
        yield (path := (*above, key))
        if len(path) < _DEEPEST:
            yield from paths_in(value, path)


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def locate(record: object, name: str) -> Path | None:
    """Where a column's name, or a dotted path such as metadata.source, leads in `record`."""
    fields = members(record) or {}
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
            records = [(members(record) or {}).get(key) for record in records]
    return records
