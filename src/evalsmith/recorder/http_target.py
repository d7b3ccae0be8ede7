"""An HTTP endpoint as the target."""

import asyncio
import os
import random
import re
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote as percent_encode

import httpx2

from evalsmith import limits
from evalsmith.base.json_values import as_json, as_text
from evalsmith.base.retry_after import seconds_until
from evalsmith.checks.json_places import pointer_steps
from evalsmith.errors import InputError, RecordError
from evalsmith.files.json_text import parse_json
from evalsmith.recorder.answers import value_in
from evalsmith.recorder.calls import TOO_LARGE, Reply, timed_out
from evalsmith.recorder.target import Target
from evalsmith.settings import variable
from evalsmith.store.options import PLACEHOLDER, names_input
from evalsmith.text import quote, sample
from evalsmith.version import __version__

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SLOT = re.compile(f"{_VARIABLE.pattern}|{PLACEHOLDER.pattern}")
_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 300
_DROPPED = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)


class _BusyError(Exception):
    """The call failed in a way that another try may mend."""

    def __init__(self, reply: Reply, retry_after: str | None = None) -> None:
        self.reply, self.retry_after = reply, retry_after


@dataclass
class HttpTarget(Target):
    def __post_init__(self) -> None:
        assert self.options.http
        self._http = http = self.options.http
        self._headers = httpx2.Headers({"User-Agent": f"evalsmith/{__version__}"})
        if http.method != "GET":
            self._headers["Content-Type"] = "application/json"
        for name, template in http.headers.items():
            value = _VARIABLE.sub(lambda found: self._variable(found[1]), template).strip()
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", f"{name}:{value}", re.ASCII):
                raise InputError(f"record.http: the header {quote(name)} has a stray character.")
            self._headers[name] = value
            self.secrets.add_header(name, value, [*map(os.getenv, _VARIABLE.findall(template))])
        for name in _VARIABLE.findall(http.url + as_json(http.body)):
            self.secrets.add_setting(name, self._variable(name))
        url = _parse_url(
            PLACEHOLDER.sub("", _VARIABLE.sub(lambda v: variable(v[1]) or "", http.url))
        )
        for name, value in url.params.multi_items():
            self.secrets.add_setting(name, value)
        if url.userinfo:
            self.secrets.add_setting("password", url.password or url.username)
            login = b64encode(f"{url.username}:{url.password}".encode()).decode()
            self.secrets.add_setting("password", login)

    @staticmethod
    def _variable(name: str) -> str:
        if (value := variable(name)) is None:
            raise InputError(f"record.http: needs the environment variable {name}. Set it.")
        return value

    async def open(self, concurrency: int) -> None:
        # A client each: one pool of many connections spends its time searching among them.
        verify = httpx2.create_ssl_context()
        self._clients = [
            # A redirect would carry the headers somewhere nobody chose.
            httpx2.AsyncClient(
                headers=self._headers, timeout=None, follow_redirects=False, verify=verify
            )
            for _ in range(concurrency)
        ]

    async def close(self, *, finished: bool) -> None:
        for client in getattr(self, "_clients", ()):
            await client.aclose()

    async def call(self, value: Any) -> Reply:
        try:
            url = self._filled_text(self._http.url, value, lambda text: percent_encode(text, ""))
            body = None if self._http.method == "GET" else self._filled(self._http.body, value)
        except LookupError as error:
            return Reply(error=f"the input has nothing for {{{{{error.args[0]}}}}}")
        client = self._clients.pop()
        try:
            return await self._ask(client, url, body)
        finally:
            # A session cookie would make one case's conversation part of the next.
            client.cookies.clear()
            self._clients.append(client)

    def _filled(self, template: object, value: Any) -> Any:
        """The body is filled in as data, so that no input can change its shape."""
        if isinstance(template, dict):
            return {key: self._filled(member, value) for key, member in template.items()}
        if isinstance(template, list):
            return [self._filled(member, value) for member in template]
        if not isinstance(template, str):
            return template
        if (whole := PLACEHOLDER.fullmatch(template)) and names_input(whole[1]):
            return _part_of(value, whole[1])
        return self._filled_text(template, value, str)

    def _filled_text(self, template: str, value: Any, encode: Callable[[str], str]) -> str:
        """In one pass, so that a ${NAME} inside an input stays text."""

        def fill(slot: re.Match[str]) -> str:
            if slot[1]:
                return self._variable(slot[1])
            return encode(as_text(_part_of(value, slot[2]))) if names_input(slot[2]) else slot[0]

        return _SLOT.sub(fill, template)

    async def _ask(self, client: httpx2.AsyncClient, url: str, body: object) -> Reply:
        for tries in range(self._http.retries + 1):
            try:
                return await self._send(client, url, body)
            except _BusyError as error:
                busy = error
            # Calls that were refused together should not come back together.
            backoff = min(_FIRST_BACKOFF_SECONDS * 2**tries, 30) * random.uniform(0.75, 1.25)
            wait = seconds_until(busy.retry_after, backoff)
            if wait > _LONGEST_WAIT_SECONDS:
                raise RecordError(f"the endpoint is busy, and asks for a wait of {wait:,.0f} s.")
            if tries < self._http.retries:
                await asyncio.sleep(wait)
        return busy.reply

    async def _send(self, client: httpx2.AsyncClient, url: str, body: object) -> Reply:
        started, method, content = time.perf_counter(), self._http.method, bytearray()
        sent = None if method == "GET" else as_json(body).encode()
        try:
            # One deadline for the whole exchange: the library's own would restart with every byte.
            async with (
                asyncio.timeout(self.options.timeout_seconds),
                client.stream(method, url, content=sent) as response,
            ):
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > limits.ANSWER_BYTES:
                        return Reply(None, TOO_LARGE, time.perf_counter() - started)
        except TimeoutError:
            return timed_out(self.options.timeout_seconds)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = f"the request failed ({str(error) or type(error).__name__})"
            reply = Reply(None, problem, time.perf_counter() - started)
            if isinstance(error, _DROPPED):
                raise _BusyError(reply) from None
            return reply
        seconds = time.perf_counter() - started
        text = content.decode(response.encoding or "utf-8", "replace")
        if response.is_success:
            return self._answer(text.removeprefix("\ufeff"))._replace(seconds=seconds)
        reply = Reply(None, _refusal(response.status_code, text), seconds)
        if response.status_code == 429 or response.is_server_error:
            raise _BusyError(reply, response.headers.get("retry-after"))
        return reply

    def _answer(self, text: str) -> Reply:
        if (pointer := self._http.output) is None:
            return Reply(value_in(text, self.kind, is_data=True))
        try:
            whole = parse_json(text, "", log=True)
        except InputError:
            return Reply(error=f"the response is not JSON, so it has no {pointer}", detail=text)
        try:
            return Reply(_follow(whole, pointer_steps(pointer)))
        except LookupError:
            keys = f". Its keys are {sample(whole, 8)}" if isinstance(whole, dict) and whole else ""
            return Reply(error=f"the response has no {pointer}{keys}", detail=text)


def _refusal(status: int, text: str) -> str:
    # The body of these tends to quote a part of the key, which could not be found and hidden.
    if status in (401, 403):
        return f"HTTP {status}. Check the credentials in `headers`"
    if 300 <= status < 400:
        return f"HTTP {status}, a redirect, which is not followed. Give the final address"
    return f"HTTP {status}: {text}" if text.strip() else f"HTTP {status}"


def _parse_url(text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url
    # It is not quoted, since it may hold a password.
    raise InputError("record.http: `url` should be an address, as in http://HOST:PORT/PATH.")


def _part_of(value: Any, placeholder: str) -> Any:
    try:
        return _follow(value, tuple(placeholder.split(".")[1:]))
    except LookupError:
        raise LookupError(placeholder) from None


def _follow(value: Any, steps: tuple[str, ...]) -> Any:
    """Raises LookupError."""
    for step in steps:
        if isinstance(value, list) and re.fullmatch("[0-9]{1,9}", step):
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise LookupError(step)
    return value
