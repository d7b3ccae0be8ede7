"""The exceptions that evalsmith raises on purpose."""


class EvalsmithError(Exception):
    """No verdict could be reached. The message is written for the user."""


class InputError(EvalsmithError):
    """A file or an argument is wrong. The message says where, and what to change."""


class JudgeError(EvalsmithError):
    """The judge's endpoint is down or refuses the request."""


class RecordError(EvalsmithError):
    """The system to record does not work. `detail` is its traceback, or what it printed."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class OutputError(EvalsmithError):
    """A file could not be written. Whatever was at its path is untouched."""
