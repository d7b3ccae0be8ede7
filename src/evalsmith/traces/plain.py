"""Turn a framework's live objects into JSON data that the readers understand.

`evalsmith record` loads this file by itself into the user's interpreter. So it imports only the
standard library, and runs on Python 3.9.
"""

from __future__ import annotations

import base64
import dataclasses
import datetime
import gc
import inspect
import itertools
import json
import re
from collections.abc import AsyncIterable, Callable, Iterator, Mapping, Sequence, Set, ValuesView
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

ITERATOR_ITEMS = 1_000_000

_SCALARS = frozenset((str, int, float, bool, type(None)))
_JSON_TYPES = _SCALARS | {dict, list}
# The quick test gives up at these sizes, so that circular data cannot keep it running.
_QUICK_DEPTH, _QUICK_WIDTH = 32, 10_000_000
# Fields of objects that are left out. The keys of a dict are data, such as a tool's arguments.
_SECRET = re.compile(
    r"(^|_)(api_?key|secret(_key)?|password|credentials?|authorization|cookies?|auth_configs?"
    r"|(access|auth|bearer|refresh|session|api)_token|http_(response|options))$",
    re.IGNORECASE,
)


def to_plain(value: Any) -> Any:
    """`value` as dicts, lists, text, numbers, booleans and None.

    Raises TypeError for an object that has no such form, ValueError for an iterator that does not
    end, and RecursionError for data that holds itself.
    """
    return value if _is_plain(value) else _plain(value, True)


def _is_plain(value: Any) -> bool:
    """Whether it is JSON data already. `gc.get_referents` lists a whole level of it in C."""
    level = [value]
    for _ in range(_QUICK_DEPTH):
        if len(level) > _QUICK_WIDTH or not set(map(type, level)) <= _JSON_TYPES:
            return False
        containers = [held for held in level if type(held) not in _SCALARS]
        level = gc.get_referents(*containers)
        # It lists a dict's keys too, if any of them is not text.
        if len(level) != sum(map(len, containers)):
            return False
        if not level:
            return True
    return False


def _plain(value: Any, is_outermost: bool) -> Any:
    """Inside a framework's object, unknown objects are skipped and no iterator is consumed."""
    kind = type(value)
    if kind is dict:
        # A graph's state may hold clients and stores beside its messages.
        is_outermost = is_outermost and "messages" not in value
        return {
            key if type(key) is str else _key(key): held
            if type(held) in _SCALARS
            else _plain(held, is_outermost)
            for key, held in value.items()
        }
    if kind is list:
        return [held if type(held) in _SCALARS else _plain(held, is_outermost) for held in value]
    if kind in _SCALARS:
        return value
    for base in kind.__mro__:
        if pick := _RESULTS.get((base.__module__.partition(".")[0], base.__name__)):
            try:
                picked = pick(value)
            except AttributeError as error:
                raise TypeError(
                    f"this release's {_name_of(value)} is not known: {error}."
                ) from None
            return _plain(picked, False)
    if (fields := _fields(value)) is not None:
        return _plain(_without_secrets(fields), False)
    return _other(value, is_outermost)


def _name_of(value: object) -> str:
    package = type(value).__module__.partition(".")[0]
    return type(value).__name__ if package == "builtins" else f"{package}.{type(value).__name__}"


def _key(key: object) -> str:
    plain = _plain(key, False)
    return plain if isinstance(plain, str) else json.dumps(plain)


def _fields(value: Any) -> dict[str, Any] | None:
    """The public fields of a pydantic model, a dataclass or the like."""
    kind = type(value)
    if isinstance(model := getattr(kind, "model_fields", None), dict):
        if getattr(kind, "__pydantic_root_model__", False):
            return None
        names = [name for name, field in model.items() if not field.exclude]
        names += [*kind.model_computed_fields, *(value.model_extra or ())]
    elif dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif attributes := getattr(kind, "__attrs_attrs__", None):
        names = [attribute.name for attribute in attributes]
    elif isinstance(value, SimpleNamespace):
        names = list(vars(value))
    else:
        # pydantic 1, msgspec, named tuples and SQLAlchemy's rows.
        names = [
            name
            for key in ("__fields__", "__struct_fields__", "_fields")
            if hasattr(kind, key)
            for name in getattr(value, key)
        ]
        if not names:
            return None
    return {name: getattr(value, name, None) for name in names if not name.startswith("_")}


def _without_secrets(fields: Mapping[str, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in fields.items():
        if _SECRET.search(name) or (
            name.lower().endswith("headers") and isinstance(value, Mapping)
        ):
            continue
        # LangChain copies a provider's HTTP response into these.
        is_response = name in ("response_metadata", "ResponseMetadata") and type(value) is dict
        kept[name] = _without_secrets(value) if is_response else value
    return kept


def _other(value: Any, is_outermost: bool) -> Any:
    if isinstance(value, Enum):
        return _plain(value.value, is_outermost)
    if isinstance(value, str):
        return str.__str__(value)
    for number in (int, float):
        if isinstance(value, number):
            return number(value)
    if isinstance(value, (bytes, bytearray)):
        return _text_of(bytes(value))
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, (Decimal, UUID, PurePath)) or hasattr(type(value), "unicode_string"):
        return str(value)
    if isinstance(value, BaseException):
        return _crash(value)
    if isinstance(value, Mapping):
        # A case-insensitive mapping of HTTP headers is a Mapping too.
        return None if "Headers" in type(value).__name__ else _plain(dict(value), is_outermost)
    if isinstance(value, Set):
        return sorted(_plain(list(value), is_outermost), key=json.dumps)
    if isinstance(value, (Sequence, ValuesView)):
        return _plain(list(value), is_outermost)
    if hasattr(type(value), "__pydantic_root_model__"):
        return _plain(value.root, is_outermost)
    if hasattr(type(value), "__array__") and hasattr(type(value), "tolist"):
        return _plain(value.tolist(), is_outermost)
    return _dumped(value) if is_outermost else None


def _dumped(value: Any) -> Any:
    """Read an iterator or call a dump method. Only for objects that the user gave directly."""
    name = _name_of(value)
    if inspect.isawaitable(value) or isinstance(value, AsyncIterable):
        raise TypeError(f"a {name} has no value yet. Await it, or collect its items in a list.")
    if isinstance(value, Iterator):
        items = list(itertools.islice(value, ITERATOR_ITEMS + 1))
        if len(items) > ITERATOR_ITEMS:
            raise ValueError(f"a {name} gave more than the limit of {ITERATOR_ITEMS:,} items.")
        return _plain(items, True)
    for method in ("to_dicts", "to_dict"):
        if callable(getattr(type(value), method, None)):
            dump = getattr(value, method)()
            return _plain(_without_secrets(dump) if isinstance(dump, dict) else dump, False)
    raise TypeError(f"the class {name} is not known. Give the run's result or its messages.")


def _text_of(data: bytes) -> str:
    """Frameworks return JSON as bytes, and images too."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.b64encode(data).decode()


def _crash(error: BaseException) -> dict[str, Any]:
    """The OpenAI Agents SDK and pydantic-ai keep the run so far on their exceptions."""
    row: dict[str, Any] = {"trace": None}
    if dataclasses.is_dataclass(run := getattr(error, "run_data", None)):
        row = _plain(run, False)
    elif dataclasses.is_dataclass(conversation := getattr(error, "conversation", None)):
        row["trace"] = _plain(getattr(conversation, "messages", None), False)
    return {**row, "error": f"{type(error).__name__}: {error}"}


def _called(value: Any) -> Any:
    """Some methods became properties in later releases."""
    return value() if inspect.ismethod(value) else value


def _pydantic_ai_run(result: Any) -> dict[str, Any]:
    messages = result.all_messages()
    return {
        "messages": messages,
        "new_message_index": len(messages) - len(result.new_messages()),
        "output": getattr(result, "output", None),
        "usage": _called(result.usage),
        "run_steps": getattr(getattr(result, "_state", None), "run_step", None),
    }


def _agents_sdk_run(result: Any) -> dict[str, Any]:
    given: Any = (
        [{"role": "user", "content": result.input}]
        if isinstance(result.input, str)
        else result.input
    )
    items = _agents_sdk_items(result, _plain(given, False))
    row = {"trace": [*given, *items], "answer": getattr(result, "final_output", None)}
    if all(reply.usage.total_tokens for reply in result.raw_responses):
        # The usage takes in agents that were used as tools, but not the replies of earlier runs.
        tokens = result.context_wrapper.usage.total_tokens or None
        if any(item.get("role") in (None, "assistant") for item in _plain(given, False)):
            row["trace"] = [*given, {"output": items, "usage": {"total_tokens": tokens}}]
        else:
            row["tokens"] = tokens
    if not getattr(result, "is_complete", True):
        row["error"] = "the stream was not read to its end"
    elif error := getattr(result, "_stored_exception", None):
        row["error"] = f"{type(error).__name__}: {error}"
    return row


def _agents_sdk_items(result: Any, given: list[Any]) -> list[Any]:
    """A hand-off's input filter takes calls out of `new_items`, but not out of the responses."""
    items = [_plain(item, False) for item in result.new_items if item.type != "tool_approval_item"]
    replies = [_plain(reply.output, False) for reply in result.raw_responses]

    def call_ids(listed: list[Any]) -> set[str]:
        calls = (item for item in listed if str(item.get("type")).endswith("_call"))
        return {call.get("call_id") or call.get("id") for call in calls}

    kept = call_ids([*given, *items])
    if all(call_ids(reply) <= kept for reply in replies):
        return items
    results = [item for item in items if str(item.get("type")).endswith("_output")]
    rebuilt = []
    for reply in replies:
        own_results = [item for item in results if item.get("call_id") in call_ids(reply)]
        rebuilt += [{"output": reply}, *own_results]
    return rebuilt


def _strands_invocation(result: Any) -> tuple[list[Any], Any]:
    """The cycles and usage of the result's own run. An agent's results share all its metrics."""
    remaining = iter(result.metrics.traces)
    runs = [
        (list(itertools.islice(remaining, len(invocation.cycles))), invocation.usage)
        for invocation in result.metrics.agent_invocations
    ]
    for cycles, usage in runs:
        if any(step.message is result.message for cycle in cycles for step in cycle.children):
            return cycles, usage
    return runs[-1] if runs else ([], None)


def _strands_run(result: Any) -> Any:
    """The result has only the last message, but its metrics keep those of every cycle."""
    cycles, usage = _strands_invocation(result)
    if not cycles:
        return {
            "type": "agent_result",
            "message": result.message,
            "stop_reason": result.stop_reason,
        }
    messages = [step.message for cycle in cycles for step in cycle.children if step.message]
    row = {"trace": messages, "answer": getattr(result, "structured_output", None), "usage": usage}
    if all(cycle.end_time for cycle in cycles):
        row["seconds"] = max(cycle.end_time for cycle in cycles) - cycles[0].start_time
    if result.stop_reason.startswith(("limit_", "cancelled", "content_filtered", "refusal")):
        row["error"] = f"the agent stopped with {result.stop_reason}"
    return row


def _adk_event(event: Any) -> dict[str, Any]:
    """An event's actions hold the session's state and credentials."""
    fields = _without_secrets(_fields(event) or {})
    return {
        name: value for name, value in fields.items() if name != "actions" and value is not None
    }


def _smolagents_step(step: dict[str, Any]) -> dict[str, Any]:
    """A step repeats the whole conversation, and keeps the provider's raw response."""
    step = {key: value for key, value in step.items() if key != "model_input_messages"}
    if reply := step.get("model_output_message"):
        step["model_output_message"] = {key: reply.get(key) for key in ("content", "tool_calls")}
    return step


def _smolagents_run(result: Any) -> dict[str, Any]:
    dump = result.dict()
    return {**dump, "steps": list(map(_smolagents_step, dump["steps"]))}


# What to keep of each framework's objects, by their package and class.
_RESULTS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("pydantic_ai", "AgentRunResult"): _pydantic_ai_run,
    ("pydantic_ai", "StreamedRunResult"): _pydantic_ai_run,
    ("pydantic_ai", "StreamedRunResultSync"): _pydantic_ai_run,
    ("pydantic_ai", "AgentRun"): _pydantic_ai_run,
    ("agents", "RunResultBase"): _agents_sdk_run,
    ("agents", "RunErrorDetails"): _agents_sdk_run,
    ("agents", "RunItemBase"): lambda item: item.to_input_item(),
    ("agents", "RunState"): lambda _: {"$schemaVersion": None},
    ("agents", "Agent"): lambda agent: agent.name,
    ("langgraph", "StateSnapshot"): lambda snapshot: snapshot.values,
    ("langgraph", "GraphOutput"): lambda output: output.value,
    ("google", "Event"): _adk_event,
    ("google", "Session"): lambda session: {"app_name": session.app_name, "events": session.events},
    ("strands", "AgentResult"): _strands_run,
    ("smolagents", "RunResult"): _smolagents_run,
    ("smolagents", "MemoryStep"): lambda step: _smolagents_step(step.dict()),
    ("opentelemetry", "ReadableSpan"): lambda span: json.loads(span.to_json()),
    ("mlflow", "Trace"): lambda trace: {"data": trace.data.to_dict()},
    ("pandas", "DataFrame"): lambda frame: frame.to_dict("records"),
    ("elastic_transport", "ApiResponse"): lambda response: response.body,
}
