"""Is the start of a passage a title that a pipeline put in front of the chunk?

It matters when the rest of the passage goes on from the middle of a quote. If the start is a
title, the quote was cut there. If not, the passage only ends like the quote, as the same sentence
about another product or with another number does.
"""

import re
from collections.abc import Iterable, Iterator

from rapidfuzz.distance import Indel

from evalsmith.retrieval.evidence.plain_text import squash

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
