"""Signs that the check of a trace does not mean what its reader will think."""

from collections.abc import Collection, Mapping

from evalsmith.agent.rules import Rules
from evalsmith.agent.trials import Trial
from evalsmith.base import ResultWarning
from evalsmith.logs.trace import NOT_RECORDED
from evalsmith.text import count, sample

# Each code's message, and whether a regression could hide behind it.
_WARNINGS = {
    "nothing_checked": (
        "No expected call is left to check, so the trace could not have failed. Look at "
        "`expected`, `onlyTools`, `ignoreTools` and `extraCalls`.",
        True,
    ),
    "unreadable_arguments": (
        "Some call's arguments are empty, cut off or not a JSON object. Such a call fails every "
        "matcher.",
        False,
    ),
    "results_without_calls": (
        "A tool's result answers no call in the trace, so calls are missing from it. Save the "
        "whole run.",
        True,
    ),
    "calls_without_spans": (
        "The model asked for a tool that has no span of its own. Only tools' spans are counted.",
        True,
    ),
    "no_results": (
        "`failedCalls: ignore` is set, but the trace records no results, so a failed call cannot "
        "be told from a good one.",
        True,
    ),
}


def warning_codes(trial: Trial) -> set[str]:
    rules, fits, codes = trial.rules, trial.fits, set(trial.trace.warnings)
    if not (fits.expected or rules.limits_calls or (rules.forbids_extras and _may_be_extra(trial))):
        codes.add("nothing_checked")
    for call in fits.calls:
        if call.unreadable and call.unreadable != NOT_RECORDED:
            codes.add("unreadable_arguments")
    if rules.failed_calls == "ignore" and fits.calls and not any(c.answered for c in trial.calls):
        codes.add("no_results")
    return codes


def _may_be_extra(trial: Trial) -> bool:
    """Whether the filters would keep some call. `ignoreTools: ["*"]` keeps none."""
    return any(map(trial.rules.checks, trial.rules.only_tools or ["any other tool"]))


def trace_warnings(
    ids_by_code: Mapping[str, Collection[str]], rule_sets: Collection[Rules]
) -> list[ResultWarning]:
    """`ids_by_code` names the cases of each code. One trace by itself has no id."""
    warnings = []
    for code, (message, blocking) in _WARNINGS.items():
        if code in ids_by_code:
            if ids := ids_by_code[code]:
                where = f"In {count(len(ids), 'case')} ({sample(ids)})"
                message = f"{where}: {message[0].lower()}{message[1:]}"
            warnings.append(ResultWarning(code=code, message=message, blocking=blocking or None))
    with_pattern = [rules for rules in rule_sets if rules.error_pattern]
    if with_pattern and not any(rules.failed_calls == "ignore" for rules in with_pattern):
        message = (
            "`errorPattern` has no effect without `failedCalls: ignore`. Add that, or remove it."
        )
        warnings.append(ResultWarning(code="unused_error_pattern", message=message, blocking=True))
    return warnings
