"""Start git so that nothing in a repository or a suite can make it run a program."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from evalsmith.errors import InputError
from evalsmith.text import clip, quote

_SAFETY = (
    *("--no-pager", "--no-optional-locks", "--no-replace-objects"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
    # A checked-out folder can look like a bare repository, with a configuration of its own.
    *("-c", "safe.bareRepository=explicit"),
)
# A hook that starts evalsmith sets these for its own repository and folder.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# It cannot be an option, a range, a refspec or a path inside a commit.
_REVISION = re.compile(r"(?![-+^])(?!.*\.\.)[^\s:\\*?\[\x00-\x1f\x7f]{1,250}")


class GitError(InputError):
    """git is missing, or refused a command."""


def valid_revision(revision: str) -> str:
    """Raises ValueError."""
    if not _REVISION.fullmatch(revision):
        raise ValueError(
            f"should be a branch, a tag or a commit, as in origin/main, not {quote(revision)}."
        )
    return revision


@dataclass(frozen=True)
class Repository:
    """A checkout. Unless it `may_fetch`, git reaches no remote, not even for a partial clone."""

    top: Path
    may_fetch: bool = False

    @classmethod
    def around(cls, path: Path, *, may_fetch: bool = False) -> "Repository | None":
        real = Path(os.path.realpath(path))
        tops = (folder for folder in (real, *real.parents) if os.path.lexists(folder / ".git"))
        return next((cls(top, may_fetch) for top in tops), None)

    def git(self, *arguments: str, given: bytes = b"", may_find_nothing: bool = False) -> bytes:
        """What the command prints. Some say with exit code 1 that they found nothing."""
        import subprocess

        environment = {k: v for k, v in os.environ.items() if k not in _LOCATIONS}
        environment["GIT_TERMINAL_PROMPT"] = "0"
        if not self.may_fetch:
            environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
        try:
            done = subprocess.run(
                [_program(), *_SAFETY, *arguments],
                cwd=self.top,
                env=environment,
                input=given,
                capture_output=True,
                check=False,
            )
        except OSError as error:
            raise GitError(f"git cannot be started ({error.strerror}).") from None
        if done.returncode and not (may_find_nothing and done.returncode == 1):
            said = clip(" ".join(done.stderr.decode(errors="replace").split()), 400)
            raise GitError(f"git {arguments[0]} failed: {said.removesuffix('.')}.")
        return done.stdout

    def line(self, *arguments: str) -> str:
        """The command's one line, which is empty if it found nothing."""
        return os.fsdecode(self.git(*arguments, may_find_nothing=True)).strip()

    def commit(self, revision: str) -> str | None:
        return self.line("rev-parse", "-q", "--verify", f"{valid_revision(revision)}^0") or None

    def has_held(self, commit: str, path: str) -> bool:
        """Whether `path` is anywhere in that commit's history."""
        if path.startswith(("../", "/")) or not path.isprintable():
            return False
        first = ("rev-list", "--ignore-missing", "--max-count=1", commit)
        return bool(self.line(*first, "--", f":(literal){path}"))

    def merge_base(self, commit: str, head: str) -> str | None:
        """None if there is none, or if a shallow clone may be hiding a later one."""
        base = self.line("merge-base", head, commit)
        if not base or base in (commit, head) or not (cuts := self.shallow_ends()):
            return base or None
        since = self.line("rev-list", "--timestamp", "--max-count=1", base).split()[0]
        newer = self.line("rev-list", f"--max-age={since}", head, commit, f"^{base}").split()
        return None if cuts.intersection(newer) else base

    def shallow_ends(self) -> set[str]:
        """The commits at which a shallow clone's history is cut off."""
        listing = self.top / self.line("rev-parse", "--git-path", "shallow")
        return set(listing.read_text("ascii").split()) if listing.is_file() else set()


def _program() -> str:
    """Windows would look in the current folder first, and so would a relative PATH."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if found := shutil.which(str(Path(folder, "git.exe" if os.name == "nt" else "git"))):
            return found
    raise GitError("git is not installed, or not on PATH.")
