"""Time `evalsmith record` against the ideal, the hashing of sources, and `against`.

python benchmarks/recording.py [concurrency] [sources] [against] [folders]
"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

from measure import EVALSMITH, compile_sources, print_row, run, side_by_side

CALLS, CALL_SECONDS, CONCURRENCY = 1000, 0.05, 32
ROUNDS = 5
TARGETS = {
    "plain": f"import time\ndef answer(text):\n    time.sleep({CALL_SECONDS})\n    return text\n",
    "awaited": "import asyncio\nasync def answer(text):\n"
    f"    await asyncio.sleep({CALL_SECONDS})\n    return text\n",
    "instant": "def answer(text):\n    return text\n",
}


def write_suite(folder, cases, record, name="outputs.jsonl"):
    folder.mkdir(parents=True, exist_ok=True)
    check = [{"type": "contains", "value": "question"}]
    rows = ({"id": f"c{n}", "input": f"question {n}", "checks": check} for n in range(cases))
    (folder / "golden.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    prompts = {"golden": "golden.jsonl", "candidate": name, "record": record}
    (folder / "evalsmith.yaml").write_text(json.dumps({"prompts": prompts}))
    for name, code in TARGETS.items():
        (folder / f"{name}.py").write_text(code)
    return folder


def evalsmith(folder, *arguments):
    return partial(run, [EVALSMITH, *arguments], folder, verdicts=(0,))


def commit(folder):
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
    for command in (("init", "-qb", "main"), ("add", "-A"), (*identity, "commit", "-qm", "record")):
        subprocess.run(["git", "-c", "gc.auto=0", *command], cwd=folder, check=True)


def start_server():
    """The least that HTTP/1.1 needs, so that the cores go to the recorder."""

    async def answer(reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(CALL_SECONDS)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nquestion")
        except asyncio.IncompleteReadError:
            writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"


def concurrency(work):
    """Start-up is the time that the same command takes for one call, less that call."""
    ideal = CALLS * CALL_SECONDS / CONCURRENCY
    targets = {
        "A plain function": {"python": "plain:answer"},
        "An async function": {"python": "awaited:answer"},
        "HTTP": {"http": {"url": start_server()}},
    }
    print_row("Target", "Whole command", "Start-up", f"The rest, over {ideal:.2f} s", header=True)
    for name, target in targets.items():
        record = target | {"concurrency": CONCURRENCY}
        suites = [write_suite(work / f"{name} {n}", n, record) for n in (CALLS, 1)]
        whole, one = side_by_side(ROUNDS, *(evalsmith(f, "record", "--afresh") for f in suites))
        start = one.seconds - CALL_SECONDS
        ratio = (whole.seconds - start) / ideal
        print_row(name, f"{whole.seconds:.2f} s", f"{start:.2f} s", f"{ratio:.2f}x")


def sources(work):
    print_row("Source files", "`run`", "With one source", "`git hash-object`", header=True)
    for files in (5000, 50_000):
        record = {"python": "instant:answer", "sources": ["instant.py", "docs"]}
        folder, draw = write_suite(work / f"sources {files}", 10, record), random.Random(1)
        names = [f"docs/{n % 100}/{n % 7}/page {n}.md" for n in range(files)]
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(draw.randbytes(draw.randrange(4000)).hex("\n", 40))
        bare = write_suite(work / f"bare {files}", 10, {"python": "instant:answer"})
        for each in (folder, bare):
            evalsmith(each, "record")()
        commit(folder)
        peer = partial(run, ["sh", "-c", "git ls-files | git hash-object --stdin-paths"], folder)
        timings = side_by_side(ROUNDS, evalsmith(folder, "run"), evalsmith(bare, "run"), peer)
        print_row(f"{files:,}", *(f"{timing.seconds:.2f} s" for timing in timings))


def against(work):
    """The branch changes the system and its answers. A plain suite names main's file itself."""
    print_row("Cases", "`run --against`", "`run`", "A plain suite with a baseline", header=True)
    for cases in (10, 5000, 50_000):
        record = {"python": "instant:answer", "sources": ["instant.py"]}
        folder = write_suite(work / f"against {cases}", cases, record)
        evalsmith(folder, "record")()
        (folder / "main.jsonl").write_bytes((folder / "outputs.jsonl").read_bytes())
        commit(folder)
        (folder / "instant.py").write_text(TARGETS["instant"].replace("n text", "n text + '.'"))
        evalsmith(folder, "record")()
        plain = {"golden": "golden.jsonl", "candidate": "outputs.jsonl", "baseline": "main.jsonl"}
        (folder / "plain.yaml").write_text(json.dumps({"prompts": plain}))
        commands = (("run", "--against", "main"), ("run",), ("run", "plain.yaml"))
        timings = side_by_side(ROUNDS, *(evalsmith(folder, *command) for command in commands))
        print_row(f"{cases:,}", *(f"{timing.seconds:.2f} s" for timing in timings))


def folders(work):
    """The branch changes every answer."""
    print_row("10,000 cases", "`run`", "`run --against`", header=True)
    for kind, name in (("One file", "outputs.jsonl"), ("A folder", "outputs")):
        folder = write_suite(work / name, 10_000, {"python": "instant:answer"}, name)
        evalsmith(folder, "record")()
        commit(folder)
        (folder / "instant.py").write_text(TARGETS["instant"].replace("n text", "n text + '.'"))
        evalsmith(folder, "record")()
        commands = (("run",), ("run", "--against", "main"))
        timings = side_by_side(ROUNDS, *(evalsmith(folder, *command) for command in commands))
        print_row(kind, *(f"{timing.seconds:.2f} s" for timing in timings))


if __name__ == "__main__":
    compile_sources()
    for benchmark in (concurrency, sources, against, folders):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
            print()
