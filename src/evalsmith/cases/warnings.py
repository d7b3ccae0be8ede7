"""Gaps in the trials, and rules that check nothing. Where a regression could hide, no PASS."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from evalsmith.base import ResultWarning
from evalsmith.calls.warnings import call_codes, rule_warnings, trace_warnings
from evalsmith.cases.grading import Trial
from evalsmith.cases.options import FailOn
from evalsmith.cases.outcome import NO_OUTPUT, Outcome, Side, Tally
from evalsmith.cases.results import CasesResult
from evalsmith.cases.rubric import Rubric
from evalsmith.errors import InputError
from evalsmith.stats import trials as stats
from evalsmith.text import count, fold, quote, sample


def require_trials(view: type[CasesResult], now: Side, before: Side | None) -> None:
    for side in (before, now) if before else (now,):
        if not side.most_trials:
            theirs = (
                f"Its ids are {sample(side.unknown_ids)}" if side.unknown_ids else "It is empty"
            )
            noun = "an output" if view.recorded == "output" else "a trace"
            raise InputError(
                f"{side.label}: has {noun} for none of the cases. {theirs}; the cases are "
                f"{sample(side.tallies)}. Check that it is the right file."
            )
    if before and all(_lost_outputs(tally) == tally.trials for tally in before.tallies.values()):
        raise InputError(
            f"{before.label}: every output is null or empty, for cases such as "
            f"{sample(before.tallies)}. Record them again."
        )


def _lost_outputs(tally: Tally) -> int:
    return sum(n for grade, n in tally.failed_grades() if grade is NO_OUTPUT) if tally.errors else 0


def about(
    code: str, ids: Collection[str], lack: str, *, noun: str = "case", **marks: bool
) -> Iterator[ResultWarning]:
    """A warning that names `ids`, if there are any. `marks` are `blocking` and `guess`."""
    if ids:
        message = f"{count(len(ids), noun)} {'has' if len(ids) == 1 else 'have'} {lack}"
        set_marks = {name: True for name, is_set in marks.items() if is_set}
        yield ResultWarning(code=code, message=f"{message}: {sample(ids)}.", **set_marks)


def case_warnings(
    view: type[CasesResult],
    outcomes: list[Outcome],
    now: Side,
    before: Side | None,
    fail_on: FailOn,
) -> list[ResultWarning]:
    noun = view.recorded
    missing = [o.id for o in outcomes if not o.now.trials or _lost_outputs(o.now)]
    mostly_unknown = len(now.unknown_ids) > sum(o.now.trials > 0 for o in outcomes)
    cut_off = now.ids_by_warning.pop("cut_off", None)
    advice = ". Restore the cases, or remove these rows" if mostly_unknown else ""
    return [
        *about(f"missing_{noun}s", missing, f"no {noun}, which counts as failing"),
        *about(
            f"unknown_{noun}s",
            now.unknown_ids,
            f"no case, and went unchecked{advice}",
            blocking=mostly_unknown,
            guess=mostly_unknown,
            noun=f"{noun} id",
        ),
        *(_baseline_gaps(view, outcomes, before) if before else ()),
        *trace_warnings({"cut_off": cut_off} if cut_off else {}),
        *about("uneven_trials", _uneven(outcomes), f"an uneven number of {view.trial}s"),
        *_cannot_fail(view, outcomes, fail_on, has_baseline=before is not None),
        *(_too_few_trials(view, outcomes) if before and fail_on == "conclusive" else ()),
    ]


def _uneven(outcomes: list[Outcome]) -> list[str]:
    """Cases with fewer trials than most have, or with another number on the baseline."""
    usual = max(Counter(o.now.trials for o in outcomes).items(), key=lambda n: n[::-1])[0]
    return [
        o.id
        for o in outcomes
        if o.now.trials
        and (o.now.trials < usual or (o.before and 0 < o.before.trials != o.now.trials))
    ]


def _baseline_gaps(
    view: type[CasesResult], outcomes: list[Outcome], before: Side
) -> Iterator[ResultWarning]:
    """New cases are fine. A damaged baseline is not, where some case fails that it might pass."""
    absent = [o for o in outcomes if o.baseline is None]
    kept = [o for o in outcomes if not o.is_new]
    failing = [o for o in kept if not (o.now.passed or o.known_failure)]
    void = {
        o.id
        for o in kept
        if not o.baseline or 2 * (o.baseline.errors + o.baseline.blanks) > o.baseline.trials
    }
    hidden = [o.id for o in failing if o.id in void and not (o.now.blanks and o.baseline)]
    if hidden and 2 * len(void) > len(kept):
        message = (
            f"The baseline is missing or empty for {len(void):,} of {len(kept):,} cases, so a "
            f"regression cannot be ruled out in {sample(hidden)}. Record it again."
        )
        yield ResultWarning(code=view.missing_baseline, message=message, blocking=True, guess=True)
        return
    unknown = {fold(name).removesuffix("0") for name in before.unknown_ids}
    respelt = [o.id for o in failing if not o.baseline and fold(o.id).removesuffix("0") in unknown]
    lack = f"no baseline {view.recorded}, and can neither regress nor improve"
    if before.unknown_ids:
        lack += f" (the baseline has ids that match no case: {sample(before.unknown_ids)})"
    ids, is_damaged = [o.id for o in absent], bool(respelt)
    yield from about(view.missing_baseline, ids, lack, blocking=is_damaged, guess=is_damaged)


def _cannot_fail(
    view: type[CasesResult], outcomes: list[Outcome], fail_on: FailOn, *, has_baseline: bool
) -> Iterator[ResultWarning]:
    held = [o for o in outcomes if not o.known_failure]
    compared = [(o, counts) for o in held if (counts := o.counts())] if has_baseline else []
    if not held and not any(o.now.passed for o in outcomes):
        code, message = "nothing_passes", "Every case is a known failure, so none could fail."
    elif not compared:
        return
    elif not any(counts.passes_before for _, counts in compared):
        if all(o.now.passed for o, _ in compared):
            return
        sides = "the baseline" if any(o.now.passes for o in held) else "either side"
        code = "nothing_passes"
        message = (
            f"No {view.trial} passes on {sides}, so no case can regress. Look at the failures: "
            f"the checks may not fit the {view.recorded}s."
        )
    elif fail_on == "conclusive" and not _worst_would_fail([counts for _, counts in compared]):
        code = "too_few_cases"
        message = (
            f"Under `failOn: conclusive`, these {view.trial}s are too few for any loss to fail the "
            f"run. Add cases or {view.trial}s, or use `failOn: any`."
        )
    else:
        return
    yield ResultWarning(code=code, message=message, blocking=True)


def _too_few_trials(view: type[CasesResult], outcomes: list[Outcome]) -> Iterator[ResultWarning]:
    """Cases that pass no trial, and that only a lack of trials may keep from being broken."""
    short = {
        o.id: counts._replace(trials=counts.trials_before)
        for o in outcomes
        if not o.now.passes and o.status in ("regressed", "stopped passing")
        if (counts := o.counts()) and o.now.trials < counts.trials_before
    }
    if short:
        held = (o for o in outcomes if not (o.known_failure or o.is_unchanged))
        level = Counter(c for o in held if (c := short.get(o.id) or o.counts()))
        falls = stats.conclusive_falls(level)
        ids = [
            o.id for o in outcomes if o.id in short and (not o.now.trials or short[o.id] in falls)
        ]
        lack = f"no passing {view.trial}, in fewer {view.trial}s than the baseline. Record as many"
        yield from about("too_few_trials", ids, lack, blocking=True)


def _worst_would_fail(cases: list[stats.Counts]) -> bool:
    worst = Counter(counts._replace(passes=0) for counts in cases)
    return stats.overall_test(worst)[1] or bool(stats.conclusive_falls(worst))


def warning_codes(trial: Trial) -> list[str]:
    checks_more = trial.rubric.checks_more_than_calls
    codes = call_codes(trial.alignment.trial, checks_more=checks_more) if trial.alignment else []
    for turn in trial.turns:
        codes += call_codes(turn.alignment.trial, checks_more=checks_more) if turn.alignment else ()
    return codes


def call_warnings(rubrics: Mapping[str, Rubric], now: Side) -> list[ResultWarning]:
    """What is amiss in the rules on calls, and in the traces that they were held to."""
    parts = [part for rubric in rubrics.values() if rubric.rules for part in rubric.with_turns()]
    if not (checked := [(part.rules, part.expected) for part in parts if part.rules]):
        return []
    warnings, label = rule_warnings(checked, now.called), next(iter(rubrics.values())).label
    unchecked = now.ids_by_warning.get("nothing_checked", ())
    for case_id in (
        i for i in unchecked if all(p.expected is None for p in rubrics[i].with_turns())
    ):
        raise InputError(
            f'{label}: case {quote(case_id)}: the key "expected" is missing. Give it, or `checks`.'
        )
    banning = dict.fromkeys(p.case.id for p in parts if p.rules and p.rules.forbidden_tools)
    unseen = [case_id for case_id in banning if not now.tallies[case_id].trials]
    lack = "no trace, so a call to a forbidden tool cannot be ruled out"
    return [
        *warnings,
        *trace_warnings(now.ids_by_warning, now.lost_calls),
        *about("unchecked_ban", unseen, lack, blocking=True),
    ]
