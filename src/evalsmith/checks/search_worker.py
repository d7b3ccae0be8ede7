"""The process in which regexes run. It is started as a script and imports nothing of evalsmith.

A search holds the GIL and cannot be interrupted. faulthandler's watchdog is a C thread that
needs no GIL, so it ends this process at the deadline, whether or not the parent is still there.
"""

import faulthandler
import marshal
import sys
from struct import Struct
from time import monotonic

# The start and end of a search's first match, in code points.
ANSWER = Struct("ii")
_NO_MATCH = ANSWER.pack(-1, -1)
# Restarting the watchdog costs as much as a hundred searches, so it is done only this often.
_TICK_SECONDS = 0.05


def _send(answers: bytearray) -> None:
    sys.stdout.buffer.write(answers)
    sys.stdout.buffer.flush()
    answers.clear()


def _code_points(text: str, in_bytes: slice) -> bytes:
    start, end = in_bytes.start, in_bytes.stop
    if not text.isascii():
        encoded = text.encode()
        start, end = len(encoded[:start].decode()), len(encoded[:end].decode())
    return ANSWER.pack(start, end)


def _answer(
    searches: list[tuple[tuple[str, str], str]], seconds: float, one_by_one: bool, each: int
) -> None:
    """Write `each` answers for every search, which is a pattern with its flags, and a text."""
    from regress import Regex

    compiled: dict[tuple[str, str], Regex] = {}
    answers, next_tick = bytearray(), 0.0
    for regex, text in searches:
        if monotonic() >= next_tick:
            _send(answers)
            faulthandler.dump_traceback_later(seconds + _TICK_SECONDS, exit=True)
            next_tick = monotonic() + _TICK_SECONDS
        elif one_by_one:
            _send(answers)
        if regex not in compiled:
            compiled[regex] = Regex(*regex)
        if each == 1:
            match = compiled[regex].find(text)
            answers += _NO_MATCH if match is None else _code_points(text, match.range())
        else:
            matches = list(compiled[regex].find_iter(text) or ())[:each]
            found = [_code_points(text, match.range()) for match in matches]
            answers += b"".join(found) + _NO_MATCH * (each - len(found))
    faulthandler.cancel_dump_traceback_later()
    _send(answers)


def _serve(library_folder: str) -> None:
    sys.path.append(library_folder)
    # A first answer tells the parent that the engine has loaded.
    _answer([(("ready", ""), "ready")], 60, True, 1)
    while size := int.from_bytes(sys.stdin.buffer.read(8)):
        _answer(*marshal.loads(sys.stdin.buffer.read(size)))


if __name__ == "__main__":
    _serve(sys.argv[1])
