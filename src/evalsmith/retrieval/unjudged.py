"""Documents that runs rank highly and nobody has judged."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from evalsmith.errors import InputError
from evalsmith.retrieval.labels import Labels, Qrels
from evalsmith.retrieval.ranking import rank_run
from evalsmith.retrieval.ranking.streaming import Run


class UnjudgedDocument(NamedTuple):
    query_id: str
    doc_id: str
    text: str
    best_rank: int
    runs: list[str]
    passage: str


def list_unjudged(
    runs: Mapping[str, tuple[Labels, Run]], texts: Mapping[str, str], depth: int
) -> list[UnjudgedDocument]:
    """Each pair once, by query and then by its best rank in any run."""
    tables = []
    for name, (qrels, run) in runs.items():
        if not isinstance(qrels, Qrels):
            raise InputError(
                f"{qrels.label}: quotes evidence, so no document is judged or unjudged. "
                "`evalsmith explain ID` shows a query's passages."
            )
        top = rank_run(run, qrels, depth, with_texts=True).top.filter(pl.col("grade").is_null())
        tables.append(
            top.with_columns(query=qrels.query_ids.gather(top["query"]), run=pl.lit(name))
        )
    pairs = (
        pl.concat(tables)
        .group_by("query", "doc")
        .agg(pl.col("rank").min(), pl.col("run"), pl.col("text").drop_nulls().first())
        .sort("query", "rank", "doc")
    )
    return [
        UnjudgedDocument(query, doc, texts.get(query, ""), rank, names, passage or "")
        for query, doc, rank, names, passage in pairs.iter_rows()
    ]
