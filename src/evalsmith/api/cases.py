"""Check traces and outputs."""

from collections.abc import Mapping, Sequence
from typing import Literal

from evalsmith.api.arguments import Data, PathLike, folder_of, options_of
from evalsmith.calls.results import AgentCasesResult, Order, ToolCallResult
from evalsmith.calls.rules import AgentOptions, Rules
from evalsmith.cases.case import FailOn
from evalsmith.cases.trial import TraceDetail
from evalsmith.errors import InputError
from evalsmith.prompts.options import PromptOptions
from evalsmith.prompts.results import RegressionResult
from evalsmith.settings import JudgeSettings
from evalsmith.suite.verdict import conclude


def check_tool_calls(
    trace: Data,
    expected: Data = None,
    order: Order | None = None,
    *,
    extra_calls: Literal["allow", "forbid"] | None = None,
    parallel: Literal["in_order", "any_order"] | None = None,
    only_tools: Sequence[str] | None = None,
    ignore_tools: Sequence[str] | None = None,
    failed_calls: Literal["count", "ignore"] | None = None,
    error_pattern: str | None = None,
    forbidden_tools: Sequence[str] | None = None,
    max_calls: int | None = None,
    before: Sequence[Sequence[str | Sequence[str]]] | None = None,
    extra_args: Literal["allow", "forbid"] | None = None,
    checks: Sequence[Data] | None = None,
    max_tokens: int | None = None,
    max_seconds: float | None = None,
    max_cost: float | None = None,
    root: PathLike | None = None,
) -> ToolCallResult:
    """Check one trace against the expected calls. Without them, only the rules apply."""
    from evalsmith.calls.check_trace import check_trace

    rules, folder = options_of(Rules, locals()), folder_of(root)
    sources = folder.source(trace, "trace"), folder.optional(expected, "expected")
    return conclude(check_trace(*sources, rules))


def read_trace(trace: Data, *, root: PathLike | None = None) -> TraceDetail:
    """What a trace holds: its calls, its answer, and its tokens, seconds and cost."""
    from evalsmith.traces.reading import load_trace

    return TraceDetail.of(load_trace(folder_of(root).source(trace, "trace")))


def check_agent_cases(
    cases: Data,
    traces: Data,
    *,
    baseline: Data = None,
    fail_on: FailOn | None = None,
    min_pass_rate: float | None = None,
    max_drop: Mapping[str, float] | None = None,
    order: Order | None = None,
    extra_calls: Literal["allow", "forbid"] | None = None,
    parallel: Literal["in_order", "any_order"] | None = None,
    only_tools: Sequence[str] | None = None,
    ignore_tools: Sequence[str] | None = None,
    failed_calls: Literal["count", "ignore"] | None = None,
    error_pattern: str | None = None,
    forbidden_tools: Sequence[str] | None = None,
    max_calls: int | None = None,
    before: Sequence[Sequence[str | Sequence[str]]] | None = None,
    extra_args: Literal["allow", "forbid"] | None = None,
    checks: Sequence[Data] | None = None,
    max_tokens: int | None = None,
    max_seconds: float | None = None,
    max_cost: float | None = None,
    root: PathLike | None = None,
) -> AgentCasesResult:
    """Check many cases, each over one or more trials."""
    from evalsmith.calls.check_cases import check_cases

    options, folder = options_of(AgentOptions, locals()), folder_of(root)
    sources = folder.source(cases, "cases"), folder.source(traces, "traces")
    return conclude(check_cases(*sources, folder.optional(baseline, "baseline"), options))


def detect_prompt_regression(
    golden: Data,
    baseline: Data = None,
    candidate: Data = None,
    judge: Data = None,
    *,
    checks: Sequence[Data] | None = None,
    max_tokens: int | None = None,
    max_seconds: float | None = None,
    max_cost: float | None = None,
    min_pass_rate: float | None = None,
    fail_on: FailOn | None = None,
    max_drop: Mapping[str, float] | None = None,
    judge_settings: JudgeSettings | None = None,
    root: PathLike | None = None,
) -> RegressionResult:
    """Find the cases that pass on `baseline` and fail on `candidate`.

    Without a baseline, the candidate is simply checked. `judge={"enabled": True}` adds a model's
    opinion, from the endpoint in `judge_settings` or else the EVALSMITH_JUDGE_* variables.
    """
    from evalsmith.prompts.check_outputs import check_outputs

    if candidate is None:
        raise InputError("candidate: is missing. Give the outputs to check.")
    options, folder = options_of(PromptOptions, locals()), folder_of(root)
    result = check_outputs(
        folder.source(golden, "golden"),
        folder.optional(baseline, "baseline"),
        folder.source(candidate, "candidate"),
        options,
        judge_settings or JudgeSettings.from_environment(),
    )
    return conclude(result)
