from story import (
    ANSWER,
    CALLS,
    FIND,
    KEY,
    MODEL,
    POLICY,
    PROMPT,
    RECEIPT_JSON,
    TURNS,
    URL,
    Receipt,
    collect,
    expect,
    find_order,
    finish,
    get_policy,
    record_spans,
    refund,
)

# isort: split
import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import Swarm
from autogen_core import CancellationToken
from autogen_ext.models.openai import OpenAIChatCompletionClient

_, spans = record_spans()


def agent(name="clerk", **options):
    streaming = (
        {"stream_options": {"include_usage": True}} if options.get("model_client_stream") else {}
    )
    client = OpenAIChatCompletionClient(
        model="gpt-4o", base_url=f"{URL}/v1", api_key=KEY, **streaming
    )
    defaults = {"tools": [find_order, get_policy, refund], "max_tool_iterations": 9}
    return AssistantAgent(name, client, **defaults | options)


def run(runner):
    return asyncio.run(runner.run(task=PROMPT))


MODEL.play(*TURNS, ANSWER)
result = run(agent())
expect("refund", result, timed=True)
expect("messages", result.messages)
expect("dumped", result.model_dump(mode="json"))
expect("spans", spans(), [(tool, None) for tool, _ in CALLS], None, failed=[2], tokens=None)
MODEL.play(*TURNS, ANSWER)
expect("streamed", collect(agent(model_client_stream=True).run_stream(task=PROMPT)))
MODEL.play(*TURNS, ANSWER)
message = TextMessage(source="user", content=PROMPT)
expect("response", asyncio.run(agent().on_messages([message], CancellationToken())))
MODEL.play("Hello.")
expect("no calls", run(agent()), [], "Hello.")
MODEL.play("Hello.", [FIND], ANSWER)
clerk = agent()
expect("two turns", [run(clerk), run(clerk)], [FIND])
MODEL.play([POLICY])
expect("no reflection", run(agent(max_tool_iterations=1)), [POLICY], "30 days")
MODEL.play(RECEIPT_JSON)
expect("structured", run(agent(tools=[], output_content_type=Receipt)), [], RECEIPT_JSON)
HAND_OFF = ("transfer_to_clerk", {})
MODEL.play([HAND_OFF], [FIND], ANSWER)
team = Swarm(
    [agent("triage", handoffs=["clerk"]), agent()],
    termination_condition=TextMentionTermination("Refunded"),
)
expect("hand-off", run(team), [HAND_OFF, FIND], unanswered=[])
MODEL.play([HAND_OFF])
expect(
    "max turns",
    run(Swarm([agent("triage", handoffs=["clerk"]), agent()], max_turns=1)),
    [HAND_OFF],
    None,
)
finish("autogen-agentchat")
