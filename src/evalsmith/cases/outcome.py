"""A grade, the tally of a case's trials, and what that means against the baseline's."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, get_args

import msgspec

from evalsmith.calls.results import FailureKind
from evalsmith.cases.labels import Prediction
from evalsmith.cases.options import BUDGETS, FailOn
from evalsmith.stats.trials import Counts
from evalsmith.traces.trace import Trace

# What happened to a case, most urgent first.
Status = Literal[
    "forbidden",
    "broken",
    "regressed",
    "stopped passing",
    "worse",
    "failed",
    "flaky",
    "still failing",
    "known failure",
    "fixed",
    "improved",
    "passed",
]
URGENCY: dict[str, int] = {status: place for place, status in enumerate(get_args(Status))}
PASSING = ("fixed", "improved", "passed")
WORSE: tuple[Status, ...] = ("broken", "regressed", "stopped passing", "worse")


# The kinds of failure that say nothing of the system: the request failed, or the log is not whole.
_ERRORS = ("crashed", "no_trace", "not_recorded")


class Grade(msgspec.Struct, frozen=True, gc=False):
    """What one check, expected call, rule or budget says of a trial.

    `check` tells it from the case's others. A grade that fails without a reason was never reached.
    """

    check: str
    passed: bool
    score: float | None = None
    reason: str | None = None
    kind: FailureKind | None = None
    # Grades that share a name get the rate `check.NAME`.
    name: str | None = None
    # Its place in the trace, and among the expected calls.
    tool: str | None = None
    call: int | None = None
    step: int | None = None
    turn: int | None = None

    @property
    def is_ban(self) -> bool:
        return self.kind == "forbidden_tool"


NO_OUTPUT = Grade("output", False, None, "the output is missing", "no_trace")


def kinds_of(grades: Iterable[Grade]) -> list[FailureKind]:
    """The ways in which a trial failed: a forbidden call first, and then as they happened."""
    failed = [grade.kind or "wrong_answer" for grade in grades if not grade.passed and grade.reason]
    return sorted(dict.fromkeys(failed), key=lambda kind: kind != "forbidden_tool")


class NamedTally(msgspec.Struct, gc=False):
    """The trials of one case that had a check of some name."""

    name: str
    trials: int = 0
    passes: int = 0
    scores: tuple[float, ...] = ()


class Tally(msgspec.Struct, gc=False):
    """One case's trials on one side. Sets are large, so what most cases lack is None."""

    trials: int = 0
    passes: int = 0
    # Failed trials that say nothing of the system.
    errors: int = 0
    # Failed trials with neither a call nor an answer.
    blanks: int = 0
    forbidden: bool = False
    passed: bool = False
    # The failing grades of each failed trial, and how many trials failed in just that way.
    failures: dict[tuple[Grade, ...], int] | None = None
    # By the name in lower case, as gates have it.
    named: dict[str, NamedTally] | None = None
    predictions: list[Prediction] | None = None

    def add(self, grades: list[Grade], trace: Trace, *, is_whole: bool = True) -> None:
        self.trials += 1
        telling = [grade for grade in grades if grade.name or not grade.passed]
        if telling and (named := [grade for grade in telling if grade.name]):
            self.add_named(named)
            telling = [grade for grade in telling if not grade.passed]
        if not telling:
            self.passes += 1
            return
        failed = tuple(grade for grade in telling if grade.reason)
        self.failures = self.failures or {}
        self.failures[failed] = self.failures.get(failed, 0) + 1
        self.forbidden = self.forbidden or any(grade.is_ban for grade in failed)
        if not is_whole or all(grade.kind in _ERRORS for grade in failed):
            self.errors += 1
        elif not (trace.calls or trace.answer):
            self.blanks += 1

    def add_named(self, grades: list[Grade]) -> None:
        """A name passes a trial if all its checks do."""
        self.named = self.named or {}
        held: dict[str, bool] = {}
        for grade in grades:
            key = (name := grade.name or "").lower()
            tally = self.named.get(key) or self.named.setdefault(key, NamedTally(name))
            held[key] = held.get(key, True) and grade.passed
            if grade.score is not None:
                tally.scores += (grade.score,)
        for key, passed in held.items():
            self.named[key].trials += 1
            self.named[key].passes += passed

    def failed_grades(self) -> Iterator[tuple[Grade, int]]:
        """Each failing grade, and the number of trials that got it."""
        return ((g, times) for failed, times in (self.failures or {}).items() for g in failed)

    def reasons(self) -> dict[str, int]:
        """How many trials failed for each reason. A forbidden call comes first."""
        found = {g.reason or "": 0 for g, _ in self.failed_grades() if g.is_ban}
        for failed, times in (self.failures or {}).items():
            for reason in dict.fromkeys(grade.reason or "" for grade in failed):
                found[reason] = found.get(reason, 0) + times
        return found

    def failures_by_check(self) -> Counter[str]:
        found = Counter[str]()
        for failed, times in (self.failures or {}).items():
            found.update(dict.fromkeys((grade.check for grade in failed), times))
        return found

    def trials_by_failures(self) -> Counter[float]:
        """How many trials failed each number of checks. An error is worse than any number."""
        found = Counter[float]()
        for failed, times in (self.failures or {}).items():
            is_error = all(grade.kind in _ERRORS for grade in failed)
            found[math.inf if is_error else len({grade.check for grade in failed})] += times
        return found

    def standing(self) -> tuple[int, int, int]:
        """Of two gradings of the same trials, the better has the higher standing."""
        return self.passes, -self.errors, -self.failures_by_check().total() if self.failures else 0

    def kinds(self) -> dict[FailureKind, int] | None:
        """The failed trials, each under the first of its kinds."""
        found = Counter[FailureKind]()
        for failed, times in (self.failures or {}).items():
            found[next(iter(kinds_of(failed)), "wrong_answer")] += times
        return dict(found.most_common()) or None

    @property
    def is_mixed(self) -> bool:
        return 0 < self.passes < self.trials


class Outcome(msgspec.Struct, gc=False):
    """One case on both sides. `before` is None in a run without a baseline."""

    id: str
    now: Tally
    before: Tally | None
    tags: list[str] | None = None
    known_failure: str | None = None
    min_pass_rate: float = 1
    status: Status = "passed"
    # The baseline under today's checks, where it did better under its own, which `before` has.
    regraded: Tally | None = None
    # It was added, or given another input, so the baseline is not expected to have it.
    is_new: bool = False
    # Its trials are the very samples that the baseline has, and fare the same.
    is_unchanged: bool = False
    # Why it fails the checks that got worse, if it failed on the baseline too.
    worse_checks: list[str] | None = None

    @property
    def baseline(self) -> Tally | None:
        """The baseline's trials, if any of them gave a result."""
        return self.before if self.before and self.before.trials > self.before.errors else None

    def counts(self, name: str | None = None) -> Counts | None:
        """Those of the case, or of its checks of that name. None without a baseline result.

        A case that was not tried fails as often as before.
        """
        if (old := self.baseline) is None:
            return None
        before = (old.named or {}).get(name) if name else old
        now = (self.now.named or {}).get(name) if name else self.now
        if before is None or now is None:
            return None
        return Counts(before.passes, before.trials, now.passes, now.trials or before.trials)

    @property
    def fell(self) -> bool:
        before, now = self.baseline, self.now
        return bool(before and now.passes / (now.trials or 1) < before.passes / before.trials)

    def classify(
        self, fail_on: FailOn, *, fell_conclusively: bool = False, others_compared: bool = False
    ) -> Status:
        """`others_compared` says that other cases have a baseline result."""
        before, now = self.baseline, self.now
        if now.forbidden:
            return "forbidden"
        if self.known_failure:
            return "fixed" if now.passed else "known failure"
        if now.passed:
            return "improved" if before and not before.passed else "passed"
        if before is None:
            # Of several new cases, one often has a bad trial by chance.
            may_be_chance = fail_on == "conclusive" and others_compared and now.passes
            return "flaky" if may_be_chance and 2 * now.passes >= now.trials else "failed"
        if fell_conclusively:
            return "broken"
        if before.passed:
            return "regressed"
        if before.passes and not now.passes:
            return "stopped passing"
        if (
            fail_on == "any"
            and before.passes / (before.trials - before.errors) >= self.min_pass_rate
        ):
            # The baseline failed only for its errors, and those excuse nothing.
            return "failed"
        if self.worse_checks and (fail_on == "any" or not now.passes):
            return "worse"
        return "flaky" if now.passes else "still failing"

    def row_fields(self) -> dict[str, Any]:
        """The fields that every `CaseRow` has."""
        now = self.now
        fields: dict[str, Any] = {
            "id": self.id,
            "status": self.status,
            "tags": self.tags,
            "known_failure": self.known_failure,
        }
        if now.failures or not now.trials:
            names = [n.name for n in (now.named or {}).values() if n.passes < (n.trials or 1)]
            fields |= {"failure_kinds": now.kinds(), "failed_checks": names or None}
            fields["worse_checks"] = self.worse_checks if self.status in WORSE else None
        if self.regraded or self.is_unchanged or self.is_new:
            marks = {
                "relabelled": self.regraded,
                "unchanged": self.is_unchanged,
                "new": self.is_new,
            }
            fields |= {name: True for name, is_so in marks.items() if is_so}
        return fields

    def history(self) -> str:
        """As in "passed 5 of 5, now 0 of 5"."""
        now = f"{self.now.passes:,} of {self.now.trials:,}"
        before = self.baseline
        return (
            f"passed {before.passes:,} of {before.trials:,}, now {now}"
            if before
            else f"{now} passed"
        )


def case_pass_rate(tallies: Sequence[Tally]) -> float:
    return sum(tally.passed for tally in tallies) / len(tallies)


def trial_pass_rate(tallies: Sequence[Tally | NamedTally], untried: int) -> float:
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


class Side:
    """The trials of the candidate, or of the baseline, as they are counted."""

    def __init__(self, label: str, ids: Iterable[str]) -> None:
        self.label = label
        self.tallies = {case_id: Tally() for case_id in ids}
        self.unknown_ids: dict[str, None] = {}
        self.called: set[str] = set()
        self.ids_by_warning: dict[str, dict[str, None]] = {}
        # Why the first trace that has lost calls did so.
        self.lost_calls: str | None = None
        self.figures: dict[str, list[float]] = {figure: [] for figure in BUDGETS}

    @property
    def most_trials(self) -> int:
        return max(tally.trials for tally in self.tallies.values())
