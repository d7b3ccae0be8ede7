"""What the commands that give a verdict share: options, reports and the exit code."""

import os
from collections.abc import Callable, Iterable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from evalsmith.cli.console import emit, progress_bar, say, screen
from evalsmith.report import FORMATS, format_for, render
from evalsmith.settings import DEFAULT_SUITE, JudgeSettings

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite
    from evalsmith.suite.results import SuiteResult


F = TypeVar("F", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several click options as one decorator."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


verbose_option = click.option(
    "-v", "--verbose", is_flag=True, help="Print every table, not just what fits a screen."
)

report_options = together(
    verbose_option,
    click.option(
        "-f",
        "--format",
        "shown",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        default="table",
        help="What to print; by default the table.",
    ),
    click.option(
        "-r",
        "--report",
        "reports",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Also write a .md, .json, .xml (JUnit), .html or .csv report. Repeatable.",
    ),
    click.option(
        "--report-format",
        type=click.Choice([name for name in FORMATS if name != "table"], case_sensitive=False),
        help="The report's format, whatever its name.",
    ),
)

gate_options = together(
    click.option(
        "--fail-under",
        multiple=True,
        metavar="METRIC=VALUE",
        help="Fail if the score is lower, as in recall@5=0.8. Repeatable.",
    ),
    click.option(
        "--max-drop",
        multiple=True,
        metavar="METRIC=VALUE",
        help="Fail if the metric is lower than the baseline's by more than this. Repeatable.",
    ),
)


class Reporting(click.Command):
    """A command that writes reports. If it reaches no verdict, its earlier reports say so."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            super().parse_args(lenient, given)
            _withdraw(lenient, error.format_message())
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BaseException as error:
            _withdraw(ctx, str(error) or "the run was interrupted.")
            raise


def _withdraw(context: click.Context, problem: str) -> None:
    from evalsmith.report.files import withdraw_reports

    # `evalsmith report` reads a report, which must survive even if it is also named as the output.
    saved = os.path.realpath(context.params.get("saved") or ".")
    withdraw_reports(
        [p for p in context.params.get("reports") or () if os.path.realpath(p) != saved], problem
    )


def publish(
    reach: Callable[[], "SuiteResult"],
    inputs: Iterable[Path],
    shown: str,
    reports: tuple[Path, ...],
    report_format: str | None,
    verbose: bool,
) -> int:
    """Reach a verdict, write and print its reports, and give the exit code."""
    from evalsmith.files.writing import write_whole
    from evalsmith.report.files import protect_inputs

    if report_format and len(reports) != 1:
        raise click.UsageError("--report-format goes with exactly one --report FILE.")
    formats = {path: report_format or format_for(path) for path in reports}
    protect_inputs(reports, inputs)
    with progress_bar():
        result = reach()
        contents = {name: render(result, name) for name in {*formats.values(), shown} - {"table"}}
    # Files first: if one cannot be written, no PASS has been printed.
    for path, name in formats.items():
        write_whole(path, contents[name])
        say(f"Report written to {path}")
    if shown == "table":
        from evalsmith.report.terminal import render_table

        contents[shown] = render_table(result, *screen(), verbose=verbose)
    emit(contents[shown])
    return 0 if result.passed else 1


def gives_verdict(build: Callable[..., "tuple[Suite, Folder]"]) -> Callable[..., int]:
    """Turn a function that builds a suite into a command that runs and reports it."""

    @wraps(build)
    def command(
        shown: str,
        reports: tuple[Path, ...],
        report_format: str | None,
        verbose: bool,
        fail_under: tuple[str, ...] = (),
        max_drop: tuple[str, ...] = (),
        against: str | None = None,
        only: tuple[str, ...] = (),
        **arguments: Any,
    ) -> int:
        from evalsmith.suite.file import parse_assignments
        from evalsmith.suite.runner import run

        if any(not text.strip() or text.strip()[0] == "#" for text in fail_under + max_drop):
            raise click.UsageError("--fail-under and --max-drop take METRIC=VALUE.")
        gates = parse_assignments(fail_under, "--fail-under")
        drops = parse_assignments(max_drop, "--max-drop")
        suite, folder = build(**arguments)
        inputs = suite.paths(folder)
        if "config" in arguments:
            inputs.append(Path(arguments["config"] or folder.file(DEFAULT_SUITE).path))
        judge = JudgeSettings.from_environment()
        reach = partial(run, suite, folder, gates, drops, judge, against, only)
        return publish(reach, inputs, shown, reports, report_format, verbose)

    return report_options(command)


def one_section(section: str, **values: Any) -> "tuple[Suite, Folder]":
    """The suite that a command on plain files stands for."""
    from evalsmith.base import parse
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite

    return parse(Suite, {section: given(**values)}, ""), Folder()


def given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, [], {})}


def split_list(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    """A repeatable option that also takes a comma-separated list."""
    return [part.strip() for value in values for part in value.split(",")]


def list_option(*names: str, metavar: str, help: str, parse: Any = split_list) -> Callable[[F], F]:
    return click.option(*names, multiple=True, callback=parse, metavar=metavar, help=help)


def choice_option(name: str, *choices: str, help: str) -> Callable[[F], F]:
    return click.option(name, type=click.Choice(choices, case_sensitive=False), help=help)
