"""JSON Schema, validated offline and without enforcing `format`."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainValidator, model_validator

from evalsmith.base import Input, KeyPath, spell_path
from evalsmith.checks import schema_dialects, schema_mistakes
from evalsmith.checks.schema_keywords import FORMATS, Keywords, subschemas
from evalsmith.errors import InputError
from evalsmith.text import abridge, clip, quote

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_VALIDATOR_NAMES = {
    4: "Draft4Validator",
    6: "Draft6Validator",
    7: "Draft7Validator",
    2019: "Draft201909Validator",
    2020: "Draft202012Validator",
}


class _Compiled(NamedTuple):
    validator: "Validator"
    constrains: bool


_KEPT_SCHEMAS = 4096
_compiled_schemas: dict[str, _Compiled] = {}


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
        description="A JSON Schema. `format` is not enforced, and `$ref` must point inside it.",
    )

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if self._compiled.constrains or self.schema_ in (True, {}):
            return self
        names_format = isinstance(self.schema_, dict) and any(map(self.schema_.get, FORMATS))
        if names_format and self._checks_syntax():
            return self
        raise ValueError(
            "the schema accepts every value"
            + (", because formats are not enforced" if names_format else "")
            + ". Add `type`, `required`, `pattern` or another rule, or write `schema: true` to "
            "accept any JSON."
        )

    def _checks_syntax(self) -> bool:
        """Whether text that is not JSON fails, so that even a schema without rules is a test."""
        return False

    @cached_property
    def _compiled(self) -> _Compiled:
        key = repr(self.schema_)
        compiled = _compiled_schemas.get(key)
        if compiled is None:
            if len(_compiled_schemas) >= _KEPT_SCHEMAS:
                _compiled_schemas.clear()
            compiled = _compiled_schemas[key] = _compile(self.schema_)
        return compiled

    def violation(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        """None if `value` is valid, else the path of its first fault and a short reason.

        Raises InputError, starting with `where`, if validity cannot be decided.
        """
        try:
            self._compiled.validator.validate(value)
        except ValueError as error:
            return _explain(error, where)
        return None


def _compile(written: Keywords | bool) -> _Compiled:
    if isinstance(written, bool):
        return _Compiled(_validator(written, 7), constrains=not written)
    root = _copy(schema_dialects.unwrapped(written))
    schemas = subschemas(root)
    for _, schema in schemas:
        schema_dialects.standardize(schema)
    draft = schema_dialects.draft_of(root, (schema for _, schema in schemas))
    root.pop("$schema", None)
    for _, schema in schemas if draft > 4 else ():
        schema_dialects.write_exclusive_bounds_as_numbers(schema)
    validator = _validator(root, draft)
    schema_mistakes.refuse_ignored_rules(schemas, draft)
    return _Compiled(validator, schema_mistakes.constrains(root))


def _copy(value: Any) -> Any:
    """A copy in which every object may be rewritten."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _validator(schema: Keywords | bool, draft: int) -> "Validator":
    import jsonschema_rs

    build: type[Validator] = getattr(jsonschema_rs, _VALIDATOR_NAMES[draft])
    try:
        return build(schema, offline=True, validate_formats=False)
    except jsonschema_rs.ValidationError as error:
        raise ValueError(_invalid_schema(error)) from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"the schema is not valid: {clip(str(error), 160)}.") from None


def _invalid_schema(error: "ValidationError") -> str:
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
    return tuple(error.instance_path), abridge(error.message, 160)
