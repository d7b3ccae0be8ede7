"""What a retriever returned for one query: ids, texts, pairs, documents or a whole response.

Frameworks are told by the shape of their results, live or saved, and none is imported.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalsmith.errors import InputError
from evalsmith.files.records import Path, dotted, locate, members, paths_in, pluck
from evalsmith.retrieval.readers.roles import QRELS, RUN, Listing, Reading
from evalsmith.retrieval.readers.rows import check_no_late_grade, is_number_type
from evalsmith.text import clip, quote, sample, suggest, well_formed

Place = Callable[[], str]

# A hit with all the keys of one row comes from a retriever whose listed order is the ranking,
# whatever its scores mean.
_FRAMEWORK_HITS = (
    {"page_content"},  # LangChain
    {"lc", "kwargs"},  # LangChain's dumpd
    {"node", "score"},  # LlamaIndex
    {"content", "blob"},  # Haystack
    {"_id", "_index"},  # Elasticsearch and OpenSearch
    {"_id", "_source"},
    {"distance", "entity"},  # Milvus, whose cosine "distance" is a similarity
)
# The same goes for Qdrant's, Qdrant's over REST and Pinecone's responses.
_FRAMEWORK_RESPONSES = ({"points"}, {"result", "status"}, {"matches"})
# Where a hit keeps the document itself, and where it keeps fields of the user's own.
_WRAPPERS: tuple[Path, ...] = (("kwargs",), ("node",), ("node", "text_resource"))
_PAYLOADS = tuple((key,) for key in ("_source", "payload", "entity", "metadata", "meta"))
# Where a row or a response keeps its hits if no key has a name of the vocabulary. A RAG chain
# returns them beside its answer.
_BESIDE_AN_ANSWER = ("contexts", "context", "output", "response")
_LETTERS = re.compile(r"[^\W\d]{2}")
_DEEPEST_RESPONSE = 4


class Hits(NamedTuple):
    """One query's hits, as columns of equal length by role."""

    columns: dict[str, Any]
    listing: Listing = "listed"


class Failure(NamedTuple):
    """The retriever gave an error instead of hits."""

    error: str


def read_hits(result: Any, reading: Reading, place: Place, depth: int = 0) -> Hits | Failure:
    if type(result) is list:
        return _from_list(result, reading, place)
    if isinstance(result, Hits | Failure):
        return result
    if isinstance(result, np.ndarray):
        result = result.tolist()
    if isinstance(result, list | tuple):
        return _from_list(result, reading, place)
    if reading.kind is QRELS and isinstance(result, set | frozenset):
        return Hits({"doc": result})
    fields = members(result)
    if fields is None or depth > _DEEPEST_RESPONSE:
        expected = (
            "a list of passages"
            if "text" in reading.needs
            else f"a list of document ids or an object of {{document: {_value_role(reading)}}}"
        )
        raise InputError(f"{place()}: should be {expected}, not {quote(result)}.")
    if not all(map(is_number_type, set(map(type, fields.values())))):
        response = _from_response(fields, reading, place, depth)
        if response is not None:
            return response
    columns = {reading.needs[0]: fields.keys(), _value_role(reading): fields.values()}
    return Hits(columns, "unordered")


def _value_role(reading: Reading) -> str:
    return reading.kind.value_roles[0]


def failure_in(fields: Mapping[Any, Any]) -> Failure | None:
    """A recorded error, or a search engine's word that its answer is partial."""
    error, status, shards = fields.get("error"), fields.get("status"), fields.get("_shards")
    if isinstance(status, dict):
        error = error or status.get("error")
    if error and not is_number_type(type(error)):
        return Failure(clip(well_formed(error) if isinstance(error, str) else quote(error), 300))
    if fields.get("timed_out") is True:
        return Failure("the search timed out")
    if isinstance(shards, dict) and shards.get("failed"):
        return Failure("the search failed on some shards")
    return None


def is_container(value: object) -> bool:
    return isinstance(value, list | tuple | set | frozenset | np.ndarray) or (
        members(value) is not None
    )


def lists_in(fields: Mapping[Any, Any], reading: Reading, place: str) -> dict[str, Path]:
    """Where a row or a response keeps its hits, and the lists that run beside them, by role."""
    paths: dict[str, Path] = {str(k): (k,) for k, value in fields.items() if is_container(value)}
    if "hits" in paths:
        # A recorded row has the chain's answer and passages too.
        paths = {name: path for name, path in paths.items() if name not in ("passages", "result")}
    named = {}
    for role, name in reading.named.items():
        path = locate(fields, name)
        if role != "query" and path and is_container(pluck([fields], path)[0]):
            named[role] = dotted(path)
            paths[dotted(path)] = path
    names = list(paths)
    # A role that is named but is no list here may yet be found inside each hit.
    inside = {role: "\0" for role in reading.named if role in reading.kind.lists}
    roles = reading.roles_of(names, reading.kind.lists, inside | named, place)
    lists: dict[str, Path] = {role: paths[names[at]] for role, at in roles.items()}
    if lists.keys() & {"hits", *reading.needs}:
        return lists
    holders = [paths[name] for name in _BESIDE_AN_ANSWER if name in paths]
    return {"hits": holders[0]} if holders and reading.kind is RUN else {}


def from_lists(
    lists: Mapping[str, Any], reading: Reading, place: Place, depth: int = 0
) -> Hits | Failure:
    """Hits from the lists that `lists_in` found. One holds the hits; the rest run beside it."""
    main = next(role for role in (*reading.needs, "hits") if role in lists)
    if lists[main] is None:
        raise InputError(f"{place()}: should have a list of documents.")
    if len(lists) == 1:
        return read_hits(lists[main], reading, place, depth)
    if isinstance(lists[main], list) and lists[main] and isinstance(lists[main][0], str):
        hits: Hits | Failure = Hits({reading.needs[0] if main == "hits" else main: lists[main]})
    else:
        hits = read_hits(lists[main], reading, place, depth)
    if isinstance(hits, Failure):
        return hits
    size, columns = len(next(iter(hits.columns.values()))), dict(hits.columns)
    for role, values in lists.items():
        if role == "hits":
            # Beside a list of ids it holds their texts, and beside texts their ids.
            role = next((each for each in reading.wanted if each not in lists), main)
        if role == main or role in columns or values is None:
            continue
        if isinstance(values, list | tuple | np.ndarray) and len(values) == size:
            columns[role] = values
        elif role not in reading.extras:
            raise InputError(f"{place()}: should have a list of documents, and a value for each.")
    return Hits(_without_null_scores(columns), hits.listing)


def _from_response(
    fields: Mapping[Any, Any], reading: Reading, place: Place, depth: int
) -> Hits | Failure | None:
    if reading.kind is RUN and (failure := failure_in(fields)):
        return failure
    if reading.kind is RUN and _is_chroma(fields):
        return _from_chroma(fields, reading, place)
    shape = tuple((key, is_container(value)) for key, value in fields.items())
    if shape not in reading.shapes:
        reading.shapes[shape] = lists_in(fields, reading, place())
    if not (paths := reading.shapes[shape]):
        is_text = "text" in reading.needs and any(isinstance(v, str) for v in fields.values())
        if reading.kind is RUN and (is_text or (len(shape) > 1 and any(dict(shape).values()))):
            name = clip(str(next((k for k, v in fields.items() if isinstance(v, list)), "NAME")))
            raise InputError(
                f"{place()}: none of the keys ({sample(list(fields), 8)}) is known as the list of "
                f"hits. Name it with `columns: {{hits: {name}}}` (--run-columns hits={name})."
            )
        return None
    lists = {role: pluck([fields], path)[0] for role, path in paths.items()}
    hits = from_lists(lists, reading, place, depth + 1)
    is_final = any(keys <= fields.keys() for keys in _FRAMEWORK_RESPONSES)
    return hits._replace(listing="final") if is_final and isinstance(hits, Hits) else hits


def _is_chroma(fields: Mapping[Any, Any]) -> bool:
    ids = fields.get("ids")
    return isinstance(ids, list) and bool(ids) and isinstance(ids[0], list)


def _from_chroma(fields: Mapping[Any, Any], reading: Reading, place: Place) -> Hits:
    """Chroma answers several questions at once, with a list per question under each key."""
    if len(fields["ids"]) > 1:
        raise InputError(
            f"{place()}: holds Chroma's answers to {len(fields['ids'])} questions. "
            "Ask one at a time, and save each response under its query."
        )
    hits: list[dict[str, Any]] = [{} for _ in fields["ids"][0]]
    names = {"id": "ids", "text": "documents", "metadata": "metadatas", "distance": "distances"}
    for name, key in names.items():
        lists = fields.get(key)
        if isinstance(lists, list) and lists and isinstance(lists[0], list):
            for hit, value in zip(hits, lists[0], strict=False):
                hit[name] = value
    return _from_list(hits, reading, place)._replace(listing="final")


def _from_list(items: Sequence[Any], reading: Reading, place: Place) -> Hits:
    first = items[0] if items else ""
    if not isinstance(first, list | tuple) or (len(first) != 2 and members(first) is not None):
        return _from_items(items, reading, place)
    if reading.kind is RUN and all(members(each) is not None for each in first):
        # Milvus answers several questions at once, with a list of hits for each.
        if len(items) > 1:
            raise InputError(f"{place()}: holds {len(items)} lists of hits. Ask one at a time.")
        return _from_items(first, reading, place)
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in items):
        raise InputError(
            f"{place()}: each item should be an id, or each [id, number]. Give a row of a database "
            'as an object, such as {"id": ..., "text": ...}.'
        )
    found, numbers = zip(*items, strict=True)
    if (
        reading.kind is RUN
        and isinstance(numbers[0], str)
        and (_LETTERS.search(numbers[0]) or _wordiness(found))
    ):
        # A row of a database has the id and the text in either order.
        docs, texts = sorted((found, numbers), key=_wordiness)
        return Hits({"doc": docs, "text": texts})
    hits = _from_items(found, reading, place)
    columns = hits.columns | {_value_role(reading): numbers}
    return Hits(_without_null_scores(columns), hits.listing)


def _wordiness(values: Sequence[object]) -> int:
    """A passage has more spaces than an id, or more letters of a script that needs none."""
    text = "".join(value for value in values if isinstance(value, str))
    return text.count(" ") + len(text) - len(text.encode("ascii", "ignore"))


def _from_items(items: Sequence[Any], reading: Reading, place: Place) -> Hits:
    first = members(items[0]) if items else None
    if first is None:
        if items and len(reading.needs) > 1:
            raise InputError(
                f"{place()}: the labels say which document each quote is from, so each hit "
                'should be an object such as {"doc": ..., "text": ...}.'
            )
        return Hits({reading.needs[0]: items})
    if (shape := tuple(first)) not in reading.shapes:
        reading.shapes[shape] = _paths_of(first, items, reading, place())
    paths, listing = reading.shapes[shape]
    if set(map(type, items)) != {dict} and any(members(item) is None for item in items):
        raise InputError(f"{place()}: each item should be an id, or each an object.")
    if reading.kind is QRELS and "grade" not in paths and reading.reads("grade"):
        check_no_late_grade([members(item) for item in items], shape, lambda _: place())
    columns = {role: pluck(items, path) for role, path in paths.items()}
    return Hits(_without_null_scores(columns), listing)


def _without_null_scores(columns: dict[str, Any]) -> dict[str, Any]:
    """A retriever that gives no scores leaves them null, and its listed order stands."""
    for role in RUN.value_roles:
        if role in columns and all(value is None for value in columns[role]):
            del columns[role]
    return columns


def _paths_of(
    hit: Mapping[Any, Any], items: Sequence[Any], reading: Reading, place: str
) -> tuple[dict[str, Path], Listing]:
    """Where hits that are shaped like this one keep each role."""
    vocabulary = {r: usual for r, usual in reading.kind.vocabulary.items() if r != "query"}
    paths: dict[str, Path] = {}
    is_wrapped = {"lc", "kwargs"} <= hit.keys()
    for above in (*([] if is_wrapped else [()]), *_WRAPPERS, *_PAYLOADS):
        fields = members(pluck([hit], above)[0]) or {}
        keys = [key for key, value in fields.items() if not is_container(value)]
        # Only the text is looked for among the user's own fields: an id there could be anything's.
        sought = {
            role: usual
            for role, usual in vocabulary.items()
            if role not in {*paths, *reading.named} and (above not in _PAYLOADS or role == "text")
        }
        found = reading.roles_of(list(map(str, keys)), sought, {}, place)
        paths |= {role: (*above, keys[at]) for role, at in found.items()}
    for role, name in reading.named.items():
        if role not in ("query", "hits") and (path := _locate_in_hit(hit, name)):
            paths[role] = path
    _check_has_roles(hit, items, paths, reading, place)
    is_final = any(keys <= hit.keys() for keys in _FRAMEWORK_HITS)
    return paths, "final" if is_final else "listed"


def _locate_in_hit(hit: Mapping[Any, Any], name: str) -> Path | None:
    """A path may start at the hit, or at the document or payload inside it."""
    for above in ((), *_WRAPPERS, *_PAYLOADS):
        if path := locate(pluck([hit], above)[0], name):
            return (*above, *path)
    return None


def _check_has_roles(
    hit: Mapping[Any, Any],
    items: Sequence[Any],
    paths: Mapping[str, Path],
    reading: Reading,
    place: str,
) -> None:
    values = {dotted(path): pluck([hit], path)[0] for path in paths_in(hit)}
    filled = [name for name, value in values.items() if isinstance(value, str | int | float)]
    for role, name in reading.named.items():
        if role not in paths and role not in ("query", "hits", *reading.extras):
            raise InputError(f"{place}: a hit has no {quote(name)}. {suggest(name, filled)}")
    lacking = [role for role in reading.needs if role not in paths]
    lacking += [r for r in reading.needs if r in paths and pluck([hit], paths[r])[0] is None]
    has_value = paths.keys() & set(reading.kind.value_roles)
    if reading.kind is QRELS:
        might_have_value = len(hit) > 1 and "doc" not in reading.named and reading.reads("grade")
    else:
        has_number = any(isinstance(value, float) for value in values.values())
        might_have_value = has_number and reading.order_by in ("score", "distance")
    if might_have_value and not has_value:
        lacking.append(_value_role(reading))
    if lacking:
        example = _likely_path(lacking[0], items) or "NAME"
        raise InputError(
            f"{place}: none of the keys ({sample(filled, 8)}) is known as the {lacking[0]}. Name "
            f"it with `columns: {{{lacking[0]}: {clip(example)}}}` "
            f"(--{reading.kind.name}-columns {lacking[0]}={clip(example)})."
        )


def _likely_path(role: str, items: Sequence[Any]) -> str | None:
    """For a message: the wordiest field as the text, or the least wordy that varies as the id."""
    columns = {dotted(path): pluck(items, path) for path in paths_in(items[0])}
    texts = {name: c for name, c in columns.items() if all(isinstance(each, str) for each in c)}
    varying = [name for name, c in texts.items() if len(set(c)) > 1 or len(items) == 1]
    varying.sort(key=lambda name: _wordiness(texts[name]))
    return varying[0 if role == "doc" else -1] if varying and role in ("doc", "text") else None
