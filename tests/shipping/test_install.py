"""Installed outside the checkout, the package brings its example, its starters and its server."""

import gzip
import json
import shutil

import pytest
from recorder.projects import BREAKS, edit, start_branch
from shipping.installing import (
    UV,
    assert_scores_the_example,
    assert_serves,
    call,
    copy_of_the_project,
    new_environment,
    wheel_of,
)
from support import EXAMPLES, PROJECT, evalsmith, write

PINS = PROJECT / "requirements/runtime.txt"


def git_url_of(source):
    call("git", "init", cwd=source)
    call("git", "add", ".", cwd=source)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    call("git", *identity, "commit", "--no-gpg-sign", "--no-verify", "-m", "Copy", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel_of, git_url_of])
def test_an_installed_package_works(tmp_path, package):
    source, commands = copy_of_the_project(tmp_path / "source"), new_environment(tmp_path)
    call(UV, "pip", "install", "--python", "venv", "-c", PINS, package(source), cwd=tmp_path)
    shutil.rmtree(source / "src")
    shutil.rmtree(source / "examples")

    installed = commands / "evalsmith"
    report = json.loads(call(installed, "run", "--example", "-f", "json", cwd=tmp_path))
    assert report["passed"]
    assert report == json.loads(evalsmith("run", EXAMPLES / "evalsmith.yaml", "-f", "json").stdout)
    assert report["name"] in call(installed, "run", "--example", "-f", "html", cwd=tmp_path)

    for kind, (file, old, new, broken) in BREAKS.items():
        project = tmp_path / kind
        call(installed, "init", project, "--kind", kind, cwd=tmp_path)
        call(installed, "record", cwd=project)
        start_branch(project)
        assert "PASS" in call(installed, "run", "--against", "main", cwd=project)
        edit(project / file, old, new)
        call(installed, "record", cwd=project)
        call(installed, "run", "--against", "main", "-r", "report.md", cwd=project, code=1)
        assert broken in (project / "report.md").read_text("utf-8")
    assert_serves(commands, tmp_path)


def test_beside_an_older_sdk_only_the_server_is_missing(tmp_path):
    commands = new_environment(tmp_path)
    source = copy_of_the_project(tmp_path / "source")
    call(UV, "pip", "install", "--python", "venv", "mcp==1.30.0", source, cwd=tmp_path)

    advice = '(1.30.0). Run pip install "mcp>=2.3,<3"'
    assert advice in call(commands / "evalsmith-mcp", cwd=tmp_path, code=2)
    assert advice in call(commands / "evalsmith", "serve", cwd=tmp_path, code=2)
    assert advice in call(commands / "evalsmith", "doctor", cwd=tmp_path)
    assert_scores_the_example(commands, tmp_path)

    call(UV, "pip", "install", "--python", "venv", "mcp>=2.3,<3", cwd=tmp_path)
    assert_serves(commands, tmp_path)


# These two are the first that packages stop building for.
@pytest.mark.parametrize("platform", ["x86_64-apple-darwin", "aarch64-pc-windows-msvc"])
def test_every_pin_has_a_wheel(tmp_path, platform):
    target = ["--python-platform", platform, "--python-version", "3.13", "--only-binary", ":all:"]
    assert "polars==" in call(UV, "pip", "compile", "--no-deps", PINS, *target, cwd=tmp_path)


def test_gzip_is_read_where_isal_has_no_wheel(tmp_path):
    write(tmp_path / "without" / "isal.py", "raise ImportError")
    packed = gzip.compress(b"q Q0 b 1 2 tag\nq Q0 a 2 1 tag\n")
    write(tmp_path / "qrels.json", {"q": ["a"]})

    def scored(run):
        files = "qrels.json", write(tmp_path / "run.gz", run)
        return evalsmith("retrieval", *files, cwd=tmp_path, env={"PYTHONPATH": "without"})

    assert "mrr 0.5000" in " ".join(scored(packed).stdout.split())
    for damaged in (packed[:-9], packed[:10] + b"\xff" * 30):
        assert "damaged or cut off" in scored(damaged).stderr
