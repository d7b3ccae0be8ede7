"""Score runs, and check traces and outputs: one section at a time, without a suite file."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from evalsmith.api import Data, PathLike, folder_of, options_of, plain
from evalsmith.base import parse
from evalsmith.calls.results import Order
from evalsmith.cases.agents import AgentCasesResult
from evalsmith.cases.details import TraceDetail
from evalsmith.cases.options import AgentOptions, AgentRules, FailOn, PromptOptions
from evalsmith.cases.prompts import RegressionResult
from evalsmith.cases.single_trace import ToolCallResult
from evalsmith.compare.results import Compared, ComparisonResult
from evalsmith.errors import InputError
from evalsmith.files.sources import OrderBy
from evalsmith.retrieval.detail_models import LabelCheck
from evalsmith.retrieval.options import RetrievalOptions
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.settings import JudgeSettings
from evalsmith.suite.comparison import RULES, CompareOptions, Config, compare
from evalsmith.suite.protocol import own_baseline_warnings
from evalsmith.suite.verdict import conclude


def evaluate_retrieval(
    qrels: Data,
    run: Data,
    k: Sequence[int] | None = None,
    *,
    metrics: Sequence[str] | None = None,
    min_grade: int | None = None,
    empty_queries: Literal["skip", "zero"] | None = None,
    baseline: Data = None,
    max_drop: Mapping[str, float] | None = None,
    max_seconds: float | None = None,
    corpus: Data = None,
    queries: Data = None,
    chunks: Data = None,
    order_by: OrderBy | None = None,
    drop_self_hits: bool | None = None,
    judged_only: bool | None = None,
    bootstrap: Data = None,
    root: PathLike | None = None,
) -> RetrievalResult:
    """Score a run against relevance judgements and, given a `baseline`, against that run."""
    from evalsmith.retrieval.evaluation import evaluate
    from evalsmith.retrieval.loader import Loader

    options, folder = options_of(RetrievalOptions, locals()), folder_of(root)
    result = evaluate(Loader(folder), qrels, run, baseline, queries, options, corpus=corpus)
    result.warnings += own_baseline_warnings(folder, baseline, run)
    return conclude(result)


def compare_configs(
    qrels: Data = None,
    configs: Sequence[Data] = (),
    metric: str | None = None,
    k: Sequence[int] | None = None,
    bootstrap: Data = None,
    *,
    of: Compared | None = None,
    cases: Data = None,
    rules: Mapping[str, Any] | None = None,
    metrics: Sequence[str] | None = None,
    min_grade: int | None = None,
    empty_queries: Literal["skip", "zero"] | None = None,
    queries: Data = None,
    chunks: Data = None,
    order_by: OrderBy | None = None,
    drop_self_hits: bool | None = None,
    judged_only: bool | None = None,
    root: PathLike | None = None,
) -> ComparisonResult:
    """Rank `configs`, each `{"name": ..., "run": ...}`, and test whether the gaps are real.

    With `of`, a run holds outputs, traces or answers, and `rules` has the options of that section.
    """
    options, folder = options_of(CompareOptions, locals()), folder_of(root)
    contenders = parse(list[Config], plain(configs), "configs")
    labels, unused = (qrels, cases) if options.has_queries else (cases, qrels)
    if labels is None or unused is not None or (rules and options.of not in RULES):
        raise InputError(
            "give `qrels` to compare retrieval. Give `of` with `cases` for prompts or an agent, "
            "and with `qrels` for answers. `rules` go with `of`."
        )
    checked = parse(RULES[options.of], plain(rules or {}), "rules") if options.of in RULES else None
    if not options.has_queries:
        return compare(folder, labels, queries, contenders, options, checked)
    from evalsmith.retrieval.loader import Loader

    return compare(Loader(folder), labels, queries, contenders, options, checked)


def check_labels(labels: Data, corpus: Data, *, root: PathLike | None = None) -> LabelCheck:
    """Find quotes of evidence that are not in the documents, or are too common there."""
    from evalsmith.retrieval.evidence import label_check
    from evalsmith.retrieval.loader import Loader

    return label_check.check_labels(Loader(folder_of(root)), labels, corpus)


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
    from evalsmith.cases.single_trace import check_trace

    rules, folder = options_of(AgentRules, locals()), folder_of(root)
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
    from evalsmith.cases.agents import check_cases

    options, folder = options_of(AgentOptions, locals()), folder_of(root)
    sources = folder.source(cases, "cases"), folder.source(traces, "traces")
    result = check_cases(*sources, folder.optional(baseline, "baseline"), options)
    result.warnings += own_baseline_warnings(folder, baseline, traces)
    return conclude(result)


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
    from evalsmith.cases.prompts import check_outputs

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
    result.warnings += own_baseline_warnings(folder, baseline, candidate)
    return conclude(result)
