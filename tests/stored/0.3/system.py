"""The system that the recordings were made from. Its hash is in them, so never edit it."""

from pathlib import Path

DOCS = Path(__file__).parent / "docs"


def ask(question):
    words = set(question.lower().split())
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(DOCS.iterdir())}
    shared = {name: len(words & set(text.lower().split())) for name, text in texts.items()}
    best = max(shared, key=shared.get)
    answer = f"{texts[best].split('. ')[0]} [1]." if shared[best] else "I don't know."
    return {"answer": answer, "contexts": [{"id": best, "text": texts[best]}]}


def answer(ticket, tone="plain"):
    if "bill" in ticket:
        return {"team": "billing" if tone == "plain" else "BILLING!", "total": 12}
    return "Sorry, that is $1,250."
