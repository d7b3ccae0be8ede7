"""What JSON Schema's keywords are, and where a schema keeps its subschemas."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from evalsmith.base import KeyPath
from evalsmith.checks.json_places import pointer_steps

Keywords = dict[str, Any]

TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_KEYWORDS_BY_TYPE = {
    "string": "minLength maxLength pattern",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    "array": "items prefixItems additionalItems unevaluatedItems contains minContains maxContains "
    "minItems maxItems uniqueItems",
    "object": "properties patternProperties additionalProperties unevaluatedProperties required "
    "propertyNames minProperties maxProperties dependencies dependentRequired dependentSchemas",
}
# The only type of value that each of these keywords says anything about.
TYPE_OF_KEYWORD = {
    word: kind for kind, words in _KEYWORDS_BY_TYPE.items() for word in words.split()
}
CONSTRAINTS = (
    *("type", "enum", "const", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("$ref", "$dynamicRef", "$recursiveRef", *TYPE_OF_KEYWORD),
)
# Keywords that describe text in ways that are not enforced.
FORMATS = ("format", "contentMediaType", "contentEncoding", "contentSchema")
KNOWN = frozenset(
    (
        *CONSTRAINTS,
        *FORMATS,
        *("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"),
        *("$defs", "definitions", "$comment", "title", "description", "default", "examples"),
        *("deprecated", "readOnly", "writeOnly"),
        # OpenAPI's own.
        *("components", "discriminator", "example", "externalDocs", "nullable", "xml"),
    )
)

# Drafts are numbered by version up to 7, and then by year.
FIRST_DRAFT = {
    **dict.fromkeys(("const", "contains", "propertyNames"), 6),
    **dict.fromkeys(("if", "then", "else"), 7),
    **dict.fromkeys(("dependentRequired", "dependentSchemas", "minContains", "maxContains"), 2019),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties", "$recursiveRef"), 2019),
    **dict.fromkeys(("prefixItems", "$dynamicRef"), 2020),
}

DEFINITIONS = frozenset(("$defs", "definitions"))
_HOLD_SCHEMAS_BY_NAME = DEFINITIONS | {
    *("properties", "patternProperties", "dependentSchemas", "dependencies")
}
HOLD_SCHEMAS = _HOLD_SCHEMAS_BY_NAME | {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains", "propertyNames"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems"),
    *("additionalProperties", "unevaluatedProperties"),
}


def held_by(keyword: str, value: object) -> Iterator[tuple[KeyPath, object]]:
    """The subschemas of one of the keywords that `HOLD_SCHEMAS`, each with its path."""
    if isinstance(value, list):
        return (((keyword, index), item) for index, item in enumerate(value))
    if isinstance(value, dict) and keyword in _HOLD_SCHEMAS_BY_NAME:
        return (((keyword, name), item) for name, item in value.items())
    return iter([((keyword,), value)])


def referred_to(schema: Keywords, root: Keywords) -> tuple[KeyPath, Any] | None:
    """The path and value that the schema's `$ref` leads to, if it is a pointer into `root`."""
    reference = schema.get("$ref")
    if not (isinstance(reference, str) and (reference + "/").startswith("#/")):
        return None
    path = pointer_steps(unquote(reference[1:]))
    target: Any = root
    try:
        for step in path:
            target = target[int(step) if isinstance(target, list) else step]
    except (LookupError, TypeError, ValueError):
        return None
    return path, target


def subschemas(root: Keywords) -> list[tuple[KeyPath, Keywords]]:
    """The root and every object that it holds or refers to as a schema, each with its path."""
    found: list[tuple[KeyPath, Keywords]] = [((), root)]
    seen = {id(root)}
    # The list grows as it is read.
    for path, schema in found:
        children = [
            (path + steps, child)
            for keyword, value in schema.items()
            if keyword in HOLD_SCHEMAS
            for steps, child in held_by(keyword, value)
        ]
        if target := referred_to(schema, root):
            children.append(target)
        for place, child in children:
            if isinstance(child, dict) and id(child) not in seen:
                seen.add(id(child))
                found.append((place, child))
    return found


def types_of(schema: Keywords) -> list[str]:
    """The types that the schema or all of its alternatives name. An integer is a number."""
    choices = [schema] if "type" in schema else schema.get("anyOf") or schema.get("oneOf")
    types: list[str] = []
    for choice in choices if isinstance(choices, list) else ():
        named = choice.get("type") if isinstance(choice, dict) else None
        if not isinstance(named, str | list):
            return []
        types += [named] if isinstance(named, str) else named
    return ["number" if name == "integer" else name for name in types]
