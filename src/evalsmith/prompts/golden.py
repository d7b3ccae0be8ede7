"""A golden set: cases, and the checks that their outputs must pass."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from evalsmith.base import Id, Record
from evalsmith.base.json_values import as_text
from evalsmith.base.spelling import KeyGuard
from evalsmith.checks.answers import AnyCheck
from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.files.sources import Source
from evalsmith.text import quote

_GUARD = KeyGuard({"checks": list | dict, "minPassRate": int | float | str})
_KEYS = frozenset({"id", "input", "checks", "tags", "minPassRate", "min_pass_rate"})


def _input_text(value: object) -> str | None:
    return None if value is None else as_text(value)


def _tag_list(value: object) -> object:
    return [value] if isinstance(value, str) else [] if value is None else value


class GoldenCase(Record):
    """One input and its checks. Other keys are metadata, and are ignored."""

    id: Id = Field(description="The name under which the case's output is filed.")
    input: Annotated[
        str | None,
        BeforeValidator(_input_text, json_schema_input_type=str | dict[str, Any] | list[Any]),
    ] = Field(None, description="What the model was asked. Shown in reports and to the judge.")
    checks: list[AnyCheck] = Field(
        default_factory=list,
        description="All must pass. At least one is needed, unless checks are set for every case.",
    )
    tags: Annotated[list[Id], BeforeValidator(_tag_list)] = Field(
        default_factory=list, description="Groups that each get a pass rate."
    )
    min_pass_rate: float | None = Field(
        None, gt=0, le=1, description="The share of this case's samples that must pass."
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspellings(cls, data: object) -> object:
        if isinstance(data, dict) and not data.keys() <= _KEYS:
            _GUARD.check(data, _KEYS)
        return data


def read_golden(source: Source, *, has_shared_checks: bool) -> list[GoldenCase]:
    document = load(source)
    cases = document.parse(list[GoldenCase])
    if not cases:
        raise InputError(f"{document.label}: has no cases. Add at least one.")
    seen: set[str] = set()
    for index, case in enumerate(cases):
        if not case.id:
            problem = f"case {index + 1} has an empty id. Name it"
        elif case.id in seen:
            problem = f"the case id {quote(case.id)} is used twice. Give each case its own"
        elif not case.checks and not has_shared_checks:
            problem = f"case {quote(case.id)} has no `checks`, and so cannot fail. Add one"
        else:
            seen.add(case.id)
            continue
        raise InputError(f"{document.place((index,))}: {problem}.")
    return cases
