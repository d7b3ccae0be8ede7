import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report import suites

import evalsmith
from evalsmith.report.markdown import render_markdown
from evalsmith.text import printable

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub makes a link, a notification or a formula of, unless it is code.
LINKED = re.compile(r"(?<!\w)@\w|://|www\.|#\d|:\w+:|\$")
MARKUP = st.sampled_from([*"\\`*_[]<>&~#|!()-+=:@$. a1\n\xa0", "1. ", "---", "&lt;", "    ", "://"])


def shown(inline):
    """The text that a reader sees, given that nothing but text and code may be in it."""
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    assert not any(LINKED.search(c.content) for c in inline.children if c.type == "text")
    return "".join(child.content for child in inline.children).split()


def parsed(text):
    content = evalsmith.generate_report(regression=suites.failing_cases([text]), name=text).content
    return PARSER.parse(content)


@given(st.lists(MARKUP | st.sampled_from(suites.HOSTILE), min_size=1, max_size=8).map("".join))
@example("-")
@example("--")
@example("\xa0- a")
@example("1) a")
@example("a\\|b")
def test_users_text_stays_text(text):
    text = text[:100] if text.strip() else "blank"
    tokens = parsed(text)
    assert [token.type for token in tokens] == [token.type for token in parsed("plain")]
    inlines = [token for token in tokens if token.type == "inline"]
    plain = [token.content for token in parsed("plain") if token.type == "inline"]
    title = inlines[0]
    summary, case, reason = (t for t, was in zip(inlines, plain, strict=True) if was == "plain")
    words = printable(text).split()
    assert [shown(title)[2:], shown(summary), shown(case), shown(reason)] == [words] * 4


def test_our_own_advice_sets_a_key_as_code(everything):
    assert "; consider `failOn: conclusive`." in render_markdown(everything)


def test_a_whole_suite_of_markup_makes_no_link_image_or_html(hostile):
    tokens = PARSER.parse(render_markdown(hostile))
    inline = [child for token in tokens for child in token.children or ()]
    assert {t.type for t in inline} <= {
        *("text", "code_inline", "strong_open", "strong_close", "html_inline")
    }
    assert {t.content for t in inline if t.type == "html_inline"} <= {"<br>"}
    assert not any(token.type == "html_block" for token in tokens)


@pytest.mark.parametrize("budget", [200, 1500, 6000, 9000])
def test_a_budget_is_met_with_the_verdict_and_a_note(large, budget):
    assert len(render_markdown(large).encode()) > budget
    text = render_markdown(large, budget)
    assert len(text.encode()) <= budget
    assert "FAIL: large" in text.splitlines()[0]
    assert "1,000 prompt regressions" in text
    assert "to fit the size limit" in text


def test_a_tight_budget_drops_passing_sections_before_failures(example):
    failing = suites.failing_cases([f"退款-{n}" for n in range(500)])
    result = evalsmith.generate_report(example.retrieval, example.comparison, None, failing).result
    text = render_markdown(result, 1500)
    assert "退款-0" in text
    assert "### Comparison" not in text
    assert all(len(render_markdown(result, size).encode()) <= size for size in range(0, 900, 23))


def test_a_report_within_its_budget_is_unchanged(everything):
    assert render_markdown(everything, 65_536) == render_markdown(everything)
