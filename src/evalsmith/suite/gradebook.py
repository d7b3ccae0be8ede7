"""Give graded checks their stored grades, and note which are missing."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from evalsmith.base import Result, ResultWarning
from evalsmith.base.section import Reread, Section
from evalsmith.checks.extraction import UncheckableError, UngradedBaselineError
from evalsmith.checks.graded import GRADES, Graded
from evalsmith.errors import StaleError
from evalsmith.store.grades import (
    GradeFile,
    Grader,
    Question,
    StoredGrade,
    folder_name,
    read_grades,
)
from evalsmith.suite.agreement import Agreement, Examples
from evalsmith.suite.protocol import Run, SectionOptions
from evalsmith.suite.recordings import Project
from evalsmith.text import count


class Gradebook:
    """One run's grades. It reads nothing until a graded check asks.

    With a `model`, the grades of any other judge are stale.
    """

    def __init__(self, project: Project, model: str | None = None) -> None:
        judge = project.suite.judge_options()
        self.project, self.model = project, (judge and judge.model) or model
        self.used: set[str] = set()
        # By key, each with the place where it was first needed.
        self.missing: dict[str, tuple[Question, str]] = {}
        self.unreadable: dict[str, tuple[Question, str]] = {}
        self._examples = Examples(project.folder)
        self._main: Project | None = None
        self._assumes_pass = False

    @cached_property
    def _grades(self) -> dict[str, StoredGrade]:
        main = _grade_files(self._main) if self._main else []
        return self._by_key([*main, *_grade_files(self.project)])

    def _by_key(self, files: list[GradeFile]) -> dict[str, StoredGrade]:
        """Where an answer was graded twice, a readable grade wins, and then the later file."""
        grades = [g for file in files if self._is_current(file.grader) for g in file.grades]
        return {grade.key: grade for grade in sorted(grades, key=lambda g: g.is_readable)}

    def unused_files(self) -> list[Path]:
        """Those of the project's files that now give no grade which this run has asked for."""
        files = _grade_files(self.project)
        grades = self._by_key(files)
        return [
            file.path
            for file in files
            if not any(g.key in self.used and grades.get(g.key) is g for g in file.grades)
        ]

    def _is_current(self, grader: Grader | None) -> bool:
        if grader is None or (grader.model and self.model and grader.model != self.model):
            return False
        tree = self.project.commit_tree or self.project.working_tree
        names = list(grader.sources)
        return all(map(tree.has, names)) and list(tree.hashes(names)) == [*grader.sources.values()]

    def grade(self, check: Graded, question: Question, where: str) -> StoredGrade:
        if check.examples:
            self._examples.note(check)
        self.used.add(key := question.key())
        if (grade := self._grades.get(key)) is None:
            self.missing.setdefault(key, (question, where))
            error = UngradedBaselineError if self._assumes_pass else UncheckableError
            raise error("it has no grade")
        if not grade.is_readable:
            self.unreadable.setdefault(key, (question, where))
        return grade

    def collect(self, section: SectionOptions, run: Run) -> dict[str, Section]:
        """Run a section, and leave the grades that it lacks in `missing`."""
        if run.main and self._main is None:
            self._main = run.main.project
            self.__dict__.pop("_grades", None)
        with self._in_use(assumes_pass=run.main is not None):
            return section.evaluate(run)

    def evaluate(self, section: SectionOptions, run: Run) -> dict[str, Section]:
        """Run a section. Only main's answers may lack grades, and there they count as passes.

        A branch with a new rubric then passes if its own answers do, and can hide no regression.
        """
        self.missing, self.unreadable = {}, {}
        results = self.collect(section, run)
        assumed = len(self.missing)
        if run.main and (self.missing or self._examples.waiting):
            # Only a run without main shows which of these are the branch's own.
            self.missing, self._examples.waiting = {}, {}
            self.collect(section.without_limits(), Run(run.project, {}, {}, None, None))
        agreements = self.test_graders()
        self._require_grades()
        *_, result = results.values()
        result.warnings += self._warnings(run, assumed)
        result.warnings += [warning for each in agreements if (warning := each.warning())]
        for each in results.values():
            if self.used and each.reread:
                each.reread = Reread(self._reread, each.reread)
        return results

    def test_graders(self) -> list[Agreement]:
        """Hold each grader that has been used since the last time to its `examples`."""
        with self._in_use(assumes_pass=False):
            return self._examples.measure()

    def agreements(self) -> list[Agreement]:
        return list(self._examples.tested.values())

    def _require_grades(self) -> None:
        for _, where in self.missing.values():
            suite = self.project.suite.file
            advice = (
                f"Run `evalsmith record`, and commit {folder_name(suite)}."
                if suite
                else "Graded checks need a suite file, and `evalsmith record`."
            )
            missing = count(len(self.missing), "grade is", "grades are")
            raise StaleError(f"{where}: {missing} missing or stale, the first here. {advice}")

    def _warnings(self, run: Run, assumed: int) -> Iterator[ResultWarning]:
        if assumed:
            yield ResultWarning(
                code="ungraded_baseline",
                message=f"The baseline lacks {count(assumed, 'grade')} under today's checks, and "
                "counts as passing there. `evalsmith record --against REVISION` makes them.",
            )
        if self.unreadable:
            yield ResultWarning(
                code="unreadable_grade",
                message=f"{count(len(self.unreadable), 'grade')} could not be read, so the check "
                "fails there. `evalsmith record --retry-errors` asks again.",
            )

    @contextmanager
    def _in_use(self, *, assumes_pass: bool) -> Iterator[None]:
        self._assumes_pass, token = assumes_pass, GRADES.set(self)
        try:
            yield
        finally:
            GRADES.reset(token)

    def _reread(
        self, result: Section, ids: Collection[str], reread: Reread
    ) -> Mapping[str, Result]:
        with self._in_use(assumes_pass=self._main is not None):
            return reread.read(result, ids, *reread.sources)


def _grade_files(project: Project) -> list[GradeFile]:
    from evalsmith.store.history import AbsentError

    if project.suite.file is None:
        return []
    try:
        return list(read_grades(project.folder.file(folder_name(project.suite.file))))
    except AbsentError:
        return []
