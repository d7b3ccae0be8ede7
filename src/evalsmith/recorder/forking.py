"""Workers as copies of one idle Python process, which is far quicker than starting each afresh.

The copy is made before the user's module is imported, so workers share nothing of the user's.
"""

import asyncio
import os
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path

from evalsmith.recorder.processes import Process, Processes


class _Pipe(asyncio.Protocol):
    def __init__(self, process: Process, fd: int) -> None:
        self.process, self.fd = process, fd

    def data_received(self, data: bytes) -> None:
        self.process.pipe_data_received(self.fd, data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.process.pipe_connection_lost(self.fd, exc)


class ForkServer:
    """It is sent each worker's pipes, and prints "started PID" and "ended PID CODE"."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._socket, self._far_end = socket.socketpair()
        self._one_at_a_time = asyncio.Lock()
        self._started: asyncio.Queue[Process | None] = asyncio.Queue()
        self._workers: dict[int, Process] = {}
        self._listening: asyncio.Task[None] | None = None

    async def open(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str]
    ) -> None:
        with self._far_end, suppress(OSError):
            fd = self._far_end.fileno()
            server = await self._processes.start([*command, str(fd)], folder, environment, [fd])
            self._listening = asyncio.create_task(self._listen(server))

    def close(self) -> None:
        """The server exits once its workers have."""
        self._socket.close()

    async def _listen(self, server: Process) -> None:
        while (line := await server.read_line()) is not None:
            match line.split():
                case [b"started", pid]:
                    self._workers[int(pid)] = process = Process(self._processes)
                    process.started(int(pid))
                    self._started.put_nowait(process)
                case [b"ended", pid, code] if int(pid) in self._workers:
                    self._workers.pop(int(pid)).exited(int(code))
        for orphan in self._workers.values():
            orphan.exited(-signal.SIGKILL)
        self._started.put_nowait(None)

    async def fork(self) -> Process | None:
        """None if the server does not work, as behind a wrapper that closes its channel."""
        loop, process = asyncio.get_running_loop(), None
        stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
        theirs = [stdin[0], stdout[1], stderr[1]]
        ours = [FileIO(stdin[1], "w"), FileIO(stdout[0]), FileIO(stderr[0])]
        try:
            async with self._one_at_a_time:
                if self._listening and not self._listening.done():
                    with suppress(BrokenPipeError):
                        socket.send_fds(self._socket, [b"."], theirs)
                    process = await self._started.get()
        finally:
            for fd in theirs:
                os.close(fd)
            for pipe in ours if process is None else ():
                pipe.close()
        if process is None:
            return None
        process.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, ours[0])
        for fd in (1, 2):
            reader, _ = await loop.connect_read_pipe(partial(_Pipe, process, fd), ours[fd])
            process.transports.append(reader)
        return process
