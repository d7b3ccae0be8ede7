"""One case in full, for `explain` and the reports. All is decided here, and they only show it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from typing import Any, Literal, Self

from pydantic import Field, SerializeAsAny

from evalsmith.base import Result, Score, optional
from evalsmith.base.json_values import json_equal
from evalsmith.calls.results import Aligned, FailureKind, Fault, Step, line_up
from evalsmith.cases.grading import CaseSet, Trial, grade
from evalsmith.cases.options import BUDGETS
from evalsmith.cases.outcome import Grade, kinds_of
from evalsmith.cases.reading import Trials
from evalsmith.cases.results import CasesResult
from evalsmith.cases.rubric import Rubric
from evalsmith.checks.check import Check, locate
from evalsmith.traces.trace import Trace, result_text


class CallDetail(Result):
    tool: str
    args: Any = None
    group: int = Field(description="Calls that were made in parallel share it.")
    result: str | None = optional()
    failed: bool | None = optional("Absent if the trace does not say how the call ended.")


class TraceDetail(Result):
    """All that was read from a trace."""

    calls: list[CallDetail]
    answer: str | None = optional()
    error: str | None = optional()
    lost_calls: str | None = optional("Why the log is known to lack calls.")
    tokens: int | None = optional()
    seconds: float | None = optional()
    cost: float | None = optional()

    @classmethod
    def of(cls, trace: Trace, **more: Any) -> Self:
        calls = [
            CallDetail(
                tool=call.tool,
                args=call.args,
                group=call.group,
                result=None if call.result is None else result_text(call.result),
                failed=call.failed if call.answered else None,
            )
            for call in trace.calls
        ]
        recorded = {
            name: getattr(trace, name) for name in ("answer", "error", "lost_calls", *BUDGETS)
        }
        return cls(calls=calls, **recorded, **more)


class Place(Result):
    """Where in the answer a check fails, in code points. It is empty where something is lacking."""

    start: int
    end: int
    message: str


class GradeDetail(Result):
    check: str = Field(description="Its name, or else what it demands.")
    passed: bool
    score: Score | None = optional()
    reason: str | None = optional()
    expected: dict[str, Any] | None = optional("A check that failed, as it was written.")
    turn: int | None = optional()

    @classmethod
    def of(cls, graded: Grade, check: Check | None) -> Self:
        detail = cls(
            check=graded.name or graded.check,
            passed=graded.passed,
            score=graded.score,
            reason=graded.reason,
            turn=graded.turn,
        )
        if check and not graded.name:
            detail.check = f"should {'not ' if check.negated else ''}{check.demand()}"
        if check and not graded.passed and not check.calls_function():
            detail.expected = check.model_dump(mode="json", exclude_unset=True)
        return detail


class Said(Result):
    role: Literal["user", "assistant"]
    text: str
    turn: int
    before_call: int = Field(description="How many calls came before it.")


class TrialDetail(TraceDetail):
    passed: bool
    failures: list[str]
    places: list[Place] = Field(default_factory=list)
    kinds: list[FailureKind] = Field(default_factory=list, description="The gravest is first.")
    grades: list[GradeDetail] = Field(default_factory=list)
    over: list[str] = Field(default_factory=list, description="The figures whose budget fails.")
    conversation: list[Said] | None = optional("What the user and the agent said, in order.")
    state: Any = optional()
    cut_off: bool | None = optional("A reply stopped at its token limit.")


class AgentTrial(TrialDetail):
    steps: list[Step]
    faults: list[Fault]
    alignment: list[Aligned] = Field(default_factory=list)
    other_failures: list[str] = Field(
        default_factory=list, description="The failures that are on no row of `alignment`."
    )
    parts_at: int | None = optional(
        "The first call that differs from those of the baseline's first passing trial."
    )


class CaseDetail(Result):
    """One case, with each trial of both sides by itself."""

    id: str
    status: str
    input: Any = optional()
    known_failure: str | None = optional()
    budgets: dict[str, float] = Field(default_factory=dict)
    trials: list[SerializeAsAny[TrialDetail]]
    baseline: list[SerializeAsAny[TrialDetail]] | None = optional()
    telling: list[int] = Field(
        default_factory=list, description="The trials, with one that its status means first."
    )
    baseline_telling: list[int] = Field(default_factory=list, description="Passing ones first.")


def case_details(
    result: CasesResult,
    ids: Collection[str],
    cases: CaseSet,
    sides: Sequence[Trials],
    earlier: CaseSet | None = None,
) -> dict[str, CaseDetail]:
    """Grade those of `ids` that are its cases again. No file is read if there are none."""
    wanted = set(ids)
    rows = [row for row in result.per_case if row.id in wanted]
    if not rows or not (rubrics := {i: r for i, r in cases.rubrics().items() if i in wanted}):
        return {}
    found = [graded_trials(source, rubrics) for source in sides]
    if earlier and (own := {row.id for row in rows if row.relabelled}):
        found[1] |= graded_trials(
            sides[1], {i: r for i, r in earlier.rubrics().items() if i in own}
        )
    for row in rows if earlier else ():
        if row.new:
            found[1][row.id] = []
    return {
        row.id: case_detail(rubrics[row.id], row.status, *(by_id[row.id] for by_id in found))
        for row in rows
        if row.id in rubrics
    }


def graded_trials(source: Trials, rubrics: dict[str, Rubric]) -> dict[str, list[Trial]]:
    trials = [Trial(rubrics[case_id], trace) for case_id, trace in source.read(rubrics) if trace]
    grade(trials)
    by_id: dict[str, list[Trial]] = {case_id: [] for case_id in rubrics}
    for trial in trials:
        by_id[trial.case_id].append(trial)
    return by_id


def case_detail(
    rubric: Rubric, status: str, now: list[Trial], before: list[Trial] | None = None
) -> CaseDetail:
    trials, baseline = list(map(_trial_detail, now)), list(map(_trial_detail, before or ()))
    if good := next((old for old in baseline if old.passed), None):
        for trial in (trial for trial in trials if isinstance(trial, AgentTrial)):
            trial.parts_at = _first_difference(trial, good)
    return CaseDetail(
        id=rubric.case.id,
        status=status,
        input=rubric.case.input,
        known_failure=rubric.case.known_failure,
        budgets=rubric.budgets or {},
        trials=trials,
        baseline=None if before is None else baseline,
        telling=_most_telling(now, before or []),
        baseline_telling=sorted(range(len(baseline)), key=lambda at: not baseline[at].passed),
    )


def _most_telling(now: list[Trial], before: list[Trial]) -> list[int]:
    """A forbidden call comes first, then a check that never failed before, then the commonest."""
    failed_before = {g.check for trial in before for g in trial.grades if not g.passed}
    main_kinds = [tuple(kinds_of(trial.grades)[:1]) for trial in now]
    trials_by_kind = Counter(main_kinds)

    def rank(at: int) -> tuple[bool, bool, bool, int]:
        failed = [g for g in now[at].grades if not g.passed]
        is_banned = any(g.is_ban for g in failed)
        is_new = any(g.check not in failed_before for g in failed)
        return not failed, not is_banned, not is_new, -trials_by_kind[main_kinds[at]]

    return sorted(range(len(now)), key=rank)


def _trial_detail(trial: Trial) -> TrialDetail:
    failed = {each.check for each in trial.grades if not each.passed}
    checks = dict(trial.rubric.keyed_checks())
    marking, alignment = trial.marking, trial.alignment
    spans = locate(marking.answer, marking.checks) if failed and marking else []
    fields: dict[str, Any] = {
        "passed": not failed,
        "failures": [each.reason for each in trial.grades if each.reason and not each.passed],
        "places": [Place(**span._asdict()) for span in spans],
        "kinds": kinds_of(trial.grades),
        "grades": [GradeDetail.of(each, checks.get(each.check)) for each in trial.grades],
        "over": [figure for figure, budget in BUDGETS.items() if budget in failed],
        "conversation": list(_conversation(trial.trace)) or None,
        "state": trial.trace.state,
        "cut_off": trial.trace.cut_off or None,
    }
    if alignment is None:
        return TrialDetail.of(trial.trace, **fields)
    faults = trial.faults()
    steps, rows = _lined_up(trial, faults)
    others = [fault.message for fault in faults if fault.step is None and fault.index is None]
    fields |= {"steps": steps, "faults": faults, "alignment": rows, "other_failures": others}
    return AgentTrial.of(trial.trace, **fields)


def _lined_up(trial: Trial, faults: list[Fault]) -> tuple[list[Step], list[Aligned]]:
    """Each turn's steps and calls, and then those of the whole run."""
    steps, rows, shown = [], [], 0
    for turn, part in [*enumerate(trial.turns), (None, trial)]:
        assert part.alignment
        own = part.alignment.steps()
        its_faults = [fault for fault in faults if turn in (None, fault.turn)]
        calls, shown = range(shown, len(part.trace.calls)), len(part.trace.calls)
        lined = line_up(own, its_faults, calls, set(part.alignment.unexpected()))
        if turn is not None:
            own = [step.model_copy(update={"turn": turn}) for step in own]
            lined = [row.model_copy(update={"turn": turn}) for row in lined]
        steps += own
        rows += lined
    return steps, rows


def _conversation(trace: Trace) -> Iterator[Said]:
    calls = 0
    for at, turn in enumerate(trace.turns):
        if turn.input is not None:
            yield Said(role="user", text=turn.input, turn=at, before_call=calls)
        calls += len(turn.calls)
        if turn.answer is not None:
            yield Said(role="assistant", text=turn.answer, turn=at, before_call=calls)


def _first_difference(trial: TraceDetail, other: TraceDetail) -> int | None:
    for at, (ours, theirs) in enumerate(zip_longest(trial.calls, other.calls)):
        if not (
            ours and theirs and ours.tool == theirs.tool and json_equal(ours.args, theirs.args)
        ):
            return at
    return None
