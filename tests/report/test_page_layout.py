"""The page on a phone, on paper, and in scripts that run from right to left."""

import shutil
import subprocess

import pytest
from report import suites
from report.pages import (
    IS_FIREFOX,
    PHONE,
    html,
    ids,
    is_in_view,
    open_everything,
    open_row,
    overflowing,
    prompts,
)

import evalsmith

ALL_METRICS = "#&slices-1.metrics=All+metrics&comparison-2.metrics=All+metrics"
# "Hello" and "friend", which a reader of Arabic meets in this order from the right.
FIRST, LAST = "\u0645\u0631\u062d\u0628\u0627", "\u0635\u062f\u064a\u0642\u064a"


@pytest.mark.parametrize("run", ["everything", "hostile"])
def test_nothing_is_off_the_side_of_a_phone(visit, run, request):
    page = visit(suites.report(request.getfixturevalue(run), "html"), ALL_METRICS, viewport=PHONE)
    open_everything(page)
    assert overflowing(page) == []


def test_no_key_column_is_off_the_side_of_a_tablet(visit, everything_html):
    page = visit(everything_html, viewport={"width": 768, "height": 900})
    open_everything(page)
    assert overflowing(page) == []


def test_on_a_phone_a_row_shows_its_change_and_a_case_its_answer(visit, everything_html):
    page = visit(everything_html, viewport=PHONE)
    page.locator(".examples").get_by_role("link", name="q39").first.click()
    assert is_in_view(page.locator("[data-row]:has(:focus) .loss"))
    page.locator(".examples").get_by_role("link", name="broken").click()
    assert is_in_view(page.locator("#prompt-cases ins").first)


@pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot set this in Firefox")
def test_print_is_light_keeps_its_colours_and_has_nothing_to_scroll_to(visit, everything_html):
    a4 = {"width": 718, "height": 1000}
    page = visit(everything_html, ALL_METRICS, viewport=a4, color_scheme="dark")
    open_everything(page)
    page.emulate_media(media="print")
    assert overflowing(page) == []
    style = (
        "node => (({printColorAdjust, color}) => [printColorAdjust, color])(getComputedStyle(node))"
    )
    assert page.locator(".fill").first.evaluate(style) == ["exact", "rgb(23, 27, 35)"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_a_printed_page_has_its_bars_and_every_column(visit, everything_html, data):
    page = visit(everything_html, ALL_METRICS)
    open_row(page.locator("#prompt-cases"), "broken")
    # Firefox takes the inches that Playwright sends for centimetres.
    a4 = {"width": "21in", "height": "29.7in"} if IS_FIREFOX else {"format": "A4"}
    pdf = page.pdf(**a4, print_background=False)

    def read(*command):
        return subprocess.run([*command, "-"], input=pdf, capture_output=True, check=True).stdout

    text = read("pdftotext", "-layout", "-").decode()
    slices = text[text.index("Slices, worst first") : text.index("Missing from the run")]
    for piece in data["retrieval"]["slices"]:
        assert [m for m, score in piece["metrics"].items() if f"{score:.4f}" not in slices] == []
    assert "hit_rate@10" in slices
    assert [row for row in ids(page) if row not in text] == []
    assert "voucher" in text
    failing_bar = bytes.fromhex("ee6470")
    assert failing_bar * 20 in read("pdftoppm", "-r", "50", "-l", "2")


def lefts(scope, words):
    """Where each word first stands in an element."""
    return scope.evaluate(
        """(root, words) => words.map((word) => {
            const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
            while (!walker.nextNode().data.includes(word));
            const [range, node] = [new Range(), walker.currentNode];
            range.setStart(node, node.data.indexOf(word));
            range.setEnd(node, node.data.indexOf(word) + word.length);
            return range.getBoundingClientRect().left;
        })""",
        words,
    )


@pytest.mark.parametrize("words", [[FIRST, "Wifi", LAST], ["Wifi", FIRST, LAST]])
def test_arabic_with_a_latin_word_reads_from_the_right(visit, words):
    phrase = " ".join(words)
    labels = [{"id": "a", "text": phrase, "evidence": [phrase]}]
    steps = [{"tool": "say", "args": {"text": {"type": "any"}}}]
    report = html(
        retrieval=evalsmith.evaluate_retrieval(labels, {"a": [phrase]}),
        tool_calls=evalsmith.check_tool_calls([{"tool": "say", "args": {"text": phrase}}], steps),
        regression=prompts(
            [{"type": "exact", "value": phrase}], phrase, f"{phrase}!", input=phrase
        ),
    )
    page = visit(report)
    open_everything(page)
    places = page.locator(".text, .question, .reasons li, .examples li").all()
    assert len(places) >= 9
    for place in places:
        found = lefts(place, words)
        assert found == sorted(found, reverse=True), place.inner_html()


def test_an_arabic_config_name_leaves_the_words_around_it_in_order(visit):
    qrels = {f"q{n}": {"answer": 1} for n in range(9)}
    places = {FIRST: 1, LAST: 3}
    configs = [
        {"name": name, "run": dict.fromkeys(qrels, suites.ranking(place))}
        for name, place in places.items()
    ]
    page = visit(html(comparison=evalsmith.compare_configs(qrels, configs)))
    summary = lefts(page.locator("#comparison .section-head p"), [FIRST, "wins", LAST, "95%"])
    assert summary == sorted(summary)
    pair = lefts(page.locator("#comparison-1 tbody"), [FIRST, LAST])
    assert pair == sorted(pair)
