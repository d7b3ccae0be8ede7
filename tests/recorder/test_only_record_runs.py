import shlex

import pytest
from recorder.projects import ECHO, Project, command, git, start_branch
from server.harness import in_memory, sample_calls
from support import write


def everything_but_record(folder):
    for arguments in (["run"], ["run", "--against", "main"], ["doctor"], ["explain", "c0"]):
        command(folder, *arguments)
    with in_memory(folder) as session:
        calls = [("run_suite", {}), ("run_suite", {"against": "main"}), ("explain", {"id": "c0"})]
        for tool, arguments in (*calls, *sample_calls().values()):
            session.call_tool(tool, arguments)


def test_no_other_command_or_tool_starts_a_target(tmp_path):
    project = Project(tmp_path, "note('imported')\n" + ECHO, sources=["app.py"])
    start_branch(tmp_path)
    everything_but_record(tmp_path)
    assert project.noted() == []

    assert "imported" in project.record()
    (tmp_path / "calls.log").unlink()
    everything_but_record(tmp_path)

    assert project.noted() == []


@pytest.mark.posix
def test_gits_settings_start_no_program(tmp_path):
    project = Project(tmp_path, sources=["app.py"])
    write(tmp_path / ".gitattributes", "* filter=mark diff=mark\n")
    project.record()
    start_branch(tmp_path)
    project.set_code(ECHO + "# changed")
    project.record()
    mark = f"touch {shlex.quote(str(tmp_path / 'marker'))}; cat"
    for key in ("core.fsmonitor", "core.pager", "filter.mark.smudge", "filter.mark.clean"):
        git(tmp_path, "config", key, mark)

    assert command(tmp_path, "run", "--against", "main").returncode == 0
    assert not (tmp_path / "marker").exists()
    git(tmp_path, "ls-files", "--others")
    assert (tmp_path / "marker").exists()
