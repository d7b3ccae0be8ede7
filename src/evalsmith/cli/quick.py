"""What the commands for a first minute share. Each builds a suite of one section."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from evalsmith.cli.verdict_options import F

if TYPE_CHECKING:
    from evalsmith.files.sources import Folder
    from evalsmith.suite.file import Suite


def one_section(section: str, **values: Any) -> "tuple[Suite, Folder]":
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
