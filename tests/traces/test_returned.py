"""The answer is found in whatever a target returns."""

import pytest
from support import evalsmith as command
from support import write

from evalsmith.traces.reading import read_row, read_trace

POLICY = {"page_content": "Refunds take 30 days."}
UNSURE = "I do not know."
CHAINS = [
    {"context": [POLICY], "answer": UNSURE},
    {"query": "How long?", "result": UNSURE, "source_documents": [POLICY]},
    {"response": UNSURE, "source_nodes": [{"node": {"text": "Refunds take 30 days."}}]},
    {"context": "Refunds take 30 days.", "answer": {"role": "assistant", "content": UNSURE}},
    {"messages": [{"role": "assistant", "content": UNSURE}], "documents": [POLICY]},
    {"answer": UNSURE, "sources": [POLICY]},
    {"text": UNSURE, "chunks": ["Refunds take 30 days."]},
    {"reply": UNSURE, "retrieved_docs": [POLICY]},
    {"answer": UNSURE, "contexts": "Refunds take 30 days."},
]
TEXT = [{"type": "text", "text": '{"order": "A-1"}'}]
ORDER = {"type": "exact", "extract": "/order", "value": "A-1"}
NO_REFUSAL = {"type": "contains", "value": "sorry", "not": True}


def run(folder, output, check):
    write(folder / "golden.json", [{"id": "a", "checks": [check]}])
    write(folder / "outputs.json", [{"id": "a", "output": output}])
    write(folder / "evalsmith.yaml", "prompts: {golden: golden.json, candidate: outputs.json}")
    return command("run", cwd=folder)


@pytest.mark.parametrize("chain", CHAINS)
def test_an_answer_comes_apart_from_its_passages(chain):
    for needs_calls in (True, False):
        trace = read_trace(chain, needs_calls=needs_calls)
        assert trace.answer == UNSURE
        assert "30 days" in str(trace.passages)


@pytest.mark.parametrize(
    ("output", "check", "code"),
    [
        *((chain, {"type": "contains", "value": "30 days"}, 1) for chain in CHAINS[:3]),
        (CHAINS[0], {"type": "exact", "value": UNSURE}, 0),
        (CHAINS[0], {"type": "contains", "extract": "/context/0/page_content", "value": "30"}, 0),
        (CHAINS[0], {"type": "json_schema", "schema": {"required": ["context"]}}, 0),
        ({"output": None, "error": "down"}, NO_REFUSAL, 1),
        ({"answer": "", "error": "down", "attempts": 3}, NO_REFUSAL, 1),
        ({"answer": None, "errors": ["down"]}, NO_REFUSAL, 1),
        ({"error": "down", "request_id": "r1", "latency_ms": 3}, NO_REFUSAL, 1),
        ({"answer": UNSURE, "sources": ["faq.md"]}, {"type": "contains", "value": "faq.md"}, 0),
        ({"order": "A-1", "error": "no address"}, ORDER, 0),
        ({"content": TEXT, "isError": False}, ORDER, 0),
        ({"content": [], "structuredContent": {"order": "A-1"}}, ORDER, 0),
        ({"content": TEXT, "structured_content": {"result": TEXT[0]["text"]}}, ORDER, 0),
        ({"content": TEXT, "isError": True}, ORDER, 1),
    ],
)
def test_checks_see_what_was_meant(output, check, code, tmp_path):
    assert run(tmp_path, output, check).returncode == code


def test_a_reply_that_was_cut_off_is_said_to_be(tmp_path):
    choice = {"message": {"content": "Refunds take"}, "finish_reason": "length"}
    done = run(tmp_path, {"choices": [choice]}, NO_REFUSAL)
    assert done.returncode == 0
    assert "cut off" in " ".join(done.stdout.split())


def test_state_may_stand_beside_an_answer_or_a_log():
    state, reply = {"orders": []}, {"role": "assistant", "content": "Done."}
    traces = [
        read_trace({"answer": "Done.", "state": state}),
        read_trace({"messages": [reply], "state": state}),
        read_trace({"trace": [reply], "state": state}),
        read_row({"id": "a", "output": "Done.", "state": state}),
    ]
    assert [(t.answer, t.whole, t.state) for t in traces] == [("Done.", None, state)] * 4
    assert [bool(t.lost_calls) for t in traces] == [True, False, False, True]


def test_a_whole_conversation_beside_a_state_has_lost_no_calls():
    asked, reply = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Done."}
    assert not read_trace({"output": [asked, reply], "state": {}}).lost_calls
    assert read_trace({"output": reply, "state": {}}).lost_calls
