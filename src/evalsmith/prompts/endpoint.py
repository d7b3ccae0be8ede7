"""An OpenAI-compatible endpoint: concurrency, time-outs, retries, and keeping its key secret."""

import asyncio
import base64
import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from threading import Thread
from typing import Any, NamedTuple, TypeVar

import httpx2

from evalsmith import limits, progress
from evalsmith.base.retry_after import seconds_until
from evalsmith.errors import JudgeError
from evalsmith.prompts.options import JudgeOptions
from evalsmith.settings import JudgeSettings
from evalsmith.text import clip, printable, well_formed
from evalsmith.traces.answers import read_answers

T = TypeVar("T")
Messages = list[dict[str, str]]

_BACKOFF_SECONDS = (0.5, 1.0, 2.0)
_SHORTEST_SECRET = 4
_LONGEST_WAIT_SECONDS = 60
# These may concern one request alone, such as a text too long for the model.
_REFUSALS = (400, 413, 422)
_REFUSALS_BEFORE_GIVING_UP = 20


class Reply(NamedTuple):
    """The model's text, or the reason why this one request has none."""

    text: str | None
    problem: str = ""


class _Response(NamedTuple):
    status: int
    body: Any
    retry_after: str | None


class Endpoint:
    def __init__(self, settings: JudgeSettings, options: JudgeOptions) -> None:
        base_url = (settings.suite_may_choose and options.base_url) or settings.base_url
        url = _parse_url(base_url)
        self.model = options.model or settings.model
        self.address = str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self._options, self._query = options, url.params
        self._sends_temperature = True

        # A pull request can edit a suite, so an address from there never gets the key.
        is_trusted = base_url.rstrip("/") == settings.base_url.rstrip("/")
        self._withholds_key = bool(settings.api_key) and not is_trusted
        login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        self._headers = {"Authorization": f"Basic {login}"} if url.userinfo else {}
        if settings.api_key and is_trusted:
            if not (settings.api_key.isascii() and settings.api_key.isprintable()):
                raise self._failure("cannot be sent the API key, which has a stray character")
            self._headers = {"Authorization": f"Bearer {settings.api_key.strip()}"}
        secrets = [settings.api_key, url.password or url.username, url.userinfo and login]
        secrets += [value for value in url.params.values() if len(value) >= 8]
        self._secrets = sorted((str(s).strip() for s in secrets if s), key=len, reverse=True)

    def redact(self, text: str) -> str:
        """Apply to whatever the server said, before shortening it: servers echo keys."""
        for secret in self._secrets:
            # Local servers take any key, such as "x". Hiding that would garble every word.
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return well_formed(text)

    def list_models(self) -> list[str]:
        async def fetch() -> _Response:
            async with self._client() as client:
                return await self._request(client, "models")

        response = _run(fetch())
        match response:
            case _Response(200, {"data": list(models)}):
                names = (model.get("id") for model in models if isinstance(model, dict))
                return [self.redact(name) for name in names if isinstance(name, str)]
            case _Response(200, {"data": None}):
                return []
        raise self._failure(self._explain(response, "a list of models"))

    def complete_all(self, conversations: list[Messages]) -> list[Reply]:
        """A reply to each, in order. Progress is reported from the calling thread."""
        if not conversations:
            return []
        replies: dict[int, Reply] = {}
        remaining = enumerate(conversations)
        patience = min(len(conversations), _REFUSALS_BEFORE_GIVING_UP)

        async def work(client: httpx2.AsyncClient) -> None:
            for index, messages in remaining:
                replies[index] = reply = await self._complete(client, messages)
                if len(replies) == patience and all(r.problem for r in replies.values()):
                    raise self._failure(reply.problem)

        async def work_together() -> None:
            try:
                async with self._client() as client, asyncio.TaskGroup() as group:
                    for _ in range(self._options.concurrency):
                        group.create_task(work(client))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None

        _run(work_together(), lambda: progress.report("Judging", len(replies), len(conversations)))
        return [replies[index] for index in range(len(conversations))]

    def _client(self) -> httpx2.AsyncClient:
        # A redirect would carry the outputs, and perhaps the key, somewhere nobody chose.
        return httpx2.AsyncClient(headers=self._headers, timeout=None, follow_redirects=False)

    async def _complete(self, client: httpx2.AsyncClient, messages: Messages) -> Reply:
        request: dict[str, Any] = {"model": self.model, "messages": messages}
        if self._sends_temperature:
            request["temperature"] = 0
        response = await self._request(client, "chat/completions", request)
        match response:
            case _Response(200, {"choices": [choice, *_]}):
                replies = read_answers({"object": "chat.completion", "choices": [choice]}) or ()
                return Reply(well_formed("".join(reply.answer or "" for reply in replies)))
        is_refusal = response.status in _REFUSALS
        if is_refusal and "temperature" in request and "temperature" in str(response.body).lower():
            self._sends_temperature = False
            return await self._complete(client, messages)
        problem = self._explain(response, "a chat completion")
        if is_refusal or response.status == 200:
            return Reply(None, problem)
        raise self._failure(problem)

    async def _request(
        self, client: httpx2.AsyncClient, path: str, request: object = None
    ) -> _Response:
        """Tries again on 429, on 5xx and on a dropped connection."""
        for backoff in (*_BACKOFF_SECONDS, None):
            try:
                response = await self._send(client, path, request)
            except TimeoutError:
                raise self._failure(
                    f"did not answer within {self._options.timeout_seconds:g} seconds. "
                    "If it is only slow, raise `judge.timeoutSeconds`"
                ) from None
            except httpx2.HTTPError as error:
                was_dropped = isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)
                if backoff is None or not was_dropped:
                    cause = self._shown(str(error) or type(error).__name__)
                    raise self._failure(
                        f"cannot be reached ({cause}). Start it, or correct the address"
                    ) from None
                await asyncio.sleep(backoff)
                continue
            if backoff is None or (response.status != 429 and response.status < 500):
                break
            wait = seconds_until(response.retry_after, backoff)
            if wait > _LONGEST_WAIT_SECONDS:
                raise self._failure(f"is busy, and asks for a wait of {wait:,.0f} seconds")
            await asyncio.sleep(wait)
        return response

    async def _send(self, client: httpx2.AsyncClient, path: str, request: object) -> _Response:
        method, url = "GET" if request is None else "POST", f"{self.address}/{path}"
        content = bytearray()
        # One deadline for the whole exchange: the library's own would restart with every byte.
        async with (
            asyncio.timeout(self._options.timeout_seconds),
            client.stream(method, url, params=self._query, json=request) as response,
        ):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > limits.REQUEST_BYTES:
                    raise self._failure(f"sent over {limits.REQUEST_BYTES // limits.MIB} MiB")
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            body = content.decode(errors="replace")
        return _Response(response.status_code, body, response.headers.get("retry-after"))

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


def _parse_url(base_url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(base_url)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url
    # Not quoted: an address that cannot be parsed cannot be cleared of credentials either.
    raise JudgeError(
        "The judge's address (`baseUrl` or EVALSMITH_JUDGE_BASE_URL) is not a valid URL. "
        "Write it as http://HOST:PORT/v1 or https://HOST/v1."
    )


def _run(work: Coroutine[Any, Any, T], while_waiting: Callable[[], None] = lambda: None) -> T:
    """Run `work` on a loop and thread of its own, as the caller's thread may have a loop already.

    If the wait is interrupted, by Ctrl-C or by `while_waiting`, open requests are dropped.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    thread = Thread(target=serve, name="evalsmith-judge", daemon=True)
    thread.start()
    try:
        while not task.done():
            thread.join(0.1)
            while_waiting()
    except BaseException:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)
        raise
    thread.join()
    return task.result()
