"""A call is read or refused, wherever a log keeps it. It never counts as no call."""

import pytest

from evalsmith import InputError, check_tool_calls

USER = {"role": "user", "content": "Tidy up."}
PLAIN = {"tool": "rm", "args": {}}
CHAT = {"role": "assistant", "tool_calls": [{"function": {"name": "rm", "arguments": "{}"}}]}
BLOCK = {"type": "tool_use", "id": "t1", "name": "ls", "input": {}}
BEDROCK = {
    "stopReason": "tool_use",
    "output": {"message": {"role": "assistant", "content": [{"toolUse": {"name": "rm"}}]}},
}


def gemini(part, **others):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}}], **others}


@pytest.mark.parametrize(
    ("trace", "calls"),
    [
        (BEDROCK | {"trace": {"guardrail": {}}}, ["rm"]),
        ({"messages": [CHAT], "trace": []}, ["rm"]),
        ({"messages": [CHAT], "custom_id": "a"}, ["rm"]),
        ({"messages": [CHAT], "tool": "support-agent"}, ["rm"]),
        ([CHAT | {"content": [BLOCK]}], ["ls", "rm"]),
        ([CHAT | {"content": [BLOCK | {"name": "rm"}]}], ["rm"]),
        ([{"role": "assistant", "parts": [{"type": "data-toolStatus", "data": {"n": 1}}]}], []),
        ({"messages": [USER], "expected_tool_calls": [PLAIN], "documents": [{"id": 1}]}, []),
        ({"messages": [USER], "tools": [{"type": "function", "function": {"name": "rm"}}]}, []),
    ],
)
def test_what_is_read(trace, calls):
    assert check_tool_calls(trace, []).calls == calls


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        ({"messages": [USER], "trajectory": [PLAIN]}, '"trajectory" seems to hold'),
        ({"messages": [USER], "toolsUsed": ["rm"]}, '"toolsUsed" seems to hold'),
        ({"input": [USER], "history": [CHAT]}, '"history" seems to hold'),
        (
            [gemini({"functionCall": {"name": "ls"}}), gemini({"text": "Done."}, history=[CHAT])],
            '"history" seems to hold',
        ),
        ([{"type": "user", "message": USER}, CHAT | {"type": "message"}], "no trace format"),
        ([{"type": "user", "message": USER}, PLAIN | {"type": "call"}], "no trace format"),
        (
            [
                {"type": "user", "message": USER},
                {"type": "Assistant", "message": {"content": [BLOCK]}},
            ],
            "no trace format",
        ),
        ({"role": "assistant", "content": [], "stop_reason": "tool_use"}, "not in the log"),
    ],
)
def test_what_is_refused(trace, message):
    with pytest.raises(InputError, match=message):
        check_tool_calls(trace, [])
