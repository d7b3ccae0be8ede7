"""Find the commit to gate against, fetching what the job's checkout lacks. No ref is changed."""

import re
from contextlib import suppress

from evalsmith.action import workflow
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.settings import variable
from evalsmith.store.git import GitError, Repository
from evalsmith.store.history import Base, find_base, repository_of
from evalsmith.text import quote

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_DEEPER = ("--deepen=50", "--deepen=1000", "--unshallow")
_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")


def fetch_base(folder: Folder, revision: str) -> Base:
    revision = _other_than_itself(revision)
    repository = repository_of(folder, revision)
    try:
        base = _merge_base(repository, revision)
        before = _tip_before_push(revision)
        if before and base.commit == repository.commit("HEAD"):
            # A push to that very branch would otherwise be compared with itself.
            base = _merge_base(repository, before)._replace(revision=before[:10])
    except GitError as error:
        raise InputError(
            f"against {quote(revision)}: {error} Let actions/checkout keep its credentials, or "
            "give it `fetch-depth: 0`."
        ) from None
    return base


def _other_than_itself(revision: str) -> str:
    """Outside a pull request, `base_ref` is empty, and a workflow may fall back on `ref_name`."""
    event, branch = workflow.event(), revision.partition("/")[2]
    default = (event.get("repository") or {}).get("default_branch")
    is_itself = variable("GITHUB_REF_NAME") in (branch, revision) and "before" not in event
    if default and (is_itself or revision.endswith("/")):
        return f"origin/{default}"
    return revision


def _tip_before_push(revision: str) -> str | None:
    event = workflow.event()
    before, branch = str(event.get("before")), str(event.get("ref")).removeprefix("refs/heads/")
    is_that_branch = branch in (revision, revision.partition("/")[2])
    # A branch that the push created has only zeros there.
    return before if is_that_branch and _COMMIT_ID.fullmatch(before) and before.strip("0") else None


def _merge_base(repository: Repository, revision: str) -> Base:
    name = re.split(r"[~^]", revision)[0]
    remotes = repository.line("remote").split()
    remote = next((each for each in remotes if name.startswith(f"{each}/")), "origin")
    tip = _fetch_tip(repository, remote, name) if remote in remotes else None
    head = repository.commit("HEAD")
    if tip is None or head is None:
        return find_base(repository, revision)
    for deeper in (*_DEEPER, None):
        commit = repository.commit(tip + revision.removeprefix(name))
        if base := commit and repository.merge_base(commit, head):
            return Base(repository, revision, base)
        if deeper is None or not repository.shallow_ends():
            break
        tips = [tip_commit] if (tip_commit := repository.commit(tip)) else []
        try:
            repository.git(*_FETCH, deeper, "--", remote, *tips, head)
        except GitError:
            # An earlier step may have made a commit of its own.
            repository.git(*_FETCH, deeper, "--", remote, *tips)
    return find_base(repository, revision)


def _fetch_tip(repository: Repository, remote: str, name: str) -> str | None:
    """The remote is asked first, since a runner's own copy of a branch may be old."""
    short, local = name.removeprefix(f"{remote}/"), repository.commit(name)
    if name in ("HEAD", "@") or _COMMIT_ID.fullmatch(name):
        tip = name
        if local or len(name) < 40:
            return tip
    else:
        refs = [f"refs/heads/{short}", f"refs/tags/{short}", short]
        try:
            listed = repository.line("ls-remote", "--", remote, *refs).split()
        except GitError:
            if local:
                return local
            raise
        tips = dict(zip(listed[1::2], listed[::2], strict=True))
        if not (tip := next((tips[ref] for ref in refs if ref in tips), "")):
            return local
    with suppress(GitError):
        if Repository(repository.top).commit(tip):
            return tip
    depth = ["--depth=1"] if repository.shallow_ends() else []
    repository.git(*_FETCH, *depth, "--", remote, tip)
    return tip
