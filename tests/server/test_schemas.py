"""What tools/list publishes, held to what clients are known to choke on."""

import json

import jsonschema_rs
import pytest
from server.harness import in_memory, sample_calls


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    with in_memory(tmp_path_factory.mktemp("root")) as session:
        return {tool.name: tool for tool in session.list_tools().tools}


def parameters(schema):
    """Every named property, at any depth."""
    if isinstance(schema, dict):
        yield from schema.get("properties", {}).items()
        for keyword, child in schema.items():
            yield from parameters(list(child.values()) if keyword == "properties" else child)
    elif isinstance(schema, list):
        for child in schema:
            yield from parameters(child)


def test_titles_hints_and_siblings(tools):
    assert len(tools) >= 8
    for name, tool in tools.items():
        hints, may_use_judge = tool.annotations, name in ("detect_prompt_regression", "run_suite")
        assert tool.title
        assert (hints.read_only_hint, hints.destructive_hint) == (True, False)
        assert (hints.open_world_hint, hints.idempotent_hint) == (may_use_judge, not may_use_judge)
        assert any(other in tool.description for other in tools.keys() - {name})


def test_schemas_are_valid_inlined_objects(tools):
    for tool in tools.values():
        for schema in (tool.input_schema, tool.output_schema):
            jsonschema_rs.meta.validate(schema)
            assert schema["type"] == "object"
            assert not schema.keys() & {"oneOf", "anyOf", "allOf"}
            assert '"$ref"' not in json.dumps(schema)
            assert "$defs" not in json.dumps(schema)


def test_every_parameter_is_typed_and_described(tools):
    for tool in tools.values():
        assert all("type" in schema for schema in tool.input_schema["properties"].values())
        for name, schema in parameters(tool.input_schema):
            assert schema.get("description") or "const" in schema, (tool.name, name)


def test_good_arguments_fit_the_published_schema_and_a_misspelt_one_does_not(tools):
    for name, arguments in sample_calls().values():
        validator = jsonschema_rs.validator_for(tools[name].input_schema, offline=True)
        validator.validate(arguments)
        assert not validator.is_valid(arguments | {"limt": 5})


def test_the_judges_address_is_not_offered(tools):
    assert "baseUrl" not in dict(parameters(tools["detect_prompt_regression"].input_schema))
