"""`evalsmith-mcp` as a process: its settings, and what it does with its streams."""

import json
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from server.harness import COMMAND, environment, sample_calls
from support import BIN, EXAMPLES, write

import evalsmith

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "t", "version": "0"},
}


def run(*arguments, **variables):
    env = environment(**{"EVALSMITH_HTTP_PORT": 0} | variables)
    return subprocess.run(
        [COMMAND, *arguments], env=env, input="", capture_output=True, text=True, timeout=60
    )


def send(server, method, params, **id):
    message = {"jsonrpc": "2.0", "method": method, "params": params, **id}
    print(json.dumps(message), file=server.stdin, flush=True)


def ask(server, method, **params):
    send(server, method, params, id=method)
    reply = json.loads(server.stdout.readline())
    assert (reply["jsonrpc"], reply["id"]) == ("2.0", method)
    return reply["result"]


@contextmanager
def talking(root, command=(COMMAND,), **variables):
    """A server on stdio, past the handshake. Its stderr is the file `log`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    env = environment(**variables)
    with (
        (root / "log").open("w") as log,
        subprocess.Popen(command, cwd=root, env=env, stderr=log, **pipes) as server,
    ):
        assert ask(server, "initialize", **HELLO)["serverInfo"]["name"] == "evalsmith"
        send(server, "notifications/initialized", {})
        yield server


def test_version_and_help_load_no_sdk():
    assert run("--version").stdout == f"evalsmith-mcp {evalsmith.__version__}\n"
    result = run("--help", PYTHONPROFILEIMPORTTIME=1)
    assert "EVALSMITH_HTTP_TOKEN" in result.stdout
    assert "evalsmith.server" in result.stderr
    assert "pydantic" not in result.stderr


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("EVALSMITH_TRANSPORT", "htpp", 'Did you mean "http"?'),
        ("EVALSMITH_HTTP_PORT", "70000", "from 0 to 65535"),
        ("EVALSMITH_HTTP_WORKERS", "two", "whole number"),
        ("EVALSMITH_HTTP_HOST", "0.0.0.0", "Set EVALSMITH_HTTP_TOKEN"),
        ("EVALSMITH_HTTP_HOST", "::", "Set EVALSMITH_HTTP_TOKEN"),
        ("EVALSMITH_HTTP_TOKEN", "two words", "without spaces"),
        ("EVALSMITH_HTTP_ALLOWED_HOSTS", "https://evals.example", "no scheme"),
        ("EVALSMITH_ROOT", "no/such/folder", "is not a folder"),
        ("LOG_LEVEL", "loud", "Use one of"),
    ],
)
def test_a_bad_setting_is_named(name, value, words):
    result = run(**{"EVALSMITH_TRANSPORT": "http", name: value})
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"evalsmith-mcp: {name}: ")
    assert words in result.stderr


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run(EVALSMITH_TRANSPORT="http", EVALSMITH_HTTP_PORT=port)
    assert result.returncode == 2
    assert f"port {port}" in result.stderr


@pytest.mark.parametrize("level", ["trace", "silent"])
def test_only_protocol_reaches_stdout(root, level):
    with talking(root, LOG_LEVEL=level) as server:
        for tool, arguments in [*sample_calls().values(), ("run_suite", {})]:
            assert not ask(server, "tools/call", name=tool, arguments=arguments)["isError"]
        assert ask(server, "tools/call", name="run_suite", arguments={"x": 1})["isError"]
        server.stdin.close()
        assert (server.stdout.read(), server.wait(30)) == ("", 0)
    assert bool((root / "log").read_text()) == (level == "trace")


def test_table_libraries_load_with_the_first_call_that_needs_them(root):
    def loaded():
        names = {line.split("|")[-1].strip() for line in (root / "log").read_text().splitlines()}
        return names & {"polars", "numpy"}

    with talking(root, PYTHONPROFILEIMPORTTIME=1) as server:
        ask(server, "tools/list")
        calls = sample_calls()
        for key in ("toolCalls", "agentCases", "regression"):
            tool, arguments = calls[key]
            result = ask(server, "tools/call", name=tool, arguments=arguments)["structuredContent"]
            ask(server, "tools/call", name="generate_report", arguments={key: result})
        assert not loaded()
        ask(server, "tools/call", name="run_suite")
        assert loaded()


def test_evalsmith_serve_reads_from_the_root_variable(root):
    write(root / "data" / "calls.json", [{"tool": "t"}])
    arguments = {"tracePath": "calls.json", "expectedPath": "calls.json"}
    with talking(root, (BIN / "evalsmith", "serve"), EVALSMITH_ROOT=root / "data") as server:
        result = ask(server, "tools/call", name="check_tool_calls", arguments=arguments)
    assert result["structuredContent"]["calls"] == ["t"]


@pytest.mark.posix
def test_ctrl_c_ends_it_while_stdin_is_open(root):
    with talking(root) as server:
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == -signal.SIGINT
    assert "Traceback" not in (root / "log").read_text()


def test_a_closed_pipe_ends_it_quietly(root):
    with talking(root) as server:
        server.stdout.close()
        send(server, "tools/list", {}, id=1)
        server.stdin.close()
        assert server.wait(30) == 0
    assert "Error" not in (root / "log").read_text()


def test_the_example_client_configuration_starts_this_server(root):
    entry = json.loads((EXAMPLES / "mcp-client-config.json").read_text())["mcpServers"]["evalsmith"]
    assert list(entry["env"]) == ["EVALSMITH_ROOT"]
    with talking(root, (BIN / entry["args"][-1],), EVALSMITH_ROOT=root) as server:
        assert len(ask(server, "tools/list")["tools"]) >= 9
