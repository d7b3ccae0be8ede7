"""Data arguments. Each comes as the data itself or, through its twin, as a path."""

from typing import Any, ClassVar, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from evalsmith.base import Input
from evalsmith.files.json_text import parse_json
from evalsmith.files.sources import DataFile, Inline
from evalsmith.text import quote


def shaped(shape: Any) -> BeforeValidator:
    """Publish `shape` as an argument's schema, and leave checking to the core's readers."""
    return BeforeValidator(_as_data, json_schema_input_type=shape)


def _as_data(value: object, info: ValidationInfo) -> object:
    name = to_camel(info.field_name or "")
    # Some clients send a list or an object as its JSON text.
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        return parse_json(value, name)
    if isinstance(value, dict | list):
        return value
    raise ValueError(f"should be the data itself, not {quote(value)}. For a file, use {name}Path.")


def data(description: str) -> Any:
    return Field(None, description=description)


def path_to(twin: str, formats: str) -> Any:
    return Field(None, description=f"Instead of `{twin}`: a file in the server's root. {formats}")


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
        """Those of the models' options that the caller set."""
        names = {name for model in models for name in model.model_fields}
        return {name: getattr(self, name) for name in names & self.model_fields_set}
