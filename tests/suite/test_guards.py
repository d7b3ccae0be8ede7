"""What stops a PASS, what lifts that, and what the last line owns up to."""

import json
import re

import pytest
from recorder.projects import ECHO, Project, command, commit, git, start_branch
from server.harness import in_memory
from support import write

import evalsmith
from evalsmith import InputError

OK = [{"type": "contains", "value": "ok"}]
PROMPTS = {"golden": "golden.json", "candidate": "out.json"}
RETRIEVAL = {"qrels": "qrels.json", "run": "run.json"}


def suite(folder, name="evalsmith.yaml", **sections):
    return write(folder / name, sections)


def prompts(folder, ids, failing="", **metadata):
    write(folder / "golden.json", [{"id": name, "checks": OK} | metadata for name in ids])
    write(folder / "out.json", {name: "no" if name in failing else "ok" for name in ids})


def queries(folder, number, lost=()):
    ids = [f"q{n}" for n in range(number)]
    write(folder / "qrels.json", {query: [query] for query in ids})
    write(folder / "run.json", {query: ["x" if query in lost else query] for query in ids})


def run(folder, against="main"):
    return evalsmith.run_suite(folder / "evalsmith.yaml", against=against).suite


def last_line(folder, *arguments):
    return command(folder, "run", *arguments).stdout.split("\n\n")[-1].replace("\n", " ")


@pytest.mark.posix
def test_a_file_is_never_its_own_baseline(tmp_path):
    prompts(tmp_path, "ab", failing="b")
    queries(tmp_path, 2)
    write(tmp_path / "cases.json", [{"id": "a", "expected": []}])
    write(tmp_path / "traces.json", [{"id": "a", "trace": []}])
    (tmp_path / "link.json").symlink_to("out.json")
    suite(tmp_path, prompts=PROMPTS | {"baseline": "link.json"})
    for arguments in (
        "run",
        "prompts golden.json out.json ./out.json",
        "retrieval qrels.json run.json --baseline run.json --max-drop mrr=0",
        "agent --cases traces.json cases.json --baseline traces.json",
    ):
        done = command(tmp_path, *arguments.split())
        assert (done.returncode, "is its own baseline" in done.stdout) == (1, True), arguments
    with in_memory(tmp_path) as session:
        for tool, labels, key, file in (
            ("detect_prompt_regression", "golden", "candidate", "out.json"),
            ("evaluate_retrieval", "qrels", "run", "run.json"),
            ("check_agent_cases", "cases", "traces", "traces.json"),
        ):
            given = {f"{labels}Path": f"{labels}.json", f"{key}Path": file, "baselinePath": file}
            result = session.ok(tool, **given)
            assert not result.get("passed") and result["warnings"][-1]["code"] == "own_baseline"


def test_one_sheet_may_hold_both_sides(tmp_path):
    prompts(tmp_path, "ab")
    write(tmp_path / "both.csv", "id,old,new\na,ok,ok\nb,ok,no\n")
    old, new = ({"path": "both.csv", "columns": {"output": name}} for name in ("old", "new"))
    suite(tmp_path, prompts=PROMPTS | {"baseline": old, "candidate": new})

    assert run(tmp_path, None).regression.regressions == ["b"]


@pytest.mark.parametrize(
    "sections",
    [
        {"retrieval": RETRIEVAL | {"maxDrop": {"mrr": 0}}},
        {"retrieval": RETRIEVAL, "maxDrop": {"mrr": 0}},
        {"prompts": PROMPTS, "maxDrop": {"prompt_pass_rate": 0}},
    ],
)
def test_a_drop_limit_without_a_baseline_offers_against(tmp_path, sections):
    prompts(tmp_path, "a")
    queries(tmp_path, 2)
    suite(tmp_path, **sections)
    start_branch(tmp_path)

    with pytest.raises(InputError, match="--against main"):
        run(tmp_path, None)
    assert run(tmp_path).passed


@pytest.mark.parametrize("score", ["macro_f1", "macro_f1[billing]", "tool_calls"])
def test_the_pass_rate_does_not_stand_in_for_a_score_without_a_drop_limit(tmp_path, score):
    prompts(tmp_path, "ab", checks=[{"type": "label", "value": "ok"}], tags="billing")
    suite(tmp_path, prompts=PROMPTS, maxDrop={score: 0.1})
    start_branch(tmp_path)

    with pytest.raises(InputError, match="has no drop limit"):
        run(tmp_path)


def test_the_last_line_counts_what_was_taken_away(tmp_path):
    prompts(tmp_path, "abc")
    suite(tmp_path, prompts=PROMPTS, gates={"prompt_pass_rate": 1})
    start_branch(tmp_path)
    assert "taken away" not in last_line(tmp_path, "--against", "main")
    prompts(tmp_path, "a")
    suite(tmp_path, prompts=PROMPTS, gates={"prompt_pass_rate": 0.5})

    assert run(tmp_path).caveats == ["taken away: 1 gate, 2 cases"]
    line = last_line(tmp_path, "--against", "main")
    assert line.startswith("PASS") and "taken away: 1 gate, 2 cases" in line


@pytest.mark.parametrize(
    ("old", "new", "taken"),
    [
        (None, ["app.py"], ['prompts: `record.sources` narrowed to "app.py"']),
        (["app.py", "data.txt"], ["app.py"], ['prompts: `record.sources` lost "data.txt"']),
        (["app.py"], None, []),
    ],
)
def test_narrower_sources_are_taken_away_and_wider_ones_are_not(tmp_path, old, new, taken):
    git(tmp_path, "init", "-qb", "main")
    write(tmp_path / "data.txt", "x")
    project = Project(tmp_path, sources=old)
    project.record()
    start_branch(tmp_path)
    project.configure(sources=new)
    project.record()

    assert list(map(str, run(tmp_path).against.removed)) == taken


def test_metadata_is_read_and_the_last_line_names_its_keys(tmp_path):
    metadata = {"border": "red", "exported": ["x"], "mustNotContain": "ok", "state": "CA"}
    prompts(tmp_path, ["testCases", "evalId"], metadata={"a": 1}, **metadata)
    suite(tmp_path, prompts=PROMPTS)

    result = run(tmp_path, None)

    assert result.passed
    assert result.caveats == ['keys ignored: "border", "exported", "mustNotContain", "state"']
    assert result.caveats[0] in last_line(tmp_path)


@pytest.mark.parametrize(
    ("own", "taken"),
    [
        ({"forbiddenTools": None}, ['`forbiddenTools` lost "drop"']),
        ({"max_calls": 9}, ["`maxCalls` raised from 2 to 9"]),
        ({"maxCalls": None}, ["`maxCalls` removed"]),
        ({"maxCalls": 1, "forbiddenTools": ["wipe"]}, []),
    ],
)
def test_a_case_that_lifts_a_rule_of_its_set_takes_it_away(tmp_path, own, taken):
    write(tmp_path / "cases.json", [{"id": "a", "checks": OK}])
    write(tmp_path / "traces.json", [{"id": "a", "trace": [{"tool": "find"}], "answer": "ok"}])
    rules = {"forbiddenTools": ["drop"], "maxCalls": 2}
    suite(tmp_path, agent={"cases": "cases.json", "traces": "traces.json", **rules})
    start_branch(tmp_path)
    write(tmp_path / "cases.json", [{"id": "a", "checks": OK} | own])

    assert [removal.what for removal in run(tmp_path).against.removed] == taken


def test_accept_lifts_a_guess_and_is_listed_as_taken_away(tmp_path):
    failing = "def answer(text):\n return 'no' if text == 'c0' else 'ok'\n"
    project = Project(tmp_path, failing, sources=["app.py"])
    project.record()
    project.set_code(ECHO)
    start_branch(tmp_path)
    project.set_code(failing + "# again")
    project.record()
    (finding,) = run(tmp_path).findings
    assert "`accept: {baseline_gap: REASON}`" in finding.explanation

    section = json.loads((tmp_path / "evalsmith.yaml").read_bytes())["prompts"]
    suite(tmp_path, prompts=section | {"accept": {"baseline_gap": "c0 never passed"}})
    result = run(tmp_path)

    assert (result.passed, result.regression.passed) == (True, True)
    assert result.caveats == ["taken away: 1 rule", "accepted: baseline_gap"]
    assert str(result.against.removed[0]) == 'prompts: `accept` gained "baseline_gap"'
    for format in ("table", "markdown", "html", "json"):
        report = command(tmp_path, "run", "--against", "main", "-f", format).stdout
        assert "c0 never passed" in " ".join(report.split()), format


def test_what_checked_nothing_cannot_be_accepted(tmp_path):
    prompts(tmp_path, "a", failing="a", knownFailure="hard")
    suite(tmp_path, prompts=PROMPTS | {"accept": {"nothing_passes": "we know"}})

    result = run(tmp_path, None)

    assert not result.passed
    assert "`accept` does not lift it" in result.warnings[0].message
    suite(tmp_path, prompts=PROMPTS | {"accept": {"nothing_passes": " "}})
    with pytest.raises(InputError, match="accept"):
        run(tmp_path, None)


def test_a_branch_may_treble_its_queries_under_a_drop_limit(tmp_path):
    queries(tmp_path, 4)
    suite(tmp_path, retrieval=RETRIEVAL, maxDrop={"mrr": 0.01})
    start_branch(tmp_path)

    queries(tmp_path, 12)
    assert command(tmp_path, "run", "--against", "main", "-r", "saved.json").returncode == 0
    assert command(tmp_path, "report", "saved.json").returncode == 0
    queries(tmp_path, 12, lost=["q0"])
    assert run(tmp_path).reasons == ["mrr fell by 0.2500, more than 0.01"]


def test_a_main_that_lost_most_of_its_rows_still_proves_nothing(tmp_path):
    queries(tmp_path, 6)
    write(tmp_path / "run.json", {"q0": ["q0"]})
    suite(tmp_path, retrieval=RETRIEVAL, maxDrop={"mrr": 0.01})
    start_branch(tmp_path)
    queries(tmp_path, 8, lost=["q3"])

    assert not run(tmp_path).passed


def test_suites_that_share_their_cases_can_move_together(tmp_path):
    prompts(tmp_path / "old", "ab")
    write(tmp_path / "old/small.json", {"a": "ok", "b": "no"})
    suite(tmp_path / "old", prompts=PROMPTS)
    suite(tmp_path / "old", "small.yaml", prompts=PROMPTS | {"candidate": "small.json"})
    start_branch(tmp_path)
    git(tmp_path, "mv", "old", "new")
    prompts(tmp_path / "new", "ab", failing="b")
    commit(tmp_path)

    assert run(tmp_path / "new").regression.regressions == ["b"]
    assert evalsmith.run_suite(tmp_path / "new/small.yaml", against="main").passed


def test_an_assistant_is_told_first_that_the_example_is_not_the_project(tmp_path):
    with in_memory(tmp_path) as session:
        answer = session.call_tool("run_suite", {})

    opening = answer.content[0].text.partition("\n")[0]
    assert "bundled example" in opening and "evalsmith init" in opening
    assert answer.structured_content["report"] == answer.content[0].text


def test_the_suite_that_an_assistant_is_shown_records_and_passes(tmp_path):
    with in_memory(tmp_path) as session:
        text = session.get_prompt("write_agent_suite").messages[0].content.text
    command(tmp_path, "init", "--kind", "agent")
    cases, options = (
        re.search(rf"(?m)^{start}.*\n(  .*\n)+", text)[0] for start in ("- id", "agent:")
    )
    write(tmp_path / "cases.yaml", cases)
    write(tmp_path / "evalsmith.yaml", options.replace("MODULE:FUNCTION", "agent:run"))
    git(tmp_path, "init", "-q")

    assert command(tmp_path, "record").returncode == 0
    assert run(tmp_path, None).held == ["1 of 1 agent cases pass"]


def test_only_runs_a_section_with_its_own_gates_and_says_what_it_left(tmp_path):
    prompts(tmp_path, "ab", failing="b")
    queries(tmp_path, 2)
    write(tmp_path / "cases.json", [{"id": "a", "input": "a", "checks": [OK[0] | {"name": "n"}]}])
    unrecorded = {"cases": "cases.json", "traces": "traces", "record": {"python": "app:run"}}
    gates = {"mrr": 1, "prompt_pass_rate": 0.9, "check.n": 1}
    suite(tmp_path, retrieval=RETRIEVAL, prompts=PROMPTS, agent=unrecorded, gates=gates)

    assert "not run: agent, prompts" in last_line(tmp_path, "--only", "retrieval")
    codes = {"retrieval": 0, "prompts": 1, "agent": 2, "retreival": 2}
    assert {name: command(tmp_path, "run", "--only", name).returncode for name in codes} == codes
    result = evalsmith.run_suite(root=tmp_path, only="prompts", gates={"recall@1": 0}).suite
    assert [(g.metric, g.actual) for g in result.gates] == [
        ("prompt_pass_rate", 0.5),
        ("recall@1", None),
    ]
    with in_memory(tmp_path) as session:
        assert session.ok("run_suite", only=["retrieval"])["passed"]


@pytest.mark.parametrize(
    ("gate", "only", "passed"),
    [
        ("macro_f1", "agent", True),
        ("check.gone", "agent", False),
        ("recall@5", "agent", False),
        ("check.n[billing]", None, True),
        ("check.n[billing]", "prompts", True),
    ],
)
def test_a_gate_on_checks_is_held_to_the_sections_that_have_them(tmp_path, gate, only, passed):
    named = OK[0] | {"name": "n"}
    prompts(tmp_path, "a", checks=[named, {"type": "label", "value": "ok"}])
    write(tmp_path / "cases.json", [{"id": "a", "tags": "billing", "checks": [named]}])
    write(tmp_path / "traces.json", [{"id": "a", "trace": [], "answer": "ok"}])
    agent = {"cases": "cases.json", "traces": "traces.json"}
    suite(tmp_path, prompts=PROMPTS, agent=agent, gates={gate: 1})

    assert evalsmith.run_suite(root=tmp_path, only=only).passed == passed


def test_only_answers_still_needs_a_fresh_run(tmp_path):
    command(tmp_path, "init", "--kind", "rag")
    command(tmp_path, "record")
    assert command(tmp_path, "run", "--only", "answers").returncode == 0
    write(tmp_path / "docs/exports.md", "Nothing.")

    assert "is stale" in command(tmp_path, "run", "--only", "answers").stderr
