"""Seeded benchmark inputs. Each writes its data to a folder, and returns the suite."""

from functools import partial

from .cases import agent, answers, conversations, prompts, samples, sheet, spans, variants
from .frameworks import TRACE_FORMATS
from .passages import evidence, pipeline
from .runs import baseline, comparison, compress, retrieval, shuffle, to_parquet

__all__ = ["INPUTS", "TRACE_FORMATS"]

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
    "samples": samples,
    "agent": agent,
    "answers": answers,
    "spans": spans,
    "pipeline": pipeline,
    "conversations": conversations,
    "sheet": sheet,
    "variants": variants,
}
