"""The checks on an answer that is JSON."""

from abc import abstractmethod
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue

from evalsmith.base import KeyPath, spell_path
from evalsmith.base.json_values import first_difference, plain_json
from evalsmith.checks import schemas
from evalsmith.checks.check import Answer, Check
from evalsmith.checks.extraction import NotJsonError, UncheckableError, decode, json_in
from evalsmith.checks.json_places import range_of_value
from evalsmith.checks.values import Range
from evalsmith.text import canonical, quote


class _JsonCheck(Check):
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

    def _mismatch(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        violation = self.violation(value, where)
        return violation and (violation[0], f"does not{_at(violation[0])}: {violation[1]}")

    def _accepts_any_json(self) -> bool:
        return not self._compiled.constrains

    def _checks_syntax(self) -> bool:
        return self.extract in (None, "answer", "json")

    def refuse_under_not(self) -> None:
        if self.schema_ is False:
            raise ValueError("nothing fits the schema false, so under `not` it cannot fail.")


class JsonEquals(_JsonCheck):
    """The whole output is JSON equal to this value. Key order and spacing are free."""

    type: Literal["json_equals"]
    value: Annotated[JsonValue, AfterValidator(plain_json)] = Field(
        description="The expected JSON value."
    )

    def demand(self) -> str:
        return f"equal {quote(self.value)}"

    def _mismatch(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        path = first_difference(self.value, value)
        if path is None:
            return None
        if not path:
            return path, f"is {quote(value)}"
        return path, f"differs{_at(path)}: {_spelt(value, path)} for {_spelt(self.value, path)}"


def _spelt(value: Any, path: KeyPath) -> str:
    """The value at `path`, for a message."""
    try:
        for step in path:
            value = (_by_canonical_key(value) | value if isinstance(value, dict) else value)[step]
    except LookupError:
        return "nothing"
    return quote(value, 40)


def _by_canonical_key(members: dict[str, Any]) -> dict[str, Any]:
    return {canonical(key): value for key, value in members.items()}
