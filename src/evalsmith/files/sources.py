"""Where data comes from: a file, perhaps confined to a root, or a value passed in."""

import codecs
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from io import BufferedReader, BytesIO, FileIO
from pathlib import Path
from typing import Annotated, Any, Literal, TypeGuard, cast

from pydantic import BeforeValidator, Field, field_validator

from evalsmith import limits
from evalsmith.base import Input, parse
from evalsmith.errors import InputError
from evalsmith.text import quote, suggest

OrderBy = Literal["score", "distance", "position"]
Columns = dict[str, str] | list[str]

# A recording has a companion folder: NAME.jsonl.evalsmith beside a file, or NAME/.evalsmith.
COMPANION = ".evalsmith"
SOURCE_LIST = "sources"


class DataFile(Input):
    """A path, with what settles how to read it when its content does not."""

    path: str = Field(min_length=1, description="The file's path.")
    format: str | None = Field(None, description="The file's format, if it cannot be told.")
    columns: Columns | None = Field(
        None,
        description="Each role's column name, as in {query: topic}; or, for a file without a "
        "header, the roles in order, as in [query, doc, rank].",
    )
    order_by: OrderBy | None = Field(None, description="For a run: what ranks its hits.")

    @field_validator("path", mode="before")
    @classmethod
    def _as_text(cls, path: object) -> object:
        return os.fspath(path) if isinstance(path, os.PathLike) else path


def _as_data_file(value: object) -> object:
    if isinstance(value, str | os.PathLike):
        return {"path": value}
    if isinstance(value, dict | DataFile):
        return value
    raise ValueError(f"should be a path or {{path, format, columns}}, not {quote(value)}.")


# How a suite or an MCP call names a file.
FileReference = Annotated[
    DataFile, BeforeValidator(_as_data_file, json_schema_input_type=str | DataFile)
]
FileReferences = Annotated[
    list[FileReference],
    Field(min_length=1),
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value],
        json_schema_input_type=str | DataFile | list[FileReference],
    ),
]


@dataclass(frozen=True)
class Inline:
    """Data that was passed in. `label` names the argument in messages."""

    value: Any
    label: str
    columns: Columns | None = field(default=None, hash=False)
    order_by: OrderBy | None = None


class _WrappedData(Input):
    """Data that was passed in with the options that a file's reference would have."""

    data: Any
    columns: Columns | None = None
    order_by: OrderBy | None = None


@dataclass(frozen=True)
class File:
    """A file or folder that may be read. `label` is its path as the user would know it."""

    path: Path
    label: str
    root: Path | None = None
    format: str | None = None
    columns: Columns | None = field(default=None, hash=False)
    order_by: OrderBy | None = None

    @property
    def suffix(self) -> str:
        """The lower-case ending, looking through `.gz`."""
        return Path(self.label.lower().removesuffix(".gz")).suffix

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def open(self) -> tuple[BufferedReader, int]:
        """The bytes as they are stored, and how many there are. Raises OSError."""
        status = self.path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{self.label}: is a folder. Name a file.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{self.label}: is not a regular file. Save the data to one first.")
        return self.path.open("rb"), status.st_size

    def check_format(self, known: Collection[str]) -> None:
        """A format that the user named must be one that the reader knows."""
        if self.format is not None and self.format not in known:
            hint = suggest(self.format, known)
            raise InputError(f"{self.label}: unknown format {quote(self.format)}. {hint}")

    def folder(self) -> "Folder":
        """What this file's own references are relative to."""
        return Folder(self.path.parent, self.root, Path(self.label).parent, {})

    def companion(self) -> dict[str, bytes]:
        """The files in a recording's companion folder, by name."""
        return dict(_files_in(f"{self.path}{COMPANION}", self.label + COMPANION))

    def children(self) -> list["File"]:
        """A folder's entries by name, hidden ones aside, each confined like the folder."""
        inside = Folder(self.path, self.root, Path(self.label))
        try:
            names = sorted(entry.name for entry in self.path.iterdir())
        except OSError as error:
            raise InputError(f"{self.label}: cannot be read ({error.strerror}).") from None
        return [inside.file(name) for name in names if not name.startswith(".")]


@dataclass(frozen=True)
class RecordingFolder(File):
    """A recording with a file for each case. It opens as the JSON Lines of all their rows."""

    read_rows: Callable[[], dict[str, list[bytes]]] = field(kw_only=True, compare=False)
    read_companion: Callable[[], dict[str, bytes]] = field(kw_only=True, compare=False)

    @property
    def suffix(self) -> str:
        return ".jsonl"

    def is_folder(self) -> bool:
        return False

    def companion(self) -> dict[str, bytes]:
        return self.read_companion()

    def open(self) -> tuple[BufferedReader, int]:
        cases = self.read_rows()
        for name in (name for name, rows in cases.items() if not rows):
            raise InputError(f"{self.label}/{name}: is damaged. Run `evalsmith record`.")
        return in_memory(b"\n".join([*(row for rows in cases.values() for row in rows), b""]))


def in_memory(content: bytes) -> tuple[BufferedReader, int]:
    return BufferedReader(cast(Any, BytesIO(content))), len(content)


def rows_by_file(files: Iterable[tuple[str, bytes]], label: str) -> dict[str, list[bytes]]:
    """The compact rows in each file of a recording. A damaged file has none."""
    import msgspec

    split = msgspec.json.Decoder(list[msgspec.Raw]).decode
    rows: dict[str, list[bytes]] = {}
    for name, content in files:
        if content.startswith(b"version https://git-lfs."):
            raise InputError(f"{label}/{name}: is a Git LFS pointer. Run `git lfs pull`.")
        # Any other file is the user's own.
        if name.endswith(".json") and b'"recorded"' in content:
            try:
                compact = msgspec.json.format(content.removeprefix(codecs.BOM_UTF8), indent=-1)
                rows[name] = list(map(bytes, split(compact)))
            except (ValueError, RecursionError):
                rows[name] = []
    return rows


def _files_in(folder: str, label: str) -> Iterator[tuple[str, bytes]]:
    """No link is followed, since it might lead out of the root. A missing folder has no files."""
    if os.path.islink(folder) and folder.endswith(COMPANION):  # noqa: PTH114
        return
    size = 0
    try:
        entries = [entry for entry in os.scandir(folder) if entry.is_file(follow_symlinks=False)]
        for entry in sorted(entries, key=lambda entry: entry.name):
            with FileIO(entry.path) as file:
                size += file.seek(0, os.SEEK_END)
                if size > limits.WHOLE_FILE_BYTES:
                    most = limits.WHOLE_FILE_BYTES // limits.MIB
                    raise InputError(f"{label}: is larger than the limit of {most:,} MiB.")
                file.seek(0)
                yield entry.name, file.readall()
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise InputError(f"{label}: cannot be read ({error.strerror}).") from None


Source = File | Inline


@dataclass(frozen=True)
class Folder:
    """Resolves relative paths. With a `root`, it refuses any that leads outside."""

    path: Path = Path()
    root: Path | None = None
    label: Path = Path()
    # A suite's folder lasts for one run, in which each folder recording is read only once.
    recordings: dict[Path, Any] | None = field(default=None, compare=False, repr=False)

    def file(self, reference: "str | os.PathLike[str] | DataFile") -> File:
        if not isinstance(reference, DataFile):
            reference = DataFile.model_construct(path=os.fspath(reference))
        if "\0" in reference.path:
            raise InputError(f"{quote(reference.path)} is not a path.")
        path, label = self.path / reference.path, str(self.label / reference.path)
        if self.root is not None and not _stays_inside(path, self.root):
            # One message whether or not the target exists, so that it reveals nothing.
            raise InputError(
                f"{label}: is outside the server's root (EVALSMITH_ROOT). "
                "Give a path inside it, or pass the data itself."
            )
        how = reference.format, reference.columns, reference.order_by
        companion = os.path.join(path, COMPANION)  # noqa: PTH118
        if not os.path.lexists(os.path.join(companion, SOURCE_LIST)):  # noqa: PTH118
            return File(path, label, self.root, *how)
        read = cache(lambda: rows_by_file(_files_in(str(path), label), label))
        return RecordingFolder(
            path,
            label,
            self.root,
            *how,
            read_rows=read if self.recordings is None else self.recordings.setdefault(path, read),
            read_companion=lambda: dict(_files_in(companion, f"{label}/{COMPANION}")),
        )

    def source(self, value: object, label: str) -> Source:
        """Every reference is resolved here. What names no file is the data itself."""
        if isinstance(value, File | Inline):
            return value
        if not names_a_file(value):
            return inline(value, label)
        return self.file(parse(FileReference, value, label) if isinstance(value, dict) else value)

    def optional(self, value: object, label: str) -> Source | None:
        return None if value is None else self.source(value, label)


def inline(value: object, label: str) -> Inline:
    """The data itself, which may be wrapped as `{data, columns, orderBy}`."""
    if isinstance(value, dict) and {"data"} < value.keys() <= {"data", *_OPTIONS}:
        wrapped = parse(_WrappedData, value, label)
        return Inline(wrapped.data, label, wrapped.columns, wrapped.order_by)
    return Inline(value, label)


_OPTIONS = {"columns", "orderBy", "order_by"}


def refuse_order(source: Source) -> None:
    """Only a run has an order to settle."""
    if source.order_by:
        raise InputError(f"{source.label}: `orderBy` applies only to a run. Remove it.")


def names_a_file(value: object) -> TypeGuard["str | os.PathLike[str] | DataFile"]:
    """A path, or `{path, format, columns}`. A row or a case may be called "path" too."""
    if isinstance(value, dict) and value.keys() <= {"path", "format", *_OPTIONS}:
        value = value.get("path")
    return isinstance(value, str | os.PathLike | DataFile)


def _stays_inside(path: Path, root: Path) -> bool:
    """Whether `path` ends in the root, and never visits an outside folder on the way back in.

    `../name/../root/file` would otherwise tell whether `name` exists.
    """
    drives = {root.absolute().drive.lower()}
    root, path = Path(os.path.realpath(root)), path.absolute()
    # Windows would contact the host of \\host\share just to resolve it.
    if path.drive.lower() not in drives | {root.drive.lower()}:
        return False
    turns = [Path(*path.parts[:at]) for at, part in enumerate(path.parts) if part == ".."]
    return Path(os.path.realpath(path)).is_relative_to(root) and all(
        turn.is_relative_to(root) or root.is_relative_to(turn)
        for turn in (Path(os.path.realpath(turn)) for turn in turns)
    )
