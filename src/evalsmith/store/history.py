"""The files of an earlier commit, read into memory. Nothing is written, so nothing is left."""

import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from io import BufferedReader, BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.sources import (
    COMPANION,
    SOURCE_LIST,
    DataFile,
    File,
    Folder,
    RecordingFolder,
    in_memory,
    rows_by_file,
)
from evalsmith.store.git import GitError, Repository
from evalsmith.store.sources import POINTER
from evalsmith.store.working_tree import LFS_POINTER, hash_content, seen_from
from evalsmith.text import quote

_FOLDER, _LINK, _SUBMODULE = "040000", "120000", "160000"
_MOST_LINKS = 40
_BLOBS_AT_ONCE = 2000


class Base(NamedTuple):
    """The commit that baselines come from, and the revision that led to it."""

    repository: Repository
    revision: str
    commit: str


def repository_of(folder: Folder, revision: str) -> Repository:
    # Whoever can write in the server's root must not be able to steer its requests.
    repository = Repository.around(folder.path, may_fetch=folder.root is None)
    if repository is None:
        raise InputError(f"against {quote(revision)}: the suite is not in a git repository.")
    return repository


def find_base(repository: Repository, revision: str) -> Base:
    """The merge base of `revision` and HEAD."""
    start = f"against {quote(revision)}:"
    commit, head = repository.commit(revision), repository.commit("HEAD")
    if commit is None:
        others = (f"origin/{revision}", revision.removeprefix("origin/"), "origin/main", "main")
        names = (*others, "origin/master", "master")
        known = next((name for name in names if name and repository.commit(name)), None)
        advice = f"Did you mean {quote(known)}?" if known else "Fetch it, or correct the name."
        raise InputError(f"{start} git knows no such revision. {advice}")
    if base := head and repository.merge_base(commit, head):
        return Base(repository, revision, base)
    if repository.shallow_ends():
        raise InputError(
            f"{start} the clone is too shallow for a merge base. Run `git fetch --unshallow`."
        )
    raise InputError(f"{start} it shares no history with HEAD.")


@dataclass(frozen=True)
class CommittedFile(File):
    """A file has `content`, and a folder has `entries`. `path` names nothing on disk."""

    content: bytes | None = field(default=None, repr=False, compare=False)
    entries: tuple[File, ...] = field(default=(), repr=False, compare=False)
    read_companion: Callable[[], dict[str, bytes]] = field(default=dict, compare=False)

    def companion(self) -> dict[str, bytes]:
        return self.read_companion()

    def is_folder(self) -> bool:
        return self.content is None

    def open(self) -> tuple[BufferedReader, int]:
        if self.content is None:
            raise InputError(f"{self.label}: is a folder. Name a file.")
        return in_memory(self.content)

    def children(self) -> list[File]:
        return list(self.entries)


class AbsentError(InputError):
    """The commit does not hold a file."""


class _Entry(NamedTuple):
    mode: str
    object_id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Commit:
    """Paths start at the top of the repository. With a `root`, none outside it is read."""

    def __init__(self, base: Base, root: Path | None) -> None:
        self.base, self.repository = base, base.repository
        self.root = None if root is None else Path(os.path.realpath(root))
        self._listings: dict[str, dict[str, _Entry]] = {}
        self._blobs: dict[str, bytes] = {}
        self._recordings: dict[PurePosixPath, Callable[[], dict[str, list[bytes]]]] = {}

    def may_read(self, path: PurePosixPath) -> bool:
        return self.root is None or (self.repository.top / path).is_relative_to(self.root)

    def find(self, path: PurePosixPath) -> tuple[PurePosixPath, _Entry] | None:
        """Where `path` leads, through `..` and links, and what is there."""
        trail = [(PurePosixPath(), _Entry(_FOLDER, self.base.commit))]
        steps, links = list(path.parts), 0
        while steps:
            step, (place, folder) = steps.pop(0), trail[-1]
            if step == "/" or folder.mode != _FOLDER or links > _MOST_LINKS:
                return None
            if step == "..":
                if len(trail) == 1:
                    return None
                trail.pop()
                continue
            on_disk = self.repository.top / place / step
            is_on_the_way = self.root is not None and self.root.is_relative_to(on_disk)
            may_look = is_on_the_way or self.may_read(place / step)
            if not (entry := may_look and self.listing(folder).get(step)):
                return None
            if entry.mode == _LINK:
                steps[:0], links = PurePosixPath(os.fsdecode(self.blob(entry))).parts, links + 1
            else:
                trail.append((place / step, entry))
        return trail[-1] if self.may_read(trail[-1][0]) else None

    def listing(self, folder: _Entry) -> dict[str, _Entry]:
        if folder.object_id not in self._listings:
            self._listings[folder.object_id] = self.list_tree(folder)
        return self._listings[folder.object_id]

    def list_tree(self, folder: _Entry, *options: str) -> dict[str, _Entry]:
        printed = os.fsdecode(self.repository.git("ls-tree", "-z", *options, folder.object_id))
        rows = (row.partition("\t") for row in printed.split("\0")[:-1])
        return {name: _Entry(about[:6], about.rpartition(" ")[2]) for about, _, name in rows}

    def blob(self, entry: _Entry) -> bytes:
        self.load([entry])
        return self._blobs[entry.object_id]

    def load(self, entries: list[_Entry]) -> None:
        wanted = [entry for entry in entries if entry.object_id not in self._blobs]
        ids = (entry.object_id for entry in wanted)
        self._blobs.update(zip(ids, self.contents(wanted), strict=True))

    def contents(self, entries: list[_Entry]) -> Iterator[bytes]:
        """`cat-file` applies no filter, so it runs no program that the attributes name."""
        for start in range(0, len(entries), _BLOBS_AT_ONCE):
            batch = entries[start : start + _BLOBS_AT_ONCE]
            asked = "".join(f"{entry.object_id}\n" for entry in batch).encode()
            printed = BytesIO(self.repository.git("cat-file", "--batch", "--buffer", given=asked))
            for _ in batch:
                size = printed.readline().split()[-1]
                if not size.isdigit():
                    raise GitError(f"this clone lacks files of {self.base.commit}. Fetch them.")
                yield printed.read(int(size))
                printed.read(1)

    def file(self, path: PurePosixPath, label: str, reference: DataFile, depth: int = 0) -> File:
        found = self.find(path)
        if found is None or found[1].mode == _SUBMODULE:
            raise AbsentError(f"{label} is not in that commit. Commit it there first.")
        place, entry = found
        name = self.repository.top / ".git" / self.base.commit / path
        how = reference.format, reference.columns, reference.order_by
        if entry.mode != _FOLDER:
            content = self._resolved(self.blob(entry), label)
            companion = partial(self._files_in, path.with_name(path.name + COMPANION), label)
            return CommittedFile(name, label, None, *how, content, (), companion)
        if self.find(place / COMPANION / SOURCE_LIST):
            read = cache(lambda: rows_by_file(self._files_in(place, label).items(), label))
            return RecordingFolder(
                name,
                label,
                None,
                *how,
                read_rows=self._recordings.setdefault(place, read),
                read_companion=partial(self._files_in, place / COMPANION, label),
            )
        # A folder of traces has a folder for each case, and no deeper one is read.
        inside = self.list_tree(entry, "-r") if depth == 0 else {}
        self.load([each for each in inside.values() if each.mode != _SUBMODULE])
        names = sorted(n for n in self.listing(entry) if depth < 2 and not n.startswith("."))
        plain = DataFile(path=".")
        entries = tuple(self.file(place / n, f"{label}/{n}", plain, depth + 1) for n in names)
        return CommittedFile(name, label, None, *how, None, entries)

    def _files_in(self, path: PurePosixPath, label: str) -> dict[str, bytes]:
        found = self.find(path)
        listing = self.listing(found[1]) if found and found[1].mode == _FOLDER else {}
        files = {name: entry for name, entry in sorted(listing.items()) if entry.is_file}
        self.load(list(files.values()))
        return {name: self._resolved(self._blobs[e.object_id], label) for name, e in files.items()}

    def _resolved(self, content: bytes, label: str) -> bytes:
        """What a Git LFS pointer stands for is taken from the local store, without a program."""
        if not (pointer := LFS_POINTER.match(content, 0, 1024)):
            return content
        name = pointer[1].decode()
        store = self.repository.top / self.repository.line("rev-parse", "--git-common-dir")
        stored = store / "lfs" / "objects" / name[:2] / name[2:4] / name
        if stored.is_file() and stored.stat().st_size <= limits.WHOLE_FILE_BYTES:
            from hashlib import sha256

            if sha256(content := stored.read_bytes()).hexdigest() == name:
                return content
        raise InputError(
            f"{label}: is kept in Git LFS, and has not been fetched. Run `git lfs fetch origin "
            f"{self.base.commit}`. In a workflow, check out with `lfs: true` and `fetch-depth: 0`, "
            "and add the step `git lfs fetch --all origin`."
        )


@dataclass(frozen=True)
class CommittedFolder(Folder):
    """A folder as it was in `commit`. It also lists and hashes the sources there."""

    commit: Commit = field(kw_only=True)
    known_hashes: Mapping[str, str] = field(kw_only=True)
    _entries: dict[str, _Entry] = field(default_factory=dict, kw_only=True)

    def _place(self, name: str) -> PurePosixPath:
        path = Path(name)
        if path.is_absolute() and path.is_relative_to(self.commit.repository.top):
            return PurePosixPath(path.relative_to(self.commit.repository.top).as_posix())
        return PurePosixPath((self.path / path).as_posix())

    def file(self, reference: "str | os.PathLike[str] | DataFile") -> File:
        if not isinstance(reference, DataFile):
            reference = DataFile(path=os.fspath(reference))
        label = f"{self.commit.base.revision}:{(self.label / reference.path).as_posix()}"
        return self.commit.file(self._place(reference.path), label, reference)

    def files_under(self, name: str) -> list[str]:
        """Raises AbsentError where the commit cannot show what a checkout would hold."""
        if (found := self.commit.find(self._place(name))) is None:
            return []
        entries, prefix = {name: found[1]}, "" if name == "." else f"{name}/"
        if found[1].mode == _FOLDER:
            entries = {prefix + n: e for n, e in self.commit.list_tree(found[1], "-r").items()}
        if any(entry.mode in (_LINK, _SUBMODULE) for entry in entries.values()):
            raise AbsentError(f"{name}: holds a link or a submodule.")
        self._entries.update(entries)
        return list(entries)

    def tracked(self) -> list[str]:
        if (top := self.commit.find(PurePosixPath())) is None:
            raise AbsentError("the project is not all inside the server's root.")
        inside, listing = self.path.as_posix(), self.commit.list_tree(top[1], "-r")
        entries = {
            seen_from(inside, name) + ("" if entry.is_file else POINTER): entry
            for name, entry in listing.items()
        }
        self._entries.update(entries)
        return list(entries)

    def has(self, name: str) -> bool:
        if (found := self.commit.find(self._place(name))) and found[1].is_file:
            self._entries[name] = found[1]
        return name in self._entries

    def was_tracked(self, name: str) -> bool:
        path = posixpath.normpath(self._place(name))
        return self.commit.repository.has_held(self.commit.base.commit, path)

    def hashes(self, names: list[str]) -> Iterator[str]:
        entries = [self._entries[name] for name in names]
        known = {
            **self.known_hashes,
            **{e.object_id: e.object_id for e in entries if not e.is_file},
        }
        contents = self.commit.contents([each for each in entries if each.object_id not in known])
        return (known.get(e.object_id) or hash_content(islice(contents, 1)) for e in entries)
