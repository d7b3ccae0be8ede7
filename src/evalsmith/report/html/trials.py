"""The page's data on one trial: its input, its calls beside the expected ones, and its answer."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from evalsmith.base.results import score_text
from evalsmith.calls.results import Aligned
from evalsmith.cases.details import AgentTrial, CallDetail, CaseDetail, Said, TrialDetail
from evalsmith.cases.options import BUDGETS, figure_text
from evalsmith.cases.single_trace import TRACE_ID, ToolCallResult
from evalsmith.report.html.data import (
    Content,
    Data,
    RowBudget,
    SectionContext,
    Span,
    bodies,
    line,
    read_again,
)
from evalsmith.report.outline.blocks import verdict, words
from evalsmith.report.outline.cases import trace_scores
from evalsmith.report.outline.trials import grade_name, talk
from evalsmith.text import printable, shared_start

_ARGUMENT_SHARE = 0.2
_RESULT_SHARE = 0.04
_FLAT_LENGTH = 60
_PART_KEYS = ("content", "parts")
_MOST_PARTINGS = 10
# A reason quotes about this much of an expected value.
_QUOTED_LENGTH = 55


class Slot(NamedTuple):
    """Texts in the same slot of different trials are each other's counterparts."""

    tool: str
    part: str
    argument: str = ""


_ANSWER = Slot("", "answer")


class TrialPages:
    """Builds the data of trials that the page may put beside each other.

    Texts are compared whole, and only then cut: a long one keeps the places at which it differs
    from its counterparts, and each call has checksums of all that it held.
    """

    def __init__(self, trials: Sequence[TrialDetail], budget: RowBudget) -> None:
        self.budget = budget
        self._calls = {id(trial): list(map(_call_texts, trial.calls)) for trial in trials}
        self._variants: dict[Slot, set[str]] = defaultdict(set)
        self._variants[_ANSWER] = {trial.answer or "" for trial in trials}
        for texts in chain.from_iterable(self._calls.values()):
            for slot, text in texts.items():
                self._variants[slot].add(text)
        self._known: dict[Slot, list[int]] = {}

    def _partings(self, slot: Slot) -> list[int]:
        """In sorted order, neighbours part at every place where any two of the texts first do."""
        if slot not in self._known:
            places = {shared_start(*pair) for pair in pairwise(sorted(self._variants[slot]))}
            self._known[slot] = sorted(places)[-_MOST_PARTINGS:]
        return self._known[slot]

    def _marked(self, slot: Slot, text: str, share: float, spans: Sequence[Span] = ()) -> Data:
        is_long = len(text) > self.budget.width * share
        around = [at for at in self._partings(slot) if at <= len(text)] if is_long else []
        return self.budget.marked(text, spans, share, around)

    def side(self, trials: Sequence[TrialDetail], kept: list[int], case: CaseDetail) -> Data:
        return {
            "trials": [{"number": at + 1, **self.trial(trials[at], case)} for at in kept],
            "total": len(trials),
            "passes": sum(trial.passed for trial in trials),
        }

    def trial(self, trial: TrialDetail, case: CaseDetail) -> Data:
        budget, places = self.budget, [(place.start, place.end) for place in trial.places]
        data = {
            "passed": trial.passed,
            "kinds": list(map(words, trial.kinds)),
            "failures": reasons(trial.failures, budget.items),
            **self._timeline(trial, case),
            "answer": trial.answer is not None and self._marked(_ANSWER, trial.answer, 1, places),
            "error": trial.error and budget.text(trial.error, _ARGUMENT_SHARE),
            "cutOff": trial.cut_off,
            "state": trial.state is not None
            and budget.text(_value_text(trial.state), _ARGUMENT_SHARE),
            "grades": list(islice(_grades(trial, budget), budget.items)),
            "usage": list(_usage(trial, case.budgets)),
        }
        return {key: value for key, value in data.items() if value}

    def _timeline(self, trial: TrialDetail, case: CaseDetail) -> Data:
        """The calls, each with what was said before it. If there are too many, faults are kept."""
        rows = trial.alignment if isinstance(trial, AgentTrial) else []
        blamed = {row.call: row.outcome for row in rows if row.passed is False}
        texts, said = self._calls[id(trial)], talk(trial)
        kept = sorted(range(len(texts)), key=lambda at: at not in blamed)[: self.budget.items]
        # A lone first message is the case's input, which stands above.
        if [m.text for own in said.values() for m in own] == [case.input]:
            said = {}
        calls = [
            {"number": at + 1, "fault": blamed.get(at), "said": self._said(said.get(at, []))}
            | self._call(trial.calls[at], texts[at])
            for at in sorted(kept)
        ]
        return {
            "calls": calls,
            "moreCalls": len(texts) - len(kept),
            "callsSum": _checksum([sorted(own.items()) for own in texts]),
            "said": self._said(said.get(len(texts), [])),
        }

    def _said(self, messages: list[Said]) -> list[Data] | None:
        last = messages[-self.budget.items :]
        texts = [{"name": m.role, "text": self.budget.text(m.text, _RESULT_SHARE)} for m in last]
        return texts or None

    def _call(self, call: CallDetail, texts: dict[Slot, str]) -> Data:
        result = texts[slot := Slot(call.tool, "result")]
        args = {own: text for own, text in texts.items() if own != slot}
        return {
            "tool": line(call.tool),
            "args": [
                (line(own.argument), self._marked(own, text, _ARGUMENT_SHARE)["text"])
                for own, text in islice(args.items(), self.budget.items)
            ],
            "moreArgs": max(len(args) - self.budget.items, 0),
            "result": self._marked(slot, result, _RESULT_SHARE)["text"] or None,
            "failed": call.failed,
            "callSum": _checksum([call.tool, sorted(args.items())]),
            "resultSum": _checksum([result, bool(call.failed)]),
        }


def _call_texts(call: CallDetail) -> dict[Slot, str]:
    given = _arguments_of(call).items()
    texts = {Slot(call.tool, "argument", str(key)): _value_text(value) for key, value in given}
    return texts | {Slot(call.tool, "result"): _readable(call.result or "")}


def _readable(result: str) -> str:
    """JSON in which letters were escaped, as `json.dumps` does by default, gets them back."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(result), ensure_ascii=False) if "\\u" in result else result
    return result


def _checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def _grades(trial: TrialDetail, budget: RowBudget) -> Iterator[Data]:
    """Those that say more than the list of failures does: a score, or a long expected value."""
    for grade in trial.grades:
        terms = grade.expected or {}
        wanted = _text(terms.get("value", terms.get("values", terms.get("pattern", ""))))
        is_cut = len(wanted) > _QUOTED_LENGTH and wanted not in (grade.reason or "")
        if grade.score is not None or is_cut or (grade.passed and grade.reason):
            yield {
                "check": line(grade_name(grade)),
                "passed": grade.passed,
                "score": None if grade.score is None else score_text(grade.score),
                "reason": line(grade.reason) if grade.passed and grade.reason else None,
                "expected": budget.text(wanted, _ARGUMENT_SHARE) if is_cut else None,
            }


def reasons(lines: list[str], most: int) -> list[str]:
    rest = len(lines) - most
    return [*map(line, lines[:most]), *([f"and {rest:,} more"] if rest > 0 else [])]


def _arguments_of(call: CallDetail) -> dict[str, Any]:
    if call.args is None or isinstance(call.args, dict):
        return call.args or {}
    return {"(not an object)": call.args}


def _usage(trial: TrialDetail, budgets: Mapping[str, float]) -> Iterator[Data]:
    for figure in BUDGETS:
        used, limit = getattr(trial, figure), budgets.get(figure)
        if used is not None or limit is not None:
            yield {
                "name": figure,
                "used": "not recorded" if used is None else figure_text(used),
                "budget": None if limit is None else figure_text(limit),
                "over": figure in trial.over,
            }


def _value_text(value: Any) -> str:
    """Equal values give equal text, so that a diff of two shows only what differs."""
    dump = partial(json.dumps, _normalised(value), ensure_ascii=False, default=str)
    return flat if len(flat := dump()) <= _FLAT_LENGTH else dump(indent=2)


def _normalised(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _normalised(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return list(map(_normalised, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def _matcher_text(matcher: Any) -> tuple[str | None, str]:
    """The matcher's kind, and its terms. An exact one has no kind: it is just its value."""
    if not isinstance(matcher, dict):
        return None, _value_text(matcher)
    if matcher["type"] == "exact":
        return None, _value_text(matcher["value"])
    terms = {key: value for key, value in matcher.items() if key != "type"}
    shown = next(iter(terms.values())) if len(terms) == 1 and "optional" not in terms else terms
    return matcher["type"].replace("_", " "), _value_text(shown) if terms else ""


def input_data(given: Any, budget: RowBudget) -> Data:
    """A chat is its messages, an object its fields, and anything else one text."""
    messages, fields = [], []
    for key, value in (given if isinstance(given, dict) else {"": given}).items():
        if _is_chat(value):
            messages += [(message["role"], _said(message)) for message in value]
        else:
            fields.append((str(key), _text(value)))
    # The last messages are the ones that were answered.
    kept = {"messages": messages[-budget.items :], "fields": fields[: budget.items]}
    number = sum(map(len, kept.values()))
    return {
        kind: [{"name": line(name), "text": budget.text(text, 1 / number)} for name, text in parts]
        for kind, parts in kept.items()
    } | {"more": len(messages) + len(fields) - number}


def _is_chat(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and isinstance(item.get("role"), str) for item in value)
    )


def _said(message: dict[str, Any]) -> str:
    """A message's words. Whatever else it holds, such as an image or a call, stays JSON."""
    content: Any = next((message[key] for key in _PART_KEYS if message.get(key)), [])
    parts = [
        part.get("text", part) if isinstance(part, dict) else part
        for part in (content if isinstance(content, list) else [content])
    ]
    rest = {k: v for k, v in message.items() if v and k not in ("role", *_PART_KEYS)}
    return "\n".join(map(_text, [*parts, rest] if rest else parts))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _value_text(value)


def single_trace(result: ToolCallResult, run: SectionContext) -> Content:
    details, lacking = read_again(result, [TRACE_ID], lambda _: True)
    tools = dict(enumerate(result.calls)) | {call.index: call.tool for call in result.unexpected}

    def body(detail: CaseDetail | None, budget: RowBudget) -> Data:
        calls, ending = {at: CallDetail(tool=tool, group=0) for at, tool in tools.items()}, {}
        if detail is not None:
            [trial] = detail.trials
            calls = dict(enumerate(trial.calls))
            bare = trial.model_copy(update={"calls": [], "conversation": None})
            ending = TrialPages([bare], budget).trial(bare, detail)
        failures = reasons(result.other_failures(), budget.items)
        return ending | {
            "trace": alignment_data(result.alignment(), calls, budget),
            "failures": failures,
        }

    data = {
        "kind": "trace",
        "summary": printable(result.summary),
        "figures": {**trace_scores(result), "order": words(result.order)},
        "lacking": lacking,
    }
    return Content(data | bodies([(TRACE_ID, details.get(TRACE_ID))], body, run.limits.characters))


def alignment_data(rows: list[Aligned], calls: Mapping[int, CallDetail], budget: RowBudget) -> Data:
    """Each expected call beside the actual one. If there are too many, the failed ones stay."""
    kept = sorted(range(len(rows)), key=lambda at: rows[at].passed is not False)[: budget.items]
    return {
        "rows": [_aligned_row(rows[at], calls, budget) for at in sorted(kept)],
        "more": len(rows) - len(kept),
    }


def _aligned_row(row: Aligned, calls: Mapping[int, CallDetail], budget: RowBudget) -> Data:
    call = None if row.call is None else calls.get(row.call)
    wanted, given = row.expected_args or {}, _arguments_of(call) if call else {}
    keys = sorted({**wanted, **given}, key=lambda key: key not in row.wrong_args)[: budget.items]
    return {
        "step": None if row.step is None else row.step + 1,
        "turn": None if row.turn is None else row.turn + 1,
        "expected": row.expected and line(row.expected),
        "call": None if row.call is None else row.call + 1,
        "tool": None if row.call is None else line(call.tool) if call else "(left out)",
        "outcome": (row.outcome, None if row.passed is None else verdict(row.passed).tone),
        "reasons": list(map(line, row.reasons)),
        "args": [_argument(key, wanted, given, key in row.wrong_args, budget) for key in keys],
        "result": call and call.result and budget.text(_readable(call.result), _RESULT_SHARE),
        "failed": call and call.failed,
    }


def _argument(key: str, wanted: Data, given: Data, is_wrong: bool, budget: RowBudget) -> Data:
    kind, expected = _matcher_text(wanted[key]) if key in wanted else (None, None)
    actual = _value_text(given[key]) if key in given else None
    parting = [shared_start(expected or "", actual or "")] if is_wrong else []
    return {
        "name": line(str(key)),
        "matcher": kind,
        "wrong": is_wrong,
        "expected": expected and budget.text(expected, _ARGUMENT_SHARE, parting),
        "actual": actual and budget.text(actual, _ARGUMENT_SHARE, parting),
    }
