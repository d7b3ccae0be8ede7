"""An HTTP endpoint as the target."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote as percent_encode

import httpx2

from evalsmith import limits
from evalsmith.base import http
from evalsmith.base.json_values import as_json, as_text, follow, pointer_steps
from evalsmith.errors import InputError, RecordError
from evalsmith.files.json_text import parse_json
from evalsmith.recorder.answers import value_in
from evalsmith.recorder.target import TOO_LARGE, Reply, Target, timed_out
from evalsmith.settings import variable
from evalsmith.store.options import PLACEHOLDER, names_input
from evalsmith.text import quote, sample

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SLOT = re.compile(f"{_VARIABLE.pattern}|{PLACEHOLDER.pattern}")
_LONGEST_WAIT_SECONDS = 300


@dataclass
class HttpTarget(Target):
    def __post_init__(self) -> None:
        assert self.options.http
        self._http = options = self.options.http
        self._headers = {}
        for name, template in options.headers.items():
            value = _VARIABLE.sub(lambda found: self._variable(found[1]), template).strip()
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", f"{name}:{value}", re.ASCII):
                raise InputError(f"record.http: the header {quote(name)} has a stray character.")
            self._headers[name] = value
            self.secrets.add_header(name, value, [*map(os.getenv, _VARIABLE.findall(template))])
        for name in _VARIABLE.findall(options.url + as_json(options.body)):
            self.secrets.add_setting(name, self._variable(name))
        address = _VARIABLE.sub(lambda found: self._variable(found[1]), options.url)
        if (url := http.parse_url(PLACEHOLDER.sub("", address))) is None:
            raise InputError(
                "record.http: `url` should be an address, as in http://HOST:PORT/PATH."
            )
        for name, value in url.params.multi_items():
            self.secrets.add_setting(name, value)
        if url.userinfo:
            self.secrets.add_login(url.username, url.password)

    @staticmethod
    def _variable(name: str) -> str:
        if (value := variable(name)) is None:
            raise InputError(f"record.http: needs the environment variable {name}. Set it.")
        return value

    async def open(self, concurrency: int) -> None:
        # A client each: one pool of many connections spends its time searching among them.
        self._clients = [http.new_client(self._headers) for _ in range(concurrency)]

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
        started, method = time.perf_counter(), self._http.method
        sent = None if method == "GET" else as_json(body).encode()
        seconds, retries = self.options.timeout_seconds, self._http.retries
        limit = http.Limits(seconds, limits.ANSWER_BYTES, retries, _LONGEST_WAIT_SECONDS)
        try:
            response = await http.send(client, method, url, sent, limit)
        except TimeoutError:
            return timed_out(seconds)
        except http.BusyError as error:
            raise RecordError(f"the endpoint {error}.") from None
        except http.TooLargeError:
            return Reply(None, TOO_LARGE, time.perf_counter() - started)
        except http.RequestError as error:
            return Reply(None, f"the request failed ({error})", time.perf_counter() - started)
        if 200 <= response.status < 300:
            return self._answer(response.text)._replace(seconds=response.seconds)
        return Reply(None, _refusal(response.status, response.text), response.seconds)

    def _answer(self, text: str) -> Reply:
        if (pointer := self._http.output) is None:
            return Reply(value_in(text, self.kind, is_data=True))
        try:
            whole = parse_json(text, "", log=True)
        except InputError:
            return Reply(error=f"the response is not JSON, so it has no {pointer}", detail=text)
        try:
            return Reply(follow(whole, pointer_steps(pointer)))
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


def _part_of(value: Any, placeholder: str) -> Any:
    try:
        return follow(value, placeholder.split(".")[1:])
    except LookupError:
        raise LookupError(placeholder) from None
