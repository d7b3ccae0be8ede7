# /// script
# requires-python = ">=3.11"
# dependencies = ["sentence-transformers"]
# ///
"""Write a run of passages for each chunk size. Evidence labels need no ids, only the text."""

import json
import textwrap
from pathlib import Path

from sentence_transformers import SentenceTransformer

DATA = Path(__file__).parent / "datasets" / "rag"
# The articles are short, so the largest size keeps each of them whole.
SIZES = (50, 150, 300)
DEPTH = 15


def main():
    corpus = json.loads((DATA / "corpus.json").read_bytes())
    labels = list(map(json.loads, (DATA / "evidence.jsonl").read_bytes().splitlines()))
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    questions = encoder.encode([label["text"] for label in labels], normalize_embeddings=True)

    for size in SIZES:
        chunks = [chunk for article in corpus for chunk in textwrap.wrap(article["text"], size)]
        similarities = questions @ encoder.encode(chunks, normalize_embeddings=True).T
        run = {
            label["id"]: [chunks[at] for at in (-row).argsort(kind="stable")[:DEPTH]]
            for label, row in zip(labels, similarities, strict=True)
        }
        (DATA / "runs" / f"chunks-{size}.json").write_text(json.dumps(run, indent=2) + "\n")


if __name__ == "__main__":
    main()
