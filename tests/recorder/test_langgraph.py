"""Recordings of a real LangGraph agent. Set EVALSMITH_TEST_FRAMEWORKS=1 to install and run it."""

import os
import subprocess

import pytest
from provider import Provider
from recorder.projects import command, commit, edit, git, start_branch
from support import BIN, write

from evalsmith import run_suite

pytestmark = pytest.mark.skipif(
    not os.environ.get("EVALSMITH_TEST_FRAMEWORKS"), reason="EVALSMITH_TEST_FRAMEWORKS is not set"
)

AGENT = '''
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

def find_order(order: str) -> dict:
    """Look up an order."""
    return {"order": order, "status": "shipped"}

agent = create_agent(
    ChatOpenAI(model="gpt-4o"),
    [find_order],
    system_prompt="Answer from the shop's records. " * 100,
    checkpointer=InMemorySaver(),
)

def run(text, session):
    return agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": session}})
'''


def model(request):
    """It looks up the latest order, and then lists all that it has been asked about."""
    if len(request.results) < len(request.user):
        return [("find_order", {"order": request.user[-1]})]
    return f"Shipped: {', '.join(request.user)}"


def turn(orders):
    checks = [{"type": "exact", "value": f"Shipped: {', '.join(orders)}"}]
    expected = [{"tool": "find_order", "args": {"order": orders[-1]}}]
    return {"input": orders[-1], "expected": expected, "checks": checks}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder, uv = tmp_path_factory.mktemp("langgraph"), [BIN / "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", BIN / "python", folder], check=True)
    packages = ["langchain", "langchain-openai"]
    subprocess.run([*uv, "pip", "install", "--python", folder, *packages], check=True)
    return str(folder)


def record(folder, python, cases):
    """Returns the number of requests that the model got."""
    if not (folder / "agent.py").exists():
        write(folder / "agent.py", AGENT)
    write(folder / "cases.json", cases)
    options = {"python": "agent:run", "interpreter": python, "trials": 5, "concurrency": 2}
    section = {"cases": "cases.json", "traces": "recorded", "record": options}
    write(folder / "evalsmith.yaml", {"agent": section})
    with Provider(model) as provider:
        done = command(folder, "record", env=provider.environment | {"LANGSMITH_TRACING": "false"})
    assert done.returncode == 0, done.stderr
    return len(provider.requests)


def test_a_conversation_is_kept_by_the_checkpointer_for_one_trial(tmp_path, python):
    orders = ["A-1", "A-2", "A-3"]
    cases = [{"id": "three", "turns": [turn(orders[: n + 1]) for n in range(3)], "maxCalls": 3}]

    assert record(tmp_path, python, cases) == 5 * 3 * 2

    result = run_suite(tmp_path / "evalsmith.yaml").suite.agent_cases
    assert (result.passed, result.per_case[0].passes) == (True, 5)


def test_a_comment_leaves_the_answers_as_they_were(tmp_path, python):
    cases = [{"id": f"order-{n}"} | turn([f"A-{n}"]) for n in range(32)]
    record(tmp_path, python, cases)
    start_branch(tmp_path)
    edit(tmp_path / "agent.py", "def run", "# A comment.\ndef run")

    assert record(tmp_path, python, cases) == 32 * 5 * 2

    commit(tmp_path)
    diff = git(tmp_path, "diff", "-U0", "main", "--", "recorded/*.json")
    changed = [line[1:].split()[0] for line in diff.splitlines() if line[:2] in ("+ ", "- ")]
    # Only a duration that moved far may have been rewritten.
    assert set(changed) <= {'"seconds":', '"recorded":'}
    assert run_suite(tmp_path / "evalsmith.yaml", against="main").passed
