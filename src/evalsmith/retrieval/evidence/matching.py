"""Find a quote in a query's passages, from their text alone.

A piece that is long enough counts by itself. A fragment, such as the three letters left over at a
chunk's edge, counts only once the passages so far make up the whole quote.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from evalsmith.retrieval.evidence.overlaps import (
    LONGEST_TITLE,
    Passages,
    Piece,
    Quote,
    long_overlaps,
    overlaps_at,
)

_SHORT_CHUNK = 60
_PASSAGES_THAT_SHARE_A_TITLE = 3
# Text that was wrapped for a page has shorter lines than this.
_UNWRAPPED_LINE = re.compile(r"[^\n]{120}")
_HEADING = re.compile(r"^#.*\n", re.MULTILINE)
_SENTENCE_END = re.compile(r"\w\s+\S*[.!?][^\w\s]*\s|[\u3002\uff01\uff1f]")
# These are matched on the punctuation and spaces between two words.
_GAP = re.compile(r"[\W_]*")
_FULL_STOP = re.compile(r"\A[^\w\s]*[.!?][^\w\s]*\s|[\u3002\uff01\uff1f]")
_TITLE_MARK = re.compile(r"\n\s*\n|[:>\]]\s|[|\u3011\uff1a]|\s[-\u2013\u2014]+\s")
_ANY_BREAK = re.compile(rf"[\n)]|{_FULL_STOP.pattern}|{_TITLE_MARK.pattern}")


class Found(NamedTuple):
    """The pieces that count by themselves, and the fragments that complete the quote, if any do."""

    pieces: list[Piece]
    fragments: list[Piece]


def find_quote(quote: Quote, passages: Passages, count: int | None = None) -> Found:
    """The quote's pieces in the first `count` passages; by default in all."""
    # A quote of nothing but signs can only be found as it was written.
    return _Search(quote, passages, count).found() if quote.plain else Found([], [])


class _Search:
    def __init__(self, quote: Quote, passages: Passages, count: int | None) -> None:
        self.quote, self.passages = quote, passages
        self.texts = passages.open_to(quote, count)
        plain, shortest = quote.plain, quote.shortest
        ending = plain[-shortest:]
        self.overlaps = {
            number: long_overlaps(quote, passages, number, shortest)
            for number, text in enumerate(self.texts)
            if ending in text or (text[-shortest:] in plain and text)
        }

    def found(self) -> Found:
        pieces, held = [], bytearray(len(self.quote.plain))
        for number, overlaps in self.overlaps.items():
            if piece := next(filter(None, map(self._as_piece, overlaps)), None):
                pieces.append(piece)
                held[piece.start : piece.end] = b"\1" * piece.size
                if 0 not in held:
                    # Fragments could only matter if they made the quote whole sooner.
                    del self.texts[number:]
        return Found(pieces, self._completing_fragments())

    def _as_piece(self, overlap: Piece) -> Piece | None:
        """The part of `overlap` that counts by itself."""
        plain, shortest = self.quote.plain, self.quote.shortest
        if overlap.size == len(plain):
            return overlap
        lacks_only_digits = (plain[: overlap.start] + plain[overlap.end :]).isdigit()
        if overlap.size < shortest or lacks_only_digits or self._is_boilerplate(overlap):
            return None
        if self._ends_another_sentence(overlap):
            return None
        if overlap.at == 0 and overlap.start and overlap.size < 2 * shortest:
            return None if self._starts_another_sentence(overlap) else overlap
        piece = self._after_title(overlap, is_fragment=False)
        return piece if piece and piece.size >= shortest else None

    def _is_boilerplate(self, overlap: Piece) -> bool:
        """Words that the passages so far hold twice could come from anywhere."""
        words = self.quote.plain[overlap.start : overlap.end]
        so_far = set(self.passages.plain[: overlap.passage + 1])
        return sum(text.count(words) for text in so_far) > 1

    def _starts_another_sentence(self, piece: Piece) -> bool:
        in_passage = self.passages.origins(piece.passage).item(piece.at)
        in_quote = self.quote.origins.item(piece.start)
        text = self.passages.texts[piece.passage]
        return text[in_passage].isupper() and self.quote.text[in_quote].islower()

    def _ends_another_sentence(self, piece: Piece) -> bool:
        """Whether the passage ends in a full stop where the quote goes straight on."""
        text = self.passages.texts[piece.passage]
        if piece.end == len(self.quote.plain) or not _FULL_STOP.search(_gap(text) + " "):
            return False
        return _gap(self.quote.text[: self.quote.origins.item(piece.end)]) in ("", " ", ", ")

    def _after_title(self, overlap: Piece, *, is_fragment: bool) -> Piece | None:
        """The part of `overlap` that is the chunk's own text. A title's end may match by chance."""
        number, at, start, end = overlap
        if at == 0 or start == 0:
            return overlap
        text, reach = self.passages.texts[number], min(overlap.size, self.quote.shortest)
        for shift, offset in enumerate(self.passages.origins(number)[at : at + reach].tolist()):
            if text[offset - 1].isalnum():
                continue
            piece = Piece(number, at + shift, start + shift, end)
            title, lead_in = text[:offset], self.quote.text[: self.quote.origins.item(piece.start)]
            if is_fragment and _ANY_BREAK.search(_gap(title)):
                return piece
            if self._is_shared(piece) or (
                _is_title(title, lead_in, text) and not self._starts_another_sentence(piece)
            ):
                return piece
        return None

    def _is_shared(self, piece: Piece) -> bool:
        """Whether several different passages start as this one does before `piece`."""
        title = self.passages.plain[piece.passage][: piece.at]
        texts = (text for text in self.passages.normalised() if text.startswith(title))
        next_words = {text[piece.at : piece.at + 3] for text in texts}
        return len(title) > 3 and len(next_words) >= _PASSAGES_THAT_SHARE_A_TITLE

    def _completing_fragments(self) -> list[Piece]:
        """Overlaps of any length that make up the whole quote, from as few top passages as can."""
        size, shortest, texts = len(self.quote.plain), self.quote.shortest, self.texts
        # Most quotes are spared the search. Inside the quote, a fragment must be a whole chunk.
        most = sum(p.size for n in self.overlaps if n < len(texts) for p in self.overlaps[n])
        tiny = bisect(sorted(map(len, texts)), LONGEST_TITLE + shortest)
        if most + (tiny + 2) * shortest < size or not self._fragment_at(size // 2):
            return []
        fragments: list[Piece] = []
        while (reached := fragments[-1].end if fragments else 0) < size:
            if not (fragment := self._fragment_at(reached)):
                return []
            fragments.append(fragment)
        if len({fragment.passage for fragment in fragments}) == len(fragments):
            return sorted(fragments)
        last = self._first_to_fill_the_quote()
        return sorted([*fragments, last]) if last else []

    def _first_to_fill_the_quote(self) -> Piece | None:
        """The overlap with which the passages first add up to the quote's length.

        A chunk may fit several places in a repetitive quote, but it came from only one. A short
        chunk that comes twice may be from two places; a long one was just retrieved twice.
        """
        total, size = 0, len(self.quote.plain)
        unused: dict[str, Iterator[Piece]] = {}
        for number, text in enumerate(self.texts):
            if not text or (text in unused and len(text) > max(size, _SHORT_CHUNK)):
                continue
            if text not in unused:
                found = self.overlaps.get(number)
                unused[text] = iter(found or long_overlaps(self.quote, self.passages, number, 1))
            if piece := next(unused[text], None):
                total += piece.size
                if total >= size:
                    return piece._replace(passage=number)
        return None

    def _fragment_at(self, position: int) -> Piece | None:
        """The overlap that goes furthest, in the first passage to hold that place of the quote."""
        rest = self.quote.plain[position : position + self.quote.shortest]
        openings, is_last = tuple(accumulate(rest)), len(rest) < self.quote.shortest
        for number, text in enumerate(self.texts):
            found = self.overlaps.get(number, [])
            if text.endswith(openings) or (is_last and rest in text):
                found = found + overlaps_at(position, self.quote, self.passages, number)
            if found:
                around = (o for o in found if o.start <= position < o.end)
                bodies = (self._after_title(o, is_fragment=True) for o in around)
                if holding := [body for body in bodies if body and body.start <= position]:
                    return max(holding, key=lambda fragment: fragment.end)
        return None


def _is_title(start: str, lead_in: str, passage: str) -> bool:
    """Whether a pipeline put `start` in front of a chunk that goes on from the quote's `lead_in`.

    It did if the passage has a stronger break there than the quote. Where the two break alike,
    the passage only ends like the quote, as the same sentence about another product does.
    """
    gap, quotes_gap = _gap(start), _gap(lead_in)
    if not quotes_gap and lead_in[-1].isalpha() and gap.isspace() and "\n" not in gap:
        # The chunk starts inside a word.
        return lead_in[-1].isascii() and not _SENTENCE_END.search(start)
    quote_breaks = _FULL_STOP.search(quotes_gap) or _TITLE_MARK.search(quotes_gap)
    if _SENTENCE_END.search(_HEADING.sub("", start)):
        return not quote_breaks and bool(_FULL_STOP.search(gap) or "\n\n" in gap)
    is_first_line = "\n" in gap and start.strip().count("\n") == 0
    is_heading = is_first_line and (start[0] == "#" or _UNWRAPPED_LINE.match(passage, len(start)))
    quote_has_title = _TITLE_MARK.search(quotes_gap) and not _FULL_STOP.search(quotes_gap)
    return bool(is_heading or _TITLE_MARK.search(gap)) and not quote_has_title


def _gap(text: str) -> str:
    """What follows the last letter or digit."""
    found = _GAP.match(text[:-40:-1])
    return found[0][::-1] if found else ""
