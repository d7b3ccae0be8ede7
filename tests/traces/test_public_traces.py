"""Recorded traces, against the results published with them."""

import json
from collections import defaultdict

import pytest
from support import DATA, needs_data

import evalsmith
from evalsmith.cases.pinning import as_expected
from evalsmith.files.sources import Folder, Inline
from evalsmith.traces.reading import load_trace
from evalsmith.traces.trace import Trace

pytestmark = needs_data

TRACES = DATA / "traces"
# These hold only a first question, and no reply.
FIRST_REQUESTS = ("anthropic_code_execution_tool.1.request.json", "search_tool.3.request.json")
TAU_RULES = {
    "order": "lax",
    "extra_calls": "forbid",
    "failed_calls": "ignore",
    "error_pattern": "^Error",
    "only_tools": [
        "book_reservation",
        "cancel_reservation",
        "send_certificate",
        "update_reservation_baggages",
        "update_reservation_flights",
        "update_reservation_passengers",
    ],
}


def read(name):
    return json.loads((TRACES / name).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def runs():
    return read("tau-bench/gpt-4o-airline.json")


def actions(run):
    return [
        {
            "tool": action["name"],
            "args": {k: {"type": "exact", "value": v} for k, v in action["kwargs"].items()},
        }
        for action in run["info"]["task"]["actions"]
    ]


def test_every_recording_gives_its_listed_calls_and_passes_its_own_expected_file():
    for name, tools in read("expected.json").items():
        trace = load_trace(Folder().file(TRACES / name))
        result = evalsmith.check_tool_calls(TRACES / name, as_expected([Trace(trace.calls)], ""))
        has_reply = not name.endswith(FIRST_REQUESTS)
        assert (result.calls, result.passed, result.warnings) == (tools, has_reply, []), name


def test_a_log_of_real_requests_and_responses_counts_each_call_once():
    stem = "api/google/test_google_instructions_only_with_tool_calls"
    log = [read(f"{stem}.0.response.json")]
    for turn in range(1, 5):
        log += [read(f"{stem}.{turn}.request.json"), read(f"{stem}.{turn}.response.json")]
    calls = load_trace(Inline(log, "log")).calls
    assert [call.tool for call in calls] == ["generate_topic"] * 6 + ["final_result"]
    assert [call.group for call in calls] == [0, 0, 0, 1, 2, 3, 4]
    assert [call.result is not None for call in calls] == [True] * 6 + [False]
    spent = sum(body["usageMetadata"]["totalTokenCount"] for body in log[::2])
    assert load_trace(Inline(log, "log")).tokens == spent


def test_tau_bench_has_1164_calls_each_tied_to_the_result_that_follows_it(runs):
    total = 0
    for run in runs:
        calls = load_trace(Inline(run["traj"], "trace")).calls
        results = [message["content"] for message in run["traj"] if message["role"] == "tool"]
        assert [call.result for call in calls] == results
        total += len(calls)
    assert total == 1164


@pytest.mark.parametrize(
    ("rules", "agreed"), [({}, 128), ({"order": "lax"}, 154), (TAU_RULES, 195)]
)
def test_verdicts_agree_with_tau_benchs_rewards(runs, rules, agreed):
    cases = [{"id": n, "expected": actions(run)} for n, run in enumerate(runs)]
    traces = [{"id": n, "trace": run["traj"]} for n, run in enumerate(runs)]
    together = [
        case.passed for case in evalsmith.check_agent_cases(cases, traces, **rules).per_case
    ]
    singly = [evalsmith.check_tool_calls(run["traj"], actions(run), **rules).passed for run in runs]
    # By itself, a trace that is held to nothing does not pass.
    assert all(a == b for a, b, run in zip(together, singly, runs, strict=True) if actions(run))
    assert sum(ok == (run["reward"] == 1) for ok, run in zip(together, runs, strict=True)) == agreed


def test_checks_on_the_answer_bring_tau_benchs_agreement_to_196(runs):
    cases = [
        {
            "id": n,
            "expected": actions(run),
            "checks": [{"type": "contains", "value": v} for v in run["info"]["task"]["outputs"]],
        }
        for n, run in enumerate(runs)
    ]
    traces = [{"id": n, "trace": run["traj"]} for n, run in enumerate(runs)]
    rows = evalsmith.check_agent_cases(cases, traces, **TAU_RULES).per_case
    differing = [n for n, run in enumerate(runs) if rows[n].passed != (run["reward"] == 1)]
    # 102 and 144 give the output in an earlier reply, which tau-bench accepts.
    assert differing == [55, 102, 144, 196]


def test_pass_hat_k_of_tau_benchs_own_rewards(runs):
    rewards = defaultdict(list)
    for run in runs:
        rewards[run["task_id"]].append(run["reward"])
    cases = [{"id": task, "expected": [{"tool": "succeed"}]} for task in rewards]
    traces = [
        {"id": task, "trace": [{"tool": "succeed"}] if reward else []}
        for task in rewards
        for reward in rewards[task]
    ]
    result = evalsmith.check_agent_cases(cases, traces)
    rounded = {k: round(chance, 3) for k, chance in result.pass_hat_k.items()}
    assert rounded == {"1": 0.42, "2": 0.273, "3": 0.22, "4": 0.2}
    assert (result.cases, result.trials) == (50, 200)
