"""The calls that a trace should make, and what they may ask of an argument."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from evalsmith.base import BY_TYPE, ON_FIRST_USE, Input
from evalsmith.base.json_values import follow, json_equal, pointer_steps
from evalsmith.calls.rules import AnyOfTools, ToolList, ToolName, is_call_to
from evalsmith.checks.check import Answer, Check
from evalsmith.checks.extraction import UncheckableError, extracted_value
from evalsmith.checks.functions import FunctionCheck
from evalsmith.checks.kinds import AnyOf, TypedCheck, as_check
from evalsmith.checks.text_checks import Exact
from evalsmith.text import canonical, quote
from evalsmith.traces.trace import Call, data_in, result_text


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
BARE = (str, int, float, bool)


def _bare(value: Any) -> object:
    """The text, number or boolean that a matcher asks for exactly, if that is all it asks."""
    if type(value) is dict and len(value) == 2 and value.get("type") == "exact":
        value = value.get("value")
    return value if isinstance(value, BARE) else None


def _bare_or_matcher(value: object, build: ValidatorFunctionWrapHandler) -> object:
    if (bare := _bare(value)) is not None:
        return bare
    if isinstance(value, dict) and "type" in value:
        if "name" in value:
            raise ValueError("only a check on the answer takes a `name`. Remove it.")
    elif isinstance(value, BARE):
        return value
    elif not (callable(value) or isinstance(value, Check)):
        raise ValueError(
            f"{quote(value, 40)} is not a matcher. Only text, a number, true or false may stand "
            "alone: write {type: exact, value: ...}, or another type such as subset or one_of."
        )
    check = as_check(value, build)
    check.refuse_misplaced(on_argument=True)
    return check


# A bare value means `exact`. Large sets hold little else, so no model is built for one.
Wanted = Annotated[
    Annotated[Annotated[Matcher, BY_TYPE] | str | int | float | bool, ON_FIRST_USE],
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


class WrittenCall(Input):
    tool: ToolName | Annotated[ToolList, Field(min_length=1)] = Field(
        union_mode="left_to_right",
        description="The tool's name, or a list of names of which any will do.",
    )
    args: dict[str, Wanted] = Field(
        default_factory=dict,
        description="A matcher for each argument to check; other arguments go unchecked. A bare "
        "string, number or boolean means `exact`.",
    )
    optional: bool = Field(False, description="The call may be left out.")
    succeeded: bool | None = Field(None, description="Whether the call must succeed, or must fail.")


class ExpectedCall(msgspec.Struct):
    """A `WrittenCall` once it is read. A struct is far lighter, and a large set has many."""

    tool: str | list[str]
    args: dict[str, Wanted]
    # A step without `args` says nothing of them. `args: {}` says that there are none.
    lists_args: bool
    optional: bool = False
    succeeded: bool | None = None

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.tool,) if isinstance(self.tool, str) else tuple(self.tool)

    @property
    def name(self) -> str:
        return " or ".join(self.tools)


def _plain_call(written: Any) -> ExpectedCall | None:
    """Most steps are a tool with exact arguments, and leave nothing for a model to validate."""
    if type(written) is not dict or len(written) != 1 + ("args" in written):
        return None
    tool, given, args = written.get("tool"), written.get("args", {}), {}
    if not (type(tool) is str and tool and tool.isascii() and type(given) is dict):
        return None
    for name, wanted in given.items():
        args[name] = bare = _bare(wanted)
        if bare is None or type(name) is not str or not name.isascii():
            return None
    return ExpectedCall(tool, args, "args" in written)  # type: ignore[arg-type]


def _read_calls(written: Any, build: ValidatorFunctionWrapHandler) -> list[Any]:
    if type(written) is list and all(calls := list(map(_plain_call, written))):
        return calls
    return [
        ExpectedCall(c.tool, c.args, "args" in c.model_fields_set, c.optional, c.succeeded)
        for c in build(written)
    ]


if TYPE_CHECKING:
    ExpectedCalls = list[ExpectedCall]
else:
    ExpectedCalls = Annotated[list[WrittenCall], ON_FIRST_USE, WrapValidator(_read_calls)]


# Ids have a digit or an @, and the names of fields seldom do.
_LIKE_AN_ID = re.compile(r"[\d@]")


class Provenance:
    """The values that one `from_result` matcher allows, as a trace goes on."""

    def __init__(self, matcher: FromResult, calls: list[Call]) -> None:
        self.matcher = matcher
        self.sources = [
            call for call in calls if not matcher.tool or is_call_to(call, matcher.tool)
        ]
        # Calls that one reply asked for share a place, since none saw another's result.
        firsts: dict[int, int] = {}
        self.places = {id(c): firsts.setdefault(c.group, at) for at, c in enumerate(calls)}
        # An error often repeats the invented value that caused it.
        self.offers = [
            (self.places[id(call)], list(_values(call.result, matcher.path)))
            for call in self.sources
            if call.result is not None and not call.failed
        ]

    def _offered(self, call: Call) -> Iterator[object]:
        return (v for at, values in self.offers if at < self.places[id(call)] for v in values)

    def _is_lost(self, value: object) -> bool:
        """Most results hold some null, and that says nothing of where this one came from."""
        return value is None and self.matcher.path is None

    def accepts(self, call: Call, value: object) -> bool:
        try:
            value = extracted_value(value, self.matcher.extract) if self.matcher.extract else value
        except UncheckableError:
            return False
        if self._is_lost(value):
            return False
        text = _as_text(value)
        word = None
        if self.matcher.path is None and text and text.strip():
            # In text, a field's name shows by what follows it, as in Order(order_id="A-17").
            no_field = "" if _LIKE_AN_ID.search(text) or " " in text else r"""(?!["']? ?[:=])"""
            whole = rf"(?<![\w-])(?<!\d\.){re.escape(text)}(?![\w-]|\.\d)"
            word = re.compile(whole + no_field, re.ASCII)
        return any(
            json_equal(offered, value)
            or (text is not None and text == _as_text(offered))
            or bool(word and isinstance(offered, str) and word.search(canonical(offered)))
            for offered in self._offered(call)
        )

    def problem(self, call: Call, value: object) -> str:
        earlier = [c for c in self.sources if self.places[id(c)] < self.places[id(call)]]
        if not earlier:
            cause = "no such call came in an earlier reply"
        elif all(source.result is None for source in earlier):
            cause = "the trace does not record that result"
        elif self._is_lost(value):
            cause = "is null, which counts only with a `path`"
        elif self.matcher.path is None:
            cause = f"{quote(value)} is in no successful one"
        elif offered := list(self._offered(call)):
            cause = f"is {quote(value)}, not {' or '.join(map(quote, offered[:3]))}"
        else:
            cause = "no successful result has that path"
        return f"should {self.matcher.demand()}, but {cause}"


def _as_text(value: object) -> str | None:
    """Models pass the number 17 as "17", and the other way round."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return canonical(str(value)) if type(value) in (str, int, float) else None


def _values(result: object, pointer: str | None) -> Iterator[object]:
    """Frameworks log a tool's value as it is, in content blocks, as JSON or as Python's repr."""
    decoded = data_in(result_text(result))
    for reading in (decoded,) if pointer is None else (decoded, result):
        found = list(_within(reading) if pointer is None else _at(reading, pointer_steps(pointer)))
        if found:
            yield from found
            return


def _within(value: Any) -> Iterator[object]:
    yield value
    if isinstance(value, dict) and _is_keyed_by_id(value):
        yield from value
    for child in _children(value):
        yield from _within(child)


def _is_keyed_by_id(members: dict[Any, Any]) -> bool:
    """Its keys look like ids, or it holds several records of one shape."""
    shapes = {frozenset(v) if isinstance(v, dict) else None for v in members.values()}
    holds_records = len(members) > 1 and len(shapes) == 1 and None not in shapes
    return holds_records or all(_LIKE_AN_ID.search(str(key)) for key in members)


def _at(value: Any, steps: tuple[str, ...]) -> Iterator[object]:
    """As a JSON pointer, but * is any item."""
    wildcard = steps.index("*") if "*" in steps else len(steps)
    try:
        value = follow(value, steps[:wildcard])
    except LookupError:
        return
    if wildcard == len(steps):
        yield value
    for child in _children(value) if wildcard < len(steps) else ():
        yield from _at(child, steps[wildcard + 1 :])


def _children(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
