"""The walk from `init` to a caught regression is in shipping/test_action_against.py."""

from recorder.projects import command, git
from ruamel.yaml import YAML
from support import PROJECT


def test_the_workflow_goes_to_the_top_of_the_repository_and_uses_the_actions_inputs(tmp_path):
    git(tmp_path, "init", "-q")
    for folder, kind in (("evals", "rag"), ("my bot/evals", "agent")):
        assert command(tmp_path, "init", folder, "--kind", kind).returncode == 0

    load = YAML(typ="safe").load
    workflows = {path.name: load(path) for path in (tmp_path / ".github/workflows").iterdir()}
    inputs = {name: w["jobs"]["evals"]["steps"][-1]["with"] for name, w in workflows.items()}
    assert {name: given["config"] for name, given in inputs.items()} == {
        "evals.yml": "evals/evalsmith.yaml",
        "evals-my bot.yml": "my bot/evals/evalsmith.yaml",
    }
    assert inputs["evals.yml"].keys() <= load(PROJECT / "action.yml")["inputs"].keys()
    agent = load(tmp_path / "my bot/evals/evalsmith.yaml")["agent"]
    assert (agent["record"]["trials"], agent["failOn"]) == (5, "conclusive")
    assert command(tmp_path / "evals", "labels", "check", "labels.yaml", "docs").returncode == 0


def test_nothing_is_written_over_the_users_own_file(tmp_path):
    (tmp_path / "agent.py").write_text("mine")

    done = command(tmp_path, "init", "--kind", "agent")

    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["agent.py"])
