"""Recordings as a team meets them: in diffs, in merges, and as folders."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorder.projects import ECHO, Project, command, commit, edit, git, start_branch
from support import write

import evalsmith
from evalsmith import InputError

STORED = Path(__file__).parents[1] / "stored"
# A busy machine could otherwise move a duration far enough to be rewritten.
INSTANT = "time.perf_counter = lambda: 0\n"
# Each case is answered from a file of its own.
BY_FILE = (
    INSTANT + "def answer(text):\n note(text)\n return 'ok ' + open(f'parts/{text}.txt').read()"
)


def refusal(project, **options):
    with pytest.raises(InputError) as caught:
        project.run(**options)
    return str(caught.value)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("folder"), INSTANT + ECHO, name="outputs", trials=2)
    git(project.folder, "init", "-qb", "main")
    project.record()
    start_branch(project.folder)
    return project


@pytest.fixture
def project(recorded, tmp_path):
    copy = Project(tmp_path / "copy", name="outputs", **recorded.options)
    shutil.copytree(recorded.folder, copy.folder, dirs_exist_ok=True)
    return copy


def test_a_folder_stands_wherever_a_file_of_rows_does(project):
    golden = project.folder / "golden.json"

    assert project.run(against="main", root=project.folder).regression.baseline_pass_rate == 1
    assert (
        evalsmith.detect_prompt_regression(golden, project.recording, project.recording).cases == 3
    )
    done = command(project.folder, "prompts", "golden.json", "recorded/outputs")
    assert done.returncode == 0, done.stderr


def test_a_comment_changes_no_answer_and_a_changed_answer_shows_in_the_diff(project):
    edit(project.folder / "app.py", "def answer", "# A comment.\ndef answer")
    assert len(project.record()) == 6
    commit(project.folder)
    diff = git(project.folder, "diff", "main", "--", "recorded")
    assert len(diff) < 2000
    assert ".json" not in diff

    edit(project.folder / "app.py", "f'ok {text}'", "f'ok {text}'.replace('c1', 'one')")
    project.record()
    changed = git(project.folder, "diff", "-U0", "--", "recorded/outputs/*.json")
    assert re.findall(r"(?m)^\+\+\+ .*/(.*)", changed) == ["c1.json"]
    assert '+    "answer": "ok one",' in changed


def test_a_duration_is_rewritten_when_it_moves_far_or_crosses_a_budget(tmp_path):
    code = "def answer(_):\n return 'ok' + str(time.sleep(float(os.environ['PAUSE'])))"
    project = Project(tmp_path, code, cases=1)

    def seconds(pause):
        project.record("--afresh", env={"PAUSE": str(pause)})
        return project.rows()[0]["seconds"]

    first = seconds(1)
    assert seconds(0.9) == first
    edit(tmp_path / "golden.json", '"checks"', f'"maxSeconds": {first + 0.1}, "checks"')
    assert seconds(first + 0.15) > first + 0.1
    assert not project.run().passed
    assert seconds(0) < 0.5


def test_the_same_trials_pay_for_a_workers_slow_first_call(tmp_path):
    code = """
    time.sleep(float(os.environ["PAUSE"]) * os.path.exists("started.log"))
    note("", "started")
    clock = [0]
    time.perf_counter = lambda: clock[0]
    def answer(text):
        clock[0] = 1
        return "ok"
    """
    project = Project(tmp_path, code, cases=12)
    for pause in ("0.5", "0"):
        project.record("--afresh", env={"PAUSE": pause})
        assert [row["seconds"] for row in project.rows()] == [1] * 4 + [0] * 8


def test_any_id_has_a_file_of_its_own_on_every_system(tmp_path):
    ids = [
        "a",
        "A",
        "con",
        "NUL.txt",
        "../up",
        "a/b",
        "a:b",
        "é",
        "東京",
        ".hidden",
        "x" * 300,
        "a ",
    ]
    project = Project(tmp_path, cases=dict.fromkeys([*ids, "x" * 299], "c"), name="outputs")

    project.record()

    names = [path.name for path in project.recording.glob("*.json")]
    assert len({name.lower() for name in names}) == len(ids) + 1
    assert all(re.fullmatch(r"(?i)(?!(con|nul)\.)[\w+-]{1,60}\.json", n, re.ASCII) for n in names)
    assert project.run().regression.cases == len(ids) + 1


@pytest.mark.parametrize("name", ["outputs", "outputs.jsonl"])
def test_five_branches_merge_and_rebase_in_any_order(tmp_path, name):
    # In one file, git needs a line between the changes of two branches.
    step = 1 if name == "outputs" else 2
    project = Project(tmp_path, BY_FILE, cases=5 * step, name=name)
    for n in range(5 * step):
        write(tmp_path / f"parts/c{n}.txt", "old")
    git(tmp_path, "init", "-qb", "main")
    project.record()
    base = commit(tmp_path)
    for n in range(5):
        git(tmp_path, "switch", "-qc", f"b{n}", base)
        write(tmp_path / f"parts/c{n * step}.txt", "new")
        write(tmp_path / f"parts/added{n}.txt", "new")
        project.record()
        commit(tmp_path)

    for seed in range(6):
        # The later rounds do without the union driver, as GitHub does.
        write(tmp_path / ".git/info/attributes", "sources merge=text" if seed > 2 else "")
        git(tmp_path, "switch", "-qC", "main", base)
        for n in random.Random(seed).sample(range(5), 5):
            if seed % 2:
                git(tmp_path, "switch", "-qC", "moved", f"b{n}")
                git(tmp_path, "rebase", "-q", "main")
                git(tmp_path, "switch", "-qC", "main")
            else:
                git(tmp_path, "merge", "-q", "--no-edit", f"b{n}")
        assert list(project.answers().values()).count("ok new") == 5
        assert "never run together" in refusal(project)

    git(tmp_path, "switch", "-qc", "next")
    assert len(project.record()) == 5 * step
    result = project.run(against="main", max_drop={"prompt_pass_rate": 0})
    assert (result.passed, result.regression.warnings) == (True, [])
    edit(tmp_path / "app.py", "'ok '", "'no '")
    project.record()
    assert len(project.run(against="main").regression.regressions) == 5 * step


def test_a_case_added_on_one_branch_is_not_trusted_under_anothers_system(project):
    project.set_cases({name: name for name in ("c0", "c1", "c2", "new")})
    project.record()
    commit(project.folder)
    git(project.folder, "switch", "-q", "main")
    edit(project.folder / "app.py", "f'ok {text}'", "f'ok {text}' * (text != 'new')")
    project.record()
    commit(project.folder)
    git(project.folder, "merge", "-q", "--no-edit", "change")

    assert "never run together" in refusal(project)
    project.record()
    assert not project.run().passed


def test_branches_that_changed_only_cases_need_no_new_recording(project):
    cases = json.loads((project.folder / "golden.json").read_bytes())
    write(project.folder / "golden.json", json.dumps(cases, indent=1))
    git(project.folder, "branch", "-f", "main", commit(project.folder))
    for branch, case in (("change", "c0"), ("main", "c2")):
        git(project.folder, "switch", "-q", branch)
        edit(project.folder / "golden.json", f'"input": "{case}"', '"input": "other"')
        assert project.record() == ["other"] * 2
        commit(project.folder)
    git(project.folder, "merge", "-q", "--no-edit", "change")

    assert project.run().passed
    assert project.record() == []


@given(st.sampled_from(["cut", "flip", "lose", "copy"]), st.integers(0, 9), st.integers(0, 10_000))
def test_no_damage_to_a_folder_changes_the_verdict(recorded, project, how, which, at):
    shutil.rmtree(project.recording)
    shutil.copytree(recorded.recording, project.recording)
    files = sorted(project.recording.glob("*.json"))
    path = files[which % len(files)]
    whole = path.read_bytes()
    place = at % (len(whole) - 2)
    if how == "lose":
        path.unlink()
    elif how == "copy":
        write(path.with_name("copy.json"), whole)
    else:
        end = b"" if how == "cut" else bytes([whole[place] ^ 1]) + whole[place + 1 :]
        write(path, whole[:place] + end)

    assert "recorded/outputs is stale" in refusal(project)


@given(st.binary(max_size=60), st.integers(0, 2000))
def test_a_damaged_list_of_sources_never_hides_a_change(recorded, project, noise, at):
    whole = (recorded.recording / ".evalsmith/sources").read_bytes()
    write(project.recording / ".evalsmith/sources", whole[:at] + noise + whole[at + len(noise) :])
    write(project.folder / "app.py", "changed")

    assert "recorded/outputs is stale" in refusal(project)


def test_a_formatter_or_a_checkout_may_respell_the_files(project):
    for path in project.recording.glob("*.json"):
        text = json.dumps(json.loads(path.read_bytes()), indent=8)
        write(path, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    listed = project.recording / ".evalsmith/sources"
    write(listed, listed.read_bytes().replace(b"\n", b"\r\n"))

    assert project.run().passed
    assert project.record() == []


def test_only_its_own_files_are_deleted(project):
    write(project.recording / "notes.json", {"mine": True})
    (project.recording / "c1.json").unlink()
    project.set_cases({"c0": "c0", "c1": "c1"})

    assert project.record() == ["c1", "c1"]
    assert {path.stem for path in project.recording.glob("*.json")} == {"c0", "c1", "notes"}
    shutil.rmtree(project.recording / ".evalsmith")
    assert "--force" in project.try_record().stderr


@pytest.mark.posix
def test_no_link_in_a_folder_leads_out_of_the_root(project, tmp_path):
    shutil.move(project.recording / "c1.json", tmp_path)
    (project.recording / "c1.json").symlink_to(tmp_path / "c1.json")
    assert 'no row for "c1"' in refusal(project, root=project.folder)

    write(project.recording / ".evalsmith/sources", '0123456789ab "../c1.json"\n')
    assert "outside the server's root" in refusal(project, root=project.folder)


def test_format_1_becomes_format_2_and_serves_as_its_baseline(tmp_path):
    shutil.copytree(STORED / "0.2", tmp_path, dirs_exist_ok=True)
    (tmp_path / "suite.yaml").rename(tmp_path / "evalsmith.yaml")
    start_branch(tmp_path)
    before = evalsmith.run_suite(tmp_path / "evalsmith.yaml").suite

    done = command(tmp_path, "record")

    assert done.stdout.count(": recorded ") == 4, done.stdout + done.stderr
    rows = [line for p in tmp_path.glob("recorded/*.jsonl") for line in p.read_bytes().splitlines()]
    assert {json.loads(line)["recorded"]["format"] for line in rows} == {2}
    after = evalsmith.run_suite(tmp_path / "evalsmith.yaml").suite
    assert (after.retrieval.metrics, after.gates) == (before.retrieval.metrics, before.gates)
    passes = [[row.passes for row in each.agent_cases.per_case] for each in (before, after)]
    assert passes[0] == passes[1]
    against = evalsmith.run_suite(tmp_path / "evalsmith.yaml", against="main").suite
    assert against.agent_cases.baseline_pass_rate == before.agent_cases.pass_rate
    assert against.regression.baseline_pass_rate == before.regression.candidate_pass_rate


def test_hits_keep_what_is_read_and_nothing_that_changes_by_itself(tmp_path):
    code = """import random, uuid
def ask(question):
    passage = {"id": str(uuid.uuid4()), "page_content": "the sky is blue", "metadata": {"page": 1}}
    passage["embedding"] = [random.random() for _ in range(64)]
    return {"answer": "Blue.", "context": [passage]}
"""
    write(tmp_path / "rag.py", code)
    write(tmp_path / "labels.json", [{"id": "q", "query": "sky?", "evidence": ["the sky is blue"]}])
    section = {"qrels": "labels.json", "run": "run", "record": {"python": "rag:ask"}}
    write(tmp_path / "evalsmith.yaml", {"retrieval": section})

    assert command(tmp_path, "record").returncode == 0

    (row,) = json.loads((tmp_path / "run/q.json").read_bytes())
    assert row["hits"] == [{"page_content": "the sky is blue", "metadata": {"page": 1}}]
    assert row["answer"] == "Blue."
    assert evalsmith.run_suite(tmp_path / "evalsmith.yaml").suite.retrieval.metrics["mrr"] == 1
