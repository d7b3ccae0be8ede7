"""A trace, the recorder that builds one, and what a format tells the recorder's readers."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from evalsmith.base import KeyPath
from evalsmith.errors import InputError
from evalsmith.files.json_text import parse_json
from evalsmith.text import canonical, quote, sample

Item = dict[str, Any]

NOT_RECORDED = "were not recorded"
UNFINISHED = "were cut off"


@dataclass(slots=True)
class Call:
    """One tool call. Calls that were made in parallel share a `group`."""

    tool: str
    args: Any
    group: int
    id: str = ""
    # Why `args` is not an object that matchers can look into, to follow "its arguments".
    unreadable: str | None = None
    result: Any = None
    failed: bool = False
    answered: bool = False
    # Run by the provider, so clients may leave it out when they replay the conversation.
    hosted: bool = False

    def settle(self, result: object, failed: object = False) -> None:
        self.result, self.failed, self.answered = result, bool(failed), True


class ShapeError(Exception):
    """Part of a trace is not understood. `path` grows on the way out."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: KeyPath = ()


class NoAnswerError(ShapeError):
    """The log is understood, and says that the model gave no answer."""


@dataclass(slots=True)
class Trace:
    """One recorded run of a model or an agent. None means that the log does not say."""

    calls: list[Call] = field(default_factory=list)
    answer: str | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    # Why the run crashed or gave nothing. Such a trial fails, whatever it did before.
    error: str | None = None
    # The codes of the warnings that this trace deserves.
    warnings: set[str] = field(default_factory=set)


Reader = Callable[[Item, "Recorder"], None]
ListReader = Callable[[Any, "Recorder"], None]


@dataclass(frozen=True)
class Format:
    """What one provider or framework writes, and the function that reads each thing."""

    # Parts of a message by their `type`, where `*` stands for a family: "*_call" or "tool-*".
    parts: dict[str, Reader] = field(default_factory=dict)
    # Parts that have no `type`, by the key that holds them.
    keys: dict[str, Reader] = field(default_factory=dict)
    # Whole messages or steps, by a test of their shape.
    items: dict[Callable[[Item], bool], Reader] = field(default_factory=dict)
    # Lists whose items make sense only together. One item that passes the test decides.
    logs: dict[Callable[[Item], bool], ListReader] = field(default_factory=dict)

    def __or__(self, other: "Format") -> "Format":
        return Format(**{name: table | vars(other)[name] for name, table in vars(self).items()})


class Recorder(Trace):
    """Collects the calls of one trace, and ties each result to its call."""

    __slots__ = ("_groups", "_labelled", "_open", "format", "group")

    def __init__(self, format: Format) -> None:
        super().__init__()
        self.format = format
        # The group that the next call joins. Set it to None to end a turn.
        self.group: int | None = None
        self._labelled: dict[str, int] = {}
        self._groups = 0
        self._open: dict[str, list[Call]] = {}

    def call(self, tool: object, args: object, call_id: object = None) -> Call:
        """`args` is an object, JSON text, or None if it was not recorded."""
        if not isinstance(tool, str) or not tool:
            raise ShapeError(f"a tool call's name should be text, not {quote(tool)}.")
        if self.group is None:
            self.group = self._groups
            self._groups += 1
        key = "" if call_id is None else str(call_id)
        args, unreadable = _decode_arguments(args)
        call = Call(canonical(tool), args, self.group, key, unreadable)
        self.calls.append(call)
        self._open.setdefault(key, []).append(call)
        return call

    def result(
        self, call_id: object, value: object, failed: object = False, tool: object = None
    ) -> None:
        """Ids repeat or are empty, so this answers the first open call of the nearest turn."""
        self.group = None
        key = "" if call_id is None else str(call_id)
        waiting = self._open.get(key)
        if key and waiting and len(waiting) == 1 and not waiting[0].answered:
            waiting.pop().settle(value, failed)
            return
        if not waiting:
            # Only one side has an id.
            waiting = self._open.get("", []) if key else self.calls
        answered = None
        for call in reversed(waiting):
            if answered and call.group != answered.group:
                break
            if not call.answered and (not tool or call.tool == tool or (key and call.id == key)):
                answered = call
        if answered is None:
            self.warnings.add("results_without_calls")
            return
        answered.settle(value, failed)
        self._open[answered.id] = [c for c in self._open[answered.id] if not c.answered]

    def group_named(self, label: object) -> int | None:
        """The group of a turn that the log names, such as by a message's id."""
        if label is not None and str(label) not in self._labelled:
            self._labelled[str(label)] = self._groups
            self._groups += 1
        return None if label is None else self._labelled[str(label)]

    def adopt(self, calls: list[Call]) -> None:
        """Append calls that another recorder read, as turns of their own."""
        groups: dict[int, int] = {}
        for call in calls:
            own = replace(call, group=groups.setdefault(call.group, self._groups + len(groups)))
            self.calls.append(own)
            self._open.setdefault(own.id, []).append(own)
        self._groups += len(groups)
        self.group = None


def _decode_arguments(args: object) -> tuple[object, str | None]:
    if isinstance(args, str):
        try:
            args = parse_json(args, "", log=True)
        except InputError:
            return (args, "are not valid JSON") if str(args).strip() else ({}, "are empty")
    elif args is None:
        return None, NOT_RECORDED
    return args, None if isinstance(args, dict) else "are not a JSON object"


def read_each(items: object, read: Reader, recorder: Recorder, key: str | None = None) -> None:
    """Read a list of objects, so that an error says which one it is about."""
    done = -1
    try:
        if not isinstance(items, list):
            raise ShapeError(f"should be a list, not {quote(items, 40)}.")
        for item in items:
            done += 1
            if type(item) is not dict:
                refuse(item)
            read(item, recorder)
    except ShapeError as error:
        error.path = (*([key] if key else []), *([done] if done >= 0 else []), *error.path)
        raise


def member(item: Item, key: str) -> Item:
    """The object under `key`."""
    value = item.get(key)
    if not isinstance(value, dict):
        raise ShapeError(f"{quote(key)} should be an object, not {quote(value, 40)}.")
    return value


def first(item: Item, *keys: str) -> Any:
    """The first value that is not null."""
    return next((item[key] for key in keys if item.get(key) is not None), None)


def refuse(item: object, _: object = None) -> NoReturn:
    """The reader of what is not understood."""
    what = quote(item, 40)
    if isinstance(item, dict) and item:
        kind = f" of type {quote(item['type'], 40)}" if "type" in item else ""
        what = f"an object{kind} with the keys {sample(item, 5)}"
    raise ShapeError(
        f"{what} is in no trace format that evalsmith reads. Give a list of {{tool, args}}, "
        "or see docs/traces.md."
    )


def result_text(result: object) -> str:
    """What `errorPattern` searches: the text inside content blocks, or else the JSON."""
    if isinstance(result, str):
        return result
    if isinstance(result, list) and result and all(isinstance(part, dict) for part in result):
        return "\n".join(map(result_text, result))
    if isinstance(result, dict):
        if isinstance(result.get("text"), str) and (len(result) == 1 or "type" in result):
            return str(result["text"])
        if isinstance(result.get("content"), list) and result["content"]:
            return result_text(result["content"])
    return json.dumps(result, ensure_ascii=False)
