"""Telling a broken case from a flaky one. The tests are held to enumeration and to SciPy."""

import json
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from cases.scenarios import as_agent, as_prompts, both_kinds, many, rate_of, report, statuses, words
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, hypergeom
from support import DATA, needs_data, write
from support import evalsmith as command

import evalsmith
from evalsmith import InputError

SIDE = st.text("+-", min_size=1, max_size=5)


def dealings(before, now):
    """The candidate's passes under every way of dealing a case's trials to the two sides."""
    every = before + now
    return Counter("".join(hand).count("+") for hand in combinations(every, len(now)))


def chances(before, now):
    ways = dealings(before, now)
    return {passes: Fraction(n, ways.total()) for passes, n in ways.items()}


def run(pairs, **options):
    before, now = ({f"c{n}": pair[at] for n, pair in enumerate(pairs)} for at in range(2))
    return as_prompts(now, before, **options)


@settings(max_examples=3 * settings().max_examples)
@given(st.lists(st.tuples(SIDE, SIDE), min_size=1, max_size=4))
def test_the_overall_p_value_is_that_of_enumeration(pairs):
    observed, low, high = sum(now.count("+") for _, now in pairs), 0, 0
    for outcome in product(*(chances(*pair).items() for pair in pairs)):
        total, chance = sum(passes for passes, _ in outcome), np.prod([c for _, c in outcome])
        low, high = low + chance * (total <= observed), high + chance * (total >= observed)
    result = run(pairs, fail_on="conclusive")
    assert result.p_value == pytest.approx(min(1, 2 * low, 2 * high))
    fell = any("-" in n and n.count("+") / len(n) < b.count("+") / len(b) for b, n in pairs)
    assert result.declined == (low <= Fraction(1, 40) and fell)


@settings(max_examples=3 * settings().max_examples)
@given(
    st.lists(st.tuples(st.just("+++++") | SIDE, st.just("-----") | SIDE), min_size=1, max_size=9)
)
def test_the_broken_cases_are_those_of_enumeration(pairs):
    tables = [chances(*pair) for pair in pairs]

    def fisher(table, passes):
        return sum(chance for k, chance in table.items() if k <= passes)

    def adjusted(p):
        return sum(c for table in tables for k, c in table.items() if fisher(table, k) <= p)

    own = [fisher(table, now.count("+")) for table, (_, now) in zip(tables, pairs, strict=True)]
    assert run(pairs).broken == [
        f"c{n}" for n, p in enumerate(own) if adjusted(p) <= Fraction(1, 40)
    ]


@pytest.mark.parametrize(
    ("worse", "better"), [(6, 0), (40, 20), (500, 440), (700, 610), (3000, 2990)]
)
def test_one_trial_a_side_is_mcnemars_test(worse, better):
    result = run([("+", "-")] * worse + [("-", "+")] * better)
    assert result.p_value == pytest.approx(binomtest(worse, worse + better).pvalue, rel=1e-4)


@pytest.mark.parametrize(
    ("trials", "change"), [((5, 5), 1), ((5, 5), 0.9), ((3, 8), 0.96), ((1, 6), 1.05)]
)
def test_the_approximation_for_large_sets_agrees_with_exact_convolution(trials, change):
    rng = random.Random(7)
    rates = [rng.random() for _ in range(1500)]
    pairs = [
        [
            "".join("+-"[rng.random() >= rate * f] for _ in range(n))
            for n, f in zip(trials, (1, change), strict=True)
        ]
        for rate in rates
    ]
    exact = np.ones(1)
    for before, now in pairs:
        passes = (before + now).count("+")
        exact = np.convolve(
            exact, hypergeom.pmf(range(trials[1] + 1), sum(trials), passes, trials[1])
        )
    observed = sum(now.count("+") for _, now in pairs)
    expected = min(1, 2 * exact[: observed + 1].sum(), 2 * exact[observed:].sum())
    assert run(pairs).p_value == pytest.approx(expected, rel=1e-3)


@both_kinds
@pytest.mark.parametrize("fail_on", ["any", "conclusive"])
def test_cases_that_fall_from_nine_in_ten_to_none_fail(check, fail_on):
    before = many(50, "+" * 9 + "-")
    result = check(before | many(40, "-" * 10), before, fail_on=fail_on)
    assert (result.passed, len(result.broken)) == (False, 40)
    assert "passed 9 of 10, now 0 of 10" in words(result)


@both_kinds
def test_five_cases_that_always_passed_and_never_do_are_broken(check):
    result = check(many(5, "-" * 20), many(5, "+" * 20), fail_on="conclusive")
    assert (result.passed, result.statuses) == (False, {"broken": 5})


@both_kinds
def test_a_case_that_meets_its_min_pass_rate_is_never_broken(check):
    sides = many(5, "+" * 20 + "-" * 20), many(5, "+" * 40)
    assert not check(*sides, fail_on="conclusive").passed
    result = check(*sides, fail_on="conclusive", min_pass_rate=0.5)
    assert (result.passed, result.broken, result.p_value < 0.0001) == (True, [], True)


@both_kinds
def test_a_decline_among_cases_that_never_passed_whole_fails(check):
    result = check(many(30, "++--"), many(30, "+++-"), fail_on="conclusive")
    assert (result.passed, result.regressions, set(statuses(result).values())) == (
        False,
        [],
        {"flaky"},
    )
    assert "from 0.7500 to 0.5000: -0.2500, 95% interval [-0.3" in words(result)


@both_kinds
@pytest.mark.parametrize(
    ("worse", "better", "is_noise"), [(2, 1, False), (9, 3, False), (8, 7, True)]
)
def test_single_trials_look_like_noise_only_if_many_move_each_way(check, worse, better, is_noise):
    fell, rose = [f"fell{n}" for n in range(worse)], [f"rose{n}" for n in range(better)]
    before = dict.fromkeys(fell, "+") | dict.fromkeys(rose, "-")
    result = check(dict.fromkeys(fell, "-") | dict.fromkeys(rose, "+"), before)
    assert (result.passed, "looks like noise" in words(result)) == (False, is_noise)


@both_kinds
def test_noise_under_any_names_conclusive_and_the_trials_that_would_do(check):
    before = many(9, "++") | {"a": "++", "b": "+-"}
    result = check(before | {"a": "+-", "b": "++"}, before)
    assert not result.passed
    assert "looks like noise; consider `failOn: conclusive`" in words(result)
    assert f"{result.trials_needed} a case, on both sides" in words(result)
    enough = result.trials_needed
    steady = many(9, "+" * enough) | {"a": "+" * (enough - 1) + "-"}
    again = check(steady | {"c0": "-" * enough}, steady, fail_on="conclusive")
    assert (again.broken, again.trials_needed) == (["c0"], None)


@both_kinds
def test_a_drop_limit_on_a_pass_rate_leaves_new_cases_out(check):
    before = many(10, "+")
    now = before | many(2, "-") | many(8, "+", "new")
    rate = rate_of(check(before))
    tags = {"c0": {"tags": ["Billing "]}, "c5": {"tags": ["billing"]}}

    def gates(**limits):
        result = check(now, before, tags, fail_on="conclusive", max_drop=limits)
        whole = json.loads(report(result, format="json").content)
        assert result.passed == whole["passed"]
        return [(gate["actual"], gate["passed"]) for gate in whole["gates"]]

    assert gates(**{rate: 0.2}) == [(0.2, True)]
    assert gates(**{rate: 0.19, f"{rate}[billing]": 0.4}) == [(0.2, False), (0.5, False)]
    with pytest.raises(InputError, match="unknown tag"):
        gates(**{f"{rate}[biling]": 0.1})
    with pytest.raises(InputError, match="needs a baseline"):
        check(now, max_drop={rate: 0.1})


def test_a_drop_limit_on_pass_hat_k():
    before, now = many(8, "+++"), many(8, "+++") | many(4, "++-")
    [change] = as_agent(now, before, max_drop={"pass^2": 0.1}).drop_limits
    assert (change.baseline, change.candidate) == pytest.approx((1, 2 / 3))
    with pytest.raises(InputError, match="needs 4 trials"):
        as_agent(now, before, max_drop={"pass^4": 0.1})


def test_the_command_takes_drop_limits_for_any_section(tmp_path):
    golden = [{"id": n, "checks": [{"type": "exact", "value": "y"}]} for n in range(8)]
    before = dict.fromkeys(range(8), "y")
    files = [
        write(tmp_path / f"{n}.json", v) for n, v in enumerate((golden, before, before | {0: "n"}))
    ]
    tolerant = ("prompts", *files, "--fail-on", "conclusive", "--max-drop")
    assert command(*tolerant, "prompt_pass_rate=0.125").returncode == 0
    assert "prompt_pass_rate fell by 0.1250" in command(*tolerant, "prompt_pass_rate=0.1").stdout
    assert command(*tolerant, "agent_pass_rate=0.1").returncode == 2


@needs_data
def test_a_real_agent_against_itself_passes_under_conclusive():
    [file] = (DATA / "traces" / "tau-bench").glob("*.json*")
    runs = json.loads(file.read_bytes())
    for half in combinations(range(4), 2):
        sides = [{}, {}]
        for each in runs:
            side, case = sides[each["trial"] in half], str(each["task_id"])
            side[case] = side.get(case, "") + "-+"[each["reward"] == 1]
        assert not as_agent(*sides).passed
        assert evalsmith.generate_report(agent_cases=as_agent(*sides, fail_on="conclusive")).passed
