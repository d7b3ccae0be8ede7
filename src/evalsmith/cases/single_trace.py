"""One trace against its expected calls: a case with a single trial, shown step by step."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import Field

from evalsmith.base import Result, Score, optional
from evalsmith.base.results import round_score
from evalsmith.base.section import (
    Coverage,
    Finding,
    Gate,
    Measurement,
    Reread,
    Row,
    Section,
    examples,
    out_of_range,
)
from evalsmith.base.shortening import Rows
from evalsmith.base.tags import ScoreName
from evalsmith.calls.alignment import Alignment
from evalsmith.calls.expected import ExpectedCalls
from evalsmith.calls.results import Aligned, Fault, Order, Step, UnexpectedCall, Violation, line_up
from evalsmith.calls.warnings import rule_warnings, trace_warnings
from evalsmith.cases.case import AgentCase, load_list
from evalsmith.cases.grading import Trial, grade
from evalsmith.cases.options import AgentRules
from evalsmith.cases.outcome import Side
from evalsmith.cases.results import Usage
from evalsmith.cases.rubric import Rubric
from evalsmith.files.sources import Source
from evalsmith.text import count

# What `details` calls the only trace of its section.
TRACE_ID = "trace"
_EXTRAS_LAST = Rows(lambda violation: violation.kind == "extra_call")


class ToolCallResult(Section):
    passed: bool
    order: Order
    score: Score = Field(description="Matched over expected calls; 1 if none is expected.")
    precision: Score | None = optional("Matched over checked calls; 1 if none was made.")
    f1: Score | None = optional()
    steps: Annotated[list[Step], Rows(lambda step: step.passed, position="index")]
    unexpected: Annotated[list[UnexpectedCall], Rows()]
    violations: Annotated[list[Violation], _EXTRAS_LAST] = Field(default_factory=list)
    faults: Annotated[list[Fault] | None, _EXTRAS_LAST] = optional(
        "What went wrong, by the best alignment of the calls."
    )
    usage: dict[str, Usage] | None = optional()
    calls: Annotated[list[str], Rows()]
    summary: str

    def step_number(self, position: int) -> int:
        """What people call `steps[position]`: its place in the expected file, from 1."""
        index = self.steps[position].index
        return (position if index is None else index) + 1

    def listed_faults(self) -> list[Fault]:
        """Format 0.1 has no `faults`, so there they are the failed steps and the violations."""
        return self.faults or [
            *(
                Fault(
                    kind=step.kind or "missing_call",
                    tool=step.expected,
                    step=self.step_number(at) - 1,
                    message=f"step {self.step_number(at)}: {'; '.join(step.reasons)}",
                )
                for at, step in enumerate(self.steps)
                if not step.passed
            ),
            *(Fault(**dict(violation)) for violation in self.violations),
        ]

    def alignment(self) -> list[Aligned]:
        allowed = {call.index for call in self.unexpected}
        return line_up(
            self.steps, self.listed_faults(), {*range(len(self.calls)), *allowed}, allowed
        )

    def other_failures(self) -> list[str]:
        """The failures that are on no row of `alignment`."""
        shown = {row.call for row in self.alignment()} - {None}
        return [f.message for f in self.listed_faults() if f.step is None and f.index not in shown]

    def coverage(self) -> Coverage:
        return Coverage(compared=1, total=1, unit="traces")

    def measure(self, name: ScoreName) -> Measurement:
        return Measurement(self.score, self.coverage())

    def failures(self, gated: bool) -> list[Finding]:
        if any(not step.passed for step in self.steps):
            title = "the agent's tool calls do not match the expected ones"
        elif self.violations:
            title = self.violations[0].message.rstrip(".")
        elif not self.passed and not any(warning.blocking for warning in self.warnings):
            title = "extra tool calls"
        else:
            return []
        return [self.explain(None).model_copy(update={"title": title, "cause": "failed"})]

    def explain(self, gate: Gate | None) -> Finding:
        return Finding(
            label="Seen in one trace",
            explanation="The check is exact, but one run cannot say how often it happens.",
            examples=examples((f.kind.replace("_", " "), f.message) for f in self.listed_faults()),
        )

    def rows(self) -> Iterator[Row]:
        for position, step in enumerate(self.steps):
            name, reasons = f"step {self.step_number(position)}", "; ".join(step.reasons)
            status = "passed" if step.passed else step.kind or "failed"
            cells = _cells(name, status, step.expected, step.matched_index, reasons)
            problem = None if step.passed else reasons or "failed"
            yield Row(f"{name}: {step.expected}", problem, ["failed"], cells)
        # A call with wrong arguments is unpaired too, but that is the same fault.
        blamed = {step.nearest_index for step in self.steps if self.order != "strict" and step.kind}
        for broken in self.violations:
            if broken.kind == "extra_call" and broken.index in blamed:
                continue
            name = broken.kind.replace("_", " ")
            name += "" if broken.index is None else f" {broken.index + 1}: {broken.tool}"
            cells = _cells("rule", broken.kind, broken.tool, broken.index, broken.message)
            yield Row(name, broken.message, ["failed"], cells)

    def why_passed(self) -> list[str]:
        return ["tool calls match" if self.steps or not self.calls else "the trace keeps its rules"]

    def contradictions(self) -> Iterator[str]:
        yield from out_of_range([self.score])
        if self.passed and (round_score(self.score) < 1 or self.left_out("violations")):
            yield "`passed` is true, but some call failed"


def _cells(name: str, status: str, tool: str | None, call: int | None, why: str) -> dict[str, Any]:
    return {
        "id": name,
        "status": status.replace("_", " "),
        "passed": status == "passed",
        "tool": tool,
        "call": None if call is None else call + 1,
        "failures": why,
    }


def check_trace(source: Source, expected: Source | None, rules: AgentRules) -> ToolCallResult:
    """Without `expected`, the calls are free and only the rules apply."""
    from evalsmith.cases.summary import count_trial
    from evalsmith.traces.reading import load_trace

    steps = None if expected is None else load_list(expected, "tool").parse(ExpectedCalls)
    case = AgentCase.model_construct(set(), id=TRACE_ID, expected=steps)
    trial = Trial(_TraceRubric.of(case, rules, source.label), load_trace(source))
    grade([trial])
    count_trial(side := Side(source.label, [TRACE_ID]), trial)
    alignment = trial.alignment
    assert alignment
    calls, faults = trial.trace.calls, trial.faults()
    broken = [fault for fault in faults if fault.step is None and fault.kind != "extra_call"]
    required = sum(not step.optional for step in alignment.trial.steps)
    recall = (required - len(alignment.missed)) / required if required else 1.0
    checked = len(alignment.trial.calls)
    precision = len(alignment.pairs) / checked if checked else 1.0
    return ToolCallResult(
        passed=trial.passed,
        order=alignment.rules.order,
        score=recall,
        precision=precision,
        f1=2 * recall * precision / (recall + precision) if recall and precision else 0.0,
        steps=alignment.steps(),
        unexpected=[UnexpectedCall(index=at, tool=calls[at].tool) for at in alignment.unexpected()],
        violations=[Violation(**dict(fault)) for fault in broken + alignment.extras()],
        faults=faults or None,
        calls=[call.tool for call in calls],
        summary=_summary(alignment, required, [fault.kind for fault in faults]),
        warnings=[
            *trace_warnings({} if alignment.is_exact else {"approximate_score": ()}),
            *rule_warnings([(alignment.rules, steps)], side.called),
            *trace_warnings(dict.fromkeys(side.ids_by_warning, ()), side.lost_calls),
        ],
        usage=Usage.of(side.figures),
        reread=Reread(_details, trial),
    )


class _TraceRubric(Rubric):
    @property
    def where(self) -> str:
        return self.label


def _details(result: ToolCallResult, ids: Collection[str], trial: Trial) -> dict[str, Result]:
    from evalsmith.cases.details import case_detail

    status = "passed" if result.passed else "failed"
    return {TRACE_ID: case_detail(trial.rubric, status, [trial])} if TRACE_ID in ids else {}


def _summary(alignment: Alignment, required: int, kinds: list[str]) -> str:
    trial, calls = alignment.trial, alignment.trial.trace.calls
    is_strict = trial.rules.forbids_extras
    parts = [f"{required - len(alignment.missed):,} of {count(required, 'expected call')} matched"]
    if trial.expected is None:
        parts = [f"{count(len(calls), 'call')} made"]
    elif extras := kinds.count("extra_call") if is_strict else len(alignment.unexpected()):
        parts.append(count(extras, "extra call") + ("" if is_strict else " (allowed)"))
    if forbidden := kinds.count("forbidden_tool"):
        parts.append(f"{count(forbidden, 'call')} to a forbidden tool")
    phrases = {
        "too_many_calls": f"{count(len(calls), 'call')} in all, over the limit",
        "too_early": "a call came too early",
        "crashed": "the run crashed",
        "no_trace": "the run gave nothing",
        "wrong_answer": "the answer is wrong",
        "over_budget": "over budget",
        "not_recorded": "the trace lacks what a rule needs",
    }
    parts += [phrase for kind, phrase in phrases.items() if kind in kinds]
    if left_out := len(calls) - len(trial.indices):
        parts.append(f"{count(left_out, 'call')} left out by the rules")
    return "; ".join(parts) + "."
