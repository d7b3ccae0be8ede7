"""Stored grades: a folder beside the suite, whose files are written once and named by their hashes.

Two branches never write different things under one name, so they merge without a conflict, and a
file that was edited no longer has its name. Never change a hash here without a new format number.
"""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from evalsmith.errors import InputError
from evalsmith.files.reading import read_bytes
from evalsmith.files.sources import File
from evalsmith.files.writing import write_whole
from evalsmith.text import clip, quote, well_formed

FORMAT = 1
FOLDER_SUFFIX = ".grades"
_NAME = re.compile(r"[0-9a-f]{24}\.jsonl\.gz")
_encode = json.JSONEncoder(default=str, skipkeys=True).encode


class Question(NamedTuple):
    """All that a grade depends on, apart from the judge's model or the function's code."""

    # A check's type, or the MODULE:NAME of a function.
    grader: str
    data: dict[str, Any]

    def key(self) -> str:
        return _hash(_encode(self).encode())


class StoredGrade(msgspec.Struct, omit_defaults=True):
    """With neither `met` nor `score`, the grader's reply could not be read."""

    key: str
    met: bool | None = None
    score: float | None = None
    reason: str = ""

    @classmethod
    def of(cls, question: Question, verdict: float | None, reason: str) -> Self:
        """`verdict` is true, false or a score."""
        grade = cls(question.key(), reason=clip(" ".join(well_formed(reason).split()), 300))
        if isinstance(verdict, bool):
            grade.met = verdict
        elif verdict is not None and abs(verdict) < 1e300:
            grade.score = verdict
        elif verdict is not None:
            grade.reason = f"the score is {quote(verdict)}"
        return grade

    @property
    def is_readable(self) -> bool:
        return self.met is not None or self.score is not None


class Grader(msgspec.Struct):
    """A file's first line: who made its grades."""

    grader: str
    model: str | None = None
    # The hash of each of the project's files that a function imported or read.
    sources: dict[str, str] = {}
    format: int = FORMAT


class GradeFile(NamedTuple):
    """`grader` is None if the file is damaged."""

    path: Path
    grader: Grader | None
    grades: list[StoredGrade]


def _hash(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()


def folder_name(suite: File) -> str:
    return suite.path.stem + FOLDER_SUFFIX


def read_grades(folder: File) -> Iterator[GradeFile]:
    for file in folder.children() if folder.is_folder() else ():
        if _NAME.fullmatch(file.path.name):
            yield _read(file)


def _read(file: File) -> GradeFile:
    """What cannot be read counts as damaged, so that `record` can replace it."""
    try:
        content = read_bytes(file)
    except InputError:
        return GradeFile(file.path, None, [])
    first, _, rest = content.partition(b"\n")
    with suppress(ValueError):
        if file.path.name == _name_of(content):
            grader = msgspec.json.decode(first, type=Grader)
            if grader.format > FORMAT:
                raise InputError(f"{file.label}: was written by a later evalsmith. Upgrade it.")
            grades = msgspec.json.Decoder(StoredGrade).decode_lines(rest)
            return GradeFile(file.path, grader, grades)
    return GradeFile(file.path, None, [])


def _name_of(content: bytes) -> str:
    return f"{_hash(content)}.jsonl.gz"


def write_grades(folder: Path, grader: Grader, grades: Iterable[StoredGrade]) -> None:
    """git takes a file that resembles a deleted one for a rename, which conflicts in a merge.

    So each grader has an order of its own, and once compressed no two files look alike.
    """
    first = msgspec.json.encode(grader)
    salt = _hash(first).encode()
    lines = sorted(map(msgspec.json.encode, grades), key=lambda line: _hash(salt + line))
    content = b"\n".join([first, *lines, b""])
    write_whole(folder / _name_of(content), gzip.compress(content, mtime=0))
