"""A program as the target. It is started for each call, and no shell is involved."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from evalsmith.base.json_values import as_json, as_text
from evalsmith.errors import InputError, RecordError
from evalsmith.recorder.answers import value_in
from evalsmith.recorder.processes import Processes, TooMuchOutputError, find_program
from evalsmith.recorder.target import Reply, Request, Target, timed_out
from evalsmith.text import quote


@dataclass
class CommandTarget(Target):
    # The key of `record` that names the command.
    key: str = "command"

    def __post_init__(self) -> None:
        name, *arguments = map(self.with_args, getattr(self.options, self.key))
        if not (program := find_program(name, self.context.folder)):
            raise InputError(
                f"record.{self.key}: the program {quote(name, 200)} was not found, or is not "
                "executable. Give each argument as an item of its own, and a program beside the "
                "suite as ./NAME."
            )
        self.command = [program, *arguments]

    async def open(self) -> None:
        self._processes = Processes(self.context.show_printed())
        # A long conversation would not fit in a variable.
        self._histories = TemporaryDirectory(prefix="evalsmith-")
        self.context.note_reads([str(self.context.folder / word) for word in self.command], [])

    async def prepare(self, slot: int) -> None:
        pass

    async def close(self, *, finished: bool) -> None:
        await self._processes.stop(gently=False)
        self._histories.cleanup()

    async def call(self, slot: int, request: Request) -> Reply:
        history = Path(self._histories.name, f"{slot}.json")
        history.write_text(as_json(request.history), "utf-8")
        turn = {"EVALSMITH_SESSION": request.session, "EVALSMITH_HISTORY": str(history)}
        environment, started = self.environment(slot) | turn, time.perf_counter()
        try:
            process = await self._processes.start(self.command, self.context.folder, environment)
        except (OSError, ValueError) as error:
            raise RecordError(f"{self.command[0]} cannot be started: {error}.") from None
        process.send(as_text(request.input).encode())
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
