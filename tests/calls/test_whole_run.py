"""Calls, their order and provenance, the answer and the budgets, in one case."""

import json

import pytest
from support import evalsmith as command
from support import write

import evalsmith
from evalsmith import InputError, check_agent_cases, check_tool_calls

CASE = {
    "id": "refund",
    "input": "Refund my order, sam@example.com",
    "expected": [
        {"tool": ["find_order", "search_orders"]},
        {"tool": "get_policy", "optional": True},
        {
            "tool": "refund",
            "succeeded": True,
            "args": {
                "order": {"type": "from_result", "tool": "find_order", "path": "/order"},
                "currency": {"type": "exact", "value": "USD", "optional": True},
            },
        },
    ],
    "before": [["find_order", "refund"]],
    "extraArgs": "forbid",
    "checks": [{"type": "contains", "value": "Refunded"}],
    "maxTokens": 4000,
}
FIND = {"tool": "find_order", "args": {"email": "sam@example.com"}, "result": {"order": "A-17"}}
POLICY = {"tool": "get_policy", "args": {"topic": "refund"}, "result": "30 days"}


def refund(**changes):
    return {"tool": "refund", "args": {"order": "A-17"}, "result": "done"} | changes


def row(*calls, **changes):
    return {"id": "refund", "trace": list(calls), "answer": "Refunded.", "tokens": 900} | changes


def named(*tools):
    return [{"tool": tool} for tool in tools]


def faults(result):
    return [(fault.kind, fault.step, fault.index) for fault in result.faults or ()]


@pytest.mark.parametrize(
    ("trial", "kinds", "reason"),
    [
        (row(FIND, refund()), [], ""),
        (row(FIND, POLICY, refund(args={"order": "A-17", "currency": "USD"})), [], ""),
        (
            row(FIND, refund(args={"order": "A-17", "currency": "EUR"})),
            ["wrong_arguments"],
            'not "EUR"',
        ),
        (row(FIND, refund(args={"order": "A-71"})), ["wrong_arguments"], 'is "A-71", not "A-17"'),
        (row(FIND, refund(args={"order": "A-17", "force": True})), ["wrong_arguments"], '"force"'),
        (row(FIND, refund(failed=True)), ["wrong_outcome"], "should succeed, but failed"),
        (row(FIND, refund(result="Error: over the limit")), ["wrong_outcome"], "but failed"),
        (
            row(FIND, {"tool": "refund", "args": {"order": "A-17"}}),
            ["wrong_outcome"],
            "does not record",
        ),
        (row({"tool": "find_order"}, refund()), ["wrong_arguments"], "does not record that result"),
        (row(FIND | {"group": 0}, refund(group=0)), ["wrong_arguments", "too_early"], "same reply"),
        (row(FIND, refund(), answer="I could not."), ["wrong_answer"], 'should contain "Refunded"'),
        (row(FIND, refund(), answer=None), ["not_recorded"], "no final answer"),
        (row(FIND, refund(), tokens=4001), ["over_budget"], "tokens came to 4,001"),
        (row(FIND, refund(), tokens=None), ["not_recorded"], "no figure for tokens"),
        (row(FIND, refund(), error="MaxTurnsExceeded"), ["crashed"], "MaxTurnsExceeded"),
        (row(FIND, error="RateLimitError"), ["crashed"], "RateLimitError"),
    ],
)
def test_one_case_holds_it_all(trial, kinds, reason):
    result = check_agent_cases([CASE], [trial])
    assert (result.passed, list(result.failures_by_kind)) == (not kinds, kinds)
    assert reason in " ".join(result.per_case[0].failures)
    rules = {"before": CASE["before"], "extra_args": "forbid", "checks": CASE["checks"]}
    assert check_tool_calls(trial, CASE["expected"], **rules, max_tokens=4000).passed == (not kinds)


@pytest.mark.parametrize(
    ("result", "matcher", "value", "accepted"),
    [
        ('{"order": "A-17"}', {"path": "/order"}, "A-17", True),
        ("{'order': 'A-17', 'paid': True}", {"path": "/order"}, "A-17", True),
        ([{"type": "text", "text": '{"order": 17}'}], {"path": "/order"}, "17", True),
        ({"orders": [{"id": "A-1"}, {"id": "A-2"}]}, {"path": "/orders/*/id"}, "A-2", True),
        ({"order": "A-17", "last": "A-16"}, {"path": "/order"}, "A-16", False),
        ({"orders": [{"id": "A-1"}]}, {}, "A-1", True),
        ("Found order A-17.", {}, "A-17", True),
        ("Found order A-17.", {}, "A-1", False),
        ("It costs 120.5", {}, 120, False),
        ("Found order A-17.", {}, "", False),
        ("Error: no order A-17", {}, "A-17", False),
        ({"paid": True}, {}, 1, False),
        ({"order": "A-17", "coupon": None}, {}, None, False),
        ({"cursor": None}, {"path": "/cursor"}, None, True),
        ({"order_id": "A-17"}, {}, "order_id", False),
        ({"order": {"id": "A-17"}}, {}, "order", False),
        ("Order(order_id='A-17')", {}, "order_id", False),
        ({"A-17": "shipped"}, {}, "A-17", True),
        ("A-17: shipped", {}, "A-17", True),
        ({"sam": {"age": 1}, "kim": {"age": 2}}, {}, "kim", True),
        ({"order": "A-17"}, {"extract": "/id"}, {"id": "A-17"}, True),
        ({"order": "A-17"}, {"extract": "/id"}, {"id": "A-18"}, False),
        ({"order": "A-17"}, {"tool": "other"}, "A-17", False),
    ],
)
def test_from_result(result, matcher, value, accepted):
    trace = [{"tool": "find", "result": result}, {"tool": "use", "args": {"x": value}}]
    expected = [{"tool": "use", "args": {"x": {"type": "from_result", **matcher}}}]
    assert check_tool_calls(trace, expected, ignore_tools=["find"]).passed == accepted
    assert not check_tool_calls(trace[::-1], expected, ignore_tools=["find"]).passed


@pytest.mark.parametrize(
    ("tools", "passed"),
    [
        ("ab", True),
        ("a", True),
        ("", True),
        ("xab", True),
        ("b", False),
        ("bab", False),
        ("cb", True),
    ],
)
def test_before(tools, passed):
    assert check_tool_calls(named(*tools), before=[[["a", "c"], "b"]]).passed == passed


def test_a_failed_or_misspelt_look_up_does_not_satisfy_before():
    trace = [{"tool": "find_order", "failed": True}, {"tool": "refund_order", "failed": False}]
    rule = [("find_order", "refund_order")]
    assert not check_tool_calls(trace, before=rule).passed
    misspelt = check_tool_calls(trace[1:], before=[["find_order", "refundOrder"]])
    assert (misspelt.passed, misspelt.warnings[0].code) == (False, "similar_tool")


@pytest.mark.parametrize(
    ("result", "pattern", "failed"),
    [
        ({"success": False}, None, True),
        ({"status": "error"}, None, True),
        ({"isError": True}, None, True),
        ("Tool 'pay' timed out after 5 seconds.", None, True),
        ("Error: declined", None, True),
        ("Error code E12 means low battery", None, False),
        ({"error": 0}, None, False),
        ("Declined", "^Declined", True),
        ("Error: 0.3%", "^Declined", False),
    ],
)
def test_every_rule_agrees_on_which_calls_failed(result, pattern, failed):
    trace = [
        {"tool": "pay", "result": result},
        {"tool": "ship", "args": {"x": result}, "result": 1},
    ]
    for expected, rules in (
        ([{"tool": "pay", "succeeded": True}], {}),
        (named("pay"), {"failed_calls": "ignore"}),
        (None, {"before": [["pay", "ship"]]}),
        ([{"tool": "ship", "args": {"x": {"type": "from_result"}}}], {}),
    ):
        checked = check_tool_calls(trace, expected, "lax", error_pattern=pattern, **rules)
        assert checked.passed != failed, rules or expected


@pytest.mark.parametrize(
    "rules", [{"forbidden_tools": ["drop"]}, {"max_calls": 5}, {"before": [["a", "b"]]}]
)
def test_a_log_that_has_lost_calls_passes_no_rule_on_calls(rules):
    row = {"id": "c", "calls": [{"tool": "a", "args": {}, "group": 0}], "recorded": {"format": 2}}
    assert check_agent_cases([{"id": "c"}], [row], **rules).passed
    lost = row | {"lostCalls": "its history was cut", "warnings": ["calls_not_recorded"]}
    assert not check_agent_cases([{"id": "c"}], [lost], **rules).passed


def test_a_ban_sees_a_call_that_only_the_wire_shows():
    asked = [{"tool": "drop", "args": {}, "group": 0}]
    row = {"id": "c", "calls": [], "requestedCalls": asked, "recorded": {"format": 2}}
    result = check_agent_cases([{"id": "c"}], [row], forbidden_tools=["drop"])
    assert (result.passed, result.forbidden_cases) == (False, 1)
    assert "the model asked for drop" in result.details(["c"])["c"].trials[0].failures[0]


def test_a_sets_checks_add_to_a_cases_whose_calls_are_free():
    cases = [{"id": "refund", "checks": [{"type": "contains", "value": "Refunded"}]}]
    trials = [
        row(FIND, POLICY),
        row(answer="Refunded, sorry."),
        {"id": "refund", "trace": "Refunded"},
    ]
    result = check_agent_cases(
        cases, trials, checks=[{"type": "contains", "value": "sorry", "not": True}]
    )
    assert (result.per_case[0].passes, result.warnings) == (2, [])


@pytest.mark.parametrize(
    "lost", [{"expcted": []}, {"calls": named("a")}, {"expected": None}, {"expected_tools": ["a"]}]
)
def test_calls_are_not_free_by_a_slip(lost):
    with pytest.raises(InputError, match="expected"):
        check_agent_cases([{"id": "refund", **lost}], [row()], checks=CASE["checks"])


@pytest.mark.parametrize(
    ("trace", "expected", "rules"),
    [
        ({"trace": "Done."}, [], {}),
        (named("a"), [{"tool": "a", "optional": True}], {"order": "lax"}),
        ([{"tool": "a", "args": {"x": 1}}], named("a"), {"extra_args": "forbid"}),
        ([{"tool": "a", "args": {"x": 1}}], [{"tool": "a", "args": {}}], {"extra_args": "forbid"}),
        (named("a"), None, {}),
    ],
)
def test_a_rule_that_sees_nothing_does_not_pass(trace, expected, rules):
    assert not check_tool_calls(trace, expected, **rules).passed


def test_usage_stands_beside_the_baselines():
    now, before = ([row(FIND, refund(), tokens=n) for n in side] for side in ((10, 20, 90), (5, 7)))
    result = check_agent_cases([CASE], now, baseline=before)
    assert result.model_dump(mode="json")["usage"] == {
        "tokens": {"trials": 3, "median": 20, "max": 90, "baselineMedian": 6, "baselineMax": 7}
    }


def test_a_function_is_a_matcher():
    def is_even(value):
        return value % 2 == 0 or "it is odd"

    expected = [{"tool": "f", "args": {"n": is_even}}]
    assert check_tool_calls([{"tool": "f", "args": {"n": 2}}], expected).passed
    [step] = check_tool_calls([{"tool": "f", "args": {"n": 3}}], expected).steps
    assert step.reasons == ["call 1: n should be accepted by is_even, not 3: it is odd"]


def test_one_stray_call_is_one_fault_under_strict_order():
    result = check_tool_calls(
        named("think", "login", "search", "buy"), named("login", "search", "buy")
    )
    assert (result.passed, result.score, faults(result)) == (False, 0, [("extra_call", None, 0)])
    assert [(step.displaced, step.nearest_index) for step in result.steps] == [
        (True, 1),
        (True, 2),
        (True, 3),
    ]
    assert "buy was not expected" not in evalsmith.generate_report(tool_calls=result).content


@pytest.mark.parametrize("order", ["strict", "lax", "in_order"])
def test_a_skipped_call_is_missing_and_a_wrong_one_is_not_also_extra(order):
    def cancel(booking, reason="ill"):
        return {"tool": "cancel", "args": {"booking": booking, "reason": reason}}

    rules = {"order": order, "extra_calls": "forbid"}
    skipped = check_tool_calls([cancel("B")], [cancel("A"), cancel("B")], **rules)
    assert (faults(skipped), skipped.steps[0].path) == ([("missing_call", 0, None)], None)
    wrong = check_tool_calls([cancel("B", "bored")], [cancel("A"), cancel("B")], **rules)
    assert faults(wrong) == [("missing_call", 0, None), ("wrong_arguments", 1, 0)]


def test_good_traces_become_cases_that_they_pass_and_a_bad_one_fails(tmp_path):
    trials = [
        row(FIND, refund()),
        row(FIND, POLICY, refund(args={"order": "A-17", "note": "x"})),
        row(id="hello"),
    ]
    traces = write(tmp_path / "good.jsonl", "".join(json.dumps(each) + "\n" for each in trials))
    cases = json.loads(command("calls", traces, "--as-expected").stdout)
    assert [step.get("optional") for step in cases[0]["expected"]] == [None, True, None]
    assert check_agent_cases(cases, traces).passed
    assert not check_agent_cases(cases, [*trials, row(FIND, refund(args={"order": "B"}))]).passed
    write(tmp_path / "set" / "refund.json", row(error="boom"))
    assert "boom" in command("calls", tmp_path / "set", "--as-expected").stderr


def test_the_command_takes_the_new_rules(tmp_path):
    trace = write(tmp_path / "t.json", row(FIND, refund()))
    rules = ("--before", "find_order,refund", "--check", "{type: contains, value: Refunded}")
    assert command("agent", trace, *rules, "--max-tokens", 900).returncode == 0
    assert command("agent", trace, *rules, "--max-tokens", 899).returncode == 1
    assert "Answer: Refunded." in command("calls", trace).stdout


def test_explain_shows_a_cases_input_trials_and_failures(tmp_path):
    files = {
        "cases": [CASE | {"checks": [{"type": "contains", "value": "sorry", "not": True}]}],
        "traces": [
            row(FIND, refund()),
            row(FIND, refund(args={"order": "A-71"}), answer="So sorry!"),
        ],
        "baseline": [row(FIND, refund())],
    }
    suite = write(
        tmp_path / "s.yaml",
        {"agent": {k: write(tmp_path / f"{k}.json", v).name for k, v in files.items()}},
    )
    detail = evalsmith.explain("refund", suite).details["agentCases"]
    assert [(trial.passed, trial.parts_at) for trial in detail.trials] == [(True, None), (False, 1)]
    shown = command("explain", "refund", suite).stdout
    assert all(
        text in shown
        for text in (CASE["input"], "Trial 2 of 2: failed", "So [[sorry]]!", "Baseline")
    )
    assert command("explain", "nope", suite).returncode == 2
