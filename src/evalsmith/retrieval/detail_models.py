"""One query in detail: what should have been found, and what each run found."""

from typing import NamedTuple

from pydantic import Field

from evalsmith.base import Result, Score, optional


class Expected(Result):
    """A relevant document with its grade, or a quote of evidence."""

    doc_id: str | None = optional()
    grade: float | None = optional()
    quote: str | None = optional()


class Outcome(Result):
    """How one run did on one thing that was expected."""

    rank: int | None = Field(description="Where it was found, a quote nearly whole; or null.")
    missed: bool = Field(description="It is not in the top `depth`.")
    share: Score | None = optional("The share of a quote that the top `depth` hold.")


class Hit(Result):
    rank: int
    doc_id: str | None = optional()
    grade: float | None = optional("Absent if the document is unjudged.")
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
    hits: list[Hit]


class QueryDetail(Result):
    query_id: str
    text: str | None = optional()
    tags: list[str]
    depth: int = Field(description="How many top hits are shown.")
    expected: list[Expected] = Field(description="Those on which the runs differ come first.")
    more_expected: int = Field(description="How many more are left out.")
    runs: list[RunDetail]


class UnjudgedDocument(NamedTuple):
    query_id: str
    doc_id: str
    text: str
    best_rank: int
    runs: list[str]
    passage: str
