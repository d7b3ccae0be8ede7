"""evalsmith against its peers: whole processes, taking turns, with equal answers checked.

python benchmarks/against_peers.py [--rounds N] [ROW ...]
"""

import argparse
import json
import re
import subprocess
import sys
from functools import partial

from measure import (
    EVALSMITH,
    HERE,
    WORK,
    check_equal,
    our_answer,
    prepared,
    print_row,
    run,
    side_by_side,
)

PYTHON_PEERS = ("pytrec-eval-terrier==0.5.11", "scipy==1.17.1", "agentevals==0.0.9")
RAGAS = ("ragas==0.4.3", "langchain-community<0.4", "rapidfuzz")
PROMPTFOO = "promptfoo@0.126.0"
OFFLINE = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    # Writing this log slows it, and can make it exit before it prints its summary.
    "PROMPTFOO_DISABLE_DEBUG_LOG": "1",
    "PROMPTFOO_CONFIG_DIR": str(WORK / "promptfoo" / "state"),
    "RAGAS_DO_NOT_TRACK": "true",
    "LANGSMITH_TRACING": "false",
}


def environment(name, packages):
    python = WORK / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def python_peer(script, *arguments):
    return [environment("peers", PYTHON_PEERS), HERE / "peers" / script, *arguments], json.loads


def ragas():
    """It is only the nearest peer: it measures something else, so the answers are not compared."""
    return [environment("ragas", RAGAS), HERE / "peers" / "with_ragas.py"], None


def promptfoo():
    """Needs Linux, and Node 22 or later on PATH."""
    program = WORK / "promptfoo" / "node_modules" / ".bin" / "promptfoo"
    if not program.exists():
        (WORK / "promptfoo").mkdir(parents=True, exist_ok=True)
        (WORK / "promptfoo" / "package.json").write_text("{}")
        subprocess.run(["npm", "install", PROMPTFOO], cwd=WORK / "promptfoo", check=True)
    files = ("--assertions", "assertions.json", "--model-outputs", "outputs.json")
    quiet = ("--no-write", "--no-cache", "--no-table", "--no-progress-bar")

    def answer(output):
        if not (found := re.search(r"([\d,]+) passed.*?([\d,]+) failed", output, re.DOTALL)):
            sys.exit(f"promptfoo printed no summary. It ended with:\n{output[-2000:]}")
        passed, failed = (int(number.replace(",", "")) for number in found.groups())
        return {"cases passed": passed / (passed + failed)}

    # With telemetry off it still reports that telemetry is off, so it gets no network at all.
    no_network = ("unshare", "--map-root-user", "--net")
    return [*no_network, program, "eval", *files, *quiet], answer


pytrec_eval = partial(python_peer, "with_pytrec_eval.py", "qrels.trec")
ROWS = {
    "trec": ("pytrec_eval", partial(pytrec_eval, "run.trec")),
    "shuffled": ("pytrec_eval", partial(pytrec_eval, "run.trec")),
    "scored-json": ("json.load + pytrec_eval", partial(pytrec_eval, "scored.json")),
    "compare": ("pytrec_eval + SciPy", partial(pytrec_eval, *(f"{n}-run.trec" for n in range(3)))),
    **dict.fromkeys(("evidence", "evidence-random"), ("ragas", ragas)),
    "prompts": ("promptfoo", promptfoo),
    "agent": ("agentevals", partial(python_peer, "with_agentevals.py")),
    "example": ("promptfoo, one case", promptfoo),
    **dict.fromkeys(
        ("ties", "long-ids", "dense", "wide"), ("pytrec_eval", partial(pytrec_eval, "run.trec"))
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print_row("Work", "evalsmith", "Peer", "Its time", "Ratio", header=True)
    for row in options.rows:
        name, make = ROWS[row]
        command, answer_in = make()
        folder = prepared("prompts", 0.0001) if row == "example" else prepared(row)
        expected = our_answer(folder)
        ours, theirs = side_by_side(
            options.rounds,
            partial(run, [EVALSMITH, "run", *["--example"] * (row == "example")], folder),
            partial(run, command, folder, OFFLINE),
        )
        if answer_in:
            check_equal(expected, answer_in(theirs.output), row)
        cells = [f"{t.seconds:.2f} s, {t.mebibytes:,.0f} MiB" for t in (ours, theirs)]
        print_row(row, cells[0], name, cells[1], f"{theirs.seconds / ours.seconds:.1f}x")


if __name__ == "__main__":
    main()
