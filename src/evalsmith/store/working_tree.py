"""The project's files on disk, as git sees them, with hashes that every checkout shares."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha1, sha256
from itertools import chain, islice
from pathlib import Path

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.store.git import GitError, Repository
from evalsmith.store.sources import POINTER

LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\s")

_BLOCK_BYTES, _MOST_HELD_BLOCKS = 1 << 16, 256
# These are no source of the project's, even if nobody has told git so.
_NOT_SOURCE = re.compile(r"(^|/)(node_modules|site-packages|\.?venv|\.\w+_cache)/|\.log$")


def seen_from(inside: str, name: str) -> str:
    """A path from the top of the project, as a path from its folder `inside`."""
    if inside == ".":
        return name
    if name.startswith(f"{inside}/"):
        return name[len(inside) + 1 :]
    return "../" * (inside.count("/") + 1) + name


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
        # Why git could not say what it ignores. Every file was then taken.
        self.git_failure: GitError | None = None

    @cached_property
    def repository(self) -> Repository | None:
        """None outside git, and in a folder that git ignores."""
        repository = Repository.around(self.folder.path)
        has_say = repository and (self._listed_by_git(self.folder.path) or self.git_failure)
        return repository if has_say else None

    @cached_property
    def top(self) -> Path:
        """The top of the project: of its repository, or else the suite's folder."""
        return self.repository.top if self.repository else self.folder.path.resolve()

    @cached_property
    def _inside(self) -> str:
        return self.folder.path.resolve().relative_to(self.top).as_posix()

    def require_git(self) -> None:
        """Without git's word, files that it ignores would look like changes."""
        if self.repository and self.git_failure:
            raise GitError(
                f"the sources of a recording cannot be checked, since {self.git_failure}"
            )

    def name_of(self, path: Path) -> str:
        """`path` is inside the project, and has no links."""
        return seen_from(self._inside, path.relative_to(self.top).as_posix())

    def _list(self, *which: str) -> list[str]:
        assert self.repository
        self.require_git()
        printed = os.fsdecode(self.repository.git("ls-files", "-z", *which))
        return list(dict.fromkeys(printed.split("\0")[:-1]))

    def _regular(self, from_top: list[str]) -> list[str]:
        names = [seen_from(self._inside, name) for name in from_top]
        self._stay_in_root(names)
        return [name for name in names if _is_regular(self._path(name))]

    @cached_property
    def _tracked(self) -> list[str]:
        rows = (row.partition("\t") for row in (self._list("--stage") if self.repository else ()))
        files, pointers = set(), {}
        for about, _, name in rows:
            if about.startswith("100"):
                files.add(name)
            else:
                pointers[seen_from(self._inside, name) + POINTER] = about.split()[1]
        self._hashes |= pointers
        return [*self._regular(sorted(files)), *pointers]

    def tracked(self) -> list[str]:
        return self._tracked

    def untracked(self) -> list[str]:
        """Those that git does not ignore either."""
        if self.repository:
            names = self._list("--others", "--exclude-standard")
        else:
            names = list(_walk(self.top, _NOT_SOURCE))
        return self._regular([n for n in names if not _NOT_SOURCE.search(n)])

    @cached_property
    def _visible(self) -> tuple[set[str], set[str]]:
        """What git does not ignore, and the folders that hold any of it."""
        names = self._list("--cached", "--others", "--exclude-standard")
        folders = {Path(folder) for folder in set(map(posixpath.dirname, names))}
        above = {each.as_posix() for folder in folders for each in (folder, *folder.parents)}
        return {name.rstrip("/") for name in names}, above

    def is_ignored(self, path: Path) -> bool:
        if self.repository is None:
            return False
        inside, (names, folders) = path.relative_to(self.top), self._visible
        # A submodule is listed as a whole.
        is_listed = not names.isdisjoint(each.as_posix() for each in (inside, *inside.parents))
        return not is_listed and inside.as_posix() not in folders

    def has(self, name: str) -> bool:
        return os.path.isfile(self.folder.file(name).path)  # noqa: PTH113

    def was_tracked(self, name: str) -> bool:
        path = posixpath.normpath(f"{self._inside}/{name}")
        return self.repository is not None and self.repository.has_held("HEAD", path)

    def _stay_in_root(self, names: list[str]) -> None:
        """git may still list a folder's files after it has become a link out of the root."""
        for parent in set(map(posixpath.dirname, names)) - {""} if self.folder.root else ():
            self.folder.file(parent)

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
        self._stay_in_root(names)
        for inner in names:
            if _is_regular(self._path(inner)):
                yield inner
            else:
                yield from self.files_under(inner, (*within, real))

    def _path(self, name: str) -> str:
        """Text, since a `Path` for each of many files would double the time."""
        return name if os.path.isabs(name) else self._start + name  # noqa: PTH117

    def _unignored(self, path: Path) -> list[str]:
        """Paths from `path`."""
        listed = self._listed_by_git(path)
        if listed or (listed is not None and self.repository):
            return listed
        return list(_walk(path)) if path.is_dir() else [""]

    def _listed_by_git(self, path: Path) -> list[str] | None:
        """None outside a repository, and where git is missing, as in many containers."""
        if not (repository := Repository.around(path)):
            return None
        inside = path.resolve().relative_to(repository.top).as_posix()
        command = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--")
        try:
            printed = repository.git(*command, f":(literal){inside}")
        except GitError as error:
            self.git_failure = error
            return None
        skipped = 0 if inside == "." else len(inside) + 1
        # A file with a merge conflict is listed once for each side.
        return list(dict.fromkeys(name[skipped:] for name in os.fsdecode(printed).split("\0")[:-1]))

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


def _is_regular(path: str) -> bool:
    """git also lists a file that was deleted."""
    with suppress(OSError):
        return stat.S_ISREG(os.lstat(path).st_mode)
    return False


def _walk(folder: Path, skipped: re.Pattern[str] | None = None) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            n for n in folders if n != ".git" and not (skipped and skipped.match(f"{n}/"))
        ]
        inside = Path(parent).relative_to(folder).as_posix()
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for name in (*files, *links):
            if name != ".git":
                yield name if inside == "." else f"{inside}/{name}"
