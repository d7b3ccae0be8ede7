"""Time whole processes. Kept light: a child's peak memory is never less than its parent's."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
BIN = Path(sys.executable).parent
EVALSMITH = BIN / "evalsmith"


class Timing(NamedTuple):
    seconds: float
    mebibytes: float
    output: str


def input_names(table="INPUTS"):
    code = f"import inputs; print(*inputs.{table})"
    return subprocess.check_output([sys.executable, "-c", code], cwd=HERE, text=True).split()


@cache
def compile_sources():
    """pip does this for the peers; an editable install may not have."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", HERE.parent / "src"], check=True)


def prepared(name, scale=1):
    """The folder of one of the inputs, written on first use."""
    compile_sources()
    folder = WORK / "inputs" / f"{name}-{scale:g}"
    if not (folder / "evalsmith.yaml").exists():
        command = [sys.executable, "-m", "inputs", name, str(scale), folder]
        subprocess.run(command, cwd=HERE, check=True)
    return folder


def run(command, cwd, env=None, verdicts=(0, 1, 100)):
    """`verdicts` are the exit codes that mean the work was done; 100 is promptfoo's FAIL."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        process = subprocess.Popen(command, cwd=cwd, env=os.environ | (env or {}), **streams)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(max(0, output.tell() - (1 << 20))), errors.seek(0)
        printed = output.read().decode(errors="replace")
        if process.returncode not in verdicts or not printed:
            sys.exit(f"{command} failed:\n{errors.read().decode()}")
    return Timing(
        seconds, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)), printed
    )


def side_by_side(rounds, *contenders):
    """Each contender's median, from rounds in which they take turns."""
    timings = zip(*([contender() for contender in contenders] for _ in range(rounds)), strict=True)
    return [
        Timing(
            statistics.median(t.seconds for t in each),
            max(t.mebibytes for t in each),
            each[0].output,
        )
        for each in timings
    ]


def headline(report):
    """The few numbers of a JSON report by which answers are compared."""
    numbers = {}
    if section := report.get("retrieval"):
        numbers |= section["metrics"]
    if section := report.get("comparison"):
        numbers |= {config["name"]: config["interval"]["mean"] for config in section["configs"]}
    if section := report.get("agentCases"):
        numbers["traces passed"] = section["passRate"]
    if section := report.get("regression"):
        numbers["cases passed"] = section["candidatePassRate"]
    if section := report.get("answers"):
        numbers["answers passed"] = section["candidatePassRate"]
    return numbers


def our_answer(folder):
    """Read in a child, so that a large report does not raise this process's peak."""
    code = "import json, sys, measure; print(json.dumps(measure.headline(json.load(sys.stdin))))"
    with subprocess.Popen(
        [EVALSMITH, "run", "-f", "json"], cwd=folder, stdout=subprocess.PIPE
    ) as ours:
        return json.loads(
            subprocess.check_output([sys.executable, "-c", code], cwd=HERE, stdin=ours.stdout)
        )


def check_equal(ours, theirs, what):
    if ours.keys() != theirs.keys() or any(abs(ours[k] - theirs[k]) > 1e-4 for k in ours):
        sys.exit(f"{what}: the answers differ.\n{ours}\n{theirs}")


def print_row(*cells, header=False):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + " --- |" * len(cells))
