"""Could a drop hide behind this baseline? One that is underrated lets a worse run pass.

Some damage shows in the baseline's ids. Other signs have innocent causes too, so the two runs are
scored another way, and the PASS is stopped only if a drop limit then fails.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from evalsmith.base import ResultWarning
from evalsmith.base.results import round_difference
from evalsmith.retrieval.labels import places_within
from evalsmith.retrieval.metric_names import Metric
from evalsmith.retrieval.ranking.metrics import IdScorer
from evalsmith.retrieval.scoring import Column, Scorer, Scores
from evalsmith.retrieval.warnings import (
    CHUNK_SEPARATORS,
    DEPTH,
    LONG_LIST,
    gains_by_reversing,
    is_less_judged,
    queries_text,
    tie_range,
    unmapped,
    warning,
)
from evalsmith.text import quote

Score = Callable[[Metric], Scores]

_MRR = Metric("mrr", None)
_TOP_ROWS = 200_000
_SAMPLE_IDS = 5000
_FEWEST_QUERIES = 5
_CHUNK_ENDING = f"({'|'.join(CHUNK_SEPARATORS)}).*$"
_CHARACTER_CLASSES = ((r"\d", "0"), (r"[A-Z]", "A"), (r"[^\W0A_]", "a"))


class Limit(NamedTuple):
    """A drop limit, and the queries that it is measured on."""

    name: str
    metric: Metric
    queries: Column
    most: float


def top_depth(queries: int) -> int:
    """How many of each query's top ids to look at."""
    return min(max(_TOP_ROWS // queries, 1), DEPTH)


def check_baseline(
    before: Scorer, after: Scorer, limits: Sequence[Limit], as_labelled: Scorer
) -> Iterator[ResultWarning]:
    """Each warning is blocking. `as_labelled` is the baseline under the labels of its own day."""
    name = before.run.source.label
    if not limits:
        return
    if as_labelled.lists.unmapped_chunks > 2 * after.lists.unmapped_chunks:
        yield warning("unmapped_chunks", f"{name}: {unmapped(as_labelled)}", blocking=True)
    if not as_labelled.score(_MRR).any():
        return
    if isinstance(as_labelled, IdScorer):
        problem = _respelt_ids(as_labelled) or _foreign_ids(as_labelled, after)
    else:
        problem = _ids_for_passages(before, after)
    if problem:
        yield warning("mismatched_ids", f"{name}: {problem}", blocking=True)
    gains = {limit.name: -_drop(before.score, after.score, limit) for limit in limits}
    still_met = [limit for limit in limits if gains[limit.name] >= -limit.most]
    for reading in _other_readings(before, after) if still_met else ():
        for limit in still_met:
            # Leaving out what is unjudged flatters the baseline, so it cannot undo a clear gain.
            if reading.code == "uneven_judging" and gains[limit.name] > limit.most:
                continue
            if (drop := _drop(reading.before, reading.after, limit)) > limit.most:
                fall = f"{limit.name} falls by {drop:.4f}, more than {limit.most:.10g},"
                yield warning(reading.code, f"{fall} {reading.explanation}", blocking=True)
                break


def _drop(before: Score, after: Score, limit: Limit) -> float:
    gaps = after(limit.metric) - before(limit.metric)
    return -round_difference(float(gaps[limit.queries].mean()))


class _OtherReading(NamedTuple):
    """The two runs scored another way, with the words that say how, and what to do about it."""

    code: str
    before: Score
    after: Score
    explanation: str


def _other_readings(before: Scorer, after: Scorer) -> Iterator[_OtherReading]:
    if gains_by_reversing(before) or _often_ends_on_its_best(before):
        yield _OtherReading(
            "reversed_list",
            _either_way(before),
            _either_way(after),
            "when each list is read from its better end. The baseline's best hits come last: is it "
            "stored worst first, or scored by distance?",
        )
    if not (isinstance(before, IdScorer) and isinstance(after, IdScorer)):
        return

    def placed(ranks_of: Callable[[IdScorer], Column]) -> tuple[Score, Score]:
        return before.with_ranks(ranks_of(before)).score, after.with_ranks(ranks_of(after)).score

    if (ends := tie_range(before)) and 2 * ends[0] < ends[1]:
        yield _OtherReading(
            "ties",
            *placed(lambda scorer: scorer.tie_orders(np.inf)[0]),
            "when tied scores are put in their best order. Save the baseline's scores with more "
            "digits, or set `orderBy: position`.",
        )
    if is_less_judged(before, after):
        yield _OtherReading(
            "uneven_judging",
            *placed(lambda scorer: places_within(scorer.queries)),
            "on the judged documents alone. Grade the baseline's other documents; "
            "`evalsmith unjudged` lists them.",
        )
    if after.ranking.repeats > 2 * before.ranking.repeats and not after.run.is_chunked:
        yield _OtherReading(
            "repeats_removed",
            *placed(lambda scorer: scorer.ranking.chunk_ranks),
            "when the run's repeats keep their places. If repeats do no harm in your pipeline, "
            "set `chunks: {count: documents}`.",
        )


def _either_way(scorer: Scorer) -> Score:
    backward = scorer.reversed()
    return lambda metric: np.maximum(scorer.score(metric), backward.score(metric))


def _often_ends_on_its_best(scorer: Scorer) -> bool:
    """Whether more long lists have their first relevant hit last than chance could explain."""
    scores, sizes = scorer.score(_MRR), scorer.lists.sizes
    found = (scores > 0) & (sizes >= LONG_LIST)
    last = np.isclose(scores[found] * sizes[found], 1).sum()
    by_chance = (1 / sizes[found]).sum()
    return bool(last >= max(by_chance + 3 * by_chance**0.5, _FEWEST_QUERIES))


def _plain_ids(ids: pl.Expr) -> pl.Expr:
    """Without what exports change: letter case, padding, leading zeros and a float's `.0`."""
    return ids.str.to_lowercase().str.strip_chars().str.replace(r"^0*(\d+)(\.0+)?$", "$1")


def _respelt_ids(before: IdScorer) -> str | None:
    """Top ids that would be relevant documents if they were spelt as in the qrels."""
    truth = before.truth
    missed = truth.is_relevant.copy()
    missed[before.ranking.judgements] = False
    judged = pl.DataFrame({"query": truth.queries, "judged": truth.qrels.docs}).filter(missed)
    judged = judged.with_columns(pl.col("query").cast(pl.Int32), key=_plain_ids(pl.col("judged")))
    top = before.ranking.top.filter(pl.col("grade").is_null()).select("query", "doc")
    spellings = (pl.col("doc"), pl.col("doc").str.replace(_CHUNK_ENDING, ""))
    keys = pl.concat([top.with_columns(key=_plain_ids(each)) for each in spellings])
    found = keys.join(judged, on=("query", "key")).sort("query", "doc")
    affected, total = found["query"].n_unique(), len(truth.scored)
    if 100 * affected <= total:
        return None
    return (
        f"spells ids otherwise than the qrels for {affected:,} of {queries_text(total)}, as "
        f"{quote(found['doc'][0])} for {quote(found['judged'][0])}. Both must use the same ids."
    )


def _classes(doc: str) -> frozenset[str]:
    """The kinds of character in an id: digits, capitals, other letters, and each sign."""
    for pattern, sign in _CHARACTER_CLASSES:
        doc = re.sub(pattern, sign, doc)
    return frozenset(doc)


def _foreign_ids(before: IdScorer, after: Scorer) -> str | None:
    """Queries whose ids are all unjudged, and of a form that neither the qrels nor the run has."""
    truth = before.truth
    has_judged = truth.per_query(before.queries) > 0
    suspects = truth.scored[~has_judged[truth.scored] & (before.lists.sizes[truth.scored] > 0)]
    total = len(truth.scored)
    allowed = min(total / 2, max(_FEWEST_QUERIES, total / 10))
    if len(suspects) <= allowed:
        return None
    step = len(truth.qrels.docs) // _SAMPLE_IDS + 1
    usual = set(map(_classes, [*truth.qrels.docs.gather_every(step), *after.lists.sample_docs]))
    looked_at = suspects[:: len(suspects) * DEPTH // _SAMPLE_IDS + 1]
    top = before.ranking.top.filter(pl.col("query").is_in(looked_at.tolist()))
    lists = top.group_by("query", maintain_order=True).agg("doc")["doc"].to_list()
    foreign = [docs[0] for docs in lists if usual.isdisjoint(map(_classes, docs))]
    affected = round(len(foreign) * len(suspects) / len(looked_at))
    if affected <= allowed:
        return None
    return (
        f"has ids of another kind for about {affected:,} of {queries_text(total)}, such as "
        f"{quote(foreign[0])}, where the qrels have {quote(truth.qrels.docs[0])}. Both must use "
        "the same ids."
    )


def _ids_for_passages(before: Scorer, after: Scorer) -> str | None:
    only_words = before.lists.has_single_words & ~after.lists.has_single_words
    suspects = only_words & (before.score(_MRR) == 0) & (before.lists.sizes > 0)
    affected, total = int(suspects[before.truth.scored].sum()), len(before.truth.scored)
    if 100 * affected <= total:
        return None
    return (
        f"has single words, such as ids, in place of passages for {affected:,} of "
        f"{queries_text(total)}. Save each passage's text."
    )
