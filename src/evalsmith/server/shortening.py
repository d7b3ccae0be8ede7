"""Cut a result down to what a conversation can hold, worst rows kept, verdict unchanged.

Lists of queries, cases, steps and ids keep `limit` rows. If the reply is still too large, every
list gets the same allowance of characters, which shrinks until it fits: short lists stay whole.
"""

import heapq
import json
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from mcp import types

from evalsmith import limits
from evalsmith.base import Section
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.suite.gates import parse_gate
from evalsmith.suite.results import SuiteResult

Json: TypeAlias = dict[str, Any]

DEFAULT_LIMIT = 50
GATED_LISTS = ("metrics", "slices", "slices.metrics", "passHatK", "tags", "tags.passHatK")

_SECTIONS = ("retrieval", "comparison", "toolCalls", "agentCases", "regression")
_ENVELOPE_CHARACTERS = 1000
_LARGEST_ROOM, _SMALLEST_ROOM, _NARROWEST_TEXT = 20_000, 50, 80

# A list or a mapping goes by its path in its section, as it does in `omitted`.
_LIMITED = {
    *("perQuery", "skippedQueries", "missingFromRun", "change.worstQueries"),
    *("steps", "unexpected", "violations", "calls"),
    *("perCase", "regressions", "improvements", "flaky"),
}
_MAPPINGS = ("metrics", "passHatK", "failuresByTool", "failuresByKind")
# A list has the whole room, and one inside a row an eighth of it. What gates read has more.
_SHARES = dict.fromkeys((*GATED_LISTS, "gates", "change"), 2) | {
    "metrics": 4,
    "change.worstQueries": 1,
}
# A comparison needs two configs; two gates may each stand in for a section's own verdict.
_FEWEST = {"configs": 2, "gates": 2}


def _query_rank(row: Json) -> Any:
    return sum(row["metrics"].values())


def _change_rank(change: Json) -> Any:
    drop, allowed = -change["delta"]["mean"], change.get("maxDrop")
    return (allowed is None, allowed is None or drop <= allowed, -drop)


def _case_rank(case: Json) -> Any:
    if "candidate" in case:
        now, before = case["candidate"]["passed"], case.get("baseline", {}).get("passed")
        return (now, before is now, case.get("judge", {}).get("preferred") != "baseline")
    regressed = 0 < case.get("baselineTrials", 0) == case.get("baselinePasses")
    share = case["passes"] / max(case["trials"], 1)
    return (case["passed"], not case["forbidden"], not regressed, share)


def _gate_rank(gate: Json) -> Any:
    if "kind" in gate:
        return (gate["passed"], True, True)
    name = parse_gate(gate["metric"])
    decides = name.tag is None and name.section in ("regression", "agent_cases")
    return (gate["passed"], not decides, name.section != "regression")


# The lowest are kept; any other list keeps its first rows. A mapping's rows are (key, value).
_RANKS: dict[str, Callable[[Any], Any]] = {
    "perQuery": _query_rank,
    "slices": _query_rank,
    "change": _change_rank,
    "steps": lambda step: step["passed"],
    "violations": lambda violation: violation["kind"] != "forbidden_tool",
    "perCase": _case_rank,
    "tags": lambda tag: tag.get("passRate", tag.get("candidatePassRate")),
    "failuresByTool": lambda entry: -entry[1],
    "gates": _gate_rank,
}


def fit(
    result: Section | SuiteResult, limit: int, reply: Callable[[Json], types.CallToolResult]
) -> types.CallToolResult:
    """The `reply` to the longest form of `result` that fits. A raised `limit` lifts the cap."""
    whole = _dump(result, limit)
    shorten = _shorten_suite if isinstance(result, SuiteResult) else _shorten_section
    for room in _rooms():
        answer = reply(shorten(whole, limit, room))
        if limit > DEFAULT_LIMIT or _fits(answer):
            break
    return answer


def _rooms() -> Iterator[int | None]:
    yield None
    room = _LARGEST_ROOM
    while room >= _SMALLEST_ROOM:
        yield room
        room = room * 3 // 4


def _size(value: object) -> int:
    """With escapes, as the wordiest client would write it; that also tracks the cost in tokens."""
    return len(json.dumps(value))


def _fits(answer: types.CallToolResult) -> bool:
    texts = [block.text for block in answer.content if isinstance(block, types.TextContent)]
    size = _size(texts) + _size(answer.structured_content)
    return size + _ENVELOPE_CHARACTERS < limits.RESULT_CHARACTERS


def _dump(result: Section | SuiteResult, limit: int) -> Json:
    """Queries are picked while they are still columns: there may be a million."""
    if isinstance(result, RetrievalResult):
        result = _worst_queries(result, limit)
    elif isinstance(result, SuiteResult) and result.retrieval:
        result = result.model_copy(update={"retrieval": _worst_queries(result.retrieval, limit)})
    return result.model_dump(mode="json")


def _worst_queries(result: RetrievalResult, limit: int) -> RetrievalResult:
    table = result.per_query
    if len(table) <= limit:
        return result
    omitted = {"perQuery": result.left_out("perQuery") + len(table) - limit}
    kept = table.take(sorted(table.worst(limit)))
    return result.model_copy(
        update={"per_query": kept, "omitted": (result.omitted or {}) | omitted}
    )


def _shorten_section(section: Json, limit: int, room: int | None) -> Json:
    cut = _Cut(limit, room)
    cut.ranks["configs.metrics"] = lambda entry: entry[0] != section["metric"]
    if room and section.get("change"):
        section = section | {"change": _one_explained(section["change"], cut.omitted)}
    short: Json = cut.value({key: v for key, v in section.items() if key != "omitted"})
    # Earlier counts may come from a caller, and so are not trusted to be few or short.
    for key, rows in islice(section.get("omitted", {}).items(), 40):
        cut.omitted[key[:40]] += rows
    return short | {"omitted": dict(cut.omitted)} if cut.omitted else short


def _one_explained(changes: list[Json], omitted: Counter[str]) -> list[Json]:
    """All the queries behind the worst change tell more than one query behind each."""
    worst = min(changes, key=_change_rank)
    if others := sum(len(change["worstQueries"]) for change in changes if change is not worst):
        omitted["change.worstQueries"] += others
    return [change if change is worst else change | {"worstQueries": []} for change in changes]


def _shorten_suite(suite: Json, limit: int, room: int | None) -> Json:
    cut = _Cut(limit, room)
    short: Json = {
        key: _shorten_section(value, limit, room) if key in _SECTIONS else cut.value(value, key)
        for key, value in suite.items()
    }
    if cut.omitted:
        counts = ", ".join(f"{rows:,} more {key}" for key, rows in cut.omitted.items())
        message = f"Left out to keep this short: {counts}. The verdict counts them all."
        short["warnings"].insert(0, {"code": "shortened", "message": message})
    return short


class _Cut:
    """One pass over some JSON. `room` is the characters that each list may take."""

    def __init__(self, limit: int, room: int | None) -> None:
        self.limit = limit
        self.room = room
        self.ranks = dict(_RANKS)
        self.omitted: Counter[str] = Counter()

    def value(self, value: Any, path: str = "") -> Any:
        if path == "gates.metric":
            # Reports parse this name, so only its tag may be cut.
            metric, bracket, tag = value.partition("[")
            return metric + bracket + self.text(tag)
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return self.rows(value, path, self.row)
        if not isinstance(value, dict):
            return value
        if path.endswith(_MAPPINGS):
            return dict(self.rows(list(value.items()), path, self.entry)) if self.room else value
        inside = f"{path}." if path else ""
        return {key: self.value(child, inside + key) for key, child in value.items()}

    def row(self, row: Any, path: str) -> tuple[Any, int]:
        short = self.value(row, path)
        return short, _size(short) + 2 if self.room else 0

    def entry(self, entry: tuple[str, Any], _path: str) -> tuple[Any, int]:
        # Sized by its key alone, so that all the rows of a table keep the same columns.
        key = self.text(entry[0])
        return (key, entry[1]), _size(key) + 10

    def rows(
        self, rows: list[Any], path: str, shorten: Callable[[Any, str], tuple[Any, int]]
    ) -> list[Any]:
        """The worst rows that fit, in their own order."""
        most = min(len(rows), self.limit) if path in _LIMITED else len(rows)
        rank = self.ranks.get(path)
        positions = range(len(rows))
        worst = (
            heapq.nsmallest(most, positions, lambda at: rank(rows[at]))
            if rank
            else positions[:most]
        )
        kept: dict[int, Any] = {}
        left = self.allowance(path)
        for at in worst:
            counted = self.omitted.copy()
            row, size = shorten(rows[at], path)
            left -= size
            if left < 0 and len(kept) >= _FEWEST.get(path, 1):
                self.omitted = counted
                break
            kept[at] = row
        if len(kept) < len(rows):
            self.omitted[path] += len(rows) - len(kept)
            if path == "steps":
                kept = {at: {"index": at} | step for at, step in kept.items()}
        return [kept[at] for at in sorted(kept)]

    def allowance(self, path: str) -> int:
        room = self.room or 0
        return room * _SHARES[path] if path in _SHARES else room // 8 if "." in path else room

    def text(self, text: str) -> str:
        """Long text loses its middle. A checksum keeps two long ids apart."""
        if self.room is None:
            return text
        width = max(self.room // 20, _NARROWEST_TEXT)
        if _size(text[:width]) <= width:
            return text
        end = (width - 40) // 2
        while _size(text[:end] + text[-end:]) > width - 38:
            end //= 2
        checksum = zlib.crc32(text.encode(errors="replace"))
        return f"{text[:end]}...({len(text):,} characters, {checksum:08x})...{text[-end:]}"
