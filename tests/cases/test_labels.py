"""A classifier's confusion matrix and F1, against scikit-learn."""

import random

import pytest
from sklearn import metrics
from support import evalsmith as command
from support import write

import evalsmith

LABEL = {"type": "label", "value": "{{expected}}"}


@pytest.mark.parametrize("seed", range(20))
def test_the_scores_equal_scikit_learns(seed):
    rng = random.Random(seed)
    names = ["billing", "bug", "other", "sales", "straße"][: rng.randint(2, 5)]
    truth = rng.choices(names, k=rng.randint(2, 60))
    given = [
        [rng.choice([right, right, *names, "no idea", None]) for _ in "123"] for right in truth
    ]
    golden = [{"id": at, "expected": right} for at, right in enumerate(truth)]
    spelt = [[text and rng.choice([text, f" {text.upper()}\n"]) for text in row] for row in given]
    [scores] = evalsmith.detect_prompt_regression(
        golden, None, dict(enumerate(spelt)), checks=[LABEL]
    ).labels

    classes = sorted(set(truth), key=str.casefold)
    pairs = [right for right in truth for _ in "123"], [text or "" for row in given for text in row]
    options = {"labels": classes, "zero_division": 0}
    matrix = [[row.predicted.get(name.casefold(), 0) for name in classes] for row in scores.classes]
    assert matrix == metrics.confusion_matrix(*pairs, labels=classes).tolist()
    expected = metrics.precision_recall_fscore_support(*pairs, **options)
    for name, values in zip(("precision", "recall", "f1", "trials"), expected, strict=True):
        assert [getattr(row, name) for row in scores.classes] == pytest.approx(values)
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(*pairs, average="macro", **options))


def test_each_field_has_a_matrix_and_a_case_with_no_output_counts():
    checks = [
        {"type": "label", "extract": f"/{f}", "value": f"{{{{{f}}}}}"} for f in ("team", "level")
    ]
    golden = [{"id": i, "team": "a", "level": 1} for i in "xy"]
    result = evalsmith.detect_prompt_regression(
        golden, None, {"x": '{"team": "A", "level": 2}'}, checks=checks
    )
    found = [(s.field, s.classes[0].recall, s.classes[0].other) for s in result.labels]
    assert found == [("/team", 0.5, 1), ("/level", 0, 2)]


@pytest.mark.parametrize(
    ("gates", "code"),
    [({"macro_f1": 0.4}, 0), ({"macro_f1": 0.6}, 1), ({"macro_f1": 0.4, "macro_f1[rare]": 0.1}, 1)],
)
def test_the_gate_sees_a_class_that_is_never_found(gates, code, tmp_path):
    rows = [f"{at},Hi,bug," for at in range(9)]
    write(tmp_path / "cases.csv", "\n".join(["id,input,expected,tags", *rows, "9,Hi,sales,rare"]))
    write(tmp_path / "outputs.json", dict.fromkeys(range(10), "Bug"))
    section = {"golden": "cases.csv", "candidate": "outputs.json", "checks": [LABEL]}
    write(tmp_path / "evalsmith.yaml", {"prompts": section, "gates": gates})
    assert command("run", cwd=tmp_path).returncode == code


def test_the_gate_does_not_pass_without_a_label_check(tmp_path):
    write(tmp_path / "cases.json", [{"id": "a", "checks": [{"type": "exact", "value": "x"}]}])
    write(tmp_path / "outputs.json", {"a": "x"})
    section = {"golden": "cases.json", "candidate": "outputs.json"}
    write(tmp_path / "evalsmith.yaml", {"prompts": section, "gates": {"macro_f1": 0}})
    assert command("run", cwd=tmp_path).returncode != 0


@pytest.mark.parametrize(("banned", "code"), [("zz", 0), ("bug", 1)])
def test_the_gate_excuses_only_wrong_labels(banned, code, tmp_path):
    write(tmp_path / "cases.csv", "id,input,expected\na,Hi,bug\nb,Hi,sales\nc,Hi,sales")
    write(tmp_path / "outputs.json", {"a": "bug", "b": "other"})
    checks = [LABEL, {"type": "contains", "value": banned, "not": True}]
    section = {"golden": "cases.csv", "candidate": "outputs.json", "checks": checks}
    write(tmp_path / "evalsmith.yaml", {"prompts": section, "gates": {"macro_f1": 0.3}})
    assert command("run", cwd=tmp_path).returncode == code
