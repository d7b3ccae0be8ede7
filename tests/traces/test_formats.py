"""Each trace format, read to the same calls."""

import gzip
import json
import math

import pytest
from pydantic import BaseModel
from support import evalsmith as command
from support import write
from traces.trace_samples import (
    CHAT,
    FLAGGED,
    FORMATS,
    RESULTS,
    USER,
    A,
    B,
    C,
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
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.traces.reading import load_trace
from evalsmith.traces.trace import result_text


def calls(trace):
    return read(trace).calls


def brief(trace):
    return [(call.tool, call.args) for call in calls(trace)]


@pytest.mark.parametrize("name", FORMATS)
def test_calls_groups_results_and_failures(name, tmp_path):
    trace = FORMATS[name]
    lines = "".join(json.dumps(i) + "\n" for i in (trace if isinstance(trace, list) else [trace]))
    files = [
        write(tmp_path / "whole.json", json.dumps(trace, indent=1)),
        write(tmp_path / "lines.jsonl", lines),
        write(tmp_path / "windows.log", "\ufeff" + lines.replace("\n", "\r\n\r\n")),
        write(tmp_path / "lines.jsonl.gz", gzip.compress(lines.encode())),
    ]
    for found in [calls(trace), *(load_trace(Folder().file(file)).calls for file in files)]:
        assert [(call.tool, call.args) for call in found] == [c[1:] for c in (A, B, C)]
        assert found[0].group == found[1].group != found[2].group
        assert [result_text(call.result) for call in found] == list(RESULTS.values())
        assert [call.flagged for call in found] == [False, name in FLAGGED, False]
    expected = [{"tool": "weather", "args": A[2]}, {"tool": "pack"}]
    result = evalsmith.check_tool_calls(
        trace, expected, failed_calls="ignore", error_pattern="^Error"
    )
    assert (result.passed, result.warnings) == (True, [])


MODEL_SPAN = {
    "gen_ai.completion.0.tool_calls.0.name": "f",
    "gen_ai.completion.0.tool_calls.0.arguments": '{"x": 1}',
    "gen_ai.prompt.1.tool_calls.0.name": "earlier",
}
OUTPUT_MESSAGES = {
    "gen_ai.output.messages": json.dumps(
        [
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "name": "f", "arguments": {"x": 1}}],
            }
        ]
    )
}
F = ("1", "f", {"x": 1})
STRUCTURED = {"kvlistValue": {"values": [{"key": "x", "value": {"intValue": "1"}}]}}


@pytest.mark.parametrize(
    "trace",
    [
        {"role": "assistant", "function_call": {"name": "f", "arguments": '{"x": 1}'}},
        {"choices": [{"message": says(F)}, {"message": says(F)}]},
        {"output": {"message": {"role": "assistant", "content": [tool_use(*F)]}}},
        {"candidates": [{"content": {"parts": [{"functionCall": {"name": "f", "args": F[2]}}]}}]},
        {"custom_id": "x", "result": {"type": "succeeded", "message": says(F)}},
        {"id": "x", "trace": [says(F)]},
        {"tool_calls": says(F)["tool_calls"]},
        says(F)["tool_calls"],
        [{"name": "f", "arguments": {"x": 1}}],
        [{"tool": "f", "arguments": {"x": 1}}],
        [{"type": "function_call", "id": "1", "name": "f", "arguments": {"x": 1}}],
        [{"type": "f_call", "id": "1", "status": "completed", "x": 1}],
        [{"lc": 1, "id": ["AIMessageChunk"], "kwargs": says(F) | {"tool_call_chunks": [{}]}}],
        [
            {"type": "mcp_approval_request", "name": "f", "arguments": "{}"},
            {"type": "mcp_call", "name": "f", "arguments": '{"x": 1}'},
        ],
        {"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [chat_call(*F)]}},
        export(span("m", 1, MODEL_SPAN)),
        export(span("outer", 1, OUTPUT_MESSAGES), span("m", 2, MODEL_SPAN, parentSpanId="outer")),
        export(span("m", 1, OUTPUT_MESSAGES), span("t", 9, tool_attributes("a", "f", F[2]))),
        export(span("t", 9, {"ai.toolCall.name": "f", "ai.toolCall.args": '{"x": 1}'})),
        export(
            span("t", 9, {})
            | {
                "attributes": [
                    {"key": "gen_ai.tool.name", "value": {"stringValue": "f"}},
                    {"key": "gen_ai.tool.call.arguments", "value": STRUCTURED},
                ]
            }
        ),
    ],
)
def test_other_spellings_of_one_call(trace):
    assert brief(trace) == [("f", {"x": 1})]


def test_hosted_and_custom_calls():
    trace = [
        {"type": "web_search_call", "status": "failed", "action": {"query": "vat"}},
        {"type": "file_search_call", "id": "1", "queries": ["vat"], "results": None},
        {"type": "custom_tool_call", "call_id": "2", "name": "sql", "input": "SELECT 1"},
        {"type": "image_generation_call", "action": "edit", "size": None},
        {"role": "model", "parts": [{"executableCode": {"language": "PYTHON", "code": "1"}}]},
    ]
    assert [(call.tool, call.args, call.failed) for call in calls(trace)] == [
        ("web_search", {"query": "vat"}, True),
        ("file_search", {"queries": ["vat"]}, False),
        ("sql", {"input": "SELECT 1"}, False),
        ("image_generation", {"action": "edit"}, False),
        ("code_execution", {"language": "PYTHON", "code": "1"}, False),
    ]


def test_a_reused_id_is_answered_by_the_result_that_follows_it():
    trace = [says(("1", "a", {})), says(("1", "b", {})), *chat_result("1", "b", "for b")]
    assert [(call.tool, call.result) for call in calls(trace)] == [("a", None), ("b", "for b")]


def test_the_traces_of_one_conversation_are_one_run():
    turn = {"gen_ai.conversation.id": "c", **tool_attributes(*C)}
    assert len(calls(export(span("1", 1, turn), span("2", 50, turn, trace="t2")))) == 2


def test_an_sdks_own_objects_are_read():
    class Message(BaseModel):
        role: str
        tool_calls: tuple[dict, ...]

    assert brief([USER, Message(role="assistant", tool_calls=[chat_call(*F)])]) == [F[1:]]


@pytest.mark.parametrize(
    "trace",
    [
        [],
        [USER, {"role": "assistant", "content": "Hi", "tool_calls": None}],
        [{"type": kind} for kind in ("item_reference", "compaction_trigger", "program")],
        [{"type": "additional_tools", "role": "developer", "tools": [{"name": "f"}]}],
        [{"role": "system", "content": [{"type": "tool_addition"}, {"toolAddition": {"x": 1}}]}],
        {"role": "assistant", "content": [{"type": "mcp_tool_listing", "tools": [{"name": "f"}]}]},
        {"role": "assistant", "content": [{"type": "custom", "kind": "openai.compaction"}]},
        {"role": "assistant", "parts": [{"type": "server_tool_call_response", "id": "1"}]},
        {"messages": [USER], "function_call": {"name": "f"}, "tools": [chat_call(*F)]},
        [{"role": "user", "content": [{"type": "hologram", "data": "..."}]}],
        export(span("m", 1, {"gen_ai.request.model": "m"})),
    ],
)
def test_a_conversation_may_have_no_calls(trace):
    assert calls(trace) == []


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        ({}, "no trace format"),
        ([1], r"\[0\]: 1 is in no trace format"),
        ({"steps": [{"action": "f"}]}, 'keys "steps"'),
        ({"input": "question", "output": "answer"}, "no trace format"),
        ([USER, {"type": "action", "action": "f"}], r'\[1\]: an object of type "action"'),
        ([{"role": "agent", "content": "f()"}], 'role "agent"'),
        ([{"role": "assistant", "toolCalls": [{"name": "f"}]}], '"toolCalls" seems to hold'),
        ({"messages": [USER], "intermediate_steps": [["f"]]}, "seems to hold"),
        ([{"role": "assistant", "content": [{"type": "toolCall"}]}], r"\[0\].content\[0\]"),
        ([{"role": "assistant", "tool_calls": "[]"}], "tool_calls: should be a list"),
        ([{"role": "assistant", "tool": "f"}], "no trace format"),
        ([{"role": "tool", "name": "f", "args": {}}], "no trace format"),
        ([{"role": "assistant", "message": says(F)}], "no trace format"),
        ([{"type": "user", "message": USER}, tool_use(*F)], "no trace format"),
        ([{"jsonrpc": "2.0", "method": "session/update"}], "MCP session"),
        ([{"jsonrpc": "2.0", "id": 1, "result": {}}], "MCP session"),
        ([{"tool": None}], "name should be text"),
        ([{"type": "function", "function": {"name": "f", "parameters": {}}}], "definition"),
        ({"choices": [{"message": says(F)}, {"message": says()}]}, "2 choices"),
        ({"choices": [{"message": says(), "finish_reason": "tool_calls"}]}, "not in the log"),
        ({"choices": [{"index": 1, "delta": {}}]}, "several choices"),
        ({"type": "agent_result", "message": says(F)}, "Strands"),
        ([{"type": "message_start", "message": {}}], "final result"),
        ([{"type": "response.created", "response": {}}], "final result"),
        (export(span("1", 1, MODEL_SPAN, parentSpanId="1")), "own ancestors"),
        (export(span("1", 1, {"gen_ai.output.messages": [says(A), says(B)]})), "2 choices"),
        (export(span("1", 1, {"langfuse.observation.type": "span"})), "no span has"),
        ([{"id": 1, "trace": []}, {"id": 2, "trace": []}], "2 traces"),
        ([{"messages": [says(A)]}, {"messages": [says(B)]}], "several conversations"),
        (export(span("1", 1, {"http.route": "/"})), "no span has a gen_ai"),
        (export(span("1", 1, {"gen_ai.response.finish_reasons": "tool_calls"})), "no span rec"),
        (export(span("1", 1, MODEL_SPAN), span("2", 1, MODEL_SPAN, trace="t2")), "2 traces"),
        ([{"tool": "f", "args": {"x": object()}}], "not JSON data"),
    ],
)
def test_what_is_not_understood_is_never_zero_calls(trace, cause):
    with pytest.raises(InputError, match=cause):
        evalsmith.check_tool_calls(trace, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.jsonl: the file is empty"),
        ('{"tool": "a"}\n\n{"tol": "b"}\n', "t.jsonl:3: an object with the keys"),
        ('{"tool": "a"}\n{"tool": "b', "t.jsonl:2: is not valid JSON"),
    ],
)
def test_an_error_names_the_file_and_line(content, message, tmp_path):
    write(tmp_path / "t.jsonl", content)
    done = command("calls", "t.jsonl", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_calls_command_writes_an_expected_file_that_the_trace_passes(tmp_path):
    odd = {"type": "any", "none": None, "list": [1], "nested": {"type": "absent"}, "nan": math.nan}
    trace = write(tmp_path / "t.json", [says(("1", "f", odd), ("2", "g", '{"cut'))])
    expected = write(tmp_path / "e.json", command("calls", trace, "--as-expected").stdout)
    assert command("agent", trace, expected).returncode == 0
    other = [says(("1", "f", odd | {"list": [1, 2]}), ("2", "g", {}))]
    assert not evalsmith.check_tool_calls(other, expected).passed
    listed = command("calls", write(trace, CHAT), "--format", "json").stdout
    assert json.loads(listed) == [
        {"tool": name, "args": args, "group": int(i == "c"), "failed": i == "b"}
        for i, name, args in (A, B, C)
    ]


NAMED = {"openai": "chat stream", "claude-code": "claude code", "otel": "otlp"} | {
    name: name for name in ("plain", "anthropic", "gemini", "bedrock", "vercel", "langchain", "mcp")
}


@pytest.mark.parametrize("name", NAMED)
def test_a_named_format_reads_its_own_logs_and_refuses_others(name, tmp_path):
    for other, sample in NAMED.items():
        path = write(tmp_path / "t.json", json.dumps(FORMATS[sample]))
        reference = {"path": str(path), "format": name}
        # LangChain takes these providers' messages as its own.
        if other == name or (name == "langchain" and other in ("openai", "anthropic")):
            assert evalsmith.check_tool_calls(reference, []).calls == ["weather", "weather", "pack"]
        else:
            with pytest.raises(InputError):
                evalsmith.check_tool_calls(reference, [])
