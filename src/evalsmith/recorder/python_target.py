"""A Python function as the target.

Each worker process makes one call at a time. So the function need not be thread-safe, and a call
that hangs or crashes takes no other with it.
"""

import asyncio
import json
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalsmith.errors import InputError, RecordError
from evalsmith.recorder import worker
from evalsmith.recorder.answers import reply_fields
from evalsmith.recorder.processes import Process, Processes, TooMuchOutputError, find_program
from evalsmith.recorder.target import Context, Reply, Request, Target, timed_out
from evalsmith.recorder.trials import in_slots
from evalsmith.settings import variable
from evalsmith.store.options import RecordOptions
from evalsmith.text import quote
from evalsmith.traces import plain

_LEAST_IMPORT_SECONDS = 30
# More would only slow each other down.
_STARTING_AT_ONCE = max(os.cpu_count() or 1, 8)
# pipx and `uv tool` leave these in the environments that they make for one command.
_TOOL_RECEIPTS = ("pipx_metadata.json", "uv-receipt.toml")


@dataclass
class PythonTarget(Target):
    def __post_init__(self) -> None:
        folder = self.context.folder
        self.interpreter = find_interpreter(self.options.interpreter, folder)
        top = str(self.options.python).partition(":")[0].partition(".")[0]
        folders = list(dict.fromkeys([folder.absolute(), Path.cwd()]))
        homes = [f for f in folders if (f / top).is_dir() or (f / f"{top}.py").is_file()]
        # The function runs where its module is, so that its own relative paths work.
        self._home = homes[0] if homes else Path.cwd()
        reset = [self.options.reset] if isinstance(self.options.reset, str) else []
        self._setup = {
            "functions": [self.options.python, *reset],
            "folders": list(map(str, folders)),
            "joinsText": self.kind == "prompts",
        }

    async def open(self) -> None:
        self._processes = Processes(self.context.show_printed())
        self._workers: dict[int, Process] = {}
        self._may_start = asyncio.Semaphore(_STARTING_AT_ONCE)

    async def prepare(self, slot: int) -> None:
        if slot not in self._workers or self._workers[slot].exit_code is not None:
            async with self._may_start:
                self._workers[slot] = await self._start(slot)

    async def close(self, *, finished: bool) -> None:
        await self._processes.stop(gently=finished)

    async def call(self, slot: int, request: Request) -> Reply:
        args = self.options.args or []
        positional, named = ([], args) if isinstance(args, dict) else (args, {})
        offered = {"history": request.history, "session": request.session}
        return await self.call_with(slot, [request.input, *positional], named, offered)

    async def call_reset(self, slot: int, request: Request) -> Reply:
        offered = {"session": request.session}
        return await self.call_with(slot, [], {}, offered, is_reset=True)

    async def call_with(
        self,
        slot: int,
        positional: list[Any],
        named: dict[str, Any],
        offered: dict[str, Any],
        *,
        is_reset: bool = False,
    ) -> Reply:
        """Of `offered`, the function gets those that it has parameters for."""
        request = [is_reset, positional, named, offered]
        return await self._ask(self._workers[slot], request, self.options.timeout_seconds)

    async def _ask(
        self, process: Process, request: object, seconds: float, *, is_first: bool = False
    ) -> Reply:
        """A worker that gives no reply is ended."""
        started = time.perf_counter()
        process.forget_stderr()
        process.send(json.dumps(request).encode() + b"\n")
        try:
            async with asyncio.timeout(seconds):
                while is_first and await process.read_line() not in (worker.GREETING, None):
                    pass
                line = await process.read_line()
        except TimeoutError:
            reply = timed_out(seconds)._replace(detail=process.stderr())
        except TooMuchOutputError as error:
            reply = Reply(error=str(error), seconds=time.perf_counter() - started)
        except asyncio.CancelledError:
            process.kill()
            raise
        else:
            if line is not None:
                fields = reply_fields(line.decode(errors="replace"))
                self.context.secrets.add_environment(fields.pop("environment", {}))
                self.context.note_reads(fields.pop("opened", []), fields.pop("listed", []))
                return Reply(**fields)
            problem = f"the Python process {process.ending()}"
            reply = Reply(None, problem, time.perf_counter() - started, process.stderr())
        process.kill()
        # Its replacement may need a lock or a port that it holds.
        await process.wait()
        return reply

    async def _start(self, slot: int) -> Process:
        command = [self.interpreter.path, "-u", worker.__file__, plain.__file__]
        environment = {"PYTHONIOENCODING": "utf-8:backslashreplace", **self.environment(slot)}
        try:
            process = await self._processes.start(command, self._home, environment)
        except OSError as error:
            raise RecordError(f"{self.interpreter} cannot be started: {error.strerror}.") from None
        seconds = max(self.options.timeout_seconds, _LEAST_IMPORT_SECONDS)
        reply = await self._ask(process, self._setup, seconds, is_first=True)
        if reply.error:
            hide = self.context.secrets.hide
            raise RecordError(
                f"{reply.value or self.options.python} cannot be imported: "
                f"{hide(reply.error).removesuffix('.')}. It was tried with {self.interpreter}; "
                "--python or `record.interpreter` names another.",
                hide(reply.detail),
            )
        return process


def call_each(
    options: RecordOptions, offered: list[dict[str, Any]], context: Context, task: str
) -> list[Reply]:
    """Call `options.python` once for each of `offered`, with those values that it names."""
    target, replies = PythonTarget("agent", options, context), {}

    async def work(slot: int, number: int) -> None:
        replies[number] = await target.call_with(slot, [], {}, offered[number])

    asyncio.run(in_slots(target, range(len(offered)), work, task))
    return [replies[number] for number in range(len(offered))]


class Interpreter(NamedTuple):
    path: str
    reason: str

    def __str__(self) -> str:
        return f"{self.path} ({self.reason})"


def find_interpreter(named: str | None, folder: Path) -> Interpreter:
    """`named` is a program, a path to one or a virtual environment, from `folder`."""
    if named is None:
        return next(_candidates(folder))
    path = _python_in(folder / named) or find_program(named, folder)
    if path is None:
        raise InputError(f"the Python interpreter {quote(named, 200)} was not found.")
    return Interpreter(path, "as named")


def _candidates(folder: Path) -> Iterator[Interpreter]:
    is_base = variable("CONDA_DEFAULT_ENV") == "base"
    active = variable("VIRTUAL_ENV") or (None if is_base else variable("CONDA_PREFIX"))
    is_ours = active is not None and Path(active).resolve() == Path(sys.prefix).resolve()
    # The user may have activated evalsmith's environment only to get the command.
    if active and not is_ours and (python := _python_in(Path(active))):
        yield Interpreter(python, "the active environment")
    for place in (*_project_folders(folder.resolve()), *_project_folders(Path.cwd())):
        for environment in (place / ".venv", place / "venv"):
            if python := _python_in(environment):
                yield Interpreter(python, f"the project's {environment.name}")
    if any(Path(sys.prefix, name).exists() for name in _TOOL_RECEIPTS):
        for name in ("python", "python3") if os.name == "nt" else ("python3", "python"):
            if python := find_program(name, folder):
                yield Interpreter(python, "the first on PATH")
    yield Interpreter(sys.executable, "evalsmith's own")


def _project_folders(folder: Path) -> list[Path]:
    """`folder`, and those above it as far as the top of its project."""
    upwards = [folder, *folder.parents]
    for marker in (".git", "pyproject.toml"):
        for height, place in enumerate(upwards):
            if (place / marker).exists():
                return upwards[: height + 1]
    return [folder]


def _python_in(environment: Path) -> str | None:
    names = ("Scripts/python.exe", "python.exe") if os.name == "nt" else ("bin/python",)
    paths = (environment.absolute() / name for name in names)
    return next((str(path) for path in paths if path.is_file()), None)
