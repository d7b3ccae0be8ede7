"""What users stored with an earlier version still opens whole. The folders here are frozen."""

import json
import shutil
from pathlib import Path

import pytest
from provider import Provider
from pydantic.alias_generators import to_snake
from recorder.projects import command
from support import evalsmith as cli

import evalsmith

VERSIONS = sorted(report.parent for report in Path(__file__).parent.glob("*/report.json"))
SECTIONS = ("retrieval", "answers", "comparison", "toolCalls", "agentCases", "regression")
VERSION_KEYS = ("version", "formatVersion")
# Any release may reword these, and each writes its own version.
VERDICT_WORDING = (*VERSION_KEYS, "reasons", "held", "title", "label", "explanation", "detail")
WORDING = (*VERDICT_WORDING, "summary", "message", "failures")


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


def test_a_stored_suite_gives_its_stored_result(folder, monkeypatch):
    monkeypatch.chdir(folder)
    now = json.loads(evalsmith.run_suite("suite.yaml", format="json").report)
    then = json.loads((folder / "report.json").read_text())
    if folder.name == "0.1":
        # The changelog names these: the test for repeated samples, and a file as its own baseline.
        then["regression"]["pValue"] = 0.6667
        assert [warning["code"] for warning in now["warnings"]] == ["own_baseline", "uneven_trials"]
        then["warnings"] = now["warnings"]
        then["agentCases"]["warnings"], then["regression"]["warnings"] = (
            [w] for w in now["warnings"]
        )
    if folder.name == "0.2":
        # The changelog names this too: a baseline with fewer hits no longer stops a PASS.
        for holder in (then, then["retrieval"]):
            assert holder["warnings"].pop(0)["code"] == "shallow_baseline"
        del then["findings"][0]
        then["retrieval"]["passed"] = then["verdicts"]["retrieval"]["passed"] = True
    for report in (now, then):
        report.get("findings", []).sort(key=lambda finding: finding["section"])
    assert_holds(now, then, ignoring=WORDING)


def test_a_stored_report_opens_whole(folder):
    then = json.loads((folder / "report.json").read_text())
    sections = {to_snake(key): then[key] for key in SECTIONS if key in then}
    gates = {gate["metric"]: gate["threshold"] for gate in then["gates"] if "kind" not in gate}
    report = evalsmith.generate_report(**sections, name=then["name"], gates=gates, format="json")
    now = json.loads(report.content)
    # Graders are tested by a suite, and belong to none of its sections.
    assert_holds(now, then, ignoring=(*VERDICT_WORDING, "graders"))
    assert len(now["reasons"]) == len(then["reasons"])


def test_a_stored_report_is_shown_with_its_own_words(folder):
    then = json.loads((folder / "report.json").read_text())
    shown = cli("report", folder / "report.json", "--format", "json")
    assert shown.returncode == (0 if then["passed"] else 1)
    assert_holds(json.loads(shown.stdout), then, ignoring=["reasons"])


@pytest.mark.parametrize("frozen", [v for v in VERSIONS if (v / "recorded").is_dir()])
def test_a_stored_recording_still_notices_a_changed_source(frozen, tmp_path):
    copy = shutil.copytree(frozen, tmp_path / "project")
    assert cli("run", copy / "suite.yaml").returncode == 1
    (copy / "docs" / "setup.md").write_text("Another text.")
    stale = cli("run", copy / "suite.yaml")
    assert (stale.returncode, '"docs/setup.md" changed' in stale.stderr) == (2, True)


@pytest.mark.parametrize("frozen", [v for v in VERSIONS if (v / "suite.grades").is_dir()])
def test_stored_replies_and_grades_need_no_model(frozen, tmp_path):
    copy = shutil.copytree(frozen, tmp_path / "project")
    with (copy / "agent.py").open("a") as agent:
        agent.write("# A comment.\n")
    with Provider(lambda _: 500) as provider:
        env = provider.environment | {"EVALSMITH_JUDGE_BASE_URL": provider.url}
        done = command(copy, "record", "suite.yaml", "--offline", env=env)
        now = json.loads(command(copy, "run", "suite.yaml", "--format", "json", env=env).stdout)

    assert (done.returncode, provider.requests) == (0, []), done.stderr
    assert "Replayed 12 model calls ($0.0011) and paid for 0" in done.stdout
    assert "suite.grades: up to date, with 15 grades" in done.stdout
    then = json.loads((frozen / "report.json").read_text())
    for key in ("answers", "agentCases", "regression", "graders"):
        assert_holds(now[key], then[key], ignoring=(*WORDING, "seconds"))
    shutil.rmtree(copy / "suite.grades")
    assert "missing or stale" in cli("run", copy / "suite.yaml").stderr
