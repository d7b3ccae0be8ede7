"""The exceptions that evalsmith raises on purpose."""

import errno
import sys


class EvalsmithError(Exception):
    """No verdict could be reached. The message is written for the user."""


class InputError(EvalsmithError):
    """A file or an argument is wrong. The message says where, and what to change."""


class StaleError(InputError):
    """A recording or a grade is missing or out of date. `evalsmith record` mends that."""


class JudgeError(EvalsmithError):
    """The judge's endpoint is down or refuses the request."""


class RecordError(EvalsmithError):
    """The system to record does not work. `detail` is its traceback, or what it printed."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class OutputError(EvalsmithError):
    """A file could not be written. Whatever was at its path is untouched."""


def is_closed_pipe(error: BaseException) -> bool:
    """Whether a write failed because its reader has gone. Windows calls that EINVAL."""
    closed = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
    return isinstance(error, OSError) and error.errno in closed
