"""JSON Schema: offline, draft 7 unless `$schema` says otherwise, and `format` is not enforced."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from evalsmith.base import Input, KeyPath, spell_path
from evalsmith.errors import InputError
from evalsmith.text import clip, quote

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_KEPT_VALIDATORS = 4096
_validators: dict[str, "Validator"] = {}


def _object_or_boolean(schema: object) -> object:
    if isinstance(schema, dict | bool):
        return schema
    raise ValueError(f"should be a JSON Schema (an object, true or false), not {quote(schema)}.")


class Schema(Input):
    """A valid JSON Schema that refers to nothing outside itself."""

    schema_: Annotated[
        dict[str, Any] | bool,
        PlainValidator(_object_or_boolean, json_schema_input_type=dict[str, Any] | bool),
    ] = Field(
        alias="schema",
        description="A JSON Schema: draft 7 unless `$schema` says otherwise. `format` is not "
        "enforced, and `$ref` must point inside the schema.",
    )

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        _ = self._validator
        return self

    @cached_property
    def _validator(self) -> "Validator":
        key = repr(self.schema_)
        validator = _validators.get(key)
        if validator is None:
            if len(_validators) >= _KEPT_VALIDATORS:
                _validators.clear()
            validator = _validators[key] = _compile(self.schema_)
        return validator

    def violation(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        """None if `value` is valid, else the path of its first fault and a short reason.

        Raises InputError, starting with `where`, if validity cannot be decided.
        """
        try:
            self._validator.validate(value)
        except ValueError as error:
            return _explain(error, where)
        return None


def _compile(schema: dict[str, Any] | bool) -> "Validator":
    import jsonschema_rs

    names_draft = isinstance(schema, dict) and "$schema" in schema
    build = jsonschema_rs.validator_for if names_draft else jsonschema_rs.Draft7Validator
    try:
        return build(schema, offline=True, validate_formats=False)
    except jsonschema_rs.ValidationError as error:
        raise ValueError(_invalid_schema(error)) from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"the schema is not valid: {clip(str(error), 160)}.") from None


def _invalid_schema(error: "ValidationError") -> str:
    if error.message.startswith("Unknown meta-schema"):
        return "the schema's `$schema` is unknown. Name draft 4, 6, 7, 2019-09 or 2020-12."
    if error.message.startswith("Resource '"):
        target = quote(error.message.split("'")[1])
        return (
            f"the schema's `$ref` to {target} leads outside it, and nothing is ever fetched. "
            "Copy that schema under `definitions`."
        )
    place = f" at {spell_path(tuple(error.instance_path))}" if error.instance_path else ""
    return f"the schema is not valid{place}: {clip(error.message, 160)}."


def _explain(error: ValueError, where: str) -> tuple[KeyPath, str]:
    from jsonschema_rs import ValidationError, ValidationErrorKind

    if not isinstance(error, ValidationError):
        raise InputError(f"{where}: the value cannot be validated ({clip(str(error))}).") from None
    # The library reports this in place of a verdict, even from under `not`, `if` or `anyOf`.
    if isinstance(error.kind, ValidationErrorKind.BacktrackLimitExceeded):
        raise InputError(
            f"{where}: a pattern in the schema passed the backtracking limit, so the value could "
            "not be validated. Rewrite it: nested repeats such as (a+)+ are the usual cause."
        ) from None
    # A message starts with the value, however long, and ends with the point.
    message = error.message
    reason = message if len(message) <= 160 else f"{message[:60]}...{message[-97:]}"
    return tuple(error.instance_path), reason
