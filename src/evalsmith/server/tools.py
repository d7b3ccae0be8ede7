"""The tools: what each says of itself, and the core function behind it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from mcp import types
from pydantic.alias_generators import to_camel

from evalsmith import api
from evalsmith.agent.results import AgentCasesResult, ToolCallResult
from evalsmith.agent.rules import AgentOptions, Rules
from evalsmith.base import Result, parse
from evalsmith.base.section import Section
from evalsmith.errors import InputError
from evalsmith.prompts.options import PromptOptions
from evalsmith.prompts.results import RegressionResult
from evalsmith.report import render
from evalsmith.retrieval.label_results import LabelCheck
from evalsmith.retrieval.options import CompareOptions, Config, RetrievalOptions
from evalsmith.retrieval.results import ComparisonResult, RetrievalResult
from evalsmith.server import arguments
from evalsmith.server.schemas import input_schema, output_schema
from evalsmith.server.settings import ServerSettings
from evalsmith.server.shortening import Json, fit, fit_data
from evalsmith.suite.results import SuiteResult
from evalsmith.text import quote, suggest


class Tool(NamedTuple):
    title: str
    arguments: type[arguments.Arguments]
    result: type[Result]
    run: Callable[[Any, ServerSettings], types.CallToolResult]
    description: str
    may_use_judge: bool = False


def _as_text(content: Json) -> str:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def _reply(result: Section, limit: int) -> types.CallToolResult:
    def with_text(content: Json) -> types.CallToolResult:
        return types.CallToolResult(
            content=[types.TextContent(text=_as_text(content))], structured_content=content
        )

    return fit(result, limit, with_text)


def _calling(
    function: Callable[..., Section], options: type[Any]
) -> Callable[[arguments.Arguments, ServerSettings], types.CallToolResult]:
    def run(given: arguments.Arguments, settings: ServerSettings) -> types.CallToolResult:
        result = function(**given.sources(), **given.options(options), root=settings.root)
        return _reply(result, given.limit)

    return run


def _compare(given: arguments.CompareArguments, settings: ServerSettings) -> types.CallToolResult:
    configs = [
        config.options(Config) | config.sources(f"configs[{at}].")
        for at, config in enumerate(given.configs)
    ]
    compare = partial(api.compare_configs, configs=configs)
    return _calling(compare, CompareOptions)(given, settings)


def _check_labels(
    given: arguments.LabelArguments, settings: ServerSettings
) -> types.CallToolResult:
    content = api.check_labels(**given.sources(), root=settings.root).model_dump(mode="json")
    lists = {key: rows for key, rows in content.items() if isinstance(rows, list)}
    content |= {key: rows[: given.limit] for key, rows in lists.items()}
    return fit_data(content, given.limit, _as_text)


def _detect(given: arguments.RegressionArguments, settings: ServerSettings) -> types.CallToolResult:
    detect = partial(api.detect_prompt_regression, judge_settings=settings.judge)
    return _calling(detect, PromptOptions)(given, settings)


def _generate_report(given: arguments.ReportArguments, _: ServerSettings) -> types.CallToolResult:
    results = {to_camel(key): value for key, value in given}
    result = api.apply_gates(results, given.name, given.gates)
    return _report(result, given, lambda _suite, report: {"content": report})


def _run_suite(given: arguments.SuiteArguments, settings: ServerSettings) -> types.CallToolResult:
    # Whoever can write a file in the root must not be able to steer the server's requests.
    judge = replace(settings.judge, suite_may_choose=False) if given.judge else None
    result = api.check_suite(given.config, given.gates, given.max_drop, judge, settings.root)
    return _report(result, given, lambda short, report: {"report": report, "suite": short})


def _explain(given: arguments.ExplainArguments, settings: ServerSettings) -> types.CallToolResult:
    found = api.explain(given.id, given.config, root=settings.root)
    return fit_data(found.model_dump(mode="json"), given.limit, lambda content: content["report"])


def _report(
    result: SuiteResult, given: arguments.Reported, body: Callable[[Json, str], Json]
) -> types.CallToolResult:
    """The verdict was decided on everything; only the report is cut."""

    def rendered(short: Json) -> types.CallToolResult:
        report = render(SuiteResult.model_validate(short), given.format)
        content = {"passed": result.passed, "format": given.format} | body(short, report)
        return types.CallToolResult(
            content=[types.TextContent(text=report)], structured_content=content
        )

    return fit(result, given.limit, rendered)


TOOLS = {
    "evaluate_retrieval": Tool(
        "Evaluate retrieval",
        arguments.RetrievalArguments,
        RetrievalResult,
        _calling(api.evaluate_retrieval, RetrievalOptions),
        "Score one retriever's rankings against relevance judgements: recall, precision, nDCG, "
        "hit rate, MRR and more, overall and for the worst queries. With a baseline run, it also "
        "shows what changed and which queries lost. Needs qrels and a run, each as data or a path. "
        "To choose between retrievers, use compare_configs; for pass or fail, give this result "
        "and gates to generate_report.",
    ),
    "compare_configs": Tool(
        "Compare retrieval configs",
        arguments.CompareArguments,
        ComparisonResult,
        _compare,
        "Rank two or more retrieval runs on one metric, and test whether each gap is real, with "
        "intervals and p-values. Call the leader better only if `conclusive` is true. Needs qrels, "
        "as data or a path. For one run's scores per query, use evaluate_retrieval.",
    ),
    "check_tool_calls": Tool(
        "Check an agent's tool calls",
        arguments.TraceArguments,
        ToolCallResult,
        _calling(api.check_tool_calls, Rules),
        "Check that one recorded agent run made the expected tool calls, with the right arguments "
        "and order, and say why each failed step failed. Indices count from 0. Needs a trace and "
        "the expected calls, each as data or a path. For many tasks or repeated trials, use "
        "check_agent_cases.",
    ),
    "check_agent_cases": Tool(
        "Check a set of agent cases",
        arguments.CasesArguments,
        AgentCasesResult,
        _calling(api.check_agent_cases, AgentOptions),
        "Check many agent tasks, each over one or more trials: pass rate, pass^k, flaky cases, "
        "failures by tool and, with a baseline, regressions. Needs cases and traces, each as data "
        "or a path. To see one trace step by step, use check_tool_calls.",
    ),
    "detect_prompt_regression": Tool(
        "Detect prompt regressions",
        arguments.RegressionArguments,
        RegressionResult,
        _detect,
        "Run a golden set's checks on outputs from before and after a prompt or model change, and "
        "list the cases that broke or improved. It does not generate the outputs. Needs golden and "
        "candidate, each as data or a path. For tool calls, use check_agent_cases.",
        may_use_judge=True,
    ),
    "generate_report": Tool(
        "Generate a report",
        arguments.ReportArguments,
        api.Report,
        _generate_report,
        "Turn results of the other tools into one report with a pass or fail verdict, applying any "
        "gates. It scores nothing itself: pass at least one result, unchanged. If there is a suite "
        "file, run_suite does the scoring and the report in one call.",
    ),
    "run_suite": Tool(
        "Run a suite",
        arguments.SuiteArguments,
        api.SuiteRun,
        _run_suite,
        "Run every section and gate of a suite file, as `evalsmith run` does in CI, and return the "
        "verdict, a report and the results. `gates` and `maxDrop` replace the file's own of the "
        "same name. Without a suite file, use the tool for the question at hand, such as "
        "evaluate_retrieval, and then generate_report.",
        may_use_judge=True,
    ),
    "check_labels": Tool(
        "Check evidence labels",
        arguments.LabelArguments,
        LabelCheck,
        _check_labels,
        "Verify labels that quote their evidence: list the quotes that are not in the documents, "
        "with the nearest text, and those too common to mean anything. Use it before "
        "evaluate_retrieval.",
    ),
    "explain": Tool(
        "Explain a query or a case",
        arguments.ExplainArguments,
        api.Explanation,
        _explain,
        "After run_suite, show why one query or case failed: what should have been found and the "
        "top hits of both sides, or the case's input, trials and failures.",
    ),
}


@cache
def list_tools() -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            title=tool.title,
            description=tool.description,
            input_schema=input_schema(tool.arguments),
            output_schema=output_schema(tool.result),
            annotations=types.ToolAnnotations(
                title=tool.title,
                read_only_hint=True,
                destructive_hint=False,
                idempotent_hint=not tool.may_use_judge,
                open_world_hint=tool.may_use_judge,
            ),
        )
        for name, tool in TOOLS.items()
    ]


def call_tool(
    name: str, given: Mapping[str, Any], settings: ServerSettings
) -> types.CallToolResult:
    if name not in TOOLS:
        raise InputError(f"unknown tool {quote(name)}. {suggest(name, TOOLS)}")
    tool = TOOLS[name]
    # Some clients fill in every optional argument that they do not use with null.
    present = {key: value for key, value in given.items() if value is not None}
    return tool.run(parse(tool.arguments, present, ""), settings)
