"""What the options of every section give: its files, its recordings, its scores and its run."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from evalsmith.base import ON_FIRST_USE, Input, ResultWarning
from evalsmith.base.section import Section
from evalsmith.base.tags import split_tag
from evalsmith.files.sources import DataFile, File, Folder, names_a_file
from evalsmith.settings import JudgeSettings
from evalsmith.store.options import RecordOptions
from evalsmith.suite.recordings import Kind, Project, Recording, case_inputs, query_texts

if TYPE_CHECKING:
    from evalsmith.suite.file import Suite

S = TypeVar("S", bound="SectionOptions")
Record = Annotated[RecordOptions, ON_FIRST_USE] | None

# The key of a query's labels among its `entries`. No case can have it as its metadata.
LABELS = "\0labels"


class Scores(NamedTuple):
    """The metrics that one `result` may have, and what a suite `needs` in order to get them."""

    result: str
    owns: Callable[[str], bool]
    needs: str


class Main(NamedTuple):
    """A section as the commit of `against` had it. `output` is what it judged there."""

    project: Project
    section: Any
    output: File
    same_labels: bool


class Run(NamedTuple):
    """What a section is run with. `minimums` and `drops` are the whole run's, on its scores."""

    project: Project
    minimums: Mapping[str, float]
    drops: Mapping[str, float]
    # Without settings, no judge is asked.
    judge_settings: JudgeSettings | None
    baseline: File | DataFile | None
    main: Main | None = None

    def with_limits(self, section: S) -> S:
        return section.model_copy(update={"max_drop": {**section.drop_limits(), **self.drops}})


class SectionOptions(Input):
    """One section of the suite file. The defaults suit a section that has a file of cases."""

    scores: ClassVar[tuple[Scores, ...]] = ()
    # Whether it only informs, so that a run can do without it.
    informs: ClassVar[bool] = False
    # What one of its entries is called, and several.
    nouns: ClassVar[tuple[str, str]] = ("case", "cases")

    accept: dict[str, Annotated[str, Field(pattern=r"\S")]] = Field(
        {}, description="Warnings that rest on a guess and should not block, each with a reason."
    )

    @abstractmethod
    def evaluate(self, run: Run) -> dict[str, Section]:
        """Its results, by their keys in JSON. The last is the one that judges `output`."""

    @abstractmethod
    def label_files(self) -> list[DataFile]:
        """The files that say what it checks: its cases, or its labels and queries."""

    def output(self) -> DataFile | None:
        """The file that it judges. `against` takes the baseline from the same place."""
        return None

    def recordings(self, name: str) -> Iterable[Recording]:
        return ()

    def complete(self, suite: "Suite") -> None:
        """Take what it shares with other sections. Raises ValueError."""

    def own(self, limits: Mapping[str, float]) -> dict[str, float]:
        """Those of a run's minimums or drop limits that may be on its scores."""
        return {
            name: limit
            for name, limit in limits.items()
            if any(scores.owns(split_tag(name).metric) for scores in self.scores)
        }

    def has_score(self, name: str, project: Project) -> bool:
        return bool(self.own({name: 0}))

    def rules(self) -> list[object]:
        """Those of its options that say what passes, as its labels do."""
        return []

    def drop_limits(self) -> dict[str, float]:
        return getattr(self, "max_drop", {})

    def without_limits(self) -> Self:
        """The section as it can run with no baseline."""
        return self.model_copy(update={"max_drop": {}})

    def own_baseline(self) -> DataFile | None:
        return getattr(self, "baseline", None)

    def questions(self, project: Project) -> dict[str, Any]:
        """What `record` asks, by id."""
        (cases,) = self.label_files()
        return case_inputs(
            project.cases(cases, getattr(self, "checks", ())), project.folder.file(cases).label
        )

    def entries(self, project: Project) -> dict[str, dict[str, Any]]:
        """Each case or query as it was written, by id."""
        return {
            case.id: {"input": case.input, **(case.model_extra or {})}
            for file in self.label_files()
            for case in project.cases(file, getattr(self, "checks", ())).values()
        }


class QuerySection(SectionOptions):
    """A section whose labels are `qrels`, with `queries` beside them."""

    nouns = ("query", "queries")
    if TYPE_CHECKING:
        qrels: Any
        queries: Any

    def label_files(self) -> list[DataFile]:
        return [*self.qrels, *filter(None, [self.queries])]

    def questions(self, project: Project) -> dict[str, Any]:
        labels = project.loader.labels(self.qrels)
        return query_texts(project.loader.queries(self.queries, labels))

    def entries(self, project: Project) -> dict[str, dict[str, Any]]:
        labels = project.loader.labels(self.qrels)
        queries = project.loader.queries(self.queries, labels)
        texts, tags = (queries.texts, queries.tags) if queries else ({}, {})
        described = filter(None, [queries, labels.described])
        excused = {query: why for each in described for query, why in each.known_failures.items()}
        return {
            query: {
                LABELS: relevant,
                "input": texts.get(query),
                "tags": tags.get(query),
                "knownFailure": excused.get(query),
            }
            for query, relevant in labels.relevant().items()
        }


class RecordedSection(SectionOptions):
    """A section whose output, the file under `output_key`, can be written by `record`."""

    kind: ClassVar[Kind]
    output_key: ClassVar[str]

    record: Record = Field(None, description="What `evalsmith record` calls for the results.")

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        check_record(self.record, self.output_key, self.output())
        return self

    def output(self) -> DataFile | None:
        file: DataFile | None = getattr(self, self.output_key)
        return file

    def recordings(self, name: str) -> Iterator[Recording]:
        if self.record and (output := self.output()):
            yield Recording(name, self.kind, output, self.record, self)


def check_record(record: RecordOptions | None, key: str, file: DataFile | None) -> None:
    if record is None:
        return
    if not record.has_target:
        raise ValueError("`record` needs a target: `python`, `command` or `http`.")
    if file is None:
        raise ValueError("`record` needs `cases` and `traces`.")
    if file.format in ("json", "yaml", "csv", "tsv"):
        raise ValueError(f"`record` writes a format of its own. Remove `format` from `{key}`.")
    if key == "run" and record.trials > 1:
        raise ValueError("a run has one ranking for each query. Remove `record.trials`.")


def own_baseline_warnings(folder: Folder, baseline: object, judged: object) -> list[ResultWarning]:
    """One file may still hold both sides, in different columns or under different chunks."""
    if not (names_a_file(baseline) and names_a_file(judged)) or getattr(baseline, "chunks", None):
        return []
    old, new = (folder.source(each, "baseline") for each in (baseline, judged))
    assert isinstance(old, File) and isinstance(new, File)
    if (old.columns, old.order_by) != (new.columns, new.order_by) or not old.path.samefile(
        new.path
    ):
        return []
    message = (
        f"The file {old.label} is its own baseline, so nothing could regress. Name main's file as "
        "the baseline, or use `--against`."
    )
    return [ResultWarning(code="own_baseline", message=message, blocking=True)]
