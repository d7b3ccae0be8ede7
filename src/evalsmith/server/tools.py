"""The tools: what each says of itself, and the core function behind it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from mcp import MCPError, types

from evalsmith.api import sections, suites
from evalsmith.base import Result, parse
from evalsmith.base.section import Section
from evalsmith.cases.agents import AgentCasesResult
from evalsmith.cases.options import AgentOptions, AgentRules, PromptOptions
from evalsmith.cases.prompts import RegressionResult
from evalsmith.cases.single_trace import ToolCallResult
from evalsmith.compare.results import ComparisonResult
from evalsmith.report.terminal import render_details
from evalsmith.retrieval.options import RetrievalOptions
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.server import app, arguments, shortening
from evalsmith.server.schemas import input_schema, output_schema
from evalsmith.server.settings import ServerSettings
from evalsmith.server.shortening import Json, fit, fit_report, fit_result
from evalsmith.suite.comparison import CompareOptions, Config
from evalsmith.suite.history import History
from evalsmith.suite.results import SuiteResult
from evalsmith.text import camel_case, quote, suggest


class Answer(NamedTuple):
    """`whole` is the result behind the reply, before any shortening, if it has a page."""

    reply: types.CallToolResult
    whole: Section | SuiteResult | None = None


class Tool(NamedTuple):
    title: str
    arguments: type[arguments.Arguments]
    result: type[Result]
    run: Callable[[Any, ServerSettings], Answer]
    description: str
    may_use_judge: bool = False

    @property
    def has_page(self) -> bool:
        return issubclass(self.result, Section | suites.Report | suites.SuiteRun)


def _reply(content: Json, text: str | None = None) -> types.CallToolResult:
    """The text block is the same JSON, unless there is a report to show."""
    text = text or json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=content)


def _calling(
    function: Callable[..., Section], options: type[Any]
) -> Callable[[arguments.Arguments, ServerSettings], Answer]:
    def run(given: arguments.Arguments, settings: ServerSettings) -> Answer:
        result = function(**given.sources(), **given.options(options), root=settings.root)
        return Answer(fit_result(result, given.limit, _reply), result)

    return run


def _compare(given: arguments.CompareArguments, settings: ServerSettings) -> Answer:
    configs = [
        config.options(Config) | config.sources(f"configs[{at}].")
        for at, config in enumerate(given.configs)
    ]
    compare = partial(sections.compare_configs, configs=configs, rules=given.rules)
    return _calling(compare, CompareOptions)(given, settings)


def _check_labels(given: arguments.LabelArguments, settings: ServerSettings) -> Answer:
    check = sections.check_labels(**given.sources(), root=settings.root)
    return Answer(fit_result(shortening.ListedLabels(**dict(check)), given.limit, _reply))


def _read_trace(given: arguments.TraceArguments, settings: ServerSettings) -> Answer:
    trace = sections.read_trace(**given.sources(), root=settings.root)
    return Answer(fit(partial(shortening.short_trace, trace, given.limit), given.limit, _reply))


def _detect(given: arguments.RegressionArguments, settings: ServerSettings) -> Answer:
    detect = partial(sections.detect_prompt_regression, judge_settings=settings.judge)
    return _calling(detect, PromptOptions)(given, settings)


def _generate_report(given: arguments.ReportArguments, _: ServerSettings) -> Answer:
    results = {camel_case(key): value for key, value in given}
    result = suites.apply_gates(results, given.name, given.gates)
    return _report(result, given, with_suite=False)


def _run_suite(given: arguments.SuiteArguments, settings: ServerSettings) -> Answer:
    # Whoever can write a file in the root must not be able to steer the server's requests.
    judge = replace(settings.judge, suite_may_choose=False) if given.judge else None
    result = suites.check_suite(
        given.config, given.gates, given.max_drop, judge, settings.root, given.against, given.only
    )
    return _report(result, given, with_suite=True)


def _explain(given: arguments.ExplainArguments, settings: ServerSettings) -> Answer:
    found = suites.explain(given.id, given.config, against=given.against, root=settings.root)
    # Unwrapped, so that a quoted text can be copied or searched for.
    found.report = render_details(found.id, found.details, width=100_000)
    shortened = partial(shortening.short_explanation, found)
    return Answer(fit(shortened, given.limit, lambda content: _reply(content, content["report"])))


def _history(given: arguments.HistoryArguments, settings: ServerSettings) -> Answer:
    found = suites.history(given.id, given.config, last=given.last, root=settings.root)
    return Answer(fit_result(found, given.limit, _reply))


def _report(result: SuiteResult, given: arguments.Reported, *, with_suite: bool) -> Answer:
    is_example = any(warning.code == "bundled_example" for warning in result.warnings)

    def reply(body: Json) -> types.CallToolResult:
        if is_example and given.format == "markdown":
            body["report"] = f"{suites.EXAMPLE_NOTICE}\n\n{body['report']}"
        content = {"passed": result.passed, "format": given.format} | body
        return _reply(content, body["report" if with_suite else "content"])

    return Answer(
        fit_report(result, given.limit, given.format, reply, with_suite=with_suite), result
    )


TOOLS = {
    "evaluate_retrieval": Tool(
        "Evaluate retrieval",
        arguments.RetrievalArguments,
        RetrievalResult,
        _calling(sections.evaluate_retrieval, RetrievalOptions),
        "Score one retriever against labelled documents or quoted evidence: recall, precision, "
        "nDCG, MRR and more, overall and for the worst queries, and the change from a baseline. "
        "Needs qrels and run. To choose between retrievers, use compare_configs. For pass or fail, "
        "give maxDrop, or give this result and gates to generate_report.",
    ),
    "compare_configs": Tool(
        "Compare configs",
        arguments.CompareArguments,
        ComparisonResult,
        _compare,
        "Rank retrievers, prompts or agents on one metric, and test whether each gap is real. Call "
        "the leader better only if `conclusive` is true. Needs qrels or cases. For one run's "
        "scores per query, use evaluate_retrieval.",
    ),
    "check_tool_calls": Tool(
        "Check an agent's tool calls",
        arguments.ToolCallArguments,
        ToolCallResult,
        _calling(sections.check_tool_calls, AgentRules),
        "Check one recorded agent run: its calls, their arguments and order, its answer and its "
        "budgets. Says why each step failed; indices count from 0. Needs trace. For many tasks or "
        "repeated trials, use check_agent_cases.",
    ),
    "check_agent_cases": Tool(
        "Check a set of agent cases",
        arguments.CasesArguments,
        AgentCasesResult,
        _calling(sections.check_agent_cases, AgentOptions),
        "Check the calls, answers and budgets of many agent tasks over one or more trials: pass "
        "rate, pass^k, flaky cases and, with a baseline, what regressed or broke. Needs cases and "
        "traces. For one trace step by step, use check_tool_calls.",
    ),
    "detect_prompt_regression": Tool(
        "Detect prompt regressions",
        arguments.RegressionArguments,
        RegressionResult,
        _detect,
        "Run a golden set's checks on outputs from before and after a prompt or model change, and "
        "list the cases that regressed, broke, improved or are flaky. It does not generate "
        "outputs. Needs golden and candidate. For tool calls, use check_agent_cases.",
        may_use_judge=True,
    ),
    "generate_report": Tool(
        "Generate a report",
        arguments.ReportArguments,
        suites.Report,
        _generate_report,
        "Apply gates to other tools' results, and write one report with a pass or fail verdict. "
        "Give at least one result, unchanged. With a suite file, use run_suite instead.",
    ),
    "run_suite": Tool(
        "Run a suite",
        arguments.SuiteArguments,
        suites.SuiteRun,
        _run_suite,
        "Check a suite file's recorded data, as `evalsmith run` does in CI: the verdict, its "
        "causes, a report and the results. `gates` and `maxDrop` replace the file's own of the "
        "same name. Then use explain on an id that failed.",
        may_use_judge=True,
    ),
    "explain": Tool(
        "Explain a query or a case",
        arguments.ExplainArguments,
        shortening.ListedExplanation,
        _explain,
        "After run_suite, show why one query or case failed: what should have been found and both "
        "sides' top hits, or the case's input and each trial's calls, answer and failures.",
    ),
    "history": Tool(
        "Show a suite's history",
        arguments.HistoryArguments,
        History,
        _history,
        "Find when quality slipped: a suite's gated scores at each git commit that changed its "
        "results, and whether the change is real. With an id, the commit where that one changed. "
        "For today's verdict, use run_suite.",
    ),
    "read_trace": Tool(
        "List a trace's calls",
        arguments.TraceArguments,
        shortening.ListedTrace,
        _read_trace,
        "List the tool calls in one agent run, with their arguments and results, and its answer, "
        "tokens, seconds and cost. Needs trace. Use it to write `expected` for check_tool_calls.",
    ),
    "check_labels": Tool(
        "Check evidence labels",
        arguments.LabelArguments,
        shortening.ListedLabels,
        _check_labels,
        "Verify labels that quote their evidence: list the quotes that are not in the documents, "
        "with the nearest text, and those too common to mean anything. Needs labels and corpus. "
        "Use it before evaluate_retrieval.",
    ),
}


@cache
def list_tools(*, with_pages: bool = False) -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            title=tool.title,
            description=tool.description,
            input_schema=input_schema(tool.arguments, tool.arguments.shapes),
            output_schema=output_schema(tool.result),
            _meta=app.TOOL_META if with_pages and tool.has_page else None,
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


def tool_named(name: str) -> Tool:
    """An unknown name is an error of the protocol, where bad arguments are one of the tool."""
    if name not in TOOLS:
        message = f"InvalidParams: unknown tool {quote(name)}. {suggest(name, TOOLS)}"
        raise MCPError(types.INVALID_PARAMS, message)
    return TOOLS[name]


def call_tool(
    tool: Tool, given: Mapping[str, Any], settings: ServerSettings, *, with_page: bool
) -> types.CallToolResult:
    # Some clients fill in every optional argument that they do not use with null.
    present = {key: value for key, value in given.items() if value is not None}
    reply, whole = tool.run(parse(tool.arguments, present, ""), settings)
    return app.with_data(reply, whole) if with_page and whole is not None else reply
