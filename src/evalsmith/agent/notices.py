"""Signs that a verdict does not mean what its reader will think."""

from collections.abc import Collection

from evalsmith.agent.trials import Trial
from evalsmith.base import ResultWarning
from evalsmith.logs.trace import NOT_RECORDED
from evalsmith.text import count, sample

_MESSAGES = {
    "nothing_checked": "No expected call is left to check, so a pass says little. Look at "
    "`expected`, `onlyTools`, `ignoreTools` and `extraCalls`.",
    "unreadable_arguments": "Some call's arguments are empty, cut off or not a JSON object. "
    "Such a call fails every matcher.",
    "results_without_calls": "A tool's result answers no call in the trace, so calls may be "
    "missing from it.",
    "calls_without_spans": "The model asked for a tool that has no span of its own. Only the "
    "tools' spans are counted.",
    "unused_error_pattern": "`errorPattern` has no effect without `failedCalls: ignore`.",
    "no_results": "`failedCalls: ignore` is set, but the trace records no results, so a failed "
    "call cannot be told from a good one.",
}
_ID_MESSAGES = {
    "missing_traces": ("case", "no trace, which counts as failing"),
    "unknown_traces": ("trace id", "no case, and went unchecked"),
    "missing_baseline": ("case", "no baseline trace, and can neither regress nor improve"),
    "uneven_trials": (
        "case",
        "a different number of trials on the baseline, which favours the side with fewer",
    ),
}


def doubts_about(trial: Trial) -> set[str]:
    """Warning codes."""
    rules, fitting, codes = trial.rules, trial.fitting, set()
    if not (fitting.expected or rules.forbids_extras or rules.limits_calls):
        codes.add("nothing_checked")
    for call in fitting.calls:
        if call.unreadable and call.unreadable != NOT_RECORDED:
            codes.add("unreadable_arguments")
    if rules.failed_calls == "ignore":
        if fitting.calls and not any(call.answered for call in trial.calls):
            codes.add("no_results")
    elif rules.error_pattern:
        codes.add("unused_error_pattern")
    return codes


def trace_notices(codes: set[str]) -> list[ResultWarning]:
    return [
        ResultWarning(code=code, message=text) for code, text in _MESSAGES.items() if code in codes
    ]


def case_notices(ids_by_code: dict[str, Collection[str]]) -> list[ResultWarning]:
    notices = []
    for code, (noun, lack) in _ID_MESSAGES.items():
        if ids := ids_by_code.get(code):
            verb = "has" if len(ids) == 1 else "have"
            message = f"{count(len(ids), noun)} {verb} {lack}: {sample(ids)}."
            notices.append(ResultWarning(code=code, message=message))
    for code, text in _MESSAGES.items():
        if ids := ids_by_code.get(code):
            message = f"In {count(len(ids), 'case')} ({sample(ids)}): {text[0].lower()}{text[1:]}"
            notices.append(ResultWarning(code=code, message=message))
    return notices
