"""Tables saved as one JSON object, as pandas does unless it is told orient="records".

Such an object looks like data keyed by query, and with numbers for ids it would even score.
"""

from collections.abc import Collection, Mapping
from typing import Any

from evalsmith.errors import InputError
from evalsmith.retrieval.readers.hits import is_container
from evalsmith.retrieval.readers.roles import QRELS, RUN, Reading
from evalsmith.text import fold

_MOST_COLUMNS = 200
_SPLIT, _TABLE = {"columns", "data"}, {"schema", "data"}


def _roles_among(keys: Collection[Any], reading: Reading) -> set[str]:
    if len(keys) > _MOST_COLUMNS:
        return set()
    names = set(map(fold, keys))
    usual = {**RUN.vocabulary, **QRELS.vocabulary, **reading.kind.vocabulary}
    roles = {role for role, known in usual.items() if names.intersection(known)}
    return roles | {role for role, name in reading.named.items() if fold(name) in names}


def _is_a_row(key: object, value: object, reading: Reading) -> bool:
    """Whether an entry is a row under its index, and not a query with its hits."""
    if not isinstance(value, Mapping) or not (roles := _roles_among(value.keys(), reading)):
        return False
    names_an_id = any(
        fold(name).endswith(("id", "docno")) and _roles_among([name], reading)
        for name in value
        if fold(name) != "id"
    )
    if any(map(is_container, value.values())):
        return str(key) == "0" and "query" in roles and names_an_id
    known = [name for name in value if _roles_among([name], reading)]
    return names_an_id or (str(key) == "0" and len(known) > 1)


def may_be_a_table(keys: Collection[Any], first: tuple[Any, Any], reading: Reading) -> bool:
    """A quick look at the keys and the first entry, before the rest is decoded."""
    has_wrapper = len(keys) <= 3 and "data" in keys
    return has_wrapper or bool(_roles_among(keys, reading)) or _is_a_row(*first, reading)


def table_records(data: Mapping[Any, Any], reading: Reading) -> list[Any] | None:
    """The table's rows, or None if `data` is keyed by query after all."""
    first = next(iter(data.items()), None)
    if first is None or not may_be_a_table(data.keys(), first, reading):
        return None
    if (rows := wrapped_rows(data, reading.label)) is not None:
        return rows
    if _is_a_row(*first, reading):
        return list(data.values())
    roles, columns = _roles_among(data.keys(), reading), list(data.values())
    are_series = all(isinstance(c, Mapping) and c.keys() == first[1].keys() for c in columns)
    are_lists = all(isinstance(c, list) and len(c) == len(first[1]) for c in columns)
    # A query may be called "text", but its documents are then not row numbers.
    is_named = len(roles & {"query", "doc", "grade", "score"}) > 1 or (
        roles and _starts_at_zero(first[1])
    )
    if are_series and is_named and len(columns) > 1:
        return [{name: data[name][index] for name in data} for index in first[1]]
    if are_lists and "query" in roles and roles & {"doc", "text"}:
        return [dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _starts_at_zero(column: object) -> bool:
    return isinstance(column, Mapping) and str(next(iter(column), "")) == "0"


def wrapped_rows(data: Mapping[Any, Any], label: str) -> list[Any] | None:
    """The rows of a table in the `split` or `table` orientation."""
    try:
        if len(data) <= 3 and data.keys() - {"index"} == _SPLIT:
            return [dict(zip(data["columns"], row, strict=True)) for row in data["data"]]
        return list(data["data"]) if data.keys() == _TABLE else None
    except (TypeError, ValueError):
        raise InputError(f'{label}: is not a whole table. Save it with orient="records".') from None
