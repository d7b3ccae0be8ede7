"""A conversation is split at the user's messages, and a recorded row holds all of a trace."""

import json

import pytest
from support import DATA
from traces.trace_samples import FORMATS, RECORDINGS, export, read, recording, span

from evalsmith.traces.reading import read_row, read_trace
from evalsmith.traces.rows import to_row
from evalsmith.traces.turns import join_turns

STORY = [("Hi", ["find"], "Hello."), ("Refund it", ["refund", "notify"], "Done.")]


def outline(trace):
    return [(turn.input, [call.tool for call in turn.calls], turn.answer) for turn in trace.turns]


def told(user, call, reply, story=STORY):
    return [
        item
        for text, tools, answer in story
        for item in [user(text), *(step for tool in tools for step in call(tool)), reply(answer)]
    ]


def said(role, **more):
    return lambda text: {"role": role, "content": text, **more}


def chat(story=STORY, **more):
    def call(tool):
        listed = [{"id": tool, "function": {"name": tool, "arguments": "{}"}}]
        asks = {"role": "assistant", "tool_calls": listed, **more}
        return asks, {"role": "tool", "tool_call_id": tool, "content": "ok"}

    return told(said("user"), call, said("assistant", **more), story)


def parts(role, part, key="parts"):
    return {"role": role, key: [part]}


def pydantic(kind, part_kind, **part):
    return {"kind": kind, "parts": [{"part_kind": part_kind, **part}]}


def autogen(source, kind="TextMessage"):
    return lambda content: {"source": source, "type": kind, "content": content}


def spans():
    def request(at, text, answer):
        sent = [{"role": "user", "parts": [{"type": "text", "content": text}]}]
        reply = [{"role": "assistant", "parts": answer}]
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.conversation.id": "c"}
        attributes["gen_ai.output.messages"] = json.dumps(reply)
        return span(
            f"s{at}", at, attributes | ({"gen_ai.input.messages": json.dumps(sent)} if text else {})
        )

    listed = []
    for at, (text, tools, answer) in enumerate(STORY):
        listed.append(
            request(100 * at + 1, text, [{"type": "tool_call", "name": t} for t in tools])
        )
        listed.append(request(100 * at + 50, None, [{"type": "text", "content": answer}]))
    return export(*listed)


ANTHROPIC = told(
    said("user"),
    lambda tool: (
        parts("assistant", {"type": "tool_use", "id": tool, "name": tool, "input": {}}, "content"),
        said("user")([{"type": "tool_result", "tool_use_id": tool}, {"type": "text", "text": "!"}]),
    ),
    said("assistant"),
)
GEMINI = told(
    lambda text: parts("user", {"text": text}),
    lambda tool: (
        parts("model", {"functionCall": {"name": tool}}),
        parts("user", {"functionResponse": {"name": tool, "response": {}}}),
    ),
    lambda text: parts("model", {"text": text}),
)
CLAUDE = [{"type": message["role"], "message": message} for message in ANTHROPIC]
CONVERSATIONS = {
    "chat": [said("system")("Be kind."), *chat()],
    "greeting first": [said("assistant")("Welcome."), *chat()],
    "signed off": [*chat(), said("user")("Thanks ###STOP###")],
    "log of requests": [{"messages": chat()[:end]} for end in (1, 3, 5, 7, 10)],
    "anthropic": ANTHROPIC,
    "gemini": GEMINI,
    "adk": [{"author": m["role"], "invocation_id": "i", "content": m} for m in GEMINI],
    "claude code": [*CLAUDE[:2], CLAUDE[0] | {"isSidechain": True}, *CLAUDE[2:]],
    "langchain": [
        {"type": {"user": "human", "assistant": "ai"}.get(m["role"], "tool"), "content": ""}
        | {key: value for key, value in m.items() if key != "role"}
        for m in chat()
    ],
    "responses": told(
        said("user"),
        lambda tool: (
            {"type": "function_call", "call_id": tool, "name": tool, "arguments": "{}"},
            {"type": "function_call_output", "call_id": tool, "output": "ok"},
        ),
        said("assistant"),
    ),
    "pydantic-ai": told(
        lambda text: pydantic("request", "user-prompt", content=text),
        lambda tool: (
            pydantic("response", "tool-call", tool_name=tool),
            pydantic("request", "tool-return", tool_name=tool),
        ),
        lambda text: pydantic("response", "text", content=text),
    ),
    "autogen": told(
        autogen("user"),
        lambda tool: [autogen("bot", "ToolCallRequestEvent")([{"name": tool, "arguments": "{}"}])],
        autogen("bot"),
    ),
    "spans": spans(),
}


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_a_conversation_is_split_at_the_users_messages(name):
    assert outline(read(CONVERSATIONS[name])) == STORY


def test_messages_with_no_reply_between_them_are_one_turn():
    trace = read([said("user")("Today is Monday."), *chat()])
    assert [turn.input for turn in trace.turns] == ["Today is Monday.\n\nHi", "Refund it"]


@pytest.mark.skipif(not DATA.exists(), reason="needs the public data")
def test_the_users_of_tau_bench_are_heard():
    for path in sorted((DATA / "traces" / "tau-bench").glob("*.json*")):
        text = path.read_text(encoding="utf-8")
        rows = json.loads(text) if path.suffix == ".json" else map(json.loads, text.splitlines())
        for row in rows:
            users = [m["content"] for m in row["traj"] if m["role"] == "user"]
            heard = [turn.input for turn in read_trace(row["traj"]).turns]
            assert heard == [text for text in users if "###STOP###" not in text]


USAGE = {"usage": {"total_tokens": 10}}
HISTORY = [said("user")("Hi"), said("assistant")("Hello.")]


@pytest.mark.parametrize(
    "second",
    [
        chat(**USAGE),
        chat(STORY[1:], **USAGE),
        chat(STORY[1:], **USAGE)[1:],
        [*HISTORY, *chat(STORY[1:], **USAGE)],
        {"trace": [*HISTORY, *chat(STORY[1:])], "tokens": 30},
    ],
    ids=["everything", "its own turn", "only replies", "earlier texts", "stated tokens"],
)
def test_a_result_that_repeats_earlier_turns_is_counted_once(second):
    results = [read_trace(chat(STORY[:1], **USAGE)), read_trace(second)]
    joined = join_turns(["Hi", "Refund it"], results)
    assert (outline(joined), joined.tokens, joined.answer) == (STORY, 50, "Done.")
    assert [call.group for call in joined.calls] == [0, 1, 2]


def test_a_call_that_is_made_again_in_a_later_turn_counts_again():
    story = [("Yes", ["refund"], "Done.")] * 2
    for second in (story, story[1:]):
        results = [read_trace(chat(story[:1])), read_trace(chat(second))]
        assert outline(join_turns(["Yes", "Yes"], results)) == story


def test_a_call_that_only_a_later_result_shows_is_not_lost():
    joined = join_turns(["Hi", "Refund it"], [read_trace(HISTORY), read_trace(chat())])
    assert [call.tool for call in joined.calls] == ["find", "refund", "notify"]


LOGS = FORMATS | CONVERSATIONS | {"metered": chat(**USAGE), "bare": "Hi"}
LOGS |= {"rag": {"answer": "[]", "context": ["a"], "state": {"n": 1}}}
LOGS |= {f"{p.parent.name}/{p.name}": None for p in sorted(RECORDINGS.glob("pydantic-ai/*"))}


@pytest.mark.parametrize("name", LOGS)
def test_a_recorded_row_holds_all_of_a_trace_but_its_ids(name):
    trace = read(LOGS[name] or recording(name))
    again = read_row(json.loads(json.dumps(to_row(trace))))
    for call in trace.calls:
        call.id = ""
    assert again == trace


def test_a_target_may_return_its_calls_beside_its_answer_and_state():
    for call in ({"tool": "pay", "args": {"n": 1}}, {"name": "pay", "arguments": '{"n": 1}'}):
        trace = read_trace({"calls": [call], "answer": "Paid.", "state": {"due": 0}})
        assert [(call.tool, call.args) for call in trace.calls] == [("pay", {"n": 1})]
        assert (trace.answer, trace.state, trace.warnings) == ("Paid.", {"due": 0}, set())
