from story import (
    ANSWER,
    FIND,
    LOST,
    MODEL,
    POLICY,
    PROMPT,
    RECEIPT,
    RECEIPT_JSON,
    REFUND,
    TURNS,
    TWO_TURNS,
    TWO_TURNS_SCRIPT,
    Receipt,
    expect,
    expect_joined,
    find_order,
    finish,
    get_policy,
    raised,
    record_spans,
    refund,
)

# isort: split
import asyncio

from pydantic import TypeAdapter
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    ModelRetry,
    RunContext,
    Tool,
    capture_run_messages,
)
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.usage import UsageLimits


def retrying_refund(order: str, amount: int) -> str:
    try:
        return refund(order, amount)
    except ValueError as error:
        raise ModelRetry(str(error)) from error


_, spans = record_spans()
Agent.instrument_all()
TOOLS = [find_order, get_policy, Tool(retrying_refund, name="refund")]
agent = Agent("openai-chat:gpt-4o", tools=TOOLS)


def expect_both(name, result, *args, **facts):
    expect(name, result, *args, **facts)
    expect(f"{name}, spans", spans(), *args, **facts)


MODEL.play(*TURNS, ANSWER)
result = agent.run_sync(PROMPT)
expect_both("refund", result, priced=True, timed=True)
expect("messages", result.all_messages())
expect("JSON bytes", result.all_messages_json())
expect("dumped result", TypeAdapter(type(result)).dump_python(result, mode="json"))

MODEL.play(*TURNS, ANSWER)
expect("responses", Agent("openai-responses:gpt-4o", tools=TOOLS).run_sync(PROMPT))
# These spans do not mark commentary as such.
expect("responses, spans", spans(), answer=f"Let me see.{ANSWER}")

MODEL.play("Hello.", [FIND], ANSWER)
greeting = agent.run_sync("Hi")
expect_both("no calls", greeting, [], "Hello.")
expect("two turns", agent.run_sync(PROMPT, message_history=greeting.all_messages()), [FIND])
spans()

MODEL.play(*TWO_TURNS_SCRIPT)
results = [agent.run_sync("Hi")]
results.append(agent.run_sync(PROMPT, message_history=results[0].all_messages()))
expect("a result for each turn", results, [POLICY, FIND], turns=TWO_TURNS)
expect_joined("joined", results)
expect("two turns, spans", spans(), [POLICY, FIND], turns=TWO_TURNS)

MODEL.play([REFUND], [POLICY], [FIND], ANSWER)
trim = ProcessHistory(lambda messages: [messages[0], *messages[1:][-2:]])
result = Agent("openai-chat:gpt-4o", tools=TOOLS, capabilities=[trim]).run_sync(PROMPT)
expect("trimmed", result, [FIND], warnings=LOST)
spans()


async def stream():
    async with agent.run_stream(PROMPT) as streamed:
        await streamed.get_output()
    return streamed


MODEL.play(*TURNS, ANSWER)
expect_both("streamed", asyncio.run(stream()))

MODEL.play([FIND], [("final_result", {"order": 1})], [("final_result", RECEIPT)])
result = agent.run_sync(PROMPT, output_type=Receipt)
expect_both("structured", result, [FIND], RECEIPT_JSON)
expect("structured messages", result.all_messages(), [FIND], RECEIPT_JSON)

careful = Agent("openai-chat:gpt-4o", tools=[Tool(refund, requires_approval=True)])
MODEL.play([REFUND])
result = careful.run_sync(PROMPT, output_type=[str, DeferredToolRequests])
expect_both("approval", result, [REFUND], None, unanswered=[0])

MODEL.play([FIND], [FIND], [FIND])
with capture_run_messages() as messages:
    error = raised(agent.run_sync, PROMPT, usage_limits=UsageLimits(request_limit=2))
expect("request limit, raised", error, [FIND, FIND], None, error=True)
expect("request limit", messages, [FIND, FIND], None)
expect("request limit, spans", spans(), [FIND, FIND], None, error=True)

MODEL.play(400)
with capture_run_messages() as messages:
    raised(agent.run_sync, PROMPT)
expect_both("crash", messages, [], None, error=True)


async def ask(context: RunContext, question: str) -> str:
    return (await agent.run(question, usage=context.usage)).output


ASK = ("ask", {"question": "Which order?"})
MODEL.play([ASK], [FIND], "A-17", ANSWER)
expect("delegation", Agent("openai-chat:gpt-4o", tools=[ask]).run_sync(PROMPT), [ASK])
expect("delegation, spans", spans(), [ASK, FIND])
finish("pydantic-ai-slim")
