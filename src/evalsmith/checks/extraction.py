"""Pick the part of a model's output that is to be checked, and find where it lies."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple, NoReturn

import msgspec

from evalsmith import limits
from evalsmith.base import KeyPath
from evalsmith.base.json_values import as_text, follow, plain_json, pointer_steps
from evalsmith.checks.values import Range, trimmed_range
from evalsmith.errors import InputError
from evalsmith.files.json_text import check_depth
from evalsmith.text import canonical, quote

_THINKING_TAG = re.compile(r"<(/?)(think|thinking|thought|reasoning)>\s*", re.IGNORECASE)
_FENCED = re.compile(r"^[ \t]*+```+([^\n`]*+)\n(.*?)^[ \t]*+```", re.MULTILINE | re.DOTALL)
# Any brace, but only a square bracket that goes on as JSON would: not a link, nor [0, 1).
_JSON_STARTS = re.compile(r'\{|\[(?:[-+.0-9eE,\s]|true|false|null)*+["{\[\]]')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
# One or more marks such as [1], [2, 3] or [^4], each perhaps a link.
_CITATIONS = re.compile(
    r"(?<!\[)(?:[\[【]\^?[0-9]{1,3}(?: ?[-\u2013,;] ?[0-9]{1,3})*+[\]】]"
    r"(?:\([^\s)]*+\))?[, ]{0,2})++"
)
# What leads up to a value, as in "Answer: [7]", but not in "Sources: [7]".
_VALUE_FOLLOWS = re.compile(r"(?:\A|[:=]|\bis|\bare)[\s*`]*+\Z")
_SOURCES_FOLLOW = re.compile(r"\b(?:source|reference|citation|see)s?\W*+\Z", re.IGNORECASE)
_POINTER = re.compile(r"(?:/(?:[^~/]|~[01])*+)+")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]]++', re.DOTALL)
_CHARACTER = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.DOTALL | re.IGNORECASE)


class _PlacedError(Exception):
    """The message says what is wrong with a text, and `place` says where, if that is known."""

    def __init__(self, message: str, place: Range | None = None) -> None:
        super().__init__(message)
        self.place = place


class UncheckableError(_PlacedError):
    """There is nothing to check, so the check fails even under `not`."""


class UngradedBaselineError(UncheckableError):
    """An answer of main's has no grade. It passes, so that no regression can hide behind it."""


class NotJsonError(_PlacedError):
    """The text is not JSON."""


class Excerpt(NamedTuple):
    text: str
    # Turns a range of the excerpt into a range of the text that it was taken from.
    in_original: Callable[[Range], Range]
    # Whether the text is what a JSON string holds, without its quotes.
    is_string: bool = False


def _refuse_constant(name: str) -> NoReturn:
    raise NotJsonError(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


# An output's checks run one after another, and many of them need its JSON.
@lru_cache(maxsize=2)
def decode(text: str) -> Any:
    """The JSON value that is the whole of `text`. It is shared, so it must not be changed."""
    try:
        try:
            value = msgspec.json.decode(text)
        except ValueError:
            # Python's decoder is slower, but says what is wrong and takes half a surrogate pair.
            value = plain_json(_DECODER.decode(text))
        depth = limits.NESTING_DEPTH
        if len(text) > 2 * depth and text.count("[") + text.count("{") > depth:
            check_depth(value, "")
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        # Text that ends too early is marked at its last character.
        at = min(error.pos, len(text) - 1)
        raise NotJsonError(
            f"{cause} at line {error.lineno}, column {error.colno}", (at, at + 1) if text else None
        ) from None
    except (RecursionError, InputError):
        raise UncheckableError(
            f"the JSON is nested deeper than the limit of {limits.NESTING_DEPTH} levels"
        ) from None
    except ValueError:
        raise UncheckableError("the JSON holds a number too large to compare") from None
    return value


def valid_extract(extract: str) -> str:
    if extract in ("json", "answer", "number") or _POINTER.fullmatch(extract):
        return extract
    raise ValueError(
        "should be `json`, `answer`, `number` or a JSON pointer such as /items/0/name, not "
        f"{quote(extract)}."
    )


def extracted(text: str, extract: str) -> Excerpt:
    if extract == "number":
        return _number_in(text)
    start, end = _answer_range(text) if extract == "answer" else _json_range(text)
    if extract in ("answer", "json"):
        return Excerpt(text[start:end], partial(_shifted, start))
    return _value_at(extract, text[start:end], start)


def extracted_value(argument: object, extract: str) -> object:
    """As `extracted`, for an argument, whose parts keep their JSON types."""
    is_pointer = extract.startswith("/")
    if isinstance(argument, str):
        text = extracted(argument, "json" if is_pointer else extract).text
        argument = text if extract == "answer" else decode(text)
    return _followed(argument, pointer_steps(extract)) if is_pointer else argument


def _followed(value: object, path: KeyPath) -> object:
    try:
        return follow(value, path)
    except LookupError as error:
        raise UncheckableError(f"the JSON has no {quote(error.args[0])} there") from None


def answer_in(text: str) -> str:
    """What follows the thinking, or all of a text that has none."""
    return text[slice(*_answer_range(text))]


def json_in(text: str) -> str:
    """The whole answer if it is JSON, else its first fenced JSON, else the longest in its prose."""
    return text[slice(*_json_range(text))]


def _shifted(offset: int, place: Range) -> Range:
    return offset + place[0], offset + place[1]


def _answer_range(text: str) -> Range:
    start, end = trimmed_range(text)
    # Some chat templates put the opening tag in the prompt, so the first one may be absent.
    tag = _THINKING_TAG.search(text, start, end)
    while tag:
        closing = ("/", tag[2].lower())
        later = _THINKING_TAG.finditer(text, tag.start(), end)
        last = next((other for other in later if (other[1], other[2].lower()) == closing), None)
        if last is None:
            raise UncheckableError("the thinking never ends, so there is no answer", tag.span())
        start = last.end()
        tag = _THINKING_TAG.match(text, start, end)
    if start == end:
        raise UncheckableError("there is no answer")
    return start, end


def _number_in(text: str) -> Excerpt:
    from evalsmith.checks.last_number import last_number

    start, end = _answer_range(text)
    found = last_number(_without_citations(text[start:end]))
    if found is None:
        raise UncheckableError("no number was found")
    number, place = found[0], _shifted(start, found[1])
    if number is None:
        raise UncheckableError(
            f"the last figures, {quote(text[slice(*place)])}, are not one plain number", place
        )
    return Excerpt(number, lambda _: place)


def _json_range(text: str) -> Range:
    if _is_json(text):
        return trimmed_range(text)
    start, end = _answer_range(text)
    answer = text[start:end]
    if _is_json(answer):
        return start, end
    for fence in _FENCED.finditer(answer):
        language = fence[1].strip().lower()
        if language == "json" or (not language and _is_json(fence[2])):
            return _must_be_json(text, trimmed_range(text, *_shifted(start, fence.span(2))))
    # Broken JSON competes too, so that an inner object never stands in for it.
    uncited = _without_citations(answer)
    candidates = (
        place
        for place in _bracketed(answer)
        if uncited[place[0]] != " " and _meant_as_json(answer[slice(*place)])
    )
    longest = max(candidates, key=lambda place: place[1] - place[0], default=None)
    if longest is None:
        raise UncheckableError("no JSON was found")
    return _must_be_json(text, _shifted(start, longest))


def _without_citations(text: str) -> str:
    """Citation marks become spaces, so that positions stay."""

    def blanked(marks: re.Match[str]) -> str:
        before = text[max(marks.start() - 30, 0) : marks.start()]
        is_value = _VALUE_FOLLOWS.search(before) and not _SOURCES_FOLLOW.search(before)
        return marks[0] if is_value else " " * len(marks[0])

    return _CITATIONS.sub(blanked, text)


def _meant_as_json(text: str) -> bool:
    return '"' in text or "'" in text or _is_json(text)


def _is_json(text: str) -> bool:
    try:
        decode(text)
    except NotJsonError:
        return False
    return True


def _must_be_json(text: str, place: Range) -> Range:
    try:
        decode(text[slice(*place)])
    except NotJsonError as error:
        broken = _shifted(place[0], error.place) if error.place else place
        raise UncheckableError(f"the JSON is broken ({error})", broken) from None
    return place


def _bracketed(text: str) -> Iterator[Range]:
    """Each outermost pair of brackets. One that never closes runs to the end."""
    position = 0
    while opening := _JSON_STARTS.search(text, position):
        depth, position = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if not depth:
                position = token.end()
                break
        yield opening.start(), position


def _value_at(pointer: str, document: str, offset: int) -> Excerpt:
    """The value that a JSON pointer leads to. `document` starts at `offset` in the output."""
    path = pointer_steps(pointer)
    try:
        value = _followed(decode(document), path)
    except UncheckableError as error:
        nearest = range_of_value(document, path)
        error.place = None if nearest == trimmed_range(document) else _shifted(offset, nearest)
        raise
    # Python spells a number as JSON does, and far faster than the encoder.
    text = repr(value) if type(value) in (int, float) else as_text(value)
    is_string = isinstance(value, str)

    def in_original(place: Range) -> Range:
        start, end = range_of_value(document, path)
        inside = _range_in_source(document[start:end], text, place, is_string=is_string)
        return _shifted(offset + start, inside)

    return Excerpt(text, in_original, is_string)


def range_of_value(text: str, path: KeyPath) -> Range:
    """The value at `path`, or the last container on the way if the path leads nowhere."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    for step in path:
        members = dict(_members(text, start, end))
        composed = {canonical(key): place for key, place in members.items()}
        found = members.get(str(step)) or composed.get(canonical(str(step)))
        if found is None:
            break
        start, end = found
    return start, end


def _members(text: str, start: int, end: int) -> Iterator[tuple[str, Range]]:
    """The key or index of each member of a container, and its value's range."""
    if text[start] not in "{[":
        return
    children: list[Range] = []
    depth = opened = 0
    for token in _TOKEN.finditer(text, start + 1, end - 1):
        opened = opened if depth else token.start()
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            children.append((opened, token.end()))
    if text[start] == "[":
        yield from ((str(index), child) for index, child in enumerate(children))
    else:
        for key, value in zip(children[::2], children[1::2], strict=True):
            yield json.loads(text[key[0] : key[1]]), value


def _range_in_source(source: str, copy: str, place: Range, *, is_string: bool) -> Range:
    """Where a range of `copy` lies in `source`, the JSON of one value.

    The copy is the value's own text if it `is_string`, and otherwise JSON with other spacing.
    """
    start, end = place
    if is_string:
        edges = [unit.start() for unit in _CHARACTER.finditer(source, 1)]
        return edges[start], edges[end]
    originals, copies = (list(_TOKEN.finditer(text)) for text in (source, copy))
    # A repeated key is copied only once, and then the tokens do not line up.
    pairs = zip(originals, copies, strict=True) if len(originals) == len(copies) else ()
    touched = [old for old, new in pairs if new.start() < end and start < new.end()]
    return (touched[0].start(), touched[-1].end()) if touched else (0, len(source))
