"""One query in detail, the documents that moved, and the passages to grade."""

import csv
import io
import json
import random

import pytest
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
    printed = " ".join(evalsmith("explain", "q", "--verbose", cwd=tmp_path).stdout.split())
    for part in (
        "How late?",
        "83% found",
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


def adds_up(result, ids):
    """Each recall in the result is the sum of what its query's detail shows."""
    rows = {row.query_id: row.metrics for row in result.per_query}
    for query, detail in result.details(ids).items():
        run = detail.runs[0]
        for name, score in rows[query].items():
            family, _, cutoff = name.partition("@")
            if family.endswith("recall"):
                parts = zip(detail.expected, run.at[cutoff].credits, strict=True)
                assert sum(item.weight * credit for item, credit in parts) == pytest.approx(score)
        first = next((hit.rank for hit in run.hits if hit.relevant), None)
        assert first is None or rows[query]["mrr"] == 1 / first


@pytest.mark.parametrize(
    "options", [{}, {"min_grade": 2}, {"chunks": {"separator": "#", "count": "chunks"}}]
)
def test_what_is_shown_of_ids_adds_up(options):
    rng = random.Random(1)
    qrels = {f"q{n}": {d: rng.randint(1, 2) for d in rng.sample("abcdefgh", 3)} for n in range(30)}
    suffix = "#1" if "chunks" in options else ""
    run = {query: [doc + suffix for doc in rng.choices("abcdefgh", k=14)] for query in qrels}
    result = api.evaluate_retrieval(qrels, run, **options)
    adds_up(result, qrels)
    for detail in result.details(qrels).values():
        (shown,) = detail.runs
        for at in shown.at.values():
            inside = {h.doc_id for h in shown.hits if h.relevant and h.rank <= at.last_rank}
            credited = zip(detail.expected, at.credits, strict=True)
            assert inside == {item.doc_id for item, credit in credited if credit}


def test_what_is_shown_of_evidence_adds_up():
    filler = [f"Filler number {n} says nothing." for n in range(30)]
    run = {"q": [*filler[:13], QUOTE[:24], *filler[13:25], QUOTE[24:], "Keep the box."]}
    result = api.evaluate_retrieval(LABELS, run, metrics=["evidence_recall@400c"])
    adds_up(result, ["q"])
    (shown,) = result.details(["q"])["q"].runs
    assert [rank for rank, _ in shown.outcomes[0].pieces] == [14, 27]
    cut = shown.at["400c"]
    before = sum(len(hit.text) for hit in shown.hits[: cut.last_rank - 1])
    assert before + cut.last_length == 400
    assert (shown.at["4000c"].last_rank, len(shown.hits)) == (28, 28)


def test_a_loss_to_far_more_text_says_so_beside_its_cause():
    main = {"q": [MAIN["q"][0]["text"] * 5]}
    result = api.evaluate_retrieval(LABELS, BRANCH, baseline=main, max_drop={"hit_rate@1": 0})
    with pytest.raises(AssertionError, match="The run has 8 characters in its top 1"):
        result.assert_passed()
