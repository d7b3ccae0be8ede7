"""What a recording is made from: its sources, and whatever else the target is seen to read."""

import json
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from evalsmith.errors import OutputError
from evalsmith.files.sources import COMPANION, File
from evalsmith.files.writing import write_whole
from evalsmith.store.recording import hash_value
from evalsmith.store.sources import SourceList, Sources, describe_changes
from evalsmith.store.working_tree import WorkingTree

_NO_SOURCE = re.compile(rf"(^|/)(\.git|node_modules|\.?venv)(/|$)|\{COMPANION}")


class Reads(msgspec.Struct, omit_defaults=True):
    """The hashes of files that the target opened, and the folders that it listed."""

    files: dict[str, str] = {}
    folders: set[str] = set()
    # Those that git ignores are on this machine alone, and so are their hashes.
    ignored: dict[str, str] = {}
    # The files that git does not track yet, in case a command or an endpoint reads them.
    untracked: dict[str, str] = {}

    def update(self, other: "Reads") -> None:
        self.files |= other.files
        self.folders |= other.folders
        self.ignored |= other.ignored
        self.untracked |= other.untracked


class Dependencies:
    """The sources as they are when this is made, before any call."""

    def __init__(self, sources: Sources, tree: WorkingTree, recording: File, target: str) -> None:
        self.sources, self.tree, self.recording, self.target = sources, tree, recording, target
        self.started = time.time_ns()
        before = self._snapshot(())
        tree.require_git()
        untracked = {name: before.hashes.pop(name) for name in before.untracked}
        self.reads, self._unsaved = Reads(), Reads(untracked=untracked)
        self.system = hash_value([target, sorted(before.hashes.items())])

    def _snapshot(self, folders: Iterable[str]) -> SourceList:
        listed = SourceList(folders=set(folders))
        counted = self.sources.counted(listed.folders)
        if self.sources.counts_everything(listed.folders):
            every = self.sources.less_our_own([*self.tree.tracked(), *self.tree.untracked()])
            listed.untracked = set(every) - counted
        listed.hashes = self.sources.hashes(counted | listed.untracked)
        return listed

    def note(self, opened: list[str], listed: list[str]) -> None:
        if not (opened or listed):
            return
        new, outputs = Reads(), self.recording.path.resolve()
        for given in (*opened, *listed):
            path = Path(os.path.realpath(given.replace("\0", "")))
            if not path.is_relative_to(self.tree.top) or path.is_relative_to(outputs):
                continue
            if _NO_SOURCE.search(name := self.tree.name_of(path)):
                continue
            if os.path.isfile(path):  # noqa: PTH113
                kept = new.ignored if self.tree.is_ignored(path) else new.files
                name = self._through_link(Path(os.path.normpath(given)), path) or name
                # A file that the target has written is its output. Its code never is.
                if not self._is_new(name) or name.endswith(".py"):
                    kept |= self.sources.hashes([name])
                elif kept is new.ignored:
                    kept[name] = ""
            elif given in listed and path.is_dir():
                if not self.tree.is_ignored(path):
                    is_above = self.tree.folder.path.resolve().is_relative_to(path)
                    new.folders.add("." if is_above else name)
                else:
                    self.note([str(each) for each in path.iterdir()], [])
        self.reads.update(new)
        self._unsaved.update(new)

    def _through_link(self, given: Path, real: Path) -> str | None:
        """The name by which it was opened, since a link may come to point elsewhere."""
        is_ours = given.is_relative_to(self.tree.top) and not self.tree.is_ignored(given)
        return self.tree.name_of(given) if is_ours and given.resolve() == real else None

    def _is_new(self, name: str) -> bool:
        with suppress(OSError):
            return (
                self.started < (self.tree.folder.path / name).stat().st_mtime_ns <= time.time_ns()
            )
        return True

    def news(self) -> Reads:
        """The reads since this was last asked."""
        new, self._unsaved = self._unsaved, Reads()
        new.untracked = {n: each for n, each in new.untracked.items() if not self._is_new(n)}
        return new

    def changes_in(self, hashes: dict[str, str]) -> list[str]:
        """A file that is gone cannot be checked. `setup` or a first call may make it again."""
        then = {name: digest for name, digest in hashes.items() if digest and self.tree.has(name)}
        return describe_changes(then, self.sources.hashes(then))

    def source_list(self, old: SourceList, *, keeps_rows: bool) -> SourceList:
        """With rows that are kept, the `old` list still holds, and gains only what is new."""
        listed = self._snapshot(self.reads.folders | (old.folders if keeps_rows else set()))
        outputs = {name for name in listed.untracked if self._is_new(name)}
        listed.hashes = {name: each for name, each in listed.hashes.items() if name not in outputs}
        # A line that is rewritten only to drop its mark could conflict with another branch.
        marked = {name for name in old.untracked if old.hashes[name] == listed.hashes.get(name)}
        if keeps_rows:
            new = {n: each for n, each in listed.hashes.items() if n not in listed.untracked}
            listed.hashes, listed.untracked = new | old.hashes, set(old.untracked)
        listed.hashes |= self.reads.files
        listed.untracked = (listed.untracked | marked) - outputs - self.reads.files.keys()
        return listed

    def _local_file(self, listed: SourceList) -> Path | None:
        if not (repository := self.tree.repository):
            return None
        name = hash_value([self.tree.name_of(self._place), self.target, listed.hash])
        return repository.top / repository.line("rev-parse", "--git-path", f"evalsmith/{name}.json")

    @property
    def _place(self) -> Path:
        path = self.recording.path.resolve()
        return path if path.is_relative_to(self.tree.top) else self.tree.top / path.name

    def ignored_before(self, listed: SourceList) -> dict[str, str]:
        """The ignored files that the target read when it was last recorded in this clone."""
        with suppress(OSError, ValueError):
            if path := self._local_file(listed):
                return msgspec.json.decode(path.read_bytes(), type=dict[str, str])
        return {}

    def remember_ignored(self, listed: SourceList, now: Sources) -> None:
        """Comes after every recording's calls, since a database may change as it is read."""
        names = list(filter(now.tree.has, self.reads.ignored))
        if names and (path := self._local_file(listed)):
            with suppress(OutputError):
                write_whole(path, json.dumps(now.hashes(names)))
