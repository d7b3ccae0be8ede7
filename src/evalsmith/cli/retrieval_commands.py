"""The commands on runs: retrieval, compare, unjudged and labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsmith.cli.console import emit, progress_bar, say, screen
from evalsmith.cli.suite_commands import open_suite
from evalsmith.cli.verdict_options import (
    Reporting,
    choice_option,
    gate_options,
    given,
    gives_verdict,
    list_option,
    one_section,
    split_list,
    together,
)
from evalsmith.errors import InputError

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite

_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".trec", ".run", ".parquet")


def _cutoffs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[int]:
    try:
        return [int(part) for part in split_list(context, option, values)]
    except ValueError:
        raise click.BadParameter("give whole numbers, as in 1,5,10.") from None


def _columns(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str] | list[str]:
    parts = split_list(context, option, values)
    if parts and all("=" in part for part in parts):
        return dict(part.split("=", 1) for part in parts)
    return parts


_scoring_options = together(
    list_option("-k", "--k", metavar="N,...", parse=_cutoffs, help="Cut-offs; default 1,3,5,10."),
    click.option("-l", "--min-grade", type=int, help="The lowest relevant grade; default 1."),
    choice_option("--empty-queries", "skip", "zero", help="Queries with nothing relevant."),
    click.option("--queries", metavar="FILE", help="Each query's id, text and tags."),
    click.option("--chunk-separator", metavar="TEXT", help="Chunk ids are DOCUMENT, TEXT, PART."),
    click.option("--chunk-map", metavar="FILE", help="Maps chunk ids to document ids."),
    choice_option("--chunk-count", "documents", "chunks", help="What a cut-off counts."),
    choice_option(
        "--order-by", "score", "distance", "position", help="What ranks the hits of each run."
    ),
    click.option("--drop-self-hits", is_flag=True, help="Drop a hit whose id is the query's."),
    click.option("-J", "--judged-only", is_flag=True, help="Drop unjudged hits, as trec_eval -J."),
    click.option("--samples", type=int, help="Bootstrap resamples; default 1000."),
    click.option("--seed", type=int, help="Bootstrap seed; default 42."),
    click.option("--confidence", type=float, help="Confidence level; default 0.95."),
    click.option("--qrels-format", metavar="NAME", help="The format of QRELS, if ambiguous."),
    click.option("--run-format", metavar="NAME", help="The format of each run, if ambiguous."),
    list_option("--qrels-columns", metavar="ROLES", parse=_columns, help="As --run-columns."),
    list_option(
        "--run-columns",
        metavar="ROLES",
        parse=_columns,
        help="As in query,doc,rank for a file without a header, or doc=metadata.source.",
    ),
)


def _scoring(qrels: str, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The section's keys, and how to read each run."""
    take = options.pop
    reading = given(format=take("run_format"), columns=take("run_columns"))
    nested = {
        "qrels": given(path=qrels, format=take("qrels_format"), columns=take("qrels_columns")),
        "chunks": given(
            separator=take("chunk_separator"), map=take("chunk_map"), count=take("chunk_count")
        ),
        "bootstrap": given(
            samples=take("samples"), seed=take("seed"), confidence=take("confidence")
        ),
    }
    return options | nested, reading


@click.command(cls=Reporting)
@click.argument("qrels")
@click.argument("run", required=False)
@list_option("-m", "--metric", "metrics", metavar="METRIC", help="Also report it. Repeatable.")
@click.option("--baseline", metavar="RUN", help="Main's run, to compare against.")
@click.option("--baseline-chunk-map", metavar="FILE", help="The baseline's own chunk map.")
@gate_options
@_scoring_options
@gives_verdict
def retrieval(
    qrels: str,
    run: str | None,
    baseline: str | None,
    baseline_chunk_map: str | None,
    **options: Any,
) -> "tuple[Suite, Folder]":
    """Score a run against judged ids or quoted evidence.

    A ragas or DeepEval data set holds both, and needs no RUN.
    """
    if baseline_chunk_map and not baseline:
        raise click.UsageError("--baseline-chunk-map needs --baseline.")
    section, reading = _scoring(qrels, options)
    own = given(chunks=given(map=baseline_chunk_map))
    before = None if baseline is None else {"path": baseline, **reading, **own}
    scored = {"path": qrels if run is None else run, **reading}
    return one_section("retrieval", run=scored, baseline=before, **section)


@click.command(cls=Reporting)
@click.argument("qrels", metavar="LABELS")
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@click.option(
    "--of",
    type=click.Choice(["retrieval", "prompts", "agent", "answers"]),
    help="With prompts or agent, LABELS has cases and each RUN has outputs or traces.",
)
@list_option(
    "-m",
    "--metric",
    "metrics",
    metavar="METRIC",
    help="Ranks the runs; default ndcg@10, or evidence_recall@4000c. More are also reported. "
    "For cases, pass_rate or check.NAME.",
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
    metric = next(iter(section["metrics"]), None)
    if section["of"] not in (None, "retrieval"):
        section["metrics"] = None
    if section["of"] in ("prompts", "agent"):
        section["cases"] = section.pop("qrels")
    return one_section("compare", configs=configs, metric=metric, **section)


def _named_run(argument: str) -> tuple[str, str]:
    name, _, path = argument.partition("=")
    if path and not Path(argument).exists():
        return name, path
    file = Path(argument.removesuffix(".gz"))
    return file.stem if file.suffix.lower() in _DATA_SUFFIXES else file.name, argument


@click.command()
@click.argument("config", required=False)
@click.option(
    "-k",
    "--depth",
    type=click.IntRange(1, 10_000),
    default=10,
    show_default=True,
    help="How far down each list to look.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A new file to write, instead of printing.",
)
def unjudged(config: str | None, depth: int, output: Path | None) -> None:
    """List retrieved documents that nobody has judged, as a CSV to grade."""
    from evalsmith.files.writing import BYTE_ORDER_MARK, write_whole
    from evalsmith.report.csv_report import render_unjudged
    from evalsmith.suite.unjudged import find_unjudged
    from evalsmith.text import count

    suite, folder = open_suite(config)
    if output and output.is_file():
        raise InputError(f"{output}: exists already, and may hold grades. Name a new file.")
    with progress_bar():
        found = find_unjudged(suite, folder, depth)
    if output:
        write_whole(output, BYTE_ORDER_MARK + render_unjudged(found))
    else:
        emit(render_unjudged(found))
    say(f"{count(len(found), 'pair')} to grade. Fill in `relevance`, then add the file to `qrels`.")


@click.group()
def labels() -> None:
    """Work with labels that quote their evidence."""


@labels.command()
@click.argument("labels_file", metavar="LABELS")
@click.argument("corpus")
@list_option("--corpus-columns", metavar="ROLES", parse=_columns, help="As in id=url,text=body.")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def check(labels_file: str, corpus: str, corpus_columns: Any, as_json: bool) -> int:
    """Find quotes that are not in the documents, or are too common there.

    CORPUS is a folder of text files, or JSON Lines with an id and a text.
    """
    from evalsmith.api import sections
    from evalsmith.report.terminal import render_label_check

    with progress_bar():
        result = sections.check_labels(labels_file, given(path=corpus, columns=corpus_columns))
    emit(
        result.model_dump_json(indent=2) + "\n"
        if as_json
        else render_label_check(result, *screen())
    )
    return 0 if result.passed else 1


COMMANDS = (retrieval, compare, unjudged, labels)
