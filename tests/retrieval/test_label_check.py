"""Quotes against the documents that they came from."""

import json

import pytest
from server.harness import in_memory
from support import DATA, evalsmith, needs_data, write

from evalsmith import InputError, check_labels

TERMS = (
    "Café terms — 返品. Returns are accepted\nfor 45 days from delivery. The fee is $50. Call us."
)
CORPUS = {"terms": TERMS, "faq": "Call us. It\u2019s free. Call us. Call us."}
QUOTES = {
    "fine": "it's FREE.",
    "wrapped": "Returns are accepted for 45 days",
    "placed": {"quote": "Call us.", "doc": "terms"},
    "edited": "Returns are accepted for 30 days from delivery.",
    "number": "The fee is $5",
    "moved": {"quote": "The fee is $50.", "doc": "faq"},
    "invented": "Zebras may board the ferry.",
    "common": "Call us.",
}
LABELS = [{"id": name, "evidence": [quote]} for name, quote in QUOTES.items()]


def corpora(folder):
    records = [{"_id": name, "title": "", "text": text} for name, text in CORPUS.items()]
    for name, text in CORPUS.items():
        write(folder / "docs" / "shop" / f"{name}.md", text)
    write(folder / "docs" / "scan.pdf", b"%PDF-1.7\n\xff")
    (folder / "docs" / "shop" / "loop").symlink_to(folder / "docs")
    lines = write(folder / "corpus.jsonl", "\n".join(map(json.dumps, records)))
    return CORPUS, records, lines, folder / "docs"


def test_missing_and_common_quotes_are_found(tmp_path):
    for corpus in corpora(tmp_path):
        result = check_labels(LABELS, corpus)
        problems = {problem.query_id: problem for problem in result.problems}
        assert {name: (p.problem, p.places) for name, p in problems.items()} == {
            **dict.fromkeys(("edited", "number", "moved", "invented"), ("missing", 0)),
            "common": ("common", 4),
        }
        assert problems["edited"].nearest.text == "Returns are accepted\nfor 45 days from delivery."
        assert "terms" in problems["moved"].nearest.doc
        assert problems["invented"].nearest is None
    assert (result.passed, result.documents, result.unread_files) == (False, 2, ["scan.pdf"])
    with pytest.raises(AssertionError, match="4 missing and 1 too common"):
        result.assert_passed()


def test_the_command_exits_with_the_verdict(tmp_path):
    corpora(tmp_path)
    for labels, code, printed in (
        (LABELS[:3], 0, "all found"),
        (LABELS, 1, "nearest, in shop/terms.md"),
    ):
        done = evalsmith(
            "labels", "check", write(tmp_path / "labels.json", labels), tmp_path / "docs"
        )
        assert done.returncode == code and printed in done.stdout


def test_the_tool_stays_inside_the_root_and_the_prompt_leads_to_it(tmp_path):
    corpora(root := tmp_path / "root")
    with in_memory(root) as session:
        result = session.ok("check_labels", labels=LABELS, corpusPath="docs", limit=2)
        assert (result["missing"], result["common"], len(result["problems"])) == (4, 1, 2)
        (root / "docs" / "link.md").symlink_to(write(tmp_path / "outside.md", "Zebras"))
        assert "outside" in session.refused("check_labels", labels=LABELS, corpusPath="docs")
        prompt = session.get_prompt("write_evidence_labels", {"documents": "docs"})
        assert "check_labels" in prompt.messages[0].content.text


def test_labels_without_quotes_and_corpora_without_text_are_refused(tmp_path):
    with pytest.raises(InputError, match="no quotes to check"):
        check_labels({"q": ["a"]}, CORPUS)
    with pytest.raises(InputError, match="no text documents"):
        check_labels(LABELS, tmp_path)


@needs_data
def test_every_public_quote_is_in_its_corpus():
    result = check_labels(DATA / "evidence" / "labels.jsonl", DATA / "evidence" / "corpus")
    assert (result.queries, result.missing) == (276, 0)
