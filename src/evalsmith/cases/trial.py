"""One trial of a case: the rules on its answer and its budgets, and how it is shown."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, SerializeAsAny

from evalsmith.base import ON_FIRST_USE, WHOLE, Input, Result, optional
from evalsmith.checks.answers import AnyCheck
from evalsmith.checks.marking import locate
from evalsmith.traces.trace import Trace, result_text

# What a trace may record of its costs, and the budget on each.
BUDGETS = {"tokens": "maxTokens", "seconds": "maxSeconds", "cost": "maxCost"}


class TrialRules(Input):
    checks: Annotated[list[AnyCheck], ON_FIRST_USE] = Field(
        default_factory=list, description="Checks on the answer. A set's add to each case's."
    )
    max_tokens: Annotated[int, Field(ge=0), WHOLE] | None = Field(
        None, description="The most tokens that one trial may use."
    )
    max_seconds: float | None = Field(
        None, ge=0, description="The longest that one trial may take."
    )
    max_cost: float | None = Field(None, ge=0, description="The most that one trial may cost.")

    def budgets(self) -> dict[str, float]:
        limits = {"tokens": self.max_tokens, "seconds": self.max_seconds, "cost": self.max_cost}
        return {figure: limit for figure, limit in limits.items() if limit is not None}

    @property
    def has_budget(self) -> bool:
        return (
            self.max_tokens is not None or self.max_seconds is not None or self.max_cost is not None
        )

    def under(self, case: "TrialRules") -> Self:
        """A set's rules as they apply to `case`, whose own replace them or add to them."""
        if not (names := case.model_fields_set & _rules_of(type(self), type(case))):
            return self
        return self.model_copy(update={n: self._merged(n, getattr(case, n)) for n in names})

    def _merged(self, name: str, own: Any) -> Any:
        return [*own, *self.checks] if name == "checks" else own


@cache
def _rules_of(options: type[TrialRules], case: type[TrialRules]) -> frozenset[str]:
    """The rules that can stand on both a set and its cases: the fields of their shared base."""
    shared = next(base for base in case.__mro__ if issubclass(options, base))
    assert issubclass(shared, TrialRules)
    return frozenset(shared.model_fields)


class Overrun(NamedTuple):
    message: str
    is_unknown: bool


def overruns(trace: Trace, rules: TrialRules) -> Iterator[Overrun]:
    """The budgets that a trial does not keep. One that it has no figure for is not kept."""
    for figure, limit in rules.budgets().items():
        used = getattr(trace, figure)
        if used is None:
            yield Overrun(
                f"{BUDGETS[figure]} is set, but no figure for {figure} was recorded", True
            )
        # Costs are sums of small fractions, whose rounding errors are not an overrun.
        elif used > limit * (1 + 1e-12):
            amounts = f"{figure_text(used)}, and {BUDGETS[figure]} is {figure_text(limit)}"
            yield Overrun(f"{figure} came to {amounts}", False)


def figure_text(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:,.0f}" if figure >= 10_000 else f"{figure:,.6g}"


class Usage(Result):
    """Tokens, seconds or cost, over the trials that record it."""

    trials: int
    median: float | None = optional()
    max: float | None = optional()
    baseline_median: float | None = optional()
    baseline_max: float | None = optional()


class UsageLog:
    """The figures of one side's trials."""

    def __init__(self) -> None:
        self.figures: dict[str, list[float]] = {figure: [] for figure in BUDGETS}

    def add(self, trace: Trace) -> None:
        if trace.tokens is not None or trace.seconds is not None or trace.cost is not None:
            for figure, recorded in self.figures.items():
                if (used := getattr(trace, figure)) is not None:
                    recorded.append(used)

    def beside(self, baseline: "UsageLog | None") -> dict[str, Usage] | None:
        usage = {}
        for figure, now in self.figures.items():
            before = baseline.figures[figure] if baseline else []
            if now or before:
                usage[figure] = Usage(
                    trials=len(now),
                    median=_median(now) if now else None,
                    max=max(now, default=None),
                    baseline_median=_median(before) if before else None,
                    baseline_max=max(before, default=None),
                )
        return usage or None


def _median(figures: list[float]) -> float:
    # Imported here, since most runs record no usage and it is slow to load.
    from statistics import median

    return median(figures)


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
        recorded = {name: getattr(trace, name) for name in ("answer", "error", *BUDGETS)}
        return cls(calls=calls, **recorded, **more)


class Place(Result):
    """Where in the answer a check fails, in code points. It is empty where something is lacking."""

    start: int
    end: int
    message: str


class TrialDetail(TraceDetail):
    passed: bool
    failures: list[str]
    places: list[Place] = Field(default_factory=list)

    @classmethod
    def graded(cls, trace: Trace, rules: TrialRules, failures: list[str], **more: Any) -> Self:
        spans = locate(trace.answer, rules.checks) if failures and trace.answer is not None else []
        places = [Place(**span._asdict()) for span in spans]
        return cls.of(trace, passed=not failures, failures=failures, places=places, **more)


class CaseDetail(Result):
    """One case, with each trial of both sides by itself."""

    id: str
    status: str
    input: Any = optional()
    known_failure: str | None = optional()
    budgets: dict[str, float] = Field(default_factory=dict)
    trials: list[SerializeAsAny[TrialDetail]]
    baseline: list[SerializeAsAny[TrialDetail]] | None = optional()
