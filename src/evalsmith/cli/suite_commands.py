"""Commands that work on a suite file: run, report, explain, init and schema."""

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
)
from evalsmith.errors import InputError
from evalsmith.settings import DEFAULT_SUITE

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite


def open_suite(config: str | None, *, example: bool = False) -> "tuple[Suite, Folder]":
    from evalsmith.files.sources import Folder
    from evalsmith.suite.runner import example_folder, read_suite

    if config is None and not example and not Path(DEFAULT_SUITE).exists():
        raise InputError(
            f"{DEFAULT_SUITE}: no such file. Name a suite, write one with `evalsmith init`, "
            "or try `evalsmith run --example`."
        )
    here = Folder(example_folder()) if example else Folder()
    file = here.file(DEFAULT_SUITE if config is None else config)
    return read_suite(file), file.folder()


@click.command(cls=Reporting)
@click.argument("config", required=False)
@click.option("--example", is_flag=True, help="Run the bundled example.")
@gate_options
@gives_verdict
def run(config: str | None, example: bool) -> "tuple[Suite, Folder]":
    """Run a suite; by default evalsmith.yaml."""
    if example and config is not None:
        raise click.UsageError("Give either CONFIG or --example.")
    return open_suite(config, example=example)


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
def explain(row_id: str, config: str | None, as_json: bool) -> None:
    """Show one query or case of a suite: what was wanted, and what each side gave."""
    from evalsmith import api
    from evalsmith.report.terminal import render_details

    with progress_bar():
        found = api.explain(row_id, config)
    if as_json:
        emit(found.model_dump_json(indent=2, exclude={"report"}) + "\n")
    else:
        emit(render_details(found.id, found.details, *screen()))


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a working suite, with sample data to replace."""
    from evalsmith.files.writing import write_whole

    suite, example = open_suite(None, example=True)
    names = dict.fromkeys([*(reference.path for reference in suite.files()), DEFAULT_SUITE])
    for name in reversed(names):
        if (folder / name).exists() or (folder / name).is_symlink():
            raise InputError(f"{folder / name}: exists already, so nothing was written.")
    for name in names:
        write_whole(folder / name, example.file(name).path.read_text(encoding="utf-8"))
    say(f"Wrote {folder / DEFAULT_SUITE} and sample data in {folder / 'datasets'}.")
    say(f"Next: evalsmith run {folder / DEFAULT_SUITE}")


@click.command()
def schema() -> None:
    """Print the suite file's JSON Schema, for editors."""
    import json

    from evalsmith.suite.file import Suite

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    emit(json.dumps(dialect | Suite.model_json_schema(), indent=2) + "\n")


COMMANDS = (run, report, explain, init, schema)
