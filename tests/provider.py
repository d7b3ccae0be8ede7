"""A noisy, scripted model provider on loopback, which counts what it is asked.

It speaks OpenAI's two APIs, Anthropic's and Gemini's, streamed or not. Each reply has an id of its
own, as a real provider's has, and uses TOKENS_IN and TOKENS_OUT tokens.
"""

import json
import random
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from traces.live.model_server import PROTOCOLS, TOKENS_IN, TOKENS_OUT, server_sent

__all__ = ["KEY", "TOKENS_IN", "TOKENS_OUT", "Provider", "Raw", "Request"]

KEY = "sk-test-5f1c9d27e8b34a60"


@dataclass
class Request:
    """`user` and `results` are the texts of the user's messages and of the tools' results."""

    path: str
    headers: dict
    body: dict
    model: str
    system: str
    user: list
    results: list
    # A stream of its own, from the provider's seed and the number of the request.
    random: random.Random


@dataclass
class Raw:
    """A reply that is sent as it is, a piece at a time. A piece of None drops the connection."""

    pieces: object
    type: str = "text/event-stream"
    status: int = 200


class Provider(ThreadingHTTPServer):
    """`script(request)` gives a text, a list of (tool, args), an HTTP status or a Raw reply."""

    request_queue_size = 256

    def __init__(self, script, seed=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.seed, self.requests, self.numbers = script, seed, [], count()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.addresses = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
        }
        keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), KEY)
        self.environment = self.addresses | keys | {"NO_PROXY": "127.0.0.1"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        name = f"{self.server.seed}_{next(self.server.numbers)}"
        in_path = re.search("models/([^:]+):", self.path)
        model = in_path[1] if in_path else body.get("model")
        headers = {key.lower(): value for key, value in self.headers.items()}
        request = Request(self.path, headers, body, model, *_said(body), random.Random(name))
        self.server.requests.append(request)
        turn = self.server.script(request)
        reply = turn if isinstance(turn, Raw) else _reply(request, turn, name)
        self.send_response(reply.status)
        self.send_header("content-type", reply.type)
        self.send_header("set-cookie", "session=SECRET-cookie")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for piece in reply.pieces:
            if piece is None:
                self.close_connection = True
                return
            data = piece if isinstance(piece, bytes) else piece.encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


def _reply(request, turn, name):
    if isinstance(turn, int):
        error = {"type": "invalid_request_error", "message": "scripted failure", "code": turn}
        return Raw([json.dumps({"type": "error", "error": error})], "application/json", turn)
    path = request.path.partition("?")[0]
    protocol = next(p for end, p in PROTOCOLS.items() if path.endswith(end))
    text = turn if isinstance(turn, str) else None
    calls = [(f"call_{name}_{n}", *call) for n, call in enumerate([] if text else turn)]
    whole, events = protocol(f"reply_{name}", text, calls, request.model)
    if path.endswith("/responses"):
        # This API repeats the prompt in its reply.
        whole |= {key: request.body[key] for key in request.body.keys() & {"instructions", "tools"}}
    if not (request.body.get("stream") or "stream" in path):
        return Raw([json.dumps(whole)], "application/json")
    ending = ["data: [DONE]\n\n"] if path.endswith("/completions") else []
    return Raw([*map(server_sent, events), *ending])


def _said(body):
    """The system prompt, the user's messages and the tools' results, in any of the APIs."""
    given = [body.get(key) for key in ("system", "instructions", "systemInstruction")]
    system, user, results = [_text(each) for each in given if each], [], []
    messages = body.get("messages") or body.get("contents") or body.get("input") or []
    for message in [{"content": messages}] if isinstance(messages, str) else messages:
        role, content = message.get("role", "user"), message.get("content", message.get("parts"))
        parts = content if isinstance(content, list) else []
        returned = [p.get("content") for p in parts if p.get("type") == "tool_result"]
        returned += [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]
        if role == "tool" or returned or "output" in message:
            results += map(_text, returned or [message.get("output", content)])
        elif role != "assistant" and role != "model" and content:
            (user if role == "user" else system).append(_text(content))
    return "\n".join(system), user, results


def _text(content):
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, dict):
        inner = content.get("text", content.get("parts"))
        return json.dumps(content) if inner is None else _text(inner)
    return content or ""
