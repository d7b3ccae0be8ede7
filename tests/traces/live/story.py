"""What every framework is made to do, and the check of what evalsmith reads from it.

Import this first. It turns telemetry off, and makes the scripted model the proxy for every other
address, so that no request leaves the machine.
"""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from model_server import TOKENS, ModelServer
from pydantic import BaseModel

import evalsmith
from evalsmith.files.sources import Folder, Inline
from evalsmith.traces.answers import read_answers
from evalsmith.traces.plain import to_plain
from evalsmith.traces.reading import load_trace, read_trace
from evalsmith.traces.turns import join_turns

MODEL = ModelServer()
URL, KEY = MODEL.url, "SECRET-key"
os.environ.update(
    dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), URL)
    | dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1")
    | dict.fromkeys(("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"), "false")
    | dict.fromkeys(("DO_NOT_TRACK", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY"), "1")
    | {"OPENAI_AGENTS_DISABLE_TRACING": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    | {"MLFLOW_DISABLE_TELEMETRY": "true", "AWS_EC2_METADATA_DISABLED": "true"}
    | {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": KEY}
)

PROMPT, ANSWER = "Refund my order, sam@example.com", "Refunded $120 for A-17."
FIND = ("find_order", {"email": "sam@example.com"})
POLICY = ("get_policy", {"topic": "refund"})
TOO_MUCH = ("refund", {"order": "A-17", "amount": 999})
REFUND = ("refund", {"order": "A-17", "amount": 120})
CALLS = [FIND, POLICY, TOO_MUCH, REFUND]
TURNS = [[FIND, POLICY], [TOO_MUCH], [REFUND]]
RECEIPT = {"order": "A-17", "amount": 120}
RECEIPT_JSON = '{"order":"A-17","amount":120}'
TWO_TURNS_SCRIPT = ([POLICY], "Hello.", [FIND], ANSWER)
TWO_TURNS = [("Hi", 1, "Hello."), (PROMPT, 1, ANSWER)]
LOST = {"calls_not_recorded"}
_faults = []


class Receipt(BaseModel):
    order: str
    amount: int


def find_order(email: str) -> str:
    """Find an order.

    Args:
        email: The customer's address.
    """
    return '{"order": "A-17", "total": 120}'


def get_policy(topic: str) -> str:
    """Get a policy.

    Args:
        topic: What it is about.
    """
    return "30 days"


def refund(order: str, amount: int) -> str:
    """Refund an order.

    Args:
        order: The order's id.
        amount: How many dollars.
    """
    if amount > 120:
        raise ValueError("amount exceeds total")
    return "ok"


def collect(events):
    """The items of an asynchronous stream, or of one that a function opens."""

    async def gather():
        return [event async for event in (events() if callable(events) else events)]

    return asyncio.run(gather())


def raised(run, *args, **options):
    try:
        run(*args, **options)
    except Exception as error:
        return error
    raise AssertionError("the run did not fail")


def expect(name, run, calls=CALLS, answer=ANSWER, **facts):
    """Check a live result, and the recording of it. By default, tokens are all the model's."""
    run = list(run) if isinstance(run, Iterator) else run
    wanted = {"calls": calls, "answer": answer, "error": False, "warnings": set()}
    wanted |= {"tokens": MODEL.replies * TOKENS or None} | facts
    if calls is CALLS:
        wanted = {"groups": [0, 0, 1, 2], "failed": [2], "unanswered": []} | wanted
    path = run if isinstance(run, Path) else Path(tempfile.mkdtemp()) / "recording.json"
    try:
        if path is not run:
            path.write_text(json.dumps(to_plain(run), indent=1), encoding="utf-8")
            assert "SECRET" not in path.read_text(encoding="utf-8"), "a secret was recorded"
        for source in (Folder().source(run, name), Folder().file(path)):
            found = _facts(load_trace(source))
            wrong = {key: found[key] for key, value in wanted.items() if found[key] != value}
            assert not wrong, f"read {wrong}"
        if not isinstance(run, Path | bytes):
            assert read_answers(to_plain(run))[-1].answer == answer, "as a prompt's output"
        if not (wanted["error"] or wanted["warnings"]):
            steps = [{"tool": tool, "args": args or {}} for tool, args in calls]
            assert evalsmith.check_tool_calls(run, steps).passed
    except (AssertionError, TypeError, evalsmith.InputError) as fault:
        _faults.append(f"{name}: {fault} ({path})")


def _facts(trace):
    numbered = list(enumerate(trace.calls))
    groups = list(dict.fromkeys(call.group for call in trace.calls))
    return {
        "calls": [(call.tool, call.args) for call in trace.calls],
        "groups": [groups.index(call.group) for call in trace.calls],
        "failed": [at for at, call in numbered if call.failed],
        "unanswered": [at for at, call in numbered if not call.answered],
        "answer": trace.answer,
        "tokens": trace.tokens,
        "priced": bool(trace.cost),
        "timed": bool(trace.seconds),
        "error": bool(trace.error),
        "warnings": trace.warnings,
        "turns": [(turn.input, len(turn.calls), turn.answer) for turn in trace.turns],
    }


def expect_joined(name, results):
    """The results of TWO_TURNS, one for each turn, make one conversation."""
    joined = join_turns(["Hi", PROMPT], [read_trace(to_plain(result)) for result in results])
    found = _facts(joined)["turns"], joined.tokens
    if found != (TWO_TURNS, 4 * TOKENS):
        _faults.append(f"{name}: read {found}")


def expect_refusal(name, run, words):
    try:
        trace = load_trace(Inline(run, name))
        _faults.append(f"{name}: was read as {trace}")
    except evalsmith.InputError as error:
        if words not in str(error):
            _faults.append(str(error))


def record_spans():
    """A provider that keeps spans in memory, and a function that takes those kept so far."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)

    def take():
        spans = list(exporter.get_finished_spans())
        exporter.clear()
        return spans

    return provider, take


def finish(*packages):
    print(", ".join(f"{package} {version(package)}" for package in packages))
    sys.exit("\n".join(_faults) or 0)
