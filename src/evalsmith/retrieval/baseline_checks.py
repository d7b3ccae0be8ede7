"""Could a drop hide behind this baseline? One that is underrated lets a worse run pass.

Some damage shows in the baseline's ids. Other signs have innocent causes too, so the two runs are
read a second, fairer way, and the PASS is stopped only if a drop limit then fails.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import polars as pl

from evalsmith.base import ResultWarning
from evalsmith.base.results import round_difference
from evalsmith.retrieval.metric_names import Cutoff, Metric
from evalsmith.retrieval.ranking.metrics import IdScorer
from evalsmith.retrieval.scoring import Column, Scorer, places_within
from evalsmith.retrieval.warnings import (
    CHUNK_SEPARATORS,
    DEPTH,
    LONG_LIST,
    gains_by_reversing,
    is_less_judged,
    queries_text,
    tie_range,
    warning,
)
from evalsmith.text import quote

if TYPE_CHECKING:
    from evalsmith.retrieval.evidence.metrics import EvidenceScorer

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
    name: str, before: Scorer, after: Scorer, limits: Sequence[Limit]
) -> Iterator[ResultWarning]:
    """Each warning is blocking. `name` is the baseline's."""
    if not (before.score(Metric("mrr", None)).any() and limits):
        return
    if isinstance(before, IdScorer) and isinstance(after, IdScorer):
        problem = _respelt_ids(before) or _foreign_ids(before, after)
    else:
        problem = _ids_for_passages(before, after)
    if problem:
        yield warning("mismatched_ids", f"{name}: {problem}", blocking=True)
    if (last := _ends_on_its_best(before)) and not _ends_on_its_best(after):
        message = (
            f"{name}: the only relevant hit is the very last for {queries_text(last)}, far more "
            "than chance gives. Are some of its lists stored worst first?"
        )
        yield warning("reversed_list", message, blocking=True)
        return
    if _is_shallow(before, after) and _has_lost_rows(before, after):
        message = (
            f"{name}: its lists are uneven and under half as long as the run's, as if rows were "
            "lost. Save main's whole run."
        )
        yield warning("shallow_baseline", message, blocking=True)
        return
    still_met = [limit for limit in limits if _drop(before, after, limit) <= limit.most]
    for reading in _fairer_readings(before, after) if still_met else ():
        for limit in filter(reading.applies, still_met):
            if (drop := _drop(reading.before, reading.after, limit)) > limit.most:
                fall = f"{limit.name} falls by {drop:.4f}, more than {limit.most:.10g},"
                yield warning(reading.code, f"{fall} {reading.explanation}", blocking=True)
                break


def _drop(before: Scorer, after: Scorer, limit: Limit) -> float:
    gaps = after.score(limit.metric) - before.score(limit.metric)
    return -round_difference(float(gaps[limit.queries].mean()))


class _Reading(NamedTuple):
    """The two runs read another way, with the words that say how, and what to do about it."""

    code: str
    before: Scorer
    after: Scorer
    explanation: str
    applies: Callable[[Limit], object] = bool


def _fairer_readings(before: Scorer, after: Scorer) -> Iterator[_Reading]:
    if _is_shallow(before, after):
        yield _Reading(
            "shallow_baseline",
            before,
            after.cut_to(before.lists.sizes),
            "when the run is cut to the baseline's few hits. Save as many hits of main's run.",
        )
    if gains_by_reversing(before):
        yield _Reading(
            "reversed_list",
            before.reversed(),
            after.reversed() if gains_by_reversing(after) else after,
            "when the baseline's lists are reversed. It scores better so: is it stored worst "
            "first, or scored by distance?",
        )
    if isinstance(before, IdScorer) and isinstance(after, IdScorer):
        yield from _readings_of_ids(before, after)
    elif (saved := before.retrieved(None)) is not None:
        yield _Reading(
            "short_lists",
            before,
            cast("EvidenceScorer", after).cut_to_characters(saved),
            "when the run is cut to as many characters as the baseline saved. Save more hits of "
            "main's run, or gate a smaller size.",
            lambda limit: limit.metric.cutoff and limit.metric.cutoff.is_size,
        )


def _readings_of_ids(before: IdScorer, after: IdScorer) -> Iterator[_Reading]:
    def placed(ranks_of: Callable[[IdScorer], Column]) -> tuple[Scorer, Scorer]:
        return before.with_ranks(ranks_of(before)), after.with_ranks(ranks_of(after))

    if tie_range(before):
        yield _Reading(
            "ties",
            *placed(lambda scorer: scorer.tie_orders(np.inf)[0]),
            "when tied scores are put in their best order. Save the baseline's scores with more "
            "digits, or set `orderBy: position`.",
        )
    if is_less_judged(before, after):
        yield _Reading(
            "uneven_judging",
            *placed(lambda scorer: places_within(scorer.queries)),
            "on the judged documents alone. Grade the baseline's other documents; "
            "`evalsmith unjudged` lists them.",
            # This reading flatters the less judged run, so it cannot overturn a clear gain.
            lambda limit: -_drop(before, after, limit) <= limit.most,
        )
    if after.ranking.repeats and not after.run.is_chunked:
        yield _Reading(
            "repeats_removed",
            *placed(lambda scorer: scorer.ranking.chunk_ranks),
            "when the run's repeats keep their places. If repeats do no harm in your pipeline, "
            "set `chunks: {count: documents}`.",
        )


def _shared(before: Scorer) -> Column:
    scored = before.truth.scored
    shared: Column = scored[before.lists.sizes[scored] > 0]
    return shared


def _ends_on_its_best(scorer: Scorer) -> int:
    """How many long lists have their first relevant hit last, or 0 if chance could explain it."""
    scores, sizes = scorer.score(Metric("mrr", None)), scorer.lists.sizes
    found = (scores > 0) & (sizes >= LONG_LIST)
    last = int(np.isclose(scores[found] * sizes[found], 1).sum())
    by_chance = (1 / sizes[found]).sum()
    return last if last >= max(by_chance + 3 * by_chance**0.5, _FEWEST_QUERIES) else 0


def _is_shallow(before: Scorer, after: Scorer) -> bool:
    """Whether the baseline's top has under half of the run's hits and, if known, characters."""
    shared = _shared(before)
    hits = [np.minimum(scorer.lists.sizes, DEPTH) for scorer in (before, after)]
    characters = [scorer.retrieved(Cutoff(DEPTH)) for scorer in (before, after)]
    return all(
        2 * old[shared].sum() < new[shared].sum()
        for old, new in (hits, characters)
        if old is not None and new is not None
    )


def _has_lost_rows(before: Scorer, after: Scorer) -> bool:
    """A retriever's top k is even, and a list that was only made longer starts as it did."""
    shared, mrr = _shared(before), Metric("mrr", None)
    sizes, scores = before.lists.sizes[shared], before.score(mrr)[shared]
    is_even = np.bincount(sizes).max() >= 0.9 * len(sizes) and 2 * len(shared) >= len(
        before.truth.scored
    )
    is_extended = (after.cut_to(before.lists.sizes).score(mrr)[shared] == scores).all()
    return len(shared) >= _FEWEST_QUERIES and not (is_even or is_extended or (scores == 1).all())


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


def _foreign_ids(before: IdScorer, after: IdScorer) -> str | None:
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
    shared, total = _shared(before), len(before.truth.scored)
    is_bare = before.lists.is_bare & ~after.lists.is_bare & (before.score(Metric("mrr", None)) == 0)
    if 100 * (affected := int(is_bare[shared].sum())) <= total:
        return None
    return (
        f"has single words, such as ids, in place of passages for {affected:,} of "
        f"{queries_text(total)}. Save each passage's text."
    )
