"""Schemas as providers, OpenAPI and pydantic write them, put into standard JSON Schema."""

from collections.abc import Iterable

from evalsmith.checks.schema_keywords import CONSTRAINTS, FIRST_DRAFT, Keywords, types_of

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


def unwrapped(schema: Keywords) -> Keywords:
    """The schema inside a response format or a tool definition. Any other is left as it is."""
    while True:
        inner = [schema[key] for key in _WRAPPED_UNDER if isinstance(schema.get(key), dict)]
        constraints = [key for key in schema if key in CONSTRAINTS]
        if schema.get("type") in ("json_schema", "function"):
            constraints.remove("type")
        if constraints or len(inner) != 1 or "outputSchema" in schema:
            return schema
        schema = inner[0]


def draft_of(root: Keywords, schemas: Iterable[Keywords]) -> int:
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


def standardize(schema: Keywords) -> None:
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


def write_exclusive_bounds_as_numbers(schema: Keywords) -> None:
    """OpenAPI 3.0 follows draft 4, in which `exclusiveMinimum` is a switch on `minimum`."""
    for switch, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(switch) is False:
            del schema[switch]
        elif schema.get(switch) is True and bound in schema:
            schema[switch] = schema.pop(bound)
