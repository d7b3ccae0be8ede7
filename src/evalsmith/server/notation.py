"""The shapes of nested arguments, written from their models in a fraction of a schema's room.

`{value, trim=true, min?}` has a required key, a key with a default, and an optional one.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

Model = type[BaseModel]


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
