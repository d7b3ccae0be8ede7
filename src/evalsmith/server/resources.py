"""The bundled example's files, as resources."""

from mcp import MCPError, types

from evalsmith.suite.runner import example_folder
from evalsmith.text import quote, suggest

PREFIX = "evalsmith://examples/"

# Each resource's file and description.
EXAMPLES = {
    "rag-corpus": ("datasets/rag/corpus.json", "The help-centre articles that the runs rank."),
    "rag-queries": ("datasets/rag/queries.json", "The questions asked of the help centre."),
    "rag-qrels": ("datasets/rag/qrels.json", "Graded relevance judgements: a `qrels` argument."),
    "rag-run-bm25": ("datasets/rag/runs/bm25.json", "BM25's top 10 per question: a `run`."),
    "rag-run-hybrid": ("datasets/rag/runs/hybrid.json", "BM25 fused with embeddings: a `run`."),
    "rag-run-hybrid-rerank": (
        "datasets/rag/runs/hybrid-rerank.json",
        "The hybrid, reranked by a cross-encoder: a `run`.",
    ),
    "agent-trace": ("datasets/agent/trace.json", "A support agent's conversation: a `trace`."),
    "agent-expected": ("datasets/agent/expected.json", "The calls it should make: `expected`."),
    "prompts-golden": ("datasets/prompts/golden.json", "Cases and their checks: `golden`."),
    "prompts-baseline": ("datasets/prompts/baseline.json", "The old prompt's outputs: `baseline`."),
    "prompts-candidate": (
        "datasets/prompts/candidate.json",
        "A better prompt's outputs: a `candidate` that passes.",
    ),
    "prompts-candidate-regressed": (
        "datasets/prompts/candidate-regressed.json",
        "A worse prompt's outputs: a `candidate` that breaks cases.",
    ),
    "suite": ("evalsmith.yaml", "A suite file that uses all of these."),
}

TEMPLATE = types.ResourceTemplate(
    name="examples",
    title="Example data",
    uri_template=PREFIX + "{name}",
    description="Small data sets in the shapes that the tools take.",
)


def list_resources() -> list[types.Resource]:
    return [
        types.Resource(name=name, uri=PREFIX + name, description=about, mime_type=_mime_type(file))
        for name, (file, about) in EXAMPLES.items()
    ]


def read_resource(uri: str) -> types.TextResourceContents:
    name = uri.removeprefix(PREFIX)
    if name == uri or name not in EXAMPLES:
        hint = suggest(name, EXAMPLES)
        message = f"Unknown resource {quote(uri, 100)}: it should be {PREFIX}NAME. {hint}"
        raise MCPError(types.INVALID_PARAMS, message, {"uri": uri})
    file, _ = EXAMPLES[name]
    text = (example_folder() / file).read_text(encoding="utf-8")
    return types.TextResourceContents(uri=uri, mime_type=_mime_type(file), text=text)


def _mime_type(file: str) -> str:
    return "application/yaml" if file.endswith(".yaml") else "application/json"
