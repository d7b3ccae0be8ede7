"""The loopback server that stands between a target and its models."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from secrets import token_hex
from urllib.parse import unquote

import h11
import httpx2

from evalsmith import limits
from evalsmith.base.http import new_client
from evalsmith.recorder.replay.replies import ModelReply
from evalsmith.recorder.replay.requests import ModelRequest
from evalsmith.recorder.replay.tape import Tape

# These describe one connection, or a body as it was encoded on that connection.
_NOT_FORWARDED = {
    *(b"host", b"connection", b"keep-alive", b"upgrade", b"te", b"trailer", b"expect"),
    *(b"transfer-encoding", b"content-length", b"accept-encoding", b"proxy-authorization"),
}
_TOO_LARGE = f"is over the limit of {limits.MODEL_MESSAGE_BYTES // limits.MIB} MiB"


class _Client:
    """One connection from the target."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer, self.http = reader, writer, h11.Connection(h11.SERVER)

    async def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            if self.http.they_are_waiting_for_100_continue:
                self.send(h11.InformationalResponse(status_code=100, headers=[]))
            self.http.receive_data(await self.reader.read(limits.MIB))
        return event

    async def read_body(self) -> bytes | None:
        """None if it is too large."""
        content = bytearray()
        while isinstance(event := await self.next_event(), h11.Data):
            content += event.data
            if len(content) > limits.MODEL_MESSAGE_BYTES:
                return None
        return bytes(content)

    def send(self, *events: h11.Event) -> None:
        data = b"".join(self.http.send(event) or b"" for event in events)
        if not self.writer.is_closing():
            self.writer.write(data)

    def answer(self, status: int, content_type: str, text: str) -> None:
        head = h11.Response(status_code=status, headers=[("content-type", content_type)])
        self.send(head, h11.Data(text.encode()), h11.EndOfMessage())

    def refuse(self, status: int, why: str) -> None:
        error = {"error": {"code": status, "message": f"evalsmith: {why}"}}
        self.answer(status, "application/json", json.dumps(error))


class Proxy:
    """A worker makes one trial at a time, so an address for each tells which trial is asking."""

    def __init__(self, endpoints: Mapping[str, httpx2.URL], outside_trials: Tape, offline: bool):
        self.endpoints, self.outside_trials, self.offline = endpoints, outside_trials, offline
        self.tapes: dict[int, Tape] = {}
        self._routes: dict[str, tuple[int, str]] = {}
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        self._provider = None if self.offline else new_client({})
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=1024)

    async def close(self) -> None:
        self._server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)
        if self._provider:
            await self._provider.aclose()

    def addresses(self, slot: int) -> dict[str, str]:
        """The value for each endpoint's variable."""
        routes = {token_hex(16): (slot, variable) for variable in self.endpoints}
        self._routes |= routes
        start = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return {variable: f"{start}/{token}" for token, (_, variable) in routes.items()}

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(_Client(reader, writer)))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve(self, client: _Client) -> None:
        try:
            with suppress(h11.ProtocolError, ConnectionError):
                while isinstance(head := await client.next_event(), h11.Request):
                    await self._answer(client, head)
                    # This raises if the exchange was cut short, or was to be the last.
                    client.http.start_next_cycle()
        finally:
            client.writer.close()

    async def _answer(self, client: _Client, head: h11.Request) -> None:
        # A client that is still sending would see a broken pipe, and not the refusal.
        if (content := await client.read_body()) is None:
            return client.refuse(413, f"the request {_TOO_LARGE}.")
        token, slash, target = head.target.decode().removeprefix("/").partition("/")
        if token not in self._routes or ".." in unquote(target.partition("?")[0]):
            return client.refuse(404, "there is no such address.")
        slot, variable = self._routes[token]
        headers = _forwarded(head.headers)
        request = ModelRequest(variable, head.method.decode(), slash + target, headers, content)
        tape = self.tapes.get(slot, self.outside_trials)
        if stored := tape.replay(request):
            return client.answer(200, stored.type, stored.body)
        if not self._provider:
            return client.refuse(400, "this request has no stored reply, and --offline asks none.")
        task = asyncio.create_task(self._forward(self._provider, request, client, tape))
        tape.wait_for(task)
        return await task

    async def _forward(
        self, provider: httpx2.AsyncClient, request: ModelRequest, client: _Client, tape: Tape
    ) -> None:
        endpoint, turn, content = self.endpoints[request.variable], tape.turn, bytearray()
        try:
            url = endpoint.copy_with(
                raw_path=endpoint.raw_path.rstrip(b"/") + request.target.encode()
            )
            sent = httpx2.Request(
                request.method, url, headers=request.headers, content=request.content
            )
            response = await provider.send(sent, stream=True)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            return client.refuse(502, f"the endpoint for {request.variable} failed ({cause}).")
        headers = _forwarded(response.headers.raw, b"content-encoding")
        try:
            client.send(h11.Response(status_code=response.status_code, headers=headers))
            async for chunk in response.aiter_bytes():
                client.send(h11.Data(chunk))
                content += chunk
                if len(content) > limits.MODEL_MESSAGE_BYTES:
                    return None
        except httpx2.HTTPError:
            return None
        finally:
            await response.aclose()
        client.send(h11.EndOfMessage())
        reply = ModelReply(
            content.decode(errors="replace"), response.headers.get("content-type", "")
        )
        if response.is_success and reply.is_whole:
            tape.add(request, reply, turn)
        return None


def _forwarded(headers: Iterable[tuple[bytes, bytes]], *more: bytes) -> list[tuple[bytes, bytes]]:
    left_out = _NOT_FORWARDED.union(more)
    return [(name, value) for name, value in headers if name.lower() not in left_out]
