"""The result of checking quoted evidence against the documents."""

from typing import Annotated, Literal

from pydantic import Field

from evalsmith.base import Result, Score, optional
from evalsmith.base.results import Verdict
from evalsmith.base.shortening import Rows
from evalsmith.text import printable, quote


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
