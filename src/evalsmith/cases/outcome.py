"""How a case's trials went, and what that means against the baseline's."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from evalsmith.cases.case import FailOn
from evalsmith.stats.trials import Counts

# What happened to a case, most urgent first.
Status = Literal[
    "forbidden",
    "broken",
    "regressed",
    "stopped passing",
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
WORSE: tuple[Status, ...] = ("broken", "regressed", "stopped passing")


@dataclass(slots=True)
class Tally:
    """One case's trials on one side."""

    trials: int = 0
    passes: int = 0
    # Failed trials that say nothing of the system: the request failed, or the log is not whole.
    errors: int = 0
    # Failed trials with neither a call nor an answer.
    blanks: int = 0
    forbidden: bool = False
    passed: bool = False
    # How many trials failed for each reason.
    reasons: dict[str, int] = field(default_factory=dict)

    def add(self, failures: list[str], *, error: bool = False, blank: bool = False) -> None:
        self.trials += 1
        if not failures:
            self.passes += 1
            return
        self.errors += error
        self.blanks += blank and not error
        for reason in dict.fromkeys(failures):
            self.reasons[reason] = self.reasons.get(reason, 0) + 1

    @property
    def is_mixed(self) -> bool:
        return 0 < self.passes < self.trials


@dataclass(slots=True)
class Outcome:
    """One case on both sides. `before` is None in a run without a baseline."""

    id: str
    now: Tally
    before: Tally | None
    tags: list[str] | None = None
    known_failure: str | None = None
    min_pass_rate: float = 1
    status: Status = "passed"

    @property
    def baseline(self) -> Tally | None:
        """The baseline's trials, if any of them gave a result."""
        return self.before if self.before and self.before.trials > self.before.errors else None

    def counts(self) -> Counts | None:
        """None without a baseline result. A case that was not tried fails as often as before."""
        before, now = self.baseline, self.now
        if before is None:
            return None
        return Counts(before.passes, before.trials, now.passes, now.trials or before.trials)

    @property
    def fell(self) -> bool:
        before, now = self.baseline, self.now
        return bool(before and now.passes / (now.trials or 1) < before.passes / before.trials)

    def classify(self, fail_on: FailOn, *, fell_conclusively: bool = False) -> Status:
        before, now = self.baseline, self.now
        if now.forbidden:
            return "forbidden"
        if self.known_failure:
            return "fixed" if now.passed else "known failure"
        if now.passed:
            return "improved" if before and not before.passed else "passed"
        if before is None:
            return "failed"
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
        return "flaky" if now.passes else "still failing"

    def history(self) -> str:
        """As in "passed 5 of 5, now 0 of 5"."""
        now = f"{self.now.passes:,} of {self.now.trials:,}"
        before = self.baseline
        return (
            f"passed {before.passes:,} of {before.trials:,}, now {now}"
            if before
            else f"{now} passed"
        )
