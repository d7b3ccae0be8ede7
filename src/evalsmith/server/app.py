"""The HTML report as an MCP App, for clients that declare the extension."""

import json
import secrets
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalsmith import limits
from evalsmith.api import suites
from evalsmith.base.section import Section
from evalsmith.suite.results import SuiteResult, key_of

EXTENSION = "io.modelcontextprotocol/ui"
MIME_TYPE = "text/html;profile=mcp-app"
PAGE_URI = "ui://evalsmith/report.html"
TOOL_META = {"ui": {"resourceUri": PAGE_URI}}

_SESSION_HEADER = "mcp-session-id"
_SESSION_PREFIX = "apps-"
_GREETING_BYTES = 64_000


def is_declared(context: ServerRequestContext[Any]) -> bool:
    """Whether the client that sent this request shows apps."""
    if (capabilities := context.session.client_capabilities) is not None:
        return _shows_apps(capabilities)
    headers = getattr(context.request, "headers", {})
    return bool(headers.get(_SESSION_HEADER, "").startswith(_SESSION_PREFIX))


def _shows_apps(capabilities: types.ClientCapabilities) -> bool:
    mime_types = (capabilities.extensions or {}).get(EXTENSION, {}).get("mimeTypes")
    return isinstance(mime_types, list) and MIME_TYPE in mime_types


def read_page() -> types.TextResourceContents:
    from evalsmith.report.html import empty_page

    meta = {"ui": {"prefersBorder": True}}
    return types.TextResourceContents(
        uri=PAGE_URI, mime_type=MIME_TYPE, text=empty_page(), _meta=meta
    )


def with_data(reply: types.CallToolResult, result: Section | SuiteResult) -> types.CallToolResult:
    """The page's data goes in `_meta`, which hosts keep from the model."""
    from evalsmith.report.html import DATA_KEY, packed_data

    if isinstance(result, Section):
        result = suites.apply_gates({key_of(result): result}, "evalsmith", None)
    packed = packed_data(result, limits.APP_CHARACTERS)
    return reply if packed is None else reply.model_copy(update={"meta": {DATA_KEY: packed}})


def remembering_declarations(app: ASGIApp) -> ASGIApp:
    """Before the 2026 protocol, a client declares the extension only once, in `initialize`.

    The server stores nothing, so such a client gets a session id that says so, and sends it back.
    """

    async def remembering(scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()

        async def listen() -> Message:
            message = await receive()
            body.extend(message.get("body", b"")[: _GREETING_BYTES - len(body)])
            return message

        async def mark(message: Message) -> None:
            if message["type"] == "http.response.start" and _declares_apps(body):
                session = _SESSION_PREFIX + secrets.token_hex(16)
                MutableHeaders(scope=message)[_SESSION_HEADER] = session
            await send(message)

        await app(scope, listen, mark)

    return remembering


def _declares_apps(body: bytearray) -> bool:
    if b'"initialize"' in body:
        with suppress(ValueError, RecursionError):
            request = types.InitializeRequest.model_validate(json.loads(body))
            return _shows_apps(request.params.capabilities)
    return False
