"""Find a suite, run each of its sections, then decide."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from evalsmith.base import parse
from evalsmith.base.section import Section
from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.settings import JudgeSettings
from evalsmith.suite.file import Gates, Revision, Suite
from evalsmith.suite.protocol import Run
from evalsmith.suite.recordings import Project, require_fresh
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.verdict import conclude, decide
from evalsmith.text import quote

if TYPE_CHECKING:
    from evalsmith.store.history import Base
    from evalsmith.suite.against import Baselines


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
) -> SuiteResult:
    """`gates`, `max_drop` and `against` override the suite's own. A judge needs settings."""
    minimums = (suite.gates or {}) | (parse(Gates, gates, "gates") if gates else {})
    drops = (suite.max_drop or {}) | (parse(Gates, max_drop, "maxDrop") if max_drop else {})
    project = Project(suite, folder)
    warnings = require_fresh(project)
    baselines = _baselines(project, suite.against if against is None else against, drops)
    results: dict[str, Section] = {}
    # The quick sections come last in a suite. They run first, so that a bad pattern or schema
    # is found before a long read.
    for name, section in reversed(suite.sections().items()):
        own = Run(
            project,
            section.own(minimums),
            section.own(drops),
            judge_settings,
            section.own_baseline(),
        )
        results |= baselines.evaluate(name, section, own) if baselines else section.evaluate(own)
    for each in results.values():
        conclude(each)
    result = decide(suite.name, minimums, results, baselines.result if baselines else None)
    result.warnings += warnings
    lifted = result.against.unchecked_limits if result.against else ()
    for name in drops.keys() - {*lifted, *(gate.score_name for gate in result.gates if gate.kind)}:
        raise InputError(
            f"maxDrop: {quote(name)} needs a section with that score and a `baseline`, "
            "or `against`."
        )
    return result


def _baselines(
    project: Project, against: "str | Base | None", drops: Mapping[str, float]
) -> "Baselines | None":
    if against is None:
        return None
    from evalsmith.store.history import Base, find_base, repository_of
    from evalsmith.suite.against import Baselines

    if not isinstance(against, Base):
        revision = parse(Revision, against, "against")
        against = find_base(repository_of(project.folder, revision), revision)
    return Baselines(project, against, drops)
