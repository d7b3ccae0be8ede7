"""One trial's traffic with its models: the replies stored for it, and those that it used."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from evalsmith.recorder.replay.replies import ModelReply
from evalsmith.recorder.replay.requests import ModelRequest, RequestHashes


class StoredReply(msgspec.Struct, omit_defaults=True):
    """This is in users' repositories: a change to it, or to the hashes, needs a migration."""

    request: RequestHashes
    timeless: str
    type: str
    body: str
    # The time that it added to its trial. Calls that overlapped share theirs.
    seconds: float
    cost: float | None = None


class Exchange(NamedTuple):
    request: ModelRequest
    reply: ModelReply
    stored: StoredReply
    turn: int
    is_replayed: bool


class Difference(NamedTuple):
    """How a request differs from the nearest stored one."""

    parts: list[str]
    is_only_time: bool


@dataclass
class Tape:
    """`is_reusable` lets a reply answer more than once, for calls that are no part of a trial."""

    stored: list[StoredReply]
    is_reusable: bool = False
    turn: int = 0
    exchanges: list[Exchange] = field(default_factory=list)
    first_new: Difference | None = None
    # The requests that the provider has not finished answering.
    forwarding: set[asyncio.Task[None]] = field(default_factory=set)
    _counted_until: float = 0

    def __post_init__(self) -> None:
        self.unused = list(self.stored)

    @property
    def model_calls(self) -> list[Exchange]:
        """A list of models or a count of tokens is replayed too, but is no call of a model."""
        return [each for each in self.exchanges if each.reply.is_chat or each.reply.usage]

    def replay(self, request: ModelRequest) -> StoredReply | None:
        """A request that is made twice gets the first stored reply, and then the second."""
        for at, stored in enumerate(self.unused):
            if stored.request == request.hashes:
                if not self.is_reusable:
                    del self.unused[at]
                reply = ModelReply(stored.body, stored.type)
                self.exchanges.append(Exchange(request, reply, stored, self.turn, True))
                return stored
        self.first_new = self.first_new or self._difference(request)
        return None

    def _difference(self, request: ModelRequest) -> Difference:
        each = [request.hashes.differences(stored.request) for stored in self.unused]
        is_only_time = any(stored.timeless == request.timeless_hash for stored in self.unused)
        return Difference(min(each, key=len, default=[]), is_only_time)

    def wait_for(self, task: asyncio.Task[None]) -> None:
        if not self.forwarding:
            self._counted_until = time.perf_counter()
        self.forwarding.add(task)
        task.add_done_callback(self.forwarding.discard)

    def add(self, request: ModelRequest, reply: ModelReply, turn: int) -> None:
        now = time.perf_counter()
        seconds, self._counted_until = round(now - self._counted_until, 6), now
        hashes, body = (request.hashes, request.timeless_hash), reply.without_prompt()
        stored = StoredReply(*hashes, reply.content_type, body, seconds)
        self.exchanges.append(Exchange(request, reply, stored, turn, False))
        if self.is_reusable:
            self.unused.append(stored)

    async def settle(self, seconds: float) -> None:
        """A client may stop reading before the end of a reply, which is still worth keeping."""
        if self.forwarding:
            await asyncio.wait(self.forwarding, timeout=seconds)
        for task in self.forwarding:
            task.cancel()
        if not self.first_new:
            # Parallel requests arrive in any order, which must not show in the recording.
            places = {id(stored): at for at, stored in enumerate(self.stored)}
            self.exchanges.sort(key=lambda exchange: places[id(exchange.stored)])
