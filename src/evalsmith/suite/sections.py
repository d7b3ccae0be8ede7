"""The sections of a suite. Each loads its scoring only when it runs."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from evalsmith.answers.options import AnswerOptions
from evalsmith.base.section import Section
from evalsmith.base.tags import has_tag, split_tag
from evalsmith.cases.case import AgentCase, Case, GoldenCase
from evalsmith.cases.grading import CaseSet
from evalsmith.cases.options import (
    AgentOptions,
    AgentRules,
    CaseOptions,
    PromptOptions,
    is_agent_rate,
    is_check_rate,
)
from evalsmith.checks.label import Label
from evalsmith.errors import InputError
from evalsmith.files.sources import DataFile, FileReference
from evalsmith.retrieval import options as retrieval
from evalsmith.retrieval.metric_names import is_metric
from evalsmith.suite.protocol import (
    Main,
    QuerySection,
    RecordedSection,
    Run,
    Scores,
    SectionOptions,
)
from evalsmith.suite.recordings import Project

if TYPE_CHECKING:
    from evalsmith.answers.grading import RunAnswers
    from evalsmith.suite.file import Suite

_NAMED_CHECK = "a check with that `name`"


class RetrievalSection(RecordedSection, retrieval.RetrievalSection, QuerySection):
    scores = (Scores("retrieval", is_metric, "a `retrieval` result with this metric"),)
    kind, output_key = "retrieval", "run"

    def evaluate(self, run: Run) -> dict[str, Section]:
        from evalsmith.retrieval.change import MainsLabels
        from evalsmith.retrieval.evaluation import evaluate

        options, compare = run.with_limits(self), run.project.suite.compare
        ranked = self.run
        if run.main:
            ranked = ranked.model_copy(update={"order_by": ranked.order_by or self.order_by})
            options.order_by = None
        baseline = self._mains_run(run.main) if run.main else run.baseline
        files = self.qrels, ranked, baseline, self.queries
        bootstrap = compare.bootstrap if compare else None
        earlier = None
        if run.main and not run.main.same_labels:
            main = run.main.section
            earlier = MainsLabels(run.main.project.loader, main.qrels, main.queries)
        result = evaluate(
            run.project.loader,
            *files,
            options,
            bootstrap,
            run.minimums,
            corpus=self.corpus,
            mains_labels=earlier,
        )
        return {"retrieval": result}

    def _mains_run(self, main: Main) -> retrieval.OwnRun:
        """Each run is ranked and chunked as its own suite says. Cut-offs count as today's do."""
        counted: Any = self.chunks.count if self.chunks else "documents"
        chunks = main.section.chunks
        if chunks or counted == "chunks":
            chunks = (chunks or retrieval.Chunks(count=counted)).model_copy(
                update={"count": counted}
            )
        file = replace(main.output, order_by=main.output.order_by or main.section.order_by)
        return retrieval.OwnRun(file, chunks, main.project.folder)


class CaseSection(SectionOptions, CaseOptions):
    """A section whose one file of labels holds cases of some `shape`."""

    shape: ClassVar[type[Case]]

    def case_set(self, project: Project) -> CaseSet:
        return CaseSet.from_file(project.folder.file(self.label_files()[0]), self.shape, self)

    def rules(self) -> list[object]:
        names = [*AgentRules.model_fields, "min_pass_rate", "abstains"]
        return [getattr(self, name, None) for name in names]

    def mains_cases(self, main: Main | None) -> CaseSet | None:
        """None unless they, or the rules of their set, may differ from today's."""
        if main is None or (main.same_labels and main.section.rules() == self.rules()):
            return None
        with suppress(InputError):
            cases: CaseSet = main.section.case_set(main.project)
            return cases
        return None

    def has_score(self, name: str, project: Project) -> bool:
        """Every set of cases may have the scores of checks, so its cases must say."""
        metric, tag = split_tag(name)
        if not (is_check_rate(metric) or metric == "macro_f1"):
            return super().has_score(name, project)
        rubrics = self.case_set(project).rubrics().values() if self.label_files() else ()
        return any(
            isinstance(check, Label)
            if metric == "macro_f1"
            else metric == f"check.{check.name or ''}".lower()
            for rubric in rubrics
            if has_tag(rubric.case.tags, tag)
            for _, check in rubric.keyed_checks()
        )


class AgentSection(RecordedSection, CaseSection, AgentOptions):
    scores = (
        Scores("toolCalls", "tool_calls".__eq__, "`agent.trace` and `agent.expected`"),
        Scores("agentCases", is_agent_rate, "`agent.cases`, with that many trials of every case"),
        Scores("agentCases", is_check_rate, _NAMED_CHECK),
        Scores("agentCases", "macro_f1".__eq__, "a `label` check"),
    )
    kind, output_key, shape = "agent", "traces", AgentCase

    trace: FileReference | None = Field(None, description="One recorded run of the agent.")
    expected: FileReference | None = Field(None, description="The calls that run should make.")
    cases: FileReference | None = Field(None, description="A set of {id, expected} cases.")
    traces: FileReference | None = Field(
        None, description="JSON Lines of {id, trace}, or a folder of files named by id."
    )
    baseline: FileReference | None = Field(None, description="Main's traces for the same cases.")

    @model_validator(mode="after")
    def _whole_pairs(self) -> Self:
        paired = (self.trace or not self.expected) and bool(self.cases) == bool(self.traces)
        if not paired or not (self.trace or self.cases):
            raise ValueError("give `trace` with `expected`, or `cases` with `traces`.")
        if (self.baseline or self.max_drop) and not self.cases:
            raise ValueError("`baseline` and `maxDrop` need `cases` and `traces`.")
        return self

    def label_files(self) -> list[DataFile]:
        return [self.cases] if self.cases else []

    def evaluate(self, run: Run) -> dict[str, Section]:
        folder = run.project.folder
        results: dict[str, Section] = {}
        if self.trace:
            from evalsmith.cases.single_trace import check_trace

            expected = folder.optional(self.expected, "expected")
            results["toolCalls"] = check_trace(folder.file(self.trace), expected, self)
        if self.cases and self.traces:
            from evalsmith.cases.agents import check_cases

            cases, traces = folder.file(self.cases), folder.file(self.traces)
            baseline = folder.optional(run.baseline, "baseline")
            options, earlier = run.with_limits(self), self.mains_cases(run.main)
            results["agentCases"] = check_cases(cases, traces, baseline, options, earlier)
        return results


class PromptsSection(RecordedSection, CaseSection, PromptOptions):
    scores = (
        Scores("regression", "prompt_pass_rate".__eq__, "a `prompts` section"),
        Scores("regression", is_check_rate, _NAMED_CHECK),
        Scores("regression", "macro_f1".__eq__, "a `label` check"),
    )
    kind, output_key, shape = "prompts", "candidate", GoldenCase

    golden: FileReference = Field(description="The cases and their checks.")
    baseline: FileReference | None = Field(None, description="Outputs before the change.")
    candidate: FileReference = Field(description="Outputs after the change.")

    def label_files(self) -> list[DataFile]:
        return [self.golden]

    def evaluate(self, run: Run) -> dict[str, Section]:
        from evalsmith.cases.prompts import check_outputs

        folder, options = run.project.folder, run.with_limits(self)
        golden, candidate = folder.file(self.golden), folder.file(self.candidate)
        baseline = folder.optional(run.baseline, "baseline")
        earlier = self.mains_cases(run.main)
        result = check_outputs(golden, baseline, candidate, options, run.judge_settings, earlier)
        return {"regression": result}


class AnswersSection(CaseSection, AnswerOptions):
    """It judges the answers in the run of `retrieval`, on the questions of its labels."""

    scores = (
        Scores("answers", "answer_pass_rate".__eq__, "an `answers` section"),
        Scores("answers", is_check_rate, _NAMED_CHECK),
    )
    nouns = ("answer", "answers")

    _retrieval: RetrievalSection = PrivateAttr()

    def complete(self, suite: "Suite") -> None:
        if suite.retrieval is None:
            raise ValueError(
                "`answers` takes its questions and its run from `retrieval`. Add that."
            )
        self._retrieval = suite.retrieval

    def label_files(self) -> list[DataFile]:
        return self._retrieval.label_files()

    def output(self) -> DataFile:
        return self._retrieval.run

    def own_baseline(self) -> DataFile | None:
        return self._retrieval.baseline

    def entries(self, project: Project) -> dict[str, dict[str, Any]]:
        from evalsmith.answers.grading import written_questions

        written = written_questions(project.loader, self._retrieval.qrels, self._retrieval.queries)
        # Changes to the rest are listed under `retrieval`.
        return {case["id"]: {"checks": case.get("checks")} for case in written}

    def case_set(self, project: Project) -> CaseSet:
        from evalsmith.answers.grading import question_cases

        return question_cases(project.loader, self._retrieval.qrels, self._retrieval.queries, self)

    def evaluate(self, run: Run) -> dict[str, Section]:
        from evalsmith.answers.grading import check_answers

        now, before = self.answers_in(run.project, self.output()), None
        if run.main:
            before = run.main.section.answers_in(run.main.project, run.main.output)
        elif run.baseline:
            before = self.answers_in(run.project, run.baseline)
        cases = run.with_limits(self).case_set(run.project)
        return {"answers": check_answers(cases, now, before, self.mains_cases(run.main))}

    def answers_in(self, project: Project, file: object) -> "RunAnswers":
        from evalsmith.answers.grading import RunAnswers

        section = self._retrieval
        ranked = retrieval.baseline_run(file, section.chunks)
        return RunAnswers(project.loader, section.qrels, ranked, section)
