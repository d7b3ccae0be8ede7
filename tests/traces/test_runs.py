"""How a run ended and what it used: its answer, its usage and whether it crashed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write
from traces.trace_samples import (
    USER,
    A,
    B,
    chat_call,
    chat_result,
    export,
    read,
    says,
    span,
    tool_attributes,
    tool_use,
)

import evalsmith
from evalsmith.files.sources import Folder, Inline
from evalsmith.traces.reading import read_trials
from evalsmith.traces.trace import Trace, Turn

DONE = {"role": "assistant", "content": "Done."}
TEXT = {"type": "text", "text": "Done."}
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}
ITEM = {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"}
ASKS = {"role": "model", "parts": [{"functionCall": {"name": "weather"}}]}


def completion(message, **more):
    return {"choices": [{"message": message}], **more}


def gemini(*parts, **candidate):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **candidate}]}


def output(text, **more):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content, **more}


def chunk(delta, **more):
    return {"id": "1", "choices": [{"index": 0, "delta": delta, **more}]}


def otel_message(*parts):
    return {"role": "assistant", "parts": list(parts)}


def chat_span(span_id, start, *messages, tokens=None, **more):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": list(messages)}
    return span(span_id, start, attributes | {"gen_ai.usage.total_tokens": tokens}, **more)


OTEL_CALL = otel_message({"type": "tool_call", "id": "a", "name": "weather", "arguments": A[2]})
OTEL_TEXT = otel_message(
    {"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "Done."}
)


@pytest.mark.parametrize(
    "trace",
    [
        [USER, says(A), *chat_result(*A[:2], "rain"), DONE],
        [DONE, {"role": "user", "content": "Thanks. ###STOP###"}],
        {"messages": [USER], "response": "Done."},
        {"choices": [{"text": "Done.", "finish_reason": "stop"}]},
        {
            "output": [
                output("Hm.", phase="commentary"),
                output("Do"),
                {"type": "reasoning"},
                output("ne."),
            ]
        },
        {"output": [output("I will look."), {"type": "web_search_call"}, output("Done.")]},
        [chunk({"content": "Do"}), chunk({"content": "ne."}), chunk({}, finish_reason="stop")],
        DONE | {"content": [{"type": "thinking", "thinking": "Hm."}, TEXT]},
        gemini({"text": "Hm.", "thought": True}, {"text": "Done."}),
        [gemini({"text": "Do"}), gemini({"text": "ne."}, finishReason="STOP")],
        {
            "output": {
                "message": DONE
                | {
                    "content": [
                        {"reasoningContent": {}},
                        {"citationsContent": {"content": [{"text": "Done."}]}},
                    ]
                }
            }
        },
        DONE | {"parts": [{"type": "text", "text": "Hm."}, {"type": "step-start"}, TEXT]},
        {"steps": [{"content": [TEXT], "finishReason": "stop", "usage": {}}]},
        {"type": "AIMessageChunk", "content": "Done.", "tool_call_chunks": []},
        [{"error": {"message": "Rate limit"}}, completion(DONE)],
        export(chat_span("m", 1, OTEL_TEXT)),
        export(span("m", 1, {"ai.model.id": "m", "ai.response.text": "Done."})),
        export(
            chat_span("m", 1, OTEL_TEXT),
            span("g", 9, {"openinference.span.kind": "GUARDRAIL"}),
            chat_span(
                "n", 10, otel_message({"type": "text", "content": "Safe."}), parentSpanId="g"
            ),
        ),
        {"trace": [{"tool": "weather"}], "answer": "Done."},
    ],
)
def test_the_answer(trace):
    assert (read(trace).answer, read(trace).error) == ("Done.", None)


@pytest.mark.parametrize(
    "trace",
    [
        [USER, says(A) | {"content": "I will look."}],
        [DONE, says(A), *chat_result(*A[:2], "rain")],
        [USER, DONE, USER],
        {"output": [ITEM, output("I will look.")]},
        {"output": [output("Hm.", phase="commentary")]},
        gemini(ASKS["parts"][0], {"text": "I will look."}),
        [chunk({"content": "Do"})],
        completion({"role": "assistant", "content": None, "refusal": "No."}),
        export(chat_span("m", 1, OTEL_TEXT), span("t", 9, tool_attributes(*A))),
    ],
)
def test_a_run_that_does_not_end_in_an_answer_has_none(trace):
    assert (read(trace).answer, read(trace).error) == (None, None)


@pytest.mark.parametrize(
    ("trace", "tokens"),
    [
        ([completion(says(A), usage=USAGE), completion(DONE, usage=USAGE)], 20),
        ([completion(says(A)), completion(DONE, usage=USAGE)], None),
        (
            [
                {"messages": [USER]},
                completion(says(A), usage=USAGE),
                {"messages": [USER, says(A)]},
                completion(DONE, usage=USAGE),
            ],
            20,
        ),
        (
            [
                {"messages": [USER]},
                completion(says(A), usage=USAGE),
                {"messages": [USER, says(A), says(B)]},
                completion(DONE, usage=USAGE),
            ],
            None,
        ),
        (
            {"request": {"messages": [USER, says(A)]}, "response": completion(DONE, usage=USAGE)},
            None,
        ),
        ({"messages": [USER, says(A), DONE], "usage": USAGE}, 10),
        ([{"tool": "weather"}, DONE | {"usage": USAGE}], None),
        ([ITEM, DONE | {"usage": USAGE}], None),
        (
            [
                {"output": [ITEM, ITEM], "usage": USAGE},
                {"output": [output("A"), output("B")], "usage": USAGE},
            ],
            20,
        ),
        (
            [
                chunk({"content": "A"}, finish_reason="stop"),
                {"id": "1", "object": "chat.completion.chunk", "choices": [], "usage": USAGE},
            ],
            10,
        ),
        (
            DONE
            | {
                "usage": {
                    "input_tokens": 1,
                    "output_tokens": 2,
                    "cache_read_input_tokens": 4,
                    "cache_creation_input_tokens": 8,
                }
            },
            15,
        ),
        (DONE | {"usage": USAGE | {"iterations": [USAGE, USAGE]}}, 20),
        (DONE | {"usage": {"input_tokens": 0, "output_tokens": 0}}, None),
        (DONE | {"usage": {"input_tokens": 5}}, None),
        (gemini({"text": "A"}) | {"usageMetadata": {"totalTokenCount": 9}}, 9),
        (
            export(
                chat_span("o", 1, OTEL_TEXT, tokens=5),
                chat_span("i", 2, OTEL_TEXT, tokens=5, parentSpanId="o"),
            ),
            5,
        ),
        (
            export(
                chat_span("o", 1, OTEL_CALL, tokens=5),
                chat_span("i", 2, OTEL_TEXT, tokens=5, parentSpanId="o"),
            ),
            10,
        ),
        (
            export(
                chat_span("o", 1, OTEL_TEXT, tokens=5, name="a"),
                chat_span("i", 1, OTEL_TEXT, tokens=5, name="b"),
            ),
            5,
        ),
        (export(chat_span("1", 1, OTEL_CALL), chat_span("2", 9, OTEL_TEXT, tokens=5)), None),
    ],
)
def test_tokens_are_the_whole_runs_or_unknown(trace, tokens):
    assert read(trace).tokens == tokens


def test_cost_is_the_whole_runs_or_unknown():
    priced = completion(DONE, usage=USAGE | {"cost": 0.1})
    assert read([priced] * 3).cost == 0.3
    assert read([priced, completion(DONE, usage=USAGE)]).cost is None


@pytest.mark.parametrize(
    ("trace", "calls"),
    [
        (None, 0),
        ([USER], 0),
        ({"model": "m", "input": "Hi"}, 0),
        ({"type": "result", "is_error": True}, 0),
        (
            [
                {"type": "assistant", "message": {"content": [tool_use(*A)]}},
                {"type": "result", "subtype": "error_max_turns"},
            ],
            1,
        ),
        ({"output": {"message": DONE}, "stopReason": "malformed_tool_use"}, 0),
        (DONE | {"stop_reason": "refusal"}, 0),
        ({"type": "error", "error": {"type": "overloaded_error"}}, 0),
        (gemini({"text": "A"}, finishReason="MALFORMED_RESPONSE"), 0),
        (gemini({"text": "A"}, finishReason="SAFETY"), 0),
        ({"candidates": [{"finishReason": "SAFETY"}]}, 0),
        ({"candidates": [{"content": {}, "finishReason": "MALFORMED_FUNCTION_CALL"}]}, 0),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, 0),
        ({"choices": [{"message": DONE, "finish_reason": "content_filter"}]}, 0),
        ({"choices": [{"message": DONE | {"content": ""}, "finish_reason": "length"}]}, 0),
        ([{"output": [ITEM]}, {"object": "response", "output": [], "error": {"code": "x"}}], 1),
        ({"object": "response", "output": [], "status": "queued"}, 0),
        ({"messages": [USER, says(A)], "error": "Timeout"}, 1),
        ({"custom_id": "x", "response": {"status_code": 500, "body": {}}}, 0),
        (
            {
                "messages": [
                    {"type": "ai", "content": "Sorry, need more steps to process this request."}
                ]
            },
            0,
        ),
        (export(chat_span("m", 1, OTEL_CALL), chat_span("n", 9, status={"code": 2})), 1),
    ],
)
def test_a_crash_fails_and_keeps_the_calls_before_it(trace, calls):
    assert read(trace).error
    assert (len(read(trace).calls), read(trace).answer) == (calls, None)
    assert not evalsmith.check_tool_calls(Inline(trace, "t"), [{"tool": "weather"}] * calls).passed


def anthropic_result(**more):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", **more}]}


def rpc(number, **body):
    return {"jsonrpc": "2.0", "id": number, **body}


ANTHROPIC_CALL = {"role": "assistant", "content": [tool_use(*A)]}
AGENT_SPAN = span(
    "g",
    1,
    {"gen_ai.operation.name": "invoke_agent", "gen_ai.output.messages": [OTEL_CALL, OTEL_TEXT]},
)
RPC_CALL = {"method": "tools/call", "params": {"name": "weather"}}
UI_CALL = {"type": "tool-weather", "toolCallId": "a", "input": {}, "state": "approval-responded"}


@pytest.mark.parametrize(
    ("trace", "outcome"),
    [
        (
            [
                ASKS,
                {
                    "role": "user",
                    "parts": [
                        {"functionResponse": {"name": "weather", "response": {"error": "x"}}}
                    ],
                },
            ],
            "failed",
        ),
        (
            [ANTHROPIC_CALL, anthropic_result(status="running"), anthropic_result(status="failed")],
            "failed",
        ),
        ([ANTHROPIC_CALL, anthropic_result(status="running")], "open"),
        ({"role": "assistant", "parts": [UI_CALL | {"approval": {"approved": False}}]}, "failed"),
        ({"role": "assistant", "parts": [UI_CALL | {"approval": {"approved": True}}]}, "open"),
        ([says(A), {"role": "tool", "id": "a", "requestor": "assistant", "error": True}], "failed"),
        (
            [says(A), says(B) | {"role": "user"}, {"role": "tool", "id": "b", "requestor": "user"}],
            "open",
        ),
        (
            [
                ITEM,
                {
                    "type": "function_call_output",
                    "call_id": "a",
                    "output": "Tool execution was not approved.",
                },
            ],
            "failed",
        ),
        ([{"type": "weather_call", "status": "in_progress"}], "open"),
        (
            [{"type": "weather_call", "id": "a"}, {"type": "weather_result", "call_id": "a"}],
            "succeeded",
        ),
        ([{"tool": "weather", "error": None}], "open"),
        ([says(A), {"type": "function", "name": "weather", "content": "rain"}], "succeeded"),
        ([rpc(1, **RPC_CALL), rpc(1, result={"resultType": "input_required"})], "open"),
        (
            [
                rpc(1, **RPC_CALL),
                rpc(1, result={"resultType": "input_required"}),
                rpc(2, **RPC_CALL),
                rpc(2, result={}),
            ],
            "succeeded",
        ),
        (export(chat_span("m", 1, OTEL_CALL, OTEL_CALL)), "open"),
        (export(AGENT_SPAN, chat_span("m", 2, parentSpanId="g")), "open"),
        (export(AGENT_SPAN, chat_span("m", 2, OTEL_CALL, parentSpanId="g")), "open"),
        (
            export(
                chat_span("m", 1, OTEL_TEXT),
                span("t", 9, {"openinference.span.kind": "TOOL", "tool.name": "weather"}),
            ),
            "succeeded",
        ),
    ],
)
def test_how_a_runs_one_call_ended(trace, outcome):
    [call] = read(trace).calls
    assert (call.tool, read(trace).warnings) == ("weather", set())
    assert outcome == ("failed" if call.failed else "succeeded" if call.answered else "open")


def test_geminis_automatic_calls_come_before_the_responses_own():
    result = {"role": "user", "parts": [{"function_response": {"name": "weather", "response": {}}}]}
    trace = gemini({"function_call": {"name": "pack"}})
    trace["automatic_function_calling_history"] = [ASKS, result]
    assert [(call.tool, call.answered) for call in read(trace).calls] == [
        ("weather", True),
        ("pack", False),
    ]


def test_a_namespace_is_kept_apart_from_the_name():
    [call] = read([ITEM | {"namespace": "crm"}]).calls
    assert (call.namespace, call.tool) == ("crm", "weather")


@pytest.mark.parametrize(
    "trace",
    [
        "Done.",
        {"type": "result", "is_error": False, "num_turns": 3, "result": "Done."},
        export(
            span("t", 1, tool_attributes(*A)),
            span("m", 9, {"gen_ai.response.finish_reasons": "tool_calls"}),
        ),
        export(
            span(
                "m",
                1,
                {
                    "langfuse.observation.type": "generation",
                    "langfuse.observation.output": '{"my_tool_calls": ["f"]}',
                },
            )
        ),
    ],
)
def test_a_log_that_leaves_calls_out_cannot_pass_a_check_of_them(trace):
    assert read(trace).warnings == {"calls_not_recorded"}
    expected = [{"tool": call.tool} for call in read(trace).calls]
    assert not evalsmith.check_tool_calls(Inline(trace, "trace"), expected).passed


METERED = completion(DONE, usage=USAGE | {"cost": 1})
ANSWER_ONLY = {"calls_not_recorded"}


BARE_HI = Trace(answer="Hi", warnings=ANSWER_ONLY, lost_calls="it is only an answer")


@pytest.mark.parametrize(
    ("row", "trace"),
    [
        ({"trace": METERED, "key": "abc", "error": None}, Trace([], "Done.", 10, 1)),
        (
            {"trace": METERED, "tokens": 3, "cost": "2", "seconds": 1.5},
            Trace([], "Done.", 3, 2, 1.5),
        ),
        (
            {"trace": METERED, "usage": {"totalTokens": 4}, "output": {"a": [1]}},
            Trace([], '{"a":[1]}', 4, 1),
        ),
        ({"trace": METERED, "tokens": "many", "cost": -1}, Trace([], "Done.")),
        (
            {"trace": [USER], "answer": "Hi"},
            Trace([], "Hi", turns=[Turn(USER["content"], [], "Hi")]),
        ),
        ({"trace": {"trace": [], "tokens": 3}, "seconds": 2}, Trace(tokens=3, seconds=2)),
        ({"trace": "Hi"}, BARE_HI),
        ({"output": "Hi"}, BARE_HI),
        ({"trace": '[{"role": "assistant", "content": "Hi"}]'}, Trace(answer="Hi")),
        ({"error": "Timeout"}, Trace(error='the run failed: "Timeout".')),
        ({"trace": {"half": 1}, "error": "Timeout"}, Trace(error='the run failed: "Timeout".')),
    ],
)
def test_a_rows_fields_win_over_its_trace(row, trace, tmp_path):
    rows = [{"id": 1} | row]
    for source in (Inline(rows, "traces"), Folder().file(write(tmp_path / "t.json", rows))):
        assert list(read_trials(source, {"1"})) == [("1", trace)]


IDS, CONTENT = st.sampled_from(["a", "b", ""]), st.sampled_from([None, "", "Hi", "###STOP###"])
ARGUMENTS = st.sampled_from(["{}", '{"x": 1}', "[]", "{", f'{{"x": "{"y" * 300}"}}'])
CALLS = st.lists(st.builds(chat_call, IDS, st.sampled_from(["f", "g"]), ARGUMENTS), max_size=2)
MESSAGES = st.one_of(
    st.fixed_dictionaries({"role": st.just("assistant"), "content": CONTENT, "tool_calls": CALLS}),
    st.fixed_dictionaries({"role": st.just("tool"), "content": CONTENT, "tool_call_id": IDS}),
    st.fixed_dictionaries({"role": st.sampled_from(["user", "system"]), "content": CONTENT}),
)


@given(st.lists(MESSAGES, min_size=1, max_size=6))
def test_a_bare_chat_reads_as_it_does_inside_a_request(messages):
    """The first takes a quick way of its own."""
    assert read(messages) == read({"messages": messages})
