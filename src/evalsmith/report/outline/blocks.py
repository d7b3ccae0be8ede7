"""What a report is made of, before it takes a format, and how its numbers are written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, takewhile
from typing import Literal, NamedTuple

from evalsmith.base.results import Interval, p_text, score_text
from evalsmith.base.section import Section, Tone
from evalsmith.text import abridge, count, sample

_NAME_LENGTH = 120
_DETAIL_LENGTH = 300
_DETAILS = 5


class Text(NamedTuple):
    """A paragraph, or a cell that has a tone. The words carry the meaning without the colour."""

    text: str
    tone: Tone | None = None


class Column(NamedTuple):
    """A name may be folded to fit; a word or a number always stays whole."""

    title: str
    kind: Literal["name", "word", "number"] = "number"


class Row(NamedTuple):
    cells: Sequence[str | Text | None]
    details: Sequence[str] = ()


@dataclass
class Table:
    """`total` counts the rows that are not listed too. The first `keys` columns identify a row."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    total: int = 0
    keys: int = 1

    def __post_init__(self) -> None:
        """Drop each column in which every cell is None."""
        used = [any(r.cells[at] is not None for r in self.rows) for at in range(len(self.columns))]
        if self.rows and not all(used):
            self.keys = sum(used[: self.keys])
            self.columns = list(compress(self.columns, used))
            self.rows = [Row(list(compress(row.cells, used)), row.details) for row in self.rows]

    def rest(self) -> str | None:
        missing = self.total - len(self.rows)
        return f"... and {missing:,} more ({self.total:,} in all)" if missing > 0 else None


Block = Text | Table
# Among a section's blocks, those after this one are left out of the brief terminal report.
MORE = Text("")


class Part(NamedTuple):
    """`passed` is None where nothing was checked, as for scores without a gate."""

    title: str
    passed: bool | None
    blocks: list[Block]


def shown(blocks: Iterable[Block], *, verbose: bool = True) -> list[Block]:
    """The blocks that a report prints: no empty table, and what follows `MORE` only if verbose."""
    wanted = blocks if verbose else takewhile(lambda block: block is not MORE, blocks)
    return [b for b in wanted if (b.rows or b.total if isinstance(b, Table) else b is not MORE)]


def as_text(cell: str | Text | None) -> Text:
    return cell if isinstance(cell, Text) else Text(cell or "")


def verdict(passed: bool) -> Text:
    return Text("PASS", "pass") if passed else Text("FAIL", "fail")


def words(key: str) -> str:
    return key.replace("_", " ")


def p_value(value: float) -> str:
    return p_text(value).removeprefix("p ").removeprefix("= ")


def span(interval: Interval) -> str:
    return f"[{score_text(interval.low)}, {score_text(interval.high)}]"


def name(text: str) -> str:
    """Shorten a long id in the middle, since ids tend to differ at their ends."""
    half = _NAME_LENGTH // 2
    return text if len(text) <= _NAME_LENGTH else f"{text[: half - 3]}...{text[-half:]}"


def details(lines: Sequence[str], most: int = _DETAILS) -> list[str]:
    kept = [abridge(line, _DETAIL_LENGTH) for line in lines[:most]]
    rest = len(lines) - len(kept)
    return [*kept, f"... and {rest:,} more"] if rest else kept


def id_list(label: str, ids: Sequence[str], left_out: int, most: int) -> list[Text]:
    """One paragraph that counts the ids and names the first few; nothing if there are none."""
    total, first = len(ids) + left_out, ids[:most]
    if not first:
        return [Text(f"{label}: {total:,}")] if total else []
    rest = f" and {total - len(first):,} more" if total > len(first) else ""
    return [Text(f"{label} ({total:,}): {sample(first, most)}{rest}")]


def shortened(section: Section) -> list[Text]:
    """A note on the rows that a shortened result has left out."""
    lists = [f"{count(n, 'row')} of {key}" for key, n in (section.omitted or {}).items() if n]
    note = (
        f"This result was shortened; its totals still count what is left out: {', '.join(lists)}."
    )
    return [Text(note)] if lists else []
