"""JavaScript regexes as users write them. `searching` runs them."""

from functools import lru_cache
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from regress import Regex, RegressError

from evalsmith import limits
from evalsmith.base import Input
from evalsmith.text import clip, quote

_FLAGS = "dgimsuvy"


def spell_pattern(pattern: str, flags: str) -> str:
    return f"/{clip(pattern, 60)}/{flags}"


@lru_cache(maxsize=1024)
def _valid_pattern(pattern: str, flags: str = "") -> str:
    if not pattern:
        raise ValueError("the pattern is empty, and so matches any text. Write one.")
    # The compiler recurses once per alternative, and overflowing its stack ends the process.
    if pattern.count("|") > limits.REGEX_ALTERNATIVES:
        raise ValueError(
            f"the pattern has more than the limit of {limits.REGEX_ALTERNATIVES:,} alternatives. "
            "Split it."
        )
    try:
        Regex(pattern, flags)
    except (RegressError, UnicodeEncodeError) as error:
        hint = ""
        if "(?P<" in pattern:
            hint = " Write a named group as (?<name>...)."
        elif pattern.startswith(("(?i)", "(?m)", "(?s)")):
            hint = f" Write {pattern[:4]} as `flags: {pattern[2]}`."
        raise ValueError(
            f"{spell_pattern(pattern, flags)} is not a valid JavaScript regex ({error}).{hint}"
        ) from None
    return pattern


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
    return _valid_pattern(pattern)


# A regex that stands alone, with no flags.
PatternText = Annotated[str, AfterValidator(_valid_without_flags)]


class Pattern(Input):
    """A valid JavaScript regex. Pass `pattern` and `flags` to `search_all`."""

    pattern: str = Field(description="A JavaScript regex, without slashes, to search for.")
    flags: Annotated[str, AfterValidator(_valid_flags)] = Field(
        "", description="JavaScript regex flags, such as `i`, `m` or `s`."
    )

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        _valid_pattern(self.pattern, self.flags)
        return self

    def describe(self) -> str:
        """For a message: `/pattern/flags`."""
        return spell_pattern(self.pattern, self.flags)
