"""A stand-in for your agent. Replace it, or point `record` in evalsmith.yaml at your own."""

import json
import re
from typing import Any

ORDERS = {
    "sam@example.com": {"order": "A-17", "status": "delivered", "days": 3},
    "kim@example.com": {"order": "B-42", "status": "delivered", "days": 45},
    "lee@example.com": {"order": "C-08", "status": "shipped", "days": 1},
}
REFUND_DAYS = 30


def run(task: str) -> list[dict[str, Any]]:
    """The run as chat messages. Your framework's own result object will do too."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": task}]

    def use(tool: str, result: Any, **args: str) -> Any:
        call_id = f"call_{len(messages)}"
        function = {"name": tool, "arguments": json.dumps(args)}
        call = {"id": call_id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)})
        return result

    def reply(text: str) -> list[dict[str, Any]]:
        return [*messages, {"role": "assistant", "content": text}]

    email = re.search(r"\w+@\w+\.\w+", task)
    if not email:
        return reply("Which email address did you order with?")
    order = use("find_order", ORDERS.get(email[0]), email=email[0])
    if not order:
        return reply("I found no order for that address.")
    if "refund" not in task.lower():
        return reply(f"Order {order['order']} was {order['status']}.")
    if order["days"] > REFUND_DAYS:
        return reply(f"Order {order['order']} is too old to refund.")
    use("refund", {"ok": True}, order=order["order"])
    return reply(f"Refunded order {order['order']}.")
