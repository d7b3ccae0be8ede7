"""Every way of saving the same data gives the same numbers, or a message that names the cause."""

import gzip
import io
import json
import unicodedata
from itertools import groupby

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, needs_data, write

from evalsmith import DataFile, InputError, evaluate_retrieval

RUN_ROWS = [
    ("q1", "x", 1, 12.5),
    ("q1", "café", 2, 9.25),
    ("q1", "007", 3, 0.5),
    ("q2", "7", 1, 3.0),
    ("q2", "b#1", 2, -1.5),
]
QRELS_ROWS = [("q1", "café", 1), ("q1", "007", 1), ("q2", "b#1", 1), ("q2", "007", 1)]


def by_query(rows):
    return {query: list(group) for query, group in groupby(rows, key=lambda row: row[0])}


def lines(template, header=None):
    return lambda rows: "".join(
        f"{line}\n" for line in filter(None, [header, *(template.format(*row) for row in rows)])
    )


def keyed(shape):
    return lambda rows: {query: shape(group) for query, group in by_query(rows).items()}


def records(*names):
    return lambda rows: [{n: v for n, v in zip(names, row, strict=True) if n} for row in rows]


def listed(*names):
    return lambda rows: [
        {names[0]: q} | {n: [row[at] for row in group] for at, n in enumerate(names) if at and n}
        for q, group in by_query(rows).items()
    ]


def json_lines(make):
    return lambda rows: "".join(json.dumps(record) + "\n" for record in make(rows))


def parquet(make):
    def convert(rows):
        pl.DataFrame(make(rows)).write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()

    return convert


scored = records("query_id", "doc_id", None, "score")
RUN_FORMATS = {
    "trec": lines("{0} Q0 {1} {2} {3} tag"),
    "tabs.trec": lines("{0}\tQ0\t{1}\t0\t{3}\ttag"),
    "untidy.trec": lines("  {0} \tQ0  {1}\t{2}   {3} tag more columns \n\n# a b c 1 2 d"),
    "headed.trec": lines("{0} Q0 {1} {2} {3} tag", "qid Q0 docno rank score tag"),
    "commented.trec": lines("{0} Q0 {1} {2} {3} tag", "# qid Q0 docno rank score tag"),
    "joined.trec": lines("\ufeff{0} Q0 {1} {2} {3} tag", "# query id, doc id"),
    "numbers-after.trec": lines("{0} Q0 {1} {2} {3} tag 7 0.5 x"),
    "msmarco.tsv": lines("{0}\t{1}\t{2}"),
    "scores.tsv": lines("{0}\t{1}\t{3}"),
    "headerless.csv": lines("{0},{1},{3}"),
    "ranked.csv": lines("{0},{1},{2}", "qid,docno,rank"),
    "both.csv": lines('"{3}","{1}",note,"{0}",0', "Score, Doc ID ,comment,Query-ID,rank"),
    "ordered.csv": lines("{0},{1}", "query_id,doc_id"),
    "spaced.csv": lines('{0}, "{1}", {3}', "query_id, doc_id, score"),
    "titled.csv": lines("{0},{1},{3},\n,,,", "Our run,,,\n\nquery_id,doc_id,score,"),
    "excel.csv": lambda rows: (
        "sep=;\nquery_id;doc_id;score\n"
        + "".join(f"{q};{d};{str(s).replace('.', ',')}\n" for q, d, _, s in rows)
    ),
    "lists.csv": lambda rows: pd.DataFrame(listed("qid", "doc_ids", None, "scores")(rows)).to_csv(),
    "lists.json": keyed(lambda rows: [row[1] for row in rows]),
    "scored.json": keyed(lambda rows: {row[1]: row[3] for row in reversed(rows)}),
    "indented.json": lambda rows: json.dumps(
        RUN_FORMATS["scored.json"](rows), indent=2, ensure_ascii=False
    ),
    "plain-lists.json": lambda rows: json.dumps(
        RUN_FORMATS["lists.json"](rows), ensure_ascii=False
    ),
    "pairs.json": keyed(lambda rows: [[row[1], row[3]] for row in rows]),
    "hits.json": keyed(lambda rows: [{"id": row[1], "rank": row[2]} for row in reversed(rows)]),
    "records.json": scored,
    "records.jsonl": json_lines(scored),
    "unnamed-lines.txt": json_lines(scored),
    "lists.jsonl": json_lines(listed("query_id", "doc_ids")),
    "scored-lists.jsonl": json_lines(listed("qid", "docs", None, "scores")),
    "rows.parquet": parquet(scored),
    "lists.parquet": parquet(listed("query-id", "corpus-id", "rank")),
}
graded = records("query_id", "doc_id", "label")
QRELS_FORMATS = {
    "trec": lines("{0} 0 {1} {2}"),
    "repeated.trec": lines("{0} 0 {1} {2}\n{0} 0 {1} {2}"),
    "beir.tsv": lines("{0}\t{1}\t{2}", "query-id\tcorpus-id\tscore"),
    "three.txt": lines("{0} {1} {2}"),
    "graded.csv": lines("{0},{1},{2}.0", "qid,docno,relevance"),
    "pairs.csv": lines("{0},{1}", "qid,docno"),
    "commented.trec": lines("{0} 0 {1} {2}", "# query doc relevance"),
    "titled.csv": lines("{0},{1},{2}", "Query to document relevance\nqid,docno,label"),
    "numbered.csv": lines("1,{0},{1}\u00a0,{2}", "#,qid,docno,label"),
    "indexed.csv": lambda rows: pd.DataFrame(records("qid", "docno", None)(rows)).to_csv(),
    "windows.csv": lines("{0},{1}\r\r", "qid,docno\r\r"),
    "graded.json": keyed(lambda rows: {row[1]: row[2] for row in rows}),
    "lists.json": keyed(lambda rows: [row[1] for row in rows]),
    "lists.yaml": keyed(lambda rows: [row[1] for row in rows]),
    "records.jsonl": json_lines(graded),
    "lists.jsonl": json_lines(listed("query_id", "doc_ids")),
    "rows.parquet": parquet(graded),
}
SAVES = {
    "as it is": lambda data: data,
    "gzip": gzip.compress,
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "no last newline": lambda data: data.rstrip(b"\n"),
    "blank lines": lambda data: b"\n" + data + b"\n  \n",
    "decomposed accents": lambda data: unicodedata.normalize("NFD", data.decode()).encode(),
}
QRELS, RUN = QRELS_FORMATS["graded.json"](QRELS_ROWS), RUN_FORMATS["lists.json"](RUN_ROWS)


def assert_clean_result(qrels, run):
    result = evaluate_retrieval(qrels, run, metrics=["map"])
    assert [row.metrics["map"] for row in result.per_query] == pytest.approx([7 / 12, 1 / 4])
    assert result.warnings == []


def saved_ways(path):
    data = path.read_bytes()
    for name, save in SAVES.items():
        if path.suffix != ".parquet" or name in ("as it is", "gzip"):
            yield write(path.parent / name / path.name, save(data))


@pytest.mark.parametrize("name", RUN_FORMATS)
def test_run_formats(tmp_path, name):
    for path in saved_ways(write(tmp_path / name, RUN_FORMATS[name](RUN_ROWS))):
        assert_clean_result(QRELS, path)


@pytest.mark.parametrize("name", QRELS_FORMATS)
def test_qrels_formats(tmp_path, name):
    for path in saved_ways(write(tmp_path / name, QRELS_FORMATS[name](QRELS_ROWS))):
        assert_clean_result(path, RUN)


@pytest.mark.parametrize("frame", [list, pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_frames_and_records(frame):
    assert_clean_result(frame(graded(QRELS_ROWS)), frame(scored(RUN_ROWS)))
    as_lists = listed("query_id", "doc_ids")
    assert_clean_result(frame(as_lists(QRELS_ROWS)), frame(as_lists(RUN_ROWS)))


def test_numpy_values_and_sets():
    run = {"q": {np.int64(5): np.float32(1), np.int64(6): np.float32(2)}, "r": np.array([6, 5])}
    assert evaluate_retrieval({"q": {5}, "r": {5}}, run).metrics["mrr"] == 0.5
    frame = pd.DataFrame({"qid": ["q"], "doc_ids": [np.array([6, 5])]})
    for k in (np.array([2]), [np.int64(2)]):
        assert evaluate_retrieval({"q": [5]}, frame, k).metrics["precision@2"] == 0.5


def test_a_frame_with_a_column_twice():
    frame = pd.DataFrame([["q1", "a", 1, 2]], columns=["qid", "docno", "score", "score"])
    with pytest.raises(InputError, match='two columns named "score"'):
        evaluate_retrieval(QRELS, frame)


def test_several_qrels_files_merge(tmp_path):
    first = write(tmp_path / "old", QRELS_FORMATS["trec"](QRELS_ROWS[:3]))
    second = write(tmp_path / "new.csv", QRELS_FORMATS["graded.csv"](QRELS_ROWS[2:]))
    assert_clean_result([first, second], RUN)
    assert_clean_result(({"path": first}, DataFile(path=second)), RUN)
    assert_clean_result([row | {"path": "notes.md"} for row in graded(QRELS_ROWS)], RUN)


def test_a_whole_number_column_is_settled_by_an_option(tmp_path):
    path = write(tmp_path / "run.tsv", "q\ta\t2\nq\tb\t1\n")
    with pytest.raises(InputError, match=r"rank or a score.*columns: \[query, doc, rank\]"):
        evaluate_retrieval({"q": ["a"]}, path)
    for source, mrr in [
        ({"path": path, "columns": ["query", "doc", "score"]}, 1),
        ({"path": path, "columns": ["query", "doc", "rank"]}, 0.5),
        (DataFile(path=str(path), format="msmarco"), 0.5),
    ]:
        assert evaluate_retrieval({"q": ["a"]}, source).metrics["mrr"] == mrr


@pytest.mark.parametrize("name", ["run.csv", "run.jsonl", "run.parquet"])
def test_columns_can_be_named(tmp_path, name):
    make = records("need", "page", None, "bm25")
    csv = lines("{0},{1},{3}", "need,page,bm25")
    content = {".csv": csv, ".jsonl": json_lines(make), ".parquet": parquet(make)}
    path = write(tmp_path / name, content[name.removeprefix("run")](RUN_ROWS))
    with pytest.raises(InputError, match=r"columns: \{query: NAME\}"):
        evaluate_retrieval(QRELS, path)
    columns = {"query": "need", "doc": "page", "score": "bm25"}
    assert_clean_result(QRELS, {"path": path, "columns": columns})
    with pytest.raises(InputError, match=r'no column "bm24". Did you mean "bm25"'):
        evaluate_retrieval(QRELS, {"path": path, "columns": columns | {"score": "bm24"}})


def test_awkward_ids_survive(tmp_path):
    ids = ["a,b", 'say "hi"', "two words", "line\nbreak", "{", "]", "a: 1", "#1", "NA", "null"]
    frame = pl.DataFrame({"query_id": "#q", "doc_id": ids, "rank": range(len(ids))})
    for one in ids:
        lists, scores = {"#q": ["x", one]}, {"#q": {"x": 2, one: 1}}
        for content in (lists, scores):
            run = write(tmp_path / "run.json", content)
            assert evaluate_retrieval({"#q": [one]}, run).metrics["mrr"] == 0.5
    run = write(tmp_path / "run.csv", frame.write_csv())
    assert evaluate_retrieval({"#q": ids}, run).metrics["recall@10"] == 1


@pytest.mark.parametrize(("query", "doc"), [("query 1", "doc 1"), ("q", "2019 plan"), ("x^2", "a")])
def test_ids_that_look_like_another_format(tmp_path, query, doc):
    qrels = write(tmp_path / "qrels.tsv", f"{query}\t{doc}\t1\n")
    assert evaluate_retrieval(qrels, {query: ["x", doc]}).metrics["mrr"] == 0.5


GOOD = "q1 Q0 a 1 2.5 tag\n"
HEADER = "query_id,doc_id,score\nq1,a,2.5\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run", GOOD + "q1 Q0 b 2 high tag\n", r'run:2: the score .* not "high"'),
        ("run", GOOD + "q1 Q0 b 2 NaN tag\n", r'run:2: the score .* not "NaN"'),
        ("run", GOOD + "other Q0 b 2 1e999 tag\n", "run:2: the score"),
        ("run", GOOD + "\nq1 Q0 b 2 1.", "run:3: has 5 fields.*cut off"),
        ("run", GOOD + "q1 Q0  2 1.5 tag\n", "run:2: has 5 fields"),
        ("run", "q1 0 a 1\n", "swapped"),
        ("run", "1\t5\t1\t20.5\n", r"or 3\. If it is right.*\[query, doc, rank, score\]"),
        ("run", "q1\ta\n", r"columns: \[query, doc\]"),
        ("run", GOOD + "q1 Q0 my doc 2 1.5 tag\n", "run:2: has 7 fields.*space"),
        ("run", "q1\tQ0\tDoc 12\t2\t1.5\ttag\n", "run:1: has 7 fields.*space"),
        ("run", GOOD + "q1 Q0 a plan 2019 final 2 1.5 tag\n", "run:2: has 9 fields"),
        ("run", "0 " + GOOD, "run:1: has 7 fields"),
        pytest.param("run", GOOD + f"q1 Q0 b 2 {'1' * 10**6}x t", "run:2: the score", id="long"),
        ("run.csv", "qid,docno,score,rank\nq1,a,12.5,1\nq1,b,1", "run.csv:3: .*cut off"),
        ("run.csv", HEADER + '"q1","b","', "run.csv:3: is not valid CSV"),
        ("run.csv", HEADER + 'q1,"b"c"",1\n', "run.csv:3: is not valid CSV"),
        ("run", "Our best run\n" + GOOD, "run:1: .*If it is a title"),
        ("run", "", "empty"),
        ("run", "# nothing\n", "no data"),
        ("run", GOOD.encode("utf-16"), "not UTF-8"),
        ("run", GOOD.encode() + b"q1 Q0 caf\xe9 2 1 tag\n", "run:2: is not UTF-8"),
        ("run.gz", gzip.compress(GOOD.encode() * 99)[:-12], "damaged or cut off"),
        ("run.csv", HEADER + "q1,b,1,5\n", "run.csv:3: has 4 fields"),
        ("run.csv", HEADER + 'q1,b,"1,234"\n', "run.csv:3: .*decimals or thousands"),
        ("run.csv", HEADER + "Total,,9\n", "run.csv:3: has no document id"),
        ("run.csv", HEADER + "q1,b,\n", "run.csv:3: has no score"),
        ("run.csv", HEADER + 'q1,"b,1\nq1,c,0\n', "run.csv:3: is not valid CSV"),
        ("run.csv", "q1,z,9\n" + HEADER, "run.csv:1: is data above the header"),
        ("run.csv", "query_id,doc_id,bm25\nq1,a,1\n", "known as the score"),
        ("run.csv", "query_id,doc_id,label\nq1,a,1\n", "known as the score"),
        ("run.csv", "qid,query_id,doc_id,score\n1,q1,a,1\n", "could each be the query"),
        ("run.csv", 'qid,doc_ids\nq1,"a,b"\n', "write each list"),
        ("run.csv", "qid,doc_ids\nq1,['a' ... 'b']\n", "run.csv:2: should hold a list"),
        ("run.csv", "query_id,doc_id,score\n", "no rows"),
        ("run.json", '{"q1": ["a"],\n "q2": [', "run.json:2: .*cut off"),
        ("run.json", '{"q1": {"a": NaN}}', "NaN"),
        ("run.json", '{"q1": {"a": "1.5"}}', r'query "q1", document "a": the score'),
        ("run.json", '{"q1": {"a": true}}', "finite number, not true"),
        ("run.json", '{"q1": {"a": null}}', "finite number, not null"),
        ("run.json", '{"q1": {"a": [1]}}', "finite number"),
        ("run.json", '{"q1": {"a": 1e999}}', "finite number"),
        ("run.json", '{"q1": ["a", 1.5]}', "an id should be text"),
        ("run.json", '{"q1": ["a", null]}', "an id should be text"),
        ("run.json", '{"q1": "a"}', "should be a list"),
        ("run.json", '{"q1": ["a"], "q1": ["b"]}', "two lists"),
        ("run.jsonl", '{"qid": "q1", "docs": ["a"]}\n' * 2, "two lists"),
        ("run.jsonl", '{"qid": "q1", "docno": "a", "score": 1}\n{"qid": "q1"}', "run.jsonl:2"),
        ("run.jsonl", '{"qid": "q1", "docs": ["a"], "scores": [1, 2]}', "a value for each"),
        ("run.parquet", "PAR1 and no more", "not a whole Parquet file"),
    ],
)
def test_bad_runs(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        evaluate_retrieval(QRELS, write(tmp_path / name, content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("q1 0 a 1\nq1 0 a 2\n", 'query "q1", document "a" has two different grades, 1 and 2'),
        ('{"q1": {"a": 1, "a": 2}}', "two different grades"),
        ('{"q1": {"a": 1}, "q1": {"a": 2}}', "two different grades"),
        ('{"q1": {"\\u00e9": 1, "\\u00e9": 2}}', "given twice"),
        ("q1 0 a 1\nq1 0 my doc 1\n", "qrels:2: has 5 fields"),
        (GOOD, "swapped"),
        ("q1 0 a 5000\n", "above the limit"),
        ("qid,docno,rank\nq1,a,1\n", "known as the grade"),
        ("qid,docno,\nq1,a,0\n", "known as the grade"),
        ('qid,doc_ids,gains\nq1,"[1, 2]","[1, 0]"\n', "known as the grade"),
        ('[{"qid": "q1", "doc_ids": ["a", "b"], "gains": [1, 0]}]', "known as the grade"),
        ('{"qid": 1, "pid": 2}\n{"qid": 1, "pid": 3, "label": 0}', "qrels:2: only some"),
        ('{"q1": [{"id": "a"}, {"id": "b", "grade": 0}]}', 'only some documents have a "grade"'),
        ("0,1,a,1\n1,1,b,0\n2,2,c,1\n", "row numbers or query ids"),
    ],
)
def test_bad_qrels(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        evaluate_retrieval(write(tmp_path / "qrels", content), RUN)


@needs_data
@pytest.mark.parametrize("name", RUN_FORMATS)
def test_a_real_run_in_each_format(tmp_path, name):
    folder = DATA / "retrieval"
    case = json.loads((folder / "expected.json").read_text())[4]
    fields = map(
        str.split, gzip.decompress((folder / case["run"]).read_bytes()).decode().splitlines()
    )
    ordered = sorted(((q, float(s), d) for q, _, d, _, s, _ in fields), reverse=True)
    rows = [
        (query, doc, rank, score)
        for group in by_query(ordered).values()
        for rank, (query, score, doc) in enumerate(group, 1)
    ]
    run = write(tmp_path / name, RUN_FORMATS[name](rows))
    metrics = evaluate_retrieval(folder / case["qrels"], run, metrics=list(case["metrics"])).metrics
    assert {name: metrics[name] for name in case["metrics"]} == pytest.approx(case["metrics"])


ALL_FORMATS = [("run", *item) for item in RUN_FORMATS.items()] + [
    ("qrels", *item) for item in QRELS_FORMATS.items()
]
noise = st.sampled_from([*(bytes([b]) for b in b"\n\r\t ,;\"'#[]{}:-.e09\0\xff\\"), b"null", b""])


edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), noise), min_size=1, max_size=4)


def damaged(data, edits):
    for where, removed, added in edits:
        at = int(where * len(data))
        data = data[:at] + added + data[at + removed :]
    return data


@given(
    st.sampled_from(
        [
            (b"qid Q0 docno rank score tag\n", "{0} Q0 {1} {2} {3} tag", b"# comment\n"),
            (b"qid,docno,score,rank\n", '"{0}","{1}","{3}",{2}', b",,,\n"),
            (b"qid;docno\n", "{0};{1}\r", b";\n"),
        ]
    ),
    edits,
)
def test_the_quick_and_the_careful_reader_agree(tmp_path, format, edits):
    """A comment or a blank row sends a block to the careful reader, and changes nothing else."""
    header, template, untidy = format
    first, rest = (lines(template)(rows).encode() for rows in (RUN_ROWS[:1], RUN_ROWS[1:]))

    def outcome(between):
        run = write(tmp_path / "run", header + first + between + damaged(rest, edits))
        try:
            return evaluate_retrieval(QRELS, run, metrics=["judged@9"]).model_dump()
        except InputError as error:
            return str(error).partition(" ")[2]

    assert outcome(b"") == outcome(untidy)


@given(st.sampled_from(ALL_FORMATS), edits)
def test_a_damaged_file_gives_a_result_or_our_own_error(tmp_path, format, edits):
    role, name, convert = format
    path = write(tmp_path / name, convert(RUN_ROWS if role == "run" else QRELS_ROWS))
    data = damaged(path.read_bytes(), edits)
    try:
        result = evaluate_retrieval(**{"qrels": QRELS, "run": RUN, role: write(path, data)})
    except InputError as error:
        assert name in str(error)
    else:
        assert all(0 <= score <= 1 for score in result.metrics.values())
