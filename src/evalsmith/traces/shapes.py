"""How a format describes its objects, and the helpers that take them apart."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from evalsmith.base import KeyPath
from evalsmith.errors import InputError
from evalsmith.files.json_text import parse_json
from evalsmith.text import quote, sample

if TYPE_CHECKING:
    from evalsmith.traces.builder import TraceBuilder

Item = dict[str, Any]
Reader = Callable[[Any, "TraceBuilder"], None]

_HOLDS_CALLS = re.compile(
    r"(tool|function)s?.?(call|use|invocation|request)|^(calls|actions)$|steps$", re.IGNORECASE
)


class ShapeError(Exception):
    """Part of a trace is not understood. `path` grows on the way out."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: KeyPath = ()


class Shape(NamedTuple):
    """An object that has `key` and passes `fits` is read by `read`."""

    # None if no one key marks the shape.
    key: str | None
    read: Reader
    fits: Callable[[Item], object] = bool

    def has(self, item: Item) -> bool:
        return bool((self.key is None or self.key in item) and self.fits(item))


# Shapes by their key.
Shapes = dict[str | None, list[Shape]]


@dataclass(frozen=True)
class LogFormat:
    """What one provider or framework writes, and the function that reads each thing."""

    # Parts of a message by their `type`, where `*` stands for a family: "*_call" or "tool-*".
    parts: dict[str, Reader] = field(default_factory=dict)
    # Parts that have no `type`, by the key that holds them.
    keys: dict[str, Reader] = field(default_factory=dict)
    # Messages with a role, by a key of the framework's own, and how to spell them as usual.
    spellings: dict[str, Callable[[Item], Item]] = field(default_factory=dict)
    # Messages, events and results that have no role.
    items: Shapes = field(default_factory=dict)
    # Lists whose items make sense only together. One item of the shape decides for the list.
    logs: Shapes = field(default_factory=dict)

    def __or__(self, other: "LogFormat") -> "LogFormat":
        return LogFormat(
            self.parts | other.parts,
            self.keys | other.keys,
            self.spellings | other.spellings,
            shapes(*shapes_in(self.items, other.items)),
            shapes(*shapes_in(self.logs, other.logs)),
        )


def shapes(*listed: Shape) -> Shapes:
    table: Shapes = {}
    for shape in dict.fromkeys(listed):
        table.setdefault(shape.key, []).append(shape)
    return table


def shapes_in(*tables: Shapes) -> list[Shape]:
    return [shape for table in tables for listed in table.values() for shape in listed]


def reader_for(table: Shapes, objects: list[Item]) -> Reader | None:
    """The reader of the one shape that any of `objects` has."""
    found = None
    for item in objects:
        for key in (None, *item):
            for shape in table.get(key, ()):
                if shape.read is not found and shape.fits(item):
                    if found:
                        raise ShapeError(
                            "fits several trace formats. Name one, as in {path: ..., format: otel}."
                        )
                    found = shape.read
    return found


def read_each(items: object, read: Reader, builder: "TraceBuilder", key: str | None = None) -> None:
    """Read a list of objects, so that an error says which one it is about."""
    done = -1
    try:
        if not isinstance(items, list):
            raise ShapeError(f"should be a list, not {quote(items, 40)}.")
        for item in items:
            done += 1
            if type(item) is not dict:
                refuse(item)
            read(item, builder)
    except ShapeError as error:
        error.path = (*([key] if key else []), *([done] if done >= 0 else []), *error.path)
        raise


def read_under(item: Item, key: str, read: Reader, builder: "TraceBuilder") -> None:
    """Read one value, so that an error names its key."""
    try:
        read(item[key], builder)
    except ShapeError as error:
        error.path = (key, *error.path)
        raise


def skip(item: Item, builder: "TraceBuilder") -> None:
    """The reader of what is neither a call, a result nor an answer."""


def member(item: Item, key: str) -> Item:
    """The object under `key`."""
    value = item.get(key)
    if not isinstance(value, dict):
        raise ShapeError(f"{quote(key)} should be an object, not {quote(value, 40)}.")
    return value


def as_object(value: object) -> Item:
    """An optional object, which is empty if `value` is anything else."""
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[Item]:
    """The objects of an optional list."""
    return [item for item in value if type(item) is dict] if isinstance(value, list) else []


def first(item: Item, *keys: str) -> Any:
    """The first value that is not null."""
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None


def decoded(value: object) -> Any:
    """The value that JSON text spells. Anything else is returned as it is."""
    try:
        return parse_json(value, "", log=True) if isinstance(value, str) else value
    except InputError:
        return value


def holds_arguments(item: Item) -> bool:
    return "name" in item and not item.keys().isdisjoint(("args", "arguments", "input"))


def refuse(item: object, _: object = None) -> NoReturn:
    """The reader of what is not understood."""
    what = quote(item, 40)
    if isinstance(item, dict) and item:
        kind = f" of type {quote(item['type'], 40)}" if "type" in item else ""
        what = f"an object{kind} with the keys {sample(item, 5)}"
    raise ShapeError(
        f"{what} is in no trace format that evalsmith reads. Give the run's final result or "
        "messages, or a list of {tool, args}. See docs/traces.md."
    )


def refusal(what: str, instead: str) -> Reader:
    """The reader of a shape that is known, but does not give a whole run."""

    def read(item: object, builder: "TraceBuilder") -> NoReturn:
        raise ShapeError(f"holds {what}, which evalsmith does not read. {instead}.")

    return read


def refuse_unread_calls(item: Item, keys: Iterable[str]) -> None:
    """Stop at any of `keys` that seems to hold calls, which would otherwise count as none."""
    for key in sorted(keys):
        if item[key] and isinstance(item[key], list | dict) and _HOLDS_CALLS.search(key):
            raise unread_calls(key)


def unread_calls(key: str) -> ShapeError:
    return ShapeError(
        f"{quote(key)} seems to hold tool calls, in a place where evalsmith does not read them. "
        "Give a list of {tool, args}, or see docs/traces.md."
    )
