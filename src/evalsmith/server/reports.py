"""The two tools that end in a verdict. It is decided on everything; only the report is cut."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcp import types

from evalsmith.base import Section
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.report import render
from evalsmith.report.consistency import require_consistent
from evalsmith.server.arguments import ReportArguments, SuiteArguments
from evalsmith.server.settings import ServerSettings
from evalsmith.server.shortening import DEFAULT_LIMIT, GATED_LISTS, Json, fit
from evalsmith.suite import runner
from evalsmith.suite.example import example_folder
from evalsmith.suite.gates import parse_gate
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.verdict import decide
from evalsmith.text import quote


def generate_report(given: ReportArguments, _settings: ServerSettings) -> types.CallToolResult:
    sections: dict[str, Any] = {key: value for key, value in given if isinstance(value, Section)}
    if not sections:
        raise InputError(
            "there is nothing to report. Give at least one of `retrieval`, `comparison`, "
            "`toolCalls`, `agentCases` and `regression`."
        )
    require_consistent(sections)
    for gate, threshold in given.gates.items():
        _check_kept(gate, threshold, sections)
    result = decide(given.name, given.gates, **sections)
    return _reply(result, given, lambda _suite, report: {"content": report})


def _check_kept(gate: str, threshold: float, sections: dict[str, Any]) -> None:
    """Refuse a gate whose score may have been left out: failing it could be the wrong verdict."""
    key = parse_gate(gate).section
    section = sections.get(key)
    if section is None or not any(map(section.left_out, GATED_LISTS)):
        return
    with suppress(InputError):
        if decide("", {gate: threshold}, **{key: section}).gates[0].actual is not None:
            return
    raise InputError(
        f"gate {quote(gate)}: its score is not in this result, which was shortened. "
        f"Get the result again with a `limit` above {DEFAULT_LIMIT}, or use run_suite."
    )


def run_suite(given: SuiteArguments, settings: ServerSettings) -> types.CallToolResult:
    if given.config is None:
        file = Folder(example_folder()).file("evalsmith.yaml")
    else:
        file = Folder(settings.root, settings.root).file(given.config)
    suite = runner.read_suite(file)
    if suite.prompts:
        # Whoever can write a file in the root must not be able to steer the server's requests.
        suite.prompts.judge.base_url = None
    judge = settings.judge if given.judge else None
    result = runner.run(suite, file.folder(), given.gates, given.max_drop, judge)
    return _reply(result, given, lambda short, report: {"report": report, "suite": short})


def _reply(
    result: SuiteResult,
    given: ReportArguments | SuiteArguments,
    body: Callable[[Json, str], Json],
) -> types.CallToolResult:
    def rendered(short: Json) -> types.CallToolResult:
        report = render(SuiteResult.model_validate(short), given.format)
        content = {"passed": result.passed, "format": given.format} | body(short, report)
        return types.CallToolResult(
            content=[types.TextContent(text=report)], structured_content=content
        )

    return fit(result, given.limit, rendered)
