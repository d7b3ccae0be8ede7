"""Bytes and text from a file, plain or gzipped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.foreign import PARQUET, SIGNATURE_BYTES, refuse_foreign
from evalsmith.files.sources import File
from evalsmith.text import clip

try:
    from isal.igzip import BadGzipFile, GzipFile
    from isal.isal_zlib import error as ZlibError
except ImportError:  # It has no build for Windows on Arm.
    from gzip import BadGzipFile, GzipFile
    from zlib import error as ZlibError

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_bytes(file: File) -> Iterator[tuple[BufferedIOBase, Callable[[], tuple[int, int]]]]:
    """The decompressed stream, and a function that gives (bytes consumed, size) on disk."""
    try:
        raw, size = file.open()
        with raw:
            stream = GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            refuse_foreign(stream.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES], file.label, file.suffix)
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
