"""Paragraphs and tables as lines of a fixed width.

Written by hand because loading rich's console and table takes a tenth of a small run, and its
tables squeeze numbers to fit.
"""

from collections.abc import Iterator
from itertools import zip_longest

from evalsmith.report.outline.blocks import Table, Text, as_text
from evalsmith.text import printable

_STYLES = {"pass": "32", "fail": "1;31", "warn": "33", "title": "1", "quiet": "2"}
_INDENT = 2
_GAP = 2
_NARROWEST = 40
# Names are folded only until two of them fit beside a number of this width.
_NUMBER_WIDTH = 24


def cells(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def inert(text: str) -> str:
    """Neither a terminal nor a CI runner, which obeys `##[` anywhere in a line, acts on this."""
    return printable(text).replace("##[", r"#\x23[")


def wrap(text: str, width: int) -> list[str]:
    if cells(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cells(lines[-1]) + 1 + cells(word) <= width:
            lines[-1] += " " + word
        elif cells(word) <= width:
            lines.append(word)
        else:
            from rich.cells import chop_cells

            lines += chop_cells(word, width)
    return lines


class Layout:
    def __init__(self, width: int, colour: bool) -> None:
        self.width, self.colour = max(width, _NARROWEST), colour

    def paint(self, text: str, style: str | None) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style and text else text

    def paragraph(
        self, text: str, style: str | None = None, indent: int = _INDENT, bullet: str = ""
    ) -> Iterator[str]:
        for line in wrap(inert(text), self.width - indent - len(bullet)):
            yield (" " * indent + self.paint(bullet + line, style)).rstrip(" ")
            bullet = " " * len(bullet)

    def table(self, table: Table) -> Iterator[str]:
        """Names are folded to fit. If that is not enough, the columns go on in a second table."""
        if table.title:
            yield from self.paragraph(table.title)
        head = [Text(inert(column.title)) for column in table.columns]
        body = [[Text(inert(t), tone) for t, tone in map(as_text, row.cells)] for row in table.rows]
        natural = [max(cells(c.text) for c in column) for column in zip(head, *body, strict=True)]
        for number, group in enumerate(self._groups(table, natural) if body else ()):
            if number:
                yield ""
            widths = self._widths(table, natural, group)
            yield from self._row(table, head, widths, "quiet")
            for row, texts in zip(table.rows, body, strict=True):
                yield from self._row(table, texts, widths, None)
                for detail in () if number else row.details:
                    yield from self.paragraph(detail, indent=2 * _INDENT, bullet="- ")
        if rest := table.rest():
            yield from self.paragraph(rest, "quiet")

    def _widths(self, table: Table, natural: list[int], group: list[int]) -> dict[int, int]:
        widths = {place: natural[place] for place in group}
        for place in group:
            if table.columns[place].kind == "name":
                least = min(widths[place], (self.width - _NUMBER_WIDTH) // 2)
                widths[place] = max(least, widths[place] - self._overflow(widths))
        return widths

    def _overflow(self, widths: dict[int, int]) -> int:
        return max(0, _INDENT + sum(widths.values()) + _GAP * (len(widths) - 1) - self.width)

    def _groups(self, table: Table, natural: list[int]) -> list[list[int]]:
        keys = list(range(table.keys))
        groups = [keys]
        for place in range(table.keys, len(natural)):
            wider = [*groups[-1], place]
            if groups[-1] != keys and self._overflow(self._widths(table, natural, wider)):
                groups.append([*keys, place])
            else:
                groups[-1] = wider
        return groups

    def _row(
        self, table: Table, texts: list[Text], widths: dict[int, int], style: str | None
    ) -> Iterator[str]:
        folded = [wrap(texts[place].text, width) for place, width in widths.items()]
        for pieces in zip_longest(*folded, fillvalue=""):
            padded = []
            for piece, (place, width) in zip(pieces, widths.items(), strict=True):
                space = " " * (width - cells(piece))
                painted = self.paint(piece, style or texts[place].tone)
                right = table.columns[place].kind == "number"
                padded.append(space + painted if right else painted + space)
            yield (" " * _INDENT + (" " * _GAP).join(padded)).rstrip()
