"""Pick the part of a model's output that is to be checked."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

import msgspec

from evalsmith import limits
from evalsmith.base.json_values import as_json, as_text, plain_json
from evalsmith.checks.values import trim
from evalsmith.errors import InputError
from evalsmith.files.json_text import check_depth
from evalsmith.text import canonical, quote

_THINKING_TAG = re.compile(r"<(/?)(think|thinking|thought|reasoning)>\s*", re.IGNORECASE)
_FENCED = re.compile(r"^[ \t]*+```+([^\n`]*+)\n(.*?)^[ \t]*+```", re.MULTILINE | re.DOTALL)
# Any brace, but only a square bracket that goes on as JSON would: not a link, nor [0, 1).
_JSON_STARTS = re.compile(r'\{|\[(?:[-+.0-9eE,\s]|true|false|null)*+["{\[\]]')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
_POINTER = re.compile(r"(?:/(?:[^~/]|~[01])*+)+")
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")


class UncheckableError(Exception):
    """There is nothing to check, so the check fails even under `not`."""


class NotJsonError(Exception):
    """The text is not JSON. The message says why."""


def _refuse_constant(name: str) -> NoReturn:
    raise NotJsonError(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def decode(text: str) -> Any:
    """The JSON value that is the whole of `text`."""
    try:
        try:
            value = msgspec.json.decode(text)
        except ValueError:
            # Python's decoder is slower, but says what is wrong and takes half a surrogate pair.
            value = plain_json(_DECODER.decode(text))
        if text.count("[") + text.count("{") > limits.NESTING_DEPTH:
            check_depth(value, "")
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise NotJsonError(f"{cause} at line {error.lineno}, column {error.colno}") from None
    except (RecursionError, InputError):
        raise UncheckableError(
            f"the JSON is nested deeper than the limit of {limits.NESTING_DEPTH} levels"
        ) from None
    except ValueError:
        raise UncheckableError("the JSON holds a number too large to compare") from None
    return value


def valid_extract(extract: str) -> str:
    if extract in ("json", "answer") or _POINTER.fullmatch(extract):
        return extract
    raise ValueError(
        f"should be `json`, `answer` or a JSON pointer such as /items/0/name, not {quote(extract)}."
    )


def extracted(text: str, extract: str, *, wants_json: bool) -> str:
    """A string that a pointer leads to comes without its quotes, unless the check `wants_json`."""
    if extract == "answer":
        return answer_in(text)
    if extract == "json":
        return json_in(text)
    value = _follow(extract, decode(json_in(text)))
    return as_json(value) if wants_json else as_text(value)


def answer_in(text: str) -> str:
    """What follows the thinking, or all of a text that has none."""
    text, start = trim(text), 0
    # Some chat templates put the opening tag in the prompt, so the first one may be absent.
    tag = _THINKING_TAG.search(text)
    while tag:
        closing = ("/", tag[2].lower())
        later = _THINKING_TAG.finditer(text, tag.start())
        end = next((other for other in later if (other[1], other[2].lower()) == closing), None)
        if end is None:
            raise UncheckableError("the thinking never ends, so there is no answer")
        start = end.end()
        tag = _THINKING_TAG.match(text, start)
    if start == len(text):
        raise UncheckableError("there is no answer")
    return text[start:]


def json_in(text: str) -> str:
    """The whole answer if it is JSON, else its first fenced JSON, else the longest in its prose."""
    if _is_json(text):
        return trim(text)
    answer = answer_in(text)
    if _is_json(answer):
        return answer
    for language, body in _FENCED.findall(answer):
        language = language.strip().lower()
        if language == "json" or (not language and _is_json(body)):
            return _must_be_json(trim(body))
    # Broken JSON competes too, so that a stray [1] or an inner object never stands in for it.
    spans = (span for span in _bracketed(answer) if '"' in span or "'" in span or _is_json(span))
    longest = max(spans, key=len, default=None)
    if longest is None:
        raise UncheckableError("no JSON was found")
    return _must_be_json(longest)


def _is_json(text: str) -> bool:
    with suppress(NotJsonError):
        decode(text)
        return True
    return False


def _must_be_json(text: str) -> str:
    try:
        decode(text)
    except NotJsonError as error:
        raise UncheckableError(f"the JSON is broken ({error})") from None
    return text


def _bracketed(text: str) -> Iterator[str]:
    """Each outermost bracketed span. One that never closes runs to the end."""
    position = 0
    while opening := _JSON_STARTS.search(text, position):
        depth, position = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if not depth:
                position = token.end()
                break
        yield text[opening.start() : position]


def _follow(pointer: str, value: Any) -> Any:
    """RFC 6901."""
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(value, dict) and key not in value:
            key, value = canonical(key), {canonical(name): item for name, item in value.items()}
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and _INDEX.fullmatch(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            raise UncheckableError(f"the JSON has no {quote(key)} there")
    return value
