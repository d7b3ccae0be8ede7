"""Hold texts to their checks."""

from collections.abc import Sequence

from evalsmith.checks.answers import AnyCheck, Regex
from evalsmith.checks.extraction import UncheckableError, extracted
from evalsmith.checks.searching import Search, search_all

# A message per check, or None where it passed.
Marks = list[str | None]


class Marker:
    """Marks texts. Regexes are gathered and run together: marks are whole only after `finish`."""

    def __init__(self) -> None:
        self._searches: list[Search] = []
        self._waiting: list[tuple[Regex, Marks, int]] = []

    def mark(self, text: str | None, checks: Sequence[AnyCheck], where: str) -> Marks:
        if text is None:
            return ["the output is missing"]
        marks: Marks = []
        for check in checks:
            try:
                subject = text
                if check.extract:
                    subject = extracted(text, check.extract, wants_json=check.wants_json)
                if check.type == "regex":
                    self._searches.append((check.pattern, check.flags, subject, where))
                    self._waiting.append((check, marks, len(marks)))
                    marks.append(None)
                else:
                    marks.append(check.failure(check.fault(subject, where)))
            except UncheckableError as error:
                marks.append(check.message(str(error)))
        return marks

    def finish(self) -> None:
        answers = search_all(self._searches)
        for (check, marks, index), found in zip(self._waiting, answers, strict=True):
            marks[index] = check.failure(None if found else "")
