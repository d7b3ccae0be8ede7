import functools
import json
import re
import sys

import numpy as np
import pytest
from checks.check_helpers import outcome, refusal
from hypothesis import given
from hypothesis import strategies as st

import evalsmith


def any_of(*checks, **options):
    return {"type": "any_of", "checks": list(checks), **options}


# Each of these holds, does not hold, or cannot be evaluated on the output below.
LEAVES = [
    ({"type": "contains", "value": "yes"}, True),
    ({"type": "regex", "pattern": "^yes$", "extract": "/a"}, True),
    ({"type": "exact", "value": "no"}, False),
    ({"type": "regex", "pattern": "no"}, False),
    ({"type": "regex", "pattern": "no", "extract": "/b"}, None),
    ({"type": "number", "value": 1, "extract": "number"}, None),
]


def negate(pair):
    check, truth = pair
    return {**check, "not": not check.get("not")}, None if truth is None else not truth


def join(pairs):
    truths = [truth for _, truth in pairs]
    return any_of(*(c for c, _ in pairs)), any(truths) or (None if None in truths else False)


@given(
    st.recursive(
        st.sampled_from(LEAVES),
        lambda inner: inner.map(negate) | st.lists(inner, min_size=1, max_size=3).map(join),
    )
)
def test_any_of_follows_three_valued_logic(pair):
    check, truth = pair
    assert outcome(check, '{"a": "yes"}').passed == (truth is True)


YES, NO = {"type": "exact", "value": "yes"}, {"type": "regex", "pattern": "^no"}


def test_any_of_extracts_before_its_alternatives_do():
    check = any_of(YES, NO, {**YES, "extract": "/b"}, extract="/a")
    for value in ("yes", "nope", {"b": "yes"}):
        assert outcome(check, json.dumps({"a": value})).passed
    assert not outcome(check, '{"a": "maybe", "b": "yes"}').passed


def test_a_pointer_on_any_of_keeps_the_type_for_json_checks():
    check = any_of({"type": "json_equals", "value": 7}, YES, extract="/a")
    assert outcome(check, '{"a": 7}').passed
    assert outcome(check, '{"a": "yes"}').passed
    assert not outcome(check, '{"a": "7"}').passed


def test_any_of_says_what_it_wanted_and_found():
    assert outcome(any_of(YES, NO), "x").failures == ['should be "yes" or match /^no/, but is "x"']
    assert outcome(any_of(YES, NO, **{"not": True}), "nope").failures == [
        'should not be "yes" or match /^no/, but has "no"'
    ]


def test_deep_nesting_is_quick_and_its_message_short():
    check = NO
    for _ in range(51):
        check = any_of(check, **{"not": True})
    (failure,) = outcome(check, "no").failures
    assert len(failure) < 1000


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (any_of(), "at least 1"),
        (
            any_of(YES, {"type": "length", "maxx": 1}),
            '"maxx". Did you mean "max"',
        ),
        (any_of({"type": "length", "min": 0}), "cannot fail"),
        (any_of({"type": "icontains", "value": "a"}), "unknown type"),
        ({"type": "function", "function": "os.system"}, "unknown type"),
        ({"function": "os.system"}, '"type" is missing'),
        ("os.system", "should be an object"),
    ],
)
def test_a_bad_alternative_or_named_code_is_refused(check, message):
    assert message in refusal(check)


def is_short(text):
    return len(text) < 5


def asserts(text):
    if text != "ok":
        raise AssertionError("wanted\nok")
    return True


@pytest.mark.parametrize(
    ("function", "failure"),
    [
        (is_short, "should satisfy is_short"),
        (functools.partial(is_short), "should satisfy is_short"),
        (str.islower, "should satisfy islower"),
        (lambda text: np.int64(len(text)) < 5, "should satisfy <lambda> (line "),
        (lambda text: text == "ok" or f"is {text}", "but is Too long"),
        (lambda text: text == "ok" or "", "should satisfy"),
        (asserts, "but an assertion failed: wanted ok"),
    ],
)
def test_a_function_is_a_check(function, failure):
    assert outcome(function, "ok").passed
    assert failure in outcome(function, "Too long").failures[0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda text: None, "of type NoneType"),
        (lambda text: 0.2, "of type float"),
        (lambda text: (False, "why"), "of type tuple"),
        (lambda text: re.search("a", text), "of type Match"),
        (json.loads, "loads raised JSONDecodeError"),
        (lambda: True, "raised TypeError"),
        (lambda text: sys.exit(0), "raised SystemExit"),
    ],
)
@pytest.mark.parametrize("negated", [False, True])
def test_a_function_without_a_verdict_stops_the_run(function, message, negated):
    with pytest.raises(evalsmith.InputError, match=f'case "c": the function .*{message}'):
        outcome(any_of(function, **{"not": True}) if negated else function, "a")


def test_a_function_is_called_once_with_the_extracted_text():
    seen = []

    def remembers(text):
        seen.append(text)
        return True

    assert not outcome(any_of(remembers, extract="/a", **{"not": True}), '{"a": "x"}').passed
    assert seen == ["x"]


def test_a_function_can_be_shared_by_all_cases():
    result = evalsmith.detect_prompt_regression(
        [{"id": "a"}], {"a": "ok"}, {"a": "too long"}, checks=[is_short]
    )
    assert result.regressions == ["a"]
