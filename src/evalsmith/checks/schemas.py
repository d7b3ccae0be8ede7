"""JSON Schema, validated offline and without enforcing `format`.

Schemas as providers, OpenAPI and pydantic write them are first put into standard form.
"""

import json
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import Field, PlainValidator

from evalsmith.base import Input, KeyPath, spell_path
from evalsmith.base.json_values import as_json
from evalsmith.checks.schema_keywords import (
    CONSTRAINTS,
    FIRST_DRAFT,
    FORMATS,
    Keywords,
    constrains,
    refuse_ignored_rules,
    subschemas,
    types_of,
)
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

    def refuse_if_idle(self, *, checks_syntax: bool) -> None:
        """Where text that is not JSON fails, even a schema without rules is a test."""
        if self._compiled.constrains or self.schema_ in (True, {}):
            return
        names_format = isinstance(self.schema_, dict) and any(map(self.schema_.get, FORMATS))
        if names_format and checks_syntax:
            return
        raise ValueError(
            "the schema accepts every value"
            + (", because formats are not enforced" if names_format else "")
            + ". Add `type`, `required`, `pattern` or another rule, or write `schema: true` to "
            "accept any JSON."
        )

    @cached_property
    def _compiled(self) -> _Compiled:
        return _compile(as_json(self.schema_))

    def violation(self, value: object, where: str) -> tuple[KeyPath, str] | None:
        """None if `value` is valid, else the path of its first fault and a short reason.

        Raises InputError, starting with `where`, if validity cannot be decided.
        """
        try:
            self._compiled.validator.validate(value)
        except ValueError as error:
            return _explain(error, where)
        return None


@lru_cache(maxsize=4096)
def _compile(text: str) -> _Compiled:
    written = json.loads(text)
    if isinstance(written, bool):
        return _Compiled(_validator(written, 7), constrains=not written)
    root = _unwrapped(written)
    schemas = subschemas(root)
    for _, schema in schemas:
        _standardize(schema)
    draft = _draft_of(root, (schema for _, schema in schemas))
    root.pop("$schema", None)
    for _, schema in schemas if draft > 4 else ():
        _write_exclusive_bounds_as_numbers(schema)
    validator = _validator(root, draft)
    refuse_ignored_rules(schemas, draft)
    return _Compiled(validator, constrains(root))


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


# Where a response format or a tool definition keeps its schema, and what stands beside it.
_WRAPPED_UNDER = ("schema", "json_schema", "function", "parameters", "input_schema", "inputSchema")
_DRAFT_BY_ADDRESS = {
    "json-schema.org/draft-04/schema": 4,
    "json-schema.org/draft-06/schema": 6,
    "json-schema.org/draft-07/schema": 7,
    "json-schema.org/draft/2019-09/schema": 2019,
    "json-schema.org/draft/2020-12/schema": 2020,
    "json-schema.org/schema": 2020,
    "spec.openapis.org/oas/3.1/dialect/base": 2020,
}
_AFTER_DRAFT_7 = {keyword for keyword, draft in FIRST_DRAFT.items() if draft > 7}
# pydantic writes its own names for a constraint that follows a validator or a union.
_PYDANTIC_NAMES = {
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_LENGTH_NAMES = {
    "array": {"minLength": "minItems", "maxLength": "maxItems"},
    "object": {"minLength": "minProperties", "maxLength": "maxProperties"},
}


def _unwrapped(schema: Keywords) -> Keywords:
    """The schema inside a response format or a tool definition. Any other is left as it is."""
    while True:
        inner = [schema[key] for key in _WRAPPED_UNDER if isinstance(schema.get(key), dict)]
        constraints = [key for key in schema if key in CONSTRAINTS]
        if schema.get("type") in ("json_schema", "function"):
            constraints.remove("type")
        if constraints or len(inner) != 1 or "outputSchema" in schema:
            return schema
        schema = inner[0]


def _draft_of(root: Keywords, schemas: Iterable[Keywords]) -> int:
    """The draft that `$schema` names. Without one it is 7, unless the keywords are newer."""
    if "$schema" in root:
        address = str(root["$schema"]).partition("://")[2].removesuffix("#")
        if address in _DRAFT_BY_ADDRESS:
            return _DRAFT_BY_ADDRESS[address]
        raise ValueError(
            "the schema's `$schema` is unknown. Name draft 4, 6, 7, 2019-09 or 2020-12."
        )
    is_newer = is_older = False
    for schema in schemas:
        is_newer |= not _AFTER_DRAFT_7.isdisjoint(schema)
        # Draft 7 ignores what stands beside `$ref`, and keeps its targets in `definitions`.
        if "$ref" in schema and "definitions" not in root:
            is_newer |= sum(keyword in CONSTRAINTS for keyword in schema) > 1
        is_older |= isinstance(schema.get("items"), list) or "$recursiveRef" in schema
    return (2019 if is_older else 2020) if is_newer else 7


def _standardize(schema: Keywords) -> None:
    """Rewrite one subschema's keywords in place."""
    names = _PYDANTIC_NAMES
    if "minLength" in schema or "maxLength" in schema:
        sized = [name for name in ("string", "array", "object") if name in types_of(schema)]
        names = names | (_LENGTH_NAMES.get(sized[0], {}) if len(sized) == 1 else {})
    for written in names.keys() & schema.keys():
        if type(schema[written]) in (int, float) and names[written] not in schema:
            schema[names[written]] = schema.pop(written)
    if schema.get("nullable") is True and isinstance(schema.get("type"), str):
        schema["type"] = list(dict.fromkeys((schema["type"], "null")))


def _write_exclusive_bounds_as_numbers(schema: Keywords) -> None:
    """OpenAPI 3.0 follows draft 4, in which `exclusiveMinimum` is a switch on `minimum`."""
    for switch, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(switch) is False:
            del schema[switch]
        elif schema.get(switch) is True and bound in schema:
            schema[switch] = schema.pop(bound)
