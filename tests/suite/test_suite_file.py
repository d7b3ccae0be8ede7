"""Reading the suite file."""

import json

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support import EXAMPLES, evalsmith, write

from evalsmith import InputError, run_suite

RETRIEVAL = "retrieval:\n  qrels: qrels.json\n  run: run.json\n"
COMPARE = "compare:\n  configs: [{name: 007, run: run.json}, {name: 2024-01-01, run: run.json}]\n"


@pytest.fixture
def run(tmp_path):
    write(tmp_path / "qrels.json", {"q": {"a": 1, "b": 2}, "empty": {"a": 0}})
    write(tmp_path / "run.json", {"q": ["a", "b"]})
    return lambda text, **options: run_suite(write(tmp_path / "suite.yaml", text), **options).suite


def test_a_gates_metric_is_computed_and_an_override_replaces_it(run):
    text = RETRIEVAL + "gates: {Recall@20: 1, map: 1, precision@2: 1}"
    suite = run(text, gates={"recall@20": 0.5})
    assert (suite.name, suite.passed) == ("evalsmith", True)
    assert (suite.gates[0].metric, suite.gates[0].threshold) == ("recall@20", 0.5)


def test_a_comparison_inherits_from_retrieval(run):
    text = RETRIEVAL + "  minGrade: 2\n  emptyQueries: zero\n  metrics: [map]\n" + COMPARE
    first, second = run(text).comparison.configs
    assert (first.name, second.name, first.metrics["map"]) == ("007", "2024-01-01", 0.25)


def test_a_whole_number_may_have_a_point(run):
    assert "recall@2" in run(RETRIEVAL + "  k: [2.0]\n  minGrade: 1.0").retrieval.metrics


def test_anchors_and_merges(run):
    text = "retrieval: {<<: {qrels: qrels.json, k: [9]}, run: &r run.json, baseline: *r, k: [2]}"
    assert "recall@2" in run(text).retrieval.metrics


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x", "checks nothing"),
        ("# only a comment", "only comments"),
        ("- a", "should be an object"),
        (RETRIEVAL + "prompts:\n", "`prompts` is empty"),
        (RETRIEVAL + "gate: {mrr: 1}", 'yaml:4: unknown key "gate". Did you mean "gates"'),
        (RETRIEVAL + "  maxdrop: {}", 'yaml:4: retrieval: unknown key "maxdrop".*"maxDrop"'),
        (RETRIEVAL + "gates:\n  recall@0: 1", "yaml:5: gates.recall@0: the cut-off"),
        (RETRIEVAL + "gates:\n  mrr: 1\n  mrr: 0", 'yaml:6: the key "mrr" is given twice'),
        (RETRIEVAL + "gates:\n  mrr:", "should be a number"),
        (RETRIEVAL + "gates:\n  mrr: 0,8", "should be a number"),
        (RETRIEVAL + "gates:\nmrr: 1", "unknown key"),
        (RETRIEVAL + "\tk: [1]", "yaml:4: .*a tab"),
        (RETRIEVAL + "  k: [1", "is not valid YAML"),
        (RETRIEVAL + "  maxDrop: {mrr: 0}", "needs a `baseline`"),
        (RETRIEVAL + "name: !env X", "tag"),
        (RETRIEVAL.replace("run.json", "gone.json"), "gone.json: no such file"),
        (RETRIEVAL.replace("run.json", "./qrels.json"), "both the qrels and a run"),
        (RETRIEVAL.replace("run.json", "."), "is a folder"),
        (RETRIEVAL.replace("run.json", "{path: run.json, format: jsn}"), 'Did you mean "json"'),
        ("retrieval: {qrels: qrels.json}", 'the key "run" is missing'),
        (COMPARE, "needs `qrels`"),
        ("agent: {expected: e.json}", "`trace` with `expected`"),
    ],
)
def test_bad_suites(run, text, message):
    with pytest.raises(InputError, match=message):
        run(text)


def test_the_editor_schema_accepts_the_example_and_refuses_a_typo():
    validator = jsonschema_rs.validator_for(json.loads(evalsmith("schema").stdout), offline=True)
    example = YAML(typ="safe", pure=True).load(EXAMPLES / "evalsmith.yaml")
    validator.validate(example)
    assert not validator.is_valid(example | {"gate": {}})


pieces = st.sampled_from(
    [
        *"\n\t :-[]{},&*!|>#'\"%@^0\\",
        "  ",
        "<<",
        "&a ",
        "*a",
        "mrr",
        "k",
        "!!int ",
        "\\ud800",
        "1e9",
    ]
)


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 8), pieces), min_size=1, max_size=5))
def test_a_damaged_suite_gives_a_result_or_our_own_error(run, edits):
    text = RETRIEVAL + "  k: [1, 2]\n" + COMPARE + 'gates: {"mrr": 0.5}\n'
    for at, removed, added in edits:
        text = text[:at] + added + text[at + removed :]
    try:
        suite = run(text)
    except InputError as error:
        assert str(error)
    else:
        assert suite.passed == all(gate.passed for gate in suite.gates)


name_parts = st.sampled_from(
    ["ndcg", "MRR", "pass^", "@", "[", "]", "0", "5", "²", "-", " ", "9" * 30]
)


@given(st.lists(name_parts | st.text(max_size=2), max_size=5).map("".join))
def test_any_gate_name_gives_a_gate_or_our_own_error(run, name):
    try:
        suite = run(RETRIEVAL, gates={name: 0})
    except InputError as error:
        assert "gate" in str(error)
    else:
        assert len(suite.gates) == 1
