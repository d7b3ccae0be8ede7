"""The result of scoring a run."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from evalsmith.base import Result, Score, hidden, optional
from evalsmith.base.results import (
    Difference,
    Interval,
    PValue,
    difference_text,
    interval_text,
    p_text,
    score_text,
)
from evalsmith.base.section import (
    EXAMPLES,
    Change,
    Coverage,
    Finding,
    Gate,
    Measurement,
    Row,
    Section,
    examples,
    out_of_range,
)
from evalsmith.base.shortening import WHOLE_ONLY, Rows, Summaries
from evalsmith.base.tags import ScoreName, split_tag
from evalsmith.compare.score_table import Bootstrap, QueryTable, main_metrics
from evalsmith.retrieval.detail_models import QuoteProblem
from evalsmith.retrieval.metric_names import USUAL_METRICS
from evalsmith.text import count

TAG_HOLDER = "scored query in `retrieval.queries`"

_CHARACTERS = "With evidence labels: the mean characters retrieved, by cut-off."
# A bootstrap interval from fewer queries is too narrow to call a shortfall clear.
_ENOUGH_QUERIES = 30
_FAR_MORE_TEXT = 1.5


class Slice(Result):
    tag: str
    queries: int
    metrics: Annotated[dict[str, Score], main_metrics(0.25)]
    rows: Annotated[SkipJsonSchema[list[int] | None], WHOLE_ONLY] = optional(
        "Its queries' positions in `perQuery`."
    )


class MovedDocument(Result):
    doc_id: str = Field(description="With evidence labels, the start of the quote.")
    is_quote: bool | None = optional()
    grade: float
    before: int | None = Field(description="Its rank in the baseline; null if not retrieved.")
    after: int | None = Field(description="Its rank in the run; null if not retrieved.")


class QueryChange(Result):
    query_id: str
    text: str | None = optional()
    baseline: Score
    candidate: Score
    delta: Difference
    moved: list[MovedDocument] = Field(description="Moves across the cut-off come first.")
    more_moved: int | None = optional("How many more moved.")


class MetricChange(Change):
    queries: int | None = optional("The scored queries that the baseline has; others are left out.")
    p_value: PValue
    conclusive: bool
    wins: int
    ties: int
    losses: int
    worst_queries: Annotated[list[QueryChange], Rows(share=0.26, of_worst_only=True)]

    def finding(self) -> Finding:
        return Finding(
            label="Real drop" if self.conclusive else "May be chance",
            tone="fail" if self.conclusive else "warn",
            explanation=f"Against the baseline, {count(self.losses, 'query', 'queries')} fell and "
            f"{self.wins:,} rose; interval {interval_text(self.delta)}, {p_text(self.p_value)}.",
            examples_title="Largest falls",
            examples=examples((q.query_id, difference_text(q.delta)) for q in self.worst_queries),
        )


class KnownFailure(Result):
    query_id: str
    reason: str


class SlowQuery(Result):
    query_id: str
    seconds: float | None = Field(description="Null if the run does not say.")

    def problem(self) -> str:
        return "its time is not recorded" if self.seconds is None else f"took {self.seconds:.3g} s"


class RetrievalResult(Section):
    queries: int = Field(description="How many queries were scored.")
    skipped_queries: Annotated[list[str], Rows()] = Field(
        description="Queries with no relevant document."
    )
    missing_from_run: Annotated[list[str], Rows()] = Field(
        description="Judged queries that the run lacks; score 0."
    )
    failed_queries: Annotated[list[str] | None, Rows()] = optional(
        "Those whose retrieval gave an error; score 0."
    )
    known_failures: Annotated[list[KnownFailure] | None, Rows()] = optional(
        "Left out of minimum gates."
    )
    outdated_quotes: Annotated[list[QuoteProblem] | None, Rows()] = optional(
        "Quotes that `corpus` lacks. Their queries are left out of all gates."
    )
    relabelled_queries: Annotated[list[str] | None, Rows()] = optional(
        "Those that lost a label or changed id. Main scores the better of its labels and today's."
    )
    max_seconds: float | None = optional()
    slow_queries: Annotated[list[SlowQuery] | None, Rows()] = optional("Over `maxSeconds`.")
    metrics: Annotated[dict[str, Score], main_metrics(32)]
    characters: dict[str, float] | None = optional(_CHARACTERS)
    baseline_characters: dict[str, float] | None = optional("The same for the baseline.")
    intervals: Annotated[dict[str, Interval] | None, main_metrics(0.25)] = optional(
        "The interval of each metric's mean."
    )
    bootstrap: Bootstrap | None = optional("The settings behind `intervals`.")
    per_query: Annotated[QueryTable, Rows()]
    # The baseline's scores in the same rows, with NaN for a query that it lacks.
    baseline_per_query: Annotated[SkipJsonSchema[QueryTable | None], WHOLE_ONLY] = hidden()
    slices: Annotated[list[Slice] | None, Summaries(lambda s: sum(s.metrics.values()), 0.25)] = (
        optional("Means over the queries of each tag.")
    )
    change: Annotated[list[MetricChange] | None, Summaries(Change.urgency, 0.1)] = optional(
        "The run against the baseline, per metric."
    )

    def interval_label(self, queries: int | None = None) -> str:
        settings = self.bootstrap or Bootstrap()
        method = "bootstrap" if settings.resamples(queries or self.queries) else "normal"
        return f"{settings.level} {method} interval"

    def coverage(self) -> Coverage:
        skipped = self.total("skippedQueries")
        shared = max((c.queries or self.queries for c in self.change or ()), default=self.queries)
        return Coverage(compared=shared, total=self.queries + skipped, unit="queries")

    def _scope(self, name: ScoreName) -> "RetrievalResult | Slice":
        slices = {piece.tag: piece for piece in self.slices or ()}
        return self if name.tag is None else name.pick(slices, TAG_HOLDER)

    def queries_of(self, name: ScoreName) -> QueryTable | None:
        """The queries that a minimum is on, if they are known."""
        scope, table = self._scope(name), self.per_query
        if name.metric not in table.scores:
            return None
        if isinstance(scope, Slice):
            if not scope.rows:
                return None
            table = table.take(scope.rows)
        if excused := {row.query_id for row in self._excused()}:
            return table.take([at for at, query in enumerate(table.ids) if query not in excused])
        return table

    def _excused(self) -> list[KnownFailure | QuoteProblem]:
        return [*(self.known_failures or ()), *(self.outdated_quotes or ())]

    def measure(self, name: ScoreName) -> Measurement | None:
        scope = self._scope(name)
        if name.metric not in scope.metrics:
            return None
        value, size = scope.metrics[name.metric], scope.queries
        intervals = self.intervals if name.tag is None else None
        table = None if self.left_out("perQuery") else self.queries_of(name)
        if table is not None and len(table) < size:
            size, intervals = len(table), None
            value = float(table.scores[name.metric].mean()) if size else value
        if table is not None and not intervals:
            intervals = table.intervals([name.metric], self.bootstrap or Bootstrap())
        coverage = Coverage(compared=size, total=scope.queries, unit="queries")
        return Measurement(value, coverage, (intervals or {}).get(name.metric))

    def under_own_labels(self, query: str) -> dict[str, float] | None:
        """Main's scores on a query that has lost a label since."""
        table = self.baseline_per_query
        if table is None or query not in (self.relabelled_queries or ()) or query not in table.ids:
            return None
        at = table.ids.index(query)
        return {name: float(column[at]) for name, column in table.scores.items()}

    def drops(self) -> Iterator[tuple[Change, Coverage]]:
        for change in self.change or ():
            if change.max_drop is not None:
                name = split_tag(change.metric)
                is_known = name.tag is None or not self.left_out("slices")
                total = self._scope(name).queries if is_known else change.queries or 0
                yield (
                    change,
                    Coverage(compared=change.queries or total, total=total, unit="queries"),
                )

    def failures(self, gated: bool) -> list[Finding] | None:
        if self.max_seconds is None:
            return None
        if not self.slow_queries:
            return []
        slow = count(self.total("slowQueries"), "query", "queries")
        finding = Finding(
            title=f"{slow} over the budget of {self.max_seconds:.10g} s",
            cause="over budget",
            label="Over budget",
            tone="fail",
            explanation="Each time is one measurement, taken when the run was recorded.",
            examples_title="Slowest",
            examples=examples((query.query_id, query.problem()) for query in self.slow_queries),
        )
        return [finding]

    def rows(self) -> Iterable[Row]:
        return ()

    def why_passed(self) -> list[str]:
        held = [f"every query within {self.max_seconds:.10g} s"] if self.max_seconds else []
        if self.known_failures:
            held.append(f"{count(self.total('knownFailures'), 'known failure')} among the queries")
        return held

    def explain(self, gate: Gate) -> Finding:
        finding = self._explain(gate)
        metric = split_tag(gate.score_name).metric
        finding.explanation += text_gap(
            metric, "The run", self.characters, "the baseline", self.baseline_characters
        )
        return finding

    def _explain(self, gate: Gate) -> Finding:
        """A real fall from the baseline says more than the distance from a minimum does."""
        name = split_tag(gate.score_name)
        change = next((c for c in self.change or () if c.metric == gate.score_name), None)
        if change and (gate.kind or (change.conclusive and change.delta.mean < 0)):
            return change.finding()
        size = gate.coverage.compared if gate.coverage else self._scope(name).queries
        finding = _shortfall(gate, size, self.interval_label(size))
        if table := self.queries_of(name):
            lowest = [table[at] for at in table.worst(EXAMPLES, name.metric)]
            scores = [(query.query_id, query.metrics[name.metric]) for query in lowest]
            finding.examples_title = "Lowest scores"
            finding.examples = examples((q, score_text(s)) for q, s in scores if s < gate.threshold)
        return finding

    def metric_rank(self) -> Callable[[str], int]:
        """Which metrics a short result keeps: the gated, those asked for, and then the usual."""
        names = list(self.metrics)
        gated = [split_tag(c.metric).metric for c in self.change or () if c.max_drop is not None]
        asked = names[names.index("mrr") + 1 :] if "mrr" in names else []
        usual = [f"{family}@{cutoff}" for family, cutoff in USUAL_METRICS]
        ranks = {name: at for at, name in enumerate(dict.fromkeys([*gated, *asked, *usual, "mrr"]))}
        return lambda name: ranks.get(name, len(ranks))

    def contradictions(self) -> Iterator[str]:
        scopes: list[RetrievalResult | Slice] = [self, *(self.slices or ())]
        yield from out_of_range(score for scope in scopes for score in scope.metrics.values())
        rows = (row for piece in self.slices or () for row in piece.rows or ())
        if not all(0 <= row < len(self.per_query) for row in rows):
            yield "a slice has a query that `perQuery` lacks"


def text_gap(
    metric: str,
    loser: str,
    losers_characters: dict[str, float] | None,
    winner: str,
    winners_characters: dict[str, float] | None,
) -> str:
    """A sentence to add, if the side that lost on `metric` simply had far less text to win with."""
    cutoff = metric.partition("@")[2]
    less, more = ((each or {}).get(cutoff, 0) for each in (losers_characters, winners_characters))
    if not cutoff.isdecimal() or not 0 < _FAR_MORE_TEXT * less <= more:
        return ""
    return (
        f" {loser} has {less:,.0f} characters in its top {cutoff}, and {winner} has {more:,.0f}. "
        "A size such as evidence_recall@4000c gives both the same."
    )


def _shortfall(gate: Gate, size: int, interval_label: str) -> Finding:
    queries = count(size, "query", "queries")
    if gate.interval is None:
        return Finding(
            label="Measured", explanation=f"The mean of {queries}; no interval is known."
        )
    ends = f"[{score_text(gate.interval.low)}, {score_text(gate.interval.high)}]"
    span = f"On {queries}, the {interval_label} {ends}"
    if gate.interval.high >= gate.threshold:
        return Finding(label="Within noise", tone="warn", explanation=f"{span} includes the gate.")
    label = "Likely real" if size < _ENOUGH_QUERIES else "Clearly below"
    return Finding(label=label, tone="fail", explanation=f"{span} is below the gate.")
