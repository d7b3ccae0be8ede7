"""A call and its reply, the order of calls, and when to give up."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from evalsmith import limits
from evalsmith.errors import RecordError
from evalsmith.text import count, quote

TOO_LARGE = f"the answer is larger than the limit of {limits.ANSWER_BYTES // limits.MIB} MiB"

FIRST_CALLS = 5


class Call(NamedTuple):
    id: str
    trial: int


class Reply(NamedTuple):
    """`detail` is a traceback or the like. It is shown to the user, and never recorded."""

    value: Any = None
    error: str | None = None
    seconds: float = 0
    detail: str = ""


def timed_out(seconds: float) -> Reply:
    return Reply(error=f"timed out after {seconds:g} s", seconds=seconds)


def in_rounds(ids: Iterable[str], trials: int) -> list[Call]:
    """Every case is tried once before any is tried again, so that the first calls differ."""
    listed = list(ids)
    return [Call(row_id, trial) for trial in range(1, trials + 1) for row_id in listed]


class FirstCalls:
    """Stops the work if the first calls all fail, as they do when a key is missing.

    They are the first to start, not to end, since failures tend to end sooner.
    """

    def __init__(self, name: str, calls: list[Call], advice: str = "") -> None:
        self.name, self.first, self.advice = name, calls[:FIRST_CALLS], advice
        self.failures: dict[Call, Reply] = {}
        self.have_passed = False

    def note(self, call: Call, reply: Reply) -> None:
        self.have_passed = self.have_passed or reply.error is None
        if self.have_passed or call not in self.first:
            return
        self.failures[call] = reply
        if len(self.failures) == len(self.first):
            reply = self.failures[self.first[0]]
            raise RecordError(
                f"{self.name}: the first {count(len(self.first), 'call')} failed, so the recording "
                f"was stopped. {quote(self.first[0].id)}: {str(reply.error).removesuffix('.')}."
                + self.advice,
                reply.detail,
            )
