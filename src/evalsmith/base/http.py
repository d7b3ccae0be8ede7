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
from evalsmith.version import __version__

_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.5, 30
_DROPPED = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)
# Reading the certificates is slow, so clients share them.
_certificates = cache(httpx2.create_ssl_context)


class Limits(NamedTuple):
    """`seconds` is for each try, and `longest_wait` for what Retry-After may ask."""

    seconds: float
    size: int
    retries: int
    longest_wait: float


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
    client = httpx2.AsyncClient(headers=usual, timeout=None, verify=_certificates())
    client.headers.update(headers)
    return client


async def send(
    client: httpx2.AsyncClient, method: str, url: str, body: bytes | None, limit: Limits
) -> Response:
    """Asks again after 429, 5xx or a dropped connection. Raises TimeoutError or RequestError."""
    for tries in range(limit.retries + 1):
        # Requests that were refused together should not come back together.
        backoff = min(_FIRST_BACKOFF_SECONDS * 2**tries, _LONGEST_BACKOFF_SECONDS)
        wait = backoff * random.uniform(0.75, 1.25)
        try:
            # One deadline for the whole exchange: the library's own would restart with every byte.
            async with asyncio.timeout(limit.seconds):
                response = await _exchange(client, method, url, body, limit.size)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if tries == limit.retries or not isinstance(error, _DROPPED):
                raise RequestError(str(error) or type(error).__name__) from None
        else:
            if tries == limit.retries or (response.status != 429 and response.status < 500):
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
