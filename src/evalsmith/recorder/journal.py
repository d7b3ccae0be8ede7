"""The rows of a recording that is under way. They survive a kill, and the next run goes on."""

import os
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

from evalsmith.errors import OutputError
from evalsmith.files.sources import File
from evalsmith.store.rows import Row, read_lines
from evalsmith.store.source_hashes import JOURNAL_SUFFIX

_AFRESH = b"afresh\n"


class Journal:
    """It is locked while open, so that two recorders never pay for the same calls."""

    def __init__(self, recording: File) -> None:
        name = f".{recording.path.name}{JOURNAL_SUFFIX}"
        self.path = recording.path.with_name(name)
        self.label = str(Path(recording.label).with_name(name))
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(self.path, "a+")
        except OSError as error:
            raise OutputError(f"{self.label}: cannot be written ({error.strerror}).") from None
        self._file.seek(0)
        if not _lock(self._file):
            self._file.close()
            raise OutputError(f"{recording.label}: another `evalsmith record` is writing it.")
        lines = self._file.readall().splitlines(keepends=True)
        # Whether the interrupted run was replacing every row of the old recording.
        self.is_afresh = _AFRESH in lines
        self.rows = read_lines(lines, self.label, bodies=True).rows
        self._has_rows = bool(self.rows)
        if lines and not lines[-1].endswith(b"\n"):
            self._write(b"\n")

    def mark_afresh(self) -> None:
        self.is_afresh = True
        self._write(_AFRESH)

    def add(self, row: Row) -> None:
        self._write(row.line())
        self._has_rows = True

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise OutputError(f"{self.label}: cannot be written ({error.strerror}).") from None

    def close(self, *, is_needed: bool) -> None:
        self._file.close()
        if not (is_needed and self._has_rows):
            with suppress(OSError):
                self.path.unlink()


def _lock(file: FileIO) -> bool:
    """The system lets go of the lock when this process ends, however it ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            os.lockf(file.fileno(), os.F_TLOCK, 0)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        # Some network drives have no locks.
        return True
    return True
