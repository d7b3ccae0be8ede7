"""The GitHub Action's step: run a suite, then tell the workflow and the pull request."""

import json
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

from evalsmith.action import workflow
from evalsmith.action.fetching import fetch_base
from evalsmith.base.results import round_score
from evalsmith.errors import EvalsmithError
from evalsmith.files.sources import Folder
from evalsmith.files.writing import write_whole
from evalsmith.report import render
from evalsmith.report.files import protect_inputs, withdraw_reports
from evalsmith.report.markdown import render_markdown
from evalsmith.settings import JudgeSettings
from evalsmith.suite.file import Suite
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.runner import run
from evalsmith.text import clip, count, printable

_SUBJECTS = {
    "gates": "Gate",
    "toolCalls": "Tool calls,",
    "agentCases": "Agent case",
    "regression": "Prompt case",
    "answers": "Answer to",
}


def main() -> None:
    sys.exit(_step())


def _step() -> int:
    """Exit codes are those of `evalsmith run`."""
    summary = comment = False
    try:
        comment = workflow.flag_input("comment", default=False)
        summary = workflow.flag_input("upload-summary", default=True)
        return _evaluate(summary, comment)
    except EvalsmithError as error:
        problem = str(error)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        workflow.log(traceback.format_exc())
        problem = f"Unexpected {type(error).__name__}. This is a bug in evalsmith; see the log."
    workflow.annotate("error", problem)
    withdraw_reports(
        map(Path, filter(None, map(workflow.text_input, ("report-file", "html-report")))), problem
    )
    try:
        # A later step that asks whether the verdict is `fail` must not take this for a pass.
        workflow.set_outputs({"verdict": "fail"})
        _publish(lambda _: _no_verdict(problem), summary, comment)
    except EvalsmithError as error:
        workflow.annotate("error", str(error))
    return 2


def _evaluate(summary: bool, comment: bool) -> int:
    reports = workflow.report_files()
    file = Folder().file(workflow.config())
    suite = Suite.read(file)
    protect_inputs(
        [Path(report.path) for report in reports], [*suite.paths(file.folder()), file.path]
    )
    gates, drops = workflow.assignments("fail-under"), workflow.assignments("max-drop")
    revision = workflow.against() or suite.against
    base = fetch_base(file.folder(), revision) if revision else None
    result = run(suite, file.folder(), gates, drops, JudgeSettings.from_environment(), base)
    # Files first: if one cannot be written, no PASS has been printed.
    for report in reports:
        write_whole(Path(report.path), render(result, report.format))
    workflow.log(render(result, "table"))
    _publish(partial(render_markdown, result), summary, comment)
    # One warning is kept for the comment.
    for warning in _warnings(result)[: workflow.ANNOTATIONS - 1]:
        workflow.annotate("warning", printable(warning))
    for failure in _failures(result, workflow.ANNOTATIONS):
        workflow.annotate("error", failure)
    workflow.set_outputs(_outputs(result) | {r.name: r.path for r in reports})
    return 0 if result.passed else 1


def _publish(markdown: Callable[[int], str], summary: bool, comment: bool) -> None:
    """`markdown` gives the report within a number of bytes."""
    if summary:
        workflow.add_summary(markdown(workflow.SUMMARY_BYTES))
    if comment:
        from evalsmith.action.comment import COMMENT_BYTES, publish

        publish(markdown(COMMENT_BYTES), workflow.config(), workflow.text_input("github-token"))


def _no_verdict(problem: str) -> str:
    """Markdown. An indented block has no end mark that the message could hold."""
    block = "".join(f"    {printable(line)}\n" for line in clip(problem, 4000).split("\n"))
    return f"## \N{CROSS MARK} ERROR: evalsmith reached no verdict\n\n{block}"


def _outputs(result: SuiteResult) -> dict[str, str]:
    """An output that is left out is empty to the workflow."""
    values = {
        "verdict": "pass" if result.passed else "fail",
        "failed-gates": str(sum(not gate.passed for gate in result.gates)),
        "metrics": "{}",
    }
    if (retrieval := result.retrieval) is not None:
        metrics = {name: round_score(score) for name, score in retrieval.metrics.items()}
        values["metrics"] = json.dumps(metrics, separators=(",", ":"))
        if "mrr" in retrieval.metrics:
            values["mrr"] = _score(retrieval.metrics["mrr"])
    if result.tool_calls is not None:
        values["tool-calls"] = _score(result.tool_calls.score)
    if result.agent_cases is not None:
        values["agent-pass-rate"] = _score(result.agent_cases.pass_rate)
    if (prompts := result.regression) is not None:
        values["prompt-pass-rate"] = _score(prompts.candidate_pass_rate)
        values["prompt-regressions"] = str(len(prompts.regressions))
    if result.answers is not None:
        values["answer-pass-rate"] = _score(result.answers.candidate_pass_rate)
    if result.comparison is not None:
        values["winner"] = result.comparison.winner
    return values


def _score(value: float) -> str:
    return f"{round_score(value):g}"


def _warnings(result: SuiteResult) -> list[str]:
    removed = result.against.lines(20) if result.against else []
    first = [f"This branch took away: {'; '.join(removed)}"] if removed else []
    return [*first, *(warning.message for warning in result.warnings)]


def _failures(result: SuiteResult, most: int) -> list[str]:
    """A line per failure. Sections take turns, so that a long one cannot crowd out the others."""
    by_suite = defaultdict(list)
    for suite, name, failure, _ in result.outcomes():
        if failure:
            by_suite[suite].append(
                printable(f"{_SUBJECTS.get(suite, suite)} {clip(name, 200)}: {failure}")
            )
    lines = list(filter(None, chain.from_iterable(zip_longest(*by_suite.values()))))
    if len(lines) <= most:
        return lines
    rest = count(len(lines) - most + 1, "more failure")
    return [*lines[: most - 1], f"{rest}. The log and the reports list them."]
