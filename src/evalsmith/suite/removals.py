"""What a branch took away: each way in which its suite asks less than an earlier commit's."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from evalsmith.base.tags import tag_key
from evalsmith.cases.options import AgentRules
from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.suite.file import SECTIONS
from evalsmith.suite.protocol import LABELS, SectionOptions
from evalsmith.suite.recordings import Project
from evalsmith.suite.results import Removal
from evalsmith.text import camel_case, quote, sample

_MOST_IDS = 1000
_LOST_LABELS, _NEW_INPUT = "labels removed or changed", "asked differently than the baseline"
# What the last line counts a change as, if not as a rule.
_NOUNS = {_LOST_LABELS: "label", _NEW_INPUT: "baseline", "configs removed": "config"}

Rule = Callable[[str, Any, Any], str | None]


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _keys(value: Any) -> Any:
    return list(value) if isinstance(value, dict) else value


def _shrunk(key: str, old: Any, new: Any) -> str | None:
    kept = _items(new)
    if not (gone := [item for item in _items(old) if item not in kept]):
        return None
    is_named = all(isinstance(item, str) for item in gone)
    return f"`{key}` lost {sample(gone)}" if is_named else f"some of `{key}` removed or changed"


def _narrowed(key: str, old: Any, new: Any) -> str | None:
    """Without `sources`, every file counts."""
    if old is None:
        return f"`{key}` narrowed to {sample(new)}"
    return None if new is None else _shrunk(key, old, new)


def _grown(key: str, old: Any, new: Any) -> str | None:
    added = [item for item in _items(new) if item not in _items(old)]
    return f"`{key}` gained {sample(added)}" if added else None


def _changed(key: str, old: Any, new: Any) -> str:
    if old is None or new is None:
        return f"`{key}` removed" if new is None else f"`{key}` set to {quote(new)}"
    return f"`{key}` changed from {quote(old)} to {quote(new)}"


def _are_numbers(*values: Any) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _lowered(key: str, old: Any, new: Any) -> str | None:
    if not _are_numbers(old, new):
        return None if new == 1 else _changed(key, old, new)
    return f"`{key}` lowered from {old:g} to {new:g}" if new < old else None


def _raised(key: str, old: Any, new: Any) -> str | None:
    if not _are_numbers(old, new):
        return None if old is None else _changed(key, old, new)
    return f"`{key}` raised from {old:g} to {new:g}" if new > old else None


def _unless(*strictest: object) -> Rule:
    return lambda key, old, new: None if new in strictest else _changed(key, old, new)


def _lost_tags(key: str, old: Any, new: Any) -> str | None:
    return _shrunk(key, *([tag_key(str(tag)) for tag in _items(tags)] for tags in (old, new)))


# For each key of a section or a case: what to say if a change to it may have loosened the suite.
_RULES: dict[str, Rule] = {
    # A rule that has no better entry below is listed whenever it changes.
    **dict.fromkeys(map(camel_case, AgentRules.model_fields), _changed),
    **dict.fromkeys(("minGrade", "emptyQueries", "judgedOnly", "dropSelfHits"), _changed),
    **dict.fromkeys(("checks", "turns", "state", "forbiddenTools", "before", "abstains"), _shrunk),
    **dict.fromkeys(("maxCalls", "maxTokens", "maxSeconds", "maxCost"), _raised),
    **dict.fromkeys(("extraCalls", "extraArgs"), _unless("forbid")),
    "expected": lambda key, old, new: (
        "`expected` removed" if new is None else _shrunk(key, old, new)
    ),
    "ignoreTools": _grown,
    "sources": _narrowed,
    "accept": lambda key, old, new: _grown(key, *(_keys(codes) for codes in (old, new))),
    "order": _unless("strict"),
    "failOn": _unless("any"),
    "minPassRate": _lowered,
    "trials": _lowered,
    "knownFailure": lambda _key, old, _new: None if old else "`knownFailure` added",
    "tags": _lost_tags,
    LABELS: lambda _key, old, new: _LOST_LABELS if old - new else None,
    "input": lambda _key, old, new: None if old is None or new is None else _NEW_INPUT,
}


def _loosened(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    old, new = ({_camel(key): value for key, value in each.items()} for each in (old, new))
    for key, rule in _RULES.items():
        before, after = old.get(key), new.get(key)
        if before != after and (what := rule(prefix + key, before, after)):
            yield what


def _camel(key: str) -> str:
    return camel_case(key) if "_" in key else key


def removals(then: Project, now: Project) -> list[Removal]:
    found = [
        Removal(section="suite", what=what, noun=noun) for what, noun in _suite_changes(then, now)
    ]
    for name, old in then.suite.sections().items():
        if (new := now.suite.sections().get(name)) is None:
            found.append(Removal(section=name, what="the section was removed", noun="section"))
            continue
        found += (Removal(section=name, what=what) for what in _section_changes(old, new))
        try:
            found += _grouped(name, _content_changes(name, then, now))
        except InputError as error:
            found.append(Removal(section=name, what=f"unknown, since {error}", noun="unread file"))
    return found


def _suite_changes(then: Project, now: Project) -> Iterator[tuple[str, str]]:
    """Each change, with what it counts as."""
    old, new = then.suite, now.suite
    if old.against and old.against != new.against:
        yield _changed("against", old.against, new.against), "rule"
    for name, least in (old.gates or {}).items():
        after = (new.gates or {}).get(name)
        if after is None or after < least:
            yield f"gate {_lowered(name, least, after)}", "gate"
    limits = _drop_limits(now)
    for name, most in _drop_limits(then).items():
        if what := _raised(name, most, limits.get(name)):
            yield f"drop limit {what}", "gate"


def _drop_limits(project: Project) -> dict[str, float]:
    suite = project.suite
    sections = suite.sections().values()
    own = {name: most for section in sections for name, most in section.drop_limits().items()}
    return own | (suite.max_drop or {})


def _section_changes(old: Any, new: Any) -> Iterator[str]:
    # A comparison only informs, so its options decide nothing.
    if hasattr(old, "configs"):
        return
    # Files are compared by what is in them, not by their names.
    yield from _loosened(dict(old, expected=None), dict(new, expected=None))
    for key in ("trace", "cases", "expected", "corpus", "record"):
        if getattr(old, key, None) and not getattr(new, key):
            yield f"`{key}` removed"
    if getattr(old, "record", None) and new.record:
        yield from _loosened(dict(old.record), dict(new.record), "record.")


def _grouped(section: str, changes: Iterable[tuple[str, str]]) -> Iterator[Removal]:
    one, several = SECTIONS[section].nouns
    nouns = _NOUNS | {f"{several} removed": one}
    groups = defaultdict(list)
    for what, row_id in changes:
        groups[what].append(row_id)
    for what, ids in groups.items():
        named = [row_id for row_id in ids[:_MOST_IDS] if row_id]
        total = len(ids) if named else None
        yield Removal(
            section=section, what=what, noun=nouns.get(what, "rule"), ids=named, count=total
        )


def _content_changes(name: str, then: Project, now: Project) -> Iterator[tuple[str, str]]:
    """Each change, with the id that it is about."""
    if name == "compare":
        old, new = (p.suite.compare.configs if p.suite.compare else [] for p in (then, now))
        kept = {config.name for config in new}
        yield from (("configs removed", c.name) for c in old if c.name not in kept)
        return
    if name == "agent" and (what := _lost_steps(then, now)):
        yield what, ""
    if has_same_labels(name, then, now):
        return
    before, after = _entries(name, then), _entries(name, now)
    for row_id, entry in before.items():
        if row_id not in after:
            yield f"{SECTIONS[name].nouns[1]} removed", row_id
        elif entry != after[row_id]:
            inherited = _replaced_rules(then.suite.sections()[name], after[row_id])
            yield from ((what, row_id) for what in _loosened(inherited | entry, after[row_id]))


def _replaced_rules(section: SectionOptions, case: Mapping[str, Any]) -> dict[str, Any]:
    """The rules of the set that a case overrides. Its lists add to the set's, unless null."""
    own = {_camel(key): value for key, value in case.items()}
    return {
        key: value
        for name, value in section
        if name in AgentRules.model_fields and (key := camel_case(name)) in own
        if own[key] is None or _RULES[key] is not _shrunk
    }


def _lost_steps(then: Project, now: Project) -> str | None:
    """Of the expected calls of a single trace."""
    old, new = (getattr(project.suite.agent, "expected", None) for project in (then, now))
    if not (old and new):
        return None
    return _shrunk("expected", load(then.folder.file(old)).value, load(now.folder.file(new)).value)


def has_same_labels(name: str, then: Project, now: Project) -> bool:
    """Whether a section's cases or labels read the same. Unreadable ones do not."""
    try:
        old, new = (
            list(map(each.fingerprint, each.suite.sections()[name].label_files()))
            for each in (then, now)
        )
    except InputError:
        return False
    return old == new


def _entries(name: str, project: Project) -> dict[str, dict[str, Any]]:
    section = project.suite.sections().get(name)
    return section.entries(project) if section and section.output() else {}


def shared_ids(name: str, then: Project, now: Project) -> int | None:
    """How many of a section's cases or queries both have. None if that cannot be read."""
    try:
        return len(_entries(name, then).keys() & _entries(name, now).keys())
    except InputError:
        return None


def added_ids(name: str, then: Project, now: Project) -> int:
    """How many of a section's queries are new."""
    shared = shared_ids(name, then, now)
    return 0 if shared is None else len(_entries(name, now)) - shared
