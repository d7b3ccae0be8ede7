"""Write a recording. Nothing is replaced until all that changes is on the disk."""

import gzip
import os
import re
import shutil
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from evalsmith import limits
from evalsmith.errors import OutputError
from evalsmith.files.sources import COMPANION, SOURCE_LIST, File
from evalsmith.store.recording import Row, Seal, by_case, short_hash
from evalsmith.store.sources import PARTIAL_SUFFIX, SourceList

# This id holds the replies that were used outside any trial.
NO_CASE = ""
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{,59}")
_STAMP = re.compile(rb'(?m)^    "recorded": (\{[^{}]*\})')
# If two branches add a source at the same place in the list, both lines are right.
_ATTRIBUTES = f"{SOURCE_LIST} merge=union\n".encode()


def safe_name(text: str) -> str:
    """A file name that every system accepts, and tells from any other's even by letter case."""
    if _PLAIN_NAME.fullmatch(text):
        return text
    readable = "-".join(re.findall(r"[A-Za-z0-9_]+", text))[:40]
    return f"{readable or 'id'}+{short_hash(text.encode(errors='replace'))}"


def is_one_file(file: File) -> bool:
    return file.path.name.lower().endswith((".jsonl", ".ndjson"))


def _companion(file: File) -> Path:
    return Path(f"{file.path}{COMPANION}") if is_one_file(file) else file.path / COMPANION


def _replies_file(file: File, case_id: str) -> Path:
    return _companion(file) / "replies" / f"{safe_name(case_id)}.json.gz"


def read_replies(file: File, case_id: str) -> dict[str, Any]:
    """The model's replies in each trial of a case, by the trial's number."""
    with suppress(OSError, EOFError, zlib.error, ValueError, RecursionError):
        with gzip.open(_replies_file(file, case_id)) as stream:
            content = stream.read(limits.WHOLE_FILE_BYTES)
        return msgspec.json.decode(content, type=dict[str, Any])
    return {}


def write_recording(
    file: File,
    rows: list[Row],
    target: str,
    sources: SourceList,
    replies: Mapping[str, dict[str, Any]] | None,
) -> None:
    """A case that `replies` lacks keeps its own. With None, no case has any."""
    companion, cases = _companion(file), by_case(rows)
    # The list comes first and the seal last, so that a kill between them leaves it stale.
    files = {companion / SOURCE_LIST: sources.text().encode()}
    files[companion / ".gitattributes"] = _ATTRIBUTES
    if is_one_file(file):
        files[file.path] = b"".join(row.line + b"\n" for row in rows)
    else:
        files |= {file.path / f"{safe_name(i)}.json": _indented(own) for i, own in cases.items()}
    unchanged = () if replies is None else {*cases, NO_CASE} - replies.keys()
    kept = {_replies_file(file, case_id) for case_id in unchanged}
    for case_id, trials in (replies or {}).items():
        path = _replies_file(file, case_id)
        # Another version of zlib may compress the same replies differently.
        if trials and trials == read_replies(file, case_id):
            kept.add(path)
        elif trials:
            files[path] = gzip.compress(msgspec.json.encode(trials), mtime=0)
    files[companion / Seal.of(target, sources.hash, rows).name] = b""
    try:
        old = [*companion.glob("replies/*.json.gz"), *companion.glob("seal-*")]
        cases_files = () if is_one_file(file) else file.path.glob("*.json")
        old[:0] = [
            path for path in cases_files if path not in files and b'"recorded"' in _read(path)
        ]
        _replace(files, file.path.with_name(f".{file.path.name}.new{PARTIAL_SUFFIX}"))
        for path in old:
            if path not in files and path not in kept:
                path.unlink()
    except OSError as error:
        raise OutputError(f"{file.label}: cannot be written ({error.strerror}).") from None


def _indented(rows: list[Row]) -> bytes:
    """The stamp is not for people, so it takes only one line."""
    text = msgspec.json.format(b"[%s]" % b",".join(row.line for row in rows))
    return (
        _STAMP.sub(lambda m: b'    "recorded": ' + msgspec.json.format(m[1], indent=0), text)
        + b"\n"
    )


def _read(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""


def _replace(files: Mapping[Path, bytes], drafts: Path) -> None:
    changed = [path for path, data in files.items() if not path.exists() or _read(path) != data]
    try:
        drafts.mkdir(parents=True, exist_ok=True)
        for number, path in enumerate(changed):
            (drafts / str(number)).write_bytes(files[path])
        for folder in {path.parent for path in changed}:
            folder.mkdir(parents=True, exist_ok=True)
        for number, path in enumerate(changed):
            shutil.move(drafts / str(number), os.path.realpath(path))
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
