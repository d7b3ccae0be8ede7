"""A case as users write it, and a set of cases."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self, TypeGuard, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from evalsmith.base import ON_FIRST_USE, Id, parse
from evalsmith.base.inputs import one_or_more
from evalsmith.base.spelling import KeyGuard
from evalsmith.calls.expected import ExpectedCalls
from evalsmith.cases.columns import ColumnChecks
from evalsmith.cases.options import AgentRules, Checks, PassRate, TrialRules
from evalsmith.checks.check import Check
from evalsmith.errors import InputError
from evalsmith.files.documents import Document, line_records, load
from evalsmith.files.sources import File, Source
from evalsmith.text import fold, is_slip, quote

_USE_CHECKS = "The checks on an answer go under `checks`."
# A case keeps only the names of the keys that it ignores, under this one.
_IGNORED = "ignored keys"
CASE_GUARD = KeyGuard(
    {"checks": list | dict, "minPassRate": int | float | str, "knownFailure": str | bool}
    | dict.fromkeys(("maxTokens", "maxSeconds", "maxCost"), int | float | str),
    dict.fromkeys(("assert", "asserts", "assertions"), (list | dict, _USE_CHECKS))
    | dict.fromkeys(("failOn", "maxDrop", "gates"), (object, "It applies to the whole set.")),
)
_ANSWER_GUARD = KeyGuard(
    {},
    dict.fromkeys(
        ("expected", "expectedOutput", "expectedAnswer", "expectedResponse"), (object, _USE_CHECKS)
    ),
)


Question = Annotated[
    Any, BeforeValidator(lambda v: v, json_schema_input_type=str | dict[str, Any] | list[Any])
]


class CaseTurn(TrialRules):
    """One message of the user's, and what the reply to it is held to."""

    input: Question = Field(description="What the user says.")

    @model_validator(mode="after")
    def _has_no_time_budget(self) -> Self:
        if self.max_seconds is not None:
            raise ValueError("logs do not time each turn. Put `maxSeconds` on the case.")
        return self


class AgentTurn(AgentRules, CaseTurn):
    expected: ExpectedCalls | None = Field(
        None, description="The calls to make in this turn. Without it, its calls are free."
    )


def _unless_metadata(keys: tuple[str, ...], value: Any) -> Any:
    """Cases may have metadata called `turns` or `state`. Ours are known by the keys inside."""

    def is_ours(item: object) -> bool:
        return callable(item) or (isinstance(item, dict) and not item.keys().isdisjoint(keys))

    if isinstance(value, list):
        return value if any(map(is_ours, value)) else None
    # A lone check is a slip for a list of one, and is refused as that.
    return value if is_ours(value) and (callable(value) or len(value) > 1) else None


def _with_input(case: dict[Any, Any]) -> dict[Any, Any]:
    """A conversation's input is the list of its turns' inputs."""
    if (turns := _unless_metadata(("input", "expected", "checks"), case["turns"])) is None:
        return case | {"turns": None}
    if not isinstance(turns, list):
        return case
    if case.get("input") is not None:
        raise ValueError("it has both `input` and `turns`. Make the input its first turn.")
    return case | {"input": [turn.get("input") for turn in turns if isinstance(turn, dict)]}


class Case(TrialRules):
    """One task. Keys that are not ours are metadata, unless they look like a lost rule."""

    model_config = ConfigDict(extra="allow")
    guard: ClassVar[KeyGuard]

    id: Id = Field(description="Names the case. Its traces or outputs carry the same id.")
    input: Question = Field(None, description="What the model or the agent is asked.")
    turns: Annotated[list[CaseTurn], ON_FIRST_USE] | None = Field(
        None, description="A conversation, in place of `input`."
    )
    state: Annotated[Checks | None, BeforeValidator(partial(_unless_metadata, ("type",)))] = Field(
        None, description="Checks on the `state` that a trial leaves behind."
    )
    metadata: Any = Field(None, description="Anything of your own.")
    tags: Annotated[list[Id] | None, BeforeValidator(one_or_more)] = Field(
        None, description="Groups that each get a pass rate, which a gate can name."
    )
    min_pass_rate: PassRate | None = Field(None, description="Replaces the set's for this case.")
    known_failure: Annotated[str, Field(pattern=r"\S")] | None = Field(
        None, description="Why it is allowed to fail. It still counts in pass rates."
    )

    @model_validator(mode="before")
    @classmethod
    def _no_lost_rule(cls, data: Any) -> Any:
        if isinstance(data, dict):
            unknown = cls.guard.check(data, cls)
            data = _with_input(data) if "turns" in data else data
            # Beside checks of the case's own, a reference answer is only a note.
            if not data.get("checks"):
                _ANSWER_GUARD.check(data, cls)
            if unknown:
                ours = {key: value for key, value in data.items() if key not in unknown}
                return ours | {_IGNORED: list(map(str, unknown))}
        return data

    def ignored_keys(self) -> list[str]:
        """Its keys that check nothing, apart from `metadata`."""
        given = self.model_fields_set
        if given.isdisjoint((_IGNORED, "turns", "state")):
            return []
        taken = [key for key in ("turns", "state") if key in given and getattr(self, key) is None]
        return [*(self.model_extra or {}).get(_IGNORED, ()), *taken]


class GoldenCase(Case):
    """One input and its checks. Other keys are metadata."""

    guard = CASE_GUARD.extended(
        {},
        dict.fromkeys(
            ("forbiddenTools", "onlyTools", "maxCalls"), (object, "It is a rule for agent cases.")
        ),
    )


class AgentCase(AgentRules, Case):
    """Its rules replace the set's, but `checks`, `before` and `forbiddenTools` add to them."""

    model_config = ConfigDict(extra="allow")
    guard = CASE_GUARD.extended(
        dict.fromkeys(("order", "extraCalls", "parallel", "failedCalls", "errorPattern"), str)
        | dict.fromkeys(("onlyTools", "ignoreTools", "forbiddenTools"), list | str)
        | {"maxCalls": int | float | str, "before": list, "extraArgs": str | bool},
        {"maxToolCalls": (object, 'Did you mean "maxCalls"?')}
        | dict.fromkeys(
            ("forbid", "forbidden", "forbidTools", "forbiddenCalls", "disallowedTools"),
            (list | str, 'Did you mean "forbiddenTools"?'),
        ),
    )

    turns: Annotated[list[AgentTurn], ON_FIRST_USE] | None = Field(  # type: ignore[assignment]
        None, description="A conversation, in place of `input`."
    )
    expected: ExpectedCalls | None = Field(
        None, description="The calls that the agent should make. Without it, its calls are free."
    )

    @model_validator(mode="before")
    @classmethod
    def _no_lost_calls(cls, data: Any) -> Any:
        """Calls are free without `expected`, so no other key may be meant as that."""
        if not isinstance(data, dict) or data.get("expected") is not None:
            return data
        if "expected" in data:
            raise ValueError(
                "`expected` is empty. List the calls, write [] for none, or remove it."
            )
        for key in data.keys() - {"checks", "input", "metadata", "turns", "state"}:
            first = next(iter(data[key]), None) if isinstance(data[key], list) else None
            is_near = isinstance(data[key], list) and is_slip(fold(key)[:8], "expected")
            if is_near or (isinstance(first, dict) and "tool" in first):
                raise ValueError(f'unknown key {quote(key)}. Did you mean "expected"?')
        return data


C = TypeVar("C", bound=Case)


def read_cases(source: Source, shape: type[C], shared: Sequence[Check] = ()) -> dict[str, C]:
    """`shared` are the set's checks. Those that name columns become each case's own."""
    cases: dict[str, C] = {}
    for place, case in _placed_cases(source, shape, ColumnChecks(shared)):
        if not case.id:
            raise InputError(f"{place}: case {len(cases) + 1} has an empty id. Name it.")
        if cases.setdefault(case.id, case) is not case:
            raise InputError(
                f"{place}: the case id {quote(case.id)} is given twice. Give each case its own; "
                "trials repeat an id in the traces or outputs."
            )
    if not cases:
        raise InputError(f"{source.label}: has no cases. Add at least one.")
    return cases


def is_sheet(source: Source) -> TypeGuard[File]:
    formats = ("csv", "tsv", "xlsx")
    return isinstance(source, File) and (source.format or source.suffix[1:]) in formats


def _placed_cases(source: Source, shape: Any, checks: ColumnChecks) -> Iterator[tuple[str, Any]]:
    if is_sheet(source):
        from evalsmith.cases.sheets import sheet_cases

        records: Iterable[tuple[str, Any]] | None = sheet_cases(source, checks.columns)
    else:
        records = line_records(source, f"Reading {source.label}", log=False)
    if records is None:
        document = load_list(source, "id")
        if not (checks.columns and isinstance(document.value, list)):
            cases = document.parse(list[shape])
            return ((document.place((at,)), case) for at, case in enumerate(cases))
        records = (
            (f"{document.place((at,))}: case {at + 1}", case)
            for at, case in enumerate(document.value)
        )
    if checks.columns:
        records = checks.added_to(records, source.label)
    return ((place, parse(shape, record, place)) for place, record in records)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Cases and results hold no cycles, and scanning them as they pile up doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled and not gc.get_freeze_count():
            # This puts them among the old objects, which spares them two more scans.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def load_list(source: Source, key: str) -> Document:
    """JSON Lines with one line looks like a lone object, which is known by `key`."""
    document = load(source)
    if isinstance(document.value, dict) and key in document.value:
        return replace(document, value=[document.value], line_of=None)
    return document
