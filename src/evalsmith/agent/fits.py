"""Which calls satisfy which expected calls. Sets of calls are integers, as in `pairing`."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

from evalsmith.agent.expected import ExpectedCall
from evalsmith.agent.matchers import BARE, Absent, Exact, OneOf, RegexMatch, Subset, Wanted
from evalsmith.agent.pairing import each
from evalsmith.base.json_values import json_equal
from evalsmith.logs.trace import Call
from evalsmith.text import canonical

MISSING: Any = object()

# With more distinct values than this, an index beats trying every one.
_FEW_VALUES = 8


def argument(call: Call, name: str) -> object:
    """The argument's value, or MISSING. The call's arguments must be readable."""
    value = call.args.get(name, MISSING)
    if value is MISSING and not name.isascii():
        return next((v for k, v in call.args.items() if canonical(k) == canonical(name)), MISSING)
    return value


def _accepts(wanted: Wanted, value: object) -> bool:
    if value is MISSING:
        return isinstance(wanted, Absent)
    return json_equal(wanted, value) if isinstance(wanted, BARE) else wanted.accepts(value)


class _Column:
    """The distinct values that the calls to one tool give one argument."""

    def __init__(self, calls: list[Call], members: int, name: str) -> None:
        self.values: list[object] = []
        self.holders: list[int] = []
        self._known: dict[str, int] = {}
        places: dict[str, int] = {}
        for index in each(members):
            if not calls[index].unreadable:
                value = argument(calls[index], name)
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


class Fits:
    """Regexes run elsewhere: take `searches`, and give `answer` their outcomes, first."""

    def __init__(self, expected: list[ExpectedCall], calls: list[Call]) -> None:
        self.expected, self.calls = expected, calls
        self._columns: dict[tuple[str, str], _Column] = {}
        # The calls that each regex accepts, by tool, argument, pattern and flags.
        self.found = {
            (step.tool, name, wanted.pattern, wanted.flags): 0
            for step in expected
            for name, wanted in step.args.items()
            if type(wanted) is RegexMatch
        }

    def searches(self) -> Iterator[tuple[str, str, str]]:
        for tool, name, pattern, flags in self.found:
            for value in self._column(tool, name).values:
                if isinstance(value, str):
                    yield pattern, flags, value

    def answer(self, outcomes: Iterator[bool]) -> None:
        for key in self.found:
            column = self._column(key[0], key[1])
            texts = zip(column.values, column.holders, strict=True)
            self.found[key] = sum(h for v, h in texts if isinstance(v, str) and next(outcomes))

    def fits_one_for_one(self) -> bool:
        """Whether each call satisfies the expected call in its place: a pass in every order."""
        if len(self.expected) != len(self.calls):
            return False
        for index, (step, call) in enumerate(zip(self.expected, self.calls, strict=True)):
            if step.tool != call.tool or (call.unreadable and step.args):
                return False
            for name, wanted in step.args.items():
                if type(value := call.args.get(name)) is type(wanted) and value == wanted:
                    continue
                if type(wanted) is RegexMatch:
                    if not self._accepted(step.tool, name, wanted) >> index & 1:
                        return False
                elif not _accepts(wanted, argument(call, name)):
                    return False
        return True

    @cached_property
    def by_tool(self) -> dict[str, int]:
        sets: dict[str, int] = {}
        for index, call in enumerate(self.calls):
            sets[call.tool] = sets.get(call.tool, 0) | 1 << index
        return sets

    @cached_property
    def by_argument(self) -> list[dict[str, int]]:
        """For each expected call, the calls that each of its matchers accepts."""
        return [
            {name: self._accepted(step.tool, name, wanted) for name, wanted in step.args.items()}
            for step in self.expected
        ]

    @cached_property
    def by_step(self) -> list[int]:
        fits = []
        for step, accepted in zip(self.expected, self.by_argument, strict=True):
            members = self.by_tool.get(step.tool, 0)
            for some in accepted.values():
                members &= some
            fits.append(members)
        return fits

    def closest(self, step: int, among: int) -> int:
        """Those of `among` that fail the fewest of the step's matchers."""
        within = [among]  # The calls that fail at most 0, 1, 2... of the matchers so far.
        for accepted in self.by_argument[step].values():
            within = [
                (now & accepted) | fewer
                for now, fewer in zip([*within, among], [0, *within], strict=True)
            ]
        return next(filter(None, within), 0)

    def _accepted(self, tool: str, name: str, wanted: Wanted) -> int:
        if isinstance(wanted, RegexMatch):
            return self.found[tool, name, wanted.pattern, wanted.flags]
        return self._column(tool, name).accepted_by(wanted)

    def _column(self, tool: str, name: str) -> _Column:
        column = self._columns.get((tool, name))
        if column is None:
            column = _Column(self.calls, self.by_tool.get(tool, 0), name)
            self._columns[tool, name] = column
        return column
