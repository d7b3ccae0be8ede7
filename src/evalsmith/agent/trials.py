"""A trace held to its expected calls and rules, ready to be judged."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from evalsmith import limits
from evalsmith.agent.expected import ExpectedCall
from evalsmith.agent.fits import Fits
from evalsmith.agent.rules import Rules
from evalsmith.checks.searching import Search, search_all
from evalsmith.errors import InputError
from evalsmith.logs.trace import Call, Trace, result_text


class Attempt(NamedTuple):
    """`where` names it in an error."""

    trace: Trace
    expected: list[ExpectedCall]
    rules: Rules
    where: str


@dataclass(slots=True)
class Trial:
    """`fits` sees only what the rules keep; the indices are their places before that."""

    trace: Trace
    calls: list[Call]
    rules: Rules
    where: str
    indices: list[int] | range
    step_indices: list[int] | None
    fits: Fits

    def step_index(self, step: int) -> int:
        return step if self.step_indices is None else self.step_indices[step]


def prepare(attempts: list[Attempt]) -> list[Trial]:
    """Apply the filters and run the regexes, those of all attempts together."""
    _mark_errors(attempts)
    trials = list(map(_filtered, attempts))
    searching = [trial for trial in trials if trial.fits.found]
    outcomes = iter(search_all(_searches(searching)))
    for trial in searching:
        trial.fits.answer(outcomes)
    return trials


def _mark_errors(attempts: list[Attempt]) -> None:
    doubtful = [
        (call, pattern, where)
        for trace, _, rules, where in attempts
        if (pattern := rules.error_pattern) and rules.failed_calls == "ignore"
        for call in trace.calls
        if call.result is not None and not call.failed and rules.checks(call.tool)
    ]
    found = search_all((p, "", result_text(call.result), where) for call, p, where in doubtful)
    for (call, _, _), failed in zip(doubtful, found, strict=True):
        call.failed = failed


def _filtered(attempt: Attempt) -> Trial:
    trace, expected, rules, where = attempt
    calls = trace.calls
    indices: list[int] | range = range(len(calls))
    step_indices = None
    kept, drops_failed = calls, rules.failed_calls == "ignore"
    if rules.only_tools or rules.ignore_tools or drops_failed:
        checked = [index for index, step in enumerate(expected) if rules.checks(step.tool)]
        if len(checked) < len(expected):
            step_indices, expected = checked, [expected[index] for index in checked]
        indices = [
            index
            for index, call in enumerate(calls)
            if rules.checks(call.tool) and not (drops_failed and call.failed)
        ]
        kept = [calls[index] for index in indices]
    if len(expected) * len(kept) > limits.CALL_PAIRS:
        raise InputError(
            f"{where}: {len(expected):,} expected calls against {len(kept):,} calls is more than "
            f"the limit of {limits.CALL_PAIRS:,} pairs. Split the trace, or use `onlyTools`."
        )
    return Trial(trace, calls, rules, where, indices, step_indices, Fits(expected, kept))


def _searches(trials: list[Trial]) -> Iterator[Search]:
    for trial in trials:
        for pattern, flags, text in trial.fits.searches():
            yield pattern, flags, text, trial.where
