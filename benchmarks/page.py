"""Time writing and opening the HTML report of 10,000 queries with passages and 10,000 cases.

Give the path of another `evalsmith` command to time its page too. That one gets runs of ids.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

SIZE, PASSAGES, LOADS = 10_000, 50_000, 9
FIRST_FRAME = """() => new Promise((resolve) => {
    const wait = () => document.querySelector("h1")
        ? requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
        : setTimeout(wait, 2);
    wait();
})"""


def write_suite(folder: Path, *, with_passages: bool) -> None:
    draw = random.Random(1)
    words = [draw.randbytes(3).hex() for _ in range(5000)]

    def text(length: int) -> str:
        return " ".join(draw.choices(words, k=length))

    passages = [text(80) for _ in range(PASSAGES)]
    relevant = {f"q{n}": draw.randrange(PASSAGES) for n in range(SIZE)}

    def run(share_found: float) -> dict[str, list[object]]:
        found = {}
        for query, wanted in relevant.items():
            hits = draw.sample(range(PASSAGES), 10)
            if draw.random() < share_found:
                hits[draw.randrange(5)] = wanted
            found[query] = [
                {"id": f"d{hit}", "text": passages[hit]} if with_passages else f"d{hit}"
                for hit in hits
            ]
        return found

    before = {f"case-{n}": f"{text(55)} refund" for n in range(SIZE)}
    checks = [{"type": "contains", "value": "refund"}]
    files = {
        "qrels": {query: {f"d{wanted}": 1} for query, wanted in relevant.items()},
        "queries": [{"id": q, "text": text(10), "tags": [draw.choice("abcd")]} for q in relevant],
        "run": run(0.7),
        "main": run(0.8),
        "golden": [{"id": case, "input": text(8), "checks": checks} for case in before],
        "before": before,
        "after": before | {case: before[case][:-7] for case in list(before)[::10]},
    }
    suite = {
        "retrieval": {key: f"{key}.json" for key in ("qrels", "queries", "run")}
        | {"baseline": "main.json", "maxDrop": {"ndcg@10": 0.02}},
        "prompts": {"golden": "golden.json", "baseline": "before.json", "candidate": "after.json"},
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "evalsmith.yaml").write_text(json.dumps(suite))


def seconds(folder: Path, *command: str) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 1:
        raise SystemExit(done.stderr)
    return time.perf_counter() - started


def main(work: Path) -> None:
    commands = [str(Path(sys.executable).with_name("evalsmith")), *sys.argv[1:]]
    pages, writing = [], []
    for at, command in enumerate(commands):
        (folder := work / str(at)).mkdir()
        write_suite(folder, with_passages=at == 0)
        options = ([], ["--report", "page.html"])
        rounds = [[seconds(folder, command, "run", *more) for more in options] for _ in range(3)]
        writing.append([min(column) for column in zip(*rounds, strict=True)])
        pages.append(folder / "page.html")
    loads: list[list[float]] = [[] for _ in pages]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(LOADS):
            for file, times in zip(pages, loads, strict=True):
                page = browser.new_page()
                page.goto(file.as_uri(), wait_until="commit")
                times.append(page.evaluate(FIRST_FRAME) / 1000)
                page.close()
    for command, file, (bare, written), times in zip(commands, pages, writing, loads, strict=True):
        print(
            f"{command}: {bare:.2f} s to run, {written:.2f} s with the page; "
            f"its {file.stat().st_size / 1e6:.1f} MB open in {median(times):.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
