"""Where data comes from: a file, perhaps confined to a root, or a value passed in."""

import os
import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from typing import Annotated, Any, Literal, TypeGuard

from pydantic import BeforeValidator, Field, field_validator

from evalsmith.base import Input, parse
from evalsmith.errors import InputError
from evalsmith.text import quote, suggest

OrderBy = Literal["score", "distance", "position"]
Columns = dict[str, str] | list[str]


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
        return Folder(self.path.parent, self.root, Path(self.label).parent)

    def children(self) -> list["File"]:
        """A folder's entries by name, hidden ones aside, each confined like the folder."""
        inside = Folder(self.path, self.root, Path(self.label))
        try:
            names = sorted(entry.name for entry in self.path.iterdir())
        except OSError as error:
            raise InputError(f"{self.label}: cannot be read ({error.strerror}).") from None
        return [inside.file(name) for name in names if not name.startswith(".")]


Source = File | Inline


@dataclass(frozen=True)
class Folder:
    """Resolves relative paths. With a `root`, it refuses any that leads outside."""

    path: Path = Path()
    root: Path | None = None
    label: Path = Path()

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
        return File(path, label, self.root, reference.format, reference.columns, reference.order_by)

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
