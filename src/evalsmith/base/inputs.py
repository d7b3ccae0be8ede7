"""Base classes for what users write."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator
from pydantic.alias_generators import to_camel

from evalsmith.text import canonical


class Input(BaseModel):
    """Strictly typed, camelCase in files, and an unknown key is an error."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        # Any length rule makes pydantic refuse a lone surrogate, which no report could write.
        str_min_length=0,
        defer_build=True,
    )


def _as_id(value: object) -> object:
    if isinstance(value, str):
        return canonical(value)
    return str(value) if type(value) is int else value


# Ids are text; an integer is taken as its digits.
Id = Annotated[str, BeforeValidator(_as_id, json_schema_input_type=str | int)]


def one_or_more(value: object) -> object:
    """Where a list of texts is wanted, one text may stand alone."""
    return [value] if isinstance(value, str) else value


def _as_integer(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


# In JSON 5.0 is an integer, and some programs write every number that way.
WHOLE = BeforeValidator(_as_integer)


Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]


def _distinct_keys(given: Any, validate: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    validated = validate(given)
    if len(validated) < len(given):
        raise ValueError("two keys are different spellings of one name. Keep one.")
    return validated


# For a mapping whose keys are normalised: the later of `MRR` and `mrr` must not silently win.
DISTINCT_KEYS = WrapValidator(_distinct_keys)
