"""What the three kinds of target share, and the loop that calls one."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalsmith import progress
from evalsmith.recorder.calls import Call, Reply
from evalsmith.recorder.redaction import Secrets
from evalsmith.store.options import RecordOptions
from evalsmith.suite.recordings import Kind

_PROGRESS_SECONDS = 0.1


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
