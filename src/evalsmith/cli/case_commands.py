"""The commands on traces and outputs: agent, calls and prompts."""

import json
from typing import TYPE_CHECKING, Any

import click

from evalsmith.cli.console import emit, screen
from evalsmith.cli.verdict_options import (
    Reporting,
    choice_option,
    gate_options,
    gives_verdict,
    list_option,
    one_section,
    together,
)

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite


def _checks(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
    if not texts:
        return []
    from evalsmith.files.yaml_text import parse_yaml

    return [parse_yaml(text, "--check")[0] for text in texts]


def _pairs(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
    return [[name.strip() for name in text.split(",")] for text in texts]


_case_options = together(
    choice_option(
        "--fail-on", "any", "conclusive", help="Fail on any regression, or only beyond chance."
    ),
    click.option(
        "--min-pass-rate", type=float, help="The share of a case's trials that must pass."
    ),
    click.option(
        "--check",
        "checks",
        multiple=True,
        callback=_checks,
        metavar="CHECK",
        help="A check on every answer, as in '{type: contains, value: Refunded}'. Repeatable.",
    ),
    click.option("--max-tokens", type=int, help="The most tokens that one trial may use."),
    click.option("--max-seconds", type=float, help="The longest that one trial may take."),
    click.option("--max-cost", type=float, help="The most that one trial may cost."),
    gate_options,
)


@click.command(cls=Reporting)
@click.argument("trace")
@click.argument("expected", required=False)
@click.option("--cases", is_flag=True, help="TRACE holds many traces and EXPECTED their cases.")
@click.option("--baseline", metavar="TRACES", help="With --cases: main's traces.")
@_case_options
@choice_option("--order", "strict", "lax", "in_order", help="How calls line up; default strict.")
@choice_option("--extra-calls", "allow", "forbid", help="By default forbidden under strict only.")
@click.option("--parallel", metavar="any_order", help="Calls of one reply may come in any order.")
@list_option("--only-tools", metavar="TOOL,...", help="Check these tools alone.")
@list_option("--ignore-tools", metavar="TOOL,...", help="Leave these tools out.")
@click.option("--failed-calls", metavar="ignore", help="Leave out calls that failed.")
@click.option("--error-pattern", metavar="REGEX", help="A result that matches is a failed call.")
@list_option("--forbidden-tools", metavar="TOOL,...", help="Fail if one of these is called.")
@list_option(
    "--before", metavar="A,B", parse=_pairs, help="B may be called only after A. Repeatable."
)
@click.option(
    "--extra-args", metavar="forbid", help="Fail a call with arguments that are not listed."
)
@click.option("--max-calls", type=int, help="Fail if there are more calls.")
@gives_verdict
def agent(trace: str, expected: str | None, cases: bool, **rules: Any) -> "tuple[Suite, Folder]":
    """Check an agent's tool calls, answer and budgets."""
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
@click.option(
    "--as-expected",
    is_flag=True,
    help="Print an expected file that this trace passes, or the cases that a set of traces pass.",
)
@click.option("--id", "case_id", help="With --as-expected: print one trace as a case with this id.")
def calls(trace: str, shown: str, as_expected: bool, case_id: str | None) -> None:
    """List the tool calls in a trace, with its answer and usage."""
    from evalsmith.api.sections import read_trace
    from evalsmith.cases.pinning import pin
    from evalsmith.files.sources import Folder
    from evalsmith.report.terminal import render_calls

    if as_expected or case_id is not None:
        emit(json.dumps(pin(Folder().file(trace), case_id), indent=2, ensure_ascii=False) + "\n")
    elif shown == "json":
        listed = [
            call.model_dump(mode="json", exclude={"result"}) for call in read_trace(trace).calls
        ]
        emit(json.dumps(listed, indent=2, ensure_ascii=False) + "\n")
    else:
        emit(render_calls(read_trace(trace), *screen()))


COMMANDS = (agent, calls, prompts)
