"""The page as a whole, in a real browser. `visit` fails on any request or console message."""

import json
import re

import numpy as np
import pytest
from report import suites
from report.pages import (
    IS_FIREFOX,
    cells,
    html,
    ids,
    is_in_view,
    open_everything,
    open_row,
    panel,
    texts,
)
from scipy import stats
from support import write

import evalsmith
from evalsmith.report import render
from evalsmith.report.html.data import Limits
from evalsmith.suite.results import Against
from evalsmith.text import printable

FORMATS = ("table", "markdown")
chromium_only = pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot set this in Firefox")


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
    assert texts(page, ".examples a") == ["b7", "b6", "b5"]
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
    assert texts(page, ".examples a") == ["a2"]
    assert texts(page, ".real > *") == ["Checks failed", "A count over 2 cases."]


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
    assert texts(page, ".end") == ["no step", "1log", "2pay", "2pay"]


def test_a_pass_has_nothing_broken(visit, example):
    page = visit(suites.report(example, "html"))
    assert texts(page, "h1 strong") == ["Passed"]
    assert page.locator(".findings").count() == 0
    assert texts(page, ".gate .badge") == ["Pass"] * 4


def test_gates_and_bars_show_the_json_reports_numbers(page, data):
    assert sorted(texts(page, ".what .title")) == sorted(data["reasons"])
    cards = zip(
        *(texts(page, f".gate {part}") for part in (".gate-name", "b", ".badge")), strict=True
    )
    assert {name: (float(value), word == "Pass") for name, value, word in cards} == {
        gate["metric"]: (gate["actual"], gate["passed"]) for gate in data["gates"]
    }
    bars = zip(texts(page, ".bar .label"), map(float, texts(page, ".bar .figure")), strict=True)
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
        table.get_by_label("Metrics", exact=True).select_option("All metrics")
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


def test_an_improvement_an_unnamed_suite_and_a_tiny_p_are_in_plain_words(visit):
    qrels = {f"q{n}": {"answer": 1} for n in range(40)}
    better, worse = ({query: suites.ranking(place) for query in qrels} for place in (1, 4))
    scores = evalsmith.evaluate_retrieval(qrels, better, baseline=worse, max_drop={"mrr": 0.01})
    configs = [{"name": "better", "run": better}, {"name": "worse", "run": worse}]
    result = evalsmith.generate_report(scores, evalsmith.compare_configs(qrels, configs)).result
    page = visit(render(result, "html"))
    assert (texts(page, "h1"), page.title()) == (["Passed"], "PASS: evalsmith report")
    assert texts(page, ".gate p > *") == ["rose 0.7500", "may fall by at most 0.01"]
    for text in (page.locator("main").inner_text(), *(render(result, f) for f in FORMATS)):
        assert "rose 0.7500" in text
        assert "p < 0.0001" in text.replace("\\", "")
        assert not re.search(r"-0\.75|p = 0(?!\.0*[1-9])|p = <|\de-0", text)


def test_a_run_that_nothing_could_fail_has_no_green_tick(visit, example):
    assert visit(html(retrieval=example.retrieval)).locator(".hero.none").count() == 1
    assert visit(html(tool_calls=example.tool_calls)).locator(".hero.pass").count() == 1


def test_what_a_branch_took_away_is_on_the_first_screen(visit, example):
    removed = [{"section": "prompts", "what": "cases removed", "ids": ["refund"], "count": 1}]
    notes = ["agent is new since main, so it has no baseline."]
    against = Against(revision="main", commit="0" * 40, baselines={}, notes=notes, removed=removed)
    page = visit(render(example.model_copy(update={"against": against}), "html"))
    assert texts(page, ".overview > :nth-child(2)") == notes
    assert texts(page, ".warning:has-text('Taken away') li") == ['prompts: cases removed: "refund"']


def test_markup_runs_nothing_and_stays_text(visit, hostile):
    page = visit(suites.report(hostile, "html"))
    open_everything(page)
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.title() == f"FAIL: {suites.HOSTILE[0]}"
    assert ids(page.locator("#regression")) == list(map(printable, suites.HOSTILE))
    assert texts(page, "#regression .sides > :last-child .text") == suites.HOSTILE


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, example):
    page = browser.new_page()
    html = suites.report(example, "html")
    page.set_content(html.replace("</body>", "<script>window.ran=1</script></body>"))
    assert (page.evaluate("window.ran"), texts(page, "h1 strong")) == (None, ["Passed"])
    assert "default-src 'none'" in html
    page.close()


@chromium_only
def test_without_scripts_the_plain_report_shows(visit, hostile):
    page = visit(suites.report(hostile, "html"), java_script_enabled=False)
    assert page.locator("body").inner_text().strip() == suites.report(hostile, "table").strip()


@chromium_only
def test_colours_follow_the_system(page):
    def lightness(scheme, part):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate(f"getComputedStyle(document.body).{part}")
        return max(map(int, re.findall(r"\d+", colour)))

    assert lightness("dark", "backgroundColor") < 50 < 200 < lightness("dark", "color")
    assert lightness("light", "color") < 50 < 200 < lightness("light", "backgroundColor")


def test_a_large_run_draws_little_and_reaches_every_row(visit, large):
    page = visit(suites.report(large, "html"))
    assert page.locator("*").count() < 4000
    queries, cases = page.locator("#queries"), page.locator("#prompt-cases")
    queries.get_by_role("searchbox").fill("q9876")
    assert ids(queries) == ["q9876"]
    cases.get_by_role("button", name="All 10,000").click()
    cases.get_by_role("searchbox").fill("case-9998")
    assert ids(cases) == ["case-9998"]
    assert "evalsmith explain case-9998" in open_row(cases, "case-9998").inner_text()
    cases.get_by_role("searchbox").fill("case-9999")
    assert texts(open_row(cases, "case-9999"), "ins") == ["voucher"]


def test_when_texts_are_cut_failing_rows_keep_theirs_and_the_page_says_so(visit):
    size = 50_000
    outputs = {f"case-{n}": f"ok {n} ".ljust(size, "x") for n in range(Limits().characters // size)}
    golden = [{"id": case, "checks": [{"type": "contains", "value": "ok"}]} for case in outputs]
    *_, last, failing = outputs
    broken = {failing: outputs[failing].replace("ok", "no")}
    page = visit(
        html(regression=evalsmith.detect_prompt_regression(golden, outputs, outputs | broken))
    )
    cases = page.locator("#prompt-cases")
    assert texts(open_row(cases, failing), "ins") == ["no"]
    cases.get_by_role("searchbox").fill(last)
    assert re.search(r"The texts of \d+ prompt cases are not in this page", cases.inner_text())
    cases.get_by_role("link", name="1 match is outside this filter").click()
    assert "left out to keep the page small" in open_row(cases, last).inner_text()


def test_a_saved_result_says_that_it_has_no_texts_and_shows_what_it_has(visit, everything, data):
    page = visit(suites.report(everything, "html", saved=True))
    [change] = (each for each in data["retrieval"]["change"] if each["metric"] == "ndcg@10")
    page.get_by_role("link", name="ndcg@10 fell").click()
    falls = page.locator("#falls-1")
    assert is_in_view(page.locator("#retrieval h2"))
    assert f"of {change['losses']} rows. This page leaves out" in texts(falls, ".status")[0]
    assert [float(row[-1]) for row in cells(falls)] == [q["delta"] for q in change["worstQueries"]]
    query = open_row(page.locator("#queries"), ids(page)[0]).inner_text()
    case = open_row(page.locator("#agent-cases"), "wobbly").inner_text()
    assert "answer (grade 1): rank 1 -> " in falls.inner_text()
    assert "over all trials" in case
    assert "book was never called" in case
    assert all("saved result" in text for text in (query, case, texts(page, "#tool_calls")[0]))
    assert texts(page, "#tool_calls .link") == ["match", "wrong arguments", "not expected"]


@pytest.mark.parametrize("fate", ["could not be read again", "have changed"])
def test_a_page_is_still_written_if_the_files_have_gone_or_changed(visit, tmp_path, fate):
    result = evalsmith.run_suite(suites.save(tmp_path, suites.everything())).suite
    for now, before in [("run.json", "main.json"), ("candidate.json", "baseline.json")]:
        (tmp_path / now).unlink()
        if "changed" in fate:
            write(tmp_path / now, (tmp_path / before).read_bytes())
    page = visit(render(result, "html"))
    assert fate in open_row(page.locator("#queries"), ids(page)[0]).inner_text()
    case = open_row(page.locator("#prompt-cases"), "broken").inner_text()
    assert fate in case
    assert 'should contain "refund"' in case
