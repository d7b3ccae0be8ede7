from story import (
    ANSWER,
    FIND,
    KEY,
    MODEL,
    PROMPT,
    RECEIPT,
    RECEIPT_JSON,
    TOO_MUCH,
    TURNS,
    URL,
    expect,
    expect_refusal,
    find_order,
    finish,
    get_policy,
    record_spans,
    refund,
)

# isort: split
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool

provider, spans = record_spans()
SmolagentsInstrumentor().instrument(tracer_provider=provider)
TOOLS = [tool(function) for function in (find_order, get_policy, refund)]
FINAL = [("final_answer", {"answer": ANSWER})]


def new_agent(kind=ToolCallingAgent, **options):
    model = OpenAIModel("gpt-4o", api_base=f"{URL}/v1", api_key=KEY)
    return kind(TOOLS, model, verbosity_level=-1, return_full_result=True, **options)


def expect_both(name, result, *args, **facts):
    expect(name, result, *args, timed=True, **facts)
    expect(f"{name}, spans", spans(), *args, **facts)


MODEL.play(*TURNS, FINAL)
agent = new_agent()
result = agent.run(PROMPT)
expect_both("refund", result)
expect("dict", result.dict())
expect("steps", agent.memory.steps)
expect_refusal("memory", agent.write_memory_to_messages(), "smolagents")
MODEL.play(*TURNS, FINAL)
expect_both("streamed", new_agent(stream_outputs=True).run(PROMPT))
MODEL.play(*TURNS, FINAL)
expect_refusal("events", list(new_agent().run(PROMPT, stream=True)), "smolagents")
spans()
MODEL.play(FINAL)
expect_both("no calls", new_agent().run(PROMPT), [])
MODEL.play("1. Find the order.", [FIND], FINAL)
expect_both("planning", new_agent(planning_interval=5).run(PROMPT), [FIND])
MODEL.play([FIND], [("final_answer", {"answer": RECEIPT})])
expect_both("structured", new_agent().run(PROMPT), [FIND], RECEIPT_JSON)
MODEL.play([FIND, TOO_MUCH], FINAL)
expect("one of two fails", new_agent().run(PROMPT), [FIND, TOO_MUCH], failed=[1], unanswered=[0])
spans()
MODEL.play([FIND], [FIND], "I give up.")
expect("max steps", new_agent(max_steps=2).run(PROMPT), [FIND, FIND], None, error=True)
spans()
CODE = f"find_order(email='sam@example.com')\nfinal_answer({ANSWER!r})"
MODEL.play(f"<code>\n{CODE}\n</code>")
RUN_CODE = ("python_interpreter", {"code": CODE})
expect("code", new_agent(CodeAgent).run(PROMPT), [RUN_CODE], warnings={"calls_not_recorded"})
expect("code, spans", spans(), [FIND])
finish("smolagents", "openinference-instrumentation-smolagents")
