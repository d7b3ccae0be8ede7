"""Baselines, slices, chunks, unjudged documents and warnings."""

import csv
import gzip
import io
import json

import pytest
from support import DATA, evalsmith, needs_data, write

from evalsmith import InputError, compare_configs, evaluate_retrieval, generate_report

ROBUST = DATA / "retrieval" / "robust03"
QRELS = {"q1": {"a": 2, "b": 1, "z": 0}, "q2": {"c": 1}, "q3": {"d": 1}, "q4": {"e": 1}}
MAIN = {"q1": ["a", "b"], "q2": ["c"], "q3": ["x", "d"], "q4": ["e"]}
BRANCH = {"q1": ["z", "y", "x", "b"], "q2": ["x", "c"], "q3": ["d"], "q4": ["e"]}
QUERIES = [
    {"id": "q1", "text": "How do I pay?", "tags": ["billing", "how"]},
    {"id": "q2", "text": "Refunds", "tags": ["billing"]},
    {"id": "q3", "text": "Log in", "tags": ["how"]},
    {"id": "q4", "text": "Hello", "tags": []},
]


def codes(result):
    return [warning.code for warning in result.warnings]


def test_a_change_names_the_queries_and_documents_that_moved():
    result = evaluate_retrieval(
        QRELS, BRANCH, baseline=MAIN, max_drop={"MRR": 0.1}, queries=QUERIES
    )
    change = result.change[0]
    assert (change.metric, change.baseline, change.candidate) == ("mrr", 0.875, 0.6875)
    assert (change.delta.mean, change.wins, change.ties, change.losses) == (-0.1875, 1, 1, 2)
    assert change.p_value == 0.75
    first, second = change.worst_queries
    assert (first.query_id, first.text, second.query_id) == ("q1", "How do I pay?", "q2")
    assert [(m.doc_id, m.before, m.after) for m in first.moved] == [("a", 1, None), ("b", 2, 4)]
    assert {change.metric for change in result.change} == set(result.metrics)


@pytest.mark.parametrize(("limit", "passed"), [(0.1874, False), (0.1875, True)])
def test_a_drop_gate_holds_through_a_stored_result(limit, passed):
    result = evaluate_retrieval(QRELS, BRANCH, baseline=MAIN, max_drop={"mrr": limit})
    for given in (result, result.model_dump(mode="json")):
        report = json.loads(generate_report(given, format="json").content)
        row = {"metric": "mrr drop", "kind": "maxDrop", "threshold": limit, "actual": 0.1875}
        row["section"] = "retrieval"
        row["coverage"] = {"compared": 4, "total": 4, "unit": "queries"}
        assert (report["passed"], report["gates"]) == (passed, [row | {"passed": passed}])


def test_queries_new_since_the_baseline_do_not_hide_a_drop():
    older = {query: MAIN[query] for query in ("q1", "q2")}
    result = evaluate_retrieval(QRELS, BRANCH, baseline=older, max_drop={"mrr": 0.01})
    assert (result.change[0].queries, result.change[0].delta.mean) == (2, -0.625)
    assert not generate_report(result).passed


@pytest.mark.parametrize("baseline", [None, {}, {"q1": []}])
def test_a_drop_gate_needs_a_real_baseline(baseline):
    with pytest.raises(InputError, match="baseline"):
        evaluate_retrieval(QRELS, BRANCH, baseline=baseline, max_drop={"mrr": 0.01})


@needs_data
@pytest.mark.parametrize(("run", "code"), [("aplrob03a", 0), ("uic0301", 1)])
def test_robust03_against_its_best_run(run, code):
    done = evalsmith(
        *("retrieval", "qrels.txt.gz", f"input.{run}.gz", "--baseline", "input.pircRBa1.gz"),
        *("--max-drop", "ndcg@10=0.02", "-f", "json"),
        cwd=ROBUST,
    )
    change = json.loads(done.stdout)["retrieval"]["change"][0]
    assert (done.returncode, change["baseline"]) == (code, 0.4572)
    assert change["candidate"] == (0.3914 if code else 0.4409)
    assert len(change["worstQueries"]) == 10
    assert all(query["moved"] for query in change["worstQueries"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.json", QUERIES),
        ("keyed.json", {q["id"]: {"text": q["text"], "tags": q["tags"]} for q in QUERIES}),
        ("q.jsonl", "\n".join(json.dumps(q).replace('"id"', '"_id"') for q in QUERIES)),
        (
            "q.csv",
            "Query ID;Text;Tags\n"
            + "".join(f"{q['id']};{q['text']};{', '.join(q['tags'])}\n" for q in QUERIES),
        ),
        ("q.tsv", "".join(f"{q['id']}\t{q['text']}\t{'|'.join(q['tags'])}\r\n" for q in QUERIES)),
    ],
)
def test_slices(tmp_path, name, content):
    result = evaluate_retrieval(QRELS, BRANCH, queries=write(tmp_path / name, content))
    slices = [(s.tag, s.queries, s.metrics["mrr"]) for s in result.slices]
    assert slices == [("billing", 2, 0.375), ("how", 2, 0.625)]
    assert (result.per_query[0].text, result.warnings) == ("How do I pay?", [])


def test_a_gate_can_name_a_slice():
    result = evaluate_retrieval(QRELS, BRANCH, queries=QUERIES)
    assert generate_report(result, gates={"mrr[how]": 0.5}).passed
    assert not generate_report(result, gates={"MRR[billing]": 0.5}).passed
    with pytest.raises(InputError, match=r'unknown tag "biling".*Did you mean "billing"'):
        generate_report(result, gates={"mrr[biling]": 0.5})


def test_queries_must_belong_to_the_qrels():
    assert codes(evaluate_retrieval(QRELS, MAIN, queries=QUERIES[:2])) == ["missing_query_texts"]
    for queries, message in [({"other": "text"}, "shares no query"), (QUERIES * 2, "twice")]:
        with pytest.raises(InputError, match=message):
            evaluate_retrieval(QRELS, MAIN, queries=queries)


@pytest.mark.parametrize("separator", ["#", "::", "^", "]", "_chunk_"])
def test_a_document_takes_its_best_chunks_place(separator):
    doc = f"a{separator}b"
    run = {"q": [f"x{separator}1", f"x{separator}2", "whole", f"{doc}{separator}9"]}
    result = evaluate_retrieval({"q": [doc, "whole"]}, run, chunks={"separator": separator})
    assert (result.metrics["recall@3"], result.metrics["mrr"], result.warnings) == (1, 0.5, [])


def test_two_chunkings_compare_on_the_same_qrels(tmp_path):
    mapping = write(tmp_path / "map.csv", "chunk_id,doc_id\nc1,x\nc2,x\nc3,a#1\n")
    configs = [
        {"name": "inherits", "run": {"q": ["x#1", "y#1", "a#1#1"]}},
        {"name": "mapped", "run": {"q": ["c1", "c2", "c3", "c4"]}, "chunks": {"map": mapping}},
        {"name": "whole", "run": {"q": ["a#1"]}, "chunks": None},
    ]
    result = compare_configs({"q": ["a#1"]}, configs, "mrr", chunks={"separator": "#"})
    assert [config.interval.mean for config in result.configs] == pytest.approx([1, 1 / 2, 1 / 3])
    assert codes(result) == ["unmapped_chunks"]


@needs_data
@pytest.mark.parametrize(
    ("qrels", "run"),
    [
        ("robust03/qrels.txt.gz", "robust03/input.rutcor03100.gz"),
        ("trec-rag24/qrels.txt", "trec-rag24/run.txt.gz"),
    ],
)
def test_chunks_of_a_real_run_map_back_to_its_numbers(tmp_path, qrels, run):
    qrels, run = DATA / "retrieval" / qrels, DATA / "retrieval" / run
    rows = [line.split() for line in gzip.decompress(run.read_bytes()).decode().splitlines()]
    text = "".join(
        f"{q} Q0 {doc}#{part} 0 {float(score) - part} x\n"
        for q, _, doc, _, score, _ in rows
        for part in (1, 0)
    )
    chunked = write(tmp_path / "run", text)
    mapping = write(tmp_path / "map.json", {f"{r[2]}#{p}": r[2] for r in rows for p in (0, 1)})
    original = evaluate_retrieval(qrels, run, metrics=["map", "bpref"]).metrics
    for chunks in ({"separator": "#"}, {"map": mapping}):
        result = evaluate_retrieval(qrels, chunked, metrics=["map", "bpref"], chunks=chunks)
        assert result.metrics == original


def test_nothing_judged_shows_both_sides_and_suggests_chunks_only_when_they_help():
    (plain,) = evaluate_retrieval({"q": ["a"]}, {"q": ["doc#1"]}).warnings
    (chunked,) = evaluate_retrieval({"q": ["a"]}, {"q": ["a#1"]}).warnings
    assert plain.code == chunked.code == "nothing_judged"
    assert '"doc#1"' in plain.message and '"a"' in plain.message
    assert "chunks" not in plain.message
    assert 'chunks: {separator: "#"}' in chunked.message


def test_other_warnings():
    assert codes(evaluate_retrieval(QRELS, MAIN)) == []
    assert codes(evaluate_retrieval(QRELS, {"q1": ["a", "a"]})) == [
        "missing_queries",
        "repeats_removed",
    ]
    assert codes(evaluate_retrieval(QRELS, MAIN, min_grade=3)) == ["nothing_relevant"]
    distances = {q: {next(iter(QRELS[q])): 0.1} | dict.fromkeys(range(9), 0.9) for q in QRELS}
    assert codes(evaluate_retrieval(QRELS, distances)) == ["reversed_list"]


@needs_data
@pytest.mark.parametrize(
    ("qrels", "run", "expected"),
    [
        ("lecard/qrels.json", "lecard/bm25.json", ["reversed_list"]),
        ("lecard/qrels.json", "lecard/lm.json", []),
        ("robust03/qrels.txt.gz", "robust03/input.rutcor03100.gz", ["ties"]),
        ("robust03/qrels.txt.gz", "robust03/input.aplrob03a.gz", []),
    ],
)
def test_warnings_on_real_runs(qrels, run, expected):
    assert (
        codes(evaluate_retrieval(DATA / "retrieval" / qrels, DATA / "retrieval" / run)) == expected
    )


def test_uneven_judging_is_a_warning_only_where_the_qrels_hold_misses():
    configs = [{"name": "old", "run": {"q": ["z", "a"]}}, {"name": "new", "run": {"q": ["n", "a"]}}]
    assert codes(compare_configs({"q": {"a": 1, "z": 0}}, configs)) == ["uneven_judging"]
    configs[0]["run"] = {"q": ["a"]}
    assert codes(compare_configs({"q": {"a": 1}}, configs)) == []


def test_unjudged_pairs_once_graded_read_back_as_qrels(tmp_path):
    write(tmp_path / "qrels.json", {"-q": {"a": 1, "z": 0}})
    write(tmp_path / "old.json", {"-q": ["z", "both", "a", "too deep"]})
    write(tmp_path / "new.json", {"-q": {"=1+1": 9, "both": 5, "'@x": 5, "!": 5}})
    suite = "retrieval: {qrels: %s, run: new.json, baseline: old.json}"
    write(tmp_path / "evalsmith.yaml", suite % "qrels.json")
    sheet = evalsmith("unjudged", "--depth", "3", cwd=tmp_path).stdout
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert [(row["query_id"], row["doc_id"], row["best_rank"]) for row in rows] == [
        ("'-q", "'=1+1", "1"),
        ("'-q", "both", "2"),
        ("'-q", "''@x", "3"),
    ]
    write(tmp_path / "evalsmith.yaml", suite % "[qrels.json, graded.csv]")
    write(tmp_path / "graded.csv", sheet)
    assert "graded.csv:2: has no grade" in evalsmith("run", cwd=tmp_path).stderr
    write(tmp_path / "graded.csv", sheet.replace(",,,", ",1,,"))
    report = json.loads(evalsmith("run", "-f", "json", cwd=tmp_path).stdout)
    assert report["retrieval"]["metrics"]["precision@3"] == 1
    assert evalsmith("unjudged", "-o", "graded.csv", cwd=tmp_path).returncode == 2
