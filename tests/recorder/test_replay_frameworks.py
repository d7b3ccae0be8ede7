"""Replay under the real frameworks and clients. Set EVALSMITH_TEST_FRAMEWORKS=1 to install them.

With EVALSMITH_TEST_GGUF naming a model's file, and llama.cpp's `llama-server` on PATH, one test
uses a real model.
"""

import os
import socket
import subprocess
from functools import cache
from types import SimpleNamespace
from urllib.request import urlopen

import pytest
from provider import KEY, TOKENS_IN, TOKENS_OUT, Provider
from recorder.projects import edit, eventually
from recorder.shop import SYSTEM, Shop, calls_in, model
from support import BIN, write

needs_frameworks = pytest.mark.skipif(
    not os.environ.get("EVALSMITH_TEST_FRAMEWORKS"), reason="EVALSMITH_TEST_FRAMEWORKS is not set"
)
PACKAGES = {
    "pydantic_ai": "pydantic-ai-slim[openai,anthropic,google]",
    "langchain": "langchain langchain-openai langchain-anthropic",
    "openai_agents": "openai-agents",
    "adk": "google-adk",
    "strands": "strands-agents[openai]",
}
TOKENS = TOKENS_IN + TOKENS_OUT


@pytest.fixture(scope="module")
def python_with(tmp_path_factory):
    @cache
    def install(framework):
        folder = tmp_path_factory.mktemp(framework)
        python, uv = folder / "bin/python", [BIN / "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", BIN / "python", folder], check=True)
        packages = PACKAGES[framework].split()
        subprocess.run([*uv, "pip", "install", "--python", python, *packages], check=True)
        return str(python)

    return install


@pytest.fixture
def provider():
    with Provider(model) as server:
        yield server


def assert_pays_for_changes_only(shop):
    assert shop.record() == 12
    assert shop.run()["passed"]
    assert {(row["modelCalls"], row["tokens"]) for row in shop.rows()} == {(2, 2 * TOKENS)}
    assert all(row["cost"] > 0 for row in shop.rows())
    edit(shop.folder / "tools.py", "# The two tools", "# These two tools")
    assert shop.record("--offline", has_key=False) == 0
    edit(shop.folder / "tools.py", "3 days", "4 days")
    assert shop.record() == 4
    edit(shop.folder / "tools.py", "small shop", "large shop")
    assert shop.record() == 12
    assert "Warning" not in shop.said
    for private in (KEY, SYSTEM[:20]):
        assert private not in "".join(shop.recorded().values())


@needs_frameworks
@pytest.mark.parametrize(
    ("framework", "name", "stream"),
    [
        ("pydantic_ai", "openai-chat:gpt-4o", True),
        ("pydantic_ai", "openai-responses:gpt-4o", False),
        ("pydantic_ai", "anthropic:claude-haiku-4-5", True),
        ("pydantic_ai", "google:gemini-2.5-flash", False),
        ("langchain", "openai:gpt-4o", False),
        ("langchain", "anthropic:claude-haiku-4-5", True),
        ("openai_agents", "gpt-4o", False),
        ("openai_agents", "gpt-4o", True),
        ("adk", "gemini-2.5-flash", False),
        ("adk", "gemini-2.5-flash", True),
    ],
)
def test_a_framework_pays_for_changes_only(
    framework, name, stream, python_with, provider, tmp_path
):
    options = {"interpreter": python_with(framework), "args": [name, stream], "concurrency": 1}
    assert_pays_for_changes_only(
        Shop(tmp_path / "shop", provider, f"with_{framework}.py", **options)
    )


@needs_frameworks
def test_a_node_command_pays_for_changes_only(provider, tmp_path):
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path, "openai"], check=True)
    shop = Shop(tmp_path / "shop", provider, "with_node.mjs", command=["node", "agent.mjs"])
    assert_pays_for_changes_only(shop)


# In each, the framework's own result lacks the call to find_order, or has another case's too.
LOSSY = {
    "langchain": """
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
def run(task):
    when = {"trigger": ("messages", 5), "keep": ("messages", 2)}
    summary = SummarizationMiddleware("openai:gpt-4o-mini", **when)
    agent = create_agent("openai:gpt-4o", TOOLS, middleware=[summary])
    return agent.invoke({"messages": [{"role": "user", "content": task}]})
""",
    "pydantic_ai": """
from pydantic_ai import Agent
from pydantic_ai.capabilities import ProcessHistory
def trim(messages):
    return messages if len(messages) < 5 else [messages[0], *messages[-2:]]
def run(task):
    agent = Agent("openai-chat:gpt-4o", tools=TOOLS, capabilities=[ProcessHistory(trim)])
    return agent.run_sync(task)
""",
    "openai_agents": """
from agents import Agent, Runner, function_tool, handoff, set_tracing_disabled
from agents.extensions.handoff_filters import remove_all_tools
set_tracing_disabled(True)
def run(task):
    listed = list(map(function_tool, TOOLS))
    desk = handoff(Agent("desk", model="gpt-4o", tools=listed), input_filter=remove_all_tools)
    return Runner.run_sync(Agent("front", model="gpt-4o", tools=listed, handoffs=[desk]), task)
""",
    "strands": """
from strands import Agent, tool
from strands.models.openai import OpenAIModel
agent = Agent(OpenAIModel(model_id="gpt-4o"), tools=list(map(tool, TOOLS)), callback_handler=None)
def run(task):
    return agent(task)
""",
}


@needs_frameworks
@pytest.mark.parametrize("framework", LOSSY)
def test_calls_and_tokens_are_right_where_a_result_is_not(framework, python_with, tmp_path):
    first = [("find_order", {"order": "A-17"})]
    first += [("transfer_to_desk", {})] if framework == "openai_agents" else []
    turns = iter([first, [("opening_hours", {"day": "Monday"})], "Done"] * 2)
    cases = [{"id": name, "input": name, "expected": [], "order": "lax"} for name in "ab"]
    with Provider(lambda r: "A summary" if "mini" in r.model else next(turns)) as provider:
        options = {"interpreter": python_with(framework), "trials": 1, "concurrency": 1}
        shop = Shop(tmp_path / "shop", provider, cases=cases, **options)
        head = "import tools\nTOOLS = [tools.find_order, tools.opening_hours]\n"
        write(shop.folder / "agent.py", head + LOSSY[framework])
        each = shop.record() / 2
        edit(shop.folder / "tools.py", "# The two tools", "# These two tools")
        assert shop.record("--offline", has_key=False) == 0
        assert each == (4 if framework == "langchain" else 3)
        for row in shop.rows():
            assert [call["tool"] for call in calls_in(row)] == [*dict(first), "opening_hours"]
            assert (row["modelCalls"], row["tokens"]) == (each, each * TOKENS)
        shop.configure({"forbiddenTools": ["refund"]})
        assert shop.run()["passed"]
        shop.configure({"forbiddenTools": ["find_order"]})
        assert not shop.run()["passed"]


@pytest.mark.skipif(not os.environ.get("EVALSMITH_TEST_GGUF"), reason="no real model is named")
def test_a_real_model_is_replayed_once_it_is_gone(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    names = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    addresses = dict.fromkeys(names, f"{url}/v1")
    local = SimpleNamespace(addresses=addresses, environment=addresses | {"OPENAI_API_KEY": "x"})
    local.requests = []
    shop = Shop(tmp_path / "shop", local, concurrency=1)
    code = """
def run(task):
    body = {"messages": [{"role": "user", "content": task}], "max_tokens": 16, "temperature": 1.5}
    if "order" in task:
        return json.load(post("/chat/completions", body))
    body |= {"stream": True, "stream_options": {"include_usage": True}}
    return [json.loads(line[6:]) for line in post("/chat/completions", body) if b"{" in line]
"""
    write(shop.folder / "agent.py", (shop.folder / "agent.py").read_text() + code)

    def is_ready():
        try:
            with urlopen(f"{url}/health"):
                return True
        except OSError:
            return False

    options = f"--host 127.0.0.1 --port {port} -c 512 -t 1 -np 1 --log-disable".split()
    with subprocess.Popen(["llama-server", "-m", os.environ["EVALSMITH_TEST_GGUF"], *options]) as s:
        try:
            eventually(is_ready)
            shop.record()
        finally:
            s.terminate()
    assert "paid for 6" in shop.said
    rows = shop.rows()
    assert all(row["tokens"] > 16 for row in rows)
    assert len({row["answer"] for row in rows}) > 3, "each trial is a sample of its own"
    edit(shop.folder / "tools.py", "# The two tools", "# These two tools")
    shop.record("--offline", has_key=False)
    assert "Replayed 6 model calls" in shop.said
    assert [row["answer"] for row in shop.rows()] == [row["answer"] for row in rows]
