"""Find a suite, run each of its sections, then decide."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evalsmith.base import parse
from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.files.sources import File, Folder
from evalsmith.settings import JudgeSettings
from evalsmith.suite.file import Suite
from evalsmith.suite.gates import Gates
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.sections import SECTIONS, Run
from evalsmith.suite.verdict import conclude, decide
from evalsmith.text import quote


def example_folder() -> Path:
    """The folder that holds the example's evalsmith.yaml.

    The build copies examples/ into the wheel; an editable install reads the checkout's own.
    """
    package = Path(__file__).parent.parent
    shipped = package / "_example"
    return shipped if shipped.is_dir() else package.parent.parent / "examples"


def read_suite(file: File) -> Suite:
    return load(replace(file, format="yaml")).parse(Suite)


def run(
    suite: Suite,
    folder: Folder,
    gates: Mapping[str, float] | None = None,
    max_drop: Mapping[str, float] | None = None,
    judge_settings: JudgeSettings | None = None,
) -> SuiteResult:
    """`gates` and `max_drop` override the suite's own. Without settings, no judge is asked."""
    minimums = (suite.gates or {}) | (parse(Gates, gates, "gates") if gates else {})
    drops = (suite.max_drop or {}) | (parse(Gates, max_drop, "maxDrop") if max_drop else {})
    shared = Run(suite, folder, minimums, drops, judge_settings)
    # The quick sections are last in the table. They run first, so that a bad pattern or schema
    # is found before a long read.
    ran = {key: kind.run(shared) for key, kind in reversed(SECTIONS.items())}
    sections = {key: conclude(section) for key in SECTIONS if (section := ran[key]) is not None}
    result = decide(suite.name, minimums, sections)
    for name in drops.keys() - {gate.score_name for gate in result.gates if gate.kind}:
        raise InputError(
            f"maxDrop: {quote(name)} needs a section with that score and a `baseline`."
        )
    return result
