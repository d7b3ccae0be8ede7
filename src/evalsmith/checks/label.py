"""The check on a classifier's answer."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from evalsmith.base.json_values import as_text
from evalsmith.checks.check import Answer, Check
from evalsmith.checks.values import trim
from evalsmith.text import canonical, quote


def class_of(text: str) -> str:
    """The one spelling of a class."""
    return canonical(trim(text)).casefold()


def _as_label(value: object) -> object:
    return as_text(value) if isinstance(value, int) else value


class Label(Check):
    """The output names this class, in any letter case. It adds a confusion matrix and macro_f1."""

    type: Literal["label"]
    value: Annotated[
        str, Field(pattern=r"\S"), BeforeValidator(_as_label, json_schema_input_type=str | int)
    ] = Field(description="The right class.")

    def demand(self) -> str:
        return f"be the label {quote(self.value)}"

    def fault(self, answer: Answer) -> str | None:
        given = as_text(answer.value)
        return None if class_of(given) == class_of(self.value) else f"is {quote(given)}"

    def refuse_under_not(self) -> None:
        raise ValueError("a label is the right class, and cannot be negated. Use `one_of`.")
