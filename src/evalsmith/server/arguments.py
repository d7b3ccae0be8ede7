"""Each tool's arguments: the core's options, with its data, and how many rows to return."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from evalsmith import limits
from evalsmith.answers.results import AnswersResult
from evalsmith.base import WHOLE, Id, Input
from evalsmith.calls.expected import ArgumentOnly, WrittenCall
from evalsmith.cases.agents import AgentCasesResult
from evalsmith.cases.case import AgentCase, GoldenCase
from evalsmith.cases.options import (
    AgentOptions,
    AgentRules,
    JudgeOptions,
    PromptOptions,
    TrialRules,
)
from evalsmith.cases.prompts import RegressionResult
from evalsmith.cases.single_trace import ToolCallResult
from evalsmith.checks.kinds import AnyCheck
from evalsmith.compare.results import ComparisonResult
from evalsmith.compare.score_table import Bootstrap
from evalsmith.files.json_text import parse_json
from evalsmith.files.sources import DataFile, FileReference, Inline
from evalsmith.retrieval.options import (
    BaselineReference,
    Chunks,
    RetrievalOptions,
)
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.server.schemas import explained, keys, kinds
from evalsmith.server.shortening import DEFAULT_LIMIT
from evalsmith.suite.comparison import CompareOptions, Config
from evalsmith.suite.file import Gates, Revision
from evalsmith.suite.history import Last
from evalsmith.text import camel_case, quote


def _decoded(value: object, info: ValidationInfo) -> object:
    """Some clients send a list or an object as its JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        return parse_json(value, camel_case(info.field_name or ""))
    return value


def _as_data(value: object, info: ValidationInfo) -> object:
    if isinstance(value := _decoded(value, info), dict | list):
        return value
    path_key = camel_case(f"{info.field_name}_path")
    raise ValueError(f"should be the data itself, not {quote(value)}. For a file, use {path_key}.")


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


def path_to(key: str, more: str = "") -> Any:
    return Field(None, description=f"`{key}` as a file{more}.")


class DataOrPath(Input):
    """Data comes as `x` or as the file `xPath`: never both, and one if `x` is `needed`."""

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


# The client holds these results' schemas already, as those of the other tools' outputs.
_AS_RETURNED = WithJsonSchema({"type": "object"})

_CHECKS = get_args(get_args(AnyCheck)[0])
_UNITS = "Patterns are JavaScript's, without slashes. A relativeTolerance of 0.01 is 1%."
_CONFIG = "A suite file; by default evalsmith.yaml."
_WILDCARD = "In every list of tools, * is a wildcard."
_SEE_CHECKS = "Written as in detect_prompt_regression: [{type: contains, value}]."


class Arguments(DataOrPath):
    # What each nested argument looks like, by its key. It ends the argument's description.
    shapes: ClassVar[dict[str, str]] = {}

    limit: Annotated[int, WHOLE] = Field(
        DEFAULT_LIMIT,
        ge=1,
        le=limits.RESULT_ROWS,
        description=f"Most rows per list. Over {DEFAULT_LIMIT} lifts the size cap.",
    )


class _Judged(Arguments):
    qrels: Data = data(
        "Labels: {queryId: {docId: grade}}, relevant if above 0; {queryId: [docId]}; or "
        "[{id, text, evidence: [quote]}], matched on the hits' text."
    )
    qrels_path: Path = path_to("qrels", ": TREC, JSON, JSON Lines, CSV, TSV or Parquet")
    queries: Data = data("Optional [{id, text, tags}], for scores by tag.")
    queries_path: Path = path_to("queries")


class RetrievalArguments(RetrievalOptions, _Judged):
    needed = ("qrels", "run")
    shapes: ClassVar = {
        "runPath": f"Any path may be {keys(DataFile)}, with columns as in {{query: topic, doc: "
        "pid}. A run's data may be {data, columns, orderBy}.",
        "chunks": explained(Chunks),
        "bootstrap": keys(Bootstrap),
    }

    run: Data = data(
        "Hits, best first: {queryId: [docId or {id, text, score}]}; or {queryId: {docId: score}}."
    )
    run_path: Path = path_to("run")
    baseline: Data = data("Optional: an earlier run, to measure the change from.")
    baseline_path: Annotated[BaselineReference, MAY_BE_JSON] | None = path_to(
        "baseline", ", or {path, chunks} if it was chunked otherwise"
    )
    corpus: Data = data("Optional: the documents, as in check_labels, to find outdated quotes.")
    corpus_path: Path = path_to("corpus", ", or a folder")


class ConfigArguments(Config, DataOrPath):
    needed = ("run",)

    run: Data = None
    run_path: Path = None


class CompareArguments(CompareOptions, _Judged):
    shapes: ClassVar = {"chunks": keys(Chunks), "bootstrap": keys(Bootstrap)}

    cases: Data = data("With `of` prompts or agent: the cases, in place of qrels.")
    cases_path: Path = path_to("cases")
    rules: Annotated[dict[str, Any] | None, MAY_BE_JSON] = data(
        "With `of`: options for the whole set, such as checks and order."
    )
    configs: list[ConfigArguments] = Field(
        min_length=2,
        max_length=limits.CONFIGS,
        description="Two or more {name, run or runPath, chunks?}. A run is {queryId: [docId]}, "
        "best first, or as evaluate_retrieval takes it; with `of`, outputs or traces.",
    )


class LabelArguments(Arguments):
    needed = ("labels", "corpus")

    labels: Data = data("[{id, text, evidence: [quote or {quote, doc}]}]")
    labels_path: Path = path_to("labels")
    corpus: Data = data("The documents: [{id, text}] or {id: text}.")
    corpus_path: Path = path_to("corpus", ", or a folder of text files")


class TraceArguments(Arguments):
    needed: ClassVar[tuple[str, ...]] = ("trace",)

    trace: Data = data("[{tool, args}], or a run as its provider, framework or tracer saved it.")
    trace_path: Path = path_to("trace")


class ToolCallArguments(AgentRules, TraceArguments):
    shapes: ClassVar = {
        "checks": _SEE_CHECKS,
        "forbiddenTools": _WILDCARD,
        "expected": f"{explained(WrittenCall)} A matcher is any check of "
        "detect_prompt_regression, such as {type: one_of, values}, or one of these. "
        f"{kinds(get_args(ArgumentOnly))} from_result's `path` is a JSON pointer, "
        "in which * is any item.",
    }

    expected: Data = data("The calls that it should make, as a list. Without it, only rules apply.")
    expected_path: Path = path_to("expected")


class CasesArguments(AgentOptions, Arguments):
    needed = ("cases", "traces")
    shapes: ClassVar = {
        "checks": _SEE_CHECKS,
        "forbiddenTools": _WILDCARD,
        "cases": f"Each is {keys(AgentCase, AgentRules.model_fields)} and any rules of its own. "
        "`expected` is as in check_tool_calls: [{tool, args}]. `knownFailure` says why it may "
        "fail.",
    }

    cases: Data = data("The tasks, as a list.")
    cases_path: Path = path_to("cases")
    traces: Data = data("[{id, trace}]. A repeated id is another trial.")
    traces_path: Path = path_to("traces", ", or a folder of ID.json files")
    baseline: Data = data("Optional: earlier traces, to find regressions.")
    baseline_path: Path = path_to("baseline")


def _refuse_address(address: str | None) -> None:
    if address is not None:
        raise ValueError("the judge is the server's own (EVALSMITH_JUDGE_BASE_URL). Remove this.")


class ServerJudge(JudgeOptions):
    base_url: Annotated[str | None, AfterValidator(_refuse_address)] = None


class RegressionArguments(PromptOptions, Arguments):
    needed = ("golden", "candidate")
    shapes: ClassVar = {
        "checks": f"A check is {{type, ...}}, with one of these types. {kinds(_CHECKS)} "
        f"{_UNITS} Similarity is from 0 to 1.",
        "golden": f"Each is {keys(GoldenCase, TrialRules.model_fields)}, with its own `checks` "
        "and budgets. `knownFailure` says why it may fail.",
        "judge": keys(ServerJudge, ["base_url"]),
    }

    judge: ServerJudge = Field(
        default_factory=ServerJudge,
        description="Ask the server's model which side is better. It never changes the verdict.",
    )
    golden: Data = data("The cases, as a list.")
    golden_path: Path = path_to("golden")
    baseline: Data = data("Outputs before the change. Without them, the candidate is just checked.")
    baseline_path: Path = path_to("baseline")
    candidate: Data = data("Outputs after it: {caseId: text or [samples]}, or [{id, output}].")
    candidate_path: Path = path_to("candidate", ": JSON, JSON Lines, YAML, CSV or a batch result")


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
    return Field(None, description=f"The result of {tool}.")


class ReportArguments(Reported):
    retrieval: Annotated[RetrievalResult | None, _AS_RETURNED] = _result_of("evaluate_retrieval")
    comparison: Annotated[ComparisonResult | None, _AS_RETURNED] = _result_of("compare_configs")
    tool_calls: Annotated[ToolCallResult | None, _AS_RETURNED] = _result_of("check_tool_calls")
    agent_cases: Annotated[AgentCasesResult | None, _AS_RETURNED] = _result_of("check_agent_cases")
    regression: Annotated[RegressionResult | None, _AS_RETURNED] = _result_of(
        "detect_prompt_regression"
    )
    answers: Annotated[AnswersResult | None, _AS_RETURNED] = _result_of("run_suite, for answers")
    name: Id = Field("evalsmith", description="The report's title.")


class _FromGit(Arguments):
    against: Revision | None = Field(
        None, description="Take baselines from the merge base with this git revision: origin/main."
    )


class ExplainArguments(_FromGit):
    id: Id = Field(description="A query's or a case's id.")
    config: str | None = Field(None, min_length=1, description=_CONFIG)


class HistoryArguments(Arguments):
    id: Id | None = Field(None, description="Optional: a query's or a case's id.")
    config: str | None = Field(None, min_length=1, description=_CONFIG)
    last: Last = Field(20, description="How many commits to go back.")


class SuiteArguments(Reported, _FromGit):
    config: str | None = Field(
        None,
        min_length=1,
        description="A suite file; by default evalsmith.yaml or, without one, the bundled example.",
    )
    max_drop: Gates = Field(
        {},
        description='How far a metric may fall below the baseline\'s: {"ndcg@10": 0.01}.',
    )
    only: list[str] = Field([], description="Run just these sections.")
    judge: bool = Field(False, description="Use the server's judge, if the suite enables one too.")
