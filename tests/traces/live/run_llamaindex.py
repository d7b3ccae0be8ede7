from story import (
    ANSWER,
    CALLS,
    FIND,
    KEY,
    MODEL,
    PROMPT,
    RECEIPT,
    RECEIPT_JSON,
    TURNS,
    URL,
    expect,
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
import json

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.memory import Memory
from llama_index.llms.openai import OpenAI
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

provider, spans = record_spans()
LlamaIndexInstrumentor().instrument(tracer_provider=provider)
TOOLS = [find_order, get_policy, refund]
llm = OpenAI(model="gpt-4o", api_base=f"{URL}/v1", api_key=KEY, max_retries=0)


def new_agent(name="clerk", kind=FunctionAgent, **options):
    return kind(
        name=name, description=name, llm=llm, **{"tools": TOOLS, "streaming": False} | options
    )


def run(agent, *prompts, **options):
    async def running():
        memory = Memory.from_defaults(tokenizer_fn=str.split)
        for prompt in prompts or [PROMPT]:
            handler = agent.run(prompt, memory=memory, **options)
            events = [event async for event in handler.stream_events()]
            result = await handler
        return result, await memory.aget_all(), events

    spans()
    return asyncio.run(running())


# A result lists calls as they finish, so only calls made one at a time have a fixed order.
IN_TURN, CALLED = [[call] for call in CALLS], list(CALLS)
for streaming in (False, True):
    MODEL.play(*IN_TURN, ANSWER)
    result, history, events = run(new_agent(streaming=streaming))
    expect("result", result, CALLED, tokens=None, failed=[2], unanswered=[])
    expect("dumped result", result.model_dump(), CALLED, tokens=None, unanswered=[0, 1, 2, 3])
    expect("history", history, CALLED, tokens=None, unanswered=[])
    expect_refusal("events", events, "LlamaIndex")
    expect("spans", spans(), CALLED, failed=[2])
MODEL.play(*TURNS, ANSWER)
run(new_agent())
expect("spans", spans())
MODEL.play("Hello.")
expect("no calls", run(new_agent())[0], [], "Hello.", tokens=None)
MODEL.play("Hello.", [FIND], ANSWER)
expect("two turns", run(new_agent(), "Hi", PROMPT)[1], [FIND], tokens=None)
MODEL.play([FIND], ANSWER)
result = run(new_agent(structured_output_fn=lambda _: RECEIPT))[0]
expect("structured", result, [FIND], RECEIPT_JSON, tokens=None)

HAND_OFF = ("handoff", {"to_agent": "clerk", "reason": "A refund"})
MODEL.play([HAND_OFF], [FIND], ANSWER)
result, history, _ = run(
    AgentWorkflow([new_agent("triage", tools=[]), new_agent()], root_agent="triage")
)
expect("hand-off", result, [HAND_OFF, FIND], tokens=None)
expect("hand-off, history", history, [HAND_OFF, FIND], tokens=None)
expect("hand-off, spans", spans(), [HAND_OFF, FIND])

MODEL.play(
    f"Thought: Look.\nAction: find_order\nAction Input: {json.dumps(FIND[1])}",
    f"Thought: Done.\nAnswer: {ANSWER}",
)
result, history, _ = run(new_agent(kind=ReActAgent))
expect("ReAct", result, [FIND], tokens=None)
expect_refusal("ReAct, history", history, "ReActAgent")

MODEL.play([FIND], [FIND], [FIND])
raised(run, new_agent(), max_iterations=2)
expect("iteration limit, spans", spans(), [FIND, FIND], None, error=True)
finish("llama-index-core", "openinference-instrumentation-llama-index")
