"""The table of checks, and `any_of`, which holds any of them."""

import marshal
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from evalsmith.base import BY_TYPE
from evalsmith.checks.check import Answer, Check, Query
from evalsmith.checks.citations import Citations
from evalsmith.checks.extraction import UncheckableError, UngradedBaselineError
from evalsmith.checks.functions import FunctionCheck
from evalsmith.checks.graded import Equivalent, Grounded, Python, Rubric
from evalsmith.checks.json_checks import JsonEquals, JsonSchema, Number, OneOf, Subset
from evalsmith.checks.label import Label
from evalsmith.checks.text_checks import (
    Contains,
    ContainsAll,
    ContainsAny,
    EndsWith,
    Exact,
    Length,
    Regex,
    Similarity,
    StartsWith,
    WordCount,
)
from evalsmith.checks.values import Range
from evalsmith.text import clip

_ALTERNATIVES_SHOWN = 4
_PART_CHARACTERS = 300


class AnyOf(Check):
    """At least one of these checks passes."""

    runs_regexes = True
    type: Literal["any_of"]
    # Clients of the MCP server cannot read a schema that refers to itself.
    checks: Annotated[
        list["_Alternative"],
        Field(min_length=1),
        WithJsonSchema({"type": "array", "items": {"type": "object"}, "minItems": 1}),
    ] = Field(description="The alternatives, each written as any other check.")

    def demand(self) -> str:
        demands = [_as_alternative(check) for check in self.checks[:_ALTERNATIVES_SHOWN]]
        if others := self.checks[_ALTERNATIVES_SHOWN:]:
            demands.append(f"pass one of {len(others):,} more")
        return " or ".join(demands)

    def queries(self, answer: Answer) -> Iterable[Query]:
        searching = (check for check in self.checks if check.runs_regexes)
        return [query for check in searching for query in check.needed_queries(answer)]

    def fault(self, answer: Answer) -> str | None:
        details, doubts = [], []
        for check in self.checks:
            try:
                detail = check.objection(answer)
            except UncheckableError as error:
                doubts.append(error)
                continue
            if detail is None:
                answer.found[id(self)] = check
                return None
            details.append(detail)
        distinct = dict.fromkeys(filter(None, [*map(str, doubts), *details]))
        summary = clip("; ".join(distinct), _PART_CHARACTERS)
        # An alternative that could not be evaluated might have held, so `not` must not pass.
        if doubts:
            is_ungraded = any(isinstance(doubt, UngradedBaselineError) for doubt in doubts)
            raise (UngradedBaselineError if is_ungraded else UncheckableError)(summary)
        return summary

    def evidence(self, answer: Answer) -> str:
        check: Check = answer.found[id(self)]
        shown = "" if check.negated else check.evidence(check.part_of(answer))
        return shown or f"does {_as_alternative(check)}"

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        check: Check = answer.found[id(self)]
        return check.places(answer)

    def refuse_under_not(self) -> None:
        for check in self.checks:
            check.refuse_under_not()

    def refuse_misplaced(self, *, on_argument: bool) -> None:
        for check in self.checks:
            check.refuse_misplaced(on_argument=on_argument)

    @property
    def reads_trial(self) -> bool:
        return any(check.reads_trial for check in self.checks)

    def expects_empty(self) -> bool:
        return any(check.expects_empty() and not check.negated for check in self.checks)

    def calls_function(self) -> bool:
        return any(check.calls_function() for check in self.checks)


def _as_alternative(check: Check) -> str:
    demand = clip(check.demand(), _PART_CHARACTERS)
    demand = f"({demand})" if isinstance(check, AnyOf) else demand
    negation = "not " if check.negated else ""
    return f"{negation}{demand}{f' (extract {check.extract})' if check.extract else ''}"


TypedCheck = (
    Exact
    | Label
    | OneOf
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
    | JsonEquals
    | Subset
    | Citations
    | Rubric
    | Equivalent
    | Grounded
    | Python
    | AnyOf
)


def as_check(written: Any, build: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(written, Check):
        return written
    if callable(written):
        return FunctionCheck(function=written)
    if isinstance(written, dict) and written.get("type") == "any_of":
        # Error messages read the alternatives' keys from the model, which is built on first use.
        AnyOf.model_rebuild()
    return build(written)


_KEPT_CHECKS = 4096
_built: dict[bytes | None, Check] = {}


def _on_answers(written: Any, build: ValidatorFunctionWrapHandler) -> Check:
    """Large sets repeat the same few checks, so each is built once."""
    try:
        key = marshal.dumps(written, 2)
    except ValueError:
        key = None
    if key is None or (check := _built.get(key)) is None:
        check = as_check(written, build)
        check.refuse_misplaced(on_argument=False)
        if len(_built) >= _KEPT_CHECKS:
            _built.clear()
        _built[key] = check
    return check


_Alternative = Annotated[TypedCheck, BY_TYPE, WrapValidator(as_check)]
AnyCheck = Annotated[TypedCheck, BY_TYPE, WrapValidator(_on_answers)]
