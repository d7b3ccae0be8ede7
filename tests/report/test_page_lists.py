"""Filtering, searching, sorting and linking, and the address that keeps them."""

import pytest
from report import suites
from report.pages import (
    IS_FIREFOX,
    cells,
    chip,
    go_back,
    html,
    ids,
    is_in_view,
    open_row,
    panel,
    texts,
)

import evalsmith


def scores(data, metric):
    return {row["queryId"]: row["metrics"][metric] for row in data["retrieval"]["perQuery"]}


def change_in(data, metric):
    return next(each for each in data["retrieval"]["change"] if each["metric"] == metric)


def view(page):
    """All that the controls and the lists show."""
    controls = page.locator("select, input").evaluate_all("all => all.map(each => each.value)")
    chosen = texts(page, "[aria-pressed=true], [aria-sort], .opener[aria-expanded=true]")
    return controls, chosen, page.locator("main").inner_text()


def test_queries_have_tags_and_the_results_baseline_and_change(page, data):
    queries, change = page.locator("#queries"), change_in(data, "ndcg@10")
    assert texts(queries, "th") == ["query", "tags", "baseline", "run", "change"]
    assert [[row[0], *map(float, row[2:])] for row in cells(queries)[:10]] == [
        [query[key] for key in ("queryId", "baseline", "candidate", "delta")]
        for query in change["worstQueries"]
    ]
    assert texts(queries, ".chip") == [
        *(f"Fell {change['losses']}", f"Rose {change['wins']}", f"Level {change['ties']}", "All 40")
    ]
    queries.get_by_role("button", name="Fell").click()
    assert texts(queries, ".status") == [f"Showing 12 of {change['losses']} queries."]
    queries.get_by_role("button", name="Show more").click()
    assert len(ids(queries)) == change["losses"]
    assert all(float(row[-1]) < 0 for row in cells(queries))


def test_every_metric_can_be_chosen_and_sorted_from_the_keyboard(page, data):
    queries = page.locator("#queries")
    queries.get_by_label("Metric").select_option("precision@3")
    queries.get_by_role("button", name="run", exact=True).focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Space")
    assert texts(queries, "[aria-sort=descending]") == ["run"]
    queries.get_by_role("button", name="Show more").click()
    shown = {row[0]: float(row[3]) for row in cells(queries)}
    assert shown == scores(data, "precision@3")
    assert list(shown.values()) == sorted(shown.values(), reverse=True)


def test_a_query_that_the_baseline_lacks_neither_fell_nor_rose(visit):
    qrels = {query: {"answer": 1} for query in "abc"}
    run, baseline = dict.fromkeys("abc", suites.ranking(2)), dict.fromkeys("ab", suites.ranking(1))
    page = visit(html(retrieval=evalsmith.evaluate_retrieval(qrels, run, baseline=baseline)))
    assert cells(page.locator("#queries"))[-1] == ["c", "-", "0.6309", "-"]
    assert texts(page, "#queries .chip") == ["Fell 2", "Rose 0", "Level 0", "All 3"]


def test_reload_back_and_a_pasted_address_keep_the_view(visit, everything_html, page, data):
    queries, cases = page.locator("#queries"), page.locator("#agent-cases")
    queries.get_by_label("Metric").select_option("mrr")
    queries.get_by_label("Tag", exact=True).select_option("setup")
    queries.get_by_role("searchbox").fill("q1 about")
    queries.get_by_role("button", name="query", exact=True).click()
    open_row(queries, "q13")
    panel(page, "Slices").get_by_label("Metrics", exact=True).select_option("All metrics")
    page.locator("#changes").get_by_role("button", name="Show more").click()
    cases.get_by_role("button", name="Got worse").click()
    open_row(cases, "wobbly").get_by_role("button", name="trial 1, passed").click()
    chosen, address = view(page), page.url
    assert {row[0]: float(row[3]) for row in cells(queries)} == {
        query: scores(data, "mrr")[query] for query in ("q11", "q13", "q15", "q17", "q19")
    }

    page.reload()
    assert view(page) == chosen
    page.goto("about:blank")
    go_back(page)
    assert view(page) == chosen
    pasted = visit(everything_html, address[address.index("#") :])
    assert view(pasted) == chosen
    pasted.wait_for_function("() => scrollY > 0")
    assert is_in_view(pasted.get_by_role("button", name="wobbly", exact=True))


def test_back_undoes_a_link_and_a_section_link_keeps_the_filters(page):
    first = view(page)
    page.locator(".gate", has_text="recall@5[billing]").click()
    linked = view(page)
    page.get_by_role("navigation").get_by_role("link", name="Retrieval").click()
    assert view(page) == linked != first
    go_back(page)
    go_back(page)
    assert view(page) == first


def test_an_address_that_names_nothing_shows_the_first_view(visit, everything_html, page):
    odd = "#%zz&queries.metric=constructor&queries.sort=-&queries.rows=x&agent-cases.show=%00&="
    assert view(visit(everything_html, odd)) == view(page)
    gone = visit(everything_html, "#queries&queries.open=gone")
    assert "This page has no query gone." in gone.locator("#queries").inner_text()


@pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot grant the clipboard in Firefox")
def test_a_copied_link_leads_to_its_own_row(visit, everything_html):
    page = visit(everything_html, permissions=["clipboard-read", "clipboard-write"])
    open_row(page.locator("#queries"), "q39")
    open_row(page.locator("#prompt-cases"), "broken")
    page.locator("#queries").get_by_role("button", name="Copy link").click()
    page.get_by_role("button", name="Copied").wait_for()
    address = page.evaluate("navigator.clipboard.readText()")
    pasted = visit(everything_html, address[address.index("#") :])
    pasted.wait_for_function("() => document.activeElement.name === 'open q39'")
    assert is_in_view(pasted.locator(":focus"))


def test_any_id_survives_the_address(visit, hostile):
    report = suites.report(hostile, "html")
    page = visit(report)
    for opener in page.locator("#prompt-cases .opener").all():
        opener.dispatch_event("click")
    pasted = visit(report, page.url[page.url.index("#") :])
    assert pasted.locator("#prompt-cases .opened").count() == len(suites.HOSTILE)


def test_gates_and_tags_lead_to_their_queries(page, data):
    queries = page.locator("#queries")
    page.locator(".gate", has_text="recall@5[billing]").click()
    billing = sorted(list(scores(data, "recall@5").values())[::2])
    assert [(row[1], float(row[3])) for row in cells(queries)] == [
        ("billing", score) for score in billing[:12]
    ]
    assert is_in_view(queries.get_by_label("Metric"))
    page.locator(".gate", has_text="ndcg@10 drop").click()
    assert chip(queries) == f"Fell {change_in(data, 'ndcg@10')['losses']}"
    for scope in (queries, panel(page, "Slices")):
        page.locator(".bar").get_by_role("link", name="mrr", exact=True).click()
        scope.get_by_role("link", name="setup").first.click()
        assert ({row[1] for row in cells(queries)}, chip(queries)) == ({"setup"}, "All 20")


def test_every_example_of_every_cause_opens_in_view(page):
    examples = page.locator(".finding:not(:has-text('tool calls')) .examples a")
    assert examples.count() > 10
    for example in examples.all():
        example.click()
        focused = page.locator(":focus")
        assert focused.text_content() == example.text_content()
        assert focused.get_attribute("aria-expanded") == "true"
        assert is_in_view(focused)


def test_causes_tools_and_tags_lead_to_their_own_cases(page):
    cases = page.locator("#agent-cases")
    forbidden = page.locator(".finding", has_text="forbidden tool")
    assert texts(forbidden, ".examples a") == ["reckless"]
    for link, shown in [
        (forbidden.locator(".title"), ["reckless"]),
        (page.get_by_role("link", name="2 more agent cases regressed"), ["wrong-date", "wobbly"]),
        (panel(page, "Failures by tool").get_by_role("link", name="wipe"), ["reckless"]),
        (
            panel(page, "by tag").get_by_role("link", name="travel"),
            ["reckless", "wrong-date", "wobbly", "steady"],
        ),
    ]:
        link.click()
        assert ids(cases) == shown


def test_cases_are_sorted_by_what_happened_and_each_count_is_its_own_rows(visit):
    history = {
        "broke": ("+" * 9, "-" * 9),
        "slipped": ("+" * 9, "+" * 8 + "-"),
        "wavers": ("+-" * 4, "-+" * 4),
        "never": ("-" * 9, "-" * 9),
        **{f"steadied-{n}": ("+" * 8 + "-", "+" * 9) for n in range(3)},
    }
    golden = [{"id": case, "checks": [{"type": "exact", "value": "+"}]} for case in history]
    sides = ({case: list(both[side]) for case, both in history.items()} for side in (0, 1))
    page = visit(html(regression=evalsmith.detect_prompt_regression(golden, *sides)))
    assert texts(page, "td.verdict") == ["got worse", "got worse", "flaky", "failing (as before)"]
    assert texts(page, "td.history")[0] == "passed 9 of 9, now 0 of 9"
    assert {"Got worse 2", "Failing 1", "Flaky 1", "Passing 3", "Flaky on either side 5"} < set(
        texts(page, ".chip")
    )
    for each in page.locator(".chip").all():
        each.click()
        assert len(ids(page)) == int(chip(page).split()[-1])
        assert "leaves out" not in page.locator("#prompt-cases").inner_text()


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("2031-05-21", ["wrong-date"]),
        ("CALLED never", ["wobbly"]),
        ("travel wipe", ["reckless"]),
        ("wipe 2031-05-21", []),
    ],
)
def test_a_search_takes_words_in_any_order_and_looks_in_arguments(page, search, found):
    cases = page.locator("#agent-cases")
    cases.get_by_role("searchbox").fill(search)
    assert ids(cases) == found


def test_a_search_says_where_else_it_has_matches(page):
    cases = page.locator("#agent-cases")
    cases.get_by_role("searchbox").fill("steady")
    cases.get_by_role("link", name="1 match is outside this filter").click()
    assert ids(cases) == ["steady"]
    cases.get_by_role("searchbox").fill("hopeless")
    cases.get_by_role("link", name="Found in 1 prompt case").click()
    assert ids(page.locator("#prompt-cases")) == ["hopeless"]


def test_a_long_id_is_found_whole_and_by_its_middle(visit):
    names = [f"{'a' * 62}{middle}{'z' * 62}" for middle in ("first!", "second")]
    qrels, run = {name: {"d": 1} for name in names}, {name: ["d"] for name in names}
    page = visit(html(retrieval=evalsmith.evaluate_retrieval(qrels, run)))
    for search in (names[1], "second"):
        page.get_by_label("Search queries").fill(search)
        assert ids(page) == names[1:]


def test_tab_goes_on_from_the_first_new_row_after_show_more(page):
    queries = page.locator("#queries")
    queries.get_by_role("button", name="Show more").press("Enter")
    assert texts(page, ":focus") == ids(queries)[12:13]
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert texts(page, ":focus") == ids(queries)[13:14]
