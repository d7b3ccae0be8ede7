"""Single queries in detail, and what is amiss with labels: unjudged documents and lost quotes."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from evalsmith.base import Result, Score, optional
from evalsmith.base.results import Verdict
from evalsmith.base.shortening import Rows
from evalsmith.text import printable, quote


class Expected(Result):
    """A relevant document with its grade, or a quote of evidence."""

    doc_id: str | None = optional()
    grade: float | None = optional()
    quote: str | None = optional()
    or_quotes: list[str] | None = optional("Other quotes that would do as well.")
    weight: float = Field(description="Its share of the query's recall.")


class Outcome(Result):
    """How one run did on one thing that was expected."""

    rank: int | None = Field(description="Where it was found, a quote nearly whole; or null.")
    missed: bool = Field(description="It is not in the top `depth`.")
    share: Score | None = optional("The share of a quote that the top `depth` hold.")
    pieces: list[tuple[int, float]] | None = optional(
        "Each rank that adds to a quote, however far down, and the share that it adds."
    )


class AtCutoff(Result):
    """What one cut-off takes in. Recall is the sum of each credit times its item's weight."""

    last_rank: int = Field(description="The last rank that counts; 0 if none does.")
    last_length: int | None = optional("How many characters of that hit count, if it is cut.")
    credits: list[float] = Field(description="How much of each item of `expected` it holds.")


class Hit(Result):
    rank: int
    doc_id: str | None = optional()
    grade: float | None = optional("Absent if the document is unjudged.")
    relevant: bool = Field(description="Its grade reaches `minGrade`, or it holds evidence.")
    text: str | None = optional("Absent if the run did not save it.")
    evidence: list[tuple[int, int]] | None = optional(
        "The ranges of `text` that hold evidence, in order and apart, in code points."
    )


class RunDetail(Result):
    name: str = Field(description="`run`, `baseline`, or a config's name.")
    metrics: dict[str, Score] = Field(description="This query's scores.")
    retrieved: int = Field(description="How many hits were saved.")
    error: str | None = optional("Why retrieval failed.")
    outcomes: list[Outcome] = Field(description="One for each item of `expected`.")
    at: dict[str, AtCutoff] = Field(description='By cut-off, as in "5"; "" is the whole list.')
    own_label_metrics: dict[str, Score] | None = optional(
        "Where main scores better under its own labels: those scores, which the change uses."
    )
    hits: list[Hit]


class QueryDetail(Result):
    query_id: str
    text: str | None = optional()
    tags: list[str]
    depth: int = Field(description="How many top hits are shown.")
    expected: list[Expected] = Field(description="Those on which the runs differ come first.")
    more_expected: int = Field(description="How many more are left out.")
    runs: list[RunDetail]


class Retrieved(NamedTuple):
    """A query's hits in order. `found` says if its evidence is among them; None if it has none."""

    hits: list[Hit]
    found: bool | None


class UnjudgedDocument(NamedTuple):
    query_id: str
    doc_id: str
    text: str
    best_rank: int
    runs: list[str]
    passage: str


class Nearest(Result):
    doc: str
    text: str
    similarity: Score


class QuoteProblem(Result):
    query_id: str
    problem: Literal["missing", "common"]
    quote: str
    doc: str | None = optional("The document that the label names.")
    places: int = Field(description="How often it is in the documents.")
    nearest: Nearest | None = optional("The text that is most like a missing quote.")


class LabelCheck(Verdict):
    passed: bool
    summary: str
    queries: int
    quotes: int
    documents: int
    missing: int = Field(description="How many quotes are not in the documents.")
    common: int = Field(description="How many are in too many places to mean anything.")
    problems: Annotated[list[QuoteProblem], Rows(lambda row: row.problem != "missing")]
    unread_files: Annotated[list[str], Rows()] = Field(
        description="Files of the folder that are not text."
    )

    def why_not_passed(self) -> list[str]:
        rows = (f"{p.query_id}: {p.problem}: {quote(p.quote, 120)}" for p in self.problems[:20])
        return [] if self.passed else [self.summary, *map(printable, rows)]
