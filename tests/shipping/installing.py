"""Fresh environments, and a check that the server in one of them serves."""

import os
import shutil
import subprocess
import sys

from mcp import StdioServerParameters
from server.harness import connect
from support import BIN, PROJECT

UV = shutil.which("uv", path=f"{BIN}{os.pathsep}{os.environ['PATH']}")


def call(*command, cwd, code=0):
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout if code == 0 else done.stderr


def copy_of_the_project(source):
    for folder in ("src", "examples"):
        shutil.copytree(PROJECT / folder, source / folder)
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / file, source)
    return source


def wheel_of(source):
    # uv builds the sdist first, and the wheel from that.
    call(UV, "build", "--python", sys.executable, cwd=source)
    return next(source.glob("dist/*.whl"))


def new_environment(folder):
    """The folder of its commands."""
    call(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    return folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")


def assert_serves(commands, folder):
    server = StdioServerParameters(command=str(commands / "evalsmith-mcp"), cwd=folder)
    with connect(server) as session:
        assert session.ok("run_suite")["passed"]


def assert_scores_the_example(commands, folder):
    code = "import evalsmith; print(evalsmith.run_suite().suite.retrieval.metrics['mrr'])"
    here = call(sys.executable, "-c", code, cwd=folder)
    assert 0 < float(call(commands / "python", "-c", code, cwd=folder)) == float(here)
