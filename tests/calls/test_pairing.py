"""Every order, held to brute force."""

import random
from itertools import accumulate, combinations, groupby, permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalsmith


@st.composite
def problems(draw):
    """Any relation between up to five steps and six calls, and each call's turn."""
    calls = draw(st.integers(0, 6))
    row = st.lists(st.booleans(), min_size=calls, max_size=calls)
    new_turn = draw(row)
    return draw(st.lists(row, max_size=5)), [sum(new_turn[: at + 1]) for at in range(calls)]


def check(fits, groups, **rules):
    trace = [{"tool": "t", "args": {"n": n}, "group": group} for n, group in enumerate(groups)]
    allowed = [[-1, *(n for n, fit in enumerate(row) if fit)] for row in fits]
    expected = [{"tool": "t", "args": {"n": {"type": "one_of", "values": v}}} for v in allowed]
    return evalsmith.check_tool_calls(trace, expected, **rules)


def arrangements(groups, parallel):
    if parallel != "any_order":
        return [list(range(len(groups)))]
    turns = [list(turn) for _, turn in groupby(range(len(groups)), groups.__getitem__)]
    return [[n for turn in way for n in turn] for way in product(*map(permutations, turns))]


def pairings(fits, calls):
    """Every way to give some steps distinct calls that fit them."""
    options = [[None, *(n for n in range(calls) if row[n])] for row in fits]
    for choice in product(*options):
        pairs = {step: n for step, n in enumerate(choice) if n is not None}
        if len(set(pairs.values())) == len(pairs):
            yield pairs


def is_allowed(order, pairs, places):
    if order == "strict":
        return all(places[n] == step for step, n in pairs.items())
    return order == "lax" or all(places[a] < places[b] for a, b in combinations(pairs.values(), 2))


@pytest.mark.parametrize("parallel", ["in_order", "any_order"])
@pytest.mark.parametrize("order", ["strict", "lax", "in_order"])
@settings(max_examples=4 * settings().max_examples)
@given(problems(), st.sampled_from([None, "allow", "forbid"]))
def test_the_pairing_is_allowed_and_none_is_larger(order, parallel, problem, extra_calls):
    fits, groups = problem
    ways = [{n: at for at, n in enumerate(way)} for way in arrangements(groups, parallel)]

    def allowed(pairs):
        return any(is_allowed(order, pairs, places) for places in ways)

    candidates = sorted(pairings(fits, len(groups)), key=len, reverse=True)
    best = len(next(filter(allowed, candidates)))
    result = check(fits, groups, order=order, parallel=parallel, extra_calls=extra_calls)
    found = {at: step.matched_index for at, step in enumerate(result.steps) if step.passed}
    assert found in candidates and allowed(found) and len(found) == best

    extras = max(len(groups) - len(fits), 0) if order == "strict" else len(groups) - best
    forbidden = extra_calls == "forbid" or (extra_calls is None and order == "strict")
    assert len(result.unexpected) == extras
    assert not {call.index for call in result.unexpected} & set(found.values())
    assert len(result.violations) == (extras if forbidden else 0)
    could_fail = bool(fits) or forbidden
    assert result.passed == (could_fail and best == len(fits) and not (forbidden and extras))
    assert result.score == (best / len(fits) if fits else 1)
    assert result.precision == (best / len(groups) if groups else 1)
    assert all(step.reasons and step.kind for step in result.steps if not step.passed)


@settings(max_examples=4 * settings().max_examples)
@given(problems())
def test_lax_takes_the_earliest_calls_that_any_largest_pairing_can(problem):
    fits, groups = problem
    used = [sorted(pairs.values()) for pairs in pairings(fits, len(groups))]
    steps = check(fits, groups, order="lax").steps
    found = sorted(step.matched_index for step in steps if step.passed)
    assert found == min(used, key=lambda calls: (-len(calls), calls))


@pytest.mark.parametrize("order", ["lax", "in_order"])
def test_identical_steps_take_identical_calls_in_order(order):
    result = evalsmith.check_tool_calls([{"tool": "t"}] * 3, [{"tool": "t"}] * 2, order=order)
    assert [step.matched_index for step in result.steps] == [0, 1]


SIZE = 2000


@pytest.mark.parametrize(
    ("order", "parallel", "matched"),
    [
        ("strict", "in_order", 0),
        ("strict", "any_order", SIZE),
        ("lax", "in_order", SIZE),
        ("in_order", "in_order", 1),
        ("in_order", "any_order", SIZE),
    ],
)
def test_2000_near_identical_calls_in_reverse(order, parallel, matched):
    values = [{"page": {"size": 50, "number": n}} for n in range(SIZE)]
    trace = [{"tool": "t", "args": {"q": value}, "group": 0} for value in reversed(values)]
    expected = [{"tool": "t", "args": {"q": {"type": "subset", "value": v}}} for v in values]
    result = evalsmith.check_tool_calls(trace, expected, order=order, parallel=parallel)
    assert sum(step.passed for step in result.steps) == matched
    assert len(result.summary) < 100


def test_a_reshuffle_through_2000_steps_needs_no_recursion():
    trace = [{"tool": "t", "args": {"n": n}} for n in range(SIZE)]
    choices = [*([n, n + 1] for n in range(SIZE - 1)), [0]]
    expected = [{"tool": "t", "args": {"n": {"type": "one_of", "values": v}}} for v in choices]
    result = evalsmith.check_tool_calls(trace, expected, order="lax")
    assert [step.matched_index for step in result.steps] == [*range(1, SIZE), 0]


@st.composite
def loose_problems(draw):
    """Steps that name up to three tools and may be optional, and calls in turns."""
    tools = st.lists(st.sampled_from("abc"), min_size=1, max_size=3, unique=True)
    steps = draw(st.lists(st.tuples(tools, st.booleans()), max_size=5))
    calls = draw(st.lists(st.tuples(st.sampled_from("abcd"), st.booleans()), max_size=5))
    return steps, [tool for tool, _ in calls], list(accumulate(int(new) for _, new in calls))


@pytest.mark.parametrize("parallel", ["in_order", "any_order"])
@pytest.mark.parametrize("order", ["strict", "lax", "in_order"])
@settings(max_examples=8 * settings().max_examples)
@given(loose_problems(), st.sampled_from(["allow", "forbid"]))
def test_optional_steps_and_alternatives(order, parallel, problem, extra_calls):
    steps, tools, groups = problem
    ways = [{n: at for at, n in enumerate(way)} for way in arrangements(groups, parallel)]
    required = {at for at, (_, optional) in enumerate(steps) if not optional}

    def allowed(pairs):
        # Under strict order, an optional step has a place only if it has a call.
        place = {step: at for at, step in enumerate(sorted(required | pairs.keys()))}
        return any(
            is_allowed(order, {place[s]: n for s, n in sorted(pairs.items())}, way) for way in ways
        )

    def worth(pairs):
        return len(required & pairs.keys()), len(pairs)

    fits = [[tool in names for tool in tools] for names, _ in steps]
    best = max(map(worth, filter(allowed, pairings(fits, len(tools)))))
    result = evalsmith.check_tool_calls(
        [{"tool": tool, "group": group} for tool, group in zip(tools, groups, strict=True)],
        [{"tool": names, "optional": optional} for names, optional in steps],
        order=order,
        parallel=parallel,
        extra_calls=extra_calls,
        max_calls=9,
    )
    found = {
        at: s.matched_index for at, s in enumerate(result.steps) if s.matched_index is not None
    }
    passes = best[0] == len(required) and (extra_calls == "allow" or best[1] == len(tools))
    assert all(fits[step][n] for step, n in found.items()) and allowed(found)
    assert len(set(found.values())) == len(found)
    assert result.passed == passes == (not result.faults)
    # In a failing parallel turn, a required step keeps its call even if that costs a later one.
    assert worth(found) == best or (order, parallel, best[0] < len(required)) == (
        "strict",
        "any_order",
        True,
    )


@pytest.mark.parametrize("size", [2, 400])
def test_a_long_trace_in_parallel_turns_has_an_exact_verdict(size):
    rng = random.Random(size)
    tools = [f"t{rng.randrange(40)}" for _ in range(1200)]
    expected = [{"tool": tool} for tool in tools]

    def run(turns):
        trace = [{"tool": tool, "group": at} for at, turn in enumerate(turns) for tool in turn]
        return evalsmith.check_tool_calls(trace, expected, "in_order", parallel="any_order")

    turns = [rng.sample(tools[at : at + size], size) for at in range(0, len(tools), size)]
    assert run([["t1", "t2"] * 50, *turns]).passed
    lost_one = run([turns[0][1:], *turns[1:]])
    assert (lost_one.score, lost_one.warnings) == (1199 / 1200, [])
    assert not run(turns[::-1]).passed
