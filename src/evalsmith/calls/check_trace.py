"""Check one trace against its expected calls."""

from collections.abc import Collection

from evalsmith.base.section import Reread
from evalsmith.calls.expected import ExpectedCall
from evalsmith.calls.matchers import as_written
from evalsmith.calls.mismatch import Mismatches
from evalsmith.calls.pairing import Pairing, Pairs, each, pair
from evalsmith.calls.results import (
    AgentTrial,
    Fault,
    Order,
    Step,
    ToolCallResult,
    UnexpectedCall,
    Violation,
)
from evalsmith.calls.rules import Rules
from evalsmith.calls.trials import Trial, prepare
from evalsmith.calls.violations import violations_in
from evalsmith.calls.warnings import rule_warnings, trace_warnings, warning_codes
from evalsmith.cases.case import load_list
from evalsmith.cases.trial import CaseDetail, UsageLog
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.text import clip, count
from evalsmith.traces.reading import load_trace

# What `details` calls the only trace of its section.
TRACE_ID = "trace"


def check_trace(trace: Source, expected: Source | None, rules: Rules) -> ToolCallResult:
    """Without `expected`, the calls are free and only the rules apply."""
    steps = None if expected is None else load_list(expected, "tool").parse(list[ExpectedCall])
    rules = rules.with_free_calls() if steps is None else rules
    [trial] = prepare([Trial(load_trace(trace), steps, rules, trace.label)])
    result = result_of(trial)
    result.warnings += rule_warnings([(rules, steps)], {call.tool for call in trial.trace.calls})
    result.warnings += trace_warnings(dict.fromkeys(warning_codes(trial), ()))
    usage = UsageLog()
    usage.add(trial.trace)
    result.usage, result.reread = usage.beside(None), Reread(_details, trial)
    return result


def _details(result: ToolCallResult, ids: Collection[str], trial: Trial) -> dict[str, CaseDetail]:
    if TRACE_ID not in ids:
        return {}
    status, budgets = "passed" if result.passed else "failed", trial.rules.budgets()
    return {
        TRACE_ID: CaseDetail(id=TRACE_ID, status=status, budgets=budgets, trials=[detail_of(trial)])
    }


def detail_of(trial: Trial) -> AgentTrial:
    result = result_of(trial)
    failures = [fault.message for fault in result.listed_faults()]
    return AgentTrial.graded(
        trial.trace, trial.rules, failures, steps=result.steps, faults=result.faults or []
    )


def failure_of(trial: Trial) -> ToolCallResult | None:
    """None if it passes, which is found without building a result."""
    if trial.is_plain:
        return result_of(trial) if any(violations_in(trial)) else None
    pairing = _paired(trial, trial.rules.order)
    is_whole = all(step.optional or at in pairing.pairs for at, step in enumerate(trial.steps))
    has_extras = len(pairing.pairs) < len(trial.calls) and trial.rules.forbids_extras
    if is_whole and not has_extras and not any(violations_in(trial)):
        return None
    return result_of(trial, pairing)


def _paired(trial: Trial, order: Order) -> Pairing:
    if trial.is_plain:
        return Pairing({at: at for at in range(len(trial.calls))})
    try:
        by_step = trial.fits.by_step
    except InputError as error:
        # A schema that cannot decide, or a function that raises, does not know whose it is.
        raise InputError(f"{trial.where}: {error}") from error.__cause__
    return pair(order, by_step, [step.optional for step in trial.steps], trial.turns())


def result_of(trial: Trial, pairing: Pairing | None = None) -> ToolCallResult:
    """The order decides what passes. The explanation follows the best alignment."""
    pairs, is_exact = pairing or _paired(trial, trial.rules.order)
    rules, calls, expected = trial.rules, trial.trace.calls, trial.steps
    missed = [at for at, step in enumerate(expected) if at not in pairs and not step.optional]
    aligned = pairs
    if missed and rules.order == "strict":
        aligned = max(pairs, _paired(trial, "in_order").pairs, key=len)
    mismatches = Mismatches(trial, aligned)
    steps = [_step(trial, number, pairs, mismatches) for number in range(len(expected))]

    paired = set(pairs.values())
    loose = [index for kept, index in enumerate(trial.indices) if kept not in paired]
    # Under strict order, a failed step takes up a place, and only the calls past the end count.
    unexpected = loose[len(missed) :] if rules.order == "strict" else loose
    strays = _strays(trial, mismatches, has_failed_steps=bool(missed))
    extras = [strays.get(i) or _unpaired(trial, i) for i in unexpected if rules.forbids_extras]
    broken = list(violations_in(trial))
    faults = _faults(trial, mismatches, broken, strays)
    required = sum(not step.optional for step in expected)
    recall = (required - len(missed)) / required if required else 1.0
    precision = len(pairs) / len(trial.indices) if trial.indices else 1.0
    return ToolCallResult(
        passed=not (missed or broken or extras),
        order=rules.order,
        score=recall,
        precision=precision,
        f1=2 * recall * precision / (recall + precision) if recall and precision else 0.0,
        steps=steps,
        unexpected=[UnexpectedCall(index=index, tool=calls[index].tool) for index in unexpected],
        violations=broken + extras,
        faults=faults or None,
        calls=[call.tool for call in calls],
        summary=_summary(
            trial,
            required - len(missed),
            required,
            sum(f.kind == "extra_call" for f in faults)
            if rules.forbids_extras
            else len(unexpected),
            broken,
        ),
        warnings=[] if is_exact else trace_warnings({"approximate_score": ()}),
    )


def _strays(
    trial: Trial, mismatches: Mismatches, *, has_failed_steps: bool
) -> dict[int, Violation]:
    """The calls that stand for no step and are not allowed, by their places in the trace."""
    calls = list(each(mismatches.stray))
    if not trial.rules.forbids_extras:
        # Strict order allows extra calls only at the end.
        is_blocked = trial.rules.order == "strict" and has_failed_steps
        last = max(mismatches.aligned.values(), default=0) if is_blocked else 0
        calls = [call for call in calls if call < last]
    return {trial.indices[call]: _stray(trial, call, mismatches) for call in calls}


def _faults(
    trial: Trial, mismatches: Mismatches, broken: list[Violation], strays: dict[int, Violation]
) -> list[Fault]:
    """Each fault once: a forbidden call is not also an extra one, and a crash explains the rest."""
    rules = [Fault(**dict(violation)) for violation in broken]
    if trial.trace.error:
        return rules
    banned = {fault.index for fault in rules if fault.kind == "forbidden_tool"}
    extras = [Fault(**dict(stray)) for index, stray in strays.items() if index not in banned]
    return [*_step_faults(trial, mismatches), *rules, *extras]


def _step(trial: Trial, number: int, pairs: Pairs, mismatches: Mismatches) -> Step:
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
    moved = {"kind": "wrong_order", "displaced": True, "nearest_index": index, "reasons": [reason]}
    return Step.model_validate(known | moved)


def _step_faults(trial: Trial, mismatches: Mismatches) -> list[Fault]:
    return [
        Fault(
            kind=mismatch.kind,
            step=place,
            index=mismatch.nearest_index,
            tool=name,
            message=f"step {place + 1} ({clip(name)}): {'; '.join(mismatch.reasons)}",
        )
        for number, mismatch in sorted(mismatches.by_step.items())
        for name, place in [(trial.steps[number].name, trial.step_indices[number])]
    ]


def _stray(trial: Trial, call: int, mismatches: Mismatches) -> Violation:
    index, tool = trial.indices[call], trial.calls[call].tool
    message = f"call {index + 1} to {clip(tool)} was not expected{mismatches.why_stray(call)}"
    return Violation(kind="extra_call", index=index, tool=tool, message=message)


def _unpaired(trial: Trial, index: int) -> Violation:
    """An extra call that the explanation accounts for in another way."""
    tool = trial.trace.calls[index].tool
    how = "is past the end of" if trial.rules.order == "strict" else "matches none of"
    message = f"call {index + 1} to {clip(tool)} {how} the expected calls"
    return Violation(kind="extra_call", index=index, tool=tool, message=message)


def _summary(
    trial: Trial, matched: int, required: int, extras: int, broken: list[Violation]
) -> str:
    calls, kinds = trial.trace.calls, [violation.kind for violation in broken]
    parts = [f"{matched:,} of {count(required, 'expected call')} matched"]
    if trial.expected is None:
        parts = [f"{count(len(calls), 'call')} made"]
    elif extras:
        parts.append(
            count(extras, "extra call") + ("" if trial.rules.forbids_extras else " (allowed)")
        )
    if forbidden := kinds.count("forbidden_tool"):
        parts.append(f"{count(forbidden, 'call')} to a forbidden tool")
    phrases = {
        "too_many_calls": f"{count(len(calls), 'call')} in all, over the limit",
        "too_early": "a call came too early",
        "crashed": "the run crashed",
        "no_trace": "the run gave nothing",
        "wrong_answer": "the answer is wrong",
        "over_budget": "over budget",
        "not_recorded": "the trace lacks what a rule needs",
    }
    parts += [phrase for kind, phrase in phrases.items() if kind in kinds]
    if left_out := len(calls) - len(trial.indices):
        parts.append(f"{count(left_out, 'call')} left out by the rules")
    return "; ".join(parts) + "."
