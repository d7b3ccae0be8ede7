"""The commands on traces and outputs: agent, calls and prompts."""

import json
from typing import TYPE_CHECKING, Any

import click

from evalsmith.cli.console import emit, screen
from evalsmith.cli.quick import choice_option, list_option, one_section
from evalsmith.cli.verdict_options import Reporting, gate_options, gives_verdict, together

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite

_case_options = together(
    choice_option(
        "--fail-on", "any", "conclusive", help="Fail on any regression, or only beyond chance."
    ),
    click.option(
        "--min-pass-rate", type=float, help="The share of a case's trials that must pass."
    ),
    gate_options,
)


@click.command(cls=Reporting)
@click.argument("trace")
@click.argument("expected")
@click.option("--cases", is_flag=True, help="TRACE holds many traces and EXPECTED their cases.")
@click.option("--baseline", metavar="TRACES", help="With --cases: main's traces.")
@_case_options
@choice_option("--order", "strict", "lax", "in_order", help="How calls line up; default strict.")
@choice_option("--extra-calls", "allow", "forbid", help="By default forbidden under strict only.")
@click.option("--parallel", metavar="any_order", help="Calls of one turn may come in any order.")
@list_option("--only-tools", metavar="TOOL,...", help="Check these tools alone.")
@list_option("--ignore-tools", metavar="TOOL,...", help="Leave these tools out.")
@click.option("--failed-calls", metavar="ignore", help="Leave out calls that failed.")
@click.option("--error-pattern", metavar="REGEX", help="A result that matches is a failed call.")
@list_option("--forbidden-tools", metavar="TOOL,...", help="Fail if one of these is called.")
@click.option("--max-calls", type=int, help="Fail if there are more calls.")
@gives_verdict
def agent(trace: str, expected: str, cases: bool, **rules: Any) -> "tuple[Suite, Folder]":
    """Check an agent's tool calls against the expected ones."""
    if cases:
        return one_section("agent", traces=trace, cases=expected, **rules)
    return one_section("agent", trace=trace, expected=expected, **rules)


@click.command(cls=Reporting)
@click.argument("golden")
@click.argument("outputs", nargs=-1, required=True, metavar="[BASELINE] CANDIDATE")
@_case_options
@click.option("--judge", is_flag=True, help="Add the opinion of the model in EVALSMITH_JUDGE_*.")
@gives_verdict
def prompts(
    golden: str, outputs: tuple[str, ...], judge: bool, **options: Any
) -> "tuple[Suite, Folder]":
    """Check outputs against a golden set, and find regressions."""
    if len(outputs) > 2:
        raise click.UsageError("Give GOLDEN BASELINE CANDIDATE, or GOLDEN CANDIDATE.")
    sides = dict(zip(("candidate", "baseline"), reversed(outputs), strict=False))
    return one_section("prompts", golden=golden, judge={"enabled": judge}, **sides, **options)


@click.command()
@click.argument("trace")
@click.option(
    "-f",
    "--format",
    "shown",
    type=click.Choice(["table", "json"], case_sensitive=False),
    default="table",
    help="What to print; by default the table.",
)
@click.option("--as-expected", is_flag=True, help="Print an expected file that this trace passes.")
def calls(trace: str, shown: str, as_expected: bool) -> None:
    """List the tool calls in a trace."""
    from evalsmith.agent import expected
    from evalsmith.files.sources import Folder
    from evalsmith.logs.reading import load_trace
    from evalsmith.report.terminal import render_calls

    found = load_trace(Folder().file(trace)).calls
    if as_expected:
        emit(json.dumps(expected.as_expected(found), indent=2, ensure_ascii=False) + "\n")
    elif shown == "json":
        listed = [
            {"tool": c.tool, "args": c.args, "group": c.group}
            | ({"failed": c.failed} if c.answered else {})
            for c in found
        ]
        emit(json.dumps(listed, indent=2, ensure_ascii=False) + "\n")
    else:
        rows = [
            (number, call.tool, json.dumps(call.args, ensure_ascii=False), bool(call.failed))
            for number, call in enumerate(found, 1)
        ]
        emit(render_calls(rows, *screen()))


COMMANDS = (agent, calls, prompts)
