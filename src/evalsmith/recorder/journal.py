"""The trials of a recording that is under way. They survive a kill, and the next run goes on."""

import os
import shutil
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any

import msgspec

from evalsmith.errors import OutputError
from evalsmith.files.sources import File
from evalsmith.recorder.dependencies import Reads
from evalsmith.store.sources import PARTIAL_SUFFIX

# Every row of the old recording is being replaced.
_AFRESH = b"afresh\n"
# The trials that have failed so far are to be tried again.
_RETRY = b"retry\n"


class Entry(msgspec.Struct):
    """`system` is a hash of the target and its sources. `reads` are those that were new."""

    system: str
    row: msgspec.Raw
    failed: bool
    reads: Reads
    replies: list[Any] | None


class Journal:
    def __init__(self, recording: File) -> None:
        name = f".{recording.path.name}.trials{PARTIAL_SUFFIX}"
        self.path, self._recording = recording.path.with_name(name) / "journal", recording.label
        self.label = str(Path(recording.label).with_name(name))
        self._file: FileIO | None = None
        self.entries: list[Entry] = []
        self.is_afresh = False
        self._has_entries = False

    def open(self) -> None:
        """It is locked while open, so that two recorders never pay for the same calls."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # It outlasts `record --case`, and must not be committed with the rest.
            self.path.with_name(".gitignore").write_text("*\n")
            file = FileIO(self.path, "a+")
        except OSError as error:
            raise OutputError(f"{self.label}: cannot be written ({error.strerror}).") from None
        file.seek(0)
        if not _lock(file):
            file.close()
            raise OutputError(f"{self._recording}: another `evalsmith record` is writing it.")
        self._file, content = file, file.readall()
        self._load(content)
        if content and not content.endswith(b"\n"):
            self._write(b"\n")

    def peek(self) -> None:
        with suppress(OSError):
            self._load(self.path.read_bytes())

    def _load(self, content: bytes) -> None:
        for line in content.splitlines(keepends=True):
            if line == _AFRESH:
                self.is_afresh, self.entries = True, []
            elif line == _RETRY:
                for entry in (entry for entry in self.entries if entry.failed):
                    entry.row = msgspec.Raw(b"null")
            else:
                # A kill may have torn the line.
                with suppress(ValueError, RecursionError):
                    self.entries.append(msgspec.json.decode(line, type=Entry))
        self._has_entries = bool(self.entries)

    def start_afresh(self) -> None:
        self.is_afresh, self.entries = True, []
        if self._file:
            self._write(_AFRESH)

    def retry_failures(self) -> None:
        self._write(_RETRY)

    def add(self, entry: Entry) -> None:
        self._write(msgspec.json.encode(entry) + b"\n")
        self._has_entries = True

    def _write(self, data: bytes) -> None:
        assert self._file
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise OutputError(f"{self.label}: cannot be written ({error.strerror}).") from None

    def close(self, *, is_needed: bool) -> None:
        if self._file:
            self._file.close()
            self._file = None
            if not (is_needed and self._has_entries):
                shutil.rmtree(self.path.parent, ignore_errors=True)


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
