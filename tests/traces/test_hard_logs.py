"""Logs that lose calls, hide them or pass failures off as results."""

import json
from pathlib import Path

import pytest
from support import evalsmith as command
from support import write
from traces.trace_samples import USER, A, chat_result, export, read, says, span, tool_attributes

import evalsmith

HARD = Path(__file__).parent / "hard"


def hard(name):
    return json.loads((HARD / f"{name}.json").read_text(encoding="utf-8"))


def run_case(folder, trace, **case):
    write(folder / "cases.json", [{"id": "a", **case}])
    write(folder / "traces.json", [{"id": "a", "trace": trace}])
    write(folder / "evalsmith.yaml", "agent: {cases: cases.json, traces: traces.json}")
    return command("run", cwd=folder)


DEEPEVAL = [USER, {"role": "assistant", "content": "Done.", "tools_called": [{"name": "pay"}]}]


@pytest.mark.parametrize(
    ("trace", "banned", "code", "words"),
    [
        (hard("langchain-summarized"), "delete_account", 1, "leave calls out"),
        (hard("pydantic-ai-trimmed"), "delete_account", 1, "leave calls out"),
        (hard("openinference-hosted"), "pay", 1, "forbidden"),
        (hard("mlflow-wrapper"), "drop_table", 1, "forbidden"),
        (hard("adk-grounded"), "google_search", 1, "forbidden"),
        (hard("langchain-model-limit"), "pay", 1, "gave up"),
        (hard("langchain-model-retry"), "pay", 1, "gave up"),
        (DEEPEVAL, "pay", 2, "tools_called"),
        ({"$schemaVersion": "1.9", "trace": None}, "pay", 2, "RunState"),
        (hard("openinference-hosted"), "delete_account", 0, "PASS"),
        (hard("adk-grounded"), "delete_account", 0, "PASS"),
    ],
)
def test_a_ban_passes_only_if_the_log_shows_it_was_kept(trace, banned, code, words, tmp_path):
    done = run_case(tmp_path, trace, forbiddenTools=[banned])
    assert done.returncode == code
    assert words in " ".join((done.stdout + done.stderr).split())


def test_a_trimmed_log_still_has_an_answer_to_check(tmp_path):
    checks = [{"type": "contains", "value": "fine"}]
    assert run_case(tmp_path, hard("langchain-summarized"), checks=checks).returncode == 0
    assert read(hard("langchain-summarized")).tokens is None


def test_a_run_that_gave_up_keeps_its_calls():
    trace = read(hard("langchain-model-limit"))
    assert ([call.tool for call in trace.calls], trace.answer) == (["lookup", "lookup"], None)


def test_each_result_of_a_conversation_counts_once():
    first = hard("pydantic-ai-trimmed") | {"usage": {"total_tokens": 200, "tool_calls": 1}}
    second = first | {"messages": first["messages"] * 2, "new_message_index": 4}
    trace = read([first, second])
    assert (len(trace.calls), len(trace.turns), trace.tokens) == (2, 2, 400)
    assert not trace.warnings


@pytest.mark.parametrize(("status", "calls"), [({"code": 2}, 1), ({}, 3)])
def test_a_tool_that_is_retried_under_one_id_is_one_call(status, calls):
    attributes = tool_attributes(*A) | {"gen_ai.tool.call.id": "a"}
    tries = [span(f"s{at}", 10 * at, attributes, status=status) for at in (1, 2)]
    trace = read(export(*tries, span("s3", 30, attributes)))
    assert [call.failed for call in trace.calls] == [False] * calls


FAILURES = [
    {"success": False},
    {"ok": False, "reason": "declined"},
    {"status": "error"},
    {"isError": True},
    {"order": "A-1", "error": "declined"},
    "Error: declined",
    "Error executing tool pay: no such card",
    "Error code: 429 - slow down",
    "ValueError: amount exceeds total",
    "Tool 'pay' timed out after 5 seconds.",
    [{"type": "text", "text": '{"success": false}'}],
    {"result": "Error: declined"},
    {"content": [{"type": "text", "text": "Error: declined"}]},
]
SUCCESSES = [
    "Error code E12 means low battery",
    "Error handling is described in chapter 3.",
    "No errors",
    '{"result":' * 900 + '"Error: deep"' + "}" * 900,
    {"error": 0},
    {"error": None, "id": 1},
    {"estimate": 2.5, "error": 0.1},
    {"success": True, "error": "none"},
    {"job": 7, "status": "failed"},
    [{"status": "error", "line": 3}],
]


@pytest.mark.parametrize("result", FAILURES + SUCCESSES)
def test_one_rule_tells_a_failed_call(result):
    forms = (
        [result] if isinstance(result, str | list) else [result, json.dumps(result), str(result)]
    )
    for form in forms:
        log = [says(A), *chat_result("a", "weather", form)]
        expected = [{"tool": "weather", "succeeded": True}]
        assert evalsmith.check_tool_calls(log, expected).passed == (result in SUCCESSES)
        assert read(log).calls[0].failed == (result in FAILURES)


def test_a_failure_is_found_in_adks_own_words():
    assert [call.failed for call in read(hard("adk-error-status")).calls] == [False, True]
