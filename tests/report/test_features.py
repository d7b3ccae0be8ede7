"""Conversations, grades, classes, answers, comparisons of cases and histories, in the reports."""

import csv
import io

import pytest
import support
from recorder.projects import commit, git
from report import suites
from report.pages import PHONE, call, cells, html, ids, open_row, overflowing, panel, texts
from support import write

import evalsmith
from evalsmith.report import render

SCORER = """
def length(answer):
    return min(len(answer) / 20, 1)
"""


def words(text):
    return " ".join(text.replace("\\", "").replace("|", " ").split())


def assert_in_text_reports(result, *phrases):
    for format in ("table", "markdown", "junit"):
        text = words(render(result, format)).replace("---: ", "").replace("--- ", "")
        assert [phrase for phrase in phrases if phrase not in text] == [], format


def run(folder, suite):
    return evalsmith.run_suite(suites.save(folder, suite)).suite


def test_a_conversation_names_its_turns_and_shows_its_state(tmp_path, opened):
    turns = [
        {"input": "My order?", "expected": [call("find")]},
        {"input": "Refund it.", "expected": [call("refund")]},
    ]
    made = [
        {"input": "My order?", "calls": [call("find") | {"group": 0}], "answer": "It is A-17."},
        {"input": "Refund it.", "calls": [], "answer": "Well, I"},
    ]
    row = {"id": "a", "turns": made, "state": {"refunded": False}, "cutOff": True}
    cases = ("cases.json", [{"id": "a", "turns": turns}])
    result = run(tmp_path, {"agent": {"cases": cases, "traces": ("t.jsonl", suites.lines([row]))}})
    page = opened(agent_cases=result.agent_cases)
    assert texts(page, ".end:first-child") == ["1findturn 1", "1refundturn 2"]
    assert texts(page, ".message .text, .call > summary .id") == [
        *("My order?", "find", "It is A-17.", "Refund it.")
    ]
    assert texts(page, ".state .text") == ['{"refunded": false}']
    assert "cut off" in page.locator(".sides").inner_text()
    explained = words(evalsmith.explain("a", tmp_path / "evalsmith.yaml").report)
    places = [
        explained.index(part)
        for part in ("User: My order?", "1 1 find", "User: Refund it.", "cut off", "State: {")
    ]
    assert places == sorted(places)


def test_scores_and_a_graders_disagreements_are_shown(tmp_path, visit):
    write(tmp_path / "scorer.py", SCORER)
    examples = [
        {"id": "long", "answer": "x" * 20, "passed": True},
        {"id": "short", "answer": "x", "passed": False},
        {"id": "terse", "answer": "Yes.", "passed": True},
    ]
    check = {"type": "python", "function": "scorer:length", "min": 0.5, "name": "full"}
    golden = [{"id": "a", "checks": [check | {"examples": "examples.json"}]}]
    write(tmp_path / "examples.json", examples)
    prompts = {"golden": ("golden.json", golden), "candidate": ("out.json", {"a": "x" * 15})}
    suite = suites.save(tmp_path, {"prompts": prompts})
    assert support.evalsmith("record", cwd=tmp_path).returncode == 0
    result = evalsmith.run_suite(suite).suite
    assert_in_text_reports(result, "full 3 0.6667 0.8 0.4000", "terse full pass", "1.0000 0.7500")
    assert "Scored 0.7500 (full)" in evalsmith.explain("a", suite).report
    page = visit(render(result, "html"), "#prompt-cases&prompt-cases.open=a")
    assert texts(page, ".grades li") == ["0.7500full"]
    assert cells(page.locator("#graders-1")) == [["FAIL", "full", "3", "0.6667", "0.8", "0.4000"]]
    assert cells(page.locator("#graders-2")) == [["terse", "full", "pass"]]


def classified(tmp_path, pairs):
    golden = [
        {"id": n, "checks": [{"type": "label", "value": right}]}
        for n, (right, _) in enumerate(pairs)
    ]
    answers = {n: given for n, (_, given) in enumerate(pairs)}
    return run(
        tmp_path, {"prompts": {"golden": ("g.json", golden), "candidate": ("c.json", answers)}}
    )


def test_a_classifier_has_a_confusion_matrix(tmp_path, visit):
    result = classified(
        tmp_path, [("bug", "bug"), ("bug", "idea"), ("idea", "idea"), ("idea", "?")]
    )
    rows = ["bug 1 1 0 1.0000 0.5000 0.6667", "idea 0 1 1 0.5000 0.5000 0.5000"]
    assert_in_text_reports(result, "macro F1 0.5833", "right class bug idea no class", *rows)
    matrix = panel(visit(render(result, "html")), "Answers by class")
    assert list(map(" ".join, cells(matrix))) == rows


def test_with_many_classes_the_worst_say_what_they_were_taken_for(tmp_path):
    pairs = [(f"class-{n}", f"class-{n}") for n in range(30)] + [("class-7", "class-8")] * 3
    assert_in_text_reports(classified(tmp_path, pairs), "taken for class-8 (3)")


def test_a_gate_on_a_named_check_leads_to_the_cases_that_fail_it(visit):
    checks = [{"type": "contains", "value": word, "name": word} for word in ("Total", "Date")]
    golden = [{"id": case, "checks": checks} for case in "abc"]
    result = evalsmith.detect_prompt_regression(golden, None, {"a": "total", "b": "date", "c": "?"})
    page = visit(html(regression=result, gates={"check.Date": 1}))
    page.locator(".gate").click()
    assert sorted(ids(page)) == ["a", "c"]


def test_known_failures_and_outdated_quotes_are_listed(tmp_path, visit):
    quotes = {name: f"Our {name} desk answers within 30 days." for name in ("sales", "help", "old")}
    labels = [{"id": name, "evidence": [quote]} for name, quote in quotes.items()]
    labels[1]["knownFailure"] = "Not indexed yet."
    corpus = suites.lines({"id": name, "text": quotes[name]} for name in ("sales", "help"))
    section = {
        "qrels": ("labels.json", labels),
        "run": ("run.json", {name: [quotes["sales"]] for name in quotes}),
        "corpus": ("corpus.jsonl", corpus),
    }
    result = run(tmp_path, {"retrieval": section, "gates": {"mrr": 1}})
    assert_in_text_reports(result, "old outdated quote", "help known failure", "Not indexed yet.")
    page = visit(render(result, "html"))
    page.locator("#falls-1").get_by_role("link", name="help").click()
    assert texts(page, "#queries .opener[aria-expanded=true]") == ["help"]


@pytest.fixture(scope="module")
def answers_file(tmp_path_factory):
    quote = "Returns are accepted for 30 days."
    fates = {"fine": (quote, "30 days"), "lost": ("We ship.", "?"), "wrong": (quote, "A week")}
    fates |= {"wrong-too": fates["wrong"]}
    checks = [{"type": "contains", "value": "30 days"}]
    labels = [{"id": q, "text": "How long?", "evidence": [quote], "checks": checks} for q in fates]
    rows = ({"id": q, "contexts": [hit], "answer": said} for q, (hit, said) in fates.items())
    section = {"qrels": ("labels.json", labels), "run": ("run.jsonl", suites.lines(rows))}
    return suites.save(tmp_path_factory.mktemp("answers"), {"retrieval": section, "answers": {}})


def test_answers_lead_with_retrieval_against_generation(answers_file, visit):
    result = evalsmith.run_suite(answers_file).suite
    assert_in_text_reports(result, "retrieved 1 2 generation missed 0 1 retrieval")
    rows = csv.DictReader(io.StringIO(render(result, "csv").removeprefix("\ufeff")))
    assert {row["id"]: row["cause"] for row in rows if row["section"] == "answers"} == {
        "fine": "",
        "lost": "retrieval",
        "wrong": "generation",
        "wrong-too": "generation",
    }
    page = visit(render(result, "html"))
    page.get_by_role("link", name="missed", exact=True).click()
    answers = page.locator("#answer-cases")
    assert ids(answers) == ["lost"]
    open_row(answers, "lost").get_by_role("link", name="See what was retrieved").click()
    assert texts(page, "#queries .hit .text") == ["We ship."]


def test_explain_shows_both_halves_of_an_answer(answers_file):
    printed = words(support.evalsmith("explain", "lost", answers_file).stdout)
    places = [printed.index(part) for part in ("missed", "We ship.", "Answers", "Answer: ?")]
    assert places == sorted(places)


@pytest.fixture(scope="module")
def variants_file(tmp_path_factory):
    """Each config has how many of ten cases it passes, its cost and its seconds."""
    configs = {"large": (9, 0.02, 3), "small": (7, 0.001, 1), "wordy": (5, 0.004, 2)}

    def outputs(name, passes, cost, seconds):
        used = {"cost": cost, "seconds": seconds, "tokens": 100 * seconds}
        said = (f"{'ok' if n < passes else 'no'} says {name}" for n in range(10))
        return suites.lines({"id": f"c{n}", "output": text, **used} for n, text in enumerate(said))

    golden = [{"id": f"c{n}", "checks": [{"type": "contains", "value": "ok"}]} for n in range(10)]
    runs = [{"name": n, "run": (f"{n}.jsonl", outputs(n, *own))} for n, own in configs.items()]
    compare = {"of": "prompts", "cases": ("golden.json", golden), "configs": runs}
    return suites.save(tmp_path_factory.mktemp("variants"), {"compare": compare})


def test_variants_have_their_cost_and_time_and_the_beaten_one_is_marked(variants_file):
    result = evalsmith.run_suite(variants_file).suite
    assert_in_text_reports(result, "small 0.001 100 1 1", "beaten on quality, cost and time by")
    brief = words(support.evalsmith("run", variants_file).stdout)
    assert '0.004 2 - beaten on quality, cost and time by "small"' in brief
    explained = words(support.evalsmith("explain", "c8", variants_file).stdout)
    assert all(said in explained for said in ("ok says large", "no says small", "no says wordy"))


def test_variants_are_plotted_against_cost_and_open_side_by_side(variants_file, visit):
    report = render(evalsmith.run_suite(variants_file).suite, "html")
    page = visit(report)
    boxes = {
        point.get_attribute("title"): point.bounding_box() for point in page.locator(".point").all()
    }
    assert sorted(boxes, key=lambda name: boxes[name]["x"]) == ["small", "wordy", "large"]
    assert sorted(boxes, key=lambda name: boxes[name]["y"]) == ["large", "small", "wordy"]
    assert texts(page, ".point.hollow") == ["3"]
    grid = page.locator("#compared-cases")
    grid.get_by_role("button", name="Configs differ 4").click()
    assert cells(grid)[0] == ["c5", "100%", "100%", "0%"]
    assert texts(open_row(grid, "c8"), ".sides .text") == [
        *("ok says large", "no says small", "no says wordy")
    ]
    assert overflowing(visit(report, "#&compared-cases.open=c8", viewport=PHONE)) == []


def test_a_history_is_charted_with_its_gaps_and_changes_of_labels(tmp_path, visit):
    def save(cases, failing):
        golden = [{"id": n, "checks": [{"type": "exact", "value": "ok"}]} for n in range(cases)]
        write(tmp_path / "golden.json", golden)
        write(tmp_path / "out.json", {n: "no" if n < failing else "ok" for n in range(cases)})
        commit(tmp_path, suites.HOSTILE[0])

    git(tmp_path, "init", "-qb", "main")
    write(
        tmp_path / "evalsmith.yaml", {"prompts": {"golden": "golden.json", "candidate": "out.json"}}
    )
    save(20, 0)
    save(20, 5)
    write(tmp_path / "out.json", "{")
    commit(tmp_path)
    save(25, 15)
    assert support.evalsmith("history", "-r", "h.html", cwd=tmp_path).returncode == 0
    page = visit((tmp_path / "h.html").read_text(encoding="utf-8"))
    assert texts(page, "h3 .badge") == ["Real fall"]
    columns = page.locator(".plot > div").evaluate_all("all => all.map(each => each.className)")
    assert columns == ["", "", "unread", "changed"]
    top, middle, bottom = (point.bounding_box()["y"] for point in page.locator(".point").all())
    assert (middle - top) / (bottom - top) == pytest.approx(0.25 / 0.6, abs=0.01)
    assert [row[2] for row in cells(page.locator("#commits"))] == [
        "1.0000",
        "0.7500",
        "-",
        "0.4000",
    ]
