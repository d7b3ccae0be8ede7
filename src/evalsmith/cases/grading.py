"""Grade a trial: one grade for each check, expected call, rule and budget of its case."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Self

import msgspec

from evalsmith.calls.alignment import Alignment, broken_rules
from evalsmith.calls.expected import ExpectedCall
from evalsmith.calls.fits import CallTrial, mark_errors, prefetch_arguments
from evalsmith.calls.results import Fault
from evalsmith.cases.case import AgentCase, Case, read_cases
from evalsmith.cases.options import BUDGETS, AgentRules, CaseOptions, TrialRules, figure_text
from evalsmith.cases.outcome import NO_OUTPUT, Grade
from evalsmith.checks.check import Answer, Check, prefetch
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.text import clip, printable
from evalsmith.traces.trace import Trace


class Rubric(msgspec.Struct, gc=False):
    """All that a case's trials are held to: its own rules, over those of its set."""

    case: Case
    checks: Sequence[Check]
    budgets: dict[str, float] | None
    # The file of cases, to name in an error.
    label: str
    # These two are None for a prompt.
    rules: AgentRules | None = None
    expected: list[ExpectedCall] | None = None

    @classmethod
    def of(cls, case: Case, shared: TrialRules | None, label: str) -> Self:
        rules = case if shared is None else shared.under(case)
        rubric = cls(case, rules.checks, rules.budgets() or None, label)
        if isinstance(case, AgentCase) and isinstance(rules, AgentRules):
            rubric.rules = rules.with_free_calls() if case.expected is None else rules
            rubric.expected = case.expected
        return rubric

    @property
    def where(self) -> str:
        return f'{self.label}: case "{printable(clip(self.case.id))}"'


class _Marking:
    """A text and its checks. Trials of a case that gave the same answer share one."""

    __slots__ = ("answer", "checks", "grades", "prefix")

    def __init__(self, answer: Answer, checks: Sequence[Check], prefix: str) -> None:
        self.answer, self.checks, self.prefix = answer, checks, prefix
        self.grades: list[Grade] = []

    def mark(self) -> None:
        for at, check in enumerate(self.checks):
            passed, reason, score = check.mark(self.answer)
            key, name = check_key(at), check.name
            if passed:
                self.grades.append(Grade(key, True, score, name=name))
            else:
                reason = self.prefix + reason
                self.grades.append(Grade(key, False, score, reason, "wrong_answer", name))


class Trial:
    """One attempt at a case. `grade` fills in the rest."""

    __slots__ = ("alignment", "grades", "marking", "rubric", "trace")

    def __init__(self, rubric: Rubric, trace: Trace) -> None:
        self.rubric, self.trace = rubric, trace
        self.grades: list[Grade] = []
        self.marking: _Marking | None = None
        self.alignment: Alignment | None = None

    @property
    def case_id(self) -> str:
        return self.rubric.case.id

    @property
    def has_crashed(self) -> bool:
        """A prompt's trial needs only its answer."""
        return bool(self.trace.error) if self.rubric.rules else self.trace.answer is None

    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.grades)

    def faults(self) -> list[Fault]:
        return [
            Fault(kind=g.kind, index=g.call, tool=g.tool, step=g.step, message=g.reason)
            for g in self.grades
            if g.reason and g.kind
        ]


MoreGrades = Callable[[Trial], Iterable[Grade]]


class CaseSet(NamedTuple):
    """Cases, and the options of their set. They are read when needed, so a result holds none."""

    read: Callable[[], dict[str, Case]]
    options: CaseOptions
    label: str
    more_grades: MoreGrades | None = None

    @classmethod
    def from_file(cls, source: Source, shape: type[Case], options: CaseOptions) -> Self:
        return cls(partial(read_cases, source, shape), options, source.label)

    def rubrics(self) -> dict[str, Rubric]:
        options = self.options
        has_rules = isinstance(options, AgentRules) or options.checks or options.budgets()
        shared = options if has_rules else None
        rubrics = {i: Rubric.of(case, shared, self.label) for i, case in self.read().items()}
        for rubric in rubrics.values():
            if not (rubric.checks or rubric.budgets or rubric.rules or self.more_grades):
                raise InputError(f"{rubric.where} has no `checks`, and so cannot fail. Add one.")
        return rubrics


def grade(trials: Sequence[Trial], more_grades: MoreGrades | None = None) -> None:
    """Trials are graded in batches, because their regexes are far quicker to run together."""
    _align([(trial, rules) for trial in trials if (rules := trial.rubric.rules) is not None])
    _mark(trials)
    for trial in trials:
        has_more = trial.alignment or trial.rubric.budgets
        trial.grades = [
            *(trial.marking.grades if trial.marking and not has_more else _grades(trial))
        ]
        if more_grades:
            trial.grades += more_grades(trial)


def _align(trials: list[tuple[Trial, AgentRules]]) -> None:
    mark_errors((t.trace, r.error_pattern, t.rubric.where) for t, r in trials if r.error_pattern)
    ready = [CallTrial(t.trace, t.rubric.expected, rules, t.rubric.where) for t, rules in trials]
    prefetch_arguments((each.fits, each.where) for each in ready if not each.is_plain)
    for (trial, _), calls in zip(trials, ready, strict=True):
        trial.alignment = Alignment(calls)


def _mark(trials: Sequence[Trial]) -> None:
    markings: dict[object, _Marking] = {}
    for trial in trials:
        rubric, trace = trial.rubric, trial.trace
        if not (checks := rubric.checks) or trace.answer is None or trial.has_crashed:
            continue
        key: object = id(rubric), trace.answer
        if trace.whole is not None or (key in markings and any(c.reads_trial for c in checks)):
            key = trial
        if key not in markings:
            answer = Answer.of(trace, checks, rubric.where, rubric.case)
            markings[key] = _Marking(answer, checks, "the answer: " if rubric.rules else "")
        trial.marking = markings[key]
    prefetch((marking.answer, marking.checks) for marking in markings.values())
    for marking in markings.values():
        marking.mark()


def _grades(trial: Trial) -> Iterator[Grade]:
    """A trial that crashed fails for that, and for the rules that it broke until then."""
    rubric, trace, alignment = trial.rubric, trial.trace, trial.alignment
    rules = _rule_grades(alignment.trial) if alignment and alignment.rules.limits_calls else []
    if trial.has_crashed:
        yield _crash(trace) if alignment else NO_OUTPUT
        yield from rules
        yield from _unchecked(rubric.checks)
        return
    faults = alignment.faults() if alignment else []
    if alignment:
        by_step = {fault.step: fault for fault in faults}
        for at in alignment.trial.step_indices:
            passing = _passing_step(at)
            yield _failed(passing.check, by_step[at]) if at in by_step else passing
    yield from rules
    if trial.marking:
        yield from trial.marking.grades
    elif rubric.checks:
        reason = "`checks` is set, but the trace has no final answer"
        yield Grade("answer", False, None, reason, "not_recorded")
        yield from _unchecked(rubric.checks)
    for figure, limit in rubric.budgets.items() if rubric.budgets else ():
        yield _budget_grade(figure, getattr(trace, figure), limit)
    for fault in faults:
        # A forbidden call is not also an extra one.
        if fault.step is None and not any(g.call == fault.index and g.is_ban for g in rules):
            yield _failed("extraCalls", fault)


@lru_cache(maxsize=256)
def check_key(index: int) -> str:
    return f"check {index + 1}"


@lru_cache(maxsize=256)
def _passing_step(index: int) -> Grade:
    return Grade(f"step {index + 1}", True, step=index)


def _failed(key: str, fault: Fault) -> Grade:
    place = fault.tool, fault.index, fault.step
    return Grade(key, False, None, fault.message, fault.kind, None, *place)


def _crash(trace: Trace) -> Grade:
    reason = (trace.error or "").removesuffix(".")
    return Grade("run", False, None, reason, "crashed" if trace.calls else "no_trace")


def _unchecked(checks: Sequence[Check]) -> Iterator[Grade]:
    """Without an answer no check passes, though none has a reason of its own."""
    return (Grade(check_key(at), False, name=check.name) for at, check in enumerate(checks))


def _rule_grades(calls: CallTrial) -> list[Grade]:
    grades = []
    for rule, faults in broken_rules(calls):
        grades += [_failed(rule, fault) for fault in faults] or [Grade(rule, True)]
    return grades


def _budget_grade(figure: str, used: float | None, limit: float) -> Grade:
    budget = BUDGETS[figure]
    if used is None:
        reason = f"{budget} is set, but no figure for {figure} was recorded"
        return Grade(budget, False, None, reason, "not_recorded")
    # Costs are sums of small fractions, whose rounding errors are not an overrun.
    if used <= limit * (1 + 1e-12):
        return Grade(budget, True)
    reason = f"{figure} came to {figure_text(used)}, and {budget} is {figure_text(limit)}"
    return Grade(budget, False, None, reason, "over_budget")
