"""The Python API. Data arguments take the data itself, a path, or a `DataFile`.

Options are the suite file's keys in snake_case. With `root`, paths are relative to that folder
and may not leave it. Bad input raises `InputError`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema

from evalsmith.agent.results import AgentCasesResult, Order, ToolCallResult
from evalsmith.agent.rules import AgentOptions, Rules
from evalsmith.base import Id, Input, ResultWarning, hidden, parse
from evalsmith.base.results import Verdict
from evalsmith.base.section import Section
from evalsmith.cases.case import FailOn
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.prompts.options import PromptOptions
from evalsmith.prompts.results import RegressionResult
from evalsmith.report import render
from evalsmith.retrieval.options import CompareOptions, Config, RetrievalOptions
from evalsmith.retrieval.results import ComparisonResult, RetrievalResult
from evalsmith.settings import DEFAULT_SUITE, JudgeSettings
from evalsmith.suite.gates import Gates
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.runner import example_folder, read_suite, run
from evalsmith.suite.saved import read_section, require_consistent
from evalsmith.suite.sections import SECTIONS
from evalsmith.suite.verdict import conclude, decide

T = TypeVar("T", bound=Input)
Data: TypeAlias = Any
PathLike: TypeAlias = str | os.PathLike[str]
Format = Literal["markdown", "json", "junit", "html", "table", "csv"]


class Report(Verdict):
    format: Format
    passed: bool
    content: str
    result: SkipJsonSchema[SuiteResult | None] = hidden()


class SuiteRun(Verdict):
    passed: bool
    format: Format
    report: str
    suite: SuiteResult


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
    queries: Data = None,
    chunks: Data = None,
    bootstrap: Data = None,
    root: PathLike | None = None,
) -> RetrievalResult:
    """Score a run against relevance judgements and, given a `baseline`, against that run."""
    from evalsmith.retrieval.evaluation import evaluate
    from evalsmith.retrieval.loader import Loader

    options = _options(RetrievalOptions, locals())
    return conclude(evaluate(Loader(_folder(root)), qrels, run, baseline, queries, options))


def compare_configs(
    qrels: Data,
    configs: Sequence[Data],
    metric: str | None = None,
    k: Sequence[int] | None = None,
    bootstrap: Data = None,
    *,
    metrics: Sequence[str] | None = None,
    min_grade: int | None = None,
    empty_queries: Literal["skip", "zero"] | None = None,
    queries: Data = None,
    chunks: Data = None,
    root: PathLike | None = None,
) -> ComparisonResult:
    """Rank `configs`, each `{"name": ..., "run": ...}`, and test whether the gaps are real."""
    from evalsmith.retrieval.comparison import compare
    from evalsmith.retrieval.loader import Loader

    options = _options(CompareOptions, locals())
    contenders = parse(list[Config], _plain(configs), "configs")
    return compare(Loader(_folder(root)), qrels, contenders, queries, options)


def check_tool_calls(
    trace: Data,
    expected: Data,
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
    root: PathLike | None = None,
) -> ToolCallResult:
    """Check one trace against the expected calls."""
    from evalsmith.agent.check_trace import check_trace

    rules, source = _options(Rules, locals()), _folder(root).source
    return conclude(check_trace(source(trace, "trace"), source(expected, "expected"), rules))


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
    root: PathLike | None = None,
) -> AgentCasesResult:
    """Check many cases, each over one or more trials."""
    from evalsmith.agent.check_cases import check_cases

    options, folder = _options(AgentOptions, locals()), _folder(root)
    sources = folder.source(cases, "cases"), folder.source(traces, "traces")
    return conclude(check_cases(*sources, folder.optional(baseline, "baseline"), options))


def detect_prompt_regression(
    golden: Data,
    baseline: Data = None,
    candidate: Data = None,
    judge: Data = None,
    *,
    checks: Sequence[Data] | None = None,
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
    options, folder = _options(PromptOptions, locals()), _folder(root)
    result = check_outputs(
        folder.source(golden, "golden"),
        folder.optional(baseline, "baseline"),
        folder.source(candidate, "candidate"),
        options,
        judge_settings or JudgeSettings.from_environment(),
    )
    return conclude(result)


def generate_report(
    retrieval: RetrievalResult | Data = None,
    comparison: ComparisonResult | Data = None,
    tool_calls: ToolCallResult | Data = None,
    regression: RegressionResult | Data = None,
    name: str = "evalsmith",
    gates: Mapping[str, float] | None = None,
    format: Format = "markdown",
    *,
    agent_cases: AgentCasesResult | Data = None,
) -> Report:
    """Apply `gates` to results, given as objects, as their JSON or as paths to it, and render."""
    result = apply_gates({to_camel(key): value for key, value in locals().items()}, name, gates)
    content = render(result, parse(Format, format, "format"))
    return Report.model_construct(
        format=format, passed=result.passed, content=content, result=result
    )


def apply_gates(
    results: Mapping[str, Data], name: str, gates: Mapping[str, float] | None
) -> SuiteResult:
    """`generate_report` without the rendering. `results` go by their keys in JSON."""
    sections = {
        key: value
        if isinstance(value, kind.result)
        else read_section(key, Folder().source(value, key))
        for key, kind in SECTIONS.items()
        if (value := results.get(key)) is not None
    }
    if not sections:
        raise InputError(f"there is nothing to report. Give at least one of {', '.join(SECTIONS)}.")
    require_consistent(sections)
    return decide(parse(Id, name, "name"), parse(Gates, _plain(gates or {}), "gates"), sections)


def run_suite(
    config: PathLike | None = None,
    gates: Mapping[str, float] | None = None,
    judge: bool = False,
    format: Format = "markdown",
    *,
    max_drop: Mapping[str, float] | None = None,
    judge_settings: JudgeSettings | None = None,
    root: PathLike | None = None,
) -> SuiteRun:
    """Run a suite file: by default evalsmith.yaml or, if there is none, the bundled example.

    The judge is asked only if both the suite and `judge` enable it.
    """
    format = parse(Format, format, "format")
    settings = (judge_settings or JudgeSettings.from_environment()) if judge else None
    result = check_suite(config, gates, max_drop, settings, root)
    report = render(result, format)
    return SuiteRun.model_construct(
        passed=result.passed, format=format, report=report, suite=result
    )


def check_suite(
    config: PathLike | None,
    gates: Mapping[str, float] | None,
    max_drop: Mapping[str, float] | None,
    judge_settings: JudgeSettings | None,
    root: PathLike | None,
) -> SuiteResult:
    """`run_suite` without the rendering."""
    file = _folder(root).file(DEFAULT_SUITE if config is None else config)
    is_example = config is None and not os.path.lexists(file.path)
    if is_example:
        file = Folder(example_folder()).file(DEFAULT_SUITE)
    result = run(read_suite(file), file.folder(), _plain(gates), _plain(max_drop), judge_settings)
    if is_example:
        message = (
            f"There is no {DEFAULT_SUITE} here, so this is the bundled example. It says nothing "
            "about your project."
        )
        result.warnings.insert(0, ResultWarning(code="bundled_example", message=message))
    return result


def failure_report(result: Verdict) -> str | None:
    """The failing part of the terminal report, or None if `result` passed."""
    from evalsmith.report.terminal import render_table

    whole: Any = result.result if isinstance(result, Report) else getattr(result, "suite", result)
    if isinstance(result, Section):
        key = next(key for key, kind in SECTIONS.items() if isinstance(result, kind.result))
        whole = decide("evalsmith", {}, {key: result})
        if whole.verdicts[key].passed is None:
            return (
                "No gate is set, so there is no verdict. Give `max_drop`, or use generate_report."
            )
    return None if whole.passed else render_table(whole, failing_only=True)


def _folder(root: PathLike | None) -> Folder:
    return Folder() if root is None else Folder(Path(root), Path(root))


def _plain(value: Any) -> Any:
    """Any sequence or mapping will do where a file would have a list or an object."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | range | set | frozenset):
        return [_from_numpy(item) for item in value]
    return _from_numpy(value)


def _from_numpy(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _options(shape: type[T], arguments: Mapping[str, Any]) -> T:
    """Those of a function's `arguments` that are options of `shape`. None means the default."""
    given = {name: arguments.get(name) for name in shape.model_fields}
    return parse(shape, {name: _plain(v) for name, v in given.items() if v is not None}, "")
