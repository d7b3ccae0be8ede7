"""Asks twice in the API that its input names."""

import json
import os
import re
import uuid
from urllib.request import Request, urlopen

import tools

TOOLS = [
    {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__}}
    for tool in (tools.find_order, tools.opening_hours)
]


def post(path, body, variable="OPENAI_BASE_URL"):
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    return urlopen(Request(os.environ[variable] + path, json.dumps(body).encode(), headers))


def run(given):
    api, stream = given

    def send(path, variable, **body):
        with post(path, body | ({} if api == "gemini" else {"stream": stream}), variable) as reply:
            assert ("event-stream" in reply.headers["content-type"]) == stream
            return "".join(re.findall(r"call_\d+_\d+_0", reply.read().decode())[:1])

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
