"""What every report must say, whatever its format."""

import json
import re

import pytest
import support
from report import suites

import evalsmith

TEXT_FORMATS = ["table", "markdown", "junit"]


@pytest.fixture(params=[*TEXT_FORMATS, "html"])
def read(request):
    """Render in each format in turn, and give back the words that a reader sees."""

    def words(render):
        content = render(request.param)
        if request.param == "html":
            page = request.getfixturevalue("visit")(content)
            page.evaluate("document.querySelector('.opener')?.click()")
            content = page.locator("main").inner_text().replace("\n", " ")
        return " ".join(content.replace("\\", "").replace("`", "").replace("&gt;", ">").split())

    return words


@pytest.mark.parametrize("saved", [False, True])
def test_every_feature_is_shown(everything, read, saved):
    text = read(lambda format: suites.report(everything, format, saved))
    data = json.loads(suites.report(everything, "json"))
    retrieval, agent = data["retrieval"], data["agentCases"]
    change = next(each for each in retrieval["change"] if each["metric"] == "ndcg@10")
    worst = change["worstQueries"][0]
    scores = [
        *retrieval["metrics"].values(),
        *change["delta"].values(),
        *(piece["metrics"]["recall@5"] for piece in retrieval["slices"]),
        *(pair["delta"]["low"] for pair in data["comparison"]["pairs"]),
        *(config["metrics"]["map"] for config in data["comparison"]["configs"]),
        data["comparison"]["detectableGap"],
        data["comparison"]["pValue"],
        data["toolCalls"]["precision"],
        data["toolCalls"]["f1"],
        agent["passHatK"]["2"],
        data["regression"]["candidatePassRate"],
    ]
    phrases = [
        *data["reasons"],
        *(warning["message"] for warning in data["warnings"]),
        *(data[key]["summary"] for key in ("comparison", "toolCalls", "agentCases", "regression")),
        *(violation["message"] for violation in data["toolCalls"]["violations"]),
        *agent["failuresByTool"],
        *(kind.replace("_", " ") for kind in agent["failuresByKind"]),
        *(worst["text"], "grade 1", "rank 1", "flights[1].date", "The overall change"),
        *("mrr@3", "billing", "travel", "support", "pass^2", "wobbly", "Flaky", "broken"),
    ]
    assert data["warnings"]
    assert [value for value in scores if f"{value:.4f}" not in text] == []
    assert [phrase for phrase in phrases if phrase.replace("`", "") not in text] == []


def test_a_lead_that_may_be_chance_never_wins(everything, read):
    assert not everything.comparison.conclusive
    text = read(lambda f: evalsmith.generate_report(None, everything.comparison, format=f).content)
    assert "wins" not in text.lower()
    assert "chance" in text


def test_a_shortened_result_keeps_its_totals_and_says_what_is_missing(large, read):
    sections = suites.shortened(large, 3)
    text = read(lambda format: evalsmith.generate_report(**sections, format=format).content)
    for phrase in ("1,000 prompt regressions", "10,000 queries", "9,997 rows of perCase"):
        assert phrase in text
    assert "bootstrap interval" not in text


def test_one_query_and_no_calls_still_make_a_report(read):
    qrels, run = {"q": {"a": 1}}, {"q": ["a"]}
    sections = (
        evalsmith.evaluate_retrieval(qrels, run, baseline=run, max_drop={"mrr": 0}),
        evalsmith.compare_configs(qrels, [{"name": name, "run": run} for name in "ab"]),
        evalsmith.check_tool_calls([], []),
    )
    text = read(lambda format: evalsmith.generate_report(*sections, format=format).content)
    assert "1 gate met" in text
    assert not re.search(r"NaN|\bnan\b|None|undefined|-0\.0000", text)


def test_a_rate_just_under_one_is_not_shown_as_one(read):
    result = {
        **suites.failing_cases(["last"]),
        **{"verdict": "failed", "cases": 50_000, "failedCases": 1, "regressions": []},
        **{"baselinePassRate": None, "candidatePassRate": 0.99998},
        "perCase": [{"id": "last", "candidate": {"passed": False, "failures": ["wrong"]}}],
        "tags": [{"tag": "all", "cases": 50_000, "candidatePassRate": 0.99998}],
    }
    text = read(lambda format: evalsmith.generate_report(regression=result, format=format).content)
    assert "0.9999" in text
    assert "1.0000" not in text
    assert "100%" not in text


def test_the_judges_tally_is_shown(read):
    tally = {"model": "small", "baseline": 11, "candidate": 12, "tie": 13, "disagreed": 4}
    result = suites.failing_cases(["a"]) | {"judge": tally}
    text = read(lambda format: evalsmith.generate_report(regression=result, format=format).content)
    assert "candidate 12, baseline 11, tie 13 (the two orders disagreed in 4" in text


def test_prompts_without_a_baseline_do_not_mention_one(read):
    golden = [{"id": i, "input": "", "checks": [{"type": "exact", "value": "y"}]} for i in "ab"]
    result = evalsmith.detect_prompt_regression(golden, candidate={"a": "y", "b": "n"})
    result.summary = ""
    text = read(lambda format: evalsmith.generate_report(regression=result, format=format).content)
    assert "1 of 2 prompt cases failed" in text
    assert "baseline" not in text.lower()


def test_a_gate_without_its_section_is_explained(example, read):
    text = read(lambda format: suites.report(example, format, gates={"agent_pass_rate": 0.5}))
    assert "agent_pass_rate has no score" in text


def test_the_command_writes_the_same_reports_as_the_api(everything_file, everything, tmp_path):
    formats = {"md": "markdown", "json": "json", "xml": "junit", "html": "html", "csv": "csv"}
    files = [part for suffix in formats for part in ("-r", tmp_path / f"report.{suffix}")]
    done = support.evalsmith("run", everything_file, "--verbose", *files)
    assert (done.returncode, done.stdout) == (1, suites.report(everything, "table"))
    for suffix, format in formats.items():
        written = (tmp_path / f"report.{suffix}").read_bytes().decode()
        assert written == suites.report(everything, format)


@pytest.mark.parametrize("format", ["table", "markdown", "junit", "html"])
def test_a_named_checks_pass_rate_stands_beside_the_baselines(format):
    checks = [{"type": "contains", "value": word, "name": word} for word in ("total", "date")]
    golden = [{"id": case, "checks": checks} for case in "abcd"]
    before = dict.fromkeys("abcd", "total date") | {"d": "total"}
    now = dict.fromkeys("abcd", "total") | {"a": "total date"}
    result = evalsmith.detect_prompt_regression(golden, before, now)
    report = evalsmith.generate_report(regression=result, format=format).content
    assert re.search(r"date\W+4\W+0\.2500\W+0\.7500\W+total\W+4\W+1\.0000\W+1\.0000", report)
