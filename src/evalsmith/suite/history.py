"""A suite's scores at earlier commits, each under its own labels. No code is run."""

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import PurePosixPath
from typing import Annotated, NamedTuple

from pydantic import Field

from evalsmith import limits, progress
from evalsmith.base import WHOLE, Result, Score, optional
from evalsmith.base.results import Difference, PValue, p_text, round_difference, score_text
from evalsmith.base.section import Section
from evalsmith.base.shortening import Shortenable, Summaries
from evalsmith.base.tags import has_tag, split_tag
from evalsmith.cases.options import is_check_rate
from evalsmith.cases.results import CasesResult
from evalsmith.errors import InputError
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.stats.trials import Counts, overall_test
from evalsmith.store.git import Repository
from evalsmith.store.history import Base, Commit
from evalsmith.suite.against import project_at, suite_path
from evalsmith.suite.file import owners_of
from evalsmith.suite.gradebook import Gradebook
from evalsmith.suite.protocol import Run, SectionOptions
from evalsmith.suite.recordings import Project
from evalsmith.text import clip, count, quote, well_formed

_LEVEL = 0.05

Last = Annotated[int, Field(ge=1, le=limits.HISTORY_COMMITS, strict=True), WHOLE]


class HistoryCommit(Result):
    commit: str
    date: str
    subject: str
    scores: Annotated[dict[str, Score], Summaries(share=0.1)] = Field(default_factory=dict)
    labels_changed: bool = False
    outcome: str | None = optional("How the one case did.")
    gap: str | None = optional("Why the commit cannot be read.")


class Trend(Result):
    """From the first commit that has the score to the last."""

    score: str
    first: Score
    last: Score
    delta: Difference
    p_value: PValue | None = optional("Of the change in the cases or queries that both have.")
    conclusive: bool
    summary: str


def _newest_first(history: "History") -> Callable[[HistoryCommit], int]:
    places = {each.commit: at for at, each in enumerate(history.commits)}
    return lambda each: -places[each.commit]


class History(Shortenable):
    name: str
    id: str | None = optional("The case or query, if it is the history of one.")
    scores: Annotated[list[str], Summaries(share=0.1)]
    commits: Annotated[list[HistoryCommit], Summaries(ranking=_newest_first)] = Field(
        description="Oldest first."
    )
    trends: Annotated[list[Trend], Summaries(lambda trend: trend.delta, 0.1)] = Field(
        default_factory=list
    )
    last_changed: str | None = optional("The commit at which `id` last changed.")
    summary: str = ""


class _RowScore(NamedTuple):
    """One query's score, or one case's with its passes and trials."""

    value: float
    counts: tuple[int, int] | None = None
    outcome: str | None = None


def read_history(now: Project, last: int, row_id: str | None = None) -> History:
    """The `last` commits that changed the results, after the one that they started from."""
    if not (repository := Repository.around(now.folder.path, may_fetch=now.folder.root is None)):
        raise InputError("history: the suite is not in a git repository.")
    log = _Log(now, repository)
    rows = log.commits(last + 1)
    if not rows:
        raise InputError("history: no commit has this suite. Commit it, with its results.")
    limits = [
        now.suite.gates or {},
        now.suite.max_drop or {},
        *(s.drop_limits() for s in _scored(now)),
    ]
    gated = list(dict.fromkeys(chain(*limits)))
    if row_id is not None:
        # The one case or query need not have a gate's tag, or its named check.
        metrics = (split_tag(name).metric for name in gated)
        gated = list(dict.fromkeys(metric for metric in metrics if not is_check_rate(metric)))
    ends: dict[str, tuple[Section, Section]] = {}
    labels = None
    for done, row in enumerate(rows):
        progress.report("Reading commits", done, len(rows))
        try:
            project = log.project(row.commit)
            results, own_labels = _results(project, gated), _labels(project)
        except InputError as error:
            row.gap = str(error)
            continue
        row.labels_changed, labels = labels not in (None, own_labels), own_labels
        for name, result in results.items():
            if _note_score(row, name, result, row_id):
                ends[name] = ends.get(name, (result,))[0], result
    history = History(name=now.suite.name, id=row_id, scores=[*ends], commits=rows)
    if row_id is None:
        history.trends = [_trend(name, rows, *ends[name]) for name in history.scores]
        history.summary = " ".join(trend.summary for trend in history.trends)
    else:
        _find_last_change(history)
    history.summary = history.summary or "No commit has a score."
    return history


class _Log:
    """The first-parent commits of a suite, whose files may have been renamed on the way."""

    def __init__(self, now: Project, repository: Repository) -> None:
        self.now, self.repository = now, repository
        self.names = [suite_path(now, repository)]

    def _log(self, *arguments: str, paths: Iterable[PurePosixPath]) -> list[str]:
        # With these, git starts no program that its configuration names.
        safely = ("--no-show-signature", "--no-ext-diff", "--no-textconv")
        # These override any setting that would leave a commit without its files, or recode it.
        plainly = ("--first-parent", "-m", "--root", "--encoding=UTF-8", "-z")
        pathspecs = (f":(literal){path}" for path in paths)
        printed = self.repository.git(
            "log", *safely, *plainly, *arguments, "HEAD", "--", *pathspecs
        )
        return [field.strip("\n") for field in os.fsdecode(printed).split("\0")[:-1]]

    def _commit(self, commit_id: str) -> Commit:
        return Commit(Base(self.repository, commit_id[:10], commit_id), self.now.folder.root)

    def project(self, commit_id: str) -> Project:
        commit = self._commit(commit_id)
        return project_at(self.now, commit, next(filter(commit.find, self.names), self.names[0]))

    def commits(self, most: int) -> list[HistoryCommit]:
        if self.repository.commit("HEAD") is None:
            return []
        versions = self._log(f"-{most}", "--follow", "--name-only", "--format=%H", paths=self.names)
        paths: set[PurePosixPath] = set()
        for commit_id, name in zip(versions[::2], versions[1::2], strict=True):
            if self._commit(commit_id).may_read(path := PurePosixPath(name)):
                self.names = list(dict.fromkeys([*self.names, path]))
                paths |= {path, *self._data_paths(commit_id, path)}
        fields = (
            self._log(f"-{most}", "--no-patch", "--format=%H%x00%cs%x00%s", paths=paths)
            if paths
            else []
        )
        listed = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        return [
            HistoryCommit(commit=commit, date=date, subject=clip(well_formed(subject), 200))
            for commit, date, subject in reversed(list(listed))
        ]

    def _data_paths(self, commit_id: str, suite: PurePosixPath) -> Iterator[PurePosixPath]:
        commit = self._commit(commit_id)
        with suppress(InputError):
            for reference in project_at(self.now, commit, suite).suite.files():
                # The file may be written only by a later commit.
                named = PurePosixPath(posixpath.normpath(suite.parent / reference.path))
                path = (commit.find(named) or [named])[0]
                if commit.may_read(path) and not path.is_absolute() and ".." not in path.parts:
                    yield path


def _scored(project: Project) -> list[SectionOptions]:
    return [section for section in project.suite.sections().values() if section.scores]


def _results(project: Project, gated: list[str]) -> dict[str, Section]:
    """The result that has each gated score. A result that has none gives its main score."""
    found, grades = {}, Gradebook(project)
    for section in _scored(project):
        asked = section.own({split_tag(name).metric: 0 for name in gated})
        alone = Run(project, asked, {}, None, None)
        for key, result in grades.evaluate(section.without_limits(), alone).items():
            own = [name for name in gated if any(o.result == key for o in owners_of(name))]
            for name in own or _main_score(result):
                # A tag or a check may be newer than the commit.
                with suppress(InputError):
                    if result.measure(split_tag(name)):
                        found[name] = result
    return found


def _main_score(result: Section) -> list[str]:
    if isinstance(result, RetrievalResult):
        return [min(result.metrics, key=result.metric_rank())]
    return [*result.rates()][:1] if isinstance(result, CasesResult) else ["tool_calls"]


def _row_scores(result: Section, name: str) -> dict[str, _RowScore]:
    metric, tag = score = split_tag(name)
    if isinstance(result, RetrievalResult) and (table := result.queries_of(score)):
        return dict(zip(table.ids, map(_RowScore, table.scores[metric].tolist()), strict=True))
    found = {}
    for row in result.per_case if isinstance(result, CasesResult) else ():
        if has_tag(row.tags, tag):
            now = row.outcome().now
            passes, trials = now.passes, now.trials or 1
            outcome = ": ".join([f"passed {passes:,} of {now.trials:,}", *row.reasons()[:1]])
            if is_check_rate(metric):
                failed = (f"check.{check.lower()}" for check in row.failed_checks or ())
                passes, trials = int(metric not in failed), 1
            found[row.id] = _RowScore(passes / trials, (passes, trials), clip(outcome, 300))
    return found


def _labels(project: Project) -> object:
    return [(s.rules(), *map(project.fingerprint, s.label_files())) for s in _scored(project)]


def _note_score(row: HistoryCommit, name: str, result: Section, row_id: str | None) -> bool:
    if row_id is None:
        measured = result.measure(split_tag(name))
        assert measured
        row.scores[name] = measured.value
    elif scored := _row_scores(result, name).get(row_id):
        row.scores[name] = scored.value
        row.outcome = row.outcome or scored.outcome
    return name in row.scores


def _trend(name: str, rows: list[HistoryCommit], oldest: Section, newest: Section) -> Trend:
    having = [row for row in rows if name in row.scores]
    first, last = having[0].scores[name], having[-1].scores[name]
    delta, p_value, is_real = last - first, None, False
    summary = f"{name} is {score_text(last)}, as it was at first."
    if round_difference(delta):
        before, after = (_row_scores(each, name) for each in (oldest, newest))
        pairs = [(before[row_id], now) for row_id, now in after.items() if row_id in before]
        way, noun = ("fell", "fall") if delta < 0 else ("rose", "rise")
        summary = f"{name} {way} from {score_text(first)} to {score_text(last)}"
        if pairs:
            p_value = _p_value(pairs)
            moved = sum(now.value - then.value for then, now in pairs)
            is_real = moved * delta > 0 and p_value <= _LEVEL
            finding = f"a real {noun}" if is_real else f"a {noun} that may be chance"
            if moved * delta < 0 and p_value <= _LEVEL:
                # What was added or removed has moved the score the other way.
                finding = f"yet a real {'fall' if moved < 0 else 'rise'}"
            shared = f"{len(pairs):,} {newest.coverage().unit}"
            summary += f": {finding}, on the {shared} that both have ({p_text(p_value)})"
        if any(row.labels_changed for row in having[1:]):
            summary += ", though the labels changed"
        summary += "."
    return Trend(
        score=name,
        first=first,
        last=last,
        delta=delta,
        p_value=p_value,
        conclusive=is_real,
        summary=summary,
    )


def _p_value(pairs: list[tuple[_RowScore, _RowScore]]) -> float:
    """By the test that a run against a baseline uses."""
    if counts := [Counts(*a.counts, *b.counts) for a, b in pairs if a.counts and b.counts]:
        return overall_test(Counter(counts))[0]
    import numpy as np

    from evalsmith.stats.sign_flip import draws_for, sign_flip_p_values

    scores = np.array([(then.value, now.value) for then, now in pairs]).T
    return sign_flip_p_values(scores, [(0, 1)], draws_for(len(pairs), 1, _LEVEL), seed=42)[0]


def _find_last_change(history: History) -> None:
    having = [row for row in history.commits if row.scores]
    if not having:
        raise InputError(
            f"{quote(history.id)} is the id of no scored query and no case in the last "
            f"{count(len(history.commits), 'commit')}."
        )
    changed = [now for then, now in pairwise(having) if then.scores != now.scores]
    if changed:
        history.last_changed = changed[-1].commit
        when = f"last changed at {changed[-1].commit[:10]} ({changed[-1].subject})"
    else:
        when = f"has not changed since {having[0].commit[:10]}"
    history.summary = f"{quote(history.id)} {when}."
