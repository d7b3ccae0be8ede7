"""Run a suite, apply gates to results, explain one query or case, and read the history."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import SerializeAsAny
from pydantic.json_schema import SkipJsonSchema

from evalsmith.answers.results import AnswersResult
from evalsmith.api import Data, PathLike, folder_of, plain
from evalsmith.base import Id, Result, ResultWarning, hidden, parse
from evalsmith.base.inputs import one_or_more
from evalsmith.base.results import Verdict
from evalsmith.base.section import Finding
from evalsmith.cases.agents import AgentCasesResult
from evalsmith.cases.prompts import RegressionResult
from evalsmith.cases.single_trace import ToolCallResult
from evalsmith.compare.results import ComparisonResult
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.report import render
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.settings import DEFAULT_SUITE, JudgeSettings
from evalsmith.suite.file import Gates, Suite
from evalsmith.suite.history import History, Last, read_history
from evalsmith.suite.recordings import Project
from evalsmith.suite.results import RESULTS, SuiteResult
from evalsmith.suite.runner import example_folder, run
from evalsmith.suite.saved import read_section, require_consistent, require_scores
from evalsmith.suite.verdict import decide
from evalsmith.text import camel_case

Format = Literal["markdown", "json", "junit", "html", "table", "csv"]

EXAMPLE_NOTICE = (
    f"There is no {DEFAULT_SUITE} here, so this is the bundled example. It says nothing about "
    "your project. To start, run `evalsmith init --kind rag` (or `agent`, or `prompts`) there."
)


class Report(Verdict):
    format: Format
    passed: bool
    content: str
    result: SkipJsonSchema[SuiteResult | None] = hidden()

    def why_not_passed(self) -> list[Finding] | list[str]:
        if self.result is not None:
            return self.result.findings
        return [] if self.passed else [self.content]


class SuiteRun(Verdict):
    passed: bool
    format: Format
    report: str
    suite: SuiteResult

    def why_not_passed(self) -> list[Finding]:
        return self.suite.findings


class Explanation(Result):
    """`details` go by the key of each section that has this id."""

    id: str
    details: dict[str, SerializeAsAny[Result]]
    report: str


def generate_report(
    retrieval: RetrievalResult | Data = None,
    comparison: ComparisonResult | Data = None,
    tool_calls: ToolCallResult | Data = None,
    regression: RegressionResult | Data = None,
    name: str = "evalsmith",
    gates: Mapping[str, float] | None = None,
    format: Format = "markdown",
    *,
    agent_cases: AgentCasesResult | Data = None,
    answers: AnswersResult | Data = None,
) -> Report:
    """Apply `gates` to results, given as objects, as their JSON or as paths to it, and render."""
    result = apply_gates({camel_case(key): value for key, value in locals().items()}, name, gates)
    content = render(result, parse(Format, format, "format"))
    return Report.model_construct(
        format=format, passed=result.passed, content=content, result=result
    )


def apply_gates(
    results: Mapping[str, Data], name: str, gates: Mapping[str, float] | None
) -> SuiteResult:
    """`generate_report` without the rendering. `results` go by their keys in JSON."""
    sections = {
        key: value if isinstance(value, kind) else read_section(key, Folder().source(value, key))
        for key, kind in RESULTS.items()
        if (value := results.get(key)) is not None
    }
    if not sections and not gates:
        raise InputError(f"there is nothing to report. Give at least one of {', '.join(RESULTS)}.")
    require_consistent(sections)
    minimums = parse(Gates, plain(gates or {}), "gates")
    require_scores(sections, minimums)
    return decide(parse(Id, name, "name"), minimums, sections)


def run_suite(
    config: PathLike | None = None,
    gates: Mapping[str, float] | None = None,
    judge: bool = False,
    format: Format = "markdown",
    *,
    max_drop: Mapping[str, float] | None = None,
    against: str | None = None,
    only: str | Sequence[str] | None = None,
    judge_settings: JudgeSettings | None = None,
    root: PathLike | None = None,
) -> SuiteRun:
    """Run a suite file: by default evalsmith.yaml or, if there is none, the bundled example.

    The judge is asked only if both the suite and `judge` enable it. With `against`, baselines come
    from the merge base with that git revision. `only` names the sections to run.
    """
    format = parse(Format, format, "format")
    settings = (judge_settings or JudgeSettings.from_environment()) if judge else None
    result = check_suite(config, gates, max_drop, settings, root, against, only)
    report = render(result, format)
    return SuiteRun.model_construct(
        passed=result.passed, format=format, report=report, suite=result
    )


def check_suite(
    config: PathLike | None,
    gates: Mapping[str, float] | None,
    max_drop: Mapping[str, float] | None,
    judge_settings: JudgeSettings | None,
    root: PathLike | None,
    against: str | None = None,
    only: str | Sequence[str] | None = None,
) -> SuiteResult:
    """`run_suite` without the rendering."""
    file = folder_of(root).file(DEFAULT_SUITE if config is None else config)
    is_example = config is None and against is None and not os.path.lexists(file.path)
    if is_example:
        file = Folder(example_folder()).file(DEFAULT_SUITE)
    suite, folder = Suite.read(file), file.folder()
    names = parse(list[str], plain(one_or_more(only or [])), "only")
    result = run(suite, folder, plain(gates), plain(max_drop), judge_settings, against, names)
    if is_example:
        result.warnings.insert(0, ResultWarning(code="bundled_example", message=EXAMPLE_NOTICE))
    return result


def explain(
    id: str | int,
    config: PathLike | None = None,
    *,
    against: str | None = None,
    root: PathLike | None = None,
) -> Explanation:
    """Everything about one query or case of a suite: what was wanted, and what each side gave."""
    from evalsmith.report.terminal import render_details

    wanted, result = (
        parse(Id, id, "id"),
        check_suite(config or DEFAULT_SUITE, None, None, None, root, against),
    )
    details = result.details(wanted)
    return Explanation(id=wanted, details=details, report=render_details(wanted, details))


def history(
    id: str | int | None = None,
    config: PathLike | None = None,
    *,
    last: int = 20,
    root: PathLike | None = None,
) -> History:
    """The gated scores, or one case or query, at the `last` commits that changed the results."""
    file = folder_of(root).file(config or DEFAULT_SUITE)
    wanted = None if id is None else parse(Id, id, "id")
    return read_history(Project(Suite.read(file), file.folder()), parse(Last, last, "last"), wanted)
