"""Rule out, for many quotes at once, the passages that cannot hold a part of them."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from evalsmith.retrieval.evidence.overlaps import Passages, Quote
from evalsmith.retrieval.evidence.plain_text import normal_forms
from evalsmith.retrieval.labels import places_within


class Screened(NamedTuple):
    """Where a quote may be among one query's passages."""

    # The first passage that has its very text, and the offset of that.
    verbatim: tuple[int, int] | None
    # The passages that hold its ending, or whose ending it holds.
    near: list[int]


def screen(
    queries: Sequence[tuple[Sequence[Quote], Passages]], *, to_the_end: bool
) -> dict[Quote, Screened]:
    """Unless `to_the_end`, no passage is looked at after one that has the quote verbatim."""
    screened: dict[Quote, Screened] = {}
    texts: list[str] = []
    starts, counts, depths = [], [], []
    for quotes, passages in queries:
        depth = 0
        for quote in quotes:
            verbatim = passages.first_with(quote)
            screened[quote] = Screened(verbatim, [])
            starts.append(len(texts))
            counts.append(verbatim[0] if verbatim and not to_the_end else len(passages.texts))
            depth = max(depth, counts[-1])
        texts += passages.texts[:depth]
        depths.append(depth)
    if not texts:
        return screened
    forms = normal_forms(texts)
    remaining = iter(forms.to_list())
    for (_, passages), depth in zip(queries, depths, strict=True):
        passages.plain += islice(remaining, depth)
    # A row for each quote and passage.
    owners = np.repeat(np.arange(len(counts)), counts)
    numbers = places_within(owners) - 1
    pairs = pl.DataFrame(
        {
            "text": forms.gather(np.repeat(starts, counts) + numbers),
            "quote": pl.Series([quote.plain for quote in screened]).gather(owners),
            "shortest": np.repeat([quote.shortest for quote in screened], counts),
        }
    )
    is_near = pairs.select(_holds_ending("text", "quote") | _holds_ending("quote", "text"))
    rows, near = np.flatnonzero(is_near.to_series()), [each.near for each in screened.values()]
    for owner, number in zip(owners[rows].tolist(), numbers[rows].tolist(), strict=True):
        near[owner].append(number)
    return screened


def _holds_ending(column: str, other: str) -> pl.Expr:
    return pl.col(column).str.contains(pl.col(other).str.tail("shortest"), literal=True)
