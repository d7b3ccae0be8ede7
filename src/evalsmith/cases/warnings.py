"""Gaps in a set's trials. One that a regression could hide in stops the PASS."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from evalsmith.base import ResultWarning
from evalsmith.cases.case import FailOn
from evalsmith.cases.outcome import Outcome, Tally
from evalsmith.cases.results import CasesResult
from evalsmith.cases.trial import UsageLog
from evalsmith.errors import InputError
from evalsmith.stats import trials as stats
from evalsmith.text import count, fold, sample


@dataclass
class Side:
    """The trials of the candidate, or of the baseline. `strangers` are ids that no case has."""

    label: str
    tallies: dict[str, Tally]
    strangers: dict[str, None] = field(default_factory=dict)
    usage: UsageLog = field(default_factory=UsageLog)

    @property
    def most_trials(self) -> int:
        return max(tally.trials for tally in self.tallies.values())

    def missing(self) -> list[str]:
        return [case_id for case_id, tally in self.tallies.items() if not tally.trials]

    def require_some_trial(self, noun: str) -> None:
        if not self.most_trials:
            theirs = f"Its ids are {sample(self.strangers)}" if self.strangers else "It is empty"
            raise InputError(
                f"{self.label}: has {noun} for none of the cases. {theirs}; the cases are "
                f"{sample(self.tallies)}. Check that it is the right file."
            )


def about(
    code: str, ids: Collection[str], lack: str, *, blocking: bool = False, noun: str = "case"
) -> Iterator[ResultWarning]:
    """A warning that names `ids`, if there are any."""
    if ids:
        message = f"{count(len(ids), noun)} {'has' if len(ids) == 1 else 'have'} {lack}"
        yield ResultWarning(
            code=code, message=f"{message}: {sample(ids)}.", blocking=blocking or None
        )


def case_warnings(
    view: type[CasesResult],
    outcomes: list[Outcome],
    now: Side,
    before: Side | None,
    fail_on: FailOn,
) -> list[ResultWarning]:
    noun = view.recorded
    mostly_strangers = len(now.strangers) > sum(o.now.trials > 0 for o in outcomes)
    advice = ". Restore the cases, or remove these rows" if mostly_strangers else ""
    return [
        *about(f"missing_{noun}s", now.missing(), f"no {noun}, which counts as failing"),
        *about(
            f"unknown_{noun}s",
            now.strangers,
            f"no case, and went unchecked{advice}",
            blocking=mostly_strangers,
            noun=f"{noun} id",
        ),
        *(_baseline_gaps(view, outcomes, before) if before else ()),
        *about("uneven_trials", _uneven(outcomes), f"an uneven number of {view.trial}s"),
        *_cannot_fail(view, outcomes, fail_on, has_baseline=before is not None),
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
    failing = [o for o in outcomes if not (o.now.passed or o.known_failure)]
    void = {
        o.id
        for o in outcomes
        if not o.baseline or 2 * (o.baseline.errors + o.baseline.blanks) > o.baseline.trials
    }
    hidden = [o.id for o in failing if o.id in void and not (o.now.blanks and o.baseline)]
    if hidden and 2 * len(void) > len(outcomes):
        message = (
            f"The baseline is missing or empty for {len(void):,} of {len(outcomes):,} cases, so a "
            f"regression cannot be ruled out in {sample(hidden)}. Record it again."
        )
        yield ResultWarning(code=view.missing_baseline, message=message, blocking=True)
        return
    strangers = {fold(name).removesuffix("0") for name in before.strangers}
    respelt = [
        o.id for o in failing if not o.baseline and fold(o.id).removesuffix("0") in strangers
    ]
    lack = f"no baseline {view.recorded}, and can neither regress nor improve"
    if before.strangers:
        lack += f" (the baseline has ids that match no case: {sample(before.strangers)})"
    yield from about(view.missing_baseline, [o.id for o in absent], lack, blocking=bool(respelt))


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


def _worst_would_fail(cases: list[stats.Counts]) -> bool:
    worst = Counter(counts._replace(passes=0) for counts in cases)
    return stats.overall_test(worst)[1] or bool(stats.conclusive_falls(worst))
