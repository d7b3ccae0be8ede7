"""Tags, and the names of scores that may carry one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator

from evalsmith.base.inputs import DISTINCT_KEYS, Fraction
from evalsmith.errors import InputError
from evalsmith.text import canonical, quote, suggest

T = TypeVar("T")


def tag_key(tag: str) -> str:
    """Letter case and stray white space do not make another tag."""
    return " ".join(tag.split()).casefold()


def has_tag(tags: Iterable[str] | None, tag: str | None) -> bool:
    """Whether a score for `tag` covers a row with these tags. One without a tag covers all."""
    return tag is None or tag_key(tag) in map(tag_key, tags or ())


def group_by_tag(tag_lists: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    """The positions that carry each tag, under its first spelling, in the order of the tags."""
    spellings: dict[str, str] = {}
    members: dict[str, dict[int, None]] = {}
    for position, tags in enumerate(tag_lists):
        for tag in tags:
            members.setdefault(spellings.setdefault(tag_key(tag), tag.strip()), {})[position] = None
    return {tag: list(members[tag]) for tag in sorted(members) if tag}


class ScoreName(NamedTuple):
    """`recall@5[billing]` is the metric recall@5 over the tag billing."""

    metric: str
    tag: str | None = None

    def __str__(self) -> str:
        return self.metric if self.tag is None else f"{self.metric}[{self.tag}]"

    def pick(self, by_tag: Mapping[str, T], holder: str) -> T:
        """The entry of this name's tag. `holder` says what carries tags."""
        wanted = tag_key(self.tag or "")
        for tag, entry in by_tag.items():
            if tag_key(tag) == wanted:
                return entry
        hint = suggest(self.tag or "", by_tag)
        raise InputError(f"gate {self}: unknown tag {quote(self.tag)}: no {holder} has it. {hint}")


def split_tag(name: str) -> ScoreName:
    """Raises ValueError if the brackets are not whole."""
    head, bracket, rest = name.strip().partition("[")
    tag = canonical(rest[:-1].strip()) if bracket else None
    if bracket and not (tag and rest.endswith("]")):
        raise ValueError(f"{quote(name)} should name its tag as in recall@5[billing].")
    return ScoreName(head.strip().lower(), tag)


def score_names(spell_metric: Callable[[str], object]) -> Any:
    """A validator that gives a score's name its one spelling. `spell_metric` may refuse it."""

    def spell(name: str) -> str:
        metric, tag = split_tag(name)
        return str(ScoreName(str(spell_metric(metric)), tag))

    return AfterValidator(spell)


# Minimums or drop limits by the name of their score.
Limits = Annotated[dict[T, Fraction], DISTINCT_KEYS]
