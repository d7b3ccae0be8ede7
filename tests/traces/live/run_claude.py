from story import (
    ANSWER,
    FIND,
    KEY,
    MODEL,
    PROMPT,
    RECEIPT,
    RECEIPT_JSON,
    REFUND,
    TOO_MUCH,
    URL,
    collect,
    expect,
    expect_refusal,
    find_order,
    finish,
    refund,
)

# isort: split
import dataclasses
import tempfile
from pathlib import Path

import anthropic
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server, tool

HOME = tempfile.mkdtemp()


def as_tool(function, schema):
    async def run(args):
        try:
            return {"content": [{"type": "text", "text": function(**args)}]}
        except ValueError as error:
            return {"content": [{"type": "text", "text": str(error)}], "is_error": True}

    return tool(function.__name__, function.__doc__, schema)(run)


TOOLS = [as_tool(find_order, {"email": str}), as_tool(refund, {"order": str, "amount": int})]
FIND, TOO_MUCH, REFUND = ((f"mcp__shop__{name}", args) for name, args in (FIND, TOO_MUCH, REFUND))


async def run(*prompts, **options):
    options = ClaudeAgentOptions(
        model="claude-sonnet-4-5",
        cwd=HOME,
        env={
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": KEY,
            "HOME": HOME,
            "CLAUDE_CONFIG_DIR": HOME,
        },
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=TOOLS)},
        setting_sources=[],
        **{"tools": [], "allowed_tools": [FIND[0], REFUND[0]]} | options,
    )
    async with ClaudeSDKClient(options) as client:
        for prompt in prompts or [PROMPT]:
            await client.query(prompt)
            async for message in client.receive_response():
                yield message


def transcript(messages):
    return next(Path(HOME).glob(f"projects/*/{messages[-1].session_id}.jsonl"))


def expect_both(name, running, *args, **facts):
    messages = collect(running)
    expect(name, messages, *args, priced=True, timed=True, **facts)
    expect(f"{name}, transcript", transcript(messages), *args, **facts)
    return messages


STORY = [FIND, FIND, TOO_MUCH, REFUND]
MODEL.play([FIND, FIND], [TOO_MUCH], [REFUND], ANSWER)
messages = expect_both("refund", run(), STORY, groups=[0, 0, 1, 2], failed=[2])
expect("asdict", list(map(dataclasses.asdict, messages)), STORY)
expect("only the result", messages[-1], [], warnings={"calls_not_recorded"})
MODEL.play([FIND], ANSWER)
expect_both("streamed", run(include_partial_messages=True), [FIND])
MODEL.play("Hello.")
expect_both("no calls", run(), [], "Hello.")
MODEL.play("Hello.", [FIND], ANSWER)
expect_both("two turns", run("Hi", PROMPT), [FIND])
MODEL.play([REFUND], "I may not.")
expect_both("denied", run(allowed_tools=[]), [REFUND], "I may not.", failed=[0])
MODEL.play([FIND], [("StructuredOutput", RECEIPT)], "Done.")
schema = {"type": "json_schema", "schema": {"type": "object"}}
expect_both("structured", run(output_format=schema), [FIND], RECEIPT_JSON)
MODEL.play([FIND], 400)
expect_both("crash", run(), [FIND], None, error=True)
MODEL.play([FIND], [FIND], [FIND])
expect_both("max turns", run(max_turns=2), [FIND, FIND], None, error=True)

ASK = ("Agent", {"description": "Find", "prompt": "Which order?", "run_in_background": False})
MODEL.play([ASK], [FIND], "A-17", ANSWER)
messages = collect(run(tools=["Agent"]))
expect("sub-agent", messages, [ASK, FIND])
expect(
    "sub-agent, transcript",
    transcript(messages),
    [ASK],
    tokens=None,
    warnings={"calls_not_recorded"},
)

client = anthropic.Anthropic(base_url=URL, api_key=KEY)
request = {"model": "m", "max_tokens": 9, "messages": []}
MODEL.play([FIND], ANSWER)
expect("messages", [client.messages.create(**request) for _ in "12"], [FIND])
MODEL.play(ANSWER)
expect_refusal("events", list(client.messages.create(**request, stream=True)), "final result")
finish("claude-agent-sdk", "anthropic")
