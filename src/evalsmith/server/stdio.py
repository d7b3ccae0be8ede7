"""Serve one client over stdin and stdout."""

import logging
import signal

import anyio
from mcp.server.stdio import stdio_server

from evalsmith.errors import is_closed_pipe
from evalsmith.server.handlers import build_server
from evalsmith.server.settings import ServerSettings
from evalsmith.text import printable

_log = logging.getLogger(__name__)


def run(settings: ServerSettings) -> None:
    # The thread that reads stdin cannot be interrupted, and there is nothing to save.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        anyio.run(_serve, settings)
    except* OSError as errors:
        if errors.split(is_closed_pipe)[1]:
            raise
        _log.info("The client has gone.")


async def _serve(settings: ServerSettings) -> None:
    server = build_server(settings)
    async with stdio_server() as (incoming, outgoing):
        _log.info("Serving on stdio; files are read inside %s", printable(str(settings.root)))
        await server.run(incoming, outgoing, server.create_initialization_options())
