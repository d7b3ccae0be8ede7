from story import (
    ANSWER,
    FIND,
    MODEL,
    POLICY,
    PROMPT,
    RECEIPT_JSON,
    REFUND,
    TURNS,
    TWO_TURNS_SCRIPT,
    Receipt,
    expect,
    expect_joined,
    expect_refusal,
    find_order,
    finish,
    get_policy,
    raised,
    record_spans,
    refund,
)

# isort: split
import asyncio

import agents
import openai
from agents import Agent, Runner, function_tool, handoff
from agents.extensions.handoff_filters import remove_all_tools
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

# The only processor keeps spans in memory.
provider, spans = record_spans()
agents.set_trace_processors([])
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
agents.set_tracing_disabled(False)
TOOLS = [function_tool(tool) for tool in (find_order, get_policy, refund)]
agent = Agent("clerk", tools=TOOLS, model="gpt-4o")


def run(*args, **options):
    return asyncio.run(Runner.run(*args, **options))


def expect_both(name, result, *args, **facts):
    expect(name, result, *args, **facts)
    expect(f"{name}, spans", spans(), *args, **facts)


async def stream():
    streamed = Runner.run_streamed(agent, PROMPT)
    return streamed, [event async for event in streamed.stream_events()]


for api in ("responses", "chat_completions"):
    agents.set_default_openai_api(api)
    MODEL.play(*TURNS, ANSWER)
    result = run(agent, PROMPT)
    expect_both(api, result)
    expect("input list", result.to_input_list(), tokens=None)
    expect("new items", result.new_items, tokens=None)

    MODEL.play(*TURNS, ANSWER)
    result, events = asyncio.run(stream())
    expect_both(f"{api}, streamed", result)
    expect_refusal("events", events, "final result")

    MODEL.play("Hello.", [FIND], ANSWER)
    greeting = run(agent, "Hi")
    expect_both("no calls", greeting, [], "Hello.")
    history = [*greeting.to_input_list(), {"role": "user", "content": PROMPT}]
    expect("two turns", run(agent, history), [FIND], tokens=None)
    spans()

    MODEL.play([FIND], RECEIPT_JSON)
    expect_both("structured", run(agent.clone(output_type=Receipt), PROMPT), [FIND], RECEIPT_JSON)

    HAND_OFF = ("transfer_to_clerk", {})
    MODEL.play([HAND_OFF], [FIND], ANSWER)
    result = run(Agent("triage", handoffs=[agent], model="gpt-4o"), PROMPT)
    expect_both("hand-off", result, [HAND_OFF, FIND], unanswered=[])

    MODEL.play([REFUND], [HAND_OFF], [FIND], ANSWER)
    forgetful = handoff(agent, input_filter=remove_all_tools)
    result = run(Agent("triage", tools=TOOLS, handoffs=[forgetful], model="gpt-4o"), PROMPT)
    expect_both("filtered hand-off", result, [REFUND, HAND_OFF, FIND])
    expect_refusal("state", result.to_state().to_json(), "RunState")
    expect_refusal("live state", result.to_state(), "RunState")

    MODEL.play(*TWO_TURNS_SCRIPT)
    first = run(agent, "Hi")
    second = run(agent, [*first.to_input_list(), {"role": "user", "content": PROMPT}])
    expect_joined("joined", [first, second])
    spans()

    ASK = ("ask", {"input": "Which order?"})
    MODEL.play([ASK], [FIND], "A-17", ANSWER)
    result = run(Agent("boss", tools=[agent.as_tool("ask", "Ask")], model="gpt-4o"), PROMPT)
    expect("agent as a tool", result, [ASK])
    expect("agent as a tool, spans", spans(), [ASK, FIND])

    MODEL.play([REFUND])
    result = run(agent.clone(tools=[function_tool(refund, needs_approval=True)]), PROMPT)
    expect_both("approval", result, [REFUND], None, unanswered=[0])

    MODEL.play([FIND], [FIND], [FIND])
    expect_both(
        "max turns", raised(run, agent, PROMPT, max_turns=2), [FIND, FIND], None, error=True
    )

client = openai.OpenAI()
MODEL.play([FIND, POLICY], ANSWER)
chunks = [
    chunk
    for _ in "12"
    for chunk in client.chat.completions.create(model="m", messages=[], stream=True)
]
expect("chat chunks", chunks, [FIND, POLICY], groups=[0, 0])
MODEL.play([FIND], ANSWER)
expect("responses", [client.responses.create(model="m", input="") for _ in "12"], [FIND])
finish("openai-agents", "openai", "openinference-instrumentation-openai-agents")
