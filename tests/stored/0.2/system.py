"""The system that the recordings were made from. Its hash is in them, so never edit it."""

from pathlib import Path

DOCS = Path(__file__).parent / "docs"


def retrieve(question, size=60):
    words = set(question.lower().split())
    hits = [
        {"id": path.stem, "text": text[start : start + size]}
        for path in sorted(DOCS.iterdir())
        for text in [path.read_text(encoding="utf-8")]
        for start in range(0, len(text), size)
    ]
    return sorted(hits, key=lambda hit: -len(words & set(hit["text"].lower().split())))


def act(task):
    if task == "Crash":
        raise ValueError("no such order")
    calls = [
        {"tool": "find_order", "args": {}, "result": {"order": "A-17"}},
        {"tool": "refund", "args": {"order": "A-17"}, "result": "ok"},
    ]
    return {"trace": calls, "answer": "Refunded A-17.", "tokens": 900, "cost": 0.002}


def answer(ticket):
    return {"team": "billing", "total": 12} if "bill" in ticket else "Sorry, that is $1,250."
