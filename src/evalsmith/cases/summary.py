"""Grade every trial of a set of cases, and sum up: statuses, rates and the change."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from evalsmith.base.json_values import json_equal
from evalsmith.base.section import Coverage
from evalsmith.base.tags import group_by_tag, tag_key
from evalsmith.cases.change import View, compare
from evalsmith.cases.grading import CRASHES, CaseSet, Trial, grade
from evalsmith.cases.labels import LabelScores, label_scores, lowest_macro_f1, predictions
from evalsmith.cases.options import CaseOptions
from evalsmith.cases.outcome import (
    URGENCY,
    NamedTally,
    Outcome,
    Side,
    Tally,
    case_pass_rate,
    trial_pass_rate,
)
from evalsmith.cases.reading import Trials
from evalsmith.cases.results import CheckRate, Usage
from evalsmith.cases.rubric import Rubric
from evalsmith.cases.warnings import (
    about,
    call_warnings,
    case_warnings,
    require_trials,
    warning_codes,
)
from evalsmith.checks.check import Answer
from evalsmith.checks.label import Label
from evalsmith.errors import InputError
from evalsmith.traces.trace import Trace

# How many of a side's trials are graded together, and then let go.
_BATCH = 250


class Summary(NamedTuple):
    """`fields` are those that every `CasesResult` has."""

    outcomes: list[Outcome]
    by_tag: dict[str, list[Outcome]]
    fields: dict[str, Any]
    rubrics: dict[str, Rubric]
    # The candidate's tokens, seconds and cost, for each trial that records them.
    figures: dict[str, list[float]]

    def tags(self, rates: Callable[[list[Outcome]], dict[str, Any]]) -> list[dict[str, Any]] | None:
        """The fields of each tag's `TagRates`. `rates` gives those that the view adds."""
        return [
            {"tag": tag, "cases": len(group), "checks": _check_rates(group), **rates(group)}
            | {"macro_f1": lowest_macro_f1(_label_scores(group))}
            for tag, group in self.by_tag.items()
        ] or None


def summarise(
    view: View,
    cases: CaseSet,
    now: Trials,
    before: Trials | None = None,
    earlier: CaseSet | None = None,
) -> Summary:
    """`view` gives the words for a case and a trial. `earlier` are the baseline's own cases."""
    options, rubrics = cases.options, cases.rubrics()
    if options.max_drop and before is None:
        raise InputError(
            "maxDrop needs a baseline to measure the drop from. Run with `--against main`, or give "
            "main's results as `baseline`."
        )
    edits = _Edits(earlier if before else None, rubrics)
    sides = _tally(cases, rubrics, [now, before] if before else [now], edits)
    new, old = sides[0], sides[1] if before else None
    require_trials(view, new, old)
    for case_id in edits.new_inputs if old else ():
        sides[1].tallies[case_id] = Tally()
    outcomes = [_outcome(rubric, new, old, edits, options) for rubric in rubrics.values()]
    by_tag = _by_tag(outcomes)
    change: dict[str, Any] = {}
    if before:
        reached = _mark_origins(outcomes, now, before)
        change = compare(view, outcomes, by_tag, options) | {"reached": reached}
    else:
        for outcome in outcomes:
            outcome.status = outcome.classify(options.fail_on)
    unmeasured = sorted(options.max_drop.keys() - {d.metric for d in change.get("drop_limits", ())})
    has_baseline = before and not all(outcome.is_new for outcome in outcomes)
    ignored = {key: None for rubric in rubrics.values() for key in rubric.case.ignored_keys()}
    statuses = Counter(outcome.status for outcome in outcomes)
    labels = _label_scores(outcomes)
    failed = (o for o in outcomes if o.status == "failed") if labels else ()
    fields: dict[str, Any] = {
        "cases": len(outcomes),
        "compared": Coverage(
            compared=sum(1 for o in outcomes if not has_baseline or o.baseline),
            total=len(outcomes) + len(new.unknown_ids),
            unit=f"{view.subject} cases",
        ),
        "failed_cases": sum(not o.now.passed for o in outcomes),
        "statuses": dict(sorted(statuses.items(), key=lambda entry: URGENCY[entry[0]])),
        "case_pass_rate": case_pass_rate([o.now for o in outcomes]),
        "trial_pass_rate": trial_pass_rate([o.now for o in outcomes], new.most_trials),
        "checks": _check_rates(outcomes),
        "labels": labels,
        "failed_beyond_labels": sum(_fails_beyond_labels(o, rubrics[o.id]) for o in failed) or None,
        "flaky": [o.id for o in outcomes if o.now.is_mixed or (o.before and o.before.is_mixed)],
        "warnings": case_warnings(view, outcomes, new, old, options.fail_on)
        + call_warnings(rubrics, new)
        + [*about("unmeasured_drop", unmeasured, "only new cases", noun="drop limit")],
        "usage": Usage.of(new.figures, old.figures if old else None),
        "ignored_keys": list(ignored) or None,
        "summary": "",
    }
    return Summary(outcomes, by_tag, fields | change, rubrics, new.figures)


class _Edits:
    """How the cases differ from the baseline's own, where those are known and can be read."""

    def __init__(self, earlier: CaseSet | None, rubrics: dict[str, Rubric]) -> None:
        self.earlier = earlier
        self.rubrics: dict[str, Rubric] = {}
        with suppress(InputError):
            self.rubrics = earlier.rubrics() if earlier else {}
        kept = [(i, old, rubrics[i]) for i, old in self.rubrics.items() if i in rubrics]
        # Writing down an input that was not given, or dropping one, asks nothing new.
        inputs = ((i, old.case.input, new.case.input) for i, old, new in kept)
        self.new_inputs = {i for i, a, b in inputs if None not in (a, b) and not json_equal(a, b)}
        # The baseline under its own checks, for the cases whose checks or rules have changed.
        self.own = Side("", (i for i, old, new in kept if old.demands() != new.demands()))

    def regrade(self, rows: Iterable[tuple[str, Trace]]) -> None:
        # Each grading gets its own calls, since `errorPattern` marks them as failed.
        trials = [
            Trial(self.rubrics[case_id], deepcopy(trace) if trace.calls else trace)
            for case_id, trace in rows
            if case_id in self.own.tallies
        ]
        # The branch may be the one that mends a check which cannot run.
        with suppress(InputError):
            grade(trials)
            for trial in trials:
                count_trial(self.own, trial)


def _tally(
    cases: CaseSet, rubrics: dict[str, Rubric], sources: list[Trials], edits: _Edits
) -> list[Side]:
    """The sides are read in step, so that an answer which they share is checked once."""
    sides = [Side(source.label, rubrics) for source in sources]
    readers = [(side, iter(each.read(rubrics))) for side, each in zip(sides, sources, strict=True)]
    while rows := [(side, row) for side, reader in readers for row in islice(reader, _BATCH)]:
        batch = []
        for side, (case_id, trace) in rows:
            if trace is None:
                side.unknown_ids[case_id] = None
            else:
                batch.append((side, Trial(rubrics[case_id], trace)))
        if edits.own.tallies:
            edits.regrade((t.case_id, t.trace) for side, t in batch if side is not sides[0])
        grade([trial for _, trial in batch])
        for side, trial in batch:
            count_trial(side, trial)
    return sides


def count_trial(side: Side, trial: Trial) -> None:
    trace, case_id = trial.trace, trial.rubric.case.id
    tally = side.tallies[case_id]
    if trial.alignment:
        side.called.update([call.tool for call in trace.calls])
        for code in warning_codes(trial):
            side.ids_by_warning.setdefault(code, {})[case_id] = None
            side.lost_calls = side.lost_calls or trace.lost_calls
    tally.add(
        trial.grades, trace, is_whole=not (trial.alignment and (trace.error or trace.warnings))
    )
    if trace.cut_off:
        side.ids_by_warning.setdefault("cut_off", {})[case_id] = None
    if Label in map(type, trial.rubric.checks):
        answer = None if trial.has_crashed else Answer.of(trace, (), trial.rubric.where)
        tally.predictions = tally.predictions or []
        tally.predictions += predictions(trial.rubric.checks, answer)
    if trace.tokens is not None or trace.seconds is not None or trace.cost is not None:
        for figure, recorded in side.figures.items():
            if (used := getattr(trace, figure)) is not None:
                recorded.append(used)


def _outcome(
    rubric: Rubric, now: Side, before: Side | None, edits: _Edits, options: CaseOptions
) -> Outcome:
    """The baseline gets the better of two results: under its own labels, and under today's."""
    case = rubric.case
    needed = case.min_pass_rate or options.min_pass_rate
    new, old = now.tallies[case.id], before.tallies[case.id] if before else None
    new.passed = new.passes / (new.trials or 1) >= needed
    if not new.trials:
        new.named = {c.name.lower(): NamedTally(c.name) for _, c in rubric.keyed_checks() if c.name}
        new.predictions = predictions(rubric.checks, None)
    outcome = Outcome(case.id, new, old, case.tags or None, case.known_failure, needed)
    if old and edits.earlier and edits.rubrics:
        then, own = edits.rubrics.get(case.id), edits.own.tallies.get(case.id)
        outcome.is_new = not old.trials and (then is None or case.id in edits.new_inputs)
        if then:
            needed = min(needed, then.case.min_pass_rate or edits.earlier.options.min_pass_rate)
        if own and own.trials == old.trials:
            own.named = old.named = _better_names(old.named or {}, own.named or {})
            if own.standing() > old.standing():
                outcome.before, outcome.regraded = own, old
    if old := outcome.before:
        old.passed = old.passes / (old.trials or 1) >= needed
    return outcome


def _better_names(
    today: dict[str, NamedTally], own: dict[str, NamedTally]
) -> dict[str, NamedTally]:
    """A name that is new to the case may have replaced one that is gone."""
    passes = attrgetter("passes")
    gone = min((own[key] for key in own.keys() - today.keys()), key=passes, default=None)
    return {key: max(t, own.get(key) or gone or t, key=passes) for key, t in today.items()}


def _mark_origins(outcomes: list[Outcome], now: Trials, before: Trials) -> int | None:
    """Mark the cases that are new or unchanged. Returns how many the change reached, if known."""
    if (absent := [o for o in outcomes if o.before and not o.before.trials]) and before.is_whole():
        for outcome in absent:
            outcome.is_new = True
    old = before.sample_ids()
    same = {
        case_id
        for case_id, sample in (old and now.sample_ids()).items()
        if old.get(case_id) == sample
    }
    for o in outcomes if old else ():
        then = o.baseline if o.id in same else None
        o.is_unchanged = bool(
            then and (then.passed, then.standing()) == (o.now.passed, o.now.standing())
        )
    return sum(not o.is_unchanged for o in outcomes if o.baseline) if old else None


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


def _label_scores(outcomes: list[Outcome]) -> list[LabelScores] | None:
    now = [made for o in outcomes if o.now.predictions for made in o.now.predictions]
    before = (made for o in outcomes if o.before for made in o.before.predictions or ())
    return label_scores(now, before) if now else None


def _fails_beyond_labels(outcome: Outcome, rubric: Rubric) -> bool:
    """A trial that gave nothing counts against its label."""
    labels = {key for key, check in rubric.keyed_checks() if type(check) is Label}
    grades = (grade for grade, _ in outcome.now.failed_grades())
    is_counted = Label in map(type, rubric.checks)
    return not is_counted or any(g.check not in labels and g.kind not in CRASHES for g in grades)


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
