"""What every check shares: `not`, `extract`, the wording of a failure, and its place."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from evalsmith.base import Input
from evalsmith.checks.extraction import Excerpt, UncheckableError, decode, extracted, valid_extract
from evalsmith.checks.values import Range, trimmed_range
from evalsmith.text import canonical, quote

# A pattern, its flags and the text to search.
Query = tuple[str, str, str]


@dataclass(slots=True)
class Answer:
    """A text under test, and what the checks on it have worked out so far."""

    text: str
    # The place to name in an error.
    where: str
    # The first match of each of the checks' `queries`.
    matches: dict[Query, Range | None]
    # Whether the output is blank although no check asks for that.
    is_empty: bool = False
    # How the text was extracted, if it is a part of an output.
    excerpt: Excerpt | None = None
    # The alternative that passed, by the id of its `any_of`.
    passing: dict[int, "Check"] = field(default_factory=dict)
    _parts: dict[str, "Answer"] = field(default_factory=dict)

    def part(self, extract: str) -> "Answer":
        """What `extract` picks. Raises UncheckableError if it finds nothing."""
        if extract not in self._parts:
            excerpt = extracted(self.text, extract)
            self._parts[extract] = Answer(excerpt.text, self.where, self.matches, excerpt=excerpt)
        return self._parts[extract]

    def json(self) -> object:
        """The text as a JSON value. Raises NotJsonError if it is none."""
        return self.text if self.excerpt and self.excerpt.is_string else decode(self.text)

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

    name: Annotated[str, AfterValidator(_usable_in_a_gate)] | None = Field(
        None, description="Checks that share a name get a pass rate, whose gate is `check.NAME`."
    )
    negated: bool = Field(False, alias="not", description="Pass only if the check does not hold.")
    extract: Annotated[str, AfterValidator(valid_extract)] | None = Field(
        None,
        description="Check only part of the output: `json` (the JSON in a fence or in prose), "
        "`answer` (what follows the thinking), `number` (the last one) or a JSON pointer.",
    )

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

    def place_of_evidence(self, answer: Answer) -> Range | None:
        return trimmed_range(answer.text)

    def queries(self, answer: Answer) -> Iterable[Query]:
        """The searches whose matches `fault` needs, if the check `runs_regexes`."""
        return ()

    def refuse_under_not(self) -> None:
        """Raise ValueError if the check, once negated, could pass by mistake."""

    def expects_empty(self) -> bool:
        """Whether the demand is for a blank text."""
        return False

    def calls_function(self) -> bool:
        return False

    @model_validator(mode="after")
    def _can_fail_under_not(self) -> Self:
        if self.negated:
            self.refuse_under_not()
        return self

    def part_of(self, output: Answer) -> Answer:
        return output.part(self.extract) if self.extract else output

    def needed_queries(self, output: Answer) -> Iterable[Query]:
        try:
            return self.queries(self.part_of(output))
        except UncheckableError:
            return ()

    def objection(self, output: Answer) -> str | None:
        """As `fault`, but with `extract` and `not` applied."""
        answer = self.part_of(output)
        if not self.negated:
            return self.fault(answer)
        if output.is_empty:
            raise UncheckableError("the output is empty")
        return self.evidence(answer) if self.fault(answer) is None else None

    def failure(self, output: Answer) -> str | None:
        """The message, or None if the check passes."""
        try:
            detail = self.objection(output)
        except UncheckableError as error:
            detail = str(error)
        if detail is None:
            return None
        subject = f"extract {self.extract}: " if self.extract else ""
        verb = "should not" if self.negated else "should"
        return f"{subject}{verb} {self.demand()}{f', but {detail}' if detail else ''}"

    def place(self, output: Answer) -> Range | None:
        """The part of the output that decides the check, if one does."""
        try:
            answer = self.part_of(output)
        except UncheckableError as error:
            return error.place
        try:
            is_met = self.fault(answer) is None
            place = self.place_of_evidence(answer) if is_met else self.place_of_fault(answer)
        except UncheckableError as error:
            place = error.place
        return answer.outer_range(place) if self.extract else place
