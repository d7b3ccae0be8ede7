"""The checks that an output can be held to. Each is a class, and a line in `AnyCheck`."""

import re
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from evalsmith.base import WHOLE, Input, KeyPath, spell_path
from evalsmith.base.json_values import first_difference, plain_json
from evalsmith.checks import patterns, schemas, values
from evalsmith.checks.extraction import (
    NotJsonError,
    UncheckableError,
    decode,
    json_in,
    valid_extract,
)
from evalsmith.checks.values import SPACE, Needle, comparable, trim
from evalsmith.text import canonical, count, quote, sample, shared_start

CaseSensitive = Annotated[bool, Field(description="Whether letter case must agree.")]
Size = Annotated[int, Field(ge=0), WHOLE]
Trim = Annotated[bool, Field(description="Whether to ignore white space at both ends.")]

_NUMBER = re.compile(
    r"[-+]?(?:([0-9]{1,300}+)|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)"
)


class Check(Input):
    wants_json: ClassVar[bool] = False

    negated: bool = Field(False, alias="not", description="Pass only if the check does not hold.")
    extract: Annotated[str, AfterValidator(valid_extract)] | None = Field(
        None,
        description="Check only part of the output: `json` (the JSON in a fence or in prose), "
        "`answer` (what follows the thinking) or a JSON pointer such as /intent.",
    )

    @abstractmethod
    def demand(self) -> str:
        """What is asked, to follow "should" or "should not"."""

    def failure(self, fault: str | None) -> str | None:
        """The message, if any. `fault` is None where the check holds, else a detail or ""."""
        if (fault is None) != self.negated:
            return None
        return self.message(fault)

    def message(self, detail: str | None) -> str:
        subject = f"extract {self.extract}: " if self.extract else ""
        verb = "should not" if self.negated else "should"
        return f"{subject}{verb} {self.demand()}{f', but {detail}' if detail else ''}"


class DirectCheck(Check):
    @abstractmethod
    def fault(self, text: str, where: str) -> str | None:
        """None if the check holds; else what is so instead, or "" if that goes without saying."""


class Regex(patterns.Pattern, Check):
    """The pattern is found somewhere in the output."""

    type: Literal["regex"]

    def demand(self) -> str:
        return f"match {self.describe()}"


class Exact(DirectCheck):
    """The output is this text."""

    type: Literal["exact"]
    value: str = Field(description="The expected text.")
    trim: Trim = True

    def demand(self) -> str:
        return f"be {quote(self.value)}"

    def fault(self, text: str, where: str) -> str | None:
        value, text = (trim(self.value), trim(text)) if self.trim else (self.value, text)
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


class Contains(values.Contains, DirectCheck):
    """The output holds this text."""

    type: Literal["contains"]

    def demand(self) -> str:
        return f"contain {quote(self.value)}"

    def fault(self, text: str, where: str) -> str | None:
        return None if self.found_in(text) else ""


class _Several(DirectCheck):
    values: list[Needle] = Field(min_length=1, description="The texts to look for.")
    case_sensitive: CaseSensitive = False

    def _absent(self, text: str) -> list[str]:
        text = comparable(text, self.case_sensitive)
        return [v for v in self.values if comparable(v, self.case_sensitive) not in text]


class ContainsAny(_Several):
    """The output holds at least one of these texts."""

    type: Literal["contains_any"]

    def demand(self) -> str:
        return f"contain any of {sample(self.values, 5)}"

    def fault(self, text: str, where: str) -> str | None:
        return "" if len(self._absent(text)) == len(self.values) else None


class ContainsAll(_Several):
    """The output holds every one of these texts."""

    type: Literal["contains_all"]

    def demand(self) -> str:
        return f"contain all of {sample(self.values)}"

    def fault(self, text: str, where: str) -> str | None:
        absent = self._absent(text)
        return f"lacks {sample(absent)}" if absent else None


class _Edge(DirectCheck):
    value: Needle = Field(description="The text to look for.")
    case_sensitive: CaseSensitive = False
    trim: Trim = True

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if self.trim and not trim(self.value):
            raise ValueError("looks for white space, which `trim` removes. Add `trim: false`.")
        return self

    def _forms(self, text: str, strip: Callable[[str, str], str]) -> tuple[str, str, str]:
        """The output as shown, the output as compared, and the value as compared.

        `strip` trims the value at the edge in question only: "Answer: " keeps its space.
        """
        text, value = (trim(text), strip(self.value, SPACE)) if self.trim else (text, self.value)
        return text, comparable(text, self.case_sensitive), comparable(value, self.case_sensitive)


class StartsWith(_Edge):
    """The output starts with this text."""

    type: Literal["starts_with"]

    def demand(self) -> str:
        return f"start with {quote(self.value)}"

    def fault(self, text: str, where: str) -> str | None:
        shown, output, value = self._forms(text, str.lstrip)
        return None if output.startswith(value) else f"starts with {quote(shown[:40])}"


class EndsWith(_Edge):
    """The output ends with this text."""

    type: Literal["ends_with"]

    def demand(self) -> str:
        return f"end with {quote(self.value)}"

    def fault(self, text: str, where: str) -> str | None:
        shown, output, value = self._forms(text, str.rstrip)
        return None if output.endswith(value) else f"ends with {quote(shown[-40:])}"


class _Size(DirectCheck):
    unit: ClassVar[str]

    min: Size | None = Field(None, description="The fewest allowed.")
    max: Size | None = Field(None, description="The most allowed.")

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.max is None and self.min is None:
            raise ValueError("allows any size, and so cannot fail. Give `min` or `max`.")
        if self.max is not None and (self.min or 0) > self.max:
            raise ValueError(f"`min` ({self.min}) is above `max` ({self.max}). Swap them.")
        return self

    def demand(self) -> str:
        if self.max is None:
            return f"have at least {count(self.min or 0, self.unit)}"
        low = "" if self.min == self.max else f"{self.min:,} to " if self.min else "at most "
        return f"have {low}{count(self.max, self.unit)}"

    def _outside(self, size: int) -> str | None:
        fits = size >= (self.min or 0) and (self.max is None or size <= self.max)
        return None if fits else f"has {size:,}"


class Length(_Size):
    """The number of characters (code points) is within bounds."""

    unit = "character"
    type: Literal["length"]

    def fault(self, text: str, where: str) -> str | None:
        return self._outside(len(text))


class WordCount(_Size):
    """The number of words, split at white space, is within bounds."""

    unit = "word"
    type: Literal["word_count"]

    def fault(self, text: str, where: str) -> str | None:
        return self._outside(len(text.split()))


class Number(values.Number, DirectCheck):
    """The whole output is a number near this one."""

    type: Literal["number"]

    def demand(self) -> str:
        return f"be {self.describe()}"

    def fault(self, text: str, where: str) -> str | None:
        found = _NUMBER.fullmatch(text := trim(text))
        if found is None:
            return f"{quote(text)} is not a plain number"
        return None if self.accepts(int(text) if found[1] else float(text)) else f"is {text[:40]}"


class Similarity(DirectCheck):
    """The output is within an edit distance of this text."""

    type: Literal["similarity"]
    value: Needle = Field(description="The reference text.")
    min: float = Field(
        0.8, gt=0, le=1, description="The least allowed of 1 - edits / the longer text's length."
    )
    case_sensitive: CaseSensitive = False

    def demand(self) -> str:
        return f"have a similarity of at least {self.min:g} to {quote(self.value)}"

    def fault(self, text: str, where: str) -> str | None:
        from rapidfuzz.distance.Levenshtein import distance

        pair = [comparable(trim(side), self.case_sensitive) for side in (self.value, text)]
        longer = max(1, *map(len, pair))
        # One division, so that 8 of 10 is exactly 0.8.
        similarity = (longer - distance(pair[0], pair[1])) / longer
        return None if similarity >= self.min else f"has {similarity:.4g}"


class _JsonCheck(DirectCheck):
    wants_json = True

    @abstractmethod
    def _mismatch(self, value: object, where: str) -> str | None: ...

    def fault(self, text: str, where: str) -> str | None:
        try:
            return self._mismatch(decode(text), where)
        except NotJsonError as error:
            problem = f"is not JSON ({error})"
        with suppress(UncheckableError):
            if not self.negated and self._mismatch(decode(json_in(text)), where) is None:
                return f"{problem}. It would pass with `extract: json`"
        return problem


def _at(path: KeyPath) -> str:
    return f" at {spell_path(path)}" if path else ""


class JsonSchema(schemas.Schema, _JsonCheck):
    """The whole output is JSON that fits this schema."""

    type: Literal["json_schema"]

    def demand(self) -> str:
        return "fit the JSON schema"

    def _mismatch(self, value: object, where: str) -> str | None:
        violation = self.violation(value, where)
        return violation and f"does not{_at(violation[0])}: {violation[1]}"


class JsonEquals(_JsonCheck):
    """The whole output is JSON equal to this value. Key order and spacing are free."""

    type: Literal["json_equals"]
    value: Annotated[JsonValue, AfterValidator(plain_json)] = Field(
        description="The expected JSON value."
    )

    def demand(self) -> str:
        return f"equal {quote(self.value)}"

    def _mismatch(self, value: object, where: str) -> str | None:
        path = first_difference(self.value, value)
        if path is None:
            return None
        return f"differs{_at(path)}" if path else f"is {quote(value)}"


AnyCheck = Annotated[
    Exact
    | Regex
    | Contains
    | ContainsAny
    | ContainsAll
    | StartsWith
    | EndsWith
    | Length
    | WordCount
    | Number
    | Similarity
    | JsonSchema
    | JsonEquals,
    Field(discriminator="type"),
]
