"""Telling a response or a run from an answer that merely is JSON."""

import pytest
from traces.trace_samples import USER, A, chat_result, says, tool_use

from evalsmith.traces.answers import batch_answers, read_answers

HI = {"role": "assistant", "content": "Hi"}


def completion(*messages):
    return {"model": "gpt", "choices": [{"message": message} for message in messages]}


@pytest.mark.parametrize(
    "value",
    [
        {"role": "admin"},
        {"role": "assistant"},
        {"role": "user", "content": "Hi"},
        {"output": [1, {"type": "message"}]},
        {"message": "hi"},
        {"messages": ["hi"]},
        {"messages": []},
        {"response": {"text": "hi"}},
        {"choices": [{"text": "Paris"}, {"text": "Rome"}]},
        {"candidates": [{"name": "Sam", "content": "CV"}]},
        {"tool": "weather", "args": {}},
        {"type": "ai", "content": "An article"},
        {"type": "result", "value": 3},
        {"object": "chair"},
        {"spans": [{"start": 0, "end": 4}]},
        {"steps": [{"step_number": 1}]},
        {"trace": "at main.py:3"},
        {"order": "A-1", "error": "No such order"},
        {"answer": "Austin", "state": "TX"},
        {"answer": "Yes", "sources": ["a.md"]},
        {"jsonrpc": "2.0", "method": "tools/call"},
        [],
        ["Hi", "Ho"],
        [{"role": "user", "name": "Sam"}],
        [{"source": "wiki", "type": "SportsEvent"}],
    ],
)
def test_an_ordinary_answer_is_no_log(value):
    assert read_answers(value) is None


@pytest.mark.parametrize(
    ("value", "answers"),
    [
        (HI, ["Hi"]),
        (completion(HI, says(A), HI), ["Hi", None, "Hi"]),
        ([completion(HI), completion(HI)], ["Hi", "Hi"]),
        ([completion(says(A)), completion(HI)], ["Hi"]),
        ([USER, says(A), *chat_result("a", "weather", "rain"), HI], ["Hi"]),
        ([[USER, HI], [USER, says(A)]], ["Hi", None]),
        ([{"messages": [USER]}, {"messages": [USER, HI]}], ["Hi"]),
        ({"output": {"message": HI | {"content": [{"text": "Hi"}]}}}, ["Hi"]),
        ({"candidates": [{"content": {"parts": [{"text": "Hi"}]}}] * 2}, ["Hi", "Hi"]),
        ({"type": "agent_result", "message": HI, "stop_reason": "end_turn"}, ["Hi"]),
        ({"type": "ai", "content": "Hi", "additional_kwargs": {}}, ["Hi"]),
    ],
)
def test_a_log_gives_a_trace_for_each_choice_or_sample(value, answers):
    assert [trace.answer for trace in read_answers(value)] == answers


@pytest.mark.parametrize(
    "value",
    [
        {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
        {"error": {"message": "Slow down", "type": "requests", "param": None, "code": "rate"}},
        {"object": "chat.completion", "choices": []},
        completion(HI | {"tool_calls": "broken"}),
        [USER],
    ],
)
def test_a_failed_or_unreadable_log_is_never_text_to_check(value):
    [trace] = read_answers(value)
    assert (trace.answer, bool(trace.error)) == (None, True)


def batch(body):
    return {"custom_id": "a", "response": {"status_code": 200, "body": body}}


@pytest.mark.parametrize(
    ("row", "answers"),
    [
        (batch(completion(HI, says(A))), ["Hi", None]),
        (
            batch(
                {
                    "output": [
                        {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
                    ]
                }
            ),
            ["Hi"],
        ),
        (
            {
                "result": {
                    "type": "succeeded",
                    "message": {"content": [{"type": "text", "text": "Hi"}, tool_use(*A)]},
                }
            },
            [None],
        ),
        ({"result": {"type": "expired"}}, [None]),
    ],
)
def test_batch_lines(row, answers):
    assert [trace.answer for trace in batch_answers(row)] == answers


def test_other_rows_are_no_batch_lines():
    assert batch_answers({"custom_id": "a", "output": "Hi"}) is None
    assert batch_answers(batch({"data": [{"embedding": [0.1]}]})) is None
