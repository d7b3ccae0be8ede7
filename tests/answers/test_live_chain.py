"""A real LangChain chain with real embeddings. Set EVALSMITH_TEST_FRAMEWORKS=1 to run it.

It installs LangChain and downloads MiniLM. The chat model is a script on loopback.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from provider import Provider
from recorder.projects import command, edit, git, start_branch
from support import BIN

PACKAGES = "langchain-classic langchain-openai onnxruntime tokenizers<1 huggingface_hub"
NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "LANGSMITH_TRACING": "false"}


def reply(request):
    instruction, _, context = request.system.partition("\n\n")
    if "phone" in request.user[-1]:
        return "I don't know."
    return f"{context.split('|')[0]} [1]" if "Quote" in instruction else "Ask support. [1]"


@pytest.mark.skipif(not os.environ.get("EVALSMITH_TEST_FRAMEWORKS"), reason="opt-in")
def test_each_fault_is_put_down_to_its_half(tmp_path):
    project, environment = tmp_path / "project", tmp_path / "environment"
    python = environment / BIN.name / "python"
    subprocess.run([BIN / "uv", "venv", "-q", "--python", BIN / "python", environment], check=True)
    subprocess.run([BIN / "uv", "pip", "install", "-qp", python, *PACKAGES.split()], check=True)
    command(tmp_path, "init", "--kind", "rag", project)
    shutil.copy(Path(__file__).with_name("chain.py"), project / "search.py")

    def gate(*options):
        with Provider(reply) as provider:
            variables = provider.environment | NO_TELEMETRY
            recorded = command(project, "record", "--python", python, env=variables)
        assert recorded.returncode == 0, recorded.stderr
        result = json.loads(command(project, "run", "--format", "json", *options).stdout)
        rows = result["answers"]["perCase"]
        return result["passed"], {row["cause"] for row in rows if "cause" in row}

    assert gate() == (True, set())
    start_branch(project)
    edit(project / "search.py", "CHUNK_SIZE = 130", "CHUNK_SIZE = 15")
    assert gate("--against", "main") == (False, {"retrieval"})
    git(project, "checkout", "search.py")
    edit(project / "search.py", "Quote the first passage", "Be brief")
    assert gate("--against", "main") == (False, {"generation"})
