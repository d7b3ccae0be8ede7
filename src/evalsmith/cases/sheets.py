"""Cases in a sheet: a CSV, TSV or Excel table with a header, and a row for each case."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any

from evalsmith.base.json_values import as_text
from evalsmith.cases.columns import Cell
from evalsmith.errors import InputError
from evalsmith.files.json_text import parse_json
from evalsmith.files.reading import read_text
from evalsmith.files.sources import File
from evalsmith.files.tables import SEPARATORS, Header, cells_below, find_header, list_in, split_line
from evalsmith.text import fold, quote, sample

_ROLES = {"id": ("id", "caseid", "testid"), "input": ("input",), "tags": ("tags", "tag")}
# Keys of a case that may be columns. The cells of all but the first are JSON.
_RULES = {
    fold(key): key
    for key in (
        *("knownFailure", "minPassRate", "checks", "expected", "forbiddenTools"),
        *("maxCalls", "maxTokens", "maxSeconds", "maxCost"),
    )
}
_ID_CHARACTERS = 80


def sheet_cases(file: File, used: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's place, and its case as YAML would give it. Checks take the `used` columns."""
    # Git and Windows editors rewrite the line ends inside quoted cells too.
    text = re.sub("\r\n?", "\n", read_text(file))
    header = _header(text, file, used)
    columns = _Columns(header, used, file.label)
    # In a workbook, a cell with several lines is still one row.
    extra_lines, is_workbook = 0, file.suffix == ".xlsx"
    for line, untrimmed in cells_below(text, header, file.label):
        cells = [cell.strip() for cell in untrimmed]
        place = f"{file.label}:{line - extra_lines}"
        if is_workbook:
            extra_lines += "".join(untrimmed).count("\n")
        # Sheets that were pasted together repeat their header.
        if cells != header.names:
            cells += [""] * (len(header.names) - len(cells))
            yield place, columns.case_of(cells, place)


class _Columns:
    """What each column of a sheet is for, by its position."""

    def __init__(self, header: Header, used: Sequence[str], label: str) -> None:
        # pandas saves its row numbers under no name, and under "Unnamed: 0" the next time.
        named = {at: n for at, n in enumerate(header.names) if n and not n.startswith("Unnamed: ")}
        times = Counter(map(fold, named.values()))
        if repeated := [name for name in named.values() if times[fold(name)] > 1]:
            raise InputError(f"{label}: the column {quote(repeated[0])} is given twice. Keep one.")
        positions = {fold(name): at for at, name in named.items()}
        self.roles = {role: at for role, at in header.roles.items() if role in _ROLES}
        self.used = {name: positions[fold(name)] for name in used if name not in self.roles}
        taken = {*self.roles.values(), *self.used.values()}
        free = {at: name for at, name in named.items() if at not in taken}
        self.rules = {_RULES[fold(name)]: at for at, name in free.items() if fold(name) in _RULES}
        self.others = {name: at for at, name in free.items() if fold(name) not in _RULES}
        if not (self.others or self.roles.keys() - {"tags"}):
            raise InputError(f"{label}: no column is left for the input. Name one `input`.")

    def case_of(self, cells: list[str], place: str) -> dict[str, Any]:
        case: dict[str, Any] = {name: cells[at] for name, at in self.others.items()}
        if "input" in self.roles:
            case = {name: cell for name, cell in case.items() if cell}
            case["input"] = cells[self.roles["input"]] or None
        else:
            case = {"input": case or None}
        case["id"] = cells[self.roles["id"]] if "id" in self.roles else _id_of(case["input"])
        if "tags" in self.roles:
            case["tags"] = _names_in(cells[self.roles["tags"]])
        case |= {key: _rule(key, cells[at], place) for key, at in self.rules.items() if cells[at]}
        return case | {name: Cell(cells[at]) for name, at in self.used.items()}


def with_rules_parsed(row: Mapping[str, Any], place: str) -> dict[str, Any]:
    """A row of a sheet that another reader has read, with its cells as `case_of` takes them."""
    cells = {name: Cell(cell) for name, cell in row.items() if cell}
    rules = {
        _RULES[fold(name)]: str(cells.pop(name))
        for name in [*cells]
        if fold(name) in _RULES.keys() - {"expected"}
    }
    return cells | {key: _rule(key, cell, place) for key, cell in rules.items()}


def _rule(key: str, cell: str, place: str) -> Any:
    if key == "forbiddenTools":
        return _names_in(cell)
    is_json = key != "knownFailure" and cell[0] in "[{0123456789"
    return parse_json(cell, f"{place}: {key}", None) if is_json else cell


def _names_in(cell: str) -> list[Any]:
    listed = list_in(cell) if cell.startswith("[") else None
    names = (name.strip() for name in re.split("[,;|\n]", cell))
    return list(filter(None, names)) if listed is None else listed


def _id_of(given: str | dict[str, str] | None) -> str:
    """A short input is its own id. A longer one ends in a hash of the whole."""
    fields = sorted(given.items()) if isinstance(given, dict) else [("input", given or "")]
    words = " | ".join(" ".join(text.split()) for _, text in fields if text)
    if not words or (len(words) <= _ID_CHARACTERS and [words] == [text for _, text in fields]):
        return words
    whole = as_text([[fold(name), text] for name, text in fields if text])
    return f"{words[: _ID_CHARACTERS - 20].rstrip()} #{sha256(whole.encode()).hexdigest()[:8]}"


def _header(text: str, file: File, used: Sequence[str]) -> Header:
    wanted = {f"{{{{{name}}}}}": (fold(name),) for name in used if name not in _ROLES}
    if isinstance(file.columns, list):
        raise InputError(f"{file.label}: a sheet of cases needs a header, not a list of `columns`.")

    def is_enough(roles: Collection[str]) -> bool:
        return wanted.keys() <= set(roles) and bool(set(roles) - {"tags"})

    header = find_header(text, _ROLES | wanted, file, is_enough) or _first_full_row(text, file)
    missing = [
        name for name in used if name not in header.roles and "{{" + name + "}}" not in header.roles
    ]
    if missing:
        raise InputError(
            f"{file.label}: a check names the column {quote(missing[0])}, but the header has only "
            f"{sample(header.names, 8)}."
        )
    return header


def _first_full_row(text: str, file: File) -> Header:
    """Without a name of ours, the header is the first row with two names, if there is one."""
    lines = text.split("\n", 30)[:30]
    for number, line in enumerate(lines, 1):
        names, separator = max(
            ((split_line(line, separator), separator) for separator in SEPARATORS),
            key=lambda split: len(split[0]),
        )
        if sum(map(bool, names)) > 1:
            return Header(number, separator, names, {"first": 0})
    raise InputError(f"{file.label}: has no header. Name its columns, as in `id,input,expected`.")
