"""Conversations and end state, through each kind of target."""

import json
import sys
import threading
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from recorder.projects import PRELUDE, command
from support import write

import evalsmith

WORDS = ["one", "two", "three"]


def saying(text):
    return [{"type": "exact", "value": text}]


# At each turn the target is to repeat all that the user has said.
TURNS = [{"input": w, "checks": saying(" ".join(WORDS[: n + 1]))} for n, w in enumerate(WORDS)]
CASES = [{"id": name, "turns": TURNS} for name in "ab"]


def recorded(folder, code="", cases=CASES, section="prompts", **record):
    write(folder / "app.py", PRELUDE + code)
    write(folder / "cases.json", cases)
    keys = ("golden", "candidate") if section == "prompts" else ("cases", "traces")
    files = dict(zip(keys, ("cases.json", "recorded"), strict=True))
    write(folder / "evalsmith.yaml", {section: files | {"record": {"trials": 3} | record}})
    done = command(folder, "record")
    assert done.returncode == 0, done.stderr
    return evalsmith.run_suite(folder / "evalsmith.yaml").suite


FROM_HISTORY = """
def answer(text, history):
    assert [message["role"] for message in history] == ["user", "assistant"] * (len(history) // 2)
    return " ".join([message["content"] for message in history[-1:]] + [text])
"""
FROM_MEMORY = """
said = {}
def answer(text, *, session):
    said.setdefault(session, []).append(text)
    return " ".join(said[session])
"""


@pytest.mark.parametrize("code", [FROM_HISTORY, FROM_MEMORY], ids=["history", "session"])
def test_a_function_is_called_for_each_turn_in_one_worker(tmp_path, code):
    assert recorded(tmp_path, code, python="app:answer").passed


def test_a_command_gets_the_history_and_the_session(tmp_path):
    code = """import json
history = json.load(open(os.environ["EVALSMITH_HISTORY"]))
note(os.environ["EVALSMITH_SESSION"])
print(*[message["content"] for message in history[::2]], sys.stdin.read())
"""
    assert recorded(tmp_path, code, command=[sys.executable, "app.py"], trials=1).passed

    sessions = (tmp_path / "calls.log").read_text().split()
    assert sorted(map(sessions.count, set(sessions))) == [3, 3]


class Chat(BaseHTTPRequestHandler):
    """It remembers each conversation by a cookie."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chats, cookie = self.server.chats, SimpleCookie(self.headers["Cookie"] or "")
        name = cookie["chat"].value if "chat" in cookie else body["session"]
        assert (name, self.headers["X-Session"]) == (body["session"],) * 2
        said = chats[name] = [*(chats[name] if "chat" in cookie else ()), body["q"]]
        assert [message["content"] for message in body["messages"][::2]] == said
        assert body["history"] == body["messages"][:-1]
        self.send_response(200)
        self.send_header("Set-Cookie", f"chat={name}")
        self.end_headers()
        self.wfile.write(" ".join(said).encode())

    def log_message(self, *_):
        pass


def test_an_endpoints_cookies_last_for_one_trial(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.chats = {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        body = {"q": "{{input}}"} | {n: f"{{{{{n}}}}}" for n in ("session", "history", "messages")}
        http = {"url": f"http://127.0.0.1:{server.server_port}", "body": body}
        result = recorded(
            tmp_path, http=http | {"headers": {"X-Session": "{{session}}"}}, concurrency=2
        )
        server.shutdown()

    assert result.passed
    assert list(server.chats.values()) == [WORDS] * 6


REPEATING = """
import json
logs = {}
def run(text, session):
    if text == "crash":
        raise KeyError(session)
    log = logs.setdefault(session, [])
    call = {"id": str(len(log)), "type": "function", "function": {"name": text, "arguments": "{}"}}
    log += [{"role": "user", "content": text}, {"role": "assistant", "tool_calls": [call]}]
    log += [{"role": "tool", "tool_call_id": call["id"], "content": "ok"}]
    log += [{"role": "assistant", "content": "done"}]
    return log
"""


def test_repeated_turns_count_once_and_a_crash_names_its_turn(tmp_path):
    def case(name, words):
        return {"id": name, "turns": [{"input": w, "expected": [{"tool": w}]} for w in words]}

    cases = [case("whole", WORDS), case("broken", ["one", "crash", "three"])]

    rows = recorded(tmp_path, REPEATING, cases, "agent", python="app:run").agent_cases.per_case

    assert [row.passes for row in rows] == [3, 0]
    assert "turn 2: KeyError: '[session]'" in rows[1].failures[0]


STOCK = """
def reset():
    open("stock.log", "w").write("5")
def sell(_):
    left = int(open("stock.log").read()) - 1
    time.sleep(0.01)
    open("stock.log", "w").write(str(left))
    return {"answer": "Sold.", "state": {"left": left}}
if __name__ == "__main__":
    print(__import__("json").dumps(reset() if sys.argv[1:] else sell(None)))
"""
SALES = [{"id": "a", "input": "sell", "state": [{"type": "subset", "value": {"left": 4}}]}]


@pytest.mark.parametrize("reset", ["app:reset", ["python", "app.py", "reset"]])
@pytest.mark.parametrize(
    "target", [{"python": "app:sell"}, {"command": [sys.executable, "app.py"]}]
)
def test_a_reset_comes_before_each_trial(tmp_path, target, reset):
    result = recorded(tmp_path, STOCK, SALES, "agent", reset=reset, **target)

    assert result.agent_cases.per_case[0].passes == 3


def test_without_a_reset_state_leaks_and_a_reset_that_fails_stops_the_recording(tmp_path):
    write(tmp_path / "stock.log", "5")
    result = recorded(tmp_path, STOCK, SALES, "agent", python="app:sell", concurrency=1)
    assert result.agent_cases.per_case[0].passes == 1

    with pytest.raises(AssertionError, match=r"record\.reset failed: ZeroDivisionError"):
        recorded(
            tmp_path, STOCK + "def bad(): 1 / 0", SALES, "agent", python="app:sell", reset="app:bad"
        )


def test_a_function_in_this_process_has_turns_too():
    def answer(text, history):
        return " ".join([message["content"] for message in history[::2]] + [text])

    rows = evalsmith.record(answer, CASES, trials=2)

    assert evalsmith.detect_prompt_regression(CASES, candidate=rows).passed
