"""`evalsmith calls`: what a trace holds."""

import json

import click

from evalsmith.cli.console import emit, screen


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


COMMANDS = (calls,)
