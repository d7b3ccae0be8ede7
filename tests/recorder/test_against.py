import hashlib
import json
import shutil

import pytest
from recorder.projects import ECHO, Project, command, commit, edit, git, start_branch
from server.harness import in_memory
from support import write

import evalsmith
from evalsmith import InputError

OK = [{"type": "contains", "value": "ok"}]
GOLDEN = [{"id": name, "input": name, "checks": OK} for name in "abc"]
PROMPTS = {"golden": "golden.json", "candidate": "out.json"}
RETRIEVAL = {"qrels": "qrels.json", "run": "run.json", "maxDrop": {"mrr": 0.01}}
QUERIES = [f"q{n}" for n in range(4)]


def suite(folder, **sections):
    write(folder / "evalsmith.yaml", sections)


def outputs(folder, *failing, name="out.json"):
    write(folder / name, {case: "no" if case in failing else "ok" for case in "abc"})


def run(folder, against="main", **options):
    return evalsmith.run_suite(folder / "evalsmith.yaml", against=against, **options).suite


def removed(result):
    return [str(each) for each in result.against.removed]


@pytest.fixture
def evals(tmp_path):
    """A suite in a subfolder. On main, case c fails and every query is answered first."""
    folder = tmp_path / "shop/evals"
    write(folder / "golden.json", GOLDEN)
    write(folder / "qrels.json", {query: [query] for query in QUERIES})
    write(folder / "run.json", {query: [query, "x"] for query in QUERIES})
    outputs(folder, "c")
    suite(folder, prompts=PROMPTS, retrieval=RETRIEVAL)
    start_branch(folder.parent)
    return folder


def make_main(folder):
    """What is there now becomes the merge base."""
    git(folder, "branch", "-f", "main", commit(folder))


def test_the_baseline_is_the_merge_bases_and_nothing_is_written(evals, tmp_path):
    base = git(evals, "rev-parse", "HEAD")
    git(evals, "switch", "-q", "main")
    outputs(evals, "a", "b", "c")
    commit(evals)
    git(evals, "switch", "-q", "change")
    outputs(evals, "b", "c")
    (tmp_path / "temp").mkdir()
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    done = command(
        evals, "run", "--against", "main", "-f", "json", env={"TMPDIR": str(tmp_path / "temp")}
    )

    report = json.loads(done.stdout)
    assert (done.returncode, report["regression"]["regressions"]) == (1, ["b"])
    assert report["against"]["commit"] == base
    assert report["against"]["baselines"] == {"retrieval": "identical", "prompts": "different"}
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == files


def test_a_result_keeps_its_baseline_and_explain_sees_the_same(evals):
    write(evals / "out.json", {"a": "ok", "b": "now", "c": "no"})
    write(evals / "run.json", {query: ["new", query] for query in QUERIES})
    explained = command(evals, "explain", "q1", "--against", "main", "--json").stdout
    result = run(evals)
    shutil.rmtree(evals.parent / ".git")

    assert json.loads(explained)["details"]["retrieval"] == result.details("q1")[
        "retrieval"
    ].model_dump(mode="json")
    assert '"x"' in explained
    assert '"ok"' in result.details("b")["regression"].model_dump_json()


def test_each_run_is_read_as_its_own_suite_says(evals):
    write(evals / "map.json", {f"old-{query}": query for query in QUERIES} | {"old-x": "x"})
    write(evals / "run.json", {query: {f"old-{query}": 0.9, "old-x": 0.1} for query in QUERIES})
    suite(evals, retrieval=RETRIEVAL | {"chunks": {"map": "map.json"}})
    make_main(evals)
    (evals / "map.json").unlink()
    write(evals / "new.json", {query: {f"{query}#0": 0.9, "x#0": 0.1} for query in QUERIES})
    write(evals / "qrels.json", {query: [query] for query in QUERIES[1:]} | {"q0": ["x"]})
    today = {"run": "new.json", "chunks": {"separator": "#"}, "orderBy": "distance"}
    suite(evals, retrieval=RETRIEVAL | today)

    result = run(evals)

    change = next(each for each in result.retrieval.change if each.metric == "mrr")
    # The label of q0 was replaced, so main keeps the score that its own label gave it.
    assert (change.baseline, change.candidate, result.passed) == (1, 0.625, False)
    assert removed(result) == ['retrieval: labels removed or changed: "q0"']


@pytest.mark.posix
def test_a_folder_of_traces_behind_a_link_is_a_baseline(evals):
    write(evals / "cases.json", [{"id": name, "expected": [{"tool": "pay"}]} for name in "ab"])
    for name in ("a.json", "b/1.json", "b/2.json"):
        write(evals.parent / "store" / name, [{"tool": "pay"}])
    (evals / "traces").symlink_to("../store")
    suite(evals, agent={"cases": "cases.json", "traces": "traces"})
    make_main(evals)
    assert run(evals).against.baselines == {"agent": "identical"}

    write(evals / "traces/b/2.json", [{"tool": "wait"}])

    assert run(evals).agent_cases.regressions == ["b"]


def test_a_new_section_has_no_baseline_and_its_drop_limit_is_not_met(evals):
    suite(evals, prompts=PROMPTS)
    make_main(evals)
    suite(evals, prompts=PROMPTS, retrieval=RETRIEVAL, maxDrop={"recall@1": 0})

    result = run(evals)

    assert (result.passed, result.gates) == (True, [])
    assert result.against.notes[0] == "retrieval is new since main, so it has no baseline."
    assert result.against.unchecked_limits == ["mrr", "recall@1"]
    assert "2 drop limits not checked" in result.held


def test_a_new_suite_is_held_to_the_rules_without_a_baseline(evals):
    new = shutil.copytree(evals, evals.parent / "more")

    result = run(new)

    assert result.against.baselines == {"retrieval": "new", "prompts": "new"}
    assert result.reasons == ["1 of 3 prompt cases failed"]


def test_moving_the_suite_and_renaming_its_files_hides_nothing(evals):
    moved = evals.rename(evals.parent / "checks")
    (moved / "out.json").unlink()
    outputs(moved, "a", "c", name="answers.json")
    (moved / "evalsmith.yaml").unlink()
    write(moved / "all.yml", {"name": "other", "prompts": PROMPTS | {"candidate": "answers.json"}})

    result = evalsmith.run_suite(moved / "all.yml", against="main").suite

    assert result.regression.regressions == ["a"]
    assert "retrieval: the section was removed" in removed(result)


def test_an_explicit_baseline_cannot_replace_mains(evals):
    outputs(evals, "a", "c")
    suite(evals, prompts=PROMPTS | {"baseline": "out.json"}, against="main")

    result = run(evals, against=None)

    assert result.regression.regressions == ["a"]
    assert "prompts.baseline is not used: `against` replaces it." in result.against.notes


def test_a_recording_that_main_never_committed_stops_a_pass_only_where_it_could_hide_one(evals):
    git(evals, "rm", "-q", "--cached", "out.json", "run.json")
    write(evals / ".gitignore", "out.json\nrun.json\n")
    make_main(evals)
    outputs(evals)

    assert run(evals).reasons == ["mrr drop proves nothing: the baseline is missing"]
    suite(evals, prompts=PROMPTS, gates={"prompt_pass_rate": 0.5})
    assert run(evals).passed
    outputs(evals, "a")
    assert "prompts has no baseline" in run(evals).reasons[0]


def test_replacing_every_case_leaves_no_baseline(evals):
    write(evals / "golden.json", [{"id": "z", "checks": OK}])
    write(evals / "out.json", {"z": "ok"})

    result = run(evals)

    assert (result.passed, result.against.baselines["prompts"]) == (True, "missing")
    assert removed(result) == ['prompts: cases removed: "a", "b", "c"']


def test_a_suite_that_was_broken_on_main_can_be_mended(evals):
    good = (evals / "evalsmith.yaml").read_text()
    edit(evals / "evalsmith.yaml", "maxDrop", "maxDorp")
    make_main(evals)
    write(evals / "evalsmith.yaml", good)
    outputs(evals, "a", "c")

    assert run(evals).regression.regressions == ["a"]


def test_a_baseline_that_was_itself_stale_excuses_nothing(tmp_path):
    failing = "def answer(text):\n return 'no' if text == 'c0' else 'ok'\n"
    project = Project(tmp_path, failing, sources=["app.py"])
    project.record()
    project.set_code(ECHO)
    start_branch(tmp_path)
    project.record()
    assert "This branch leaves the system as it was" in " ".join(run(tmp_path).against.notes)

    # Main's system passes c0, though its recording does not show that.
    for code in (failing + "# again", failing):
        project.set_code(code)
        project.record()
        (reason,) = run(tmp_path).reasons
        assert 'outputs.jsonl was itself stale ("app.py" changed)' in reason

    make_main(tmp_path)
    project.set_code(failing + "# tidied")
    project.record()
    assert (run(tmp_path).passed, run(tmp_path).against.baselines) == (
        True,
        {"prompts": "identical"},
    )


def test_queries_that_failed_on_main_cannot_hide_a_fall(evals):
    write(evals / "queries.json", {query: query for query in QUERIES})
    write(evals / "search.py", "def find(query):\n assert query != 'q0'\n return ['x', query]")
    recorded = {"run": "run.jsonl", "queries": "queries.json", "record": {"python": "search:find"}}
    suite(evals, retrieval=RETRIEVAL | recorded)
    command(evals, "record")
    make_main(evals)
    code = "def find(query):\n return {'q0': [query], 'q1': ['x']}.get(query, ['x', query])"
    write(evals / "search.py", code)
    command(evals, "record")

    assert run(evals).reasons[0].startswith("mrr fell by 0.1667")


def test_a_baseline_in_git_lfs_is_read_from_the_store(evals):
    content = (evals / "out.json").read_bytes()
    name = hashlib.sha256(content).hexdigest()
    write(
        evals / "out.json",
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 9\n",
    )
    make_main(evals)
    outputs(evals, "a", "c")
    with pytest.raises(InputError, match="git lfs fetch origin"):
        run(evals)

    write(evals.parent / ".git/lfs/objects" / name[:2] / name[2:4] / name, content)

    assert run(evals).regression.regressions == ["a"]


def test_what_the_branch_took_away_is_listed_in_every_report(evals, tmp_path):
    case = {
        "id": "a",
        "input": "x",
        "tags": ["money"],
        "expected": [{"tool": "pay"}],
        "maxCalls": 2,
    }
    write(evals / "cases.json", [case])
    write(evals / "traces.jsonl", {"id": "a", "trace": [{"tool": "pay"}]})
    agent = {"cases": "cases.json", "traces": "traces.jsonl", "forbiddenTools": ["rm", "drop"]}
    prompts = PROMPTS | {"checks": [{"type": "length", "max": 9}]}
    gates = {"mrr": 0.9, "recall@1": 0.5, "prompt_pass_rate": 0.5}
    suite(evals, retrieval=RETRIEVAL, agent=agent, prompts=prompts, gates=gates)
    make_main(evals)
    assert removed(run(evals)) == []
    write(evals / "qrels.json", {query: [query, "more"] for query in QUERIES[1:]})
    write(evals / "cases.json", [{"id": "a", "input": "y", "expected": [], "maxCalls": 3}])
    other = [{"type": "contains", "value": "o"}]
    write(
        evals / "golden.json", [GOLDEN[1] | {"checks": other}, GOLDEN[2] | {"knownFailure": "hard"}]
    )
    suite(
        evals,
        retrieval=RETRIEVAL | {"maxDrop": {"mrr": 0.2}},
        agent=agent | {"forbiddenTools": ["rm"], "order": "lax", "failOn": "conclusive"},
        prompts=PROMPTS | {"minPassRate": 0.5},
        gates={"mrr": 0.8, "prompt_pass_rate": 0.6},
    )

    assert sorted(removed(run(evals))) == [
        'agent: `failOn` changed from "any" to "conclusive"',
        'agent: `forbiddenTools` lost "drop"',
        'agent: `maxCalls` raised from 2 to 3: "a"',
        'agent: `order` changed from "strict" to "lax"',
        'agent: `tags` lost "money": "a"',
        'agent: asked differently than the baseline: "a"',
        'agent: some of `expected` removed or changed: "a"',
        'prompts: `knownFailure` added: "c"',
        "prompts: `minPassRate` lowered from 1 to 0.5",
        'prompts: cases removed: "a"',
        "prompts: some of `checks` removed or changed",
        'prompts: some of `checks` removed or changed: "b"',
        'retrieval: queries removed: "q0"',
        "suite: drop limit `mrr` raised from 0.01 to 0.2",
        "suite: gate `mrr` lowered from 0.9 to 0.8",
        "suite: gate `recall@1` removed",
    ]
    command(evals, "run", "--against", "main", "-r", tmp_path / "saved.json")
    formats = ("json", "table", "markdown", "html")
    reports = [command(tmp_path, "report", "saved.json", "-f", name).stdout for name in formats]
    with in_memory(evals) as session:
        reports.append(json.dumps(session.ok("run_suite", against="main")))
    for report in reports:
        assert "queries removed" in report
        assert "identical to the baseline" in report


@pytest.mark.parametrize(
    ("revision", "cause"),
    [
        ("origin/main", 'no such revision. Did you mean "main"'),
        ("main^{tree}", "no such revision"),
        ("", "should be a branch"),
        ("--output=written", "should be a branch"),
        ("main:evals", "should be a branch"),
        ("main..change", "should be a branch"),
    ],
)
def test_an_unknown_revision_gives_no_verdict(evals, revision, cause):
    with pytest.raises(InputError, match=cause):
        run(evals, revision)


def test_a_shallow_clone_is_never_given_a_merge_base_that_may_be_too_old(evals, tmp_path):
    git(evals, "switch", "-qc", "side", "main")
    commit(evals, "side")
    git(evals, "switch", "-q", "main")
    git(evals, "branch", "-f", "change", commit(evals, "where the branch leaves"))
    for _ in range(3):
        commit(evals)
    git(evals, "merge", "-qm", "merge", "side")
    git(evals, "switch", "-q", "change")
    commit(evals, "work")
    git(tmp_path, "clone", "-q", "--depth=3", "--no-single-branch", evals.parent.as_uri(), "clone")
    # Through the side branch, git finds the first commit.
    found = git(tmp_path / "clone", "merge-base", "HEAD", "origin/main")
    assert found != git(evals, "merge-base", "HEAD", "main")

    done = command(tmp_path / "clone/evals", "run", "--against", "origin/main")

    assert (done.returncode, "--unshallow" in done.stderr) == (2, True)
    shutil.rmtree(evals.parent / ".git")
    assert "not in a git repository" in command(evals, "run", "--against", "main").stderr


@pytest.mark.parametrize("reference", ["../private.json", "link.json", "../evals/../private.json"])
@pytest.mark.posix
def test_the_server_reads_no_history_outside_its_root(evals, reference):
    write(evals.parent / "private.json", dict.fromkeys("abc", "ok sesame"))
    (evals / "link.json").symlink_to("../private.json")
    suite(evals, prompts=PROMPTS | {"candidate": reference})
    make_main(evals)
    suite(evals, prompts=PROMPTS)

    assert "sesame" in evalsmith.explain("c", evals / "evalsmith.yaml", against="main").report
    with in_memory(evals) as session:
        answers = [
            session.ok("run_suite", against="main"),
            session.ok("explain", id="c", against="main"),
        ]

    assert "sesame" not in json.dumps(answers)
    assert answers[0]["suite"]["against"]["baselines"] == {"prompts": "missing"}
