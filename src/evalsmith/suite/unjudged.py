"""The holes in a suite's judgements."""

from dataclasses import replace

from evalsmith.errors import InputError
from evalsmith.files.sources import DataFile, Folder
from evalsmith.retrieval.detail_models import UnjudgedDocument
from evalsmith.retrieval.details import list_unjudged
from evalsmith.retrieval.labels import Labels
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.options import Chunks, OwnRun, RetrievalSection
from evalsmith.retrieval.ranking.streaming import Run
from evalsmith.suite.comparison import CompareSection
from evalsmith.suite.file import Suite


def find_unjudged(suite: Suite, folder: Folder, depth: int) -> list[UnjudgedDocument]:
    """The unjudged documents in the top `depth` of every run that the suite names."""
    section, contest = suite.retrieval, suite.compare
    contest = contest if contest and contest.has_queries else None
    named: list[tuple[str, RetrievalSection | CompareSection, DataFile, Chunks | None]] = []
    if contest:
        named += [(c.name, contest, c.run, c.chunks_or(contest.chunks)) for c in contest.configs]
    if section:
        named.append((section.run.path, section, section.run, section.chunks))
        if before := section.baseline:
            named.append((before.path, section, before, before.chunks_or(section.chunks)))
    if not named:
        raise InputError("the suite has no `retrieval` or `compare` section, and so no runs.")
    loader = Loader(folder)
    runs: dict[str, tuple[Labels, Run]] = {}
    for name, options, file, chunks in named:
        labels = loader.labels(options.qrels, "ids")
        run = replace(loader.run(OwnRun(file, chunks), name, labels, options), judged_only=False)
        if (labels, run) not in runs.values():
            runs[name] = labels, run
    given = (section and section.queries) or (contest and contest.queries)
    queries = loader.queries(given, labels)
    return list_unjudged(runs, queries.texts if queries else {}, depth)
