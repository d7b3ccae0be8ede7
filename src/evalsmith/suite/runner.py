"""Find a suite, run each of its sections, then decide."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from evalsmith.base import ResultWarning, parse
from evalsmith.base.section import Section
from evalsmith.base.tags import split_tag
from evalsmith.errors import InputError, StaleError
from evalsmith.files.sources import Folder
from evalsmith.settings import JudgeSettings
from evalsmith.suite.file import Gates, Revision, Suite
from evalsmith.suite.gradebook import Gradebook
from evalsmith.suite.protocol import Run, SectionOptions, own_baseline_warnings
from evalsmith.suite.recordings import Project, Recording, require_fresh
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.verdict import conclude, decide
from evalsmith.text import quote, suggest

if TYPE_CHECKING:
    from evalsmith.store.history import Base
    from evalsmith.suite.against import Baselines

_A_BASELINE = "a `baseline` to fall from. To take it from git, run with `--against main`."


def example_folder() -> Path:
    """The folder that holds the example's evalsmith.yaml.

    The build copies examples/ into the wheel; an editable install reads the checkout's own.
    """
    package = Path(__file__).parent.parent
    shipped = package / "_example"
    return shipped if shipped.is_dir() else package.parent.parent / "examples"


def run(
    suite: Suite,
    folder: Folder,
    gates: Mapping[str, float] | None = None,
    max_drop: Mapping[str, float] | None = None,
    judge_settings: JudgeSettings | None = None,
    against: "str | Base | None" = None,
    only: Collection[str] = (),
) -> SuiteResult:
    """`gates`, `max_drop` and `against` override the suite's own. A judge needs settings."""
    project, sections = Project(suite, folder), _chosen(suite, only)
    minimums, drops = suite.gates or {}, suite.max_drop or {}
    if only:
        minimums, drops = (_on(sections.values(), each, project) for each in (minimums, drops))
    minimums = minimums | (parse(Gates, gates, "gates") if gates else {})
    drops = drops | (parse(Gates, max_drop, "maxDrop") if max_drop else {})
    for name in drops:
        if split_tag(name).metric in ("tool_calls", "macro_f1"):
            raise InputError(f"maxDrop: {quote(name)} has no drop limit. Give it a minimum.")
    needed = {name: each for name, each in sections.items() if not each.informs} or sections
    warnings = require_fresh(project, _recordings(suite, needed))
    limits = {name: _on([each], each.own(drops), project) for name, each in sections.items()}
    baselines = _baselines(project, suite.against if against is None else against, limits)
    results: dict[str, Section] = {}
    grades = Gradebook(project)
    # The quick sections come last in a suite. They run first, so that a bad pattern or schema
    # is found before a long read.
    for name, section in reversed(sections.items()):
        baseline = section.own_baseline()
        own = Run(project, section.own(minimums), limits[name], judge_settings, baseline)
        if baselines:
            section, own = baselines.prepare(name, section, own)
        _require_baseline(section, own)
        try:
            warnings += [] if name in needed else require_fresh(project, section.recordings(name))
            found = grades.evaluate(section, own)
        except StaleError as error:
            if name in needed:
                raise
            message = f"The comparison is stale, and is left out: {error}"
            warnings.append(ResultWarning(code="stale_comparison", message=message))
            continue
        *_, judged = found.values()
        judged.warnings += own_baseline_warnings(folder, own.baseline, section.output())
        if baselines:
            baselines.annotate(name, judged)
        results |= {key: conclude(result, section.accept) for key, result in found.items()}
    result = decide(suite.name, minimums, results, baselines.result if baselines else None)
    result.warnings += warnings
    if skipped := [name for name in suite.sections() if name not in sections]:
        result.caveats.insert(0, f"not run: {', '.join(skipped)}")
    result.graders = grades.agreements() or None
    lifted = result.against.unchecked_limits if result.against else ()
    for name in drops.keys() - {*lifted, *(gate.score_name for gate in result.gates if gate.kind)}:
        raise InputError(
            f"maxDrop: {quote(name)} needs a section with that score, and {_A_BASELINE}"
        )
    return result


def _chosen(suite: Suite, only: Collection[str]) -> dict[str, SectionOptions]:
    every = suite.sections()
    for name in only:
        if name not in every:
            raise InputError(
                f"only: the suite has no section {quote(name)}. {suggest(name, every)}"
            )
    return {name: section for name, section in every.items() if name in only or not only}


def _on(
    sections: Collection[SectionOptions], limits: Mapping[str, float], project: Project
) -> dict[str, float]:
    """The gates or drop limits, less those on scores that only other sections have.

    One on a score that no section has stays, and so fails.
    """
    others = [each for each in project.suite.sections().values() if each not in sections]
    return {
        name: limit
        for name, limit in limits.items()
        if not others
        or any(section.has_score(name, project) for section in sections)
        or not any(other.has_score(name, project) for other in others)
    }


def _recordings(suite: Suite, sections: Mapping[str, SectionOptions]) -> Iterator[Recording]:
    """Their own, and any other section's that one of them judges."""
    judged = [section.output() for section in sections.values()]
    for name, section in suite.sections().items():
        for recording in section.recordings(name):
            if name in sections or any(recording.reference is output for output in judged):
                yield recording


def collect_grades(grades: Gradebook, against: str | None) -> list[str]:
    """Run the suite only to learn which grades it needs. Gives why any section could not run."""
    project, problems = grades.project, []
    baselines = _baselines(project, against, {name: {} for name in project.suite.sections()})
    for name, section in project.suite.sections().items():
        own = Run(project, {}, {}, None, section.own_baseline())
        if baselines:
            section, own = baselines.prepare(name, section, own)
        # After `record --only`, another section may be stale, or not recorded at all.
        try:
            require_fresh(project, section.recordings(name) if section.informs else ())
            grades.collect(section.without_limits(), own)
        except InputError as error:
            problems.append(f"`{name}` was not wholly graded, since {error}")
    grades.test_graders()
    return problems


def _require_baseline(section: SectionOptions, run: Run) -> None:
    limits = [*section.drop_limits(), *run.drops]
    if run.baseline is None and section.output() and limits:
        raise InputError(f"maxDrop: {quote(limits[0])} needs {_A_BASELINE}")


def _baselines(
    project: Project, against: "str | Base | None", drops: Mapping[str, dict[str, float]]
) -> "Baselines | None":
    if against is None:
        return None
    from evalsmith.store.history import Base, find_base, repository_of
    from evalsmith.suite.against import Baselines

    if not isinstance(against, Base):
        revision = parse(Revision, against, "against")
        against = find_base(repository_of(project.folder, revision), revision)
    return Baselines(project, against, drops)
