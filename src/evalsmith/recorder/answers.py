"""Turn a target's replies into a row: what evalsmith reads of them, and no secret."""

import re
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from evalsmith.base.json_values import as_text
from evalsmith.base.redaction import HIDDEN, Secrets
from evalsmith.errors import InputError
from evalsmith.files.documents import json_lines
from evalsmith.files.json_text import parse_json
from evalsmith.files.sources import File
from evalsmith.recorder.target import Reply, Request
from evalsmith.suite.recordings import Kind, Turns
from evalsmith.text import clip, quote
from evalsmith.traces.answers import read_answers
from evalsmith.traces.formats import is_log
from evalsmith.traces.reading import read_row, read_trace, split_format
from evalsmith.traces.returned import passages_in
from evalsmith.traces.rows import to_row
from evalsmith.traces.shapes import ShapeError
from evalsmith.traces.trace import Trace
from evalsmith.traces.turns import join_turns

_ERROR_CHARACTERS = 500
_VECTORS = {"embedding", "embeddings", "vector", "vectors", "sparse_embedding", "values"}
# Search engines' timings, and what LlamaIndex keeps on each node for its own use.
_UNREAD = {
    *("took", "time", "processingTimeMs", "search_time_ms", "relationships", "hash"),
    *("excluded_embed_metadata_keys", "excluded_llm_metadata_keys", "metadata_template"),
    *("metadata_separator", "metadata_seperator", "text_template"),
}
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[0-9a-f]{4}-?[0-9a-f]{12}")


@dataclass
class Outcome:
    """One trial. The model's `replies` go beside its row, and `detail` is never recorded."""

    trace: Trace
    hits: Any = None
    # A response with several choices, which are several samples.
    choices: Any = None
    detail: str = ""
    sample: str | None = None
    replies: list[Any] | None = None
    # The names of the secrets that were hidden in it.
    secrets: set[str] = field(default_factory=set)
    session: str = ""

    @property
    def has_crashed(self) -> bool:
        return self.trace.error is not None


@dataclass
class Reader:
    """Reads replies as `run` would, so that one it would refuse fails while it can be asked again.

    `needs_ids` says whether the labels name documents. If not, their random ids are left out.
    """

    kind: Kind
    secrets: Secrets
    file: File | None = None
    needs_ids: bool = True
    # How many trials held each secret.
    found: Counter[str] = field(default_factory=Counter)

    def read(self, reply: Reply) -> Outcome:
        outcome = Outcome(Trace(), detail=self.secrets.hide(reply.detail))
        value, error = self.secrets.hide_in(reply.value, outcome.secrets), reply.error
        if value is None:
            error = error or "the answer is null. Does the function return it?"
        elif error is None or self.kind == "agent":
            try:
                self._read_into(outcome, value)
            except (InputError, ShapeError) as problem:
                # What a crashed run leaves behind need not be readable.
                error = error or f"the answer cannot be read: {problem}"
        trace = outcome.trace
        if error := error or trace.error:
            trace.error = clip(" ".join(self.secrets.hide(error).split()), _ERROR_CHARACTERS)
            trace.answer = trace.whole = None
        trace.passages, trace.seconds = self._pruned(trace.passages, trace), reply.seconds
        return outcome

    def _read_into(self, outcome: Outcome, value: Any) -> None:
        if self.kind == "agent":
            trace = read_row({"trace": value}, split_format(self.file)[1] if self.file else None)
            if trace.answer == value and _has_json_line(value):
                raise InputError("it mixes JSON with other text. A command should log to stderr.")
            outcome.trace = trace
        elif self.kind == "prompts":
            traces = None if isinstance(value, str) else read_answers(value)
            outcome.trace = traces[0] if traces else Trace(answer=_text(value))
            if traces and len(traces) > 1 and not outcome.secrets:
                outcome.trace, outcome.choices = Trace(), value
        else:
            if isinstance(value, dict) and passages_in(value) is not None:
                chain = read_trace(value, needs_calls=False)
                if chain.passages is not None and chain.answer is not None:
                    value = value if "hits" in self._columns else chain.passages
                    outcome.trace, chain.passages, chain.whole = chain, None, None
            _read_hits(value, self.file)
            outcome.hits = self._pruned(value, outcome.trace)

    @property
    def _columns(self) -> dict[str, str]:
        return self.file.columns if self.file and isinstance(self.file.columns, dict) else {}

    def _pruned(self, value: Any, trace: Trace) -> Any:
        """Hits without what nothing reads, and what would change from run to run."""
        if isinstance(value, list):
            return [self._pruned(member, trace) for member in value]
        # An object of scores by document has no fields to leave out.
        if not isinstance(value, dict) or all(type(v) in (int, float) for v in value.values()):
            return value
        return {
            key: self._pruned(member, trace)
            for key, member in value.items()
            if not self._is_unread(key, member, trace)
            or any(key in path.split(".") for path in self._columns.values())
        }

    def _is_unread(self, key: str, value: Any, trace: Trace) -> bool:
        if key in ("id", "id_", "node_id") and _RANDOM_ID.fullmatch(str(value)):
            # The answer may cite it.
            return not (self.needs_ids or str(value) in (trace.answer or ""))
        return key in _UNREAD or (key in _VECTORS and _is_vector(value))

    def row(self, row_id: str, outcome: Outcome) -> dict[str, Any]:
        trace = outcome.trace
        answers = [trace.answer, *(turn.answer for turn in trace.turns)]
        hidden = (self.secrets.hide(answer or "", outcome.secrets) for answer in answers)
        telling = [answer for answer in hidden if HIDDEN in answer]
        # Once a secret is hidden, no check could find it.
        if telling and (leaked := sorted(outcome.secrets - self.secrets.harmless)):
            error = f"the answer gave away {', '.join(leaked)}: {clip(telling[0], 200)}"
            trace = replace(trace, answer=None, whole=None, error=trace.error or error)
        row: dict[str, Any] = self.secrets.hide_in(to_row(trace), outcome.secrets)
        self.found.update(outcome.secrets)
        if outcome.choices is not None:
            row = {"output": outcome.choices}
        if self.kind == "retrieval":
            row = {"hits": outcome.hits, **row} if outcome.hits is not None else row
            if "answer" not in row and "turns" not in row:
                row.pop("calls", None)
        row.pop("seconds", None)
        row = {"id": row_id, **row, "seconds": round(float(trace.seconds or 0), 3)}
        # The session's id is random, and would change the row each time.
        text = msgspec.json.encode(row)
        if outcome.session and outcome.session.encode() in text:
            row = msgspec.json.decode(text.replace(outcome.session.encode(), b"[session]"))
        return row


class Conversation:
    """The turns of one trial. Most cases have just one."""

    def __init__(self, given: Any, reader: Reader) -> None:
        self._has_turns = isinstance(given, Turns)
        self._inputs = given.inputs if self._has_turns else [given]
        self._reader, self.session = reader, str(uuid.uuid4())
        self._outcomes: list[Outcome] = []

    def requests(self) -> Iterator[Request]:
        """Each must be answered with `add`. They stop at a turn that fails."""
        history: list[dict[str, str]] = []
        for value in self._inputs:
            yield Request(value, history, self.session)
            if self._outcomes[-1].has_crashed:
                return
            answer = {"role": "assistant", "content": self._outcomes[-1].trace.answer or ""}
            history = [*history, {"role": "user", "content": as_text(value)}, answer]

    def add(self, reply: Reply) -> None:
        self._outcomes.append(self._reader.read(reply))

    def outcome(self) -> Outcome:
        last, traces = self._outcomes[-1], [each.trace for each in self._outcomes]
        last.session = self.session
        if self._has_turns:
            if last.has_crashed:
                last.trace.error = f"turn {len(traces)}: {last.trace.error}"
            last.trace = join_turns(self._inputs, traces)
            last.trace.seconds = sum(trace.seconds or 0 for trace in traces)
            last.secrets.update(*(each.secrets for each in self._outcomes))
        return last


def _text(answer: Any) -> str:
    """JSON has no NaN, so that becomes null."""
    return as_text(msgspec.json.decode(msgspec.json.encode(answer)))


def _is_vector(value: Any) -> bool:
    while isinstance(value, list) and value and isinstance(value[0], list):
        value = value[0]
    return isinstance(value, list) and len(value) >= 32 and isinstance(value[0], float)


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


def _has_json_line(text: str) -> bool:
    lines = (line for line in text.split("\n") if line.startswith(("[", "{")))
    values = (value_in(line, "agent") for line in lines)
    return any(is_log(value) or '"tool":' in quote(value, 200) for value in values)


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
