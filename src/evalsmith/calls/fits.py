"""Which calls satisfy which expected calls. Sets of calls are integers, as in `pairing`."""

from collections.abc import Callable, Hashable, Iterator
from enum import Enum, auto
from functools import cached_property, reduce
from operator import and_
from typing import Any

from evalsmith.base.json_values import json_equal
from evalsmith.calls.expected import ExpectedCall
from evalsmith.calls.matchers import (
    BARE,
    Absent,
    Exact,
    FromResult,
    OneOf,
    RegexMatch,
    Subset,
    Wanted,
)
from evalsmith.calls.pairing import each, lowest
from evalsmith.calls.provenance import Provenance, succeeded
from evalsmith.calls.rules import Rules, is_call_to
from evalsmith.text import canonical
from evalsmith.traces.trace import Call, Trace

MISSING: Any = object()

# With more distinct values than this, an index beats trying every one.
_FEW_VALUES = 8


def argument(call: Call, name: str) -> object:
    """The argument's value, or MISSING. The call's arguments must be readable."""
    value = call.args.get(name, MISSING)
    if value is MISSING and not name.isascii():
        return next((v for k, v in call.args.items() if canonical(k) == canonical(name)), MISSING)
    return value


def unlisted_arguments(step: ExpectedCall, call: Call) -> list[str]:
    listed = set(map(canonical, step.args))
    return [name for name in call.args if canonical(name) not in listed]


def _accepts(wanted: Wanted, value: object) -> bool:
    if value is MISSING:
        return not isinstance(wanted, BARE) and (wanted.optional or isinstance(wanted, Absent))
    return json_equal(wanted, value) if isinstance(wanted, BARE) else wanted.accepts(value)


class _Column:
    """The distinct values that the calls to one tool give one argument."""

    def __init__(self, calls: list[Call], members: int, name: str) -> None:
        self.values: list[object] = []
        self.holders: list[int] = []
        # The calls that do not pass the argument.
        self.lacking = 0
        self._known: dict[str, int] = {}
        places: dict[str, int] = {}
        for index in each(members):
            if not calls[index].unreadable:
                value = argument(calls[index], name)
                self.lacking |= (value is MISSING) << index
                place = places.setdefault(repr(value), len(self.values))
                if place == len(self.values):
                    self.values.append(value)
                    self.holders.append(0)
                self.holders[place] |= 1 << index

    def accepted_by(self, wanted: Wanted) -> int:
        if len(self.values) <= _FEW_VALUES:
            places: Iterator[int] | range = range(len(self.values))
            return sum(self.holders[at] for at in places if _accepts(wanted, self.values[at]))
        key = repr(wanted)
        if key not in self._known:
            places = self._worth_trying(wanted)
            self._known[key] = sum(
                self.holders[at] for at in places if _accepts(wanted, self.values[at])
            )
        return self._known[key]

    def _worth_trying(self, wanted: Wanted) -> Iterator[int] | range:
        if isinstance(wanted, BARE):
            options = [wanted]
        elif isinstance(wanted, Exact | Subset):
            options = [wanted.value]
        elif isinstance(wanted, OneOf):
            options = wanted.values
        else:
            return range(len(self.values))
        places = 0
        for option in options:
            having = (1 << len(self.values)) - 1
            for leaf in _leaves(option):
                having &= self._places_by_leaf.get(leaf, 0)
            places |= having
        return each(places)

    @cached_property
    def _places_by_leaf(self) -> dict[Hashable, int]:
        index: dict[Hashable, int] = {}
        for place, value in enumerate(self.values):
            for leaf in _leaves(value):
                index[leaf] = index.get(leaf, 0) | 1 << place
        return index


def _leaves(value: object, key: str = "") -> Iterator[Hashable]:
    """Each scalar with its key. A value that equals or holds another has all of its leaves."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _leaves(child, canonical(str(name)))
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(child, key)
    elif isinstance(value, BARE):
        yield key, canonical(value) if isinstance(value, str) else value


def fit_one_for_one(expected: list[ExpectedCall], calls: list[Call]) -> bool:
    """Whether each call plainly satisfies the step in its place, which passes in every order."""
    if len(expected) != len(calls):
        return False
    for step, call in zip(expected, calls, strict=True):
        if step.tool != call.tool or step.succeeded is not None or call.unreadable:
            return False
        for name, wanted in step.args.items():
            if type(value := call.args.get(name)) is type(wanted) and value == wanted:
                continue
            if isinstance(wanted, RegexMatch | FromResult) or not _accepts(
                wanted, argument(call, name)
            ):
                return False
    return True


class Condition(Enum):
    """What a step may ask of a call, beside its tool and its arguments."""

    OUTCOME = auto()
    NO_OTHER_ARGUMENTS = auto()


class Fits:
    """`calls` are those of `trace` that the rules keep.

    Regexes run elsewhere: take `searches`, and give `answer` their outcomes, first.
    """

    def __init__(
        self, expected: list[ExpectedCall], calls: list[Call], trace: Trace, rules: Rules
    ) -> None:
        self.expected, self.calls, self.trace, self.rules = expected, calls, trace, rules
        self._columns: dict[tuple[tuple[str, ...], str], _Column] = {}
        self._provenances: dict[tuple[str | None, ...], Provenance] = {}
        self._by_tools: dict[tuple[str, ...], int] = {}
        # The calls that each regex accepts, by tools, argument, pattern and flags.
        self.found = {
            (step.tools, name, wanted.pattern, wanted.flags): 0
            for step in expected
            for name, wanted in step.args.items()
            if type(wanted) is RegexMatch
        }

    def searches(self) -> Iterator[tuple[str, str, str]]:
        for tools, name, pattern, flags in self.found:
            for value in self._column(tools, name).values:
                if isinstance(value, str):
                    yield pattern, flags, value

    def answer(self, outcomes: Iterator[bool]) -> None:
        for key in self.found:
            column = self._column(key[0], key[1])
            texts = zip(column.values, column.holders, strict=True)
            self.found[key] = sum(h for v, h in texts if isinstance(v, str) and next(outcomes))

    def calls_to(self, tools: tuple[str, ...]) -> int:
        if tools not in self._by_tools:
            alike = self._by_name.values()
            self._by_tools[tools] = sum(
                s for s in alike if is_call_to(self.calls[lowest(s)], tools)
            )
        return self._by_tools[tools]

    @cached_property
    def _by_name(self) -> dict[tuple[str | None, str], int]:
        sets: dict[tuple[str | None, str], int] = {}
        for index, call in enumerate(self.calls):
            name = call.namespace, call.tool
            sets[name] = sets.get(name, 0) | 1 << index
        return sets

    @cached_property
    def conditions(self) -> list[dict[str | Condition, int]]:
        """For each step, the calls that meet each condition. An argument goes by its name."""
        return list(map(self._conditions_of, self.expected))

    @cached_property
    def by_step(self) -> list[int]:
        return [
            reduce(and_, met.values(), self.calls_to(step.tools))
            for step, met in zip(self.expected, self.conditions, strict=True)
        ]

    def closest(self, step: int, among: int) -> tuple[int, int]:
        """The fewest of the step's conditions that any of `among` fails, and the calls that do."""
        within = [among]  # The calls that fail at most 0, 1, 2... of the conditions so far.
        for accepted in self.conditions[step].values():
            within = [
                (now & accepted) | fewer
                for now, fewer in zip([*within, among], [0, *within], strict=True)
            ]
        return next(((failed, calls) for failed, calls in enumerate(within) if calls), (0, 0))

    def succeeded(self, call: Call) -> bool | None:
        return succeeded(call, by_flag_alone=self.rules.error_pattern is not None)

    def provenance(self, matcher: FromResult) -> Provenance:
        if (key := (matcher.path, *(matcher.tool or ()))) not in self._provenances:
            by_flag_alone = self.rules.error_pattern is not None
            self._provenances[key] = Provenance(
                matcher, self.trace.calls, by_flag_alone=by_flag_alone
            )
        return self._provenances[key]

    def _conditions_of(self, step: ExpectedCall) -> dict[str | Condition, int]:
        met: dict[str | Condition, int] = {
            name: self._accepted(step.tools, name, wanted) for name, wanted in step.args.items()
        }
        if self.rules.extra_args == "forbid" and step.lists_args:
            met[Condition.NO_OTHER_ARGUMENTS] = self._where(
                step.tools, lambda call: not (call.unreadable or unlisted_arguments(step, call))
            )
        if step.succeeded is not None:
            met[Condition.OUTCOME] = self._where(
                step.tools, lambda call: self.succeeded(call) is step.succeeded
            )
        return met

    def _where(self, tools: tuple[str, ...], holds: Callable[[Call], bool]) -> int:
        return sum(1 << index for index in each(self.calls_to(tools)) if holds(self.calls[index]))

    def _accepted(self, tools: tuple[str, ...], name: str, wanted: Wanted) -> int:
        column = self._column(tools, name)
        if isinstance(wanted, RegexMatch):
            accepted = self.found[tools, name, wanted.pattern, wanted.flags]
        elif isinstance(wanted, FromResult):
            allows = self.provenance(wanted).accepts
            accepted = self._where(
                tools, lambda call: not call.unreadable and allows(call, argument(call, name))
            )
        else:
            accepted = column.accepted_by(wanted)
        return accepted | column.lacking if _accepts(wanted, MISSING) else accepted

    def _column(self, tools: tuple[str, ...], name: str) -> _Column:
        if (tools, name) not in self._columns:
            self._columns[tools, name] = _Column(self.calls, self.calls_to(tools), name)
        return self._columns[tools, name]
