"""What a recording's model calls cost, in US dollars, and why they were not replayed."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx2

from evalsmith.recorder.replay.replies import ModelReply
from evalsmith.recorder.replay.requests import RequestHashes
from evalsmith.recorder.replay.tape import Tape
from evalsmith.store.options import Price
from evalsmith.text import count, quote
from evalsmith.traces.shapes import first
from evalsmith.traces.usage import amount, cost_in, tokens_in, total

_OUTPUT = ("output_tokens", "completion_tokens", "candidatesTokenCount")
_SAW_NONE = (
    "Replay saw no model call. If the target makes any, have it take the model's address from "
    "OPENAI_BASE_URL or another variable of `record.replay`."
)


class Bill:
    def __init__(self, prices: Mapping[str, Price], endpoints: Mapping[str, httpx2.URL]) -> None:
        self.prices, self.endpoints = prices, endpoints
        self.with_secrets = 0
        self._paid: list[float | None] = []
        self._replayed: list[float | None] = []
        # How many trials first asked something new in each part of a request.
        self._new_parts: Counter[str] = Counter()
        self._first_trials: dict[str, list[RequestHashes]] = {}
        self._unstable_part = self._unpriced_model = ""

    def add(self, tape: Tape, case_id: str | None = None) -> list[float | None]:
        """The cost of each model call. A new reply gets today's list price, and keeps it."""
        costs = []
        for request, reply, stored, _, is_replayed in tape.model_calls:
            price = self.prices.get(request.model)
            if not (is_replayed or price):
                url = str(self.endpoints[request.variable])
                stored.cost = _listed_cost(reply, request.model, url)
            costs.append(_cost_at(price, reply.usage) if price else stored.cost)
            (self._replayed if is_replayed else self._paid).append(costs[-1])
            if costs[-1] is None and reply.usage:
                self._unpriced_model = request.model
        if tape.first_new and tape.first_new.parts:
            self._new_parts[tape.first_new.parts[0]] += 1
            if tape.first_new.is_only_time:
                self._unstable_part = tape.first_new.parts[0]
        if case_id and (asked := [each.request.hashes for each in tape.exchanges]):
            # Before any reply has come, the trials of one case have no reason to differ.
            others = self._first_trials.setdefault(case_id, asked)
            if asked[0] not in others:
                self._unstable_part = asked[0].differences(others[0])[0]
        return costs

    def summary(self) -> str:
        replayed, paid = self._replayed, self._paid
        if not (paid or replayed):
            return _SAW_NONE
        sentences = [
            f"Replayed {count(len(replayed), 'model call')}{_dollars(replayed)} and paid for "
            f"{len(paid):,}{_dollars(paid)}."
        ]
        if parts := self._new_parts.most_common(3):
            listed = ", ".join(f"{part} in {count(trials, 'trial')}" for part, trials in parts)
            sentences.append(f"New: {listed}.")
        if self._unstable_part:
            sentences.append(
                f"Warning: a request seems to change on every run, in {self._unstable_part}, as "
                "with the time or a random id. It is paid for each time."
            )
        if self._unpriced_model:
            sentences.append(f"{quote(self._unpriced_model)} has no known price: give `prices`.")
        if self.with_secrets:
            held = count(self.with_secrets, "reply", "replies")
            sentences.append(f"Warning: {held} held a secret, and will be asked for again.")
        return " ".join(sentences)


def _dollars(costs: list[float | None]) -> str:
    cost = total(costs)
    return "" if cost is None else f" (${cost:,.{2 if cost >= 1 else 4}f})"


def _cost_at(price: Price, usage: dict[str, Any]) -> float | None:
    """At a price from the suite. Cached tokens count as input, and thinking as output."""
    if (tokens := tokens_in(usage)) is None:
        return None
    output = (amount(first(usage, *_OUTPUT)) or 0) + (amount(usage.get("thoughtsTokenCount")) or 0)
    return ((tokens - output) * price.input + output * price.output) / 1e6


def _listed_cost(reply: ModelReply, model: str, url: str) -> float | None:
    """What the reply itself says, or else today's list price. None for a model without one."""
    if not reply.usage or cost_in(reply.usage) is not None:
        return cost_in(reply.usage)
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    provider, flavor = _api_of(reply.with_usage)
    name = str(reply.with_usage.get("model") or model)
    # A gateway's address tells nothing. The model's name then finds the provider, or the API does.
    clues: list[dict[str, Any]] = [{"provider_api_url": url}, {}, {"provider_id": provider}]
    for clue in clues:
        with suppress(LookupError, ValueError):
            api = get_snapshot().find_provider(None, provider, None)
            _, usage = api.extract_usage({"model": model} | reply.with_usage, api_flavor=flavor)
            return float(genai_prices.calc_price(usage, name, **clue).total_price)
    return None


def _api_of(body: dict[str, Any]) -> tuple[str, str]:
    """The names that genai-prices has for the form of this reply."""
    if "usageMetadata" in body:
        return "google", "default"
    if body.get("type") == "message":
        return "anthropic", "default"
    return "openai", "responses" if "output" in body else "embeddings" if "data" in body else "chat"
