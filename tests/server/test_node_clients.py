"""Independent implementations: the TypeScript client and the protocol's conformance suite."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from server.harness import COMMAND, sample_calls

import evalsmith

# Later versions of the conformance suite need Node 22.
PACKAGES = ["@modelcontextprotocol/sdk@1.32.3", "@modelcontextprotocol/conformance@0.1.13"]
# The other scenarios need tools that exist only to be tested.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "completion-complete",
    "dns-rebinding-protection",
]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Runs a command in a folder where the packages are installed, and returns its stdout."""
    give_up = pytest.fail if os.environ.get("EVALSMITH_TEST_ALL") == "1" else pytest.skip
    if not (shutil.which("node") and shutil.which("npm")):
        give_up("Node is not installed")
    folder = tmp_path_factory.mktemp("node")
    shutil.copy(Path(__file__).with_name("client.mjs"), folder)

    def run(*command, input="", on_failure=pytest.fail):
        result = subprocess.run(
            command, cwd=folder, input=input, capture_output=True, encoding="utf-8", timeout=300
        )
        if result.returncode:
            on_failure(result.stdout + result.stderr)
        return result.stdout

    quiet = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", "--prefer-offline"]
    run("npm", "install", "--prefix", ".", *quiet, *PACKAGES, on_failure=give_up)
    return run


@pytest.mark.parametrize("transport", ["command", "url"])
def test_the_typescript_client_calls_every_tool(node, served, transport):
    job = {transport: served.url if transport == "url" else COMMAND, "calls": sample_calls()}
    seen = json.loads(node("node", "client.mjs", input=json.dumps(job)))
    # These two need a project of their own.
    assert set(seen["listed"]) - {"explain", "history"} == seen["results"].keys() - {"explain"}
    for tool, arguments in sample_calls().values():
        expected = getattr(evalsmith, tool)(**arguments).model_dump(mode="json")
        assert seen["results"][tool] == expected
    assert seen["results"]["generate_report"]["passed"] is False
    assert seen["results"]["run_suite"]["passed"] is True


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(node, served, scenario):
    command = "node_modules/.bin/conformance"
    output = node(command, "server", "--url", served.url, "--scenario", scenario)
    assert ", 0 failed" in output
    assert "Passed: 0/" not in output
