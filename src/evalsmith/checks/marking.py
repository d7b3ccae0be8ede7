"""Hold texts to their checks, and find where they fail."""

from collections.abc import Sequence
from typing import NamedTuple

from evalsmith.checks.check import Answer, Check, Query
from evalsmith.checks.searching import Search, find_all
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
        self._searches: list[Search] = []
        self._matches: dict[Query, Range | None] = {}
        self._waiting: list[tuple[Check, Answer, Marks, int]] = []

    def mark(self, text: str | None, checks: Sequence[Check], where: str) -> Marks:
        """`checks` are all that apply to the text, because one may ask for it to be blank."""
        if text is None:
            return ["the output is missing"]
        return self._mark(Answer(text, where, self._matches, _is_empty(text, checks)), checks)

    def _mark(self, answer: Answer, checks: Sequence[Check]) -> Marks:
        marks: Marks = []
        for check in checks:
            if check.runs_regexes:
                self._searches += [(*query, answer.where) for query in check.needed_queries(answer)]
                self._waiting.append((check, answer, marks, len(marks)))
                marks.append(None)
            else:
                marks.append(check.failure(answer))
        return marks

    def finish(self) -> None:
        searches, waiting, self._searches, self._waiting = self._searches, self._waiting, [], []
        queries = (search[:3] for search in searches)
        self._matches.update(zip(queries, find_all(searches), strict=True))
        for check, answer, marks, index in waiting:
            marks[index] = check.failure(answer)


def locate(text: str, checks: Sequence[Check]) -> list[Span]:
    """The place of each failed check that has one, in the order of the checks.

    It costs more than marking, so call it only for outputs that are shown. No function is called.
    """
    marker = Marker()
    answer = Answer(text, "an output in the report", marker._matches, _is_empty(text, checks))
    checks = [check for check in checks if not check.calls_function()]
    marks = marker._mark(answer, checks)
    marker.finish()
    return [
        Span(*place, mark)
        for check, mark in zip(checks, marks, strict=True)
        if mark and (place := check.place(answer))
    ]


def _is_empty(text: str, checks: Sequence[Check]) -> bool:
    return not trim(text) and not any(c.expects_empty() and not c.negated for c in checks)
