"""Bytes, text and blocks of lines from a file, plain or gzipped."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase, BufferedReader, BytesIO

from evalsmith import limits, progress
from evalsmith.errors import InputError
from evalsmith.files.sources import File
from evalsmith.text import clip

try:
    from isal.igzip import BadGzipFile, GzipFile
    from isal.isal_zlib import error as ZlibError
except ImportError:  # It has no build for Windows on Arm.
    from gzip import BadGzipFile, GzipFile
    from zlib import error as ZlibError

_GZIP_MAGIC = b"\x1f\x8b"

# A file that is not text is told by its first bytes, so that a message can name it.
_SIGNATURE_BYTES = 512

_OFFICE = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
_ARCHIVE = rb"\x28\xb5\x2f\xfd|BZh[1-9]1AY|\xfd7zXZ|\x1f\x8b|(?s:.{257})ustar(\x00|  \x00)"
_SIGNATURES = {
    _OFFICE: "a zip archive or an Office file. Unpack it, or save its sheet as CSV (UTF-8)",
    _ARCHIVE: "an archive. Unpack it; only one layer of gzip is read as it is",
    rb"%PDF-\d": "a PDF. Save its content as plain text",
    rb"version https://git-lfs\.": "a Git LFS pointer, not the data. Run `git lfs pull`",
}
PARQUET = b"PAR1\x15"

BLOCK_BYTES = 4 * limits.MIB


@contextmanager
def open_bytes(file: File) -> Iterator[tuple[BufferedIOBase, Callable[[], tuple[int, int]]]]:
    """The decompressed stream, and a function that gives (bytes consumed, size) on disk.

    A workbook's stream is its table, as CSV.
    """
    try:
        raw, size = file.open()
        with raw:
            stream = GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            if file.suffix == ".xlsx" and raw.peek(2)[:2] == b"PK":
                from evalsmith.files.workbook import workbook_as_csv

                table = workbook_as_csv(stream.read(size), file.label)
                stream, size = BufferedReader(BytesIO(table)), len(table)
            _refuse_binary(stream.peek(_SIGNATURE_BYTES)[:_SIGNATURE_BYTES], file.label)
            yield stream, lambda: (raw.tell(), size)
    except FileNotFoundError:
        raise InputError(f"{file.label}: no such file. Check the path.") from None
    except (EOFError, ZlibError, BadGzipFile):
        raise InputError(f"{file.label}: the gzip data is damaged or cut off.") from None
    except OSError as error:
        raise InputError(f"{clip(file.label, 300)}: cannot be read ({error.strerror}).") from None


def read_bytes(file: File, limit: int = limits.WHOLE_FILE_BYTES) -> bytes:
    with open_bytes(file) as (stream, position):
        size = position()[1]
        if isinstance(stream, GzipFile):
            # Measure first, so that a small archive of a huge file is refused in little memory.
            size = stream.seek(limit + 1)
            stream.seek(0)
        if size > limit:
            raise InputError(
                f"{file.label}: is larger than the limit of {limit // limits.MIB:,} MiB "
                "for a file of this kind. Split it, or see docs/limits.md for a streamed format."
            )
        return stream.read(size)


def decode(data: bytes, label: str, first_line: int = 1) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        if data.startswith(PARQUET):
            raise InputError(
                f"{label}: is a Parquet file, which is read only for retrieval. "
                "Export the data as JSON Lines."
            ) from None
        line = first_line + data.count(b"\n", 0, error.start)
        raise InputError(f"{label}:{line}: is not UTF-8 text. Save the file as UTF-8.") from None


def check_text(text: str, label: str) -> str:
    """Refuse what a failed export or a careless copy leaves."""
    if not text or text.isspace():
        raise InputError(f"{label}: the file is empty.")
    if text.startswith("```"):
        raise InputError(f"{label}:1: starts with a Markdown code fence. Remove the fence.")
    return text


def read_text(file: File, limit: int = limits.WHOLE_FILE_BYTES) -> str:
    return check_text(decode(read_bytes(file, limit), file.label), file.label)


def _refuse_binary(start: bytes, label: str) -> None:
    for signature, what in _SIGNATURES.items():
        if re.match(signature, start):
            raise InputError(f"{label}: is {what}.")


@dataclass(frozen=True)
class Block:
    data: bytes
    file: File
    offset: int

    def line_number(self, line_in_block: int) -> int:
        """Reads the file again: counting lines as they stream by would slow every good file."""
        with open_bytes(self.file) as (stream, _):
            sizes = (min(BLOCK_BYTES, left) for left in range(self.offset, 0, -BLOCK_BYTES))
            before = (stream.read(size) for size in sizes)
            return line_in_block + sum(part.count(b"\n") or part.count(b"\r") for part in before)

    def place(self, line_in_block: int) -> str:
        return f"{self.file.label}:{self.line_number(line_in_block)}"

    def text(self) -> str:
        try:
            return self.data.decode()
        except UnicodeDecodeError:
            return decode(self.data, self.file.label, self.line_number(1))


def line_blocks(file: File, skip_lines: int = 0, *, quoted: bool = False) -> Iterator[Block]:
    """With `quoted`, a line break inside double quotes does not end a block."""
    with open_bytes(file) as (stream, position):
        head = stream.read(limits.MIB)
        offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        if skip_lines:
            offset += sum(map(len, head[offset:].splitlines(keepends=True)[:skip_lines]))
        line_end = b"\r" if b"\r" in head and b"\n" not in head else b"\n"
        rest = head[offset:]
        while more := stream.read(BLOCK_BYTES):
            cut = _last_break(rest, more, line_end, quoted)
            if not cut:
                rest += more
                if len(rest) > limits.LINE_BYTES:
                    raise InputError(
                        f"{Block(b'', file, offset).place(1)}: is longer than the limit of "
                        f"{limits.LINE_BYTES // limits.MIB} MiB for a line."
                    )
                continue
            data, rest = b"".join((rest, memoryview(more)[:cut])), more[cut:]
            yield Block(data.replace(line_end, b"\n") if line_end == b"\r" else data, file, offset)
            offset += len(data)
            progress.report(f"Reading {file.label}", *position())
        if rest:
            yield Block(rest.replace(line_end, b"\n"), file, offset)


def _last_break(rest: bytes, more: bytes, line_end: bytes, quoted: bool) -> int:
    """Where in `more` the last whole line ends; 0 if none does."""
    last = cut = more.rfind(line_end) + 1
    if quoted and (b'"' in more or b'"' in rest):
        quotes = rest.count(b'"') + more.count(b'"', 0, cut)
        while cut and quotes % 2:
            cut, later = more.rfind(line_end, 0, cut - 1) + 1, cut
            quotes -= more.count(b'"', cut, later)
    # Quotes that never balance are part of the text, as in 5" disk.
    return cut or last
