"""The table of checks, `any_of`, and what to tell someone whose `type` is not in the table."""

import marshal
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from evalsmith.checks.check import Answer, Check, Query
from evalsmith.checks.extraction import UncheckableError
from evalsmith.checks.functions import FunctionCheck
from evalsmith.checks.json_checks import JsonEquals, JsonSchema, Number, OneOf, Subset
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
from evalsmith.text import clip, fold, is_slip, quote, sample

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
                answer.passing[id(self)] = check
                return None
            details.append(detail)
        distinct = dict.fromkeys(filter(None, [*map(str, doubts), *details]))
        summary = clip("; ".join(distinct), _PART_CHARACTERS)
        # An alternative that could not be evaluated might have held, so `not` must not pass.
        if doubts:
            raise UncheckableError(summary)
        return summary

    def evidence(self, answer: Answer) -> str:
        check = answer.passing[id(self)]
        shown = "" if check.negated else check.evidence(check.part_of(answer))
        return shown or f"does {_as_alternative(check)}"

    def place_of_evidence(self, answer: Answer) -> Range | None:
        return answer.passing[id(self)].place(answer)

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
    | AnyOf
)


def type_names(kinds: Any) -> list[str]:
    return [get_args(model.model_fields["type"].annotation)[0] for model in get_args(kinds)]


_TYPES = type_names(TypedCheck)


def as_check(
    written: Any, build: ValidatorFunctionWrapHandler, types: Collection[str] = _TYPES
) -> Any:
    if isinstance(written, Check):
        return written
    if callable(written):
        return FunctionCheck(function=written)
    name = written.get("type") if isinstance(written, dict) else None
    if isinstance(name, str) and name not in types:
        raise ValueError(_unknown_type(name, types))
    if name == "any_of":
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


_Alternative = Annotated[TypedCheck, Field(discriminator="type"), WrapValidator(as_check)]
AnyCheck = Annotated[TypedCheck, Field(discriminator="type"), WrapValidator(_on_answers)]

# Each key lists names from promptfoo, whose text checks are case-sensitive, and common guesses.
_WRITE_INSTEAD = {
    "equals equal exact-match": "`type: exact`, or `type: json_equals` for JSON",
    "icontains includes": "`type: contains`, which ignores letter case",
    "contains-any": "`type: contains_any` with `values` and `caseSensitive: true`",
    "contains-all": "`type: contains_all` with `values` and `caseSensitive: true`",
    "icontains-any": "`type: contains_any` with `values`",
    "icontains-all": "`type: contains_all` with `values`",
    "starts-with": "`type: starts_with` with `caseSensitive: true`",
    "is-json json valid-json schema": "`type: json_schema` with your `schema`, or `schema: true`",
    "contains-json": "`type: json_schema` with `extract: json`, and a `schema` or `schema: true`",
    "word-count": "`type: word_count` with `min` or `max`",
    "levenshtein": "`type: similarity`, whose `min` is a share of the length, not a count of edits",
    "matches match pattern": "`type: regex` with `pattern`",
    "excludes contains-none": "`type: contains_any` with `values` and `not: true`",
    "max-length min-length": "`type: length` with `min` or `max`",
}
_NO_SUCH_CHECK = {
    "rouge rouge-n rouge-l rouge-s bleu gleu meteor": "No check scores the overlap of words",
    "similar similar:cosine similar:dot similar:euclidean": (
        "No check uses embeddings: `similarity` counts edited characters"
    ),
    "llm-rubric agent-rubric search-rubric g-eval factuality model-graded-closedqa "
    "model-graded-factuality answer-relevance conversation-relevance context-faithfulness "
    "context-recall context-relevance classifier moderation pi select-best": (
        "No check asks a model: `judge` gives an opinion, which never changes the verdict"
    ),
    "python javascript ruby webhook function": "A file cannot name code to run",
    "is-html is-sql is-xml contains-html contains-sql contains-xml": "No check reads that language",
}
_ELSEWHERE = {
    "any absent from_result": "It is only for an argument, and cannot stand in an `any_of`.",
    "cost latency": "Set a budget on the case: `maxCost`, `maxSeconds` or `maxTokens`.",
    "assert-set all-of": "All of a case's `checks` must pass. For one of several, use `any_of`.",
    "is-valid-function-call is-valid-openai-function-call is-valid-openai-tools-call tool-call-f1 "
    "trajectory:tool-used trajectory:tool-args-match trajectory:tool-sequence": (
        "Tool calls are checked by an agent case's `expected`."
    ),
}
_NEGATION = re.compile(r"^(?:does)?not")


def _unknown_type(name: str, types: Collection[str]) -> str:
    folded = fold(name[:100])
    plain = _NEGATION.sub("", folded)
    negation = "" if plain == folded else ", and add `not: true`"
    nearest = next((known for known in types if is_slip(plain, known)), None)
    if reason := _entry(_NO_SUCH_CHECK, plain):
        hint = f"{reason}. In the Python API, any function can be a check."
    elif advice := _entry(_ELSEWHERE, plain):
        hint = advice
    elif written := _entry(_WRITE_INSTEAD, plain):
        hint = f"Write {written}{negation}."
    elif nearest:
        hint = f"Write `type: {nearest}`{negation}." if negation else f'Did you mean "{nearest}"?'
    else:
        hint = f"Use one of {sample(types, len(types))}."
    return f"unknown type {quote(name)}. {hint}"


def _entry(table: dict[str, str], folded: str) -> str | None:
    return next((text for names, text in table.items() if folded in map(fold, names.split())), None)
