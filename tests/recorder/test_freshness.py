import hashlib
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorder.projects import ECHO, Project, edit, git, start_branch
from support import write

from evalsmith import InputError, run_suite


def refusal(project, **options):
    with pytest.raises(InputError) as caught:
        project.run(**options)
    return str(caught.value)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Two trials of three cases, in a repository. Tests work on a copy."""
    folder = tmp_path_factory.mktemp("recorded")
    project = Project(folder, sources=["app.py", "docs/", "prompts/*.txt"], trials=2)
    for name in ("docs/a.md", "docs/deep/é b.md", "prompts/system.txt", "prompts/notes.md"):
        write(folder / name, "one\ntwo\n")
    git(folder, "init", "-qb", "main")
    project.record()
    start_branch(folder)
    return project


@pytest.fixture
def project(recorded, tmp_path):
    copy = Project(tmp_path / "copy", **recorded.options)
    shutil.copytree(recorded.folder, copy.folder, dirs_exist_ok=True)
    return copy


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: edit(p.folder / "docs/a.md", "one", "1"), '"docs/a.md" changed'),
        (lambda p: write(p.folder / "prompts/user.txt", "x"), '"prompts/user.txt" was added'),
        (lambda p: (p.folder / "docs/deep/é b.md").unlink(), '"docs/deep/é b.md" was removed'),
        (lambda p: p.configure(args={"x": 1}), "the target changed"),
        (lambda p: p.configure(trials=3), 'does not have 3 trials of "c0"'),
        (lambda p: p.set_cases({"c0": "c0", "c1": "other"}), 'the input of "c1" changed'),
        (lambda p: p.set_cases({"c0": "c0", "new": "c0"}), 'no row for "new"'),
        (lambda p: p.configure(sources=["app.py", "dosc"]), '"dosc" matches no file'),
        (lambda p: p.configure(sources=["calls.log"]), "apart from any that git ignores"),
    ],
)
def test_a_change_is_named_and_there_is_no_verdict(project, change, cause):
    change(project)

    assert cause in refusal(project)


def test_what_does_not_affect_an_answer_leaves_it_fresh(project):
    for name in ("docs/debug.log", "docs/__pycache__/a.pyc", "docs/.DS_Store", "prompts/notes.md"):
        write(project.folder / name, "changed")
    for path in (project.folder / "docs/a.md", project.folder / "app.py", project.recording):
        write(path, path.read_bytes().replace(b"\n", b"\r\n"))
    write(project.recording, b"\xef\xbb\xbf" + project.recording.read_bytes() + b"\n")
    project.configure(concurrency=9, timeoutSeconds=1)
    edit(project.folder / "golden.json", '"ok"', '"OK"')

    assert project.run().passed
    assert project.record() == []


def test_every_checkout_has_the_same_hash(project, tmp_path):
    git(tmp_path, "clone", "-qc", "core.autocrlf=true", project.folder, "windows")
    assert b"\r\n" in (tmp_path / "windows/app.py").read_bytes()
    shutil.copytree(tmp_path / "windows", tmp_path / "export", ignore=lambda *_: [".git"])

    for name in ("windows", "export"):
        assert run_suite(tmp_path / name / "evalsmith.yaml").passed


def test_a_pointer_of_git_lfs_stands_for_its_file(project):
    content = b"\0model\r\n"
    write(project.folder / "docs/model.bin", content)
    project.record()
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 8\n"

    write(project.folder / "docs/model.bin", pointer.format(hashlib.sha256(content).hexdigest()))
    assert project.run().passed
    write(project.folder / "docs/model.bin", b"\0model\n")
    assert '"docs/model.bin" changed' in refusal(project)


@pytest.mark.posix
def test_links_and_nested_repositories_are_followed(project, tmp_path):
    write(tmp_path / "elsewhere/page.md", "one")
    (project.folder / "docs/linked").symlink_to(tmp_path / "elsewhere")
    (project.folder / "docs/loop").symlink_to(".")
    write(project.folder / "docs/vendor/lib.py", "one")
    git(project.folder / "docs/vendor", "init", "-q")
    project.record()

    write(tmp_path / "elsewhere/page.md", "two")
    write(project.folder / "docs/vendor/lib.py", "two")

    assert '"docs/linked/page.md", "docs/vendor/lib.py" changed' in refusal(project)
    assert "outside the server's root" in refusal(project, root=project.folder)


def test_only_what_changed_is_called_again(project):
    before = project.recording.read_text().splitlines()
    project.set_cases({"c0": "c0", "c2": "other", "new": "new"})

    assert project.record() == ["new", "new", "other", "other"]
    assert project.recording.read_text().splitlines()[:2] == before[:2]
    project.configure(trials=3)
    assert project.record() == ["c0", "new", "other"]
    assert len(project.record("--afresh")) == 9


DAMAGE = st.one_of(
    st.tuples(st.sampled_from(["drop", "repeat", "replace"]), st.integers(0, 5)),
    st.tuples(st.sampled_from(["cut", "flip"]), st.integers(0, 10_000)),
)


@given(DAMAGE)
def test_no_damage_passes_for_whole(recorded, project, damage):
    how, at = damage
    whole = recorded.recording.read_bytes()
    lines, place = whole.splitlines(keepends=True), at % (len(whole) - 1)
    damaged = {
        "drop": lambda: b"".join(lines[:at] + lines[at + 1 :]),
        "repeat": lambda: whole + lines[at],
        "replace": lambda: whole.replace(lines[at], lines[at ^ 1]),
        "cut": lambda: whole[:place],
        "flip": lambda: whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :],
    }
    write(project.recording, damaged[how]())

    assert "recorded/outputs.jsonl" in refusal(project)


def test_a_row_from_another_version_is_refused_and_a_conflict_costs_only_its_rows(project):
    old = project.recording.read_bytes().splitlines(keepends=True)
    project.set_code(ECHO.replace("ok", "ok then"))
    project.record()
    new = project.recording.read_bytes().splitlines(keepends=True)

    write(project.recording, b"".join([old[0], *new[1:]]))
    assert "more than one recording" in refusal(project)
    assert len(project.record()) == 6
    write(project.recording, b"".join([b"<<<<<<< HEAD\n", new[0][:-9], b"\n=======\n", *new[1:]]))
    assert "line 1 (and 2 others) is not as it was recorded" in refusal(project)
    assert project.record() == ["c0"]
    assert project.run().passed


def test_a_file_of_the_users_own_is_replaced_only_when_asked(tmp_path):
    project = Project(tmp_path)
    own = "".join(json.dumps({"id": f"c{n}", "output": "ok"}) + "\n" for n in range(3))
    write(project.recording, own)

    done = project.try_record()

    assert (done.returncode, project.noted(), project.recording.read_text()) == (2, [], own)
    assert [warning.code for warning in project.run().warnings] == ["not_recorded"]
    project.configure(sources=["app.py"])
    assert "--force" in refusal(project)
    assert len(project.record("--force")) == 3
    project.configure(sources=None)
    write(project.recording, own)
    assert "is not as it was recorded" in refusal(project)


def test_a_newer_format_is_neither_judged_nor_replaced(project):
    edit(project.recording, '"format":2', '"format":3')

    assert "Upgrade evalsmith" in refusal(project)
    assert "Upgrade evalsmith" in project.try_record("--force").stderr


def test_sources_that_move_under_the_target_are_pointed_out(tmp_path):
    write(tmp_path / "data/a.txt", "text")
    code = "def answer(t):\n note(t, 'data/cache')\n return t"
    project = Project(tmp_path, code, sources=["data"])

    project.record()

    assert '"data/cache.log" was added during the recording' in project.done.stderr


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"python": None}, "needs a target"),
        ({"python": "app.py"}, "MODULE:FUNCTION"),
        ({"python": "a:b", "command": ["x"]}, "Keep one"),
        ({"command": "node agent.mjs"}, "should be a list"),
        ({"command": ["x"], "args": [1]}, "only with `python`"),
        ({"timeout": 5}, 'Did you mean "timeoutSeconds"'),
        ({"concurrency": 0}, "concurrency"),
        ({"http": {"url": "u", "body": {"q": "{{inptu}}"}}}, "no request would hold the input"),
        ({"http": {"url": "u", "output": "reply"}}, "JSON pointer"),
        ({"http": {"url": "u", "headers": "Authorization: sesame"}}, "each value in quotes.$"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, record, cause):
    with pytest.raises(InputError, match=cause):
        Project(tmp_path, **record).run()


def test_nothing_is_called_for_a_suite_that_cannot_be_judged(tmp_path):
    project = Project(tmp_path, cases={"a": "a", "b": None})
    assert 'needs an `input` in "b"' in project.try_record().stderr
    edit(tmp_path / "golden.json", "contains", "contians")
    assert "contians" in project.try_record().stderr
    assert project.noted() == []


def test_a_recording_of_format_1_stays_fresh(tmp_path):
    """Its hashes are stored in users' repositories, so they can never be computed otherwise."""
    project = Project(tmp_path, cases={"a": {"q": "é", "n": 1.5}}, sources=["docs"], args=[1])
    write(tmp_path / "docs/a.md", "one\n")
    row = (
        '{"id":"a","output":"ok","seconds":0.0,"recorded":{"format":1,"trial":1,"input":"45e1d097'
        '5172","target":"92cac1419ae8","sources":"facde93ec704","files":{"docs/a.md":"facde93ec70'
        '4"},"check":"30148f3d9087"}}'
    )
    write(project.recording, row)

    assert project.run().passed
    write(tmp_path / "docs/a.md", "two\n")
    assert '"docs/a.md" changed' in refusal(project)
