"""The rules on a whole trace: bans, limits, the order of tools, the answer and the budgets."""

from collections.abc import Iterator
from itertools import pairwise

from evalsmith.calls.results import Violation
from evalsmith.calls.rules import is_call_to
from evalsmith.calls.trials import Trial
from evalsmith.cases.trial import overruns
from evalsmith.text import clip, count


def violations_in(trial: Trial) -> Iterator[Violation]:
    """These see the trace as it was, whatever the filters leave out."""
    trace, calls, rules = trial.trace, trial.trace.calls, trial.rules
    if trace.error:
        yield Violation(
            kind="crashed" if calls else "no_trace", message=trace.error.removesuffix(".")
        )
    for index, call in enumerate(calls) if rules.forbidden_tools else ():
        if is_call_to(call, rules.forbidden_tools or ()):
            message = f"call {index + 1} is to {clip(call.tool)}, which is forbidden"
            yield Violation(kind="forbidden_tool", index=index, tool=call.tool, message=message)
    if rules.max_calls is not None and len(calls) > rules.max_calls:
        message = f"{count(len(calls), 'call')} made, and maxCalls is {rules.max_calls:,}"
        yield Violation(kind="too_many_calls", message=message)
    for chain in rules.before or ():
        for first, then in pairwise(chain):
            yield from _too_early(trial, first, then)
    if trace.error:
        return
    if rules.checks and trace.answer is None:
        yield Violation(
            kind="not_recorded", message="`checks` is set, but the trace has no final answer"
        )
    for mark in filter(None, trial.marks):
        yield Violation(kind="wrong_answer", message=f"the answer: {mark}")
    for message, is_unknown in overruns(trace, rules) if rules.has_budget else ():
        yield Violation(kind="not_recorded" if is_unknown else "over_budget", message=message)


def _too_early(trial: Trial, first: list[str], then: list[str]) -> Iterator[Violation]:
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
            yield Violation(kind="too_early", index=index, tool=call.tool, message=message)
