"""A recording is never stale unseen, and trying things out is cheap."""

import json
import os
import shutil
import sys

import pytest
from recorder.projects import Project, command, commit, edit, git, start_branch
from support import write

from evalsmith import InputError, run_suite

COMMAND = "import lib\ntext = sys.stdin.read()\nnote(text)\nprint(lib.WORD, text)"


def refusal(suite):
    with pytest.raises(InputError) as caught:
        run_suite(suite / "evalsmith.yaml")
    return str(caught.value)


def command_project(folder):
    write(folder / "lib.py", "WORD = 'ok'")
    return Project(folder, COMMAND, cases=1, command=[sys.executable, "-B", "app.py"])


@pytest.mark.parametrize("state", ["no git", "nothing committed", "committed"])
def test_without_sources_any_file_of_the_project_counts(tmp_path, state):
    project = command_project(tmp_path)
    if state != "no git":
        git(tmp_path, "init", "-qb", "main")
    project.record()
    if state == "committed":
        commit(tmp_path)
    write(tmp_path / "report.html", "written later")

    assert project.run().passed
    assert project.record() == []
    write(tmp_path / "lib.py", "WORD = 'no'")
    assert '"lib.py" changed' in refusal(tmp_path)
    (tmp_path / "lib.py").unlink()
    assert '"lib.py" was removed' in refusal(tmp_path)


def test_a_new_file_counts_once_git_tracks_it_and_a_scratch_file_never(tmp_path):
    project = command_project(tmp_path / "repo/evals")
    start_branch(tmp_path / "repo")
    write(tmp_path / "repo/src/new.js", "one")
    write(tmp_path / "repo/scratch.txt", "one")
    project.record()
    git(tmp_path / "repo", "add", "src", "evals")
    git(tmp_path / "repo", "commit", "-qm", "record")
    git(tmp_path, "clone", "-q", "repo", "clone")

    assert run_suite(tmp_path / "clone/evals/evalsmith.yaml").passed
    write(tmp_path / "repo/scratch.txt", "two")
    assert project.run().passed
    write(tmp_path / "repo/src/new.js", "two")
    assert '"../src/new.js" changed' in refusal(project.folder)
    git(tmp_path / "clone", "mv", "src/new.js", "src/other.js")
    commit(tmp_path / "clone")
    assert 'other.js" was added; "../src/new.js" was removed' in refusal(tmp_path / "clone/evals")


def test_one_suites_recording_is_no_source_of_anothers(tmp_path):
    projects = [Project(tmp_path / "a", name="outputs"), Project(tmp_path / "b")]
    start_branch(tmp_path)
    for project in projects:
        project.record()
        commit(tmp_path)

    assert all(project.run().passed for project in projects)


@pytest.mark.posix
def test_a_link_or_a_submodule_that_points_elsewhere_is_a_change(tmp_path):
    project = command_project(repo := tmp_path / "repo")
    (repo / "current").symlink_to("v1")
    git(repo, "init", "-qb", "main")
    git(repo, "init", "-q", "vendor")
    commit(repo / "vendor")
    commit(repo)
    project.record()
    start_branch(repo)
    shutil.copytree(repo, tmp_path / "export", symlinks=True, ignore=lambda *_: [".git"])
    assert run_suite(tmp_path / "export/evalsmith.yaml").passed

    (repo / "current").unlink()
    (repo / "current").symlink_to("v2")
    commit(repo / "vendor")
    commit(repo)

    assert '"current@", "vendor@" changed' in refusal(repo)
    project.record()
    assert project.run(against="main").warnings == []


@pytest.mark.posix
def test_a_file_counts_under_the_link_that_led_to_it_whatever_its_date(tmp_path):
    project = Project(tmp_path, "def answer(_):\n return open('now').read()", sources=["app.py"])
    for name in ("v1", "v2"):
        write(tmp_path / name, f"ok {name}")
    os.utime(tmp_path / "v1", (4e9, 4e9))
    (tmp_path / "now").symlink_to("v1")
    project.record()
    start_branch(tmp_path)
    assert project.run(against="main").passed

    (tmp_path / "now").unlink()
    (tmp_path / "now").symlink_to("v2")

    assert '"now" changed' in refusal(tmp_path)


READER = """
import glob, importlib.metadata, sqlite3, lib
list(importlib.metadata.distributions())
def answer(text):
    note(text)
    import late
    sqlite3.connect("shop.db").execute("select 1")
    open("fixture.log").close()
    return open("prompt.txt").read() + str(len(glob.glob("docs/*.md")))
"""


def test_what_a_function_imports_or_reads_counts_though_it_is_not_listed(tmp_path):
    read = ("lib.py", "late.py", "prompt.txt", "shop.db", "fixture.log", "docs/a.md")
    for name in (*read, "unread.py"):
        write(tmp_path / name, "" if name.endswith(".db") else "ok = 1")
    project = Project(tmp_path, READER, sources=["app.py"])
    write(tmp_path / ".gitignore", "calls.log\n")
    start_branch(tmp_path)
    # Python then opens only the bytecode of these.
    assert __import__("compileall").compile_dir(tmp_path, quiet=1)
    project.record()

    write(tmp_path / "unread.py", "changed")
    assert project.run().passed
    for name in (*read, "docs/b.md"):
        write(tmp_path / name, "changed")
        assert f'"{name}"' in refusal(tmp_path)
        git(tmp_path, "checkout", "-q", ".")


def test_a_grader_and_its_examples_count_only_if_the_target_uses_them(tmp_path):
    project = Project(tmp_path)
    write(tmp_path / "graders.py", "def fine(answer):\n    return 'ok' in answer")
    write(tmp_path / "examples.csv", "answer,passed\nok,true\nno,false\n")
    check = {"type": "python", "function": "graders:fine", "examples": "examples.csv"}
    edit(tmp_path / "evalsmith.yaml", '"golden":', f'"checks": [{json.dumps(check)}], "golden":')
    start_branch(tmp_path)
    project.record()

    edit(tmp_path / "graders.py", "'ok'", "'k'")
    edit(tmp_path / "examples.csv", "no,", "never,")
    assert "grades are missing or stale" in refusal(tmp_path)
    assert (project.record(), project.run().passed) == ([], True)
    edit(tmp_path / "app.py", "def answer", "import graders\ndef answer")
    project.record()
    edit(tmp_path / "graders.py", "'k'", "'ok'")
    assert '"graders.py" changed' in refusal(tmp_path)


INDEXED = "def answer(text):\n note(text)\n return open('index/chunks.txt').read()"
INGEST = (
    "import os\nos.makedirs('index', exist_ok=True)\nopen('index/chunks.txt', 'w').write('ok 1')"
)


def test_record_sees_that_an_ignored_index_has_changed(tmp_path):
    project = Project(tmp_path / "repo", INDEXED, cases=1, sources=["app.py"])
    write(project.folder / ".gitignore", "*.log\nindex/\n")
    write(project.folder / "index/chunks.txt", "ok 1")
    start_branch(project.folder)
    project.record()
    commit(project.folder)
    git(tmp_path, "clone", "-q", "repo", "clone")

    assert run_suite(tmp_path / "clone/evalsmith.yaml").passed
    assert project.record() == []
    write(project.folder / "index/chunks.txt", "ok 2")
    assert '"index/chunks.txt" changed' in project.try_record("--dry-run").stdout
    assert project.record() == ["c0"]
    assert project.record() == []


def test_setup_runs_once_and_only_when_something_has_changed(tmp_path):
    project = Project(tmp_path, INDEXED, sources=["app.py"], setup=["python", "ingest.py"])
    write(tmp_path / ".gitignore", "*.log\nindex/\n")
    write(tmp_path / "ingest.py", INGEST + "\nprint('ran', file=open('setups.log', 'a'))")
    start_branch(tmp_path)

    assert (len(project.record()), project.record(), project.noted("setups")) == (3, [], ["ran"])
    edit(tmp_path / "ingest.py", "ok 1", "ok 2")
    assert '"ingest.py" changed' in refusal(tmp_path)
    project.record()
    assert set(project.answers().values()) == {"ok 2"}
    write(tmp_path / "ingest.py", "raise SystemExit('no documents')")
    done = project.try_record()
    assert done.returncode == 2
    assert "record.setup failed: the command exited with code 1: no documents" in done.stderr


@pytest.mark.parametrize("sources", [None, ["."]])
@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"PATH": "."}, "git is not installed"),
        ({"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}, "safe.directory"),
    ],
)
def test_a_git_that_is_missing_or_refuses_is_named_as_the_cause(tmp_path, sources, env, cause):
    project = Project(tmp_path, sources=sources)
    start_branch(tmp_path)
    project.record()

    for action in ("run", "record"):
        done = command(tmp_path, action, env=env)
        assert (done.returncode, "stale" in done.stderr) == (2, False)
        assert cause in done.stderr


def test_a_few_cases_are_tried_and_their_answers_kept(tmp_path):
    project = Project(tmp_path, cases=4, name="outputs", trials=2)
    cases = json.loads((tmp_path / "golden.json").read_bytes())
    write(
        tmp_path / "golden.json", [case | {"tags": [f"t{n % 2}"]} for n, case in enumerate(cases)]
    )
    project.record()
    start_branch(tmp_path)
    old = project.answers()
    edit(tmp_path / "app.py", "f'ok {text}'", "'no' if text == 'c1' else 'ok'")

    assert project.record("--dry-run") == []
    assert project.done.stdout == 'recorded/outputs: 8 trials are due: "app.py" changed.\n'
    assert project.record("--case", "c0") == ["c0", "c0"]
    assert project.done.stdout == "recorded/outputs: tried 2 trials.\nPASS c0\n"
    assert project.record("--tag", "t1") == ["c1", "c1", "c3", "c3"]
    assert "FAIL c1: " in project.done.stdout
    assert (project.answers(), git(tmp_path, "status", "-s")) == (old, "M app.py")
    assert "2 trials are due" in project.try_record("--dry-run").stdout
    assert project.record() == ["c2", "c2"]
    assert project.run().regression.failed_cases == 1
    assert 'Did you mean "c1"' in project.try_record("--case", "C1").stderr


def test_a_query_that_is_tried_shows_its_scores(tmp_path):
    assert command(tmp_path, "init", "--kind", "rag").returncode == 0

    done = command(tmp_path, "record", "--case", "export-limit")

    assert "export-limit: " in done.stdout
    assert "evidence_recall@3 1" in done.stdout
