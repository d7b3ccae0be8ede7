"""evalsmith installs beside the latest of each framework. Set EVALSMITH_TEST_FRAMEWORKS=1 to run.

No framework is imported, so none sends telemetry.
"""

import json
import os
import shutil

import pytest
from packaging.version import Version
from shipping.installing import (
    UV,
    assert_scores_the_example,
    assert_serves,
    call,
    copy_of_the_project,
    new_environment,
    wheel_of,
)

pytestmark = pytest.mark.skipif(
    not os.environ.get("EVALSMITH_TEST_FRAMEWORKS"), reason="EVALSMITH_TEST_FRAMEWORKS is not set"
)

FRAMEWORKS = [
    "pydantic-ai",
    "openai-agents",
    "langgraph",
    "google-adk",
    "claude-agent-sdk",
    "strands-agents",
    "llama-index",
    "autogen-agentchat",
    "smolagents",
    "crewai",
    "langchain-mcp-adapters",
    "haystack-ai",
]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return wheel_of(copy_of_the_project(tmp_path_factory.mktemp("source")))


@pytest.fixture
def commands(tmp_path):
    yield new_environment(tmp_path)
    shutil.rmtree(tmp_path / "venv")


def resolved(folder, *packages):
    """The versions that uv would put into an empty environment."""
    (folder / "wanted.in").write_text("\n".join(packages))
    pins = call(UV, "pip", "compile", "--python", "venv", "wanted.in", cwd=folder).splitlines()
    return dict(pin.split("==") for pin in pins if "==" in pin and pin[0].isalpha())


def installed(folder):
    listed = call(UV, "pip", "list", "--python", "venv", "--format", "json", cwd=folder)
    return {package["name"]: package["version"] for package in json.loads(listed)}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_resolving_both_at_once_holds_nothing_back(framework, wheel, commands, tmp_path):
    alone = resolved(tmp_path, framework)
    assert framework in alone
    assert alone.items() <= resolved(tmp_path, framework, wheel.as_uri()).items()


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_pip_adds_it_and_changes_nothing_else(framework, wheel, commands, tmp_path):
    call(UV, "pip", "install", "--python", "venv", "pip", framework, cwd=tmp_path)
    before = installed(tmp_path)
    pip = commands / "python", "-m", "pip"
    call(*pip, "install", "--no-compile", framework, wheel, cwd=tmp_path)
    call(*pip, "check", cwd=tmp_path)

    after = installed(tmp_path)
    assert before.items() <= after.items()
    assert_scores_the_example(commands, tmp_path)
    call(commands / "evalsmith", "doctor", cwd=tmp_path)
    if Version(after["mcp"]) >= Version("2.3"):
        assert_serves(commands, tmp_path)
    else:
        assert "pip install" in call(commands / "evalsmith-mcp", cwd=tmp_path, code=2)
    print(framework, *(f"{name} {after[name]}" for name in (framework, "mcp", "pydantic")))
