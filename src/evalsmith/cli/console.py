"""Results go to stdout; messages and the progress bar go to stderr."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from evalsmith import progress
from evalsmith.errors import OutputError, is_closed_pipe
from evalsmith.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.4


def say(message: str) -> None:
    # With stderr closed, print would fall back on stdout.
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(message), file=sys.stderr, flush=True)


def emit(text: str) -> None:
    """A reader that has left, such as `head`, does not change the verdict."""
    if sys.stdout is None:
        return
    try:
        # Not sys.stdout: under PYTHONUNBUFFERED it drops what a full disk does not take.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            stdout.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        if is_closed_pipe(error):
            return
        raise OutputError(f"standard output cannot be written ({error.strerror}).") from None


def screen() -> tuple[int, bool]:
    """The width to fill, and whether to use colour."""
    if not os.isatty(1):
        return 80, False
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return max(40, min(shutil.get_terminal_size().columns, 120)), not plain


@contextmanager
def progress_bar() -> Iterator[None]:
    """Appears only on a terminal, and only once the work has proved slow."""
    started = time.monotonic()
    bar: Progress | None = None

    def show(task: str, done: int, total: int) -> None:
        nonlocal bar
        if time.monotonic() - started < _QUIET_SECONDS:
            return
        bar = bar or stack.enter_context(_new_bar())
        bar.update(bar.task_ids[0], description=printable(task), completed=done, total=total)

    with ExitStack() as stack:
        if os.isatty(2):
            stack.enter_context(progress.listening(show))
        yield


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    bar.add_task("")
    return bar
