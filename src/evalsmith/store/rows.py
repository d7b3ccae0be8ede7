"""The format of a recording: one trial a line, each with a stamp that the readers ignore.

A stamp says what its trial was made from and ends in a checksum of the line. So each row vouches
for itself, and one that was cut, edited or merged in from another version is found.
"""

import codecs
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from evalsmith.errors import InputError
from evalsmith.files.reading import open_bytes
from evalsmith.files.sources import File

FORMAT_VERSION = 1

_HASH_DIGITS = 12
_STAMP_KEY = b',"recorded":'
_CHECK = b',"check":"%s"}}'
_CHECK_BYTES = len(_CHECK % b"") + _HASH_DIGITS


def short_hash(data: bytes) -> str:
    return sha256(data).hexdigest()[:_HASH_DIGITS]


_as_json = json.JSONEncoder(separators=(",", ":")).encode


def hash_value(value: object) -> str:
    """The hash of a JSON value. A checkout may have changed the line ends inside its texts."""
    return short_hash(_as_json(value).replace("\\r\\n", "\\n").encode())


class Stamp(msgspec.Struct, omit_defaults=True, gc=False):
    """The hashes of what a trial was made from."""

    format: int
    trial: int
    input: str
    target: str
    sources: str | None = None
    # Without `sources`, this ties together the rows that were written at one time.
    batch: str | None = None
    # On the first row: the hashes behind `sources`, by which a change can be named.
    files: dict[str, str] | None = None


class Row(NamedTuple):
    """`body` is the row's JSON without its stamp and its closing brace."""

    id: str
    stamp: Stamp
    failed: bool
    body: bytes

    @classmethod
    def of(cls, fields: Mapping[str, Any], stamp: Stamp) -> "Row":
        """`fields` start with the id and end with the seconds."""
        return cls(fields["id"], stamp, "error" in fields, msgspec.json.encode(fields)[:-1])

    def line(self) -> bytes:
        start = self.body + _STAMP_KEY + msgspec.json.encode(self.stamp)[:-1]
        return start + _CHECK % short_hash(start).encode() + b"\n"


class _Line(msgspec.Struct, gc=False):
    id: str
    recorded: Stamp
    error: str | None = None


class _Version(msgspec.Struct):
    format: int


class _AnyVersion(msgspec.Struct):
    recorded: _Version


_LINE = msgspec.json.Decoder(_Line)
_ANY_VERSION = msgspec.json.Decoder(_AnyVersion)


@dataclass
class Contents:
    """A recording's sound rows, and the numbers of its other lines."""

    rows: list[Row] = field(default_factory=list)
    damaged: list[int] = field(default_factory=list)
    has_stamps: bool = False


def read_recording(file: File, *, bodies: bool = False) -> Contents:
    with open_bytes(file) as (stream, _):
        return read_lines(stream, file.label, bodies=bodies)


def read_lines(lines: Iterable[bytes], label: str, *, bodies: bool) -> Contents:
    contents = Contents()
    for number, line in _filled(lines):
        start, check = line[:-_CHECK_BYTES], line[-_CHECK_BYTES:]
        is_sound = check == _CHECK % short_hash(start).encode()
        found = _decoded(_LINE, line) if is_sound else None
        if found and found.recorded.format == FORMAT_VERSION:
            body = line[: line.rindex(_STAMP_KEY + b"{")] if bodies else b""
            contents.rows.append(Row(found.id, found.recorded, found.error is not None, body))
            contents.has_stamps = True
            continue
        contents.damaged.append(number)
        if b'"recorded"' in line and (found := _decoded(_ANY_VERSION, line)):
            contents.has_stamps = True
            if found.recorded.format > FORMAT_VERSION:
                raise InputError(
                    f"{label}:{number}: has the recording format {found.recorded.format}, which "
                    "is newer than this evalsmith. Upgrade evalsmith."
                )
    return contents


def _filled(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    for number, raw in enumerate(lines, 1):
        if line := raw.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def _decoded(decoder: msgspec.json.Decoder[Any], line: bytes) -> Any:
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError):
        return None


def answers_in(file: File) -> Iterator[bytes]:
    """The lines of any file, without what differs between two recordings of the same answers."""
    with open_bytes(file) as (stream, _):
        for _, line in _filled(stream):
            stamp = line.rfind(_STAMP_KEY + b'{"format":')
            yield line if stamp < 0 else line[: line.rfind(b',"seconds":', 0, stamp)]
