"""Every tool, resource and prompt, over every transport and both eras of the protocol."""

import json

import pytest
from mcp import MCPError, StdioServerParameters, types
from server.harness import COMMAND, connect, example, in_memory, sample_calls
from support import EXAMPLES

import evalsmith

NAMES = (
    "rag-corpus rag-queries rag-qrels rag-run-bm25 rag-run-hybrid rag-run-hybrid-rerank "
    "agent-trace agent-expected prompts-golden prompts-baseline prompts-candidate "
    "prompts-candidate-regressed suite"
)


@pytest.fixture(
    scope="module", params=["memory", "stdio auto", "stdio legacy", "http auto", "http legacy"]
)
def client(request, tmp_path_factory):
    transport, _, mode = request.param.partition(" ")
    root = tmp_path_factory.mktemp("root")
    if transport == "memory":
        connection = in_memory(root)
    elif transport == "stdio":
        connection = connect(StdioServerParameters(command=COMMAND, cwd=root), mode=mode)
    else:
        connection = connect(request.getfixturevalue("served").url, mode=mode)
    with connection as session:
        yield session


def test_the_server_names_itself(client):
    info = client.client.server_info
    assert (info.name, info.version) == ("evalsmith", evalsmith.__version__)


def test_each_result_equals_the_apis_and_passes_through_generate_report(client):
    results = {}
    for key, (tool, arguments) in sample_calls().items():
        answer = client.call_tool(tool, arguments)
        results[key] = getattr(evalsmith, tool)(**arguments).model_dump(mode="json")
        assert answer.structured_content == results[key] == json.loads(answer.content[0].text)
        report = client.ok("generate_report", **{key: results[key]}, format="json")
        assert json.loads(report["content"])[key] == results[key]
        assert report["passed"] is (key != "regression")
    for format, sign in {"markdown": "## ", "junit": "<failure", "csv": "section,"}.items():
        answer = client.call_tool("generate_report", results | {"format": format})
        text = answer.content[0].text
        assert answer.structured_content == {"format": format, "passed": False, "content": text}
        assert sign in text


def test_run_suite_runs_the_bundled_example(client):
    answer = client.call_tool("run_suite", {})
    run = answer.structured_content
    assert (run["passed"], run["format"], run["report"]) == (
        True,
        "markdown",
        answer.content[0].text,
    )
    whole = evalsmith.run_suite().suite.model_dump(mode="json")
    # Positions in `perQuery` mean nothing in a reply whose rows may be cut.
    for piece in whole["retrieval"]["slices"]:
        del piece["rows"]
    assert run["suite"] == whole
    assert client.ok("run_suite", gates={"precision@10": 0.99})["passed"] is False


def test_a_bad_call_is_refused_and_the_next_one_works(client):
    with pytest.raises(MCPError, match='Did you mean "evaluate_retrieval"') as unknown:
        client.call_tool("evaluate_retreival", {})
    assert unknown.value.code == -32602
    assert "qrelsPath" in client.refused("evaluate_retrieval")
    assert client.ok("check_tool_calls", trace=[], expected=[])["passed"]


def test_resources(client):
    listed = client.list_resources().resources
    assert [r.uri for r in listed] == [f"evalsmith://examples/{name}" for name in NAMES.split()]
    texts = {r.name: client.read_resource(r.uri).contents[0].text for r in listed}
    assert texts.pop("suite") == (EXAMPLES / "evalsmith.yaml").read_text(encoding="utf-8")
    for name, text in texts.items():
        assert json.loads(text) == example(name.replace("-", "/", 1).replace("run-", "runs/"))
    (template,) = client.list_resource_templates().resource_templates
    assert template.uri_template == "evalsmith://examples/{name}"
    with pytest.raises(MCPError, match='Did you mean "rag-qrels"'):
        client.read_resource("evalsmith://examples/rag-qrel")


@pytest.mark.parametrize(
    ("name", "argument", "value", "default", "chosen"),
    [
        ("compare_rag_configs", "metric", "MRR", '"ndcg@10"', '"mrr"'),
        ("audit_agent_trace", "order", "lax", '"strict"', '"lax"'),
        (
            "review_prompt_change",
            "candidate",
            "candidate-regressed",
            "examples/prompts-candidate.",
            "examples/prompts-candidate-regressed.",
        ),
    ],
)
def test_prompts(client, name, argument, value, default, chosen):
    listed = {prompt.name: prompt for prompt in client.list_prompts().prompts}
    assert len(listed) == 5
    assert [(a.name, a.required) for a in listed[name].arguments] == [(argument, False)]
    assert default in client.get_prompt(name).messages[0].content.text
    assert chosen in client.get_prompt(name, {argument: value}).messages[0].content.text
    with pytest.raises(MCPError, match=f'Did you mean "{argument}"'):
        client.get_prompt(name, {argument + "s": value})


def test_a_prompt_refuses_a_value_that_its_tool_would(session):
    with pytest.raises(MCPError, match="unknown metric"):
        session.get_prompt("compare_rag_configs", {"metric": "ndgc@10"})


def test_arguments_complete(client):
    def complete(reference, name, value):
        return client.complete(reference, {"name": name, "value": value}).completion.values

    examples = types.ResourceTemplateReference(uri="evalsmith://examples/{name}")
    assert complete(examples, "name", "agent") == ["agent-trace", "agent-expected"]
    audit = types.PromptReference(name="audit_agent_trace")
    assert complete(audit, "order", "") == ["strict", "lax", "in_order"]
    compare = types.PromptReference(name="compare_rag_configs")
    assert complete(compare, "metric", "NDCG@1") == ["ndcg@10", "ndcg@1"]
    assert complete(types.PromptReference(name="other"), "metric", "") == []


def test_a_long_call_reports_rising_progress(client):
    seen = []

    async def on_progress(progress, total, message):
        seen.append((progress, total, message))

    tool, arguments = sample_calls()["comparison"]
    arguments["bootstrap"] = {"samples": 300_000}
    assert not client.call_tool(tool, arguments, progress_callback=on_progress).is_error
    reached = [progress for progress, _, _ in seen]
    assert len(reached) > 1
    assert reached == sorted(set(reached))
    assert all(progress <= total and message for progress, total, message in seen)
