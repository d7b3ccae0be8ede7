"""The holes in a suite's judgements."""

from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.unjudged import UnjudgedDocument, list_unjudged
from evalsmith.suite.file import Suite


def find_unjudged(suite: Suite, folder: Folder, depth: int) -> list[UnjudgedDocument]:
    """The unjudged documents in the top `depth` of every run that the suite names."""
    section, contest = suite.retrieval, suite.compare
    runs = []
    if contest:
        runs += [
            (c.name, contest.qrels, c.run, c.chunks_or(contest.chunks)) for c in contest.configs
        ]
    if section:
        listed = [run[1:] for run in runs]
        for file in filter(None, (section.run, section.baseline)):
            if (section.qrels, file, section.chunks) not in listed:
                runs.append((file.path, section.qrels, file, section.chunks))
    if not runs:
        raise InputError("the suite has no `retrieval` or `compare` section, and so no runs.")
    loader = Loader(folder)
    rankings = {}
    for name, judgements, file, chunks in runs:
        qrels = loader.qrels(judgements)
        rankings[name] = qrels, loader.ranking(qrels, folder.file(file), chunks, depth)
    queries = loader.queries((section and section.queries) or (contest and contest.queries))
    return list_unjudged(rankings, queries.texts if queries else {})
