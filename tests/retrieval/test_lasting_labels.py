"""Labels that outlive edits: alternatives, known failures, a corpus, and main's own labels."""

import json
import subprocess

import pytest
from support import evalsmith, write

from evalsmith import InputError, check_labels, evaluate_retrieval, generate_report

FAQ, TERMS = "You may send it back within 30 days.", "Returns are accepted for thirty days."
TOPICS = ("returns", "shipping", "warranty", "billing")
DOCUMENTS = {t: f"Our {t} desk answers every {t} request within 30 days." for t in TOPICS}


def labels_of(documents):
    return [{"id": name, "text": name, "evidence": [text]} for name, text in documents.items()]


def run_of(documents):
    return {name: [text, "Thank you for reading."] for name, text in documents.items()}


@pytest.mark.parametrize(
    ("passages", "recall", "mrr"),
    [
        ([FAQ], 1, 1),
        (["Hello there.", TERMS], 1, 0.5),
        ([FAQ, TERMS], 1, 1),
        ([FAQ[:20], TERMS[:20]], 20 / 36, 1),
        (["Hello there."], 0, 0),
    ],
)
def test_any_of_counts_the_best_of_its_quotes_once(passages, recall, mrr):
    labels = [{"id": "q", "evidence": [{"anyOf": [FAQ, TERMS]}]}]
    metrics = evaluate_retrieval(labels, {"q": passages}).metrics
    assert (metrics["evidence_recall@5"], metrics["mrr"]) == pytest.approx((recall, mrr))
    assert metrics["evidence_precision@5"] <= len(FAQ) / sum(map(len, passages)) + 1e-9


@pytest.mark.parametrize(
    "item", [{"anyOf": []}, {"anyOf": FAQ}, {"anyOf": [FAQ], "x": 1}, {"anyOf": [{"anyOf": [FAQ]}]}]
)
def test_a_malformed_any_of_is_refused(item):
    with pytest.raises(InputError, match="anyOf"):
        evaluate_retrieval([{"id": "q", "evidence": [item]}], {"q": [FAQ]})


def test_each_quote_of_any_of_is_checked_but_one_is_enough_for_a_run():
    labels, corpus = [{"id": "q", "evidence": [{"anyOf": [FAQ, TERMS]}]}], {"terms": TERMS}
    assert [problem.quote for problem in check_labels(labels, corpus).problems] == [FAQ]
    assert evaluate_retrieval(labels, {"q": ["Hello."]}, corpus=corpus).outdated_quotes is None


def test_a_known_failure_is_left_out_of_minimums_but_not_of_drops():
    labels, run = labels_of(DOCUMENTS), run_of(DOCUMENTS) | {"billing": ["Nothing here."]}
    assert not generate_report(evaluate_retrieval(labels, run), gates={"mrr": 1}).passed
    labels[3]["knownFailure"] = "Not indexed yet."
    result = evaluate_retrieval(labels, run)
    for given in (result, result.model_dump(mode="json")):
        report = json.loads(generate_report(given, gates={"mrr": 1}, format="json").content)
        assert report["passed"] and report["gates"][0]["coverage"]["compared"] == 3
        assert report["retrieval"]["knownFailures"] == [
            {"queryId": "billing", "reason": "Not indexed yet."}
        ]
    assert not evaluate_retrieval(
        labels, run, baseline=run_of(DOCUMENTS), max_drop={"mrr": 0}
    ).passed
    excused = [row | {"knownFailure": "All of them."} for row in labels]
    assert not generate_report(evaluate_retrieval(excused, run), gates={"mrr": 0.1}).passed


def test_a_corpus_tells_an_outdated_quote_from_a_regression():
    edited = DOCUMENTS | {"returns": DOCUMENTS["returns"].replace("30", "45")}
    given = {"baseline": run_of(DOCUMENTS), "max_drop": {"mrr": 0.01}, "corpus": edited}
    outdated = evaluate_retrieval(labels_of(DOCUMENTS), run_of(edited), **given)
    assert (outdated.passed, outdated.change[0].delta.mean) == (False, 0)
    assert [(w.code, w.guess) for w in outdated.warnings] == [("outdated_quotes", None)]
    assert outdated.outdated_quotes[0].nearest.text == edited["returns"]
    lost = evaluate_retrieval(labels_of(edited), run_of(edited) | {"billing": ["No."]}, **given)
    assert lost.outdated_quotes is None and lost.change[0].losses == 1


@pytest.mark.parametrize(("seconds", "code"), [(0.5, 0), (2.5, 1), (None, 1)])
def test_a_query_has_a_budget(tmp_path, seconds, code):
    rows = [{"id": q, "hits": hits, "seconds": 0.1} for q, hits in run_of(DOCUMENTS).items()]
    rows[1]["seconds"] = seconds
    write(tmp_path / "run.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write(tmp_path / "labels.json", labels_of(DOCUMENTS))
    section = {"qrels": "labels.json", "run": "run.jsonl", "maxSeconds": 1}
    write(tmp_path / "evalsmith.yaml", {"retrieval": section})
    done = evalsmith("run", "-r", "junit.xml", cwd=tmp_path)
    assert done.returncode == code, done.stderr
    assert ("<failure" in (tmp_path / "junit.xml").read_text()) == bool(code)
    assert ("1 query over the budget" in done.stdout) == bool(code)


def test_a_budget_needs_times():
    with pytest.raises(InputError, match="no row has `seconds`"):
        evaluate_retrieval(labels_of(DOCUMENTS), run_of(DOCUMENTS), max_seconds=1)


@pytest.fixture
def against(tmp_path):
    """Commits main's labels and run, and gates a branch's against them."""

    def gate(main, branch, metric):
        section = {"qrels": "labels.json", "run": "run.json", "maxDrop": {metric: 0.02}}
        write(tmp_path / "evalsmith.yaml", {"retrieval": section})
        for labels, run in (main, branch):
            write(tmp_path / "labels.json", labels)
            write(tmp_path / "run.json", run)
            if not (tmp_path / ".git").exists():
                for command in ("init -q -b main", "add -A", "commit -qm main"):
                    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
                    subprocess.run([*git, *command.split()], cwd=tmp_path, check=True)
        done = evalsmith("run", "--against", "main", "-f", "json", cwd=tmp_path)
        report = json.loads(done.stdout)
        return report["passed"], report["retrieval"]["change"][0]["baseline"]

    return gate


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_question_with_a_new_id_is_still_compared(against, is_lost):
    labels, run = labels_of(DOCUMENTS), run_of(DOCUMENTS)
    labels[0]["id"], hits = "sending-back", run.pop("returns")
    run["sending-back"] = hits[is_lost:]
    main = labels_of(DOCUMENTS), run_of(DOCUMENTS)
    assert against(main, (labels, run), "evidence_recall@5") == (not is_lost, 1)


@pytest.mark.parametrize("is_lost", [False, True])
def test_an_edited_label_is_no_gain_that_could_cancel_a_loss(against, is_lost):
    edited = DOCUMENTS | {"returns": DOCUMENTS["returns"].replace("30", "45")}
    run = run_of(edited) | ({"billing": ["Thank you for reading."]} if is_lost else {})
    main = labels_of(DOCUMENTS), run_of(DOCUMENTS)
    assert against(main, (labels_of(edited), run), "evidence_recall@5") == (not is_lost, 1)


@pytest.mark.parametrize("is_lost", [False, True])
def test_renamed_documents_are_neither_a_gain_nor_a_damaged_baseline(against, is_lost):
    def side(folder):
        qrels = {t: [f"{folder}/{t}.md"] for t in TOPICS}
        return qrels, {t: [*docs, f"{folder}/other.md"] for t, docs in qrels.items()}

    qrels, run = side("help")
    if is_lost:
        run["billing"].reverse()
    assert against(side("docs"), (qrels, run), "mrr") == (not is_lost, 1)


@pytest.mark.parametrize("grades", [{"a": 1, "b": 1}, {"a": 0, "b": 1}])
def test_labels_that_were_added_or_regraded_score_both_sides(against, grades):
    run = {"q": ["a", "x"], "r": ["c"]}
    main = {"q": {"a": 1}, "r": {"c": 1}}, run
    passed, baseline = against(main, ({"q": grades, "r": {"c": 1}}, run), "recall@5")
    assert (passed, baseline) == (True, 0.75 if grades["a"] else 0.5)
