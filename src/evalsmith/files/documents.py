"""A source read whole as JSON, JSON Lines or YAML."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from evalsmith import limits, progress
from evalsmith.base import KeyPath, parse
from evalsmith.errors import InputError
from evalsmith.files.json_text import check_depth, parse_json
from evalsmith.files.reading import read_text
from evalsmith.files.sources import File, Inline, Source, refuse_order

T = TypeVar("T")

FORMAT_BY_SUFFIX = {".yaml": "yaml", ".yml": "yaml", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_FORMATS = ("json", "jsonl", "yaml")
# One line that is a whole object, followed by another object: JSON Lines under any name.
TWO_RECORDS = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_ARRAY_OF_LINES = re.compile(r"\s*\[[ \t]*[\r\n]")


@dataclass(frozen=True)
class Document:
    """A decoded value. JSON Lines is the list of its lines' values, with `is_lines` set."""

    value: Any
    label: str
    line_of: Callable[[KeyPath], int] | None = None
    is_lines: bool = False

    def place(self, path: KeyPath = ()) -> str:
        """The label, with the line of `path` where the format gives one."""
        return f"{self.label}:{self.line_of(path)}" if self.line_of and path else self.label

    def parse(self, shape: type[T]) -> T:
        return parse(shape, self.value, self.place)


def load(source: Source, *, log: bool = False, nan: bool = False) -> Document:
    """Set `log` for what a program recorded: it is decoded faster and more leniently.

    Set `nan` if the reader checks the numbers that it uses: a NaN elsewhere is then no error.
    """
    refuse_order(source)
    if source.columns is not None:
        raise InputError(f"{source.label}: `columns` applies only to tables. Remove it.")
    if isinstance(source, Inline):
        check_depth(source.value, source.label)
        return Document(source.value, source.label)
    kind = _format_of(source)
    if kind == "yaml":
        from evalsmith.files.yaml_text import parse_yaml

        value, line_of = parse_yaml(read_text(source, limits.YAML_BYTES), source.label)
        return Document(value, source.label, line_of)
    text = read_text(source)
    if TWO_RECORDS.match(text) or (kind == "jsonl" and not _ARRAY_OF_LINES.match(text)):
        numbered = list(json_lines(text, source.label, log=log, nan=nan))
        values = [value for _, value in numbered]
        if len(values) == 1 and isinstance(values[0], list):
            return Document(values[0], source.label)
        lines = [line for line, _ in numbered]
        return Document(values, source.label, lambda path: lines[int(path[0])], is_lines=True)
    return Document(parse_json(text, source.label, log=log, nan=nan), source.label)


def json_lines(
    text: str, label: str, first_line: int = 1, *, log: bool = False, nan: bool = False
) -> Iterator[tuple[int, Any]]:
    """Each non-blank line's number and value."""
    # Not splitlines(): it also breaks at U+2028, which JSON strings may hold.
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), first_line):
        if line and not line.isspace():
            yield number, parse_json(line, label, number, log=log, nan=nan)


def _format_of(file: File) -> str:
    file.check_format(_FORMATS)
    return file.format or FORMAT_BY_SUFFIX.get(file.suffix, "json")


REPORT_EVERY = 1000


def line_records(source: Source, task: str, *, log: bool) -> Iterator[tuple[str, Any]] | None:
    """Each record's place and value, or None if `source` is not ordinary JSON Lines.

    Lines are decoded one at a time. Decoded all at once, they would fill the memory.
    """
    if not isinstance(source, File) or source.format or source.columns or source.order_by:
        return None
    if FORMAT_BY_SUFFIX.get(source.suffix) != "jsonl":
        return None
    text = read_text(source)
    if not (TWO_RECORDS.match(text) and "\n" in text):
        return None
    return _decoded(text, source.label, task, log)


def _decoded(text: str, label: str, task: str, log: bool) -> Iterator[tuple[str, Any]]:
    last_line = text.count("\n") + 1
    for done, (line, value) in enumerate(json_lines(text, label, log=log), 1):
        if done % REPORT_EVERY == 0:
            progress.report(task, line, last_line)
        yield f"{label}:{line}", value
