"""What users stored with an earlier version still opens whole. The folders here are frozen."""

import json
from pathlib import Path

import pytest
from pydantic.alias_generators import to_snake

import evalsmith

VERSIONS = sorted(report.parent for report in Path(__file__).parent.glob("*/report.json"))
SECTIONS = ("retrieval", "comparison", "toolCalls", "agentCases", "regression")
WORDING = ("summary", "message", "reasons", "failures")


def assert_holds(now, then, ignoring=()):
    """Later versions may add keys, but not lose or change any."""
    if isinstance(then, dict):
        for key in then.keys() - set(ignoring):
            assert_holds(now[key], then[key], ignoring)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair, ignoring)
    else:
        assert now == then


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def test_a_stored_suite_gives_its_stored_result(folder):
    now = json.loads(evalsmith.run_suite(folder / "suite.yaml", format="json").report)
    then = json.loads((folder / "report.json").read_text())
    if folder.name == "0.1":
        # The changelog names these: the verdict rule for agents, and the test for repeated samples.
        then["agentCases"]["passed"] = True
        then["regression"]["pValue"] = 0.6667
        assert [warning["code"] for warning in now["warnings"]] == ["uneven_trials"]
        then["warnings"] = then["regression"]["warnings"] = now["warnings"]
    assert_holds(now, then, ignoring=WORDING)


def test_a_stored_report_opens_whole(folder):
    then = json.loads((folder / "report.json").read_text())
    sections = {to_snake(key): then[key] for key in SECTIONS}
    gates = {gate["metric"]: gate["threshold"] for gate in then["gates"] if "kind" not in gate}
    report = evalsmith.generate_report(**sections, name=then["name"], gates=gates, format="json")
    now = json.loads(report.content)
    assert_holds(now, then, ignoring=["reasons"])
    assert len(now["reasons"]) == len(then["reasons"])
