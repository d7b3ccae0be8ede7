"""Calls the user's function in a process of its own. Requests and replies are lines of JSON.

This file runs under the project's interpreter, which need not have evalsmith. So it imports only
the standard library, and runs on Python 3.9.
"""

from __future__ import annotations

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    # Python put this file's folder first, where its modules would hide the project's.
    del sys.path[0]

import asyncio
import gc
import importlib.machinery
import importlib.util
import inspect
import json
import os
import re
import time
import traceback
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

# Whatever starts the interpreter may print first. Replies follow this line.
GREETING = b"evalsmith worker"

_READ_EVENTS = {"open", "exec", "os.listdir", "os.scandir", "sqlite3.connect", "subprocess.Popen"}
_SEARCHES_PATH = re.compile(r"importlib|pkgutil|pkg_resources")
_LIBRARY = re.compile(r"site-packages|dist-packages|__pycache__|[\\/]lib[\\/]python3|[\\/]<.*>$")


def attempt(
    call: Callable[[], object],
    run: Callable[[Any], object],
    to_plain: Callable[[object], Any],
    joins_text: bool,
) -> dict[str, Any]:
    """One call, as the fields of a `Reply`. `run` runs a coroutine to its end."""
    started = time.perf_counter()
    try:
        value = call()
        is_stream = isinstance(value, (Iterator, AsyncIterable))
        if isinstance(value, (Awaitable, AsyncIterable)):
            value = run(_awaited(value))
        elif isinstance(value, Iterator):
            value = to_plain(value)
        seconds = time.perf_counter() - started
        plain = to_plain(value)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return {**_failure(error, to_plain), "seconds": time.perf_counter() - started}
    if is_stream and joins_text and all(isinstance(piece, str) for piece in plain):
        plain = "".join(plain)
    return {"value": plain, "seconds": seconds}


async def _awaited(value: Any) -> object:
    return await value if isinstance(value, Awaitable) else [item async for item in value]


def _failure(error: BaseException, to_plain: Callable[[object], Any] | None) -> dict[str, Any]:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    said = str(report)
    failure: dict[str, Any] = {
        "error": type(error).__name__ + (f": {said}" if said else ""),
        "detail": "".join(report.format()),
    }
    # Some frameworks keep the run so far on the exception, and it may hold a forbidden call.
    with suppress(Exception):
        failure["value"] = to_plain(error)["trace"] if to_plain else None
    return failure


def _load_to_plain(path: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location("_evalsmith_plain", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.to_plain


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """All calls share one loop, because a client's connections belong to it."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def _cache_only_libraries() -> None:
    """Python would take old bytecode for a file edited in the same second, and so run old code."""
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def set_data(self: object, path: str, *rest: object, **options: object) -> None:
        if "site-packages" in path:
            write(self, path, *rest, **options)

    loader.set_data = set_data


def _load(name: str) -> Any:
    module_name, _, attributes = name.partition(":")
    found: Any = importlib.import_module(module_name)
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    if not callable(found):
        raise TypeError(f"{attributes} is a {type(found).__name__}, not a function")
    return found


def open_parameters(function: Callable[..., object], taken: int) -> set[str]:
    """The names that `function` can still be given, after `taken` arguments by position."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return set()
    return {
        each.name
        for place, each in enumerate(parameters)
        if each.kind == each.KEYWORD_ONLY
        or (each.kind == each.POSITIONAL_OR_KEYWORD and place >= taken)
    }


class _Reads:
    """Sees the files that are imported or opened, and the folders that are listed."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, object]] = set()
        self._new: list[tuple[str, str]] = []
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _READ_EVENTS:
            return
        # An error here would be raised in the user's code.
        with suppress(Exception):
            kind, paths = "opened", arguments[:1]
            if event == "exec":
                paths = (arguments[0].co_filename,)
            elif event == "subprocess.Popen":
                paths = arguments[1]
            elif event == "open" and arguments[2] & os.O_WRONLY:
                return
            elif event in ("os.listdir", "os.scandir"):
                # Whatever searches for packages lists every folder on the path.
                if _SEARCHES_PATH.search(sys._getframe(1).f_code.co_filename):
                    return
                kind, paths = "listed", (arguments[0] or ".",)
            for path in paths:
                whole = os.path.abspath(os.fsdecode(path))  # noqa: PTH100
                if (kind, whole) not in self._seen and not _LIBRARY.search(whole):
                    self._seen.add((kind, whole))
                    self._new.append((kind, whole))

    def news(self) -> dict[str, list[str]]:
        new, self._new = self._new, []
        return {key: [path for kind, path in new if kind == key] for key in ("opened", "listed")}


def main(plain_path: str) -> None:
    to_plain = _load_to_plain(plain_path)
    del sys.argv[1:]
    # The pipes move out of the function's way: what it prints goes to stderr, and it reads nothing.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    replies.write(b"\n" + GREETING + b"\n")
    known, reads = dict(os.environ), _Reads()

    def send(reply: dict[str, Any]) -> None:
        # A .env file may have brought in secrets, which the recorder must know in order to hide.
        added = {name: value for name, value in os.environ.items() if known.get(name) != value}
        known.update(added)
        replies.write(json.dumps({**reply, **reads.news(), "environment": added}).encode() + b"\n")
        replies.flush()

    setup = json.loads(requests.readline())
    sys.path[:0] = setup["folders"]
    _cache_only_libraries()
    # A module may take hold of the loop as it is imported.
    _loop()
    functions = []
    for name in setup["functions"]:
        try:
            functions.append(_load(name))
        except BaseException as error:
            send({**_failure(error, None), "value": name})
            return
    send({})
    parameters: dict[bool, set[str]] = {}
    for number, line in enumerate(requests):
        # Each call gets arguments of its own, which it may change.
        is_reset, positional, named, offered = json.loads(line)
        function = functions[-1 if is_reset else 0]
        if is_reset not in parameters:
            parameters[is_reset] = open_parameters(function, len(positional))
        wanted = {name: offered[name] for name in parameters[is_reset].intersection(offered)}
        call = partial(function, *positional, **{**wanted, **named})
        # What a reset returns is of no use, and need not be data.
        convert = (lambda _: None) if is_reset else to_plain
        joins_text = setup["joinsText"] and not is_reset
        send(attempt(call, _loop().run_until_complete, convert, joins_text))
        if number < len(functions):
            # Searching a framework's modules for garbage would add a pause to some later trial.
            gc.freeze()
    gc.unfreeze()


if __name__ == "__main__":
    main(*sys.argv[1:])
