"""Base classes for results, and how their numbers are reported."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer
from pydantic.alias_generators import to_camel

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


def optional(description: str | None = None) -> Any:
    """A field that defaults to None and is then left out of JSON."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


def hidden() -> Any:
    """A field for reports to draw on that never reaches JSON. Type it `SkipJsonSchema[...]`."""
    return Field(default=None, exclude=True, repr=False)


class Result(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class ResultWarning(Result):
    """A sign that the numbers may not mean what the user thinks."""

    code: str
    message: str


class Section(Result):
    """The answer to one of the four questions."""

    warnings: list[ResultWarning] = Field(default_factory=list)
    omitted: dict[str, int] | None = optional("Rows left out of each shortened list, by its key.")

    def left_out(self, key: str) -> int:
        return (self.omitted or {}).get(key, 0)
