"""Metric names: one spelling for flags, files and reports."""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator

from evalsmith import limits
from evalsmith.text import quote, suggest

EVIDENCE_FAMILIES = ("evidence_recall", "evidence_precision", "evidence_iou", "evidence_complete")
# Families that are written with a cut-off, and those written without. Some are both.
WITH_CUTOFF = (
    *("recall", "precision", "ndcg", "hit_rate", "map", "mrr", "ndcg_exp", "f1", "judged"),
    *EVIDENCE_FAMILIES,
)
WHOLE_LIST = ("mrr", "map", "ndcg", "r_precision", "bpref")
DEFAULT_FAMILIES = ("recall", "precision", "ndcg", "hit_rate")
# What to show where there is no room for all, as (family, cut-off).
USUAL_METRICS = (
    ("ndcg", "10"),
    ("recall", "10"),
    ("evidence_recall", "5"),
    ("evidence_recall", "4000c"),
)
# The families that both kinds of labels give.
SHARED_FAMILIES = ("hit_rate", "mrr")
# Other tools' names, whose nearest spelling here would be a different metric or none.
_KNOWN_AS = {
    "p": "precision",
    "r": "recall",
    "ap": "map",
    "map_cut": "map",
    "ndcg_cut": "ndcg",
    "recip_rank": "mrr",
    "success": "hit_rate",
    "context_recall": "evidence_recall",
    "context_precision": "evidence_precision",
}


class Cutoff(NamedTuple):
    """The top so many hits or, as a size, the first so many characters of them."""

    number: int
    is_size: bool = False

    def __str__(self) -> str:
        return f"{self.number}{'c' * self.is_size}"


DEFAULT_SIZE = Cutoff(4000, is_size=True)


class Metric(NamedTuple):
    family: str
    cutoff: Cutoff | None

    @property
    def needs(self) -> Literal["ids", "evidence"] | None:
        """The kind of labels that it takes, if only one kind will do."""
        if self.family in EVIDENCE_FAMILIES or (self.cutoff and self.cutoff.is_size):
            return "evidence"
        return None if self.family in SHARED_FAMILIES else "ids"

    def __str__(self) -> str:
        return self.family if self.cutoff is None else f"{self.family}@{self.cutoff}"


def is_metric(name: str) -> bool:
    try:
        # Wording the error for an unknown family is slow.
        return _split(name)[0] in WITH_CUTOFF + WHOLE_LIST and bool(parse_metric(name))
    except ValueError:
        return False


def _split(name: str) -> list[str]:
    return [part.strip() for part in name.lower().partition("@")]


def parse_metric(name: str, other_names: tuple[str, ...] = ()) -> Metric:
    """Raises ValueError. `other_names` are also valid here, and so worth suggesting."""
    family, at, cutoff = _split(name)
    if family not in WITH_CUTOFF + WHOLE_LIST:
        found = re.fullmatch(r"(\w+?)(?:[@._]([0-9]{1,7}))?", name.lower())
        if found and found[1] in _KNOWN_AS:
            ours = _KNOWN_AS[found[1]] + (f"@{found[2]}" if found[2] else "")
            raise ValueError(f"unknown metric {quote(name)}. Did you mean {quote(ours)}?")
        cutoff = cutoff if cutoff.removesuffix("c").isdecimal() else "k"
        valid = [*(f"{known}@{cutoff}" for known in WITH_CUTOFF), *WHOLE_LIST, *other_names]
        raise ValueError(f"unknown metric {quote(name)}. {suggest(name, valid)}")
    if not at:
        if family not in WHOLE_LIST:
            raise ValueError(f"{quote(name)} needs a cut-off, as in {family}@10.")
        return Metric(family, None)
    if family not in WITH_CUTOFF:
        raise ValueError(f"{quote(name)} takes no cut-off. Write {family}.")
    found = re.fullmatch("([0-9]{1,20})(c?)", cutoff)
    if not found or not 1 <= int(found[1]) <= limits.CUTOFF:
        or_size = ", or a size in characters such as 4000c" * (family in EVIDENCE_FAMILIES)
        raise ValueError(
            f"the cut-off in {quote(name)} should be a whole number from 1 to "
            f"{limits.CUTOFF:,}{or_size}."
        )
    if found[2] and family not in EVIDENCE_FAMILIES + SHARED_FAMILIES:
        raise ValueError(
            f"{quote(name)} counts documents, so its cut-off cannot be a size. With evidence "
            f"labels, use evidence_recall@{cutoff}."
        )
    return Metric(family, Cutoff(int(found[1]), is_size=bool(found[2])))


MetricName = Annotated[str, AfterValidator(lambda name: str(parse_metric(name)))]
