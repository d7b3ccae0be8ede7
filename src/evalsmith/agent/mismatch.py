"""Why an expected call found no partner, and which call came nearest."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from evalsmith.agent.fits import MISSING, argument
from evalsmith.agent.matchers import as_matcher
from evalsmith.agent.pairing import Pairs, as_set, lowest
from evalsmith.agent.results import FailureKind
from evalsmith.agent.trials import Trial
from evalsmith.base import spell_path
from evalsmith.text import clip, count, quote

_MOST_REASONS = 5


class Mismatch(NamedTuple):
    kind: FailureKind
    reasons: list[str]
    nearest_index: int | None = None
    path: str | None = None
    wrong_args: list[str] | None = None


class Mismatches:
    def __init__(self, trial: Trial, pairs: Pairs, turns: list[range]) -> None:
        self.trial, self.fits, self.turns = trial, trial.fits, turns
        self.steps_by_call = {call: step for step, call in pairs.items()}
        self.unpaired = ~sum(1 << call for call in self.steps_by_call)
        # Where calls are equally near, each failed step is shown a different one.
        self.unblamed = -1

    def why(self, step: int) -> Mismatch:
        tool = self.fits.expected[step].tool
        same_tool, in_place = self.fits.by_tool.get(tool, 0), self._in_place(step)
        if elsewhere := self.fits.by_step[step] & self.unpaired:
            index = self.trial.indices[self._pick(elsewhere)]
            reason = f"call {index + 1} matches, but is out of order"
            return Mismatch("wrong_order", [reason, *self._instead(in_place, tool)], index)
        if candidates := same_tool & in_place or same_tool & self.unpaired:
            call = self._pick(self.fits.closest(step, candidates))
            reasons, path, names = self._faults(step, call)
            reasons += self._instead(in_place, tool) + self._ignored(tool)
            return Mismatch("wrong_arguments", reasons, self.trial.indices[call], path, names)
        if same_tool:
            call = self._pick(self.fits.closest(step, same_tool))
            reasons, path, names = self._faults(step, call)
            index = self.trial.indices[call]
            taken = (
                f"no call to {clip(tool)} is left: call {index + 1} is paired with step "
                f"{self.trial.step_index(self.steps_by_call[call]) + 1}"
            )
            reasons = [taken, *reasons, *self._ignored(tool)]
            return Mismatch("missing_call", reasons, index, path, names)
        reasons = self._ignored(tool) or [f"{clip(tool)} was never called"]
        nearest = self.trial.indices[lowest(in_place)] if in_place else None
        return Mismatch("missing_call", reasons + self._instead(in_place, tool), nearest)

    def _in_place(self, step: int) -> int:
        """Under strict order, the unpaired calls that stand where the step should be."""
        if self.trial.rules.order != "strict" or step >= len(self.fits.calls):
            return 0
        turn = self.turns[bisect_right(self.turns, step, key=lambda turn: turn.start) - 1]
        return as_set(turn) & self.unpaired

    def _pick(self, calls: int) -> int:
        call = lowest(calls & self.unblamed or calls)
        self.unblamed &= ~(1 << call)
        return call

    def _instead(self, in_place: int, tool: str) -> list[str]:
        if not in_place or in_place & self.fits.by_tool.get(tool, 0):
            return []
        index = self.trial.indices[lowest(in_place)]
        return [f"call {index + 1}, in its place, is to {clip(self.trial.calls[index].tool)}"]

    def _ignored(self, tool: str) -> list[str]:
        failed = self._failed_by_tool.get(tool)
        if not failed:
            return []
        if len(failed) > 1:
            return [f"{count(len(failed), 'call')} to {clip(tool)} failed, and are left out"]
        return [f"call {failed[0] + 1} to {clip(tool)} failed, and is left out"]

    @cached_property
    def _failed_by_tool(self) -> dict[str, list[int]]:
        failed: dict[str, list[int]] = {}
        if self.trial.rules.failed_calls == "ignore":
            for index, call in enumerate(self.trial.calls):
                if call.failed:
                    failed.setdefault(call.tool, []).append(index)
        return failed

    def _faults(self, step: int, kept: int) -> tuple[list[str], str | None, list[str]]:
        """What is wrong with the call's arguments, the first path that differs, and their names."""
        call, label = self.fits.calls[kept], f"call {self.trial.indices[kept] + 1}"
        names = [n for n, ok in self.fits.by_argument[step].items() if not ok >> kept & 1]
        if call.unreadable and names:
            shown = f": {quote(call.args)}" if call.args else ""
            return [f"{label}: its arguments {call.unreadable}{shown}"], None, names
        reasons, paths = [], []
        for name in names[:_MOST_REASONS]:
            matcher = as_matcher(self.fits.expected[step].args[name])
            value = argument(call, name)
            if value is MISSING:
                inside, problem = matcher.missing()
            else:
                inside, problem = matcher.fault(value)
            paths.append(spell_path((name, *inside)))
            reasons.append(f"{label}: {clip(paths[-1], 120)} {problem}")
        if len(names) > _MOST_REASONS:
            reasons.append(f"{label}: and {len(names) - _MOST_REASONS:,} more")
        return reasons, paths[0] if paths else None, names
