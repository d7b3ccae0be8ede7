"""Bytes, text and blocks of lines from a file, plain or gzipped."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase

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

_EXPORT = "Export the data as CSV or JSON Lines."
_UNPACK = "Unpack it first; only gzip is read as it is."
_WORKBOOK = "Save the sheet as CSV (UTF-8)."
_AS_TEXT = "Save its content as plain text."

# Office files are zip archives, and only the name says which kind.
_ZIP = b"PK\x03\x04", b"PK\x05\x06"
_ZIPPED = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb"), ("an Excel workbook", _WORKBOOK)),
    **dict.fromkeys((".ods", ".numbers"), ("a spreadsheet", _WORKBOOK)),
    **dict.fromkeys((".docx", ".odt", ".pptx"), ("an office document", _AS_TEXT)),
}
_SIGNATURES = {
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb"BZh[1-9]1AY&SY": ("compressed with bzip2", _UNPACK),
    rb"\xfd7zXZ\x00": ("compressed with xz", _UNPACK),
    rb"\x04\x22\x4d\x18": ("compressed with LZ4", _UNPACK),
    rb"\x1f\x8b": ("gzipped twice", "Unpack it once."),
    rb"7z\xbc\xaf\x27\x1c": ("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a\x07": ("a RAR archive", _UNPACK),
    rb"(?s:.{257})ustar(\x00|  \x00)": ("a tar archive", "Unpack it, and name the file inside."),
    rb"\xd0\xcf\x11\xe0": ("an old or encrypted Office file, such as .xls", _WORKBOOK),
    rb"%PDF-\d": ("a PDF", _AS_TEXT),
    rb"SQLite format 3\x00": ("an SQLite database", _EXPORT),
    rb"ARROW1\x00": ("an Arrow or Feather file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", _EXPORT),
    rb"\x89HDF": ("an HDF5 file", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"version https://git-lfs\.": ("a Git LFS pointer, not the data", "Run `git lfs pull`."),
}
PARQUET = b"PAR1\x15"

BLOCK_BYTES = 4 * limits.MIB


@contextmanager
def open_bytes(file: File) -> Iterator[tuple[BufferedIOBase, Callable[[], tuple[int, int]]]]:
    """The decompressed stream, and a function that gives (bytes consumed, size) on disk."""
    try:
        raw, size = file.open()
        with raw:
            stream = GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            _refuse_binary(
                stream.peek(_SIGNATURE_BYTES)[:_SIGNATURE_BYTES], file.label, file.suffix
            )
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


def _refuse_binary(start: bytes, label: str, suffix: str) -> None:
    """`start` is the first bytes of the file, after gunzipping."""
    if start.startswith(_ZIP):
        unnamed = ("a zip archive or an Office file", "Unpack it, or save its sheet as CSV.")
        found = ("a zip archive", _UNPACK) if suffix == ".zip" else _ZIPPED.get(suffix, unnamed)
    elif matching := [kind for sign, kind in _SIGNATURES.items() if re.match(sign, start)]:
        found = matching[0]
    else:
        return
    raise InputError(f"{label}: is {found[0]}. {found[1]}")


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
