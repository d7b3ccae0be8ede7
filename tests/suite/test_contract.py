"""A new section, added to a copy of the source as docs/architecture.md says."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import PROJECT, write

PARTS = {
    "coverage": "(self): return Coverage(compared=len(self.words), total=9, unit='words')",
    "measure": "(self, name): return Measurement(1 - len(self.long) / 10, self.coverage())",
    "failures": "(self, gated): return [LONG] if self.long and not gated else []",
    "rows": "(self): return [Row(w, 'too long', ['long'], {'id': w}) for w in self.long]",
}
MODULE = """
from evalsmith.base.section import Coverage, Finding, Measurement, Row, Section

LONG = Finding(title="a word is long", cause="long", label="Counted", explanation="Exactly.")

def run(run):
    words = run.suite.toy
    return None if words is None else Toy(words=words, long=[w for w in words if len(w) > 3])

class Toy(Section):
    words: list[str]
    long: list[str]
"""
# Each file's line, and what is added after it.
EDITS = {
    "suite/file.py": ("    name: Id = Field(", "    toy: list[str] | None = None"),
    "suite/results.py": ("    gates: list[Gate]", "    toy: toys.Toy | None = optional()"),
    "suite/sections.py": (
        "SECTIONS = {",
        "'toy': Kind(toys.Toy, toys.run, 'short_words'.__eq__, '`toy`'),",
    ),
    "report/outline/__init__.py": ("VIEWS = {", "'toy': View('Toy', 'toy', lambda *_: []),"),
}


def with_toy(folder, without=None):
    package = folder / "evalsmith"
    shutil.copytree(PROJECT / "src" / "evalsmith", package)
    parts = (f"    def {name}{body}\n" for name, body in PARTS.items() if name != without)
    write(package / "toy.py", MODULE + "".join(parts))
    for name, (anchor, addition) in EDITS.items():
        if name != without:
            head, found, rest = (
                (package / name).read_text(encoding="utf-8").partition(f"\n{anchor}")
            )
            line, _, tail = rest.partition("\n")
            assert found
            write(
                package / name,
                f"from evalsmith import toy as toys\n{head}{found}{line}\n{addition}\n{tail}",
            )

    def run(words, *options):
        suite = write(folder / "suite.yaml", {"toy": words})
        code = "from evalsmith.cli import main; main()"
        environment = os.environ | {"PYTHONPATH": str(folder)}
        return subprocess.run(
            [sys.executable, "-c", code, "run", suite, *options],
            env=environment,
            capture_output=True,
            encoding="utf-8",
        )

    return run


def test_a_whole_section_has_a_verdict_gates_and_every_report(tmp_path):
    run = with_toy(tmp_path)
    assert run(["a", "be"]).returncode == 0
    assert run([]).returncode == 1
    assert run(["a", "longer"], "--fail-under", "short_words=0.9").returncode == 0
    reports = [f"--report={tmp_path}/r.{ending}" for ending in ("json", "md", "xml", "html", "csv")]
    failed = run(["a", "longer"], *reports)
    assert failed.stdout.splitlines()[-1] == "FAIL: a word is long, on 2 of 9 words"
    assert json.loads((tmp_path / "r.json").read_bytes())["verdicts"]["toy"]["passed"] is False
    assert (
        ElementTree.parse(tmp_path / "r.xml").find(".//testcase[failure]").get("name") == "longer"
    )


@pytest.mark.parametrize("missing", [*PARTS, *EDITS])
def test_a_section_with_a_part_missing_is_an_error(tmp_path, missing):
    done = with_toy(tmp_path, without=missing)(["a"])
    assert (done.returncode, done.stdout) == (2, "")
