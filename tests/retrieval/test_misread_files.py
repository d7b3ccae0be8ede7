"""Files that could be taken for something else give their true result, or say what is unclear."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile

import pandas as pd
import polars as pl
import pytest
from support import write

from evalsmith import DataFile, InputError, evaluate_retrieval

QRELS = {"q": ["a"]}
HOW = r"`orderBy` \(--order-by\).*`score`.*`distance`.*`position`"


def mrr(run, qrels=QRELS, **options):
    return evaluate_retrieval(qrels, run, **options).metrics["mrr"]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def parquet(rows):
    pl.DataFrame(rows).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


ROWS = [
    {"query_id": "q", "doc_id": "x", "rank": 1, "score": 0.1},
    {"query_id": "q", "doc_id": "a", "rank": 2, "score": 0.9},
]
# In each, x is first and has the lower number.
CONTRADICTIONS = {
    "run.csv": "query_id,doc_id,rank,score\nq,x,1,0.1\nq,a,2,0.9\n",
    "by-score.csv": "query_id,doc_id,rank,score\nq,a,2,0.9\nq,x,1,0.1\n",
    "untidy.csv": "query_id;doc_id;rank;score\nq;x;1;0,1\n;;;\nq;a;2;0,9\n",
    "apart.csv": "query_id,doc_id,rank,score\nq,x,1,0.1\nr,b,1,1\nq,a,2,0.9\n",
    "lists.csv": "qid,doc_ids,scores\nq,\"['x', 'a']\",\"[0.1, 0.9]\"\n",
    "run.trec": "q Q0 x 1 0.1 tag\nq Q0 a 2 0.9 tag\n",
    "rows.jsonl": lines(*ROWS),
    "rows.json": ROWS,
    "rows.parquet": parquet(ROWS),
    "hits.json": {"q": [{"id": "x", "score": 0.1}, {"id": "a", "score": 0.9}]},
    "pairs.json": {"q": [["x", 0.1], ["a", 0.9]]},
    "pairs.yaml": "q: [[x, 0.1], [a, 0.9]]",
    "wrapped.json": {"q": {"ids": ["x", "a"], "scores": [0.1, 0.9]}},
    "lists.jsonl": lines({"qid": "q", "doc_ids": ["x", "a"], "scores": [0.1, 0.9]}),
    "lists.parquet": parquet([{"qid": "q", "doc_ids": ["x", "a"], "scores": [0.1, 0.9]}]),
    "recorded.jsonl": lines({"id": "q", "hits": [["x", 0.1], ["a", 0.9]], "seconds": 1}),
}


@pytest.mark.parametrize("name", CONTRADICTIONS)
def test_two_orders_that_disagree_are_settled_by_order_by(tmp_path, name):
    path = write(tmp_path / name, CONTRADICTIONS[name])
    with pytest.raises(InputError, match=HOW):
        mrr(path)
    for order, expected in [("score", 1), ("distance", 0.5), ("position", 0.5)]:
        assert mrr({"path": path, "orderBy": order}) == expected
        assert mrr(DataFile(path=path, order_by=order)) == expected
        assert mrr(path, order_by=order) == expected


@pytest.mark.parametrize("data", [CONTRADICTIONS["hits.json"], ROWS, pd.DataFrame(ROWS)])
def test_data_that_is_passed_in_takes_an_order_too(data):
    with pytest.raises(InputError, match=HOW):
        mrr(data)
    assert mrr({"data": data, "orderBy": "score"}, order_by="position") == 1
    assert mrr(data, order_by="distance") == 0.5


def test_a_contradiction_across_a_tie_or_late_in_a_large_file_is_found(tmp_path):
    tied = "query_id,doc_id,rank,score\nq,x,3,2\nq,y,1,2\nq,a,2,1\n"
    rows = "".join(f"q,document-{n},{n},{-n}\n" for n in range(1, 250_000))
    for content in (tied, f"query_id,doc_id,rank,score\n{rows}q,a,250000,5\n"):
        with pytest.raises(InputError, match=HOW):
            mrr(write(tmp_path / "run.csv", content))


def test_trec_text_keeps_its_order_unless_the_ranks_run_against_it_throughout(tmp_path):
    against, agreeing = CONTRADICTIONS["run.trec"], "r Q0 b 1 2 tag\nr Q0 c 2 1 tag\n"
    qrels = {"q": ["a"], "r": ["b"]}
    far = "".join(f"q Q0 d{n} {n + 2} {n} tag\n" for n in range(1, 5000)).replace("d4999", "a")
    for content in (against + agreeing, agreeing + against, far + agreeing):
        assert mrr(write(tmp_path / "run", content), qrels) == 1
    assert mrr(write(tmp_path / "run", "q Q0 x 0 0.1 tag\nq Q0 a 0 0.9 tag\n")) == 1


def test_tied_scores_keep_the_order_of_a_list_but_not_of_a_table(tmp_path):
    hits = {"q": [{"id": "a", "score": 1}, {"id": "x", "score": 1}]}
    assert (mrr(hits), mrr(hits, order_by="score")) == (1, 0.5)
    table = write(tmp_path / "run.csv", "query_id,doc_id,rank,score\nq,a,1,1\nq,x,2,1\n")
    assert (mrr(table), mrr(table, order_by="position")) == (0.5, 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.csv", "query_id,doc_id,distance\nq,x,0.9\nq,a,0.1\n"),
        ("ranked.csv", "query_id,doc_id,rank,_distance\nq,x,2,0.9\nq,a,1,0.1\n"),
        (
            "run.jsonl",
            lines(*({"qid": "q", "docno": d, "distance": n} for n, d in [(9, "x"), (1, "a")])),
        ),
        ("hits.json", {"q": [{"id": "a", "distance": 0.1}, {"id": "x", "distance": 0.9}]}),
        ("lists.jsonl", lines({"qid": "q", "ids": ["a", "x"], "distances": [0.1, 0.9]})),
    ],
)
def test_a_distance_is_lowest_first(tmp_path, name, content):
    path = write(tmp_path / name, content)
    assert (mrr(path), mrr(path, order_by="score")) == (1, 0.5)


def test_distances_under_other_names(tmp_path):
    path = write(tmp_path / "run.csv", "query_id,doc_id,l2_distance\nq,x,0.9\nq,a,0.1\n")
    with pytest.raises(InputError, match="If lower is better, name it as the `distance`"):
        mrr(path)
    with pytest.raises(InputError, match=HOW):
        mrr({"path": path, "columns": {"score": "l2_distance"}})
    for role in ("distance", "rank"):
        assert mrr({"path": path, "columns": {role: "l2_distance"}}) == 1
    mapping = {"q": {"x": 0.9, "a": 0.1}}
    for run in (mapping, write(tmp_path / "run.json", mapping)):
        assert [mrr(run, order_by=o) for o in ("score", "distance", "position")] == [0.5, 1, 0.5]


def test_only_a_run_has_an_order(tmp_path):
    reference = {"path": write(tmp_path / "qrels.json", QRELS), "orderBy": "score"}
    for argument in ("qrels", "queries"):
        with pytest.raises(InputError, match="`orderBy` applies only to a run"):
            evaluate_retrieval(**{"qrels": QRELS, "run": QRELS, argument: reference})


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
def test_each_orientation_of_pandas_gives_the_tables_result(tmp_path, orient):
    qrels = pd.DataFrame({"query_id": [1, 2], "doc_id": [10, 20], "relevance": [1, 1]})
    run = pd.DataFrame({"query_id": [1, 2, 2], "doc_id": [11, 21, 20], "score": [0.9, 0.8, 0.7]})
    queries = pd.DataFrame({"id": [2, 1], "text": ["two", "one"]})
    saved = [frame.to_json(orient=orient) for frame in (qrels, run, queries)]
    files = [write(tmp_path / f"{at}.json", text) for at, text in enumerate(saved)]
    for given in (files, list(map(json.loads, saved))):
        result = evaluate_retrieval(*given[:2], queries=given[2])
        rows = [(row.query_id, row.text, row.metrics["mrr"]) for row in result.per_query]
        assert rows == [("1", "one", 0), ("2", "two", 0.5)]
    assert mrr(run.to_dict("list"), qrels.to_dict("list")) == 0.25


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_a_pandas_table_whose_query_column_is_unknown_is_not_scored(orient):
    frame = pd.DataFrame({"need": [1, 2], "doc_id": [10, 20], "score": [1, 1]})
    with pytest.raises(InputError, match="known as the query"):
        evaluate_retrieval(*(json.loads(frame.to_json(orient=orient)) for _ in range(2)))


def test_queries_that_are_called_like_columns_are_still_queries():
    data = {"score": ["a"], "label": ["b"], "distance": ["c"]}
    assert evaluate_retrieval(data, dict(data)).queries == 3


def test_documents_that_are_called_like_columns_are_still_documents():
    assert (
        mrr(
            {"q": {"text": 2, "score": 1}, "doc": {"text": 2, "score": 1}},
            {"q": {"text": 1, "rank": 1}},
        )
        == 1
    )


@pytest.mark.parametrize(
    "run",
    [
        {"q": [{"id": "x", "score": "0.1"}, {"id": "a", "score": "0.9"}]},
        [{"qid": "q", "docno": "x", "score": None}, {"qid": "q", "docno": "a", "score": 1}],
    ],
)
def test_scores_that_cannot_be_compared_are_refused(run):
    with pytest.raises(InputError, match="score"):
        mrr(run)


def test_qrels_without_grades_are_read_once_their_columns_are_named(tmp_path):
    path = write(tmp_path / "qrels.csv", "question,course,document\nq,ml,a\n")
    with pytest.raises(InputError, match="name the `query` and `doc` columns"):
        mrr({"q": ["a"]}, path)
    for columns in ({"query": "question", "doc": "document"}, ["query", "-", "doc"]):
        result = evaluate_retrieval({"path": path, "columns": columns}, {"q": ["a"]})
        assert (result.queries, result.metrics["mrr"]) == (1, 1)


def test_a_column_that_looks_like_grades_is_never_passed_over_in_silence(tmp_path):
    path = write(tmp_path / "qrels.csv", "question,gain,document\nq,0,x\nq,1,a\n")
    columns = {"query": "question", "doc": "document"}
    with pytest.raises(InputError, match='grade: "-"'):
        mrr({"q": ["x", "a"]}, {"path": path, "columns": columns})
    for grade, expected in (("gain", 0.5), ("-", 1)):
        assert (
            mrr({"q": ["x", "a"]}, {"path": path, "columns": columns | {"grade": grade}})
            == expected
        )


def test_a_header_is_never_data(tmp_path):
    joined = write(tmp_path / "joined.csv", "qid,docno\nq,a\nqid,docno\nr,b\n")
    assert evaluate_retrieval(joined, {"q": ["a"]}).queries == 2
    unclear = write(tmp_path / "qrels.csv", "question,course,page\nq,ml,a\n")
    with pytest.raises(InputError, match="could be a header or data"):
        mrr({"q": ["a"]}, {"path": unclear, "columns": ["query", "-", "doc"]})


NULLS = [{"qid": "q", "docno": doc, "score": None} for doc in "ax"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.jsonl", '{"qid":"q","doc_ids":["a"],"cost":NaN}'),
        ("run.json", '[{"qid":"q","doc_ids":["a"],"cost":Infinity}]'),
        ("keyed.json", '{"q": [{"id": "a", "cost": NaN}]}'),
        ("hits.json", {"q": [{"id": "a", "score": None}, {"id": "x", "score": None}]}),
        ("pairs.json", {"q": [["a", None], ["x", None]]}),
        ("lists.jsonl", lines({"qid": "q", "doc_ids": ["a", "x"], "scores": [None, None]})),
        ("rows.jsonl", lines(*NULLS)),
        ("rows.parquet", parquet(NULLS)),
        ("rows.csv", "qid,docno,rank,score\nq,x,2,\nq,a,1,\n"),
    ],
)
def test_what_does_not_decide_the_order_may_be_null_or_nan(tmp_path, name, content):
    assert mrr(write(tmp_path / name, content)) == 1


@pytest.mark.parametrize("odd", [1.5, 11.0, True, {"a": 1}, ["a"], None])
def test_a_later_id_that_is_not_text_is_refused_in_json_lines(tmp_path, odd):
    per_hit = lines({"qid": "q", "docno": "a", "score": 2}, {"qid": "q", "docno": odd, "score": 1})
    per_query = lines({"qid": "q", "docs": ["a"]}, {"qid": "r", "docs": ["b", odd]})
    for content in (per_hit, per_query):
        with pytest.raises(InputError, match="an id should be text"):
            mrr(write(tmp_path / "run.jsonl", content))


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("run.csv", "qid,docno\nq,a\n")
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("run.csv"))
    return buffer.getvalue()


FOREIGN = [
    ("data.docx", zipped(), "an Office file"),
    ("data.zip", zipped(), "is a zip archive"),
    ("data.json", zipped(), "is a zip archive or an Office file"),
    ("data.jsonl.zst", b"\x28\xb5\x2f\xfd\x04\x58", "an archive"),
    ("data.bz2", bz2.compress(b"q 0 a 1"), "an archive"),
    ("data.xz", lzma.compress(b"q 0 a 1"), "an archive"),
    ("data.tar.gz", gzip.compress(tarred()), "an archive"),
    ("data.gz", gzip.compress(gzip.compress(b"{}")), "an archive"),
    ("data.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Office file"),
    ("data.pkl", pickle.dumps({"q": ["a"]}), "not UTF-8"),
    ("data.json", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
]


@pytest.mark.parametrize(
    ("name", "content", "message"), FOREIGN, ids=[name for name, *_ in FOREIGN]
)
def test_a_file_that_is_not_text_is_called_what_it_is(tmp_path, name, content, message):
    from evalsmith import check_tool_calls, detect_prompt_regression

    path = write(tmp_path / name, content)
    golden = [{"id": "a", "checks": [{"type": "contains", "value": "x"}]}]
    for read in (
        lambda: evaluate_retrieval(path, QRELS),
        lambda: evaluate_retrieval(QRELS, path),
        lambda: evaluate_retrieval(QRELS, QRELS, queries=path),
        lambda: check_tool_calls(path, []),
        lambda: detect_prompt_regression(path, candidate={"a": "x"}),
        lambda: detect_prompt_regression(golden, candidate=path),
    ):
        with pytest.raises(InputError, match=message):
            read()
