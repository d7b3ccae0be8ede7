"""Cases with turns, and checks on the state that a trial leaves."""

import json

import pytest
from support import DATA, needs_data

import evalsmith


def messages(turns):
    """A chat log from each turn's (question, calls, answer). A call is (tool, args, result)."""
    log = []
    for question, calls, answer in turns:
        log.append({"role": "user", "content": question})
        for tool, args, result in calls:
            call = {"id": f"c{len(log)}", "function": {"name": tool, "arguments": json.dumps(args)}}
            log.append({"role": "assistant", "tool_calls": [call | {"type": "function"}]})
            log.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        log.append({"role": "assistant", "content": answer})
    return log


FIND = ("find", {}, '{"order": "A-17"}')
REFUND = ("refund", {"order": "A-17"}, "ok")
RIGHT = [("My order?", [FIND], "It is A-17."), ("Refund it.", [REFUND], "Refunded.")]
TURNS = [
    {
        "input": "My order?",
        "expected": [{"tool": "find"}],
        "checks": [{"name": "names", "type": "contains", "value": "A-17"}],
    },
    {
        "input": "Refund it.",
        "expected": [{"tool": "refund", "args": {"order": {"type": "from_result"}}}],
    },
]


def check(turns, row=None, options=None, **case):
    traces = [{"id": "a", "trace": messages(turns), **(row or {})}]
    cases = [{"id": "a", "turns": TURNS, **case}]
    return evalsmith.check_agent_cases(cases, traces, **(options or {}))


def failures(*args, **case):
    return check(*args, **case).per_case[0].failures


def test_each_turn_has_its_calls_and_checks_and_the_case_has_the_last_answer():
    assert check(RIGHT, checks=[{"type": "exact", "value": "Refunded."}]).passed
    early = [("My order?", [FIND, REFUND], "Done."), ("Refund it.", [], "Refunded.")]
    assert failures(early) == [
        'turn 1: the answer: should contain "A-17"',
        "turn 1: call 2 to refund was not expected",
        "turn 2: step 1 (refund): refund was never called",
    ]
    assert check(early).checks[0].pass_rate == 0


@pytest.mark.parametrize("turns", [RIGHT[:1], [*RIGHT, ("Thanks.", [], "Bye.")]])
def test_another_number_of_turns_fails(turns):
    assert failures(turns)[0].endswith("and the case has 2")


def test_bans_limits_and_order_cover_the_whole_conversation():
    assert failures(RIGHT, forbiddenTools=["refund"]) == [
        "turn 2: call 2 is to refund, which is forbidden"
    ]
    assert failures(RIGHT, maxCalls=1) == ["2 calls made, and maxCalls is 1"]
    assert check(RIGHT, before=[["find", "refund"]]).passed


def test_a_turns_own_rules_cover_only_that_turn():
    def with_rules(**rules):
        return [TURNS[0], TURNS[1] | rules]

    fine = with_rules(forbiddenTools=["find"], maxCalls=1, before=[["find", "refund"]])
    cases = [{"id": "a", "turns": fine}, {"id": "b", "turns": with_rules(forbiddenTools=["re*"])}]
    result = evalsmith.check_agent_cases(cases, [{"id": i, "trace": messages(RIGHT)} for i in "ab"])
    assert [row.status for row in result.per_case] == ["passed", "forbidden"]


def test_turns_inherit_the_rules_of_the_set():
    chatty = [("My order?", [("log", {}, "ok"), FIND], "A-17"), RIGHT[1]]
    assert not check(chatty).passed
    assert check(chatty, options={"order": "lax"}).passed


def test_a_crash_names_its_turn_once():
    assert failures(RIGHT[:1], {"error": "down"}) == ['turn 1: the run failed: "down"']


def test_details_show_the_conversation():
    [trial] = check(RIGHT).details(["a"])["a"].trials
    assert [(said.role, said.text, said.before_call) for said in trial.conversation] == [
        ("user", "My order?", 0),
        ("assistant", "It is A-17.", 1),
        ("user", "Refund it.", 1),
        ("assistant", "Refunded.", 2),
    ]
    rows = [(row.turn, row.call, row.outcome) for row in trial.alignment]
    assert rows == [(0, 0, "match"), (1, 1, "match")]


def test_prompt_cases_have_turns_too():
    turns = [{"input": "My order?", "checks": TURNS[0]["checks"]}, {"input": "Refund it."}]
    golden = [{"id": case, "turns": turns} for case in "ab"]
    outputs = {"a": messages(RIGHT), "b": messages([("My order?", [], "No idea."), RIGHT[1]])}
    result = evalsmith.detect_prompt_regression(golden, None, outputs)
    assert [row.candidate.failures for row in result.per_case] == [
        [],
        ['turn 1: should contain "A-17"'],
    ]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"turns": [{"input": "a"}, {"input": "b"}]}, '"expected" is missing'),
        ({"turns": TURNS, "input": "a"}, "both `input` and `turns`"),
        ({"turns": [{"user": "a", "expected": []}]}, "input"),
        ({"turns": [{"input": "a", "expectd": []}]}, '"expected"'),
        ({"expected": [], "state": {"type": "exact", "value": "a"}}, "state"),
    ],
)
def test_a_mistaken_case_is_refused(case, message):
    with pytest.raises(evalsmith.InputError, match=message):
        evalsmith.check_agent_cases([{"id": "a", **case}], [{"id": "a", "trace": messages(RIGHT)}])


def test_metadata_may_be_called_turns_or_state():
    cases = [{"id": "a", "input": "q", "expected": [], "turns": 3, "state": "CA"}]
    assert evalsmith.check_agent_cases(cases, [{"id": "a", "trace": []}]).passed


@pytest.mark.parametrize(
    ("row", "kinds"),
    [
        ({"state": {"A-17": "refunded"}}, None),
        ({"state": {"A-17": "paid"}}, {"wrong_state": 1}),
        ({}, {"not_recorded": 1}),
    ],
)
def test_state(row, kinds):
    cases = [{"id": "a", "state": [{"type": "exact", "value": "refunded", "extract": "/A-17"}]}]
    agent = evalsmith.check_agent_cases(cases, [{"id": "a", "trace": messages(RIGHT), **row}])
    prompts = evalsmith.detect_prompt_regression(cases, None, [{"id": "a", "output": "Ok", **row}])
    for result in (agent, prompts):
        assert (result.passed, result.per_case[0].failure_kinds) == (kinds is None, kinds)


BFCL = DATA / "conversations" / "bfcl.jsonl"


@needs_data
def test_bfcl_passes_and_fails_once_any_call_moves_to_the_next_turn():
    def expected(call):
        args = {name: {"type": "exact", "value": value} for name, value in call["args"].items()}
        return {"tool": call["tool"], "args": args}

    def trace(turns, calls):
        made = [[(c["tool"], c["args"], "ok") for c in each] for each in calls]
        return messages((t["user"], each, "Done.") for t, each in zip(turns, made, strict=True))

    cases, right, moved = [], [], {}
    for row in map(json.loads, BFCL.read_text(encoding="utf-8").splitlines()):
        turns, calls = row["turns"], [turn["calls"] for turn in row["turns"]]
        listed = [{"input": t["user"], "expected": list(map(expected, t["calls"]))} for t in turns]
        cases.append({"id": row["id"], "turns": listed})
        right.append({"id": row["id"], "trace": trace(turns, calls)})
        for at in (at for at in range(len(turns) - 1) if calls[at]):
            late = [*calls[:at], calls[at][:-1], calls[at][-1:] + calls[at + 1], *calls[at + 2 :]]
            moved.setdefault(row["id"], []).append((at, trace(turns, late)))
    assert evalsmith.check_agent_cases(cases, right).statuses == {"passed": 50}
    wrong = [{"id": case, "trace": log} for case, logs in moved.items() for _, log in logs]
    details = evalsmith.check_agent_cases(cases, wrong).details(moved)
    assert len(details) == 50
    for case, logs in moved.items():
        for (at, _), trial in zip(logs, details[case].trials, strict=True):
            assert trial.failures[0].startswith(f"turn {at + 1}: ")


def test_a_turn_that_expects_no_calls_allows_none_under_a_lax_order():
    cases = [{"id": "a", "turns": [{"input": "My order?", "expected": []}]}]

    def result(calls, **options):
        traces = [{"id": "a", "trace": messages([("My order?", calls, "Sure?")])}]
        return evalsmith.check_agent_cases(cases, traces, order="lax", **options)

    assert result([]).passed
    assert result([FIND]).per_case[0].failures == ["turn 1: call 1 to find was not expected"]
    assert [w.code for w in result([], extra_calls="allow").warnings] == ["nothing_checked"]
