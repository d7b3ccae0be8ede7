"""Each tool's arguments: the core's options, with its data, and how many rows to return."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from evalsmith import limits
from evalsmith.agent.expected import AgentCase, ExpectedCall
from evalsmith.agent.results import AgentCasesResult, ToolCallResult
from evalsmith.agent.rules import AgentOptions, Rules
from evalsmith.base import WHOLE, Id
from evalsmith.files.sources import FileReference
from evalsmith.prompts.options import GoldenCase, JudgeOptions, PromptOptions
from evalsmith.prompts.results import RegressionResult
from evalsmith.retrieval.options import BaselineReference, CompareOptions, Config, RetrievalOptions
from evalsmith.retrieval.results import ComparisonResult, RetrievalResult
from evalsmith.server.shortening import DEFAULT_LIMIT
from evalsmith.server.twins import Twins, data, path_to, shaped
from evalsmith.suite.gates import Gates

# Bulk data comes in many shapes, so its schema is loose and its description gives the usual ones.
Bulk = Annotated[Any, shaped(dict[str, Any] | list[dict[str, Any]])]
Path = FileReference | None
# The client holds these results' schemas already, as those of the other tools' outputs.
_AS_RETURNED = WithJsonSchema({"type": "object"})
_OBJECTS = WithJsonSchema({"type": "array", "items": {"type": "object"}})

_RUN = (
    "Hits: {queryId: [docId or passage or hit, ...]} best first, or {queryId: {docId: score}}. "
    "May be wrapped as {data, columns, orderBy}."
)
_TABLES = "TREC, JSON, JSON Lines, CSV, TSV or Parquet; may be gzipped."
_DOCUMENTS = "JSON, JSON Lines or YAML."
_TRACES = "JSON Lines of {id, trace}, or a folder of files named by id."
_OUTPUTS = "JSON, JSON Lines, YAML, CSV, or an OpenAI or Anthropic batch result."


class Arguments(Twins):
    limit: Annotated[int, WHOLE] = Field(
        DEFAULT_LIMIT,
        ge=1,
        le=limits.RESULT_ROWS,
        description="The most rows in each list of queries, cases, steps or ids; the worst are "
        f"kept. Above {DEFAULT_LIMIT}, the result's size is no longer capped.",
    )


class _Judged(Arguments):
    qrels: Bulk = data(
        "Labels: {queryId: {docId: grade}}, where a grade above 0 is relevant; {queryId: [docId]}; "
        "or [{id, text, evidence: [quote]}], which is matched on the passages' text."
    )
    qrels_path: Path = path_to("qrels", _TABLES)
    queries: Bulk = data("Optional [{id, text, tags}]: shows each query's text, and scores by tag.")
    queries_path: Path = path_to("queries", "JSON, JSON Lines, CSV or TSV.")


class RetrievalArguments(RetrievalOptions, _Judged):
    needed = ("qrels", "run")

    run: Bulk = data(_RUN)
    run_path: Path = path_to("run", _TABLES)
    baseline: Bulk = data("Optional: an earlier run, such as main's, to measure the change from.")
    baseline_path: BaselineReference | None = path_to("baseline", _TABLES)


class ConfigArguments(Config, Twins):
    needed = ("run",)

    run: Bulk = data(_RUN)
    run_path: Path = path_to("run", _TABLES)


class CompareArguments(CompareOptions, _Judged):
    needed = ("qrels",)

    configs: list[ConfigArguments] = Field(
        min_length=2,
        max_length=limits.CONFIGS,
        description="The contenders, each a name with `run` or `runPath`.",
    )


class LabelArguments(Arguments):
    needed = ("labels", "corpus")

    labels: Bulk = data("[{id, text, evidence: [quote or {quote, doc}]}]")
    labels_path: Path = path_to("labels", _DOCUMENTS)
    corpus: Bulk = data("The documents: [{id, text}] or {id: text}.")
    corpus_path: Path = path_to("corpus", "Or a folder of text files.")


class TraceArguments(Rules, Arguments):
    needed = ("trace",)

    trace: Bulk = data(
        "What the agent did: [{tool, args}], or the messages, response or log as its provider or "
        "framework wrote them (Anthropic, OpenAI, Gemini, Bedrock, LangChain, OpenTelemetry, ...)."
    )
    trace_path: Path = path_to("trace", _DOCUMENTS)
    expected: Annotated[Any, shaped(list[ExpectedCall])] = data("The calls it should have made.")
    expected_path: Path = path_to("expected", _DOCUMENTS)


class CasesArguments(AgentOptions, Arguments):
    needed = ("cases", "traces")

    cases: Annotated[Any, shaped(list[AgentCase])] = data(
        "The tasks, each with its expected calls."
    )
    cases_path: Path = path_to("cases", _DOCUMENTS)
    traces: Bulk = data(
        "[{id, trace}], each trace as check_tool_calls takes it. A repeated id is another trial."
    )
    traces_path: Path = path_to("traces", _TRACES)
    baseline: Bulk = data("Optional: earlier traces of the same cases, to find regressions.")
    baseline_path: Path = path_to("baseline", _TRACES)


def _refuse_address(address: str | None) -> None:
    if address is not None:
        raise ValueError("the judge is the server's own (EVALSMITH_JUDGE_BASE_URL). Remove this.")


class ServerJudge(JudgeOptions):
    base_url: SkipJsonSchema[Annotated[str | None, AfterValidator(_refuse_address)]] = None


class RegressionArguments(PromptOptions, Arguments):
    needed = ("golden", "candidate")

    judge: ServerJudge = Field(
        default_factory=ServerJudge,
        description="An optional second opinion, from the model that the server is set up with.",
    )
    golden: Annotated[Any, shaped(list[GoldenCase])] = data("The cases and their checks.")
    golden_path: Path = path_to("golden", _DOCUMENTS)
    baseline: Bulk = data("Outputs before the change. Without them, the candidate is just checked.")
    baseline_path: Path = path_to("baseline", _OUTPUTS)
    candidate: Bulk = data("Outputs after the change: {caseId: text}, or a list of samples per id.")
    candidate_path: Path = path_to("candidate", _OUTPUTS)


class Reported(Arguments):
    gates: Gates = Field(
        {},
        description='Minimum scores from 0 to 1, as in {"recall@5": 0.8}, on a retrieval metric, '
        "tool_calls, agent_pass_rate, pass^K or prompt_pass_rate. recall@5[TAG] gates one tag.",
    )
    format: Literal["markdown", "json", "junit", "csv"] = Field(
        "markdown", description="The report's format."
    )


def _result_of(tool: str) -> Any:
    return Field(None, description=f"The result of {tool}, as it was returned.")


class ReportArguments(Reported):
    retrieval: Annotated[RetrievalResult | None, _AS_RETURNED] = _result_of("evaluate_retrieval")
    comparison: Annotated[ComparisonResult | None, _AS_RETURNED] = _result_of("compare_configs")
    tool_calls: Annotated[ToolCallResult | None, _AS_RETURNED] = _result_of("check_tool_calls")
    agent_cases: Annotated[AgentCasesResult | None, _AS_RETURNED] = _result_of("check_agent_cases")
    regression: Annotated[RegressionResult | None, _AS_RETURNED] = _result_of(
        "detect_prompt_regression"
    )
    name: Annotated[Id, WithJsonSchema({"type": "string"})] = Field(
        "evalsmith", description="The report's title."
    )


class ExplainArguments(Arguments):
    id: Annotated[Id, WithJsonSchema({"type": "string"})] = Field(
        description="A query's or a case's id."
    )
    config: str | None = Field(
        None, min_length=1, description="A suite file; by default evalsmith.yaml."
    )


class SuiteArguments(Reported):
    config: str | None = Field(
        None,
        min_length=1,
        description="A suite file in the server's root, by default evalsmith.yaml. If there is "
        "none, the bundled example runs, which says nothing about the user's project.",
    )
    max_drop: Gates = Field(
        {},
        description='How far a metric may fall below the baseline\'s: {"ndcg@10": 0.01}.',
    )
    judge: bool = Field(False, description="Use the server's judge, if the suite enables one too.")
