"""Grade every trial of a set of cases, and sum up: statuses, rates and the change."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from evalsmith.base.results import Delta
from evalsmith.base.section import Coverage
from evalsmith.base.tags import group_by_tag, split_tag, tag_key
from evalsmith.cases.grading import CaseSet, Rubric, Trial, grade
from evalsmith.cases.options import CaseOptions, is_check_rate
from evalsmith.cases.outcome import (
    URGENCY,
    WORSE,
    GradedTrial,
    NamedTally,
    Outcome,
    Side,
    Tally,
    case_pass_rate,
    trial_pass_rate,
)
from evalsmith.cases.reading import Trials
from evalsmith.cases.results import CasesResult, CheckRate, RateChange, Usage
from evalsmith.cases.warnings import call_warnings, case_warnings, require_trials, warning_codes
from evalsmith.errors import InputError
from evalsmith.stats import trials as stats
from evalsmith.text import count, suggest

# How many of a side's trials are graded together, and then let go.
_BATCH = 250

View = type[CasesResult]


class Summary(NamedTuple):
    """`fields` are those that every `CasesResult` has."""

    outcomes: list[Outcome]
    by_tag: dict[str, list[Outcome]]
    fields: dict[str, Any]
    rubrics: dict[str, Rubric]

    def tags(self, rates: Callable[[list[Outcome]], dict[str, Any]]) -> list[dict[str, Any]] | None:
        """The fields of each tag's `TagRates`. `rates` gives those that the view adds."""
        return [
            {"tag": tag, "cases": len(group), "checks": _check_rates(group), **rates(group)}
            for tag, group in self.by_tag.items()
        ] or None


def summarise(
    view: View,
    cases: CaseSet,
    now: Trials,
    before: Trials | None = None,
    *,
    keep_trials: bool = False,
) -> Summary:
    """`view` gives the words for a case and a trial, and the names of the rates."""
    options, rubrics = cases.options, cases.rubrics()
    if options.max_drop and before is None:
        raise InputError("maxDrop needs a `baseline`: main's results, to measure the drop from.")
    sides = _tally(cases, rubrics, [now, before] if before else [now], keep_trials)
    new, old = sides[0], sides[1] if before else None
    require_trials(view, new, old)
    outcomes = [_outcome(rubric, new, old, options) for rubric in rubrics.values()]
    by_tag = _by_tag(outcomes)
    change = _compare(view, outcomes, by_tag, options) if old else {}
    statuses = Counter(outcome.status for outcome in outcomes)
    fields: dict[str, Any] = {
        "cases": len(outcomes),
        "compared": Coverage(
            compared=sum(1 for o in outcomes if not old or o.baseline),
            total=len(outcomes) + len(new.unknown_ids),
            unit=f"{view.subject} cases",
        ),
        "failed_cases": sum(not o.now.passed for o in outcomes),
        "statuses": dict(sorted(statuses.items(), key=lambda entry: URGENCY[entry[0]])),
        "case_pass_rate": case_pass_rate([o.now for o in outcomes]),
        "trial_pass_rate": trial_pass_rate([o.now for o in outcomes], new.most_trials),
        "checks": _check_rates(outcomes),
        "flaky": [o.id for o in outcomes if o.now.is_mixed or (o.before and o.before.is_mixed)],
        "warnings": case_warnings(view, outcomes, new, old, options.fail_on)
        + call_warnings(rubrics, new),
        "usage": Usage.of(new.figures, old.figures if old else None),
        "summary": "",
    }
    return Summary(outcomes, by_tag, fields | change, rubrics)


def _tally(
    cases: CaseSet, rubrics: dict[str, Rubric], sources: list[Trials], keep_trials: bool
) -> list[Side]:
    """The sides are read in step, so that an answer which they share is checked once."""
    readers = [(Side(source.label, rubrics), iter(source.read(rubrics))) for source in sources]
    while rows := [(side, *row) for side, reader in readers for row in islice(reader, _BATCH)]:
        batch = [(side, Trial(rubrics[i], trace)) for side, i, trace in rows if trace is not None]
        for side, case_id, _ in (row for row in rows if row[2] is None):
            side.unknown_ids[case_id] = None
        grade([trial for _, trial in batch], cases.more_grades)
        for side, trial in batch:
            count_trial(side, trial, keep=keep_trials)
    return [side for side, _ in readers]


def count_trial(side: Side, trial: Trial, *, keep: bool = False) -> None:
    trace, case_id = trial.trace, trial.rubric.case.id
    tally = side.tallies[case_id]
    if trial.alignment:
        side.called.update([call.tool for call in trace.calls])
        for code in warning_codes(trial):
            side.ids_by_warning.setdefault(code, {})[case_id] = None
    tally.add(
        trial.grades, trace, is_whole=not (trial.alignment and (trace.error or trace.warnings))
    )
    if trace.tokens is not None or trace.seconds is not None or trace.cost is not None:
        for figure, recorded in side.figures.items():
            if (used := getattr(trace, figure)) is not None:
                recorded.append(used)
    if keep:
        tally.graded = tally.graded or []
        tally.graded.append(GradedTrial(trial.grades, trace.tokens, trace.seconds, trace.cost))


def _outcome(rubric: Rubric, now: Side, before: Side | None, options: CaseOptions) -> Outcome:
    case = rubric.case
    needed = case.min_pass_rate or options.min_pass_rate
    new, old = now.tallies[case.id], before.tallies[case.id] if before else None
    for tally in (new, old) if old else (new,):
        tally.passed = tally.passes / (tally.trials or 1) >= needed
    if not new.trials:
        new.named = {c.name.lower(): NamedTally(c.name) for c in rubric.checks if c.name}
    outcome = Outcome(case.id, new, old, case.tags or None, case.known_failure, needed)
    outcome.status = outcome.classify(options.fail_on)
    return outcome


def _compare(
    view: View, outcomes: list[Outcome], by_tag: dict[str, list[Outcome]], options: CaseOptions
) -> dict[str, Any]:
    """The fields on the change from the baseline. A case that broke gets that status."""
    counted = [(o, counts) for o in outcomes if not o.known_failure and (counts := o.counts())]
    tested = Counter(counts for _, counts in counted)
    falls = stats.conclusive_falls(tested)
    broken = [o for o, counts in counted if counts in falls and not o.now.passed]
    for outcome in broken:
        outcome.status = outcome.classify(options.fail_on, fell_conclusively=True)
    p_value, declined = stats.overall_test(tested)
    declined = declined and any(o.fell and not o.now.passed for o, _ in counted)
    regressions = [o.id for o, _ in counted if o.before and o.before.passed > o.now.passed]
    worse = bool(regressions) or any(o.status in WORSE for o in outcomes)
    return {
        "regressions": regressions,
        "improvements": [o.id for o in outcomes if o.baseline and o.baseline.passed < o.now.passed],
        "broken": [o.id for o in broken],
        "p_value": p_value,
        "fail_on": options.fail_on,
        "declined": declined,
        "regressed": declined or bool(broken) or (worse and options.fail_on == "any"),
        "trials_needed": stats.trials_needed(tested) if tested else None,
        "pass_rate_change": _change(view.trial_metric, outcomes, view),
        "drop_limits": [
            _drop(name, limit, outcomes, by_tag, view) for name, limit in options.max_drop.items()
        ],
    }


def _check_rates(outcomes: list[Outcome]) -> list[CheckRate] | None:
    now = _by_name(o.now for o in outcomes)
    before = _by_name(o.baseline for o in outcomes) if now else {}
    untried = max(o.now.trials for o in outcomes) if now else 0
    return [
        CheckRate(
            name=new[0].name,
            cases=len(new),
            pass_rate=trial_pass_rate(new, untried),
            baseline_pass_rate=trial_pass_rate(before[key], untried) if key in before else None,
            mean_score=_mean_score(new),
            baseline_mean_score=_mean_score(before.get(key, [])),
        )
        for key, new in now.items()
    ] or None


def _by_name(tallies: Iterable[Tally | None]) -> dict[str, list[NamedTally]]:
    found: dict[str, list[NamedTally]] = {}
    for tally in tallies:
        for key, named in tally.named.items() if tally and tally.named else ():
            found.setdefault(key, []).append(named)
    return found


def _mean_score(tallies: list[NamedTally]) -> float | None:
    scores = [score for tally in tallies for score in tally.scores]
    return math.fsum(scores) / len(scores) if scores else None


def _by_tag(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    """Each outcome is given its tags in the spelling that they are reported under."""
    tagged = [outcome for outcome in outcomes if outcome.tags]
    groups = group_by_tag(outcome.tags or () for outcome in tagged)
    spelt = {tag_key(tag): tag for tag in groups}
    for outcome in tagged:
        keys = dict.fromkeys(map(tag_key, outcome.tags or ()))
        outcome.tags = [spelt[key] for key in keys if key] or None
    return {tag: [tagged[at] for at in positions] for tag, positions in groups.items()}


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
    alike = Counter((o.counts(check), o.min_pass_rate) for o in having)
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
    view: View,
) -> RateChange:
    score = split_tag(name)
    change = _change(name, outcomes if score.tag is None else score.pick(by_tag, "case"), view)
    if change is None:
        names = [f"check.{key}" for key in _by_name(o.now for o in outcomes)]
        if is_check_rate(score.metric) and score.metric not in names:
            raise InputError(f"maxDrop: {name} names no check. {suggest(score.metric, names)}")
        raise InputError(f"maxDrop: the baseline has no result for any case of {name}.")
    change.max_drop = limit
    return change
