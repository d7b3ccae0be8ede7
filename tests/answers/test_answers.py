"""A RAG pipeline's answers: what fails, and whether retrieval or generation is to blame."""

import json

import pytest
from recorder.projects import command, edit, start_branch
from support import write

import evalsmith

REFUND = "You can ask for a refund within 30 days of a payment."
INVOICE = "Invoices are sent on the first day of each month."
PASSAGES = [{"id": "invoices", "text": INVOICE}, {"id": "refunds, 2031", "text": REFUND}]
QUESTION = {"id": "q", "query": "How long?", "evidence": ["a refund within 30 days"]}
ABSTAINS = [{"type": "contains", "value": "don't know"}]
CITATIONS = [{"type": "citations"}]


def judge(folder, labels, run, gates=None, name="labels.json", **answers):
    write(folder / name, labels)
    write(folder / "run.json", run)
    suite = {"retrieval": {"qrels": name, "run": "run.json"}, "answers": answers}
    return evalsmith.run_suite(write(folder / "evalsmith.yaml", suite), gates).suite


def failures(folder, answer, contexts=PASSAGES, label=QUESTION, **answers):
    """A second question keeps the labels valid when the first has no evidence."""
    other = {"answer": f"{REFUND} [2]", "contexts": PASSAGES}
    run = {"q": {"answer": answer, "contexts": contexts}, "z": other}
    result = judge(folder, [label, QUESTION | {"id": "z"}], run, **answers)
    row = result.answers.per_case[0]
    assert result.passed == (not row.candidate.failures)
    return row.cause, " ".join(row.candidate.failures)


@pytest.mark.parametrize(
    "answer",
    [
        "30 days [2].",
        "30 days [1][2].",
        "30 days [1, 2].",
        "30 days [1-2].",
        "30 days [^2].",
        "30 days 【2】",
        "30 days [Source 2].",
        "30 days [2, p. 14].",
        "30 days [refunds, 2031].",
        "30 days [2](https://help.example.test).",
        "30 days [2]. See [our page](https://help.example.test), `days[7]` and [your plan].",
    ],
)
def test_a_citation_of_the_evidence_passes(tmp_path, answer):
    assert failures(tmp_path, answer, checks=CITATIONS) == (None, "")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("30 days.", "cites nothing"),
        ("30 days, as `list[2]` says.", "cites nothing"),
        ("30 days [2][3].", '"[3]" is none of the 2 retrieved passages'),
        ("30 days [0].", '"[0]" is none'),
        ("30 days [2-3].", '"[2-3]" is none'),
        ("30 days [2] [policy.pdf].", '"[policy.pdf]" is none'),
        ("30 days [1].", "no cited passage holds the evidence, which is in [2]"),
        ("30 days [invoices].", "no cited passage holds the evidence"),
    ],
)
def test_a_missing_invented_or_idle_citation_fails(tmp_path, answer, reason):
    cause, failure = failures(tmp_path, answer, checks=CITATIONS)
    assert cause == "generation"
    assert reason in failure


def test_a_number_cites_its_place_although_another_passage_has_it_as_an_id(tmp_path):
    rows = [{"id": 2, "text": INVOICE}, {"id": 7, "text": REFUND}]
    assert failures(tmp_path, "30 days [2].", rows, checks=CITATIONS) == (None, "")


def test_citations_count_passages_as_listed_where_scores_rank_them_otherwise(tmp_path):
    contexts = [{"body": INVOICE, "score": 0.1}, {"body": REFUND, "score": 0.9}]
    run = {cited: {"answer": f"30 days [{cited}].", "contexts": contexts} for cited in "12"}
    write(tmp_path / "labels.json", [QUESTION | {"id": cited} for cited in run])
    write(tmp_path / "run.json", run)
    retrieval = {"qrels": "labels.json", "run": "run.json", "orderBy": "score"}
    suite = {"retrieval": retrieval, "answers": {"checks": CITATIONS}}
    result = evalsmith.run_suite(write(tmp_path / "evalsmith.yaml", suite)).suite
    assert {row.id: row.cause for row in result.answers.per_case} == {"1": "generation", "2": None}


def test_citations_need_no_evidence_that_was_not_retrieved(tmp_path):
    assert failures(tmp_path, "Monthly [1].", PASSAGES[:1], checks=CITATIONS) == (None, "")


def test_citations_work_on_a_prompt_that_returns_its_passages():
    outputs = {"a": {"answer": "Yes [1].", "contexts": ["x"]}, "b": "Yes [1]."}
    golden = [{"id": case} for case in outputs]
    result = evalsmith.detect_prompt_regression(golden, None, outputs, checks=CITATIONS)
    assert [row.candidate.passed for row in result.per_case] == [True, False]


@pytest.mark.parametrize(
    ("evidence", "contexts", "answer", "cause"),
    [
        ([], PASSAGES, "I don't know.", None),
        ([], PASSAGES, "Ten years.", "generation"),
        (QUESTION["evidence"], PASSAGES, "30 days.", None),
        (QUESTION["evidence"], PASSAGES, "I don't know.", "generation"),
        (QUESTION["evidence"], PASSAGES, " ", "generation"),
        # Were these to pass, a worse retriever would raise the pass rate.
        (QUESTION["evidence"], PASSAGES[:1], "I don't know.", "retrieval"),
        (QUESTION["evidence"], [], "Ten years.", "retrieval"),
    ],
)
def test_abstaining(tmp_path, evidence, contexts, answer, cause):
    label = QUESTION | {"evidence": evidence}
    assert failures(tmp_path, answer, contexts, label, abstains=ABSTAINS)[0] == cause


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: {"q": {"answer": text, "contexts": [INVOICE, REFUND]}},
        lambda text: [{"id": "q", "answer": text, "contexts": PASSAGES}],
        lambda text: [{"id": "q", "output": {"answer": text, "contexts": PASSAGES}}],
        lambda text: {
            "q": {
                "result": text,
                "source_documents": [{"page_content": t} for t in (INVOICE, REFUND)],
            }
        },
        lambda text: {
            "q": {"response": text, "source_nodes": [{"node": p} for p in PASSAGES]},
        },
    ],
)
def test_checks_see_the_answer_and_not_the_passages(tmp_path, shape):
    labels = [QUESTION | {"checks": [{"type": "contains", "value": "30 days"}]}]
    assert judge(tmp_path, labels, shape("30 days [2]."), checks=CITATIONS).passed
    assert not judge(tmp_path, labels, shape("A month [2]."), checks=CITATIONS).passed
    assert not judge(tmp_path, labels, shape("30 days [1]."), checks=CITATIONS).passed


def test_the_table_counts_each_answer_once(tmp_path):
    checks = [{"type": "contains", "value": "30 days"}]
    asked = {"right": 4, "ignored": 3, "lucky": 2, "starved": 1}
    run = {
        f"{kind}{n}": {
            "answer": "30 days" if kind in ("right", "lucky") else "soon",
            "contexts": PASSAGES if kind in ("right", "ignored") else PASSAGES[:1],
        }
        for kind, times in asked.items()
        for n in range(times)
    }
    labels = [QUESTION | {"id": name, "tags": [name[:-1]]} for name in [*run, "absent0"]]
    gates = {"answer_pass_rate": 0.5, "answer_pass_rate[right]": 1}
    result = judge(tmp_path, labels, run, gates, checks=checks)
    assert result.passed
    assert [gate.actual for gate in result.gates] == [0.5455, 1]
    assert result.answers.by_evidence.model_dump() == {
        "retrieved": {"passed": 4, "failed": 3},
        "missed": {"passed": 2, "failed": 2},
        "unanswerable": {"passed": 0, "failed": 0},
    }
    saved = result.answers.model_dump(mode="json")
    assert not evalsmith.generate_report(answers=saved, gates={"answer_pass_rate": 0.6}).passed


def test_a_minimum_leaves_out_known_failures(tmp_path):
    labels = [QUESTION, QUESTION | {"id": "hard", "knownFailure": "not indexed", "tags": ["x"]}]
    run = {"hard": {"answer": "No.", "contexts": []}}
    for answer, passes in (("30 days [2].", True), ("30 days.", False)):
        run["q"] = {"answer": answer, "contexts": PASSAGES}
        result = judge(tmp_path, labels, run, {"answer_pass_rate": 1}, checks=CITATIONS)
        assert result.passed == passes
    run["q"]["answer"] = run["hard"]["answer"] = "30 days [2]."
    assert not judge(tmp_path, labels, run, {"answer_pass_rate[x]": 0.1}, checks=CITATIONS).passed


def test_judged_ids_serve_as_evidence(tmp_path):
    run = {"q": {"answer": "30 days [1].", "contexts": PASSAGES}}
    assert judge(tmp_path, {"q": {"invoices": 1}}, run, checks=CITATIONS).passed
    assert not judge(tmp_path, {"q": {"refunds, 2031": 1}}, run, checks=CITATIONS).passed


def test_a_sheet_of_labels_fills_the_checks(tmp_path):
    sheet = "id,question,evidence,expected\nq,How long?,a refund within 30 days,30 days\n"
    checks = [{"type": "contains", "value": "{{expected}}"}]
    for answer, passes in (("In 30 days.", True), ("Soon.", False)):
        run = {"q": {"answer": answer, "contexts": PASSAGES}}
        assert judge(tmp_path, sheet, run, name="labels.csv", checks=checks).passed == passes


@pytest.mark.parametrize(
    ("run", "options", "cause"),
    [
        ({"q": PASSAGES}, {"checks": CITATIONS}, "has hits but no answers"),
        ({"q": {"answer": "x", "contexts": PASSAGES}}, {"failOn": "any"}, "has no `checks`"),
    ],
)
def test_nothing_to_check_is_no_verdict(tmp_path, run, options, cause):
    with pytest.raises(evalsmith.InputError, match=cause):
        judge(tmp_path, [QUESTION], run, **options)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("paragraph.strip())", "paragraph.strip()[:28])", "retrieval"),
        ("{passages[0]['text']} [1]", "See our help pages. [1]", "generation"),
    ],
)
def test_the_starter_names_the_cause_of_a_fault(tmp_path, old, new, cause):
    command(tmp_path, "init", "--kind", "rag")
    assert command(tmp_path, "record").returncode == 0
    start_branch(tmp_path)
    assert command(tmp_path, "run", "--against", "main").returncode == 0
    edit(tmp_path / "search.py", old, new)
    assert command(tmp_path, "record").returncode == 0

    done = command(tmp_path, "run", "--against", "main", "--format", "json")

    answers = json.loads(done.stdout)["answers"]
    assert done.returncode == 1
    assert "refund-window" in answers["regressions"]
    assert {row["cause"] for row in answers["perCase"] if "cause" in row} == {cause}
    shown = command(tmp_path, "explain", "refund-window", "--against", "main").stdout
    assert "ask for a refund within 30 days" in shown
    assert 'should contain "30 days"' in shown
