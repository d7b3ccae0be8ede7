"""Why expected calls found no partner. Each call is blamed for at most one of them."""

from functools import cached_property
from typing import NamedTuple

from evalsmith.base import KeyPath, spell_path
from evalsmith.calls.fits import MISSING, Condition, argument, as_subject, unlisted_arguments
from evalsmith.calls.matchers import FromResult, as_matcher
from evalsmith.calls.pairing import Pairs, lowest
from evalsmith.calls.results import FailureKind
from evalsmith.calls.rules import is_call_to
from evalsmith.calls.trials import CallTrial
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
            problems += [f"and {len(unmet) - _MOST_REASONS:,} more"] * (len(unmet) > _MOST_REASONS)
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
        if value is MISSING:
            verb = "should not" if matcher.negated else "should"
            problem = f"is missing ({verb} {matcher.argument_demand()})"
        elif isinstance(matcher, FromResult):
            problem = self.fits.provenance(matcher).problem(call, value)
        elif matcher.negated or matcher.extract:
            problem = f"is {quote(value)}: {matcher.mark(as_subject(value)).reason}"
        else:
            inside, problem = matcher.argument_fault(as_subject(value))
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
