"""What an expected call may ask of one argument: a bare value, any check, or one of three more."""

from typing import Annotated, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from evalsmith.base import ON_FIRST_USE
from evalsmith.calls.rules import AnyOfTools
from evalsmith.checks.answers import AnyOf, TypedCheck, as_check, type_names
from evalsmith.checks.check import Answer, Check
from evalsmith.checks.extraction import UncheckableError
from evalsmith.checks.functions import FunctionCheck
from evalsmith.checks.text_checks import Exact
from evalsmith.text import quote


class _ArgumentCheck(Check):
    def fault(self, answer: Answer) -> str | None:
        return None

    def refuse_under_not(self) -> None:
        raise ValueError(
            "this type cannot be negated. `any` and `absent` are each other's opposite."
        )


class AnyValue(_ArgumentCheck):
    """The argument is present, with any value."""

    type: Literal["any"]

    def demand(self) -> str:
        return "be present"


class Absent(_ArgumentCheck):
    """The argument is not passed, not even as null."""

    type: Literal["absent"]

    def demand(self) -> str:
        return "be absent"

    def objection(self, output: Answer) -> str | None:
        try:
            return f"is {quote(self.part_of(output).value)}"
        except UncheckableError:
            return None


class FromResult(_ArgumentCheck):
    """The value is in an earlier call's result."""

    # What it accepts depends on the calls before, so `Provenance` decides.
    type: Literal["from_result"]
    tool: AnyOfTools | None = Field(None, description="Whose result; by default any tool's.")
    path: Annotated[str, Field(pattern="^/")] | None = Field(
        None, description="A JSON pointer into it, where * is any item; by default anywhere."
    )

    def demand(self) -> str:
        what = f"the {self.path} in" if self.path else "taken from"
        return f"be {what} an earlier result of {' or '.join(self.tool or ['any tool'])}"


ArgumentOnly = AnyValue | Absent | FromResult
Matcher = TypedCheck | ArgumentOnly
_TYPES = type_names(Matcher)
BARE = (str, int, float, bool)


def _bare_or_matcher(value: object, build: ValidatorFunctionWrapHandler) -> object:
    if isinstance(value, BARE):
        return value
    if isinstance(value, dict) and "type" in value:
        if value["type"] == "exact" and len(value) == 2 and isinstance(value.get("value"), BARE):
            return value["value"]
        if "name" in value:
            raise ValueError("only a check on the answer takes a `name`. Remove it.")
    elif not (callable(value) or isinstance(value, Check)):
        raise ValueError(
            f"{quote(value, 40)} is not a matcher. Only text, a number, true or false may stand "
            "alone: write {type: exact, value: ...}, or another type such as subset or one_of."
        )
    check = as_check(value, build, _TYPES)
    check.refuse_misplaced(on_argument=True)
    return check


# A bare value means `exact`. Large sets hold little else, so no model is built for one.
Wanted = Annotated[
    Annotated[
        Annotated[Matcher, Field(discriminator="type")] | str | int | float | bool, ON_FIRST_USE
    ],
    WrapValidator(_bare_or_matcher),
]


def as_matcher(wanted: Wanted) -> Check:
    return Exact(type="exact", value=wanted) if isinstance(wanted, BARE) else wanted


def as_written(wanted: Wanted | Check) -> object:
    """For people: a bare value as itself, and any other matcher as in the file."""
    if isinstance(wanted, BARE):
        return wanted
    if isinstance(wanted, FunctionCheck):
        return {"type": "function", "name": wanted.function_name}
    written = {"type": None} | wanted.model_dump(exclude_unset=True, exclude={"checks"})
    if isinstance(wanted, AnyOf):
        written["checks"] = list(map(as_written, wanted.checks))
    return written
