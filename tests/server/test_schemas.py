"""What tools/list publishes, held to what clients are known to choke on."""

import inspect
import json
import re

import jsonschema_rs
import pytest
from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from server.harness import in_memory, sample_calls

import evalsmith
from evalsmith.calls.expected import ArgumentOnly
from evalsmith.checks.kinds import AnyCheck


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    with in_memory(tmp_path_factory.mktemp("root")) as session:
        return {tool.name: tool for tool in session.list_tools().tools}


def test_titles_hints_and_siblings(tools):
    assert len(tools) == 11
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
        for name, schema in tool.input_schema["properties"].items():
            assert schema["type"] and schema["description"], (tool.name, name)
            assert ("array" in schema["type"]) == ("items" in schema), (tool.name, name)


def test_what_an_assistant_reads_is_short(tools):
    shown = [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
        for tool in tools.values()
    ]
    assert len(json.dumps(shown, separators=(",", ":"))) < 28_000


@pytest.mark.parametrize(
    ("tool", "parameter", "shape"),
    [
        ("detect_prompt_regression", "checks", AnyCheck),
        ("check_tool_calls", "expected", ArgumentOnly),
    ],
)
def test_every_check_and_matcher_is_shown_with_its_keys(tools, tool, parameter, shape):
    shown = tools[tool].input_schema["properties"][parameter]["description"]
    defined = TypeAdapter(shape).json_schema()["$defs"].values()
    kinds = [kind["properties"] for kind in defined if "type" in kind.get("properties", ())]
    assert len(kinds) >= 3
    for keys in kinds:
        own = re.search(rf" {keys.pop('type')['const']}(\{{.*?\}})?: \S", shown)[0]
        shared = shown.partition("Every type also takes")[2]
        assert all(re.search(rf"[{{ ]{key}\b", own) or f"`{key}" in shared for key in keys)


def test_every_option_of_the_api_is_a_parameter(tools):
    for name, _ in sample_calls().values():
        options = inspect.signature(getattr(evalsmith, name)).parameters.keys()
        wanted = {to_camel(option) for option in options - {"root", "judge_settings"}}
        assert wanted <= tools[name].input_schema["properties"].keys()


def test_the_judges_address_is_not_offered(tools):
    assert "baseUrl" not in json.dumps(tools["detect_prompt_regression"].input_schema)
