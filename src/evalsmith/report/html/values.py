"""Arguments, matchers and inputs, as the text that the page shows and compares."""

import json
from typing import Any

from evalsmith.report.html.data import Data, line
from evalsmith.report.html.texts import Room

_FLAT_LENGTH = 60
_PART_KEYS = ("content", "parts")


def value_text(value: Any) -> str:
    """Equal values give equal text, so that a diff of two shows only what differs."""
    return _laid_out(_normalised(value), "")


def _laid_out(value: Any, indent: str) -> str:
    """JSON in which whatever is short stays on one line."""
    flat = json.dumps(value, ensure_ascii=False, default=str)
    if len(flat) <= _FLAT_LENGTH or not isinstance(value, dict | list):
        return flat
    deeper = indent + "  "
    if isinstance(value, list):
        items = [_laid_out(item, deeper) for item in value]
    else:
        items = [f"{_laid_out(k, '')}: {_laid_out(item, deeper)}" for k, item in value.items()]
    return f"{flat[0]}\n{deeper}" + f",\n{deeper}".join(items) + f"\n{indent}{flat[-1]}"


def _normalised(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _normalised(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return list(map(_normalised, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def matcher_text(matcher: Any) -> tuple[str | None, str]:
    """The matcher's kind, and its terms. An exact one has no kind: it is just its value."""
    if not isinstance(matcher, dict):
        return None, value_text(matcher)
    if matcher["type"] == "exact":
        return None, value_text(matcher["value"])
    terms = {key: value for key, value in matcher.items() if key != "type"}
    shown = next(iter(terms.values())) if len(terms) == 1 and "optional" not in terms else terms
    return matcher["type"].replace("_", " "), value_text(shown) if terms else ""


def input_data(given: Any, room: Room) -> Data:
    """A chat is its messages, an object its fields, and anything else one text."""
    fields = given if isinstance(given, dict) else {"": given}
    parts: list[tuple[str, bool, Any]] = []
    for key, value in fields.items():
        if _is_chat(value):
            parts += [(message["role"], True, _said(message)) for message in value]
        else:
            parts.append((str(key), False, value))
    # The last messages are the ones that were answered.
    kept = parts[-room.items :]
    return {
        "parts": [
            {"name": line(name), "said": said, "text": room.text(_text(value), 1 / len(kept))}
            for name, said, value in kept
        ],
        "earlier": len(parts) - len(kept),
    }


def _is_chat(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and isinstance(item.get("role"), str) for item in value)
    )


def _said(message: dict[str, Any]) -> str:
    """A message's words. Whatever else it holds, such as an image or a call, stays JSON."""
    content: Any = next((message[key] for key in _PART_KEYS if message.get(key)), [])
    parts = [
        part.get("text", part) if isinstance(part, dict) else part
        for part in (content if isinstance(content, list) else [content])
    ]
    rest = {k: v for k, v in message.items() if v and k not in ("role", *_PART_KEYS)}
    return "\n".join(map(_text, [*parts, rest] if rest else parts))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else value_text(value)
