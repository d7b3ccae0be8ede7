"""Run regexes in a worker process, so that one that backtracks without end can be stopped."""

import atexit
import marshal
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import regress

from evalsmith import limits
from evalsmith.checks.patterns import for_engine, spell_pattern
from evalsmith.checks.search_worker import ANSWER
from evalsmith.checks.values import Range
from evalsmith.errors import EvalsmithError, InputError
from evalsmith.text import well_formed

# Pattern, flags, text, and the place to name if the search runs away.
Search = tuple[str, str, str, str]

_CHUNK = 50_000
_HURRIED_SECONDS = 0.25
_IDLE_WORKERS = 8


def search_all(searches: Iterable[Search]) -> list[bool]:
    """Whether each pattern is found in its text. See `find_all`."""
    return [match is not None for match in find_all(searches)]


def find_all(searches: Iterable[Search]) -> list[Range | None]:
    """Each pattern's first match in its text, if any. Patterns must have passed `Pattern`.

    A search that outlasts `limits.REGEX_SECONDS` raises InputError, starting with its place.
    Gather searches into few calls; a generator is consumed a chunk at a time. Safe from any
    thread. No process is started if there is nothing to search.
    """
    found: list[Range | None] = []
    remaining = iter(searches)
    while chunk := list(islice(remaining, _CHUNK)):
        # Answers come back in bursts, which is fast but does not show which search stalled.
        answers = _ask(chunk, _HURRIED_SECONDS, one_by_one=False)
        if len(answers) < len(chunk):
            answers += _ask(chunk[len(answers) :], limits.REGEX_SECONDS, one_by_one=True)
        if len(answers) < len(chunk):
            pattern, flags, _, where = chunk[len(answers)]
            raise InputError(
                f"{where}: the regex {spell_pattern(pattern, flags)} did not finish within the "
                f"limit of {limits.REGEX_SECONDS:g} seconds. Rewrite it so that it backtracks "
                "less: nested repeats such as (a+)+ are the usual cause."
            )
        found += (None if answer[0] < 0 else answer for answer in answers)
    return found


def find_each(pattern: str, flags: str, text: str) -> list[Range]:
    """One pattern's matches in one text, up to the limit. None are given if that takes too long."""
    search, most = (pattern, flags, text, ""), limits.PLACES_OF_A_CHECK
    answers = _ask([search], limits.REGEX_SECONDS, one_by_one=False, each=most)
    return [answer for answer in answers if answer[0] >= 0]


class _Worker:
    """It exits when its input closes, so it cannot outlive this process by more than a search."""

    def __init__(self) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        script = Path(__file__).with_name("search_worker.py")
        library_folder = Path(regress.__file__).parent.parent
        # -I keeps the caller's folder and PYTHON* variables out; -S skips the slow site set-up.
        command = [sys.executable, "-I", "-S", str(script), str(library_folder)]
        try:
            self.process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        except OSError as error:
            raise _cannot_start(str(error.strerror)) from None
        assert self.process.stdin and self.process.stdout
        self.requests, self.answers = self.process.stdin, self.process.stdout
        self.is_ready = False

    def ask(self, request: bytes, count: int) -> list[Range]:
        """Up to `count` answers: fewer if the worker ends first."""
        self.is_ready = self.is_ready or bool(self.answers.read(ANSWER.size))
        if not self.is_ready:
            raise _cannot_start("it exited at once")
        try:
            self.requests.write(len(request).to_bytes(8))
            self.requests.write(request)
            self.requests.flush()
        except OSError:
            return []
        answers = self.answers.read(count * ANSWER.size)
        return list(ANSWER.iter_unpack(answers[: len(answers) - len(answers) % ANSWER.size]))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.answers.close()
        with suppress(OSError):
            self.requests.close()


def _cannot_start(reason: str) -> EvalsmithError:
    return EvalsmithError(f"Regexes run in a second Python process, which did not start: {reason}.")


# By process id, because a forked copy of this process must not talk to its parent's workers.
_idle: dict[int, list[_Worker]] = {}


def start_worker() -> None:
    """Have one start now, on another core, so that the first search need not wait for it."""
    if os.getpid() not in _idle:
        _idle[os.getpid()] = [_Worker()]


def _ask(searches: list[Search], seconds: float, *, one_by_one: bool, each: int = 1) -> list[Range]:
    idle = _idle.setdefault(os.getpid(), [])
    try:
        # The verdict on a stalled search comes from a new worker: an idle one may have died.
        worker = _Worker() if one_by_one else idle.pop()
    except IndexError:
        worker = _Worker()
    answers: list[Range] = []
    try:
        plain = [
            (for_engine(regex, flags), well_formed(text)) for regex, flags, text, _ in searches
        ]
        answers = worker.ask(
            marshal.dumps((plain, seconds, one_by_one, each)), len(searches) * each
        )
    finally:
        if len(answers) == len(searches) * each and len(idle) < _IDLE_WORKERS:
            idle.append(worker)
        else:
            worker.stop()
    return answers


@atexit.register
def _stop_idle_workers() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.stop()
