"""The files that a recording's answers depend on, and the committed list of their hashes."""

import json
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from evalsmith.errors import InputError
from evalsmith.files.sources import COMPANION
from evalsmith.store.recording import short_hash
from evalsmith.text import canonical, quote, sample

PARTIAL_SUFFIX = ".evalsmith-partial"
# After the name of a link or a submodule. Its hash is git's id for where it points.
POINTER = "@"

# Nobody means these, whether or not git has been told so.
_LITTER = re.compile(rf"(^|/)(\.DS_Store$|__pycache__/)|\.grades/|\{PARTIAL_SUFFIX}($|/)")
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_WILDCARD = re.compile(r"(\*\*/|\*\*|\*|\?)")
_ENTRY = re.compile(rb'(?m)^([0-9a-f]{12}|folder) (".*")( untracked)?\r?$')
_HEADING = "# Written by `evalsmith record`. The numbered lines let branches merge.\n"
# In place of a file's hash, where a merge has left two.
_UNKNOWN = "0" * 12


class Tree(Protocol):
    """Files on disk or in a commit, by their POSIX paths from the suite's folder."""

    def files_under(self, name: str) -> Iterable[str]: ...

    def tracked(self) -> Iterable[str]: ...

    def has(self, name: str) -> bool: ...

    def was_tracked(self, name: str) -> bool: ...

    def hashes(self, names: list[str]) -> Iterable[str]: ...


@dataclass
class SourceList:
    """`folders` are those that the target listed, so that a new file there counts too.

    An `untracked` file may be a scratch file, or new code. It counts once git tracks it.
    """

    hashes: dict[str, str] = field(default_factory=dict)
    untracked: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, text: bytes) -> "SourceList":
        listed = cls()
        for first, quoted, mark in _ENTRY.findall(text):
            with suppress(ValueError):
                name, digest = json.loads(quoted), first.decode()
                if digest == "folder":
                    listed.folders.add(name)
                elif listed.hashes.setdefault(name, digest) != digest:
                    listed.hashes[name] = _UNKNOWN
                if mark:
                    listed.untracked.add(name)
        return listed

    def _entries(self) -> list[tuple[str, str]]:
        files = [(name, digest, name in self.untracked) for name, digest in self.hashes.items()]
        return [
            (name, f"{first} {json.dumps(name)}{' untracked' if is_marked else ''}\n")
            for name, first, is_marked in sorted(
                files + [(f, "folder", False) for f in self.folders]
            )
        ]

    @property
    def hash(self) -> str:
        return short_hash("".join(line for _, line in self._entries()).encode())

    def text(self) -> str:
        """Changes to neighbouring lines conflict, so each entry has fixed lines around it.

        New entries go by the hash of their names into one of 256 places, and so seldom meet.
        """
        lines = [f"#{place:02x}\n" for place in range(256)]
        for name, line in self._entries():
            lines.append(f"#{short_hash(name.encode(errors='replace'))}\n{line}\n")
        return _HEADING + "".join(sorted(lines))


@dataclass
class Sources:
    """Without `declared` sources, all that git tracks counts.

    A folder, a glob and that default leave out the `suite` and the files that it names.
    """

    declared: list[str] | None
    tree: Tree
    suite: str
    suite_files: Collection[str]

    def _hashes(self, names: Iterable[str]) -> dict[str, str]:
        listed = list(names)
        return dict(zip(listed, self.tree.hashes(listed), strict=True))

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        return {name: digest[:12] for name, digest in self._hashes(names).items()}

    def less_our_own(self, names: Iterable[str]) -> list[str]:
        """Without the suite's files, any suite's recordings, and litter."""
        names = list(names)
        companions = (name for name in names if f"{COMPANION}/" in name)
        recordings = {name.partition(f"{COMPANION}/")[0].rstrip("/") for name in companions}
        own = {self.suite, *self.suite_files, *recordings}
        folders = tuple(f"{name}{end}/" for name in own for end in ("", COMPANION))
        return [n for n in names if not (n in own or n.startswith(folders) or _LITTER.search(n))]

    @cached_property
    def _declared_files(self) -> list[str]:
        return [name for source in self.declared or () for name in self._files_of(source)]

    @cached_property
    def _tracked(self) -> list[str]:
        return list(self.tree.tracked())

    def _files_of(self, given: str) -> list[str]:
        source = posix_name(given)
        pieces = _WILDCARD.split(source)
        start = source if len(pieces) == 1 else posixpath.dirname(pieces[0]) or "."
        pattern = re.compile("".join(_WILDCARDS.get(p) or re.escape(p) for p in pieces) + "(/|$)")
        found = list(self.tree.files_under(start))
        if found == [source]:
            return found
        if names := [n for n in self.less_our_own(found) if len(pieces) == 1 or pattern.match(n)]:
            return names
        raise InputError(
            f"record.sources: {quote(given)} matches no file, apart from any that git "
            "ignores. Paths are relative to the suite file."
        )

    def counts_everything(self, folders: Collection[str]) -> bool:
        return not self.declared or "." in folders

    def counted(self, folders: Collection[str]) -> set[str]:
        """The files that a list must have, if the target listed `folders`."""
        found = [name for each in folders if each != "." for name in self.tree.files_under(each)]
        if self.counts_everything(folders):
            found += self._tracked
        return {*self._declared_files, *self.less_our_own(found)}

    def today(self, listed: SourceList) -> dict[str, str]:
        """The hashes of the files that count, or that counted when `listed` was written."""
        counted = self.counted(listed.folders)
        spelled = {canonical(name) for name in counted}
        scratch = self._scratch(listed)
        others = (n for n in listed.hashes if n not in scratch and canonical(n) not in spelled)
        hashes = self.hashes([*counted, *filter(self.tree.has, others)])
        return {canonical(name): digest for name, digest in hashes.items()}

    def changes(self, listed: SourceList) -> list[str]:
        now, scratch = self.today(listed), self._scratch(listed)
        then = {
            canonical(name): now.get(canonical(name), "") if digest == _UNKNOWN else digest
            for name, digest in listed.hashes.items()
            if canonical(name) in now or self._was_removed(name, scratch)
        }
        return describe_changes(then, now)

    def _scratch(self, listed: SourceList) -> Collection[str]:
        """In a project that git does not know yet, no file can be told for a scratch file."""
        return listed.untracked if listed.untracked and self.suite in self._tracked else ()

    def _was_removed(self, name: str, scratch: Collection[str]) -> bool:
        if name in scratch:
            return not self.tree.has(name) and self.tree.was_tracked(name)
        # A copy without git cannot tell where a submodule pointed.
        return not name.endswith(POINTER) or bool(self._tracked)

    def _for_format_1(self) -> dict[str, str]:
        return {canonical(n): digest for n, digest in self._hashes(self._declared_files).items()}

    def hash_for_format_1(self) -> str:
        return _joint_hash(self._for_format_1())

    def changes_since_format_1(self, then: Mapping[str, str]) -> list[str]:
        """Format 1 listed folders in place of many files. Those changes are not named."""
        if not then or any(name.endswith("/") for name in then):
            return []
        now = {name: _joint_hash({name: digest}) for name, digest in self._for_format_1().items()}
        return describe_changes(then, now)


def describe_changes(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    changed = sorted(name for name in now if then.get(name, now[name]) != now[name])
    sentences = [f"{sample(changed, 5)} changed"] if changed else []
    for names, how in ((now.keys() - then.keys(), "added"), (then.keys() - now.keys(), "removed")):
        if names:
            sentences.append(
                f"{sample(sorted(names), 5)} {'were' if len(names) > 1 else 'was'} {how}"
            )
    return sentences


def posix_name(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _joint_hash(hashes: Mapping[str, str]) -> str:
    listing = "".join(f"{name}\0{hashes[name]}\0" for name in sorted(hashes))
    return short_hash(listing.encode(errors="surrogateescape"))
