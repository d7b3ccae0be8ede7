"""Keep one comment on the pull request up to date."""

import hashlib
import json
import os
from typing import Any

import httpx2

from evalsmith.action import workflow
from evalsmith.report.markdown import inline
from evalsmith.settings import variable
from evalsmith.text import clip
from evalsmith.version import __version__

# GitHub refuses a comment of more than 65,536 characters. The marker and the leg take some.
COMMENT_BYTES = 64_000
_LEG_LENGTH = 200
_PAGE_SIZE = 100
_MOST_PAGES = 100
_TIMEOUT_SECONDS = 20


def publish(markdown: str, config: str, token: str | None) -> None:
    """A comment is a courtesy: whatever goes wrong is a warning, and the verdict stands."""
    try:
        problem = _publish(markdown, config, token)
    except httpx2.HTTPStatusError as error:
        problem = f"GitHub answered {error.response.status_code}."
        if error.response.status_code == 403:
            problem += (
                " The job needs `pull-requests: write`, which a pull request from a fork never has."
            )
    except (httpx2.HTTPError, OSError, ValueError, LookupError, TypeError) as error:
        # Its message is left out, since it may quote the token's header.
        problem = f"the exchange with GitHub failed ({type(error).__name__})."
    if problem:
        workflow.annotate("warning", f"The pull request comment was not written: {problem}")


def _publish(markdown: str, config: str, token: str | None) -> str | None:
    event = workflow.event()
    if not event.get("pull_request"):
        workflow.log("No comment was written: this run is not for a pull request.")
        return None
    if not token:
        return "the input github-token is empty."
    issues = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    thread = f"{issues}/{int(event['pull_request']['number'])}/comments"
    matrix = json.loads(variable("EVALSMITH_MATRIX") or "null")
    marker = _marker(config, matrix)
    if matrix:
        leg = clip(json.dumps(matrix, ensure_ascii=False), _LEG_LENGTH)
        markdown += f"\nMatrix: {inline(leg)}\n"
    headers = {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {token}",
        "User-Agent": f"evalsmith/{__version__}",
    }
    with httpx2.Client(
        base_url=os.environ["GITHUB_API_URL"], headers=headers, timeout=_TIMEOUT_SECONDS
    ) as github:
        body = {"body": f"{marker}\n{markdown}"}
        if earlier := _find(github, thread, marker):
            github.patch(f"{issues}/comments/{earlier}", json=body).raise_for_status()
        else:
            github.post(thread, json=body).raise_for_status()
    return None


def _marker(config: str, matrix: object) -> str:
    """One per step, matrix leg and suite, so that one's PASS never replaces another's FAIL."""
    step = map(variable, ("GITHUB_WORKFLOW", "GITHUB_JOB", "GITHUB_ACTION"))
    key = json.dumps([*step, matrix, config], sort_keys=True)
    return f"<!-- evalsmith {hashlib.sha256(key.encode()).hexdigest()[:16]} -->"


def _find(github: httpx2.Client, thread: str, marker: str) -> int | None:
    for page in range(1, _MOST_PAGES + 1):
        response = github.get(thread, params={"per_page": _PAGE_SIZE, "page": page})
        comments = response.raise_for_status().json()
        for comment in comments:
            if str(comment["body"]).startswith(marker) and _is_ours(github, comment["user"]):
                return int(comment["id"])
        if len(comments) < _PAGE_SIZE:
            break
    return None


def _is_ours(github: httpx2.Client, author: dict[str, Any] | None) -> bool:
    """Anyone can paste the marker, and could then rewrite the verdict in their own comment."""
    if not author:
        return False
    if author["type"] == "Bot":
        return True
    # Only a personal token has a user.
    caller = github.get("/user")
    return caller.is_success and caller.json()["login"] == author["login"]
