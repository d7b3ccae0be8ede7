"""Commands for a first minute. Each builds a suite of one section from its arguments."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsmith.cli.verdict_options import F, Reporting, gate_options, gives_verdict, together

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite

_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".trec", ".run", ".parquet")


def _suite(section: str, **values: Any) -> "tuple[Suite, Folder]":
    from evalsmith.base import parse
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite

    return parse(Suite, {section: _given(**values)}, ""), Folder()


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, [], {})}


def _split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """A repeatable option that also takes a comma-separated list."""
    return [part.strip() for value in values for part in value.split(",")]


def _cutoffs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[int]:
    try:
        return [int(part) for part in _split(context, option, values)]
    except ValueError:
        raise click.BadParameter("give whole numbers, as in 1,5,10.") from None


def _columns(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str] | list[str]:
    parts = _split(context, option, values)
    if parts and all("=" in part for part in parts):
        return dict(part.split("=", 1) for part in parts)
    return parts


def _list_option(*names: str, metavar: str, help: str, parse: Any = _split) -> Callable[[F], F]:
    return click.option(*names, multiple=True, callback=parse, metavar=metavar, help=help)


def _choice_option(name: str, *choices: str, help: str) -> Callable[[F], F]:
    return click.option(name, type=click.Choice(choices, case_sensitive=False), help=help)


_scoring_options = together(
    _list_option("-k", "--k", metavar="N,...", parse=_cutoffs, help="Cut-offs; default 1,3,5,10."),
    click.option("-l", "--min-grade", type=int, help="The lowest relevant grade; default 1."),
    _choice_option("--empty-queries", "skip", "zero", help="Queries with nothing relevant."),
    click.option("--queries", metavar="FILE", help="Each query's id, text and tags."),
    click.option("--chunk-separator", metavar="TEXT", help="Chunk ids are DOCUMENT, TEXT, PART."),
    click.option("--chunk-map", metavar="FILE", help="Maps chunk ids to document ids."),
    click.option("--samples", type=int, help="Bootstrap resamples; default 1000."),
    click.option("--seed", type=int, help="Bootstrap seed; default 42."),
    click.option("--confidence", type=float, help="Confidence level; default 0.95."),
    click.option("--qrels-format", metavar="NAME", help="The format of QRELS, if ambiguous."),
    click.option("--run-format", metavar="NAME", help="The format of each run, if ambiguous."),
    _list_option("--qrels-columns", metavar="ROLES", parse=_columns, help="As --run-columns."),
    _list_option(
        "--run-columns",
        metavar="ROLES",
        parse=_columns,
        help="As in query,doc,rank for a file without a header, or score=bm25 for one with.",
    ),
)
_case_options = together(
    _choice_option(
        "--fail-on", "any", "conclusive", help="Fail on any regression, or only beyond chance."
    ),
    click.option(
        "--min-pass-rate", type=float, help="The share of a case's trials that must pass."
    ),
    gate_options,
)


def _scoring(qrels: str, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The section's keys, and how to read each run."""
    take = options.pop
    reading = _given(format=take("run_format"), columns=take("run_columns"))
    nested = {
        "qrels": _given(path=qrels, format=take("qrels_format"), columns=take("qrels_columns")),
        "chunks": _given(separator=take("chunk_separator"), map=take("chunk_map")),
        "bootstrap": _given(
            samples=take("samples"), seed=take("seed"), confidence=take("confidence")
        ),
    }
    return options | nested, reading


@click.command(cls=Reporting)
@click.argument("qrels")
@click.argument("run")
@_list_option("-m", "--metric", "metrics", metavar="METRIC", help="Also report it. Repeatable.")
@click.option("--baseline", metavar="RUN", help="Main's run, to compare against.")
@gate_options
@_scoring_options
@gives_verdict
def retrieval(qrels: str, run: str, baseline: str | None, **options: Any) -> "tuple[Suite, Folder]":
    """Score a run against relevance judgements."""
    section, reading = _scoring(qrels, options)
    before = None if baseline is None else {"path": baseline, **reading}
    return _suite("retrieval", run={"path": run, **reading}, baseline=before, **section)


@click.command(cls=Reporting)
@click.argument("qrels")
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@_list_option(
    "-m",
    "--metric",
    "metrics",
    metavar="METRIC",
    help="Ranks the runs; default ndcg@10. Further ones are also reported.",
)
@_scoring_options
@gives_verdict
def compare(qrels: str, runs: tuple[str, ...], **options: Any) -> "tuple[Suite, Folder]":
    """Rank runs, and say whether the gap is real. Name one as NAME=RUN."""
    section, reading = _scoring(qrels, options)
    named = [_named_run(run) for run in runs]
    names = [name for name, _ in named]
    configs = [
        {"name": name if names.count(name) == 1 else path, "run": {"path": path, **reading}}
        for name, path in named
    ]
    return _suite(
        "compare", configs=configs, metric=next(iter(section["metrics"]), None), **section
    )


def _named_run(argument: str) -> tuple[str, str]:
    name, _, path = argument.partition("=")
    if path and not Path(argument).exists():
        return name, path
    file = Path(argument.removesuffix(".gz"))
    return file.stem if file.suffix.lower() in _DATA_SUFFIXES else file.name, argument


@click.command(cls=Reporting)
@click.argument("trace")
@click.argument("expected")
@click.option("--cases", is_flag=True, help="TRACE holds many traces and EXPECTED their cases.")
@click.option("--baseline", metavar="TRACES", help="With --cases: main's traces.")
@_case_options
@_choice_option("--order", "strict", "lax", "in_order", help="How calls line up; default strict.")
@_choice_option("--extra-calls", "allow", "forbid", help="By default forbidden under strict only.")
@click.option("--parallel", metavar="any_order", help="Calls of one turn may come in any order.")
@_list_option("--only-tools", metavar="TOOL,...", help="Check these tools alone.")
@_list_option("--ignore-tools", metavar="TOOL,...", help="Leave these tools out.")
@click.option("--failed-calls", metavar="ignore", help="Leave out calls that failed.")
@click.option("--error-pattern", metavar="REGEX", help="A result that matches is a failed call.")
@_list_option("--forbidden-tools", metavar="TOOL,...", help="Fail if one of these is called.")
@click.option("--max-calls", type=int, help="Fail if there are more calls.")
@gives_verdict
def agent(trace: str, expected: str, cases: bool, **rules: Any) -> "tuple[Suite, Folder]":
    """Check an agent's tool calls against the expected ones."""
    if cases:
        return _suite("agent", traces=trace, cases=expected, **rules)
    return _suite("agent", trace=trace, expected=expected, **rules)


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
    return _suite("prompts", golden=golden, judge={"enabled": judge}, **sides, **options)


COMMANDS = (retrieval, compare, agent, prompts)
