"""Hold one trace's calls to the expected ones, and to the rules on calls."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from evalsmith.calls.matchers import as_written
from evalsmith.calls.mismatch import Mismatches
from evalsmith.calls.pairing import Pairing, each, pair
from evalsmith.calls.results import FailureKind, Fault, Order, Step
from evalsmith.calls.rules import is_call_to
from evalsmith.calls.trials import CallTrial
from evalsmith.errors import InputError
from evalsmith.text import clip, count


class Alignment:
    """The order decides what passes. The explanation follows the best alignment.

    Only `passed` is worked out at once, since most trials need no explanation.
    """

    def __init__(self, trial: CallTrial) -> None:
        self.trial, self.rules = trial, trial.rules
        self.pairs, self.is_exact = self._paired(self.rules.order)
        self.missed = [
            at for at, step in enumerate(trial.steps) if at not in self.pairs and not step.optional
        ]
        has_extras = len(self.pairs) < len(trial.calls) and self.rules.forbids_extras
        self.passed = not (self.missed or has_extras)

    def _paired(self, order: Order) -> Pairing:
        trial = self.trial
        if trial.is_plain:
            return Pairing({at: at for at in range(len(trial.calls))})
        try:
            by_step = trial.fits.by_step
        except InputError as error:
            # A schema that cannot decide, or a function that raises, does not know whose it is.
            raise InputError(f"{trial.where}: {error}") from error.__cause__
        return pair(order, by_step, [step.optional for step in trial.steps], trial.turns())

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


def broken_rules(trial: CallTrial) -> Iterator[tuple[str, list[Fault]]]:
    """Each rule that is set, and where it is broken. These see the calls that filters leave out."""
    calls, rules = trial.trace.calls, trial.rules
    if banned := rules.forbidden_tools:
        found = [(at, call.tool) for at, call in enumerate(calls) if is_call_to(call, banned)]
        yield "forbiddenTools", [_forbidden(*call) for call in found]
    if (most := rules.max_calls) is not None:
        message = f"{count(len(calls), 'call')} made, and maxCalls is {most:,}"
        is_over = len(calls) > most
        yield "maxCalls", [Fault(kind="too_many_calls", message=message)] if is_over else []
    for chain in rules.before or ():
        for first, then in pairwise(chain):
            name = f"{' or '.join(first)} before {' or '.join(then)}"
            yield name, list(_too_early(trial, first, then))


def _forbidden(index: int, tool: str) -> Fault:
    message = f"call {index + 1} is to {clip(tool)}, which is forbidden"
    return Fault(kind="forbidden_tool", index=index, tool=tool, message=message)


def _too_early(trial: CallTrial, first: list[str], then: list[str]) -> Iterator[Fault]:
    """A call in the same turn is too early as well: it cannot have seen the result."""
    turn = None
    for index, call in enumerate(trial.trace.calls):
        if turn not in (None, call.group):
            return
        if is_call_to(call, first):
            if not (call.failed and trial.rules.failed_calls == "ignore"):
                turn = call.group
        elif is_call_to(call, then):
            needed = clip(" or ".join(first))
            how = (
                f"before any call to {needed}" if turn is None else f"in the same turn as {needed}"
            )
            message = f"call {index + 1} to {clip(call.tool)} comes {how}"
            yield Fault(kind="too_early", index=index, tool=call.tool, message=message)
