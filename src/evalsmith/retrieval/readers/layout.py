"""Work out, from its first lines, how a text file lays out its columns."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice, pairwise

from evalsmith.errors import InputError
from evalsmith.files.sources import File
from evalsmith.files.tables import SEPARATORS, Header, check_chosen, find_header, split_line
from evalsmith.retrieval.readers.roles import (
    QRELS,
    RUN,
    SKIPPED,
    Kind,
    Order,
    Reading,
    names_a_list,
)
from evalsmith.text import count, fold, quote

WHITESPACE = " "
# What is trimmed from around a cell.
PADDING = " \t\u00a0"
TREC_RANK, TREC_TAG = 3, 5
NO_SPACES = "If an id holds a space, save the file as CSV or TSV with a header."
NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_SAMPLE_LINES = 2500

_TREC = {
    RUN.name: ["query", SKIPPED, "doc", "rank", "score", SKIPPED],
    QRELS.name: ["query", SKIPPED, "doc", "grade"],
}


@dataclass(frozen=True)
class Layout:
    reading: Reading
    separator: str
    width: int
    # The position of each column that is read, by role.
    columns: dict[str, int]
    order: Order
    # The header's cells and its line, or nothing for a file without one.
    names: list[str] | None = None
    skip_lines: int = 0
    has_lists: bool = False
    # A TREC run keeps trec_eval's order. Without a header, it may have more than six columns.
    is_trec: bool = False
    # An unnamed column that was taken for ranks must go on looking like them.
    whole_values: bool = False

    @property
    def has_comments(self) -> bool:
        return self.names is None or self.separator == WHITESPACE

    @property
    def allows_extra(self) -> bool:
        return self.is_trec and self.names is None

    @property
    def quoted(self) -> bool:
        return self.separator != WHITESPACE


def split_fields(line: str) -> list[str]:
    """At ASCII spaces and tabs only, as trec_eval does."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def detect_layout(head: str, file: File, reading: Reading) -> Layout:
    if isinstance(file.columns, list) or file.format in ("trec", "msmarco"):
        return _headerless(head, file, reading)
    search = partial(
        find_header,
        head,
        reading.essential(reading.kind.vocabulary),
        replace(file, columns=reading.named),
        {"query", reading.needs[0]}.issubset,
    )
    # Spaces come last, or a title such as "Query to document relevance" would be the header.
    header = search(SEPARATORS) or search([WHITESPACE])
    if header and (file.columns or not any(map(NUMBER.fullmatch, header.names))):
        return _headed(header, head, reading)
    return _headerless(head, file, reading)


def _lines(head: str) -> list[str]:
    return head.replace("\r\n", "\n").replace("\r", "\n").split("\n")[:_SAMPLE_LINES]


def _cells(line: str, separator: str) -> list[str]:
    return split_fields(line) if separator == WHITESPACE else split_line(line, separator)


def _headed(header: Header, head: str, reading: Reading) -> Layout:
    label, names, lines = reading.label, header.names, _lines(head)
    roles = reading.roles_of(names, reading.kind.vocabulary, reading.named, label)
    order = reading.order(roles)
    for number, line in enumerate(lines[: header.line - 1], 1):
        cells = _cells(line, header.separator)
        is_row = len(cells) == len(names) and all(cells) and not line.startswith("#")
        if is_row and order.by and NUMBER.fullmatch(cells[roles[order.by]]):
            raise InputError(f"{label}:{number}: is data above the header. Move the header up.")
    if not "".join(lines[header.line :]).strip(" \t,;"):
        raise InputError(f"{label}: has a header but no rows.")
    main = roles[reading.needs[0]]
    rows = _sample_rows(lines[header.line :], header.separator)
    first = next((cells for cells in rows if len(cells) > main and cells[main]), [])
    has_lists = bool(first) and _is_a_list(first[main], reading)
    if not has_lists and names_a_list(names[main]):
        raise InputError(
            f'{label}: write each list under {quote(names[main])} as ["a", "b"], '
            "or rename the column doc_id if it holds one document."
        )
    if not has_lists:
        reading.check_has_roles(roles, names, label)
    cell_at = dict(enumerate(first))
    if order.by in ("score", "distance") and not any(
        cells[roles[order.by]] for cells in rows if len(cells) > roles[order.by]
    ):
        # Scores that are blank throughout leave the rank, or the order of the rows.
        order = Order(order.against, order.by)
    if not has_lists and not roles.keys() & set(reading.kind.value_roles):
        # A filled column counts even without a name, but for the index that pandas puts first.
        others = {
            name: cell_at.get(at, "")
            for at, name in enumerate(names)
            if at not in roles.values() and (name or (at and cell_at.get(at)))
        }
        reading.check_nothing_is_a_value(others, names, label, has_lists=False)
    is_trec = reading.kind is RUN and "q0" in map(fold, names)
    layout = Layout(
        reading, header.separator, len(names), roles, order, names, header.line, has_lists, is_trec
    )
    return _trimmed(layout, rows)


def _sample_rows(lines: list[str], separator: str) -> list[list[str]]:
    """A quoted cell may run over several lines."""
    if separator == WHITESPACE:
        return list(map(split_fields, lines))
    rows: list[list[str]] = []
    with suppress(csv.Error):
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append([cell.strip() for cell in cells])  # noqa: PERF401
    return rows


def _is_a_list(cell: str, reading: Reading) -> bool:
    """A passage may start with a bracket too, but a list of passages starts with a quote."""
    if "text" in reading.needs:
        return re.match(r"""\[\s*(['"{(\[]|\]$)""", cell) is not None
    return cell.startswith("[") and cell.endswith("]")


def _trimmed(layout: Layout, rows: list[list[str]]) -> Layout:
    """The layout without the numbers that neither rank the rows nor need checking."""
    order = layout.order
    if layout.is_trec and order == ("score", "rank") and _some_ranks_agree(rows, layout.columns):
        order = Order("score")
    unused = set(layout.reading.kind.value_roles).difference(order)
    columns = {
        role: at
        for role, at in layout.columns.items()
        if role not in unused and layout.reading.reads(role)
    }
    return replace(layout, columns=columns, order=order)


def _some_ranks_agree(rows: list[list[str]], columns: dict[str, int]) -> bool:
    """If so, a TREC run's ranks do not run against its scores throughout, and can be ignored."""
    earlier: dict[str, tuple[float, float]] = {}
    for cells in rows:
        with suppress(ValueError, IndexError):
            rank, score = float(cells[columns["rank"]]), float(cells[columns["score"]])
            other_rank, other_score = earlier.setdefault(cells[columns["query"]], (rank, score))
            if (rank - other_rank) * (score - other_score) < 0:
                return True
    return False


def _headerless(head: str, file: File, reading: Reading) -> Layout:
    kind = reading.kind
    numbered = [(n, line) for n, line in enumerate(_lines(head), 1) if line.strip(" \t,;")]
    numbered = [(n, line) for n, line in numbered if not line.lstrip().startswith("#")]
    if not numbered:
        raise InputError(f"{file.label}: has no data, only blank lines and comments.")
    lines, place = [line for _, line in numbered], f"{file.label}:{numbered[0][0]}"
    listed = file.columns if isinstance(file.columns, list) else None
    separator = WHITESPACE if file.format == "trec" else _separator(lines, listed)
    rows = [_cells(line.rstrip(separator), separator) for line in lines]
    if listed is not None:
        roles = listed
    elif file.format == "trec":
        roles = _TREC[kind.name]
    else:
        roles = _usual_roles(rows, separator, file, reading, place)
    if "text" in reading.needs and "text" not in roles:
        raise InputError(
            f"{file.label}: holds ids, but evidence labels are matched on each passage's text. "
            'Save the hits as {"q1": [{"text": "..."}]}, or add a `text` column.'
        )
    if any(roles.count(role) != 1 for role in {"query", *reading.needs, *roles} - {SKIPPED}):
        raise InputError(
            f"{file.label}: `columns` should list query and {' and '.join(reading.needs)}, "
            "and no role twice."
        )
    columns = {role: at for at, role in enumerate(roles) if role != SKIPPED}
    order = reading.order(columns)
    has_header = _is_a_header(rows[0], columns, kind, place)
    layout = Layout(
        reading,
        separator,
        len(roles),
        columns,
        order,
        skip_lines=numbered[0][0] if has_header else 0,
        is_trec=len(roles) == 6 and roles[::2] == _TREC[RUN.name][::2],
        whole_values=order.by == "rank" and file.columns is None,
    )
    return _trimmed(layout, rows)


def _is_a_header(cells: list[str], columns: dict[str, int], kind: Kind, place: str) -> bool:
    """Whether a file whose columns were listed by position starts with their names anyway."""
    if any(map(NUMBER.fullmatch, cells)):
        return False
    known = [
        at < len(cells) and fold(cells[at]) in kind.vocabulary[role] for role, at in columns.items()
    ]
    has_numbers = columns.keys() & set(kind.value_roles)
    if any(known) and not (all(known) or has_numbers):
        raise InputError(
            f"{place}: could be a header or data. If it is a header, name the columns, as in "
            f"`columns: {{query: {cells[columns['query']]}, doc: NAME}}`. If it is data, add one."
        )
    return any(known)


def _separator(lines: list[str], listed: list[str] | None) -> str:
    """Spaces and tabs, unless the lines are plainly cut some other way."""
    words = split_fields(lines[0])
    is_trec = len(words) >= 4 and (words[1].upper() == "Q0" or words[1].isdecimal())
    for separator in (each for each in SEPARATORS if each in lines[0]):
        widths = {len(split_line(line, separator)) for line in islice(lines, 200)}
        cells = split_line(lines[0], separator)
        if separator == "\t":
            # Three tabbed columns may hold ids with spaces, unless a TREC file mixes the two.
            mixed = all(split_fields(line)[1:2] in (["0"], ["Q0"]) for line in lines)
            if "text" in (listed or ()) and min(widths) > 1:
                return separator
            if widths == {3} and NUMBER.fullmatch(cells[2]) and not (is_trec and mixed):
                return separator
        elif min(widths) >= (2 if listed and len(listed) == 2 else 3) and not is_trec:
            return separator
    return WHITESPACE


def _usual_roles(
    rows: list[list[str]], separator: str, file: File, reading: Reading, place: str
) -> list[str]:
    kind = reading.kind
    first, trec = rows[0], _TREC[kind.name]
    if file.columns or not any(map(NUMBER.fullmatch, first)):
        _refuse_first_line(rows, reading, place)
    if kind is QRELS and len(first) == len(trec) and _starts_with_row_numbers(rows):
        raise InputError(
            f"{place}: the first column could be row numbers or query ids. Say which with "
            "`columns: ['-', query, doc, grade]` or `format: trec` "
            "(--qrels-columns, --qrels-format)."
        )
    if len(first) == len(trec) or (kind is RUN and len(first) > len(trec)):
        return trec
    if len(first) == 3:
        if kind is QRELS:
            return ["query", "doc", "grade"]
        if reading.order_by in ("score", "distance"):
            return ["query", "doc", "score"]
        return ["query", "doc", "rank" if file.format == "msmarco" else _third_column(rows, file)]
    cause = ""
    if first[1:2] in (["0"], ["Q0"]) and len(first) == (4 if kind is RUN else 6):
        cause = "Are the qrels and the run swapped? "
    elif len(first) > len(trec) and separator == WHITESPACE:
        cause = f"{NO_SPACES} "
    numbers = ["rank", "score"] if kind is RUN else ["grade"]
    example = ", ".join(["query", "doc", *numbers][: max(len(first), 2)])
    raise InputError(
        f"{place}: has {count(len(first), 'field')}, where {kind.name} files have {len(trec)} "
        f"(TREC) or 3. {cause}If it is right, list its "
        f"columns, as in `columns: [{example}]` (--{kind.name}-columns)."
    )


def _starts_with_row_numbers(rows: list[list[str]]) -> bool:
    """As pandas writes them. In TREC qrels, the second column would hardly vary."""
    counts_up = all(cells[:1] == [str(at)] for at, cells in enumerate(rows))
    return counts_up and len({tuple(cells[1:2]) for cells in rows}) > 1


def _refuse_first_line(rows: list[list[str]], reading: Reading, place: str) -> None:
    """It is not data, and no header was recognised: say what it lacks to be one."""
    names = rows[0] if len(rows[0]) > 1 else re.split("[,;|]", rows[0][0])
    roles = reading.roles_of(names, reading.kind.vocabulary, reading.named, reading.label)
    check_chosen(names, roles, reading.named, reading.label)
    if not roles and len(rows[0]) != len(rows[-1]):
        raise InputError(
            f"{place}: is neither data nor a header that names the query and doc columns. "
            "If it is a title, remove it or start it with #."
        )
    # Two unknown words may be a query and a document.
    if roles or len(rows[0]) != 2:
        reading.check_has_roles(roles, names, place)


def _third_column(rows: list[list[str]], file: File) -> str:
    """Ranks count up from 0 or 1, and a fraction is a score. Anything else could be either."""
    rows = [cells for cells in rows if len(cells) == 3 and cells[1] and NUMBER.fullmatch(cells[2])]
    numbers = [(cells[0], float(cells[2].replace(",", "."))) for cells in rows]
    if not all(number.is_integer() for _, number in numbers):
        return "score"
    by_query = groupby(sorted(numbers, key=lambda pair: pair[0]), key=lambda pair: pair[0])
    columns = ([number for _, number in pairs] for _, pairs in by_query)
    if all(c[0] in (0, 1) and all(a < b for a, b in pairwise(c)) for c in columns):
        return "rank"
    raise InputError(
        f"{file.label}: the third column could be a rank or a score. Say which with "
        "`columns: [query, doc, rank]` or `columns: [query, doc, score]` "
        "(--run-columns query,doc,rank), or add a header."
    )
