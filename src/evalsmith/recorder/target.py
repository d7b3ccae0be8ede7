"""What the three kinds of target share: a request, its reply, and the values to fill in."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from evalsmith import limits
from evalsmith.base.json_values import as_json, as_text, follow
from evalsmith.base.redaction import Secrets
from evalsmith.errors import InputError
from evalsmith.store.options import PLACEHOLDER, RecordOptions
from evalsmith.store.writing import NO_CASE
from evalsmith.suite.recordings import Kind

TOO_LARGE = f"the answer is larger than the limit of {limits.ANSWER_BYTES // limits.MIB} MiB"


class TrialId(NamedTuple):
    """One trial of a case."""

    id: str
    trial: int


# An import may ask a model too, as when it builds an index.
OUTSIDE_TRIALS = TrialId(NO_CASE, 1)


class Request(NamedTuple):
    """One turn. `history` has the earlier messages, and `session` is an id for the trial."""

    input: Any = ""
    history: Sequence[dict[str, str]] = ()
    session: str = ""


class Reply(NamedTuple):
    """`detail` is a traceback or the like. It is shown to the user, and never recorded."""

    value: Any = None
    error: str | None = None
    seconds: float = 0
    detail: str = ""


def timed_out(seconds: float) -> Reply:
    return Reply(error=f"timed out after {seconds:g} s", seconds=seconds)


@dataclass
class Context:
    """What a target runs in. `folder` is the suite's."""

    folder: Path
    secrets: Secrets
    tell: Callable[[str], None]
    is_verbose: bool = False
    # More variables for the process in a slot.
    variables: Callable[[int], dict[str, str]] = lambda _: {}
    # It is told each file that the target opens and each folder that it lists.
    note_reads: Callable[[list[str], list[str]], None] = field(default=lambda *_: None)

    def show_printed(self) -> Callable[[str], None] | None:
        return (lambda line: self.tell(self.secrets.hide(line))) if self.is_verbose else None


@dataclass
class Target(ABC):
    """Building one checks its settings and starts nothing.

    Trials run side by side in numbered slots, one at a time in each.
    """

    kind: Kind
    options: RecordOptions
    context: Context

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def prepare(self, slot: int) -> None:
        """Comes before each trial. Raises RecordError if the slot cannot be used."""

    @abstractmethod
    async def call(self, slot: int, request: Request) -> Reply:
        """A failure of this one call is its reply. One that stops all calls is raised."""

    async def call_reset(self, slot: int, request: Request) -> Reply:
        return await self.call(slot, request)

    @abstractmethod
    async def close(self, *, finished: bool) -> None: ...

    def environment(self, slot: int) -> dict[str, str]:
        args = {"EVALSMITH_ARGS": as_json(self.options.args)} if self.options.args else {}
        return {**os.environ, **args, **self.context.variables(slot)}

    def value_of(self, placeholder: str, request: Request) -> Any:
        """A placeholder that is not ours stays as it is. Raises LookupError for a missing part."""
        name, *steps = placeholder.split(".")
        values = {**request._asdict(), "history": list(request.history), "args": self.options.args}
        if name == "messages":
            values[name] = [*request.history, {"role": "user", "content": as_text(request.input)}]
        try:
            return follow(values[name], steps) if name in values else f"{{{{{placeholder}}}}}"
        except LookupError:
            raise LookupError(placeholder) from None

    def with_args(self, text: str) -> str:
        """`text` with each {{args.NAME}} filled in."""

        def fill(found: re.Match[str]) -> str:
            is_arg = found[1].partition(".")[0] == "args"
            return as_text(self.value_of(found[1], Request())) if is_arg else found[0]

        try:
            return PLACEHOLDER.sub(fill, text)
        except LookupError as error:
            raise InputError(f"record.args: has nothing for {{{{{error.args[0]}}}}}.") from None
