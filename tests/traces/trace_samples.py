"""The same run, as each provider and framework logs it."""

import json
from pathlib import Path

from evalsmith.files.documents import load
from evalsmith.files.sources import Folder, Inline
from evalsmith.traces.reading import load_trace

RECORDINGS = Path(__file__).parent / "recordings"

# One story: two parallel calls, of which the second fails, and then a third.
A, B, C = ("a", "weather", {"city": "Genève"}), ("b", "weather", {"city": "Oz"}), ("c", "pack", {})
RESULTS = {"a": "rain", "b": "Error: no such city", "c": "packed"}
TURNS = [[A, B], [C]]
USER = {"role": "user", "content": "What should I pack?"}


def read(trace):
    return load_trace(Inline(trace, "trace"))


def recording_path(name):
    """The large recordings are gzipped."""
    return next(RECORDINGS.glob(f"{name}*"))


def recording(name):
    return load(Folder().file(recording_path(name)), log=True).value


def story(ask, answer):
    """`ask` takes a turn's calls and `answer` one result; each gives a list of items."""
    return [
        item
        for turn in TURNS
        for item in ask(turn)
        + [said for i, name, _ in turn for said in answer(i, name, RESULTS[i], i == "b")]
    ]


def chat_call(i, name, args):
    arguments = args if isinstance(args, str) else json.dumps(args)
    return {"id": i, "type": "function", "function": {"name": name, "arguments": arguments}}


def says(*calls):
    return {"role": "assistant", "content": None, "tool_calls": [chat_call(*c) for c in calls]}


def chat_result(i, name, text, failed=False):
    return [{"role": "tool", "tool_call_id": i, "content": text}]


def tool_use(i, name, args):
    return {"type": "tool_use", "id": i, "name": name, "input": args}


def tool_result(i, name, text, failed):
    block = {"tool_use_id": i, "content": [{"type": "text", "text": text}], "is_error": failed}
    return [{"role": "user", "content": [{"type": "tool_result", **block}]}]


def chunks(turn):
    pieces = [{"index": n, **chat_call(i, name, "")} for n, (i, name, _) in enumerate(turn)]
    for part in (slice(1), slice(1, None)):
        pieces += [
            {"index": n, "function": {"arguments": json.dumps(args)[part]}}
            for n, (_, _, args) in enumerate(turn)
        ]
    choices = [{"index": 0, "delta": {"tool_calls": [piece]}} for piece in pieces]
    choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls"})
    return [{"object": "chat.completion.chunk", "choices": [choice]} for choice in choices]


def gemini(call_key, result_key):
    return story(
        lambda turn: [
            {
                "role": "model",
                "parts": [{call_key: {"name": n, "args": a or None}} for _, n, a in turn],
            }
        ],
        lambda i, name, text, failed: [
            {"role": "user", "parts": [{result_key: {"name": name, "response": {"text": text}}}]}
        ],
    )


def span(span_id, start, attributes, trace="t1", **more):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 5)}
    return {"traceId": trace, "spanId": span_id, "attributes": pairs, **times, **more}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def tool_attributes(i, name, args):
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": json.dumps(args),
        "gen_ai.tool.call.result": RESULTS[i],
    }


CHAT = [USER, *story(lambda turn: [says(*turn)], chat_result)]
ITEMS = story(
    lambda turn: [
        {"type": "function_call", "id": "fc", "call_id": i, "name": n, "arguments": json.dumps(a)}
        for i, n, a in turn
    ],
    lambda i, name, text, failed: [{"type": "function_call_output", "call_id": i, "output": text}],
)
ANTHROPIC = story(
    lambda turn: [{"role": "assistant", "content": [tool_use(*c) for c in turn]}], tool_result
)
LANGCHAIN = story(
    lambda turn: [
        {
            "type": "ai",
            "content": [tool_use(*call) for call in turn],
            "additional_kwargs": {"tool_calls": says(*turn)["tool_calls"]},
            "tool_calls": [
                {"type": "tool_call", "id": i, "name": n, "args": a} for i, n, a in turn
            ],
        }
    ],
    lambda i, name, text, failed: [
        {"type": "tool", "tool_call_id": i, "content": text, "status": "error" if failed else "ok"}
    ],
)
STARTS = [(C, 100), (B, 10), (A, 9)]

UNFLAGGED = {
    "chat": CHAT,
    "chat request": {"messages": CHAT, "tools": [{"function": {"name": "x", "parameters": {}}}]},
    "chat with empty ids": story(
        lambda turn: [says(*[("", n, a) for _, n, a in turn])],
        lambda i, name, text, failed: chat_result("", name, text),
    ),
    "chat stream": story(chunks, chat_result),
    "log of requests": [{"messages": CHAT[:end]} for end in (1, 4, 6)],
    "log of exchanges": [
        {"request": {"messages": CHAT[:1]}, "response": {"choices": [{"message": CHAT[1]}]}},
        {"request": {"messages": CHAT[:4]}, "response": {"choices": [{"message": CHAT[4]}]}},
        {"request": {"messages": CHAT}},
    ],
    "responses items": ITEMS,
    "responses request": {"model": "m", "input": [USER, *ITEMS]},
    "responses chained": [
        {"object": "response", "output": [{"type": "reasoning"}, *ITEMS[:2]]},
        {"previous_response_id": "r1", "input": ITEMS[2:4]},
        {"object": "response", "output": ITEMS[4:5]},
        {"previous_response_id": "r2", "input": ITEMS[5:]},
    ],
    "gemini": {"contents": gemini("functionCall", "functionResponse")},
    "gemini sdk": gemini("function_call", "function_response"),
}
FLAGGED = {
    "plain": [
        {"tool": n, "args": a, "group": i != "c", "result": RESULTS[i], "failed": i == "b"}
        for i, n, a in (A, B, C)
    ],
    "anthropic": ANTHROPIC,
    "anthropic blocks": [block for message in ANTHROPIC for block in message["content"]],
    "claude code": [
        {"type": "summary", "summary": "Packing"},
        *(
            line
            for i, n, a in (A, B, C)
            for line in (
                {
                    "type": "assistant",
                    "message": {"id": f"m{i == 'c'}", "content": [tool_use(i, n, a)]},
                },
                {"type": "user", "message": tool_result(i, n, RESULTS[i], i == "b")[0]},
            )
        ),
    ],
    "bedrock": story(
        lambda turn: [
            {
                "role": "assistant",
                "content": [
                    {"toolUse": {"toolUseId": i, "name": n, "input": a}} for i, n, a in turn
                ],
            }
        ],
        lambda i, name, text, failed: [
            {
                "role": "user",
                "content": [
                    {
                        "toolResult": {
                            "toolUseId": i,
                            "content": [{"text": text}],
                            "status": "error" if failed else "success",
                        }
                    }
                ],
            }
        ],
    ),
    "langchain": {"messages": LANGCHAIN},
    "langchain dicts": [{"type": message["type"], "data": message} for message in LANGCHAIN],
    "langchain dumpd": [
        {"lc": 1, "id": ["x", {"ai": "AIMessage", "tool": "ToolMessage"}[m["type"]]], "kwargs": m}
        for m in LANGCHAIN
    ],
    "vercel": story(
        lambda turn: [
            {
                "role": "assistant",
                "content": [
                    {"type": "tool-call", "toolCallId": i, "toolName": n, "input": a}
                    for i, n, a in turn
                ],
            }
        ],
        lambda i, name, text, failed: [
            {
                "role": "tool",
                "content": [
                    {
                        "type": "tool-result",
                        "toolCallId": i,
                        "output": {"type": "error-text" if failed else "text", "value": text},
                    }
                ],
            }
        ],
    ),
    "vercel ui": {
        "role": "assistant",
        "parts": [
            {"type": "tool-weather", "toolCallId": "a", "input": A[2]}
            | {"state": "output-available", "output": RESULTS["a"]},
            {"type": "tool-weather", "toolCallId": "b", "input": B[2]}
            | {"state": "output-error", "errorText": RESULTS["b"]},
            {"type": "step-start"},
            {"type": "dynamic-tool", "toolName": "pack", "toolCallId": "c", "input": {}}
            | {"state": "output-available", "output": RESULTS["c"]},
        ],
    },
    "otlp": export(
        span("health", 1, {"http.route": "/"}, trace="other"),
        *(
            span(c[0], at, tool_attributes(*c), status={"code": 2 if c is B else 0})
            for c, at in STARTS
        ),
        span("echo", 101, {"gen_ai.tool.name": "pack"}, parentSpanId="c"),
    ),
    "jaeger": {
        "data": [
            {
                "spans": [
                    {
                        "traceID": "t",
                        "spanID": c[0],
                        "startTime": at,
                        "duration": 5,
                        "tags": [
                            {"key": key, "value": value}
                            for key, value in (tool_attributes(*c) | {"error": c is B}).items()
                        ],
                    }
                    for c, at in STARTS
                ]
            }
        ]
    },
    "mcp": [
        {"jsonrpc": "2.0", "id": "a", "method": "tools/list"},
        {"jsonrpc": "2.0", "id": "a", "result": {"tools": [{"name": "weather"}]}},
        *story(
            lambda turn: [
                {"jsonrpc": "2.0", "id": i, "method": "tools/call"}
                | {"params": {"name": n, "arguments": a or None}}
                for i, n, a in turn
            ],
            lambda i, name, text, failed: [
                {"jsonrpc": "2.0", "id": i, "method": "ping"},
                {"jsonrpc": "2.0", "id": i, "result": {}},
                {"jsonrpc": "2.0", "id": i}
                | {"result": {"content": [{"type": "text", "text": text}], "isError": failed}},
            ],
        ),
    ],
    "openai batch": {"custom_id": "x", "response": {"status_code": 200, "body": ANTHROPIC}},
}
FORMATS = UNFLAGGED | FLAGGED


def places(value):
    """Every container in `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])
