"""An OpenAI-compatible endpoint: concurrency, time-outs, retries, and keeping its key secret."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from typing import Any, NamedTuple, TypeVar

import httpx2
from anyio.from_thread import start_blocking_portal

from evalsmith import limits, progress
from evalsmith.base import http
from evalsmith.base.redaction import Secrets
from evalsmith.cases.options import JudgeConnection
from evalsmith.errors import JudgeError
from evalsmith.settings import JudgeSettings
from evalsmith.text import clip, printable, well_formed
from evalsmith.traces.answers import read_answers

T = TypeVar("T")
Messages = list[dict[str, str]]

_RETRIES, _LONGEST_WAIT_SECONDS = 3, 60
# These may concern one request alone, such as a text too long for the model.
_REFUSALS = (400, 413, 422)
_REFUSALS_BEFORE_GIVING_UP = 20


class Completion(NamedTuple):
    """The model's text, or the reason why this one request has none."""

    text: str | None
    problem: str = ""


class _Response(NamedTuple):
    status: int
    body: Any


class Endpoint:
    def __init__(self, settings: JudgeSettings, options: JudgeConnection) -> None:
        base_url = (settings.suite_may_choose and options.base_url) or settings.base_url
        if (url := http.parse_url(base_url)) is None:
            raise JudgeError(
                "The judge's address (`baseUrl` or EVALSMITH_JUDGE_BASE_URL) is not a valid URL. "
                "Write it as http://HOST:PORT/v1 or https://HOST/v1."
            )
        self.model = options.model or settings.model
        self.address = str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self._options, self._url, self._secrets = options, url, Secrets({})
        self._sends_temperature = True

        # A pull request can edit a suite, so an address from there never gets the key.
        is_trusted = base_url.rstrip("/") == settings.base_url.rstrip("/")
        self._withholds_key = bool(settings.api_key) and not is_trusted
        self._headers = {}
        if settings.api_key and is_trusted:
            if not (settings.api_key.isascii() and settings.api_key.isprintable()):
                raise self._failure("cannot be sent the API key, which has a stray character")
            self._headers = {"Authorization": f"Bearer {settings.api_key.strip()}"}
            self._url = url.copy_with(userinfo=b"")
        self._secrets.add("key", (settings.api_key or "").strip())
        if url.userinfo:
            self._secrets.add_login(url.username, url.password)
        for name, value in url.params.items():
            if len(value) >= 8:
                self._secrets.add(name, value)

    def redact(self, text: str) -> str:
        """Apply to whatever the server said, before shortening it: servers echo keys."""
        return well_formed(self._secrets.hide(text))

    def list_models(self) -> list[str]:
        async def fetch() -> _Response:
            async with http.new_client(self._headers) as client:
                return await self._request(client, "models")

        response = _run(fetch)
        match response:
            case _Response(200, {"data": list(models)}):
                names = (model.get("id") for model in models if isinstance(model, dict))
                return [self.redact(name) for name in names if isinstance(name, str)]
            case _Response(200, {"data": None}):
                return []
        raise self._failure(self._explain(response, "a list of models"))

    def complete_all(self, conversations: list[Messages]) -> list[Completion]:
        """A reply to each, in order. Progress is reported from the calling thread."""
        if not conversations:
            return []
        replies: dict[int, Completion] = {}
        remaining = enumerate(conversations)
        patience = min(len(conversations), _REFUSALS_BEFORE_GIVING_UP)

        async def work(client: httpx2.AsyncClient) -> None:
            for index, messages in remaining:
                replies[index] = reply = await self._complete(client, messages)
                if len(replies) == patience and all(r.problem for r in replies.values()):
                    raise self._failure(reply.problem)

        async def work_together() -> None:
            try:
                async with http.new_client(self._headers) as client, asyncio.TaskGroup() as group:
                    for _ in range(self._options.concurrency):
                        group.create_task(work(client))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None

        _run(work_together, lambda: progress.report("Judging", len(replies), len(conversations)))
        return [replies[index] for index in range(len(conversations))]

    async def _complete(self, client: httpx2.AsyncClient, messages: Messages) -> Completion:
        request: dict[str, Any] = {"model": self.model, "messages": messages}
        if self._sends_temperature:
            request["temperature"] = 0
        response = await self._request(client, "chat/completions", request)
        match response:
            case _Response(200, {"choices": [choice, *_]}):
                replies = read_answers({"object": "chat.completion", "choices": [choice]}) or ()
                return Completion(well_formed("".join(reply.answer or "" for reply in replies)))
        is_refusal = response.status in _REFUSALS
        if is_refusal and "temperature" in request and "temperature" in str(response.body).lower():
            self._sends_temperature = False
            return await self._complete(client, messages)
        problem = self._explain(response, "a chat completion")
        if is_refusal or response.status == 200:
            return Completion(None, problem)
        raise self._failure(problem)

    async def _request(
        self, client: httpx2.AsyncClient, path: str, request: object = None
    ) -> _Response:
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/{path}")
        method, body = ("GET", None) if request is None else ("POST", json.dumps(request).encode())
        seconds = self._options.timeout_seconds
        limit = http.Limits(seconds, limits.REQUEST_BYTES, _RETRIES, _LONGEST_WAIT_SECONDS)
        try:
            response = await http.send(client, method, str(url), body, limit)
        except TimeoutError:
            raise self._failure(
                f"did not answer within {seconds:g} seconds. "
                "If it is only slow, raise `judge.timeoutSeconds`"
            ) from None
        except (http.BusyError, http.TooLargeError) as error:
            raise self._failure(str(error)) from None
        except http.RequestError as error:
            raise self._failure(
                f"cannot be reached ({self._shown(str(error))}). Start it, or correct the address"
            ) from None
        try:
            return _Response(response.status, json.loads(response.text))
        except (ValueError, RecursionError):
            return _Response(response.status, response.text)

    def _explain(self, response: _Response, wanted: str) -> str:
        status = f"answered HTTP {response.status}"
        if response.status in (401, 403):
            # The body is left out, as it tends to quote part of the key.
            if self._withholds_key:
                return f"{status}. The API key is sent only to EVALSMITH_JUDGE_BASE_URL"
            return f"{status}. Check EVALSMITH_JUDGE_API_KEY"
        if 300 <= response.status < 400:
            return f"{status}, a redirect, which is not followed. Give the final address"
        match response.body:
            case {"error": {"message": str(said)}} | {"error": str(said)} | {"message": str(said)}:
                pass
            case body:
                said = str(body)
        status += f" but not with {wanted}" if response.status == 200 else ""
        hint = ". Check the model's name, and that the address ends in /v1 or the like"
        return f"{status} ({self._shown(said)}){hint if response.status in (200, 404) else ''}"

    def _shown(self, text: str) -> str:
        return printable(clip(" ".join(self.redact(text).split()), 200))

    def _failure(self, problem: str) -> JudgeError:
        return JudgeError(f"The judge at {self.address} {problem}.")


def _run(work: Callable[[], Awaitable[T]], while_waiting: Callable[[], None] = lambda: None) -> T:
    """The caller's thread may have a loop already. An interrupted wait drops open requests."""
    with start_blocking_portal() as portal:
        result = portal.start_task_soon(work)
        while wait([result], 0.1).not_done:
            while_waiting()
        while_waiting()
        return result.result()
