"""A team's month on each starter: honest changes pass, and no honest change hides a regression.

Each change is tried alone, all at once, and in a seeded sample of the pairs.
EVALSMITH_WHOLE_MONTH=1 tries every pair, with recordings both as folders and as JSON Lines.
"""

import os
import random
import shutil
from functools import cache
from itertools import combinations, cycle, product

import pytest
from recorder.projects import ENVIRONMENT, command, commit, git, start_branch
from suite.month_changes import HONEST, REGRESSIONS, Starter

import evalsmith
from evalsmith.files.sources import Folder
from evalsmith.recorder.session import Choices, record_suite
from evalsmith.suite.file import Suite

pytestmark = pytest.mark.posix

LAYOUTS = ("folder", "jsonl")
OUTPUTS = {"rag": "run", "agent": "traces", "prompts": "candidate"}
SAMPLED_PAIRS = 12
# A rename or a new label once made main look worse than it was, and so hid these.
KNOWN_TO_HIDE = [
    ("agent", "refund too late", "rename a tool"),
    ("agent", "refund too late", "reword an answer"),
    ("agent", "refund too late", "reword a question"),
    ("prompts", "miss what is urgent", "rename a field"),
    ("rag", "lose a paragraph", "edit a document and its label"),
]


def title(names):
    return " + ".join(names) if len(names) < 3 else f"{names[0]} + every honest change"


def branches():
    """Each starter, with the names of the changes that one branch makes."""
    is_whole = bool(os.environ.get("EVALSMITH_WHOLE_MONTH"))
    found = [] if is_whole else [(kind, names) for kind, *names in KNOWN_TO_HIDE]
    for kind, honest in HONEST.items():
        found += [(kind, [name]) for name in (*honest, *REGRESSIONS[kind])]
        found += [(kind, [*one, *honest]) for one in ([], *zip(REGRESSIONS[kind]))]
        for pairs in ([*combinations(honest, 2)], [*product(REGRESSIONS[kind], honest)]):
            chosen = pairs if is_whole else random.Random(kind).sample(pairs, SAMPLED_PAIRS)
            found += [(kind, pair) for pair in chosen]
    every = product(LAYOUTS, found) if is_whole else zip(cycle(LAYOUTS), found)
    return [
        pytest.param(kind, layout, names, id=f"{kind}, {layout}: {title(names)}")
        for layout, (kind, names) in every
    ]


def record(starter):
    file = Folder(starter.folder).file("evalsmith.yaml")
    list(record_suite(Suite.read(file), file.folder(), Choices(keep_going=True), print))


def settle_in(starter, layout):
    """What a team sets once. For retrieval, a drop limit takes over from the strict minimum."""

    def configure(suite, section):
        name = section[OUTPUTS[starter.kind]].removesuffix(".jsonl")
        section[OUTPUTS[starter.kind]] = f"{name}.jsonl" if layout == "jsonl" else name
        section["record"]["concurrency"] = 1
        if starter.kind == "rag":
            suite |= {"gates": {"evidence_recall@3": 0.5}, "maxDrop": {"evidence_recall@3": 0.01}}

    starter.suite(configure)


@pytest.fixture(scope="module")
def main_of(tmp_path_factory):
    @cache
    def made(kind, layout):
        starter = Starter(tmp_path_factory.mktemp(kind), kind)
        git(starter.folder, "init", "-qb", "main", "--template=")
        assert command(starter.folder, "init", "--kind", kind).returncode == 0
        settle_in(starter, layout)
        record(starter)
        start_branch(starter.folder)
        return starter.folder

    with pytest.MonkeyPatch.context() as patch:
        for name, value in (ENVIRONMENT | {"PYTHONDONTWRITEBYTECODE": "1"}).items():
            patch.setenv(name, value)
        yield made


@pytest.mark.parametrize(("kind", "layout", "names"), branches())
def test_a_branch_fails_exactly_if_it_has_a_regression(main_of, tmp_path, kind, layout, names):
    top = shutil.copytree(main_of(kind, layout), tmp_path / "clone")
    starter = Starter(top, kind)
    for name in names:
        (HONEST[kind] | REGRESSIONS[kind])[name](starter)
    git(top, "add", "-A")
    record(starter)
    commit(top)

    run = evalsmith.run_suite(starter.folder / "evalsmith.yaml", against="main", format="table")

    assert run.passed == REGRESSIONS[kind].keys().isdisjoint(names), run.report
    # A run that fails only because nothing could be compared has not found the regression.
    assert run.passed or any(f.label != "Not checked" for f in run.suite.findings), run.report
