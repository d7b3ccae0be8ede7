"""Are the quotes still in the documents, and rare enough there to mean something?"""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import polars as pl
from rapidfuzz import fuzz

from evalsmith import limits, progress
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX
from evalsmith.files.reading import read_text
from evalsmith.files.records import records_by_role
from evalsmith.files.sources import File, Inline, Source, refuse_order
from evalsmith.retrieval.detail_models import LabelCheck, Nearest, QuoteProblem
from evalsmith.retrieval.evidence import Evidence
from evalsmith.retrieval.evidence.overlaps import Passages, Piece, Quote, says_the_same
from evalsmith.retrieval.labels.files import question_set
from evalsmith.retrieval.labels.side_files import id_text
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.readers.roles import DOC_NAMES, TEXT_NAMES
from evalsmith.text import clip, count, well_formed
from evalsmith.text import quote as quoted

_ROLES = {"id": ("id", *DOC_NAMES[:-1]), "text": (*TEXT_NAMES, "document"), "title": ("title",)}
_RECORD_SUFFIXES = (*FORMAT_BY_SUFFIX, ".json", ".csv", ".tsv", ".parquet")

# A quote in more places than this says little about which passage was retrieved.
MOST_PLACES = 3
_OPENING = 24
_SHOWN = 1000
_PROBE, _PROBES = 12, 16
_PLACES_PER_PROBE = 200
_MOST_NEAREST = 500
_NEAR_ENOUGH = 60

# A document's number, and a position in its normal form.
Place = tuple[int, int]


@dataclass
class Corpus:
    label: str
    ids: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    # The files of a folder that are not text.
    unread: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, name: str, text: str) -> None:
        self.size += len(text)
        if self.size > limits.CORPUS_CHARACTERS:
            raise InputError(
                f"{self.label}: has more than the limit of {limits.CORPUS_CHARACTERS:,} "
                "characters. Name the part that the labels quote."
            )
        self.ids.append(well_formed(name))
        self.texts.append(well_formed(text))

    def is_called(self, document: int, name: str) -> bool:
        """A file goes by its path, which may start further up, or by its name less the ending."""
        own = self.ids[document]
        path = PurePosixPath(own)
        return name in (own, path.name, path.stem, own.removesuffix(path.suffix)) or name.endswith(
            f"/{own}"
        )


def read_corpus(source: Source) -> Corpus:
    refuse_order(source)
    corpus = Corpus(source.label)
    if isinstance(source, File) and source.is_folder():
        files = list(_files_under(source, "", set()))
        for done, (name, file) in enumerate(files, 1):
            try:
                text = read_text(file)
            except InputError:
                corpus.unread.append(well_formed(name))
            else:
                corpus.add(name, text)
            progress.report(f"Reading {source.label}", done, len(files))
    elif isinstance(source, File) and not (source.format or source.suffix in _RECORD_SUFFIXES):
        corpus.add(source.path.name, read_text(source))
    else:
        _add_records(corpus, source)
    if not corpus.texts:
        unread = (
            f" {quoted(corpus.unread[0])} is not UTF-8 text, or is empty." if corpus.unread else ""
        )
        raise InputError(f"{source.label}: has no text documents.{unread}")
    return corpus


def _files_under(folder: File, prefix: str, seen: set[str]) -> Iterator[tuple[str, File]]:
    """`seen` holds the folders so far, so that a link cannot lead round in a circle."""
    if (real := os.path.realpath(folder.path)) in seen:
        return
    seen.add(real)
    for child in folder.children():
        if child.is_folder():
            yield from _files_under(child, f"{prefix}{child.path.name}/", seen)
        else:
            yield prefix + child.path.name, child


def _add_records(corpus: Corpus, source: Source) -> None:
    if (questions := question_set(source)) and "corpus" in questions:
        source = Inline(questions["corpus"], source.label)
    for number, (place, row) in enumerate(records_by_role(source, _ROLES, ("text",)), 1):
        text, title = row["text"], row.get("title")
        if not isinstance(text, str):
            raise InputError(f"{place}: a document's text should be text, not {quoted(text)}.")
        name = str(number) if row.get("id") is None else id_text(row["id"], place)
        corpus.add(name, f"{title}\n{text}" if title and isinstance(title, str) else text)


def check_labels(loader: Loader, labels: object, corpus: object) -> LabelCheck:
    evidence = loader.labels(labels, "evidence")
    if not isinstance(evidence, Evidence):
        raise InputError(
            f"{evidence.label}: judges documents by id, so it has no quotes to check. "
            'Each row should have "evidence": ["the text that answers the question"].'
        )
    documents = read_corpus(loader.folder.source(corpus, "corpus"))
    quotes = [
        (evidence.query_names[query], each)
        for query, fact in zip(evidence.queries, evidence.all_facts, strict=True)
        for each in fact
    ]
    missing, common = _problems(quotes, documents)
    return LabelCheck(
        passed=not (missing or common),
        summary=_summary(len(quotes), len(documents.ids), len(missing), len(common)),
        queries=len(evidence.query_names),
        quotes=len(quotes),
        documents=len(documents.ids),
        missing=len(missing),
        common=len(common),
        problems=[*missing, *common],
        unread_files=documents.unread,
    )


def outdated_quotes(evidence: Evidence, facts: Iterable[int], corpus: Source) -> list[QuoteProblem]:
    """The quotes of those `facts` that no run could find, as the documents no longer have them."""
    owned = [(evidence.query_names[evidence.queries[at]], evidence.all_facts[at]) for at in facts]
    quotes = [(query, each) for query, fact in owned for each in fact]
    missing = {(p.query_id, p.quote, p.doc): p for p in _problems(quotes, read_corpus(corpus))[0]}
    outdated = []
    for query, fact in owned:
        keys = [(query, clip(each.text, _SHOWN), each.doc) for each in fact]
        if all(key in missing for key in keys):
            outdated.append(missing[keys[0]])
    return outdated


def _problems(
    labelled: Sequence[tuple[str, Quote]], corpus: Corpus
) -> tuple[list[QuoteProblem], list[QuoteProblem]]:
    """The quotes that are missing, and those that are too common. Each comes with its query."""
    texts, quotes = Passages(corpus.texts), [each for _, each in labelled]
    patterns = {each.plain[:_OPENING] for each in quotes if each.plain}
    openings = _search(texts.normalised(), patterns) if patterns else {}
    places = [
        len(list(_places_of(each, openings[each.plain[:_OPENING]], corpus, texts)))
        if each.plain
        else sum(text.count(each.text) for text in corpus.texts)
        for each in quotes
    ]
    missing = [at for at, found in enumerate(places) if not found]
    sought = [quotes[at] for at in missing[:_MOST_NEAREST]]
    nearest = dict(zip(missing, _nearest(sought, corpus, texts), strict=False))

    def problem(at: int) -> QuoteProblem:
        return QuoteProblem(
            query_id=labelled[at][0],
            problem="common" if places[at] else "missing",
            quote=clip(quotes[at].text, _SHOWN),
            doc=quotes[at].doc,
            places=places[at],
            nearest=nearest.get(at),
        )

    common = [at for at, found in enumerate(places) if found > MOST_PLACES]
    return list(map(problem, missing)), list(map(problem, common))


def _summary(quotes: int, documents: int, missing: int, common: int) -> str:
    checked = f"{count(quotes, 'quote')} checked against {count(documents, 'document')}"
    faults = [f"{n:,} {fault}" for n, fault in ((missing, "missing"), (common, "too common")) if n]
    return f"{checked}: {' and '.join(faults) or 'all found'}"


def _search(
    texts: Sequence[str], patterns: Collection[str], most: int | None = None
) -> dict[str, list[Place]]:
    """Where each pattern is, from one pass over all the texts."""
    column, sought = pl.col("text").str, pl.lit(list(patterns), dtype=pl.List(pl.String))
    found = (
        pl.DataFrame({"text": texts}, schema={"text": pl.String})
        .with_row_index("document")
        .select(
            "document",
            pattern=column.extract_many(sought, overlapping=True),
            position=column.find_many(sought, overlapping=True),
        )
        .explode("pattern", "position")
        .drop_nulls()
    )
    if most is not None:
        found = found.filter(pl.int_range(pl.len()).over("pattern") < most)
    places = defaultdict(list)
    for document, pattern, position in found.iter_rows():
        places[pattern].append((document, position))
    return places


def _places_of(
    quote: Quote, openings: Sequence[Place], corpus: Corpus, texts: Passages
) -> Iterator[Place]:
    for document, at in openings:
        if (
            texts.plain[document].startswith(quote.plain, at)
            and (quote.doc is None or corpus.is_called(document, quote.doc))
            and says_the_same(Piece(document, at, 0, len(quote.plain)), quote, texts)
        ):
            yield document, at


def _probes(quote: Quote) -> list[tuple[int, str]]:
    """Short stretches from all over a quote. An edit spoils only some of them."""
    size = min(_PROBE, max(len(quote.plain) // 4, 2))
    last = max(len(quote.plain) - size, 0)
    starts = {last * step // (_PROBES - 1) for step in range(_PROBES)}
    return [(start, quote.plain[start : start + size]) for start in sorted(starts) if quote.plain]


def _nearest(quotes: Sequence[Quote], corpus: Corpus, texts: Passages) -> Iterator[Nearest | None]:
    probes = list(map(_probes, quotes))
    patterns = {probe for each in probes for _, probe in each}
    places = _search(texts.plain, patterns, _PLACES_PER_PROBE) if patterns else {}
    for quote, own in zip(quotes, probes, strict=True):
        # Each probe that is found votes for where the quote would start.
        step = max(len(quote.plain) // 2, 1)
        votes = Counter(
            (document, (at - start) // step)
            for start, probe in own
            for document, at in places.get(probe, ())
        )
        near = []
        for (document, part), _ in votes.most_common(5):
            start = max(part - 1, 0) * step
            window = texts.plain[document][start : start + 5 * step + 1]
            if found := _aligned(quote.plain, window):
                near.append((found[0], document, start + found[1], start + found[2]))
        yield _as_nearest(*max(near), corpus, texts) if near else None


def _aligned(plain: str, window: str) -> tuple[float, int, int] | None:
    """How alike the closest stretch of `window` is, and where. A long quote goes by its start."""
    found = fuzz.partial_ratio_alignment(plain[:1000], window, score_cutoff=_NEAR_ENOUGH)
    return (found.score, found.dest_start, found.dest_end) if found else None


def _as_nearest(
    score: float, document: int, start: int, end: int, corpus: Corpus, texts: Passages
) -> Nearest:
    text = corpus.texts[document]
    start, end = texts.span(document, start, end)
    # The range may start or end inside a word.
    before, after = text[max(start - 20, 0) : start], text[end : end + 20]
    start -= len(before) - len(before.rstrip(_WORD_CHARACTERS))
    end += len(after) - len(after.lstrip(_WORD_CHARACTERS).removeprefix("."))
    return Nearest(doc=corpus.ids[document], text=text[start:end], similarity=score / 100)


_WORD_CHARACTERS = "".join(filter(str.isalnum, map(chr, range(0x530))))
