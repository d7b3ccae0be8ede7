import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from recorder.projects import ECHO, Project, command, eventually, git
from support import BIN, write

OLD_PYTHONS = [shutil.which("python3.9"), *Path.home().glob(".pyenv/versions/3.9*/bin/python")]


def test_rows_are_in_the_order_of_the_cases_with_their_seconds(tmp_path):
    code = """
    note("imported", "imports")
    def answer(text, mark):
        time.sleep(0.2 if text == "c0" else 0)
        return f"ok {text}{mark}"
    """
    project = Project(tmp_path, code, cases=12, trials=2, concurrency=3, args={"mark": "!"})

    project.record()

    rows = project.rows()
    assert [(r["id"], r["answer"]) for r in rows[:3]] == [("c0", "ok c0!")] * 2 + [("c1", "ok c1!")]
    assert [row["id"] for row in rows] == [f"c{n}" for n in range(12) for _ in range(2)]
    assert rows[0]["seconds"] >= 0.2
    assert len(project.noted("imports")) <= 3
    assert project.run().regression.per_case[0].candidate.samples == 2
    assert {path.name for path in tmp_path.rglob("*")}.isdisjoint(["__pycache__"])
    assert all(name.startswith("outputs.jsonl") for name in project.files())


@pytest.mark.parametrize("prefix", ["", "async "])
def test_just_so_many_calls_run_at_once(tmp_path, prefix):
    code = f"""
    {prefix}def answer(text):
        note("+")
        while open("calls.log").read().count("+") < 5:
            time.sleep(0.01)
        time.sleep(0.02)
        note("-")
        return "ok"
    """
    project = Project(tmp_path, code, cases=30, concurrency=5, timeoutSeconds=60)

    project.record()

    steps = [1 if sign == "+" else -1 for sign in project.noted()]
    assert max(sum(steps[:end]) for end in range(len(steps))) == 5


def test_any_value_is_recorded_as_one_trial(tmp_path):
    code = """
    import asyncio, dataclasses
    @dataclasses.dataclass
    class Verdict:
        status: str
    async def stream():
        yield "o"
        await asyncio.sleep(0)
        yield "k"
    def answer(kind):
        reply = {"role": "assistant", "content": "ok"}
        return {
            "array": lambda: ["ok", "not"],
            "object": lambda: Verdict("ok"),
            "chunks": lambda: iter("ok"),
            "stream": stream,
            "messages": lambda: [{"role": "user", "content": "hello"}, reply],
            "response": lambda: {"choices": [{"message": reply, "finish_reason": "stop"}]},
            "half an emoji": lambda: "ok \\ud83d",
            "nan": lambda: {"ok": float("nan")},
        }[kind]()
    """
    wanted = {"array": '["ok","not"]', "object": '{"status":"ok"}', "nan": '{"ok":null}'}
    wanted |= dict.fromkeys(["chunks", "stream", "messages", "response"], "ok")
    wanted["half an emoji"] = "ok \ufffd"
    project = Project(tmp_path, code, cases={kind: kind for kind in wanted})

    project.record()

    rows = project.run().regression.per_case
    assert {row.id: row.candidate.samples or 1 for row in rows} == dict.fromkeys(wanted, 1)
    assert all(row.candidate.passed for row in rows)
    answers = project.answers()
    assert all(answers[kind] == wanted[kind] for kind in ("array", "chunks", "half an emoji"))


FAULTS = """
import signal
def answer(text):
    note(text)
    if text == "hang":
        start_children()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        __import__("re").match("(a+)+$", "a" * 99 + "b")
    if text == "exit":
        note(subprocess.Popen(["sleep", "600"]).pid, "pids")
        print("MemoryError: out of room", file=sys.stderr)
        os._exit(3)
    if text == "signal":
        os.kill(os.getpid(), signal.SIGKILL)
    if text == "chatty":
        start_children()
        print('{"value": "forged"}\\n' * 100_000)
        os.write(1, b"\\xff\\x1b[2J" * 1000)
        subprocess.run(["echo", "from a child"])
        assert sys.stdin.read() == ""
    if text == "raise":
        raise KeyError("gone")
    if text == "quit":
        sys.exit(0)
    return {"none": None, "unknown": object(), "huge": "x" * 2**24}.get(text, "ok")
"""


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.posix
def test_each_fault_fails_its_own_trial_and_leaves_no_process(tmp_path, concurrency):
    errors = {
        "hang": "timed out after 2 s",
        "exit": "the Python process exited with code 3: MemoryError: out of room",
        "signal": "was killed by signal 9",
        "raise": "KeyError: 'gone'",
        "quit": "SystemExit: 0",
        "none": "the answer is null",
        "unknown": "the class object is not known",
        "huge": "larger than the limit of 15 MiB",
    }
    names = ["first", *errors, "chatty", "last"]
    cases = {name: name for name in names}
    project = Project(tmp_path, FAULTS, cases, concurrency=concurrency, timeoutSeconds=2)

    assert project.record("--keep-going") == sorted(names)

    answers = project.answers()
    assert [answers[name] for name in ("first", "chatty", "last")] == ["ok"] * 3
    assert {name: part for name, part in errors.items() if part not in answers[name]} == {}
    assert "8 trials failed" in project.done.stdout
    assert project.done.stderr == ""
    assert len(project.noted("pids")) == 7
    eventually(lambda: not project.survivors(), 5)
    assert project.run().regression.failed_cases == 8


def test_verbose_shows_what_the_function_prints_as_text(tmp_path):
    project = Project(tmp_path, "def answer(text):\n print('\\x1b[2Jthinking')\n return 'ok'", 1)

    project.record("--verbose")

    assert project.done.stderr == "\\x1b[2Jthinking\n"


def test_the_first_calls_failing_stops_it_and_keeps_nothing(tmp_path):
    code = "def answer(text):\n note(text)\n time.sleep(0.02)\n return 'ok' + os.environ['MODEL']"
    project = Project(tmp_path, code, cases=500, concurrency=2)

    done = project.try_record()

    assert done.returncode == 2
    assert "the first 5 trials failed" in done.stderr
    assert "KeyError: 'MODEL'" in done.stderr.splitlines()[-1]
    assert 'app.py", line' in done.stderr
    assert len(project.noted()) < 20
    assert list(project.recording.parent.iterdir()) == []
    project.set_cases({f"c{n}": "x" for n in range(6)})
    assert len(project.record("--keep-going")) == 6
    assert len(project.record("--retry-errors", env={"MODEL": "m"})) == 6
    assert project.run().passed


def test_one_bad_case_with_many_trials_does_not_stop_it(tmp_path):
    project = Project(
        tmp_path, "def answer(t):\n note(t)\n return 'ok' + str(1 / int(t[1]))", trials=6
    )

    assert len(project.record()) == 18
    assert project.record("--retry-errors", "--keep-going") == ["c0"] * 6


@pytest.mark.parametrize(
    ("code", "target", "cause"),
    [
        ("import absent_library", "app:answer", "No module named 'absent_library'"),
        (ECHO, "app:anwser", "has no attribute 'anwser'"),
        (ECHO, "app:HERE", "HERE is a str, not a function"),
        ("os._exit(7)", "app:answer", "exited with code 7"),
    ],
)
def test_an_import_that_fails_names_the_interpreter(tmp_path, code, target, cause):
    done = Project(tmp_path, code, python=target).try_record()

    assert done.returncode == 2
    assert cause in done.stderr
    assert "(evalsmith's own); --python" in done.stderr


@pytest.mark.posix
def test_a_module_that_only_one_process_can_load_gets_one_worker(tmp_path):
    code = "import fcntl\nlock = open('db.log', 'w')\nfcntl.flock(lock, fcntl.LOCK_EX | 4)\n"
    code += "def answer(text):\n time.sleep(0.1)\n return 'ok'"
    project = Project(tmp_path, code, cases=15)

    project.record()

    assert set(project.answers().values()) == {"ok"}
    assert project.done.stderr.count("Fewer calls run at once") == 1


@pytest.mark.posix
def test_a_store_that_fails_most_calls_leaves_the_old_recording(tmp_path):
    project = Project(tmp_path, cases=30)
    project.record()
    old = project.recording.read_bytes()
    project.set_code("""
    import fcntl
    lock = open("db.log", "w")
    def answer(text):
        note(text)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        while len(open("calls.log").readlines()) < 60:
            time.sleep(0.01)
        return "ok now"
    """)

    done = project.try_record()

    assert (done.returncode, project.recording.read_bytes()) == (2, old)
    assert "29 of 30 trials failed" in done.stderr
    assert "concurrency: 1" in done.stderr
    project.configure(concurrency=1)
    assert len(project.record()) == 29
    assert project.run().passed


def test_calls_start_no_faster_than_the_rate(tmp_path):
    project = Project(
        tmp_path, "def answer(_):\n note(time.time())\n return 'ok'", 4, perMinute=200
    )

    starts = list(map(float, project.record()))

    assert starts[-1] - starts[0] > 0.6
    assert all(row["seconds"] < 0.25 for row in project.rows())


def test_libraries_get_to_clean_up_but_not_to_linger(tmp_path):
    code = (
        "import atexit\natexit.register(time.sleep, 600)\natexit.register(note, 'bye', 'exits')\n"
    )
    project = Project(tmp_path, code + "note(os.getpid(), 'pids')\n" + ECHO, concurrency=1)

    project.record()

    assert (project.noted("exits"), project.survivors()) == (["bye"], [])


@pytest.mark.posix
def test_the_projects_own_interpreter_runs_the_function(tmp_path):
    for name in (".venv", "active", "named"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / name], check=True)
    git(tmp_path, "init", "-q")
    code = """
    import importlib.util
    def answer(text):
        return os.path.basename(sys.prefix) + str(importlib.util.find_spec("evalsmith"))
    """
    project = Project(tmp_path / "evals", code, cases=1)

    def used(*options, **variables):
        project.record("--afresh", *options, env=variables)
        return project.answers()["c0"].removesuffix("None")

    assert used() == used(VIRTUAL_ENV=sys.prefix) == ".venv"
    assert used(VIRTUAL_ENV=str(tmp_path / "active")) == "active"
    assert used("--python", "../named/bin/python") == "named"
    project.configure(interpreter="../named")
    assert used(VIRTUAL_ENV=str(tmp_path / "active")) == "named"
    assert "was not found" in project.try_record("--afresh", "--python", "python0").stderr


def works(python):
    return python and not subprocess.run([python, "-V"], capture_output=True).returncode


@pytest.mark.parametrize("concurrency", [1, 2])
def test_the_worker_runs_on_python_3_9(tmp_path, concurrency):
    if not (python := next(filter(works, OLD_PYTHONS), None)):
        pytest.skip("Python 3.9 is not installed")
    code = "async def answer(text):\n assert text != 'c1'\n return {'ok': sys.version_info[:2]}"
    project = Project(tmp_path, code, interpreter=str(python), concurrency=concurrency)

    project.record()

    assert project.answers() == {"c0": '{"ok":[3,9]}', "c1": "AssertionError", "c2": '{"ok":[3,9]}'}


def test_a_module_in_the_current_folder_runs_there(tmp_path):
    project = Project(tmp_path / "evals", python="shop.chat:Bot.answer", args=[2])
    code = "class Bot:\n def answer(text, times):\n  return open('reply.txt').read() * times"
    write(tmp_path / "shop/chat.py", code)
    write(tmp_path / "reply.txt", "ok")

    assert command(tmp_path, "record", "evals/evalsmith.yaml").returncode == 0
    assert set(project.answers().values()) == {"okok"}


def test_a_sweep_is_a_line_for_each_config(tmp_path):
    write(tmp_path / "search.py", "def find(q, top, step=1):\n return ['x', q][::step][:top]")
    write(tmp_path / "queries.csv", "id,text\nq1,a\nq2,b\n")
    write(tmp_path / "qrels.json", {"q1": ["a"], "q2": ["b"]})
    shared = {"python": "search:find", "args": {"top": 2}, "sources": "search.py"}
    labels = {"qrels": "qrels.json", "queries": "queries.csv"}
    configs = [
        {"name": "today", "run": "run.jsonl"},
        {"name": "flipped", "run": "flipped.jsonl", "record": {"args": {"step": -1}}},
        {"name": "short", "run": "short.jsonl", "record": {"args": {"top": 1}}},
    ]
    suite = {
        "retrieval": {**labels, "run": "run.jsonl", "record": shared},
        "compare": {"metric": "mrr", "configs": configs},
    }
    write(tmp_path / "evalsmith.yaml", suite)

    assert command(tmp_path, "record", "--only", "short").stdout.count("\n") == 1
    assert "run.jsonl has not been recorded" in command(tmp_path, "run").stderr
    assert "short.jsonl: up to date" in command(tmp_path, "record").stdout
    report = json.loads(command(tmp_path, "run", "-f", "json").stdout)
    means = {c["name"]: c["interval"]["mean"] for c in report["comparison"]["configs"]}
    assert means == {"flipped": 1, "today": 0.5, "short": 0}


def test_a_failed_query_scores_nothing_and_hits_that_are_no_hits_fail(tmp_path):
    write(tmp_path / "search.py", "def find(q):\n return {'a': [q], 'b': 'b', 'c': [{'n': 1}]}[q]")
    write(tmp_path / "queries.json", {name: name for name in "abcd"})
    write(tmp_path / "qrels.json", {name: [name] for name in "abcd"})
    files = {"qrels": "qrels.json", "queries": "queries.json", "run": "run.jsonl"}
    write(tmp_path / "evalsmith.yaml", {"retrieval": files | {"record": {"python": "search:find"}}})

    assert "3 trials failed" in command(tmp_path, "record").stdout
    scores = json.loads(command(tmp_path, "run", "-f", "json").stdout)["retrieval"]
    assert (scores["metrics"]["mrr"], scores["failedQueries"]) == (0.25, ["b", "c", "d"])


@pytest.mark.posix
def test_an_interpreter_may_be_a_wrapper_that_prints_and_closes_other_files(tmp_path):
    code = "import subprocess, sys\nprint('welcome', flush=True)\n"
    code += "sys.exit(subprocess.call([sys.executable, *sys.argv[1:]]))"
    write(tmp_path / "wrapper", f"#!{sys.executable}\n{code}").chmod(0o755)

    assert Project(tmp_path, interpreter="./wrapper").record() == ["c0", "c1", "c2"]


@pytest.mark.posix
def test_a_process_that_the_shell_started_before_it_is_left_alone(tmp_path):
    project = Project(tmp_path)
    script = 'sleep 60 >/dev/null & echo $! >pids.log; exec "$0" record'

    subprocess.run(["sh", "-c", script, BIN / "evalsmith"], cwd=tmp_path, check=True)

    (server,) = project.survivors()
    os.kill(server, signal.SIGTERM)
