"""Make the grades that a suite's graded checks lack, and remove those that nothing uses."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from evalsmith.base.redaction import Secrets
from evalsmith.cases.options import JudgeConnection
from evalsmith.errors import InputError, RecordError
from evalsmith.files.reading import read_bytes
from evalsmith.recorder.job import Choices
from evalsmith.recorder.python_target import call_each
from evalsmith.recorder.target import Context
from evalsmith.settings import JudgeSettings
from evalsmith.store.grades import Grader, Question, StoredGrade, folder_name, write_grades
from evalsmith.store.options import RecordOptions
from evalsmith.store.working_tree import WorkingTree
from evalsmith.suite.gradebook import Gradebook
from evalsmith.suite.recordings import Project
from evalsmith.suite.runner import collect_grades
from evalsmith.text import count, quote

# An interruption loses no more of the judge's grades than this.
_IN_A_FILE = 100
_GRADED_TYPE = re.compile(rb"\b(?:rubric|equivalent|grounded|type\W+python)\b")

Tell = Callable[[str], None]
Due = list[tuple[Question, str]]


def make_grades(project: Project, choices: Choices, tell: Tell) -> Iterator[str]:
    assert project.suite.file
    folder = project.suite.file.folder().file(folder_name(project.suite.file))
    if not (folder.is_folder() or _may_have_graded_checks(project)):
        return
    settings = JudgeSettings.from_environment()
    # Someone who has set no model can still use the grades that others made.
    book = Gradebook(project, None if settings.model == JudgeSettings.model else settings.model)
    problems = collect_grades(book, choices.against)
    for problem in () if choices.is_partial else problems:
        tell(f"Warning: {problem}")
    due: dict[str, Due] = {}
    for question, where in (
        book.missing | (book.unreadable if choices.retry_errors else {})
    ).values():
        due.setdefault(question.grader, []).append((question, where))
    made: list[StoredGrade] = []
    for grader, grades in _graded(due, book, settings, choices, tell):
        write_grades(folder.path, grader, grades)
        made += grades
    if not (choices.is_partial or problems):
        for file in book.unused_files():
            file.unlink(missing_ok=True)
    if book.used:
        yield f"{folder.label}: {_summary(made, len(book.used) - len(made))}"


def _may_have_graded_checks(project: Project) -> bool:
    """A quick look, which spares all other suites from being run."""
    sections = project.suite.sections().values()
    labels = [project.folder.file(name) for section in sections for name in section.label_files()]
    for file in filter(None, [project.suite.file, *labels]):
        with suppress(InputError):
            if _GRADED_TYPE.search(read_bytes(file)):
                return True
    return False


def _graded(
    due: dict[str, Due], book: Gradebook, settings: JudgeSettings, choices: Choices, tell: Tell
) -> Iterator[tuple[Grader, list[StoredGrade]]]:
    for function in [name for name in due if ":" in name]:
        yield from _by_function(function, due.pop(function), book.project, choices, tell)
    if not due:
        return
    if choices.offline:
        missing = count(sum(map(len, due.values())), "grade")
        raise RecordError(f"--offline: the judge would have to be asked for {missing}.")
    from evalsmith.recorder.judging import GradingJudge

    judge = GradingJudge(settings, book.project.suite.judge_options() or JudgeConnection())
    for kind in due:
        judge.test(kind)
    for kind, asked in due.items():
        questions = (question for question, _ in asked)
        while batch := list(islice(questions, _IN_A_FILE)):
            yield Grader(kind, model=judge.model), judge.grade(batch)


def _by_function(
    function: str, due: Due, project: Project, choices: Choices, tell: Tell
) -> Iterator[tuple[Grader, list[StoredGrade]]]:
    """A function that gives no verdict stops the recording: as a failure it could hide others."""
    opened, secrets = set[str](), Secrets(os.environ)
    options = RecordOptions(
        python=function, interpreter=choices.interpreter or _interpreter_of(project)
    )
    context = Context(project.folder.path, secrets, tell, choices.verbose)
    context.note_reads = lambda files, _folders: opened.update(files)
    offered = [question.data for question, _ in due]
    replies = call_each(options, offered, context, f"Grading with {function}")
    grades, problems = [], []
    for (question, where), reply in zip(due, replies, strict=True):
        value = secrets.hide_in(reply.value)
        if reply.error is not None:
            problems.append(
                f"{where}: {function} failed: {secrets.hide(reply.error).removesuffix('.')}."
            )
        elif grade := _as_grade(question, value):
            grades.append(grade)
        else:
            problems.append(
                f"{where}: {function} returned {quote(value)}. Return True, False, a reason, "
                "a score, or a score and a reason."
            )
    if grades:
        yield Grader(function, sources=_hashes_of(project.working_tree, opened)), grades
    if problems:
        raise RecordError(problems[0])


def _hashes_of(tree: WorkingTree, opened: set[str]) -> dict[str, str]:
    """Of those files that any other clone has too."""
    paths = {Path(os.path.realpath(name)) for name in opened}
    inside = (path for path in paths if path.is_relative_to(tree.top) and path.is_file())
    names = sorted(tree.name_of(path) for path in inside if not tree.is_ignored(path))
    return dict(zip(names, tree.hashes(names), strict=True))


def _interpreter_of(project: Project) -> str | None:
    recorded = (getattr(section, "record", None) for section in project.suite.sections().values())
    return next((each.interpreter for each in recorded if each and each.interpreter), None)


def _as_grade(question: Question, returned: object) -> StoredGrade | None:
    match returned:
        case str(reason):
            return StoredGrade.of(question, False, reason)
        case [int() | float() as verdict, str() | None as reason]:
            return StoredGrade.of(question, verdict, reason or "")
        case int() | float():
            return StoredGrade.of(question, returned, "")
    return None


def _summary(made: list[StoredGrade], kept: int) -> str:
    if not made:
        return f"up to date, with {count(kept, 'grade')}."
    summary = f"made {count(len(made), 'grade')}{f', and kept {kept:,}' if kept else ''}."
    if unreadable := [grade for grade in made if not grade.is_readable]:
        summary += f" {len(unreadable):,} could not be read, the first: {unreadable[0].reason}."
    return summary
