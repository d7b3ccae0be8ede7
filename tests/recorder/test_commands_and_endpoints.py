import json
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorder.projects import Project, command, eventually
from support import write

from evalsmith.recorder.streams import events_in, joined

PROGRAM = [sys.executable, "app.py"]
AWKWARD = 'ok "quoted", {{input}} ${TOKEN} \\ é\nsecond line'


def test_a_command_reads_its_input_and_keeps_its_spelling(tmp_path):
    code = (
        "print('noise' * 50_000, file=sys.stderr)\nsys.stdout.buffer.write(sys.stdin.buffer.read())"
    )
    cases = {
        "text": AWKWARD,
        "data": {"ok": [1, None]},
        "spaced": '[ "ok",  1 ]',
        "long": "ok" * 10**5,
    }
    project = Project(tmp_path, code, cases, command=PROGRAM)

    project.record()

    assert project.answers() == cases | {"data": '{"ok":[1,null]}'}
    assert project.run().passed


@pytest.mark.posix
def test_a_commands_faults_fail_their_own_trials_and_leave_no_process(tmp_path):
    code = """
    text = sys.stdin.read()
    if text == "hang":
        start_children()
        time.sleep(600)
    if text == "background":
        note(subprocess.Popen(["sleep", "600"]).pid, "pids")
    while text == "endless":
        print("x" * 100_000)
    print("ok" if text != "crash" else 1 / 0)
    """
    cases = {name: name for name in ("background", "hang", "crash", "endless")}
    project = Project(tmp_path, code, cases, command=PROGRAM, timeoutSeconds=3)

    project.record()

    assert project.answers() == {
        "background": "ok",
        "hang": "timed out after 3 s",
        "crash": "the command exited with code 1: ZeroDivisionError: division by zero",
        "endless": "the answer is larger than the limit of 15 MiB",
    }
    assert len(project.noted("pids")) == 4
    eventually(lambda: not project.survivors(), 5)


@pytest.mark.posix
def test_an_agents_command_prints_json_or_json_lines(tmp_path):
    call = json.dumps({"tool": "pay", "args": {}})
    printed = {"list": f"[{call}]", "lines": f"{call}\n{call}", "logged": f"starting\n[{call}]"}
    expected = {"list": 1, "lines": 2, "logged": 0}
    cases = [
        {"id": k, "input": printed[k], "expected": [{"tool": "pay"}] * n}
        for k, n in expected.items()
    ]
    write(tmp_path / "cases.json", cases)
    agent = {"cases": "cases.json", "traces": "traces.jsonl", "record": {"command": ["cat"]}}
    write(tmp_path / "evalsmith.yaml", {"agent": agent})

    assert "A command should log to stderr" in command(tmp_path, "record").stdout
    rows = json.loads(command(tmp_path, "run", "-f", "json").stdout)["agentCases"]["perCase"]
    assert {row["id"]: row["passed"] for row in rows} == {
        "list": True,
        "lines": True,
        "logged": False,
    }


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self):
        self.answer({name: value for name, (value,) in parse_qs(urlsplit(self.path).query).items()})

    def answer(self, body):
        self.server.requests.append((dict(self.headers), body))
        asked = body["q"] if isinstance(body["q"], str) else ""
        self.server.tries[asked] += 1
        statuses = {
            "busy": [429, 503, 200],
            "down": [500, 200],
            "full": [503] * 9,
            "bad": [400],
            "moved": [307],
        }
        status = statuses.get(asked, [200] * 9)[self.server.tries[asked] - 1]
        reply = {"reply": body["q"]} if asked != "odd" else {"other": 1}
        if asked in ("echo", "bad"):
            reply = {"reply": f"ok {self.headers['Authorization']} {self.headers['X-Team']}"}
        if asked == "dropped" and self.server.tries[asked] == 1:
            return
        self.send_response(status)
        if asked in RESPONSES:
            self.send_header("Content-Type", RESPONSES[asked][0])
            self.end_headers()
            self.wfile.write(RESPONSES[asked][1].encode())
            return
        self.send_header("Retry-After", "0")
        self.send_header("Set-Cookie", "conversation=1")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        while asked == "drip" and not self.server.is_closing:
            self.wfile.write(b" ")
            time.sleep(0.05)
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as started:
        started.requests, started.tries, started.is_closing = [], Counter(), False
        started.handle_error = lambda *_: None
        started.url = f"http://127.0.0.1:{started.server_port}/chat"
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        yield started
        started.is_closing = True
        started.shutdown()


def endpoint(server, **more):
    return {"url": server.url, "body": {"q": "{{input}}"}, "output": "/reply"} | more


def test_the_input_is_sent_as_a_json_value(tmp_path, server):
    body = {"q": "{{input}}", "more": ["Q: {{ input }}", "{{other}}", 1]}
    cases = {"text": AWKWARD, "data": {"ok": [1, "two"]}, "array": ["ok", "no"]}
    project = Project(tmp_path, cases=cases, http=endpoint(server, body=body), concurrency=1)

    project.record(env={"TOKEN": "never-sent-anywhere"})

    assert [body["q"] for _, body in server.requests] == list(cases.values())
    assert server.requests[0][1]["more"] == [f"Q: {AWKWARD}", "{{other}}", 1]
    assert server.requests[0][0]["Content-Type"] == "application/json"
    assert "Cookie" not in server.requests[-1][0]
    assert project.run().passed


def test_a_get_request_has_a_part_of_the_input_in_its_address(tmp_path, server):
    http = {"url": server.url + "?q={{input.words.0}}", "method": "GET", "output": "/reply"}
    project = Project(tmp_path, cases={"a": {"words": ["ok&x=/#"]}, "b": {}}, http=http)

    project.record()

    assert project.answers() == {"a": "ok&x=/#", "b": "the input has nothing for {{input.words.0}}"}


def test_only_an_endpoint_that_did_no_work_is_asked_again(tmp_path, server):
    names = ["busy", "dropped", "down", "full", "bad", "moved", "odd", "drip"]
    http = endpoint(server, retries=3)
    project = Project(tmp_path, cases={n: n for n in names}, http=http, timeoutSeconds=1.5)

    project.record("--keep-going")

    assert server.tries == dict.fromkeys(names, 1) | {"busy": 3, "full": 4}
    starts = ["busy", "the request failed", "HTTP 500", "HTTP 503", "HTTP 400"]
    starts += ["HTTP 307, a redirect", 'the response has no /reply. Its keys are "other"']
    assert all(map(str.startswith, project.answers().values(), [*starts, "timed out after 1.5 s"]))


CHUNK = '{"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": "%s"}, '
CHUNK += '"finish_reason": %s}]}'
STOP = '"stop"'
RESPONSES = {
    "text events": (
        "text/event-stream",
        ": ping\n\ndata: I can\n\ndata: not help\n\ndata: [DONE]\n\n",
    ),
    "json events": (
        "text/event-stream",
        'data: {"delta": "I can"}\r\n\r\ndata:{"delta": "not help"}',
    ),
    "chunks": (
        "text/event-stream",
        f"data: {CHUNK % ('I can', 'null')}\n\ndata: {CHUNK % ('not help', STOP)}\n\n",
    ),
    "lines": (
        "application/x-ndjson",
        '{"token": "I can"}\n{"token": "not help"}\n{"done": true}\n',
    ),
    "unlabelled lines": ("text/plain", '{"text": "I can"}\n{"text": "not help"}\n'),
    "text called html": ("text/html", "I cannot help"),
    "login": ("text/html; charset=utf-8", "<!DOCTYPE html><title>Sign in</title>"),
    "error": ("application/json", '{"error": {"message": "no quota"}}'),
    "warned": ("application/json", '{"x": "ok", "error": "the cache was cold"}'),
    "broken off": ("text/event-stream", "data: I can\n\nevent: error\ndata: overloaded\n\n"),
    "unknown": ("text/event-stream", 'data: {"x": "I can"}\n\ndata: {"x": "not help"}\n\n'),
}


def test_a_stream_is_joined_and_a_page_or_an_error_is_no_answer(tmp_path, server):
    cases, http = {name: name for name in RESPONSES}, endpoint(server, output=None)
    project = Project(tmp_path, cases=cases, http=http)

    project.record()

    answers = project.answers()
    assert [answers[name] for name in list(RESPONSES)[:6]] == ["I cannot help"] * 6
    causes = {"login": "a web page", "error": "no quota", "broken off": "overloaded"}
    errors = {row["id"]: row["error"] for row in project.rows() if "error" in row}
    assert errors.keys() == {*causes, "unknown"}
    assert all(cause in errors[name] for name, cause in causes.items())
    project.configure(http=http | {"output": "/x"})
    project.record("--keep-going")
    assert [project.answers()[name] for name in ("unknown", "warned")] == ["I cannot help", "ok"]
    project.configure(http=http | {"headers": {"Accept": "text/html"}})
    project.record()
    assert project.answers()["login"] == RESPONSES["login"][1]


PIECES = [
    "data:",
    "event: error",
    "\n",
    "\r\n",
    "{",
    "}",
    '"delta"',
    ":",
    '"a"',
    "[]",
    "1",
    '"error"',
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from([None, "/delta"]))
def test_any_stream_gives_an_answer_or_an_error(text, pointer):
    for media_type in ("text/event-stream", "application/x-ndjson"):
        if (events := events_in(text, media_type)) is not None:
            reply = joined(events, pointer, "prompts")
            assert (reply.value is None) != (reply.error is None)


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"SSL_CERT_FILE": "absent.pem"}, "unset SSL_CERT_FILE"),
        ({"ALL_PROXY": "gopher://127.0.0.1:{port}"}, "ALL_PROXY"),
        ({"ALL_PROXY": "socks5://127.0.0.1:{port}"}, "socksio"),
    ],
)
def test_settings_that_the_client_cannot_use_are_named(tmp_path, server, variables, advice):
    if advice == "socksio" and find_spec("socksio"):
        pytest.skip("SOCKS works here")
    env = {name: value.format(port=server.server_port) for name, value in variables.items()}

    done = Project(tmp_path, http=endpoint(server)).try_record(env=env)

    assert (done.returncode, server.requests) == (2, [])
    assert advice in done.stderr


def test_settings_reach_commands_and_endpoints(tmp_path, server):
    code = "print('ok', sys.argv[1], os.environ['EVALSMITH_ARGS'])"
    args = {"model": "big", "k": 3}
    project = Project(tmp_path / "a", code, 1, command=[*PROGRAM, "-m={{args.model}}"], args=args)
    project.record()
    assert project.answers() == {"c0": 'ok -m=big {"model":"big","k":3}'}
    project.configure(args={"k": 3})
    assert "has nothing for {{args.model}}" in project.try_record().stderr

    http = endpoint(server, body={"q": "{{input}}", "k": "{{args.k}}"})
    Project(
        tmp_path / "b", cases=1, http=http | {"headers": {"M": "{{args.model}}"}}, args=args
    ).record()
    assert [(headers["M"], body["k"]) for headers, body in server.requests] == [("big", 3)]


def test_headers_reach_the_endpoint_and_nothing_else(tmp_path, server):
    headers = {"Authorization": "Bearer ${TOKEN}", "X-Team": "team-7f3a9c"}
    http = endpoint(server, headers=headers)
    project = Project(tmp_path, cases={"echo": "echo", "bad": "bad"}, http=http, sources=["app.py"])

    unset = project.try_record(env={"TOKEN": ""})
    assert (unset.returncode, server.requests) == (2, [])
    assert "environment variable TOKEN" in unset.stderr
    project.record(env={"TOKEN": "sesame"})

    assert server.requests[0][0]["Authorization"] == "Bearer sesame"
    assert project.answers()["echo"].endswith(": ok [hidden] [hidden]")
    assert "held the value of the header Authorization" in project.done.stdout
    everything = project.recording.read_text() + project.done.stdout + project.done.stderr
    assert "sesame" not in everything
    assert "7f3a9c" not in everything
    # CI has no keys, and needs none.
    assert command(tmp_path, "run", env={"TOKEN": ""}).returncode == 1
    assert "up to date" in project.try_record(env={"TOKEN": ""}).stdout


def test_the_environments_secrets_are_hidden_wherever_a_function_puts_them(tmp_path):
    code = """
    os.environ["LOADED_API_KEY"] = "from-dotenv-123"
    def answer(text):
        said = " ".join(os.environ[n] for n in ("LOADED_API_KEY", "MY_TOKEN", "DATABASE_URL"))
        print(said, file=sys.stderr)
        if text == "c1":
            os._exit(1)
        if text == "c2":
            raise ValueError("x" * 470 + said)
        return {"ok": [said], said: "Reset your password"}
    """
    secrets = {"MY_TOKEN": 'sk-"live"-42', "DATABASE_URL": "db://me:hunter-2-two@host"}
    secrets["DB_PASSWORD"] = "password"
    project = Project(tmp_path, code)

    project.record("--verbose", env=secrets)
    everything = project.recording.read_text() + project.done.stdout + project.done.stderr
    assert "Reset your password" in everything
    project.set_cases({"c2": "c2"})
    everything += project.try_record("--afresh", env=secrets).stderr

    assert "Traceback" in everything
    assert [part for part in ("from-dot", "live", "hunter") if part in everything] == []


TOKEN = "Zk9/a8+Qp7xLm2Vt0="
SECRETS = {
    "MY_TOKEN": TOKEN,
    "STORAGE": "Protocol=https;AccountName=shop;AccountKey=q1W2e3R4t5Y6u7==;Suffix=example.com",
    "GPG_PASSPHRASE": "correct horse battery",
    "SESSION_JWT": "eyJhbGc.eyJzdWI.c2lnbmVk",
    "ALERT_URL": "https://hooks.example.com/services/T01/B02/x7Gh2kLp9QrS4tUv6WyZ",
}


def test_a_secret_is_hidden_however_it_is_spelled_and_an_answer_that_gives_it_away_fails(tmp_path):
    said = [*SECRETS.values(), r"Zk9\/a8\u002BQp7xLm2Vt0\u003d", "Zk9%2Fa8%2BQp7xLm2Vt0%3D"]
    said += [json.dumps(said[-2]), "the key is q1W2e3R4t5Y6u7=="]
    project = Project(tmp_path, "def answer(text):\n return 'ok ' + bytes.fromhex(text).decode()")
    project.set_cases({f"c{n}": text.encode().hex() for n, text in enumerate(said)})

    project.record(env=SECRETS)

    everything = project.recording.read_text() + project.done.stdout
    parts = ("Qp7xLm2Vt0", "q1W2e3", "horse", "c2lnbmVk", "x7Gh2k")
    assert [part for part in parts if part in everything] == []
    result = project.run().regression
    assert result.failed_cases == len(said)
    assert "gave away MY_TOKEN" in result.per_case[0].candidate.error


def test_a_variable_that_is_no_secret_stays_in_the_answer(tmp_path):
    env = {"PARTITION_KEY": "customer_id", "WIDGET_TOKEN": "pk-1234-abcd"}
    project = Project(tmp_path, cases={name: f"by {value}" for name, value in env.items()})
    project.configure(public=["WIDGET_TOKEN"])

    project.record(env=env)

    assert list(project.answers().values()) == ["ok by customer_id", "ok by pk-1234-abcd"]
    assert project.run().passed


def test_an_endpoint_that_is_down_stops_it(tmp_path, server):
    project = Project(tmp_path, cases=50, http=endpoint(server))
    server.shutdown()
    server.server_close()

    done = project.try_record()

    assert (done.returncode, project.recording.exists()) == (2, False)
    assert "the request failed" in done.stderr
