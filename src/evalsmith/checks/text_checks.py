"""The checks on text."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evalsmith import limits
from evalsmith.base import WHOLE
from evalsmith.base.json_values import first_difference
from evalsmith.checks import patterns
from evalsmith.checks.check import Answer, ArgumentFault, Check, Query
from evalsmith.checks.json_checks import Json, argument_difference
from evalsmith.checks.searching import find_each, start_worker
from evalsmith.checks.values import (
    SPACE,
    CaseSensitive,
    Needle,
    Range,
    Trim,
    comparable,
    range_before_folding,
    trim,
    trimmed_range,
)
from evalsmith.text import abridge, canonical, count, quote, sample, shared_start

Size = Annotated[int, Field(ge=0), WHOLE]


def _inside(text: str, part: Range, folded: Range, case_sensitive: bool) -> Range:
    """Where a range of the comparable form of one part of `text` lies in the text."""
    start, end = range_before_folding(text[slice(*part)], folded, case_sensitive)
    return part[0] + start, part[0] + end


def _places_of(needles: Iterable[str], text: str, case_sensitive: bool) -> list[Range]:
    # The longest first, so that a needle is not cut short by one that starts it.
    wanted = sorted((comparable(n, case_sensitive) for n in needles), key=len, reverse=True)
    found = re.finditer("|".join(map(re.escape, wanted)), comparable(text, case_sensitive))
    first = islice(found, limits.PLACES_OF_A_CHECK)
    return [range_before_folding(text, match.span(), case_sensitive) for match in first]


def _differing(value: str, text: str, part: Range, case_sensitive: bool) -> Range:
    """What is left of one part of `text` without the start and end that it shares with `value`."""
    value, folded = (comparable(side, case_sensitive) for side in (value, text[slice(*part)]))
    start = shared_start(value, folded)
    end = len(folded) - shared_start(value[start:][::-1], folded[start:][::-1])
    return _inside(text, part, (start, end), case_sensitive)


class Regex(patterns.Pattern, Check):
    """The pattern is found somewhere in the output."""

    runs_regexes = True
    type: Literal["regex"]

    def model_post_init(self, context: object, /) -> None:
        super().model_post_init(context)
        start_worker()

    def demand(self) -> str:
        return f"match {self.describe()}"

    def argument_demand(self) -> str:
        return f"be text that matches {self.describe()}"

    def queries(self, answer: Answer) -> Iterable[Query]:
        return ((self.pattern, self.flags, answer.text),)

    def fault(self, answer: Answer) -> str | None:
        return None if answer.first_match(self.pattern, self.flags) else ""

    def evidence(self, answer: Answer) -> str:
        start, end = answer.first_match(self.pattern, self.flags) or (0, 0)
        if start == end:
            return f"matches at character {start + 1:,}"
        return f"has {quote(abridge(answer.text[start:end], 58), 120)}"

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        found = find_each(self.pattern, self.flags, answer.text)
        # A pattern that matches between characters does so nearly everywhere.
        return [(start, end) for start, end in found if start < end] or found[:1]

    def refuse_under_not(self) -> None:
        patterns.refuse_ambiguous(self.pattern)

    def expects_empty(self) -> bool:
        return self.pattern in ("^$", r"^\s*$")


class Exact(Check):
    """The output is this text, or the argument this JSON value."""

    type: Literal["exact"]
    value: Json = Field(description="The expected text, or any JSON value for an argument.")
    trim: Trim = True

    def demand(self) -> str:
        return f"be {quote(self.value)}"

    def fault(self, answer: Answer) -> str | None:
        if answer.is_argument and not (
            isinstance(self.value, str) and isinstance(answer.value, str)
        ):
            is_equal = first_difference(self.value, answer.value) is None
            return None if is_equal else f"is {quote(answer.value)}"
        # White space in an argument reaches the tool, so there `trim` must be asked for.
        trims = self.trim and (not answer.is_argument or "trim" in self.model_fields_set)
        value, text = (trim(self.value), trim(answer.text)) if trims else (self.value, answer.text)
        value, text = canonical(value), canonical(text)
        if value == text:
            return None
        at = shared_start(value, text)
        # Plain quotation would hide a no-break space, or a difference after a long shared start.
        unseen = [c for c in text[at : at + 1] + value[at : at + 1] if not c.isprintable()]
        if at > 40 or not "".join(unseen).isascii():
            rests = f"{quote(text[at:])} for {quote(value[at:])}"
            spelt = rests.translate({ord(c): ascii(c)[1:-1] for c in unseen})
            return f"from character {at + 1:,} has {spelt}"
        return f"is {quote(text)}"

    def place_of_fault(self, answer: Answer) -> Range:
        if self.trim:
            return _differing(trim(self.value), answer.text, trimmed_range(answer.text), True)
        return _differing(self.value, answer.text, (0, len(answer.text)), True)

    def argument_fault(self, argument: Answer) -> ArgumentFault:
        path = first_difference(self.value, argument.value) or ()
        return argument_difference(path, self.value, argument.value)

    def refuse_misplaced(self, *, on_argument: bool) -> None:
        if not (on_argument or isinstance(self.value, str)):
            raise ValueError(f"`value` should be text (put it in quotes), not {quote(self.value)}.")

    def expects_empty(self) -> bool:
        return not trim(self.value)


class Contains(Check):
    """The output holds this text."""

    type: Literal["contains"]
    value: Needle = Field(description="The text to look for.")
    case_sensitive: CaseSensitive = False

    def demand(self) -> str:
        return f"contain {quote(self.value)}"

    def argument_demand(self) -> str:
        return f"be text that contains {quote(self.value)}"

    def fault(self, answer: Answer) -> str | None:
        wanted = comparable(self.value, self.case_sensitive)
        return None if wanted in comparable(answer.text, self.case_sensitive) else ""

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        return _places_of([self.value], answer.text, self.case_sensitive)


class _Several(Check):
    values: list[Needle] = Field(min_length=1, description="The texts to look for.")
    case_sensitive: CaseSensitive = False

    def _those(self, answer: Answer, *, present: bool) -> list[str]:
        text = comparable(answer.text, self.case_sensitive)
        return [v for v in self.values if (comparable(v, self.case_sensitive) in text) == present]

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        return _places_of(self.values, answer.text, self.case_sensitive)


class ContainsAny(_Several):
    """The output holds at least one of these texts."""

    type: Literal["contains_any"]

    def demand(self) -> str:
        return f"contain any of {sample(self.values, 5)}"

    def fault(self, answer: Answer) -> str | None:
        return None if self._those(answer, present=True) else ""

    def evidence(self, answer: Answer) -> str:
        return f"has {sample(self._those(answer, present=True))}"


class ContainsAll(_Several):
    """The output holds every one of these texts."""

    type: Literal["contains_all"]

    def demand(self) -> str:
        return f"contain all of {sample(self.values)}"

    def fault(self, answer: Answer) -> str | None:
        absent = self._those(answer, present=False)
        return f"lacks {sample(absent)}" if absent else None


class _Edge(Check):
    at_start: ClassVar[bool]

    value: Needle = Field(description="The text to look for.")
    case_sensitive: CaseSensitive = False
    trim: Trim = True

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if self.trim and not trim(self.value):
            raise ValueError("looks for white space, which `trim` removes. Add `trim: false`.")
        return self

    def _wanted(self) -> str:
        # Only the edge in question is trimmed: "Answer: " keeps its space.
        strip = str.lstrip if self.at_start else str.rstrip
        return comparable(strip(self.value, SPACE if self.trim else ""), self.case_sensitive)

    def demand(self) -> str:
        return f"{'start' if self.at_start else 'end'} with {quote(self.value)}"

    def fault(self, answer: Answer) -> str | None:
        text = trim(answer.text) if self.trim else answer.text
        folded, wanted = comparable(text, self.case_sensitive), self._wanted()
        if self.at_start:
            return None if folded.startswith(wanted) else f"starts with {quote(text[:40])}"
        return None if folded.endswith(wanted) else f"ends with {quote(text[-40:], 100)}"

    def place_of_fault(self, answer: Answer) -> Range:
        text = answer.text
        part = trimmed_range(text) if self.trim else (0, len(text))
        whole = len(comparable(text[slice(*part)], self.case_sensitive))
        size = min(len(self._wanted()), whole)
        edge = (0, size) if self.at_start else (whole - size, whole)
        return _inside(text, part, edge, self.case_sensitive)

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        return [self.place_of_fault(answer)]


class StartsWith(_Edge):
    """The output starts with this text."""

    at_start = True
    type: Literal["starts_with"]


class EndsWith(_Edge):
    """The output ends with this text."""

    at_start = False
    type: Literal["ends_with"]


class _Size(Check):
    unit: ClassVar[str]

    min: Size | None = Field(None, description="The fewest allowed.")
    max: Size | None = Field(None, description="The most allowed.")

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.max is None and not self.min:
            raise ValueError("allows any size, and so cannot fail. Give `max`, or a `min` above 0.")
        if self.max is not None and (self.min or 0) > self.max:
            raise ValueError(f"`min` ({self.min}) is above `max` ({self.max}). Swap them.")
        return self

    def demand(self) -> str:
        if self.max is None:
            return f"have at least {count(self.min or 0, self.unit)}"
        low = "" if self.min == self.max else f"{self.min:,} to " if self.min else "at most "
        return f"have {low}{count(self.max, self.unit)}"

    def _size(self, text: str) -> int:
        return len(text)

    def fault(self, answer: Answer) -> str | None:
        size = self._size(answer.text)
        fits = size >= (self.min or 0) and (self.max is None or size <= self.max)
        return None if fits else f"has {size:,}"

    def evidence(self, answer: Answer) -> str:
        return f"has {self._size(answer.text):,}"

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        return []

    def expects_empty(self) -> bool:
        return self.max == 0


class Length(_Size):
    """The number of characters (code points) is within bounds."""

    unit = "character"
    type: Literal["length"]

    def place_of_fault(self, answer: Answer) -> Range | None:
        size = len(answer.text)
        return (self.max, size) if self.max is not None and size > self.max else None


class WordCount(_Size):
    """The number of words, split at white space, is within bounds."""

    unit = "word"
    type: Literal["word_count"]

    def _size(self, text: str) -> int:
        return len(text.split())

    def place_of_fault(self, answer: Answer) -> Range | None:
        if self.max is None or self._size(answer.text) <= self.max:
            return None
        first_too_many = next(islice(re.finditer(r"\S+", answer.text), self.max, None))
        return first_too_many.start(), len(answer.text.rstrip())


class Similarity(Check):
    """The output is within an edit distance of this text."""

    type: Literal["similarity"]
    value: Needle = Field(description="The reference text.")
    min: float = Field(
        0.8, gt=0, le=1, description="The least allowed of 1 - edits / the longer text's length."
    )
    case_sensitive: CaseSensitive = False

    def demand(self) -> str:
        return f"have a similarity of at least {self.min:g} to {quote(self.value)}"

    def _similarity(self, text: str) -> float:
        from rapidfuzz.distance.Levenshtein import distance

        pair = [comparable(trim(side), self.case_sensitive) for side in (self.value, text)]
        longer = max(1, *map(len, pair))
        # One division, so that 8 of 10 is exactly 0.8.
        return (longer - distance(pair[0], pair[1])) / longer

    def fault(self, answer: Answer) -> str | None:
        similarity = self._similarity(answer.text)
        return None if similarity >= self.min else f"has {similarity:.4g}"

    def evidence(self, answer: Answer) -> str:
        return f"has {self._similarity(answer.text):.4g}"

    def place_of_fault(self, answer: Answer) -> Range:
        part = trimmed_range(answer.text)
        return _differing(trim(self.value), answer.text, part, self.case_sensitive)
