"""Which calls satisfy which expected calls. Sets of calls are integers, as in `pairing`."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum, auto
from functools import cached_property, reduce
from itertools import groupby
from operator import and_
from typing import Any

from evalsmith import limits
from evalsmith.base.json_values import json_equal
from evalsmith.calls.expected import (
    BARE,
    Absent,
    ExpectedCall,
    FromResult,
    Provenance,
    Wanted,
)
from evalsmith.calls.pairing import each, lowest
from evalsmith.calls.rules import Rules, is_call_to
from evalsmith.checks.check import Answer, Check, Query, Task, prefetch
from evalsmith.checks.json_checks import OneOf, Subset
from evalsmith.checks.searching import search_all
from evalsmith.checks.text_checks import Exact
from evalsmith.checks.values import Range
from evalsmith.errors import InputError
from evalsmith.text import canonical
from evalsmith.traces.trace import Call, Trace, result_text

MISSING: Any = object()

# With more distinct values than this, an index beats trying every one.
_FEW_VALUES = 8
# A matcher with only these keys takes its values literally.
_LITERAL = {"type", "value", "values", "optional"}


def argument(call: Call, name: str) -> object:
    """The argument's value, or MISSING. The call's arguments must be readable."""
    value = call.args.get(name, MISSING)
    if value is MISSING and not name.isascii():
        return next((v for k, v in call.args.items() if canonical(k) == canonical(name)), MISSING)
    return value


def unlisted_arguments(step: ExpectedCall, call: Call) -> list[str]:
    listed = set(map(canonical, step.args))
    return [name for name in call.args if canonical(name) not in listed]


def as_subject(value: object, trace: Trace, case: Task) -> Answer:
    """Whoever catches an error knows the trial, and names it."""
    return Answer(value, "a matcher", {}, True, trace=trace, case=case)


def _may_be_missing(wanted: Wanted) -> bool:
    return not isinstance(wanted, BARE) and (wanted.optional or isinstance(wanted, Absent))


class _Column:
    """The distinct values that the calls to one tool give one argument."""

    def __init__(
        self, calls: list[Call], members: int, name: str, trace: Trace, case: Task
    ) -> None:
        self.trace, self.case = trace, case
        self.values: list[object] = []
        self.holders: list[int] = []
        # The calls that do not pass the argument.
        self.lacking = 0
        self._known: dict[str, int] = {}
        self.matches: dict[Query, Range | None] = {}
        places: dict[str, int] = {}
        for index in each(members):
            if not calls[index].unreadable:
                if (value := argument(calls[index], name)) is MISSING:
                    self.lacking |= 1 << index
                    continue
                place = places.setdefault(repr(value), len(self.values))
                if place == len(self.values):
                    self.values.append(value)
                    self.holders.append(0)
                self.holders[place] |= 1 << index

    def accepted_by(self, wanted: Wanted) -> int:
        if len(self.values) <= _FEW_VALUES:
            return self._holders_among(range(len(self.values)), wanted)
        if (key := repr(wanted)) not in self._known:
            self._known[key] = self._holders_among(self._worth_trying(wanted), wanted)
        return self._known[key]

    def _holders_among(self, places: Iterable[int], wanted: Wanted) -> int:
        if isinstance(wanted, BARE):
            return sum(self.holders[at] for at in places if json_equal(wanted, self.values[at]))
        accepts, subjects = wanted.accepts, self._subjects
        return sum(self.holders[at] for at in places if accepts(subjects[at]))

    @cached_property
    def _subjects(self) -> list[Answer]:
        return [
            Answer(value, "a matcher", self.matches, True, trace=self.trace, case=self.case)
            for value in self.values
        ]

    def _worth_trying(self, wanted: Wanted) -> Iterable[int]:
        """The index makes a trace of a thousand calls 25 times quicker to check."""
        if isinstance(wanted, BARE):
            options = [wanted]
        elif isinstance(wanted, Exact | Subset | OneOf) and wanted.model_fields_set <= _LITERAL:
            options = wanted.values if isinstance(wanted, OneOf) else [wanted.value]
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


def fit_one_for_one(
    expected: list[ExpectedCall], calls: list[Call], trace: Trace, case: Task
) -> bool:
    """Whether each call plainly satisfies the step in its place, which passes in every order."""
    if len(expected) != len(calls):
        return False
    for step, call in zip(expected, calls, strict=True):
        if step.tool != call.tool or step.succeeded is not None or call.unreadable:
            return False
        for name, wanted in step.args.items():
            if type(value := call.args.get(name)) is type(wanted) and value == wanted:
                continue
            if (value := argument(call, name)) is MISSING:
                fits = _may_be_missing(wanted)
            elif isinstance(wanted, BARE):
                fits = json_equal(wanted, value)
            else:
                is_slow = wanted.runs_regexes or isinstance(wanted, FromResult)
                fits = not is_slow and wanted.accepts(as_subject(value, trace, case))
            if not fits:
                return False
    return True


class Condition(Enum):
    """What a step may ask of a call, beside its tool and its arguments."""

    OUTCOME = auto()
    NO_OTHER_ARGUMENTS = auto()


class Fits:
    """`calls` are those of `trace` that the rules keep."""

    def __init__(
        self,
        expected: list[ExpectedCall],
        calls: list[Call],
        trace: Trace,
        rules: Rules,
        case: Task,
    ) -> None:
        self.case = case
        self.expected, self.calls, self.trace, self.rules = expected, calls, trace, rules
        self._columns: dict[tuple[tuple[str, ...], str], _Column] = {}
        self._provenances: dict[tuple[str | None, ...], Provenance] = {}
        self._by_tools: dict[tuple[str, ...], int] = {}

    def to_search(self, where: str) -> Iterator[tuple[Answer, list[Check]]]:
        """Each argument that a regex will be asked about."""
        regexes: dict[_Column, dict[str, Check]] = {}
        for step in self.expected:
            for name, wanted in step.args.items():
                if not isinstance(wanted, BARE) and wanted.runs_regexes:
                    regexes.setdefault(self._column(step.tools, name), {})[repr(wanted)] = wanted
        for column, checks in regexes.items():
            for value in column.values:
                yield Answer(value, where, column.matches, True), list(checks.values())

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
        """None if the trace does not say."""
        return not call.failed if call.answered else None

    def provenance(self, matcher: FromResult) -> Provenance:
        if (key := (matcher.path, matcher.extract, *(matcher.tool or ()))) not in self._provenances:
            self._provenances[key] = Provenance(matcher, self.trace.calls)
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
        if isinstance(wanted, FromResult):
            allows = self.provenance(wanted).accepts
            passing = self.calls_to(tools) & ~column.lacking
            accepted = passing & self._where(
                tools, lambda call: not call.unreadable and allows(call, argument(call, name))
            )
        else:
            accepted = column.accepted_by(wanted)
        return accepted | column.lacking if _may_be_missing(wanted) else accepted

    def _column(self, tools: tuple[str, ...], name: str) -> _Column:
        if (tools, name) not in self._columns:
            self._columns[tools, name] = _Column(
                self.calls, self.calls_to(tools), name, self.trace, self.case
            )
        return self._columns[tools, name]


def prefetch_arguments(batch: Iterable[tuple[Fits, str]]) -> None:
    """Run the regexes of many trials together. Each comes with its name, for an error."""
    prefetch(pair for fits, where in batch for pair in fits.to_search(where))


class CallTrial:
    """`steps` and `calls` are those that the rules keep; the indices are their places before that.

    Without `expected`, the calls are free. `where` names the trial in an error. The calls before
    `first` are those of earlier turns.
    """

    def __init__(
        self,
        trace: Trace,
        expected: list[ExpectedCall] | None,
        rules: Rules,
        case: Task,
        where: str,
        first: int = 0,
    ) -> None:
        self.trace, self.expected, self.rules, self.where = trace, expected, rules, where
        self.case, self.first, steps = case, first, expected or []
        calls = trace.calls[first:] if first else trace.calls
        self.indices: list[int] | range = range(first, len(trace.calls))
        self.step_indices: list[int] | range = range(len(steps))
        if rules.only_tools or rules.ignore_tools or rules.failed_calls == "ignore":
            self.step_indices = [at for at, s in enumerate(steps) if any(map(rules.keeps, s.tools))]
            self.indices = [at for at, call in enumerate(calls, first) if rules.keeps_call(call)]
            steps, calls = (
                [steps[at] for at in self.step_indices],
                [trace.calls[at] for at in self.indices],
            )
        if len(steps) * len(calls) > limits.CALL_PAIRS:
            raise InputError(
                f"{self.where}: {len(steps):,} expected calls against {len(calls):,} calls is more "
                f"than the limit of {limits.CALL_PAIRS:,} pairs. Split the trace, or use "
                "`onlyTools`."
            )
        self.steps, self.calls = steps, calls
        try:
            self.is_plain = rules.extra_args == "allow" and fit_one_for_one(
                steps, calls, trace, case
            )
        except InputError:
            # The full pairing meets the same error, and says whose it is.
            self.is_plain = False

    @cached_property
    def fits(self) -> Fits:
        return Fits(self.steps, self.calls, self.trace, self.rules, self.case)

    def groups(self) -> list[range]:
        """The runs of kept calls that may come in any order."""
        calls = self.calls
        if self.rules.parallel != "any_order":
            return [range(index, index + 1) for index in range(len(calls))]
        runs = [
            list(run) for _, run in groupby(range(len(calls)), lambda index: calls[index].group)
        ]
        return [range(run[0], run[-1] + 1) for run in runs]


def mark_errors(traces: Iterable[tuple[Trace, str, str]]) -> None:
    """`errorPattern` replaces the usual reading of results. A trace comes with it, and its name."""
    unflagged = [
        (call, pattern, where)
        for trace, pattern, where in traces
        for call in trace.calls
        if call.result is not None and not call.flagged
    ]
    found = search_all((p, "", result_text(call.result), where) for call, p, where in unflagged)
    for (call, _, _), failed in zip(unflagged, found, strict=True):
        call.ruled_failed = failed
