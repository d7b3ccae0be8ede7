"""Start the server. The SDK is slow to import, so it loads once the settings are known good."""

import argparse
import gc
import os
import re
import signal
import sys
from importlib.metadata import PackageNotFoundError, version

from evalsmith.errors import EvalsmithError
from evalsmith.server.settings import VARIABLES, ServerSettings
from evalsmith.text import printable
from evalsmith.version import __version__

# As in the `server` extra. A plain install takes older ones too, so that it fits beside any agent.
_OLDEST_SDK, _SDK = (2, 3), "mcp>=2.3,<3"


def sdk_problem() -> str | None:
    """What to install, if the MCP SDK that is here cannot serve."""
    try:
        installed = version("mcp")
    except PackageNotFoundError:
        installed = "none"
    if tuple(map(int, re.findall("[0-9]+", installed)[:2])) >= _OLDEST_SDK:
        return None
    return (
        f'needs a newer MCP SDK than the one installed ({installed}). Run pip install "{_SDK}" or, '
        "if another package needs the old one, give the server an environment of its own, as "
        "docs/mcp.md shows. The command and the Python API work as they are."
    )


def serve() -> None:
    """Serve on the transport that the environment names. Bad settings raise `InputError`."""
    settings = ServerSettings.from_environment()
    if problem := sdk_problem():
        raise EvalsmithError(f"the server {problem}")
    # A plugin that came with an agent framework, such as Logfire's, is slow to load.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Loading makes many objects and no garbage; collecting meanwhile only delays the first answer.
    gc.disable()
    if settings.transport == "http":
        from evalsmith.server.http import run
    else:
        from evalsmith.server.handlers import serve_stdio as run
    gc.freeze()
    gc.enable()
    settings.start_logging()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    run(settings)


def run_command() -> None:
    variables = "\n".join(f"  {name:<30}{meaning}" for name, meaning in VARIABLES.items())
    parser = argparse.ArgumentParser(
        prog="evalsmith-mcp",
        description="Serve evalsmith's tools to an MCP client.",
        epilog=f"settings, all from the environment:\n{variables}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.parse_args()
    try:
        serve()
    except EvalsmithError as error:
        parser.exit(2, f"{parser.prog}: {printable(str(error))}\n")
    except KeyboardInterrupt:
        sys.exit(130)
