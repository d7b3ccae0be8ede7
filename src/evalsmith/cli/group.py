"""The commands as one group, and the exit code that each outcome gives."""

import os
import signal
import sys

import click

from evalsmith.cli import case_commands, doctor, is_interruption, retrieval_commands, suite_commands
from evalsmith.cli.console import say
from evalsmith.errors import EvalsmithError
from evalsmith.version import __version__

NO_VERDICT = 2


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", message="%(version)s")
def cli() -> None:
    """Check retrievers, agents and prompts, offline and deterministically.

    Exits 0 on PASS, 1 on FAIL, and 2 when there is no verdict. To see it work, try
    `evalsmith run --example`.
    """


@cli.command()
def serve() -> None:
    """Start the MCP server, as evalsmith-mcp does."""
    from evalsmith.server import command

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    command.serve()


for _module in (suite_commands, retrieval_commands, case_commands, doctor):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def exit_code() -> int:
    """Only a verdict of FAIL may give 1."""
    try:
        # On Windows, click would take a regex or a tool's name with * for a pattern of files.
        code = cli.main(prog_name="evalsmith", standalone_mode=False, windows_expand_args=False)
        return int(code or 0)
    except click.ClickException as error:
        error.show()
    except EvalsmithError as error:
        say(f"Error: {error}")
    except BaseException as error:  # a panic in a Rust library is not an Exception
        if isinstance(error, SystemExit) or is_interruption(error):
            raise
        if os.environ.get("LOG_LEVEL", "").lower() in ("debug", "trace"):
            sys.excepthook(type(error), error, error.__traceback__)
        say(f"Error: unexpected {type(error).__name__}: {str(error)[:300]}")
        say("This is a bug in evalsmith. LOG_LEVEL=debug shows where it happened.")
    return NO_VERDICT
