"""Signs that a run's numbers do not mean what the user thinks.

A warning is `blocking` if a regression could pass a gate behind it. Most signs only lower a run's
scores, which is harmless to a gate; in a baseline the same signs hide a drop.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from evalsmith.base import ResultWarning
from evalsmith.errors import InputError
from evalsmith.retrieval.detail_models import QuoteProblem
from evalsmith.retrieval.labels import Queries
from evalsmith.retrieval.metric_names import Cutoff, Metric, parse_metric
from evalsmith.retrieval.ranking.metrics import IdScorer, IdTruth
from evalsmith.retrieval.scoring import Column, Scorer, Scores, Truth
from evalsmith.text import count, quote, sample

# What a run is to the gates. A config of a comparison, or a baseline without a drop limit, is idle.
Role = Literal["run", "baseline", "idle"]

DEPTH = 10
CHUNK_SEPARATORS = ("#", "::", "__", "_chunk_", "-chunk-")
_RARER_SEPARATORS = ("_", ":", "-", "/", ".", "|", "@", "~")
_WIDE_JUDGED_GAP = 0.15
# In shorter lists, a relevant hit is often last by chance.
LONG_LIST = 5
_NDCG = Metric("ndcg", Cutoff(DEPTH))
# These show that something was not checked at all. The rest are guesses, which `accept` can lift.
_PROVABLE = ("nothing_judged", "no_judged_misses", "outdated_quotes")


def warning(code: str, message: str, *, blocking: bool = False) -> ResultWarning:
    guess = blocking and code not in _PROVABLE
    return ResultWarning(code=code, message=message, blocking=blocking or None, guess=guess or None)


def queries_text(number: int, kind: str = "") -> str:
    return count(number, f"{kind} query".strip(), f"{kind} queries".strip())


def run_warnings(
    name: str, scorer: Scorer, role: Role, minimums: Iterable[str] = ()
) -> list[ResultWarning]:
    """`name` says which run is meant, and `minimums` which of its metrics have one."""
    by_id = scorer if isinstance(scorer, IdScorer) else None
    found = {
        "nothing_judged": _nothing_judged(by_id) if by_id else _no_evidence(scorer),
        "reversed_list": _reversed(scorer),
        "ties": _ties(by_id) if by_id else None,
        "missing_queries": _missing_queries(scorer),
        "failed_queries": _failed_queries(scorer),
        "repeats_removed": _repeats(by_id) if by_id else None,
        "unmapped_chunks": unmapped(scorer),
    }
    blocking = {"nothing_judged"} if role == "baseline" else set()
    if role != "idle" and scorer.lists.has_ranks:
        # The order that was served is in the file, and the tied scores hide it.
        blocking.add("ties")
    if found["reversed_list"] and _order_matters(scorer, minimums):
        blocking.add("reversed_list")
    return [
        warning(code, f"{name}: {problem}", blocking=code in blocking)
        for code, problem in found.items()
        if problem
    ]


def label_warnings(truth: Truth, *, judged_only: bool, has_limits: bool) -> list[ResultWarning]:
    warnings = []
    if has_limits and len(truth.skipped) > len(truth.scored):
        message = (
            f"{truth.labels.label}: {len(truth.skipped):,} of {queries_text(truth.size)} have "
            "nothing relevant, so a drop on most queries would not show. Label them, remove them, "
            "or set `emptyQueries: zero`."
        )
        warnings.append(warning("mostly_skipped", message, blocking=True))
    if not isinstance(truth, IdTruth):
        return warnings
    if not truth.relevant.any():
        highest = f"{truth.grades.max():g}"
        message = (
            f"No grade reaches minGrade (the highest is {highest}), so only nDCG can be above 0."
        )
        warnings.append(warning("nothing_relevant", message))
    if judged_only and truth.is_relevant[truth.grades >= 0].all():
        message = (
            f"judgedOnly removes every miss, as {truth.labels.label} judges only relevant "
            "documents. Record misses with grade 0, or remove the option."
        )
        warnings.append(warning("no_judged_misses", message, blocking=True))
    return warnings


def query_warnings(
    queries: Queries | None, ids: list[str], *, has_tag_gates: bool
) -> list[ResultWarning]:
    absent = [query for query in ids if query not in queries.tags] if queries else []
    if not (queries and absent):
        return []
    if len(absent) == len(ids):
        raise InputError(
            f"{queries.label}: shares no query with the qrels. It has "
            f"{sample(queries.tags) or 'none'}; the qrels have {sample(ids)}."
        )
    lacking = queries_text(len(absent), "scored")
    message = f"{queries.label}: lacks {lacking} ({sample(absent)}), so no slice includes them."
    return [warning("missing_query_texts", message, blocking=has_tag_gates)]


def outdated_labels(name: str, outdated: Sequence[QuoteProblem]) -> list[ResultWarning]:
    if not outdated:
        return []
    first, queries = outdated[0], sample(dict.fromkeys(each.query_id for each in outdated))
    now = f" The nearest text is {quote(first.nearest.text, 200)}." if first.nearest else ""
    message = (
        f"{name}: the documents no longer have {count(len(outdated), 'quote')}, of {queries}. "
        f"The first is {quote(first.quote, 200)}.{now} Update the label, or restore the text."
    )
    return [warning("outdated_quotes", message, blocking=True)]


def short_lists(name: str, scorer: Scorer, metrics: Iterable[str]) -> list[ResultWarning]:
    """A size that the saved passages do not fill is not the size that was asked for."""
    cutoffs = (parse_metric(metric).cutoff for metric in metrics)
    size = max((cutoff.number for cutoff in cutoffs if cutoff and cutoff.is_size), default=0)
    saved = scorer.retrieved(None) if size else None
    if saved is None:
        return []
    saved = saved[scorer.truth.scored][scorer.lists.sizes[scorer.truth.scored] > 0]
    if not (short := saved[saved < size]).size:
        return []
    message = (
        f"{name}: the passages of {len(short):,} of {queries_text(len(saved))} are too short to "
        f"fill {size:,} characters (they have {short.mean():,.0f} on average). Save more hits, or "
        "ask for a smaller size."
    )
    return [warning("short_lists", message)]


def shallow_baseline(name: str, before: Scorer, after: Scorer) -> list[ResultWarning]:
    """Fewer hits are an honest choice, so this never blocks. Passages are told by their size."""
    shared = before.lists.sizes > 0
    old, new = (np.minimum(each.lists.sizes[shared], DEPTH).mean() for each in (before, after))
    if 2 * old >= new or not isinstance(before, IdScorer):
        return []
    message = (
        f"{name}: has {old:.1f} hits in each top {DEPTH}, where the run has {new:.1f}. Some of a "
        "gain may come from that alone."
    )
    return [warning("shallow_baseline", message)]


def _judged_share(scorer: Scorer) -> float | None:
    """None where the labels hold no misses: being unjudged is then just being wrong."""
    if not isinstance(scorer, IdScorer) or not scorer.truth.has_misses:
        return None
    has_list = scorer.ranking.lengths > 0
    return float(scorer.judged(DEPTH)[has_list].mean()) if has_list.any() else None


def is_less_judged(one: Scorer, other: Scorer) -> bool:
    return (_judged_share(other) or 0) - (_judged_share(one) or 0) >= _WIDE_JUDGED_GAP


def uneven_judging(scorers: Mapping[str, Scorer]) -> list[ResultWarning]:
    shares = {n: share for n, s in scorers.items() if (share := _judged_share(s)) is not None}
    if not shares or max(shares.values()) - min(shares.values()) < _WIDE_JUDGED_GAP:
        return []
    least, most = min(shares, key=shares.__getitem__), max(shares, key=shares.__getitem__)
    message = (
        f"judged@{DEPTH} is {shares[least]:.2f} for {quote(least)} but {shares[most]:.2f} for "
        f"{quote(most)}. Unjudged documents count as not relevant, so {quote(least)} may be "
        "underrated. `evalsmith unjudged` lists what to grade."
    )
    return [warning("uneven_judging", message)]


def _of_scored(scorer: Scorer, queries: Column) -> str:
    judged = queries_text(len(scorer.truth.scored), "judged")
    return f"{len(queries):,} of {judged} ({sample(scorer.truth.ids(queries))})"


def _missing_queries(scorer: Scorer) -> str | None:
    scored = scorer.truth.scored
    missing = scored[~scorer.lists.answered[scored]]
    return f"has no list for {_of_scored(scorer, missing)}." if len(missing) else None


def _failed_queries(scorer: Scorer) -> str | None:
    if not len(failed := scorer.failed()):
        return None
    return (
        f"retrieval failed for {_of_scored(scorer, failed)}. They score 0 in a run, and are left "
        f"out of a baseline. The first error: {quote(scorer.lists.failures[failed[0]], 200)}."
    )


def _no_evidence(scorer: Scorer) -> str | None:
    texts, docs = scorer.lists.sample_texts, scorer.lists.sample_docs
    if not texts or scorer.score(Metric("mrr", None)).any():
        return None
    message = f"no passage holds any evidence. Its passages are like {sample(texts)}"
    if "doc" in scorer.truth.labels.needs:
        return (
            f"{message}, from documents like {sample(docs[:3])}. A quote counts only in its own "
            "document: name the hits' with `columns: {doc: metadata.source}`, or set `chunks`."
        )
    return f"{message}. Each hit must be a passage's text, not its id."


def _nothing_judged(scorer: IdScorer) -> str | None:
    retrieved, judged = scorer.lists.sample_docs, scorer.truth.qrels.docs
    if len(scorer.queries) or not retrieved:
        return None
    message = (
        f"no retrieved document is judged. It has ids like {sample(retrieved[:3])}; the qrels "
        f"have ids like {sample(judged.head(3).to_list())}."
    )
    known = set(judged.to_list())
    helped = {
        separator: sum(doc.rpartition(separator)[0] in known for doc in retrieved)
        for separator in (*CHUNK_SEPARATORS, *_RARER_SEPARATORS)
    }
    best = max(helped, key=helped.__getitem__)
    if helped[best]:
        return (
            f"{message} These look like chunks of judged documents: set "
            f'`chunks: {{separator: "{best}"}}` (--chunk-separator).'
        )
    return (
        f"{message} Both must use the same ids. If a hit keeps its document's id elsewhere, name "
        "the place, as in `columns: {doc: metadata.source}`."
    )


def gains_by_reversing(scorer: Scorer) -> tuple[Metric, Scores, Scores] | None:
    """A metric with its scores as they are and reversed, if reversing consistently raises it."""
    metric = _NDCG if isinstance(scorer, IdScorer) else Metric("mrr", None)
    forward, backward = (s[scorer.truth.scored] for s in scorer.both_ways(metric))
    gains = backward - forward
    # A poor run does better reversed half the time; only a consistent gain is a sign.
    if len(gains) < 3 or gains.mean() <= 3 * gains.std() / math.sqrt(len(gains)):
        return None
    return metric, forward, backward


def _order_matters(scorer: Scorer, metrics: Iterable[str]) -> bool:
    sizes, backward = scorer.lists.sizes, scorer.reversed()
    return bool(sizes.sum() >= LONG_LIST * np.count_nonzero(sizes)) and any(
        not np.allclose(scorer.score(metric), backward.score(metric))
        for metric in map(parse_metric, metrics)
    )


def _reversed(scorer: Scorer) -> str | None:
    if (found := gains_by_reversing(scorer)) is None:
        return None
    metric, forward, backward = found[0], found[1].mean(), found[2].mean()
    if backward - forward <= max(0.05, forward / 2):
        return None
    return (
        f"scores far better reversed ({metric} {backward:.3f}, against {forward:.3f}). Lists go "
        "best first, and a higher score ranks first: is it stored worst first, or scored by "
        "distance? For distances, set `orderBy: distance`."
    )


def tie_range(scorer: IdScorer) -> tuple[float, float] | None:
    """The lowest and highest nDCG that the order of ties could give, if they are far apart."""
    ranking = scorer.ranking
    if not ((ranking.tie_firsts < ranking.tie_lasts) & (ranking.tie_firsts <= DEPTH)).any():
        return None
    orders = scorer.tie_orders(DEPTH)
    high, low = (scorer.ndcg(DEPTH, ranks=ranks)[scorer.truth.scored].mean() for ranks in orders)
    return (low, high) if high - low >= max(0.02, 0.15 * high) else None


def _ties(scorer: IdScorer) -> str | None:
    if not (found := tie_range(scorer)):
        return None
    low, high = found
    advice = "Save more digits."
    if scorer.lists.has_ranks:
        advice = "Set `orderBy: position` to follow the ranks, or `orderBy: score` to accept that."
    return (
        f"tied scores decide much of the result: ndcg@{DEPTH} could be anything from {low:.3f} to "
        f"{high:.3f}. Ties go by descending document id, as in trec_eval. {advice}"
    )


def _repeats(scorer: IdScorer) -> str | None:
    """Chunks repeat their documents by design."""
    if not scorer.ranking.repeats or scorer.run.is_chunked:
        return None
    return f"{count(scorer.ranking.repeats, 'repeat')} removed; a document keeps its best place."


def unmapped(scorer: Scorer) -> str | None:
    if not scorer.lists.unmapped_chunks:
        return None
    chunks = count(scorer.lists.unmapped_chunks, "retrieved chunk")
    return (
        f"the chunk map lacks {chunks}, each taken as a document of its own. A baseline or a "
        "config can have its own map, as in `baseline: {path: main.json, chunks: {map: ...}}`."
    )
