"""Hold texts to their checks, and find where they fail."""

from collections.abc import Sequence

from evalsmith.checks import check
from evalsmith.checks.check import Answer, Check, Span, prefetch

# A message per check, or None where it passed.
Marks = list[str | None]


class Marker:
    """Marks texts. Regexes are gathered and run together: marks are whole only after `finish`."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Answer, Sequence[Check], Marks]] = []

    def mark(self, text: str | None, checks: Sequence[Check], where: str) -> Marks:
        if text is None:
            return ["the output is missing"]
        self._waiting.append((Answer.of_text(text, checks, where), checks, []))
        return self._waiting[-1][2]

    def finish(self) -> None:
        waiting, self._waiting = self._waiting, []
        prefetch(each[:2] for each in waiting)
        for answer, checks, marks in waiting:
            marks += [each.mark(answer).reason or None for each in checks]


def locate(text: str, checks: Sequence[Check]) -> list[Span]:
    return check.locate(Answer.of_text(text, checks, "an output in the report"), checks)
