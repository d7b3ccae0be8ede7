"""The hash of a recording's `sources`. It is the same on every checkout."""

import os
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from hashlib import sha1, sha256
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Protocol

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.store.git import GitError, Repository
from evalsmith.store.rows import short_hash
from evalsmith.text import canonical, quote

JOURNAL_SUFFIX = ".evalsmith-partial"
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\s")

# No one means these, whether or not git has been told so yet.
_LITTER = ("/.DS_Store", JOURNAL_SUFFIX)
_BLOCK_BYTES, _MOST_HELD_BLOCKS = 1 << 16, 256
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_WILDCARD = re.compile(r"(\*\*/|\*\*|\*|\?)")
# A recording lists this many hashes for each of its sources. Past that, it lists folders.
_MOST_LISTED = 200


class Tree(Protocol):
    """Files by their POSIX paths from the suite's folder."""

    def files_under(self, name: str) -> Iterable[str]: ...

    def hashes(self, names: list[str]) -> Iterable[str]: ...


class SourceHashes(NamedTuple):
    """`parts` has the hash of each file or, where there are many, of each folder."""

    whole: str
    parts: dict[str, str]


def hash_sources(sources: list[str], tree: Tree, suite_files: Collection[str]) -> SourceHashes:
    """A folder or a glob leaves out `suite_files`: the suite, its cases and its recordings."""
    every: dict[str, str] = {}
    parts: dict[str, str] = {}
    for source in sources:
        names = _files_of(posix_name(source), tree, suite_files)
        if not names:
            raise InputError(
                f"record.sources: {quote(source)} matches no file, apart from any that git "
                "ignores. Paths are relative to the suite file."
            )
        hashes = dict(zip(map(canonical, names), tree.hashes(names), strict=True))
        every |= hashes
        parts |= _listed(hashes)
    return SourceHashes(_joint_hash(every), dict(sorted(parts.items())))


def posix_name(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _files_of(source: str, tree: Tree, suite_files: Collection[str]) -> list[str]:
    pieces = _WILDCARD.split(source)
    start = source if len(pieces) == 1 else posixpath.dirname(pieces[0]) or "."
    pattern = re.compile("".join(_WILDCARDS.get(p) or re.escape(p) for p in pieces) + "(/|$)")
    folders = tuple(f"{name}/" for name in suite_files)
    return [
        name
        for name in tree.files_under(start)
        if name == source
        or (
            (len(pieces) == 1 or pattern.match(name))
            and not (name in suite_files or name.startswith(folders) or _is_litter(f"/{name}"))
        )
    ]


def _is_litter(path: str) -> bool:
    return path.endswith(_LITTER) or "/__pycache__/" in path


def _joint_hash(hashes: Mapping[str, str]) -> str:
    listing = "".join(f"{name}\0{hashes[name]}\0" for name in sorted(hashes))
    return short_hash(listing.encode(errors="surrogateescape"))


def _listed(hashes: Mapping[str, str]) -> dict[str, str]:
    """The finest grouping that is short enough: files, or folders at some depth."""
    steps = {name: name.split("/") for name in hashes}
    for depth in range(max(map(len, steps.values())), -1, -1):
        groups = defaultdict[str, dict[str, str]](dict)
        for name, path in steps.items():
            folder = "/".join(path[:depth] or ".") + "/"
            groups[name if len(path) <= depth else folder][name] = hashes[name]
            if len(groups) > _MOST_LISTED:
                break
        else:
            break
    # A file's name need not be UTF-8, but a recording must be.
    return {name.encode(errors="replace").decode(): _joint_hash(g) for name, g in groups.items()}


def hash_content(blocks: Iterator[bytes]) -> str:
    """Text is hashed with Unix line ends, and a Git LFS pointer as the file that it stands for."""
    first = next(blocks, b"")
    if pointer := LFS_POINTER.match(first, 0, 1024):
        return pointer[1].decode()
    # This is git's own test for a binary file.
    is_text = b"\0" not in first[:8000]
    digest, held = sha256(), b""
    for block in chain([first], blocks):
        if is_text and (held or b"\r" in block):
            block = (held + block).replace(b"\r\n", b"\n")
            block, held = (block[:-1], b"\r") if block.endswith(b"\r") else (block, b"")
        digest.update(block)
    digest.update(held)
    return digest.hexdigest()


class WorkingTree:
    """The files on disk that git does not ignore. Links and submodules are followed."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._start = os.path.join(folder.path, "")  # noqa: PTH118
        self._hashes: dict[str, str] = {}
        # By git's id of the same bytes, so that a commit's unchanged files need not be read.
        self.by_object_id: dict[str, str] = {}

    def files_under(self, name: str, within: tuple[Path, ...] = ()) -> Iterator[str]:
        """`within` are the folders whose links led here."""
        path = self.folder.file(name).path
        if not path.is_dir():
            if path.is_file() and (within or self._unignored(path)):
                yield name
            return
        real = path.resolve()
        if any(folder.is_relative_to(real) for folder in within):
            return
        prefix = "" if name == "." else f"{name}/"
        names = [prefix + inner.rstrip("/") for inner in self._unignored(real)]
        # git may still list a folder's files after it has become a link out of the root.
        for parent in set(map(posixpath.dirname, names)) - {""} if self.folder.root else ():
            self.folder.file(parent)
        for inner in names:
            # git also lists a file that was deleted.
            with suppress(FileNotFoundError, NotADirectoryError):
                if stat.S_ISREG(os.lstat(self._path(inner)).st_mode):
                    yield inner
                else:
                    yield from self.files_under(inner, (*within, real))

    def _path(self, name: str) -> str:
        """Text, since a `Path` for each of many files would double the time."""
        return name if os.path.isabs(name) else self._start + name  # noqa: PTH117

    def _unignored(self, path: Path) -> list[str]:
        """Paths from `path`. If git lists not even the suite's folder, it has no say here."""
        listed = _listed_by_git(path)
        if listed or (listed is not None and _listed_by_git(self.folder.path)):
            return listed
        return list(_walk(path)) if path.is_dir() else [""]

    def hashes(self, names: list[str]) -> Iterator[str]:
        for done, name in enumerate(names):
            if done % 1000 == 999:
                progress.report("Hashing sources", done, len(names))
            if name not in self._hashes:
                self._hashes[name] = self._hash(name)
            yield self._hashes[name]

    def _hash(self, name: str) -> str:
        try:
            with open(self._path(name), "rb", buffering=0) as file:  # noqa: PTH123
                blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
                first = list(islice(blocks, _MOST_HELD_BLOCKS))
                digest = hash_content(chain(first, blocks))
        except OSError as error:
            label = self.folder.label / name
            raise InputError(f"{label}: cannot be read ({error.strerror}).") from None
        if len(first) < _MOST_HELD_BLOCKS:
            blob = b"".join([b"blob %d\0" % sum(map(len, first)), *first])
            self.by_object_id[sha1(blob, usedforsecurity=False).hexdigest()] = digest
        return digest


def _listed_by_git(path: Path) -> list[str] | None:
    """None outside a repository, and where git is missing, as in many containers."""
    if not (repository := Repository.around(path)):
        return None
    inside = path.resolve().relative_to(repository.top).as_posix()
    command = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--")
    try:
        printed = repository.git(*command, f":(literal){inside}")
    except GitError:
        return None
    skipped = 0 if inside == "." else len(inside) + 1
    # A file with a merge conflict is listed once for each side.
    return list(dict.fromkeys(name[skipped:] for name in os.fsdecode(printed).split("\0")[:-1]))


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        inside = Path(parent).relative_to(folder).as_posix()
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for name in (*files, *links):
            if name != ".git":
                yield name if inside == "." else f"{inside}/{name}"
