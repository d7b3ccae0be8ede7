"""What the page's sections share: its limits, and the outline's blocks as JSON."""

from collections.abc import Iterable
from typing import Any

from evalsmith.base.results import Interval, round_score
from evalsmith.report.outline.blocks import Block, Table, as_text, details, name
from evalsmith.text import printable

Data = dict[str, Any]

# These keep the page quick to open. Whatever they cut, the worst rows stay and the page says so.
MOST_ROWS = 20_000
MOST_SCORES = 400_000
MOST_TABLE_ROWS = 500
MOST_IDS = 20
TEXT_LENGTH = 20_000
SECTION_TEXT = 5_000_000


class TextBudget:
    """Room for one section's inputs, outputs and arguments. Spend it on the failures first."""

    def __init__(self) -> None:
        self._left = SECTION_TEXT
        self.refused = 0

    def admits(self, size: int) -> bool:
        """Once something does not fit, nothing less urgent takes its place."""
        self._left -= size
        self.refused += self._left < 0
        return self._left >= 0


def label(text: str) -> str:
    return printable(name(text))


def lines(reasons: list[str]) -> list[str]:
    return list(map(printable, details(reasons)))


def bounds(interval: Interval | None) -> tuple[float, float] | None:
    return (round_score(interval.low), round_score(interval.high)) if interval else None


def excerpt(text: str) -> str:
    rest = len(text) - TEXT_LENGTH
    return text if rest <= 0 else f"{text[:TEXT_LENGTH]}\n[{rest:,} more characters left out]"


def blocks(items: Iterable[Block]) -> list[Data]:
    return [
        _table(item) if isinstance(item, Table) else {"text": printable(item.text)}
        for item in items
        if not isinstance(item, Table) or item.rows
    ]


def _table(table: Table) -> Data:
    return {
        "title": table.title,
        "columns": [column._asdict() for column in table.columns],
        "rows": [
            [[printable(text), tone] for text, tone in map(as_text, row.cells)]
            for row in table.rows
        ],
        "rest": table.rest(),
    }
