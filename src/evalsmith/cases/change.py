"""What changed since the baseline, by case and by check, and whether chance explains it."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from typing import Any

from evalsmith.base.results import Delta
from evalsmith.base.section import Coverage
from evalsmith.base.tags import split_tag
from evalsmith.cases.options import CaseOptions, is_check_rate
from evalsmith.cases.outcome import WORSE, Outcome, Tally
from evalsmith.cases.results import CasesResult, RateChange
from evalsmith.errors import InputError
from evalsmith.stats import trials as stats
from evalsmith.stats.trials import Counts
from evalsmith.text import count, suggest

# The level of the test on cases that never pass. It is low, as it adds to the other two tests'.
_CHECKS_LEVEL = 0.005
_MOST_WORSE_CHECKS = 5

View = type[CasesResult]


def compare(
    view: View, outcomes: list[Outcome], by_tag: dict[str, list[Outcome]], options: CaseOptions
) -> dict[str, Any]:
    """Give each case its status. Returns the result's fields on the change."""
    # A replayed case holds no new draw. Counting it would only dilute the tests.
    held = (o for o in outcomes if not (o.known_failure or o.is_unchanged))
    counted = [(o, counts) for o in held if (counts := o.counts())]
    tested = Counter(counts for _, counts in counted)
    by_check = {
        o.id: _counts_by_check(o, c) for o, c in counted if o.now.failures or _failed(o.before)
    }
    falls = stats.conclusive_falls(tested + Counter(c for cs in by_check.values() for c in cs))
    failing = [(o, counts) for o, counts in counted if not o.now.passed]
    broken = {o.id: o for o, c in failing if not falls.isdisjoint([c, *by_check.get(o.id, ())])}
    for outcome, _ in failing:
        outcome.worse_checks = _worse_checks(outcome)
    others_compared = any(o.baseline for o in outcomes)
    for o in outcomes:
        o.status = o.classify(
            options.fail_on, fell_conclusively=o.id in broken, others_compared=others_compared
        )

    p_value, declined = stats.overall_test(tested)
    declined = declined and any(o.fell for o, _ in failing)
    never_pass = Counter(split for o, _ in failing if (split := _fewer_failures(o)))
    checks_declined = stats.overall_test(never_pass, _CHECKS_LEVEL)[1]
    regressions = [o.id for o, _ in failing if o.before and o.before.passed]
    worse = bool(regressions) or any(o.status in WORSE for o in outcomes)
    drops = (_drop(name, most, outcomes, by_tag, view) for name, most in options.max_drop.items())
    is_conclusive = declined or checks_declined or bool(broken)
    return {
        "regressions": regressions,
        "improvements": [o.id for o in outcomes if o.now.passed and _is_improved(o)],
        "broken": list(broken),
        "p_value": p_value,
        "fail_on": options.fail_on,
        "declined": declined,
        "checks_declined": checks_declined or None,
        "regressed": is_conclusive or (worse and options.fail_on == "any"),
        "trials_needed": stats.trials_needed(tested) if tested else None,
        "pass_rate_change": _change(view.trial_metric, outcomes, view),
        "drop_limits": [drop for drop in drops if drop is not None],
    }


def _failed(tally: Tally | None) -> bool:
    return bool(tally and tally.failures)


def _is_improved(outcome: Outcome) -> bool:
    return (before := outcome.baseline) is not None and not before.passed


def _counts_by_check(outcome: Outcome, whole: Counts) -> list[Counts]:
    """The counts that say more than the case's own: each check's, and how many checks fail."""
    old, new = outcome.regraded or outcome.before, outcome.now
    if not (old and new.trials):
        return []
    before, now = old.failures_by_check(), new.failures_by_check()
    failed_trials = whole.trials_before - whole.passes_before + whole.trials - whole.passes
    found = [
        Counts(old.trials - before[check], old.trials, new.trials - now[check], new.trials)
        for check, failures in (before + now).items()
        if failures < failed_trials
    ]
    split = _fewer_failures(outcome)
    return [*found, split] if split and split not in found else found


def _fewer_failures(outcome: Outcome) -> Counts | None:
    """For a case that never passes, take the half of its trials that fail fewest checks as passes.

    The split ignores which side a trial is on, so the tests on passes hold for it too.
    """
    old, new = outcome.before, outcome.now
    if old is None or old.passes or new.passes or not new.trials:
        return None
    before, now = old.trials_by_failures(), new.trials_by_failures()
    numbers = sorted(before + now)[:-1]
    splits = zip(
        accumulate(before[n] for n in numbers), accumulate(now[n] for n in numbers), strict=True
    )
    even = min(
        splits, key=lambda fewer: abs(2 * sum(fewer) - old.trials - new.trials), default=None
    )
    return even and Counts(even[0], old.trials, even[1], new.trials)


def _worse_checks(outcome: Outcome) -> list[str] | None:
    """Why the checks fail that passed on the baseline; or why all do, if more of them fail."""
    if outcome.before is None or outcome.before.passed:
        return None

    def failing(tally: Tally) -> set[str]:
        shares = (
            (c, (tally.trials - n) / tally.trials) for c, n in tally.failures_by_check().items()
        )
        return {check for check, share in shares if share < outcome.min_pass_rate}

    now, before = failing(outcome.now), outcome.regraded or outcome.before
    worse = now - failing(before)
    # An edited check fails on the baseline's answers anyway, so there the number of failures tells.
    # A check that was not edited gives the same reason under both labels. Mending it excuses none.
    gone = {g.reason for g, _ in before.failed_grades() if g.check not in now}
    gone -= {g.reason for g, _ in before.failed_grades() if g.check in now}
    mended = {g.check for g, _ in outcome.before.failed_grades() if g.reason in gone}
    if not worse and len(now) > len(failing(outcome.before) - mended):
        worse = now
    reasons = (g.reason for g, _ in outcome.now.failed_grades() if g.check in worse and g.reason)
    return list(dict.fromkeys(reasons))[:_MOST_WORSE_CHECKS] or None


@cache
def _case_score(k: int | None, needed: float) -> stats.CaseScore:
    """The chance that k trials all pass or, without k, whether the case passes."""
    if k is None:
        return lambda passes, trials: passes / trials >= needed
    return lambda passes, trials: math.comb(passes, k) / math.comb(trials, k)


def _change(name: str, outcomes: Iterable[Outcome], view: View) -> RateChange | None:
    """Only cases with a baseline result count, so that new ones cannot hide a fall."""
    metric = split_tag(name).metric
    check = metric.removeprefix("check.") if is_check_rate(metric) else None
    k = 1 if check or metric == view.trial_metric else int(metric[5:]) if "^" in metric else None
    having = (o for o in outcomes if not check or check in (o.now.named or ()))
    alike = Counter(
        (o.counts(check), o.min_pass_rate, o.is_unchanged) for o in having if not o.is_new
    )
    groups = [(c, _case_score(k, needed), times) for (c, needed, _), times in alike.items() if c]
    if not groups:
        return None
    if any(min(counts.trials, counts.trials_before) < (k or 1) for counts, _, _ in groups):
        raise InputError(f"maxDrop: {name} needs {count(k or 1, 'trial')} a case, on both sides.")
    old, new, reach = stats.mean_change(groups)
    compared = sum(times for _, _, times in groups)
    if any(unchanged for _, _, unchanged in alike):
        drawn = [(c, _case_score(k, m), n) for (c, m, same), n in alike.items() if c and not same]
        share = sum(times for _, _, times in drawn) / compared
        reach = stats.mean_change(drawn)[2] * share if drawn else 0
    gap = new - old
    return RateChange(
        metric=name,
        baseline=old,
        candidate=new,
        delta=Delta(mean=gap, low=max(gap - reach, -1), high=min(gap + reach, 1)),
        coverage=Coverage(
            compared=compared,
            total=alike.total(),
            unit=f"{view.subject} cases",
        ),
    )


def _drop(
    name: str,
    limit: float,
    outcomes: list[Outcome],
    by_tag: dict[str, list[Outcome]],
    view: View,
) -> RateChange | None:
    """None if all the cases that it is on are new, so that none of them could drop."""
    score = split_tag(name)
    scope = outcomes if score.tag is None else score.pick(by_tag, "case")
    if (change := _change(name, scope, view)) is None:
        names = sorted({f"check.{key}" for o in outcomes for key in o.now.named or ()})
        if is_check_rate(score.metric) and score.metric not in names:
            raise InputError(f"maxDrop: {name} names no check. {suggest(score.metric, names)}")
        check = score.metric.removeprefix("check.")
        having = [o for o in scope if check == score.metric or check in (o.now.named or ())]
        if having and all(o.is_new for o in having):
            return None
        raise InputError(f"maxDrop: the baseline has no result for any case of {name}.")
    change.max_drop = limit
    return change
