"""The agent whose model's replies are stored. Its hash is in the recording, so never edit it."""

import json
import os
from urllib.request import Request, urlopen

TOOLS = [{"type": "function", "function": {"name": "refund", "description": "Refund an order."}}]
ORDERS = {}


def reset():
    ORDERS.update({"A-17": "paid", "B-42": "paid"})


def refund(order):
    was, ORDERS[order] = ORDERS[order], "refunded"
    return f"{order} was {was}, and is now refunded"


def ask(messages):
    body = json.dumps({"model": "small", "messages": messages, "tools": TOOLS}).encode()
    with urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)) as reply:
        return json.load(reply)["choices"][0]["message"]


def run(task, history):
    messages = [*history, {"role": "user", "content": task}]
    while (message := ask(messages))["tool_calls"]:
        messages.append(message)
        for call in message["tool_calls"]:
            result = refund(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"]
