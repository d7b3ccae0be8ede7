"""Hold one trace's calls to the expected ones, and to the rules on calls."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from evalsmith.base import KeyPath, spell_path
from evalsmith.calls.expected import FromResult, as_matcher, as_written
from evalsmith.calls.fits import (
    MISSING,
    CallTrial,
    Condition,
    argument,
    as_subject,
    unlisted_arguments,
)
from evalsmith.calls.pairing import Pairing, Pairs, each, lowest, pair
from evalsmith.calls.results import FailureKind, Fault, Order, Step
from evalsmith.calls.rules import is_call_to
from evalsmith.errors import InputError
from evalsmith.text import clip, count, quote, sample
from evalsmith.traces.trace import Call

_MOST_REASONS = 5


class Mismatch(NamedTuple):
    kind: FailureKind
    reasons: list[str]
    nearest_index: int | None = None
    path: str | None = None
    wrong_args: list[str] | None = None


class Mismatches:
    """Explains the steps that an alignment leaves out. `stray` are the calls left after that."""

    def __init__(self, trial: CallTrial, aligned: Pairs) -> None:
        self.trial, self.fits, self.aligned = trial, trial.fits, aligned
        self.steps_by_call = {call: step for step, call in aligned.items()}
        self.stray = (1 << len(self.fits.calls)) - 1 - sum(1 << call for call in self.steps_by_call)
        self.by_step: dict[int, Mismatch] = {}
        left = [
            at for at, s in enumerate(self.fits.expected) if at not in aligned and not s.optional
        ]
        # The nearest misses choose first, so that a skipped step does not take another's call.
        for step in sorted(left, key=lambda step: self._closest(step)[0]):
            if calls := self._closest(step)[1]:
                self.by_step[step] = self._near_miss(step, self._blame(calls))
        shift = 0
        for step in range(len(self.fits.expected)):
            if step in aligned:
                shift = aligned[step] - step
            elif step not in self.by_step and not self.fits.expected[step].optional:
                self.by_step[step] = self._missing(step, shift)

    def why_stray(self, call: int) -> str:
        """What keeps a stray call from being an optional step."""
        for step, wanted in enumerate(self.fits.expected):
            is_open = wanted.optional and step not in self.aligned
            if is_open and is_call_to(self.fits.calls[call], wanted.tools):
                return "".join(f"; {reason}" for reason in self._near_miss(step, call).reasons)
        return ""

    def _closest(self, step: int) -> tuple[int, int]:
        return self.fits.closest(
            step, self.fits.calls_to(self.fits.expected[step].tools) & self.stray
        )

    def _blame(self, calls: int) -> int:
        call = lowest(calls)
        self.stray &= ~(1 << call)
        return call

    def _near_miss(self, step: int, kept: int) -> Mismatch:
        index, call = self.trial.indices[kept], self.fits.calls[kept]
        unmet = [key for key, met in self.fits.conditions[step].items() if not met >> kept & 1]
        if not unmet:
            return Mismatch(
                "wrong_order", [f"call {index + 1} matches, but is out of order"], index
            )
        names = [key for key in unmet if isinstance(key, str)]
        if call.unreadable and unmet != [Condition.OUTCOME]:
            shown = f": {quote(call.args)}" if call.args else ""
            problems, path = [f"its arguments {call.unreadable}{shown}"], None
        else:
            found = [self._problem(step, call, key) for key in unmet[:_MOST_REASONS]]
            problems, path = [problem for _, problem in found], found[0][0]
            if len(unmet) > _MOST_REASONS:
                problems.append(f"and {len(unmet) - _MOST_REASONS:,} more")
            if Condition.NO_OTHER_ARGUMENTS in unmet:
                names += unlisted_arguments(self.fits.expected[step], call)
        kind: FailureKind = "wrong_outcome" if unmet == [Condition.OUTCOME] else "wrong_arguments"
        reasons = [f"call {index + 1}: {problem}" for problem in problems]
        return Mismatch(kind, reasons + self._ignored(step), index, path, names)

    def _problem(self, step: int, call: Call, unmet: str | Condition) -> tuple[str | None, str]:
        """The path of what is wrong, if it has one, and what is wrong."""
        wanted = self.fits.expected[step]
        if unmet is Condition.OUTCOME:
            if self.fits.succeeded(call) is None:
                return None, "`succeeded` is set, but the trace does not record how it ended"
            return (
                None,
                "should succeed, but failed" if wanted.succeeded else "should fail, but succeeded",
            )
        if isinstance(unmet, Condition):
            others = unlisted_arguments(wanted, call)
            return others[0], f"has {sample(others)}, which `args` does not list"
        matcher, value = as_matcher(wanted.args[unmet]), argument(call, unmet)
        inside: KeyPath = ()
        subject = as_subject(value, self.fits.trace, self.fits.case)
        if value is MISSING:
            verb = "should not" if matcher.negated else "should"
            problem = f"is missing ({verb} {matcher.argument_demand()})"
        elif isinstance(matcher, FromResult):
            problem = self.fits.provenance(matcher).problem(call, value)
        elif matcher.negated or matcher.extract:
            problem = f"is {quote(value)}: {matcher.mark(subject).reason}"
        else:
            inside, problem = matcher.argument_fault(subject)
        path = spell_path((unmet, *inside))
        return path, f"{clip(path, 120)} {problem}"

    def _missing(self, step: int, shift: int) -> Mismatch:
        """Under strict order, another tool's call may stand in the step's place, or `shift` on."""
        wanted = self.fits.expected[step]
        reasons = self._ignored(step)
        if taken := self.fits.calls_to(wanted.tools):
            call = lowest(self.fits.closest(step, taken)[1])
            number, other = self.trial.indices[call] + 1, self.steps_by_call.get(call)
            use = (
                "stands for another step"
                if other is None
                else f"is paired with step {self.trial.step_indices[other] + 1}"
            )
            reasons.insert(
                0,
                f"no call to {clip(wanted.name)} is left: call {number} {use}",
            )
        reasons = reasons or [f"{clip(wanted.name)} was never called"]
        place = next((at for at in (step + shift, step) if at >= 0 and self.stray >> at & 1), None)
        if self.trial.rules.order != "strict" or place is None:
            return Mismatch("missing_call", reasons)
        index, tool = self.trial.indices[self._blame(1 << place)], self.fits.calls[place].tool
        return Mismatch(
            "missing_call", [*reasons, f"call {index + 1}, in its place, is to {clip(tool)}"], index
        )

    def _ignored(self, step: int) -> list[str]:
        wanted = self.fits.expected[step]
        failed = [at for at, call in self._failed_calls if is_call_to(call, wanted.tools)]
        if len(failed) > 1:
            return [f"{count(len(failed), 'call')} to {clip(wanted.name)} failed, and are left out"]
        return [f"call {at + 1} to {clip(wanted.name)} failed, and is left out" for at in failed]

    @cached_property
    def _failed_calls(self) -> list[tuple[int, Call]]:
        is_ignoring = self.trial.rules.failed_calls == "ignore"
        return [
            (at, call)
            for at, call in enumerate(self.trial.trace.calls)
            if is_ignoring and call.failed
        ]


class Alignment:
    """The order decides what passes. The explanation follows the best alignment.

    Only `passed` is worked out at once, since most trials need no explanation.
    """

    def __init__(self, trial: CallTrial) -> None:
        self.trial, self.rules = trial, trial.rules
        self.missed: list[int] = []
        if trial.is_plain:
            self.pairs, self.is_exact, self.passed = _one_for_one(len(trial.calls)), True, True
            return
        self.pairs, self.is_exact = self._paired(self.rules.order)
        steps = enumerate(trial.steps)
        self.missed = [at for at, s in steps if at not in self.pairs and not s.optional]
        has_extras = len(self.pairs) < len(trial.calls) and self.rules.forbids_extras
        self.passed = not (self.missed or has_extras)

    def _paired(self, order: Order) -> Pairing:
        trial = self.trial
        try:
            by_step = trial.fits.by_step
        except InputError as error:
            # A schema that cannot decide, or a function that raises, does not know whose it is.
            raise InputError(f"{trial.where}: {error}") from error.__cause__
        return pair(order, by_step, [step.optional for step in trial.steps], trial.groups())

    @cached_property
    def _mismatches(self) -> Mismatches:
        best = self.pairs
        if self.missed and self.rules.order == "strict":
            best = max(best, self._paired("in_order").pairs, key=len)
        return Mismatches(self.trial, best)

    def steps(self) -> list[Step]:
        return list(map(self._step, range(len(self.trial.steps))))

    def unexpected(self) -> list[int]:
        """Under strict order a failed step takes up a place, and only calls past the end count."""
        paired = set(self.pairs.values())
        loose = [index for kept, index in enumerate(self.trial.indices) if kept not in paired]
        return loose[len(self.missed) :] if self.rules.order == "strict" else loose

    def extras(self) -> list[Fault]:
        """The unexpected calls, if the rules forbid those."""
        if not self.rules.forbids_extras:
            return []
        strays = {fault.index: fault for fault in self._strays()}
        how = "is past the end of" if self.rules.order == "strict" else "matches none of"
        return [
            strays.get(index) or self._extra(index, f"{how} the expected calls")
            for index in self.unexpected()
        ]

    def faults(self) -> list[Fault]:
        """Each fault once: a call with wrong arguments is not also an extra one."""
        if self.passed:
            return []
        by_step = sorted(self._mismatches.by_step.items())
        found = [self._fault(at, m.kind, m.nearest_index, m.reasons) for at, m in by_step]
        if found := found + self._strays():
            return found
        # The best alignment is whole, but the order does not allow it.
        moved = ((at, self._step(at).reasons) for at in self.missed)
        return [self._fault(at, "wrong_order", None, why) for at, why in moved] + self.extras()

    def _fault(self, step: int, kind: FailureKind, call: int | None, reasons: list[str]) -> Fault:
        name, place = self.trial.steps[step].name, self.trial.step_indices[step]
        message = f"step {place + 1} ({clip(name)}): {'; '.join(reasons)}"
        return Fault(kind=kind, step=place, index=call, tool=name, message=message)

    def _strays(self) -> list[Fault]:
        """The calls that stand for no step and are not allowed."""
        mismatches = self._mismatches
        calls = list(each(mismatches.stray))
        if not self.rules.forbids_extras:
            # Strict order allows extra calls only at the end.
            is_blocked = self.rules.order == "strict" and self.missed
            last = max(mismatches.aligned.values(), default=0) if is_blocked else 0
            calls = [call for call in calls if call < last]
        return [
            self._extra(self.trial.indices[call], f"was not expected{mismatches.why_stray(call)}")
            for call in calls
        ]

    def _extra(self, index: int, problem: str) -> Fault:
        tool = self.trial.trace.calls[index].tool
        message = f"call {index + 1} to {clip(tool)} {problem}"
        return Fault(kind="extra_call", index=index, tool=tool, message=message)

    def _step(self, number: int) -> Step:
        trial, pairs, mismatches = self.trial, self.pairs, self._mismatches
        wanted, place = trial.steps[number], trial.step_indices[number]
        is_filtered = len(trial.step_indices) < len(trial.expected or ())
        known: dict[str, object] = {
            "expected": wanted.name,
            "index": place if is_filtered else None,
            "optional": wanted.optional or None,
            "expected_args": {name: as_written(matcher) for name, matcher in wanted.args.items()},
            "passed": number in pairs or wanted.optional,
            "matched_index": trial.indices[pairs[number]] if number in pairs else None,
            "reasons": [],
        }
        if known["passed"]:
            # In its place it may have matched a call that the best alignment gives to another step.
            kept = mismatches.aligned.get(number)
            if kept is not None and kept != pairs.get(number):
                known["nearest_index"] = trial.indices[kept]
            return Step.model_validate(known)
        if number in mismatches.by_step:
            return Step.model_validate(known | mismatches.by_step[number]._asdict())
        index = trial.indices[mismatches.aligned[number]]
        reason = f"call {index + 1} matches, but another fault has moved it out of its place"
        moved = {"kind": "wrong_order", "displaced": True, "nearest_index": index}
        return Step.model_validate(known | moved | {"reasons": [reason]})


@lru_cache(maxsize=64)
def _one_for_one(size: int) -> Pairs:
    return {at: at for at in range(size)}


def broken_rules(trial: CallTrial) -> Iterator[tuple[str, list[Fault]]]:
    """Each rule that is set, and where it is broken. These see the calls that filters leave out."""
    calls, rules = trial.trace.calls, trial.rules
    if banned := rules.forbidden_tools:
        found = [(at, call.tool) for at, call in enumerate(calls) if is_call_to(call, banned)]
        # A framework may leave out of its log a call that the model was seen to ask for.
        unlogged = [c.tool for c in trial.trace.requested_calls or () if is_call_to(c, banned)]
        yield "forbiddenTools", [*(_forbidden(*call) for call in found), *map(_asked_for, unlogged)]
    if (most := rules.max_calls) is not None:
        made = len(calls) - trial.first
        message = f"{count(made, 'call')} made, and maxCalls is {most:,}"
        yield "maxCalls", [Fault(kind="too_many_calls", message=message)] if made > most else []
    for chain in rules.before or ():
        for first, then in pairwise(chain):
            name = f"{' or '.join(first)} before {' or '.join(then)}"
            yield name, list(_too_early(trial, first, then))


def _forbidden(index: int, tool: str) -> Fault:
    message = f"call {index + 1} is to {clip(tool)}, which is forbidden"
    return Fault(kind="forbidden_tool", index=index, tool=tool, message=message)


def _asked_for(tool: str) -> Fault:
    message = f"the model asked for {clip(tool)}, which is forbidden, though the log lacks it"
    return Fault(kind="forbidden_tool", tool=tool, message=message)


def _too_early(trial: CallTrial, first: list[str], then: list[str]) -> Iterator[Fault]:
    """A call in the same reply is too early as well: it cannot have seen the result."""
    group, needed = None, "call"
    for index, call in enumerate(trial.trace.calls):
        if group not in (None, call.group):
            return
        if is_call_to(call, first):
            if call.failed:
                needed = "successful call"
            else:
                group = call.group
        elif is_call_to(call, then):
            tools = clip(" or ".join(first))
            how = (
                f"before any {needed} to {tools}"
                if group is None
                else f"in the same reply as {tools}"
            )
            message = f"call {index + 1} to {clip(call.tool)} comes {how}"
            yield Fault(kind="too_early", index=index, tool=call.tool, message=message)
