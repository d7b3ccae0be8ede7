"""The manual's examples run, and its links lead somewhere.

Each page runs top to bottom beside a copy of examples/. A fence with title="NAME" is written to
that file, a python fence is executed, and in a console fence each `$ command` must succeed and
print every line shown under it.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest
from recorder.projects import ENVIRONMENT
from support import BIN, EXAMPLES, PROJECT, write

PAGES = [*sorted(PROJECT.glob("*.md")), EXAMPLES / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
FENCE = re.compile(r'^(`{3,})(\w*)(?: title="([^"]+)")?\n(.*?)^\1$', re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(PROJECT))


def fences(page):
    return [match.groups()[1:] for match in FENCE.finditer(page.read_text(encoding="utf-8"))]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def output_of(command, folder):
    environment = os.environ | ENVIRONMENT | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=folder, env=environment, encoding="utf-8", **streams)
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return " ".join(done.stdout.split())


RUNNABLE = [p for p in PAGES if any(kind in ("console", "python") for kind, _, _ in fences(p))]


@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_examples_run(page, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    for kind, title, body in fences(page):
        if title:
            write(tmp_path / title, body)
        elif kind == "python":
            output_of([sys.executable, "-c", body], tmp_path)
        elif kind == "console":
            for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, *shown = step.replace("\\\n", "").splitlines()
                printed = output_of(["bash", "-c", command], tmp_path)
                for line in shown:
                    assert line.strip() == "..." or " ".join(line.split()) in printed, command


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http)(\S+?)\)", prose(page))
    ]
    assert links
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), f"{name_of(page)}: {link}"
        assert not anchor or anchor in anchors(target), f"{name_of(page)}: {link}"


def test_the_readme_lists_every_page():
    readme = prose(PROJECT / "README.md")
    assert [page.name for page in PROJECT.glob("docs/*.md") if page.name not in readme] == []
