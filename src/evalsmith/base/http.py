"""HTTP for the judge and for recorded endpoints: one deadline, a size limit, and retries."""

import asyncio
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import NamedTuple

import httpx2

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.version import __version__

_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.5, 30
# These say that the server did no work.
_TURNED_AWAY = (429, 503)
_DROPPED = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)
# Reading the certificates is slow, so clients share them.
_certificates = cache(httpx2.create_ssl_context)


class Limits(NamedTuple):
    """`seconds` is for each try, and `longest_wait` for what Retry-After may ask."""

    seconds: float
    size: int
    retries: int
    longest_wait: float
    # Whether a request may be sent again although the server may have acted on it.
    is_repeatable: bool = True


class Response(NamedTuple):
    status: int
    text: str
    headers: httpx2.Headers
    seconds: float


class RequestError(Exception):
    """No response came. The message may hold a secret."""


class TooLargeError(RequestError):
    """The message says how much was sent."""


class BusyError(RequestError):
    """The server asks for a longer wait than is worth making."""


def parse_url(text: str) -> httpx2.URL | None:
    """None if it is no address. Do not quote it then: it may hold a password."""
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url
    return None


def new_client(headers: Mapping[str, str]) -> httpx2.AsyncClient:
    """It follows no redirect, which would carry the headers somewhere nobody chose."""
    usual = {"User-Agent": f"evalsmith/{__version__}"}
    # A request on a connection that the server is just closing would be lost.
    pool = httpx2.Limits(keepalive_expiry=1)
    try:
        client = httpx2.AsyncClient(
            headers=usual, timeout=None, verify=_certificates(), limits=pool
        )
    except OSError as error:
        raise InputError(
            f"the certificates cannot be read ({error.strerror}). Correct or unset SSL_CERT_FILE "
            "and SSL_CERT_DIR."
        ) from None
    except (ImportError, ValueError, httpx2.InvalidURL):
        raise InputError(
            "the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Correct or unset "
            "it. For a SOCKS proxy, install the package socksio beside evalsmith."
        ) from None
    client.headers.update(headers)
    return client


async def send(
    client: httpx2.AsyncClient, method: str, url: str, body: bytes | None, limit: Limits
) -> Response:
    """Asks again after a fault that may pass. Raises TimeoutError or RequestError."""
    for tries in range(limit.retries + 1):
        # Requests that were refused together should not come back together.
        backoff = min(_FIRST_BACKOFF_SECONDS * 2**tries, _LONGEST_BACKOFF_SECONDS)
        wait = backoff * random.uniform(0.75, 1.25)
        try:
            # One deadline for the whole exchange: the library's own would restart with every byte.
            async with asyncio.timeout(limit.seconds):
                response = await _exchange(client, method, url, body, limit.size)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if tries == limit.retries or not (limit.is_repeatable and isinstance(error, _DROPPED)):
                raise RequestError(str(error) or type(error).__name__) from None
        else:
            may_pass = response.status in _TURNED_AWAY or (
                limit.is_repeatable and response.status >= 500
            )
            if tries == limit.retries or not may_pass:
                break
            wait = _seconds_until(response.headers.get("retry-after", ""), wait)
            if wait > limit.longest_wait:
                raise BusyError(f"is busy, and asks for a wait of {wait:,.0f} seconds")
        await asyncio.sleep(wait)
    return response


async def _exchange(
    client: httpx2.AsyncClient, method: str, url: str, body: bytes | None, most_bytes: int
) -> Response:
    started, content = time.perf_counter(), bytearray()
    has_type = body is None or "Content-Type" in client.headers
    headers = {} if has_type else {"Content-Type": "application/json"}
    async with client.stream(method, url, content=body, headers=headers) as response:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > most_bytes:
                raise TooLargeError(f"sent over {most_bytes // limits.MIB} MiB")
    text = content.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
    return Response(response.status_code, text, response.headers, time.perf_counter() - started)


def _seconds_until(retry_after: str, default: float) -> float:
    """Retry-After is a number of seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return default
