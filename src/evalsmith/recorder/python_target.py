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
from evalsmith.recorder.target import Reply, Target, timed_out
from evalsmith.settings import variable
from evalsmith.text import quote
from evalsmith.traces import plain

_LEAST_IMPORT_SECONDS = 30
# More would only slow each other down, and the calls may be over before they are needed.
_STARTING_AT_ONCE = max(os.cpu_count() or 1, 8)
# pipx and `uv tool` leave these in the environments that they make for one command.
_TOOL_RECEIPTS = ("pipx_metadata.json", "uv-receipt.toml")


@dataclass
class PythonTarget(Target):
    def __post_init__(self) -> None:
        self.interpreter = find_interpreter(self.options.interpreter, self.folder)
        self.module_file: str | None = None
        top = str(self.options.python).partition(":")[0].partition(".")[0]
        folders = list(dict.fromkeys([self.folder.absolute(), Path.cwd()]))
        homes = [f for f in folders if (f / top).is_dir() or (f / f"{top}.py").is_file()]
        # The function runs where its module is, so that its own relative paths work.
        self._home = homes[0] if homes else Path.cwd()
        self._command = [self.interpreter.path, "-u", worker.__file__, plain.__file__]
        self._environment = {"PYTHONIOENCODING": "utf-8:backslashreplace", **os.environ}
        self._setup = {
            "function": self.options.python,
            "folders": list(map(str, folders)),
            "joinsText": self.kind == "prompts",
        }

    async def open(self, concurrency: int) -> None:
        self._processes = Processes(self.show_printed())
        self._idle: asyncio.Queue[Process | RecordError] = asyncio.Queue()
        self._may_start = asyncio.Semaphore(_STARTING_AT_ONCE)
        self._starting: set[asyncio.Task[None]] = set()
        self._workers, self._has_shrunk = concurrency, False
        # The first starts alone, in case the import builds an index or fills a cache.
        self._idle.put_nowait(await self._start())
        for _ in range(concurrency - 1):
            self._add_worker()

    async def close(self, *, finished: bool) -> None:
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        await self._processes.stop(gently=finished)

    async def call(self, value: Any) -> Reply:
        process = await self._idle_worker()
        args = self.options.args or []
        arguments = [[value], args] if isinstance(args, dict) else [[value, *args], {}]
        reply, is_usable = await self._ask(process, arguments, self.options.timeout_seconds)
        if is_usable:
            self._idle.put_nowait(process)
        else:
            self._add_worker()
        return reply

    async def _idle_worker(self) -> Process:
        while True:
            process = await self._idle.get()
            if isinstance(process, RecordError):
                raise process
            if process.exit_code is None:
                return process
            self._add_worker()

    async def _ask(
        self, process: Process, request: object, seconds: float, *, is_first: bool = False
    ) -> tuple[Reply, bool]:
        """The reply, and whether the worker can take another request."""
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
                self.secrets.add_environment(fields.pop("environment", {}))
                return Reply(**fields), True
            problem = f"the Python process {process.ending()}"
            reply = Reply(None, problem, time.perf_counter() - started, process.stderr())
        process.kill()
        # Its replacement may need a lock or a port that it holds.
        await process.wait()
        return reply, False

    async def _start(self) -> Process:
        try:
            process = await self._processes.start(self._command, self._home, self._environment)
        except OSError as error:
            raise RecordError(f"{self.interpreter} cannot be started: {error.strerror}.") from None
        seconds = max(self.options.timeout_seconds, _LEAST_IMPORT_SECONDS)
        reply, _ = await self._ask(process, self._setup, seconds, is_first=True)
        if reply.error:
            raise RecordError(
                f"{self.options.python} cannot be imported: "
                f"{self.secrets.hide(reply.error).removesuffix('.')}. It was tried with "
                f"{self.interpreter}; --python or `record.interpreter` names another.",
                self.secrets.hide(reply.detail),
            )
        self.module_file = reply.value
        return process

    def _add_worker(self) -> None:
        task = asyncio.create_task(self._start_another())
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)

    async def _start_another(self) -> None:
        """An embedded database may let only one process open it. The others then do without."""
        try:
            async with self._may_start:
                self._idle.put_nowait(await self._start())
        except RecordError as error:
            self._workers -= 1
            if not self._workers:
                self._idle.put_nowait(error)
            elif not self._has_shrunk:
                self._has_shrunk = True
                self.tell(f"Fewer calls run at once, since in another worker {error}")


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
