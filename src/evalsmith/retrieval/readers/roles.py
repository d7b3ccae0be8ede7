"""Which column or key holds what, and which of them ranks a run."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from evalsmith.errors import InputError
from evalsmith.files.sources import Columns, OrderBy
from evalsmith.files.tables import Vocabulary, assign_roles, check_roles, missing_column
from evalsmith.text import fold, quote

# In `columns`, this stands for a column to pass over, or for a role that no column has.
SKIPPED = "-"
HOW_TO_ORDER = (
    "Say what ranks the hits with `orderBy` (--order-by): `score` for the highest first, "
    "`distance` for the lowest first, or `position` for the rank column or the listed order."
)

QUERY_NAMES = ("queryid", "qid", "questionid", "topicid", "query", "topic", "question", "id")
DOC_NAMES = (
    *("docid", "docno", "corpusid", "documentid", "did", "pid", "passageid"),
    *("doc", "document"),
)
TEXT_NAMES = ("text", "content", "contents", "pagecontent", "passage", "chunktext", "body")
_ID_LISTS = ("docids", "docnos", "corpusids", "documentids")
_RETRIEVED_IDS = ("chunkid", "chunkids", "retrievedids", "retrieveddocids")
_TEXT_LISTS = ("texts", "contexts", "retrievedcontexts", "retrievalcontext")
# A list under one of these names may hold ids, texts or whole hits.
_HIT_LISTS = ("docs", "documents", "ranking", "results", "hits", "retrieved", "retrieveddocs")
_RESPONSE_LISTS = (
    *("passages", "chunks", "points", "result", "matches"),
    *("nodes", "sourcenodes", "sourcedocuments"),
)
_RELEVANT = (*_ID_LISTS, "docs", "documents", "relevantids", "relevantdocs", "relevantdocids")
_NUMBERS = {
    "score": ("score", "scores", "similarity", "sim", "relevancescore"),
    "distance": ("distance", "distances", "dist"),
    "rank": ("rank", "ranks", "position"),
}
_GRADES = (
    *("relevance", "label", "grade", "score", "rel", "judgement", "judgment", "rating"),
    *("relevances", "labels", "grades", "scores"),
)
_GRADE_LIST = re.compile(r"\[(-?[0-9](\.[0-9]*)?([, ]+|(?=\])))+\]")
_NUMBER_OR_BLANK = re.compile(r"[-+]?[0-9.,]*([eE][-+]?[0-9]+)?|None|nan")
_LIKE_A_GRADE = re.compile(r"(?i)-?[0-9]([.,][0-9]*)?|true|false|yes|no|.{0,5}relevant")


@dataclass(frozen=True, eq=False)
class Kind:
    """Qrels or a run: the usual names of its single values and of its lists, by role."""

    name: str
    vocabulary: Vocabulary
    lists: Vocabulary
    value_roles: tuple[str, ...]


RUN = Kind(
    "run",
    {
        "query": QUERY_NAMES,
        "hits": (),
        "doc": (*DOC_NAMES, *_ID_LISTS, *_RETRIEVED_IDS, *_HIT_LISTS, "id"),
        "text": (*TEXT_NAMES, *_TEXT_LISTS, *_HIT_LISTS, "passages", "chunk", "document"),
        **_NUMBERS,
    },
    {
        "hits": (*_HIT_LISTS, *_RESPONSE_LISTS),
        "doc": (*DOC_NAMES, *_ID_LISTS, *_RETRIEVED_IDS, "ids", "id"),
        "text": (*TEXT_NAMES, *_TEXT_LISTS),
        **_NUMBERS,
    },
    ("score", "distance", "rank"),
)
QRELS = Kind(
    "qrels",
    {"query": QUERY_NAMES, "doc": (*DOC_NAMES, *_RELEVANT, "id"), "grade": _GRADES},
    {"doc": (*DOC_NAMES, *_RELEVANT, "id"), "grade": _GRADES},
    ("grade",),
)

_WHY_IT_IS_NEEDED = {
    (RUN, "text"): " Evidence labels are matched on each passage's text.",
    (QRELS, "doc"): " Labels that quote their evidence keep it under `evidence`.",
}

# How a query's hits stand: in no order, listed, or listed by a retriever whose order is final.
Listing = Literal["unordered", "listed", "final"]


class Order(NamedTuple):
    """The role that gives each row's value, or None for its place; and one that must agree."""

    by: str | None
    against: str | None = None


@dataclass(frozen=True)
class Reading:
    """What is wanted of one source. `needs` are the roles it must have; `extras` it may have."""

    kind: Kind
    label: str
    columns: Columns | None = None
    order_by: OrderBy | None = None
    needs: tuple[str, ...] = ("doc",)
    extras: tuple[str, ...] = ()
    # What has been worked out about each shape of hit or response, by its keys.
    shapes: dict[object, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        roles = [role for role in self.columns or () if role != SKIPPED]
        check_roles(roles, self.kind.vocabulary, self.label)

    @cached_property
    def wanted(self) -> tuple[str, ...]:
        return (*self.needs, *self.extras)

    @cached_property
    def named(self) -> dict[str, str]:
        """The columns that the user named, for the roles that are read."""
        chosen = self.columns if isinstance(self.columns, dict) else {}
        return {role: name for role, name in chosen.items() if name != SKIPPED and self.reads(role)}

    def reads(self, role: str) -> bool:
        is_skipped = isinstance(self.columns, dict) and self.columns.get(role) == SKIPPED
        return not is_skipped and (role in self.wanted or role not in ("doc", "text"))

    def essential(self, vocabulary: Vocabulary) -> Vocabulary:
        """The roles that decide a score, and those that the user named."""
        return {
            role: usual
            for role, usual in vocabulary.items()
            if self.reads(role) and (role not in self.extras or role in self.named)
        }

    def roles_of(
        self, names: Sequence[str], vocabulary: Vocabulary, named: Mapping[str, str], place: str
    ) -> dict[str, int]:
        """Each role's position in `names`. An extra that two names could have is left out."""
        essential = self.essential(vocabulary)
        roles = assign_roles(names, essential, dict(named), place)
        free = ["" if at in roles.values() else name for at, name in enumerate(names)]
        for role in self.extras:
            if role in vocabulary and role not in essential and self.reads(role):
                with suppress(InputError):
                    roles |= assign_roles(free, {role: vocabulary[role]}, None, place)
        return roles

    def order(self, roles: Collection[str], listing: Listing = "unordered") -> Order:
        """What ranks hits that have these roles. Two orders that a run gives must agree."""
        if self.kind is QRELS:
            return Order("grade" if "grade" in roles else None)
        numbers = [role for role in ("score", "distance") if role in roles]
        numbers.sort(key=lambda role: (role not in self.named, role != self.order_by))
        rank = "rank" if "rank" in roles else None
        if not numbers or self.order_by == "position":
            return Order(rank)
        if self.order_by:
            return Order(numbers[0])
        if "rank" in self.named and numbers[0] not in self.named:
            return Order(rank)
        if listing == "final" and numbers[0] not in self.named:
            return Order(None)
        if "distance" in fold(self.named.get("score", "")):
            raise InputError(
                f"{self.label}: {quote(self.named['score'])} is named as the score, so the "
                f"farthest hit would come first. {HOW_TO_ORDER}"
            )
        if rank or listing == "unordered":
            return Order(numbers[0], rank)
        return Order(None, numbers[0])

    def sign(self, role: str) -> float:
        """1 if a higher value of `role` ranks first, and -1 if a lower one does."""
        lowest_first = (self.order_by or role) == "distance"
        return -1.0 if role == "rank" or lowest_first else 1.0

    def check_has_roles(self, roles: Collection[str], names: Sequence[str], place: str) -> None:
        for role in ("query", *self.needs):
            if role not in roles:
                raise InputError(_missing_role(place, role, names, self.kind))

    def check_nothing_is_a_value(
        self, others: Mapping[str, Any], names: Sequence[str], place: str, *, has_lists: bool
    ) -> None:
        """No column is known as the score or grade. Refuse if one of `others` could hold it.

        `others` are the first row's values in the columns that have no role.
        """
        role, cells = self.kind.value_roles[0], {name: str(v) for name, v in others.items()}
        if not self.reads(role) or self.order_by == "position":
            return
        ids_are_named = self.named.keys() >= {"query", *self.needs}
        if has_lists:
            # A run's list is in order anyway, but a judged miss must not pass for relevant.
            graded = [name for name, cell in cells.items() if _GRADE_LIST.fullmatch(cell)]
            suspects = [name for name in graded if self.kind is QRELS and not names_a_list(name)]
        elif self.kind is QRELS:
            suspects = [n for n in cells if not ids_are_named or _LIKE_A_GRADE.fullmatch(cells[n])]
        else:
            only_numbers = ids_are_named or "text" in self.needs
            suspects = [
                name
                for name, cell in cells.items()
                if _NUMBER_OR_BLANK.fullmatch(cell)
                or not (only_numbers or fold(name) in TEXT_NAMES)
            ]
        if not suspects:
            return
        if self.kind is RUN:
            way_out = (
                "If lower is better, name it as the `distance`. If the rows are in order, set "
                "`orderBy: position` (--order-by)."
            )
        elif ids_are_named or has_lists:
            way_out = 'If every document is relevant, say so with `columns: {grade: "-"}`.'
        else:
            way_out = "If every document is relevant, name the `query` and `doc` columns instead."
        raise InputError(f"{_missing_role(place, role, names, self.kind)} {way_out}")


def _missing_role(label: str, role: str, names: Collection[str], kind: Kind) -> str:
    flag = f" (--{kind.name}-columns {role}=NAME)"
    return missing_column(label, role, names, flag) + _WHY_IT_IS_NEEDED.get((kind, role), "")


def names_a_list(column: str) -> bool:
    return fold(column).endswith(("ids", "docs", "documents"))
