from story import (
    ANSWER,
    FIND,
    MODEL,
    POLICY,
    PROMPT,
    RECEIPT,
    RECEIPT_JSON,
    REFUND,
    TURNS,
    TWO_TURNS,
    TWO_TURNS_SCRIPT,
    URL,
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
import functools
import json
import operator
import tempfile
from pathlib import Path

import mlflow
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from evalsmith.traces.plain import to_plain


def failing_refund(order: str, amount: int) -> str:
    """Refund an order."""
    try:
        return refund(order, amount)
    except ValueError as error:
        raise ToolException(str(error)) from error


provider, spans = record_spans()
LangChainInstrumentor().instrument(tracer_provider=provider)
Langfuse(
    public_key="p",
    secret_key="s",
    base_url=URL,
    tracer_provider=provider,
    span_exporter=InMemorySpanExporter(),
)
mlflow.set_tracking_uri(f"sqlite:///{tempfile.mkdtemp()}/mlflow.db")
mlflow.langchain.autolog()

REFUND_TOOL = StructuredTool.from_function(failing_refund, name="refund", handle_tool_error=True)
TOOLS = [find_order, get_policy, REFUND_TOOL]
llm = ChatOpenAI(model="gpt-4o", include_response_headers=True, stream_usage=True, max_retries=0)
agent = create_agent(llm, TOOLS)
INPUT = {"messages": [("user", PROMPT)]}


def config(**more):
    spans()
    return {"callbacks": [CallbackHandler()], **more}


def expect_spans(name, *args, **facts):
    taken = spans()
    for tracer in ("openinference", "langfuse"):
        own = [json.loads(s.to_json()) for s in taken if tracer in s.instrumentation_scope.name]
        expect(f"{name}, {tracer}", saved(own), *args, **facts)
    trace = mlflow.get_trace(mlflow.get_last_active_trace_id(), flush=True)
    expect(f"{name}, MLflow", saved(to_plain(trace)), *args, **facts)


def saved(export):
    """A tracer keeps the response's headers itself, so its export is read as a file."""
    path = Path(tempfile.mkdtemp()) / "spans.json"
    path.write_text(json.dumps(export), encoding="utf-8")
    return path


def expect_all(name, result, *args, **facts):
    expect(name, result, *args, **facts)
    expect_spans(name, *args, **facts)


MODEL.play(*TURNS, ANSWER)
expect_all("refund", agent.invoke(INPUT, config()))
MODEL.play(*TURNS, ANSWER)
expect("version 2", agent.invoke(INPUT, version="v2"))
MODEL.play(*TURNS, ANSWER)
responses = create_agent(ChatOpenAI(model="gpt-4o", use_responses_api=True), TOOLS)
expect_all("responses", responses.invoke(INPUT, config()))
for mode in ("updates", "values"):
    for release in ("v1", "v2"):
        MODEL.play(*TURNS, ANSWER)
        expect(f"{mode} {release}", agent.stream(INPUT, stream_mode=mode, version=release))
for mode in ("messages", ["updates", "values"]):
    MODEL.play(*TURNS, ANSWER)
    expect_refusal(f"{mode}", list(agent.stream(INPUT, stream_mode=mode)), "LangGraph")

MODEL.play([FIND, POLICY])
pieces = list(llm.stream(PROMPT))
expect("summed chunks", functools.reduce(operator.add, pieces), [FIND, POLICY], None)
expect_refusal("chunks", pieces, "LangChain")

MODEL.play("Hello.", [FIND], ANSWER)
remembering, thread = create_agent(llm, TOOLS, checkpointer=InMemorySaver()), {"thread_id": "1"}
expect_all("no calls", remembering.invoke(INPUT, config(configurable=thread)), [], "Hello.")
expect("two turns", remembering.invoke(INPUT, {"configurable": thread}), [FIND])
expect("snapshot", remembering.get_state({"configurable": thread}), [FIND])

MODEL.play(*TWO_TURNS_SCRIPT)
other = {"configurable": {"thread_id": "2"}}
results = [remembering.invoke({"messages": [("user", text)]}, other) for text in ("Hi", PROMPT)]
expect("turns", results[-1], [POLICY, FIND], turns=TWO_TURNS)
expect_joined("joined", results)

MODEL.play([FIND], [FIND], [FIND])
limited = create_agent(llm, TOOLS, middleware=[ModelCallLimitMiddleware(run_limit=2)])
expect("call limit", limited.invoke(INPUT), [FIND, FIND], None, error=True, tokens=None)

MODEL.play([FIND], [("Receipt", RECEIPT)])
structured = create_agent(llm, TOOLS, response_format=ToolStrategy(Receipt))
expect_all("structured", structured.invoke(INPUT, config()), [FIND], RECEIPT_JSON)

MODEL.play([FIND], "A-17", [REFUND], ANSWER)
team = StateGraph(MessagesState).add_sequence([("finder", agent), ("clerk", agent)])
team = team.add_edge(START, "finder").compile()
expect_all("two agents", team.invoke(INPUT, config()), [FIND, REFUND])
MODEL.play([FIND], "A-17", [REFUND], ANSWER)
expect("two agents' updates", team.stream(INPUT), [FIND, REFUND])

MODEL.play([REFUND])
approval = HumanInTheLoopMiddleware({"refund": True})
careful = create_agent(llm, TOOLS, middleware=[approval], checkpointer=InMemorySaver())
result = careful.invoke(INPUT, config(configurable=thread))
expect_all("approval", result, [REFUND], None, unanswered=[0])

MODEL.play([FIND], [FIND], [FIND])
raised(agent.invoke, INPUT, config(recursion_limit=4))
expect_spans("step limit", [FIND, FIND], None, error=True)
MODEL.play([FIND], 400)
raised(agent.invoke, INPUT, config())
expect_spans("crash", [FIND], None, error=True)
finish(
    "langgraph", "langchain", "langfuse", "mlflow-skinny", "openinference-instrumentation-langchain"
)
