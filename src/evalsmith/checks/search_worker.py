"""The process in which regexes run. It is started as a script and imports nothing of evalsmith.

A search holds the GIL and cannot be interrupted. faulthandler's watchdog is a C thread that
needs no GIL, so it ends this process at the deadline, whether or not the parent is still there.
"""

import faulthandler
import marshal
import sys
from collections.abc import Callable
from time import monotonic

# Restarting the watchdog costs as much as a hundred searches, so it is done only this often.
_TICK_SECONDS = 0.05


def _finder(pattern: str, flags: str) -> Callable[[str], object]:
    from regress import Regex

    # The engine ignores `y`, under which a fresh regex matches only at the very start.
    return Regex(f"(?<![^])(?:{pattern})" if "y" in flags else pattern, flags).find


def _send(answers: bytearray) -> None:
    sys.stdout.buffer.write(answers)
    sys.stdout.buffer.flush()
    answers.clear()


def _answer(searches: list[tuple[str, str, str]], seconds: float, one_by_one: bool) -> None:
    """Write a byte per search: 1 for a match, else 0."""
    finders: dict[tuple[str, str], Callable[[str], object]] = {}
    answers, next_tick = bytearray(), 0.0
    for pattern, flags, text in searches:
        if monotonic() >= next_tick:
            _send(answers)
            faulthandler.dump_traceback_later(seconds + _TICK_SECONDS, exit=True)
            next_tick = monotonic() + _TICK_SECONDS
        elif one_by_one:
            _send(answers)
        find = finders.get((pattern, flags))
        if find is None:
            find = finders[pattern, flags] = _finder(pattern, flags)
        answers.append(find(text) is not None)
    faulthandler.cancel_dump_traceback_later()
    _send(answers)


def _serve(library_folder: str) -> None:
    sys.path.append(library_folder)
    # A first answer tells the parent that the engine has loaded.
    _answer([("ready", "", "ready")], 60, True)
    while size := int.from_bytes(sys.stdin.buffer.read(8)):
        _answer(*marshal.loads(sys.stdin.buffer.read(size)))


if __name__ == "__main__":
    _serve(sys.argv[1])
