"""Signs that a run's numbers do not mean what the user thinks."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from evalsmith.base import ResultWarning
from evalsmith.retrieval.metrics import Column, Scorer, Scores, Truth, places_within
from evalsmith.text import count, quote, sample

_DEPTH = 10
_USUAL_SEPARATORS = ("#", "::", "__", "_chunk_", "-chunk-", "_", ":", "-", "/", ".", "|", "@", "~")
_WIDE_JUDGED_GAP = 0.15


def run_warnings(name: str, scorer: Scorer, *, chunked: bool) -> list[ResultWarning]:
    """`name` says which run is meant. Chunks repeat their documents by design."""
    codes = [code for code in _CHECKS if not (chunked and code == "repeats_removed")]
    found = {code: _CHECKS[code](scorer) for code in codes}
    return [
        ResultWarning(code=code, message=f"{name}: {text}") for code, text in found.items() if text
    ]


def qrels_warnings(truth: Truth) -> list[ResultWarning]:
    if truth.relevant.any():
        return []
    highest = f"{truth.qrels.grades.max():g}"
    message = f"No grade reaches minGrade (the highest is {highest}), so only nDCG can be above 0."
    return [ResultWarning(code="nothing_relevant", message=message)]


def uneven_judging(scorers: Mapping[str, Scorer]) -> list[ResultWarning]:
    """Where the qrels list only relevant documents, being unjudged is just being wrong."""
    shares = {
        name: float(scorer.judged(_DEPTH)[scorer.ranking.lengths > 0].mean())
        for name, scorer in scorers.items()
        if scorer.ranking.lengths.any() and (scorer.truth.qrels.grades <= 0).any()
    }
    if not shares or max(shares.values()) - min(shares.values()) < _WIDE_JUDGED_GAP:
        return []
    least, most = min(shares, key=shares.__getitem__), max(shares, key=shares.__getitem__)
    message = (
        f"judged@{_DEPTH} is {shares[least]:.2f} for {quote(least)} but {shares[most]:.2f} for "
        f"{quote(most)}. Unjudged documents count as not relevant, so {quote(least)} may be "
        "underrated. `evalsmith unjudged` lists what to grade."
    )
    return [ResultWarning(code="uneven_judging", message=message)]


def _missing_queries(scorer: Scorer) -> str | None:
    scored = scorer.truth.scored
    missing = scored[~scorer.ranking.answered[scored]]
    if not len(missing):
        return None
    names = scorer.truth.qrels.query_ids.gather(missing).to_list()
    judged = count(len(scored), "judged query", "judged queries")
    return f"has no list for {len(names):,} of {judged} ({sample(names)})."


def _nothing_judged(scorer: Scorer) -> str | None:
    retrieved, judged = scorer.ranking.sample_docs, scorer.truth.qrels.docs
    if len(scorer.queries) or not retrieved:
        return None
    message = (
        f"no retrieved document is judged. It has ids like {sample(retrieved[:3])}; the qrels "
        f"have ids like {sample(judged.head(3).to_list())}."
    )
    known = set(judged.to_list())
    helped = {
        separator: sum(doc.rpartition(separator)[0] in known for doc in retrieved)
        for separator in _USUAL_SEPARATORS
    }
    best = max(helped, key=helped.__getitem__)
    if helped[best]:
        return (
            f"{message} These look like chunks of judged documents: set "
            f'`chunks: {{separator: "{best}"}}` (--chunk-separator).'
        )
    return f"{message} Both must use the same ids."


def _ndcg(scorer: Scorer, ranks: Column | None = None) -> Scores:
    return scorer.ndcg(_DEPTH, ranks=ranks)[scorer.truth.scored]


def _reversed(scorer: Scorer) -> str | None:
    ranking = scorer.ranking
    forward = _ndcg(scorer)
    backward = _ndcg(scorer, ranking.lengths[scorer.queries] + 1 - ranking.ranks)
    gains = backward - forward
    far_better = gains.mean() > max(0.05, forward.mean() / 2)
    # A poor run does better reversed half the time; only a consistent gain is a sign.
    if not far_better or len(gains) < 3 or gains.mean() < 3 * gains.std() / math.sqrt(len(gains)):
        return None
    return (
        f"scores far better reversed (ndcg@{_DEPTH} {backward.mean():.3f}, against "
        f"{forward.mean():.3f}). Lists go best first, and a higher score ranks first: "
        "is it stored worst first, or scored by distance?"
    )


def _ties(scorer: Scorer) -> str | None:
    ranking = scorer.ranking
    rows = np.flatnonzero(
        (ranking.tie_firsts < ranking.tie_lasts)
        & (ranking.tie_firsts <= _DEPTH)
        & (scorer.grades > 0)
    )
    if not len(rows):
        return None
    ties = scorer.queries[rows] * (_DEPTH + 1) + ranking.tie_firsts[rows]
    order = np.lexsort((-scorer.grades[rows], ties))
    rows, behind = rows[order], places_within(ties[order]) - 1
    luckiest, unluckiest = ranking.ranks.copy(), ranking.ranks.copy()
    luckiest[rows] = ranking.tie_firsts[rows] + behind
    unluckiest[rows] = ranking.tie_lasts[rows] - behind
    high, low = _ndcg(scorer, luckiest).mean(), _ndcg(scorer, unluckiest).mean()
    if high - low < max(0.02, 0.15 * high):
        return None
    return (
        f"tied scores decide much of the result: ndcg@{_DEPTH} could be anything from {low:.3f} to "
        f"{high:.3f}. Ties go by descending document id, as in trec_eval. Save more digits."
    )


def _repeats(scorer: Scorer) -> str | None:
    if not scorer.ranking.repeats:
        return None
    return f"{count(scorer.ranking.repeats, 'repeat')} removed; a document keeps its best place."


def _unmapped(scorer: Scorer) -> str | None:
    if not scorer.ranking.unmapped_chunks:
        return None
    chunks = count(scorer.ranking.unmapped_chunks, "retrieved chunk")
    return f"the chunk map lacks {chunks}, each taken as a document of its own."


_CHECKS: dict[str, Callable[[Scorer], str | None]] = {
    "nothing_judged": _nothing_judged,
    "reversed_list": _reversed,
    "ties": _ties,
    "missing_queries": _missing_queries,
    "repeats_removed": _repeats,
    "unmapped_chunks": _unmapped,
}
