"""The parts of the checks that a result does not show: key paths, and the worker's life."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import evalsmith as command
from support import write

import evalsmith
from evalsmith.base.json_values import first_difference, first_missing, is_subset, json_equal
from evalsmith.checks.searching import search_all

RUNAWAY = ("(a+)+$", "", "a" * 60 + "!", "the slow case")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, "1"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


def spelt(value):
    return json.dumps(value, sort_keys=True).replace("1.0", "1")


def covers(actual, expected):
    if type(expected) is type(actual) is dict:
        return all(key in actual and covers(actual[key], item) for key, item in expected.items())
    if type(expected) is type(actual) is list:
        return all(any(covers(other, item) for other in actual) for item in expected)
    return spelt(expected) == spelt(actual)


@given(st.lists(values, min_size=8, max_size=8))
def test_equality_and_subset_follow_their_definitions(pool):
    for expected in pool:
        for actual in pool:
            assert json_equal(expected, actual) == (spelt(expected) == spelt(actual))
            assert is_subset(expected, actual) == covers(actual, expected)


def test_paths():
    expected = {"flights": [{"date": 1}, {"date": 2}]}
    actual = {"flights": [{"date": 1}, {"date": 3}]}
    assert first_difference(expected, actual) == ("flights", 1, "date")
    assert first_missing(expected, actual) == ("flights", 1, "date")
    assert first_difference({}, {"extra": 1}) == ("extra",)
    assert first_difference([1], [1, 2]) == (1,)
    assert first_difference(1, True) == ()


def test_runaway_regex_is_named_with_its_case(tmp_path):
    checks = [{"type": "regex", "pattern": RUNAWAY[0], "not": True}]
    golden = [{"id": case_id, "checks": checks} for case_id in ("before", "slow", "after")]
    write(tmp_path / "golden.json", golden)
    write(tmp_path / "outputs.json", {"before": "b", "slow": RUNAWAY[2], "after": "c"})
    run = command("prompts", "golden.json", "outputs.json", cwd=tmp_path, timeout=60)
    assert (run.returncode, run.stdout) == (2, "")
    assert 'golden.json: case "slow": the regex /(a+)+$/ did not finish' in run.stderr


def test_threads_get_their_own_answers_beside_a_runaway():
    def multiples(of):
        return search_all(("^0$", "", str(n % of), "") for n in range(60_000))

    with ThreadPoolExecutor(5) as pool:
        stuck = pool.submit(search_all, [("a", "", "a", "the quick case")] * 999 + [RUNAWAY])
        for of, found in zip(range(2, 10), pool.map(multiples, range(2, 10)), strict=True):
            assert found == [n % of == 0 for n in range(60_000)]
        with pytest.raises(evalsmith.InputError, match=r"^the slow case"):
            stuck.result()


def test_the_limit_is_per_search_not_per_batch(monkeypatch):
    monkeypatch.setattr("evalsmith.limits.REGEX_SECONDS", 0.5)
    searches = [("(a+)+$", "", "a" * 17 + "!", "")] * 300
    assert search_all(searches) == [False] * 300


def python(code, **options):
    prelude = "from evalsmith.checks.searching import search_all\n"
    return subprocess.Popen([sys.executable, "-I", "-c", prelude + code], text=True, **options)


def test_nothing_is_imported_from_the_callers_folder(tmp_path):
    for name in ("regress", "search_worker", "collections", "sitecustomize"):
        write(tmp_path / f"{name}.py", "raise SystemExit(3)")
    code = "assert search_all([('a', '', 'a', '')]) == [True]"
    assert python(code, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path)}).wait() == 0


def test_no_process_starts_without_a_regex():
    code = """
import evalsmith, sys
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and sys.exit(3))
golden = [{"id": "a", "checks": [{"type": "exact", "value": "x"}]}]
evalsmith.detect_prompt_regression(golden, None, {"a": "x"})
"""
    assert python(code).wait() == 0


@on_linux
def test_a_forked_copy_does_not_share_its_parents_worker():
    code = """
import os
search_all([("a", "", "a", "")])
is_parent = bool(os.fork())
for _ in range(300):
    assert search_all([("True", "", str(is_parent), "")] * 9) == [is_parent] * 9
assert not is_parent or os.wait()[1] == 0
"""
    assert python(code).wait(60) == 0


def workers_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition):
    for _ in range(1500):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


@on_linux
@pytest.mark.parametrize("work", ["input()", f"search_all([{RUNAWAY}])"], ids=["idle", "busy"])
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_the_worker_does_not_outlive_its_parent(work, signal_name):
    code = f"search_all([('a', '', 'a', '')]); print(flush=True); {work}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with python(code, **pipes) as parent:
        parent.stdout.readline()
        (worker,) = workers_of(parent.pid)
        time.sleep(0.05)
        parent.send_signal(getattr(signal, signal_name))
        wait_until(lambda: not is_running(worker))


@on_linux
def test_a_worker_is_reused_and_a_dead_one_replaced():
    code = "for _ in range(3): print(search_all([('a', '', input(), '')]), flush=True)"
    with python(code, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1) as parent:

        def search(text):
            parent.stdin.write(text + "\n")
            return parent.stdout.readline().strip()

        assert search("a") == "[True]"
        (worker,) = workers_of(parent.pid)
        assert search("b") == "[False]"
        assert workers_of(parent.pid) == [worker]
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not is_running(worker))
        assert search("a") == "[True]"
