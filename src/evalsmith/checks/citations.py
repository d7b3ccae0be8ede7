"""Checks that hold an answer to what was retrieved for it: citations, and abstaining."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from evalsmith.checks.check import Answer, Check, Query
from evalsmith.checks.extraction import UncheckableError
from evalsmith.checks.values import Range
from evalsmith.text import count, quote
from evalsmith.traces.trace import Trace

# Code comes first, so that the brackets in it are passed over.
_BRACKETS = re.compile(r"```.*?```|`[^`\n]*`|[\[【]\^?([^\[\]【】\n]{1,300})[\]】](\()?", re.DOTALL)
_PREFIX = re.compile(r"(source|doc|document|passage|context)s?\b[ :#]*", re.IGNORECASE)
_PAGE = re.compile(r", *(pp?\.|pages?) ?[0-9]+([-\N{EN DASH}][0-9]+)?", re.IGNORECASE)
_NUMBERS = re.compile(r"([0-9]{1,6})(?: ?[-\N{EN DASH}] ?([0-9]{1,6}))?")


@dataclass(slots=True)
class LabelledTrace(Trace):
    """The trial of a question whose evidence is labelled."""

    # None if the question has no evidence.
    evidence_found: bool | None = None
    # The positions of the passages that hold some of it.
    evidence_at: set[int] = field(default_factory=set)


class _Citation(NamedTuple):
    text: str
    place: Range
    # The positions of the passages that it names.
    passages: set[int]


class Citations(Check):
    """It cites only retrieved passages, as [n] or [id], and one with evidence if there is one."""

    type: Literal["citations"]

    def demand(self) -> str:
        return "cite its sources"

    def fault(self, answer: Answer) -> str | None:
        trace, cited = answer.trace, list(_citations(answer))
        if invented := next((each for each in cited if not each.passages), None):
            passages = count(len(_passages(answer)), "retrieved passage")
            return f"{quote(f'[{invented.text}]')} is none of the {passages}"
        labelled = trace if isinstance(trace, LabelledTrace) else None
        if not cited:
            has_nothing_to_cite = labelled and labelled.evidence_found is None
            return None if has_nothing_to_cite else "it cites nothing"
        holders = labelled.evidence_at if labelled else set()
        if holders and not any(each.passages & holders for each in cited):
            return f"no cited passage holds the evidence, which is in [{min(holders) + 1}]"
        return None

    def place_of_fault(self, answer: Answer) -> Range | None:
        cited = sorted(_citations(answer), key=lambda each: bool(each.passages))
        return cited[0].place if cited else None

    def refuse_misplaced(self, *, on_argument: bool) -> None:
        if on_argument:
            raise ValueError("`citations` checks an answer, not an argument.")

    @property
    def reads_trial(self) -> bool:
        return True


def _passages(answer: Answer) -> list[Any]:
    if answer.trace is None or answer.trace.passages is None:
        raise UncheckableError("the trial has no passages. Return {answer, contexts}")
    return answer.trace.passages


def _citations(answer: Answer) -> Iterator[_Citation]:
    from evalsmith.traces.returned import passage_ids

    ids = list(map(passage_ids, _passages(answer)))
    for match in _BRACKETS.finditer(answer.text):
        if not (inside := (match[1] or "").strip()):
            continue
        place = match.start(), match.end() - bool(match[2])
        # An id may itself have a comma in it.
        for text in [inside] if _named(inside, ids) else _parts(inside):
            passages = _named(text, ids) or _named(_PREFIX.sub("", text, count=1), ids)
            # Words in brackets, and a link's title, are no citation unless they name a passage.
            is_prose = match[2] or (" " in inside and not re.search("[0-9]", inside))
            if passages or text.isdigit() or not is_prose:
                yield _Citation(text, place, passages)


def _parts(inside: str) -> list[str]:
    """A page number belongs to the source before it."""
    return re.split(r" *[,;] *", _PAGE.sub("", inside))


def _named(text: str, ids: list[set[str]]) -> set[int]:
    """The passages that have this id or these numbers. The first is 1."""
    named = {at for at, own in enumerate(ids) if text in own}
    if numbers := _NUMBERS.fullmatch(text):
        low, high = int(numbers[1]), int(numbers[2] or numbers[1])
        if low >= 1 and high <= len(ids):
            named.update(range(low - 1, high))
    return named


class Abstains(Check):
    """A set's `abstains`, as one more check on each answer. Users do not write it as one."""

    runs_regexes = True
    name: str | None = "abstains"
    checks: list[Any]
    # Whether the set has no other checks.
    is_alone: bool

    def demand(self) -> str:
        return "abstain just where there is no evidence"

    def queries(self, answer: Answer) -> list[Query]:
        return [query for check in self.checks for query in check.needed_queries(answer)]

    def fault(self, answer: Answer) -> str | None:
        assert isinstance(answer.trace, LabelledTrace)
        found = answer.trace.evidence_found
        if found is False:
            is_unchecked = self.is_alone and not getattr(answer.case, "checks", None)
            return "its evidence was missed, and nothing else checks it" if is_unchecked else None
        if answer.is_empty:
            raise UncheckableError("the output is empty")
        abstains = self._all_hold(answer)
        if found:
            return "it abstains, though its evidence was retrieved" if abstains else None
        return None if abstains else "it answers a question that has no evidence"

    def _all_hold(self, answer: Answer) -> bool:
        """It goes on past a doubt, so that one `record` learns of every grade that is missing."""
        doubts = []
        for check in self.checks:
            try:
                if check.objection(answer) is not None:
                    return False
            except UncheckableError as error:
                doubts.append(error)
        if doubts:
            raise doubts[0]
        return True

    def calls_function(self) -> bool:
        return any(check.calls_function() for check in self.checks)

    @property
    def reads_trial(self) -> bool:
        return True
