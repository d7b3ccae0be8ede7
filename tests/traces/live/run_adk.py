from story import (
    ANSWER,
    CALLS,
    FIND,
    KEY,
    MODEL,
    PROMPT,
    RECEIPT,
    RECEIPT_JSON,
    REFUND,
    TURNS,
    URL,
    Receipt,
    expect,
    find_order,
    finish,
    get_policy,
    record_spans,
    refund,
)

# isort: split
import asyncio
import os

from google import genai
from google.adk.agents import Agent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types

os.environ.update(GOOGLE_API_KEY=KEY, GOOGLE_GEMINI_BASE_URL=URL)


def checked_refund(order: str, amount: int) -> dict:
    try:
        return {"result": refund(order, amount)}
    except ValueError as error:
        return {"error": str(error)}


checked_refund.__name__ = "refund"
TOOLS = [find_order, get_policy, checked_refund]
_, spans = record_spans()


def agent(name="clerk", tools=TOOLS, **options):
    return Agent(
        name=name, model=Gemini(model="gemini-2.5-flash", base_url=URL), tools=tools, **options
    )


async def run(agent, prompts=(PROMPT,), **options):
    runner, events = InMemoryRunner(agent, app_name="shop"), []
    ids = {"user_id": "sam", "session_id": "1"}
    await runner.session_service.create_session(app_name="shop", state={"token": KEY}, **ids)
    try:
        for prompt in prompts:
            message = types.UserContent(prompt)
            events += [
                e
                async for e in runner.run_async(
                    new_message=message, run_config=RunConfig(**options), **ids
                )
            ]
    except Exception:
        events = None
    return events, await runner.session_service.get_session(app_name="shop", **ids)


def expect_all(name, running, *args, **facts):
    spans()
    events, session = asyncio.run(running)
    expect(f"{name}, events", events, *args, **facts)
    expect(f"{name}, session", session, *args, timed=True, **facts)
    dump = session.model_dump(mode="json", by_alias=True, exclude={"state"})
    expect(f"{name}, dumped session", dump, *args, **facts)


MODEL.play(*TURNS, ANSWER)
expect_all("refund", run(agent()))
# ADK's spans keep arguments and messages only if asked to.
expect("spans", spans(), [(tool, None) for tool, _ in CALLS], None, failed=[2])
MODEL.play(*TURNS, ANSWER)
expect_all("streamed", run(agent(), streaming_mode=StreamingMode.SSE))
MODEL.play("Hello.")
expect_all("no calls", run(agent()), [], "Hello.")
MODEL.play("Hello.", [FIND], ANSWER)
expect_all("two turns", run(agent(), ("Hi", PROMPT)), [FIND])
MODEL.play([FIND], [("set_model_response", RECEIPT)])
expect_all("structured", run(agent(output_schema=Receipt)), [FIND], RECEIPT_JSON)
TRANSFER = ("transfer_to_agent", {"agent_name": "clerk"})
MODEL.play([TRANSFER], [FIND], ANSWER)
expect_all("transfer", run(agent("triage", [], sub_agents=[agent()])), [TRANSFER, FIND])
MODEL.play([REFUND])
expect_all(
    "confirmation",
    run(agent(tools=[FunctionTool(refund, require_confirmation=True)])),
    [REFUND],
    None,
)
MODEL.play([FIND], [FIND], [FIND])
expect("call limit", asyncio.run(run(agent(), max_llm_calls=2))[1], [FIND, FIND], None, error=True)
MODEL.play(400)
expect("crash", asyncio.run(run(agent()))[1], [], None, error=True)

client = genai.Client(api_key=KEY, http_options={"base_url": URL})
request = {"model": "gemini-2.5-flash", "contents": PROMPT}
automatic = request | {"config": {"tools": [find_order, get_policy, refund]}}
MODEL.play(*TURNS, ANSWER)
expect("automatic calls", client.models.generate_content(**automatic), tokens=None)
MODEL.play(*TURNS, ANSWER)
expect("automatic calls, streamed", client.models.generate_content_stream(**automatic))
MODEL.play(ANSWER)
expect("chunks", client.models.generate_content_stream(**request), [])
finish("google-adk", "google-genai")
