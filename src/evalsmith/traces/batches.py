"""A line of an OpenAI or Anthropic batch's results."""

from typing import Any, NamedTuple

from evalsmith.base import KeyPath
from evalsmith.text import quote


class BatchReply(NamedTuple):
    """The endpoint's usual response and its place in the line, or why there is none."""

    body: Any = None
    path: KeyPath = ()
    failure: str | None = None


def batch_reply(line: dict[str, Any]) -> BatchReply | None:
    """None if it is no such line."""
    match line:
        case {"result": {"type": "succeeded", "message": body}}:
            return BatchReply(body, ("result", "message"))
        case {"result": {"type": "errored" | "canceled" | "expired" as ending}}:
            return BatchReply(failure=f"the batch request ended as {quote(ending)}.")
        case {"error": error} if error:
            return BatchReply(failure=f"the batch request failed: {quote(error, 100)}.")
        case {"response": {"status_code": status}} if status != 200:
            return BatchReply(failure=f"the batch request got status {quote(status)}.")
        case {"response": {"body": body}}:
            return BatchReply(body, ("response", "body"))
        case {"response": None}:
            return BatchReply(failure="the batch request has no response.")
    return None
