"""The page in a chat: a real server's results, under the official AppBridge in a real browser."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import StdioServerParameters
from mcp.client.extension import advertise
from mcp.server.apps import APP_MIME_TYPE, EXTENSION_ID
from report import suites
from report.pages import ids, is_in_view, overflowing, texts
from server.harness import COMMAND, connect, environment, http_server, sample_calls

from evalsmith import limits
from evalsmith.server.handlers import build_server
from evalsmith.server.settings import ServerSettings

PACKAGES = ["@modelcontextprotocol/ext-apps@2.2.0", "esbuild@0.28.2"]
APPS = [advertise(EXTENSION_ID, {"mimeTypes": [APP_MIME_TYPE]})]
RUN = {"config": "evalsmith.yaml"}


@pytest.fixture(scope="module")
def host_script(tmp_path_factory):
    give_up = pytest.fail if os.environ.get("EVALSMITH_TEST_ALL") == "1" else pytest.skip
    if not shutil.which("npm"):
        give_up("Node is not installed")
    folder = tmp_path_factory.mktemp("host")
    shutil.copy(Path(__file__).with_name("host.mjs"), folder)
    quiet = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", "--prefer-offline"]
    options = {"cwd": folder, "capture_output": True, "encoding": "utf-8", "timeout": 300}
    installed = subprocess.run(["npm", "install", "--prefix", ".", *quiet, *PACKAGES], **options)
    if installed.returncode:
        give_up(installed.stderr)
    bundling = ["node_modules/.bin/esbuild", "host.mjs", "--bundle", "--minify"]
    return subprocess.run(bundling, check=True, **options).stdout


@pytest.fixture(scope="module")
def client(everything_file):
    env = environment(EVALSMITH_ROOT=everything_file.parent, LOG_LEVEL="error")
    with connect(StdioServerParameters(command=COMMAND, env=env), extensions=APPS) as session:
        yield session


@pytest.fixture
def chat(visit, host_script, client):
    """Shows a tool's result as a host does, and gives the host's page and the app's frame."""

    def show(result, tool="run_suite", width=720, **context):
        [listed] = (each for each in client.list_tools().tools if each.name == tool)
        [resource] = client.read_resource(listed.meta["ui"]["resourceUri"]).contents
        assert resource.mime_type == APP_MIME_TYPE
        host = visit("<!doctype html><body>", viewport={"width": width, "height": 900})
        host.add_script_tag(content=host_script)
        sent = result and result.model_dump(mode="json", by_alias=True, exclude_none=True)
        host.evaluate(
            "a => show(a)", {"html": resource.text, "result": sent, "hostContext": context}
        )
        frame = host.frames[1]
        frame.locator("main:not(:has-text('Waiting'))").wait_for()
        return host, frame

    return show


def settled(frame):
    """The frame's height, once the host has made it as tall as the compact page."""
    frame.wait_for_function("() => Math.abs(innerHeight - document.body.offsetHeight) <= 1")
    return frame.evaluate("innerHeight")


def test_the_verdict_and_its_causes_are_compact_and_expand(chat, client):
    result = client.call_tool("run_suite", RUN)
    host, app = chat(result, displayMode="inline", availableDisplayModes=["inline", "fullscreen"])
    assert texts(app, "h1 strong") == ["Failed"]
    assert sorted(texts(app, ".title")) == sorted(result.structured_content["suite"]["reasons"])
    assert not app.locator("#retrieval").is_visible()
    compact = settled(app)
    assert compact < 600
    assert texts(app, ".way-in .faint") == ["with 3 more causes"]

    app.locator(".examples").get_by_role("link", name="reckless").click()
    app.wait_for_function("() => innerHeight === 720")
    assert is_in_view(app.locator(".opened .link").get_by_text("forbidden"))
    app.get_by_label("Search queries").fill("q07")
    assert ids(app.locator("#queries")) == ["q07"]
    assert (app.locator(".copy").count(), app.url) == (0, "about:srcdoc")
    app.get_by_role("button", name="Collapse").click()
    assert settled(app) == compact
    app.get_by_role("button", name="Show the full report").click()
    host.wait_for_function("() => modes.length === 3")
    assert host.evaluate("modes") == ["fullscreen", "inline", "fullscreen"]
    host.evaluate("bridge.sendHostContextChange({displayMode: 'inline'})")
    assert settled(app) == compact
    assert host.evaluate("bridge.teardownResource({})") == {}


def test_the_page_takes_the_hosts_theme_and_fits_its_width(chat, client):
    host, app = chat(client.call_tool("run_suite", RUN), width=390, theme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert app.evaluate(background) == "rgb(21, 24, 32)"
    assert overflowing(app) == []
    styles = {"variables": {"--color-background-primary": "light-dark(#faf9f5, #262624)"}}
    host.evaluate("c => bridge.sendHostContextChange(c)", {"theme": "light", "styles": styles})
    app.wait_for_function(f"() => {background} === 'rgb(250, 249, 245)'")


@pytest.mark.parametrize("section", sample_calls())
def test_each_scoring_tool_has_its_page(chat, client, section):
    tool, arguments = sample_calls()[section]
    result = client.call_tool(tool, arguments)
    _, app = chat(result, tool)
    content = result.structured_content
    assert texts(app, "h1") == ["Failed" if content.get("passed") is False else "Passed"]
    cause = "2 prompt regressions" if section == "regression" else content.get("summary")
    assert (cause or f"mrr {content['metrics']['mrr']:.4f}") in app.locator("main").inner_text()
    app.get_by_role("button", name="Show the full report").click()
    assert app.locator("section .panel").last.is_visible()


def test_an_error_or_a_cancelled_call_shows_no_verdict(chat, client):
    refused = client.call_tool("run_suite", {"config": "absent.yaml"})
    for result, words in [(refused, "absent.yaml"), (None, "cancelled")]:
        _, app = chat(result)
        assert words in app.locator("main").inner_text()
        assert app.locator("h1").count() == 0


def test_a_large_run_fits_the_limit_and_its_causes_still_open(chat, tmp_path):
    draw = random.Random(1)
    noise = lambda: draw.randbytes(400).hex(" ", 4)  # noqa: E731
    outputs = {f"case-{n}": (f"{noise()} refund", noise()) for n in range(1500)}
    queries = suites.retrieval_sections([noise()[:40] for _ in range(1500)])
    suites.save(tmp_path, queries | {"prompts": suites.prompts_section(outputs)})
    with connect(build_server(ServerSettings(root=tmp_path)), extensions=APPS) as session:
        result = session.call_tool("run_suite", RUN)
    assert 50_000 < len(result.meta["evalsmith/page"]) <= limits.APP_CHARACTERS
    _, app = chat(result)
    app.locator(".examples").get_by_role("link", name="case-0").click()
    assert texts(app, "#prompt-cases .sides .text") == list(outputs["case-0"])
    assert "of 1,500 prompt cases. This page leaves out" in texts(app, "#prompt-cases .status")[0]


@pytest.fixture(scope="module")
def address(everything_file, tmp_path_factory):
    with http_server(
        tmp_path_factory.mktemp("log"), EVALSMITH_ROOT=everything_file.parent
    ) as server:
        yield server.url


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_over_stateless_http_only_clients_that_declare_apps_get_the_page(address, mode):
    other_kind = [advertise(EXTENSION_ID, {"mimeTypes": ["text/plain"]})]
    read_by_the_model = set()
    for extensions in (APPS, other_kind, None):
        with connect(address, mode=mode, extensions=extensions) as session:
            paged = [tool.name for tool in session.list_tools().tools if "ui" in (tool.meta or ())]
            result = session.call_tool("run_suite", RUN)
            assert len(session.list_resources().resources) == 13
        assert len(paged) == (7 if extensions is APPS else 0)
        assert ("evalsmith/page" in (result.meta or ())) == (extensions is APPS)
        read_by_the_model.add(json.dumps([result.content[0].text, result.structured_content]))
    assert len(read_by_the_model) == 1
