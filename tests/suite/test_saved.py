"""Results outside the run that made them: saved reports, stale ones, and asserts in a test."""

import json
import shutil

import pytest
from server.harness import in_memory
from support import EXAMPLES, PROJECT, write
from support import evalsmith as command

import evalsmith

STORED = PROJECT / "tests" / "stored" / "0.1"
ENDINGS = ("json", "md", "xml", "html", "csv")
BAD_CALL = [{"tool": "wipe"}], [{"tool": "pay"}]


def test_a_saved_report_renders_as_the_run_did(tmp_path):
    saved = tmp_path / "saved.json"
    live = command("run", STORED / "suite.yaml", "-r", saved, "-f", "markdown")
    again = command("report", saved, "-f", "markdown", "-r", tmp_path / "page.html")
    assert (again.returncode, again.stdout) == (1, live.stdout)
    assert json.loads(command("report", saved, "-f", "json").stdout) == json.loads(
        saved.read_bytes()
    )
    assert json.loads(saved.read_bytes())["version"] == evalsmith.__version__


def test_a_report_of_format_0_1_keeps_its_verdict_and_gains_findings():
    then = json.loads((STORED / "report.json").read_bytes())
    now = json.loads(command("report", STORED / "report.json", "-f", "json").stdout)
    assert (now["passed"], now["reasons"]) == (False, then["reasons"])
    assert [finding["label"] for finding in now["findings"]] == [
        *("Seen in one trace", "Partly flaky", "May be chance", "Seen in one trace"),
        "Cases broke, trend unproven",
    ]
    assert now["agentCases"]["passed"] is now["verdicts"]["agentCases"]["passed"] is False


def test_a_failure_under_the_rules_of_0_1_stays_a_failure(tmp_path):
    then = json.loads((STORED / "report.json").read_bytes())
    only = {"passed": False, "name": "x", "reasons": ["1 of 1 agent case failed"], "gates": []}
    saved = write(tmp_path / "old.json", only | {"agentCases": then["agentCases"]})
    done = command("report", saved, "-f", "junit")
    assert (done.returncode, 'failures="1"' in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"passed": True}, "contradicts"),
        ({"passed": True, "findings": [], "reasons": [], "gates": []}, "contradicts"),
        ({"formatVersion": "9.0"}, "Upgrade evalsmith"),
    ],
)
def test_an_edited_or_newer_report_is_refused(tmp_path, edit, message):
    report = json.loads(evalsmith.run_suite(STORED / "suite.yaml", format="json").report)
    done = command("report", write(tmp_path / "r.json", report | edit))
    assert (done.returncode, message in done.stderr) == (2, True)


@pytest.mark.parametrize("format", ["table", "markdown", "json", "junit"])
def test_every_format_says_whether_a_failure_is_real(format):
    report = evalsmith.run_suite(EXAMPLES / "evalsmith.yaml", {"mrr": 0.85}, format=format).report
    assert "Within noise" in report and "95% bootstrap interval" in " ".join(report.split())


@pytest.mark.parametrize(
    "trouble", [["--fail-under", "nonsense=1"], ["--no-such-option"], ["-f", "pdf"]]
)
def test_a_run_without_a_verdict_withdraws_its_earlier_reports(tmp_path, trouble):
    ours = [tmp_path / f"r.{ending}" for ending in ENDINGS]
    options = [f"--report={path}" for path in ours]
    assert command("run", "--example", *options).returncode == 0
    theirs = write(tmp_path / "notes.json", '{\n  "passed": true\n}')
    assert command("run", "--example", *options, "-r", theirs, *trouble).returncode == 2
    assert all("there is no verdict" in path.read_text(encoding="utf-8") for path in ours)
    assert json.loads(ours[0].read_bytes())["passed"] is False
    assert theirs.read_text() == '{\n  "passed": true\n}'
    assert command("report", ours[0]).returncode != 0


def test_a_report_of_0_1_is_withdrawn_too_unless_it_is_being_read(tmp_path):
    old = shutil.copy(STORED / "report.json", tmp_path)
    assert command("report", old, "-r", old).returncode == 2
    assert "no verdict" not in (tmp_path / "report.json").read_text()
    assert command("run", "missing.yaml", "-r", old).returncode == 2
    assert "missing.yaml: no such file" in (tmp_path / "report.json").read_text()


def test_without_a_config_the_projects_own_suite_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [w.code for w in evalsmith.run_suite().suite.warnings] == ["bundled_example"]
    for name, content in zip(("t.json", "e.json"), BAD_CALL, strict=True):
        write(tmp_path / name, content)
    write(tmp_path / "evalsmith.yaml", {"agent": {"trace": "t.json", "expected": "e.json"}})
    assert not evalsmith.run_suite().passed
    with in_memory(tmp_path) as session:
        assert session.ok("run_suite")["passed"] is False


def failing_results():
    yield evalsmith.check_tool_calls(*BAD_CALL), "pay was never called"
    cases, traces = [{"id": "a", "expected": BAD_CALL[1]}], [{"id": "a", "trace": []}]
    yield evalsmith.check_agent_cases(cases, traces), "1 of 1 agent case failed"
    golden = [{"id": "a", "checks": [{"type": "exact", "value": "y"}]}]
    yield evalsmith.detect_prompt_regression(golden, {"a": "y"}, {"a": "n"}), "1 prompt regression"
    runs = {"qrels": {"q": ["a"]}, "run": {"q": ["b", "a"]}}
    yield (
        evalsmith.evaluate_retrieval(**runs, baseline={"q": ["a"]}, max_drop={"mrr": 0.1}),
        "mrr fell",
    )
    yield evalsmith.evaluate_retrieval(**runs), "no verdict"
    yield (
        evalsmith.generate_report(evalsmith.evaluate_retrieval(**runs), gates={"mrr": 1}),
        "below 1",
    )
    run = evalsmith.run_suite(EXAMPLES / "evalsmith.yaml", {"mrr": 1})
    yield from ((run, "below 1"), (run.suite, "below 1"))


def test_a_result_cannot_be_asserted_by_accident():
    for result, cause in failing_results():
        with pytest.raises(TypeError, match=r"\.passed.*\.assert_passed\(\)"):
            assert result
        with pytest.raises(AssertionError, match=cause) as failure:
            result.assert_passed()
        assert "Comparison" not in str(failure.value)
    assert evalsmith.run_suite(EXAMPLES / "evalsmith.yaml").assert_passed() is None
    assert evalsmith.check_tool_calls(BAD_CALL[0], BAD_CALL[0]).assert_passed() is None
