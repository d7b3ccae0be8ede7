"""A branch that edits its cases is judged by what main really did."""

import json

import pytest
from recorder.projects import command, start_branch
from support import write


def case(name, *tools, **more):
    return {"id": name, "input": name, "expected": [{"tool": tool} for tool in tools], **more}


def save(folder, cases, runs, trials=1, **options):
    """`runs` has each case's calls, or a list of them for each trial."""
    steady = {f"steady{n}": "ping" for n in range(6)}
    write(folder / "cases.json", [*cases, *(case(name, "ping") for name in steady)])
    rows = [
        {"id": name, "answer": "total 5", "trace": [{"tool": tool} for tool in run.split()]}
        for name, each in (runs | steady).items()
        for run in ([each] * trials if isinstance(each, str) else each)
    ]
    write(folder / "traces.json", rows)
    section = {"cases": "cases.json", "traces": "traces.json", "order": "lax", **options}
    write(folder / "evalsmith.yaml", {"agent": section})


def judged(folder, main, branch, **shared):
    save(folder, *main, **shared)
    start_branch(folder)
    save(folder, *branch, **shared)
    done = command(folder, "run", "--against", "main", "-f", "json")
    assert done.returncode in (0, 1), done.stderr
    result = json.loads(done.stdout)
    return result["passed"], result["agentCases"]["perCase"][0]["status"]


OLD, NEW = [case("a", "find", "pay")], [case("a", "search", "pay")]
UNMET = [{"type": "contains", "value": "thanks"}]
EDITS = {
    "a rename": ((OLD, {"a": "find pay"}), (NEW, {"a": "search pay"}), "passed"),
    "a rename and a break": ((OLD, {"a": "find pay"}), (NEW, {"a": "search"}), "regressed"),
    "a rename in a failing case": ((OLD, {"a": "find"}), (NEW, {"a": "search"}), "still failing"),
    "the renamed call is lost too": ((OLD, {"a": "find"}), (NEW, {"a": "log"}), "worse"),
    "one failure for another": ((OLD, {"a": "find"}), (OLD, {"a": "pay"}), "worse"),
    "the renamed call is lost, and another mended": (
        (OLD, {"a": "find"}),
        (NEW, {"a": "pay"}),
        "worse",
    ),
    "a rename, and one of two failures mended": (
        (OLD, {"a": "log"}),
        (NEW, {"a": "pay"}),
        "still failing",
    ),
    "an input that is only now written down": (
        ([case("a", "find", input=None)], {"a": "find"}),
        ([case("a", "find")], {"a": "log"}),
        "regressed",
    ),
    "a looser case": ((OLD, {"a": "find"}), ([case("a", "find")], {"a": "find"}), "passed"),
    "an unmet check and a break": (
        (OLD, {"a": "find pay"}),
        ([case("a", "find", "pay", checks=UNMET)], {"a": "find"}),
        "regressed",
    ),
    "a new input, failed": (
        (OLD, {"a": "find pay"}),
        ([case("a", "refund", input="other")], {"a": "find pay"}),
        "failed",
    ),
    "a new input, passed": (
        (OLD, {"a": "find"}),
        ([case("a", "refund", input="other")], {"a": "refund"}),
        "passed",
    ),
}


@pytest.mark.parametrize(("main", "branch", "status"), EDITS.values(), ids=EDITS)
def test_an_edit(tmp_path, main, branch, status):
    assert judged(tmp_path, main, branch) == (status in ("passed", "still failing"), status)


def test_the_renamed_call_is_lost_in_every_trial_of_a_failing_case(tmp_path):
    sides = EDITS["the renamed call is lost too"][:2]
    assert judged(tmp_path, *sides, trials=5, failOn="conclusive") == (False, "broken")


def test_a_stricter_rule_of_the_set_hides_no_break(tmp_path):
    save(tmp_path, OLD, {"a": "pay find"})
    start_branch(tmp_path)
    save(tmp_path, OLD, {"a": "find"}, order="strict")
    done = command(tmp_path, "explain", "a", "--against", "main")
    assert "got worse" in done.stdout
    assert "Baseline, trial 1 of 1: passed" in done.stdout


def test_a_higher_min_pass_rate_hides_no_break(tmp_path):
    main = [case("a", "find", minPassRate=0.6)], {"a": ["find", "find", "log"]}
    branch = [case("a", "find")], {"a": ["find", "log", "log"]}
    assert judged(tmp_path, main, branch, trials=3) == (False, "regressed")


def test_many_new_cases_are_not_a_damaged_baseline(tmp_path):
    added = {f"new{n}": ["find"] * 4 + ["log"] for n in range(20)}
    branch = [case(name, "find") for name in added], added
    assert judged(tmp_path, ([], {}), branch, trials=5, failOn="conclusive") == (True, "flaky")


def test_new_cases_lower_neither_the_baselines_rate_nor_a_limits_coverage(tmp_path):
    save(tmp_path, [], {})
    start_branch(tmp_path)
    added = {f"new{n}": "find" for n in range(20)}
    limits = {"agent_pass_rate": 0.1, "agent_pass_rate[late]": 0.1}
    save(tmp_path, [case(name, "find", tags="late") for name in added], added, maxDrop=limits)
    result = json.loads(command(tmp_path, "run", "--against", "main", "-f", "json").stdout)
    assert (result["passed"], result["agentCases"]["baselinePassRate"]) == (True, 1)
    assert [gate["metric"] for gate in result["gates"]] == ["agent_pass_rate drop"]
    assert "unmeasured_drop" in [warning["code"] for warning in result["warnings"]]


def test_a_check_that_is_renamed_and_edited_shows_no_gain(tmp_path):
    def answer(name, text):
        checks = [{"type": "contains", "value": text, "name": name}]
        write(tmp_path / "golden.json", [{"id": "a", "checks": checks}])
        write(tmp_path / "out.json", {"a": text})

    write(
        tmp_path / "evalsmith.yaml", {"prompts": {"golden": "golden.json", "candidate": "out.json"}}
    )
    answer("ok", "yes")
    start_branch(tmp_path)
    answer("right", "indeed")
    result = json.loads(command(tmp_path, "run", "--against", "main", "-f", "json").stdout)
    assert [check["baselinePassRate"] for check in result["regression"]["checks"]] == [1]


def test_a_gate_that_excuses_a_case_with_a_new_input_says_so(tmp_path):
    main, branch, _ = EDITS["a new input, failed"]
    save(tmp_path, *main)
    start_branch(tmp_path)
    save(tmp_path, *branch)
    gate = ("--fail-under", "agent_pass_rate=0.5")
    done = command(tmp_path, "run", "--against", "main", *gate, "-f", "json")
    assert "1 case fails with no baseline result" in json.loads(done.stdout)["held"]
