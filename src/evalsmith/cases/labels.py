"""A classifier's scores: the confusion matrix of the `label` checks, and what follows from it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import Field

from evalsmith.base import Result, Score, optional
from evalsmith.base.json_values import as_text
from evalsmith.checks.check import Answer, Check
from evalsmith.checks.extraction import UncheckableError
from evalsmith.checks.label import Label, class_of


class Prediction(NamedTuple):
    """One trial under one `label` check. `given` is None if the trial gave no class."""

    # The check's name or `extract`, which tells the fields of one output apart.
    field: str
    right: str
    given: str | None


class ClassScores(Result):
    label: str
    trials: int = Field(description="How many trials have this as their right class.")
    precision: Score
    recall: Score
    f1: Score
    predicted: dict[str, int] = Field(description="Its row of the confusion matrix, less zeros.")
    other: int = Field(description="Its trials that gave no answer, or one that is no class.")


class LabelScores(Result):
    field: str | None = optional("The name or `extract` of these `label` checks.")
    macro_f1: Score = Field(description="The mean F1 of the classes that some case expects.")
    baseline_macro_f1: Score | None = optional()
    classes: list[ClassScores]


def predictions(checks: Sequence[Check], answer: Answer | None) -> list[Prediction]:
    return [
        Prediction(check.name or check.extract or "", class_of(check.value), _given(check, answer))
        for check in checks
        if type(check) is Label
    ]


def _given(check: Label, answer: Answer | None) -> str | None:
    try:
        return class_of(as_text(check.part_of(answer).value)) if answer else None
    except UncheckableError:
        return None


def label_scores(
    now: Iterable[Prediction], before: Iterable[Prediction] = ()
) -> list[LabelScores] | None:
    earlier = _classes_by_field(before)
    return [
        LabelScores(
            field=field or None,
            macro_f1=_macro_f1(classes),
            baseline_macro_f1=_macro_f1(earlier[field]) if field in earlier else None,
            classes=classes,
        )
        for field, classes in _classes_by_field(now).items()
    ] or None


def lowest_macro_f1(scores: Sequence[LabelScores] | None) -> float | None:
    """What the gate holds. With several fields, each must reach it."""
    return min((each.macro_f1 for each in scores or ()), default=None)


def _macro_f1(classes: list[ClassScores]) -> float:
    return math.fsum(each.f1 for each in classes) / len(classes)


def _classes_by_field(made: Iterable[Prediction]) -> dict[str, list[ClassScores]]:
    matrices: dict[str, dict[str, Counter[str | None]]] = {}
    for (field, right, given), times in Counter(made).items():
        matrices.setdefault(field, {}).setdefault(right, Counter())[given] = times
    return {field: _classes(matrix) for field, matrix in matrices.items()}


def _classes(matrix: dict[str, Counter[str | None]]) -> list[ClassScores]:
    given: Counter[str | None] = Counter()
    for row in matrix.values():
        given.update(row)
    classes = []
    for label, row in sorted(matrix.items()):
        predicted = {name: times for name, times in row.items() if name and name in matrix}
        hits, trials = row[label], row.total()
        classes.append(
            ClassScores(
                label=label,
                trials=trials,
                precision=hits / (given[label] or 1),
                recall=hits / trials,
                f1=2 * hits / (given[label] + trials),
                predicted=dict(sorted(predicted.items())),
                other=trials - sum(predicted.values()),
            )
        )
    return classes
