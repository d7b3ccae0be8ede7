"""Find a quote in a query's passages, from their text alone.

A piece that is long enough counts by itself. A scrap, such as the three letters left over at a
chunk's edge, counts only once the passages so far make up the whole quote.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from rapidfuzz.distance import Indel, Postfix

from evalsmith.retrieval.evidence.plain_text import offsets_in, positions_of, span_in, squash

# The shortest piece that counts by itself: two English words, or half as many Chinese characters.
_SHORTEST, _SHORTEST_WIDE = 11, 5
_WIDE = re.compile("[\u2e80-\u9fff]")
# In text such as "aaaa", every place would be tried. This many characters are compared at most.
_MOST_COMPARED = 1_000_000
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]?\d")
_SENTENCE_EDGE = re.compile(
    r"^|$|(?<=[.!?:|\u3002])|(?<=[.!?:|*-] )|(?=[.!?|\u3002])", re.MULTILINE
)

# Room for lines of metadata, or for a sentence or two of context.
LONGEST_TITLE = 600
_LONGEST_INLINE = 200
_LONGEST_UNMARKED = 80
_LONGEST_NAME = 30
_PASSAGES_THAT_SHARE_A_TITLE = 3

_METADATA = re.compile(r"\s*(#|<|[\w -]{1,30}[:\uff1a])")
_SENTENCE_END = re.compile(r"(?<![A-Z].)(?<![A-Z])[.!?]\s+|[\u3002\uff01\uff1f]")
_MARK = r"[.!?:]\s+|\s[-\u2013\u2014]+\s+|[|>\]\u3002\u3011\uff1a]\s*"
_BREAK = re.compile(rf"({_MARK})|\s+")
_ENDS_IN_A_MARK = re.compile(rf"({_MARK}|\n\s*)\Z")
_SEPARATOR = re.compile(r"\W*")
_DIGITS = re.compile(r"\d+")

_SHORT_CHUNK = 60


class Quote:
    """With a `doc`, it counts only in that document's passages."""

    __slots__ = ("doc", "plain", "shortest", "text")

    def __init__(self, text: str, doc: str | None = None) -> None:
        self.text, self.doc, self.plain = text, doc, squash(text)
        is_wide = not self.plain.isascii() and 2 * len(_WIDE.findall(self.plain)) > len(self.plain)
        self.shortest = min(_SHORTEST_WIDE if is_wide else _SHORTEST, len(self.plain))


class Piece(NamedTuple):
    """`quote.plain[start:end]` stands at `at` in the squashed passage number `passage`."""

    passage: int
    at: int
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class Passages:
    """One query's passages, best first. Each is squashed when a search first reaches it."""

    def __init__(
        self,
        texts: Sequence[str],
        docs: Sequence[str | None] = (),
        squash: Callable[[str], str] = squash,
    ) -> None:
        self.texts, self.docs = texts, docs
        self.plain: list[str] = []
        self._squash = squash
        self._bodies: dict[int, list[int]] = {}

    def squashed(self, count: int | None = None) -> list[str]:
        """The first `count` passages, squashed; by default all."""
        self.plain += map(self._squash, self.texts[len(self.plain) : count])
        return self.plain[:count]

    def open_to(self, quote: Quote, count: int | None) -> list[str]:
        """The same, with the passages of other documents left empty."""
        texts = self.squashed(count)
        if quote.doc is None:
            return texts
        return [text * (doc == quote.doc) for text, doc in zip(texts, self.docs, strict=False)]

    def first_with(self, quote: Quote) -> tuple[int, int] | None:
        """The first passage that has the quote's very text, and the offset at which it does."""
        # Python prepares for each search, and for a short opening that is quicker.
        sought, opening = quote.text, quote.text[:32]
        for number, text in enumerate(self.texts):
            if (
                opening in text
                and sought in text
                and (quote.doc is None or quote.doc == self.docs[number])
            ):
                at = text.index(sought)
                return None if _cuts_a_number(text, at, at + len(sought)) else (number, at)
        return None

    def after_a_title(self, overlap: Piece) -> Piece | None:
        """The part of `overlap` that could be the chunk's own text. A title may match by chance."""
        number, at, start, end = overlap
        if at == 0 or start == 0:
            return overlap
        if number not in self._bodies:
            text = self.texts[number][:LONGEST_TITLE]
            self._bodies[number] = positions_of(text, list(title_ends(self.texts[number])))
        body = next((body for body in self._bodies[number] if body >= at), at + overlap.size)
        return Piece(number, body, start + body - at, end) if body < at + overlap.size else None


def long_overlaps(quote: Quote, passages: Passages, number: int, least: int) -> list[Piece]:
    """The whole quote, or else the passage's overlaps of `least` or more, longest first."""
    plain, text = quote.plain, passages.plain[number]
    for end in _ends_of(plain, text):
        whole = Piece(number, end - len(plain), 0, len(plain))
        if not is_another_number(whole, quote, passages):
            return [whole]
    start, most = text[: len(plain) + LONGEST_TITLE], _MOST_COMPARED // len(text) + 1
    ends = [(at, len(plain)) for at in islice(_ends_of(plain[-least:], start), most)]
    ends += [(len(text), end) for end in islice(_ends_of(text[-least:], plain), most)]
    return sorted(_reaching_back(plain, text, number, ends), key=lambda p: p.start - p.end)


def overlaps_at(position: int, quote: Quote, passages: Passages, number: int) -> list[Piece]:
    """The overlaps that hold `position` of the quote and end soon after it, however short."""
    plain, text = quote.plain, passages.plain[number]
    soon = range(position + 1, min(position + quote.shortest, len(plain) + 1))
    ends = [(len(text), end) for end in soon if text.endswith(plain[position:end])]
    if len(plain) in soon:
        start = text[: len(plain) + LONGEST_TITLE]
        ends += [(at, len(plain)) for at in _ends_of(plain[position:], start)]
    return list(_reaching_back(plain, text, number, ends))


def _reaching_back(
    plain: str, text: str, number: int, ends: list[tuple[int, int]]
) -> Iterator[Piece]:
    """From each pair of ends, back to the quote's start or to where a title could end."""
    for text_end, end in dict.fromkeys(ends):
        size = Postfix.similarity(text[max(0, text_end - end) : text_end], plain[:end])
        if size < len(plain) and (size == end or text_end - size <= LONGEST_TITLE):
            yield Piece(number, text_end - size, end - size, end)


def _ends_of(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at + len(part)
        at = text.find(part, at + 1)


def is_another_number(whole: Piece, quote: Quote, passages: Passages) -> bool:
    plain, after = passages.plain[whole.passage], whole.at + whole.size
    if not (_INSIDE_NUMBER.match(plain, whole.at) or _INSIDE_NUMBER.match(plain, after)):
        return False
    text = passages.texts[whole.passage]
    return _cuts_a_number(text, *span_in(text, whole.at, after))


def _cuts_a_number(text: str, start: int, end: int) -> bool:
    """A fee of 5 is not in a fee of 50. Only a quote cut at random may stop inside a number."""
    return bool(
        (_INSIDE_NUMBER.match(text, start) and _SENTENCE_EDGE.match(text, end))
        or (_INSIDE_NUMBER.match(text, end) and _SENTENCE_EDGE.match(text, start))
    )


def title_ends(text: str) -> Iterator[int]:
    """Each offset at which a title could end: in the first sentence, or after the first lines."""
    start, prose = 0, 0
    for line in text[:LONGEST_TITLE].splitlines(keepends=True):
        if not prose:
            yield from (start + end for end in _breaks_in(line[:_LONGEST_INLINE].rstrip()))
        start += len(line)
        prose += not (line.isspace() or _METADATA.match(line))
        if prose > 2 or start >= min(len(text), LONGEST_TITLE):
            return
        if prose < 2 or line.isspace():
            yield start


def _breaks_in(line: str) -> Iterator[int]:
    sentence = _SENTENCE_END.search(line)
    # A chunk that starts in mid-sentence has no title, unless it is one word, such as an id.
    spaces_until = 0 if line[:1].islower() else _LONGEST_UNMARKED
    for at, found in enumerate(_BREAK.finditer(line, 0, sentence.end() if sentence else len(line))):
        if found[1] or not at or found.end() <= spaces_until:
            yield found.end()


def is_title(start: str, lead_in: str, passages: Iterable[str]) -> bool:
    """`start` is in the passage where the quote has `lead_in`. `passages` are squashed."""
    # A space alone sets a title off only if the quote has none there, or if the title recurs.
    is_set_off = _ENDS_IN_A_MARK.search(start) or lead_in[-1:].isalpha()
    return (is_set_off or _is_shared(start, passages)) and not _stands_in_for(start, lead_in)


def _is_shared(start: str, passages: Iterable[str]) -> bool:
    title = squash(start)
    sharing = {passage for passage in passages if passage.startswith(title)}
    return len(sharing) >= _PASSAGES_THAT_SHARE_A_TITLE


def _stands_in_for(start: str, lead_in: str) -> bool:
    """Whether the passage has its own name or number where the quote has another."""
    is_a_name = len(lead_in) <= _LONGEST_NAME and not _SENTENCE_END.search(lead_in)
    return (is_a_name and _separator(start) == _separator(lead_in)) or _resemble(start, lead_in)


def _separator(text: str) -> str:
    found = _SEPARATOR.match(text[:-_LONGEST_NAME:-1])
    return found[0] if found else ""


def _resemble(one: str, other: str) -> bool:
    """Whether two texts end nearly alike, numbers aside."""
    one, other = (_DIGITS.sub("0", squash(text[-2 * _LONGEST_NAME :])) for text in (one, other))
    size = min(len(one), len(other), _LONGEST_NAME)
    return size > 0 and Indel.normalized_similarity(one[-size:], other[-size:]) >= 0.65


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
