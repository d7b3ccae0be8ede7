"""Slips of the hand get a message that leads to the right fix, and harm nothing."""

import os
import re
import signal
import subprocess

import pytest
from support import BIN, evalsmith, write

from evalsmith import InputError, evaluate_retrieval, generate_report, run_suite

DATA = {"q": ["a"]}
SUITE = "retrieval:\n  qrels: data.json\n  run: run.json\n"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("P@5", "precision@5"), ("ndcg_cut.10", "ndcg@10"), ("R@100", "recall@100"), ("AP", "map")],
)
def test_another_tools_metric_name(theirs, ours):
    with pytest.raises(InputError, match=f'Did you mean "{ours}"'):
        evaluate_retrieval(DATA, DATA, metrics=[theirs])


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("---\ngates: {mrr: 1}\n", "suite.yaml:4: .*second document"),
        ("  chunks:\n    separator: #\n", '"#" in quotes'),
    ],
)
def test_yaml_that_means_something_else(tmp_path, rest, message):
    with pytest.raises(InputError, match=message):
        run_suite(write(tmp_path / "suite.yaml", SUITE + rest))


def test_a_report_needs_a_name():
    with pytest.raises(InputError, match="name: should be text"):
        generate_report(evaluate_retrieval(DATA, DATA), name=None)


def test_a_report_does_not_replace_the_suite(tmp_path):
    write(tmp_path / "data.json", DATA)
    write(tmp_path / "run.json", DATA)
    suite = write(tmp_path / "suite.json", SUITE)
    assert evalsmith("run", suite, "--report", suite).returncode == 2
    assert suite.read_text() == SUITE


@pytest.mark.posix
@pytest.mark.parametrize("closed", [">&-", "2>&-"])
def test_a_closed_stream_leaves_the_verdict(tmp_path, closed):
    write(tmp_path / "data.json", DATA)
    write(tmp_path / "run.json", DATA)
    command = f'"$0" retrieval data.json run.json -r report.md {closed}'
    done = subprocess.run(
        ["sh", "-c", command, BIN / "evalsmith"], cwd=tmp_path, capture_output=True, check=False
    )
    assert done.returncode == 0
    assert b"Report written" not in done.stdout


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"maxCals": 1}, "maxCalls"),
        ({"Ordr": "lax"}, "order"),
        ({"drop": {}}, "maxDrop"),
        ({"minTokens": 1}, None),
        ({"maxPassRate": 1}, None),
        ({"allowedTools": []}, None),
        ({"trials": 3}, None),
        ({"maxDrop": {"prompt_fail_rate": 0}}, None),
        ({"record": {"comand": "x"}}, "command"),
    ],
)
def test_a_key_is_offered_only_for_a_slip(tmp_path, given, meant):
    suite = write(tmp_path / "suite.yaml", {"agent": {"cases": "a", "traces": "b"} | given})
    with pytest.raises(InputError) as refusal:
        run_suite(suite)
    assert re.findall('Did you mean "(.*?)"', str(refusal.value)) == [meant] * bool(meant)


@pytest.mark.parametrize("metric", ["rouge", "mae", "err@10", "f2@5", "pass@2", "bleu"])
def test_another_metric_is_no_slip(metric):
    with pytest.raises(InputError, match=r"Use one of .*recall@"):
        generate_report(gates={metric: 0.5})


@pytest.mark.posix
@pytest.mark.parametrize(
    ("command", "module"),
    [
        *(("evalsmith run --example", name) for name in ("click", "pydantic", "polars")),
        *(("evalsmith-mcp", name) for name in ("argparse", "mcp")),
    ],
)
def test_ctrl_c_while_a_library_loads(tmp_path, command, module):
    write(tmp_path / f"{module}.py", "import signal; signal.raise_signal(signal.SIGINT)")
    program, *arguments = command.split()
    done = subprocess.run(
        [BIN / program, *arguments],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        input="",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.strip()) in ((130, "Interrupted."), (-signal.SIGINT, ""))
