"""Whatever a model is sent or answers, replay stores it and adds it to a trace with no error."""

import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st
from traces.live.model_server import PROTOCOLS, server_sent
from traces.trace_samples import places

from evalsmith.recorder.replay import wire
from evalsmith.recorder.replay.bill import Bill
from evalsmith.recorder.replay.replies import ModelReply
from evalsmith.recorder.replay.requests import ModelRequest
from evalsmith.recorder.replay.tape import StoredReply, Tape
from evalsmith.store.options import Price
from evalsmith.traces.rows import to_row
from evalsmith.traces.trace import Trace

CALL = {"functionCall": {"id": "1", "name": "t", "args": {}}}
REQUESTS = [
    {"model": "gpt-4o", "tools": [1], "messages": [{"role": "system"}, {"role": "tool"}]},
    {"model": "priced", "tools": [1], "input": [], "previous_response_id": "r"},
    {"tools": [1], "contents": [{"role": "model", "parts": [CALL]}]},
]
REPLIES = [
    form
    for protocol in PROTOCOLS.values()
    for turn in (("Hello", []), (None, [("1", "t", {"a": 1})]))
    for form in protocol("r", *turn)
]
KEYS = sorted({key for _, key in places([REQUESTS, REPLIES]) if isinstance(key, str)})
JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "\ud800", "error", "message"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=4,
)


@settings(max_examples=8 * settings().max_examples)
@given(st.sampled_from(REQUESTS), st.sampled_from(REPLIES), st.data())
def test_a_damaged_exchange_is_replayed_as_it_was_first_read(asked, answered, data):
    holder = json.loads(json.dumps([asked, answered]))
    for _ in range(data.draw(st.integers(1, 3))):
        container, key = data.draw(st.sampled_from(list(places(holder))))
        container[key] = data.draw(JUNK)
    asked, answered = holder
    request = ModelRequest("URL", "POST", "/", [], json.dumps(asked).encode())
    if isinstance(answered, list) and all(isinstance(event, dict) for event in answered):
        text = "".join(map(server_sent, answered)).encode(errors="replace").decode()
        reply = ModelReply(text, "text/event-stream")
    else:
        reply = ModelReply(json.dumps(answered), "application/json")
    if not reply.is_whole:
        return

    def row_of(tape):
        bill = Bill({"priced": Price(input=1, output=2)}, {"URL": "http://127.0.0.1"})
        trace = Trace(error="It crashed")
        wire.add_usage(trace, tape, bill.add(tape))
        wire.add_calls(trace, tape)
        return msgspec.json.encode(to_row(trace) | {"seconds": 0})

    live = Tape([])
    for _ in range(2):
        live.add(request, reply, 0)
    row, saved = row_of(live), msgspec.json.encode([each.stored for each in live.exchanges])
    again = Tape(msgspec.json.decode(saved, type=list[StoredReply]))
    assert [bool(again.replay(request)) for _ in range(3)] == [True, True, False]
    assert row_of(again) == row
