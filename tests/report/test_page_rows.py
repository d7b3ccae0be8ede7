"""What a query, a trace or a case opens to."""

import random
import re

import pytest
from rapidfuzz.distance import LCSseq
from report.pages import agent, call, html, is_in_view, open_everything, open_row, prompts, texts
from report.suites import expectations

import evalsmith

NO_APOLOGY = [{"type": "regex", "pattern": r"\b(sorry|apolog\w+)\b", "not": True}]
PROSE = " ".join(f"Sentence {n} is here." for n in range(1400))


def test_a_query_shows_both_sides_hits_with_evidence_marked_and_misses_named(opened):
    refund, fee = "Refunds take five working days.", "There is no fee for a return."
    labels = [{"id": "a", "text": "How do refunds work?", "evidence": [refund, fee]}]
    baseline = {"a": [f"\N{PACKAGE} {PROSE[:2000]} {refund} {fee}"]}
    run = {"a": ["We ship on Mondays.", f"Good news. {fee}"]}
    page = opened(retrieval=evalsmith.evaluate_retrieval(labels, run, baseline=baseline))
    assert texts(page, ".question") == ["How do refunds work?"]
    assert texts(page, ".expected tbody .quote") == [refund, fee]
    assert texts(page, ".expected td .badge") == ["rank 1", "missed", "rank 1", "rank 2"]
    before, after = page.locator(".hits").all()
    assert (" ".join(texts(before, "mark")), texts(after, "mark")) == (f"{refund} {fee}", [fee])
    assert texts(after, ".text") == run["a"]
    before.locator(".fold").click()
    assert texts(before, ".text") == baseline["a"]


def test_moves_across_the_cut_off_come_first_and_the_rest_are_counted(opened):
    relevant, others = [f"d{n}" for n in range(60)], [f"x{n}" for n in range(5)]
    run = [*relevant[:3], *others, *relevant[:2:-1]]
    result = evalsmith.evaluate_retrieval(
        {"a": dict.fromkeys(relevant, 1)}, {"a": run}, baseline={"a": relevant}
    )
    page = opened(retrieval=result)
    assert texts(page, ".expected .id") == [*relevant[3:10], "d59", "d58"]
    assert texts(page, ".rest") == ["Show 21 more30 more are left out of this page."]
    page.get_by_label("Metric").select_option("ndcg@5")
    open_row(page, "a")
    assert texts(page, ".expected .id")[:3] == ["d3", "d4", "d5"]
    assert texts(page, ".cutoff") == ["end of the top 5"] * 2


def test_evidence_in_the_part_of_a_hit_that_a_size_cuts_off_is_a_miss(opened):
    quote = "Refunds take five working days."
    baseline, run = ({"a": [text]} for text in (f"{quote} {PROSE[:300]}", f"{PROSE[:300]} {quote}"))
    limit = {"evidence_recall@200c": 0.1}
    labels = [{"id": "a", "evidence": [quote]}]
    page = opened(
        retrieval=evalsmith.evaluate_retrieval(labels, run, baseline=baseline, max_drop=limit)
    )
    assert texts(page, ".strip dd")[0] == "1.0000 \u2192 0.0000"
    assert texts(page, ".expected td .badge") == ["rank 1", "missed"]


def test_a_query_says_when_retrieval_failed(opened):
    run = [{"id": "a", "error": "timed out"}, {"id": "b", "hits": ["d"]}]
    page = opened(retrieval=evalsmith.evaluate_retrieval({"a": {"d": 1}, "b": {"d": 1}}, run))
    assert texts(page, ".opened .reasons") == ["retrieval failed: timed out"]


@pytest.mark.parametrize("tools", [["login", "search", "buy"], ["search", "search", "buy"]])
def test_one_stray_call_is_one_fault_and_the_verdict_stays_strict(visit, tools):
    steps = list(map(call, tools))
    result = evalsmith.check_tool_calls([call("think"), *steps], steps)
    page = visit(html(tool_calls=result))
    assert texts(page, "h1") == ["Failed"]
    assert [outcome[:5] for outcome in texts(page, ".link")] == ["not e", *["match"] * 3]
    assert texts(page, ".end:last-child .rank") == ["1", "2", "3", "4"]
    assert texts(page, ".reasons li") == ["call 1 to think was not expected"]


def test_a_skipped_step_is_a_missing_call(opened):
    steps = [call("cancel", id="A"), call("cancel", id="B")]
    page = opened(agent_cases=agent(steps, None, [steps[1:]], {"order": "lax"}))
    assert texts(page, ".link") == ["missing", "match"]
    assert texts(page, ".arguments td") == ['"A"']


@pytest.mark.parametrize(
    ("tool", "fault"), [("pay", "wrong arguments"), ("wipe", "forbidden tool")]
)
def test_a_fault_is_counted_once(opened, tool, fault):
    rules = {"order": "lax", "extra_calls": "forbid", "forbidden_tools": ["wipe"]}
    trace = [call("pay", sum=2)] if tool == "pay" else [call("pay", sum=1), call("wipe")]
    page = opened(agent_cases=agent([call("pay", sum=1)], None, [trace], rules))
    assert texts(page, ".panel:has-text('Failures by kind') td") == [fault, "1"]
    assert len(texts(page, ".opened .reasons li")) == 1


def test_every_wrong_argument_is_marked_and_odd_calls_are_labelled(visit):
    trace = [call("pay", sum=5, to={"id": 2}, ok=1, note="é\ud83d"), call("log"), call("chat")]
    subset = {"type": "subset", "value": {"id": 1}}
    wanted = {"ok": 1, "sum": 3, "to": subset, "by": {"type": "any"}}
    expected = [{"tool": "pay", "args": wanted}, {"tool": "gone"}]
    result = evalsmith.check_tool_calls(trace, expected, "lax", ignore_tools=["log"])
    page = visit(html(tool_calls=result))
    assert texts(page, ".differs .id") == ["sum", "to", "by"]
    assert texts(page, ".matcher") == ["subset", "any"]
    assert texts(page, ".link") == ["wrong arguments", "missing", "not checked", "allowed"]


def test_only_what_differs_in_an_argument_is_marked(visit):
    wanted = {"type": "card", "value": {"limit": 120, "holder": "Ada Lovelace of London"}, "n": 1}
    given = {"n": 1, "value": {"holder": "Ada Lovelace of Leeds", "limit": 120.0}, "type": "card"}
    result = evalsmith.check_tool_calls(
        [call("pay", by=given)], expectations([call("pay", by=wanted)])
    )
    page = visit(html(tool_calls=result))
    assert (texts(page, "del"), texts(page, "ins")) == (["London"], ["Leeds"])
    assert '"type": "card"' in texts(page, "[data-label=expected]")[0]


def test_each_trial_stands_beside_a_passing_one_and_where_they_part_is_marked(opened):
    find, refund = call("find", "order 17", user="al"), call("refund", "done", order=17)
    wrong = call("refund", "no such order", order=71) | {"failed": True}
    good = {"trace": [find, refund], "answer": "Refunded.", "tokens": 90}
    bad = {"trace": [find, wrong], "answer": "It failed.", "tokens": 140}
    crashed = {"trace": [find], "error": "timed out"}
    result = agent(
        [call("find"), call("refund", order=17)],
        [crashed, good],
        [good, bad, crashed],
        input="Refund me",
        maxTokens=100,
    )
    page = opened(agent_cases=result)
    assert texts(page, ".field .text") == ["Refund me"]
    assert texts(page, ".heads h5") == ["BaselinePasstrial 2 of 2", "This runFailtrial 2 of 3"]
    assert result.details(["a"])["a"].trials[1].parts_at == 1
    assert texts(page, ".parting") == ["They part at call 2"]
    assert texts(page, ".calls del, .calls ins") == ["17", "71"]
    assert texts(page, ".calls .result") == ["Resultdone", "Errorno such order"]
    assert texts(page, ".sides .text") == ["Refunded.", "It failed."]
    assert texts(page, ".sides dd") == ["90 of at most 100", "140 of at most 100"]
    assert texts(page, ".sides .loss") == ["140"]
    assert "timed out" not in page.locator(".opened").inner_text()

    page.get_by_role("button", name="This run, trial 3, failed").click()
    assert "timed out" in page.locator(".opened").inner_text()
    assert "71" not in page.locator(".opened").inner_text()
    page.get_by_role("button", name="This run, trial 1, passed").click()
    assert page.locator(".parting, .opened .reasons").count() == 0


def test_a_call_that_gave_another_result_is_where_trials_first_differ(opened):
    steps = [call("find"), call("refund")]
    baseline, trial = [call("find", "order 17"), call("refund")], [call("find", "none")]
    page = opened(agent_cases=agent(steps, [baseline], [trial]))
    assert texts(page, ".parting") == ["The same call gave another result", "They part at call 2"]


def test_each_sample_stands_by_itself_with_all_of_its_reasons(opened):
    words = [f"word{n}" for n in range(11)]
    checks = [{"type": "contains", "value": word} for word in words]
    good = " ".join(words)
    page = opened(regression=prompts(checks, None, [good, good, "none", good]))
    assert texts(page, "td.history") == ["3 of 4 passed"]
    assert texts(page, ".side, .sides .text") == ["CandidateFailsample 3 of 4", "none"]
    assert texts(page, ".opened .reasons li") == [f'should contain "{word}"' for word in words]
    page.get_by_role("button", name="sample 4, passed").click()
    assert texts(page, ".side, .sides .text") == ["CandidatePasssample 4 of 4", good]


@pytest.mark.parametrize("repeats", [1, 9])
def test_a_fault_at_the_end_of_a_long_output_is_named_marked_and_in_view(opened, repeats):
    text = "\N{GRINNING FACE} " + PROSE * repeats
    page = opened(regression=prompts(NO_APOLOGY, "Fine.", f"{text} We apologise."))
    assert texts(page, "mark") == ["apologise"]
    assert is_in_view(page.locator("mark"))
    assert texts(page, ".opened .reasons")[0].endswith('but has "apologise"')
    page.locator(".fold").click()
    assert ("characters left out]" in texts(page, ".sides .text")[1]) == (repeats > 1)


def test_two_changed_words_in_a_long_output_are_all_that_is_marked(opened):
    before = PROSE[:19_000]
    after = before.replace("Sentence 20 ", "Line 20 ").replace("800 is", "800 was")
    page = opened(regression=prompts([{"type": "contains", "value": "800 is"}], before, after))
    assert (texts(page, "del"), texts(page, "ins")) == (["Sentence", "is"], ["Line", "was"])
    assert all(map(is_in_view, page.locator("ins").all()))
    page.get_by_label("Mark differences").uncheck()
    page.reload()
    assert page.locator("del, ins").count() == 0


def test_the_diff_marks_as_little_as_an_independent_one(visit):
    draw = random.Random(3)
    pairs = [[draw.choices("abc", k=draw.randint(1, 30)) for _ in "12"] for _ in range(60)]
    golden = [{"id": n, "checks": [{"type": "contains", "value": "z"}]} for n in range(len(pairs))]
    sides = ({n: " ".join(pair[side]) for n, pair in enumerate(pairs)} for side in (0, 1))
    views = "".join(f"&prompt-cases.open={n}&prompt-cases.diff=on:{n}" for n in range(len(pairs)))
    result = evalsmith.detect_prompt_regression(golden, *sides)
    page = visit(html(regression=result), f"#{views}")
    kept = page.locator("[data-row]").evaluate_all("""rows => rows.map(row => [
        row.dataset.row,
        ...[...row.nextSibling.querySelectorAll(".text")].map(text => [...text.childNodes]
            .filter(node => node.nodeType === Node.TEXT_NODE).map(node => node.data).join(" "))
    ])""")
    assert len(kept) == len(pairs)
    for case, before, after in kept:
        assert before.split() == after.split()
        assert len(before.split()) == LCSseq.similarity(*pairs[int(case)])


@pytest.mark.parametrize("wrap", [lambda messages: messages, lambda m: {"messages": m}])
def test_a_chat_input_reads_as_a_conversation(opened, wrap):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Where is\nmy order?"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"name": "find"}]},
    ]
    page = opened(regression=prompts(NO_APOLOGY, None, "sorry", input=wrap(messages)))
    assert texts(page, ".message h5") == ["system", "user", "assistant"]
    assert texts(page, ".message .text") == [
        *("Be brief.", "Where is\nmy order?", '{"tool_calls": [{"name": "find"}]}')
    ]


def test_a_long_conversation_leaves_the_failing_place_in_view(opened):
    messages = [{"role": role, "content": "Well?"} for role in ["user", "assistant"] * 20]
    page = opened(regression=prompts(NO_APOLOGY, None, "So sorry.", input=messages))
    assert is_in_view(page.locator("mark"))
    page.get_by_text("37 earlier messages").click()
    page.locator(".message").nth(39).wait_for()


def test_a_huge_trace_keeps_its_fault_and_says_what_is_cut(opened):
    trace = [call("read", PROSE[n:], page=n) for n in range(900)] + [call("wipe")]
    rules = {"order": "lax", "forbidden_tools": ["wipe"]}
    page = opened(agent_cases=agent([call("read")], None, [trace], rules))
    open_everything(page)
    assert texts(page, ".call.fail > summary .id") == ["wipe"]
    shown = page.locator(".call").count()
    assert re.search(f"leaves out {901 - shown} calls", texts(page, ".opened")[0])
    assert "characters left out]" in texts(page, ".call .result")[0]
