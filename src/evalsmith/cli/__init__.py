"""The `evalsmith` command: parse, call, print."""

import gc
import os
import signal
import sys
from contextlib import suppress

import click

from evalsmith.cli import case_commands, doctor, retrieval_commands, suite_commands
from evalsmith.cli.console import say
from evalsmith.errors import EvalsmithError
from evalsmith.version import __version__

NO_VERDICT = 2
INTERRUPTED = 130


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
    from evalsmith import server

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    server.serve()


for _module in (suite_commands, retrieval_commands, case_commands, doctor):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def main() -> None:
    # One short job that builds large, acyclic data: collecting would only cost time.
    gc.disable()
    # NumPy's idle BLAS threads would spin on the cores that read the data.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Being told to stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = _exit_code()
    # Everything is written by now, and unloading the libraries would add a tenth to a short run.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(code)


def _exit_code() -> int:
    """Only a verdict of FAIL may give 1."""
    try:
        return int(cli.main(prog_name="evalsmith", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        say("Interrupted.")
        return INTERRUPTED
    except EvalsmithError as error:
        say(f"Error: {error}")
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        if os.environ.get("LOG_LEVEL", "").lower() in ("debug", "trace"):
            sys.excepthook(type(error), error, error.__traceback__)
        say(f"Error: unexpected {type(error).__name__}: {str(error)[:300]}")
        say("This is a bug in evalsmith. LOG_LEVEL=debug shows where it happened.")
    return NO_VERDICT
