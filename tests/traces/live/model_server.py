"""A scripted model on loopback. It speaks OpenAI's, Anthropic's and Gemini's protocols."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_IN, TOKENS_OUT = 100, 20
TOKENS = TOKENS_IN + TOKENS_OUT


class ModelServer(ThreadingHTTPServer):
    """Each request takes the next turn: a text, a list of (tool, args), or an HTTP status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns, self.replies, self.requests = [], 0, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def play(self, *turns):
        self.turns, self.replies = list(turns), 0


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path, server = self.path.partition("?")[0], self.server
        protocol = next((p for end, p in PROTOCOLS.items() if path.endswith(end)), None)
        turn = server.turns.pop(0) if protocol and server.turns else 400
        if isinstance(turn, int):
            error = {"type": "invalid_request_error", "message": "scripted failure", "code": turn}
            self.send(turn, "application/json", json.dumps({"type": "error", "error": error}))
            return
        server.replies += 1
        server.requests += 1
        text = turn if isinstance(turn, str) else None
        calls = [(f"call_{server.requests}_{n}", *c) for n, c in enumerate([] if text else turn)]
        whole, events = protocol(f"reply_{server.requests}", text, calls)
        if body.get("stream") or "stream" in path:
            self.send(200, "text/event-stream", "".join(map(server_sent, events)))
        else:
            self.send(200, "application/json", json.dumps(whole))

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.send_header("set-cookie", "session=SECRET-cookie")
        self.end_headers()
        self.wfile.write(text.encode())


def server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def chat(reply_id, text, calls, model="gpt-4o"):
    listed = [
        {"id": i, "type": "function", "function": {"name": tool, "arguments": json.dumps(args)}}
        for i, tool, args in calls
    ]
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS}
    head = {"id": reply_id, "created": 1, "model": model, "object": "chat.completion"}
    ending = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    message = {"role": "assistant", "content": text, "tool_calls": listed or None}
    deltas = [{"content": text[:3]}, {"content": text[3:]}] if text else []
    deltas += [{"tool_calls": [{"index": n, **call}]} for n, call in enumerate(listed)]
    choices = [{"index": 0, "delta": {"role": "assistant"} | delta} for delta in deltas]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [choice]} for choice in [*choices, ending | {"delta": {}}]]
    whole = head | {"choices": [ending | {"message": message}], "usage": usage}
    return whole, [*events, chunk | {"choices": [], "usage": usage}]


def responses(reply_id, text, calls, model="gpt-4o"):
    output = [
        {"type": "function_call", "id": f"fc{i}", "call_id": i, "name": tool}
        | {"arguments": json.dumps(args)}
        for i, tool, args in calls
    ]
    for phase, said in (("commentary", "Let me see."), ("final_answer", text)) if text else ():
        content = [{"type": "output_text", "text": said, "annotations": []}]
        message = {"type": "message", "id": reply_id + phase, "role": "assistant", "phase": phase}
        output.append(message | {"status": "completed", "content": content})
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = {"id": reply_id, "object": "response", "created_at": 1, "model": model}
    whole |= {"status": "completed", "output": output, "usage": usage, "tools": []}
    whole |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    return whole, [{"type": "response.completed", "response": whole, "sequence_number": 0}]


def anthropic(reply_id, text, calls, model="claude-sonnet-4-5"):
    blocks = [{"type": "tool_use", "id": i, "name": t, "input": args} for i, t, args in calls]
    blocks = blocks or [{"type": "text", "text": text}]
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": TOKENS_OUT}
    head = {"id": reply_id, "type": "message", "role": "assistant", "model": model}
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    start = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(blocks):
        empty = block | ({"input": {}} if calls else {"text": ""})
        delta = {"type": "text_delta", "text": text}
        if calls:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return head | ending | {"content": blocks, "usage": usage}, events


def gemini(reply_id, text, calls, model="gemini-2.5-flash"):
    parts = [{"functionCall": {"name": tool, "args": args}} for _, tool, args in calls]
    pieces = (
        [parts]
        if calls
        else [[{"text": "Hm.", "thought": True}], [{"text": text[:3]}], [{"text": text[3:]}]]
    )
    usage = {
        "promptTokenCount": TOKENS_IN,
        "candidatesTokenCount": TOKENS_OUT,
        "totalTokenCount": TOKENS,
    }

    def response(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, **ending}
        head = {"responseId": reply_id, "modelVersion": model}
        return head | {"candidates": [candidate], "usageMetadata": usage}

    events = [*map(response, pieces[:-1]), response(pieces[-1], finishReason="STOP")]
    return response([part for piece in pieces for part in piece], finishReason="STOP"), events


PROTOCOLS = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": anthropic,
    "enerateContent": gemini,
}
