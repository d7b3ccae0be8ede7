"""A program as the target. It is started for each call, and no shell is involved."""

import asyncio
import os
import time
from dataclasses import dataclass
from typing import Any

from evalsmith.base.json_values import as_text
from evalsmith.errors import InputError, RecordError
from evalsmith.recorder.answers import value_in
from evalsmith.recorder.processes import Processes, TooMuchOutputError, find_program
from evalsmith.recorder.target import Reply, Target, timed_out
from evalsmith.text import quote


@dataclass
class CommandTarget(Target):
    def __post_init__(self) -> None:
        name, *arguments = self.options.command or [""]
        if not (program := find_program(name, self.folder)):
            raise InputError(
                f"record.command: the program {quote(name, 200)} was not found, or is not "
                "executable. Give each argument as an item of its own, and a program beside the "
                "suite as ./NAME."
            )
        self._command = [program, *arguments]

    async def open(self, concurrency: int) -> None:
        self._processes = Processes(self.show_printed())

    async def close(self, *, finished: bool) -> None:
        await self._processes.stop(gently=False)

    async def call(self, value: Any) -> Reply:
        started = time.perf_counter()
        try:
            process = await self._processes.start(self._command, self.folder, os.environ)
        except OSError as error:
            raise RecordError(f"{self._command[0]} cannot be started: {error.strerror}.") from None
        process.send(as_text(value).encode())
        process.close_stdin()
        try:
            async with asyncio.timeout(self.options.timeout_seconds):
                printed = await process.read_all()
        except TimeoutError:
            return timed_out(self.options.timeout_seconds)._replace(detail=process.stderr())
        except TooMuchOutputError as error:
            return Reply(error=str(error), seconds=time.perf_counter() - started)
        finally:
            process.kill()
        seconds = time.perf_counter() - started
        if process.exit_code:
            return Reply(None, f"the command {process.ending()}", seconds, process.stderr())
        text = printed.decode("utf-8-sig", "replace").replace("\r\n", "\n").removesuffix("\n")
        return Reply(value_in(text, self.kind), None, seconds, process.stderr())
