"""HTTP's Retry-After header."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime


def seconds_until(retry_after: str | None, default: float) -> float:
    """Retry-After is a number of seconds or a date."""
    if retry_after:
        with suppress(ValueError):
            return max(0.0, float(retry_after))
        with suppress(ValueError, OverflowError):
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return default
