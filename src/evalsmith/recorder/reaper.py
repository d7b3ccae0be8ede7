"""Kills a process with all that it started.

As a script, it outlives a recorder that was killed, and then kills what that left running. It is
told "+PID" for each process that starts and "-PID" for each that has ended.
"""

import os
import signal
import sys
from contextlib import suppress
from typing import Any


def descendants(pid: int) -> list[Any]:
    import psutil

    try:
        return list(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return []


def kill_all(processes: list[Any]) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def kill_group(leader: int) -> None:
    """Windows has no such groups, so there only the leader is killed."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def kill_tree(leader: int) -> None:
    """The group has its orphans, and its descendants have those that left the group."""
    family = descendants(leader)
    kill_group(leader)
    kill_all(family)


def main(library_folder: str) -> None:
    sys.path.append(library_folder)
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for pid in running:
        kill_tree(pid)


if __name__ == "__main__":
    main(sys.argv[1])
