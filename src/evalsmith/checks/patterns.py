"""JavaScript regexes as users write them. `searching` runs them."""

from functools import lru_cache
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from regress import Regex, RegressError

from evalsmith import limits
from evalsmith.base import Input
from evalsmith.checks import regex_mistakes
from evalsmith.checks.regex_syntax import for_engine
from evalsmith.text import abridge, quote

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
    regex_mistakes.refuse_foreign_escapes(pattern)
    regex_mistakes.refuse_lookalikes(pattern, flags)
    _refuse_invalid(pattern, flags)
    regex_mistakes.refuse_slashes(pattern, even_if_a_path=False)
    regex_mistakes.refuse_dead_ends(pattern, flags)
    if regex_mistakes.matches_every_text(pattern, flags):
        raise ValueError(
            f"{spell_pattern(pattern, flags)} matches every text, even an empty one. Write + for "
            "*, remove a stray |, or put the pattern between ^ and $."
        )


def _refuse_invalid(pattern: str, flags: str) -> None:
    try:
        # The wrapping for `y` could balance a stray bracket.
        Regex(*for_engine(pattern, flags.replace("y", "")))
    except (RegressError, UnicodeEncodeError) as error:
        hint = ""
        if "(?P<" in pattern:
            hint = " Write a named group as (?<name>...)."
        elif pattern.startswith(("(?i)", "(?m)", "(?s)")):
            hint = f" Write {pattern[:4]} as `flags: {pattern[2]}`."
        elif "property" in str(error):
            hint = r" Write a category as \p{Lu}, and a script as \p{Script=Han}."
        raise ValueError(
            f"{spell_pattern(pattern, flags)} is not a valid JavaScript regex ({error}).{hint}"
        ) from None


def refuse_ambiguous(pattern: str) -> None:
    """Refuse a pattern with two readings. It is for places where a miss would go unnoticed."""
    regex_mistakes.refuse_slashes(pattern, even_if_a_path=True)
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
