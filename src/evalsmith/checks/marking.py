"""Hold texts to their checks, and find where they fail."""

from collections.abc import Sequence
from typing import NamedTuple

from evalsmith.checks.check import Answer, Check, Query
from evalsmith.checks.searching import find_all
from evalsmith.checks.values import Range, trim

# A message per check, or None where it passed.
Marks = list[str | None]


class Span(NamedTuple):
    """Where a check fails, in code points. It is empty where something is lacking."""

    start: int
    end: int
    message: str


class Marker:
    """Marks texts. Regexes are gathered and run together: marks are whole only after `finish`."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Answer, Sequence[Check], Marks]] = []
        self._matches: dict[Query, Range | None] = {}

    def mark(self, text: str | None, checks: Sequence[Check], where: str) -> Marks:
        if text is None:
            return ["the output is missing"]
        marks: Marks = []
        self._waiting.append((_answer(text, checks, where, self._matches), checks, marks))
        return marks

    def finish(self) -> None:
        waiting, self._waiting = self._waiting, []
        _search([(answer, checks) for answer, checks, _ in waiting], self._matches)
        for answer, checks, marks in waiting:
            marks += [check.failure(answer) for check in checks]
        self._matches.clear()


def locate(text: str, checks: Sequence[Check]) -> list[Span]:
    """The place of each failed check that has one, in the order of the checks.

    It costs more than marking, so call it only for outputs that are shown. No function is called.
    """
    answer = _answer(text, checks, "an output in the report", {})
    checks = [check for check in checks if not check.calls_function()]
    _search([(answer, checks)], answer.matches)
    return [
        Span(*place, message)
        for check in checks
        if (message := check.failure(answer)) and (place := check.place(answer))
    ]


def _answer(
    text: str, checks: Sequence[Check], where: str, matches: dict[Query, Range | None]
) -> Answer:
    is_empty = not trim(text) and not any(c.expects_empty() and not c.negated for c in checks)
    return Answer(text, where, matches, is_empty)


def _search(
    answers: list[tuple[Answer, Sequence[Check]]], matches: dict[Query, Range | None]
) -> None:
    """Put into `matches` all that the checks need."""
    searches = [
        (*query, answer.where)
        for answer, checks in answers
        for check in checks
        if check.runs_regexes
        for query in check.needed_queries(answer)
    ]
    matches.update(zip((search[:3] for search in searches), find_all(searches), strict=True))
