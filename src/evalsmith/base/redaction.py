"""Keep headers and the environment's secrets out of recordings and messages."""

import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec

from evalsmith.text import well_formed

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"(?i)(^|[_-])(\w*(password|passwd|passphrase|secret|token|apikey)|keys?|pass|pwd|credentials?"
    r"|auth|authorization|pat|cookie|dsn|sig|signature|jwt|bearer)([_-]|\d*$)"
)
_DESCRIBES_ONE = re.compile(r"(?i)^pwd$|_(url|uri|path|file|dir|name|type|host|sock|limit|mode)$")
# PARTITION_KEY=customer_id names a column. An API_KEY is secret whatever it holds.
_ANY_KEY = re.compile(r"(?i)(?!.*(api|secret|access|private|auth|sign|crypt|master)).*_keys?")
_COLUMN = re.compile(r"/?[a-z]{2,12}(_[a-z]{1,12}|[A-Z][a-z]{1,12}){,2}")
# Inside any variable: a URL's password, a part of a connection string, and a webhook's token.
_INNER_SECRETS = (
    re.compile(r"://[^/\s:@]*:([^/\s@]+)@"),
    re.compile(r"(?i)(?:^|[;?& ])\w{,30}(?:key|password|pwd|secret|token|sig)=([^;&\s]+)"),
    re.compile(r"(?i)^https?://\S{,200}?hook\S*/([\w-]{16,})"),
)
_PUBLIC_HEADERS = re.compile(r"(?i)accept(-\w+)?|content-\w+|user-agent")
# A short word or number cannot be told from what an answer says anyway.
_ORDINARY = re.compile(r".{0,7}|[a-zA-Z]{,11}|[\d.-]{,11}")
# Local servers take any key, such as "x". Hiding that would garble every word.
_SHORTEST = 4
_ESCAPE_LETTERS = {"\n": "n", "\r": "r", "\t": "t"}


class Secrets:
    """Values to hide, each under the name of its variable or header."""

    def __init__(self, environment: Mapping[str, str], public: Collection[str] = ()) -> None:
        self._public = public
        self._names: dict[str, str] = {}
        # By value, longest first: a part that no escape can change, and every spelling.
        self._patterns: list[tuple[str, re.Pattern[str], str]] = []
        # The names of headers that are hidden although nothing says that they are credentials.
        self.harmless: set[str] = set()
        self.add_environment(environment)

    def add_environment(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            values = [inner for pattern in _INNER_SECRETS for inner in pattern.findall(value)]
            is_column = _ANY_KEY.fullmatch(name) and _COLUMN.fullmatch(value)
            is_webhook = "WEBHOOK" in name.upper() and "://" in value
            if is_webhook or (_is_secret(name) and not is_column):
                values.append(value.strip())
            for secret in values:
                if not _ORDINARY.fullmatch(secret):
                    self.add(name, secret)

    def add_setting(self, name: str, value: str) -> None:
        """A secret that the target is given is hidden however ordinary it looks."""
        if _is_secret(name):
            self.add(name, value)

    def add_header(self, name: str, value: str, variables: Iterable[str | None]) -> None:
        if _PUBLIC_HEADERS.fullmatch(name) or name in self._public:
            return
        label, parts = f"the header {name}", [value, *filter(None, variables)]
        if _is_secret(name):
            # "Bearer TOKEN" and "a=1; b=2" may be echoed in parts.
            parts += [value.partition(" ")[2], *re.findall(r"=([^;\s]{8,})", value)]
        else:
            parts = [part for part in parts if not _ORDINARY.fullmatch(part)]
            self.harmless.add(label)
        for part in parts:
            self.add(label, part.strip())

    def add_login(self, user: str, password: str) -> None:
        """The credentials in an address, and the form in which a client sends them."""
        self.add("password", password or user)
        self.add("password", b64encode(f"{user}:{password}".encode()).decode())

    def add(self, name: str, value: str) -> None:
        if len(value) < _SHORTEST or value in self._names or name in self._public:
            return
        self._names[value] = name
        plain = max(re.split(r"[^A-Za-z0-9]", value), key=len)
        self._patterns.append((plain, re.compile("".join(map(_spellings, value))), value))
        self._patterns.sort(key=lambda each: -len(each[2]))

    def hide(self, text: str, seen: set[str] | None = None) -> str:
        """Apply before shortening a text, which could cut a secret in two. `seen` gains names."""
        for plain, pattern, value in self._patterns:
            if plain in text:
                text, times = pattern.subn(HIDDEN, text)
                if times and seen is not None:
                    seen.add(self._names[value])
        return text

    def hide_in(self, value: Any, seen: set[str] | None = None) -> Any:
        """`value` is JSON data."""
        text = msgspec.json.encode(value).decode() if self._patterns else ""
        if any(plain in text and pattern.search(text) for plain, pattern, _ in self._patterns):
            return self._hide_deeply(value, seen)
        return value

    def _hide_deeply(self, value: Any, seen: set[str] | None) -> Any:
        if isinstance(value, dict):
            return {self.hide(k, seen): self._hide_deeply(v, seen) for k, v in value.items()}
        if isinstance(value, list):
            return [self._hide_deeply(member, seen) for member in value]
        return self.hide(value, seen) if isinstance(value, str) else value


def _spellings(character: str) -> str:
    """A pattern for the character as JSON, nested JSON, a URL or HTML may write it."""
    if character.isascii() and character.isalnum():
        return character
    character = well_formed(character)
    units, code = character.encode("utf-16-be").hex(" ", 2).split(), ord(character)
    escaped = "".join(rf"\\{{1,8}}u{unit}" for unit in units)
    in_url = "".join(f"%{byte:02x}" for byte in character.encode())
    forms = [rf"\\{{,8}}{re.escape(character)}", f"(?i:{escaped}|{in_url}|&#{code};|&#x{code:x};)"]
    if letter := _ESCAPE_LETTERS.get(character):
        forms.append(rf"\\{{1,8}}{letter}")
    return f"(?:{'|'.join(forms)})"


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _DESCRIBES_ONE.search(name)
