"""Run trials side by side: a reset, then each turn, with the hooks around them."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalsmith import progress
from evalsmith.errors import RecordError
from evalsmith.recorder.answers import Conversation, Outcome, Reader
from evalsmith.recorder.target import Reply, Request, Target
from evalsmith.text import count, quote

FIRST_CALLS = 5
_PROGRESS_SECONDS = 0.1


class Call(NamedTuple):
    """One trial of a case."""

    id: str
    trial: int


def in_rounds(ids: Iterable[str], trials: int) -> list[Call]:
    """Every case is tried once before any is tried again, so that the first calls differ."""
    listed = list(ids)
    return [Call(row_id, trial) for trial in range(1, trials + 1) for row_id in listed]


class Hook:
    """Takes part in each trial of one recording. It may store something on its `shelf`."""

    shelf: str | None = None
    # What it stores outside any trial: last time's before `open`, and this time's after `close`.
    outside_trials: Any = None

    async def open(self) -> None:
        """Comes before the first trial, and only if there is one."""

    async def close(self) -> None:
        """Comes after the last trial, or after an error."""

    def environment(self, slot: int) -> dict[str, str]:
        """Variables for the worker or the commands in a slot."""
        return {}

    def start(self, slot: int, call: Call, stored: Any) -> None:
        """`stored` is what it shelved for this case and trial last time, or None."""

    def start_turn(self, slot: int) -> None:
        """Comes before each turn but the first."""

    async def finish(self, slot: int, call: Call, outcome: Outcome) -> None:
        """It may change `outcome`, or raise RecordError to stop the recording."""

    def summary(self) -> str:
        return ""


class FirstCalls:
    """Stops the work if the first calls all fail, as they do when a key is missing.

    They are the first to start, not to end, since failures tend to end sooner.
    """

    def __init__(self, name: str, calls: list[Call], advice: str = "") -> None:
        self.name, self.first, self.advice = name, calls[:FIRST_CALLS], advice
        self.failures: dict[Call, Outcome] = {}
        self.have_passed = False

    def note(self, call: Call, outcome: Outcome) -> None:
        self.have_passed = self.have_passed or not outcome.has_crashed
        if self.have_passed or call not in self.first:
            return
        self.failures[call] = outcome
        if len(self.failures) == len(self.first):
            outcome = self.failures[self.first[0]]
            raise RecordError(
                f"{self.name}: the first {count(len(self.first), 'trial')} failed, so the "
                f"recording was stopped. {quote(self.first[0].id)}: "
                f"{str(outcome.trace.error).removesuffix('.')}.{self.advice}",
                outcome.detail,
            )


@dataclass
class Trials:
    """`stored` gives what is on a shelf for a call."""

    target: Target
    reset: Target | None
    reader: Reader
    hooks: Sequence[Hook]
    inputs: Mapping[str, Any]
    stored: Callable[[str, Call], Any]
    _next_start: float = field(default=0, init=False)

    async def run(
        self, calls: list[Call], accept: Callable[[Call, Outcome], None], task: str
    ) -> None:
        """`accept` may raise, which stops the trials that are under way."""

        async def work(slot: int, call: Call) -> None:
            accept(call, await self._trial(slot, call))

        async with AsyncExitStack() as stack:
            for hook in self.hooks:
                await hook.open()
                stack.push_async_callback(hook.close)
            if self.reset:
                await self.reset.open()
                stack.push_async_callback(self.reset.close, finished=True)
            await in_slots(self.target, calls, work, task)

    async def _trial(self, slot: int, call: Call) -> Outcome:
        conversation = Conversation(self.inputs[call.id], self.reader)
        await self._reset(slot, Request(session=conversation.session))
        for hook in self.hooks:
            hook.start(slot, call, self.stored(hook.shelf, call) if hook.shelf else None)
        for request in conversation.requests():
            for hook in self.hooks if request.history else ():
                hook.start_turn(slot)
            await self._keep_pace()
            conversation.add(await self.target.call(slot, request))
        outcome = conversation.outcome()
        for hook in self.hooks:
            await hook.finish(slot, call, outcome)
        return outcome

    async def _reset(self, slot: int, request: Request) -> None:
        if not self.target.options.reset:
            return
        # A function shares the target's worker, whose memory it may have to clear.
        target: Any = self.reset or self.target
        if self.reset:
            await self.reset.prepare(slot)
        is_function = isinstance(self.target.options.reset, str)
        reply = await (target.call_reset if is_function else target.call)(slot, request)
        require_success("record.reset", reply, target)

    async def _keep_pace(self) -> None:
        if per_minute := self.target.options.per_minute:
            start = max(self._next_start, time.monotonic())
            self._next_start = start + 60 / per_minute
            await asyncio.sleep(start - time.monotonic())


def require_success(name: str, reply: Reply, target: Target) -> None:
    if reply.error is not None:
        hide = target.context.secrets.hide
        raise RecordError(
            f"{name} failed: {hide(reply.error).removesuffix('.')}.", hide(reply.detail)
        )


async def in_slots(
    target: Target, items: Sequence[Any], work: Callable[..., Any], task: str
) -> None:
    """Await `work(slot, item)` for each item, as many at once as the target allows."""
    waiting: Iterator[Any] = iter(items)
    done, usable = 0, min(target.options.calls_at_once, len(items))
    refusals: list[RecordError] = []

    async def serve(slot: int) -> None:
        nonlocal done
        while done < len(items):
            try:
                await target.prepare(slot)
            except RecordError as error:
                # An embedded database may let only one process open it.
                refusals.append(error)
                if len(refusals) == usable:
                    raise
                if len(refusals) == 1:
                    target.context.tell(f"Fewer calls run at once, since in another worker {error}")
                return
            if (item := next(waiting, None)) is None:
                return
            await work(slot, item)
            done += 1

    running: set[asyncio.Task[None]] = set()
    try:
        await target.open()
        # The first starts alone, in case its import builds an index or fills a cache.
        await target.prepare(0)
        running = {asyncio.create_task(serve(slot)) for slot in range(usable)}
        while done < len(items):
            progress.report(task, done, len(items))
            ended, running = await asyncio.wait(
                running, timeout=_PROGRESS_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            for error in [error for each in ended if (error := each.exception())]:
                raise error
    finally:
        for each in running:
            each.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        await target.close(finished=done == len(items))
