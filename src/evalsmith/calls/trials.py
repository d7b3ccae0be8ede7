"""A trace's calls, beside the expected ones and under the rules, ready to be paired."""

from collections.abc import Iterable
from functools import cached_property
from itertools import groupby

from evalsmith import limits
from evalsmith.calls.expected import ExpectedCall
from evalsmith.calls.fits import Fits, fit_one_for_one
from evalsmith.calls.rules import Rules
from evalsmith.checks.searching import search_all
from evalsmith.errors import InputError
from evalsmith.traces.trace import Trace, result_text


class CallTrial:
    """`steps` and `calls` are those that the rules keep; the indices are their places before that.

    Without `expected`, the calls are free. `where` names the trial in an error.
    """

    def __init__(
        self, trace: Trace, expected: list[ExpectedCall] | None, rules: Rules, where: str
    ) -> None:
        self.trace, self.expected, self.rules, self.where = trace, expected, rules, where
        calls, steps = trace.calls, expected or []
        self.indices: list[int] | range = range(len(calls))
        self.step_indices: list[int] | range = range(len(steps))
        if rules.only_tools or rules.ignore_tools or rules.failed_calls == "ignore":
            self.step_indices = [at for at, s in enumerate(steps) if any(map(rules.keeps, s.tools))]
            self.indices = [at for at, call in enumerate(calls) if rules.keeps_call(call)]
            steps, calls = (
                [steps[at] for at in self.step_indices],
                [calls[at] for at in self.indices],
            )
        if len(steps) * len(calls) > limits.CALL_PAIRS:
            raise InputError(
                f"{self.where}: {len(steps):,} expected calls against {len(calls):,} calls is more "
                f"than the limit of {limits.CALL_PAIRS:,} pairs. Split the trace, or use "
                "`onlyTools`."
            )
        self.steps, self.calls = steps, calls
        try:
            self.is_plain = rules.extra_args == "allow" and fit_one_for_one(steps, calls)
        except InputError:
            # The full pairing meets the same error, and says whose it is.
            self.is_plain = False

    @cached_property
    def fits(self) -> Fits:
        return Fits(self.steps, self.calls, self.trace, self.rules)

    def turns(self) -> list[range]:
        """The runs of kept calls that may come in any order."""
        calls = self.calls
        if self.rules.parallel != "any_order":
            return [range(index, index + 1) for index in range(len(calls))]
        runs = [
            list(run) for _, run in groupby(range(len(calls)), lambda index: calls[index].group)
        ]
        return [range(run[0], run[-1] + 1) for run in runs]


def mark_errors(traces: Iterable[tuple[Trace, str, str]]) -> None:
    """Fail each call whose result matches. A trace comes with its `errorPattern` and its name."""
    unflagged = [
        (call, pattern, where)
        for trace, pattern, where in traces
        for call in trace.calls
        if call.result is not None and not call.failed
    ]
    found = search_all((p, "", result_text(call.result), where) for call, p, where in unflagged)
    for (call, _, _), failed in zip(unflagged, found, strict=True):
        call.failed = failed
