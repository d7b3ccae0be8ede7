"""The MCP server. Next to nothing is imported here, so that Ctrl-C is handled from the start."""

import signal


def main() -> None:
    """The `evalsmith-mcp` command."""
    # Until it serves, there is nothing to clean up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from evalsmith.server.command import run_command

    run_command()
