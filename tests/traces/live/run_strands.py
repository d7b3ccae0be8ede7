from model_server import TOKENS
from story import (
    ANSWER,
    FIND,
    KEY,
    MODEL,
    POLICY,
    PROMPT,
    RECEIPT,
    RECEIPT_JSON,
    TURNS,
    TWO_TURNS,
    TWO_TURNS_SCRIPT,
    URL,
    Receipt,
    collect,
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
from strands import Agent, tool
from strands.models.openai import OpenAIModel

_, spans = record_spans()
TOOLS = [tool(function) for function in (find_order, get_policy, refund)]


def new_agent(tools=TOOLS):
    model = OpenAIModel(client_args={"base_url": f"{URL}/v1", "api_key": KEY}, model_id="gpt-4o")
    return Agent(model=model, tools=tools, callback_handler=None)


def expect_all(name, *args, options=None, **facts):
    agent = new_agent()
    result = agent(PROMPT, **options or {})
    expect(name, result, *args, timed=True, **facts)
    taken = spans()
    if not facts.get("error"):
        expect(f"{name}, messages", agent.messages, *args, **facts)
    expect(f"{name}, spans", taken, *args, **facts)
    return result


MODEL.play(*TURNS, ANSWER)
expect_refusal("to_dict", expect_all("refund").to_dict(), "agent.messages")
MODEL.play("Hello.")
expect_all("no calls", [], "Hello.")

MODEL.play(*TWO_TURNS_SCRIPT)
reused = new_agent()
first, second = reused("Hi"), reused(PROMPT)
spans()
expect("reused, first", first, [POLICY], "Hello.", tokens=2 * TOKENS)
expect("reused, second", second, [FIND], tokens=2 * TOKENS)
expect("reused, messages", reused.messages, [POLICY, FIND], turns=TWO_TURNS)
expect_joined("joined", [first, second])

MODEL.play([FIND], [("Receipt", RECEIPT)])
expect_all("structured", [FIND], RECEIPT_JSON, options={"structured_output_model": Receipt})
MODEL.play([FIND], [FIND], [FIND])
expect_all("turn limit", [FIND, FIND], None, options={"limits": {"turns": 2}}, error=True)

MODEL.play(*TURNS, ANSWER)
events = collect(new_agent().stream_async(PROMPT))
expect("streamed", events[-1]["result"])
expect("streamed, spans", spans())
expect_refusal("events", events, "strands.Agent")

MODEL.play([FIND], 400)
raised(new_agent(), PROMPT)
expect("crash, spans", spans(), [FIND], None, error=True)


@tool
def ask(question: str) -> str:
    """Ask the clerk."""
    return str(new_agent()(question))


ASK = ("ask", {"question": "Which order?"})
MODEL.play([ASK], [FIND], "A-17", ANSWER)
new_agent([ask])(PROMPT)
expect("agent as a tool, spans", spans(), [ASK, FIND])
finish("strands-agents")
