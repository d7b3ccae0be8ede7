"""Where each variable's requests go, and what else a target needs in order to reach the proxy."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import httpx2

from evalsmith.base.http import parse_url
from evalsmith.errors import InputError
from evalsmith.settings import variable

_PROVIDERS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
}
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY")


def endpoints(named: Mapping[str, str]) -> dict[str, httpx2.URL]:
    found = {}
    for name, text in (
        {n: variable(n) or url for n, url in _PROVIDERS.items()} | {**named}
    ).items():
        if (url := parse_url(text)) is None or url.query:
            raise InputError(f"record.replay: {name} should be as in https://HOST/PATH.")
        found[name] = url
    return found


def check_dotenv(named: Mapping[str, str], folders: Iterable[Path]) -> None:
    """The target would not load that address over ours, and its key would go to the wrong host."""
    for path in (folder / ".env" for folder in folders):
        with suppress(OSError):
            text = path.read_text("utf-8-sig", "replace")
            for name, value in re.findall(
                r"(?m)^\s*(?:export +)?(\w+) *= *['\"]?([^\s'\"]+)", text
            ):
                is_unseen = name in _PROVIDERS and name not in named and not variable(name)
                if is_unseen and value.rstrip("/") != _PROVIDERS[name]:
                    raise InputError(
                        f"record.replay: {path} sets {name}, so it is not clear where to forward. "
                        f"Export that variable, or write `replay: {{{name}: URL}}`."
                    )


def other_variables(*, offline: bool) -> dict[str, str]:
    # Clients refuse to start without a key.
    added = {name: "offline" for name in _KEYS if offline and not variable(name)}
    if any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        direct = filter(None, [variable("no_proxy") or variable("NO_PROXY"), "127.0.0.1"])
        added |= dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(direct))
    return added
