"""Find the answer in an object that a target returned and that is no log of messages."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from evalsmith.traces.builder import failure
from evalsmith.traces.shapes import Item, as_object, first, objects_in
from evalsmith.traces.trace import result_text

ANSWER_KEYS = ("answer", "output", "result", "response", "output_text", "generation")
# These name the answer only beside passages or a state.
_TEXT_KEYS = (*ANSWER_KEYS, "text", "reply")
PASSAGE_KEYS = (
    *("passages", "contexts", "context", "retrieved_contexts", "retrieval_context"),
    *("source_documents", "source_nodes", "documents", "docs", "chunks", "sources"),
    *("retrieved", "retrieved_docs", "retrieved_documents", "retrieved_chunks"),
)
_PASSAGE_TEXT_KEYS = ("page_content", "pageContent", "text", "content", "node", "kwargs")
_ID_KEYS = ("id", "id_", "_id", "doc", "doc_id", "docId", "node_id", "source", "file_name")
_PASSAGE_PARTS = ("metadata", "meta", "payload", "node", "kwargs")
# What may stand beside an error without being an answer.
_ABOUT_AN_ERROR = re.compile(
    r"errors?|error_?\w+|status(_?code)?|code|message|details?|traceback|success|ok|model|usage"
    r"|tokens|cost|(\w+_)?(seconds|ms|time)|timestamp|latency|duration|((request|trace)_?)?id"
    r"|input|question|query|state|" + "|".join(PASSAGE_KEYS),
    re.IGNORECASE,
)
_MCP_RESULT = {
    *("content", "structuredContent", "structured_content", "isError", "is_error"),
    *("_meta", "meta", "resultType", "result_type", "data"),
}


class FoundAnswer(NamedTuple):
    """`answer` is text, a model's reply or other data. `whole` is what JSON checks see."""

    answer: Any = None
    whole: Any = None
    error: str | None = None


def find_answer(value: Item) -> FoundAnswer | None:
    """None if the object shows no sign of being anything but an answer itself."""
    if _is_mcp_result(value):
        return _mcp_answer(value)
    if (error := value.get("error") or value.get("errors")) and _lacks_an_answer(value):
        return FoundAnswer(error=failure("the run failed", error))
    has_more = passages_in(value) is not None or state_in(value) is not None
    if has_more and not value.keys().isdisjoint(_TEXT_KEYS):
        return FoundAnswer(first(value, *_TEXT_KEYS), value)
    return None


def _lacks_an_answer(value: Item) -> bool:
    """Its answer's key is empty. Without such a key, all that it has must be about its `error`."""
    if answers := [value[key] for key in ANSWER_KEYS if key in value]:
        return all(answer in (None, "") for answer in answers)
    others = (held for key, held in value.items() if not _ABOUT_AN_ERROR.fullmatch(str(key)))
    return bool(value.get("error")) and all(held in (None, "") for held in others)


def passages_in(value: Mapping[str, Any]) -> list[Any] | None:
    for key in PASSAGE_KEYS:
        held = value.get(key)
        # A model's own structured answer may name its sources, but does not hold their text.
        if key == "sources" and not any(first(s, *_PASSAGE_TEXT_KEYS) for s in objects_in(held)):
            continue
        # Ollama's `context` is a list of token ids.
        if isinstance(held, list) and all(isinstance(item, str | dict | list) for item in held):
            return held
        # A chain may have joined its passages for the prompt.
        if "context" in key and isinstance(held, str):
            return [held]
    return None


def passage_text(passage: object) -> str:
    """Scores and metadata are left out, since they may change when the passage does not."""
    if isinstance(passage, dict):
        for key in _PASSAGE_TEXT_KEYS:
            if passage.get(key):
                return passage_text(passage[key])
    return result_text(passage)


def passage_ids(passage: object) -> set[str]:
    """Each name that an answer could cite it by."""
    if not isinstance(passage, dict):
        return set()
    own = {str(passage[key]) for key in _ID_KEYS if type(passage.get(key)) in (str, int)}
    return own.union(*(passage_ids(passage.get(key)) for key in _PASSAGE_PARTS))


def state_in(value: Item) -> Any:
    """Text under `state` is more likely part of the answer, such as of an address."""
    return value["state"] if isinstance(value.get("state"), dict | list) else None


def _is_mcp_result(value: Item) -> bool:
    blocks = value.get("content")
    if not (isinstance(blocks, list) and value.keys() <= _MCP_RESULT):
        return False
    is_marked = not value.keys() <= {"content", "data", "meta"}
    has_text = any(block.get("type") == "text" and "text" in block for block in objects_in(blocks))
    return is_marked or (has_text and len(value) == 1)


def _mcp_answer(result: Item) -> FoundAnswer:
    texts = [block.get("text") for block in objects_in(result["content"])]
    text = "\n".join(text for text in texts if isinstance(text, str))
    if first(result, "isError", "is_error"):
        return FoundAnswer(error=failure("the tool failed", text))
    structured = first(result, "structuredContent", "structured_content")
    # The Python SDK wraps a tool's plain text in this way.
    if structured == {"result": text}:
        structured = None
    return FoundAnswer(text or as_object(structured) or None, structured)
