"""A stand-in for GitHub's runner, and one for its comments API."""

import json
import os
import re
import shutil
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from ruamel.yaml import YAML
from support import BIN, EXAMPLES, PROJECT, write

ACTION = YAML(typ="safe").load(PROJECT / "action.yml")
TOKEN = "token-of-the-job"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


class Comments(BaseHTTPRequestHandler):
    """The comments of pull request 7 in acme/shop, within GitHub's limits."""

    def answer(self):
        github, url = self.server, urlsplit(self.path)
        github.requests.append((self.command, url.path))
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        route = (self.command, url.path.removeprefix("/api/repos/acme/shop/issues"))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}
        if self.command in github.replies:
            return github.replies[self.command]
        if len(sent.get("body", "")) > 65_536:
            return 422, {}
        if route == ("GET", "/api/user"):
            return (403, {}) if github.caller == BOT else (200, github.caller)
        if route == ("GET", "/7/comments"):
            query = {name: int(value) for name, (value,) in parse_qs(url.query).items()}
            size = min(query.get("per_page", 30), 100)
            return 200, github.comments[(query.get("page", 1) - 1) * size :][:size]
        if route == ("POST", "/7/comments"):
            return 201, github.add(sent["body"], github.caller)
        for comment in github.comments:
            if route == ("PATCH", f"/comments/{comment['id']}"):
                comment.update(sent)
                return 200, comment
        return 404, {}

    def do_GET(self):
        status, body = self.answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Comments)
        self.comments, self.requests, self.replies, self.caller = [], [], {}, BOT

    def add(self, body, user):
        self.comments.append({"id": 1000 + len(self.comments), "body": body, "user": user})
        return self.comments[-1]


@pytest.fixture
def github():
    with GitHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@dataclass
class Step:
    code: int
    log: str
    summary: str
    outputs: dict
    commands: list

    def annotations(self, level):
        return [message for name, message in self.commands if name == level]


def obeyed_commands(log):
    """What the runner would act on: `::` after white space, and `##[` anywhere."""
    resume = None
    for line in re.split(r"\r\n|[\r\n]", log):
        command = re.match(r"\s*::([^\s:]+)[^:]*::(.*)", line) or re.search(
            r"##\[([^\s\]]+)[^\]]*\](.*)", line
        )
        if not command:
            continue
        if resume:
            resume = None if command[1] == resume else resume
        elif command[1] == "stop-commands":
            resume = command[2]
        else:
            yield command[1], command[2].replace("%0A", "\n").replace("%25", "%")
    assert resume is None


def read_outputs(text):
    lines, outputs = iter(text.split("\n")[:-1]), {}
    for line in lines:
        if heredoc := re.fullmatch(r"([^=]+)<<(.+)", line):
            outputs[heredoc[1]] = "\n".join(iter(lines.__next__, heredoc[2]))
        else:
            name, outputs[name] = line.split("=", 1)
    return outputs


def expand(text, context):
    return re.sub(r"\$\{\{ *(\S+) *\}\}", lambda found: context[found[1]], text)


@pytest.fixture
def workspace(tmp_path):
    """The caller's repository, holding the example."""
    return shutil.copytree(EXAMPLES, tmp_path / "work space")


@pytest.fixture
def action(tmp_path, workspace, github):
    """Run the step of action.yml. Without `install`, only the command that it ends in."""
    step = ACTION["runs"]["steps"][-1]

    def run(*, install=False, event=None, env=None, matrix=None, cwd=workspace, **given):
        given = {name.replace("_", "-"): value for name, value in given.items()}
        assert given.keys() <= ACTION["inputs"].keys()
        context = {
            f"inputs.{name}": given.get(name, expand(spec["default"], {"github.token": TOKEN}))
            for name, spec in ACTION["inputs"].items()
        } | {"toJSON(matrix)": json.dumps(matrix, indent=2)}
        output, summary = write(tmp_path / "output", ""), write(tmp_path / "summary", "")
        event = write(tmp_path / "event.json", event or {"pull_request": {"number": 7}})
        script = write(tmp_path / "step.sh", expand(step["run"], {}))
        bash = [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", script]
        done = subprocess.run(
            bash if install else [BIN / "evalsmith-action"],
            cwd=cwd,
            env={
                **os.environ,
                "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
                "GITHUB_ACTION_PATH": str(PROJECT),
                "GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}/api",
                "GITHUB_EVENT_PATH": str(event),
                "GITHUB_OUTPUT": str(output),
                "GITHUB_REPOSITORY": "acme/shop",
                "GITHUB_STEP_SUMMARY": str(summary),
                "RUNNER_OS": "Linux",
                "RUNNER_TEMP": str(tmp_path / "runner temp"),
                **(env or {}),
                **{name: expand(value, context) for name, value in step["env"].items()},
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=300,
            check=False,
        )
        written = read_outputs(output.read_text("utf-8"))
        assert written.keys() <= ACTION["outputs"].keys()
        context = {f"steps.{step['id']}.outputs.{n}": written.get(n, "") for n in ACTION["outputs"]}
        outputs = {name: expand(spec["value"], context) for name, spec in ACTION["outputs"].items()}
        log = done.stdout.decode()
        commands = list(obeyed_commands(log))
        return Step(done.returncode, log, summary.read_text("utf-8"), outputs, commands)

    return run


@pytest.fixture
def regressed(workspace):
    """Write a suite in which a case of each id regresses, and return its name."""

    def suite(ids, wanted=("yes",)):
        checks = [{"type": "contains", "value": value} for value in wanted]
        write(workspace / "golden.json", [{"id": i, "input": i, "checks": checks} for i in ids])
        write(workspace / "before.json", dict.fromkeys(ids, " ".join(wanted)))
        write(workspace / "after.json", {i: f"no\n{i}" for i in ids})
        prompts = {"golden": "golden.json", "baseline": "before.json", "candidate": "after.json"}
        return write(workspace / "prompts.yaml", {"prompts": prompts}).name

    return suite
