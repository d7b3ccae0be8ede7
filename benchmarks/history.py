"""Time `evalsmith history` on 50 commits of 200 cases with five trials, beside one `run`.

python benchmarks/history.py [FOLDER]
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

COMMITS, CASES, TRIALS = 50, 200, 5
COMMAND = Path(sysconfig.get_path("scripts"), "evalsmith")
GIT = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
AGENT = """
def run(task):
    order = "wrong" if int(task) < BROKEN else task
    calls = [{"tool": "find", "args": {"id": task}}, {"tool": "refund", "args": {"id": order}}]
    return {"trace": calls, "output": f"Refunded order {order}."}
"""


def build(folder: Path) -> None:
    """Each commit breaks one more case, and is recorded."""
    cases = (
        f"- id: c{n}\n  input: '{n}'\n  checks: [{{type: contains, value: Refunded}}]\n"
        f"  expected: [{{tool: find}}, {{tool: refund, args: {{id: '{n}'}}}}]\n"
        for n in range(CASES)
    )
    (folder / "cases.yaml").write_text("".join(cases))
    record = {"python": "agent:run", "sources": ["agent.py"], "trials": TRIALS}
    suite = {"agent": {"cases": "cases.yaml", "traces": "traces", "record": record}}
    (folder / "evalsmith.yaml").write_text(json.dumps(suite))
    (folder / ".gitignore").write_text("__pycache__\n")
    subprocess.run([*GIT, "init", "-q"], cwd=folder, check=True)
    for broken in range(COMMITS):
        (folder / "agent.py").write_text(f"BROKEN = {broken}\n{AGENT}")
        for command in ([COMMAND, "record"], [*GIT, "add", "-A"], [*GIT, "commit", "-m", "Change"]):
            subprocess.run(command, cwd=folder, check=True, capture_output=True)


def seconds(folder: Path, *arguments: str) -> float:
    """The best of five."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        done = subprocess.run([COMMAND, *arguments], cwd=folder, capture_output=True, check=False)
        times.append(time.perf_counter() - started)
        assert done.returncode < 2, done.stderr
    return min(times)


def main(folder: Path) -> None:
    if not (folder / ".git").exists():
        build(folder)
    run, history = seconds(folder, "run"), seconds(folder, "history", "--last", str(COMMITS))
    print(f"run {run:.2f} s, history {history:.2f} s: {history / run:.1f} times as long")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
