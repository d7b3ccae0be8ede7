"""Signs that the check of a trace does not mean what its reader will think."""

import re
from collections.abc import Collection, Iterable, Mapping

from evalsmith.base import ResultWarning
from evalsmith.calls.expected import ExpectedCall, FromResult
from evalsmith.calls.fits import CallTrial
from evalsmith.calls.rules import Rules, is_listed
from evalsmith.text import count, is_slip, quote, sample
from evalsmith.traces.trace import NOT_RECORDED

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
    "calls_not_recorded": (
        "The trace is known to leave calls out: {why}. Record the whole run.",
        True,
    ),
    "cut_off": ("A reply was cut off at its token limit, and is checked as it is.", False),
    "approximate_score": (
        "The trace is too long and too far from the expected calls to find their best alignment. "
        "The check does fail, but its score may be too low.",
        False,
    ),
    "no_results": (
        "`failedCalls: ignore` is set, but the trace records no results, so a failed call cannot "
        "be told from a good one.",
        True,
    ),
}


def call_codes(trial: CallTrial, *, checks_more: bool) -> list[str]:
    """`checks_more` says that the trial also has checks on its answer, or a budget."""
    rules, steps, calls = trial.rules, trial.steps, trial.calls
    checks_calls = (
        (steps and not steps[0].optional)
        or not all(step.optional for step in steps)
        or rules.limits_calls
        or (rules.forbids_extras and _may_be_extra(trial))
    )
    if not checks_calls:
        # Expected calls that cannot fail are a mistake, whatever else is checked.
        return [] if checks_more and not trial.expected else ["nothing_checked"]
    codes = list(trial.trace.warnings)
    if not trial.is_plain and any(call.unreadable not in (None, NOT_RECORDED) for call in calls):
        codes.append("unreadable_arguments")
    if rules.failed_calls == "ignore" and calls and not any(c.answered for c in trial.trace.calls):
        codes.append("no_results")
    return codes


def _may_be_extra(trial: CallTrial) -> bool:
    """Whether the filters would keep some call. `ignoreTools: ["*"]` keeps none."""
    return any(map(trial.rules.keeps, trial.rules.only_tools or ["any other tool"]))


def trace_warnings(
    ids_by_code: Mapping[str, Collection[str]], lost_calls: str | None = None
) -> list[ResultWarning]:
    """`ids_by_code` names the cases of each code. One trace by itself has no id."""
    warnings = []
    for code, (message, blocking) in _WARNINGS.items():
        if code in ids_by_code:
            message = message.replace("{why}", lost_calls or "it is only an answer")
            if ids := ids_by_code[code]:
                where = f"In {count(len(ids), 'case')} ({sample(ids)})"
                message = f"{where}: {message[0].lower()}{message[1:]}"
            warnings.append(ResultWarning(code=code, message=message, blocking=blocking or None))
    return warnings


def rule_warnings(
    checked: Collection[tuple[Rules, list[ExpectedCall] | None]], called: set[str]
) -> list[ResultWarning]:
    """Rules that a slip has switched off. `checked` has each case's rules and expected calls."""
    warnings = []
    if any(r.only_tools or r.limits_calls for r, _ in checked):
        expected = {tool for _, steps in checked for step in steps or () for tool in step.tools}
        warnings += check_tool_names([rules for rules, _ in checked], called, expected)
    patterned = [
        _reads_outcomes(rules, steps or []) for rules, steps in checked if rules.error_pattern
    ]
    if patterned and not any(patterned):
        message = (
            "`errorPattern` has no effect without `failedCalls: ignore`, `before`, `succeeded` or "
            "`from_result`. Add one, or remove it."
        )
        warnings.append(ResultWarning(code="unused_error_pattern", message=message, blocking=True))
    strict = [steps or [] for rules, steps in checked if rules.extra_args == "forbid"]
    if strict and not any(step.lists_args for steps in strict for step in steps):
        message = (
            "`extraArgs: forbid` has no effect, since no expected call has `args`. List the "
            "arguments, or write `args: {}` for a call that takes none."
        )
        warnings.append(ResultWarning(code="unused_extra_args", message=message, blocking=True))
    return warnings


def _reads_outcomes(rules: Rules, steps: list[ExpectedCall]) -> bool:
    return bool(rules.failed_calls == "ignore" or rules.before) or any(
        step.succeeded is not None or any(isinstance(w, FromResult) for w in step.args.values())
        for step in steps
    )


_DIGITS = re.compile(r"\d+")
_NAMESPACE = re.compile(r"^.*(__|[./:])(?=.)")
_BETWEEN_WORDS = re.compile(r"[\s_./:-]+|(?<=[a-z0-9])(?=[A-Z])")


def check_tool_names(
    rule_sets: Iterable[Rules], called: set[str], expected: set[str]
) -> list[ResultWarning]:
    """A name that no tool has, but that resembles one, stops the PASS until it is accepted."""
    only: set[str] = set()
    forbidden: set[str] = set()
    ignored: set[str] = set()
    ordered: set[str] = set()
    for rules in rule_sets:
        only.update(rules.only_tools or ())
        forbidden.update(rules.forbidden_tools or ())
        ordered.update(name for chain in rules.before or () for names in chain for name in names)
        ignored.update(rules.ignore_tools or ())
    seen, known = called | expected, {name for name in ignored if "*" not in name}
    warnings = []
    for key, names, tools in (
        ("onlyTools", only, seen - forbidden),
        ("before", ordered, seen - forbidden),
        ("forbiddenTools", forbidden, {t for t in called - only if not is_listed(t, expected)}),
    ):
        unmentioned = sorted(t for t in tools - known if not is_listed(t, names))
        for name in sorted(names - seen):
            for tool in (tool for tool in unmentioned if _resembles(name, tool)):
                message = (
                    f"{key}: {quote(name)} does not match the tool {quote(tool)}. Did you mean "
                    f"{quote(tool)}? If they are different tools, add {quote(tool)} to "
                    "`ignoreTools`."
                )
                warnings.append(
                    ResultWarning(code="similar_tool", message=message, blocking=True, guess=True)
                )
    return warnings


def _resembles(written: str, tool: str) -> bool:
    """Whether `written` is `tool` in another style or namespace, among others, or misspelt."""
    names = {written, _NAMESPACE.sub("", written), *re.split(r"[\s,;]+", written)}
    # A server's name may be joined to its tools' by nothing but an underscore: crm_delete_user.
    words = _BETWEEN_WORDS.split(tool)
    endings = ["_".join(words[at:]).lower() for at in range(len(words))]
    for name in (name for name in names if name.strip("*")):
        if any(is_listed(end, [_BETWEEN_WORDS.sub("_", name).lower()]) for end in endings):
            return True
        # search_v1 and search_v2 are different tools on purpose.
        bare = _NAMESPACE.sub("", tool)
        if (
            "*" not in name
            and _DIGITS.findall(name) == _DIGITS.findall(bare)
            and is_slip(name, bare)
        ):
            return True
    return False
