"""What the page shows agrees with the score and the verdict beside it."""

import json
import random
import re

import pytest
from report import public_suites, suites
from report.pages import (
    PHONE,
    agent,
    call,
    cells,
    html,
    ids,
    is_in_view,
    open_row,
    panel,
    prompts,
    texts,
)
from support import needs_data

import evalsmith
from evalsmith.report import render

FILLER = " ".join(f"Sentence {n} is here." for n in range(2000))
QUOTE = "Refunds take five working days once the parcel has reached our warehouse in Leeds."


def test_after_a_crash_a_wrong_call_is_wrong_and_later_steps_are_not_reached(opened):
    steps = [call("find"), call("refund", order="A-1"), call("notify")]
    trial = {"trace": [call("find"), call("refund", order="A-999")], "error": "timed out"}
    page = opened(agent_cases=agent(steps, None, [trial]))
    assert texts(page, ".link") == ["match", "wrong arguments", "not reached"]
    assert texts(page, ".link.pass") == ["match"]


def test_a_cause_opens_the_trial_that_it_means(visit):
    good = [call("find")]
    trials = [[], good, good, [*good, call("wipe")]]
    page = visit(html(agent_cases=agent(good, None, trials, {"forbidden_tools": ["wipe"]})))
    page.locator(".finding", has_text="forbidden").get_by_role("link", name="a", exact=True).click()
    assert texts(page, ".tab[aria-pressed=true]") == ["4forbidden tool"]
    assert texts(page, ".call.fail > summary .id") == ["wipe"]


def test_failures_are_counted_by_kind_and_each_kind_leads_to_its_trial(visit):
    right = {"trace": [call("pay", sum=1)], "answer": "Paid.", "tokens": 10}
    wrong_sum = right | {"trace": [call("pay", sum=2)]}
    trials = [*[wrong_sum] * 3, *[right | {"answer": "No."}] * 2, right | {"tokens": 999}]
    rules = {"checks": [{"type": "contains", "value": "paid"}], "maxTokens": 100}
    result = agent(right["trace"], None, trials, **rules)
    tally = "3 wrong arguments, 2 wrong answer, 1 over budget"
    assert tally in evalsmith.generate_report(agent_cases=result, format="table").content
    page = visit(html(agent_cases=result))
    assert texts(page, ".why")[0].startswith(tally)
    panel(page, "Failures by kind").get_by_role("link", name="over budget").click()
    body = open_row(page, "a")
    assert texts(body, ".tab")[2:5] == ["3wrong arguments", "4wrong answer", "5wrong answer"]
    assert texts(body, ".tab[aria-pressed=true]") == ["6over budget"]


@pytest.mark.parametrize("has_baseline", [False, True])
def test_what_the_user_asked_for_stands_before_the_call(opened, has_baseline):
    def chat(wish, order):
        function = {"name": "cancel", "arguments": json.dumps({"order": order})}
        return [
            {"role": "user", "content": "I want to cancel."},
            {"role": "assistant", "content": "Which order?"},
            {"role": "user", "content": wish},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
            {"role": "tool", "tool_call_id": "1", "content": "ok"},
            {"role": "assistant", "content": "Done."},
        ]

    baseline = [chat("Order 1.", 1)] if has_baseline else None
    page = opened(agent_cases=agent([call("cancel", order=1)], baseline, [chat("Order 2.", 2)]))
    scope = page.locator(".calls > [data-label='this run']" if has_baseline else ".timeline")
    assert texts(scope, ".message .text, .call > summary .id") == [
        *("I want to cancel.", "Which order?", "Order 2.", "cancel")
    ]


@pytest.mark.parametrize("place", ["argument", "result"])
def test_a_difference_deep_in_a_long_text_is_marked_and_in_view(opened, place):
    def trial(word):
        text = f"{FILLER} {word} {FILLER}"
        return [call("save", text=text) if place == "argument" else call("save", text)]

    page = opened(agent_cases=agent([call("send")], [trial("accepted")], [trial("declined")]))
    assert "same calls" not in page.locator(".opened").inner_text()
    assert texts(page, ".calls del, .calls ins") == ["accepted", "declined"]
    assert page.locator(".calls ins").is_visible()


def test_a_result_that_differs_after_the_trials_part_is_marked(opened):
    baseline = [call("find", id=1), call("pay", "paid in full")]
    trial = [call("find", id=2), call("pay", "refused in full")]
    page = opened(agent_cases=agent([call("find", id=1), call("pay")], [baseline], [trial]))
    page.get_by_text("other result").last.click()
    page.locator(".result ins").wait_for()
    assert texts(page, ".result del, .result ins") == ["paid", "refused"]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("run", ["runner"]),
        ("pass", ["runner"]),
        ("over budget", ["costly"]),
        ('say "hi"', ["greeter"]),
        ("東京", ["traveller"]),
    ],
)
def test_a_search_finds_the_rows_that_show_it(visit, search, found):
    trials = {
        "runner": {"trace": [call("log", note="my boarding pass")]},
        "costly": {"trace": [call("log")], "tokens": 999},
        "greeter": {"trace": [call("log", note='say "hi"')]},
        "traveller": {"trace": [call("log", json.dumps({"city": "東京"}))]},
    }
    result = evalsmith.check_agent_cases(
        [{"id": case, "expected": [{"tool": "log"}]} for case in trials],
        [{"id": case, "tokens": 1} | trial for case, trial in trials.items()],
        max_tokens=100,
    )
    page = visit(html(agent_cases=result), "#agent-cases&agent-cases.show=all")
    page.get_by_label("Search agent cases").fill(search)
    assert ids(page) == found


def test_a_search_of_queries_does_not_find_the_pages_own_words(visit):
    qrels, run = {"a": {"d": 1}, "b": {"dry-run": 1}}, {"a": ["d"], "b": ["dry-run"]}
    page = visit(html(retrieval=evalsmith.evaluate_retrieval(qrels, run, baseline=run)))
    page.get_by_label("Search queries").fill("run")
    assert ids(page) == ["b"]


def test_every_place_of_a_banned_word_is_marked(opened):
    ban = [{"type": "contains", "value": "sorry", "not": True}]
    page = opened(regression=prompts(ban, None, "Sorry. So sorry. We are sorry."))
    assert texts(page, "mark.fault") == ["Sorry", "sorry", "sorry"]


def test_a_long_expected_value_is_shown_whole(opened):
    wanted = f"{QUOTE} After that, your bank may need two more."
    page = opened(regression=prompts([{"type": "contains", "value": wanted}], None, "Soon."))
    assert wanted in page.locator(".opened").inner_text()


def test_a_question_beside_a_long_history_is_in_view(opened):
    history = [{"role": role, "content": "Well?"} for role in ["user", "assistant"] * 10]
    given = {"question": "Where is my order?", "history": history}
    page = opened(regression=prompts([{"type": "exact", "value": "x"}], None, "y", input=given))
    assert is_in_view(page.get_by_text("Where is my order?"))


def test_the_top_bar_can_be_tapped_on_a_phone(visit, everything_html):
    page = visit(everything_html, viewport=PHONE)
    boxes = [link.bounding_box() for link in page.locator("header a").all()]
    assert len(boxes) == 6
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44


def test_a_small_page_never_cuts_inside_the_evidence(visit, monkeypatch):
    from evalsmith.report import html as page_module

    quotes = [" ".join(f"Fact {n}.{part} is true." for part in range(30)) for n in range(7)]
    passage = FILLER[:3000].join(["", *quotes, ""])
    result = evalsmith.evaluate_retrieval([{"id": "a", "evidence": quotes}], {"a": [passage]})
    small = page_module.Limits(characters=20_000)
    monkeypatch.setattr(page_module, "Limits", lambda: small)
    page = visit(html(retrieval=result), "#queries&queries.open=a")
    assert [mark.rstrip(".") for mark in texts(page, "mark")] == [q.rstrip(".") for q in quotes]


def test_a_quote_that_was_found_in_pieces_names_them(opened):
    others = [f"Passage {n} is about something else." for n in range(30)]
    run = [*others[:13], QUOTE[:40], *others[13:25], QUOTE[40:72]]
    page = opened(
        retrieval=evalsmith.evaluate_retrieval([{"id": "a", "evidence": [QUOTE]}], {"a": run})
    )
    [outcome] = texts(page, ".expected td")
    assert re.fullmatch(r"missed [\d.]+% at rank 14, [\d.]+% at rank 27", outcome)


def test_a_grade_under_the_minimum_gets_no_tick(opened):
    result = evalsmith.evaluate_retrieval(
        {"a": {"fair": 1, "good": 2}}, {"a": ["fair", "good"]}, min_grade=2
    )
    page = opened(retrieval=result)
    assert texts(page, ".hit.relevant .id") == texts(page, ".expected .id") == ["good"]


def test_ranks_are_those_that_were_scored_when_chunks_count(opened):
    hits = [f"{doc}#{n}" for doc in "xyz" for n in (1, 2)] + ["d#1"]
    options = {"chunks": {"separator": "#", "count": "chunks"}}
    result = evalsmith.evaluate_retrieval({"a": {"d": 1}}, {"a": hits}, **options)
    page = opened(retrieval=result)
    assert texts(page, ".expected td .badge") == [f"rank {1 / result.metrics['mrr']:.0f}"]


def test_a_gate_on_a_tag_leads_to_its_queries_in_a_saved_result_too(visit, everything):
    page = visit(suites.report(everything, "html", saved=True))
    page.locator(".gate", has_text="recall@5[billing]").click()
    assert {row[1] for row in cells(page.locator("#queries"))} == {"billing"}


def opened_rows(visit, report, key, names, view=""):
    address = "".join(f"&{key}.open={name}" for name in names)
    return visit(report, f"#{key}{address}{view}")


def shown_and_scored(page):
    """For each opened query and side: the recall that its table adds up to, and its score."""
    rows = page.locator("[data-row] + .opened").evaluate_all("""bodies => bodies.map(body => [
        [...body.previousSibling.querySelectorAll(".number")].map(cell => cell.textContent),
        [...body.querySelectorAll(".expected tbody tr")].map(row => [
            row.querySelector("th .weight")?.textContent,
            ...[...row.querySelectorAll("td .badge")].map(badge => badge.textContent),
        ]),
    ])""")

    def share(words):
        found = re.match(r"([\d.]+)%", words)
        return float(found[1]) / 100 if found else float(words.startswith("rank"))

    for scores, table in rows:
        for side in (0, 1):
            weights = [share(row[0]) if row[0] else 1 / len(table) for row in table]
            credits = [share(row[1 + side]) for row in table]
            yield sum(w * c for w, c in zip(weights, credits, strict=True)), float(scores[side])


def assert_adds_up(visit, report, names, metrics):
    for metric in metrics:
        page = opened_rows(visit, report, "queries", names, f"&queries.metric={metric}")
        shown, scored = zip(*shown_and_scored(page), strict=True)
        assert len(shown) == 2 * len(names)
        assert shown == pytest.approx(scored, abs=3e-4), metric


@pytest.mark.parametrize("min_grade", [1, 2])
def test_the_documents_of_any_query_add_up_to_its_recall(visit, min_grade):
    draw, documents = random.Random(min_grade), [f"d{n}" for n in range(30)]
    qrels = {
        f"q{n}": {doc: draw.randint(0, 3) for doc in draw.sample(documents, 6)} | {"d0": 2}
        for n in range(25)
    }
    run, baseline = ({q: draw.sample(documents, draw.randint(1, 25)) for q in qrels} for _ in "12")
    result = evalsmith.evaluate_retrieval(
        qrels, run, k=[1, 5, 22], baseline=baseline, min_grade=min_grade
    )
    assert_adds_up(visit, html(retrieval=result), qrels, ["recall@1", "recall@5", "recall@22"])


def test_the_evidence_of_any_query_adds_up_to_its_recall(visit):
    draw = random.Random(5)
    text = " ".join(f"w{draw.randrange(10**6)}" for _ in range(300))

    def quote():
        start = draw.randrange(280)
        return " ".join(text.split()[start : start + draw.randint(8, 20)])

    def hits(size):
        chunks = [text[at : at + size] for at in range(0, len(text), size)]
        return draw.sample(chunks, min(len(chunks), 22))

    labels = [{"id": f"q{n}", "evidence": [quote() for _ in range(1 + n % 3)]} for n in range(25)]
    run, baseline = ({label["id"]: hits(size) for label in labels} for size in (90, 400))
    metrics = ["evidence_recall@3", "evidence_recall@10", "evidence_recall@900c"]
    result = evalsmith.evaluate_retrieval(labels, run, baseline=baseline, metrics=metrics)
    assert_adds_up(visit, html(retrieval=result), run, metrics)


@needs_data
def test_real_evidence_adds_up_and_the_loss_of_text_is_beside_its_cause(visit, tmp_path):
    suite = public_suites.evidence()
    del suite["compare"]
    report = render(evalsmith.run_suite(suites.save(tmp_path, suite)).suite, "html")
    names = ["q102", "q29", "q195", "q106", "q109", "q96"]
    metrics = ["evidence_recall@1", "evidence_recall@5", "evidence_recall@4000c"]
    assert_adds_up(visit, report, names, metrics)
    page = opened_rows(visit, report, "queries", ["q102"])
    assert re.search("at rank 14, .* at rank 27", page.locator(".expected").inner_text())
    assert "characters" in texts(page, ".finding .real")[0]


@pytest.mark.parametrize("order", ["strict", "in_order", "lax"])
def test_any_trial_shows_a_fault_exactly_when_it_failed(visit, order):
    draw = random.Random(order)

    def calls(most):
        return [
            call(draw.choice("abc"), n=draw.randint(0, 1)) for _ in range(draw.randint(0, most))
        ]

    def trial(steps):
        made = [step for step in steps if draw.random() < 0.9] + calls(1)
        ending = draw.choice([{}, {}, {}, {"error": "down"}, {"answer": "no"}, {"tokens": 99}])
        trace = [*made, call("wipe")] if draw.random() < 0.1 else made
        return {
            "trace": trace if draw.random() < 0.8 else calls(3),
            "answer": "yes",
            "tokens": 1,
        } | ending

    steps = {f"c{n}": [call("a", n=0), *calls(2)] for n in range(60)}
    result = evalsmith.check_agent_cases(
        [{"id": case, "expected": suites.expectations(own)} for case, own in steps.items()],
        [{"id": case} | trial(own) for case, own in steps.items()],
        order=order,
        forbidden_tools=["wipe"],
        checks=[{"type": "exact", "value": "yes"}],
        max_tokens=10,
    )
    page = opened_rows(visit, html(agent_cases=result), "agent-cases", steps)
    shown = page.locator("[data-row] + .opened").evaluate_all("""bodies => bodies.map(body => [
        body.previousSibling.dataset.row,
        body.querySelectorAll(".link .badge.fail, .part > .reasons li").length,
        body.querySelectorAll(".end:first-child .rank").length,
    ])""")
    passed = {row.id: row.passed for row in result.per_case}
    assert 5 < sum(passed.values()) < 55
    assert {case: not faults for case, faults, *_ in shown} == passed
    assert {case: listed for case, *_, listed in shown} == {c: len(s) for c, s in steps.items()}
    page.evaluate("document.querySelectorAll('.pair').forEach((each) => { each.open = true })")
    page.wait_for_function("() => !document.querySelector('.pair > summary:only-child')")
    matched = texts(page, ".pair:has(.link .badge.pass) .arguments tbody td")
    assert matched[::2] == matched[1::2] != []


def test_each_figure_stands_with_its_own_count(visit):
    """Of 33 queries, one has nothing relevant and two are not in the baseline."""
    qrels = {f"q{n}": {"answer": int(n < 32)} for n in range(33)}
    run = {query: suites.ranking(1 if n < 12 else 2) for n, query in enumerate(qrels)}
    scores = evalsmith.evaluate_retrieval(qrels, run, baseline=dict(list(run.items())[:30]))
    result = evalsmith.generate_report(scores, gates={"mrr": 0.7}).result
    last = render(result, "table").splitlines()[-1]
    assert last.startswith("FAIL: mrr is 0.6875, below 0.7; 30 of 33 queries compared")
    page = visit(render(result, "html"))
    assert "On 32 queries" in texts(page, ".finding .real")[0]
    assert "30 of 33 queries compared" in texts(page, ".hero p")[0]


def test_regressions_and_p_values_say_what_they_count(page):
    assert "3 regressions" in texts(page, "#agent_cases .section-head p")[0]
    assert "2 more agent cases regressed" in texts(page, ".finding .title")
    assert "allowing for all 3 pairs" in texts(page, "#comparison .section-head p")[0]
    assert texts(page, "#comparison-1 th")[3:5] == ["own interval", "adj. p"]


def test_a_query_opens_under_every_metric_of_every_list(page):
    for key in ("queries", "top-two"):
        scope = page.locator(f"#{key}")
        for metric in texts(scope.get_by_label("Metric"), "option"):
            scope.get_by_label("Metric").select_option(metric)
            assert len(texts(open_row(scope, ids(scope)[0]), ".expected .badge")) >= 2, metric
