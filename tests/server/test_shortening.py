"""A default result fits a conversation whatever went in, and its report has the same verdict."""

import json
from xml.etree import ElementTree

import pytest
from server.harness import in_memory
from support import DATA, needs_data, write

import evalsmith

FORMATS = ("markdown", "json", "junit", "csv")
YES = [{"type": "contains", "value": "yes"}]


def fitted(session, tool, **arguments):
    """The structured result, once the whole reply is known to fit with every escape spelt out."""
    answer = session.call_tool(tool, arguments)
    assert not answer.is_error, answer.content[0].text
    assert len(json.dumps(answer.model_dump(mode="json", by_alias=True))) < 50_000
    return answer.structured_content


def assert_reports(session, passed, **arguments):
    for format in FORMATS:
        report = fitted(session, "generate_report", **arguments, format=format)
        assert report["passed"] is passed
        assert ('"omitted"' if format == "json" else "shortened") in report["content"]
        if format == "junit":
            assert (ElementTree.fromstring(report["content"]).get("failures") == "0") is passed


def retrieval(queries, name=str):
    """The last ten queries find nothing."""
    ids = [name(f"q{n:05}") for n in range(queries)]
    run = {q: [name("a")] if n < queries - 10 else [name("b")] for n, q in enumerate(ids)}
    return {"qrels": {q: {name("a"): 1} for q in ids}, "run": run}


def prompts(cases, name=str):
    """Every other case fails on both sides, and only the last one regresses."""
    ids = [name(f"c{n:05}") for n in range(cases)]
    baseline = {case: "yes" if n % 2 else name("no") for n, case in enumerate(ids)}
    golden = [{"id": case, "checks": YES, "tags": [case]} for case in ids]
    return {"golden": golden, "baseline": baseline, "candidate": baseline | {ids[-1]: name("no")}}


def trace(calls, name=str):
    """Only the last call is wrong."""
    expected = [{"tool": name(f"t{n}"), "args": {name("x"): 1}} for n in range(calls)]
    return {"trace": [*expected[:-1], {"tool": name("other")}], "expected": expected}


def agent_cases(cases, name=str):
    """Every case fails on a tool of its own, and the last calls a forbidden one."""
    ids = [name(f"c{n:05}") for n in range(cases)]
    return {
        "cases": [{"id": case, "expected": [{"tool": case}], "tags": [case]} for case in ids],
        "traces": [{"id": c, "trace": [{"tool": "rm"}] if c == ids[-1] else []} for c in ids],
    }


def huge(text):
    return '\N{GRINNING FACE}"<&\\' * 300 + text + "é" * 2000


def test_the_worst_fifty_queries_are_kept_in_order(session):
    data = retrieval(300)
    result = fitted(session, "evaluate_retrieval", **data)
    ids = [row["queryId"] for row in result["perQuery"]]
    assert (len(ids), result["omitted"], result["queries"]) == (50, {"perQuery": 250}, 300)
    assert ids == sorted(ids)
    assert ids[-10:] == list(data["qrels"])[-10:]
    assert result["metrics"]["mrr"] == 0.9667
    assert_reports(session, True, retrieval=result, gates={"mrr": 0.9667})
    assert_reports(session, False, retrieval=result, gates={"mrr": 0.9668})


def test_limit(session):
    data = retrieval(300)
    whole = session.ok("evaluate_retrieval", **data, limit=300)
    assert whole == evalsmith.evaluate_retrieval(**data).model_dump(mode="json")
    data["run"] = {"q00000": ["a"]}
    few = session.ok("evaluate_retrieval", **data, limit=3)
    assert few["omitted"] == {"perQuery": 297, "missingFromRun": 296}
    report = session.ok("generate_report", retrieval=few, limit=1, format="json")
    omitted = json.loads(report["content"])["retrieval"]["omitted"]
    assert omitted == {"perQuery": 299, "missingFromRun": 298}


@pytest.mark.parametrize(("size", "name"), [(2000, str), (56, huge)])
class TestTheOneFailureSurvives:
    def test_among_prompt_cases(self, session, size, name):
        result = fitted(session, "detect_prompt_regression", **prompts(size, name))
        assert result["regressions"] == [result["perCase"][-1]["id"]]
        assert len(result["perCase"]) + result["omitted"]["perCase"] == size
        assert len({case["id"] for case in result["perCase"]}) == len(result["perCase"])
        assert_reports(session, False, regression=result)

    def test_among_steps(self, session, size, name):
        result = fitted(session, "check_tool_calls", **trace(size, name))
        assert not result["steps"][-1]["passed"]
        assert len(result["calls"]) + result["omitted"]["calls"] == size
        assert_reports(session, False, toolCalls=result)

    def test_among_agent_cases(self, session, size, name):
        data = agent_cases(size, name)
        result = fitted(session, "check_agent_cases", **data, forbiddenTools=["rm"])
        assert result["perCase"][-1]["forbidden"]
        assert_reports(session, False, agentCases=result, gates={"agent_pass_rate": 0})
        allowed = fitted(session, "check_agent_cases", **data, forbiddenTools=["wipe"])
        assert_reports(session, True, agentCases=allowed, gates={"agent_pass_rate": 0})


def test_the_one_failed_drop_among_four_hundred_metrics_survives(session):
    data = retrieval(60)
    drops = {f"recall@{k}": 1 for k in range(1, 101)} | {"recall@77": 0.1}
    options = {"k": list(range(1, 101)), "baseline": data["qrels"], "maxDrop": drops}
    result = fitted(session, "evaluate_retrieval", **data, **options)
    assert len(result["metrics"]) == 401
    assert_reports(session, False, retrieval=result, gates={"ndcg@100": 0.5})


@needs_data
def test_a_real_drop_keeps_every_metric_and_the_queries_behind_it():
    files = {"qrels": "qrels.txt.gz", "run": "input.uic0301.gz", "baseline": "input.pircRBa1.gz"}
    with in_memory(DATA / "retrieval" / "robust03") as session:
        paths = {f"{key}Path": name for key, name in files.items()}
        result = fitted(session, "evaluate_retrieval", **paths, maxDrop={"ndcg@10": 0.02})
        assert_reports(session, False, retrieval=result)
    worst = {change["metric"]: len(change["worstQueries"]) for change in result["change"]}
    assert (len(worst), worst["ndcg@10"]) == (17, 10)


def test_a_hundred_configs(session):
    qrels = {f"q{n}": {"a": 1} for n in range(5)}
    configs = [
        {"name": f"c{n}", "run": {q: [*map(str, range(n)), "a"] for q in qrels}} for n in range(100)
    ]
    result = fitted(session, "compare_configs", qrels=qrels, configs=configs, metric="mrr")
    assert [config["name"] for config in result["configs"][:2]] == ["c0", "c1"]
    assert (result["pairs"][0]["a"], result["pairs"][0]["b"]) == ("c0", "c1")
    assert len(result["pairs"]) + result["omitted"]["pairs"] == 4950
    assert_reports(session, True, comparison=result)


def test_a_config_keeps_the_metric_that_ranks_it(session):
    data = retrieval(12)
    configs = [{"name": name, "run": data["run"]} for name in "abcd"]
    options = {"k": list(range(1, 101)), "metric": "bpref"}
    result = fitted(session, "compare_configs", qrels=data["qrels"], configs=configs, **options)
    assert result["omitted"]["configs.metrics"]
    assert all("bpref" in config["metrics"] for config in result["configs"])


def test_a_gate_on_what_was_left_out_is_refused(session):
    data = retrieval(2000)
    queries = [{"id": q, "text": "?", "tags": [q]} for q in data["qrels"]]
    result = fitted(session, "evaluate_retrieval", **data, queries=queries)
    assert_reports(session, False, retrieval=result, gates={"mrr[q01999]": 0.5})
    error = session.refused("generate_report", retrieval=result, gates={"mrr[q01000]": 0})
    assert "shortened" in error
    whole = session.ok("evaluate_retrieval", **data, queries=queries, limit=51)
    assert session.ok("generate_report", retrieval=whole, gates={"mrr[q01000]": 1})["passed"]


@pytest.mark.parametrize(
    ("size", "name", "format"), [(200, str, "json"), *((12, huge, format) for format in FORMATS)]
)
def test_every_section_at_once(session, root, size, name, format):
    def files(**data):
        return {key: write(root / f"{key}.json", value).name for key, value in data.items()}

    ranked = retrieval(size, name)
    queries = [{"id": q, "text": name("?"), "tags": [q]} for q in ranked["qrels"]]
    main = write(root / "main.json", ranked["qrels"]).name
    suite = {
        "name": name("suite"),
        "retrieval": files(**ranked, queries=queries) | {"baseline": main, "k": [*range(1, 101)]},
        "compare": {"configs": [{"name": name(f"c{n}"), "run": "run.json"} for n in range(4)]},
        "agent": files(**trace(size, name), **agent_cases(size, name)),
        "prompts": files(**prompts(size, name)),
    }
    write(root / "suite.yaml", json.dumps(suite, ensure_ascii=False))
    gates = {f"mrr[{q}]": 0.5 for q in ranked["qrels"]}
    run = fitted(session, "run_suite", config="suite.yaml", gates=gates, format=format)
    assert run["passed"] is run["suite"]["passed"] is False
    assert not run["suite"]["gates"][-1]["passed"]
    is_noted = any(warning["code"] == "shortened" for warning in run["suite"]["warnings"])
    assert is_noted or len(run["suite"]["gates"]) == size


def test_gates_that_excuse_failures_are_kept_among_thousands(session):
    data = prompts(2000)
    regression = evalsmith.detect_prompt_regression(data["golden"], None, data["candidate"])
    gates = {f"prompt_pass_rate[{case}]": 0 for case in data["candidate"]}
    gates["prompt_pass_rate"] = 0.4
    assert_reports(session, True, regression=regression.model_dump(mode="json"), gates=gates)


@pytest.mark.parametrize("ignored", [[], ["t0", "t1"]])
def test_a_step_keeps_its_number_when_others_are_left_out(session, ignored):
    result = session.ok("check_tool_calls", **trace(70), ignoreTools=ignored, limit=1)
    assert [step["index"] for step in result["steps"]] == [69]
    for format, words in {"markdown": "| 70 | t69", "junit": "step 70:", "csv": "step 70,"}.items():
        assert words in session.ok("generate_report", toolCalls=result, format=format)["content"]


@pytest.mark.parametrize("name", [str, huge])
def test_a_long_trace_keeps_its_failed_call(session, name):
    calls = [{"tool": name("t"), "args": {"ids": [*range(999)]}, "result": "x" * 9000}] * 300
    trace = [*calls, {"tool": "pay", "args": {}, "result": "No.", "error": True}]
    result = fitted(session, "read_trace", trace=trace)
    assert (result["calls"][-1]["index"], result["calls"][-1]["failed"]) == (300, True)
    assert len(result["calls"]) + result["omitted"]["calls"] == 301


def test_long_results_shrink_before_calls_are_left_out(session):
    trace = [{"tool": "read", "args": {"page": n}, "result": "x" * 9000} for n in range(50)]
    calls = fitted(session, "read_trace", trace=trace)["calls"]
    assert [call["args"] for call in calls] == [call["args"] for call in trace]


@pytest.mark.parametrize("name", [str, huge])
def test_a_missing_quote_outlasts_common_ones(session, name):
    labels = [{"id": name(f"q{n}"), "evidence": ["All rights reserved."]} for n in range(200)]
    labels.append({"id": "lost", "evidence": ["Returns are accepted."]})
    corpus = {f"d{n}": f"Page {n}. All rights reserved." for n in range(50)}
    result = fitted(session, "check_labels", labels=labels, corpus=corpus)
    assert "lost" in [problem["queryId"] for problem in result["problems"]]
    assert len(result["problems"]) + result["omitted"]["problems"] == 201


@pytest.mark.parametrize("name", [str, huge])
def test_an_explanation_keeps_the_failing_trial(session, root, name):
    calls = [{"tool": "look", "args": {"q": name("x" * 500)}}] * 30
    trials = [{"id": "a", "trace": calls}] * 20 + [{"id": "a", "trace": [{"tool": "rm"}]}]
    write(root / "traces.json", trials)
    write(root / "cases.json", [{"id": "a", "forbiddenTools": ["rm"]}])
    write(root / "evalsmith.yaml", {"agent": {"cases": "cases.json", "traces": "traces.json"}})
    found = fitted(session, "explain", id="a")
    assert "Trial 21 of 21: failed" in found["report"]
    assert found["omitted"] == {"details": 1}
    assert len(session.ok("explain", id="a", limit=51)["details"]["agentCases"]["trials"]) == 21


def test_a_crowded_suite_keeps_its_sentences_and_the_ids_that_regressed(session, root):
    def files(**data):
        return {key: write(root / f"{key}.json", value).name for key, value in data.items()}

    outputs, ranked = prompts(400), retrieval(400)
    main = write(root / "main.json", {q: ["a"] for q in ranked["qrels"]}).name
    outputs["candidate"] |= dict.fromkeys(list(outputs["candidate"])[:24], "no")
    suite = {
        "retrieval": files(**ranked) | {"k": [*range(1, 11)], "baseline": main},
        "agent": files(**agent_cases(400)),
        "prompts": files(**outputs),
    }
    write(root / "evalsmith.yaml", suite)
    run, whole = fitted(session, "run_suite"), evalsmith.run_suite(root=root).suite
    assert run["suite"]["regression"]["regressions"] == whole.regression.regressions
    assert [f["explanation"] for f in run["suite"]["findings"]] == [
        finding.explanation for finding in whole.findings
    ]
    assert "characters, " not in run["report"]
