"""The `evalsmith` command: parse, call, print.

Next to nothing is imported here, so that Ctrl-C is handled from the first moment.
"""

import gc
import os
import signal
import sys
from contextlib import suppress

INTERRUPTED = 130


def main() -> None:
    # One short job that builds large, acyclic data: collecting would only cost time.
    gc.disable()
    # `record` starts the user's system, which must get the environment as it was.
    if sys.argv[1:2] != ["record"]:
        # NumPy's idle BLAS threads would spin on the cores that read the data.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # A plugin that came with an agent framework, such as Logfire's, is slow to load.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Being told to stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from evalsmith.cli.group import exit_code

        code = exit_code()
    except BaseException as error:
        if not is_interruption(error):
            raise
        from evalsmith.cli.console import say

        say("Interrupted.")
        code = INTERRUPTED
    # Everything is written by now, and unloading the libraries would add a tenth to a short run.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(code)


def is_interruption(error: BaseException | None) -> bool:
    """Click, and Python while it loads a module, wrap Ctrl-C in errors of their own."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
