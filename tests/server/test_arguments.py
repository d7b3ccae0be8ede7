"""Options reach the core, files stand in for data, and mistakes are named."""

import json

import pytest
from server.harness import example, sample_calls
from support import write

import evalsmith

QRELS = {"q1": {"a": 2, "b": 1, "c": 0}}
RUN = {"q1": ["d", "a", "e", "b", "c"]}
SCORED = {"qrels": QRELS, "run": RUN}


def test_known_scores(session):
    metrics = session.ok("evaluate_retrieval", **SCORED, k=[3, 5], metrics=["MAP"])["metrics"]
    assert [metrics[m] for m in ("ndcg@5", "recall@3", "mrr", "map")] == [0.6433, 0.5, 0.5, 0.5]


@pytest.mark.parametrize("key", list(sample_calls()))
def test_a_path_gives_the_same_result_as_the_data(session, root, key):
    tool, inline = sample_calls()[key]
    if key in ("retrieval", "agentCases"):
        inline["baseline"] = inline.get("run") or inline["traces"]
    if "qrels" in inline:
        inline["queries"] = [
            {"id": q, "text": f"about {q}", "tags": ["t"]} for q in inline["qrels"]
        ]

    def saved(name, content):
        return write(root / "data" / f"{name}.json", content).relative_to(root).as_posix()

    by_path = {f"{name}Path": saved(name, v) for name, v in inline.items() if name != "configs"}
    if "configs" in inline:
        by_path["configs"] = [
            {"name": c["name"], "runPath": saved(c["name"], c["run"])} for c in inline["configs"]
        ]
    assert session.ok(tool, **by_path) == session.ok(tool, **inline)


def test_a_path_may_say_how_to_read_the_file(session, root):
    write(root / "run.csv", "thing,hit,place\nq1,a,2\nq1,d,1\n")
    columns = {"query": "thing", "doc": "hit", "rank": "place"}
    run = {"path": "run.csv", "format": "csv", "columns": columns}
    assert session.ok("evaluate_retrieval", qrels=QRELS, runPath=run)["metrics"]["mrr"] == 0.5


def test_retrieval_options(session):
    result = session.ok(
        "evaluate_retrieval",
        qrels={"q1": {"a": 2, "b": 1}, "q2": {"a": 0}},
        run={"q1": ["b#1", "a#1"], "q2": ["a#1"]},
        baseline={"q1": ["a#1"], "q2": ["a#1"]},
        queries=[{"id": "q1", "text": "?", "tags": ["billing"]}],
        chunks={"separator": "#"},
        minGrade=2,
        emptyQueries="zero",
        maxDrop={"mrr": 0.1},
    )
    assert result["metrics"]["mrr"] == 0.25
    report = session.ok(
        "generate_report", retrieval=result, gates={"mrr[billing]": 0.5}, format="json"
    )
    gates = [
        (g["metric"], g["actual"], g["passed"]) for g in json.loads(report["content"])["gates"]
    ]
    assert gates == [("mrr[billing]", 0.5, True), ("mrr drop", 0.25, False)]


def test_each_config_may_have_its_own_chunks(session, root):
    write(root / "map.json", {"x": "a"})
    configs = [
        {"name": "inherits", "run": {"q1": ["a#1"]}},
        {"name": "mapped", "run": {"q1": ["x"]}, "chunks": {"map": "map.json"}},
        {"name": "whole", "run": {"q1": ["a#1", "a"]}, "chunks": None},
    ]
    result = session.ok(
        "compare_configs", qrels=QRELS, configs=configs, metric="mrr", chunks={"separator": "#"}
    )
    means = {config["name"]: config["interval"]["mean"] for config in result["configs"]}
    assert means == {"inherits": 1, "mapped": 1, "whole": 0.5}


def test_agent_rules(session):
    trace, expected = [{"tool": "look"}, {"tool": "pay"}], [{"tool": "pay"}]

    def passes(**rules):
        one = session.ok("check_tool_calls", trace=trace, expected=expected, **rules)
        cases, traces = [{"id": 1, "expected": expected}], [{"id": 1, "trace": trace}]
        many = session.ok("check_agent_cases", cases=cases, traces=traces, **rules)
        assert one["passed"] == many["passed"]
        return one["passed"]

    assert not passes()
    assert passes(order="in_order")
    assert passes(ignoreTools=["look"])
    assert not passes(order="lax", extraCalls="forbid")
    assert not passes(onlyTools=["pay"], forbiddenTools=["look"])
    assert not passes(order="lax", maxCalls=1)


def test_prompt_options(session):
    def verdict(**options):
        checks = [{"type": "contains", "value": "sorry", "not": True}]
        given = {"golden": [{"id": "a"}], "candidate": {"a": ["yes", "sorry"]}, "checks": checks}
        return session.ok("detect_prompt_regression", **given, **options)["verdict"]

    assert verdict() == "failed"
    assert verdict(minPassRate=0.5) == "pass"
    assert verdict(baseline={"a": "yes"}) == "regressed"
    assert verdict(baseline={"a": "yes"}, failOn="conclusive") == "failed"


def test_run_suite_overrides_gates_and_drops(session, root):
    for name, content in {"qrels": QRELS, "run": RUN, "main": {"q1": ["a"]}}.items():
        write(root / "evals" / f"{name}.json", content)
    retrieval = {"qrels": "qrels.json", "run": "run.json", "baseline": "main.json"}
    write(root / "evals" / "suite.yaml", {"retrieval": retrieval, "gates": {"mrr": 0.9}})

    def reasons(**given):
        return session.ok("run_suite", config="evals/suite.yaml", **given)["suite"]["reasons"]

    assert reasons() == ["mrr is 0.5000, below 0.9"]
    assert reasons(gates={"MRR": 0.5}) == []
    assert reasons(gates={"mrr": 0}, maxDrop={"mrr": 0.1}) == ["mrr fell by 0.5000, more than 0.1"]


def test_a_gate_without_its_result_fails(session):
    for format in ("markdown", "junit", "csv", "json"):
        report = session.ok("generate_report", gates={"mrr": 0}, format=format)
        assert report["passed"] is False
    assert json.loads(report["content"])["gates"][0]["actual"] is None


def test_habits_of_clients(session, root):
    plain = session.ok("evaluate_retrieval", **SCORED)
    assert session.ok("evaluate_retrieval", qrels=json.dumps(QRELS), run=RUN) == plain
    assert session.ok("evaluate_retrieval", **SCORED, runPath=None, k=None) == plain
    assert session.ok("evaluate_retrieval", **SCORED, min_grade=1) == plain
    write(root / "[id]" / "run.json", RUN)
    for path in ("[id]/run.json", '{"path": "[id]/run.json", "format": "json"}'):
        assert session.ok("evaluate_retrieval", qrels=QRELS, runPath=path) == plain


def test_any_optional_argument_may_be_null(session):
    for tool, arguments in sample_calls().values():
        nulls = dict.fromkeys(session.input_schemas[tool]["properties"])
        assert session.ok(tool, **nulls | arguments) == session.ok(tool, **arguments)


def test_a_trace_is_listed_as_the_api_reads_it(session):
    trace = example("agent/trace")
    read = evalsmith.read_trace(trace).model_dump(mode="json")
    calls = [call | {"index": index} for index, call in enumerate(read["calls"])]
    assert len(calls) == 4
    assert session.ok("read_trace", trace=trace) == read | {"calls": calls}


def test_a_trace_without_expected_calls_is_held_to_the_rules(session):
    trace = [{"role": "assistant", "content": "Refunded."}]
    for word, passed in {"refunded": True, "sorry": False}.items():
        checks = [{"type": "contains", "value": word}]
        assert session.ok("check_tool_calls", trace=trace, checks=checks)["passed"] is passed


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("evaluate_retrieval", {"qrels": QRELS}, "give `run` (the data) or `runPath` (a file)"),
        ("evaluate_retrieval", SCORED | {"runPath": "run.json"}, "`run` or `runPath`, not both"),
        ("evaluate_retrieval", SCORED | {"run": "run.json"}, "For a file, use runPath"),
        ("evaluate_retrieval", SCORED | {"run": {"path": "run.json"}}, "run"),
        ("evaluate_retrieval", SCORED | {"run": '{"q1": ['}, "is not valid JSON"),
        ("evaluate_retrieval", SCORED | {"minGrad": 2}, 'Did you mean "minGrade"?'),
        ("evaluate_retrieval", SCORED | {"bootstrap": {"sample": 9}}, 'Did you mean "samples"?'),
        ("evaluate_retrieval", SCORED | {"k": ["7"]}, "k[0]: should be a whole number"),
        ("evaluate_retrieval", SCORED | {"limit": 0}, "limit: should be greater"),
        ("evaluate_retrieval", SCORED | {"metrics": ["recall@0"]}, "cut-off"),
        ("evaluate_retrieval", SCORED | {"maxDrop": {"mrr": 0.1}}, "baseline"),
        ("compare_configs", {"qrels": QRELS, "configs": [{"name": "a"}] * 2}, "configs[0]: give"),
        ("compare_configs", {"qrels": QRELS, "configs": [{"name": "a", "run": RUN}] * 2}, '"a"'),
        ("check_tool_calls", {"trace": [], "expected": [{"tool": "t", "arg": {}}]}, '"args"'),
        ("detect_prompt_regression", {"golden": [], "candidate": {}}, "has no cases"),
        ("generate_report", {}, "nothing to report"),
        ("generate_report", {"retrieval": "run.json"}, "retrieval: should be an object"),
        ("generate_report", {"toolCalls": {"passed": True}}, 'the key "order" is missing'),
        ("run_suite", {"gates": {"recal@5": 0.5}}, 'Did you mean "recall@5"?'),
        ("run_suite", {"format": "pdf"}, "format"),
        ("run_suite", {"config": "absent.yaml"}, "absent.yaml: no such file"),
    ],
)
def test_mistakes(session, root, tool, arguments, words):
    write(root / "run.json", RUN)
    assert words in session.refused(tool, **arguments)


def test_an_error_is_short_and_inert(session):
    text = session.refused("run_suite", config="\x1b[31m" + "x" * 100_000)
    assert len(text) < 3000
    assert "\x1b" not in text


def test_a_bug_is_an_internal_error_that_tells_only_the_log(session, monkeypatch, caplog):
    def broken(*_):
        raise KeyError("private detail")

    monkeypatch.setattr("evalsmith.api.suites.run", broken)
    result = session.call_tool("run_suite", {})
    assert result.is_error
    assert result.content[0].text.startswith("InternalError: KeyError")
    assert "private detail" not in result.content[0].text
    assert "private detail" in caplog.text


def test_a_whole_number_may_be_written_with_a_point(session):
    data = {"qrels": {"q": {"a": 1}}, "run": {"q": ["b", "a"]}}
    counts = {"k": [2.0], "limit": 1.0, "minGrade": 1.0, "bootstrap": {"samples": 100.0}}
    assert session.ok("evaluate_retrieval", **data, **counts)["metrics"]["precision@2"] == 0.5
    assert "whole number" in session.refused("evaluate_retrieval", **data, k=[2.5])
