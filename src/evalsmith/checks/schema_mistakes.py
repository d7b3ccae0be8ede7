"""Valid schemas in which a rule is silently ignored. Each raises ValueError with the fix."""

import re
from functools import lru_cache

from evalsmith.base import KeyPath, spell_path
from evalsmith.base.spelling import edits
from evalsmith.checks import regex_mistakes
from evalsmith.checks.schema_keywords import (
    CONSTRAINTS,
    DEFINITIONS,
    FIRST_DRAFT,
    HOLD_SCHEMAS,
    KNOWN,
    TYPE_OF_KEYWORD,
    TYPES,
    Keywords,
    held_by,
    referred_to,
    types_of,
)
from evalsmith.text import fold, quote

_DRAFT_NAMES = {2019: "2019-09", 2020: "2020-12"}
_NEEDS = {
    "then": ("if",),
    "else": ("if",),
    "if": ("then", "else"),
    "minContains": ("contains",),
    "maxContains": ("contains",),
}
# Other libraries' names for JSON Schema's keywords.
_GUESSES = {
    "min": "`minimum`, `minLength` or `minItems`",
    "max": "`maximum`, `maxLength` or `maxItems`",
    "length": "`minLength` and `maxLength`",
    "minvalue": "`minimum`",
    "maxvalue": "`maximum`",
    "regex": "`pattern`",
    "regexp": "`pattern`",
    "ref": "`$ref`",
    "unique": "`uniqueItems`",
    **dict.fromkeys(("fields", "props"), "`properties`"),
    **dict.fromkeys(("requiredfields", "requiredproperties", "mandatory"), "`required`"),
    **dict.fromkeys(("choices", "values", "options", "allowed", "allowedvalues"), "`enum`"),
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
    if key.lower().startswith("x-"):
        return
    value = schema.get(key)
    meant = _keyword_like(key[:100])
    if meant and not (meant == "`enum`" and isinstance(value, dict)):
        fix = f"Did you mean {meant}?"
    elif _describes_a_property(value, schema):
        fix = "Describe a key of the object under `properties`, and list it under `required`."
    elif "title" not in schema and not any(keyword in CONSTRAINTS for keyword in schema):
        fix = "Write the rule with `type`, `properties`, `enum` or another keyword."
    else:
        return
    raise ValueError(
        f"{quote(key)} is not a keyword, so it checks nothing. {fix} If it is only a note, start "
        "its name with x-."
    )


@lru_cache(maxsize=1024)
def _keyword_like(key: str) -> str | None:
    folded = fold(key)
    nearest = min(CONSTRAINTS, key=lambda keyword: edits(folded, keyword.lower()))
    is_near = edits(folded, nearest.lower()) <= min(len(nearest) // 4, 2)
    return _GUESSES.get(folded) or (f"`{nearest}`" if is_near else None)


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
    pattern = schema.get("pattern")
    # Under (?x), which pydantic passes on, spaces and comments are no part of the pattern.
    if isinstance(pattern, str) and _VERBOSE.match(pattern):
        pattern = None
    for regex in (pattern, *schema.get("patternProperties", ())):
        if isinstance(regex, str):
            regex_mistakes.refuse_lookalikes(regex, "")
            regex_mistakes.refuse_slashes(regex, even_if_a_path=False)
            regex_mistakes.refuse_dead_ends(regex, "")
    # Generators write .* for "any text" on purpose.
    if (
        isinstance(pattern, str)
        and not regex_mistakes.is_wildcard(pattern)
        and regex_mistakes.matches_every_text(pattern, "")
    ):
        raise ValueError(
            f"the pattern {quote(pattern)} is found in every text. Put it between ^ and $."
        )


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
