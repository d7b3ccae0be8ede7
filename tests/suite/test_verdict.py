"""What passes, what fails, and that JUnit always agrees."""

import json
from xml.etree import ElementTree

import pytest

import evalsmith
from evalsmith import InputError, generate_report

RETRIEVAL = {"retrieval": evalsmith.evaluate_retrieval({"q": ["a"]}, {"q": ["x", "y", "a"]})}
PAY, DROP = [{"tool": "pay"}], [{"tool": "drop"}]


def trace(calls, **rules):
    return {"tool_calls": evalsmith.check_tool_calls(calls, PAY, **rules)}


def agent(traces, baseline=None, **options):
    cases = [{"id": at, "expected": PAY, "tags": [f"t{at}"]} for at in range(len(traces))]

    def rows(each):
        return each and [{"id": at, "trace": calls} for at, calls in enumerate(each)]

    result = evalsmith.check_agent_cases(cases, rows(traces), baseline=rows(baseline), **options)
    return {"agent_cases": result}


def prompts(candidate, baseline=None, **options):
    """Each side is a string with a y for a passing case and an n for a failing one."""
    check = {"type": "exact", "value": "y"}
    golden = [
        {"id": at, "input": "", "checks": [check], "tags": [f"t{at}"]}
        for at in range(len(candidate))
    ]
    sides = [
        side and {str(at): text for at, text in enumerate(side)} for side in (baseline, candidate)
    ]
    return {"regression": evalsmith.detect_prompt_regression(golden, *sides, **options)}


@pytest.mark.parametrize(
    ("sections", "gates", "failures"),
    [
        (RETRIEVAL, {"mrr": 0.3333}, 0),
        (RETRIEVAL, {"mrr": 0.33333}, 1),
        (RETRIEVAL, {"tool_calls": 0, "prompt_pass_rate": 0, "pass^1": 0, "map": 0}, 4),
        (trace(PAY), {"tool_calls": 1}, 0),
        (trace(DROP), {"tool_calls": 0}, 1),
        (trace(PAY + DROP + DROP), {}, 2),
        (trace(PAY + DROP, order="lax"), {}, 0),
        (agent([PAY, DROP]), {}, 1),
        (agent([PAY, DROP]), {"agent_pass_rate": 0.5}, 0),
        (agent([PAY, DROP]), {"pass^1": 0.6}, 1),
        (agent([PAY, PAY]), {"pass^2": 0}, 1),
        (agent([PAY, DROP]), {"agent_pass_rate[t0]": 1}, 1),
        (agent([PAY, DROP], forbidden_tools=["drop"]), {"agent_pass_rate": 0}, 1),
        (agent([PAY, DROP], [PAY, PAY]), {"agent_pass_rate": 0}, 1),
        (agent([PAY, DROP], [PAY, DROP]), {"agent_pass_rate": 0}, 0),
        (agent([PAY, DROP], [PAY, DROP]), {}, 0),
        (agent([PAY, DROP], [PAY, DROP]), {"agent_pass_rate": 1}, 1),
        (agent([PAY, DROP]), {"agent_pass_rate": 0}, 1),
        (agent([PAY, DROP]), {"agent_pass_rate": 0, "agent_pass_rate[t0]": 1}, 0),
        (agent([PAY, DROP], [PAY, PAY], fail_on="conclusive"), {}, 1),
        (agent([PAY] * 5 + [DROP], [PAY] * 6, fail_on="conclusive"), {}, 0),
        (agent([DROP] * 6, [PAY] * 6, fail_on="conclusive"), {}, 6),
        (prompts("nny", "ynn"), {"prompt_pass_rate": 0}, 1),
        (prompts("nyy", "nny"), {}, 0),
        (prompts("ny", "nn"), {}, 1),
        (prompts("nyyyyy", "yyyyyy", fail_on="conclusive"), {}, 0),
        (prompts("nny"), {}, 2),
        (prompts("ny"), {"prompt_pass_rate": 0.5}, 0),
        (prompts("ny"), {"prompt_pass_rate[t1]": 1}, 1),
        (prompts("nyy", "nny"), {"prompt_pass_rate[t0]": 1}, 1),
    ],
)
def test_the_verdict_and_its_junit_failures(sections, gates, failures):
    stored = {key: result.model_dump(mode="json") for key, result in sections.items()}
    for given in (sections, stored):
        report = generate_report(**given, gates=gates, format="junit")
        assert report.passed == (failures == 0)
        assert len(ElementTree.fromstring(report.content).findall(".//failure")) == failures


def test_one_failure_in_many_is_not_rounded_to_a_pass():
    report = generate_report(
        **prompts("n" + "y" * 25_000), gates={"prompt_pass_rate": 1}, format="json"
    )
    assert json.loads(report.content)["gates"][0]["actual"] == 0.9999
    assert not report.passed


def test_halves_round_up_and_attributes_stay_whole():
    result = evalsmith.evaluate_retrieval({"q": ["a"]}, {"q": ["a"]}, k=[32])
    assert result.metrics["precision@32"] == 0.03125
    assert result.model_dump(mode="json")["metrics"]["precision@32"] == 0.0313


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ({"tool_call": 1}, 'Did you mean "tool_calls"'),
        ({"mrr": 80}, "less than or equal to 1"),
        ({"mrr": True}, "should be a number"),
        ({"mrr": float("nan")}, "not NaN"),
        ({"mrr": 0.9, "MRR": 0.1}, "different spellings"),
        ({"mrr[a": 0.1}, "name its tag"),
    ],
)
def test_bad_gates(gates, message):
    with pytest.raises(InputError, match=message):
        generate_report(**RETRIEVAL, gates=gates)


def test_a_stored_result_that_contradicts_itself_is_refused():
    edited = prompts("ny", "yy")["regression"].model_dump(mode="json") | {"verdict": "pass"}
    with pytest.raises(InputError, match="some cases regressed"):
        generate_report(regression=edited)


def test_a_report_of_nothing_is_refused():
    with pytest.raises(InputError, match="nothing to report"):
        generate_report()
