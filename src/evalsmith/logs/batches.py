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


def batch_samples(row: dict[str, Any]) -> list[str | None] | None:
    """A text per choice, with None for a request that gave none. None if `row` is no such line."""
    match batch_reply(row):
        case BatchReply(failure=str()):
            return [None]
        case BatchReply(body={"content": content}):
            return [_text_of(content)]
        case BatchReply(body={"choices": list(choices)}):
            return [choice_text(choice) for choice in choices]
        case BatchReply(body={"output": list(items)}):
            messages = [item for item in items if _is(item, "message")]
            return [_joined([_text_of(message.get("content")) for message in messages])]
    return None


def choice_text(choice: object) -> str | None:
    """The text of one choice of a chat completion, or of a legacy completion."""
    match choice:
        case {"message": {"content": content}} | {"text": content}:
            return _text_of(content)
    return None


def _text_of(content: object) -> str | None:
    """Thinking, refusals and tool calls are not output text."""
    if isinstance(content, list):
        return _joined([part.get("text") for part in content if _is(part, "text", "output_text")])
    return content if isinstance(content, str) else None


def _is(part: object, *types: str) -> bool:
    return isinstance(part, dict) and part.get("type") in types


def _joined(parts: list[Any]) -> str | None:
    texts = [part for part in parts if isinstance(part, str)]
    return "".join(texts) if texts else None
