"""A set's check that takes values from each case, as in {type: exact, value: "{{expected}}"}."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any

from pydantic import (
    SerializerFunctionWrapHandler,
    ValidatorFunctionWrapHandler,
    WrapSerializer,
    WrapValidator,
)

from evalsmith.base.json_values import as_text
from evalsmith.checks.check import Answer, Check
from evalsmith.checks.kinds import AnyCheck
from evalsmith.errors import InputError
from evalsmith.files.json_text import parse_json
from evalsmith.files.tables import list_in
from evalsmith.text import quote, sample

# Any header may be named, as in {{2024 answer (en)}}. JSON and a regex's count are no names.
_COLUMN = re.compile(r'\{\{ *(?![\d, ]*\}\})(\w[^{}"\n]{0,99}?) *\}\}')
_REGEX_SYNTAX = re.compile(r"[\\^$.*+?()[\]{}|/]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_TAKE_NUMBERS = ("min", "max", "tolerance", "relativeTolerance")
_TAKE_JSON = ("json_equals", "subset", "json_schema")
_KEPT = ("id", "input", "tags", "metadata", "checks")


class Cell(str):
    """Text from a sheet, which may spell a number, a list or JSON."""

    __slots__ = ()


class ColumnCheck(Check):
    """It grades nothing itself. Each case gets a filled copy as one of its own checks."""

    written: dict[str, Any]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(_columns_in(self.written)))

    def filled(self, values: Mapping[str, Any], place: str) -> dict[str, Any] | None:
        """None if the check is optional and the case has no value for it."""
        for column in self.columns:
            if _is_empty(values[column]):
                if self.written.get("optional") is True:
                    return None
                raise InputError(
                    f"{place}: {quote(column)} is empty or missing, and the set's "
                    f"`{self.written.get('type')}` check takes its value from there. Fill it in, "
                    "or give the check `optional: true`."
                )
        try:
            check: dict[str, Any] = _fill(self.written, values, "", "")
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        return check

    def demand(self) -> str:
        raise NotImplementedError

    def fault(self, answer: Answer) -> str | None:
        raise NotImplementedError


def _columns_in(written: object) -> Iterator[str]:
    if isinstance(written, str):
        yield from _COLUMN.findall(written)
    elif isinstance(written, dict | list):
        for held in written.values() if isinstance(written, dict) else written:
            yield from _columns_in(held)


def _is_empty(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _fill(written: Any, values: Mapping[str, Any], kind: object, key: str) -> Any:
    """`kind` is the type of the check that `written` is part of, under its key `key`."""
    if isinstance(written, dict):
        if key in ("", "checks"):
            return {k: _fill(held, values, written.get("type"), k) for k, held in written.items()}
        inner = {k: k if key == "schema" and k == "pattern" else key for k in written}
        return {k: _fill(held, values, kind, inner[k]) for k, held in written.items()}
    if isinstance(written, list):
        return [_fill(held, values, kind, "item" if key == "values" else key) for held in written]
    if not isinstance(written, str) or "{{" not in written:
        return written
    if key == "pattern":
        return _COLUMN.sub(lambda c: _REGEX_SYNTAX.sub(r"\\\g<0>", _text(values[c[1]])), written)
    if whole := _COLUMN.fullmatch(written):
        return _typed(values[whole[1]], whole[1], kind, key)
    return _COLUMN.sub(lambda column: _text(values[column[1]]), written)


def _typed(value: Any, column: str, kind: object, key: str) -> Any:
    """A case's value, as the type that this key of the check takes."""
    if key in _TAKE_NUMBERS or (kind, key) == ("number", "value"):
        if isinstance(value, str) and not _NUMBER.fullmatch(value.strip()):
            raise ValueError(
                f"{quote(column)} should be a plain number such as 1234.5, not {quote(value)}."
            )
        if isinstance(value, str):
            return int(value) if value.strip().lstrip("+-").isdigit() else float(value)
        return value
    if key == "values":
        return [_typed(item, column, kind, "item") for item in _items(value, column)]
    if kind in _TAKE_JSON and isinstance(value, Cell):
        if value.startswith(("{", "[")):
            return parse_json(str(value), f"the cell under {quote(column)}", None)
        with suppress(InputError):
            return parse_json(str(value), "", None)
    takes_text = kind not in (*_TAKE_JSON, "one_of") and isinstance(value, int | float)
    return _text(value) if takes_text or isinstance(value, str) else value


def _items(value: Any, column: str) -> list[Any]:
    listed = list_in(value) if isinstance(value, Cell) and value.startswith("[") else value
    if isinstance(listed, list):
        return listed
    # Taken as one item, a list of banned words would ban none of them.
    if isinstance(value, str) and re.search("[,;|\n]", value):
        raise ValueError(
            f"{quote(column)} holds {quote(value)}, which may be one item or several. Write it as "
            'a list, such as ["a", "b"].'
        )
    return [value]


def _text(value: object) -> str:
    return str(as_text(value))


def _as_set_check(written: Any, build: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(written, dict) and any(_columns_in(written)):
        return ColumnCheck(written=written)
    return build(written)


def _as_written(check: Check, dump: SerializerFunctionWrapHandler) -> Any:
    return check.written if isinstance(check, ColumnCheck) else dump(check)


SetCheck = Annotated[AnyCheck, WrapValidator(_as_set_check), WrapSerializer(_as_written)]


class ColumnChecks:
    """Those of a set's checks that name columns."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = [check for check in checks if isinstance(check, ColumnCheck)]
        self.columns = list(dict.fromkeys(name for c in self.checks for name in c.columns))

    def added_to(self, cases: Iterable[tuple[str, Any]], label: str) -> Iterator[tuple[str, Any]]:
        """Each case and its place, as if it had been written with these checks as its own."""
        unused = dict.fromkeys(self.columns)
        for place, case in cases:
            if not isinstance(case, dict) or not isinstance(case.get("checks", []), list):
                yield place, case
                continue
            values = {column: _value_of(case, column) for column in self.columns}
            unused = {column: None for column in unused if _is_empty(values[column])}
            filled = [each for check in self.checks if (each := check.filled(values, place))]
            # A column that a check uses is no rule, whatever its name.
            rest = {key: held for key, held in case.items() if key not in values or key in _KEPT}
            yield place, rest | {"checks": [*case.get("checks", ()), *filled]}
        # Under `optional`, a slip in a column's name would switch its check off.
        if unused:
            raise InputError(f"{label}: no case has a value for {sample(unused)}, as a check asks.")


def _value_of(case: dict[str, Any], column: str) -> Any:
    holders = (case, case.get("metadata"), case.get("input"))
    return next((at[column] for at in holders if isinstance(at, dict) and column in at), None)
