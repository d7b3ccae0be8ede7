"""Count how each case's trials went."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from evalsmith.agent.cases import Case
from evalsmith.agent.judging import failure_of
from evalsmith.agent.notices import doubts_about
from evalsmith.agent.results import ToolCallResult
from evalsmith.agent.rules import Rules
from evalsmith.agent.trials import Attempt, prepare
from evalsmith.errors import InputError
from evalsmith.logs.trace import Trace
from evalsmith.text import clip, sample

# Trials whose regexes are searched together, and which are then let go.
_BATCH = 250


@dataclass(slots=True)
class CaseTally:
    case: Case
    rules: Rules
    trials: int = 0
    passes: int = 0
    forbidden: bool = False
    # A dict keeps the reasons in order, each once.
    reasons: dict[str, None] = field(default_factory=dict)
    first_failure: ToolCallResult | None = None

    @property
    def passed(self) -> bool:
        return 0 < self.trials == self.passes


class Tally:
    """One side's trials: the traces being checked, or the baseline's."""

    def __init__(self, cases: list[Case], shared: Rules) -> None:
        self.by_id = {case.id: CaseTally(case, case.rules_over(shared)) for case in cases}
        self.by_tool: Counter[str] = Counter()
        self.by_kind: Counter[str] = Counter()
        # The ids that each warning is about, by its code.
        self.doubts: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.called: set[str] = set()

    def count(self, recordings: Iterable[tuple[str, Trace | None]], label: str) -> None:
        remaining = iter(recordings)
        while batch := list(islice(remaining, _BATCH)):
            self._count_batch(batch, label)
        missing = [case_id for case_id, tally in self.by_id.items() if not tally.trials]
        if len(missing) == len(self.by_id):
            theirs = self.doubts["unknown_traces"]
            raise InputError(
                f"{label}: has a trace for none of the cases. "
                f"{f'Its ids are {sample(theirs)}' if theirs else 'It is empty'}; "
                f"the cases are {sample(missing)}."
            )
        for case_id in missing:
            self._fail_untraced(self.by_id[case_id], "no trace has this id")
            self.doubts["missing_traces"][case_id] = None

    def _count_batch(self, batch: list[tuple[str, Trace | None]], label: str) -> None:
        tallies, attempts = [], []
        for case_id, trace in batch:
            if trace is None:
                self.doubts["unknown_traces"][case_id] = None
                continue
            tally = self.by_id[case_id]
            tally.trials += 1
            if trace.error:
                self._fail_untraced(tally, trace.error.removesuffix("."))
                continue
            for code in trace.warnings:
                self.doubts[code][case_id] = None
            self.called.update([call.tool for call in trace.calls])
            where = f'{label}: case "{clip(case_id)}"'
            tallies.append(tally)
            attempts.append(Attempt(trace.calls, tally.case.expected, tally.rules, where))
        for tally, trial in zip(tallies, prepare(attempts), strict=True):
            for code in doubts_about(trial):
                self.doubts[code][tally.case.id] = None
            if failure := failure_of(trial):
                self._fail(tally, failure)
            else:
                tally.passes += 1

    def _fail_untraced(self, tally: CaseTally, reason: str) -> None:
        tally.reasons[reason] = None
        self.by_kind["no_trace"] += 1

    def _fail(self, tally: CaseTally, result: ToolCallResult) -> None:
        """A trial with a forbidden call is the one to show, and that reason comes first."""
        grave = [v.message for v in result.violations if v.kind == "forbidden_tool"]
        if tally.first_failure is None or (grave and not tally.forbidden):
            tally.first_failure = result
        if grave:
            tally.forbidden, tally.reasons = True, dict.fromkeys(grave) | tally.reasons
        for position, step in enumerate(result.steps):
            if step.kind:
                number = result.step_number(position)
                reason = f"step {number} ({clip(step.expected)}): {'; '.join(step.reasons)}"
                tally.reasons[reason] = None
                self.by_kind[step.kind] += 1
                self.by_tool[step.expected] += 1
        for violation in result.violations:
            tally.reasons[violation.message] = None
            self.by_kind[violation.kind] += 1
            if violation.tool:
                self.by_tool[violation.tool] += 1
