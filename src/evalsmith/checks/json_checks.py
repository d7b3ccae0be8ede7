"""The checks on JSON values: numbers, equality, containment and schemas."""

import math
import re
from abc import abstractmethod
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from evalsmith.base import KeyPath, spell_path
from evalsmith.base.json_values import (
    first_difference,
    first_missing,
    follow,
    json_equal,
    plain_json,
)
from evalsmith.checks import schemas
from evalsmith.checks.check import Answer, ArgumentFault, Check
from evalsmith.checks.extraction import (
    NotJsonError,
    UncheckableError,
    decode,
    json_in,
    range_of_value,
)
from evalsmith.checks.values import CaseSensitive, Range, comparable, trim
from evalsmith.text import clip, quote, shared_start


def _as_in_a_file(value: object) -> object:
    return value if type(value) is str and value.isascii() else plain_json(value)


# From Python, a tuple is a list, as it is in a trace.
Json = Annotated[Any, AfterValidator(_as_in_a_file)]


class _JsonCheck(Check):
    reads_json = True

    @abstractmethod
    def _mismatch(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        """None if `value` meets the demand, else the path of the fault and the detail."""

    def _accepts_any_json(self) -> bool:
        return False

    def fault(self, answer: Answer) -> str | None:
        try:
            mismatch = self._mismatch(answer.json(), answer.where)
        except NotJsonError as error:
            problem, place = f"is not JSON ({error})", error.place
        else:
            return mismatch and mismatch[1]
        # Under `not`, JSON must not get through just because a fence or prose surrounds it.
        if not (self.negated and self._accepts_any_json()) and self._holds_fitting_json(answer):
            hint = "The JSON in it does" if self.negated else "It would pass with `extract: json`"
            raise UncheckableError(f"{problem}. {hint}", place)
        return problem

    def _holds_fitting_json(self, answer: Answer) -> bool:
        with suppress(UncheckableError):
            return self._mismatch(decode(json_in(answer.text)), answer.where) is None
        return False

    def place_of_fault(self, answer: Answer) -> Range | None:
        try:
            mismatch = self._mismatch(answer.json(), answer.where)
        except NotJsonError as error:
            return error.place
        if not mismatch or not mismatch[0]:
            return None
        place = range_of_value(answer.text, mismatch[0])
        # Marking the whole document would point at nothing.
        return None if place == range_of_value(answer.text, ()) else place


def _at(path: KeyPath) -> str:
    return f" at {spell_path(path)}" if path else ""


class JsonSchema(schemas.Schema, _JsonCheck):
    """The whole output is JSON that fits this schema."""

    type: Literal["json_schema"]

    def demand(self) -> str:
        return "fit the JSON schema"

    def argument_demand(self) -> str:
        return "be valid under its schema"

    def argument_fault(self, argument: Answer) -> ArgumentFault:
        path, reason = self.violation(argument.value, argument.where) or ((), "")
        return path, f"breaks its schema: {clip(reason, 160)}"

    def _mismatch(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        violation = self.violation(value, where)
        return violation and (violation[0], f"does not{_at(violation[0])}: {violation[1]}")

    def _accepts_any_json(self) -> bool:
        return not self._compiled.constrains

    def refuse_misplaced(self, *, on_argument: bool) -> None:
        is_text = self.extract in ("answer", "json") or not (self.extract or on_argument)
        self.refuse_if_idle(checks_syntax=is_text)

    def refuse_under_not(self) -> None:
        if self.schema_ is False:
            raise ValueError("nothing fits the schema false, so under `not` it cannot fail.")


class _Compared(_JsonCheck):
    value: Json = Field(description="The expected JSON value.")

    @abstractmethod
    def _first_fault(self, value: object) -> KeyPath | None: ...

    def _mismatch(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        if (path := self._first_fault(value)) is None:
            return None
        if not path:
            return path, f"is {quote(value)}"
        got, wanted = (_quoted_at(path, side, 40) or "nothing" for side in (value, self.value))
        return path, f"differs{_at(path)}: {got} for {wanted}"

    def argument_fault(self, argument: Answer) -> ArgumentFault:
        path = self._first_fault(argument.value) or ()
        return argument_difference(path, self.value, argument.value)


class JsonEquals(_Compared):
    """The whole output is JSON equal to this value. Key order and spacing are free."""

    type: Literal["json_equals"]

    def demand(self) -> str:
        return f"equal {quote(self.value)}"

    def _first_fault(self, value: object) -> KeyPath | None:
        return first_difference(self.value, value)


class Subset(_Compared):
    """The output is JSON that has every key and list item of this value, at any depth."""

    type: Literal["subset"]

    def demand(self) -> str:
        return f"be a value that holds {quote(self.value)}"

    def _first_fault(self, value: object) -> KeyPath | None:
        return first_missing(self.value, value)


def _quoted_at(path: KeyPath, value: object, width: int = 60) -> str | None:
    try:
        return quote(follow(value, path), width)
    except LookupError:
        return None


def argument_difference(path: KeyPath, expected: object, actual: object) -> ArgumentFault:
    wanted, got = _quoted_at(path, expected), _quoted_at(path, actual)
    if got is None:
        return path, f"is missing (should be {wanted})"
    texts = [follow(side, path) for side in (expected, actual) if wanted == got]
    if texts and all(isinstance(text, str) for text in texts):
        # Both were cut short before they differ.
        start = max(shared_start(*texts) - 20, 0)
        wanted, got = (quote("..." + text[start:]) for text in texts)
    return path, f"should be {wanted or 'absent'}, not {got}"


class OneOf(Check):
    """The output, trimmed, is one of these texts or JSON values."""

    type: Literal["one_of"]
    values: list[Json] = Field(min_length=1, description="The values that are allowed.")
    case_sensitive: CaseSensitive = True

    def demand(self) -> str:
        return f"be one of {quote(self.values, 100)}"

    def fault(self, answer: Answer) -> str | None:
        given = answer.value if answer.is_argument else trim(answer.text)
        readings = [given]
        if not answer.is_argument:
            with suppress(NotJsonError):
                if not isinstance(decoded := answer.json(), str):
                    readings.append(decoded)
        allowed = self.values
        if not self.case_sensitive:
            allowed, readings = _caseless(allowed), _caseless(readings)
        is_allowed = any(json_equal(value, reading) for reading in readings for value in allowed)
        return None if is_allowed else f"is {quote(given)}"

    def expects_empty(self) -> bool:
        return "" in self.values


def _caseless(value: Any) -> Any:
    """Keys keep their letter case."""
    if isinstance(value, dict):
        return {key: _caseless(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_caseless, value))
    return comparable(value, False) if isinstance(value, str) else value


_NUMBER = re.compile(
    r"[-+]?(?:([0-9]{1,300}+)|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)"
)
_EXACT = Context(prec=MAX_PREC)


def _keep_integer(value: object, as_float: ValidatorFunctionWrapHandler) -> object:
    """A float cannot tell 64-bit ids apart."""
    return value if type(value) is int else as_float(value)


def _not_a_percentage(share: float) -> float:
    if share >= 1:
        raise ValueError(
            f"{share:g} allows a difference of {share:.0%}. Write {share / 100:g} for {share:g}%, "
            "or use `tolerance`."
        )
    return share


class Number(Check):
    """The whole output is a number near this one."""

    type: Literal["number"]
    value: Annotated[float, WrapValidator(_keep_integer)] = Field(
        description="The expected number."
    )
    tolerance: float = Field(0, ge=0, description="The largest absolute difference allowed.")
    relative_tolerance: Annotated[float, AfterValidator(_not_a_percentage)] = Field(
        0, ge=0, description="The largest difference allowed, as a share of `value`: 0.01 is 1%."
    )

    def demand(self) -> str:
        low, high = (clip(f"{_EXACT.normalize(bound):f}", 40) for bound in self._bounds)
        return f"be {low}" if low == high else f"be {low} to {high}"

    def fault(self, answer: Answer) -> str | None:
        if answer.is_argument:
            if type(answer.value) is bool or not isinstance(answer.value, int | float):
                raise UncheckableError(f"{quote(answer.value)} is not a number")
            return None if self._is_near(answer.value) else self.evidence(answer)
        if (number := _plain_number(text := trim(answer.text))) is not None:
            return None if self._is_near(number) else self.evidence(answer)
        problem, last = f"{quote(text)} is not a plain number", None
        with suppress(UncheckableError):
            last = answer.part("number")
        if last and (number := _plain_number(last.text)) is not None and self._is_near(number):
            # Under `not`, the number must not get through just because words surround it.
            raise UncheckableError(
                f"{problem}. Its last number is {last.text[:40]}, which `extract: number` checks",
                last.outer_range(),
            )
        return problem

    def evidence(self, answer: Answer) -> str:
        return f"is {trim(str(answer.value))[:40]}"

    def _is_near(self, actual: float) -> bool:
        """The wider of the two tolerances counts, and so do both of its ends."""
        if actual == self.value and type(actual) is type(self.value):
            return True
        low, high = self._bounds
        written = _as_written(actual)
        return written.is_finite() and low <= written <= high

    @cached_property
    def _bounds(self) -> tuple[Decimal, Decimal]:
        value = _as_written(self.value)
        share = _EXACT.multiply(value.copy_abs(), _as_written(self.relative_tolerance))
        margin = max(_as_written(self.tolerance), share)
        return _EXACT.subtract(value, margin), _EXACT.add(value, margin)


def _plain_number(text: str) -> float | None:
    found = _NUMBER.fullmatch(text)
    return found and (int(text) if found[1] else float(text))


def _as_written(number: float) -> Decimal:
    """The decimal that a person would write: 0.1 + 0.2 is 0.3."""
    if isinstance(number, int):
        return Decimal(number)
    short = f"{number:.15g}"
    is_noise = not number.is_integer() and abs(float(short) - number) <= math.ulp(number)
    return Decimal(short if is_noise else str(number))
