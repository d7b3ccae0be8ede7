"""The Python API. Data arguments take the data itself, a path, or a `DataFile`.

Options are the suite file's keys in snake_case. With `root`, paths are relative to that folder
and may not leave it. Bad input raises `InputError`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from evalsmith.agent.results import AgentCasesResult, Order, ToolCallResult
from evalsmith.agent.rules import CaseOptions, Rules
from evalsmith.base import Id, Result, parse
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.prompts.options import PromptOptions
from evalsmith.prompts.results import RegressionResult
from evalsmith.report import render
from evalsmith.retrieval.options import CompareOptions, Config, RetrievalOptions
from evalsmith.retrieval.results import ComparisonResult, RetrievalResult
from evalsmith.settings import JudgeSettings
from evalsmith.stats.mcnemar import FailOn
from evalsmith.suite.example import example_folder
from evalsmith.suite.gates import Gates
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.runner import read_suite, run
from evalsmith.suite.verdict import decide

T = TypeVar("T")
Data: TypeAlias = Any
PathLike: TypeAlias = str | os.PathLike[str]
Format = Literal["markdown", "json", "junit", "html", "table", "csv"]


class Report(Result):
    format: Format
    passed: bool
    content: str


class SuiteRun(Result):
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

    options = _options(
        RetrievalOptions,
        k=k,
        metrics=metrics,
        min_grade=min_grade,
        empty_queries=empty_queries,
        max_drop=max_drop,
        chunks=chunks,
        bootstrap=bootstrap,
    )
    return evaluate(Loader(_folder(root)), qrels, run, baseline, queries, options)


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

    options = _options(
        CompareOptions,
        metric=metric,
        k=k,
        bootstrap=bootstrap,
        metrics=metrics,
        min_grade=min_grade,
        empty_queries=empty_queries,
        chunks=chunks,
    )
    contenders = parse(list[Config], _plain(configs), "configs")
    return compare(Loader(_folder(root)), qrels, contenders, queries, options)


def check_tool_calls(
    trace: Data,
    expected: Data,
    order: Order | None = None,
    *,
    root: PathLike | None = None,
    **rules: Any,
) -> ToolCallResult:
    """Check one trace against the expected calls.

    `rules` are extra_calls, parallel, only_tools, ignore_tools, failed_calls, error_pattern,
    forbidden_tools and max_calls.
    """
    from evalsmith.agent.evaluate import check_trace

    folder = _folder(root)
    return check_trace(
        folder.source(trace, "trace"),
        folder.source(expected, "expected"),
        _options(Rules, order=order, **rules),
    )


def check_agent_cases(
    cases: Data,
    traces: Data,
    *,
    baseline: Data = None,
    fail_on: FailOn | None = None,
    root: PathLike | None = None,
    **rules: Any,
) -> AgentCasesResult:
    """Check many cases, each over one or more trials. `rules` are those of `check_tool_calls`."""
    from evalsmith.agent.evaluate import check_cases

    folder = _folder(root)
    return check_cases(
        folder.source(cases, "cases"),
        folder.source(traces, "traces"),
        None if baseline is None else folder.source(baseline, "baseline"),
        _options(CaseOptions, fail_on=fail_on, **rules),
    )


def detect_prompt_regression(
    golden: Data,
    baseline: Data = None,
    candidate: Data = None,
    judge: Data = None,
    *,
    checks: Sequence[Data] | None = None,
    min_pass_rate: float | None = None,
    fail_on: FailOn | None = None,
    judge_settings: JudgeSettings | None = None,
    root: PathLike | None = None,
) -> RegressionResult:
    """Find the cases that pass on `baseline` and fail on `candidate`.

    Without a baseline, the candidate is simply checked. `judge={"enabled": True}` adds a model's
    opinion, from the endpoint in `judge_settings` or else the EVALSMITH_JUDGE_* variables.
    """
    from evalsmith.prompts.evaluate import detect_regression

    if candidate is None:
        raise InputError("candidate: is missing. Give the outputs to check.")
    options = _options(
        PromptOptions, judge=judge, checks=checks, min_pass_rate=min_pass_rate, fail_on=fail_on
    )
    referee = None
    if options.judge.enabled:
        from evalsmith.prompts.judge import Judge

        referee = Judge(judge_settings or JudgeSettings.from_environment(), options.judge)
    folder = _folder(root)
    return detect_regression(
        folder.source(golden, "golden"),
        None if baseline is None else folder.source(baseline, "baseline"),
        folder.source(candidate, "candidate"),
        options,
        referee,
    )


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
    from evalsmith.report.consistency import require_consistent

    given: dict[str, tuple[type[Result], Data]] = {
        "retrieval": (RetrievalResult, retrieval),
        "comparison": (ComparisonResult, comparison),
        "tool_calls": (ToolCallResult, tool_calls),
        "agent_cases": (AgentCasesResult, agent_cases),
        "regression": (RegressionResult, regression),
    }
    sections = {
        key: _result(shape, value, key)
        for key, (shape, value) in given.items()
        if value is not None
    }
    if not sections:
        raise InputError("there is nothing to report. Give at least one result.")
    require_consistent(sections)
    name = parse(Id, name, "name")
    result = decide(name, parse(Gates, _plain(gates or {}), "gates"), **sections)
    return Report(format=_format(format), passed=result.passed, content=render(result, format))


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
    """Run a suite file, or the bundled example. Both it and `judge` must enable the judge."""
    format = _format(format)
    if config is None:
        file = Folder(example_folder()).file("evalsmith.yaml")
    else:
        file = _folder(root).file(config)
    settings = (judge_settings or JudgeSettings.from_environment()) if judge else None
    result = run(read_suite(file), file.folder(), _plain(gates), _plain(max_drop), settings)
    return SuiteRun.model_construct(
        passed=result.passed, format=format, report=render(result, format), suite=result
    )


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


def _options(shape: type[T], **given: Any) -> T:
    return parse(shape, {key: _plain(v) for key, v in given.items() if v is not None}, "")


def _format(format: Format) -> Format:
    checked: Format = parse(Format, format, "format")
    return checked


def _result(shape: type[Result], value: Data, label: str) -> Any:
    from evalsmith.files.documents import load

    return value if isinstance(value, shape) else load(Folder().source(value, label)).parse(shape)
