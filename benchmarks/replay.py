"""What replay saves, what it costs, and how it sharpens the verdict.

python benchmarks/replay.py [--runs N] [calls] [overhead] [size] [chance]

Everything goes through the installed command, with the tests' scripted provider on loopback.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from calibration import like_tau_bench, share
from measure import HERE, compile_sources, print_row

sys.path.insert(0, str(HERE.parent / "tests"))

from provider import Provider, Raw
from recorder.projects import edit, git, start_branch
from recorder.shop import Shop, case, model
from support import DATA, write


def add_code(shop, code="# a comment\n"):
    write(shop.folder / "agent.py", (shop.folder / "agent.py").read_text() + code)


def back_to_main(shop):
    git(shop.folder, "checkout", "-q", "main", "--", ".")
    git(shop.folder, "clean", "-qfd")


def cases_of(inputs):
    return [{"id": str(n), "input": value, "expected": []} for n, value in enumerate(inputs)]


FOLLOWS_A_CONVERSATION = """
CHANGED = None
def run(given):
    messages = [{"role": "system", "content": tools.SYSTEM}, {"role": "user", "content": given}]
    while (message := ask(messages, tools=TOOLS))["content"] != "The end":
        messages.append(message)
        for call in message["tool_calls"] or ():
            result = "new" if call["function"]["name"] == CHANGED else "old"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return "Done"
"""


def calls(folder, _):
    """The model takes the steps that gpt-4o took in each of tau-bench's airline conversations."""
    runs = json.loads((DATA / "traces/tau-bench/gpt-4o-airline.json").read_bytes())
    steps = [
        [
            [(call["function"]["name"], {}) for call in message.get("tool_calls") or ()] or "I see"
            for message in run["traj"]
            if message["role"] == "assistant"
        ]
        for run in runs
    ]

    def script(request):
        taken = sum(message["role"] == "assistant" for message in request.body["messages"])
        return [*steps[int(request.user[0])][:-1], "The end"][taken]

    tools = {step[0][0] for run in steps for step in run[:-1] if step != "I see"}
    with Provider(script) as provider:
        shop = Shop(folder, provider, cases=cases_of(map(str, range(len(steps)))), trials=1)
        add_code(shop, FOLLOWS_A_CONVERSATION)
        shop.record()
        start_branch(folder)

        def cost(file, old, new):
            back_to_main(shop)
            edit(folder / file, old, new)
            return shop.record()

        comment = cost("tools.py", "# The two", "# These two")
        by_tool = sorted(cost("agent.py", "CHANGED = None", f"CHANGED = {t!r}") for t in tools)
        prompt = cost("tools.py", "small shop", "large shop")
        shop.configure(replay=False)
        shop.record()
        edit(folder / "tools.py", "# The two", "# These two")
        without = shop.record()
    print_row("Change", "Model calls without replay", "With it", header=True)
    print_row("A comment", without, comment)
    spread = f"{statistics.median(by_tool):g} (from {by_tool[0]} to {by_tool[-1]})"
    print_row(f"One tool's result, median of {len(tools)} tools", without, spread)
    print_row("The system prompt", without, prompt)


TIMES_ITS_CALLS = """
import statistics, time
def run(given):
    messages = [{"role": "user", "content": "word " * 100}] * given["messages"]
    body = {"model": "gpt-4o", "stream": given["stream"], "messages": messages}
    times = []
    for _ in range(100):
        started = time.perf_counter()
        post("/chat/completions", body).read()
        times.append(time.perf_counter() - started)
    return f"{statistics.median(times)} s"
"""


def stream_of(request, tokens=200):
    """Chunks of the size that OpenAI sends, one for each token."""
    head = {"id": f"chatcmpl-{request.random.getrandbits(112):x}", "created": 1_800_000_000}
    head |= {"object": "chat.completion.chunk", "model": "gpt-4o-2024-08-06"}
    head |= {"service_tier": "default", "system_fingerprint": "fp_0123456789"}
    words = [f" {request.random.getrandbits(16):x}" for _ in range(tokens)]
    choices = [{"delta": {"content": word}, "finish_reason": None} for word in words]
    choices += [{"delta": {}, "finish_reason": "stop"}]
    return Raw([f"data: {json.dumps(head | {'choices': [c]})}\n\n" for c in choices])


def overhead(folder, _):
    """The median time of a call as the target sees it, with a provider that answers at once."""
    shapes = {
        "2 kB": {"messages": 4, "stream": False},
        "100 kB": {"messages": 200, "stream": False},
        "2 kB, and a stream of 200 chunks": {"messages": 4, "stream": True},
    }
    columns = []
    with Provider(lambda r: stream_of(r) if r.body["stream"] else "Hello") as provider:
        shop = Shop(folder, provider, cases=cases_of(shapes.values()), trials=1, concurrency=1)
        add_code(shop, TIMES_ITS_CALLS)
        for replay in (False, True, True):
            shop.configure(replay=replay)
            add_code(shop)
            shop.record()
            columns.append([f"{float(row['answer'][:-2]) * 1000:.1f} ms" for row in shop.rows()])
    print_row("Request", "Direct", "Forwarded", "Replayed", header=True)
    for cells in zip(shapes, *columns, strict=True):
        print_row(*cells)


def size(folder, _):
    """1,000 cases of five trials, each with two model calls."""
    cases = [case("find_order", "order", f"A-{n}") for n in range(1000)]
    print_row("Recording", "Model calls paid for", "Time", "Replies on disk", header=True)
    with Provider(model) as provider:
        shop = Shop(folder, provider, cases=cases, trials=5, concurrency=4)
        for name, replay in ("No replay", False), ("The first", True), ("After a comment", True):
            shop.configure(replay=replay)
            add_code(shop)
            started = time.perf_counter()
            paid = shop.record()
            seconds = time.perf_counter() - started
            stored = sum(file.stat().st_size for file in folder.glob("recorded/**/replies/*"))
            print_row(name, f"{paid:,}", f"{seconds:.1f} s", f"{stored / 1e6:.2f} MB")


ASKS_ONCE = """
TOUCHED, CHANGE = [], ""
def run(given):
    model = CHANGE if given in TOUCHED else "gpt-4o"
    return ask([{"role": "user", "content": given}], model=model, tools=TOOLS)["content"]
"""


def noisy_answer(chances, request):
    odds = chances[int(request.user[0])] * (0.3 if request.model == "harmful" else 1)
    return "yes" if request.random.random() < odds else "no"


def chance(folder, runs):
    """50 cases of four trials. A harmful change cuts the chances of ten to 0.3 of theirs.

    One recording of main serves five runs, each of which touches ten cases of its own.
    """
    rng, checks = np.random.default_rng(2027), [{"type": "exact", "value": "yes"}]
    cases = [each | {"checks": checks} for each in cases_of(map(str, range(50)))]
    failures = {"harmful": [], "harmless": []}
    free = {name: {"input": 0, "output": 0} for name in ("gpt-4o", *failures)}
    print_row("Runs", "Found", "False alarms", header=True)
    for seed in range(runs // 5):
        with Provider(partial(noisy_answer, like_tau_bench(rng)), seed) as provider:
            shop = Shop(folder / str(seed), provider, cases=cases, trials=4, prices=free)
            shop.configure(concurrency=1)
            add_code(shop, ASKS_ONCE)
            shop.record()
            start_branch(shop.folder)
            for first, change in product(range(0, 50, 10), failures):
                back_to_main(shop)
                touched = [str(n) for n in range(first, first + 10)]
                edit(shop.folder / "agent.py", '[], ""', f"{touched}, {change!r}")
                assert shop.record() == 40
                failures[change].append(not shop.run("--against", "main")["passed"])
        print_row(len(failures["harmful"]), *map(share, failures.values()))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calls, overhead, size, chance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    compile_sources()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch) / "shop", options.runs)
