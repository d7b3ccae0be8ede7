"""Find a suite, run each of its sections, then decide."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic.alias_generators import to_camel

from evalsmith.base import parse
from evalsmith.errors import InputError
from evalsmith.files.sources import File, Folder
from evalsmith.settings import JudgeSettings
from evalsmith.suite.file import Revision, Suite
from evalsmith.suite.gates import Gates
from evalsmith.suite.recordings import Project, require_fresh
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.sections import SECTIONS, Run
from evalsmith.suite.verdict import conclude, decide
from evalsmith.text import quote

if TYPE_CHECKING:
    from evalsmith.store.history import Base
    from evalsmith.suite.against import Baselines

# The keys in the result of those sections whose key in the suite is another.
_RESULT_KEYS = {
    "compare": {"comparison"},
    "agent": {"toolCalls", "agentCases"},
    "prompts": {"regression"},
}


def example_folder() -> Path:
    """The folder that holds the example's evalsmith.yaml.

    The build copies examples/ into the wheel; an editable install reads the checkout's own.
    """
    package = Path(__file__).parent.parent
    shipped = package / "_example"
    return shipped if shipped.is_dir() else package.parent.parent / "examples"


def read_suite(file: File) -> Suite:
    return Suite.read(file)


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
    if baselines:
        suite, folder, drops = baselines.suite, baselines.folder, baselines.drops
    shared = Run(suite, folder, minimums, drops, judge_settings)
    # The quick sections are last in the table. They run first, so that a bad pattern or schema
    # is found before a long read.
    ran = {key: kind.run(shared) for key, kind in reversed(SECTIONS.items())}
    _require_every_section(suite, {key for key, section in ran.items() if section is not None})
    sections = {key: section for key in SECTIONS if (section := ran[key]) is not None}
    for key, section in sections.items():
        if baselines:
            baselines.add_warnings(key, section)
        conclude(section)
    result = decide(suite.name, minimums, sections, baselines.result if baselines else None)
    result.warnings += warnings
    for name in drops.keys() - {gate.score_name for gate in result.gates if gate.kind}:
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


def _require_every_section(suite: Suite, ran: set[str]) -> None:
    """A section that was only half added to the code must never be passed over."""
    for name in suite.section_names():
        if ran.isdisjoint(_RESULT_KEYS.get(name, {to_camel(name)})):
            raise TypeError(f"no row of SECTIONS runs the suite's `{name}`.")
