"""The processes of a target. Each leads a group of its own, and none outlives the recorder."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evalsmith import limits
from evalsmith.recorder import reaper
from evalsmith.recorder.target import TOO_LARGE

_KEPT_STDERR_BYTES = 16_000
_GRACE_SECONDS = 2
_NAMES_AN_ERROR = re.compile(r"(?i)error|exception|fatal|panic")

# Ctrl-C then reaches only the recorder, so that a call that it cuts off is not taken for a crash.
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"start_new_session": True}


class TooMuchOutputError(Exception):
    """The message is the failed trial's error."""


class Process(asyncio.SubprocessProtocol):
    """Its stdout is gathered, and the end of its stderr."""

    def __init__(self, owner: "Processes") -> None:
        self._owner = owner
        self._stdout, self._stderr = bytearray(), bytearray()
        self._unshown = b""
        self._open_pipes = {1, 2}
        self._changed = asyncio.Event()
        self.exit_code: int | None = None
        self.has_ended = False

    def connection_made(self, transport: Any) -> None:
        self._transport, self.pid = transport, transport.get_pid()
        self._stdin = transport.get_pipe_transport(0)
        self._owner.started(self)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._stdout += data if len(self._stdout) <= limits.ANSWER_BYTES else b""
            self._changed.set()
            return
        self._stderr += data
        del self._stderr[:-_KEPT_STDERR_BYTES]
        if show := self._owner.show:
            # Whole lines only, so that no secret is split before it can be hidden.
            *lines, self._unshown = (self._unshown[-limits.MIB :] + data).split(b"\n")
            for line in lines:
                show(line.decode(errors="replace").rstrip())

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_pipes.discard(fd)
        self._end_once_read()

    def process_exited(self) -> None:
        self.exit_code = self._transport.get_returncode()
        reaper.kill_group(self.pid)
        # A process that escaped the group may hold the pipes open.
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._end)
        self._end_once_read()

    def _end_once_read(self) -> None:
        if not self._open_pipes and self.exit_code is not None:
            self._end()

    def _end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self._transport.close()
            self._changed.set()
            self._owner.ended(self)

    def send(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    async def _more(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _check_size(self) -> None:
        if len(self._stdout) > limits.ANSWER_BYTES:
            raise TooMuchOutputError(TOO_LARGE)

    async def read_line(self) -> bytes | None:
        """None once the process has ended."""
        searched = 0
        while (end := self._stdout.find(b"\n", searched)) < 0:
            self._check_size()
            if self.has_ended:
                return None
            searched = len(self._stdout)
            await self._more()
        line = bytes(self._stdout[:end])
        del self._stdout[: end + 1]
        return line

    async def read_all(self) -> bytes:
        while not self.has_ended:
            self._check_size()
            await self._more()
        self._check_size()
        return bytes(self._stdout)

    async def wait(self) -> None:
        while not self.has_ended:
            await self._more()

    def kill(self) -> None:
        if self.exit_code is None:
            reaper.kill_tree(self.pid)

    def forget_stderr(self) -> None:
        self._stderr.clear()

    def stderr(self) -> str:
        text = self._stderr.decode(errors="replace")
        # A line that was cut might start in the middle of a secret.
        return text.partition("\n")[2] if len(self._stderr) == _KEPT_STDERR_BYTES else text

    def ending(self) -> str:
        """How it ended, with the line of its stderr that most likely says why."""
        code = self.exit_code or 0
        how = f"exited with code {code}"
        if code < 0:
            how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        lines = [line.strip() for line in self.stderr().splitlines() if line.strip()]
        unindented = [line for line in self.stderr().splitlines() if line[:1].strip()]
        causes = list(filter(_NAMES_AN_ERROR.search, unindented)) or lines
        return f"{how}: {causes[-1]}" if causes else how


class Processes:
    """Starts processes, and stops them all at the end. `show` is given each line of stderr."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self.show = show
        self._running: list[Process] = []
        spec: Any = find_spec("psutil")
        command = [sys.executable, "-I", "-S", reaper.__file__, str(Path(spec.origin).parents[1])]
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._reaper: subprocess.Popen[Any] = subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, **quiet, **_OWN_GROUP
        )

    async def start(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str]
    ) -> Process:
        """Raises OSError."""
        _, process = await asyncio.get_running_loop().subprocess_exec(
            lambda: Process(self), *command, cwd=folder, env=environment, **_OWN_GROUP
        )
        return process

    def started(self, process: Process) -> None:
        self._running.append(process)
        self._tell_reaper(f"+{process.pid}\n")

    def ended(self, process: Process) -> None:
        self._running.remove(process)
        self._tell_reaper(f"-{process.pid}\n")

    def _tell_reaper(self, line: str) -> None:
        assert self._reaper.stdin
        with suppress(OSError, ValueError):
            self._reaper.stdin.write(line.encode())

    async def stop(self, *, gently: bool) -> None:
        """A worker whose input closes exits by itself, and its libraries get to clean up."""
        family = [child for each in self._running for child in reaper.descendants(each.pid)]
        try:
            if gently:
                for process in self._running:
                    process.close_stdin()
                await self._all_ended()
        finally:
            for process in self._running:
                reaper.kill_group(process.pid)
            reaper.kill_all(family)
            await self._all_ended()
            self._reaper.communicate()

    async def _all_ended(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                for process in list(self._running):
                    await process.wait()


def find_program(name: str, folder: Path) -> str | None:
    """A name with a slash is a path from `folder`. Links stay: they make a virtual environment."""
    is_path = "/" in name or os.sep in name
    found = shutil.which(str(folder.absolute() / Path(name).expanduser()) if is_path else name)
    return str(Path(found).absolute()) if found else None
