"""What every check shares: its subject, `not`, `extract`, and the words and place of a failure."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, Self

from pydantic import AfterValidator, Field, model_validator

from evalsmith.base import Input, KeyPath
from evalsmith.checks.extraction import (
    Excerpt,
    UncheckableError,
    UngradedBaselineError,
    decode,
    extracted,
    extracted_value,
    valid_extract,
)
from evalsmith.checks.searching import find_all
from evalsmith.checks.values import Range, trim, trimmed_range
from evalsmith.text import canonical, quote
from evalsmith.traces.trace import Trace, answer_text

# A pattern, its flags and the text to search.
Query = tuple[str, str, str]
# Where inside an argument it goes wrong, and how.
ArgumentFault = tuple[KeyPath, str]


class Mark(NamedTuple):
    """What one check says of one answer."""

    passed: bool
    reason: str = ""
    score: float | None = None


_PASSED = Mark(True)


class Span(NamedTuple):
    """Where a check fails, in code points. It is empty where something is lacking."""

    start: int
    end: int
    message: str


class Task(Protocol):
    """What a check may read of the case."""

    @property
    def id(self) -> str: ...
    @property
    def input(self) -> Any: ...
    @property
    def metadata(self) -> Any: ...


@dataclass(slots=True)
class Answer:
    """A model's answer or a call's argument, and what the checks on it have worked out so far."""

    # An answer's is text. An argument's is any JSON value, and keeps its type.
    value: Any
    # The place to name in an error.
    where: str
    # The first match of each regex that has run.
    matches: dict[Query, Range | None]
    is_argument: bool = False
    # Whether the output is blank although no check asks for that.
    is_empty: bool = False
    trace: Trace | None = None
    case: Task | None = None
    # How the text was extracted, if it is a part of an output.
    excerpt: Excerpt | None = None
    # By a check's id, what it has found: a grade, or the alternative that passed.
    found: dict[int, Any] = field(default_factory=dict)
    _parts: dict[str, "Answer"] = field(default_factory=dict)

    @classmethod
    def of_text(cls, text: str, checks: Sequence["Check"], where: str) -> "Answer":
        """`checks` are all that apply to the text, because one may ask for it to be blank."""
        is_empty = not trim(text) and not any(c.expects_empty() and not c.negated for c in checks)
        return cls(text, where, {}, False, is_empty)

    @classmethod
    def of(
        cls, trace: Trace, checks: Sequence["Check"], where: str, case: Task | None = None
    ) -> "Answer":
        answer = cls.of_text(trace.answer or "", checks, where)
        answer.trace, answer.case = trace, case
        return answer

    @property
    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        raise UncheckableError(f"{quote(self.value)} is not text")

    def json(self) -> object:
        """The JSON value. Raises NotJsonError if an answer is none."""
        is_value = self.is_argument or (self.excerpt and self.excerpt.is_string)
        return self.value if is_value else decode(self.value)

    def part(self, extract: str) -> "Answer":
        """What `extract` picks. Raises UncheckableError if it finds nothing."""
        if extract not in self._parts:
            excerpt = None if self.is_argument else extracted(self.value, extract)
            value = excerpt.text if excerpt else extracted_value(self.value, extract)
            self._parts[extract] = Answer(
                value, self.where, self.matches, not excerpt, False, self.trace, self.case, excerpt
            )
        return self._parts[extract]

    def whole(self) -> "Answer":
        """The object that the answer was taken from, such as a RAG chain's. Else the answer."""
        if self.trace is None or self.trace.whole is None or self.excerpt or self.is_argument:
            return self
        if "whole" not in self._parts:
            text = answer_text(self.trace.whole)
            self._parts["whole"] = Answer(
                text, self.where, self.matches, trace=self.trace, case=self.case
            )
        return self._parts["whole"]

    def first_match(self, pattern: str, flags: str) -> Range | None:
        if (query := (pattern, flags, self.text)) not in self.matches:
            [self.matches[query]] = find_all([(*query, self.where)])
        return self.matches[query]

    def outer_range(self, place: Range | None = None) -> Range:
        """Where a range of this part, or else all of it, lies in the text it was taken from."""
        assert self.excerpt
        return self.excerpt.in_original(place or (0, len(self.text)))


def _usable_in_a_gate(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name := canonical(name)):
        raise ValueError(
            f"{quote(name)} cannot be part of a gate's name. Use up to 100 letters, digits, _, - "
            "and dots."
        )
    return name


class Check(Input):
    """A subclass gives `demand` and `fault`. Its methods get the answer after `extract`."""

    runs_regexes: ClassVar[bool] = False
    reads_json: ClassVar[bool] = False

    name: Annotated[str, AfterValidator(_usable_in_a_gate)] | None = Field(
        None, description="Checks that share a name get a pass rate, whose gate is `check.NAME`."
    )
    negated: bool = Field(False, alias="not", description="Pass only if the check does not hold.")
    extract: Annotated[str, AfterValidator(valid_extract)] | None = Field(
        None,
        description="Check only part of the output: `json` (the JSON in a fence or in prose), "
        "`answer` (what follows the thinking), `number` (the last one) or a JSON pointer.",
    )
    optional: bool = Field(False, description="The argument may also be left out.")

    @abstractmethod
    def demand(self) -> str:
        """What is asked, to follow "should" or "should not"."""

    @abstractmethod
    def fault(self, answer: Answer) -> str | None:
        """None if the demand is met; else what is so instead, or "" if that goes without saying.

        Raises UncheckableError if there is no telling.
        """

    def evidence(self, answer: Answer) -> str:
        """What shows that the demand is met, or "" if that goes without saying."""
        return ""

    def place_of_fault(self, answer: Answer) -> Range | None:
        return None

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        return [trimmed_range(answer.text)]

    def argument_demand(self) -> str:
        """As `demand`, for an argument, whose type may be what is wrong."""
        return self.demand()

    def argument_fault(self, argument: Answer) -> ArgumentFault:
        return (), f"should {self.argument_demand()}, not {quote(argument.value)}"

    def queries(self, answer: Answer) -> Iterable[Query]:
        """The searches whose matches `fault` needs, if the check `runs_regexes`."""
        return ()

    def refuse_under_not(self) -> None:
        """Raise ValueError if the check, once negated, could pass by mistake."""

    def refuse_misplaced(self, *, on_argument: bool) -> None:
        """Raise ValueError if the check cannot work on an argument, or else on an answer."""

    def expects_empty(self) -> bool:
        """Whether the demand is for a blank text."""
        return False

    def calls_function(self) -> bool:
        return False

    @property
    def reads_trial(self) -> bool:
        """Whether two trials with the same answer may get different marks."""
        return False

    @model_validator(mode="after")
    def _can_fail_under_not(self) -> Self:
        if self.negated:
            self.refuse_under_not()
        return self

    def part_of(self, output: Answer) -> Answer:
        source = self._source(output)
        return source.part(self.extract) if self.extract else source

    def _source(self, output: Answer) -> Answer:
        """Text checks see only the answer, so that a passage beside it cannot satisfy them."""
        is_pointer = self.extract is not None and self.extract.startswith("/")
        takes_json = self.reads_json and self.extract in (None, "json")
        return output.whole() if is_pointer or takes_json else output

    def needed_queries(self, output: Answer) -> Iterable[Query]:
        try:
            return self.queries(self.part_of(output))
        except UncheckableError:
            return ()

    def objection(self, output: Answer) -> str | None:
        """As `fault`, but with `extract` and `not` applied."""
        answer = self.part_of(output) if self.extract or self.reads_json else output
        if not self.negated:
            return self.fault(answer)
        if output.is_empty:
            raise UncheckableError("the output is empty")
        return self.evidence(answer) if self.fault(answer) is None else None

    def accepts(self, output: Answer) -> bool:
        try:
            return self.objection(output) is None
        except UncheckableError as error:
            return isinstance(error, UngradedBaselineError)

    def mark(self, output: Answer) -> Mark:
        try:
            detail = self.objection(output)
        except UncheckableError as error:
            detail = None if isinstance(error, UngradedBaselineError) else str(error)
        if detail is None:
            return _PASSED
        subject = f"extract {self.extract}: " if self.extract else ""
        verb = "should not" if self.negated else "should"
        return Mark(False, f"{subject}{verb} {self.demand()}{f', but {detail}' if detail else ''}")

    def places(self, output: Answer) -> list[Range]:
        """The parts of the output that decide the check, if any do."""
        if self._source(output) is not output:
            return []
        try:
            answer = self.part_of(output)
        except UncheckableError as error:
            return [error.place] if error.place else []
        found: Sequence[Range | None]
        try:
            is_met = self.fault(answer) is None
            found = self.places_of_evidence(answer) if is_met else [self.place_of_fault(answer)]
        except UncheckableError as error:
            found = [error.place]
        if self.extract:
            return list(dict.fromkeys(map(answer.outer_range, found or [None])))
        return [place for place in found if place]


def prefetch(pairs: Iterable[tuple[Answer, Sequence[Check]]]) -> None:
    """Run many answers' regexes in one trip to the worker, far quicker than a trip each."""
    wanted = [
        (answer, query)
        for answer, checks in pairs
        for check in checks
        if check.runs_regexes
        for query in check.needed_queries(answer)
    ]
    matches = find_all((*query, answer.where) for answer, query in wanted)
    for (answer, query), match in zip(wanted, matches, strict=True):
        answer.matches[query] = match


def locate(answer: Answer, checks: Sequence[Check]) -> list[Span]:
    """Every place where a check fails, in the order of the checks.

    It costs more than marking, so call it only for outputs that are shown. No function is called.
    """
    marks = ((check, check.mark(answer)) for check in checks if not check.calls_function())
    return [
        Span(*place, mark.reason)
        for check, mark in marks
        if not mark.passed
        for place in check.places(answer)
    ]
