"""Data arguments. Each comes as the data itself or, through its twin, as a path."""

import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from evalsmith.base import Input
from evalsmith.files.json_text import parse_json
from evalsmith.files.sources import DataFile, FileReference, Inline
from evalsmith.text import quote


def _decoded(value: object, info: ValidationInfo) -> object:
    """Some clients send a list or an object as its JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        return parse_json(value, to_camel(info.field_name or ""))
    return value


def _as_data(value: object, info: ValidationInfo) -> object:
    if isinstance(value := _decoded(value, info), dict | list):
        return value
    twin = to_camel(f"{info.field_name}_path")
    raise ValueError(f"should be the data itself, not {quote(value)}. For a file, use {twin}.")


def _as_reference(value: object, info: ValidationInfo) -> object:
    """A folder may be called [id], so only an object is taken for JSON text here."""
    is_object = isinstance(value, str) and re.match(r'\s*\{\s*"', value)
    return _decoded(value, info) if is_object else value


# Data comes in many shapes, which the core's readers check. Descriptions give the usual ones.
Data = Annotated[
    Any, BeforeValidator(_as_data, json_schema_input_type=dict[str, Any] | list[Any] | str)
]
MAY_BE_JSON = BeforeValidator(_as_reference)
Path = Annotated[FileReference, MAY_BE_JSON] | None


def data(description: str) -> Any:
    return Field(None, description=description)


def path_to(twin: str, more: str = "") -> Any:
    return Field(None, description=f"`{twin}` as a file{more}.")


class Twins(Input):
    """Of `x` and `xPath`, at most one is given; exactly one if `x` is `needed`."""

    needed: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _one_of_each_pair(self) -> Self:
        for name in self._pairs():
            given = [key for key in (name, f"{name}_path") if getattr(self, key) is not None]
            if len(given) == 2:
                raise ValueError(f"give `{name}` or `{name}Path`, not both.")
            if not given and name in self.needed:
                raise ValueError(f"give `{name}` (the data) or `{name}Path` (a file).")
        return self

    def _pairs(self) -> list[str]:
        fields = type(self).model_fields
        return [name for name in fields if f"{name}_path" in fields]

    def sources(self, label: str = "") -> dict[str, Inline | DataFile | None]:
        """Data is wrapped, so that nothing in it can be taken for a path."""
        return {
            name: getattr(self, f"{name}_path")
            if getattr(self, name) is None
            else Inline(getattr(self, name), label + name)
            for name in self._pairs()
        }

    def options(self, *models: type[Input]) -> dict[str, Any]:
        """The options of `models` that the caller set."""
        names = {name for model in models for name in model.model_fields}
        return {name: getattr(self, name) for name in names & self.model_fields_set}
