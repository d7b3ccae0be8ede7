"""Tell a case's metadata from a misspelt rule."""

from collections.abc import Iterator
from functools import cache, lru_cache
from types import UnionType
from typing import Any

from pydantic import BaseModel

from evalsmith.text import fold, is_slip, quote

ValueType = type | UnionType


@cache
def _keys_of(model: type[BaseModel]) -> frozenset[str]:
    fields = model.model_fields
    return frozenset([*fields, *(field.alias or "" for field in fields.values()), "metadata"])


class KeyGuard:
    """Lets a case carry metadata, but not a key that its author meant to change the verdict.

    `rules` are our own keys, and a slip for one is refused if its value would fit too:
    `orders: [17]` is not `order`. `foreign` keys belong elsewhere, and each has its advice.
    """

    def __init__(
        self, rules: dict[str, ValueType], foreign: dict[str, tuple[ValueType, str]]
    ) -> None:
        self.rules = rules
        self.foreign = {fold(key): entry for key, entry in foreign.items()}
        self._meanings = lru_cache(maxsize=1024)(lambda key: list(self._find_meanings(key)))

    def extended(
        self, rules: dict[str, ValueType], foreign: dict[str, tuple[ValueType, str]]
    ) -> "KeyGuard":
        return KeyGuard(self.rules | rules, self.foreign | foreign)

    def check(self, case: dict[Any, Any], model: type[BaseModel]) -> list[Any]:
        """The keys that are metadata."""
        known = _keys_of(model)
        if case.keys() <= known:
            return []
        unknown = [key for key in case if key not in known]
        for key in unknown:
            value = case[key]
            for kind, advice in self._meanings(str(key)[:100]):
                if isinstance(value, kind):
                    raise _lost(key, advice)
            for inner in value if isinstance(value, dict) else ():
                if isinstance(value[inner], self.rules.get(inner, ())) and _is_rule(inner, key):
                    raise _lost(key, f"Write {quote(inner)} beside `id`.")
        return unknown

    def _find_meanings(self, key: str) -> Iterator[tuple[ValueType, str]]:
        if fold(key) in self.foreign:
            yield self.foreign[fold(key)]
        for name, kind in self.rules.items():
            if is_slip(key, name):
                yield kind, f"Did you mean {quote(name)}?"


def _is_rule(inner: str, outer: object) -> bool:
    """Data often has an `order` or a `maxTokens` of its own, so these count only under `rules`."""
    return outer in ("rules", "options") or inner in ("checks", "forbiddenTools", "onlyTools")


def _lost(key: object, advice: str) -> ValueError:
    return ValueError(
        f"unknown key {quote(key)}. {advice} If it is metadata, move it under `metadata`."
    )
