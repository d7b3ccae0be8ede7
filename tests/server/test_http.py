"""The HTTP server as a process: its guards, its limits and its workers."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from importlib.metadata import version

import pytest
from server.harness import connect, http_server
from support import PROJECT

import evalsmith

PING = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
TOKEN = "a-long-secret"
MIB = 1 << 20


def unless_oldest_sdk(difference):
    return pytest.mark.skipif(version("mcp").startswith("2.3."), reason=f"mcp 2.3 {difference}")


def request(server, method="POST", path="/mcp", body=PING, **headers):
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, path, body if method == "POST" else None, usual | headers)
        response = connection.getresponse()
        response.body = response.read()
        return response


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with http_server(
        tmp_path_factory.mktemp("guarded"),
        EVALSMITH_HTTP_HOST="0.0.0.0",
        EVALSMITH_HTTP_TOKEN=TOKEN,
        EVALSMITH_HTTP_ALLOWED_HOSTS="evals.example, pinned.example:8443",
        LOG_LEVEL="trace",
    ) as server:
        yield server


def test_health_needs_no_token_and_no_known_name(guarded):
    response = request(guarded, "GET", "/healthz", Host="pod.example")
    assert json.loads(response.body) == {"status": "ok", "version": evalsmith.__version__}


def test_it_is_stateless(served):
    response = request(served)
    assert (response.status, response.getheader("Mcp-Session-Id")) == (200, None)


@unless_oldest_sdk("opens an idle stream")
def test_there_is_no_stream_to_get(served):
    assert request(served, "GET").status == 405


@pytest.mark.parametrize(
    ("headers", "by_default", "when_allowed"),
    [
        ({"Host": "localhost"}, 200, 200),
        ({"Origin": "http://localhost:6274"}, 200, 200),
        ({"Host": "other.example"}, 421, 421),
        ({"Host": "localhost.other.example"}, 421, 421),
        ({"Origin": "https://other.example"}, 403, 403),
        ({"Origin": "null"}, 403, 403),
        ({"Host": "evals.example"}, 421, 200),
        ({"Host": "evals.example:3333"}, 421, 200),
        pytest.param({"Host": "Evals.Example"}, 421, 200, marks=unless_oldest_sdk("minds case")),
        ({"Origin": "https://evals.example"}, 403, 200),
        ({"Host": "pinned.example:8443"}, 421, 200),
        ({"Host": "pinned.example:80"}, 421, 421),
    ],
)
def test_host_and_origin_on_any_address(served, guarded, headers, by_default, when_allowed):
    assert request(served, **headers).status == by_default
    assert request(guarded, Authorization=f"Bearer {TOKEN}", **headers).status == when_allowed


def test_the_token(guarded):
    refused = request(guarded)
    assert (refused.status, refused.getheader("WWW-Authenticate")) == (401, "Bearer")
    for wrong in ("Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, "Bearer é"):
        assert request(guarded, Authorization=wrong).status == 401
    assert request(guarded, Authorization=f"bearer {TOKEN}").status == 200
    assert TOKEN not in guarded.log.read_text()


def test_ten_mebibytes_are_accepted_and_no_more(served):
    assert request(served, body=PING.ljust(10 * MIB)).status == 200
    assert request(served, body=PING.ljust(10 * MIB + 1)).status == 413
    assert request(served, body=(b" " * MIB for _ in range(11))).status == 413


def test_a_runaway_regex_stalls_nothing_else(served):
    golden = [{"id": "stuck", "checks": [{"type": "regex", "pattern": "(a+)+$"}]}]
    with connect(served.url) as session:
        arguments = {"golden": golden, "candidate": {"stuck": "a" * 60 + "!"}}
        stuck, answered = session.start("detect_prompt_regression", arguments), 0
        while not stuck.done():
            assert request(served, "GET", "/healthz").status == 200
            quick = session.ok("detect_prompt_regression", golden=golden, candidate={"stuck": "a"})
            assert quick["verdict"] == "pass"
            answered += 1
    # A server that the regex had stalled would answer only just before and just after it.
    assert answered > 4
    text = stuck.result().content[0].text
    assert stuck.result().is_error
    assert all(words in text for words in ("InvalidParams", '"stuck"', "did not finish"))


@pytest.mark.posix
def test_ctrl_c_ends_it_quietly(root):
    with http_server(root) as server:
        assert request(server).status == 200
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 130
    assert "Traceback" not in server.log.read_text()


def test_two_workers_serve(root):
    with http_server(root, EVALSMITH_HTTP_WORKERS=2) as server:
        assert request(server).status == 200


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@unless_oldest_sdk("logs an error when a client hangs up")
def test_load_on_two_workers():
    script = PROJECT / "benchmarks" / "mcp_load.py"
    options = ["--calls=200", "--clients=8", "--workers=2", "--seconds=120"]
    run = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert all(word in run.stdout for word in ("200 calls", "answered", "refused", "dropped"))
