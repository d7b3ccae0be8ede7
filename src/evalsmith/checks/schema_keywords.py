"""JSON Schema's keywords, and valid schemas in which one of them would be silently ignored."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from evalsmith.base import KeyPath, spell_path
from evalsmith.base.json_values import follow, pointer_steps
from evalsmith.checks.patterns import refuse_in_a_schema
from evalsmith.text import fold, is_slip, quote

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
    try:
        return path, follow(root, path)
    except LookupError:
        return None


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


_DRAFT_NAMES = {2019: "2019-09", 2020: "2020-12"}
_NEEDS = {
    "then": ("if",),
    "else": ("if",),
    "if": ("then", "else"),
    "minContains": ("contains",),
    "maxContains": ("contains",),
}
# Other libraries' names for JSON Schema's keywords.
_FOREIGN_KEYWORDS = {
    *("min", "max", "length", "minvalue", "maxvalue", "regex", "regexp", "ref", "unique", "props"),
    *("fields", "requiredfields", "requiredproperties", "mandatory", "choices", "allowedvalues"),
    *("values", "allowed"),
}
_VERBOSE = re.compile(r"\(\?[a-z]*x")
_TYPE_NAMES = (*TYPES, "str", "int", "float", "bool", "list", "dict")
_IDLE_VALUES = {
    "additionalProperties": True,
    "required": [],
    **dict.fromkeys(("minLength", "minItems", "minProperties"), 0),
}
# These can refuse a value whatever their subschemas are.
_CONSTRAIN_BY_THEMSELVES = ("not", "oneOf", "contains", "dependencies")


def refuse_ignored_rules(schemas: list[tuple[KeyPath, Keywords]], draft: int) -> None:
    """`schemas` is the root, and then its subschemas."""
    root = schemas[0][1]
    paths = {path for path, _ in schemas}
    for path, schema in schemas:
        try:
            for key in schema:
                if key in CONSTRAINTS and (reason := _why_idle(key, schema, draft, root)):
                    raise ValueError(f"`{key}` checks nothing, because {reason}.")
                if key not in KNOWN and (*path, key) not in paths:
                    _refuse_unknown(str(key), schema)
            _refuse_misplaced(schema)
            _refuse_patterns(schema)
        except ValueError as error:
            place = f" at {spell_path(path)}" if path else ""
            raise ValueError(f"in the schema{place}, {error}") from None


def _refuse_unknown(key: str, schema: Keywords) -> None:
    """An unknown key is taken for a note only if it cannot have been meant as a rule."""
    is_rule = _looks_like_a_keyword(key) or _describes_a_property(schema.get(key), schema)
    has_nothing_else = "title" not in schema and not any(word in CONSTRAINTS for word in schema)
    if (is_rule or has_nothing_else) and not key.lower().startswith("x-"):
        raise ValueError(
            f"{quote(key)} is not a keyword, so it checks nothing. Write the rule with a keyword, "
            "and a key of the object under `properties`. If it is a note, start its name with x-."
        )


@lru_cache(maxsize=1024)
def _looks_like_a_keyword(key: str) -> bool:
    return fold(key) in _FOREIGN_KEYWORDS or any(is_slip(key, word) for word in CONSTRAINTS)


def _describes_a_property(value: object, schema: Keywords) -> bool:
    if isinstance(value, dict):
        return value.get("type") in TYPES or "properties" in value
    could_be_object = schema.get("type", "object") == "object" and "properties" not in schema
    return could_be_object and value in _TYPE_NAMES


def _why_idle(keyword: str, schema: Keywords, draft: int, root: Keywords) -> str | None:
    """Why the validator would ignore a constraint, and the fix."""
    name, first = _DRAFT_NAMES.get(draft, draft), FIRST_DRAFT.get(keyword, 0)
    if first > draft or (keyword == "$recursiveRef" and draft != first):
        needed = _DRAFT_NAMES.get(first, first)
        return f"the schema is read as draft {name}. Name draft {needed} in `$schema`"
    kind = TYPE_OF_KEYWORD.get(keyword)
    if kind and (types := types_of(schema)) and kind not in types:
        return f"it applies only to {kind}s, which `type` rules out. Move or remove it"
    is_alone = keyword in _NEEDS and not any(other in schema for other in _NEEDS[keyword])
    if is_alone and not _has_other_use(keyword, schema[keyword], root):
        return f"there is no `{_NEEDS[keyword][0]}` beside it. Add one"
    if keyword == "additionalItems" and not isinstance(schema.get("items"), list):
        return "it needs a list under `items`. Use `items` in its place"
    if draft <= 7 and "$ref" in schema and keyword != "$ref":
        _, target = referred_to(schema, root) or ((), None)
        if not (isinstance(target, dict) and target.get(keyword) == schema[keyword]):
            return f"draft {name} ignores what stands beside `$ref`. Put the `$ref` in `allOf`"
    return None


def _has_other_use(keyword: str, value: object, root: Keywords) -> bool:
    """A subschema with an id may be referred to, and `if` tells what has been evaluated."""
    has_id = isinstance(value, dict) and "$id" in value
    return has_id or (keyword == "if" and "'unevaluated" in repr(root))


def _refuse_misplaced(schema: Keywords) -> None:
    properties = schema.get("properties")
    if isinstance(properties, dict) and properties.get("additionalProperties") is False:
        raise ValueError(
            "`additionalProperties` stands inside `properties`. Move it out one level."
        )


def _refuse_patterns(schema: Keywords) -> None:
    if isinstance(pattern := schema.get("pattern"), str) and not _VERBOSE.match(pattern):
        refuse_in_a_schema(pattern, is_for_keys=False)
    for pattern in schema.get("patternProperties", ()):
        refuse_in_a_schema(pattern, is_for_keys=True)


def constrains(root: Keywords) -> bool:
    """Whether any rule can be reached from the root. A bare true or false is taken for one."""
    reached: list[object] = [root]
    seen = set()
    # The list grows as it is read.
    for schema in reached:
        if not isinstance(schema, dict):
            return True
        if id(schema) in seen:
            continue
        seen.add(id(schema))
        for keyword, value in schema.items():
            if keyword in DEFINITIONS or (keyword, value) in _IDLE_VALUES.items():
                continue
            if keyword == "$ref" and (target := referred_to(schema, root)):
                reached.append(target[1])
            elif keyword in HOLD_SCHEMAS and keyword not in _CONSTRAIN_BY_THEMSELVES:
                reached += (child for _, child in held_by(keyword, value))
            elif keyword in CONSTRAINTS:
                return True
    return False
