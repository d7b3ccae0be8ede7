"""A whole run: its sections, gates and verdict."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from evalsmith.answers.results import AnswersResult
from evalsmith.base import Result, ResultWarning, optional
from evalsmith.base.inputs import fields_of_type
from evalsmith.base.results import Verdict
from evalsmith.base.section import Coverage, Finding, Gate, Section
from evalsmith.base.shortening import Rows, Summaries, shorten
from evalsmith.cases.agents import AgentCasesResult
from evalsmith.cases.prompts import RegressionResult
from evalsmith.cases.single_trace import ToolCallResult
from evalsmith.compare.results import ComparisonResult
from evalsmith.errors import InputError
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.suite.agreement import Agreement
from evalsmith.text import camel_case, quote, sample
from evalsmith.version import __version__

FORMAT_VERSION = "0.3"


class Removal(Result):
    """One way in which the suite asks less than it did. It never changes the verdict."""

    section: str = Field(description="The section's key in the suite file, or `suite`.")
    what: str
    noun: str = Field("rule", description="What is counted: a case, a gate, a rule and so on.")
    ids: Annotated[list[str], Rows()] = Field(
        [], description="The cases or queries, if it is about any."
    )
    count: int | None = optional("How many ids there are in all.")

    def __str__(self) -> str:
        if not self.ids:
            return f"{self.section}: {self.what}"
        shown = self.ids[:5]
        rest = (self.count or 0) - len(shown)
        more = f" and {rest:,} more" if rest > 0 else ""
        return f"{self.section}: {self.what}: {sample(shown, 5)}{more}"


class Against(Result):
    revision: str
    commit: str = Field(description="The merge base, which the baselines come from.")
    baselines: dict[str, Literal["new", "missing", "identical", "different"]] = Field(
        description="What became of each section's baseline, by its key in the suite file."
    )
    unchecked_limits: list[str] = Field([], description="Drop limits on sections that are new.")
    unmet_limits: dict[str, float] = Field(
        {}, description="Drop limits whose baseline is missing. Each is a failed gate."
    )
    notes: list[str] = Field([], description="What a report says first.")
    removed: Annotated[list[Removal], Summaries(share=0.125)] = Field(
        [], description="What the branch took away."
    )

    def lines(self, most: int) -> list[str]:
        """The removals, as a report lists them."""
        lines, rest = list(map(str, self.removed[:most])), len(self.removed) - most
        return [*lines, f"and {rest:,} more"] if rest > 0 else lines


class SectionVerdict(Result):
    passed: bool | None = Field(description="With its gates; null if nothing could fail it.")
    coverage: Coverage


class Outcome(NamedTuple):
    """One thing that was checked. `note` tells of a problem that does not fail the run."""

    section: str
    name: str
    failure: str | None = None
    note: str | None = None


class SuiteResult(Verdict):
    format_version: str = FORMAT_VERSION
    version: str = Field(__version__, description="The evalsmith that reached this verdict.")
    passed: bool
    name: str
    reasons: Annotated[list[str], Summaries()] = Field(
        [], description="Why it failed, one per cause."
    )
    held: list[str] = Field([], description="Why it passed.")
    caveats: list[str] = Field([], description="What was taken away, accepted or ignored.")
    findings: Annotated[list[Finding], Summaries(lambda f: bool(f.gate), 0.125)] = Field(
        [], description="Each cause of failure, and whether it is real."
    )
    verdicts: dict[str, SectionVerdict] = Field({}, description="Each section's own, by its key.")
    warnings: Annotated[list[ResultWarning], Summaries(lambda w: not w.blocking)] = Field(
        [], description="Every section's warnings, without repeats."
    )
    against: Against | None = optional("The commit that the baselines were taken from.")
    retrieval: RetrievalResult | None = optional()
    answers: AnswersResult | None = optional()
    comparison: ComparisonResult | None = optional()
    tool_calls: ToolCallResult | None = optional()
    agent_cases: AgentCasesResult | None = optional()
    regression: RegressionResult | None = optional()
    graders: Annotated[list[Agreement] | None, Summaries(lambda each: each.passed)] = optional(
        "How far each graded check agrees with its labelled examples."
    )
    gates: Annotated[list[Gate], Summaries(lambda gate: gate.passed)]

    def sections(self) -> dict[str, Section]:
        """The sections that ran, by their keys in JSON."""
        return {camel_case(name): value for name, value in self if isinstance(value, Section)}

    def why_not_passed(self) -> list[Finding]:
        return self.findings

    def details(self, row_id: str) -> dict[str, Any]:
        """The texts behind one query or case, by the key of each section that has it."""
        found = {key: section.details([row_id]) for key, section in self.sections().items()}
        if not any(found.values()):
            raise InputError(
                f"{quote(row_id)} is the id of no scored query and no case in this suite."
            )
        return {key: details[row_id] for key, details in found.items() if details}

    def partly_compared(self) -> list[str]:
        """What the verdict rests on, where that is less than everything."""
        every = [v.coverage for v in self.verdicts.values()] + [g.coverage for g in self.gates]
        return list({c.unit: str(c) for c in every[::-1] if c and c.compared < c.total}.values())

    def outcomes(self) -> Iterator[Outcome]:
        """Every gate, step and case. Some outcome has a failure exactly when the run fails."""
        titles = {finding.gate: finding.title for finding in self.findings}
        for gate in self.gates:
            failure = None if gate.passed else titles.get(gate.metric, "failed")
            yield Outcome("gates", gate.metric, failure)
        unexplained = [finding for finding in self.findings if finding.gate is None]
        for key, section in self.sections().items():
            causes = {finding.cause for finding in unexplained if finding.section == key}
            for row in section.rows():
                if row.problem and (shared := causes.intersection(row.causes)):
                    unexplained = [
                        f for f in unexplained if f.section != key or f.cause not in shared
                    ]
                    yield Outcome(key, row.name, failure=row.problem)
                else:
                    yield Outcome(key, row.name, note=row.problem)
        # No row stands for a gap in the data, and a shortened result may lack the failing one.
        yield from (Outcome(f.section or "gates", f.label, f.title) for f in unexplained)

    def shortened(self, limit: int, size: int | None = None) -> "SuiteResult":
        short, omitted = shorten(self, limit, size)
        # A removal says itself how many ids it has.
        del omitted["against.removed.ids"]
        if omitted:
            counts = ", ".join(f"{rows:,} more {key}" for key, rows in omitted.items())
            message = f"Left out to keep this short: {counts}. The verdict counts them all."
            short.warnings = [ResultWarning(code="shortened", message=message), *short.warnings]
        return short


RESULTS: dict[str, type[Section]] = fields_of_type(SuiteResult, Section)


def key_of(section: Section) -> str:
    return next(key for key, kind in RESULTS.items() if type(section) is kind)
