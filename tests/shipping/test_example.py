import json

import pytest
import pytrec_eval
from support import EXAMPLES

import evalsmith

DATA = EXAMPLES / "datasets"


def load(name):
    return json.loads((DATA / f"{name}.json").read_bytes())


@pytest.mark.parametrize("name", ["bm25", "hybrid", "hybrid-rerank"])
def test_each_run_ranks_ten_of_the_articles_for_each_question(name):
    articles = {article["id"] for article in load("rag/corpus")}
    run, qrels = load(f"rag/runs/{name}"), load("rag/qrels")

    assert (len(articles), len(run)) == (20, 12)
    assert list(run) == list(qrels) == [query["id"] for query in load("rag/queries")]
    assert all(len(articles.intersection(ranking)) == 10 for ranking in run.values())
    assert all(articles.issuperset(judged) for judged in qrels.values())


def test_the_example_passes_without_warnings_and_agrees_with_pytrec_eval():
    ranked = load("rag/runs/hybrid-rerank")
    run = {query: {doc: -at for at, doc in enumerate(docs)} for query, docs in ranked.items()}
    scores = pytrec_eval.RelevanceEvaluator(load("rag/qrels"), {"ndcg_cut.5"}).evaluate(run)

    suite = evalsmith.run_suite(root=EXAMPLES).suite

    assert (suite.passed, suite.warnings) == (True, [])
    mean = sum(score["ndcg_cut_5"] for score in scores.values()) / 12
    assert suite.retrieval.metrics["ndcg@5"] == pytest.approx(mean)
    assert [config.name for config in suite.comparison.configs] == [
        "hybrid+rerank",
        "hybrid",
        "bm25",
    ]
    assert suite.tool_calls.score == 1
    assert suite.regression.improvements == ["leak-notification"]
