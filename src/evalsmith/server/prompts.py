"""What the server offers beside tools: the example's files, and prompts that guide one job."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args

from mcp import MCPError, types

from evalsmith.base import parse
from evalsmith.calls.results import Order
from evalsmith.errors import InputError
from evalsmith.retrieval.metric_names import WHOLE_LIST, WITH_CUTOFF, MetricName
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


class Prompt(NamedTuple):
    """The first of `choices` is the argument's default."""

    title: str
    description: str
    argument: str
    meaning: str
    shape: Any
    choices: tuple[str, ...]
    write: Callable[[str], str]


def _compare_rag_configs(metric: str) -> str:
    return f"""Find out which retrieval config is best on {metric}, and whether its lead is real.

Use my qrels and runs, by path if they are files. If I have given none, read {PREFIX}rag-qrels \
and the runs {PREFIX}rag-run-bm25, {PREFIX}rag-run-hybrid and {PREFIX}rag-run-hybrid-rerank.

1. Call compare_configs with metric "{metric}".
2. Report the ranking, and the gap between the top two with its interval and p-value. Name a \
winner only if `conclusive` is true. Otherwise say that the lead may be chance, and give \
`queriesNeeded`.
3. Call evaluate_retrieval on the top run with metrics ["{metric}"], and list its weakest \
queries, each with a likely cause.
4. Pass on any `warnings`. If my labels quote evidence, rank on evidence_recall@4000c instead, \
which is fair to every chunk size."""


def _audit_agent_trace(order: str) -> str:
    return f"""Check whether the agent called the right tools, and say how to fix what it got wrong.

Use my trace and expected calls, by path if they are files. If I have given none, read \
{PREFIX}agent-trace and {PREFIX}agent-expected.

1. If I have a trace but no expected calls, call read_trace, draft them from the task that the \
agent was given, and have me confirm them.
2. Call check_tool_calls with order "{order}". Add `checks` on the answer, and budgets, if I have \
said what they should be.
3. Give the verdict and the score. Indices in the result count from 0; count from 1 for me.
4. For each failed step, quote its reasons and propose the smallest fix: to the agent's prompt, \
to a tool's description, or to the expectation if that is what is wrong.
5. List any unexpected calls, `violations` and `warnings`."""


def _review_prompt_change(candidate: str) -> str:
    examples = [name for name in (candidate, f"prompts-{candidate}") if name in EXAMPLES]
    outputs = PREFIX + examples[0] if examples else quote(candidate, 1000)
    return f"""Decide whether this prompt change is safe to ship.

Use my golden set and baseline outputs, by path if they are files. If I have given none, read \
{PREFIX}prompts-golden and {PREFIX}prompts-baseline. The candidate's outputs, unless I have given \
others, are {outputs}.

1. Call detect_prompt_regression.
2. For each regression, quote the check that failed and say what changed in the output. Where \
cases have several samples, tell the `broken` ones from those that are only `flaky`. Pass on any \
`warnings`.
3. Pass the result to generate_report as `regression`, with format "markdown", and show the report.
4. End with "ship" or "do not ship", following the report's `passed`, and the reason."""


def _write_evidence_labels(documents: str) -> str:
    corpus = PREFIX + documents if documents in EXAMPLES else quote(documents, 1000)
    return f"""Write a set of questions that tests retrieval over my documents, and verify it.

The documents, unless I have given others, are {corpus}.

1. Read documents from all parts of the collection. Write about fifty questions, fewer for a \
small one, as its users would ask them: in their own words. Make some need two passages.
2. For each, copy the shortest sentences that answer it, exactly as they stand. Never reword, \
shorten or join them. Leave out headings and text that many documents share.
3. Save labels.jsonl, one question a line: \
{{"id": "q1", "text": "How late can I return it?", "tags": ["returns"], "evidence": ["Returns \
are accepted for 30 days."]}}. Tag each by its topic.
4. Call check_labels on the labels and the documents. Replace each missing quote with the true \
text (see `nearest`), lengthen each common one, and call it again until it passes.
5. Tell me that a model wrote these labels, and show me ten to review.
6. Have me save each question's retrieved passages as run.json, {{"q1": [{{"text": "..."}}]}}. \
Call evaluate_retrieval on the two files, and write evalsmith.yaml with `retrieval: {{qrels: \
labels.jsonl, run: run.json}}` and a gate a little under its evidence_recall@5."""


def _write_agent_suite(agent: str) -> str:
    return f"""Write a first evalsmith suite for my agent, {quote(agent, 1000)}, and check it.

1. Read the agent's code: its instructions, its tools, and which of them change something.
2. Give it one function that takes a task's text and returns the framework's own result. Point its \
tools at test data, never at production.
3. Write cases.yaml, with 10 to 20 tasks as its users would word them. Cover each tool, a task \
that needs none, and one that it must refuse. Each is like this:
- id: refund
  input: Refund my order, sam@example.com
  expected: [{{tool: find_order}}, {{tool: refund, args: {{order: A-17}}}}]
  checks: [{{type: contains, value: refunded}}]
List only the arguments that matter. Say what the agent should do, not what it does today.
4. Write evalsmith.yaml, with the tools that it must never call:
agent:
  cases: cases.yaml
  traces: recorded/traces
  order: in_order
  forbiddenTools: [delete_*]
  failOn: conclusive
  record: {{python: "MODULE:FUNCTION", trials: 5}}
5. Tell me how many trials that is, and have me run `evalsmith record`. It calls the agent, and so \
costs money; this server never runs it.
6. Call run_suite, and explain for each case that fails. Tell me whether the agent or the case is \
wrong. Mend a wrong case. For a real fault, offer `knownFailure: REASON`; loosen no check.
7. Tell me that a model wrote these cases. Have me review and commit them with the recording, and \
gate branches with `evalsmith run --against main`."""


PROMPTS = {
    "compare_rag_configs": Prompt(
        "Compare RAG configs",
        "Rank retrieval configs; report the gap, its interval and the weakest queries.",
        "metric",
        "The metric that ranks the configs.",
        MetricName,
        ("ndcg@10", *(f"{name}@{k}" for name in WITH_CUTOFF for k in (1, 3, 5, 10)), *WHOLE_LIST),
        _compare_rag_configs,
    ),
    "audit_agent_trace": Prompt(
        "Audit an agent's trace",
        "Check a trace's tool calls and propose the smallest fix for each failed step.",
        "order",
        "How the calls must be ordered: strict, lax or in_order.",
        Order,
        get_args(Order),
        _audit_agent_trace,
    ),
    "review_prompt_change": Prompt(
        "Review a prompt change",
        "Find regressions, write a Markdown report and decide whether to ship.",
        "candidate",
        "The candidate's outputs: a path, or the example candidate or candidate-regressed.",
        str,
        ("candidate", "candidate-regressed"),
        _review_prompt_change,
    ),
    "write_evidence_labels": Prompt(
        "Write evidence labels",
        "Write questions and quotes from your documents, verify them and set up a gate.",
        "documents",
        "A folder or a JSON Lines file of documents, or the example rag-corpus.",
        str,
        ("rag-corpus",),
        _write_evidence_labels,
    ),
    "write_agent_suite": Prompt(
        "Write an agent suite",
        "Write cases and a suite for your agent, then check its first recording.",
        "agent",
        "The agent's file or folder.",
        str,
        ("the one in this project",),
        _write_agent_suite,
    ),
}


def list_prompts() -> list[types.Prompt]:
    return [
        types.Prompt(
            name=name,
            title=prompt.title,
            description=prompt.description,
            arguments=[
                types.PromptArgument(
                    name=prompt.argument,
                    description=f"{prompt.meaning} Default: {prompt.choices[0]}.",
                    required=False,
                )
            ],
        )
        for name, prompt in PROMPTS.items()
    ]


def get_prompt(name: str, arguments: Mapping[str, str]) -> types.GetPromptResult:
    try:
        if name not in PROMPTS:
            raise InputError(f"unknown prompt {quote(name)}. {suggest(name, PROMPTS)}")
        prompt = PROMPTS[name]
        for key in arguments.keys() - {prompt.argument}:
            raise InputError(f"unknown argument {quote(key)}. {suggest(key, [prompt.argument])}")
        # A client sends an argument that was left blank as empty text.
        given = arguments.get(prompt.argument, "").strip() or prompt.choices[0]
        text = prompt.write(parse(prompt.shape, given, prompt.argument))
    except InputError as error:
        raise MCPError(types.INVALID_PARAMS, f"InvalidParams: {error}") from None
    message = types.PromptMessage(role="user", content=types.TextContent(text=text))
    return types.GetPromptResult(description=prompt.description, messages=[message])
