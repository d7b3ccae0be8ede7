"""Small projects with a target to record, and real git repositories around them."""

import json
import os
import subprocess
import time
from textwrap import dedent

import psutil
from support import BIN, evalsmith, write

import evalsmith as api

# The machine's own git settings and environments have no say.
ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
    "VIRTUAL_ENV": "",
    "CONDA_PREFIX": "",
    "NO_PROXY": "127.0.0.1",
}
ECHO = "def answer(text, **_):\n    note(text)\n    return f'ok {text}'\n"
# Each target can note its calls, and the processes that it starts.
PRELUDE = """import os, subprocess, sys, time
HERE = os.path.dirname(os.path.abspath(__file__))
def note(text, name="calls"):
    with open(os.path.join(HERE, name + ".log"), "a") as log:
        log.write(f"{text}\\n")
def start_children():
    note(os.getpid(), "pids")
    for detached in (False, True):
        child = subprocess.Popen(["sleep", "600"], start_new_session=detached)
        note(child.pid, "pids")
"""


def git(folder, *arguments):
    done = subprocess.run(
        ["git", *map(str, arguments)],
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, message="change"):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def start_branch(folder):
    """Commit everything as main, in a new repository if there is none, and branch off."""
    git(folder, "init", "-qb", "main")
    commit(folder)
    git(folder, "switch", "-qc", "change")


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    write(path, text.replace(old, new))


def command(folder, *arguments, env=None):
    return evalsmith(*arguments, cwd=folder, env=ENVIRONMENT | (env or {}))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Project:
    """A prompts suite whose cases c0, c1, ... have their own ids as inputs, and want "ok"."""

    def __init__(self, folder, code=ECHO, cases=3, name="outputs.jsonl", **record):
        self.folder = folder
        self.recording = folder / "recorded" / name
        self.options = record
        if not record.keys() & {"command", "http"}:
            self.options = {"python": "app:answer"} | record
        self.set_code(code)
        self.set_cases({f"c{n}": f"c{n}" for n in range(cases)} if type(cases) is int else cases)
        self.configure()
        write(folder / ".gitignore", "*.log\n")

    def set_code(self, code):
        write(self.folder / "app.py", PRELUDE + dedent(code))

    def set_cases(self, inputs):
        checks = [{"type": "contains", "value": "ok"}]
        cases = [{"id": name, "input": value, "checks": checks} for name, value in inputs.items()]
        write(self.folder / "golden.json", cases)

    def configure(self, **record):
        self.options |= record
        files = {"golden": "golden.json", "candidate": f"recorded/{self.recording.name}"}
        write(self.folder / "evalsmith.yaml", {"prompts": files | {"record": self.options}})

    def try_record(self, *options, env=None):
        return command(self.folder, "record", *options, env=env)

    def record(self, *options, env=None):
        """The inputs that it called the target with."""
        before = len(self.noted())
        self.done = self.try_record(*options, env=env)
        assert self.done.returncode == 0, self.done.stderr
        return sorted(self.noted()[before:])

    def start_recording(self, *options):
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        arguments = [BIN / "evalsmith", "record", *options]
        return subprocess.Popen(arguments, cwd=self.folder, env=os.environ | ENVIRONMENT, **streams)

    def noted(self, name="calls"):
        log = self.folder / f"{name}.log"
        return log.read_text().splitlines() if log.exists() else []

    def survivors(self):
        return [pid for pid in map(int, self.noted("pids")) if is_running(pid)]

    def files(self):
        """All that is in the folder of recordings."""
        paths = (path for path in self.recording.parent.rglob("*") if path.is_file())
        return {
            path.relative_to(self.recording.parent).as_posix(): path.read_bytes() for path in paths
        }

    def rows(self):
        if self.recording.is_dir():
            files = sorted(self.recording.glob("*.json"))
            return [row for path in files for row in json.loads(path.read_bytes())]
        return [json.loads(line) for line in self.recording.read_bytes().splitlines()]

    def answers(self):
        return {row["id"]: row.get("answer", row.get("error")) for row in self.rows()}

    def run(self, **options):
        return api.run_suite(self.folder / "evalsmith.yaml", **options).suite


# For each kind of `init`: a file, an edit that breaks it, and the id that then fails.
BREAKS = {
    "rag": ("search.py", '.glob("*.md")', '.glob("[ab]*.md")', "export-limit"),
    "agent": ("agent.py", "REFUND_DAYS = 30", "REFUND_DAYS = 60", "refund-too-late"),
    "prompts": ("triage.py", '"twice", ', "", "double-charge"),
}
