"""Keep headers and the environment's secrets out of recordings and messages."""

import json
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

import msgspec

from evalsmith.text import well_formed

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"(^|[_-])(\w*(password|passwd|secret|token|apikey)|keys?|pass|pwd|credentials?|auth"
    r"|authorization|pat|cookie|dsn|sig|signature)([_-]|\d*$)",
    re.IGNORECASE,
)
_DESCRIBES_ONE = re.compile(r"(?i)^pwd$|_(url|uri|path|file|dir|name|type|host|sock|limit|mode)$")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_PUBLIC_HEADERS = re.compile(r"(?i)accept(-\w+)?|content-\w+|user-agent")
# A short word or number cannot be told from what an answer says anyway.
_ORDINARY = re.compile(r".{0,7}|[a-zA-Z]{,11}|[\d.-]{,11}")
# Local servers take any key, such as "x". Hiding that would garble every word.
_SHORTEST = 4


class Secrets:
    """Values to hide, each with its name. `found` counts the answers that held each."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._names: dict[str, str] = {}
        # Each as it would stand inside a JSON string.
        self._escaped: set[bytes] = set()
        self._pattern: re.Pattern[str] | None = None
        self.found: Counter[str] = Counter()
        self.add_environment(environment)

    def add_environment(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            values = [value.strip()] if _is_secret(name) else []
            for secret in (*values, *_PASSWORD_IN_URL.findall(value)):
                if not _ORDINARY.fullmatch(secret):
                    self.add(name, secret)

    def add_setting(self, name: str, value: str) -> None:
        """A secret that the target is given is hidden however ordinary it looks."""
        if _is_secret(name):
            self.add(name, value)

    def add_header(self, name: str, value: str, variables: Iterable[str | None]) -> None:
        if _PUBLIC_HEADERS.fullmatch(name):
            return
        # "Bearer TOKEN" and "a=1; b=2" may be echoed in parts.
        parts = [value.partition(" ")[2], *re.findall(r"=([^;\s]{8,})", value)]
        for part in (value, *(parts if _is_secret(name) else ()), *filter(None, variables)):
            if _is_secret(name) or not _ORDINARY.fullmatch(part):
                self.add(f"the header {name}", part.strip())

    def add_login(self, user: str, password: str) -> None:
        """The credentials in an address, and the form in which a client sends them."""
        self.add("password", password or user)
        self.add("password", b64encode(f"{user}:{password}".encode()).decode())

    def add(self, name: str, value: str) -> None:
        if len(value) < _SHORTEST or value in self._names:
            return
        encoded = value.encode(errors="replace")
        for spelling in (value, json.dumps(value)[1:-1], repr(value)[1:-1], quote(encoded, "")):
            self._names.setdefault(spelling, name)
            self._escaped.add(msgspec.json.encode(well_formed(spelling))[1:-1])
        self._pattern = None

    def hide(self, text: str, seen: set[str] | None = None) -> str:
        """Apply before shortening a text, which could cut a secret in two."""
        if not any(secret in text for secret in self._names):
            return text
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = self._pattern or re.compile("|".join(map(re.escape, longest_first)))
        if seen is not None:
            seen.update(self._names[secret] for secret in self._pattern.findall(text))
        return self._pattern.sub(HIDDEN, text)

    def hide_in(self, value: Any) -> Any:
        """`value` is JSON data."""
        encoded = msgspec.json.encode(value)
        if not any(secret in encoded for secret in self._escaped):
            return value
        seen: set[str] = set()
        hidden = self._hide_deeply(value, seen)
        self.found.update(seen)
        return hidden

    def _hide_deeply(self, value: Any, seen: set[str]) -> Any:
        if isinstance(value, dict):
            return {self.hide(k, seen): self._hide_deeply(v, seen) for k, v in value.items()}
        if isinstance(value, list):
            return [self._hide_deeply(member, seen) for member in value]
        return self.hide(value, seen) if isinstance(value, str) else value


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _DESCRIBES_ONE.search(name)
