"""The commands as one group, with `serve` and `doctor`, and the exit code of each outcome."""

import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import click

from evalsmith.cli import case_commands, is_interruption, retrieval_commands, suite_commands
from evalsmith.cli.console import emit, say
from evalsmith.cli.suite_commands import open_suite
from evalsmith.errors import EvalsmithError, JudgeError
from evalsmith.settings import DEFAULT_SUITE
from evalsmith.text import count, printable, quote, sample
from evalsmith.version import __version__

NO_VERDICT = 2
_NATIVE_LIBRARIES = ("numpy", "polars", "msgspec", "regress", "jsonschema_rs", "rapidfuzz")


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


for _module in (suite_commands, retrieval_commands, case_commands):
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


@cli.command()
@click.argument("config", required=False)
@click.option("--judge", is_flag=True, help="Also ask the judge's endpoint for its models.")
def doctor(config: str | None, judge: bool) -> int:
    """Check the installation, the settings and a suite."""
    example = config is None and not Path(DEFAULT_SUITE).exists()
    checks: dict[str, Callable[[], str]] = {
        "runtime": _runtime,
        "environment": _environment,
        "suite": lambda: _dry_run(config, example),
    }
    if judge:
        checks["judge"] = lambda: _judge(config, example)
    healthy = True
    for name, check in checks.items():
        try:
            status, finding = "ok", check()
        except (EvalsmithError, ImportError) as error:
            status, finding, healthy = "FAIL", str(error), False
        emit(f"{status:<5}{name:<13}{printable(finding)}\n")
    return 0 if healthy else 1


def _runtime() -> str:
    import platform

    for library in _NATIVE_LIBRARIES:
        import_module(library)
    return f"evalsmith {__version__} on Python {platform.python_version()}"


def _environment() -> str:
    from evalsmith.server.command import sdk_problem
    from evalsmith.server.settings import ServerSettings

    transport = ServerSettings.from_environment().transport
    return f"the MCP server {sdk_problem() or f'would use {transport}'}"


def _dry_run(config: str | None, example: bool) -> str:
    from evalsmith.suite.runner import run

    result = run(*open_suite(config, example=example))
    name = "the bundled example" if example else config or DEFAULT_SUITE
    warnings = f", with {count(len(result.warnings), 'warning')}" if result.warnings else ""
    return f"{name} runs, and would {'pass' if result.passed else 'fail'}{warnings}"


def _judge(config: str | None, example: bool) -> str:
    from evalsmith.cases.endpoint import Endpoint
    from evalsmith.cases.options import JudgeConnection
    from evalsmith.settings import JudgeSettings

    options = open_suite(config, example=example)[0].judge_options()
    judge = Endpoint(JudgeSettings.from_environment(), options or JudgeConnection())
    models = judge.list_models()
    # Ollama lists a model that was pulled without a tag as NAME:latest.
    if not {judge.model, f"{judge.model}:latest"}.intersection(models):
        raise JudgeError(
            f"{judge.address} does not list the model {quote(judge.model)}; it has "
            f"{sample(models, 5) or 'none'}. Set EVALSMITH_JUDGE_MODEL."
        )
    return f"{judge.address} serves {judge.model}"
