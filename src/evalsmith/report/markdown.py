"""The Markdown report, in GitHub's dialect."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from evalsmith.base.shortening import largest_that_fits
from evalsmith.report.outline import caveats, explained, heading, outline
from evalsmith.report.outline.blocks import Row, Table, as_text, verdict
from evalsmith.suite.results import SuiteResult
from evalsmith.text import clip, printable

# Rows a list may keep: the first is the default, and the others are tried until a budget is met.
_MOST_ROWS = (100, 50, 20, 10, 5, 3)
_PARAGRAPH_LENGTH = 2000
_ICONS = {True: "\N{WHITE HEAVY CHECK MARK}", False: "\N{CROSS MARK}"}

# GitHub finds these after it has undone backslash escapes; only a code span hides them.
# In order: a mention, an e-mail address, a URL, an issue, an emoji, mathematics.
_ACTIVE = re.compile(
    r"(?<![a-z0-9])@|@[\w-]+\.[\w-]|//|www\.|(?:#|gh-)[0-9]|:[\w+-]+:|\$|`", re.IGNORECASE
)
_MARKUP = re.compile(r"[\\*\[\]<>&~#|]|(?<![^\W_])_|_(?![^\W_])")
_KEY = re.compile(r"((?<![^ ])`[\w-][\w.:=\[\] -]*`[.,;:]?(?![^ ]))")
_LIST_MARKER = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+=](?:[ =-]|$)))")


def render_markdown(result: SuiteResult, max_bytes: int | None = None) -> str:
    """Given a budget in UTF-8 bytes, lists get shorter, and then the end of the report goes."""
    if max_bytes is None:
        return _report(result, _MOST_ROWS[0])
    report = largest_that_fits(
        _MOST_ROWS, partial(_report, result), lambda text: len(text.encode()) <= max_bytes
    )
    return report if len(report.encode()) <= max_bytes else _cut(report, max_bytes)


def _report(result: SuiteResult, most: int) -> str:
    note = f"\n_Lists were cut to their {most} worst rows to fit the size limit._\n"
    return "\n\n".join(_blocks(result, most)) + "\n" + (note if most < _MOST_ROWS[0] else "")


def _cut(report: str, max_bytes: int) -> str:
    """Whole lines only, since text in an unclosed code span would be read as markup."""
    note = "\n\n_The rest was cut to fit the size limit. The JSON report has everything._\n"
    kept = report.encode()[: max(0, max_bytes - len(note))].rpartition(b"\n")[0].decode().rstrip()
    start = report.partition(":")[0]
    return f"{kept or start}{note}".encode()[:max_bytes].decode(errors="ignore")


def _blocks(result: SuiteResult, most: int) -> Iterator[str]:
    yield f"## {_ICONS[result.passed]} {inline(heading(result))}"
    if result.against and result.against.notes:
        yield _paragraph(" ".join(result.against.notes))
    causes = [*result.held, *result.reasons, *caveats(result)]
    yield "\n".join(f"- {_paragraph(cause)}" for cause in causes)
    for warning in result.warnings:
        yield f"> **Warning:** {_advice(warning.message)}"
    if result.against and result.against.removed:
        yield "### Taken away"
        yield "\n".join(f"- {_paragraph(line)}" for line in result.against.lines(most))
    if result.findings:
        yield "### Is it real?"
        answers = (f"{f.title}: {f.label}. {why}" for f, why in explained(result.findings[:most]))
        yield "\n".join(f"- {_advice(answer)}" for answer in answers)
    for part in outline(result, most):
        yield f"### {part.title}" + (
            "" if part.passed is None else f": {verdict(part.passed).text}"
        )
        for block in part.blocks:
            yield from _table(block) if isinstance(block, Table) else [_paragraph(block.text)]


def _table(table: Table) -> Iterator[str]:
    if table.title:
        yield f"#### {inline(table.title)}"
    if table.rows:
        detailed = any(row.details for row in table.rows)
        head = [inline(column.title, in_table=True) for column in table.columns]
        rule = ["---:" if column.kind == "number" else "---" for column in table.columns]
        if detailed:
            head, rule = [*head, "details"], [*rule, "---"]
        lines = [head, rule, *(_cells(row, detailed) for row in table.rows)]
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if rest := table.rest():
        yield rest


def _cells(row: Row, detailed: bool) -> list[str]:
    cells = [
        f"**{text}**" if tone == "fail" else inline(text, in_table=True)
        for text, tone in map(as_text, row.cells)
    ]
    if detailed:
        cells.append("<br>".join(inline(detail, in_table=True) for detail in row.details))
    return cells


def _paragraph(text: str, escaped: Callable[[str], str] | None = None) -> str:
    return _LIST_MARKER.sub(r"\1\\", (escaped or inline)(clip(text, _PARAGRAPH_LENGTH).strip(" ")))


def _advice(text: str) -> str:
    """One of our own sentences, in which a key in backticks is meant as code."""

    def escaped(whole: str) -> str:
        pieces = enumerate(_KEY.split(whole))
        return "".join(piece if at % 2 else inline(piece) for at, piece in pieces)

    return _paragraph(text, escaped)


def inline(text: str, *, in_table: bool = False) -> str:
    return " ".join(_word(word, in_table) for word in printable(text).split(" "))


def _word(word: str, in_table: bool) -> str:
    if not _ACTIVE.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    padding = " " if "`" in word else ""
    code = word.replace("|", r"\|") if in_table else word
    return f"{fence}{padding}{code}{padding}{fence}"
