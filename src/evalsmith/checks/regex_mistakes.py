"""Valid regexes that do not mean what their authors think. Each raises ValueError with the fix."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from regress import Regex, RegressError

from evalsmith.checks.regex_syntax import ESCAPE, for_engine, tokens_of
from evalsmith.text import clip, printable

_ESCAPED_LETTERS = "bBdDfnrsStvwW"
_JAVASCRIPT_FOR = {
    "A": "^",
    "Z": "$",
    "z": "$",
    "h": r"[ \t]",
    "R": r"\r?\n",
    "e": r"\x1b",
    "p": r"\p{L}, with braces",
    "P": r"\P{L}, with braces",
    **dict.fromkeys("uUxN", r"a character's code as \u{1F600}"),
    **dict.fromkeys("QE", "a backslash before each symbol"),
}
_HALF_A_PAIR = re.compile(r"\\u[Dd][89A-Fa-f]..")
_CAPTURING = re.compile(r"\((?:\?<\w+>)?")
_GROUP_NUMBER = re.compile(r"\\[1-9][0-9]?")


def refuse_foreign_escapes(pattern: str) -> None:
    """JavaScript takes an escape that it does not know for a plain letter."""
    for escape in ESCAPE.findall(pattern):
        letter = escape[1:]
        if len(letter) == 1 and letter.encode().isalpha() and letter not in _ESCAPED_LETTERS:
            fix = _JAVASCRIPT_FOR.get(letter, f"{letter} alone, or \\{escape} for a backslash too")
            raise ValueError(f"JavaScript takes {escape} for the letter {letter}. Write {fix}.")
        if _HALF_A_PAIR.fullmatch(escape):
            raise ValueError(
                f"{escape} is half a character, and patterns match whole ones. "
                r"Write a code such as \u{1F600}, or \p{Extended_Pictographic} for any emoji."
            )
        is_reference = letter.startswith("k<") or _GROUP_NUMBER.fullmatch(escape)
        if is_reference and letter not in _references_in(pattern):
            raise ValueError(f"{escape} refers to a group that the pattern lacks. Correct it.")


@lru_cache(maxsize=1)
def _references_in(pattern: str) -> set[str]:
    """What may follow a backslash to refer to one of the pattern's groups."""
    groups = [token for token in tokens_of(pattern) if _CAPTURING.fullmatch(token)]
    return {f"k{group[2:]}" for group in groups} | {str(n) for n in range(1, len(groups) + 1)}


_WRITTEN_AS_LITERAL = re.compile(r"/(?:[^/\\\[]|\\.|\[(?:[^\]\\]|\\.)*+\])++/([dgimsuvy]{0,6})")
# Flags as programmers write them. The ends of /users/id and /app/ui are flags only by chance.
_USUAL_FLAGS = re.compile(r"(?=.)g?i?m?s?u?|ig|mi|si")


def refuse_slashes(pattern: str, *, even_if_a_path: bool) -> None:
    literal = _WRITTEN_AS_LITERAL.fullmatch(pattern)
    if literal and (even_if_a_path or _USUAL_FLAGS.fullmatch(literal[1]) or pattern[1] == "^"):
        flags = f", and add `flags: {literal[1]}`" if literal[1] else ""
        raise ValueError(
            f"the slashes around {printable(clip(pattern))} would be searched for. Leave them "
            rf"out{flags}. If they belong to the text, write the first one as \/."
        )


_EATEN = (
    "the pattern holds the control character {}, as when double quotes eat a backslash. "
    "Use single quotes in YAML, two backslashes in JSON, or r'...' in Python."
)
_OUTSIDE_CLASSES = {
    r"[\x01-\x08]|\u2029(?=\{)|\f(?=rac)": _EATEN,
    r"(?<!\\)\{(?: *+, *+[0-9]++|[0-9]++(?:, ++| ++, *+)[0-9]*+)\}": (
        "JavaScript takes {} for plain text. Write a count as {{0,3}}, with its lower bound and "
        r"no space, or a brace as \{{."
    ),
    r"\\\\(?:[dDsSwW](?=[+*{])|b(?=\(|$))": (
        r"{} matches a backslash and a letter. Write one backslash, or [\\] to match one."
    ),
    r"(?<!\\)\\(?:boxed|begin|frac|sqrt|text|times)(?=\\?\{|$)": (
        "{} starts with a regex escape. Double the backslash to match LaTeX."
    ),
}
_IN_A_CLASS = {
    r"\[:\^?(?:al(?:num|pha)|blank|cntrl|x?digit|graph|lower|print|punct|space|upper|word):\]": (
        r"JavaScript has no POSIX classes such as {}. Write \d, \s, \p{{L}} or a range."
    ),
    r"^\[\]$": r"{} is an empty class, which matches nothing. Write a bracket as \[ or \].",
    r"^\[\^\]\]": r"JavaScript takes {} for any character and then a bracket. Write [^\]].",
    r"&&\[": "{} intersects classes only under `flags: v`. Add that flag.",
    r"(?<!\\)\\[bB](?!\]$)|(?<![\\\[])\\[bB]": (
        r"{} is no word boundary inside [...]. Write (?:\b|...), or \x08 for a backspace."
    ),
}
_ANY_TEXT = re.compile(r"\^?\(?(\.|\[\^\]|\[\\s\\S\]|\[\\S\\s\])(?:\*|\{0,\})\)?\$?")


def is_wildcard(pattern: str) -> bool:
    """Whether the pattern is `.*` or another plain way to write "anything"."""
    return bool(_ANY_TEXT.fullmatch(pattern))


def refuse_lookalikes(pattern: str, flags: str) -> None:
    """Refuse other dialects' syntax, and what quoting has made of a backslash."""
    tokens = tokens_of(pattern, flags)
    _refuse_first(_OUTSIDE_CLASSES, "".join("[]" if token[0] == "[" else token for token in tokens))
    for token, following in pairwise([*tokens, ""]):
        if token[0] == "[":
            text = "[^]]" if (token, following) == ("[^]", "]") else token
            _refuse_first(_IN_A_CLASS, text.replace("&&", "") if "v" in flags else text)


def _refuse_first(mistakes: dict[str, str], text: str) -> None:
    for mistake, message in mistakes.items():
        if found := re.search(mistake, text):
            raise ValueError(message.format(printable(found[0])))


class _Term(NamedTuple):
    """One token or one whole group, with its quantifier."""

    token: str
    # The tokens that a match of this term can begin and end with.
    first: tuple[str, ...] = ()
    last: tuple[str, ...] = ()
    # Whether it matches without taking a character, at the start or at the end of every text.
    free_at_start: bool = False
    free_at_end: bool = False


_OPTIONAL = _Term("", free_at_start=True, free_at_end=True)
_ANCHORS = {"^": _Term("^", free_at_start=True), "$": _Term("$", free_at_end=True)}
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_TAKES_NO_CHARACTER = re.compile(r"\\[bBAzk1-9]|\(\?")
_ASCII_WORD = "".join(filter(str.isalnum, map(chr, range(128)))) + "_"


def refuse_dead_ends(pattern: str, flags: str) -> None:
    """Refuse an anchor or a word boundary where no text can satisfy it as meant."""
    _as_term(pattern, flags)


def matches_every_text(pattern: str, flags: str) -> bool:
    if found := _ANY_TEXT.fullmatch(pattern):
        is_one_line = found[1] == "." and pattern[0] + pattern[-1] == "^$"
        return not is_one_line or "s" in flags or "m" in flags
    whole = _as_term(pattern, flags)
    return whole.free_at_start or (whole.free_at_end and "y" not in flags)


@lru_cache(maxsize=1)
def _as_term(pattern: str, flags: str) -> _Term:
    """The pattern, which must be valid, read from its innermost groups outwards."""
    multiline = "m" in flags or bool(re.search(r"\(\?[a-z]*m", pattern))
    enclosing: list[tuple[str, list[list[_Term]]]] = []
    branches: list[list[_Term]] = [[]]
    for token in tokens_of(pattern, flags):
        terms = branches[-1]
        if token[0] == "(" and token[-1] != ")":
            enclosing.append((token, branches))
            branches = [[]]
        elif token == ")" and enclosing:
            group = _group(branches, multiline)
            opening, branches = enclosing.pop()
            branches[-1].append(_Term(opening) if opening in _LOOKAROUNDS else group)
        elif token == "|":
            branches.append([])
        elif terms and token[0] in "*+?{" and token != "{":
            if token.startswith(("*", "?", "{0,", "{0}")):
                terms[-1] = _OPTIONAL
        else:
            terms.append(_single(token))
    return _group(branches, multiline)


@lru_cache(maxsize=1024)
def _single(token: str) -> _Term:
    if token in _ANCHORS or _TAKES_NO_CHARACTER.match(token):
        return _ANCHORS.get(token, _Term(token))
    return _Term(token, (token,), (token,))


def _group(branches: list[list[_Term]], multiline: bool) -> _Term:
    first: tuple[str, ...] = ()
    last: tuple[str, ...] = ()
    free_at_start = free_at_end = False
    for terms in branches:
        # Between lines, an optional term may be what takes the line break.
        required = terms if multiline else [term for term in terms if term is not _OPTIONAL]
        for left, right in pairwise(required):
            if left.token == "$":
                _refuse_anchor("$", "end", right.first, multiline)
            if right.token == "^":
                _refuse_anchor("^", "start", left.last, multiline)
        if len(terms) > 1 and terms[0].token == r"\b":
            _refuse_boundary(terms[1].first)
        if len(terms) > 1 and terms[-1].token == r"\b":
            _refuse_boundary(terms[-2].last)
        _, firsts, lasts, at_start, at_end = zip(*(terms or [_OPTIONAL]), strict=True)
        first, last = first + firsts[0], last + lasts[-1]
        free_at_start, free_at_end = free_at_start or all(at_start), free_at_end or all(at_end)
    return _Term("(", first, last, free_at_start, free_at_end)


def _refuse_anchor(anchor: str, edge: str, neighbours: Iterable[str], multiline: bool) -> None:
    for token in neighbours:
        can_break_line = _can_match(token, "\n\r")
        if not (multiline and can_break_line):
            lines = ", or add `flags: m` for the edge of a line" if can_break_line else ""
            raise ValueError(
                f"{anchor} is the {edge} of the text, so {printable(clip(token, 30))} can never "
                f"match beyond it. Write \\{anchor} for the sign itself{lines}."
            )


def _refuse_boundary(neighbours: Iterable[str]) -> None:
    for token in neighbours:
        is_foreign = not token.isascii() or token.startswith((r"\u", r"\p"))
        if (is_foreign or token in (r"\$", r"\+", "%", "#")) and not _can_match(token, _ASCII_WORD):
            raise ValueError(
                rf"\b knows only ASCII letters and digits, so beside {printable(clip(token, 30))} "
                r"it misses the edge of a word. Leave it out, or write (?<!\p{L}) before the "
                r"word and (?!\p{L}) after it."
            )


def _can_match(token: str, characters: str) -> bool:
    try:
        return Regex(*for_engine(token, "s")).find(characters) is not None
    except RegressError:
        # A schema's pattern may use syntax that this engine lacks.
        return True
