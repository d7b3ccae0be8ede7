"""A schema is enforced as its author meant, or it is refused with the fix."""

import copy
import json
from contextlib import suppress
from typing import Annotated, Any, Literal

import pytest
from checks.check_helpers import matcher_accepts, outcome, refusal
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

import evalsmith
from evalsmith.checks.schema_keywords import KNOWN

NAMED = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
WRAPPERS = [
    {"name": "n", "strict": True, "schema": NAMED},
    {"type": "json_schema", "json_schema": {"name": "n", "schema": NAMED}},
    {"type": "json_schema", "name": "n", "schema": NAMED},
    {"type": "function", "function": {"name": "n", "description": "d", "parameters": NAMED}},
    {"name": "n", "input_schema": NAMED},
    {"name": "n", "title": "t", "inputSchema": NAMED},
]
PET = {"type": "object", "required": ["id"], "xml": {"name": "pet"}, "example": {"id": 1}}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        *((wrapper, {"name": "a"}, {"name": 1}) for wrapper in WRAPPERS),
        ({**NAMED, "properties": {"schema": NAMED}}, {"name": 1}, {"name": 1, "schema": {}}),
        ({"prefixItems": [{"type": "integer"}], "items": False}, [1], ["a"]),
        ({"items": {"dependentRequired": {"a": ["b"]}}}, [{"b": 1}], [{"a": 1}]),
        ({"items": [{"type": "integer"}], "unevaluatedItems": False}, [1], [1, 2]),
        ({"$defs": {"s": {"type": "string"}}, "$ref": "#/$defs/s", "maxLength": 1}, "a", "ab"),
        (
            {"definitions": {"n": NAMED}, "$ref": "#/definitions/n", "type": "object"},
            {"name": ""},
            1,
        ),
        ({"type": "string", "nullable": True}, None, 1),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": False}, 0, -1),
        ({"type": "array", "maxLength": 1}, [1], [1, 2]),
        ({"$ref": "#/components/schemas/P", "components": {"schemas": {"P": PET}}}, {"id": 1}, {}),
        ({"$schema": "https://spec.openapis.org/oas/3.1/dialect/base", "const": 1}, 1, 2),
        (
            {**NAMED, "version": 2, "x-type": "string", "propertyOrdering": ["name"]},
            {"name": ""},
            1,
        ),
        ({"type": "object", "properties": {"a": {}, "b": {"description": "any"}}}, {"a": 1}, 1),
        ({"type": "string", "pattern": ".*", "format": "email"}, "a", 1),
        ({"patternProperties": {"^(.*)$": {"type": "null"}, "a*": True}}, {"a": None}, {"a": 1}),
        ({"pattern": "(?x) ^ a $ # one letter"}, "a", "ab"),
        ({"pattern": r"(?i)\Ae\p{L}\z"}, "Eé", "aeé"),
    ],
)
def test_a_schema_is_enforced_as_meant(schema, valid, invalid):
    check = {"type": "json_schema", "schema": schema}
    written = copy.deepcopy(schema)
    for value, is_valid in ((valid, True), (invalid, False)):
        assert outcome(check, json.dumps(value)).passed == is_valid
        assert matcher_accepts(check, value) == is_valid
    assert schema == written


@pytest.mark.parametrize(
    ("schema", "fix"),
    [
        ({"type": "object", "require": ["name"]}, "not a keyword"),
        ({**NAMED, "additional_properties": False}, "not a keyword"),
        ({"type": "string", "minlength": 1}, "not a keyword"),
        ({"type": "integer", "max": 5}, "not a keyword"),
        ({"type": "string", "choices": ["a"]}, "not a keyword"),
        ({"name": "string"}, "under `properties`"),
        ({"title": "string", "body": "str"}, "under `properties`"),
        ({**NAMED, "age": {"type": "integer"}}, "under `properties`"),
        ({"type": "object", "schema": NAMED}, "under `properties`"),
        ({"name": "Ada", "age": 36}, "not a keyword"),
        ({"properties": {"a": {}, "additionalProperties": False}}, "out one level"),
        ({"type": "array", "required": ["name"]}, "applies only to objects"),
        ({"type": "string", "minimum": 1}, "applies only to numbers"),
        ({"then": NAMED}, "no `if`"),
        ({"items": NAMED, "additionalItems": False}, "a list under `items`"),
    ],
)
@pytest.mark.parametrize("depth", ["root", "nested", "referred to"])
def test_an_ignored_rule_is_refused_at_any_depth(schema, fix, depth):
    schema, place = {
        "root": (schema, "in the schema, "),
        "nested": ({"anyOf": [{"items": schema}, NAMED]}, "at anyOf[0].items, "),
        "referred to": ({"$ref": "#/components/a", "components": {"a": schema}}, "components.a, "),
    }[depth]
    check = {"type": "json_schema", "schema": schema}
    assert fix in refusal(check)
    assert place in refusal(check)
    with pytest.raises(evalsmith.InputError, match="in the schema"):
        matcher_accepts(check, 1)


@pytest.mark.parametrize(
    ("schema", "fix"),
    [
        ({"$schema": DRAFT_7, "prefixItems": [NAMED]}, "Name draft 2020-12"),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "const": 1}, "Name draft 6"),
        ({"definitions": {"a": NAMED}, "$ref": "#/definitions/a", "required": ["b"]}, "`allOf`"),
        ({"description": "must have a name"}, "accepts every value"),
        ({"$defs": {"a": NAMED}}, "accepts every value"),
        ({"properties": {"a": {"title": "A"}}, "required": []}, "accepts every value"),
        ({"name": "n", "schema": {"additionalProperties": True}}, "accepts every value"),
    ],
)
def test_a_schema_that_checks_nothing_is_refused(schema, fix):
    assert fix in refusal({"type": "json_schema", "schema": schema})


def test_a_format_alone_is_refused_where_it_could_not_fail():
    check = {"type": "json_schema", "schema": {"format": "date"}}
    assert "formats are not enforced" in refusal({**check, "extract": "/due"})
    with pytest.raises(evalsmith.InputError, match="formats are not enforced"):
        matcher_accepts(check, "soon")


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, json_schema_extra={"owner": "sales"})

    state: Literal["open"] = "open"
    size: tuple[int, str] = (1, "a")
    price: Annotated[int | float, Field(gt=0)] = 1
    count: Annotated[int, BeforeValidator(int), Field(le=5, multiple_of=2)] = 2
    notes: Annotated[dict[str, int], BeforeValidator(dict), Field(max_length=1)] = {}
    anything: Any = Field(None, json_schema_extra={"widget": "hidden"})
    parent: "Order | None" = None


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("state", ["open", "shut"]),
        ("size", [[1, "a"], ["a", 1]]),
        ("price", [0.5, 0]),
        ("count", [4, 3, 6]),
        ("notes", [{"a": 1}, {"a": 1, "b": 2}]),
        ("parent", [{"anything": [1]}, {"other": 1}]),
    ],
)
def test_a_pydantic_schema_agrees_with_its_model(key, values):
    check = {"type": "json_schema", "schema": Order.model_json_schema()}
    verdicts = []
    for text in (json.dumps({key: value}) for value in values):
        is_valid = False
        with suppress(ValidationError):
            is_valid = bool(Order.model_validate_json(text))
        verdicts.append(is_valid)
        assert outcome(check, text).passed == is_valid
    assert set(verdicts) == {True, False}


KEYS = st.sampled_from([*sorted(KNOWN), "schema", "ge", "name"])
SCALARS = st.sampled_from(
    [True, False, None, 0, "string", "object", "#", "#/items/0", "a|", DRAFT_7]
)
ANYTHING = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)
)


@given(st.lists(st.dictionaries(KEYS, ANYTHING, max_size=3), min_size=5, max_size=5))
def test_any_object_is_a_schema_or_a_clear_error(schemas):
    for schema in schemas:
        with suppress(evalsmith.InputError):
            assert not outcome({"type": "json_schema", "schema": schema}, "not JSON").passed


def test_ref_never_reads_a_file(tmp_path):
    (tmp_path / "schema.json").write_text("true")
    schema = {"$ref": (tmp_path / "schema.json").as_uri()}
    with pytest.raises(evalsmith.InputError, match="nothing is ever fetched"):
        outcome({"type": "json_schema", "schema": schema}, "1")


RUNAWAY = r"^(a+)+\1$"
TEXT = "a" * 40 + "!"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": RUNAWAY}, TEXT),
        ({"not": {"pattern": RUNAWAY}}, TEXT),
        ({"anyOf": [{"type": "null"}, {"pattern": RUNAWAY}]}, TEXT),
        ({"oneOf": [True, {"pattern": RUNAWAY}]}, TEXT),
        ({"if": {"pattern": RUNAWAY}, "then": False}, TEXT),
        ({"contains": {"pattern": RUNAWAY}}, [TEXT]),
        ({"propertyNames": {"pattern": RUNAWAY}}, {TEXT: 1}),
        ({"patternProperties": {RUNAWAY: False}}, {TEXT: 1}),
        ({"patternProperties": {RUNAWAY: True}, "additionalProperties": False}, {TEXT: 1}),
    ],
)
@pytest.mark.parametrize("negated", [False, True])
def test_schema_pattern_at_the_backtracking_limit_is_an_error(schema, value, negated):
    with pytest.raises(evalsmith.InputError, match=r'case "c": .*backtracking limit'):
        outcome({"type": "json_schema", "schema": schema, "not": negated}, json.dumps(value))
