"""A new section, added to a copy of the source as CONTRIBUTING.md says."""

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
import json

from evalsmith.base.section import Coverage, Finding, Measurement, Row, Section
from evalsmith.files.sources import FileReference
from evalsmith.suite.protocol import RecordedSection, Scores

LONG = Finding(title="a word is long", cause="long", label="Counted", explanation="Exactly.")

def words_in(file):
    return [json.loads(line)["answer"] for line in file.open()[0]]

class Options(RecordedSection):
    scores = (Scores("toy", "short_words".__eq__, "`toy`"),)
    kind, output_key = "prompts", "words"
    cases: FileReference
    words: FileReference

    def label_files(self):
        return [self.cases]

    def evaluate(self, run):
        words = words_in(run.project.folder.file(self.words))
        excused = words_in(run.baseline) if run.baseline else []
        return {"toy": Toy(words=words, long=[w for w in words if w[3:] and w not in excused])}

class Toy(Section):
    words: list[str]
    long: list[str]
"""
# Each file's line, and what is added after it.
EDITS = {
    "suite/file.py": ("    name: Id = Field(", "    toy: toys.Options | None = None"),
    "suite/results.py": ("    gates: ", "    toy: toys.Toy | None = optional()"),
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

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", "from evalsmith.cli import main; main()", *arguments],
            cwd=folder / "project",
            env=os.environ | {"PYTHONPATH": str(folder)},
            capture_output=True,
            encoding="utf-8",
        )

    return run


def project(folder, words, **more):
    folder /= "project"
    folder.mkdir(exist_ok=True)
    cases = [{"id": word, "input": word} for word in words]
    write(folder / "cases.json", cases)
    if not more:
        write(folder / "words.jsonl", "".join(json.dumps({"answer": w}) + "\n" for w in words))
    write(
        folder / "evalsmith.yaml", {"toy": {"cases": "cases.json", "words": "words.jsonl"} | more}
    )
    return folder


def test_a_whole_section_has_a_verdict_gates_and_every_report(tmp_path):
    run = with_toy(tmp_path)
    for words, code in ((["a", "be"], 0), ([], 1)):
        project(tmp_path, words)
        assert run("run").returncode == code
    project(tmp_path, ["a", "longer"])
    assert run("run", "--fail-under", "short_words=0.9").returncode == 0
    reports = [f"--report={tmp_path}/r.{ending}" for ending in ("json", "md", "xml", "html", "csv")]
    failed = run("run", *reports)
    assert failed.stdout.splitlines()[-1] == "FAIL: a word is long; 2 of 9 words compared"
    assert json.loads((tmp_path / "r.json").read_bytes())["verdicts"]["toy"]["passed"] is False
    assert (
        ElementTree.parse(tmp_path / "r.xml").find(".//testcase[failure]").get("name") == "longer"
    )


def test_it_is_recorded_and_judged_against_main(tmp_path):
    run = with_toy(tmp_path)
    record = {"python": "app:say", "sources": ["app.py"]}
    folder = project(tmp_path, ["a", "longer"], record=record)
    write(folder / "app.py", "def say(word): return word")
    assert run("record").returncode == 0
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (["init", "-qb", "main"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    assert (run("run").returncode, run("run", "--against", "main").returncode) == (1, 0)
    write(folder / "app.py", "def say(word): return word * 4")
    assert "stale" in run("run", "--against", "main").stderr
    assert (run("record").returncode, run("run", "--against", "main").returncode) == (0, 1)


@pytest.mark.parametrize("missing", [*PARTS, *EDITS])
def test_a_section_with_a_part_missing_is_an_error(tmp_path, missing):
    run = with_toy(tmp_path, without=missing)
    project(tmp_path, ["a"])
    done = run("run")
    assert (done.returncode, done.stdout) == (2, "")
