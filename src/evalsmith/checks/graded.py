"""Checks that a model or the user's function decides. `record` asks, and `run` reads the grades."""

from abc import abstractmethod
from contextvars import ContextVar
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import AfterValidator, Field, model_validator

from evalsmith.base.inputs import Fraction
from evalsmith.base.json_values import as_text
from evalsmith.checks.check import Answer, ArgumentFault, Check, Mark
from evalsmith.checks.extraction import UncheckableError
from evalsmith.checks.values import Range, trim
from evalsmith.errors import InputError
from evalsmith.files.sources import FileReference
from evalsmith.store.grades import Question, StoredGrade
from evalsmith.store.options import FunctionName
from evalsmith.text import quote
from evalsmith.traces.trace import result_text


class GradeSource(Protocol):
    def grade(self, check: "Graded", question: Question, where: str) -> StoredGrade:
        """Raises UncheckableError if there is none."""


# Whoever runs a suite sets it, so that every section that marks answers has graded checks.
GRADES: ContextVar[GradeSource | None] = ContextVar("grades", default=None)


def _not_blank(text: str) -> str:
    if not trim(text):
        raise ValueError("is empty. Write what the judge should look for.")
    return text


class Graded(Check):
    examples: FileReference | None = Field(
        None, description="Answers that you have labelled, on which the grader is tested."
    )
    min_agreement: Fraction = Field(
        0.8, description="The share of `examples` on which the grader must agree with you."
    )

    @model_validator(mode="after")
    def _has_examples_to_agree_with(self) -> Self:
        if self.examples is None and "min_agreement" in self.model_fields_set:
            raise ValueError("`minAgreement` has no effect without `examples`. Add them.")
        return self

    @abstractmethod
    def question(self, answer: Answer) -> Question:
        """Raises UncheckableError if there is nothing to ask about."""

    @property
    def reads_trial(self) -> bool:
        return True

    def _grade(self, answer: Answer) -> StoredGrade:
        if (grades := GRADES.get()) is None:
            raise InputError(
                f"{answer.where}: a graded check needs stored grades. Put it in a suite file, and "
                "use `evalsmith record` and then `evalsmith run`."
            )
        where = answer.where
        if answer.is_argument and answer.case:
            where = f"case {quote(answer.case.id)}"
        grade = answer.found[id(self)] = grades.grade(self, self.question(answer), where)
        if not grade.is_readable:
            raise UncheckableError(f"the grade could not be read ({grade.reason})")
        return grade

    def _is_met(self, grade: StoredGrade, where: str) -> bool:
        return bool(grade.met)

    def fault(self, answer: Answer) -> str | None:
        return None if self._is_met(self._grade(answer), answer.where) else self.evidence(answer)

    def evidence(self, answer: Answer) -> str:
        grade: StoredGrade = answer.found[id(self)]
        if grade.score is None:
            return grade.reason and f"the grade says: {grade.reason}"
        return f"scores {grade.score:.4g}{f': {grade.reason}' if grade.reason else ''}"

    def argument_fault(self, argument: Answer) -> ArgumentFault:
        return (), f"is {quote(argument.value)}: {self.mark(argument).reason}"

    def places_of_evidence(self, answer: Answer) -> list[Range]:
        return []

    def mark(self, output: Answer) -> Mark:
        mark = super().mark(output)
        try:
            grade = self.part_of(output).found[id(self)]
        except (UncheckableError, KeyError):
            return mark
        return Mark(mark.passed, mark.reason or grade.reason, grade.score)


def _input_of(answer: Answer) -> Any:
    """The case's input, or else what the user said in the trial."""
    if answer.case and answer.case.input is not None:
        return answer.case.input
    said = [turn.input for turn in answer.trace.turns if turn.input] if answer.trace else []
    return said if len(said) > 1 else next(iter(said), None)


def _contexts_of(answer: Answer) -> list[str]:
    """The trial's passages, and its tools' results."""
    from evalsmith.traces.returned import passage_text

    if answer.trace is None:
        return []
    results = [result_text(call.result) for call in answer.trace.calls if call.result is not None]
    return [*map(passage_text, answer.trace.passages or ()), *results]


class _Judged(Graded):
    type: str

    @abstractmethod
    def _standard(self, answer: Answer) -> dict[str, Any]:
        """What the judge holds the answer to."""

    def question(self, answer: Answer) -> Question:
        if not trim(text := as_text(answer.value) if answer.is_argument else answer.value):
            raise UncheckableError("the output is empty")
        asked = {} if (given := _input_of(answer)) is None else {"question": given}
        return Question(self.type, asked | self._standard(answer) | {"answer": text})


class Rubric(_Judged):
    """A model judges that the output meets this criterion."""

    type: Literal["rubric"]
    value: Annotated[str, AfterValidator(_not_blank)] = Field(description="The criterion.")

    def demand(self) -> str:
        return f"meet the criterion {quote(self.value, 120)}"

    def _standard(self, answer: Answer) -> dict[str, Any]:
        return {"criterion": self.value}


class Equivalent(_Judged):
    """A model judges that the output says what this reference says."""

    type: Literal["equivalent"]
    value: Annotated[str, AfterValidator(_not_blank)] = Field(description="The reference answer.")

    def demand(self) -> str:
        return f"mean {quote(self.value, 120)}"

    def _standard(self, answer: Answer) -> dict[str, Any]:
        return {"reference": self.value}


class Grounded(_Judged):
    """A model judges that the trial's passages or tool results support the output."""

    type: Literal["grounded"]

    def demand(self) -> str:
        return "be supported by the passages or tool results"

    def _standard(self, answer: Answer) -> dict[str, Any]:
        if not (contexts := _contexts_of(answer)):
            raise UncheckableError("the trial has none")
        return {"passages": contexts}

    def refuse_misplaced(self, *, on_argument: bool) -> None:
        if on_argument:
            raise ValueError("`grounded` is for answers. For an argument, use `from_result`.")


class Python(Graded):
    """Your own function, which `record` calls, accepts the output."""

    type: Literal["python"]
    function: FunctionName = Field(description="The function, as MODULE:NAME.")
    min: float | None = Field(None, description="The least score that passes, if it gives one.")

    def demand(self) -> str:
        if self.min is None:
            return f"satisfy {self.function}"
        return f"score at least {self.min:g} on {self.function}"

    def question(self, answer: Answer) -> Question:
        calls = [
            {"tool": call.tool, "args": call.args, "result": call.result, "failed": call.failed}
            for call in (answer.trace.calls if answer.trace else ())
        ]
        data = {
            "answer": answer.value,
            "input": _input_of(answer),
            "contexts": _contexts_of(answer),
            "calls": calls,
            "metadata": answer.case and answer.case.metadata,
        }
        return Question(self.function, data)

    def _is_met(self, grade: StoredGrade, where: str) -> bool:
        if grade.score is None:
            return bool(grade.met)
        if self.min is None:
            raise InputError(
                f"{where}: {self.function} gives a score ({grade.score:g}). Add `min`, the least "
                "that passes."
            )
        return grade.score >= self.min
