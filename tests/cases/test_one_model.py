"""Agent cases and prompt cases are one model."""

from xml.etree import ElementTree

from cases.scenarios import as_agent, as_prompts, both_kinds, report, statuses
from hypothesis import given, settings
from hypothesis import strategies as st

SHARED = (
    *("passed", "statuses", "case_pass_rate", "trial_pass_rate", "failed_cases", "p_value"),
    *("regressed", "declined", "broken", "flaky", "trials_needed"),
)
MARKS = st.sampled_from(["+" * 7, "-" * 7, "+", "-", ""]) | st.text("++--!", max_size=7)
OWN = st.fixed_dictionaries(
    {},
    optional={
        "tags": st.lists(st.sampled_from(["a", "A ", "b"]), max_size=2),
        "minPassRate": st.sampled_from([0.3, 0.5, 1]),
        "knownFailure": st.just("a reason"),
    },
)


@settings(max_examples=5 * settings().max_examples)
@given(
    st.lists(st.tuples(MARKS, MARKS, OWN), max_size=12),
    st.booleans(),
    st.sampled_from(["any", "conclusive"]),
    st.sampled_from([1, 0.6]),
)
def test_one_scenario_has_one_outcome(rows, has_baseline, fail_on, min_pass_rate):
    now, before, own = ({f"c{n}": row[at] for n, row in enumerate(rows)} for at in range(3))
    now, before = now | {"first": "+"}, before | {"first": "+-"}
    given = now, before if has_baseline else None, own
    agent, prompts = (
        check(*given, fail_on=fail_on, min_pass_rate=min_pass_rate)
        for check in (as_agent, as_prompts)
    )
    assert statuses(agent) == statuses(prompts)
    assert [getattr(agent, key) for key in SHARED] == [getattr(prompts, key) for key in SHARED]
    assert (agent.regressions or [], agent.improvements or []) == (
        prompts.regressions,
        prompts.improvements,
    )
    assert (agent.pass_rate, prompts.candidate_pass_rate) == (
        prompts.trial_pass_rate,
        agent.case_pass_rate,
    )
    assert [(t.tag, t.cases) for t in agent.tags or ()] == [
        (t.tag, t.cases) for t in prompts.tags or ()
    ]
    for result in (agent, prompts):
        for given in (result, type(result).model_validate(result.model_dump(mode="json"))):
            junit = report(given, format="junit")
            assert junit.passed == result.passed
            assert (ElementTree.fromstring(junit.content).get("failures") == "0") == result.passed


@both_kinds
def test_every_status(check):
    before = {"kept": "++", "lost": "++", "gone": "+-", "moody": "+-", "never": "--", "won": "--"}
    now = {"kept": "++", "lost": "+-", "gone": "--", "moody": "-+", "never": "--", "won": "++"}
    known = {"knownFailure": "The tool is down."}
    result = check(
        now | {"new": "--", "known": "--", "back": "++"}, before, {"known": known, "back": known}
    )
    assert list(statuses(result).values()) == [
        *("passed", "regressed", "stopped passing", "flaky", "still failing", "improved"),
        *("failed", "known failure", "fixed"),
    ]


@both_kinds
def test_a_case_that_fails_on_both_sides_does_not_fail_the_run(check):
    assert check({"a": "+", "b": "-"}, {"a": "+", "b": "-"}).passed
    assert not check({"a": "+", "b": "-"}).passed


@both_kinds
def test_min_pass_rate_goes_on_the_set_or_on_a_case(check):
    now = {"a": "+++-", "b": "+---"}
    assert statuses(check(now, min_pass_rate=0.75)) == {"a": "passed", "b": "failed"}
    assert check(now, None, {"b": {"minPassRate": 0.25}}, min_pass_rate=0.75).passed
