"""Commands that work on a suite file: run, record, report, explain, history, init and schema."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsmith.cli.console import emit, progress_bar, say, screen
from evalsmith.cli.verdict_options import (
    Reporting,
    gate_options,
    gives_verdict,
    publish,
    report_options,
    verbose_option,
)
from evalsmith.errors import InputError, RecordError
from evalsmith.settings import DEFAULT_SUITE
from evalsmith.text import clip, printable

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite

_DETAIL_LINES = 40
_HISTORY_FILES = ("json", "csv", "html")
_STARTERS = Path(__file__).with_name("starters")
# An installer leaves bytecode beside them.
_STARTER_FILES = (".py", ".yaml", ".md")
_ATTRIBUTES = """# Pull requests show changed answers, and fold away evalsmith's own files.
recorded/** text=auto eol=lf
recorded/**/.evalsmith/** linguist-generated
"""


def open_suite(config: str | None, *, example: bool = False) -> "tuple[Suite, Folder]":
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite
    from evalsmith.suite.runner import example_folder

    if config is None and not example and not Path(DEFAULT_SUITE).exists():
        raise InputError(
            f"{DEFAULT_SUITE}: no such file. Name a suite, write one with `evalsmith init`, "
            "or try `evalsmith run --example`."
        )
    here = Folder(example_folder()) if example else Folder()
    file = here.file(DEFAULT_SUITE if config is None else config)
    return Suite.read(file), file.folder()


_against_option = click.option(
    "--against",
    metavar="REVISION",
    help="Take each baseline from git, at the merge base with this, as in origin/main.",
)


@click.command(cls=Reporting)
@click.argument("config", required=False)
@click.option("--example", is_flag=True, help="Run the bundled example.")
@click.option("--only", multiple=True, metavar="SECTION", help="Run just this one. Repeatable.")
@_against_option
@gate_options
@gives_verdict
def run(config: str | None, example: bool) -> "tuple[Suite, Folder]":
    """Run a suite; by default evalsmith.yaml."""
    if example and config is not None:
        raise click.UsageError("Give either CONFIG or --example.")
    return open_suite(config, example=example)


@click.command()
@click.argument("config", required=False)
@click.option("--only", multiple=True, metavar="NAME", help="A section or a config. Repeatable.")
@click.option("--case", "cases", multiple=True, metavar="ID", help="Try just this one. Repeatable.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Try just these. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Say how many trials are due, and why.")
@click.option("--retry-errors", is_flag=True, help="Ask again where a call failed.")
@click.option("--afresh", is_flag=True, help="Make every call again, even if nothing changed.")
@click.option("--offline", is_flag=True, help="Ask no model: use only the stored replies.")
@click.option("--force", is_flag=True, help="Replace a file that record did not write.")
@click.option("--keep-going", is_flag=True, help="Go on even if most calls fail.")
@click.option("--against", metavar="REVISION", help="Also grade that revision's answers.")
@click.option("--python", metavar="PATH", help="The interpreter for functions.")
@click.option("-v", "--verbose", is_flag=True, help="Show what the targets print.")
def record(config: str | None, **choices: Any) -> None:
    """Call your system with each query or case, and write what it answers."""
    import gc

    from evalsmith.recorder.job import Choices
    from evalsmith.recorder.session import record_suite

    # This can run for hours, and each request leaves cycles behind.
    gc.enable()
    suite, folder = open_suite(config)
    summaries = record_suite(suite, folder, Choices(**choices), say)
    try:
        while True:
            with progress_bar():
                summary = next(summaries, None)
            if summary is None:
                break
            emit(printable(summary) + "\n")
    except RecordError as error:
        for line in error.detail.splitlines()[-_DETAIL_LINES:]:
            say(f"| {clip(line, 500)}")
        raise


@click.command(cls=Reporting)
@click.argument("saved")
@report_options
def report(saved: str, **output: Any) -> int:
    """Show a saved JSON report again, or write it in another format."""
    from evalsmith.files.sources import Folder
    from evalsmith.suite.saved import read_report

    return publish(lambda: read_report(Folder().file(saved)), [Path(saved)], **output)


@click.command()
@click.argument("row_id", metavar="ID")
@click.argument("config", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@_against_option
@verbose_option
def explain(
    row_id: str, config: str | None, as_json: bool, against: str | None, verbose: bool
) -> None:
    """Show one query or case of a suite: what was wanted, and what each side gave."""
    from evalsmith.api import suites
    from evalsmith.report.terminal import render_details

    with progress_bar():
        found = suites.explain(row_id, config, against=against)
    if as_json:
        emit(found.model_dump_json(indent=2, exclude={"report"}) + "\n")
    else:
        emit(render_details(found.id, found.details, *screen(), verbose=verbose))


@click.command()
@click.argument("row_id", metavar="[ID]", required=False)
@click.argument("config", required=False)
@click.option("-n", "--last", type=int, default=20, help="How many changes to read; default 20.")
@click.option(
    "-f",
    "--format",
    "shown",
    type=click.Choice(["table", *_HISTORY_FILES], case_sensitive=False),
    default="table",
    help="What to print; by default the table.",
)
@click.option(
    "-r",
    "--report",
    "reports",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write a .json, .csv or .html file. Repeatable.",
)
def history(
    row_id: str | None, config: str | None, last: int, shown: str, reports: tuple[Path, ...]
) -> None:
    """Show the gated scores, or one case or query, commit by commit."""
    from evalsmith.api import suites
    from evalsmith.files.writing import write_whole
    from evalsmith.report.files import protect_inputs
    from evalsmith.report.history import render_history

    if row_id and not config and row_id.endswith((".yaml", ".yml")):
        row_id, config = None, row_id
    formats = {path: path.suffix[1:].lower() for path in reports}
    if not set(formats.values()).issubset(_HISTORY_FILES):
        raise click.UsageError("--report takes a name that ends in .json, .csv or .html.")
    suite, folder = open_suite(config)
    protect_inputs(reports, [*suite.paths(folder), Path(config or DEFAULT_SUITE)])
    with progress_bar():
        found = suites.history(row_id, config, last=last)
    for path, name in formats.items():
        write_whole(path, render_history(found, name))
        say(f"Report written to {path}")
    emit(render_history(found, shown, *screen()))


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--kind",
    type=click.Choice(["rag", "agent", "prompts"], case_sensitive=False),
    help="Write a small project of this kind, with a target to record and a workflow.",
)
def init(folder: Path, kind: str | None) -> None:
    """Write a working suite, with sample data to replace."""
    from evalsmith.files.writing import write_whole

    files = _starter(kind, folder) if kind else _example(folder)
    for path in reversed(files):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path}: exists already, so nothing was written.")
    for path, text in files.items():
        write_whole(path, text)
    suite = folder / DEFAULT_SUITE
    if kind:
        attributes = folder / ".gitattributes"
        own = attributes.read_text("utf-8", "replace") + "\n" if attributes.is_file() else ""
        write_whole(attributes, own + _ATTRIBUTES)
        say(f"Wrote {', '.join(map(str, reversed(files)))}.")
        named = "" if folder == Path() else f" {suite}"
        say(f"Next: evalsmith record{named}, then evalsmith run{named}")
    else:
        say(f"Wrote {suite} and sample data in {folder / 'datasets'}.")
        say(f"Next: evalsmith run {suite}")


def _example(folder: Path) -> dict[Path, str]:
    """The suite comes last, so that one that exists is whole."""
    suite, example = open_suite(None, example=True)
    names = [*(reference.path for reference in suite.files()), DEFAULT_SUITE]
    return {folder / name: example.file(name).path.read_text("utf-8") for name in names}


def _starter(kind: str, folder: Path) -> dict[Path, str]:
    """The workflow goes to the top of the repository, the only place where GitHub looks."""
    from evalsmith.store.git import Repository

    repository, real = Repository.around(folder), folder.resolve()
    top = repository.top if repository else real
    inside = real.relative_to(top)
    name = "-".join(["evals", *(part for part in inside.parts if part != "evals")])
    workflow = (_STARTERS / "workflow.yml").read_text("utf-8")
    workflow = workflow.replace("CONFIG", json.dumps((inside / DEFAULT_SUITE).as_posix()))
    shown = top.relative_to(Path.cwd()) if top.is_relative_to(Path.cwd()) else top
    files = {shown / ".github" / "workflows" / f"{name}.yml": workflow}
    own = [path for path in sorted((_STARTERS / kind).rglob("*")) if path.suffix in _STARTER_FILES]
    for path in sorted(own, key=lambda path: path.name == DEFAULT_SUITE):
        files[folder / path.relative_to(_STARTERS / kind)] = path.read_text("utf-8")
    return files


@click.command()
def schema() -> None:
    """Print the suite file's JSON Schema, for editors."""
    from evalsmith.suite.file import Suite

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    emit(json.dumps(dialect | Suite.model_json_schema(), indent=2) + "\n")


COMMANDS = (run, record, report, explain, history, init, schema)
