"""JUnit, CSV and JSON, read back by real parsers."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report import suites

import evalsmith


def junit(content):
    return ElementTree.fromstring(content.encode())


def rows_of(content, **dialect):
    return list(csv.DictReader(io.StringIO(content.encode().decode("utf-8-sig")), **dialect))


def test_junit_of_a_pass_has_the_three_suites_and_no_failure(example):
    root = junit(suites.report(example, "junit"))
    assert [(suite.get("name"), suite.get("tests")) for suite in root] == [
        ("gates", "4"),
        ("tool_calls", "4"),
        ("prompt_regression", "6"),
    ]
    assert root.findall(".//failure") == []


def test_junit_fails_what_blocks_and_notes_the_rest(everything):
    root = junit(suites.report(everything, "junit"))
    failed = [case.get("name") for case in root.findall(".//testcase[failure]")]
    assert failed == [
        *("recall@5[billing]", "mrr", "ndcg@10 drop"),
        *("step 2: book", "extra call 3: send_survey"),
        *("wrong-date", "wobbly", "reckless", "broken"),
    ]
    assert "refund" in root.findtext(".//testcase[@name='hopeless']/system-out")
    for node in (root, *root):
        assert node.get("tests") == str(len(node.findall(".//testcase")))
        assert node.get("failures") == str(len(node.findall(".//failure")))


@given(st.text(min_size=1) | st.sampled_from([*suites.HOSTILE, "\uffff\ufffe\x0b"]))
def test_junit_is_valid_for_any_text(text):
    result = suites.failing_cases([text])
    root = junit(evalsmith.generate_report(regression=result, name=text, format="junit").content)
    [case] = root.findall(".//testcase[failure]")
    assert case.get("name") == text or not text.isprintable()


def test_csv_of_one_section_has_only_its_columns():
    result = evalsmith.evaluate_retrieval(
        {"é, 1": {"a": 1}, "q2": {"a": 1}}, {"é, 1": ["b", "c", "a"], "q2": ["a"]}, k=[1]
    )
    result.warnings = []
    assert evalsmith.generate_report(result, format="csv").content == (
        "\ufeffsection,id,recall@1,precision@1,ndcg@1,hit_rate@1,mrr\n"
        "retrieval,q2,1.0,1.0,1.0,1.0,1.0\n"
        'retrieval,"é, 1",0.0,0.0,0.0,0.0,0.3333\n'
    )


def test_csv_has_a_row_for_every_query_config_step_and_case(everything):
    rows = rows_of(suites.report(everything, "csv"))
    data = json.loads(suites.report(everything, "json"))
    of = lambda section: [row for row in rows if row["section"] == section]  # noqa: E731
    assert [
        {"queryId": r["id"], "text": r["text"], "metrics": {m: float(r[m]) for m in q["metrics"]}}
        for r, q in zip(of("retrieval"), data["retrieval"]["perQuery"], strict=True)
    ] == data["retrieval"]["perQuery"]
    assert len({(row["config"], row["id"]) for row in of("comparison")}) == 3 * 40
    assert [row["passed"] for row in of("tool_calls")] == ["true", "false", "false"]
    assert [row["passes"] for row in of("agent_cases")] == ["2", "0", "1", "1"]
    assert [row["status"] for row in of("prompts")] == [
        *("passed", "regressed", "improved", "still failing", "flaky")
    ]
    assert data["retrieval"]["warnings"][0]["message"] in of("retrieval")[0]["notes"]


def test_csv_of_saved_results_says_what_it_lacks(everything, large):
    means = evalsmith.generate_report(None, everything.comparison.model_dump(), format="csv")
    assert [row["config"] for row in rows_of(means.content)] == ["main", "close", "branch"]
    rows = rows_of(evalsmith.generate_report(**suites.shortened(large, 0), format="csv").content)
    assert "10,000 rows of perQuery" in rows[0]["notes"]


@pytest.mark.parametrize("separator", [",", ";"])
def test_no_csv_cell_is_a_formula(tmp_path, separator):
    texts = ["=1+1", "+1", "-A1", "@SUM(A1)", "a;=1+1", 'b;"=1', "\uff1d1", "c\r=1"]
    path = suites.save(tmp_path, suites.worded(texts))
    content = evalsmith.run_suite(path, format="csv").report
    cells = [c for row in csv.reader(io.StringIO(content), delimiter=separator) for c in row]
    assert "'=1+1" in content
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@\uff1d"))] == []


@pytest.mark.parametrize("run", ["example", "everything", "hostile"])
def test_json_is_the_models_own_dump(run, request):
    result = request.getfixturevalue(run)
    assert json.loads(suites.report(result, "json")) == result.model_dump(mode="json")


def test_json_leaves_out_the_text_that_a_query_lacks():
    qrels, texts = {"a": {"d": 1}, "b": {"d": 1}}, [{"id": "a", "text": ',"text":null,\n'}]
    result = evalsmith.evaluate_retrieval(qrels, {"a": ["d"], "b": ["d"]}, queries=texts)
    content = evalsmith.generate_report(result, format="json").content
    assert json.loads(content)["retrieval"] == result.model_dump(mode="json")
