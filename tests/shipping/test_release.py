"""The workflows, the pinned lists and the release script."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML
from support import EXAMPLES, PROJECT, write

from evalsmith import __version__


def pins(name):
    lines = (PROJECT / f"requirements/{name}.txt").read_text().splitlines()
    return {Requirement(line) for line in lines if not line.startswith("#")}


def test_actionlint_accepts_the_workflows_and_the_actions_steps(tmp_path):
    if not shutil.which("actionlint") and os.environ.get("EVALSMITH_TEST_ALL") != "1":
        pytest.skip("actionlint is not installed")
    workflows = shutil.copytree(PROJECT / ".github/workflows", tmp_path / ".github/workflows")
    (tmp_path / ".git").mkdir()
    shutil.copy(PROJECT / "action.yml", tmp_path)
    # As a local action, its inputs and outputs are checked too.
    example = (EXAMPLES / "github-workflow.yml").read_text()
    write(workflows / "example.yml", example.replace("uses: OWNER/evalsmith@v0", "uses: ./"))
    # actionlint reads no steps in an action, so they become a workflow's.
    action = YAML(typ="safe").load(PROJECT / "action.yml")
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    write(
        workflows / "steps.yml", {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}
    )

    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr


def on_intel_mac(requirement):
    machine = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    return requirement.marker is None or requirement.marker.evaluate(machine)


def test_the_pinned_lists_meet_pyproject():
    """If this fails, run scripts/pin."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    needs = {
        "runtime": project["project"]["dependencies"]
        + project["project"]["optional-dependencies"]["server"],
        "dev": project["dependency-groups"]["dev"],
    }

    assert pins("runtime") < pins("dev")
    for name, wanted in needs.items():
        for need in map(Requirement, wanted):
            found = [pin for pin in pins(name) if pin.name == canonicalize_name(need.name)]
            # A package with a pin for each platform has its own requirement for each.
            found = [
                pin for pin in found if not need.marker or on_intel_mac(pin) == on_intel_mac(need)
            ]
            assert found, need
            assert all(str(pin.specifier).removeprefix("==") in need.specifier for pin in found)


def test_the_action_installs_the_uv_that_the_tests_run():
    setup = YAML(typ="safe").load(PROJECT / "action.yml")["runs"]["steps"][0]

    assert Requirement(f"uv=={setup['with']['version']}") in pins("dev")


@pytest.fixture
def prepare(tmp_path):
    for name in ("server.json", "README.md", "src/evalsmith/version.py"):
        write(tmp_path / name, (PROJECT / name).read_bytes())

    def run(tag, changelog):
        write(tmp_path / "CHANGELOG.md", changelog)
        command = [sys.executable, PROJECT / "scripts/prepare_release.py", tag, "acme/evals"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_a_release_is_stamped_with_the_one_version(prepare, tmp_path):
    changelog = (
        f"## Unreleased\n\n## {__version__} - 2030-01-01\n\n### Added\n- X\n\n## 0.0.1\n- Y\n"
    )

    assert prepare(f"v{__version__}", changelog).returncode == 0

    text = (tmp_path / "server.json").read_text()
    server = json.loads(text)
    assert server["version"] == server["packages"][0]["version"] == __version__
    assert server["name"] == "io.github.acme/evals"
    assert "OWNER" not in text
    assert len(server["description"]) <= 100  # the registry's limit
    assert "mcp-name: io.github.acme/evals " in (tmp_path / "README.md").read_text("utf-8")
    assert (tmp_path / "dist/notes.md").read_text() == "### Added\n- X\n"


@pytest.mark.parametrize(
    ("tag", "heading", "cause"),
    [("v99.0.0", "99.0.0", "version.py"), (f"v{__version__}", f"{__version__}1", "CHANGELOG.md")],
)
def test_a_release_that_is_not_ready_stops(prepare, tag, heading, cause):
    done = prepare(tag, f"## {heading}\n- X\n")

    assert done.returncode == 1
    assert cause in done.stderr
