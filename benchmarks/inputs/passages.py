"""Passages judged by quoted evidence."""

import json
import random
from itertools import accumulate

from .files import dump


def evidence(folder, scale, depth=20, size=800, skill=0.8):
    """No passage comes twice, and half have a curly quote.

    `skill` is the chance that a passage with evidence is put near the top. The rest are in random
    order, and a fifth of them are not retrieved.
    """
    rng = random.Random(1)
    letters = "eeeetttaaooiinnsshhrrdlcumwfgypb"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 8))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def sentence():
        text = " ".join(rng.choices(words, cum_weights=weights, k=rng.randint(10, 34)))
        return f"{text.capitalize()}. " if rng.random() > 0.1 else f"It\u2019s {text}.\n\n"

    stock = [sentence() for _ in range(50_000)]
    labels, run = [], []
    for query in range(round(10_000 * scale)):
        sentences = rng.sample(stock, depth * size // 80)
        text = "".join(sentences)
        passages = [text[at : at + size] for at in range(0, depth * size * 5 // 4, size)]
        quotes = rng.sample(sentences[: depth * size // 100], rng.randint(1, 3))
        labels.append({"id": query, "text": sentence(), "evidence": [q.strip() for q in quotes]})
        hits = rng.sample(passages, len(passages))
        for passage in passages:
            if (
                any(q[:30] in passage or q[-30:] in passage for q in quotes)
                and rng.random() < skill
            ):
                hits.insert(rng.randrange(5), hits.pop(hits.index(passage)))
        run.append({"id": query, "hits": [{"text": hit} for hit in hits[:depth]]})
    files = {"qrels": dump(folder / "labels.jsonl", labels), "run": dump(folder / "run.jsonl", run)}
    return {"retrieval": files}


def pipeline(folder, scale):
    """10,000 answers, each with five passages, held to their citations and to `abstains`."""
    suite, rng = evidence(folder, scale, depth=5), random.Random(5)
    rows = map(json.loads, (folder / "run.jsonl").read_text().splitlines())
    answered = [
        {"id": row["id"], "answer": f"See [{rng.randint(1, 5)}].", "contexts": row["hits"]}
        for row in rows
    ]
    dump(folder / "run.jsonl", answered)
    abstains = [{"type": "contains", "value": "don't know"}]
    return suite | {"answers": {"checks": [{"type": "citations"}], "abstains": abstains}}
