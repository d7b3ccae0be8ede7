"""Seeded benchmark inputs: `python inputs.py NAME SCALE FOLDER` writes a suite and its data."""

import gzip
import json
import random
import shutil
import sys
from functools import partial
from itertools import accumulate
from pathlib import Path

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


def dump(path, value):
    lines = path.suffix == ".jsonl"
    path.write_text("".join(json.dumps(item) + "\n" for item in (value if lines else [value])))
    return path.name


def evidence(folder, scale, depth=20, size=800, skill=0.8):
    """No passage comes twice, and half have a curly quote.

    `skill` is the chance that a passage with evidence is put near the top. The rest are in random
    order, and a fifth of them are not retrieved.
    """
    rng = random.Random(1)
    letters = "eeeetttaaooiinnsshhrrdlcumwfgypb"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 8))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def sentence():
        text = " ".join(rng.choices(words, cum_weights=weights, k=rng.randint(10, 34)))
        return f"{text.capitalize()}. " if rng.random() > 0.1 else f"It\u2019s {text}.\n\n"

    stock = [sentence() for _ in range(50_000)]
    labels, run = [], []
    for query in range(round(10_000 * scale)):
        sentences = rng.sample(stock, depth * size // 80)
        text = "".join(sentences)
        passages = [text[at : at + size] for at in range(0, depth * size * 5 // 4, size)]
        quotes = rng.sample(sentences[: depth * size // 100], rng.randint(1, 3))
        labels.append({"id": query, "text": sentence(), "evidence": [q.strip() for q in quotes]})
        hits = rng.sample(passages, len(passages))
        for passage in passages:
            if (
                any(q[:30] in passage or q[-30:] in passage for q in quotes)
                and rng.random() < skill
            ):
                hits.insert(rng.randrange(5), hits.pop(hits.index(passage)))
        run.append({"id": query, "hits": [{"text": hit} for hit in hits[:depth]]})
    files = {"qrels": dump(folder / "labels.jsonl", labels), "run": dump(folder / "run.jsonl", run)}
    return {"retrieval": files}


def prompts(folder, scale):
    """The same three checks on every case, which is all that promptfoo's --model-outputs takes."""
    rng, cases = random.Random(1), range(round(10_000 * scale))
    schema = {"type": "object", "required": ["answer", "order"]}
    schema["properties"] = {
        "answer": {"type": "string"},
        "confidence": {"type": "number", "maximum": 1},
    }
    words = ["your", "parcel", "left", "the", "depot", "today", "and", "arrives", "soon"]

    def output(case):
        answer = " ".join(rng.choices(words, k=30)) + (" Refund sent." * (rng.random() > 0.01))
        order = f"ORD-{case:06}" if rng.random() > 0.01 else "unknown"
        return json.dumps({"answer": answer, "order": order, "confidence": rng.random() * 1.01})

    sides = {side: {f"case-{n}": output(n) for n in cases} for side in ("baseline", "candidate")}
    checks = [
        {"type": "contains", "value": "refund"},
        {"type": "regex", "pattern": r"ORD-\d{6}"},
        {"type": "json_schema", "schema": schema},
    ]
    golden = [{"id": f"case-{n}", "input": f"Where is order {n}?", "checks": checks} for n in cases]
    theirs = {"icontains": "refund", "regex": r"ORD-\d{6}", "is-json": schema}
    dump(folder / "assertions.json", [{"type": t, "value": v} for t, v in theirs.items()])
    dump(folder / "outputs.json", list(sides["candidate"].values()))
    files = {
        key: dump(folder / f"{key}.json", v) for key, v in (sides | {"golden": golden}).items()
    }
    return {"prompts": files}


def agent(folder, scale):
    rng, cases, traces = random.Random(1), [], []
    for case in range(round(10_000 * scale)):
        calls = [
            ("find_customer", {"email": f"c{case}@shop.example"}),
            ("get_order", {"order": f"ORD-{case:06}"}),
            ("refund", {"order": f"ORD-{case:06}", "amount": rng.randint(1, 500)}),
            ("send_email", {"to": f"c{case}@shop.example", "template": "refund"}),
        ]
        expected = [
            {"tool": tool, "args": {key: {"type": "exact", "value": v} for key, v in args.items()}}
            for tool, args in calls
        ]
        calls[2][1]["amount"] += rng.random() < 0.03
        messages = [{"role": "user", "content": f"Please refund order {case}."}]
        for at, (tool, args) in enumerate(calls):
            call = {"id": f"c{at}", "type": "function"}
            call["function"] = {"name": tool, "arguments": json.dumps(args)}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": f"c{at}", "content": "ok"})
        cases.append({"id": f"case-{case}", "expected": expected})
        traces.append({"id": f"case-{case}", "trace": messages})
    files = {"cases": cases, "traces": traces}
    return {"agent": {key: dump(folder / f"{key}.jsonl", value) for key, value in files.items()}}


INPUTS = {
    "trec": retrieval,
    "shuffled": partial(retrieval, then=shuffle),
    "ties": partial(retrieval, levels=10, judged=5),
    "long-ids": partial(retrieval, long_ids=True),
    "dense": partial(retrieval, judged=300),
    "wide": partial(retrieval, queries=500_000, depth=10),
    "gzip": partial(retrieval, then=compress),
    "padded": partial(retrieval, name="padded.trec"),
    "msmarco": partial(retrieval, name="msmarco.tsv"),
    "csv": partial(retrieval, name="run.csv"),
    "jsonl": partial(retrieval, name="run.jsonl"),
    "parquet": partial(retrieval, name="run.csv", then=to_parquet),
    "scored-json": partial(retrieval, name="scored.json"),
    "list-json": partial(retrieval, name="lists.json"),
    "chunks": partial(retrieval, name="chunks.trec", options={"chunks": {"separator": "#"}}),
    "baseline": baseline,
    "compare": comparison,
    "evidence": evidence,
    "evidence-random": partial(evidence, skill=0),
    "prompts": prompts,
    "agent": agent,
}

if __name__ == "__main__":
    name, scale, folder = sys.argv[1], float(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    dump(folder / "evalsmith.yaml", INPUTS[name](folder, scale))
