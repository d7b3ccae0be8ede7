"""Real servers and the SDK's client, usable from plain test functions."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from functools import cached_property, partial
from types import SimpleNamespace

import jsonschema_rs
from anyio.from_thread import start_blocking_portal
from mcp import Client
from support import BIN, EXAMPLES

from evalsmith.server.handlers import build_server
from evalsmith.server.settings import ServerSettings

COMMAND = str(BIN / "evalsmith-mcp")


def example(name):
    return json.loads((EXAMPLES / "datasets" / f"{name}.json").read_text(encoding="utf-8"))


def sample_calls():
    """Good arguments for each of the five tools that score, by the key of their result."""
    qrels, trace, expected = map(example, ("rag/qrels", "agent/trace", "agent/expected"))
    configs = [{"name": name, "run": example(f"rag/runs/{name}")} for name in ("bm25", "hybrid")]
    outputs = {"baseline": "baseline", "candidate": "candidate-regressed", "golden": "golden"}
    return {
        "retrieval": ("evaluate_retrieval", {"qrels": qrels, "run": configs[0]["run"]}),
        "comparison": ("compare_configs", {"qrels": qrels, "configs": configs}),
        "toolCalls": ("check_tool_calls", {"trace": trace, "expected": expected}),
        "agentCases": (
            "check_agent_cases",
            {"cases": [{"id": "a", "expected": expected}], "traces": [{"id": "a", "trace": trace}]},
        ),
        "regression": (
            "detect_prompt_regression",
            {key: example(f"prompts/{name}") for key, name in outputs.items()},
        ),
    }


class Session:
    """The client's methods, blocking.

    Each result is held to the tool's output schema, and each accepted call to its input schema.
    """

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __getattr__(self, name):
        method = getattr(self.client, name)
        return lambda *args, **options: self.portal.call(partial(method, *args, **options))

    @cached_property
    def input_schemas(self):
        return {tool.name: tool.input_schema for tool in self.list_tools().tools}

    def call_tool(self, tool, arguments, **options):
        result = self.portal.call(partial(self.client.call_tool, tool, arguments, **options))
        if not result.is_error:
            jsonschema_rs.validate(self.input_schemas[tool], arguments)
        return result

    def start(self, tool, arguments):
        """A future of the call's result; cancelling it cancels the call."""
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def ok(self, tool, **arguments):
        result = self.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def refused(self, tool, **arguments):
        result = self.call_tool(tool, arguments)
        assert result.is_error
        assert result.content[0].text.startswith("InvalidParams: ")
        return result.content[0].text


@contextmanager
def connect(server, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Session(portal, client)


def in_memory(root, **settings):
    return connect(build_server(ServerSettings(root=root, **settings)))


def environment(**variables):
    """The caller's own settings never reach a server under test."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("EVALSMITH_")}
    return inherited | {"LOG_LEVEL": "info"} | {k: str(v) for k, v in variables.items()}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@contextmanager
def http_server(root, **variables):
    log = root / "server.log"
    env = environment(EVALSMITH_TRANSPORT="http", EVALSMITH_HTTP_PORT=0, **variables)
    with log.open("w") as output:
        process = subprocess.Popen([COMMAND], cwd=root, env=env, stdout=output, stderr=output)
    try:
        wait_for(lambda: "/mcp" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        port = int(re.search(r":([0-9]+)/mcp", log.read_text())[1])
        url = f"http://127.0.0.1:{port}/mcp"
        yield SimpleNamespace(url=url, port=port, process=process, log=log)
    finally:
        process.terminate()
        process.wait(30)
