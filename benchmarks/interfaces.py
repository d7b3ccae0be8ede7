"""Every input through every interface, small and large, then every report and trace format.

python benchmarks/interfaces.py [INPUT ...]

The command and the API are whole processes. MCP is one run_suite call to a running server.
"""

import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

from mcp import Client, StdioServerParameters
from measure import (
    BIN,
    EVALSMITH,
    WORK,
    check_equal,
    headline,
    input_names,
    our_answer,
    prepared,
    print_row,
    run,
    side_by_side,
)

SMALL, ROUNDS = 0.002, 3
SERVER = {"EVALSMITH_ROOT": str(WORK), "LOG_LEVEL": "error"}
REPORTS = ("md", "json", "xml", "html", "csv")
# The inputs whose reports are timed, each with the id of a query or case to explain.
REPORTED = dict.fromkeys(("trec", "wide", "compare"), "13") | {
    "evidence": "0",
    "prompts": "case-0",
    "agent": "case-0",
    "answers": "0",
}
API = """
import json, evalsmith
suite = evalsmith.run_suite("evalsmith.yaml").suite
sections = ("retrieval", "answers", "agent_cases", "regression")
bulk = dict.fromkeys(sections, {"per_query", "per_case"})
print(suite.model_dump_json(exclude=bulk))
"""


@contextmanager
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings = SERVER | {"EVALSMITH_TRANSPORT": "http", "EVALSMITH_HTTP_PORT": str(port)}
    with subprocess.Popen([BIN / "evalsmith-mcp"], env=os.environ | settings) as server:
        try:
            for _ in range(200):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.terminate()


async def call(client, folder, expected):
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        result = await client.call_tool("run_suite", {"config": str(folder / "evalsmith.yaml")})
        times.append(time.perf_counter() - started)
    check_equal(expected, headline(result.structured_content["suite"]), folder.name)
    return statistics.median(times)


async def time_inputs(names, url):
    print_row("Input", "Command", "Python API", "MCP stdio", "MCP HTTP", header=True)
    stdio = StdioServerParameters(command=str(BIN / "evalsmith-mcp"), env=SERVER)
    async with Client(stdio) as over_stdio, Client(url) as over_http:
        for name in names:
            sizes = []
            for folder in (prepared(name, SMALL), prepared(name)):
                expected = our_answer(folder)
                commands = ([EVALSMITH, "run"], [sys.executable, "-c", API])
                command, api = side_by_side(ROUNDS, *(partial(run, c, folder) for c in commands))
                check_equal(expected, headline(json.loads(api.output)), folder.name)
                calls = [await call(client, folder, expected) for client in (over_stdio, over_http)]
                sizes.append([command.seconds, api.seconds, *calls])
            print_row(
                name, *(f"{small:.2f} / {large:.2f}" for small, large in zip(*sizes, strict=True))
            )


def time_reports():
    print_row("Input", "No report", *REPORTS, "`explain`", header=True)
    reports = [["run", "--report", WORK / f"report.{ending}"] for ending in REPORTS]
    for name, an_id in REPORTED.items():
        commands = [["run"], *reports, ["explain", an_id]]
        runs = (partial(run, [EVALSMITH, *command], prepared(name)) for command in commands)
        print_row(name, *(f"{timing.seconds:.2f}" for timing in side_by_side(ROUNDS, *runs)))


if __name__ == "__main__":
    print("Seconds, small / large\n")
    with http_server() as address:
        asyncio.run(time_inputs(sys.argv[1:] or input_names(), address))
        if not sys.argv[1:]:
            print("\nSeconds for the command with one report\n")
            time_reports()
            print("\nSeconds for each trace format, small / large\n")
            asyncio.run(time_inputs(input_names("TRACE_FORMATS"), address))
