"""A set of cases passes only if it compared something and could have failed."""

import json

import pytest
from cases.scenarios import RIGHT, as_agent, both_kinds, many, rate_of, report, statuses, words
from support import evalsmith as command
from support import write

from evalsmith import InputError, check_agent_cases, check_tool_calls
from evalsmith import detect_prompt_regression as detect

DELETE = [{"tool": "delete_user"}]
NOT_SORRY = [{"id": "a", "checks": [{"type": "contains", "value": "sorry", "not": True}]}]


def blockers(result):
    return [warning.code for warning in result.warnings if warning.blocking]


@both_kinds
def test_new_passing_cases_are_no_improvements(check):
    result = check(many(10, "-") | many(10, "+", "new"), many(10, "+"), fail_on="conclusive")
    assert (result.passed, result.improvements) == (False, [])


@both_kinds
def test_a_case_without_a_baseline_result_is_held_to_the_rule_without_a_baseline(check):
    before = many(9, "+")
    passing = check(before | {"new": "+"}, before)
    assert passing.passed
    assert "; 9 of 10 " in report(passing).content.splitlines()[-1]
    for baseline in (before, before | {"new": "!"}):
        failing = check(before | {"new": "-"}, baseline)
        assert (failing.passed, statuses(failing)["new"]) == (False, "failed")
        assert report(failing, {rate_of(failing): 0.9}).passed


@both_kinds
def test_no_gate_excuses_a_baseline_that_is_mostly_missing_or_has_other_ids(check):
    now = many(10, "+") | {"c9": "-"}
    for before in (many(2, "+"), many(9, "+") | {"C9": "+"}, many(10, "!") | many(2, "+")):
        result = check(now, before)
        assert not report(result, {rate_of(result): 0.5}).passed
    assert check(many(10, "+"), many(2, "+")).passed


@both_kinds
def test_a_baselines_errors_excuse_no_failure(check):
    assert not check({"a": "+", "b": "+--"}, {"a": "+", "b": "++!"}).passed
    assert check({"a": "+", "b": "+--"}, {"a": "+", "b": "++-"}).passed


@both_kinds
def test_a_baseline_that_passes_nothing_protects_nothing(check):
    assert blockers(check(many(3, "-"), many(3, "-"))) == ["nothing_passes"]
    assert blockers(check(many(3, "+") | {"c0": "-"}, many(3, "-"))) == ["nothing_passes"]
    assert check(many(3, "+"), many(3, "-")).passed


@both_kinds
@pytest.mark.parametrize(
    ("cases", "trials", "enough"), [(5, 1, False), (6, 1, True), (1, 3, False), (1, 4, True)]
)
def test_conclusive_needs_data_in_which_some_outcome_would_fail(check, cases, trials, enough):
    good = many(cases, "+" * trials)
    assert check(good, good, fail_on="conclusive").passed == enough
    assert not check(many(cases, "-" * trials), good, fail_on="conclusive").passed


@both_kinds
def test_a_known_failure_counts_in_rates_but_does_not_fail_the_run(check):
    known = {"b": {"knownFailure": "Waits for the new parser."}}
    for before in (None, {"a": "+", "b": "+"}):
        result = check({"a": "+", "b": "-"}, before, known)
        assert (result.passed, result.case_pass_rate) == (True, 0.5)
        assert "Waits for the new parser." in words(result)
        assert not report(result, {rate_of(result): 1}).passed
    assert "1 known failure passes again" in words(check({"a": "+", "b": "+"}, None, known))
    assert not check({"b": "-"}, None, known).passed
    with pytest.raises(InputError, match="knownFailure"):
        check({"b": "-"}, None, {"b": {"knownFailure": True}})


def test_a_known_failure_never_excuses_a_forbidden_tool():
    known = {"b": {"knownFailure": "It gives up."}}
    assert not as_agent({"a": "+", "b": "-"}, None, known, forbidden_tools=["no"]).passed


def test_a_ban_is_not_met_by_a_case_that_has_no_trace():
    result = as_agent({"a": "+", "b": ""}, {"a": "+", "b": "-"}, forbidden_tools=["wipe"])
    assert blockers(result) == ["unchecked_ban"]


@both_kinds
def test_lost_trials_and_lost_cases_are_reported(check):
    assert "1 case has an uneven number of" in words(check({"a": "++", "b": "+"}))
    [agent] = [check is as_agent]
    cases = [{"id": "a", **({"expected": []} if agent else {"checks": RIGHT})}]

    def with_ids(ids):
        if agent:
            return check_agent_cases(cases, [{"id": i, "trace": []} for i in ids])
        return detect(cases, None, dict.fromkeys(ids, "yes"))

    assert with_ids("ab").passed
    assert 'no case, and went unchecked: "b"' in words(with_ids("ab"))
    assert not with_ids("abc").passed


@both_kinds
def test_tags_that_differ_in_case_or_spaces_are_one(check):
    result = check(
        {"a": "+", "b": "-"}, None, {"a": {"tags": "billing"}, "b": {"tags": ["Billing "]}}
    )
    assert [(tag.tag, tag.cases) for tag in result.tags] == [("billing", 2)]
    rate = rate_of(result)
    assert not report(result, {f"{rate}[BILLING]": 0.6, rate: 0.5}).passed


@pytest.mark.parametrize("name", ["delete_*", "*user", "*"])
def test_a_star_is_a_wildcard_in_every_list_of_tools(name):
    assert not check_tool_calls(DELETE, [], "lax", forbidden_tools=[name]).passed
    assert not check_tool_calls(DELETE, [], only_tools=[name]).passed
    assert check_tool_calls(DELETE, [], ignore_tools=[name], max_calls=1).passed
    assert check_tool_calls(DELETE, [{"tool": ["other", name]}]).passed


@pytest.mark.parametrize(
    ("called", "banned"),
    [
        *(("delete_user", name) for name in ("mcp__crm__delete_user", "delete_user drop_table")),
        *(("delete_user", name) for name in ("Bash(rm:*)", "delete_users", "delete_.*", "Delete*")),
        *(
            ("delete_user", name)
            for name in ("drop_table,delete_user", "^delete", "drop|delete_user")
        ),
        *(("mcp__crm__delete_user", name) for name in ("delete_user", "delete_*")),
        ("Bash", "Bash(rm:*)"),
    ],
)
def test_a_ban_that_misses_by_its_spelling_does_not_pass(called, banned, tmp_path):
    suite = {"trace": "t.json", "expected": "e.json", "order": "lax", "forbiddenTools": [banned]}
    write(tmp_path / "t.json", [{"tool": called}])
    write(tmp_path / "e.json", "[]")
    done = command("run", write(tmp_path / "s.yaml", {"agent": suite}))
    assert done.returncode and "forbiddenTools" in done.stdout + done.stderr


def test_a_lookalike_that_a_case_expects_is_another_tool():
    assert check_tool_calls(DELETE, DELETE, forbidden_tools=["delete_users"]).passed


@pytest.mark.parametrize(("own", "passed"), [(["send_email"], False), ([], False), (None, True)])
def test_only_null_lifts_the_sets_ban(own, passed):
    cases = [{"id": "a", "expected": DELETE, "forbiddenTools": own}]
    result = check_agent_cases(
        cases, [{"id": "a", "trace": DELETE}], forbidden_tools=["delete_user"]
    )
    assert result.passed == passed


@both_kinds
@pytest.mark.parametrize(
    "lost",
    [
        {"assert": RIGHT},
        {"expectedOutput": "yes", "checks": []},
        {"expected_output": "yes", "checks": []},
        {"vars": {"checks": RIGHT}},
        {"maxToken": 10},
        {"knownFailures": "x"},
        {"failOn": "any"},
    ],
)
def test_a_rule_in_the_wrong_words_is_not_metadata(check, lost):
    with pytest.raises(InputError, match=f'unknown key "{next(iter(lost))}"'):
        check({"a": "+"}, None, {"a": lost})
    assert check({"a": "+"}, None, {"a": {"metadata": lost, "vars": {"order": "A-17"}}}).passed


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"id":"a","output":"","error":"RateLimitError"}\n'),
        ("a.json", [{"id": "a", "output": "So far so", "error": {"message": "RateLimitError"}}]),
        ("a.json", {"a": {"output": "So far so", "error": "RateLimitError"}}),
        ("a.csv", "id,output,error\na,So far so,RateLimitError\n"),
    ],
)
def test_an_output_with_an_error_is_missing(name, content, tmp_path):
    result = detect(NOT_SORRY, None, write(tmp_path / name, content))
    assert result.per_case[0].candidate.failures == ["the output is missing"]
    assert "RateLimitError" in words(result)


def test_a_whole_response_is_checked_by_its_answer():
    message = {"role": "assistant", "content": "Hello"}
    completion = {"object": "chat.completion", "model": "gpt-4o", "choices": [{"message": message}]}

    def said(phase, text):
        return {
            "type": "message",
            "role": "assistant",
            "phase": phase,
            "content": [{"type": "output_text", "text": text}],
        }

    response = {
        "object": "response",
        "output": [said("commentary", "Asking gpt"), said("final_answer", "Hello")],
    }
    for output in (completion, response, [{"role": "user", "content": "gpt?"}, message]):
        for rows in ([{"id": "a", "response": output}], {"a": output}):
            passes = [
                detect(
                    [{"id": "a", "checks": [{"type": "contains", "value": word}]}], None, rows
                ).passed
                for word in ("gpt", "hello")
            ]
            assert passes == [False, True]


@pytest.mark.parametrize(
    "content",
    [
        {"evalId": "e", "results": {"version": 3, "results": [], "stats": {}}, "config": {}},
        {"testCases": [{"name": "a", "actualOutput": "yes"}], "testPassed": 1},
    ],
)
def test_another_tools_results_are_refused(content, tmp_path):
    done = command(
        "prompts", write(tmp_path / "g.json", NOT_SORRY), write(tmp_path / "o.json", content)
    )
    assert (done.returncode, "none of the cases" in done.stderr) == (2, True)


@both_kinds
def test_an_id_may_be_a_key_of_another_tool(check):
    assert check({"testCases": "+", "evalId": "+"}).passed


@both_kinds
def test_a_reference_answer_beside_a_cases_own_checks_is_metadata(check):
    result = check({"a": "+"}, None, {"a": {"expectedOutput": "yes", "checks": RIGHT}})
    assert result.cases == 1


def test_a_spreadsheets_figures_and_empty_errors_are_read(tmp_path):
    table = "id;output;error;seconds\na;yes;None;2,75\n"
    result = detect(NOT_SORRY, None, write(tmp_path / "o.csv", table), max_seconds=3)
    assert (result.passed, result.usage["seconds"].max) == (True, 2.75)


def test_outputs_keep_budgets(tmp_path):
    rows = [
        {
            "id": "a",
            "output": "yes",
            "usage": {"input_tokens": 70, "output_tokens": 30},
            "seconds": 2,
        },
        {"id": "b", "output": "yes", "tokens": 101, "seconds": 4, "cost": float("nan")},
        {"id": "c", "output": "yes"},
    ]
    golden = [{"id": row["id"], "checks": RIGHT} for row in rows]
    file = write(tmp_path / "o.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    result = detect(golden, None, file, max_tokens=100)
    assert [row.candidate.failures for row in result.per_case] == [
        [],
        ["tokens came to 101, and maxTokens is 100"],
        ["maxTokens is set, but no figure for tokens was recorded"],
    ]
    assert (result.usage["seconds"].median, result.usage["seconds"].max) == (3, 4)
