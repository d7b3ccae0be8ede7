"""Read traces: a log in any format, a row that wraps one, or the trials of a set of cases."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from evalsmith import progress
from evalsmith.base import KeyPath, spell_path
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX, REPORT_EVERY, Document, line_records, load
from evalsmith.files.json_text import parse_json, too_deep
from evalsmith.files.reading import read_text
from evalsmith.files.sources import File, Inline, Source
from evalsmith.text import canonical, clip, quote, sample, well_formed
from evalsmith.traces.builder import NO_REPLY, TraceBuilder
from evalsmith.traces.chat import read_tidy_chat
from evalsmith.traces.conversations import read_items
from evalsmith.traces.formats import ANY, FORMATS, is_log
from evalsmith.traces.returned import find_answer, passages_in, state_in
from evalsmith.traces.rows import (
    ROW_FIELDS,
    batch_reply,
    from_row,
    is_plain_row,
    row_error,
    with_row_fields,
)
from evalsmith.traces.shapes import (
    Item,
    ShapeError,
    as_object,
    decoded,
    first,
    objects_in,
    reader_for,
    refusal,
)
from evalsmith.traces.trace import Trace, answer_text

_SUFFIXES = (".json", *FORMAT_BY_SUFFIX)
# A step or a body may have a row's keys too: a Bedrock response has a `trace` of its own.
_STEP_OR_BODY = ("role", "tool", "messages", "contents", "choices", "candidates", "stopReason")
_ONLY_AN_ANSWER = "it is only an answer"
_refuse_run_state = refusal(
    "the OpenAI Agents SDK's RunState", "Give the run's result, or save result.to_input_list()"
)


def load_trace(source: Source) -> Trace:
    source, name = split_format(source)
    document = load_log(source)
    try:
        return read_trace(document.value, name)
    except ShapeError as error:
        raise explain(error, document) from None


def read_trace(value: object, name: str | None = None, *, needs_calls: bool = True) -> Trace:
    """Whatever a target returned: a log, an answer, or an object that holds one of those.

    Without `needs_calls`, any other value is itself the answer. With it, such a value raises
    ShapeError, and is never taken for a run without calls.
    """
    if type(value) is list and name in (None, "openai") and (trace := read_tidy_chat(value)):
        return trace
    if isinstance(value, str):
        if not (value.lstrip().startswith(("[", "{")) and is_log(log := decoded(value))):
            return _bare_answer(value, needs_calls)
        value = log
    if value is None:
        return Trace(error="the trace is null.")
    if isinstance(value, dict):
        if "$schemaVersion" in value and needs_calls:
            _refuse_run_state(value, TraceBuilder(ANY))
        if needs_calls and is_plain_row(value) and value.keys().isdisjoint(_STEP_OR_BODY):
            return read_row(value, name)
        if trace := _read_found(value, needs_calls):
            return trace
    if not (needs_calls or is_log(value)):
        return _bare_answer(value, needs_calls)
    trace = _read_log(value, name, needs_calls)
    is_state = isinstance(value, dict) and "messages" in value
    return _with_context(trace, as_object(value)) if is_state else trace


def _read_found(value: Item, needs_calls: bool) -> Trace | None:
    """The trial of an object that holds its answer or its error beside other things."""
    if "trace" in value or not value.keys().isdisjoint(_STEP_OR_BODY):
        return None
    found = find_answer(value)
    if found is None or (found.error and is_log(value)):
        return None
    if found.error or found.answer is None:
        return _with_context(Trace(error=found.error or "the answer is null."), value)
    trace = _read_answer(found.answer, None, needs_calls)
    # A whole conversation shows that no call was made. A last reply by itself does not.
    if needs_calls and not (trace.calls or trace.turns):
        trace.lose_calls(_ONLY_AN_ANSWER)
    _with_context(trace, value)
    # Beside only its state, an agent's answer is checked as it would be by itself.
    if not (needs_calls and trace.state is not None and trace.passages is None):
        trace.whole = found.whole
    return trace


def _with_context(trace: Trace, value: Item) -> Trace:
    trace.passages, trace.state = passages_in(value), state_in(value)
    return trace


def _bare_answer(value: object, needs_calls: bool) -> Trace:
    trace = Trace(answer=well_formed(answer_text(value)))
    if needs_calls:
        trace.lose_calls(_ONLY_AN_ANSWER)
    return trace


def _read_answer(value: object, name: str | None, needs_calls: bool) -> Trace:
    """What stands where an answer belongs. It may be a log, but other data is never refused."""
    if isinstance(value, dict) and (trace := _read_found(value, needs_calls)):
        return trace
    if isinstance(value, str) or is_log(value):
        return read_trace(value, name, needs_calls=needs_calls)
    return _bare_answer(value, needs_calls)


def _read_log(log: object, name: str | None, needs_calls: bool) -> Trace:
    items = log if isinstance(log, list) else [log]
    head = items[0] if items and isinstance(items[0], dict) else {}
    try:
        if ("trace" in head or "custom_id" in head) and head.keys().isdisjoint(_STEP_OR_BODY):
            return _read_only_row(items, name, needs_calls)
        builder = TraceBuilder(FORMATS[name] if name else ANY)
        read = reader_for(builder.format.logs, objects_in(items)) if name else None
        if read:
            # A log of events may quote any provider's messages.
            builder.format = ANY
        builder.needs_calls = needs_calls
        (read or read_items)(items, builder)
    except ShapeError as error:
        if items is not log:
            error.path = error.path[1:]
        raise
    return builder.finish()


def _read_only_row(rows: list[Any], name: str | None, needs_calls: bool) -> Trace:
    if len(rows) > 1:
        raise ShapeError(
            f"holds {len(rows):,} traces, each under its id. Give it as the `traces` of a set of "
            "`cases`."
        )
    try:
        return read_row(rows[0], name, needs_calls=needs_calls)
    except ShapeError as error:
        error.path = (0, *error.path)
        raise


def is_row(item: Item) -> bool:
    """Whether it is one trial: a trace, a batch's result, or only an answer or an error."""
    if "trace" in item or "custom_id" in item:
        return True
    has_outcome = is_plain_row(item) or not item.keys().isdisjoint(("error", "answer", "output"))
    return has_outcome and item.keys().isdisjoint(_STEP_OR_BODY)


def read_row(row: Item, name: str | None = None, *, needs_calls: bool = True) -> Trace:
    """What the row itself says wins over what its trace says."""
    path: KeyPath = ("trace",)
    log = row.get("trace")
    if log is None and is_plain_row(row):
        try:
            trace = from_row(row)
            return with_row_fields(trace, {"usage": row["usage"]}) if "usage" in row else trace
        except ShapeError:
            if "recorded" in row or row.keys().isdisjoint(("calls", "answer")):
                raise
        # A user's own row may list its calls in any format.
        log, path = row.get("calls"), ("calls",)
    if "trace" not in row and "custom_id" in row:
        if not (reply := batch_reply(row)):
            raise ShapeError("has a `custom_id`, but no `response.body` or `result` of a batch.")
        if reply.failure:
            return Trace(error=reply.failure)
        log, path = reply.body, reply.path
    has_fields = not ROW_FIELDS.isdisjoint(row)
    answer = first(row, "answer", "output") if has_fields else None
    try:
        if log is None and answer is not None:
            trace = _read_answer(answer, name, needs_calls)
        else:
            trace = read_trace(log, name, needs_calls=needs_calls)
            if answer is not None:
                _take_answer(trace, answer)
    except ShapeError as error:
        # What a crashed run leaves behind need not be readable.
        if not row_error(row):
            error.path = (*path, *error.path)
            raise
        trace = Trace()
    return with_row_fields(trace, row) if has_fields else trace


def _take_answer(trace: Trace, answer: object) -> None:
    is_text = isinstance(answer, str)
    given = _bare_answer(answer, False) if is_text else _read_answer(answer, None, False)
    trace.answer, trace.whole = given.answer, given.whole
    trace.passages = trace.passages if given.passages is None else given.passages
    trace.error = given.error or (None if trace.error == NO_REPLY else trace.error)


def split_format(source: Source) -> tuple[Source, str | None]:
    """A reference's `format` names either the file's syntax or the trace format in it."""
    if not isinstance(source, File):
        return source, None
    source.check_format(["json", "jsonl", "yaml", *FORMATS])
    name = source.format if source.format in FORMATS else None
    return replace(source, format=None) if name else source, name


def load_log(source: Source) -> Document:
    """Data that was passed in may hold a framework's own objects."""
    if isinstance(source, Inline):
        from evalsmith.traces.plain import to_plain

        try:
            return load(replace(source, value=to_plain(source.value)))
        except RecursionError:
            raise too_deep(source.label) from None
        except (TypeError, ValueError) as error:
            raise InputError(f"{source.label}: is not JSON data: {clip(str(error), 200)}") from None
    try:
        return load(source, log=True)
    except InputError:
        if printed := _printed_spans(source):
            return printed
        raise


def _printed_spans(file: File) -> Document | None:
    """OpenTelemetry's console exporter prints one indented object after another."""
    text = read_text(file).replace("\r\n", "\n")
    pieces = re.split(r"(?<=\n\})\n+(?=\{\n)", text)
    if len(pieces) == 1:
        return None
    values, line = [], 1
    for piece in pieces:
        values.append(parse_json(piece, file.label, line, log=True))
        line += piece.count("\n") + 1
    return Document(values, file.label)


def explain(error: ShapeError, document: Document, within: KeyPath = ()) -> InputError:
    path = (*within, *error.path)
    keys = spell_path(path[1:] if document.is_lines else path)
    place = document.place(path[:1] if isinstance(document.value, list) else ())
    return InputError(": ".join(part for part in (place, clip(keys, 120), str(error)) if part))


def read_trials(source: Source, ids: Collection[str]) -> Iterator[tuple[str, Trace | None]]:
    """Each trial's case id and trace. The trace of an id that is not in `ids` is None, unread."""
    source, name = split_format(source)
    task = f"Checking {source.label}"
    if isinstance(source, File) and source.is_folder():
        files = list(_files_by_id(source))
        for done, (case_id, file) in enumerate(files):
            progress.report(task, done, len(files))
            yield case_id, load_trace(replace(file, format=name)) if case_id in ids else None
    elif lines := line_records(source, task, log=True):
        for place, row in lines:
            try:
                yield _read_trial(row, ids, name)
            except ShapeError as error:
                raise explain(error, Document(row, place)) from None
    else:
        document = load_log(source)
        rows = document.value if isinstance(document.value, list) else [document.value]
        for index, row in enumerate(rows):
            if index % REPORT_EVERY == 0:
                progress.report(task, index, len(rows))
            try:
                yield _read_trial(row, ids, name)
            except ShapeError as error:
                within = (index,) if rows is document.value else ()
                raise explain(error, document, within) from None


def _read_trial(row: object, ids: Collection[str], name: str | None) -> tuple[str, Trace | None]:
    if not isinstance(row, dict) or not is_row(row):
        given = f"an object with the keys {sample(row, 5)}" if type(row) is dict else None
        raise ShapeError(f"should be {{id, trace}}, not {given or quote(row)}.")
    given_id = row.get("custom_id" if "custom_id" in row and "trace" not in row else "id")
    if type(given_id) not in (str, int):
        raise ShapeError(f"`id` should be the id of a case, not {quote(given_id)}.")
    case_id = canonical(str(given_id))
    return case_id, read_row(row, name) if case_id in ids else None


def _files_by_id(folder: File) -> Iterator[tuple[str, File]]:
    """`ID.json` is a trial of that case, and so is each file in a folder named `ID`."""
    found = False
    for entry in folder.children():
        name = canonical(entry.path.name)
        if entry.is_folder():
            for file in entry.children():
                if file.is_folder():
                    raise InputError(f"{file.label}: is a folder. Put each trial in one file.")
                if file.suffix in _SUFFIXES:
                    found = True
                    yield name, file
        elif entry.suffix in _SUFFIXES:
            found = True
            yield name[: name.lower().rindex(entry.suffix)], entry
    if not found:
        raise InputError(f"{folder.label}: holds no trace. Save each as ID.json or ID.jsonl.")
