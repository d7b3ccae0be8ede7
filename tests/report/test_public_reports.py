"""Reports on real runs, traces and outputs: the page, the terminal, Markdown and JSON agree."""

import json
from functools import cache

import pytest
from report import public_suites, suites
from report.pages import PHONE, cells, chip, ids, is_in_view, open_row, overflowing, texts
from support import needs_data

import evalsmith
from evalsmith.report import render


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Gives a suite's page, its JSON, and the words of the terminal's report and of Markdown."""

    @cache
    def reports(name):
        suite = suites.save(tmp_path_factory.mktemp(name), getattr(public_suites, name)())
        result = evalsmith.run_suite(suite).suite
        plain = [render(result, format).replace("\\", "") for format in ("table", "markdown")]
        data = json.loads(render(result, "json"))
        return render(result, "html"), data, [" ".join(text.split()) for text in plain]

    return reports


def test_a_gate_on_a_tag_lists_only_that_tags_queries_that_are_below_it(visit, run):
    report, data, _ = run("example")
    [finding] = (each for each in data["findings"] if each["gate"] == "recall@10[account]")
    assert finding["examplesTitle"] == "Lowest scores"
    assert [tuple(e.values()) for e in finding["examples"]] == [
        *(("cracked", "0.5000"), ("moving", "0.6667"))
    ]
    page = visit(report)
    page.get_by_role("link", name="recall@10[account] is").click()
    assert [(row[0], row[1], row[3]) for row in cells(page.locator("#queries"))][:3] == [
        *(("cracked", "account", "0.5000"), ("moving", "account", "0.6667")),
        (ids(page)[2], "account", "1.0000"),
    ]


@needs_data
def test_robust03_counts_what_fell_and_shows_what_left_the_top_ten(visit, run):
    report, _, plain = run("robust03")
    assert all("(61 fell," in text and "(61 in all)" in text for text in plain)
    page = visit(report)
    page.get_by_role("link", name="ndcg@10 fell").click()
    queries = page.locator("#queries")
    assert (chip(queries), texts(queries, ".status")) == ("Fell 61", ["Showing 12 of 61 queries."])
    query = open_row(queries, "436")
    assert texts(query, ".expected td:last-child .badge")[:10] == [*["missed"] * 9, "rank 3"]
    assert texts(query, ".rest") == ["Show 17 more150 more are left out of this page."]


@needs_data
def test_tau_bench_names_a_skipped_cancellation_and_counts_each_fault_once(visit, run):
    report, data, plain = run("tau_bench")
    kinds = data["agentCases"]["failuresByKind"]
    assert kinds == {"missing_call": 47, "extra_call": 24, "wrong_arguments": 23}
    assert all("no call to cancel_reservation is left" in text for text in plain)
    page = visit(report)
    page.locator(".examples").get_by_role("link", name="task-34").click()
    assert texts(page, ".link") == ["match", "missing", "match"]
    assert is_in_view(page.locator(".arguments").get_by_text("XEHM4B"))
    assert texts(page, ".parting") == ["They part at call 3"]


@needs_data
def test_ifeval_names_and_marks_the_word_that_matched(visit, run):
    report, data, plain = run("ifeval")
    [case] = (case for case in data["regression"]["perCase"] if case["id"] == "3081")
    [reason] = case["candidate"]["failures"]
    assert reason.endswith('but has "law"')
    assert all('but has "law"' in text for text in plain)
    page = visit(report, "#prompt-cases&prompt-cases.open=3081")
    page.wait_for_function("() => scrollY > 0")
    assert (texts(page, ".opened .reasons"), texts(page, "mark")) == ([reason], ["law", "story"])
    assert is_in_view(page.locator("mark").first)


@needs_data
@pytest.mark.parametrize("name", ["robust03", "evidence", "tau_bench", "ifeval"])
def test_one_click_from_the_first_screen_opens_the_cause_on_a_phone(visit, run, name):
    page = visit(run(name)[0], viewport=PHONE)
    page.locator(".examples a").first.click()
    assert page.locator(".opened :is(.badge.fail, .reasons)").count() > 0
    assert overflowing(page) == []
