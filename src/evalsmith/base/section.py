"""The contract that the result of every section keeps. `suite/verdict.py` decides from it alone."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base.results import (
    Delta,
    Interval,
    Result,
    ResultWarning,
    Score,
    Verdict,
    hidden,
    optional,
    round_difference,
    round_score,
    score_text,
)
from evalsmith.base.shortening import Ids, Shortenable
from evalsmith.base.tags import ScoreName
from evalsmith.text import abridge, printable

Tone = Literal["pass", "fail", "warn"]

EXAMPLES = 3


class Coverage(Result):
    """What a section or a gate compared, out of all that there was."""

    compared: int
    total: int
    unit: str = Field(description="What is counted, in the plural.")

    def __str__(self) -> str:
        return f"{self.compared:,} of {self.total:,} {self.unit}"


class Measurement(NamedTuple):
    value: float
    coverage: Coverage
    interval: Interval | None = None


class Change(Result):
    """One score against the baseline's. `delta` is the candidate minus the baseline."""

    metric: str
    baseline: Score
    candidate: Score
    delta: Delta
    max_drop: float | None = optional("The largest fall that passes, if this score is gated.")

    def gate(self, coverage: Coverage, added: int) -> "Gate":
        """Its drop limit, which must have been able to fail. `added` rows can have no baseline."""
        drop, limit, unearned = 0 - round_difference(self.delta.mean), self.max_drop or 0, None
        if drop <= limit and 2 * coverage.compared < coverage.total - added:
            unearned = f"the baseline has only {coverage}"
        elif drop <= limit and round_score(self.baseline) <= limit:
            unearned = f"the baseline scores only {score_text(self.baseline)}"
        return Gate(
            metric=f"{self.metric} drop",
            kind="maxDrop",
            threshold=limit,
            actual=drop,
            passed=drop <= limit and not unearned,
            coverage=coverage,
            unearned=unearned,
        )

    def urgency(self) -> tuple[bool, bool, float]:
        """Failed limits come first, then those that held, then the rest by how far they fell."""
        limit = self.max_drop
        could_pass = limit is None or -self.delta.mean <= limit < self.baseline
        return could_pass, limit is None, self.delta.mean


class Gate(Result):
    """A minimum on a score or, with `kind` maxDrop, a maximum on its fall from the baseline."""

    metric: str
    section: str = Field("", description="The key of the section that has the score.")
    kind: Literal["maxDrop"] | None = optional()
    threshold: float
    actual: float | None = Field(description="As reported; null if the run has no such score.")
    passed: bool
    coverage: Coverage | None = optional()
    interval: Interval | None = optional("Of the score that a minimum is on.")
    unearned: str | None = optional("Why the gate fails although `actual` is within its limit.")

    @property
    def score_name(self) -> str:
        """The score that it watches: `ndcg@10` for the gate `ndcg@10 drop`."""
        return self.metric.removesuffix(" drop") if self.kind else self.metric

    def failure(self) -> str:
        if self.unearned:
            return f"{self.metric} proves nothing: {self.unearned}"
        if self.kind == "maxDrop":
            return f"{self.score_name} fell by {self.actual:.4f}, more than {self.threshold:.10g}"
        return f"{self.metric} is {self.actual:.4f}, below {self.threshold:.10g}"


class Example(Result):
    id: str
    detail: str


class Finding(Result):
    """One cause of failure, and whether it is real. That explains it, and never excuses it."""

    title: str = ""
    section: str = Field("", description="The key of the section that it is about.")
    cause: str = Field("gate", description="`gate`, `unchecked`, or the status of its rows.")
    gate: str | None = optional()
    label: str = Field(description="Is it real? The answer in a few words.")
    tone: Tone | None = optional()
    explanation: str
    examples_title: str | None = optional()
    examples: list[Example] = Field(default_factory=list)

    def __str__(self) -> str:
        rows = (f"{example.id}: {example.detail}" for example in self.examples)
        return "\n  ".join(map(printable, [self.title, f"{self.label}. {self.explanation}", *rows]))


def examples(rows: Iterable[tuple[str, str]]) -> list[Example]:
    """The first few ids, each with what is wrong."""
    first = zip(range(EXAMPLES), rows, strict=False)
    return [Example(id=name, detail=abridge(detail, 200)) for _, (name, detail) in first]


class Row(NamedTuple):
    """One thing that was checked. It fails the run if a finding has one of its `causes`."""

    name: str
    problem: str | None
    causes: Collection[str]
    cells: Mapping[str, Any]


class Reread:
    """Reads a section's sources again, for the few rows whose texts are shown."""

    def __init__(self, read: Callable[..., Mapping[str, Result]], *sources: object) -> None:
        self.read, self.sources = read, sources

    def __eq__(self, other: object) -> bool:
        """Results are equal by what they say, wherever their data was."""
        return isinstance(other, Reread)

    def __deepcopy__(self, _seen: object) -> Self:
        return self


class Section(Verdict, Shortenable):
    """The answer to one question. A subclass that lacks a part cannot be built."""

    passed: bool | None = optional("The verdict when no minimum is set; absent if there is none.")
    warnings: list[ResultWarning] = Field(default_factory=list)
    added: int | None = optional("With `against`: how many of its queries are new.")
    ignored_keys: Annotated[list[str] | None, Ids()] = optional("Keys of cases that check nothing.")
    reread: SkipJsonSchema[Any] = hidden()

    @abstractmethod
    def coverage(self) -> Coverage:
        """What was compared. A section that compared nothing does not pass."""

    @abstractmethod
    def measure(self, name: ScoreName) -> Measurement | None:
        """The score that a gate names, or None if this result does not have it."""

    @abstractmethod
    def failures(self, gated: bool) -> list[Finding] | None:
        """Why it fails the run by itself, or None if only gates can fail it.

        `gated` says that a minimum on the whole section decides how many failures are too many.
        """

    @abstractmethod
    def rows(self) -> Iterable[Row]:
        """Each step or case that has a verdict of its own."""

    def is_decided_by(self, metric: str) -> bool:
        """Whether this score counts all of its failures, so that a minimum on it excuses them."""
        return True

    def drops(self) -> Iterable[tuple[Change, Coverage]]:
        """The changes that have a drop limit, and what each compared."""
        return ()

    def drop_gates(self) -> list[Gate]:
        return [change.gate(coverage, self.added or 0) for change, coverage in self.drops()]

    def explain(self, gate: Gate) -> Finding:
        """Whether the failure of one of its gates is real, and the rows behind it."""
        return Finding(label="Measured", explanation=f"It was measured on {gate.coverage}.")

    def details(self, ids: Collection[str]) -> Mapping[str, Any]:
        """The texts behind those of `ids` that it has. A result that was saved has none."""
        reread = self.reread
        return reread.read(self, ids, *reread.sources) if isinstance(reread, Reread) else {}

    def can_fail_when_gated(self) -> bool:
        """Whether anything is still checked once a gate has taken over."""
        return False

    def why_passed(self) -> list[str]:
        """What held, owning up to any failures that were tolerated."""
        return []

    def contradictions(self) -> Iterable[str]:
        """Where a result that came back from a caller is kinder than its own rows."""
        return ()

    def why_not_passed(self) -> list[object]:
        if self.passed:
            return []
        causes = [
            *(
                f"{gate.failure()}{self.explain(gate)}"
                for gate in self.drop_gates()
                if not gate.passed
            ),
            *(self.failures(gated=False) or ()),
            *(warning.message for warning in self.warnings if warning.blocking),
        ]
        no_gate = "No gate is set, so there is no verdict. Give `max_drop`, or use generate_report."
        return causes or [no_gate if self.passed is None else f"It compared {self.coverage()}."]

    def set_verdict(self, passed: bool | None) -> None:
        self.passed = passed


def out_of_range(scores: Iterable[float]) -> list[str]:
    return [] if all(0 <= s <= 1 + 1e-9 for s in scores) else ["a score is not between 0 and 1"]
