"""Sets of cases, their trials and a baseline."""

import json
import unicodedata
from itertools import combinations
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import evalsmith as command
from support import write

from evalsmith import check_agent_cases
from evalsmith.errors import InputError

GOOD, BAD = [{"tool": "refund"}], [{"tool": "escalate"}]


def cases(*ids, **more):
    return [{"id": case_id, "expected": GOOD, **more} for case_id in ids]


def trials(**outcomes):
    """`a="+-"` is a passing and then a failing trial of case a."""
    return [
        {"id": case_id, "trace": GOOD if mark == "+" else BAD}
        for case_id, marks in outcomes.items()
        for mark in marks
    ]


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def codes(result):
    return [warning.code for warning in result.warnings]


@given(st.lists(st.text("+-", min_size=1, max_size=6), min_size=1, max_size=5))
def test_pass_hat_k_is_the_share_of_k_subsets_that_all_pass(marks):
    outcomes = {f"c{n}": each for n, each in enumerate(marks)}
    result = check_agent_cases(cases(*outcomes), trials(**outcomes))
    assert result.pass_hat_k == pytest.approx(
        {
            str(k): mean(mean("-" not in some for some in combinations(m, k)) for m in marks)
            for k in range(1, min(map(len, marks)) + 1)
        }
    )
    assert result.pass_rate == "".join(marks).count("+") / result.trials
    assert result.passed == ("-" not in "".join(marks))
    assert result.flaky == [case_id for case_id, each in outcomes.items() if len(set(each)) == 2]


def test_a_case_without_a_trace_fails_as_often_as_any_was_tried():
    listed = cases("a", tags=["x"]) + cases("b", "lost", tags=["y", "y"])
    result = check_agent_cases(listed, trials(a="+++", b="+-", stray="+"))
    assert (result.passed, result.trials, result.pass_rate) == (False, 5, 4 / 8)
    assert result.pass_hat_k == pytest.approx({"1": 0.5, "2": 1 / 3})
    assert result.failures_by_kind == {"missing_call": 1, "no_trace": 1}
    assert result.failures_by_tool == {"refund": 1}
    assert [(t.tag, t.cases, t.pass_rate) for t in result.tags] == [("x", 1, 1), ("y", 2, 0.2)]
    assert codes(result) == ["missing_traces", "unknown_traces", "uneven_trials"]
    assert [t.calls[0].tool for t in result.details(["b"])["b"].trials] == ["refund", "escalate"]
    assert result.per_case[2].failures == ["no trace has this id"]


def test_a_cases_rules_replace_the_sets_one_by_one():
    listed = cases("shared") + cases("own", order="strict") + cases("off", maxCalls=None)
    traces = [{"id": case["id"], "trace": BAD + GOOD} for case in listed]
    result = check_agent_cases(listed, traces, order="lax", max_calls=2)
    assert [case.passed for case in result.per_case] == [True, False, True]
    result = check_agent_cases(listed, traces, order="lax", max_calls=1)
    assert [case.passed for case in result.per_case] == [False, False, True]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("forbidenTools", ["rm"]),
        ("forbidden", ["rm"]),
        ("ForbiddenTools", ["rm"]),
        ("forbiddenTool", "rm"),
        ("max-calls", 1),
        ("maxToolCalls", 1),
        ("ordre", "lax"),
        ("rules", {"order": "lax"}),
    ],
)
def test_a_misspelt_rule_is_not_metadata(key, value):
    with pytest.raises(InputError, match=f'unknown key "{key}"'):
        check_agent_cases(cases("a", **{key: value}), trials(a="+"))


@pytest.mark.parametrize(
    "metadata",
    [
        {"tag": "billing", "tag_line": "x", "order_id": "A-17", "checked": True},
        {"orders": ["A-17"], "rules": ["Be kind."], "forbidden_words": ["sorry"]},
        {"failed_cases": 2, "allTools": ["refund"], "extra_tools": []},
    ],
)
def test_metadata_that_resembles_a_rule_is_allowed(metadata):
    assert check_agent_cases(cases("a", **metadata), trials(a="+")).passed


def test_one_tag_needs_no_list():
    assert check_agent_cases(cases("a", tags="billing"), trials(a="+")).tags[0].tag == "billing"


def test_a_similar_tool_stops_the_pass_of_a_set():
    listed = [{"id": "a", "expected": []}]
    traces = [{"id": "a", "trace": [{"tool": "get_user"}]}]
    result = check_agent_cases(listed, traces, order="lax", forbidden_tools=["get_users"])
    assert (result.passed, [w.code for w in result.warnings]) == (False, ["similar_tool"])


def test_metadata_is_allowed():
    keys = ["input", "orderId", "task", "notes", "toolCalls", "tools", "metadata"]
    result = check_agent_cases(cases("a", **dict.fromkeys(keys, 1)), trials(a="+"))
    assert (result.passed, result.warnings) == (True, [])


@pytest.mark.parametrize(
    ("listed", "traces", "options", "message"),
    [
        ([], trials(a="+"), {}, "has no cases"),
        (cases(7, "7"), trials(a="+"), {}, '"7" is given twice'),
        ([{"id": "a"}], trials(a="+"), {}, '"expected" is missing'),
        (cases("a"), [], {}, "none of the cases. It is empty"),
        (cases("a"), trials(b="+"), {}, 'traces: .* ids are "b"; the cases are "a"'),
        (cases("a"), trials(a="+"), {"baseline": trials(b="+")}, 'baseline: .* ids are "b"'),
        (cases("a"), [{"id": "a", "messages": []}], {}, r"\[0\]: should be \{id, trace\}"),
        (cases("a"), [{"trace": []}], {}, "`id` should be"),
        (cases("a"), [{"id": "a", "trace": [{"x": 1}]}], {}, r"\[0\].trace\[0\]: an object"),
    ],
)
def test_the_wrong_input_is_refused(listed, traces, options, message):
    with pytest.raises(InputError, match=message):
        check_agent_cases(listed, traces, **options)


def test_a_case_that_only_reads_is_checked_for_making_no_write():
    listed = [*cases("a"), {"id": "b", "expected": BAD}]
    result = check_agent_cases(listed, trials(a="+", b="-"), only_tools=["refund"])
    assert (result.passed, result.warnings) == (True, [])
    result = check_agent_cases(listed, trials(a="+", b="-"), only_tools=["refund"], order="lax")
    assert codes(result) == ["nothing_checked"]


def test_a_run_that_gave_no_trace_is_a_failed_trial():
    reply = {"choices": [{"message": {"role": "assistant", "content": "Hi"}}]}
    traces = [
        {"id": "b1", "custom_id": "a", "response": {"status_code": 200, "body": reply}},
        {"custom_id": "a", "response": None, "error": {"code": "expired"}},
        {"custom_id": "a", "result": {"type": "errored"}},
        {"id": "a", "trace": None},
    ]
    result = check_agent_cases([{"id": "a", "expected": []}], traces)
    assert (result.trials, result.pass_rate, result.failures_by_kind) == (4, 0.25, {"no_trace": 3})


def test_a_folder_holds_a_file_or_a_folder_of_trials_per_case(tmp_path):
    write(tmp_path / "v1.2.json", GOOD)
    write(tmp_path / "b" / "1.jsonl", lines(GOOD))
    write(tmp_path / "b" / "2.json", BAD)
    write(tmp_path / "README.md", "Recorded nightly.")
    result = check_agent_cases(cases("v1.2", "b"), tmp_path)
    assert [(case.trials, case.passes) for case in result.per_case] == [(1, 1), (2, 1)]
    assert codes(result) == ["uneven_trials"]


def test_a_folder_cannot_lead_outside_the_root(tmp_path):
    (tmp_path / "root" / "traces" / "a").mkdir(parents=True)
    (tmp_path / "root" / "traces" / "a" / "1.json").symlink_to(write(tmp_path / "out.json", GOOD))
    with pytest.raises(InputError, match="outside"):
        check_agent_cases(cases("a"), "traces", root=tmp_path / "root")


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
        lambda text: text.rstrip(),
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
@pytest.mark.parametrize("which", [0, 1])
def test_files_as_people_save_them(respell, which, tmp_path):
    call = [{"tool": "créer", "args": {"année": "été"}}]
    texts = [
        lines([{"id": i, key: call} for i in ("café", 7)], ensure_ascii=False)
        for key in ("expected", "trace")
    ]
    texts[which] = respell(texts[which])
    result = check_agent_cases(*(write(tmp_path / f"{n}.jsonl", t) for n, t in enumerate(texts)))
    assert (result.passed, result.trials, result.warnings) == (True, 2, [])


def test_an_error_in_json_lines_names_its_line(tmp_path):
    text = lines(trials(a="++")) + "\n" + lines([{"id": "a", "trace": [3]}])
    with pytest.raises(InputError, match=r"t.jsonl:4: trace\[0\]: 3 is in no"):
        check_agent_cases(cases("a"), write(tmp_path / "t.jsonl", text))


@pytest.mark.parametrize(
    ("worse", "better", "fail_on", "passed"),
    [(40, 20, "conclusive", False), (8, 7, "conclusive", True), (8, 7, "any", False)],
)
def test_regressions_against_a_baseline(worse, better, fail_on, passed):
    now = {f"c{n}": "-" if n < worse else "+" for n in range(worse + better)}
    before = {case_id: "+" if mark == "-" else "-" for case_id, mark in now.items()}
    result = check_agent_cases(
        cases(*now), trials(**now), baseline=trials(**before), fail_on=fail_on
    )
    assert (len(result.regressions), len(result.improvements)) == (worse, better)
    assert (result.passed, result.regressed) == (passed, not passed)
    assert round(result.p_value, 4) == (0.0135 if worse == 40 else 1)
    assert result.baseline_pass_rate == worse / (worse + better)


def test_new_cases_do_not_hide_regressions():
    old, new = [f"old{n}" for n in range(8)], [f"new{n}" for n in range(8)]
    result = check_agent_cases(
        cases(*old, *new),
        trials(**dict.fromkeys(old, "--"), **dict.fromkeys(new, "++")),
        baseline=trials(**dict.fromkeys(old, "+")),
        fail_on="conclusive",
    )
    assert (result.passed, result.improvements) == (False, [])
    assert codes(result) == ["missing_baseline", "uneven_trials"]


def test_a_forbidden_tool_fails_the_run_whatever_is_tolerated(tmp_path):
    listed = write(tmp_path / "c.jsonl", lines(cases("a", "b")))
    traces = write(tmp_path / "t.jsonl", lines(trials(a="++", b="+-")))
    gated = ("agent", "--cases", traces, listed, "--fail-under", "agent_pass_rate=0.75")
    assert command(*gated).returncode == 0
    assert command(*gated, "--forbidden-tools", "escalate").returncode == 1
    tolerant = {"baseline": trials(a="++", b="+-")}
    assert check_agent_cases(listed, traces, **tolerant).passed
    assert not check_agent_cases(listed, traces, forbidden_tools=["escalate"], **tolerant).passed


def test_regex_answers_reach_their_own_trials():
    listed = [
        {"id": n, "expected": [{"tool": "f", "args": {"x": {"type": "regex", "pattern": "7$"}}}]}
        for n in range(600)
    ]
    traces = [
        {"id": n, "trace": [{"tool": "f", "args": {"x": n if n % 3 == 0 else str(n)}}]}
        for n in range(600)
    ]
    passed = [int(case.id) for case in check_agent_cases(listed, traces).per_case if case.passed]
    assert passed == [n for n in range(600) if n % 10 == 7 and n % 3]


def test_a_runaway_regex_is_named_with_its_case():
    traces = [
        {"id": "calm", "trace": [{"tool": "refund", "result": "b"}]},
        {"id": "wild", "trace": [{"tool": "refund", "result": "a" * 60 + "!"}]},
    ]
    with pytest.raises(InputError, match='case "wild": the regex'):
        check_agent_cases(
            cases("calm", "wild"), traces, failed_calls="ignore", error_pattern="^(a+)+$"
        )


@pytest.mark.parametrize(
    "step",
    [
        {"tool": "f"},
        {"tool": "f", "args": {}},
        *({"tool": "f", "args": {"x": x}} for x in (0, False, "", 1, True, "1")),
        *({"tool": "f", "args": {"x": {"type": "exact", "value": x}}} for x in (0, None, [0])),
    ],
)
def test_a_plain_step_is_read_as_one_that_spells_out_a_default(step):
    def failures(written):
        given = [{}, *({"x": x} for x in (0, False, "", 1, None, [0]))]
        listed = [{"id": n, "expected": [written]} for n in range(len(given))]
        traces = [{"id": n, "trace": [{"tool": "f", "args": a}]} for n, a in enumerate(given)]
        result = check_agent_cases(listed, traces, extra_args="forbid")
        return [row.failures for row in result.per_case]

    assert failures(step) == failures(step | {"optional": False})
