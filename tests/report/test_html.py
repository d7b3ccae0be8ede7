"""The page, in real Chromium. `visit` fails a test on any request or console message."""

import json
import re

import numpy as np
import pytest
from report import suites
from scipy import stats

import evalsmith
from evalsmith.report.html import data as page_limits
from evalsmith.text import printable

PHONE = {"width": 375, "height": 740}


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def panel(page, title):
    return page.locator(".panel").filter(has=page.get_by_role("heading", name=title))


def cells(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.firstChild.textContent))"
    )


def open_everything(page):
    for button in page.get_by_role("button", name=re.compile("^All ")).all():
        button.click()
    while page.locator("details:not([open])").count():
        page.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
        page.wait_for_function("!document.querySelector('details[open] > summary:only-child')")


@pytest.fixture
def page(visit, everything):
    return visit(suites.report(everything, "html"))


@pytest.fixture
def data(everything):
    return json.loads(suites.report(everything, "json"))


def test_the_first_screen_says_what_broke_and_whether_it_is_real(visit, everything):
    report = evalsmith.generate_report(
        everything.retrieval,
        regression=everything.regression,
        gates={"mrr": 0.9, "hit_rate@10": 0.98},
        format="html",
    )
    page = visit(report.content, viewport={"width": 1280, "height": 720})
    assert texts(page, "h1 strong") == ["Failed"]
    assert [title.split(" ")[0] for title in texts(page, ".what .title")] == [
        *("ndcg@10", "mrr", "hit_rate@10", "1")
    ]
    assert texts(page, ".real .badge") == [
        *("Real drop", "Real drop", "Within noise", "Cases broke, trend unproven")
    ]
    box = page.locator(".findings").bounding_box()
    assert box["y"] + box["height"] < 720


@pytest.mark.parametrize(
    ("queries", "label"), [(1, "Measured"), (10, "Likely real"), (60, "Clearly below")]
)
def test_a_shortfall_is_only_clear_on_enough_queries(visit, queries, label):
    run = {f"q{n}": suites.ranking(2 + n % 3) for n in range(queries)}
    scores = evalsmith.evaluate_retrieval({query: {"answer": 1} for query in run}, run)
    page = visit(evalsmith.generate_report(scores, gates={"mrr": 0.9}, format="html").content)
    assert texts(page, ".real .badge") == [label]


def test_a_gate_on_a_slice_is_explained_by_that_slices_queries(visit):
    places = {f"b{n}": 2 + n for n in range(8)} | {f"s{n}": 10 for n in range(30)}
    run = {query: suites.ranking(place) for query, place in places.items()}
    queries = [{"id": query, "text": query, "tags": [query[0]]} for query in run]
    scores = evalsmith.evaluate_retrieval({q: {"answer": 1} for q in run}, run, queries=queries)
    page = visit(evalsmith.generate_report(scores, gates={"mrr[b]": 0.9}, format="html").content)
    assert texts(page, ".examples .id") == ["b7", "b6", "b5"]
    evidence = texts(page, ".real p")[0]
    assert evidence.startswith("On 8 queries")
    ranks = [1 / place for place in range(2, 10)]
    oracle = stats.bootstrap([ranks], np.mean, method="percentile", rng=1).confidence_interval
    assert json.loads(re.search(r"\[.*\]", evidence)[0]) == pytest.approx(list(oracle), abs=0.01)


def test_a_gate_on_a_tag_is_explained_by_that_tags_cases(visit):
    outputs = {"a1": "ok", "a2": "no", "b1": "no", "b2": ["ok", "no"]}
    checks = [{"type": "contains", "value": "ok"}]
    golden = [{"id": case, "checks": checks, "tags": [case[0]]} for case in outputs]
    result = evalsmith.detect_prompt_regression(golden, outputs, outputs)
    gates = {"prompt_pass_rate[a]": 1}
    page = visit(evalsmith.generate_report(regression=result, gates=gates, format="html").content)
    assert texts(page, ".examples .id") == ["a2"]
    assert texts(page, ".real > *") == ["Checks failed", "A count over 2 cases, by exact checks."]


def test_the_retrieval_sections_bootstrap_sets_the_bars_intervals(visit):
    run = {f"q{n}": suites.ranking(1 + n % 10) for n in range(40)}
    qrels = {query: {"answer": 1} for query in run}
    scores = evalsmith.evaluate_retrieval(qrels, run, bootstrap={"confidence": 0.6})
    page = visit(evalsmith.generate_report(scores, format="html").content)
    ranks = [1 / (1 + n % 10) for n in range(40)]
    oracle = stats.bootstrap([ranks], np.mean, confidence_level=0.6, method="percentile", rng=1)
    shown = json.loads(texts(page, "[data-metric='mrr'] .bounds")[0])
    assert shown == pytest.approx(list(oracle.confidence_interval), abs=0.01)
    assert "60% bootstrap interval" in page.locator("#retrieval").inner_text()


def test_steps_keep_their_numbers_when_a_rule_ignores_some(visit):
    calls = [{"tool": "log"}, {"tool": "pay"}]
    result = evalsmith.check_tool_calls(calls, calls, ignore_tools=["log"])
    page = visit(evalsmith.generate_report(tool_calls=result, format="html").content)
    assert texts(page, ".end") == ["ignored by a rule", "1log", "2pay", "2pay"]


def test_a_pass_has_nothing_broken(visit, example):
    page = visit(suites.report(example, "html"))
    assert texts(page, "h1 strong") == ["Passed"]
    assert page.locator(".findings").count() == 0
    assert texts(page, ".gate .badge") == ["Pass"] * 4


def test_gates_and_bars_show_the_json_reports_numbers(page, data):
    assert sorted(texts(page, ".what .title")) == sorted(data["reasons"])
    cards = zip(*(texts(page, f".gate {part}") for part in (".id", "b", ".badge")), strict=True)
    assert {name: (float(value), word == "Pass") for name, value, word in cards} == {
        gate["metric"]: (gate["actual"], gate["passed"]) for gate in data["gates"]
    }
    bars = zip(texts(page, ".bar .label"), map(float, texts(page, ".bar .value")), strict=True)
    assert dict(bars) == data["retrieval"]["metrics"]
    assert page.locator(".bar:has(.mark) .label").all_text_contents() == ["hit_rate@10", "mrr"]


def test_a_bars_interval_agrees_with_scipy_and_with_the_comparison(page, data):
    scores = [query["metrics"]["ndcg@10"] for query in data["retrieval"]["perQuery"]]
    oracle = stats.bootstrap([scores], np.mean, method="percentile", rng=1).confidence_interval
    shown = json.loads(texts(page, "[data-metric='ndcg@10'] .bounds")[0])
    assert shown == pytest.approx(list(oracle), abs=0.01)
    same_run = data["comparison"]["configs"][-1]["interval"]
    assert shown == [same_run["low"], same_run["high"]]


def test_the_comparison_shows_the_json_reports_numbers(page, data):
    comparison = data["comparison"]
    ranges = [*(config["interval"] for config in comparison["configs"]), comparison["delta"]]
    assert [
        list(map(float, re.findall(r"-?\d\.\d{4}", row)[-3:])) for row in texts(page, ".range-row")
    ] == [[each["mean"], each["low"], each["high"]] for each in ranges]
    pair = comparison["pairs"][0]
    plotted = [page.locator(f".plot i.{kind}").count() for kind in ("gain", "level", "loss")]
    assert plotted == [pair["wins"], pair["ties"], pair["losses"]]


def test_slices_and_configs_show_every_metric_on_request(page, data):
    for title, rows, key in [
        ("Slices", data["retrieval"]["slices"], "tag"),
        ("Metrics by config", data["comparison"]["configs"], "name"),
    ]:
        table = panel(page, title)
        assert "precision@3" not in table.inner_text()
        table.get_by_label("All metrics").check()
        titles = table.locator("th:visible").all_text_contents()
        shown = {row[0]: dict(zip(titles, row, strict=True)) for row in cells(table)}
        for row in rows:
            assert {m: float(shown[row[key]][m]) for m in row["metrics"]} == row["metrics"]


def test_only_a_conclusive_lead_gets_the_badge(visit, page, everything_file):
    assert texts(page, ".range-row .badge") == ["Lead may be chance"]
    configs = [{"name": name, "run": f"{name}.json"} for name in ("main", "branch")]
    clear = evalsmith.compare_configs("qrels.json", configs, root=everything_file.parent)
    other = visit(evalsmith.generate_report(comparison=clear, format="html").content)
    assert texts(other, ".range-row .badge") == ["Wins"]


def test_queries_are_worst_first_and_can_be_sorted_and_searched(page, data):
    table = panel(page, "Queries, worst first")
    table.get_by_label("All metrics").check()
    table.get_by_role("button", name="Show more").click()
    metrics = table.locator("th").all_text_contents()[1:]
    rows = cells(table)
    assert {row[0]: dict(zip(metrics, map(float, row[1:]), strict=True)) for row in rows} == {
        query["queryId"]: query["metrics"] for query in data["retrieval"]["perQuery"]
    }
    assert [row[1] for row in rows] == sorted(row[1] for row in rows)

    table.get_by_role("button", name="mrr", exact=True).focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Space")
    assert table.locator("[aria-sort=descending]").text_content() == "mrr"
    column = 1 + metrics.index("mrr")
    assert [r[column] for r in cells(table)] == sorted((r[column] for r in rows), reverse=True)[:12]

    table.get_by_label("Search queries").fill("ABOUT q07")
    assert [row[0] for row in cells(table)] == ["q07"]


def test_a_failed_call_shows_its_arguments_side_by_side(page, data):
    assert texts(page, "#tool_calls .link") == ["match", "mismatch", "not allowed"]
    assert list(map(float, texts(page, "#tool_calls dd")[:3])) == [
        data["toolCalls"][key] for key in ("score", "precision", "f1")
    ]
    assert texts(page, "#tool_calls .differs .id") == ["flights"]
    assert (texts(page, "#tool_calls del"), texts(page, "#tool_calls ins")) == (["20"], ["21"])


def test_every_wrong_argument_is_marked_and_odd_calls_are_labelled(visit):
    trace = [
        {"tool": "pay", "args": {"sum": 5, "to": {"id": 2}, "ok": 1, "note": "é\ud83d"}},
        {"tool": "log", "args": {}},
        {"tool": "chat", "args": {}},
    ]
    wanted = {
        "sum": 3,
        "to": {"type": "subset", "value": {"id": 1}},
        "ok": 1,
        "by": {"type": "any"},
    }
    expected = [{"tool": "pay", "args": wanted}, {"tool": "gone"}]
    result = evalsmith.check_tool_calls(trace, expected, "lax", ignore_tools=["log"])
    page = visit(evalsmith.generate_report(tool_calls=result, format="html").content)
    assert texts(page, ".differs .id") == ["sum", "to", "by"]
    assert texts(page, ".link") == ["mismatch", "missing", "not checked", "extra"]


def test_cases_start_at_the_regressions_with_a_word_diff(page, data):
    prompts = page.locator("#regression")
    assert texts(prompts, "summary .id") == data["regression"]["regressions"]
    assert texts(prompts, "pre")[0] == "Reply to broken"
    assert texts(prompts, "del") == ["refund", "five"]
    assert texts(prompts, "ins") == ["voucher", "ten"]
    assert "refund" in texts(prompts, ".outputs .reasons")[0]
    assert list(map(float, texts(prompts, "dd"))) == [0.4, 0.4]

    for chip, ids in {
        "Failing 3": ["broken", "moody", "hopeless"],
        "Improved 1": ["mended"],
        "Flaky 1": ["moody"],
        "All 5": ["broken", "moody", "hopeless", "mended", "fine"],
    }.items():
        prompts.get_by_role("button", name=chip).press("Enter")
        assert texts(prompts, "summary .id") == ids
    prompts.get_by_label("Search cases").fill("is due")
    prompts.locator("summary").press("Enter")
    prompts.locator(".outputs").wait_for()
    assert texts(prompts, ".outputs pre") == ["A refund is due."] * 2


def test_agent_cases_show_their_first_failed_trial(page, data):
    agent = page.locator("#agent_cases")
    assert texts(agent, ".case > summary .id") == ["reckless", "wrong-date", "wobbly"]
    assert "missing" in texts(agent, ".link")
    figures = dict(zip(texts(agent, "dt"), map(float, texts(agent, "dd")), strict=True))
    assert figures["pass rate"] == data["agentCases"]["passRate"]
    assert figures["pass^2"] == data["agentCases"]["passHatK"]["2"]


def test_markup_runs_nothing_and_stays_text(visit, hostile):
    page = visit(suites.report(hostile, "html"))
    open_everything(page)
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.title() == f"FAIL: {suites.HOSTILE[0]}"
    assert texts(page, "#regression summary .id") == list(map(printable, suites.HOSTILE))
    assert texts(page, "#regression .outputs .side:last-child pre") == suites.HOSTILE


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, example):
    page = browser.new_page()
    html = suites.report(example, "html")
    page.set_content(html.replace("</body>", "<script>window.ran=1</script></body>"))
    assert (page.evaluate("window.ran"), texts(page, "h1 strong")) == (None, ["Passed"])
    assert "default-src 'none'" in html
    page.close()


def test_without_scripts_the_plain_report_shows(visit, hostile):
    page = visit(suites.report(hostile, "html"), java_script_enabled=False)
    assert page.locator("body").inner_text().strip() == suites.report(hostile, "table").strip()


def test_colours_follow_the_system(page):
    def lightness(scheme, part):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate(f"getComputedStyle(document.body).{part}")
        return max(map(int, re.findall(r"\d+", colour)))

    assert lightness("dark", "backgroundColor") < 50 < 200 < lightness("dark", "color")
    assert lightness("light", "color") < 50 < 200 < lightness("light", "backgroundColor")


@pytest.mark.parametrize("run", ["everything", "hostile"])
def test_nothing_spills_over_a_phones_width(visit, run, request):
    page = visit(suites.report(request.getfixturevalue(run), "html"), viewport=PHONE)
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    clipped = "panels => panels.filter(p => p.scrollWidth > p.clientWidth).map(p => p.innerText)"
    assert page.locator(".panel").evaluate_all(clipped) == []


def test_a_large_run_draws_little_and_reaches_every_row(visit, large):
    page = visit(suites.report(large, "html"))
    assert page.locator("*").count() < 4000
    queries = panel(page, "Queries, worst first")
    queries.get_by_label("Search queries").fill("q9876")
    assert [row[0] for row in cells(queries)] == ["q9876"]
    page.get_by_role("button", name="All 10,000").click()
    page.get_by_label("Search cases").fill("case-9998")
    assert texts(page, "#regression summary .id") == ["case-9998"]


def test_when_text_is_cut_failures_keep_theirs_and_the_page_says_so(visit):
    filler = "word " * (page_limits.TEXT_LENGTH // 4)
    ids = [f"case-{n}" for n in range(page_limits.SECTION_TEXT // page_limits.TEXT_LENGTH)]
    golden = [{"id": i, "input": "", "checks": [{"type": "contains", "value": "ok"}]} for i in ids]
    before = dict.fromkeys(ids, f"ok {filler}")
    result = evalsmith.detect_prompt_regression(golden, before, before | {ids[-1]: f"no {filler}"})
    page = visit(evalsmith.generate_report(regression=result, format="html").content)
    assert texts(page, "#regression ins") == ["no"]
    assert "more characters left out" in texts(page, "#regression pre")[0]
    assert "Failures were kept first" in page.locator("#regression").inner_text()
