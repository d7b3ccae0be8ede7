"""An HTTP endpoint as the target."""

import os
import re
import time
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
from evalsmith.recorder.streams import error_in, events_in, joined
from evalsmith.recorder.target import TOO_LARGE, Reply, Request, Target, timed_out
from evalsmith.settings import variable
from evalsmith.store.options import PLACEHOLDER
from evalsmith.text import quote, sample

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SESSION = re.compile(r"\{\{\s*session\s*\}\}")
_FILLED = re.compile(f"{_VARIABLE.pattern}|{PLACEHOLDER.pattern}")
_PAGE = re.compile(r"(?i)\s*<(!doctype|html|head|body|form|!--)")
_LONGEST_WAIT_SECONDS = 300


@dataclass
class HttpTarget(Target):
    def __post_init__(self) -> None:
        assert self.options.http
        self._http = options = self.options.http
        self._headers = {}
        for name, template in options.headers.items():
            value = self.with_args(_VARIABLE.sub(lambda v: self._variable(v[1]), template)).strip()
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", f"{name}:{value}", re.ASCII):
                raise InputError(f"record.http: the header {quote(name)} has a stray character.")
            self._headers[name] = value
            # A header that is a setting, such as a model's name, is no secret.
            if _VARIABLE.search(template) or not PLACEHOLDER.search(template):
                variables = map(os.getenv, _VARIABLE.findall(template))
                self.context.secrets.add_header(name, value, variables)
        sent = options.url + as_json(options.body)
        # A missing value is found now, and not in each trial.
        self.with_args(sent)
        for name in _VARIABLE.findall(sent):
            self.context.secrets.add_setting(name, self._variable(name))
        address = _VARIABLE.sub(lambda found: self._variable(found[1]), options.url)
        if (url := http.parse_url(PLACEHOLDER.sub("", self.with_args(address)))) is None:
            raise InputError(
                "record.http: `url` should be an address, as in http://HOST:PORT/PATH."
            )
        for name, value in url.params.multi_items():
            self.context.secrets.add_setting(name, value)
        if url.userinfo:
            self.context.secrets.add_login(url.username, url.password)

    @staticmethod
    def _variable(name: str) -> str:
        if (value := variable(name)) is None:
            raise InputError(f"record.http: needs the environment variable {name}. Set it.")
        return value

    async def open(self) -> None:
        # A client for each slot: one pool of many connections spends its time searching them.
        self._clients: dict[int, httpx2.AsyncClient] = {}

    async def prepare(self, slot: int) -> None:
        if slot not in self._clients:
            self._clients[slot] = http.new_client(self._headers)
        # A session cookie would make one trial's conversation part of the next.
        self._clients[slot].cookies.clear()

    async def close(self, *, finished: bool) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def call(self, slot: int, request: Request) -> Reply:
        client = self._clients[slot]
        try:
            url = self._filled_text(self._http.url, request, is_url=True)
            body = None if self._http.method == "GET" else self._filled(self._http.body, request)
        except LookupError as error:
            return Reply(error=f"the input has nothing for {{{{{error.args[0]}}}}}")
        for name, value in self._headers.items():
            client.headers[name] = _SESSION.sub(request.session, value)
        return await self._ask(client, url, body)

    def _filled(self, template: object, request: Request) -> Any:
        """The body is filled in as data, so that no input can change its shape."""
        if isinstance(template, dict):
            return {key: self._filled(member, request) for key, member in template.items()}
        if isinstance(template, list):
            return [self._filled(member, request) for member in template]
        if not isinstance(template, str):
            return template
        if whole := PLACEHOLDER.fullmatch(template):
            return self.value_of(whole[1], request)
        return self._filled_text(template, request)

    def _filled_text(self, template: str, request: Request, *, is_url: bool = False) -> str:
        """In one pass, so that a ${NAME} inside an input stays text."""

        def fill(found: re.Match[str]) -> str:
            if found[1]:
                return self._variable(found[1])
            text = as_text(self.value_of(found[2], request))
            # A setting may be a whole address. An input is only ever a part of one.
            return percent_encode(text, "") if is_url and not found[2].startswith("args") else text

        return _FILLED.sub(fill, template)

    async def _ask(self, client: httpx2.AsyncClient, url: str, body: object) -> Reply:
        started, method = time.perf_counter(), self._http.method
        sent = None if method == "GET" else as_json(body).encode()
        seconds, retries = self.options.timeout_seconds, self._http.retries
        limit = http.Limits(
            seconds, limits.ANSWER_BYTES, retries, _LONGEST_WAIT_SECONDS, is_repeatable=False
        )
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
            return self._answer(response)._replace(seconds=response.seconds)
        return Reply(None, _refusal(response.status, response.text), response.seconds)

    def _answer(self, response: http.Response) -> Reply:
        text, pointer = response.text, self._http.output
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        # Some frameworks call any text HTML, so the body must look like it too.
        is_wanted = "text/html" in as_json(self._headers)
        if media_type == "text/html" and _PAGE.match(text) and not is_wanted:
            problem = "the response is a web page, such as a login form"
            advice = "Check `url` and `headers`. If it is the answer, send `Accept: text/html`"
            return Reply(error=f"{problem}. {advice}", detail=text)
        if (events := events_in(text, media_type)) is not None:
            return joined(events, pointer, self.kind)
        try:
            whole = parse_json(text, "", log=True)
        except InputError:
            if pointer is None:
                return Reply(value_in(text, self.kind, is_data=True))
            return Reply(error=f"the response is not JSON, so it has no {pointer}", detail=text)
        if error := error_in(whole, pointer):
            return Reply(error=f"the response is an error: {error}")
        if pointer is None:
            return Reply(value_in(text, self.kind, is_data=True))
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
