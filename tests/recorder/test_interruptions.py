import json
import os
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest
from recorder.projects import ENVIRONMENT, Project, edit, eventually, is_running
from support import BIN, write

pytestmark = pytest.mark.posix
resource = pytest.importorskip("resource")

# The hundredth call and those after it wait for as long as the file `wait.log` is there.
WAITING = """
def answer(text):
    note(text)
    if int(text[1:]) >= 100 and os.path.exists("wait.log"):
        start_children()
        time.sleep(600)
    return "ok again"
if __name__ == "__main__":
    print(answer(sys.stdin.read()))
"""


def interrupt(project, how, in_flight, *options):
    """Returns the exit code."""
    write(project.folder / "wait.log", "")
    with project.start_recording(*options) as recorder:
        try:
            eventually(lambda: len(project.noted("pids")) == 3 * in_flight)
            family = [child.pid for child in psutil.Process(recorder.pid).children(recursive=True)]
        finally:
            recorder.send_signal(how)
    eventually(lambda: not any(map(is_running, family)), 10)
    (project.folder / "wait.log").unlink()
    return recorder.returncode


@pytest.mark.parametrize(
    ("how", "code", "name"),
    [("SIGKILL", -9, "outputs"), ("SIGINT", 130, "outputs.jsonl"), ("SIGTERM", 130, "outputs")],
)
def test_only_the_calls_in_flight_are_repeated(tmp_path, how, code, name):
    project = Project(tmp_path, cases=200, name=name, concurrency=8)
    project.record()
    old = project.files()
    (tmp_path / "calls.log").unlink()
    project.set_code(WAITING)

    assert interrupt(project, signal.Signals[how], 8) == code

    assert project.files().items() > old.items()
    assert len(project.record()) == 100
    repeated = [text for text, times in Counter(project.noted()).items() if times > 1]
    assert sorted(repeated) == [f"c{n}" for n in range(100, 108)]
    assert project.answers() == {f"c{n}": "ok again" for n in range(200)}
    assert all(name.startswith("outputs") for name in project.files())


def test_a_killed_recorder_leaves_no_command_and_a_torn_row_is_asked_again(tmp_path):
    cases = {f"c{n}": f"c{n}" for n in range(96, 104)}
    project = Project(tmp_path, WAITING, cases, command=[sys.executable, "app.py"], concurrency=1)

    interrupt(project, signal.SIGKILL, 1)
    (journal,) = project.recording.parent.glob(".*/journal")
    journal.write_bytes(journal.read_bytes()[:-20])

    assert project.record() == ["c100", "c101", "c102", "c103", "c99"]
    assert project.run().passed


@pytest.mark.parametrize("sources", [["app.py"], [".gitignore"], None])
def test_calls_from_before_a_change_of_the_sources_are_not_kept(tmp_path, sources):
    project = Project(tmp_path, WAITING, cases=102, concurrency=1, sources=sources)
    interrupt(project, signal.SIGKILL, 1)
    edit(tmp_path / "app.py", "ok again", "ok now")

    assert len(project.record()) == 102


def test_an_interrupted_afresh_recording_does_not_fall_back_on_the_old_one(tmp_path):
    project = Project(tmp_path, WAITING, cases=102, concurrency=1, sources=["app.py"])
    project.record()

    interrupt(project, signal.SIGINT, 1, "--afresh")

    assert project.record() == ["c100", "c101"]


def test_a_section_that_was_finished_is_not_paid_for_again(tmp_path):
    project = Project(tmp_path, WAITING, cases={"late": "c100"})
    write(tmp_path / "cases.json", [{"id": "early", "input": "c1", "expected": []}])
    suite = json.loads((tmp_path / "evalsmith.yaml").read_bytes())
    agent = {"cases": "cases.json", "traces": "traces.jsonl", "record": project.options}
    write(tmp_path / "evalsmith.yaml", suite | {"agent": agent})

    interrupt(project, signal.SIGINT, 1)

    assert project.record() == ["c100"]


def test_two_recorders_do_not_make_the_same_calls(tmp_path):
    project = Project(tmp_path, WAITING, cases={"a": "c100"})
    write(tmp_path / "wait.log", "")
    with project.start_recording() as first:
        try:
            eventually(project.noted)
            second = project.try_record()
        finally:
            first.terminate()

    assert (second.returncode, project.noted()) == (2, ["c100"])
    assert "another `evalsmith record` is writing it" in second.stderr


@pytest.mark.parametrize("name", ["outputs", "outputs.jsonl"])
def test_a_full_disk_leaves_the_old_recording_and_loses_no_call(tmp_path, name):
    """The answers fit in the journal, but not in the recording, where they take more room."""
    project = Project(tmp_path, cases=2, name=name)
    project.record()
    old = project.files()
    project.set_code("def answer(text):\n note(text)\n return 'ok again'")

    done = subprocess.run(
        [BIN / "evalsmith", "record"],
        cwd=tmp_path,
        env=os.environ | ENVIRONMENT,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )

    assert (done.returncode, "cannot be written" in done.stderr) == (2, True)
    assert {n: each for n, each in project.files().items() if not n.startswith(".")} == old
    assert project.record() == []
    assert set(project.answers().values()) == {"ok again"}
