"""Grade a trial: one grade for each check, expected call, rule and budget of its case."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Self

from msgspec.structs import replace

from evalsmith.calls.alignment import Alignment, broken_rules
from evalsmith.calls.fits import CallTrial, mark_errors, prefetch_arguments
from evalsmith.calls.results import FailureKind, Fault
from evalsmith.cases.case import Case, read_cases
from evalsmith.cases.columns import ColumnCheck
from evalsmith.cases.options import BUDGETS, AgentRules, CaseOptions, figure_text
from evalsmith.cases.outcome import NO_OUTPUT, Grade
from evalsmith.cases.rubric import Rubric, key
from evalsmith.checks.check import Answer, Check, prefetch
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.text import count
from evalsmith.traces.returned import passages_in
from evalsmith.traces.trace import Trace, Turn, answer_text

CRASHES = ("crashed", "no_trace")


class _Marking:
    """A text and its checks. Trials of a case that gave the same answer share one."""

    __slots__ = ("answer", "checks", "grades")

    def __init__(self, trace: Trace, checks: Sequence[Check], rubric: Rubric) -> None:
        self.answer, self.checks = Answer.of(trace, checks, rubric.where, rubric.case), checks
        self.grades: list[Grade] = []

    def mark(self, noun: str, kind: FailureKind, prefix: str) -> None:
        for at, check in enumerate(self.checks):
            passed, reason, score = check.mark(self.answer)
            if passed:
                self.grades.append(Grade(key(noun, at), True, score, None, None, check.name))
            else:
                self.grades.append(
                    Grade(key(noun, at), False, score, prefix + reason, kind, check.name)
                )


class Trial:
    """One attempt at a case, or one turn of that. `grade` fills in the rest.

    A turn's trace has the calls of earlier turns too, and its own begin at `first_call`.
    """

    __slots__ = (
        "alignment",
        "first_call",
        "grades",
        "marking",
        "rubric",
        "state",
        "trace",
        "turns",
    )

    def __init__(self, rubric: Rubric, trace: Trace, first_call: int = 0) -> None:
        self.rubric, self.trace, self.first_call = rubric, trace, first_call
        self.turns: Sequence[Trial] = list(_turns_of(rubric, trace)) if rubric.turns else ()
        self.grades: list[Grade] = []
        self.marking: _Marking | None = None
        self.state: _Marking | None = None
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
            Fault(
                kind=g.kind, index=g.call, tool=g.tool, step=g.step, turn=g.turn, message=g.reason
            )
            for g in self.grades
            if g.reason and g.kind
        ]


def _turns_of(rubric: Rubric, trace: Trace) -> Iterator[Trial]:
    """A log without the user's messages is one turn. A crash belongs to the last."""
    turns, end = trace.turns or [Turn(None, trace.calls, trace.answer, trace.whole)], 0
    for own, turn in zip(rubric.turns, turns, strict=False):
        start, end = end, end + len(turn.calls)
        part = Trace(trace.calls[:end], turn.answer, warnings=trace.warnings, whole=turn.whole)
        part.tokens, part.cost = turn.tokens, turn.cost
        if turn is turns[-1]:
            part.error, part.passages = trace.error, trace.passages
        elif isinstance(turn.whole, dict):
            part.passages = passages_in(turn.whole)
        yield Trial(own, part, start)


class CaseSet(NamedTuple):
    """Cases, and the options of their set. They are read when needed, so a result holds none."""

    read: Callable[[], dict[str, Case]]
    options: CaseOptions
    label: str

    @classmethod
    def from_file(cls, source: Source, shape: type[Case], options: CaseOptions) -> Self:
        return cls(partial(read_cases, source, shape, options.checks), options, source.label)

    def rubrics(self) -> dict[str, Rubric]:
        # Each case has its own copy of the checks that name columns.
        fixed = [check for check in self.options.checks if not isinstance(check, ColumnCheck)]
        options = self.options.model_copy(update={"checks": fixed})
        has_rules = isinstance(options, AgentRules) or options.checks or options.budgets()
        shared = options if has_rules else None
        rubrics = {i: Rubric.of(case, shared, self.label) for i, case in self.read().items()}
        for rubric in rubrics.values():
            if not (rubric.checks or rubric.rules or rubric.checks_more_than_calls):
                raise InputError(f"{rubric.where} has no `checks`, and so cannot fail. Add one.")
        return rubrics


def grade(trials: Sequence[Trial]) -> None:
    """Trials are graded in batches, because their regexes are far quicker to run together."""
    parts = [*(turn for trial in trials for turn in trial.turns), *trials]
    _align([(part, rules) for part in parts if (rules := part.rubric.rules) is not None])
    _mark(parts)
    for part in parts:
        part.grades = _plain_grades(part) or _grades(part)


def _plain_grades(trial: Trial) -> list[Grade] | None:
    """A short cut for most trials: only an answer is checked, or only calls that all match."""
    rubric, alignment = trial.rubric, trial.alignment
    if rubric.budgets or rubric.state or rubric.turns:
        return None
    if alignment is None:
        return trial.marking.grades if trial.marking else None
    is_plain = alignment.passed and not (
        rubric.checks or trial.trace.error or alignment.rules.limits_calls
    )
    return _step_grades(alignment, []) if is_plain else None


def _align(trials: list[tuple[Trial, AgentRules]]) -> None:
    mark_errors((t.trace, r.error_pattern, t.rubric.where) for t, r in trials if r.error_pattern)
    ready = [
        CallTrial(t.trace, t.rubric.expected, rules, t.rubric.case, t.rubric.where, t.first_call)
        for t, rules in trials
    ]
    prefetch_arguments((each.fits, each.where) for each in ready if not each.is_plain)
    for (trial, _), calls in zip(trials, ready, strict=True):
        trial.alignment = Alignment(calls)


def _mark(trials: Sequence[Trial]) -> None:
    answers: dict[object, _Marking] = {}
    for trial in trials:
        rubric, trace = trial.rubric, trial.trace
        if trace.error and trial.has_crashed:
            continue
        if rubric.state and trace.state is not None:
            as_answer = Trace(trace.calls, answer_text(trace.state), passages=trace.passages)
            trial.state = _Marking(as_answer, rubric.state, rubric)
        if (checks := rubric.checks) and trace.answer is not None:
            same: object = id(rubric), trace.answer
            if trace.whole is not None or (same in answers and any(c.reads_trial for c in checks)):
                same = trial
            trial.marking = answers.get(same) or answers.setdefault(
                same, _Marking(trace, checks, rubric)
            )
    states = [trial.state for trial in trials if trial.state]
    prefetch((marking.answer, marking.checks) for marking in (*answers.values(), *states))
    for trial in trials:
        if trial.marking and not trial.marking.grades:
            trial.marking.mark("check", "wrong_answer", "the answer: " if trial.alignment else "")
    for marking in states:
        marking.mark("state", "wrong_state", "the state: ")


def _grades(trial: Trial) -> list[Grade]:
    """A trial that crashed fails for that, and for what it did wrong until then."""
    rubric, alignment = trial.rubric, trial.alignment
    grades = list(_turn_grades(trial)) if trial.turns else []
    rules = _rule_grades(trial) if alignment and alignment.rules.limits_calls else []
    if trial.has_crashed:
        grades += [_crash(trial) if alignment else NO_OUTPUT, *rules]
    else:
        faults = alignment.faults() if alignment else []
        grades += _step_grades(alignment, faults) if alignment else ()
        grades += rules
        grades += _outcome_grades(trial)
        # A forbidden call is not also an extra one.
        banned = {each.call for each in rules if each.is_ban}
        grades += (
            _failed("extraCalls", f) for f in faults if f.step is None and f.index not in banned
        )
    if not all(each.passed for each in grades):
        # A check that was never reached does not pass, though it has no reason of its own.
        reached = {each.check for each in grades}
        grades += (
            Grade(k, False, name=c.name) for k, c in rubric.keyed_checks() if k not in reached
        )
    return grades


def _turn_grades(trial: Trial) -> Iterator[Grade]:
    wanted, had = len(trial.rubric.turns), len(trial.trace.turns) or 1
    if had != wanted and not trial.has_crashed:
        reason = f"the conversation has {count(had, 'turn')}, and the case has {wanted:,}"
        yield Grade("turns", False, None, reason, "wrong_turns")
    for at, turn in enumerate(trial.turns):
        # The crash is the whole trial's to report.
        for each in (g for g in turn.grades if g.kind not in CRASHES or not trial.has_crashed):
            yield replace(_in_turn(each, at), check=f"{key('turn', at)} {each.check}")


def _step_grades(alignment: Alignment, faults: list[Fault]) -> list[Grade]:
    grades = list(map(_passing_step, alignment.trial.step_indices))
    if not faults:
        return grades
    by_step = {fault.step: fault for fault in faults}
    return [_failed(g.check, by_step[g.step]) if g.step in by_step else g for g in grades]


def _outcome_grades(trial: Trial) -> Iterator[Grade]:
    """On the answer, the state and the budgets."""
    rubric = trial.rubric
    if trial.marking:
        yield from trial.marking.grades
    elif rubric.checks:
        reason = "`checks` is set, but the trace has no final answer"
        yield Grade("answer", False, None, reason, "not_recorded")
    if trial.state:
        yield from trial.state.grades
    elif rubric.state:
        reason = "the case checks `state`, but none was recorded"
        yield Grade("state", False, None, reason, "not_recorded")
    for figure, limit in rubric.budgets.items() if rubric.budgets else ():
        yield _budget_grade(figure, getattr(trial.trace, figure), limit)


@lru_cache(maxsize=256)
def _passing_step(index: int) -> Grade:
    return Grade(key("step", index), True, step=index)


def _failed(check: str, fault: Fault) -> Grade:
    place = fault.tool, fault.index, fault.step
    return Grade(check, False, None, fault.message, fault.kind, None, *place)


def _crash(trial: Trial) -> Grade:
    trace = trial.trace
    reason = (trace.error or "").removesuffix(".")
    graded = Grade("run", False, None, reason, "crashed" if trace.calls else "no_trace")
    return _in_turn(graded, max(len(trace.turns) - 1, 0)) if trial.turns else graded


def _rule_grades(trial: Trial) -> list[Grade]:
    assert trial.alignment
    grades = []
    for rule, faults in broken_rules(trial.alignment.trial):
        own = (f for f in faults if f.index is None or f.index >= trial.first_call)
        grades += [_failed(rule, fault) for fault in own] or [Grade(rule, True)]
    starts = [turn.first_call for turn in trial.turns]
    return [
        g if g.call is None or not starts else _in_turn(g, bisect(starts, g.call) - 1)
        for g in grades
    ]


def _in_turn(graded: Grade, turn: int) -> Grade:
    return replace(graded, reason=graded.reason and f"turn {turn + 1}: {graded.reason}", turn=turn)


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
