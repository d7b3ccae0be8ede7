"""The `compare` section: which configs there are, and what they are compared on."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from evalsmith import limits
from evalsmith.answers.options import AnswerOptions
from evalsmith.base import Id, parse
from evalsmith.base.json_values import as_text
from evalsmith.base.section import Section
from evalsmith.cases.options import AgentOptions, CaseOptions, PromptOptions, is_check_rate
from evalsmith.compare.results import PASS_RATE, Compared, ComparisonResult
from evalsmith.files.sources import DataFile, FileReference, FileReferences, Folder
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.retrieval.options import OwnChunks, OwnRun, ScoringOptions
from evalsmith.store.options import RecordOptions
from evalsmith.suite.protocol import QuerySection, Record, Run, check_record
from evalsmith.suite.recordings import Recording
from evalsmith.text import quote

if TYPE_CHECKING:
    from evalsmith.retrieval.loader import Loader
    from evalsmith.suite.file import Suite

RULES: dict[str, type[CaseOptions]] = {
    "prompts": PromptOptions,
    "agent": AgentOptions,
    "answers": AnswerOptions,
}
# What a comparison takes from `retrieval`, unless it has its own.
_INHERITED = (
    *("qrels", "queries", "metrics", "min_grade", "empty_queries", "chunks"),
    *("order_by", "drop_self_hits", "judged_only"),
)
_LONGEST_NAMED_VALUE = 40


class CompareOptions(ScoringOptions):
    of: Compared = Field("retrieval", description="What the configs are compared on.")
    metric: str | None = Field(
        None,
        description="Ranks the configs: ndcg@10, or evidence_recall@4000c for evidence. For cases, "
        "pass_rate or check.NAME.",
    )

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, metric: str | None, info: ValidationInfo) -> str | None:
        if metric is None or info.data.get("of", "retrieval") == "retrieval":
            return metric and str(parse_metric(metric))
        if metric.lower() != PASS_RATE and not is_check_rate(metric.lower()):
            raise ValueError(f"{quote(metric)} is no rate of cases. Use pass_rate or check.NAME.")
        return metric.lower()

    @model_validator(mode="after")
    def _no_unused_option(self) -> Self:
        unused = {"cases"} if self.has_queries else {*_INHERITED, "k"}
        for name, field in type(self).model_fields.items():
            if name in unused and getattr(self, name) != field.default:
                raise ValueError(f"`{field.alias}` does not apply to {self.of}. Check `of`.")
        return self

    @property
    def has_queries(self) -> bool:
        return self.of in ("retrieval", "answers")


class Config(OwnChunks):
    """One contender in a comparison. `run` is its data or its file."""

    name: Id = Field(description="What reports call this config; unique.")
    run: Any


def compare(
    files: "Folder | Loader",
    labels: Any,
    queries: object,
    configs: Sequence[Config],
    options: CompareOptions,
    rules: Any,
) -> ComparisonResult:
    """`labels` are the qrels or the cases, and `rules` the options of a set of those cases."""
    from evalsmith.compare.ranking import check_names

    check_names([config.name for config in configs])
    runs = {config.name: OwnRun(config.run, config.chunks_or(options.chunks)) for config in configs}
    if isinstance(files, Folder):
        return _compare_files(files, labels, runs, options, rules)
    if options.of == "retrieval":
        from evalsmith.retrieval.comparison import compare_runs

        return compare_runs(files, labels, runs, queries, options, options.metric)
    from evalsmith.answers.grading import RunAnswers, question_cases
    from evalsmith.answers.results import AnswersResult
    from evalsmith.cases.comparison import compare_cases

    cases = question_cases(files, labels, queries, rules)
    trials = {name: RunAnswers(files, labels, run, options) for name, run in runs.items()}
    return compare_cases(AnswersResult, "answers", cases, trials, options.metric, options.bootstrap)


def _compare_files(
    folder: Folder, labels: object, runs: dict[str, OwnRun], options: CompareOptions, rules: Any
) -> ComparisonResult:
    from evalsmith.cases.agents import AgentCasesResult
    from evalsmith.cases.case import AgentCase, GoldenCase
    from evalsmith.cases.comparison import compare_cases
    from evalsmith.cases.grading import CaseSet
    from evalsmith.cases.prompts import RegressionResult
    from evalsmith.cases.reading import OutputFile, TraceFile

    is_agent = options.of == "agent"
    view = AgentCasesResult if is_agent else RegressionResult
    shape, reader = (AgentCase, TraceFile) if is_agent else (GoldenCase, OutputFile)
    cases = CaseSet.from_file(folder.source(labels, "cases"), shape, rules)
    trials = {n: reader(folder.source(run.given, f"config {quote(n)}")) for n, run in runs.items()}
    return compare_cases(view, options.of, cases, trials, options.metric, options.bootstrap)


class ConfigEntry(Config):
    run: FileReference = Field(description="This config's rankings, outputs or traces.")
    record: Record = Field(
        None, description="How `run` is recorded. Without a target, it adds to the section's."
    )

    def complete_record(self, shared: RecordOptions | None, key: str) -> None:
        if shared and (own := self.record) and not own.has_target:
            merged = shared.model_dump(exclude_unset=True) | own.model_dump(exclude_unset=True)
            if isinstance(shared.args, dict) and isinstance(own.args, dict):
                merged["args"] = shared.args | own.args
            self.record = RecordOptions.model_validate(merged)
        check_record(self.record, key, self.run)


class CompareSection(CompareOptions, QuerySection):
    informs = True

    qrels: FileReferences | None = Field(None, description="Defaults to retrieval.qrels.")
    queries: FileReference | None = Field(None, description="Defaults to retrieval.queries.")
    cases: FileReference | None = Field(None, description="Defaults to those of the section `of`.")
    configs: list[ConfigEntry] = Field([], description="Named runs.")
    matrix: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(
        {}, description="Values for the target's `args`. Each combination is a config."
    )

    # The section whose cases and rules it takes.
    _source: Any = PrivateAttr(None)

    def complete(self, suite: "Suite") -> None:
        recorded: Any = suite.retrieval if self.has_queries else getattr(suite, self.of)
        if self.has_queries:
            for name in set(_INHERITED if recorded else ()) - self.model_fields_set:
                setattr(self, name, getattr(recorded, name))
        self._source = self._section_of_cases(suite)
        if not (self.qrels if self.has_queries else self.label_files()):
            key, owner = ("qrels", "retrieval") if self.has_queries else ("cases", self.of)
            raise ValueError(f"`compare` needs `{key}`, or a `{owner}` section to take them from.")
        if self.matrix and not (recorded and recorded.record):
            raise ValueError(f"`compare.matrix` needs the `record` of the {self.of} section.")
        self.configs = [*self.configs, *(self._combinations(recorded) if self.matrix else ())]
        if len(self.configs) < 2:
            raise ValueError(
                "`compare` needs two or more `configs`, or a `matrix` that makes them."
            )
        key = "run" if self.has_queries else "configs"
        for config in self.configs:
            config.complete_record(recorded and recorded.record, key)

    def _section_of_cases(self, suite: "Suite") -> Any:
        from evalsmith.suite.file import SECTIONS

        if self.of == "retrieval":
            return None
        section = getattr(suite, self.of) or SECTIONS[self.of].model_construct()
        key = "golden" if self.of == "prompts" else "cases"
        cases = self.cases or getattr(section, key, None)
        return section.without_limits().model_copy(update={} if self.has_queries else {key: cases})

    def _combinations(self, recorded: Any) -> Iterator[ConfigEntry]:
        from evalsmith.store.writing import safe_name

        if (number := math.prod(map(len, self.matrix.values()))) > limits.CONFIGS:
            raise ValueError(f"`matrix` makes {number:,} configs; {limits.CONFIGS} is the most.")
        if isinstance(recorded.record.args, list):
            raise ValueError("`matrix` passes its values by name, so `args` cannot be a list.")
        folder = PurePosixPath(recorded.output().path).parent / "compare"
        for picks in product(*map(enumerate, self.matrix.values())):
            chosen = dict(zip(self.matrix, picks, strict=True))
            name = ",".join(f"{key}={_short(*pick)}" for key, pick in chosen.items())
            run = recorded.output().model_copy(update={"path": str(folder / safe_name(name))})
            args = {key: value for key, (_, value) in chosen.items()}
            yield parse(ConfigEntry, {"name": name, "run": run, "record": {"args": args}}, "matrix")

    def label_files(self) -> list[DataFile]:
        files = super().label_files() if self.has_queries else self._source.label_files()
        return list(filter(None, files))

    def recordings(self, name: str) -> Iterator[Recording]:
        kind, section = ("retrieval", self) if self.has_queries else (self.of, self._source)
        for config in self.configs:
            if config.record:
                yield Recording(config.name, kind, config.run, config.record, section)  # type: ignore[arg-type]

    def evaluate(self, run: Run) -> dict[str, Section]:
        files = run.project.loader if self.has_queries else run.project.folder
        labels = self.qrels if self.has_queries else self.label_files()[0]
        result = compare(files, labels, self.queries, self.configs, self, self._source)
        args = {config.name: config.record and config.record.args for config in self.configs}
        for config in result.configs:
            config.args = args[config.name] or None
        if self.of == "retrieval" and all(config.record for config in self.configs):
            self._add_seconds(result, run.project.folder)
        return {"comparison": result}

    def _add_seconds(self, result: ComparisonResult, folder: Folder) -> None:
        from evalsmith.compare.ranking import add_usage
        from evalsmith.retrieval.labels.side_files import read_seconds

        taken = {config.name: read_seconds(folder.file(config.run)) for config in self.configs}
        add_usage(result, {name: {"seconds": [*each.values()]} for name, each in taken.items()})


def _short(position: int, value: object) -> str:
    """A value such as a whole prompt goes by its position in its list."""
    text = as_text(value)
    is_short = len(text) <= _LONGEST_NAMED_VALUE and text.isprintable()
    return text if is_short else f"#{position + 1}"
