"""What an expected call may ask of one argument."""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    Field,
    InstanceOf,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from evalsmith.base import Input, KeyPath
from evalsmith.base.json_values import (
    first_difference,
    first_missing,
    is_subset,
    json_equal,
    plain_json,
)
from evalsmith.calls.rules import AnyOfTools
from evalsmith.checks.functions import UserFunction
from evalsmith.checks.patterns import Pattern
from evalsmith.checks.schemas import Schema
from evalsmith.checks.values import Contains, Number
from evalsmith.text import clip, fold, quote, shared_start

# Where inside the argument it goes wrong, and how.
Fault = tuple[KeyPath, str]
# From Python, a tuple is a list, as it is in a trace.
Json = Annotated[Any, AfterValidator(plain_json)]


class _Matcher(Input):
    """`accepts` and `fault` are given only arguments that are present."""

    optional: bool = Field(False, description="The argument may also be left out.")

    def accepts(self, actual: object) -> bool:
        raise NotImplementedError

    def describe(self) -> str:
        """What is wanted, to follow "should be"."""
        raise NotImplementedError

    def fault(self, actual: object) -> Fault:
        return (), f"should be {self.describe()}, not {quote(actual)}"

    def missing(self) -> Fault:
        return (), f"is missing (should be {self.describe()})"


class Exact(_Matcher):
    """Equal as JSON: 120 equals 120.0, true is not 1, and key order is free."""

    type: Literal["exact"] = Field(description="The argument equals `value`.")
    value: Json = Field(description="Any JSON value.")

    def accepts(self, actual: object) -> bool:
        return json_equal(self.value, actual)

    def describe(self) -> str:
        return quote(self.value)

    def fault(self, actual: object) -> Fault:
        return _fault_at(first_difference(self.value, actual) or (), self.value, actual)


class Subset(_Matcher):
    """Every key of `value` is present, and every item of a list matches some actual item."""

    type: Literal["subset"] = Field(description="The argument holds at least `value`.")
    value: Json = Field(description="The keys and items that must be there, at any depth.")

    def accepts(self, actual: object) -> bool:
        return is_subset(self.value, actual)

    def describe(self) -> str:
        return f"a value that holds {quote(self.value)}"

    def fault(self, actual: object) -> Fault:
        return _fault_at(first_missing(self.value, actual) or (), self.value, actual)


class OneOf(_Matcher):
    type: Literal["one_of"] = Field(description="The argument equals one of `values`.")
    values: list[Json] = Field(min_length=1, description="The JSON values that are allowed.")

    def accepts(self, actual: object) -> bool:
        return any(json_equal(value, actual) for value in self.values)

    def describe(self) -> str:
        return f"one of {quote(self.values, 100)}"


class AnyValue(_Matcher):
    type: Literal["any"] = Field(description="The argument is present, with any value.")

    def accepts(self, actual: object) -> bool:
        return True

    def describe(self) -> str:
        return "present"


class Absent(_Matcher):
    type: Literal["absent"] = Field(description="The argument is not passed, not even as null.")

    def accepts(self, actual: object) -> bool:
        return False

    def describe(self) -> str:
        return "absent"


class RegexMatch(Pattern, _Matcher):
    # It has no `accepts`: searches are gathered and run in another process.
    type: Literal["regex"] = Field(description="`pattern` is found in the argument's text.")

    def describe(self) -> str:
        return f"text that matches {super().describe()}"


class NumberMatch(Number, _Matcher):
    type: Literal["number"] = Field(description="The argument is a number near `value`.")


class ContainsMatch(Contains, _Matcher):
    type: Literal["contains"] = Field(description="The argument is text that holds `value`.")

    def accepts(self, actual: object) -> bool:
        return isinstance(actual, str) and self.found_in(actual)

    def describe(self) -> str:
        return f"text that contains {quote(self.value)}"


class SchemaMatch(Schema, _Matcher):
    type: Literal["json_schema"] = Field(description="The argument is valid under `schema`.")

    def accepts(self, actual: object) -> bool:
        return self.violation(actual, "json_schema") is None

    def describe(self) -> str:
        return "valid under its schema"

    def fault(self, actual: object) -> Fault:
        path, reason = self.violation(actual, "json_schema") or ((), "")
        return path, f"breaks its schema: {clip(reason, 160)}"


class FromResult(_Matcher):
    # It has no `accepts`: what it accepts depends on the calls before.
    type: Literal["from_result"] = Field(description="The value is in an earlier call's result.")
    tool: AnyOfTools | None = Field(None, description="Whose result; by default any tool's.")
    path: Annotated[str, Field(pattern="^/")] | None = Field(
        None, description="A JSON pointer into it, where * is any item; by default anywhere."
    )

    def describe(self) -> str:
        tools = " or ".join(self.tool or ["any tool"])
        return (
            f"{f'the {self.path} in' if self.path else 'taken from'} an earlier result of {tools}"
        )


class FunctionMatch(_Matcher):
    """A Python function. No file can name one."""

    function: InstanceOf[UserFunction]

    def accepts(self, actual: object) -> bool:
        return self.function.fault(actual, "a matcher") is None

    def describe(self) -> str:
        return f"accepted by {self.function.name}"

    def fault(self, actual: object) -> Fault:
        reason = self.function.fault(actual, "a matcher")
        return (), super().fault(actual)[1] + (f": {reason}" if reason else "")


Matcher = (
    Exact
    | Subset
    | OneOf
    | AnyValue
    | Absent
    | RegexMatch
    | NumberMatch
    | ContainsMatch
    | SchemaMatch
    | FromResult
)
_TYPES = [get_args(kind.model_fields["type"].annotation)[0] for kind in get_args(Matcher)]
BARE = (str, int, float, bool)


def _bare_or_matcher(value: object, build: ValidatorFunctionWrapHandler) -> object:
    if isinstance(value, dict) and "type" in value:
        if value["type"] == "exact" and len(value) == 2 and isinstance(value.get("value"), BARE):
            return value["value"]
        if value["type"] not in _TYPES and fold(value["type"]).startswith("not"):
            raise ValueError("a matcher cannot be negated. Use `absent`, `regex` or `json_schema`.")
        return build(value)
    if isinstance(value, BARE):
        return value
    if callable(value):
        return FunctionMatch(function=UserFunction(value))
    if isinstance(value, _Matcher):
        return value
    raise ValueError(
        f"{quote(value, 40)} is not a matcher. Only text, a number, true or false may stand "
        "alone: write {type: exact, value: ...}, or another type such as subset or one_of."
    )


# A bare value means `exact`. Large sets hold little else, so no model is built for one.
Wanted = Annotated[
    Annotated[Matcher, Field(discriminator="type")] | str | int | float | bool,
    WrapValidator(_bare_or_matcher),
]


def as_matcher(wanted: Wanted) -> _Matcher:
    return Exact(type="exact", value=wanted) if isinstance(wanted, BARE) else wanted


def as_written(wanted: Wanted) -> object:
    """For people: a bare value as itself, and any other matcher as in the file."""
    if isinstance(wanted, BARE):
        return wanted
    matcher = as_matcher(wanted)
    if isinstance(matcher, FunctionMatch):
        return {"type": "function", "name": matcher.function.name}
    return {"type": wanted.type} | wanted.model_dump(exclude_unset=True)


def _fault_at(path: KeyPath, expected: Any, actual: Any) -> Fault:
    for step in path:
        if not _has(actual, step):
            wanted = f" (should be {quote(expected[step])})" if _has(expected, step) else ""
            return path, f"is missing{wanted}"
        if not _has(expected, step):
            return path, f"should be absent, not {quote(actual[step])}"
        expected, actual = expected[step], actual[step]
    wanted, got = quote(expected), quote(actual)
    if wanted == got and isinstance(expected, str) and isinstance(actual, str):
        # Both were cut short before they differ.
        same = shared_start(expected, actual)
        wanted, got = (quote("..." + text[max(same - 20, 0) :]) for text in (expected, actual))
    return path, f"should be {wanted}, not {got}"


def _has(container: Any, step: str | int) -> bool:
    if isinstance(container, list):
        return isinstance(step, int) and step < len(container)
    return step in container
