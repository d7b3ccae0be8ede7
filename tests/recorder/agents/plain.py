"""An agent with no library, which returns only its answer. It speaks OpenAI's chat API."""

import json
import os
from urllib.request import Request, urlopen

import tools

TOOLS = [
    {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__}}
    for tool in (tools.find_order, tools.opening_hours)
]


def post(path, body, variable="OPENAI_BASE_URL"):
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    return urlopen(Request(os.environ[variable] + path, json.dumps(body).encode(), headers))


def ask(messages, **settings):
    with post("/chat/completions", {"model": "gpt-4o", "messages": messages} | settings) as reply:
        return json.load(reply)["choices"][0]["message"]


def run(task, history=()):
    question = {"role": "user", "content": task}
    messages = [{"role": "system", "content": tools.SYSTEM}, *history, question]
    while (message := ask(messages, tools=TOOLS))["tool_calls"]:
        messages.append(message)
        for call in message["tool_calls"]:
            function = call["function"]
            result = getattr(tools, function["name"])(**json.loads(function["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"]
