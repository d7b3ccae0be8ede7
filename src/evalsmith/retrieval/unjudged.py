"""Documents that runs rank highly and nobody has judged."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from evalsmith.retrieval.qrels import Qrels
from evalsmith.retrieval.ranking import Ranking


class UnjudgedDocument(NamedTuple):
    query_id: str
    doc_id: str
    text: str
    best_rank: int
    runs: list[str]


def list_unjudged(
    rankings: Mapping[str, tuple[Qrels, Ranking]], texts: Mapping[str, str]
) -> list[UnjudgedDocument]:
    """Each pair once, by query and then by its best rank in any run."""
    tables = [
        table.with_columns(query=qrels.query_ids.gather(table["query"]), run=pl.lit(name))
        for name, (qrels, ranking) in rankings.items()
        for table in ranking.unjudged
    ]
    if not tables:
        return []
    pairs = pl.concat(tables).group_by("query", "doc").agg(pl.col("rank").min(), pl.col("run"))
    return [
        UnjudgedDocument(query, doc, texts.get(query, ""), rank, runs)
        for query, doc, rank, runs in pairs.sort("query", "rank", "doc").iter_rows()
    ]
