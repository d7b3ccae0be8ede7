"""Delimited text with a header: find the header, and give each wanted role its column."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.sources import File
from evalsmith.text import fold, quote, sample, suggest

# Each role's usual column names, as `fold` spells them.
Vocabulary = Mapping[str, Sequence[str]]

SEPARATORS = ("\t", ",", ";", "|")
_HEADER_SEARCH_LINES = 30
_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_NUMPY_TEXTS = re.compile(rf"\[\s*+((?:{_LITERAL.pattern})\s*+)++\]")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    roles: dict[str, int]


def assign_roles(
    names: Sequence[str], vocabulary: Vocabulary, columns: object, label: str
) -> dict[str, int]:
    """The position of each role that `names` has. `columns` is the user's own choice."""
    chosen = columns if isinstance(columns, dict) else {}
    check_roles(chosen, vocabulary, label)
    folded = [fold(name) for name in names]
    roles = {
        role: folded.index(fold(name)) for role, name in chosen.items() if fold(name) in folded
    }
    for role, usual in vocabulary.items():
        if role in chosen:
            continue
        free = [at for at, name in enumerate(folded) if name in usual and at not in roles.values()]
        # The vague `id` and `text` give way to a more specific name.
        specific = [at for at in free if folded[at] not in _VAGUE] or free
        if len(specific) > 1:
            raise InputError(
                f"{label}: the columns {sample([names[at] for at in specific])} could each be the "
                f"{role}. Remove one, or choose with `columns: {{{role}: NAME}}`."
            )
        if specific:
            roles[role] = specific[0]
    return roles


_VAGUE = ("id", "text", "query", "question", "doc", "document", "topic")


def check_roles(roles: Collection[str], vocabulary: Vocabulary, label: str) -> None:
    for role in roles:
        if role not in vocabulary:
            hint = suggest(role, vocabulary)
            raise InputError(f"{label}: `columns` has the unknown role {quote(role)}. {hint}")


def missing_column(label: str, role: str, names: Collection[str], flag: str = "") -> str:
    """A message. `flag` is how the command line would name the column."""
    return (
        f"{label}: none of the columns ({sample(names, 8)}) is known as the {role}. Rename one, or "
        f"name it with `columns: {{{role}: NAME}}`{flag}."
    )


def check_chosen(names: Sequence[str], roles: Collection[str], columns: object, label: str) -> None:
    """A column that the user named must exist."""
    for role, name in columns.items() if isinstance(columns, dict) else ():
        if role not in roles:
            raise InputError(f"{label}: has no column {quote(name)}. {suggest(name, names)}")


def split_line(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def find_header(
    text: str,
    vocabulary: Vocabulary,
    file: File,
    enough: Callable[[Collection[str]], bool],
    separators: Sequence[str] = SEPARATORS,
) -> Header | None:
    """The first line whose names fill `enough` roles. Titles and comments are passed over."""
    lines = re.split(r"\r\n|\r|\n", text[: limits.MIB], maxsplit=_HEADER_SEARCH_LINES)
    for number, line in enumerate(lines[:_HEADER_SEARCH_LINES], 1):
        for separator in separators:
            # A spreadsheet's first column may be called "#".
            if line.lstrip().startswith("#" if separator == " " else "# "):
                continue
            names = line.split() if separator == " " else split_line(line, separator)
            roles = assign_roles(names, vocabulary, file.columns, file.label)
            if enough(roles):
                check_chosen(names, roles, file.columns, file.label)
                return Header(number, separator, names, roles)
    return None


def csv_rows(
    text: str, separator: str, place: Callable[[int], str], skip_lines: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """The line on which each row starts, and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    stream = islice(io.StringIO(text, newline=""), skip_lines, None)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    line = skip_lines + 1
    try:
        for cells in reader:
            yield line, cells
            line = skip_lines + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{place(line)}: is not valid CSV ({error}). Double each quote inside a quoted field."
        ) from None


def cells_below(text: str, header: Header, label: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its cells, untrimmed. Blank rows are passed over."""
    needed = max(header.roles.values()) + 1
    for line, cells in csv_rows(text, header.separator, lambda at: f"{label}:{at}", header.line):
        if any(cell.strip() for cell in cells):
            if len(cells) < needed or any(c.strip() for c in cells[len(header.names) :]):
                raise InputError(
                    f"{label}:{line}: has {len(cells)} fields where the header has "
                    f"{len(header.names)}. Put quotes around a field that holds "
                    f"{quote(header.separator)}, and check that the line is whole."
                )
            yield line, cells


def rows_below(text: str, header: Header, label: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The same, with the cells by role."""
    for line, cells in cells_below(text, header, label):
        yield line, {role: cells[at] for role, at in header.roles.items()}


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
        # NumPy prints ['a' 'b'], which Python would join into one text.
        if _NUMPY_TEXTS.fullmatch(cell):
            return list(map(ast.literal_eval, _LITERAL.findall(cell)))
        return ast.literal_eval(cell)
