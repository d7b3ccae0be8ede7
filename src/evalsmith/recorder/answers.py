"""Turn a reply into a row that the ordinary readers read."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from evalsmith.base.redaction import Secrets
from evalsmith.errors import InputError
from evalsmith.files.documents import json_lines
from evalsmith.files.json_text import parse_json
from evalsmith.files.sources import File
from evalsmith.recorder.target import Reply
from evalsmith.suite.recordings import Kind
from evalsmith.text import clip, quote
from evalsmith.traces.answers import read_answers
from evalsmith.traces.detection import is_log
from evalsmith.traces.reading import read_row, split_format
from evalsmith.traces.shapes import ShapeError

_KEYS = {"retrieval": "hits", "agent": "trace", "prompts": "output"}
_ERROR_CHARACTERS = 500


def value_in(text: str, kind: Kind, *, is_data: bool = False) -> Any:
    """What a program printed or sent: JSON, JSON Lines or plain text.

    A prompt's output keeps its own spelling, which a check may be about, unless it `is_data`.
    """
    value: Any = text
    try:
        value = parse_json(text, "", log=True)
    except InputError:
        with suppress(InputError):
            value = [item for _, item in json_lines(text, "", log=True)] or text
    if kind == "prompts":
        return value if is_log(value) or (is_data and isinstance(value, str)) else text
    return value if isinstance(value, dict | list) or (is_data and value is None) else text


def reply_fields(text: str) -> dict[str, Any]:
    """A worker's reply, within the limits that a recording is read under."""
    try:
        fields: dict[str, Any] = parse_json(text, "the answer", None, log=True)
    except InputError as error:
        return {"error": str(error).replace(": ", " ", 1)}
    return fields


def cleaned(reply: Reply, kind: Kind, file: File | None, secrets: Secrets) -> Reply:
    """The reply as it may be recorded and shown."""
    reply = _readable(reply._replace(value=secrets.hide_in(reply.value)), kind, file)
    if reply.error is None:
        return reply
    error = clip(" ".join(secrets.hide(reply.error).split()), _ERROR_CHARACTERS)
    return reply._replace(error=error, detail=secrets.hide(reply.detail))


def _readable(reply: Reply, kind: Kind, file: File | None) -> Reply:
    """An answer that `run` would refuse becomes a failed trial now, while it can be asked again."""
    if reply.error is not None:
        return reply if kind == "agent" else reply._replace(value=None)
    if reply.value is None:
        return reply._replace(error="the answer is null. Does the function return it?")
    try:
        return reply._replace(error=_READERS[kind](reply.value, file))
    except (InputError, ShapeError) as error:
        return reply._replace(value=None, error=f"the answer cannot be read: {error}")


def _read_trace(value: Any, file: File | None) -> str | None:
    trace = read_row({"trace": value}, split_format(file)[1] if file else None)
    if trace.answer == value and _has_json_line(value):
        raise InputError("it mixes JSON with other text. A command should log to stderr.")
    return trace.error


def _has_json_line(text: str) -> bool:
    lines = (line for line in text.split("\n") if line.startswith(("[", "{")))
    values = (value_in(line, "agent") for line in lines)
    return any(is_log(value) or '"tool":' in quote(value, 200) for value in values)


def _read_output(value: Any, _file: File | None) -> str | None:
    errors = [trace.error for trace in read_answers(value) or ()]
    return errors[0] if errors and all(errors) else None


def _read_hits(value: Any, file: File | None) -> None:
    from evalsmith.retrieval.readers.records import record_rows
    from evalsmith.retrieval.readers.roles import RUN, Reading

    if not isinstance(value, list | dict):
        raise InputError(f"it should be a list of hits, not {quote(value)}.")
    problem = None
    # Which of the two is needed depends on the labels, and the order on the suite's options.
    for needs in ("doc", "text"):
        reading = Reading(RUN, "hits", file.columns if file else None, "position", (needs,))
        try:
            record_rows([{"id": "query", "hits": value}], reading, lambda _: "hits")
        except InputError as error:
            problem = problem or error
        else:
            return
    raise InputError(str(problem))


# Each gives the error that the answer itself tells of, if any.
_READERS: dict[Kind, Callable[[Any, File | None], str | None]] = {
    "retrieval": _read_hits,
    "agent": _read_trace,
    "prompts": _read_output,
}


def row_of(row_id: str, reply: Reply, kind: Kind) -> dict[str, Any]:
    row: dict[str, Any] = {"id": row_id}
    if (value := reply.value) is not None:
        if kind == "prompts" and isinstance(value, list) and read_answers(value) is None:
            # The reader of outputs would take the list for several samples.
            value = msgspec.json.encode(value).decode()
        row[_KEYS[kind]] = value
    if reply.error is not None:
        row["error"] = reply.error
    return row | {"seconds": round(reply.seconds, 3)}
