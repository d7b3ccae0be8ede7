"""One query in detail, the documents that moved, and the passages to grade."""

import csv
import io
import json

from support import DATA, evalsmith, needs_data, write

import evalsmith as api

QUOTE = "Returns are accepted for 30 days from delivery."
LABELS = [
    {"id": "q", "text": "How late?", "tags": ["returns"], "evidence": [QUOTE, "Keep the box."]}
]
MAIN = {"q": [{"id": "terms#1", "text": f"Hello. {QUOTE} Keep\n the  box. Bye."}]}
BRANCH = {"q": ["Nothing.", "Terms\n\nare accepted for 30 days from delivery. More."]}


def marked(hit):
    return [hit.text[start:end] for start, end in hit.evidence]


def test_details_mark_the_evidence_and_say_what_was_missed():
    details = api.evaluate_retrieval(LABELS, BRANCH, baseline=MAIN).details(["q", "unknown"])
    assert list(details) == ["q"]
    detail = details["q"]
    assert (detail.text, [each.quote for each in detail.expected]) == (
        "How late?",
        LABELS[0]["evidence"],
    )
    run, baseline = detail.runs
    assert [(o.rank, o.missed, o.share) for o in run.outcomes] == [
        (None, True, 39 / 47),
        (None, True, 0),
    ]
    assert [(o.rank, o.missed) for o in baseline.outcomes] == [(1, False), (1, False)]
    assert list(map(marked, run.hits)) == [[], [QUOTE[8:]]]
    assert (baseline.hits[0].doc_id, marked(baseline.hits[0])) == (
        "terms#1",
        [QUOTE, "Keep\n the  box."],
    )


def test_details_of_ids_follow_the_order_that_was_scored(tmp_path):
    rows = "q,a#1,1,first of a\nq,z#1,5,zed\nq,a#2,3,best of a\nr,b#1,1,bee\nq,y#1,5,why\n"
    run = write(tmp_path / "run.csv", "query_id,doc_id,score,text\n" + rows)
    qrels = {"q": {"a": 2, "y": 0, "lost": 1}, "r": ["b"]}
    result = api.evaluate_retrieval(qrels, run, chunks={"separator": "#"})
    detail = result.details(["q"])["q"]
    hits = [(hit.rank, hit.doc_id, hit.grade, hit.text) for hit in detail.runs[0].hits]
    assert hits == [(1, "z", None, "zed"), (2, "y", 0, "why"), (3, "a", 2, "best of a")]
    outcomes = zip(detail.expected, detail.runs[0].outcomes, strict=True)
    assert [(each.doc_id, o.rank, o.missed) for each, o in outcomes] == [
        ("a", 3, False),
        ("lost", None, True),
    ]


def test_the_command_explains_a_query_of_both_sections(tmp_path):
    for name, content in {
        "labels": LABELS,
        "main": MAIN,
        "run": BRANCH,
        "down": {"q": {"error": "503"}},
    }.items():
        write(tmp_path / f"{name}.json", content)
    suite = {
        "retrieval": {"qrels": "labels.json", "run": "run.json", "baseline": "main.json"},
        "compare": {
            "configs": [{"name": name, "run": f"{name}.json"} for name in ("down", "main")]
        },
    }
    write(tmp_path / "evalsmith.yaml", suite)
    printed = " ".join(evalsmith("explain", "q", cwd=tmp_path).stdout.split())
    for part in (
        "How late?",
        "missed, 83% found",
        f"Hello. >>{QUOTE}<<",
        "down: retrieval failed: 503",
    ):
        assert part in printed


@needs_data
def test_moves_across_the_cut_off_come_first_and_the_rest_are_counted():
    folder = DATA / "retrieval" / "robust03"
    result = api.evaluate_retrieval(
        *(folder / name for name in ("qrels.txt.gz", "input.uic0301.gz")),
        baseline=folder / "input.pircRBa1.gz",
        max_drop={"ndcg@10": 0.02},
    )
    query = next(q for q in result.change[0].worst_queries if q.query_id == "436")
    assert len(query.moved) + query.more_moved == 131
    crossed = [((m.before or 99) <= 10) != ((m.after or 99) <= 10) for m in query.moved]
    assert crossed == sorted(crossed, reverse=True)
    run, baseline = (
        {h.doc_id for h in side.hits if h.grade} for side in result.details(["436"])["436"].runs
    )
    assert run ^ baseline == {move.doc_id for move in query.moved[: sum(crossed)]}


def test_the_sheet_to_grade_has_each_passage(tmp_path):
    write(tmp_path / "qrels.json", {"q": ["a"]})
    write(
        tmp_path / "run.json",
        {"q": [{"id": "a", "text": "judged"}, {"id": "b", "text": "=two\nlines"}]},
    )
    write(tmp_path / "evalsmith.yaml", "retrieval: {qrels: qrels.json, run: run.json}")
    sheet = evalsmith("unjudged", cwd=tmp_path).stdout
    (row,) = csv.DictReader(io.StringIO(sheet))
    assert (row["doc_id"], row["passage"]) == ("b", "'=two lines")
    write(tmp_path / "graded.csv", sheet.replace("q,b,,", "q,b,1,"))
    done = evalsmith("retrieval", "graded.csv", "run.json", "-f", "json", cwd=tmp_path)
    assert json.loads(done.stdout)["retrieval"]["metrics"]["mrr"] == 0.5
