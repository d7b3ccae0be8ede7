"""A set of cases, summed up: statuses, pass rates and the change from a baseline."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from evalsmith.base.results import Delta
from evalsmith.base.section import Coverage
from evalsmith.base.tags import group_by_tag, split_tag, tag_key
from evalsmith.cases.case import Case, CaseOptions
from evalsmith.cases.outcome import URGENCY, WORSE, Outcome, Tally
from evalsmith.cases.results import CasesResult, RateChange
from evalsmith.cases.warnings import Side, case_warnings
from evalsmith.errors import InputError
from evalsmith.stats import trials as stats
from evalsmith.text import count


class Summary(NamedTuple):
    """`fields` are those that every `CasesResult` has."""

    outcomes: list[Outcome]
    by_tag: dict[str, list[Outcome]]
    fields: dict[str, Any]


def summarise(
    view: type[CasesResult],
    cases: Mapping[str, Case],
    now: Side,
    before: Side | None,
    options: CaseOptions,
) -> Summary:
    """`view` gives the words for a case and a trial, and the names of the rates."""
    if options.max_drop and before is None:
        raise InputError("maxDrop needs a `baseline`: main's results, to measure the drop from.")
    outcomes = [_outcome(case, now, before, options) for case in cases.values()]
    by_tag = _by_tag(outcomes)
    counted = (
        [(o, c) for o in outcomes if not o.known_failure and (c := o.counts())] if before else []
    )
    tested = Counter(counts for _, counts in counted)
    falls = stats.conclusive_falls(tested)
    broken = [o for o, counts in counted if counts in falls and not o.now.passed]
    for outcome in outcomes:
        outcome.status = outcome.classify(options.fail_on)
    for outcome in broken:
        outcome.status = outcome.classify(options.fail_on, fell_conclusively=True)

    statuses = Counter(outcome.status for outcome in outcomes)
    compared = [o for o in outcomes if o.baseline] if before else outcomes
    fields: dict[str, Any] = {
        "cases": len(outcomes),
        "compared": Coverage(
            compared=len(compared),
            total=len(outcomes) + len(now.strangers),
            unit=f"{view.subject} cases",
        ),
        "failed_cases": sum(not o.now.passed for o in outcomes),
        "statuses": dict(sorted(statuses.items(), key=lambda entry: URGENCY[entry[0]])),
        "case_pass_rate": case_pass_rate([o.now for o in outcomes]),
        "trial_pass_rate": trial_pass_rate([o.now for o in outcomes], now.most_trials),
        "flaky": [o.id for o in outcomes if o.now.is_mixed or (o.before and o.before.is_mixed)],
        "warnings": case_warnings(view, outcomes, now, before, options.fail_on),
        "usage": now.usage.beside(before.usage if before else None),
        "summary": "",
    }
    if before:
        p_value, declined = stats.overall_test(tested)
        declined = declined and any(o.fell and not o.now.passed for o, _ in counted)
        regressions = [o.id for o, _ in counted if o.before and o.before.passed > o.now.passed]
        worse = bool(regressions) or any(statuses[status] for status in WORSE)
        fields |= {
            "regressions": regressions,
            "improvements": [o.id for o in compared if o.before and o.before.passed < o.now.passed],
            "broken": [o.id for o in broken],
            "p_value": p_value,
            "fail_on": options.fail_on,
            "declined": declined,
            "regressed": declined or bool(broken) or (worse and options.fail_on == "any"),
            "trials_needed": stats.trials_needed(tested) if tested else None,
            "pass_rate_change": _change(view.trial_metric, outcomes, view),
            "drop_limits": [
                _drop(name, limit, outcomes, by_tag, view)
                for name, limit in options.max_drop.items()
            ],
        }
    return Summary(outcomes, by_tag, fields)


def _outcome(case: Case, now: Side, before: Side | None, options: CaseOptions) -> Outcome:
    needed = case.min_pass_rate or options.min_pass_rate
    new, old = now.tallies[case.id], before.tallies[case.id] if before else None
    for tally in (new, old) if old else (new,):
        tally.passed = tally.passes / (tally.trials or 1) >= needed
    return Outcome(case.id, new, old, case.tags or None, case.known_failure, needed)


def _by_tag(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    """Each outcome is given its tags in the spelling that they are reported under."""
    tagged = [outcome for outcome in outcomes if outcome.tags]
    groups = group_by_tag(outcome.tags or () for outcome in tagged)
    spelt = {tag_key(tag): tag for tag in groups}
    for outcome in tagged:
        keys = dict.fromkeys(map(tag_key, outcome.tags or ()))
        outcome.tags = [spelt[key] for key in keys if key] or None
    return {tag: [tagged[at] for at in positions] for tag, positions in groups.items()}


def case_pass_rate(tallies: Sequence[Tally]) -> float:
    return sum(tally.passed for tally in tallies) / len(tallies)


def trial_pass_rate(tallies: Sequence[Tally], untried: int) -> float:
    """A case without a trial fails `untried` of them, so that losing one cannot raise the rate."""
    return sum(t.passes for t in tallies) / sum(t.trials or untried or 1 for t in tallies)


def pass_hat_k(tallies: Sequence[Tally], largest_k: int) -> dict[str, float]:
    """The mean of C(passes, k) / C(trials, k), built up a factor at a time."""
    chances: dict[tuple[int, int], float] = dict(
        Counter((tally.passes, tally.trials) for tally in tallies if tally.passes)
    )
    means = {}
    for drawn in range(largest_k):
        for passes, trials in chances:
            chances[passes, trials] *= max(passes - drawn, 0) / (trials - drawn)
        means[str(drawn + 1)] = math.fsum(chances.values()) / len(tallies)
    return means


@cache
def _case_score(k: int | None, needed: float) -> stats.CaseScore:
    """The chance that k trials all pass or, without k, whether the case passes."""
    if k is None:
        return lambda passes, trials: passes / trials >= needed
    return lambda passes, trials: math.comb(passes, k) / math.comb(trials, k)


def _change(name: str, outcomes: Iterable[Outcome], view: type[CasesResult]) -> RateChange | None:
    """Only cases with a baseline result count, so that new ones cannot hide a fall."""
    metric = split_tag(name).metric
    k = 1 if metric == view.trial_metric else int(metric[5:]) if "^" in metric else None
    alike = Counter((o.counts(), o.min_pass_rate) for o in outcomes)
    groups = [(c, _case_score(k, needed), times) for (c, needed), times in alike.items() if c]
    if not groups:
        return None
    if any(min(counts.trials, counts.trials_before) < (k or 1) for counts, _, _ in groups):
        raise InputError(f"maxDrop: {name} needs {count(k or 1, 'trial')} a case, on both sides.")
    old, new, reach = stats.mean_change(groups)
    gap = new - old
    return RateChange(
        metric=name,
        baseline=old,
        candidate=new,
        delta=Delta(mean=gap, low=max(gap - reach, -1), high=min(gap + reach, 1)),
        coverage=Coverage(
            compared=sum(times for _, _, times in groups),
            total=alike.total(),
            unit=f"{view.subject} cases",
        ),
    )


def _drop(
    name: str,
    limit: float,
    outcomes: list[Outcome],
    by_tag: dict[str, list[Outcome]],
    view: type[CasesResult],
) -> RateChange:
    score = split_tag(name)
    change = _change(name, outcomes if score.tag is None else score.pick(by_tag, "case"), view)
    if change is None:
        raise InputError(f"maxDrop: the baseline has no result for any case of {name}.")
    change.max_drop = limit
    return change
