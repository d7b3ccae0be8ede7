"""Matchers and rules, on one trace."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from evalsmith import check_tool_calls
from evalsmith.errors import InputError


def named(*tools):
    return [{"tool": tool} for tool in tools]


def with_x(value):
    return [{"tool": "f", "args": {"x": value}}]


def codes(result):
    return [warning.code for warning in result.warnings]


MATCHERS = [
    (120, [120, 120.0], ["120", 121]),
    (True, [True], [1, "true"]),
    (1, [1.0], [True]),
    ("café", ["café", unicodedata.normalize("NFD", "café")], ["Café"]),
    ({"type": "exact", "value": None}, [None], [0, ""]),
    ({"type": "exact", "value": {"a": 1, "b": [2]}}, [{"b": [2.0], "a": 1}], [{"a": 1}]),
    ({"type": "any"}, [None, 0, ""], []),
    ({"type": "regex", "pattern": r"^inv-\d+$", "flags": "i"}, ["INV-7"], ["INV-7\n", "x"]),
    ({"type": "regex", "pattern": "7"}, ["a7"], [7, ["7"]]),
    ({"type": "subset", "value": {"a": [1]}}, [{"a": [2, 1], "b": 0}], [{"a": [2]}, [1]]),
    ({"type": "one_of", "values": ["a", 1, [2]]}, ["a", 1.0, [2]], [True, 2]),
    ({"type": "number", "value": 10, "tolerance": 0.5}, [9.5, 10.5], [10.6, "10"]),
    ({"type": "number", "value": 200, "relativeTolerance": 0.01}, [202], [203]),
    ({"type": "contains", "value": "late"}, ["Too LATE"], ["early", ["late"]]),
    ({"type": "json_schema", "schema": {"type": "array", "minItems": 1}}, [[0]], [[], "[0]"]),
    ({"type": "exact", "value": "a", "optional": False}, ["a"], [" a"]),
    ({"type": "exact", "value": "a", "trim": True}, ["a", " a\n"], ["b", ["a"]]),
    ({"type": "one_of", "values": ["Ab", ["C"]], "caseSensitive": False}, ["aB", ["c"]], ["a", 1]),
    ({"type": "starts_with", "value": "12"}, ["123"], [123, "312"]),
    ({"type": "contains", "value": "drop", "not": True}, ["select", ""], ["DROP it", ["drop"]]),
    ({"type": "regex", "pattern": "^rm ", "not": True}, ["ls"], ["rm -r", None]),
    ({"type": "number", "value": 0, "not": True}, [1], [0, "0"]),
    (
        {"type": "exact", "value": 7, "extract": "/a/0"},
        [{"a": [7]}, '{"a": [7]}'],
        [{"a": ["7"]}, 7],
    ),
    ({"type": "number", "value": 7, "extract": "number"}, ["pay $7", 7], ["pay $8", "pay"]),
    (
        {
            "type": "any_of",
            "checks": [{"type": "exact", "value": 1}, {"type": "regex", "pattern": "b"}],
        },
        [1, "abc"],
        [2, "a"],
    ),
]


@pytest.mark.parametrize(("matcher", "good", "bad"), MATCHERS)
def test_matchers(matcher, good, bad):
    for value in good:
        assert check_tool_calls(with_x(value), with_x(matcher)).passed, value
    for trace in [*map(with_x, bad), named("f")]:
        [step] = check_tool_calls(trace, with_x(matcher)).steps
        assert (step.passed, step.kind, step.nearest_index) == (False, "wrong_arguments", 0)
        assert step.reasons[0].startswith("call 1: x")


VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 0, "1", "é", "e\u0301"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@given(st.sampled_from(["exact", "subset"]), st.lists(VALUES, min_size=1, max_size=8), st.data())
def test_a_matcher_decides_alike_among_many_calls(kind, values, data):
    expected = with_x({"type": kind, "value": data.draw(st.sampled_from(values))})
    trace = [call for value in [*range(10, 20), *values] for call in with_x(value)]
    alone = [at for at, call in enumerate(trace) if check_tool_calls([call], expected).passed]
    steps = check_tool_calls(trace, expected * len(trace), order="lax").steps
    assert [step.matched_index for step in steps if step.passed] == alone


def test_absent_passes_only_when_the_argument_is_not_passed():
    absent = with_x({"type": "absent"})
    assert check_tool_calls([{"tool": "f", "args": {"y": 1}}], absent).passed
    assert check_tool_calls(named("f"), absent).passed
    assert not check_tool_calls(with_x(None), absent).passed


@pytest.mark.parametrize(
    ("call", "reason", "warned"),
    [
        ({"tool": "f", "args": '{"x": tru'}, "are not valid JSON", True),
        ({"tool": "f", "args": ""}, "are empty", True),
        ({"tool": "f", "args": "[1]"}, "are not a JSON object", True),
        ({"tool": "f", "args": "[" * 5000}, "are not valid JSON", True),
        ({"tool": "f", "args": None}, "were not recorded", False),
        ({"tool": "f", "argz": {"x": 1}}, "were not recorded", False),
    ],
)
def test_unreadable_arguments_fail_even_absent(call, reason, warned):
    result = check_tool_calls([call], with_x({"type": "absent"}))
    assert not result.passed
    assert reason in result.steps[0].reasons[0]
    assert codes(result) == (["unreadable_arguments"] if warned else [])
    assert check_tool_calls([call], named("f")).passed


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        ([{"tool": "f", "arguments": {}}], 'unknown key "arguments"'),
        (with_x({"type": "exact", "valeu": 1}), r'\[0\].args.x: unknown key "valeu".*"value"'),
        (with_x({"type": "exact", "value": 1, "name": "x"}), "only a check on the answer"),
        (with_x({"type": "absent", "not": True}), "cannot be negated"),
        (with_x({"type": "any_of", "checks": [{"type": "any"}]}), "unknown type"),
        (with_x({"type": "exact"}), 'key "value" is missing'),
        (with_x({"type": "oneof", "values": [1]}), 'Did you mean "one_of"'),
        (with_x({"type": "one_of", "values": []}), "at least 1"),
        (with_x({"type": "regex", "pattern": "("}), "not a valid JavaScript regex"),
        (with_x({"type": "json_schema", "schema": {"type": "nope"}}), "schema is not valid"),
        (with_x({"pattern": "a"}), "is not a matcher"),
        (with_x(None), "is not a matcher"),
        ({"calls": []}, "should be a list"),
    ],
)
def test_a_bad_expected_call_is_refused(expected, message):
    with pytest.raises(InputError, match=message):
        check_tool_calls([], expected)


def test_expected_calls_may_be_yaml_and_an_error_gives_the_line(tmp_path):
    text = "- tool: f\n  args:\n    x: 2024-05-20\n    y: {type: absent}\n"
    assert check_tool_calls(with_x("2024-05-20"), write(tmp_path / "e.yaml", text)).passed
    with pytest.raises(InputError, match=r"e.yaml:4: .*absent"):
        check_tool_calls([], write(tmp_path / "e.yaml", text.replace("absent", "absnt")))


def test_a_failed_step_names_the_nearest_call_and_the_path():
    def book(user, date):
        return {"user": user, "flights": [{"date": "05-20"}, {"date": date}]}

    trace = [
        {"tool": "think"},
        {"tool": "book", "args": book("bo", "05-22")},
        {"tool": "book", "args": book("al", "05-22")},
    ]
    flights = {"type": "exact", "value": book("al", "05-21")["flights"]}
    expected = [{"tool": "book", "args": {"user": "al", "flights": flights}}]
    result = check_tool_calls(trace, expected, order="lax", ignore_tools=["think"])
    [step] = result.steps
    assert (step.nearest_index, step.path, step.matched_index) == (2, "flights[1].date", None)
    assert step.reasons == ['call 3: flights[1].date should be "05-21", not "05-22"']
    assert step.expected_args == expected[0]["args"]


def test_long_texts_are_shown_where_they_differ():
    [step] = check_tool_calls(with_x("a" * 200 + "X"), with_x("a" * 200 + "Y")).steps
    assert 'aY", not' in step.reasons[0] and step.reasons[0].endswith('aX"')


def test_each_kind_of_failed_step():
    result = check_tool_calls(named("b", "a", "z"), named("a", "b", "c", "d"))
    assert [(step.kind, step.nearest_index) for step in result.steps] == [
        ("wrong_order", 1),
        ("wrong_order", 0),
        ("missing_call", 2),
        ("missing_call", None),
    ]
    again = check_tool_calls(named("a"), named("a", "a"), order="lax").steps[1]
    assert again.reasons == ["no call to a is left: call 1 is paired with step 1"]


def test_filters_apply_to_both_sides_and_indices_stay_those_of_the_trace():
    trace, expected = named("read", "write", "read", "write"), named("list", "write")
    for rule in ({"only_tools": ["write"]}, {"ignore_tools": ["read", "list"]}):
        result = check_tool_calls(trace, expected, **rule)
        assert [step.matched_index for step in result.steps] == [1]
        assert [(v.kind, v.index) for v in result.violations] == [("extra_call", 3)]
        assert (result.score, result.precision, result.f1) == (1, 0.5, pytest.approx(2 / 3))
        assert result.calls == ["read", "write", "read", "write"]


def test_forbidden_tools_and_max_calls_see_the_unfiltered_trace():
    trace = [{"tool": "a"}, {"tool": "drop", "failed": True}]
    rules = {"only_tools": ["a"], "failed_calls": "ignore", "forbidden_tools": ["drop"]}
    result = check_tool_calls(trace, named("a"), max_calls=1, **rules)
    assert (result.passed, result.score) == (False, 1)
    kinds = [(violation.kind, violation.index) for violation in result.violations]
    assert kinds == [("forbidden_tool", 1), ("too_many_calls", None)]
    assert check_tool_calls(trace, named("a"), max_calls=2, only_tools=["a"]).passed
    assert not check_tool_calls(named("a"), named("a"), max_calls=0).passed


def test_an_ignored_failure_satisfies_no_step():
    trace = [{"tool": "pay", "result": "Error: declined"}]
    assert check_tool_calls(trace, named("pay")).passed
    result = check_tool_calls(trace, named("pay"), failed_calls="ignore", error_pattern="^Error")
    assert result.steps[0].reasons == ["call 1 to pay failed, and is left out"]


@pytest.mark.parametrize("rule", ["only_tools", "forbidden_tools"])
@pytest.mark.parametrize("slip", ["delete_acount", "deleteAccount", "delete_accuont"])
def test_a_slip_in_a_tools_name_does_not_switch_the_check_off(rule, slip):
    result = check_tool_calls(named("delete_account"), [], order="lax", **{rule: [slip]})
    assert not result.passed
    assert 'Did you mean "delete_account"' in result.warnings[0].message
    meant = {rule: [slip], "ignore_tools": ["delete_account"]}
    assert check_tool_calls(named("delete_account"), [], **meant).passed


@pytest.mark.parametrize(
    ("called", "banned"),
    [
        ("get_user", "get_users"),
        ("get_cart", "get_card"),
        ("user_roles", "users_roles"),
        ("mcp__files__remove", "remove"),
        ("crm_delete_user", "delete_user"),
        ("CrmDeleteUser", "delete_*"),
        ("bookFlight", "book_*"),
    ],
)
def test_a_name_that_may_be_another_tools_stops_the_pass(called, banned):
    result = check_tool_calls(named(called), [], order="lax", forbidden_tools=[banned])
    assert (result.passed, codes(result)) == (False, ["similar_tool"])


@pytest.mark.parametrize(
    ("called", "banned"),
    [
        ("get_user", "set_user"),
        ("find_v1", "find_v2"),
        ("booking_lookup", "book_*"),
        ("cancellation_policy", "cancel_*"),
        ("undelete_user", "delete_user"),
        ("delete_user_note", "delete_user"),
    ],
)
def test_similar_tools_are_not_slips(called, banned):
    result = check_tool_calls(named(called), [], order="lax", forbidden_tools=[banned])
    assert (result.passed, result.warnings) == (True, [])


@pytest.mark.parametrize(
    ("trace", "expected", "rules", "code"),
    [
        (named("a"), named("b"), {"ignore_tools": ["*"]}, "nothing_checked"),
        (named("a"), [], {"order": "lax"}, "nothing_checked"),
        (named("a"), named("a"), {"error_pattern": "x"}, "unused_error_pattern"),
        (named("a"), named("a"), {"failed_calls": "ignore"}, "no_results"),
        ([{"role": "tool", "tool_call_id": "1", "content": ""}], [], {}, "results_without_calls"),
    ],
)
def test_a_check_that_a_regression_could_slip_through_does_not_pass(trace, expected, rules, code):
    result = check_tool_calls(trace, expected, **rules)
    assert (result.passed, codes(result)) == (False, [code])


def test_too_many_pairs_are_refused():
    with pytest.raises(InputError, match="limit of 25,000,000 pairs"):
        check_tool_calls(named("a") * 5001, named("a") * 5000)


def test_a_tuple_is_a_list_on_both_sides():
    wanted = {"type": "exact", "value": {"at": (1, 2)}}
    assert check_tool_calls(with_x({"at": (1, 2)}), with_x(wanted)).passed
