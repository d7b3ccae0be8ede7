"""One scripted run, as each framework and tracer saved it."""

import gzip
import json

import pytest
from support import evalsmith as command
from support import write
from traces.trace_samples import RECORDINGS, recording, recording_path

import evalsmith
from evalsmith.files.sources import Folder
from evalsmith.traces.answers import read_answers
from evalsmith.traces.reading import load_trace
from evalsmith.traces.trace import result_text

EXPECTED = json.loads((RECORDINGS / "expected.json").read_text(encoding="utf-8"))
FORMATS = {"google-adk": "adk", "claude-agent-sdk": "claude-code", "langgraph": "langchain"}
FORMATS["openai-agents"] = "openai"
# Four replies of 120 tokens, where the file records them.
TOKENS = {"smolagents/run_result.json": 8} | dict.fromkeys(
    [
        *(name for name in EXPECTED["mustRead"] if name.startswith(("claude", "google", "llama"))),
        "openai-agents/to_input_list.json",
    ]
)


def read(name):
    return load_trace(Folder().file(recording_path(name)))


@pytest.mark.parametrize("name", [*EXPECTED["mustRead"], "openinference-genai/otlp.json"])
def test_a_whole_run_is_read(name):
    trace = read(name)
    keys = {"tool", "args", "group", "failed"}
    if name.startswith("llamaindex"):
        keys -= {"failed", "group"} if "agent_output" in name else {"failed"}
    assert [{key: getattr(call, key) for key in keys} for call in trace.calls] == [
        {key: call[key] for key in keys} for call in EXPECTED["calls"]
    ]
    assert (trace.answer, trace.error, trace.warnings) == (EXPECTED["answer"], None, set())
    assert trace.tokens == TOKENS.get(name, 480)
    assert [call.answered for call in trace.calls] == ["agent_output" not in name] * 4
    if "agent_output" not in name and "claude" not in name:
        assert "30 days" in result_text(trace.calls[1].result)
        assert "tool_call_id" not in result_text(trace.calls[1].result)
    assert [answer.answer for answer in read_answers(recording(name))] == [EXPECTED["answer"]]


@pytest.mark.parametrize("name", EXPECTED["mustRead"])
def test_a_run_is_read_under_its_formats_name_and_not_under_another(name):
    folder = name.partition("/")[0]
    is_spans = any(word in name for word in ("otlp", "otel", "mlflow"))
    reference = {"path": str(recording_path(name))}
    own = reference | {"format": "otel" if is_spans else FORMATS.get(folder, folder)}
    assert load_trace(Folder().source(own, "trace")) == read(name)
    with pytest.raises(evalsmith.InputError):
        evalsmith.check_tool_calls(reference | {"format": "vercel"}, [])


@pytest.mark.parametrize(
    ("name", "cost", "seconds"),
    [
        ("claude-agent-sdk/asdict.json", 0.01, 0.009),
        ("pydantic-ai/all_messages_json.json", 4 * 0.00045, 56.361977 + 0.012964 - 56.207293),
        ("autogen/task_result.json", None, 51.339425 - 50.797465),
        ("google-adk/session.json", None, 0.477373 - 0.2932842),
        ("mlflow/trace_to_json.json", None, 2.183118362 - 1.751286010),
        # The user's event is missing, so the time that the first reply took is unknown.
        ("google-adk/events.json", None, None),
    ],
)
def test_cost_and_duration(name, cost, seconds):
    assert (read(name).cost, read(name).seconds) == pytest.approx((cost, seconds), abs=1e-6)


@pytest.mark.parametrize("name", ["google-adk/otlp.json", "autogen/otlp.json"])
def test_spans_without_content_give_only_what_they_hold(name):
    trace = read(name)
    assert [(call.tool, call.failed, call.unreadable) for call in trace.calls] == [
        (call["tool"], call["failed"], "were not recorded") for call in EXPECTED["calls"]
    ]
    assert (trace.answer, trace.tokens) == (None, None)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("strands/result_to_dict.json", "Strands.*agent.messages"),
        ("langgraph/langsmith_runs.jsonl", "LangSmith.*final state"),
        ("openai-agents/span_export.json", "final result"),
        ("smolagents/memory_messages.json", "smolagents.*return_full_result"),
    ],
)
def test_a_refusal_names_the_framework_and_what_to_save(name, message):
    with pytest.raises(evalsmith.InputError, match=message):
        read(name)


def test_a_forbidden_call_that_never_ran_fails():
    name = "pydantic-ai-approval/otlp.json"
    assert [(call.tool, call.answered) for call in read(name).calls] == [
        ("find_order", True),
        ("refund", False),
    ]
    assert read(name).answer is None
    result = evalsmith.check_tool_calls(
        recording_path(name), [{"tool": "find_order"}], order="lax", forbidden_tools=["refund"]
    )
    assert not result.passed


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_console_exporters_indented_output(line_end, tmp_path):
    name = "strands/otel_console.jsonl"
    lines = gzip.decompress(recording_path(name).read_bytes()).decode().splitlines()
    printed = "".join(json.dumps(json.loads(line), indent=4) + "\n" for line in lines)
    path = write(tmp_path / "spans.log", printed.replace("\n", line_end))
    assert load_trace(Folder().file(path)) == read(name)
    cut = command("calls", write(path, printed[:-20]))
    assert (cut.returncode, "cut off" in cut.stderr) == (2, True)
