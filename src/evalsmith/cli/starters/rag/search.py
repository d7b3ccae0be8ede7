"""A stand-in for your pipeline. Replace it, or point `record` in evalsmith.yaml at your own."""

import re
from pathlib import Path

TOP_K = 3

PASSAGES = [
    (path.name, paragraph.strip())
    for path in sorted(Path(__file__).with_name("docs").glob("*.md"))
    for paragraph in path.read_text(encoding="utf-8").split("\n\n")
    if paragraph.strip() and not paragraph.startswith("#")
]


def words(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


def retrieve(query: str) -> list[dict[str, str]]:
    """The best passages first. A framework's own documents or a database's hits will do too."""
    ranked = sorted(PASSAGES, key=lambda passage: -len(words(query) & words(passage[1])))
    return [{"doc": name, "text": text} for name, text in ranked[:TOP_K]]


def generate(query: str, passages: list[dict[str, str]]) -> str:
    """Your prompt and your model go here."""
    if not passages or not words(query) & words(passages[0]["text"]):
        return "I don't know."
    return f"{passages[0]['text']} [1]"


def ask(query: str) -> dict[str, object]:
    """LangChain's or LlamaIndex's own response will do too."""
    passages = retrieve(query)
    return {"answer": generate(query, passages), "contexts": passages}
