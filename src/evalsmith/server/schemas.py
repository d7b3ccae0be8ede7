"""JSON Schemas that every client can read: no `$ref`, and a `type` on each parameter.

An assistant pays for the input schemas in every conversation, so they are one level deep, and
descriptions give the nested shapes. The models do the validating: a schema refuses nothing that
its model accepts. In a description, `{value, trim=true, min?}` has a required key, a key with a
default, and an optional one.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

Schema: TypeAlias = dict[str, Any]
Model: TypeAlias = type[BaseModel]


class _Untitled(GenerateJsonSchema):
    """A title only repeats the key."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def output_schema(model: type[BaseModel]) -> Schema:
    root = model.model_json_schema(schema_generator=_Untitled)

    def inline(schema: Schema) -> Schema:
        inlined: Schema = {}
        for keyword, value in _resolved(schema, root).items():
            if keyword == "properties":
                inlined[keyword] = {name: inline(child) for name, child in value.items()}
            elif keyword in ("anyOf", "oneOf"):
                inlined[keyword] = [inline(child) for child in value]
            elif keyword in ("items", "additionalProperties") and isinstance(value, dict):
                inlined[keyword] = inline(value)
            elif keyword not in ("$ref", "$defs", "title", "discriminator"):
                inlined[keyword] = value
        return inlined

    return inline(root)


def input_schema(model: type[BaseModel], shapes: Mapping[str, str]) -> Schema:
    """`shapes` has a text to add to the description of each parameter that it names."""
    root = model.model_json_schema(schema_generator=_Untitled)
    required = root.get("required", [])
    properties = {}
    # The data comes before the options.
    fields = root["properties"]
    for name in sorted(fields, key=lambda name: f"{name.removesuffix('Path')}Path" not in fields):
        field = fields[name]
        description = " ".join(filter(None, [field["description"], shapes.get(name)]))
        parameter = _outermost(field, root, is_optional=name not in required)
        default = {"default": field["default"]} if field.get("default") else {}
        properties[name] = parameter | default | {"description": description}
    schema = {"type": "object", "properties": properties}
    return schema | {"required": required} if required else schema


def _outermost(field: Schema, root: Schema, *, is_optional: bool) -> Schema:
    """A value's types, and its words if it is one of a few. Null stands for one left out."""
    choices = [choice for choice in _choices(field, root) if choice.get("type") != "null"]
    if not all("type" in choice for choice in choices):
        return {}
    null = [{"type": "null", "enum": [None]}] if is_optional else []
    types = list(dict.fromkeys(choice["type"] for choice in choices + null))
    schema: Schema = {"type": types if len(types) > 1 else types[0]}
    if all("enum" in choice for choice in choices):
        schema["enum"] = [word for choice in choices + null for word in choice["enum"]]
    # Some clients refuse a list without `items`.
    if items := [choice.get("items", {}) for choice in choices if choice["type"] == "array"]:
        schema["items"] = _outermost({"anyOf": items}, root, is_optional=False)
    return schema


def _choices(schema: Schema, root: Schema) -> Iterator[Schema]:
    schema = _resolved(schema, root)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        for branch in branches:
            yield from _choices(branch, root)
    else:
        yield schema


def _resolved(schema: Schema, root: Schema) -> Schema:
    if "$ref" not in schema:
        return schema
    return {**root["$defs"][schema["$ref"].rpartition("/")[2]], **schema}


def keys(model: Model, without: Collection[str] = ()) -> str:
    """An object's keys, for one whose names explain themselves."""
    return "{" + ", ".join(key for key, _ in _fields(model, without)) + "}"


def explained(model: Model, without: Collection[str] = ()) -> str:
    """Each key of an object, with its description."""
    return " ".join(f"`{key}`: {field.description}" for key, field in _fields(model, without))


def kinds(models: Sequence[Model]) -> str:
    """Models that are told apart by `type`: each one's keys and meaning, then what all share."""
    shared = set.intersection(*(set(model.model_fields) for model in models))
    lines = []
    for model in models:
        tag = model.model_fields["type"]
        own = keys(model, shared).removesuffix("{}")
        lines.append(f"{get_args(tag.annotation)[0]}{own}: {tag.description or model.__doc__}")
    common = explained(models[0], models[0].model_fields.keys() - shared | {"type"})
    return f"{' '.join(lines)} Every type also takes {common}"


def _fields(model: Model, without: Collection[str]) -> Iterator[tuple[str, FieldInfo]]:
    shown = [(name, field) for name, field in model.model_fields.items() if name not in without]
    for name, field in sorted(shown, key=lambda entry: not entry[1].is_required()):
        yield (field.alias or name) + _default(field), field


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return ""
    if get_origin(field.annotation) is Literal:
        return "=" + "|".join(dict.fromkeys([field.default, *get_args(field.annotation)]))
    return f"={json.dumps(field.default)}" if isinstance(field.default, int | float) else "?"
