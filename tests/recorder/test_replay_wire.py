"""What passes through the replay proxy, in each API and when things go wrong."""

import json
import threading

import pytest
from provider import KEY, TOKENS_IN, TOKENS_OUT, Provider, Raw
from recorder.shop import SYSTEM, Shop, calls_in
from support import write

# Asks once, and then again with the call's result. The input says in which API.
CLIENT = """
import re, uuid
def run(given):
    api, stream = given
    def send(path, variable, **body):
        with post(path, body | ({} if api == "gemini" else {"stream": stream}), variable) as reply:
            assert ("event-stream" in reply.headers["content-type"]) == stream
            return "".join(re.findall(r"call_\\d+_\\d+_0", reply.read().decode())[:1])
    user, name, args = {"role": "user", "content": "Hi"}, "find_order", {"order": "A-17"}
    function, common = {"name": name, "arguments": json.dumps(args)}, {"tools": TOOLS}
    if api == "chat":
        where, common["model"] = ("/chat/completions", "OPENAI_BASE_URL"), "gpt-4o"
        id = send(*where, messages=[user], **common)
        call = {"role": "assistant", "tool_calls": [{"id": id, "function": function}]}
        result = {"role": "tool", "tool_call_id": id, "content": "late"}
        send(*where, messages=[user, call, result], **common)
    elif api == "responses":
        where = "/responses", "OPENAI_BASE_URL"
        common |= {"model": "gpt-4o", "instructions": tools.SYSTEM}
        id = send(*where, input="Hi", prompt_cache_key=str(uuid.uuid4()), **common)
        result = {"type": "function_call_output", "call_id": id, "output": "late"}
        send(*where, input=[result], previous_response_id=id, **common)
    elif api == "anthropic":
        where, common["model"] = ("/v1/messages", "ANTHROPIC_BASE_URL"), "claude-haiku-4-5"
        id = send(*where, messages=[user], **common)
        call = [{"type": "tool_use", "id": id, "name": name, "input": args}]
        result = [{"type": "tool_result", "tool_use_id": id, "content": "late"}]
        later = [{"role": "assistant", "content": call}, {"role": "user", "content": result}]
        send(*where, messages=[user, *later], **common)
    else:
        verb = "streamGenerateContent?alt=sse&" if stream else "generateContent?"
        path = f"/v1beta/models/gemini-2.5-flash:{verb}key={os.environ['GEMINI_API_KEY']}"
        where, user = (path, "GOOGLE_GEMINI_BASE_URL"), {"role": "user", "parts": [{"text": "Hi"}]}
        send(*where, contents=[user], **common)
        made_up = {"id": str(uuid.uuid4()), "name": name}
        call = {"role": "model", "parts": [{"functionCall": made_up | {"args": args}}]}
        result = {"parts": [{"functionResponse": made_up | {"response": {"is": "late"}}}]}
        send(*where, contents=[user, call, result | {"role": "user"}], **common)
    return "Done"
"""
# From the providers' price lists, for a million tokens. Anthropic's reply has 40 cached tokens.
COSTS = {
    "chat": TOKENS_IN * 2.5 + TOKENS_OUT * 10,
    "responses": TOKENS_IN * 2.5 + TOKENS_OUT * 10,
    "anthropic": 60 * 1 + 40 * 0.1 + TOKENS_OUT * 5,
    "gemini": TOKENS_IN * 0.3 + TOKENS_OUT * 2.5,
}


@pytest.fixture
def provider():
    with Provider(lambda _: "Hello") as server:
        yield server


def shop_with(tmp_path, provider, code, inputs, **record):
    cases = [{"id": name, "input": value, "expected": []} for name, value in inputs.items()]
    shop = Shop(tmp_path / "shop", provider, cases=cases, trials=1, **record)
    write(shop.folder / "agent.py", (shop.folder / "agent.py").read_text() + code)
    return shop


def again(shop, *options, **settings):
    write(shop.folder / "tools.py", (shop.folder / "tools.py").read_text() + "# a comment\n")
    return shop.record(*options, **settings)


def answers(shop):
    return {row["id"]: row.get("answer", row.get("error")) for row in shop.rows()}


def chunk(text, ending=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": ending}
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


def test_each_api_is_read_and_replayed_streamed_or_not(tmp_path, provider):
    provider.script = lambda r: "It is late" if r.results else [("find_order", {"order": "A-17"})]
    inputs = {f"{api}-{stream}": [api, stream] for api in COSTS for stream in (False, True)}
    shop = shop_with(tmp_path, provider, CLIENT, inputs)
    for paid in (shop.record(), 16 + again(shop, "--offline", has_key=False)):
        assert paid == 16
    assert len(shop.rows()) == 8
    for row in shop.rows():
        [call] = calls_in(row)
        assert (call["tool"], call["args"]) == ("find_order", {"order": "A-17"}), row
        assert "late" in json.dumps(call["result"]), row
        assert (row["modelCalls"], row["tokens"]) == (2, 2 * (TOKENS_IN + TOKENS_OUT))
        assert row["cost"] == pytest.approx(2 * COSTS[row["id"].split("-")[0]] / 1e6)
    for private in (KEY, SYSTEM, "Where an order is"):
        assert private not in "".join(shop.recorded().values())
    assert {request.headers["authorization"] for request in provider.requests} == {f"Bearer {KEY}"}
    assert not any("cookie" in request.headers for request in provider.requests)


def test_a_stream_passes_as_it_arrives_and_is_kept_whole_if_the_client_leaves(tmp_path, provider):
    has_arrived = threading.Event()

    def pieces():
        yield chunk("first")
        yield chunk("last", "stop") if has_arrived.wait(60) else None

    provider.script = lambda r: Raw(pieces()) if r.body.get("stream") else has_arrived.set() or "Ok"
    code = """
def run(task):
    with post("/chat/completions", {"stream": True}) as reply:
        line = reply.readline().decode()
    ask([])
    return line[6:].strip().strip("{}")
"""
    shop = shop_with(tmp_path, provider, code, {"a": "a"})
    assert shop.record() == 2
    assert "first" in answers(shop)["a"]
    assert "last" in "".join(shop.replies().values())
    assert again(shop) == 0


def test_errors_and_secrets_are_passed_on_and_not_stored(tmp_path, provider):
    replies = {
        "busy": 429,
        "error": Raw(['{"error": {"message": "overloaded"}}'], "application/json"),
        "page": Raw(["<p>Sign in</p>"], "text/html"),
        "error-event": Raw([chunk("So"), 'data: {"type": "error"}\n\n', "data: [DONE]\n\n"]),
        "short": Raw([chunk("So")]),
        "dropped": Raw([chunk("So", "stop"), None]),
        "secret": Raw([chunk(KEY[:9]), chunk(KEY[9:], "stop")]),
    }
    provider.script = lambda request: replies[request.model]
    code = """
def run(name):
    try:
        with post("/chat/completions", {"model": name}) as reply:
            return f"{len(reply.read())} bytes"
    except Exception as error:
        return f"failed with {getattr(error, 'code', type(error).__name__)}"
"""
    shop = shop_with(tmp_path, provider, code, {name: name for name in replies})
    assert shop.record() == len(replies)
    assert "1 reply held a secret" in shop.said
    said = answers(shop)
    assert (said["busy"], said["dropped"]) == ("failed with 429", "failed with IncompleteRead")
    assert said["page"] == "14 bytes"
    assert shop.replies() == {}
    assert again(shop) == len(replies)


def test_a_repeated_request_gets_its_replies_in_order(tmp_path, provider):
    provider.script = lambda request: str(request.random.random())
    code = "def run(task):\n    return ' or '.join(ask([])['content'] for _ in range(3))\n"
    shop = shop_with(tmp_path, provider, code, {"a": "a"})
    shop.record()
    first = answers(shop)
    assert len(set(first["a"].split(" or "))) == 3
    assert again(shop) == 0
    assert answers(shop) == first


def test_another_variable_is_forwarded_and_no_other_path_is(tmp_path, provider):
    code = """
from http.client import HTTPConnection
from urllib.parse import urlsplit
def run(path):
    address = urlsplit(os.environ["LOCAL_URL"])
    assert address.hostname == "127.0.0.1" and len(address.path) > 32
    connection = HTTPConnection(address.netloc)
    connection.request("POST", path.replace("/TOKEN", address.path), iter([b'{"model": ', b'"x"}']))
    return f"status {connection.getresponse().status}"
"""
    inputs = {
        "right": "/TOKEN/chat/completions",
        "no-token": "/chat/completions",
        "wrong-token": "/TOKEN0/chat/completions",
        "up": "/TOKEN/%2e%2e/chat/completions",
        "whole-address": f"{provider.url}/TOKEN/chat/completions",
    }
    shop = shop_with(tmp_path, provider, code, inputs, replay={"LOCAL_URL": f"{provider.url}/a/"})
    assert shop.record() == 1
    assert provider.requests[0].path == "/a/chat/completions"
    assert answers(shop) == dict.fromkeys(inputs, "status 404") | {"right": "status 200"}
    assert '"x" has no known price' in shop.said
