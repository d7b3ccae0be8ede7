"""Time `evalsmith run` on 10,000 graded cases, beside 10,000 with a plain check.

python benchmarks/grading.py
"""

import json
import resource
import subprocess
import tempfile
from pathlib import Path

from measure import EVALSMITH, compile_sources

from evalsmith.store.grades import Grader, Question, StoredGrade, write_grades

CASES, IN_A_FILE = 10_000, 100
CRITERION = "It apologises for the delay."
CHECKS = {
    "plain": {"type": "contains", "value": "sorry"},
    "rubric": {"type": "rubric", "value": CRITERION},
    "python": {"type": "python", "function": "graders:apologises"},
}


def build(folder: Path, kind: str) -> None:
    asked = {n: f"Where is order {n}?" for n in range(CASES)}
    answers = {n: f"I am sorry that order {n} is late. It left the depot. " * 4 for n in asked}
    files = {
        "evalsmith.yaml": {"prompts": {"golden": "cases.json", "candidate": "outputs.json"}},
        "cases.json": [{"id": n, "input": asked[n], "checks": [CHECKS[kind]]} for n in asked],
        "outputs.json": answers,
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    if kind == "python":
        (folder / "graders.py").write_text("def apologises(answer): return 'sorry' in answer\n")
        subprocess.run([EVALSMITH, "record"], cwd=folder, check=True, capture_output=True)
    # A judge's grades, as `record` would store them.
    for start in range(0, CASES, IN_A_FILE) if kind == "rubric" else ():
        data = (
            {"question": asked[n], "criterion": CRITERION, "answer": answers[n]}
            for n in range(start, start + IN_A_FILE)
        )
        grades = [StoredGrade.of(Question(kind, each), True, "It says sorry.") for each in data]
        write_grades(folder / "evalsmith.grades", Grader(kind, model="judge"), grades)


def cpu_seconds(folder: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([EVALSMITH, "run"], cwd=folder, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    compile_sources()
    best = {}
    for kind in CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder), kind)
            best[kind] = min(cpu_seconds(Path(folder)) for _ in range(5))
        print(f"{kind}: {best[kind]:.2f} s of CPU, {best[kind] / best['plain']:.2f} times plain")
