"""A call and its reply, what the three kinds of target share, and the loop that calls one."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalsmith import limits, progress
from evalsmith.base.redaction import Secrets
from evalsmith.errors import RecordError
from evalsmith.store.options import RecordOptions
from evalsmith.suite.recordings import Kind
from evalsmith.text import count, quote

_PROGRESS_SECONDS = 0.1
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


@dataclass
class Target(ABC):
    """Building one checks its settings and starts nothing. `folder` is the suite's."""

    kind: Kind
    options: RecordOptions
    folder: Path
    secrets: Secrets
    tell: Callable[[str], None]
    is_verbose: bool

    @abstractmethod
    async def open(self, concurrency: int) -> None: ...

    @abstractmethod
    async def call(self, value: Any) -> Reply:
        """A failure of this one call is its reply. One that stops all calls is raised."""

    @abstractmethod
    async def close(self, *, finished: bool) -> None: ...

    def show_printed(self) -> Callable[[str], None] | None:
        return (lambda line: self.tell(self.secrets.hide(line))) if self.is_verbose else None


async def call_all(
    target: Target,
    calls: list[Call],
    inputs: Mapping[str, Any],
    accept: Callable[[Call, Reply], None],
    task: str,
) -> None:
    """`accept` may raise, which stops the calls that are under way."""
    waiting, done = iter(calls), 0

    async def lane() -> None:
        nonlocal done
        for call in waiting:
            accept(call, await target.call(inputs[call.id]))
            done += 1

    concurrency = min(target.options.concurrency, len(calls))
    lanes: set[asyncio.Task[None]] = set()
    try:
        await target.open(concurrency)
        lanes = {asyncio.create_task(lane()) for _ in range(concurrency)}
        while not all(each.done() for each in lanes):
            progress.report(task, done, len(calls))
            ended, _ = await asyncio.wait(
                lanes, timeout=_PROGRESS_SECONDS, return_when=asyncio.FIRST_EXCEPTION
            )
            for each in ended:
                each.result()
    finally:
        for each in lanes:
            each.cancel()
        await asyncio.gather(*lanes, return_exceptions=True)
        await target.close(finished=done == len(calls))
