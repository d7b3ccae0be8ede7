"""Runs judged by ids, in every format."""

import gzip
import json
import shutil
from functools import partial

import numpy as np
import polars as pl

PASSAGES = 8_841_823
QUERIES_AT_ONCE = 1000


def rankings(queries, depth, judged=1, system=0, levels=None, long_ids=False):
    """Yield (run, qrels) frames shaped like MS MARCO's dev set. Systems share their documents."""
    step = max(1, QUERIES_AT_ONCE * 1000 // depth)
    for first in range(0, queries, step):
        count = min(step, queries - first)
        rng = np.random.default_rng(first)
        ids = (np.arange(first, first + count) * 7919 + 13) % 10_000_019
        gaps = rng.integers(1, PASSAGES // depth, (count, depth))
        docs = (rng.integers(0, PASSAGES, (count, 1)) + gaps.cumsum(axis=1)) % PASSAGES
        docs = rng.permuted(docs, axis=1)
        grades = rng.integers(0, 4, (count, judged))
        grades[:, 0] = np.maximum(grades[:, 0], 1)
        scores = np.random.default_rng([first, system]).gamma(9, 1.2, (count, depth))
        scores[:, :judged] += grades * (5 + system / 10)
        scores = np.floor(scores * levels / 30) if levels else scores.round(4)
        order = np.argsort(-scores, axis=1)
        run = {
            "query_id": ids.repeat(depth),
            "doc_id": np.take_along_axis(docs, order, axis=1).ravel(),
            "rank": np.tile(np.arange(1, depth + 1), count),
            "score": np.take_along_axis(scores, order, axis=1).ravel(),
        }
        qrels = {"query_id": ids.repeat(judged), "doc_id": docs[:, :judged].ravel()}
        doc = pl.col("doc_id").cast(pl.String)
        if long_ids:
            doc = "https://help.example/articles/2026/how-to/" + doc + "/index.html"
        frames = (pl.DataFrame(run), pl.DataFrame(qrels | {"grade": grades.ravel()}))
        yield tuple(frame.with_columns(doc_id=doc) for frame in frames)


def trec(run, out, _first):
    columns = ("query_id", pl.lit("Q0").alias("q0"), "doc_id", "rank", "score", pl.lit("bm25"))
    run.select(columns).write_csv(out, separator=" ", include_header=False, float_precision=6)


def padded(run, out, _first):
    line = pl.format("{}\tQ0\t{}\t{}\t  {}\tbm25", "query_id", "doc_id", "rank", "score")
    run.select(line).write_csv(out, include_header=False, line_terminator="\r\n")


def chunked(run, out, first):
    half = pl.col("rank") % 2 == 0
    doc = pl.when(half).then(pl.col("doc_id").shift()).otherwise("doc_id")
    trec(run.with_columns(doc_id=pl.format("{}#{}", doc, pl.col("rank") % 7)), out, first)


def keyed_json(scored, run, out, first):
    lists = run.group_by("query_id", maintain_order=True).agg("doc_id", "score").iter_rows()
    entries = {q: dict(zip(d, s, strict=True)) if scored else d for q, d, s in lists}
    out.write(("{" if first else ", ").encode() + json.dumps(entries)[1:-1].encode())


WRITERS = {
    "run.trec": trec,
    "padded.trec": padded,
    "chunks.trec": chunked,
    "msmarco.tsv": lambda run, out, _: run[:, :3].write_csv(
        out, separator="\t", include_header=False
    ),
    "run.csv": lambda run, out, first: run.write_csv(out, include_header=first),
    "run.jsonl": lambda run, out, _: run.write_ndjson(out),
    "scored.json": partial(keyed_json, True),
    "lists.json": partial(keyed_json, False),
}


def write_run(folder, name, scale, queries=6980, depth=1000, prefix="", **shape):
    path = folder / (prefix + name)
    with path.open("wb") as run_file, (folder / "qrels.trec").open("wb") as qrels_file:
        for at, (run, qrels) in enumerate(rankings(round(queries * scale), depth, **shape)):
            WRITERS[name](run, run_file, at == 0)
            qrels = qrels.select("query_id", pl.lit(0), "doc_id", "grade")
            qrels.write_csv(qrels_file, separator=" ", include_header=False)
        run_file.write(b"}" if name.endswith(".json") else b"")
    return path


def shuffle(path):
    lines = pl.read_csv(path, has_header=False, separator="\0")
    lines.sample(fraction=1, shuffle=True, seed=1).write_csv(path, include_header=False)
    return path


def compress(path):
    packed = path.with_name(path.name + ".gz")
    with path.open("rb") as plain, gzip.open(packed, "wb", compresslevel=4) as out:
        shutil.copyfileobj(plain, out)
    path.unlink()
    return packed


def to_parquet(path):
    pl.scan_csv(path, schema_overrides={"doc_id": pl.String}).sink_parquet(
        path.with_suffix(".parquet")
    )
    path.unlink()
    return path.with_suffix(".parquet")


def retrieval(folder, scale, name="run.trec", then=None, options=None, **shape):
    path = write_run(folder, name, scale, **shape)
    path = then(path) if then else path
    return {"retrieval": {"qrels": "qrels.trec", "run": path.name, **(options or {})}}


def baseline(folder, scale):
    main = write_run(folder, "run.trec", scale, prefix="main-", system=1)
    return retrieval(folder, scale, options={"baseline": main.name, "maxDrop": {"ndcg@10": 0.05}})


def comparison(folder, scale):
    runs = [write_run(folder, "run.trec", scale, prefix=f"{n}-", system=n) for n in range(3)]
    configs = [{"name": run.name, "run": run.name} for run in runs]
    return {
        "compare": {"qrels": "qrels.trec", "configs": configs, "bootstrap": {"samples": 10_000}}
    }
