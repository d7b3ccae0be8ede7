"""Names that are probably slips for other names."""

from functools import lru_cache
from types import UnionType
from typing import Any

from evalsmith.text import fold, quote


def edits(a: str, b: str) -> int:
    """Letters added, dropped, changed or swapped."""
    from rapidfuzz.distance import OSA

    return OSA.distance(a, b)


class KeyGuard:
    """Lets a case carry metadata, but not a misspelling of a key that could change its verdict.

    A key is taken for one only if its value would fit too: `orders: [17]` is not `order`.
    `guesses` are other names that people try for a key.
    """

    def __init__(
        self, types: dict[str, type | UnionType], guesses: dict[str, str] | None = None
    ) -> None:
        self._types = types
        self._spellings = {name: name for name in types} | (guesses or {})
        self._nearest = lru_cache(maxsize=1024)(self._find_nearest)

    def check(self, case: dict[Any, Any], known: frozenset[str]) -> None:
        for key, value in case.items():
            meant = None if key in known else self._nearest(str(key)[:100])
            if meant and isinstance(value, self._types[meant]):
                raise ValueError(
                    f"unknown key {quote(key)}. Did you mean {quote(meant)}? If it is metadata, "
                    "move it under `metadata`."
                )

    def _find_nearest(self, key: str) -> str | None:
        for spelling, name in self._spellings.items():
            if edits(fold(key), fold(spelling)) <= min(len(spelling) // 4, 2):
                return name
        return None
