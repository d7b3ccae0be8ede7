"""The GitHub Action's step: run a suite, then tell the workflow and the pull request."""

import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from evalsmith.action import inputs, results, workflow
from evalsmith.action.fetching import fetch_base
from evalsmith.errors import EvalsmithError
from evalsmith.files.sources import Folder
from evalsmith.files.writing import write_whole
from evalsmith.report import render
from evalsmith.report.files import protect_inputs, withdraw_reports
from evalsmith.report.markdown import render_markdown
from evalsmith.settings import JudgeSettings
from evalsmith.suite.file import Suite
from evalsmith.suite.runner import run
from evalsmith.text import clip, printable


def main() -> None:
    sys.exit(_step())


def _step() -> int:
    """Exit codes are those of `evalsmith run`."""
    summary = comment = False
    try:
        comment = inputs.flag("comment", default=False)
        summary = inputs.flag("upload-summary", default=True)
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
        map(Path, filter(None, map(inputs.text, ("report-file", "html-report")))), problem
    )
    try:
        # A later step that asks whether the verdict is `fail` must not take this for a pass.
        workflow.set_outputs({"verdict": "fail"})
        _publish(lambda _: _no_verdict(problem), summary, comment)
    except EvalsmithError as error:
        workflow.annotate("error", str(error))
    return 2


def _evaluate(summary: bool, comment: bool) -> int:
    reports = inputs.report_files()
    file = Folder().file(inputs.config())
    suite = Suite.read(file)
    protect_inputs(
        [Path(report.path) for report in reports], [*suite.paths(file.folder()), file.path]
    )
    gates, drops = inputs.assignments("fail-under"), inputs.assignments("max-drop")
    revision = inputs.against() or suite.against
    base = fetch_base(file.folder(), revision) if revision else None
    result = run(suite, file.folder(), gates, drops, JudgeSettings.from_environment(), base)
    # Files first: if one cannot be written, no PASS has been printed.
    for report in reports:
        write_whole(Path(report.path), render(result, report.format))
    workflow.log(render(result, "table"))
    _publish(partial(render_markdown, result), summary, comment)
    # One warning is kept for the comment.
    for warning in results.warnings(result)[: workflow.ANNOTATIONS - 1]:
        workflow.annotate("warning", printable(warning))
    for failure in results.failures(result, workflow.ANNOTATIONS):
        workflow.annotate("error", failure)
    workflow.set_outputs(results.outputs(result) | {r.name: r.path for r in reports})
    return 0 if result.passed else 1


def _publish(markdown: Callable[[int], str], summary: bool, comment: bool) -> None:
    """`markdown` gives the report within a number of bytes."""
    if summary:
        workflow.add_summary(markdown(workflow.SUMMARY_BYTES))
    if comment:
        from evalsmith.action.comment import COMMENT_BYTES, publish

        publish(markdown(COMMENT_BYTES), inputs.config(), inputs.text("github-token"))


def _no_verdict(problem: str) -> str:
    """Markdown. An indented block has no end mark that the message could hold."""
    block = "".join(f"    {printable(line)}\n" for line in clip(problem, 4000).split("\n"))
    return f"## \N{CROSS MARK} ERROR: evalsmith reached no verdict\n\n{block}"
