"""How far a grader agrees with the answers that a team has labelled."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from evalsmith.base import Result, ResultWarning
from evalsmith.base.json_values import as_text
from evalsmith.base.results import Difference, Score, round_score, score_text
from evalsmith.base.shortening import Rows
from evalsmith.checks.check import Answer
from evalsmith.checks.extraction import NotJsonError, decode
from evalsmith.checks.graded import Graded
from evalsmith.errors import InputError
from evalsmith.files.sources import File, Folder
from evalsmith.text import clip, quote
from evalsmith.traces.trace import Trace

_COLUMNS = {
    "id": ("id",),
    "answer": ("answer", "output", "response"),
    "passed": ("passed", "pass", "label", "correct"),
    "input": ("input", "question", "query"),
    "value": ("value", "reference", "criterion"),
    "contexts": ("contexts", "passages"),
    "metadata": ("metadata",),
}
_LABELS = dict.fromkeys(("true", "yes", "pass", "1"), True)
_LABELS |= dict.fromkeys(("false", "no", "fail", "0"), False)


class Disagreement(Result):
    example: str = Field(description="Its id, or else its place.")
    answer: str = Field(description="The start of its answer.")
    label: bool = Field(description="Whether it should pass. The grader said the opposite.")
    reason: str


class Agreement(Result):
    """One graded check, held to its labelled examples."""

    check: str = Field(description="Its name, or else its type or function.")
    file: str
    examples: int
    agreement: Score
    kappa: Difference = Field(description="Cohen's kappa: 0 is chance, and 1 is full agreement.")
    min_agreement: float
    passed: bool
    disagreements: Annotated[list[Disagreement], Rows()]

    def warning(self) -> ResultWarning | None:
        if self.passed:
            return None
        is_low = round_score(self.agreement) < self.min_agreement
        shortfall = f"below {self.min_agreement:g}" if is_low else "which is no better than chance"
        message = (
            f"The grader of {self.check} agrees with {self.file} on {score_text(self.agreement)} "
            f"of the examples, {shortfall}. Reword the check, or choose a better judge."
        )
        return ResultWarning(code="low_agreement", message=message, blocking=True)


class _Example(NamedTuple):
    place: str
    id: str
    label: bool
    trace: Trace
    input: Any
    metadata: Any
    value: str | None


class Examples:
    """Tests each distinct grader once, however many cases use it."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.waiting: dict[int, Graded] = {}
        self._read: dict[File, list[_Example]] = {}
        self.tested: dict[str, Agreement] = {}

    def note(self, check: Graded) -> None:
        self.waiting[id(check)] = check

    def measure(self) -> list[Agreement]:
        agreements = {}
        for check in list(self.waiting.values()):
            assert check.examples
            file = self.folder.file(check.examples)
            if file not in self._read:
                self._read[file] = _read_examples(file)
            examples = self._read[file]
            # Examples with references of their own test the same thing for every case.
            unused = {"value"} if all(example.value for example in examples) else set()
            if (identity := check.model_dump_json(exclude=unused)) not in self.tested:
                self.tested[identity] = _agreement(check, file, examples)
            agreements[identity] = self.tested[identity]
        self.waiting = {}
        return list(agreements.values())


def _read_examples(file: File) -> list[_Example]:
    from evalsmith.files.records import records_by_role

    examples = []
    for place, row in records_by_role(file, _COLUMNS, ("answer", "passed")):
        if (label := _LABELS.get(str(row["passed"]).strip().lower())) is None:
            raise InputError(
                f"{place}: `passed` should be true or false, not {quote(row['passed'])}."
            )
        given = {role: value for role, value in row.items() if value not in (None, "")}
        try:
            trace = Trace(answer=as_text(given.get("answer", "")), passages=_listed(given))
            value = as_text(given["value"]) if "value" in given else None
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        name, about = str(given.get("id", place)), (given.get("input"), given.get("metadata"))
        examples.append(_Example(place, name, label, trace, *about, value))
    if len({example.label for example in examples}) < 2:
        raise InputError(
            f"{file.label}: needs answers that should pass and answers that should fail. "
            "Otherwise a grader that always says the same would agree with all of them."
        )
    return examples


def _listed(row: dict[str, Any]) -> list[Any]:
    """In a table, a cell holds one passage, or a JSON list of them."""
    contexts = row.get("contexts", [])
    if isinstance(contexts, str) and contexts.lstrip().startswith("["):
        with suppress(NotJsonError):
            contexts = decode(contexts)
    return contexts if isinstance(contexts, list) else [contexts]


def _agreement(check: Graded, file: File, examples: list[_Example]) -> Agreement:
    pairs: Counter[tuple[bool, bool]] = Counter()
    disagreements = []
    for example in examples:
        has_own = example.value and hasattr(check, "value")
        own = check.model_copy(update={"value": example.value}) if has_own else check
        mark = own.mark(Answer.of(example.trace, [own], example.place, example))
        pairs[example.label, mark.passed] += 1
        if mark.passed != example.label:
            answer = clip(example.trace.answer or "", 200)
            disagreements.append(
                Disagreement(
                    example=example.id, answer=answer, label=example.label, reason=mark.reason
                )
            )
    agreement, kappa = 1 - len(disagreements) / len(examples), _kappa(pairs)
    return Agreement(
        check=check.name or getattr(check, "function", None) or getattr(check, "type", ""),
        file=file.label,
        examples=len(examples),
        agreement=agreement,
        kappa=kappa,
        min_agreement=check.min_agreement,
        # Where nine examples in ten pass, a grader that passes everything agrees on 0.9.
        passed=round_score(agreement) >= check.min_agreement and kappa > 0,
        disagreements=disagreements,
    )


def _kappa(pairs: Counter[tuple[bool, bool]]) -> float:
    """Cohen's kappa from the counts of (label, grade). Both labels must occur."""
    both, neither = pairs[True, True], pairs[False, False]
    only_label, only_grade = pairs[True, False], pairs[False, True]
    by_chance = (both + only_label) * (only_label + neither) + (both + only_grade) * (
        only_grade + neither
    )
    return 2 * (both * neither - only_label * only_grade) / by_chance
