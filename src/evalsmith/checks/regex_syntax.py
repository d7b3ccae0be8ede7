"""A JavaScript regex as tokens, and as the engine must be given it."""

import re
from functools import lru_cache

ESCAPE = re.compile(
    r"\\(?:[pPu]\{[\w=]{1,99}+\}|k<\w{1,99}+>|c[A-Za-z]|x[0-9A-Fa-f]{2}|[0-9]++"
    r"|u[Dd][89ABab][0-9A-Fa-f]{2}\\u[Dd][C-Fc-f][0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|.)",
    re.DOTALL,
)
_CLASS = r"\[(?:[^\]\\]|\\.)*+\]?"
# Under the `v` flag a class may hold classes.
_NESTED_CLASS = rf"\[(?:[^\]\[\\]|\\.|{_CLASS})*+\]?"
_OTHER_TOKENS = (
    rf"{ESCAPE.pattern}"
    r"|\((?:\?(?:<?[=!]|P?<\w++>|[a-z-]*+[:)]))?"
    r"|(?:[*+?]|\{[0-9]++(?:,[0-9]*+)?\})\??"
    r"|[A-Za-z0-9 ]+(?![*+?{])|."
)
_TOKEN = re.compile(f"{_CLASS}|{_OTHER_TOKENS}", re.DOTALL)
_TOKEN_UNDER_V = re.compile(f"{_NESTED_CLASS}|{_OTHER_TOKENS}", re.DOTALL)

_PROPERTY = (r"\p{", r"\P{")
_CLASS_MEMBER = re.compile(f"{ESCAPE.pattern}|.", re.DOTALL)
_SET_OF_CHARACTERS = re.compile(r"\\[dDsSwWpP]")


def tokens_of(pattern: str, flags: str = "") -> list[str]:
    """Each class, escape, opening of a group, quantifier, run of plain letters and other sign."""
    return (_TOKEN_UNDER_V if "v" in flags else _TOKEN).findall(pattern)


@lru_cache(maxsize=1024)
def for_engine(pattern: str, flags: str) -> tuple[str, str]:
    """The pattern and flags under which the engine does what the user asked."""
    has_property = "{" in pattern and any(e.startswith(_PROPERTY) for e in ESCAPE.findall(pattern))
    if has_property and "u" not in flags and "v" not in flags:
        # Without `u`, JavaScript takes \p{L} for the text "p{L}".
        pattern, flags = "".join(map(_strict, tokens_of(pattern))), flags + "u"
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
