"""Tokens, cost and time, as each provider counts them."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from evalsmith.traces.shapes import as_object, first, objects_in

_TOTAL = ("total_tokens", "totalTokens", "totalTokenCount", "total_token_count", "total")
_INPUT = (
    *("input_tokens", "inputTokens", "prompt_tokens", "promptTokens"),
    *("promptTokenCount", "prompt_token_count", "request_tokens", "input"),
)
_OUTPUT = (
    *("output_tokens", "outputTokens", "completion_tokens", "completionTokens"),
    *("candidatesTokenCount", "candidates_token_count", "response_tokens", "output"),
)
# Anthropic and Bedrock count cached input apart from the rest, and Gemini its thinking.
_COUNTED_APART = (
    *("cache_creation_input_tokens", "cache_read_input_tokens"),
    *("cacheCreationInputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    *("thoughtsTokenCount", "thoughts_token_count"),
)
# No real count, price or time comes near this, and sums of such numbers stay finite.
_LARGEST = 1e18


def amount(value: object) -> float | None:
    """A number that is not negative. Some logs write numbers as text."""
    if not isinstance(value, int | float | str) or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number <= _LARGEST else None


def total(amounts: Iterable[float | None]) -> float | None:
    """The sum, or None if there is nothing to add or any part is unknown."""
    parts = list(amounts)
    known = [part for part in parts if part is not None]
    return sum(known) if known and len(known) == len(parts) else None


def tokens_in(usage: object) -> int | None:
    """All the tokens in a provider's usage object. SDKs write 0 where they were told nothing."""
    if not isinstance(usage, dict):
        return None
    # Anthropic leaves the tokens of a compaction out of its other counts.
    if iterations := objects_in(usage.get("iterations")):
        tokens = total(map(tokens_in, iterations))
    elif not (tokens := amount(first(usage, *_TOTAL))):
        apart = [amount(usage.get(key)) or 0 for key in _COUNTED_APART]
        tokens = total([amount(first(usage, *_INPUT)), amount(first(usage, *_OUTPUT)), *apart])
    return round(tokens) if tokens else None


def cost_in(usage: object) -> float | None:
    return amount(first(as_object(usage), "cost", "total_cost", "costUSD"))


def moment(value: Any) -> float | None:
    """Seconds since 1970, from a number or from RFC 3339 text."""
    if not isinstance(value, str):
        return amount(value)
    try:
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except ValueError:
        return None


def duration(value: object) -> float | None:
    """Seconds, from a number or from ISO 8601 text such as PT1.5S."""
    try:
        return amount(msgspec.convert(value, timedelta, strict=False).total_seconds())
    except ValueError:
        return None


class Meter(msgspec.Struct):
    """Adds up the usage of a model's replies. A sum counts only if it covers every one."""

    replies: int = 0
    tokens: int = 0
    cost: float = 0.0
    # How many of the replies the two sums cover.
    counted: int = 0
    priced: int = 0

    def add(self, usage: object, cost: object = None, since: "Meter | None" = None) -> None:
        """Add the usage of the latest reply, or of all replies after the earlier state `since`."""
        replies = 1
        if since:
            replies = max(1, self.replies - since.replies)
            self.replies = since.replies + replies
        if (tokens := tokens_in(usage)) is not None:
            before = since or self
            self.tokens, self.counted = before.tokens + tokens, before.counted + replies
        if (price := cost_in(usage) if cost is None else amount(cost)) is not None:
            before = since or self
            self.cost, self.priced = before.cost + price, before.priced + replies

    def since(self, earlier: "Meter") -> "Meter":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(earlier), strict=True)
        return Meter(*(now - before for now, before in pairs))

    def copy(self) -> "Meter":
        return Meter(self.replies, self.tokens, self.cost, self.counted, self.priced)

    @property
    def total_tokens(self) -> int | None:
        return self.tokens if self.counted >= self.replies > 0 else None

    @property
    def total_cost(self) -> float | None:
        return self.cost if self.priced >= self.replies > 0 else None


class Stopwatch:
    """Adds up how long each run of a conversation took, and so leaves out the waits between."""

    def __init__(self) -> None:
        self._moments: dict[str, list[float]] = {}
        self._has_gap = False

    def note(self, run: object, time: float | None) -> None:
        if time is None:
            self._has_gap = True
        else:
            self._moments.setdefault(str(run), []).append(time)

    @property
    def seconds(self) -> float | None:
        taken = total(max(times) - min(times) for times in self._moments.values())
        return None if self._has_gap else taken or None
