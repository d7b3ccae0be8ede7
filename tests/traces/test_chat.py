"""The quick reader of tidy chats gives just what the general one does."""

import random

from traces.trace_samples import chat_call

from evalsmith.traces.chat import read_tidy_chat
from evalsmith.traces.reading import read_trace


def random_chat(rng):
    messages, waiting = [], []
    for _ in range(rng.randint(0, 9)):
        role = rng.choice(["user", "assistant", "assistant", "tool", "tool", "system"])
        message = {
            "role": role,
            "content": rng.choice(["Hi", "Hi", "é\ud800", "", None, "###STOP###"]),
        }
        if role == "assistant" and rng.random() < 0.6:
            ids = rng.sample("abcdef", rng.randint(0, 2))
            message["tool_calls"] = [chat_call(i, "find", {"n": rng.randint(1, 2)}) for i in ids]
            waiting += ids
        elif role == "tool":
            if not waiting:
                continue
            message["tool_call_id"] = waiting.pop(rng.randrange(len(waiting)))
        messages.append(message)
    return messages


def test_both_readers_agree():
    rng = random.Random(1)
    chats = [random_chat(rng) for _ in range(3000)]
    tidy = [chat for chat in chats if read_tidy_chat(chat)]
    assert len(tidy) > 1000
    for chat in tidy:
        assert read_tidy_chat(chat) == read_trace({"messages": chat})
