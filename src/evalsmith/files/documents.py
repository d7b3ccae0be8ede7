"""Tell a file's format, and read it whole as JSON, JSON Lines or YAML."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from evalsmith import limits, progress
from evalsmith.base import KeyPath, parse
from evalsmith.errors import InputError
from evalsmith.files.json_text import check_depth, parse_json
from evalsmith.files.reading import PARQUET, check_text, decode, open_bytes, read_text
from evalsmith.files.sources import File, Inline, Source, refuse_order

T = TypeVar("T")

FORMAT_BY_SUFFIX = {".yaml": "yaml", ".yml": "yaml", ".jsonl": "jsonl", ".ndjson": "jsonl"}
REPORT_EVERY = 1000
_FORMATS = ("json", "jsonl", "yaml")
_RECORD_FORMATS = ("trec", "msmarco", "beir", "csv", "tsv", *_FORMATS, "parquet")
_HEAD_BYTES = limits.MIB // 4
# One line that is a whole object, followed by another object: JSON Lines under any name.
_TWO_RECORDS = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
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
    source.check_format(_FORMATS)
    named = _named_format(source)
    if named == "yaml":
        from evalsmith.files.yaml_text import parse_yaml

        value, line_of = parse_yaml(read_text(source, limits.YAML_BYTES), source.label)
        return Document(value, source.label, line_of)
    text = read_text(source)
    if _TWO_RECORDS.match(text) or (named == "jsonl" and not _ARRAY_OF_LINES.match(text)):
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
    for number, line in enumerate(_lines(text), first_line):
        if line and not line.isspace():
            yield number, parse_json(line, label, number, log=log, nan=nan)


def _lines(text: str) -> Iterator[str]:
    """One at a time, to spare memory. Not at U+2028, which JSON strings may hold."""
    line_end, start = "\n" if "\n" in text else "\r", 0
    while (end := text.find(line_end, start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def format_of(file: File) -> tuple[str, str]:
    """The format of a file of records (parquet, json, jsonl, yaml or table), and its start."""
    file.check_format(_RECORD_FORMATS)
    with open_bytes(file) as (stream, _):
        start = stream.read(_HEAD_BYTES)
    if file.format == "parquet" or start.startswith(PARQUET) or file.suffix == ".parquet":
        return "parquet", ""
    if len(start) == _HEAD_BYTES:
        # End at a line break or, failing that, between characters.
        start = start[: start.rfind(b"\n") + 1] or start.rstrip(bytes(range(128, 256)))
    head = check_text(decode(start, file.label), file.label)
    return _format_in(head, file), head


def _format_in(text: str, file: File) -> str:
    """A JSON list is "json" under any name, and so is an object unless another follows it."""
    named, opening = _named_format(file), text[:_HEAD_BYTES].lstrip()[:1]
    if named == "yaml":
        return named
    looks_like_json = opening == "{" or (opening == "[" and file.suffix not in (".csv", ".tsv"))
    has_comment = file.suffix == ".json" and opening == "/"
    if named not in _FORMATS and (named or not (looks_like_json or has_comment)):
        return "table"
    is_lines = (named == "jsonl" and opening != "[") or _TWO_RECORDS.match(text)
    return "jsonl" if is_lines else "json"


def _named_format(file: File) -> str | None:
    return file.format or FORMAT_BY_SUFFIX.get(file.suffix)


def line_records(source: Source, task: str, *, log: bool) -> Iterator[tuple[str, Any]] | None:
    """Each record's place and value, or None if `source` is not ordinary JSON Lines.

    Lines are decoded one at a time. Decoded all at once, they would fill the memory.
    """
    if not isinstance(source, File) or source.format or source.columns or source.order_by:
        return None
    if _named_format(source) != "jsonl":
        return None
    text = read_text(source)
    if not _TWO_RECORDS.match(text):
        return None
    return decoded_lines(text, source.label, task, log)


def decoded_lines(text: str, label: str, task: str, log: bool) -> Iterator[tuple[str, Any]]:
    """The place and value of each line of JSON Lines."""
    last_line = text.count("\n") + 1
    for done, (line, value) in enumerate(json_lines(text, label, log=log), 1):
        if done % REPORT_EVERY == 0:
            progress.report(task, line, last_line)
        yield f"{label}:{line}", value
