"""Find a quote in a query's passages, from their text alone.

A piece that is long enough counts by itself. A scrap, such as the three letters left over at a
chunk's edge, counts only once the passages so far make up the whole quote.
"""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from evalsmith.retrieval.evidence.overlaps import Passages, Piece, Quote, long_overlaps, overlaps_at
from evalsmith.retrieval.evidence.plain_text import offsets_in
from evalsmith.retrieval.evidence.titles import LONGEST_TITLE, is_title

_SHORT_CHUNK = 60


class Found(NamedTuple):
    """The pieces that count by themselves, and the scraps that complete the quote, if any do."""

    pieces: list[Piece]
    scraps: list[Piece]


def find_quote(quote: Quote, passages: Passages, count: int | None = None) -> Found:
    """The quote's pieces in the first `count` passages; by default in all."""
    plain, shortest, texts = quote.plain, quote.shortest, passages.open_to(quote, count)
    ending = plain[-shortest:]
    overlaps = {
        number: long_overlaps(quote, passages, number, shortest)
        for number, text in enumerate(texts)
        if ending in text or (text[-shortest:] in plain and text)
    }
    pieces, held = [], bytearray(len(plain))
    for number, found in overlaps.items():
        if piece := next(filter(None, (_as_piece(o, quote, passages) for o in found)), None):
            pieces.append(piece)
            held[piece.start : piece.end] = b"\1" * piece.size
            if 0 not in held:
                # Scraps could only matter if they made the quote whole sooner.
                del texts[number:]
    return Found(pieces, _completing_scraps(quote, passages, texts, overlaps))


def _as_piece(overlap: Piece, quote: Quote, passages: Passages) -> Piece | None:
    """The part of `overlap` that counts by itself."""
    number, at, start, end = overlap
    if overlap.size == len(quote.plain):
        return overlap
    if overlap.size < quote.shortest or _is_boilerplate(overlap, quote, passages):
        return None
    if (quote.plain[:start] + quote.plain[end:]).isdigit():
        return None
    if start == 0:
        return overlap
    if (body := passages.after_a_title(overlap)) is None or body.size < quote.shortest:
        return None
    if at == 0 and body.size >= 2 * quote.shortest:
        return body
    text = passages.texts[number]
    (in_text,), (in_quote,) = offsets_in(text, [body.at]), offsets_in(quote.text, [body.start])
    # A few words that start a sentence here, and not in the quote, are another sentence's.
    starts_anew = text[in_text].isupper() and quote.text[in_quote].islower()
    if starts_anew and body.size < 2 * quote.shortest:
        return None
    is_chunk = at == 0 or is_title(text[:in_text], quote.text[:in_quote], passages.squashed())
    return body if is_chunk else None


def _is_boilerplate(overlap: Piece, quote: Quote, passages: Passages) -> bool:
    """Words that the passages so far hold twice could come from anywhere."""
    words = quote.plain[overlap.start : overlap.end]
    return sum(text.count(words) for text in set(passages.plain[: overlap.passage + 1])) > 1


def _completing_scraps(
    quote: Quote, passages: Passages, texts: Sequence[str], overlaps: Mapping[int, list[Piece]]
) -> list[Piece]:
    """Overlaps of any length that make up the whole quote, from as few top passages as can.

    `texts` are the squashed passages to look in, and `overlaps` their long ones.
    """
    size, reached = len(quote.plain), 0
    # Most quotes are spared the search. Away from the quote's two ends, a scrap is a whole chunk.
    most = sum(piece.size for n in overlaps if n < len(texts) for piece in overlaps[n])
    tiny = bisect(sorted(map(len, texts)), LONGEST_TITLE + quote.shortest)
    if most + (tiny + 2) * quote.shortest < size:
        return []
    if not _scrap_at(size // 2, quote, passages, texts, overlaps):
        return []
    scraps: list[Piece] = []
    while reached < size:
        if not (scrap := _scrap_at(reached, quote, passages, texts, overlaps)):
            return []
        scraps.append(scrap)
        reached = scrap.end
    if len({scrap.passage for scrap in scraps}) == len(scraps):
        return sorted(scraps)
    last = _where_supply_suffices(quote, passages, texts, overlaps)
    return sorted([*scraps, last]) if last else []


def _where_supply_suffices(
    quote: Quote, passages: Passages, texts: Sequence[str], overlaps: Mapping[int, list[Piece]]
) -> Piece | None:
    """The overlap with which the passages first add up to the quote's length.

    A chunk may fit several places in a repetitive quote, but it came from only one. A short chunk
    that comes twice may be from two places; a long one was just retrieved twice.
    """
    supply, size = 0, len(quote.plain)
    unused: dict[str, Iterator[Piece]] = {}
    for number, text in enumerate(texts):
        if not text or (text in unused and len(text) > max(size, _SHORT_CHUNK)):
            continue
        if text not in unused:
            unused[text] = iter(overlaps.get(number) or long_overlaps(quote, passages, number, 1))
        if piece := next(unused[text], None):
            supply += piece.size
            if supply >= size:
                return piece._replace(passage=number)
    return None


def _scrap_at(
    position: int,
    quote: Quote,
    passages: Passages,
    texts: Sequence[str],
    overlaps: Mapping[int, list[Piece]],
) -> Piece | None:
    """In the first passage that holds `position` of the quote, the overlap that goes furthest."""
    rest = quote.plain[position : position + quote.shortest]
    openings, is_last = tuple(accumulate(rest)), len(rest) < quote.shortest
    for number, text in enumerate(texts):
        found = overlaps.get(number, [])
        if text.endswith(openings) or (is_last and rest in text):
            found = found + overlaps_at(position, quote, passages, number)
        if found:
            around = (passages.after_a_title(o) for o in found if o.start <= position < o.end)
            if holding := [scrap for scrap in around if scrap and scrap.start <= position]:
                return max(holding, key=lambda scrap: scrap.end)
    return None
