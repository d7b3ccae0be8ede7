"""Base classes for what users write, and one short message for what is wrong with it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, overload

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    TypeAdapter,
    ValidationError,
    WrapValidator,
)
from pydantic_core import CoreSchema, ErrorDetails
from pydantic_core.core_schema import no_info_plain_validator_function, tagged_union_schema

from evalsmith.errors import InputError
from evalsmith.text import camel_case, canonical, clip, quote, suggest


class Input(BaseModel):
    """Strictly typed, camelCase in files, and an unknown key is an error."""

    model_config = ConfigDict(
        alias_generator=camel_case,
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


T = TypeVar("T")
KeyPath = tuple[str | int, ...]

_EXPECTED = {
    "model_type": "an object",
    "model_attributes_type": "an object",
    "dict_type": "an object",
    "list_type": "a list",
    "string_type": "text (put it in quotes)",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
}


@overload
def parse(shape: type[T], data: object, where: str | Callable[[KeyPath], str]) -> T: ...
@overload
def parse(shape: Any, data: object, where: str | Callable[[KeyPath], str]) -> Any: ...
def parse(shape: Any, data: object, where: str | Callable[[KeyPath], str]) -> Any:
    """`data` as `shape`. `where` names its origin, or gives the place of a key path in it."""
    try:
        return _adapter(shape).validate_python(data)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        error = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
        path = _path_in(data, error["loc"])
        place = where if isinstance(where, str) else where(path)
        if error["type"] == "extra_forbidden":
            path = path[:-1]
        parts = (place, spell_path(path), _explain(error, shape))
        raise InputError(": ".join(part for part in parts if part)) from None


def spell_path(path: KeyPath) -> str:
    """("flights", 1, "date") as flights[1].date."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{clip(step, 60)}" for step in path)
    return "".join(steps).removeprefix(".")


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


class _OnFirstUse:
    """Marks a field whose validator is slow to build, and that many files do not have."""

    def __get_pydantic_core_schema__(self, shape: Any, _handler: object) -> CoreSchema:
        return no_info_plain_validator_function(_validator(shape), metadata=_json_schema_of(shape))


class _ByType:
    """Marks a union of models that their `type` tells apart. Only those that occur are built."""

    def __get_pydantic_core_schema__(self, union: Any, _handler: object) -> CoreSchema:
        choices: dict[Any, CoreSchema] = {
            tag: no_info_plain_validator_function(_validator(model))
            for model in get_args(union)
            for tag in _tags_of(model)
        }
        whole = Annotated[union, Discriminator("type")]
        return tagged_union_schema(choices, "type", metadata=_json_schema_of(whole))


ON_FIRST_USE, BY_TYPE = _OnFirstUse(), _ByType()


def _validator(shape: Any) -> Callable[[object], Any]:
    return lambda value: _adapter(shape).validate_python(value)


def _json_schema_of(shape: Any) -> dict[str, Any]:
    def schema(_: object, write: Callable[[CoreSchema], Any]) -> Any:
        _adapter(shape).rebuild()
        return write(_adapter(shape).core_schema)

    return {"pydantic_js_functions": [schema]}


def _path_in(data: Any, location: KeyPath) -> KeyPath:
    """Drop the steps that name a union's branch rather than a key of the data."""
    path: list[str | int] = []
    for position, step in enumerate(location):
        if isinstance(data, Mapping):
            is_tag = data.get("type") == step and position < len(location) - 1
            found = step in data and not is_tag
        else:
            found = isinstance(data, list) and isinstance(step, int) and step < len(data)
        if found:
            path.append(step)
            data = data[step]
    return tuple(path)


def _explain(error: ErrorDetails, shape: Any) -> str:
    kind, context, given = error["type"], error.get("ctx", {}), error["input"]
    if kind == "extra_forbidden":
        key = str(error["loc"][-1])
        return f"unknown key {quote(key)}. {suggest(key, _keys_at(shape, error['loc'][:-1]))}"
    if kind == "missing":
        return f"the key {quote(error['loc'][-1])} is missing."
    if kind == "union_tag_invalid":
        tags = [tag.strip(" '") for tag in context["expected_tags"].split(",")]
        return f"unknown type {quote(context['tag'])}. {suggest(context['tag'], tags)}"
    if kind == "union_tag_not_found":
        return 'the key "type" is missing.'
    if kind == "value_error":
        return str(context["error"])
    if kind in _EXPECTED:
        return f"should be {_EXPECTED[kind]}, not {quote(given)}."
    if kind == "too_short":
        return f"needs at least {context['min_length']}, and has {context['actual_length']}."
    if kind == "too_long":
        return f"has more than the limit of {context['max_length']:,}."
    return f"{error['msg'].removeprefix('Input ')}, not {quote(given)}."


def _keys_at(shape: Any, location: KeyPath) -> list[str]:
    """The keys that the model at `location` accepts."""
    models = list(_models_in(shape))
    for step in location:
        tagged = [model for model in models if step in _tags_of(model)]
        fields = [
            field
            for model in models
            for name, field in model.model_fields.items()
            if step in (name, field.alias)
        ]
        if tagged and len(models) > 1:
            models = tagged
        elif fields:
            models = [model for field in fields for model in _models_in(field.annotation)]
    return [field.alias or name for model in models for name, field in model.model_fields.items()]


def _tags_of(model: type[BaseModel]) -> tuple[Any, ...]:
    field = model.model_fields.get("type")
    return get_args(field.annotation) if field else ()


def fields_of_type(model: type[BaseModel], base: type) -> dict[str, Any]:
    """The fields of `model` that hold some kind of `base`, by their keys in JSON."""
    return {
        field.alias or name: kind
        for name, field in model.model_fields.items()
        for kind in _models_in(field.annotation)
        if issubclass(kind, base)
    }


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
