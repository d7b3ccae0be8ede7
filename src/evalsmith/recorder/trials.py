"""Run trials side by side: a reset, then each turn, with replay around them."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evalsmith import progress
from evalsmith.errors import RecordError
from evalsmith.recorder.answers import Conversation, Outcome, Reader
from evalsmith.recorder.target import Reply, Request, Target, TrialId
from evalsmith.text import count, quote

if TYPE_CHECKING:
    from evalsmith.recorder.replay.replay import Replay

FIRST_CALLS = 5
_PROGRESS_SECONDS = 0.1


def in_rounds(ids: Iterable[str], trials: int) -> list[TrialId]:
    """Every case is tried once before any is tried again, so that the first calls differ."""
    listed = list(ids)
    return [TrialId(row_id, trial) for trial in range(1, trials + 1) for row_id in listed]


class FirstCalls:
    """Stops the work if the first calls all fail, as they do when a key is missing.

    They are the first to start, not to end, since failures tend to end sooner.
    """

    def __init__(self, name: str, calls: list[TrialId], advice: str = "") -> None:
        self.name, self.first, self.advice = name, calls[:FIRST_CALLS], advice
        self.failures: dict[TrialId, Outcome] = {}
        self.have_passed = False

    def note(self, call: TrialId, outcome: Outcome) -> None:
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
    target: Target
    reset: Target | None
    reader: Reader
    replay: "Replay | None"
    inputs: Mapping[str, Any]
    _next_start: float = field(default=0, init=False)

    async def run(
        self, calls: list[TrialId], accept: Callable[[TrialId, Outcome], None], task: str
    ) -> None:
        """`accept` may raise, which stops the trials that are under way."""

        async def work(slot: int, call: TrialId) -> None:
            accept(call, await self._trial(slot, call))

        async with AsyncExitStack() as stack:
            if self.replay:
                await self.replay.open()
                stack.push_async_callback(self.replay.close)
            if self.reset:
                await self.reset.open()
                stack.push_async_callback(self.reset.close, finished=True)
            await in_slots(self.target, calls, work, task)

    async def _trial(self, slot: int, call: TrialId) -> Outcome:
        conversation = Conversation(self.inputs[call.id], self.reader)
        await self._reset(slot, Request(session=conversation.session))
        for turn, request in enumerate(conversation.requests()):
            if self.replay:
                self.replay.start_turn(slot, call, turn)
            await self._keep_pace()
            conversation.add(await self.target.call(slot, request))
        outcome = conversation.outcome()
        if self.replay:
            await self.replay.finish(slot, call, outcome)
        return outcome

    async def _reset(self, slot: int, request: Request) -> None:
        if not self.target.options.reset:
            return
        # A function shares the target's worker, whose memory it may have to clear.
        target = self.reset or self.target
        await target.prepare(slot)
        require_success("record.reset", await target.call_reset(slot, request), target)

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
    """Await `work(slot, item)` for each item, as many at once as the target allows.

    A worker's first call is its slowest. Each slot always starts with the same item, so that the
    same trials are slow in every recording, and their rows do not change.
    """
    done, usable = 0, min(target.options.calls_at_once, len(items))
    waiting: asyncio.Queue[Any] = asyncio.Queue()
    for item in items[usable:]:
        waiting.put_nowait(item)
    refusals: list[RecordError] = []

    async def serve(slot: int, item: Any) -> None:
        nonlocal done
        while True:
            try:
                await target.prepare(slot)
            except RecordError as error:
                # An embedded database may let only one process open it.
                refusals.append(error)
                if len(refusals) == usable:
                    raise
                if len(refusals) == 1:
                    target.context.tell(f"Fewer calls run at once, since in another worker {error}")
                waiting.put_nowait(item)
                return
            await work(slot, item)
            done += 1
            if done == len(items):
                return
            item = await waiting.get()

    running: set[asyncio.Task[None]] = set()
    try:
        await target.open()
        # The first starts alone, in case its import builds an index or fills a cache.
        await target.prepare(0)
        running = {asyncio.create_task(serve(slot, items[slot])) for slot in range(usable)}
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
