"""Labels that quote the text which answers each question. They are matched on passages' text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.retrieval.evidence.overlaps import Passages, Quote, long_overlaps
from evalsmith.retrieval.labels import Labels, Queries, joint_label
from evalsmith.retrieval.labels.side_files import describe_query, id_text
from evalsmith.text import canonical, quote, suggest, well_formed

_QUOTE_KEYS = ("quote", "doc")
_KEYS = (*_QUOTE_KEYS, "anyOf")

# One thing to find: a quote, or several of which any will do.
Fact = tuple[Quote, ...]


class Evidence(Labels):
    """`facts[query]` are what that query needs. Elsewhere a fact is its place among them all."""

    described: Queries

    def __init__(
        self, sources: Sequence[Source], records: Iterable[tuple[object, Mapping[str, Any]]]
    ) -> None:
        """Each record has a place, and its values by role. A query may have several records."""
        self.described = Queries(joint_label(sources))
        by_query: dict[str, list[Fact]] = {}
        for place, record in records:
            query = id_text(record.get("id"), place)
            describe_query(self.described, query, record, place)
            by_query.setdefault(query, []).extend(_facts_in(record, place))
        super().__init__(sources, pl.Series(list(by_query), dtype=pl.String))
        self.facts = [_distinct(by_query[query]) for query in self.query_names]
        self.all_facts = [fact for facts in self.facts for fact in facts]
        if not self.all_facts:
            raise InputError(
                f"{self.label}: no query has evidence, so there is nothing to find. "
                "Quote the text that answers at least one."
            )
        counts = np.array(list(map(len, self.facts)))
        self.first_facts = np.cumsum(counts) - counts
        self.queries = np.repeat(np.arange(len(counts)), counts)
        self.sizes = np.array(list(map(size_of, self.all_facts)), dtype=np.float64)
        names_documents = any(each.doc for fact in self.all_facts for each in fact)
        self.needs = ("text", "doc") if names_documents else ("text",)

    def relevant(self, *, with_misses: bool = False) -> dict[str, set[str]]:
        return {
            query: {f"{each.doc or ''}: {each.text}" for fact in facts for each in fact}
            for query, facts in zip(self.query_names, self.facts, strict=True)
        }


def size_of(fact: Fact) -> int:
    """The fewest characters that state it."""
    return min(len(each.text) for each in fact)


def _facts_in(record: Mapping[str, Any], place: object) -> list[Fact]:
    if "evidence" not in record:
        raise InputError(f'{place}: has no "evidence". Write [] if nothing answers the question.')
    given, doc = record["evidence"], record.get("doc")
    listed = given if isinstance(given, list) else [] if given is None else [given]
    return [_fact(item, doc, place) for item in listed]


def _fact(item: object, doc: object, place: object) -> Fact:
    if not (isinstance(item, dict) and "anyOf" in item):
        return (_quote(item, doc, place),)
    if len(item) > 1 or not (isinstance(quotes := item["anyOf"], list) and quotes):
        raise InputError(f'{place}: write {{"anyOf": [quote, ...]}}, not {quote(item)}.')
    return tuple(_quote(each, doc, place) for each in quotes)


def _quote(item: object, doc: object, place: object) -> Quote:
    if isinstance(item, dict):
        for key in item.keys() - _QUOTE_KEYS:
            hint = "It cannot be nested." if key == "anyOf" else suggest(str(key), _KEYS)
            raise InputError(f"{place}: unknown key {quote(key)}. {hint}")
        doc, item = item.get("doc", doc), item.get("quote")
    if not isinstance(item, str):
        raise InputError(f"{place}: a quote should be text or {{quote, doc}}, not {quote(item)}.")
    if len(item) > limits.QUOTE_CHARACTERS:
        raise InputError(
            f"{place}: a quote is longer than the limit of {limits.QUOTE_CHARACTERS:,} characters."
        )
    made = Quote(canonical(well_formed(item.strip())), None if doc is None else id_text(doc, place))
    if not made.text:
        raise InputError(f"{place}: a quote is empty. Fill it in or remove it.")
    return made


def _distinct(facts: list[Fact]) -> list[Fact]:
    """A quote that repeats another, or lies inside it, adds no evidence."""
    if sum(map(len, facts)) > limits.QUOTES:
        raise InputError(
            f"the query with the quote {quote(facts[0][0].text)} has more than the limit of "
            f"{limits.QUOTES:,} quotes."
        )
    # Nearly always, no quote stands in another.
    forms = [each.plain for fact in facts for each in fact]
    joined = " ".join(forms)
    if all(form and joined.count(form) == 1 for form in forms):
        return facts
    kept: list[Fact] = []
    for fact in facts:
        if not any(_implies(other, fact) for other in kept):
            kept = [*(other for other in kept if not _implies(fact, other)), fact]
    return kept


def _implies(fact: Fact, other: Fact) -> bool:
    """Whether whoever finds `fact` has found `other` too."""
    return all(any(_holds(outer, inner) for inner in other) for outer in fact)


def _holds(outer: Quote, inner: Quote) -> bool:
    if outer.doc != inner.doc or inner.plain not in outer.plain:
        return False
    if not inner.plain:
        return inner.text in outer.text
    passages = Passages([outer.text])
    passages.normalised()
    found = long_overlaps(inner, passages, 0, len(inner.plain))
    return any(piece.size == len(inner.plain) for piece in found)
