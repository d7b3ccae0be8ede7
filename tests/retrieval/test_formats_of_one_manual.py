"""Quotes from a Markdown manual are found as well in its plain text, and in a PDF of it."""

import html
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from evalsmith import evaluate_retrieval

MANUAL = Path(os.environ.get("EVALSMITH_MANUAL", Path(__file__).parents[2] / "docs"))
PAGES = [path.read_text() for path in sorted(MANUAL.glob("*.md"))[:40]]
MARKDOWN = MarkdownIt("commonmark").enable("table")
CHUNK = 500


def quotes():
    """(page, sentence) pairs from the paragraphs, with their markup."""
    found = [
        (number, sentence)
        for number, page in enumerate(PAGES)
        for token in MARKDOWN.parse(page)
        if token.type == "inline" and token.level == 1
        for sentence in re.split(r"(?<=\.)\s+(?=[A-Z])", token.content)
        if 60 <= len(sentence) <= 400 and page.count(sentence) == 1
    ]
    return random.Random(1).sample(found, min(len(found), 300))


def as_plain_text(_folder):
    return [html.unescape(re.sub("<[^>]*>", "", MARKDOWN.render(page))) for page in PAGES]


def as_pdf_text(folder):
    if not (shutil.which("chromium") and shutil.which("pdftotext")):
        pytest.skip("needs chromium and pdftotext")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            offline=True
        )
        for number, page in enumerate(PAGES):
            tab.set_content(MARKDOWN.render(page))
            tab.pdf(path=folder / f"{number}.pdf")
    commands = (["pdftotext", folder / f"{number}.pdf", "-"] for number in range(len(PAGES)))
    return [subprocess.check_output(command, text=True) for command in commands]


def recalls(labelled, pages):
    """Each query retrieves its whole page, in chunks that end between words."""
    chunks = [re.findall(rf"(?s)\S.{{0,{CHUNK}}}(?=\s|\Z)", page) for page in pages]
    labels = [{"id": at, "evidence": [quote]} for at, (_, quote) in enumerate(labelled)]
    run = {at: chunks[page] for at, (page, _) in enumerate(labelled)}
    result = evaluate_retrieval(labels, run, metrics=["evidence_recall@999"])
    return result.metrics["evidence_recall@999"]


def changed(quote):
    """The quote with one number or one name in code changed; None if it has neither."""
    prose = re.sub(r"\]\([^)]*\)", lambda link: " " * len(link[0]), quote)
    found = re.search(r"\d|(?<=`)[a-z](?=\w*`)", prose)
    if not found:
        return None
    other = str((int(found[0]) + 1) % 10) if found[0].isdigit() else "qz"
    return quote[: found.start()] + other + quote[found.end() :]


@pytest.mark.parametrize("convert", [as_plain_text, as_pdf_text])
def test_the_format_of_the_hits_hardly_matters(convert, tmp_path):
    labelled, pages = quotes(), convert(tmp_path)
    own, other = recalls(labelled, PAGES), recalls(labelled, pages)
    wrong = [(page, changed(quote)) for page, quote in labelled if changed(quote)]
    labels = [{"id": at, "evidence": [quote]} for at, (_, quote) in enumerate(wrong)]
    run = {at: [pages[page]] for at, (page, _) in enumerate(wrong)}
    earned = evaluate_retrieval(labels, run).metrics["evidence_recall@1"]
    print(
        f"{len(labelled)} quotes: {own:.4f}, converted {other:.4f}; {len(wrong)} changed: {earned}"
    )
    assert own > 0.98 and abs(own - other) < 0.03
    assert len(wrong) > 30 and earned < 0.01
