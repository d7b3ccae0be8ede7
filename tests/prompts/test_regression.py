import json

import pytest
from scipy.stats import binomtest
from support import evalsmith as command
from support import write

import evalsmith
from evalsmith import detect_prompt_regression as detect

OK = {"type": "exact", "value": "ok"}


def cases(*ids, **fields):
    return [{"id": case_id, "input": "q", "checks": [OK], **fields} for case_id in ids]


def changes(regressions, improvements):
    """A golden set, a baseline and a candidate."""
    ids = [f"c{n}" for n in range(regressions + improvements)]
    baseline = {case_id: "ok" if n < regressions else "no" for n, case_id in enumerate(ids)}
    candidate = {case_id: "no" if text == "ok" else "ok" for case_id, text in baseline.items()}
    return cases(*ids), baseline, candidate


def codes(result):
    return [warning.code for warning in result.warnings]


def test_result():
    result = detect(
        cases("kept", "lost", "won", "never"),
        {"kept": "ok", "lost": "ok", "won": "no", "never": "no"},
        {"kept": "ok", "lost": "no", "won": "ok", "never": "no", "unused": "ok"},
    )
    assert (result.verdict, result.cases, result.failed_cases) == ("regressed", 4, 2)
    assert (result.regressions, result.improvements) == (["lost"], ["won"])
    assert (result.baseline_pass_rate, result.candidate_pass_rate) == (0.5, 0.5)
    assert (codes(result), result.flaky) == (["unknown_outputs"], [])
    lost = result.per_case[1]
    shown = result.details(["lost"])["lost"]
    assert (shown.input, shown.baseline[0].answer, shown.trials[0].answer) == ("q", "ok", "no")
    assert lost.model_dump() == {
        "id": "lost",
        "status": "regressed",
        "failureKinds": {"wrong_answer": 1},
        "baseline": {"passed": True, "failures": []},
        "candidate": {"passed": False, "failures": ['should be "ok", but is "no"']},
    }


@pytest.mark.parametrize(
    ("lost", "won", "p_value", "exit_if_conclusive"),
    [(40, 20, 0.0135, 1), (8, 7, 1, 0), (20, 40, 0.0135, 0), (6, 0, 0.0313, 1), (6, 1, 0.125, 0)],
)
def test_fail_on(tmp_path, lost, won, p_value, exit_if_conclusive):
    names = ("golden", "baseline", "candidate")
    files = {
        name: str(write(tmp_path / f"{name}.json", content))
        for name, content in zip(names, changes(lost, won), strict=True)
    }
    for fail_on, exit_code in (("conclusive", exit_if_conclusive), ("any", 1)):
        suite = write(tmp_path / "suite.yaml", {"prompts": {**files, "failOn": fail_on}})
        run = command("run", suite, "--format", "json")
        result = json.loads(run.stdout)["regression"]
        assert run.returncode == exit_code
        assert result["verdict"] == ("regressed" if exit_code else "pass")
        assert result["pValue"] == p_value
        assert len(result["regressions"]) == lost
    assert detect(*changes(lost, won)).p_value == pytest.approx(binomtest(lost, lost + won).pvalue)


def test_without_a_baseline():
    result = detect(cases("a", "b"), None, {"a": "ok", "b": "no"}, fail_on="conclusive")
    assert (result.verdict, result.failed_cases, result.regressions) == ("failed", 1, [])
    assert result.baseline_pass_rate is result.p_value is result.per_case[0].baseline is None
    assert detect(cases("a"), None, {"a": "ok"}).verdict == "pass"


def test_samples():
    golden = cases("all", "most", "none", "gap", "empty") + cases("lenient", minPassRate=0.3)
    candidate = {
        "all": ["ok", "ok"],
        "most": ["ok"] * 7 + ["no"] * 3,
        "none": ["no", "nope"],
        "gap": ["ok", None],
        "empty": [],
        "lenient": ["no", "ok", "no"],
    }

    def passing(**options):
        result = detect(golden, None, candidate, **options)
        assert result.flaky == ["most", "gap", "lenient"]
        return [case.id for case in result.per_case if case.candidate.passed]

    assert passing() == passing(min_pass_rate=0.71) == ["all", "lenient"]
    assert passing(min_pass_rate=0.7) == ["all", "most", "lenient"]
    most = detect(golden, None, candidate).per_case[1].candidate
    assert (most.samples, most.passes) == (10, 7)
    assert most.failures == ['3 of 10 samples: should be "ok", but is "no"']


def test_a_mixed_baseline_is_flaky_too():
    assert detect(cases("a"), {"a": ["ok", "no"]}, {"a": "ok"}).flaky == ["a"]


def test_shared_checks_apply_to_every_case_in_order():
    shared = [{"type": "regex", "pattern": "^o"}, {"type": "length", "max": 2}]
    result = detect([*cases("a"), {"id": "b"}], None, {"a": "nope", "b": "oh"}, checks=shared)
    assert [failure.split()[1] for failure in result.per_case[0].candidate.failures] == [
        "be",
        "match",
        "have",
    ]
    assert result.per_case[1].candidate.passed


def test_tags():
    golden = cases("a", tags=["x", "y", "x"]) + cases("b", tags="x") + cases("c")
    result = detect(golden, dict.fromkeys("abc", "ok"), {"a": "ok", "b": "no", "c": "no"})
    assert [tag.model_dump() for tag in result.tags] == [
        {"tag": "x", "cases": 2, "baselinePassRate": 1, "candidatePassRate": 0.5},
        {"tag": "y", "cases": 1, "baselinePassRate": 1, "candidatePassRate": 1},
    ]


def test_missing_outputs_fail_and_warn():
    result = detect(cases("a", "b", "c"), {"a": "ok", "b": "ok"}, {"a": "ok", "B": "ok", "c": None})
    assert result.regressions == ["b"]
    assert codes(result) == ["missing_outputs", "unknown_outputs", "missing_outputs"]
    assert [case.status for case in result.per_case] == ["passed", "regressed", "failed"]
    assert '"B"' in result.warnings[1].message


def test_a_pass_that_was_certain_is_pointed_out():
    assert codes(detect(cases("a"), {"a": "no"}, {"a": "no"})) == ["nothing_passes"]
    assert codes(detect(*changes(5, 0), fail_on="conclusive")) == ["too_few_cases"]
    assert codes(detect(*changes(6, 0), fail_on="conclusive")) == []


@pytest.mark.parametrize(
    ("baseline", "candidate", "message"),
    [
        ({"x": "ok"}, {"a": "ok"}, r'baseline: .*ids are "x"; the cases are "a"'),
        ({}, {"a": "ok"}, "baseline: .*none of the cases"),
        ({"a": None}, {"a": "ok"}, "baseline: every output is null"),
        ({"a": "no"}, {"x": "ok"}, "candidate: .*none of the cases"),
    ],
)
def test_the_wrong_file_never_passes(baseline, candidate, message):
    with pytest.raises(evalsmith.InputError, match=message):
        detect(cases("a"), baseline, candidate)


@pytest.mark.parametrize(
    ("golden", "message"),
    [
        ([], "no cases"),
        (cases("a", "a"), "given twice"),
        (cases(1, "1"), "given twice"),
        (cases(""), "empty id"),
        (cases("\ud800"), "unicode"),
        (cases("a", checks=[{"type": "json_equals", "value": [float("nan")]}]), "JSON data"),
        ([{"id": "a", "checks": []}], "cannot fail"),
        (cases("a", minPassRate=0), "greater than 0"),
        (cases("a", minPassRate=80), "less than or equal to 1"),
    ],
)
def test_bad_golden_set(golden, message):
    with pytest.raises(evalsmith.InputError, match=message):
        detect(golden, None, {"a": "ok"})


@pytest.mark.parametrize(
    ("key", "value"),
    [("check", OK), ("Checks", [OK]), ("chekcs", [OK]), ("minpassrate", 1), ("minPasRat", 0.5)],
)
def test_misspelt_case_key(key, value):
    with pytest.raises(evalsmith.InputError, match=f'"{key}". Did you mean'):
        detect([{"id": "a", key: value}], None, {"a": "ok"}, checks=[OK])


def test_metadata_is_welcome():
    golden = cases("a", check="manual", checked=True, chunks=[], passRate=1, owner={"team": "x"})
    golden[0]["input"] = [{"role": "user"}]
    assert detect(golden, None, {"a": "ok"}).details(["a"])["a"].input == [{"role": "user"}]


def test_text_stays_short_for_any_input():
    ids = [f"{n}" + "x" * 500 for n in range(1500)]
    candidate = dict.fromkeys(ids[1:], "no") | {ids[0]: list(map(str, range(500)))}
    result = detect(cases(*ids, "gap"), dict.fromkeys(ids, "ok"), candidate)
    assert result.regressions == ids
    assert len(result.summary) < 400
    assert len(result.per_case[0].candidate.failures) == 21


@pytest.mark.parametrize(
    ("check", "output", "verdict"),
    [
        ({"type": "ends_with", "value": "Bye\n"}, "Bye\n", "pass"),
        ({"type": "ends_with", "value": "Bye\n", "not": True}, "Bye\n", "failed"),
        ({"type": "starts_with", "value": " A: "}, " A: x", "pass"),
        ({"type": "starts_with", "value": "A: "}, "A:x", "failed"),
        ({"type": "ends_with", "value": "\n", "not": True, "trim": False}, "a\n", "failed"),
    ],
)
def test_an_edge_is_trimmed_on_both_sides(check, output, verdict):
    assert detect([{"id": "a", "checks": [check]}], None, {"a": output}).verdict == verdict


def test_white_space_cannot_be_sought_at_a_trimmed_edge():
    with pytest.raises(evalsmith.InputError, match="trim: false"):
        detect([{"id": "a", "checks": [{"type": "ends_with", "value": "\n"}]}], None, {"a": "a"})


@pytest.mark.parametrize(
    "output", ["<think><reasoning>Hm.</reasoning> Paris?</think>London", "Well. <think>Paris?"]
)
def test_thinking_is_never_the_answer(output):
    check = {"type": "contains", "value": "Paris", "extract": "answer"}
    assert detect([{"id": "a", "checks": [check]}], None, {"a": output}).verdict == "failed"
