"""Base classes for results, and how their numbers are reported."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from evalsmith.text import camel_case

# Absorbs binary floating-point error, so that an exact half or an exact 1 is seen as such.
FLOAT_NOISE = 1e-12


def round_difference(value: float) -> float:
    """Four decimals, halves up."""
    return math.floor((value + FLOAT_NOISE) * 10_000 + 0.5) / 10_000


def round_score(value: float) -> float:
    """As reported and gated: only a perfect score shows as 1."""
    rounded = round_difference(value)
    return min(rounded, 0.9999) if value < 1 - FLOAT_NOISE else rounded


def _round_p_value(value: float) -> float:
    return round_difference(value) if value >= 0.0001 else float(f"{value:.2g}")


# Attributes keep full precision; only JSON is rounded.
Score = Annotated[float, PlainSerializer(round_score, when_used="json")]
Difference = Annotated[float, PlainSerializer(round_difference, when_used="json")]
PValue = Annotated[float, PlainSerializer(_round_p_value, when_used="json")]


def score_text(value: float | None) -> str:
    return "-" if value is None else f"{round_score(value):.4f}"


def difference_text(value: float) -> str:
    rounded = round_difference(value)
    return f"{rounded:+.4f}" if rounded else "0.0000"


def interval_text(delta: "Delta") -> str:
    return f"[{difference_text(delta.low)}, {difference_text(delta.high)}]"


def p_text(value: float) -> str:
    return f"p = {round_difference(value):.4f}" if value >= 0.0001 else "p < 0.0001"


def optional(description: str | None = None) -> Any:
    """A field that defaults to None and is then left out of JSON."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


def hidden() -> Any:
    """A field for reports to draw on that never reaches JSON. Type it `SkipJsonSchema[...]`."""
    return Field(default=None, exclude=True, repr=False)


class Result(BaseModel):
    model_config = ConfigDict(
        alias_generator=camel_case,
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class Interval(Result):
    mean: Score
    low: Score
    high: Score


class Delta(Result):
    mean: Difference
    low: Difference
    high: Difference


class ResultWarning(Result):
    """A sign that the numbers may not mean what the user thinks."""

    code: str
    message: str
    blocking: bool | None = optional("A regression could hide behind it, so it stops a PASS.")
    guess: bool | None = optional("It may be wrong, so the section can `accept` it.")
    accepted: str | None = optional("Why the suite accepts it. It then does not block.")


class Verdict(Result):
    """A result that tests assert on."""

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a result is neither true nor false, so `assert result` would always pass. Assert "
            "`result.passed`, or call `result.assert_passed()`."
        )

    @abstractmethod
    def why_not_passed(self) -> Sequence[object]:
        """Each cause, to be printed. It is empty if the result passed."""

    def assert_passed(self) -> None:
        """Raise AssertionError, with each cause and its worst rows, unless it passed."""
        __tracebackhide__ = True
        if causes := self.why_not_passed():
            raise AssertionError("\n".join(map(str, causes)))
