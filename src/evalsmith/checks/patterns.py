"""JavaScript regexes as users write them, and their mistakes. `searching` runs them."""

import re
from functools import lru_cache, partial
from itertools import dropwhile
from operator import is_not
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from regress import Regex, RegressError

from evalsmith import limits
from evalsmith.base import Input
from evalsmith.text import abridge, clip, printable, quote

_FLAGS = "dgimsuvy"


def spell_pattern(pattern: str, flags: str) -> str:
    return f"/{abridge(pattern, 100)}/{flags}"


@lru_cache(maxsize=1024)
def _refuse_unusable(pattern: str, flags: str) -> None:
    if not pattern:
        raise ValueError("the pattern is empty, and so matches any text. Write one.")
    # The compiler recurses once per alternative, and overflowing its stack ends the process.
    if pattern.count("|") > limits.REGEX_ALTERNATIVES:
        raise ValueError(
            f"the pattern has more than the limit of {limits.REGEX_ALTERNATIVES:,} alternatives. "
            "Split it."
        )
    _refuse_foreign_escapes(pattern)
    _refuse_lookalikes(pattern, flags)
    _refuse_invalid(pattern, flags)
    _refuse_slashes(pattern, even_if_a_path=False)
    if _matches_every_text(pattern, flags):
        raise ValueError(
            f"{spell_pattern(pattern, flags)} matches every text, even an empty one. Write + for "
            "*, remove a stray |, or put the pattern between ^ and $."
        )


def _refuse_invalid(pattern: str, flags: str) -> None:
    try:
        # The wrapping for `y` could balance a stray bracket.
        Regex(*for_engine(pattern, flags.replace("y", "")))
    except (RegressError, UnicodeEncodeError) as error:
        raise ValueError(
            f"{spell_pattern(pattern, flags)} is not a valid JavaScript regex ({error}). "
            "Write (?i) as `flags: i`, and (?P<name> as (?<name>."
        ) from None


def refuse_ambiguous(pattern: str) -> None:
    """Refuse a pattern with two readings. It is for places where a miss would go unnoticed."""
    _refuse_slashes(pattern, even_if_a_path=True)
    if pattern.endswith("\n") and pattern[-2:].strip():
        raise ValueError(
            "the pattern ends with a line break, as YAML's | and > add one. Write |- or >-, or "
            r"\n in single quotes if the line break is meant."
        )


def _valid_flags(flags: str) -> str:
    """The engine ignores flags that it does not know, where JavaScript refuses them."""
    for flag in flags:
        if flag not in _FLAGS:
            raise ValueError(f"{quote(flag)} is not a regex flag. Use letters from {_FLAGS}.")
        if flags.count(flag) > 1:
            raise ValueError(f"the flag {quote(flag)} is given twice. Keep one.")
    if "u" in flags and "v" in flags:
        raise ValueError('the flags "u" and "v" exclude each other. Keep one.')
    return flags


def _valid_without_flags(pattern: str) -> str:
    _refuse_unusable(pattern, "")
    refuse_ambiguous(pattern)
    return pattern


# A regex that stands alone, with no flags.
PatternText = Annotated[str, AfterValidator(_valid_without_flags)]


class Pattern(Input):
    """A usable JavaScript regex. Pass `pattern` and `flags` to `search_all`."""

    pattern: str = Field(description="A JavaScript regex, without slashes, to search for.")
    flags: Annotated[str, AfterValidator(_valid_flags)] = Field(
        "", description="JavaScript regex flags, such as `i`, `m` or `s`."
    )

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        _refuse_unusable(self.pattern, self.flags)
        return self

    def describe(self) -> str:
        """For a message: `/pattern/flags`."""
        return spell_pattern(self.pattern, self.flags)


_ESCAPE = re.compile(
    r"\\(?:[pPu]\{[\w=]{1,99}+\}|k<\w{1,99}+>|c[A-Za-z]|x[0-9A-Fa-f]{2}|[0-9]++"
    r"|u[Dd][89ABab][0-9A-Fa-f]{2}\\u[Dd][C-Fc-f][0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|.)",
    re.DOTALL,
)
_CLASS = r"\[(?:[^\]\\]|\\.)*+\]?"
# Under the `v` flag a class may hold classes.
_NESTED_CLASS = rf"\[(?:[^\]\[\\]|\\.|{_CLASS})*+\]?"
_OTHER_TOKENS = (
    rf"{_ESCAPE.pattern}"
    r"|\((?:\?(?:<?[=!]|P?<\w++>|[a-z-]*+[:)]))?"
    r"|(?:[*+?]|\{[0-9]++(?:,[0-9]*+)?\})\??"
    r"|[A-Za-z0-9 ]+(?![*+?{])|."
)
_TOKEN = re.compile(f"{_CLASS}|{_OTHER_TOKENS}", re.DOTALL)
_TOKEN_UNDER_V = re.compile(f"{_NESTED_CLASS}|{_OTHER_TOKENS}", re.DOTALL)

_PROPERTY = (r"\p{", r"\P{")
_CLASS_MEMBER = re.compile(f"{_ESCAPE.pattern}|.", re.DOTALL)
_SET_OF_CHARACTERS = re.compile(r"\\[dDsSwWpP]")


def _tokens_of(pattern: str, flags: str = "") -> list[str]:
    """Each class, escape, opening of a group, quantifier, run of plain letters and other sign."""
    return (_TOKEN_UNDER_V if "v" in flags else _TOKEN).findall(pattern)


@lru_cache(maxsize=1024)
def for_engine(pattern: str, flags: str) -> tuple[str, str]:
    """The pattern and flags under which the engine does what the user asked."""
    has_property = "{" in pattern and any(e.startswith(_PROPERTY) for e in _ESCAPE.findall(pattern))
    if has_property and "u" not in flags and "v" not in flags:
        # Without `u`, JavaScript takes \p{L} for the text "p{L}".
        pattern, flags = "".join(map(_strict, _tokens_of(pattern))), flags + "u"
    if "y" in flags:
        # The engine ignores `y`, under which a fresh regex matches only at the very start.
        pattern = f"(?<![^])(?:{pattern})"
    return pattern, flags


def _strict(token: str) -> str:
    """The token in the syntax of the `u` flag, which refuses stray brackets and idle escapes."""
    if token in ("{", "}", "]"):
        return "\\" + token
    if not token.startswith("["):
        return _strict_escape(token)
    members = _CLASS_MEMBER.findall(token)
    for at, member in enumerate(members):
        # In [\w-.] the hyphen makes no range.
        if member == "-" and any(map(_SET_OF_CHARACTERS.match, members[at - 1 : at + 2])):
            members[at] = r"\-"
    return "".join(map(_strict_escape, members))


def _strict_escape(token: str) -> str:
    is_escaped_symbol = len(token) == 2 and token[0] == "\\" and not token.encode()[1:].isalnum()
    return rf"\u{{{ord(token[1]):x}}}" if is_escaped_symbol else token


_ESCAPED_LETTERS = "bBdDfnrsStvwW"
_HALF_A_PAIR = re.compile(r"\\u[Dd][89A-Fa-f]..")


def _refuse_foreign_escapes(pattern: str) -> None:
    """JavaScript takes an escape that it does not know for a plain letter."""
    for escape in _ESCAPE.findall(pattern):
        letter = escape[1:]
        if len(letter) == 1 and letter.encode().isalpha() and letter not in _ESCAPED_LETTERS:
            raise ValueError(
                f"JavaScript takes {escape} for the letter {letter}. Write that part as JavaScript "
                f"does, or \\{escape} for a backslash and the letter."
            )
        if _HALF_A_PAIR.fullmatch(escape):
            raise ValueError(
                f"{escape} is half a character, and patterns match whole ones. "
                r"Write a code such as \u{1F600}, or \p{Extended_Pictographic} for any emoji."
            )


_WRITTEN_AS_LITERAL = re.compile(r"/(?:[^/\\\[]|\\.|\[(?:[^\]\\]|\\.)*+\])++/([dgimsuvy]{0,6})")
# Flags as programmers write them. The ends of /users/id and /app/ui are flags only by chance.
_USUAL_FLAGS = re.compile(r"(?=.)g?i?m?s?u?|ig|mi|si")


def _refuse_slashes(pattern: str, *, even_if_a_path: bool) -> None:
    literal = _WRITTEN_AS_LITERAL.fullmatch(pattern)
    if literal and (even_if_a_path or _USUAL_FLAGS.fullmatch(literal[1]) or pattern[1] == "^"):
        flags = f", and add `flags: {literal[1]}`" if literal[1] else ""
        raise ValueError(
            f"the slashes around {printable(clip(pattern))} would be searched for. Leave them "
            rf"out{flags}. If they belong to the text, write the first one as \/."
        )


# What quoting makes of a backslash, and other dialects' syntax. A class counts as [] here.
_LOOKALIKES = {
    r"[\x01-\x08]|\u2029(?=\{)|\f(?=rac)": (
        "the pattern holds the control character {}, as when double quotes eat a backslash. "
        "Use single quotes in YAML, two backslashes in JSON, or r'...' in Python."
    ),
    r"(?<!\\)\{(?: *+, *+[0-9]++|[0-9]++(?:, ++| ++, *+)[0-9]*+)\}": (
        "JavaScript takes {} for plain text. Write a count as {{0,3}}, with its lower bound and "
        r"no space, or a brace as \{{."
    ),
    r"\\\\(?:[dDsSwW](?=[+*{])|b(?=\(|$))": (
        r"{} matches a backslash and a letter. Write one backslash, or [\\] to match one."
    ),
    # A word boundary at the start or end of a branch, beside what is no ASCII letter or digit.
    r"(?<![^(|:])\\b(?:\((?:\?:)?)?(?:[^\0-\x7f]|[%#]|\\[$+]|\\p\{Script=(?!Latin))"
    r"|(?:[^\0-\x7f]|%|\\[$+])\)?\\b(?![^|)])": (
        r"\b knows only ASCII letters and digits, so in {} it misses the edge of a word. Leave it "
        r"out, or write (?<!\p{{L}}) before the word and (?!\p{{L}}) after it."
    ),
    r"(?<!\\)\$(?:[0-9]|\\d)": r"{} starts with the end of a line. Write \$ for the sign itself.",
}
_POSIX_CLASS = re.compile(r"(?<=.)\[:\^?[a-z]{4,6}:\]")
_ANY_TEXT = re.compile(r"\^?\(?(\.|\[\^\]|\[\\s\\S\]|\[\\S\\s\])(?:\*|\{0,\})\)?\$?")


def _refuse_lookalikes(pattern: str, flags: str) -> None:
    if posix := _POSIX_CLASS.search(pattern):
        raise ValueError(f"JavaScript has no POSIX classes such as {posix[0]}. Write a range.")
    outline = "".join("[]" if token[0] == "[" else token for token in _tokens_of(pattern, flags))
    for mistake, message in _LOOKALIKES.items():
        if found := re.search(mistake, outline):
            raise ValueError(message.format(printable(found[0])))


_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_MAY_TAKE_NO_CHARACTER = re.compile(r"\\[bBAzk1-9]|\(\?")
# The ways in which a part of a pattern can match without taking a character: at the start of every
# text, at the end of every text, or in some places.
_Ways = frozenset[str]
_SOMEWHERE: _Ways = frozenset(["somewhere"])
_ANCHORS = {"^": _SOMEWHERE | {"start"}, "$": _SOMEWHERE | {"end"}}
_EVERYWHERE = _SOMEWHERE | {"start", "end"}


def _empty_matches(pattern: str, flags: str) -> _Ways:
    """Reads a valid pattern from its innermost groups out, and refuses an unreachable anchor."""
    by_line = "m" in flags or bool(re.search(r"\(\?[a-z]*m", pattern))
    enclosing: list[tuple[str, list[list[_Ways]]]] = []
    branches: list[list[_Ways]] = [[]]
    for token in _tokens_of(pattern, flags):
        if token[0] == "(" and token[-1] != ")":
            enclosing.append((token, branches))
            branches = [[]]
        elif token == ")" and enclosing:
            ways = _of_group(branches, by_line)
            opening, branches = enclosing.pop()
            branches[-1].append(_SOMEWHERE if opening in _LOOKAROUNDS else ways)
        elif token == "|":
            branches.append([])
        elif branches[-1] and token[0] in "*+?{" and token != "{":
            if token.startswith(("*", "?", "{0,", "{0}")):
                branches[-1][-1] = _EVERYWHERE
        else:
            usual = _SOMEWHERE if _MAY_TAKE_NO_CHARACTER.match(token) else frozenset()
            branches[-1].append(_ANCHORS.get(token, usual))
    return _of_group(branches, by_line)


def _of_group(branches: list[list[_Ways]], by_line: bool) -> _Ways:
    for parts in () if by_line else branches:
        for anchor, edge, ordered in (("$", "end", parts), ("^", "start", parts[::-1])):
            # Only the anchor itself counts: a group such as (^|\s) has other ways to match.
            if not all(dropwhile(partial(is_not, _ANCHORS[anchor]), ordered)):
                raise ValueError(
                    f"{anchor} is the {edge} of the text, so nothing can match beyond it. Write "
                    f"\\{anchor} for the sign itself, or add `flags: m` for the edge of a line."
                )
    return frozenset().union(*(_EVERYWHERE.intersection(*parts) for parts in branches))


def _matches_every_text(pattern: str, flags: str) -> bool:
    if found := _ANY_TEXT.fullmatch(pattern):
        is_one_line = found[1] == "." and pattern[0] + pattern[-1] == "^$"
        return not is_one_line or "s" in flags or "m" in flags
    ways = _empty_matches(pattern, flags)
    return "start" in ways or ("end" in ways and "y" not in flags)


def refuse_in_a_schema(pattern: str, *, is_for_keys: bool) -> None:
    """The validator has an engine of its own, which knows more escapes."""
    _refuse_lookalikes(pattern, "")
    _refuse_slashes(pattern, even_if_a_path=False)
    # Generators write .* for "any text" on purpose.
    if _matches_every_text(pattern, "") and not (is_for_keys or _ANY_TEXT.fullmatch(pattern)):
        raise ValueError(
            f"the pattern {quote(pattern)} is found in every text. Put it between ^ and $."
        )
