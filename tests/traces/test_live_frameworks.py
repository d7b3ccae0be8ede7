"""The real frameworks' live results. Set EVALSMITH_TEST_FRAMEWORKS=1 to install and run them.

Each gets an environment of its own, and a script in `live` drives it with a scripted model.
"""

import os
import subprocess
from pathlib import Path

import pytest
from support import BIN, PROJECT

pytestmark = pytest.mark.skipif(
    not os.environ.get("EVALSMITH_TEST_FRAMEWORKS"), reason="EVALSMITH_TEST_FRAMEWORKS is not set"
)

PACKAGES = {
    "pydantic_ai": "pydantic-ai-slim[openai] opentelemetry-sdk",
    "openai_agents": "openai-agents openinference-instrumentation-openai-agents",
    "langgraph": "langgraph langchain langchain-openai langfuse mlflow-skinny "
    "sqlalchemy alembic numpy openinference-instrumentation-langchain",
    "adk": "google-adk",
    "claude": "claude-agent-sdk anthropic",
    "strands": "strands-agents[openai]",
    "llamaindex": "llama-index-llms-openai openinference-instrumentation-llama-index",
    "autogen": "autogen-agentchat autogen-ext[openai] opentelemetry-sdk",
    "smolagents": "smolagents[openai] openinference-instrumentation-smolagents",
}


@pytest.mark.parametrize("framework", PACKAGES)
def test_live_results_are_read(framework, tmp_path):
    python = tmp_path / "env" / BIN.name / "python"
    install = [BIN / "uv", "pip", "install", "--quiet", "--python", python]
    subprocess.run(
        [BIN / "uv", "venv", "--quiet", "--python", BIN / "python", tmp_path / "env"], check=True
    )
    subprocess.run([*install, "--editable", PROJECT], check=True)
    subprocess.run([*install, "--upgrade", *PACKAGES[framework].split()], check=True)
    done = subprocess.run(
        [python, Path(__file__).parent / "live" / f"run_{framework}.py"],
        cwd=tmp_path,
        # None of the developer's own keys or settings reach the framework.
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        check=False,
    )
    print(done.stdout)
    assert done.returncode == 0, done.stderr[-5000:]
