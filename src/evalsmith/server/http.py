"""Serve over stateless HTTP: `POST /mcp` and `GET /healthz`."""

import hmac
import logging
import socket
from inspect import signature

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.supervisors import Multiprocess

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.server.app import remembering_declarations
from evalsmith.server.handlers import build_server
from evalsmith.server.settings import ServerSettings
from evalsmith.text import printable, quote
from evalsmith.version import __version__

_log = logging.getLogger(__name__)

_HEALTH_PATH = "/healthz"
_SHUTDOWN_SECONDS = 5
# Longer than clients and proxies keep an idle connection, so that none is closed as it is reused.
_KEEP_ALIVE_SECONDS = 75


def run(settings: ServerSettings) -> None:
    config = uvicorn.Config(
        f"{__name__}:{create_app.__name__}",
        factory=True,
        workers=settings.workers,
        ws="none",
        log_config=None,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    with _listen(settings.host, settings.port) as listener:
        address = f"http://{_as_in_url(settings.host)}:{listener.getsockname()[1]}/mcp"
        _log.info("Serving on %s; files are read inside %s", address, printable(str(settings.root)))
        if settings.workers > 1:
            # Before 0.51, uvicorn must be told what each worker runs.
            is_old = "target" in signature(Multiprocess).parameters
            target = {"target": uvicorn.Server(config).run} if is_old else {}
            Multiprocess(config, sockets=[listener], **target).run()
        else:
            uvicorn.Server(config).run([listener])


def create_app() -> ASGIApp:
    """Each worker process calls this, and reads the same environment."""
    settings = ServerSettings.from_environment()
    settings.start_logging()
    # Answers stay event streams: with `json_response`, the SDK drops progress.
    app = build_server(settings).streamable_http_app(
        stateless_http=True,
        max_request_body_size=limits.REQUEST_BYTES,
        transport_security=_known_names(settings),
        custom_starlette_routes=[Route(_HEALTH_PATH, _health)],
    )
    served = remembering_declarations(app)
    return _requiring(settings.token, served) if settings.token else served


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, because uvicorn meets a busy port with a log line and its own exit code."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"cannot listen on {quote(host)}, port {port}: {error}. "
            "Change EVALSMITH_HTTP_HOST or EVALSMITH_HTTP_PORT."
        ) from None
    # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _as_in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _known_names(settings: ServerSettings) -> TransportSecuritySettings:
    """Left to itself, the SDK checks Host and Origin only on three loopback addresses."""
    names = ["localhost", "127.0.0.1", "[::1]", _as_in_url(settings.host), *settings.allowed_hosts]
    hosts = names + [f"{name}:*" for name in names]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


async def _health(_request: Request) -> JSONResponse:
    return JSONResponse({"status": "ok", "version": __version__})


def _requiring(token: str, app: ASGIApp) -> ASGIApp:
    """A fixed bearer token. The SDK's own check is for OAuth, and wants an issuer."""
    refusal = PlainTextResponse(
        "Send the header `Authorization: Bearer TOKEN`, with the server's EVALSMITH_HTTP_TOKEN.",
        status_code=401,
        headers={"WWW-Authenticate": "Bearer"},
    )

    def has_token(scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), token.encode())
        return matches and scheme.lower() == "bearer"

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        allowed = scope["type"] == "lifespan" or scope["path"] == _HEALTH_PATH or has_token(scope)
        await (app if allowed else refusal)(scope, receive, send)

    return guarded
