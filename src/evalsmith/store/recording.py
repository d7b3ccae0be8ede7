"""The format of a recording: rows that each end in a checksum, and a companion folder.

The rows are the lines of one file, or a folder with a file for each case. The companion has the
list of sources and a seal: an empty file whose name says what was recorded. git never sees a
conflict in that. A merge of two recordings leaves both seals, and so shows itself.

These hashes are stored in users' repositories. Never change one without a new format number.
"""

import codecs
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from evalsmith.errors import InputError
from evalsmith.files.reading import open_bytes
from evalsmith.files.sources import SOURCE_LIST, File, RecordingFolder, Source

FORMAT_VERSION = 2

_HASH_DIGITS = 12
_STAMP_KEY = b',"recorded":'
_SECONDS_KEY = b',"seconds":'
_CHECK = b',"check":"%s"}}'
_CHECK_BYTES = len(_CHECK % b"") + _HASH_DIGITS
_SEAL = re.compile(r"seal-([0-9a-f]{12})-([0-9a-f]{12})-([0-9]{1,12})-([0-9a-f]{12})")


def short_hash(data: bytes) -> str:
    return sha256(data).hexdigest()[:_HASH_DIGITS]


_as_json = json.JSONEncoder(separators=(",", ":")).encode


def hash_value(value: object) -> str:
    """The hash of a JSON value. A checkout may have changed the line ends inside its texts."""
    return short_hash(_as_json(value).replace("\\r\\n", "\\n").encode())


class Stamp(msgspec.Struct, omit_defaults=True, gc=False):
    format: int
    trial: int
    input: str
    # With `replay`: the hash of the model's replies that the trial used.
    sample: str | None = None
    # Format 1 had no companion, so each row said what it was made from.
    target: str | None = None
    sources: str | None = None
    batch: str | None = None
    files: dict[str, str] | None = None


class Row(NamedTuple):
    """One trial. `line` is its compact JSON, which ends in the seconds, stamp and checksum."""

    id: str
    stamp: Stamp
    failed: bool
    seconds: float
    line: bytes

    @classmethod
    def of(cls, fields: Mapping[str, Any], stamp: Stamp) -> "Row":
        """`fields` start with the id and end with the seconds."""
        start = msgspec.json.encode({**fields, "recorded": stamp})[:-2]
        line = start + _CHECK % short_hash(start).encode()
        return cls(fields["id"], stamp, "error" in fields, fields["seconds"], line)


class Seal(NamedTuple):
    """The hashes of a recording's target, list of sources and rows, and the number of rows."""

    target: str
    sources: str
    size: int
    rows: str

    @classmethod
    def of(cls, target: str, sources: str, rows: Sequence[Row]) -> "Seal":
        checks = sorted(row.line[-_CHECK_BYTES:] for row in rows)
        return cls(target, sources, len(rows), short_hash(b"".join(checks)))

    @classmethod
    def named(cls, name: str) -> "Seal | None":
        parts = _SEAL.fullmatch(name)
        return cls(parts[1], parts[2], int(parts[3]), parts[4]) if parts else None

    @property
    def name(self) -> str:
        return "-".join(("seal", *map(str, self)))


@dataclass
class Stored:
    """A recording as it was found: its sound rows, and the places of any others."""

    rows: list[Row] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    # False for a file that `record` did not write.
    is_recording: bool = False
    seals: list[Seal] = field(default_factory=list)
    source_list: bytes = b""

    @property
    def is_format_1(self) -> bool:
        return bool(self.rows) and all(row.stamp.format == 1 for row in self.rows)

    @property
    def lost_rows(self) -> int:
        return max(self.seals[0].size - len(self.rows), 0) if len(self.seals) == 1 else 0

    @property
    def has_foreign_rows(self) -> bool:
        """Whether sound rows were taken from another version. Which ones cannot be told."""
        if len(self.seals) != 1 or self.lost_rows:
            return False
        return Seal.of("", "", self.rows).rows != self.seals[0].rows


class _Line(msgspec.Struct, gc=False):
    id: str
    recorded: Stamp
    seconds: float = 0
    error: str | None = None


class _Version(msgspec.Struct):
    format: int


class _AnyVersion(msgspec.Struct):
    recorded: _Version


_LINE = msgspec.json.Decoder(_Line)
_ANY_VERSION = msgspec.json.Decoder(_AnyVersion)


def read_recording(file: File) -> Stored:
    stored = Stored(is_recording=isinstance(file, RecordingFolder))
    for place, line in _lines(file):
        if row := sound_row(line):
            stored.rows.append(row)
            stored.is_recording = True
            continue
        stored.damaged.append(f"line {place:,}" if isinstance(place, int) else place)
        if b'"recorded"' in line and (found := _decoded(_ANY_VERSION, line)):
            stored.is_recording = True
            if found.recorded.format > FORMAT_VERSION:
                raise InputError(
                    f"{file.label}: has the recording format {found.recorded.format}, which is "
                    "newer than this evalsmith. Upgrade evalsmith."
                )
    companion = file.companion()
    stored.seals = [seal for name in companion if (seal := Seal.named(name))]
    stored.source_list = companion.get(SOURCE_LIST, b"")
    return stored


def sound_row(line: bytes) -> Row | None:
    start, check = line[:-_CHECK_BYTES], line[-_CHECK_BYTES:]
    found = _decoded(_LINE, line) if check == _CHECK % short_hash(start).encode() else None
    if found is None or found.recorded.format > FORMAT_VERSION:
        return None
    return Row(found.id, found.recorded, found.error is not None, found.seconds, line)


def _lines(file: File) -> Iterator[tuple[int | str, bytes]]:
    """Each row, with the number of its line or the name of its file."""
    if isinstance(file, RecordingFolder):
        for name, lines in file.read_rows().items():
            for line in lines or [b""]:
                yield name, line
        return
    with open_bytes(file) as (stream, _):
        for number, raw in enumerate(stream, 1):
            if line := raw.removeprefix(codecs.BOM_UTF8).strip():
                yield number, line


def _decoded(decoder: msgspec.json.Decoder[Any], line: bytes) -> Any:
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError):
        return None


def answers_in(file: File) -> Iterator[bytes]:
    """The lines of any file, without what differs between two recordings of the same answers."""
    return (_answer(line) for _, line in _lines(file))


def _answer(line: bytes) -> bytes:
    stamp = line.rfind(_STAMP_KEY + b'{"format":')
    return line if stamp < 0 else line[: line.rfind(_SECONDS_KEY, 0, stamp)]


def _starts_with(source: Source, mark: bytes) -> bool:
    """Whether the first row holds `mark`. That saves reading a file which is no recording."""
    if not isinstance(source, File) or source.suffix not in (".jsonl", ".ndjson"):
        return False
    return not source.is_folder() and mark in next(_lines(source), (0, b""))[1]


def is_checksummed(source: Source) -> bool:
    """Whether it is a sealed recording, with no row damaged or lost."""
    if not (isinstance(source, File) and _starts_with(source, _STAMP_KEY)):
        return False
    stored = read_recording(source)
    return bool(stored.seals) and not (stored.damaged or stored.lost_rows)


def sample_ids(source: Source) -> dict[str, str]:
    """A hash for each case that was recorded with `replay`.

    It is equal in two files only if the trials used the very same replies, to the same effect.
    """
    if not (isinstance(source, File) and _starts_with(source, _STAMP_KEY)):
        return {}
    lines = [line for _, line in _lines(source)]
    if not any(b'"sample":"' in line[-2 * _CHECK_BYTES - 9 :] for line in lines):
        return {}
    return {
        case_id: short_hash(b"".join(_answer(r.line) + str(r.stamp.sample).encode() for r in rows))
        for case_id, rows in by_case(filter(None, map(sound_row, lines))).items()
        if all(row.stamp.sample for row in rows)
    }


def by_case(rows: Iterable[Row]) -> dict[str, list[Row]]:
    cases = defaultdict(list)
    for row in rows:
        cases[row.id].append(row)
    return cases
