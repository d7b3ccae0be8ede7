"""On seeded changes that do no harm, each guard blocks at most one in fifty."""

import os
import random
from collections import Counter

import pytest
from support import evalsmith, write

from evalsmith import evaluate_retrieval

SEEDS = int(os.environ.get("EVALSMITH_GUARD_SEEDS", "15"))
QUERIES, DOCUMENTS = 40, 60


def ranker(rng, qrels, skill):
    """Each query's (document, score) pairs, best first."""
    scored = {
        query: [
            (f"d{n}", rng.gauss(skill if f"d{n}" in wanted else 0, 1)) for n in range(DOCUMENTS)
        ]
        for query, wanted in qrels.items()
    }
    return {query: sorted(hits, key=lambda hit: -hit[1]) for query, hits in scored.items()}


def top(k):
    return lambda hits: [doc for doc, _ in hits[:k]]


def above_threshold(hits):
    return [doc for doc, score in hits[:10] if score > 2] or [hits[0][0]]


def best_at_both_ends(hits):
    docs = top(10)(hits)
    return docs[1::2] + docs[::2][::-1]


def rounded(hits):
    return {doc: round(score, 1) for doc, score in hits[:10]}


def with_repeats(hits):
    return [doc for at, doc in enumerate(top(8)(hits)) for _ in range(1 + (at % 3 == 1))]


# How main and the branch cut their lists, and the metric that is gated.
CHANGES = {
    "another ranker": (top(10), top(10), "ndcg@10"),
    "a threshold gives way to a top 10": (above_threshold, top(10), "recall@10"),
    "a top 3 gives way to a top 10": (top(3), top(10), "ndcg@10"),
    "the best move to both ends": (top(10), best_at_both_ends, "recall@10"),
    "the best stay at both ends": (best_at_both_ends, best_at_both_ends, "recall@10"),
    "the best leave both ends": (best_at_both_ends, top(10), "recall@10"),
    "rounded scores gain digits": (rounded, top(10), "ndcg@10"),
    "documents come in several chunks": (with_repeats, with_repeats, "recall@5"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_no_guard_blocks_an_honest_change(name):
    (old, new, metric), blocked, gains = CHANGES[name], Counter(), 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        qrels = {
            f"q{n}": [f"d{doc}" for doc in rng.sample(range(DOCUMENTS), rng.randint(1, 3))]
            for n in range(QUERIES)
        }
        skill = rng.uniform(1, 3)
        main, branch = ranker(rng, qrels, skill), ranker(rng, qrels, skill + rng.uniform(0, 0.6))
        result = evaluate_retrieval(
            qrels,
            {query: new(hits) for query, hits in branch.items()},
            baseline={query: old(hits) for query, hits in main.items()},
            max_drop={metric: 0.02},
            k=[10],
            bootstrap={"samples": 100},
        )
        if result.change[0].delta.mean >= -0.02:
            gains += 1
            blocked.update({warning.code for warning in result.warnings if warning.blocking})
    print(f"{name}: {dict(blocked)} of {gains}")
    assert gains > SEEDS / 2
    assert max(blocked.values(), default=0) <= 0.02 * gains


@pytest.mark.parametrize(("gate", "code"), [("recall@10", 0), ("mrr", 1)])
def test_order_matters_only_to_a_metric_that_it_can_change(tmp_path, gate, code):
    write(tmp_path / "qrels.json", {query: ["a", "b"] for query in "pqr"})
    write(tmp_path / "run.json", {query: [*"stuvbwxyz", "a"] for query in "pqr"})
    done = evalsmith(
        "retrieval", "qrels.json", "run.json", "--fail-under", f"{gate}=0.1", cwd=tmp_path
    )
    assert done.returncode == code


@pytest.mark.parametrize("is_accepted", [False, True])
def test_a_guess_yields_to_accept(tmp_path, is_accepted):
    files = {"qrels": {"a": 1, "z": 0}, "baseline": ["unjudged", "a"], "run": ["z", "a"]}
    section = {"maxDrop": {"mrr": 0.01}}
    for key, each in files.items():
        section[key] = write(tmp_path / f"{key}.json", dict.fromkeys("pqr", each)).name
    if is_accepted:
        section["accept"] = {"uneven_judging": "Only the new run's hits were judged."}
    write(tmp_path / "evalsmith.yaml", {"retrieval": section})
    assert evalsmith("run", cwd=tmp_path).returncode == (0 if is_accepted else 1)
