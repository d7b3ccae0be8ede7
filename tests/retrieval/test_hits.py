"""Hits as retrievers return them, recordings of them, and other tools' data sets."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, evalsmith, needs_data, write

from evalsmith import InputError, evaluate_retrieval, record

HITS = Path(__file__).parent / "hits"
QRELS = HITS / "qrels.json"
EVIDENCE = [
    {"id": "q1", "evidence": ["money back thirty days"]},
    {"id": "q2", "evidence": ["router password network"]},
]
OPTIONS = {
    "chroma.json": {},
    "elasticsearch.json": {},
    "haystack.json": {},
    "langchain-dumpd.json": {},
    "llamaindex.json": {},
    "langchain-no-ids.json": {"columns": {"doc": "metadata.source"}},
    "qdrant.json": {"columns": {"doc": "payload.doc_id"}},
    "qdrant-euclid-points.json": {"columns": {"doc": "payload.doc_id"}, "orderBy": "distance"},
}


def saved(name):
    return json.loads((HITS / name).read_text())


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("name", OPTIONS)
def test_saved_results_score_as_files_as_data_and_as_recordings(tmp_path, name):
    rows = [{"id": query, "hits": hits, "seconds": 0.1} for query, hits in saved(name).items()]
    recording = write(tmp_path / "run.jsonl", lines(*rows))
    for run in ({"path": HITS / name}, {"data": saved(name)}, {"path": recording}, {"data": rows}):
        run = (run | OPTIONS[name]) if OPTIONS[name] else next(iter(run.values()))
        result = evaluate_retrieval(QRELS, run)
        assert (result.metrics["mrr"], result.warnings) == (1, [])
        if "qdrant" not in name:
            assert evaluate_retrieval(EVIDENCE, run).metrics["evidence_recall@1"] == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("langchain-no-ids.json", r"columns: \{doc: metadata.source\}"),
        ("qdrant-euclid-points.json", "orderBy"),
    ],
)
def test_what_needs_an_option_names_it(name, message):
    with pytest.raises(InputError, match=message):
        evaluate_retrieval(QRELS, HITS / name)


def test_a_misspelt_path_is_refused():
    run = {"path": HITS / "langchain-no-ids.json", "columns": {"doc": "metadata.sorce"}}
    with pytest.raises(InputError, match=r'Did you mean "metadata\.source"'):
        evaluate_retrieval(QRELS, run)


@dataclass(slots=True)
class Haystack:
    id: str
    content: str
    score: float
    blob: None = None


def langchain(doc):
    return SimpleNamespace(id=doc, metadata={}, page_content=f"about {doc}")


@pytest.mark.parametrize(
    "result",
    [
        [(langchain("a"), 0.1), (langchain("x"), 0.9)],
        [
            {"node": {"id_": doc, "text": "t"}, "score": score}
            for doc, score in (("a", 1), ("x", 2))
        ],
        {"documents": [Haystack("a", "t", 0.1), Haystack("x", "t", 0.9)]},
        SimpleNamespace(points=[SimpleNamespace(id=d, score=s) for d, s in (("a", 1), ("x", 2))]),
        {"result": [{"id": "a", "score": 1}, {"id": "x", "score": 2}], "status": "ok", "time": 1},
        {"result": {"points": [{"id": "a", "score": 1}, {"id": "x", "score": 2}]}, "status": "ok"},
        {
            "hits": {
                "hits": [{"_index": "i", "_id": d, "_score": s} for d, s in (("a", 1), ("x", 2))]
            }
        },
        {"ids": [["a", "x"]], "distances": [[0.9, 0.1]], "documents": None},
    ],
)
def test_a_frameworks_listed_order_is_the_ranking(result):
    assert evaluate_retrieval({"q": ["a"]}, {"q": result}).metrics["mrr"] == 1


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        (
            "run.json",
            {"q1": [{"fields": {"snippet": "money back thirty days"}}]},
            {"text": "fields.snippet"},
        ),
        ("run.json", {"q1": {"out": {"found": ["money back thirty days"]}}}, {"hits": "out.found"}),
        (
            "run.json",
            {"q1": [{"id": 1, "payload": {"page_content": "money back thirty days"}}]},
            None,
        ),
        (
            "run.jsonl",
            lines({"q": {"id": "q1"}, "hit": {"t": "money back thirty days"}}),
            {"query": "q.id", "text": "hit.t"},
        ),
        (
            "run.jsonl",
            lines({"id": "q1", "question": "How?", "contexts": ["money back thirty days"]}),
            None,
        ),
        ("run.csv", 'query_id,rank,text\nq1,2,other\nq1,1,"[1] money back\nthirty days"\n', None),
        ("run.csv", "query_id,snippet\nq1,money back thirty days\n", {"text": "snippet"}),
        ("run.csv", "query_id,passages\nq1,\"['money back thirty days']\"\n", None),
        ("run.tsv", "q1\tmoney back thirty days\n", ["query", "text"]),
    ],
)
def test_passages_wherever_they_are(tmp_path, name, content, columns):
    run = {"path": write(tmp_path / name, content), "columns": columns}
    assert evaluate_retrieval(EVIDENCE[:1], run).metrics["evidence_recall@1"] == 1


@pytest.mark.parametrize(
    "failure",
    [
        {"error": "TimeoutError"},
        {"hits": [], "error": "TimeoutError"},
        {"hits": {"timed_out": True, "hits": {"hits": [{"_id": "a", "_index": "i"}]}}},
    ],
)
def test_a_failed_query_scores_zero_in_a_run_and_is_absent_in_a_baseline(tmp_path, failure):
    qrels = {query: ["a"] for query in "pqr"}
    good = [{"id": query, "hits": ["a"], "seconds": 0.1, "error": None} for query in "pqr"]
    for rows in ([{"id": "p", **failure}, *good[1:]], [*good[1:], {"id": "p", **failure}]):
        for failed in (write(tmp_path / "run.jsonl", lines(*rows)), rows, pd.DataFrame(rows)):
            result = evaluate_retrieval(qrels, failed)
            assert (result.failed_queries, result.metrics["mrr"]) == (["p"], pytest.approx(2 / 3))
            assert [warning.code for warning in result.warnings] == ["failed_queries"]
            against = evaluate_retrieval(qrels, good, baseline=failed)
            assert (against.change[0].queries, against.change[0].delta.mean) == (2, 0)


def test_a_recording_of_nothing_but_failures_scores_zero(tmp_path):
    run = write(tmp_path / "run.jsonl", lines(*({"id": q, "error": "down"} for q in ("q1", "q2"))))
    for labels in (QRELS, EVIDENCE):
        result = evaluate_retrieval(labels, run)
        assert (result.failed_queries, result.metrics["mrr"]) == (["q1", "q2"], 0)


@pytest.mark.parametrize("name", ["ragas.jsonl", "deepeval.json"])
def test_a_data_set_holds_both_sides(name):
    result = json.loads(evalsmith("retrieval", HITS / name, "-f", "json").stdout)["retrieval"]
    assert (result["metrics"]["mrr"], result["metrics"]["evidence_recall@1"]) == (1, 1)
    assert result["perQuery"][0]["text"] == "refund money back"


def test_a_data_set_with_ids_serves_the_metrics_that_need_them():
    both = HITS / "ragas.jsonl"
    assert evaluate_retrieval(both, both, metrics=["map"]).metrics["precision@3"] == 1 / 3


def as_csv(rows):
    writer = csv.DictWriter(out := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def test_data_sets_as_their_tools_save_them(tmp_path):
    quotes, passages = ["First, it's one.", "Then it is two."], ["Other.", "First, it's one. And"]
    ragas = [
        {"user_input": "Why?", "retrieved_contexts": passages, "reference_contexts": contexts}
        for contexts in ([f"<{n}-hop>\n\n{q}" for n, q in enumerate(quotes, 1)], quotes[:1])
    ]
    deepeval = [
        {"input": "Why?", "retrieval_context": "|".join(passages), "context": "|".join(contexts)}
        for contexts in (quotes, quotes[:1])
    ]
    files = {
        "ragas.csv": as_csv(ragas),
        "ragas.json": pd.DataFrame(ragas).to_json(),
        "deepeval.csv": as_csv(deepeval),
        "deepeval.jsonl": lines(*deepeval),
    }
    live = SimpleNamespace(samples=[SimpleNamespace(**row) for row in ragas])
    frame = pd.DataFrame(ragas)
    for data in (
        *(write(tmp_path / n, c) for n, c in files.items()),
        live,
        frame,
        frame.to_dict("list"),
    ):
        rows = evaluate_retrieval(data, data).per_query
        assert [(row.query_id, row.metrics["evidence_recall@3"]) for row in rows] == [
            ("Why?", 16 / 31),
            ("Why? (2)", 1),
        ]


def test_a_data_set_that_has_not_been_run_is_refused():
    goldens = [{"input": "Why?", "context": ["Because."], "retrieval_context": None}]
    with pytest.raises(InputError, match="no row has retrieved_contexts"):
        evaluate_retrieval(goldens, goldens)
    assert evaluate_retrieval(goldens, {"Why?": ["Because."]}).metrics["mrr"] == 1


@pytest.mark.parametrize("as_queries_too", [False, True])
def test_llamaindex_questions_are_qrels_and_queries(as_queries_too):
    path = HITS / "llamaindex-dataset.json"
    result = evaluate_retrieval(
        path, HITS / "llamaindex.json", queries=path if as_queries_too else None
    )
    assert (result.metrics["mrr"], result.per_query[0].text) == (1, "refund money back")


chunk_lists = st.lists(st.tuples(st.sampled_from("abcdexy"), st.integers(0, 3)), max_size=12)
GRADES = {"a": 2, "b": 1, "c": 1, "d": 0, "e": -1}


@given(st.lists(chunk_lists, min_size=1, max_size=3), st.integers(1, 6))
def test_counting_chunks_cuts_the_list_before_merging_it(lists, k):
    qrels = dict.fromkeys(map(str, range(len(lists))), GRADES)
    run = {str(at): [f"{doc}#{part}" for doc, part in hits] for at, hits in enumerate(lists)}
    names = [f"{name}@{k}" for name in ("recall", "precision", "ndcg", "map", "mrr", "judged")]
    cut = {query: hits[:k] for query, hits in run.items()}
    expected = evaluate_retrieval(qrels, cut, metrics=names, chunks={"separator": "#"})
    result = evaluate_retrieval(
        qrels, run, metrics=names, chunks={"separator": "#", "count": "chunks"}
    )
    assert {n: result.metrics[n] for n in names} == pytest.approx(
        {n: expected.metrics[n] for n in names}
    )


@given(st.dictionaries(st.sampled_from("abcdexyz"), st.integers(0, 4).map(float), min_size=1))
def test_judged_only_agrees_with_pytrec_eval(scores):
    names = {"map": "map", "mrr": "recip_rank", "ndcg@3": "ndcg_cut_3", "precision@3": "P_3"}
    oracle = pytrec_eval.RelevanceEvaluator({"q": GRADES}, set(names.values()), 1, True)
    expected = oracle.evaluate({"q": scores})["q"]
    result = evaluate_retrieval({"q": GRADES}, {"q": scores}, metrics=list(names), judged_only=True)
    assert [result.metrics[n] for n in names] == pytest.approx(
        [expected[m] for m in names.values()]
    )


def test_a_query_that_finds_itself_can_be_dropped():
    qrels, run = {"q": ["a"], "r": ["q"]}, {"q": ["q", "a"], "r": ["q", "r"]}
    assert evaluate_retrieval(qrels, run).metrics["mrr"] == 0.75
    assert evaluate_retrieval(qrels, run, drop_self_hits=True).metrics["mrr"] == 1


KEYS = "id text score hits node kwargs lc payload ids documents error points page_content _source"
anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 2)
    | st.floats()
    | st.sampled_from(["a", "", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=12,
)


@given(anything, anything, st.sampled_from([{"q1": ["a"], "q2": ["a"]}, EVIDENCE]), st.booleans())
def test_any_result_gives_a_score_or_our_own_error(tmp_path, first, second, labels, as_rows):
    results = {"q1": first, "q2": second}
    content = lines(*({"id": q, "hits": r} for q, r in results.items())) if as_rows else results
    try:
        result = evaluate_retrieval(labels, write(tmp_path / "run.json", content))
    except InputError as error:
        assert "run.json" in str(error)
    else:
        assert all(0 <= score <= 1 for score in result.metrics.values())


STORED = {
    "a": "Refunds take five working days to arrive.",
    "b": "Passwords are reset by email link.",
    "c": "Exports are written as CSV files.",
}


def hits_following_advice(labels, run):
    """The hits as they are read once each refusal's `columns` are added."""
    columns = {}
    for _ in range(4):
        try:
            result = evaluate_retrieval(labels, run | {"columns": columns or None})
        except InputError as error:
            role, name = re.search(r"`columns: \{(\w+): (.+?)\}`", str(error)).groups()
            columns[role] = name
        else:
            return result.details(["q"])["q"].runs[0].hits
    raise AssertionError(columns)


@needs_data
@pytest.mark.parametrize(
    "name",
    ["bedrock", "milvus-cosine", "milvus-two-hits", "openai-vector-store", "pinecone", "weaviate"],
)
def test_other_stores_are_read_or_refused_with_advice_that_works(name):
    run = {"path": DATA / "retrieval" / "hits" / "more" / f"{name}.json"}
    size = 2 if "two" in name else 3
    texts = hits_following_advice([{"id": "q", "evidence": [STORED["a"]]}], run)
    assert [hit.text for hit in texts] == list(STORED.values())[:size]
    ids = [hit.doc_id[-1] for hit in hits_following_advice({"q": ["a"]}, run)]
    assert ids == list("123" if name == "weaviate" else "abc")[:size]


class Match(msgspec.Struct):
    """As Pinecone's client returns it."""

    id: str
    score: float
    metadata: dict


DOCUMENTS = [{"id": doc, "page_content": text} for doc, text in STORED.items()]


@pytest.mark.parametrize(
    "hits",
    [
        list(STORED.items()),
        [(text, doc) for doc, text in STORED.items()],
        {"matches": [Match(doc, 0.5, {"text": text}) for doc, text in STORED.items()]},
        {"answer": "Five days.", "contexts": DOCUMENTS},
        {"input": "When?", "context": DOCUMENTS, "answer": "Five days."},
        {"query": "When?", "result": "Five days.", "source_documents": DOCUMENTS},
    ],
)
def test_rows_of_a_database_and_a_chains_response_give_their_hits(hits):
    for labels in ({"q": ["a"]}, [{"id": "q", "evidence": [STORED["a"]]}]):
        for run in ({"q": hits}, [{"id": "q", "output": hits}]):
            read = evaluate_retrieval(labels, run).details(["q"])["q"].runs[0].hits
            assert [(hit.doc_id, hit.text) for hit in read] == list(STORED.items())


class DatabaseRow(Sequence):
    """As in SQLAlchemy 2: no tuple, and its field names are a property."""

    _fields = property(lambda _: ("id", "content"))

    def __init__(self, doc):
        self.id, self.content = doc, STORED[doc]

    def __len__(self):
        return 2

    def __getitem__(self, at):
        return (self.id, self.content)[at]


def test_rows_of_sqlalchemy_can_be_recorded():
    labels = [{"id": "q", "text": "How?", "evidence": [STORED["b"]]}]
    run = record(lambda _: [DatabaseRow(doc) for doc in STORED], labels)
    assert evaluate_retrieval(labels, run).metrics["mrr"] == 0.5
