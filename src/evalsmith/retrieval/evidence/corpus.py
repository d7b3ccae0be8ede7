"""The documents that labels quote: a folder of text files, or records with an id and a text."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from evalsmith import limits, progress
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX
from evalsmith.files.reading import read_text
from evalsmith.files.sources import File, Inline, Source, refuse_order
from evalsmith.retrieval.labels.files import question_set
from evalsmith.retrieval.labels.side_files import id_text
from evalsmith.retrieval.readers.roles import DOC_NAMES, TEXT_NAMES
from evalsmith.retrieval.readers.side_records import records_by_role
from evalsmith.text import quote, well_formed

_ROLES = {"id": ("id", *DOC_NAMES[:-1]), "text": (*TEXT_NAMES, "document"), "title": ("title",)}
_RECORD_SUFFIXES = (*FORMAT_BY_SUFFIX, ".json", ".csv", ".tsv", ".parquet")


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
            f" {quote(corpus.unread[0])} is not UTF-8 text, or is empty." if corpus.unread else ""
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
            raise InputError(f"{place}: a document's text should be text, not {quote(text)}.")
        name = str(number) if row.get("id") is None else id_text(row["id"], place)
        corpus.add(name, f"{title}\n{text}" if title and isinstance(title, str) else text)
