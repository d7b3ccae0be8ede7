import asyncio
import sqlite3
import threading

import pytest
from support import write

import evalsmith

AGENT_CASES = [{"id": n, "input": f"pay {n}", "expected": [{"tool": "pay"}]} for n in range(3)]
GOLDEN = [{"id": "a", "input": {"n": [1]}, "checks": [{"type": "contains", "value": "[1,2]"}]}]


def test_traces_serve_as_they_are():
    def agent(task):
        if task == "pay 1":
            raise RuntimeError("no funds")
        return [{"tool": "pay", "args": {}}]

    traces = evalsmith.record(agent, AGENT_CASES, trials=3)

    result = evalsmith.check_agent_cases(AGENT_CASES, traces)
    assert [(row.trials, row.passes) for row in result.per_case] == [(3, 3), (3, 0), (3, 3)]
    assert "no funds" in " ".join(result.per_case[1].failures)


def test_outputs_serve_as_they_are_and_each_trial_has_its_own_input(tmp_path):
    def model(given):
        given["n"].append(2)
        return given["n"]

    outputs = evalsmith.record(model, write(tmp_path / "golden.yaml", GOLDEN), trials=2)

    assert evalsmith.detect_prompt_regression(GOLDEN, candidate=outputs).passed


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("queries.json", {"q": "blue"}),
        ("queries.tsv", "q\tblue\n"),
        ("labels.jsonl", {"id": "q", "query": "blue", "evidence": ["the sky is blue"]}),
    ],
)
def test_runs_serve_as_they_are_from_the_callers_own_thread(tmp_path, name, content):
    database = sqlite3.connect(":memory:")

    def retrieve(query):
        return [
            {"id": "d", "text": t}
            for (t,) in database.execute("select 'the sky is ' || ?", [query])
        ]

    run = evalsmith.record(retrieve, write(tmp_path / name, content))
    database.close()

    labels = tmp_path / name if name == "labels.jsonl" else {"q": ["d"]}
    assert evalsmith.evaluate_retrieval(labels, run).metrics["mrr"] == 1


def test_async_calls_share_a_loop_even_inside_the_callers_own():
    everyone = asyncio.Barrier(3)

    async def agent(_task):
        await everyone.wait()
        return [{"tool": "pay"}]

    async def notebook():
        return evalsmith.record(lambda t: agent(t), AGENT_CASES, concurrency=3, timeout_seconds=60)

    assert evalsmith.check_agent_cases(AGENT_CASES, asyncio.run(notebook())).passed


def test_a_coroutine_that_overruns_is_cancelled():
    cancelled = threading.Event()

    async def agent(task):
        try:
            await asyncio.sleep(600 if task == "pay 2" else 0)
        except asyncio.CancelledError:
            cancelled.set()
            raise
        return [{"tool": "pay"}]

    rows = evalsmith.record(agent, AGENT_CASES, timeout_seconds=0.5)

    assert [row.get("error") for row in rows] == [None, None, "timed out after 0.5 s"]
    assert cancelled.wait(10)


def test_a_function_that_never_works_raises():
    with pytest.raises(evalsmith.RecordError, match="ZeroDivisionError") as caught:
        evalsmith.record(lambda _: 1 / 0, AGENT_CASES, trials=100)

    assert "1 / 0" in caught.value.detail
    with pytest.raises(evalsmith.InputError, match="trials"):
        evalsmith.record(str, GOLDEN, trials=0)


def test_cases_with_only_a_rule_on_calls_are_an_agents():
    cases = [{"id": "a", "input": "pay", "before": [["check", "pay"]]}]

    traces = evalsmith.record(lambda _: [{"tool": "pay", "args": {}}], cases)

    assert [call["tool"] for call in traces[0]["calls"]] == ["pay"]
    assert not evalsmith.check_agent_cases(cases, traces).passed
