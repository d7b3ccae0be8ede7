"""Check one trace against its expected calls."""

from collections.abc import Iterator
from itertools import groupby

from evalsmith.agent.expected import ExpectedCall
from evalsmith.agent.matchers import as_written
from evalsmith.agent.mismatch import Mismatches
from evalsmith.agent.pairing import Pairs, pair
from evalsmith.agent.results import Step, ToolCallResult, UnexpectedCall, Violation
from evalsmith.agent.rules import Rules, is_listed
from evalsmith.agent.tool_names import check_tool_names
from evalsmith.agent.trials import Attempt, Trial, prepare
from evalsmith.agent.warnings import trace_warnings, warning_codes
from evalsmith.cases.case import load_list
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.logs.reading import load_trace
from evalsmith.text import clip, count


def check_trace(trace: Source, expected: Source, rules: Rules) -> ToolCallResult:
    steps = load_list(expected, "tool").parse(list[ExpectedCall])
    recorded = load_trace(trace)
    called = {call.tool for call in recorded.calls}
    warnings = check_tool_names([rules], called, {step.tool for step in steps})
    [trial] = prepare([Attempt(recorded, steps, rules, trace.label)])
    result = _result(trial, *_paired(trial))
    result.warnings = warnings + trace_warnings(dict.fromkeys(warning_codes(trial), ()), [rules])
    return result


def failure_of(trial: Trial) -> ToolCallResult | None:
    """None if it passes, which is found without building a result."""
    pairs, turns = _paired(trial)
    if len(pairs) == len(trial.fits.expected) and not any(_violations(trial, pairs)):
        return None
    return _result(trial, pairs, turns)


def _paired(trial: Trial) -> tuple[Pairs, list[range]]:
    fits = trial.fits
    try:
        if fits.fits_one_for_one():
            return dict(enumerate(range(len(fits.calls)))), []
        by_step = fits.by_step
    except InputError as error:
        # A schema that cannot decide does not know whose it is.
        raise InputError(f"{trial.where}: {error}") from None
    turns = _turns(trial)
    return pair(trial.rules.order, by_step, turns), turns


def _turns(trial: Trial) -> list[range]:
    calls = trial.fits.calls
    if trial.rules.parallel != "any_order":
        return [range(index, index + 1) for index in range(len(calls))]
    runs = [list(run) for _, run in groupby(range(len(calls)), lambda index: calls[index].group)]
    return [range(run[0], run[-1] + 1) for run in runs]


def _unexpected(trial: Trial, pairs: Pairs) -> list[int]:
    """Places in the whole trace. Under strict order only the calls past the end count."""
    if len(pairs) == len(trial.indices):
        return []
    paired = set(pairs.values())
    loose = [index for kept, index in enumerate(trial.indices) if kept not in paired]
    failed_steps = len(trial.fits.expected) - len(pairs)
    return loose[failed_steps:] if trial.rules.order == "strict" else loose


def _violations(trial: Trial, pairs: Pairs) -> Iterator[Violation]:
    calls, rules = trial.calls, trial.rules
    if error := trial.trace.error:
        yield Violation(kind="crashed" if calls else "no_trace", message=error.removesuffix("."))
    if rules.forbidden_tools:
        for index, call in enumerate(calls):
            if is_listed(call.tool, rules.forbidden_tools):
                message = f"call {index + 1} is to {clip(call.tool)}, which is forbidden"
                yield Violation(kind="forbidden_tool", index=index, tool=call.tool, message=message)
    if rules.max_calls is not None and len(calls) > rules.max_calls:
        message = f"{count(len(calls), 'call')} made, and maxCalls is {rules.max_calls:,}"
        yield Violation(kind="too_many_calls", message=message)
    if rules.forbids_extras:
        for index in _unexpected(trial, pairs):
            tool = calls[index].tool
            message = f"call {index + 1} to {clip(tool)} was not expected"
            yield Violation(kind="extra_call", index=index, tool=tool, message=message)


def _result(trial: Trial, pairs: Pairs, turns: list[range]) -> ToolCallResult:
    expected, checked = trial.fits.expected, len(trial.indices)
    mismatches = Mismatches(trial, pairs, turns)
    steps = []
    for number, wanted in enumerate(expected):
        args = {name: as_written(matcher) for name, matcher in wanted.args.items()}
        if number in pairs:
            outcome = {"passed": True, "matched_index": trial.indices[pairs[number]], "reasons": []}
        else:
            outcome = {"passed": False, "matched_index": None, **mismatches.why(number)._asdict()}
        index = trial.step_indices and trial.step_indices[number]
        known = {"expected": wanted.tool, "index": index, "expected_args": args}
        steps.append(Step.model_validate(known | outcome))
    violations = list(_violations(trial, pairs))
    recall = len(pairs) / len(expected) if expected else 1.0
    precision = len(pairs) / checked if checked else 1.0
    return ToolCallResult(
        passed=len(pairs) == len(expected) and not violations,
        order=trial.rules.order,
        score=recall,
        precision=precision,
        f1=2 * len(pairs) / (len(expected) + checked) if expected or checked else 1.0,
        steps=steps,
        unexpected=[
            UnexpectedCall(index=index, tool=trial.calls[index].tool)
            for index in _unexpected(trial, pairs)
        ],
        violations=violations,
        calls=[call.tool for call in trial.calls],
        summary=_summary(trial, pairs, violations),
        call_args=[call.args for call in trial.calls],
    )


def _summary(trial: Trial, pairs: Pairs, violations: list[Violation]) -> str:
    expected, kinds = len(trial.fits.expected), [violation.kind for violation in violations]
    parts = [f"{len(pairs):,} of {count(expected, 'expected call')} matched"]
    if extras := len(_unexpected(trial, pairs)):
        allowed = "" if trial.rules.forbids_extras else " (allowed)"
        parts.append(count(extras, "extra call") + allowed)
    if forbidden := kinds.count("forbidden_tool"):
        parts.append(f"{count(forbidden, 'call')} to a forbidden tool")
    if "too_many_calls" in kinds:
        parts.append(f"{count(len(trial.calls), 'call')} in all, over the limit")
    if left_out := len(trial.calls) - len(trial.indices):
        parts.append(f"{count(left_out, 'call')} left out by the rules")
    return "; ".join(parts) + "."
