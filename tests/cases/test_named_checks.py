"""A check's name gives it a pass rate, a gate and a drop limit; and failing checks are compared."""

import json

import pytest
from cases.scenarios import as_agent, both_kinds, many, report, statuses, words
from support import write

import evalsmith

FIELDS = [
    {"name": name, "type": "exact", "value": "ok", "extract": f"/{name}"}
    for name in ("Total", "po", "date")
]


def invoice(*wrong):
    return json.dumps({c["name"]: "no" if c["name"] in wrong else "ok" for c in FIELDS})


def extraction(now, before=None, tags=(), **options):
    golden = [{"id": case, "tags": ["eu"] if case in tags else []} for case in now]
    return evalsmith.detect_prompt_regression(golden, before, now, checks=FIELDS, **options)


def test_each_name_has_a_rate_beside_the_baselines():
    before = {"a": invoice(), "b": invoice("po"), "c": invoice(), "d": invoice()}
    now = {"a": invoice("Total"), "b": invoice("po"), "c": None, "d": invoice()}
    result = extraction(now, before, tags="ad", max_drop={"check.total[eu]": 0.4, "check.po": 0.3})
    rates = [(c.name, c.cases, c.pass_rate, c.baseline_pass_rate) for c in result.checks]
    assert rates == [("Total", 4, 0.5, 1), ("po", 4, 0.5, 0.75), ("date", 4, 0.75, 1)]
    assert result.per_case[0].failed_checks == ["Total"]
    gates = {"check.date": 0.75, "check.TOTAL[eu]": 0.6, "check.vat": 0.1}
    found = json.loads(report(result, gates, "json").content)["gates"]
    assert [(gate["metric"], gate["actual"], gate["passed"]) for gate in found] == [
        ("check.date", 0.75, True),
        ("check.total[eu]", 0.5, False),
        ("check.vat", None, False),
        ("check.total[eu] drop", 0.5, False),
        ("check.po drop", 0.25, True),
    ]


def test_a_gate_on_one_check_excuses_no_other():
    result = extraction({"a": invoice("po"), "b": invoice()})
    assert not report(result, {"check.total": 1}).passed
    assert report(result, {"check.total": 1, "prompt_pass_rate": 0}).passed
    assert not report(result, {"check.po": 1, "prompt_pass_rate": 0}).passed


def test_a_drop_limit_on_no_check_is_refused():
    with pytest.raises(evalsmith.InputError, match=r'Did you mean "check\.total"'):
        extraction({"a": invoice()}, {"a": invoice()}, max_drop={"check.totl": 0.1})


def test_a_suites_drop_limit_goes_to_the_section_that_has_the_check(tmp_path):
    write(tmp_path / "golden.json", [{"id": "a", "checks": FIELDS}])
    write(tmp_path / "outputs.json", {"a": invoice()})
    write(tmp_path / "cases.json", [{"id": "a", "expected": []}])
    write(tmp_path / "traces.json", [{"id": "a", "trace": []}])
    suite = {
        "agent": {"cases": "cases.json", "traces": "traces.json", "baseline": "traces.json"},
        "prompts": {"golden": "golden.json", "candidate": "outputs.json"},
    }
    suite["prompts"]["baseline"] = "outputs.json"
    path = write(tmp_path / "suite.json", suite)
    [gate] = evalsmith.run_suite(path, max_drop={"check.po": 0.1}).suite.gates
    assert (gate.section, gate.passed) == ("regression", True)
    with pytest.raises(evalsmith.InputError, match="names no check"):
        evalsmith.run_suite(path, max_drop={"check.vat": 0.1})


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        (["po"], ["po", "Total"], "worse"),
        (["po"], ["Total"], "worse"),
        (["po"], ["po"], "still failing"),
        (["po", "Total"], ["po"], "still failing"),
    ],
)
def test_a_failing_case_can_get_worse(before, now, status):
    result = extraction(
        {"a": invoice(*now), "b": invoice()}, {"a": invoice(*before), "b": invoice()}
    )
    assert (statuses(result)["a"], result.regressions) == (status, [])
    assert result.passed == (status != "worse")
    assert ("extract /Total" in words(result).partition("got worse")[2]) == (status == "worse")


@pytest.mark.parametrize(
    ("cases", "trials", "passed"), [(1, 1, True), (1, 2, True), (1, 5, False), (12, 1, False)]
)
def test_under_conclusive_it_must_be_more_than_chance(cases, trials, passed):
    steady = many(10, [invoice()] * trials, "steady")
    before = steady | many(cases, [invoice("po")] * trials)
    now = steady | many(cases, [invoice("po", "Total")] * trials)
    assert extraction(now, before, fail_on="conclusive").passed == passed


@both_kinds
@pytest.mark.parametrize(
    ("marks", "status"),
    [("++++-", "flaky"), ("++--", "flaky"), ("++---", "failed"), ("-", "failed")],
)
def test_a_new_case_may_have_a_bad_trial_under_conclusive(check, marks, status):
    before = many(6, "+++++")
    result = check(before | {"new": marks}, before, fail_on="conclusive")
    assert (statuses(result)["new"], report(result).passed) == (status, status == "flaky")
    assert not check(before | {"new": marks}, before).passed
    assert not check(before | {"new": marks}, fail_on="conclusive").passed


@both_kinds
@pytest.mark.parametrize("marks", ["-", ""])
def test_a_case_does_not_pass_for_lack_of_trials(check, marks):
    before = many(6, "+" * 20)
    result = check(before | {"c0": marks}, before, fail_on="conclusive")
    assert not result.passed
    assert check(before | {"c0": "+"}, before, fail_on="conclusive").passed


def test_filters_that_leave_nothing_to_check_do_not_pass():
    result = as_agent({"a": "+"}, only_tools=["pay"], order="lax")
    assert (result.passed, [w.code for w in result.warnings]) == (False, ["nothing_checked"])


def test_details_pick_the_trial_that_the_status_means():
    runs = [["find"], [], [], ["find", "drop"]]
    traces = [{"id": "a", "trace": [{"tool": tool} for tool in run]} for run in runs]
    cases = [{"id": "a", "expected": [{"tool": "find"}], "forbiddenTools": ["drop"]}]
    result = evalsmith.check_agent_cases(cases, traces)
    assert result.details(["a"])["a"].telling == [3, 1, 2, 0]
    assert result.per_case[0].failure_kinds == {"missing_call": 2, "forbidden_tool": 1}


def test_after_a_crash_wrong_arguments_are_still_wrong():
    expected = [{"tool": "find"}, {"tool": "refund", "args": {"order": "A-1"}}, {"tool": "notify"}]
    calls = [{"tool": "find"}, {"tool": "refund", "args": {"order": "A-999"}}]
    result = evalsmith.check_tool_calls({"trace": calls, "error": "down"}, expected)
    outcomes = [row.outcome for row in result.alignment()]
    assert outcomes == ["match", "wrong arguments", "not reached"]
    assert result.details(["trace"])["trace"].trials[0].alignment == result.alignment()
