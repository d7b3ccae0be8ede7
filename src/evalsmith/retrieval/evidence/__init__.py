"""Labels that quote the text which answers each question. They are matched on passages' text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.retrieval.evidence.matching import Quote
from evalsmith.retrieval.labels import Labels, Queries, joint_label
from evalsmith.retrieval.labels.side_files import describe_query, id_text
from evalsmith.text import canonical, quote, suggest, well_formed

_QUOTE_KEYS = ("quote", "doc")


class Evidence(Labels):
    """`quotes[query]` are that query's quotes. Elsewhere a quote is its place among them all."""

    described: Queries

    def __init__(
        self, sources: Sequence[Source], records: Iterable[tuple[object, Mapping[str, Any]]]
    ) -> None:
        """Each record has a place, and its values by role. A query may have several records."""
        self.described = Queries(joint_label(sources))
        by_query: dict[str, list[Quote]] = {}
        for place, record in records:
            query = id_text(record.get("id"), place)
            describe_query(self.described, query, record, place)
            by_query.setdefault(query, []).extend(_quotes_in(record, place))
        super().__init__(sources, pl.Series(list(by_query), dtype=pl.String))
        self.quotes = [_distinct(by_query[query]) for query in self.query_names]
        self.all_quotes = [each for quotes in self.quotes for each in quotes]
        if not self.all_quotes:
            raise InputError(
                f"{self.label}: no query has evidence, so there is nothing to find. "
                "Quote the text that answers at least one."
            )
        counts = np.array(list(map(len, self.quotes)))
        self.first_quotes = np.cumsum(counts) - counts
        self.queries = np.repeat(np.arange(len(counts)), counts)
        self.sizes = np.array([len(each.text) for each in self.all_quotes], dtype=np.float64)
        self.needs = ("text", "doc") if any(each.doc for each in self.all_quotes) else ("text",)

    def relevant(self) -> dict[str, set[str]]:
        texts = ({each.text for each in quotes} for quotes in self.quotes)
        return dict(zip(self.query_names, texts, strict=True))


def _quotes_in(record: Mapping[str, Any], place: object) -> list[Quote]:
    if "evidence" not in record:
        raise InputError(f'{place}: has no "evidence". Write [] if nothing answers the question.')
    given, doc = record["evidence"], record.get("doc")
    listed = given if isinstance(given, list) else [] if given is None else [given]
    return [_quote(item, doc, place) for item in listed]


def _quote(item: object, doc: object, place: object) -> Quote:
    if isinstance(item, dict):
        for key in item.keys() - _QUOTE_KEYS:
            raise InputError(f"{place}: unknown key {quote(key)}. {suggest(str(key), _QUOTE_KEYS)}")
        doc, item = item.get("doc", doc), item.get("quote")
    if not isinstance(item, str):
        raise InputError(f"{place}: a quote should be text or {{quote, doc}}, not {quote(item)}.")
    if len(item) > limits.QUOTE_CHARACTERS:
        raise InputError(
            f"{place}: a quote is longer than the limit of {limits.QUOTE_CHARACTERS:,} characters."
        )
    made = Quote(canonical(well_formed(item.strip())), None if doc is None else id_text(doc, place))
    if not made.plain:
        raise InputError(f"{place}: a quote is empty. Fill it in or remove it.")
    return made


def _distinct(quotes: list[Quote]) -> list[Quote]:
    """A quote that repeats another, or lies inside it, adds no evidence."""
    if len(quotes) > limits.QUOTES:
        raise InputError(
            f"the query with the quote {quote(quotes[0].text)} has more than the limit of "
            f"{limits.QUOTES:,} quotes."
        )
    kept: list[Quote] = []
    for each in quotes:
        if not any(each.plain in other.plain and each.doc == other.doc for other in kept):
            kept = [k for k in kept if not (k.plain in each.plain and k.doc == each.doc)] + [each]
    return kept
