"""The page's data on one trial: its input, its calls beside the expected ones, and its answer."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evalsmith.calls.results import Fault, Step
from evalsmith.cases.details import AgentTrial, CallDetail, CaseDetail, TrialDetail
from evalsmith.cases.options import BUDGETS, figure_text
from evalsmith.cases.single_trace import TRACE_ID, ToolCallResult
from evalsmith.report.html.data import (
    Content,
    Data,
    RowBudget,
    SectionContext,
    bodies,
    line,
    read_again,
)
from evalsmith.report.outline.cases import trace_scores
from evalsmith.text import printable, shared_start

_ARGUMENT_SHARE = 0.2
_RESULT_SHARE = 0.04
_FLAT_LENGTH = 60
_PART_KEYS = ("content", "parts")
_OUTCOMES = {"missing_call": "missing", "extra_call": "not expected", "forbidden_tool": "forbidden"}


def trial_data(
    trial: TrialDetail, budgets: Mapping[str, float], other: TrialDetail | None, budget: RowBudget
) -> Data:
    """`other` is the trial that this one is first shown beside."""
    faults = trial.faults if isinstance(trial, AgentTrial) else []
    blamed = {fault.index: fault.kind.replace("_", " ") for fault in reversed(faults)}
    kept = sorted(range(len(trial.calls)), key=lambda at: at not in blamed)[: budget.items]
    data = {
        "passed": trial.passed,
        "failures": reasons(trial.failures, budget.items),
        "calls": [
            {"number": at + 1, "fault": blamed.get(at), **_call_data(trial.calls[at], budget)}
            for at in sorted(kept)
        ],
        "moreCalls": len(trial.calls) - len(kept),
        "answer": _answer(trial, other, budget),
        "error": trial.error and budget.text(trial.error, _ARGUMENT_SHARE),
        "usage": list(_usage(trial, budgets)),
    }
    return {key: value for key, value in data.items() if value}


def reasons(lines: list[str], most: int) -> list[str]:
    rest = len(lines) - most
    return [*map(line, lines[:most]), *([f"and {rest:,} more"] if rest > 0 else [])]


def _arguments_of(call: CallDetail) -> dict[str, Any]:
    if call.args is None or isinstance(call.args, dict):
        return call.args or {}
    return {"(not an object)": call.args}


def _call_data(call: CallDetail, budget: RowBudget) -> Data:
    given = _arguments_of(call)
    return {
        "tool": line(call.tool),
        "args": [
            (line(str(key)), budget.text(_value_text(given[key]), _ARGUMENT_SHARE))
            for key in list(given)[: budget.items]
        ],
        "moreArgs": max(len(given) - budget.items, 0),
        "result": call.result and budget.text(call.result, _RESULT_SHARE),
        "failed": call.failed,
    }


def _answer(trial: TrialDetail, other: TrialDetail | None, budget: RowBudget) -> Data | None:
    if trial.answer is None:
        return None
    is_cut = len(trial.answer) > budget.width
    parting = [shared_start(trial.answer, other.answer or "")] if other and is_cut else []
    return budget.marked(trial.answer, [(p.start, p.end) for p in trial.places], around=parting)


def _usage(trial: TrialDetail, budgets: Mapping[str, float]) -> Iterator[Data]:
    for figure in BUDGETS:
        used, limit = getattr(trial, figure), budgets.get(figure)
        if used is not None or limit is not None:
            yield {
                "name": figure,
                "used": "not recorded" if used is None else figure_text(used),
                "budget": None if limit is None else figure_text(limit),
                "over": not trial.passed and limit is not None and (used is None or used > limit),
            }


def _value_text(value: Any) -> str:
    """Equal values give equal text, so that a diff of two shows only what differs."""
    return _laid_out(_normalised(value), "")


def _laid_out(value: Any, indent: str) -> str:
    """JSON in which whatever is short stays on one line."""
    flat = json.dumps(value, ensure_ascii=False, default=str)
    if len(flat) <= _FLAT_LENGTH or not isinstance(value, dict | list):
        return flat
    deeper = indent + "  "
    if isinstance(value, list):
        items = [_laid_out(item, deeper) for item in value]
    else:
        items = [f"{_laid_out(k, '')}: {_laid_out(item, deeper)}" for k, item in value.items()]
    return f"{flat[0]}\n{deeper}" + f",\n{deeper}".join(items) + f"\n{indent}{flat[-1]}"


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
    fields = given if isinstance(given, dict) else {"": given}
    parts: list[tuple[str, bool, Any]] = []
    for key, value in fields.items():
        if _is_chat(value):
            parts += [(message["role"], True, _said(message)) for message in value]
        else:
            parts.append((str(key), False, value))
    # The last messages are the ones that were answered.
    kept = parts[-budget.items :]
    return {
        "parts": [
            {"name": line(name), "said": said, "text": budget.text(_text(value), 1 / len(kept))}
            for name, said, value in kept
        ],
        "earlier": len(parts) - len(kept),
    }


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


class _Pair(NamedTuple):
    """Indices of an expected step and of a call; either may stand alone."""

    step: int | None
    call: int | None


def single_trace(result: ToolCallResult, run: SectionContext) -> Content:
    details, lacking = read_again(result, [TRACE_ID], lambda _: True)
    tools = dict(enumerate(result.calls)) | {call.index: call.tool for call in result.unexpected}
    allowed = {call.index for call in result.unexpected}

    def body(detail: CaseDetail | None, budget: RowBudget) -> Data:
        calls = {at: CallDetail(tool=tool, group=0) for at, tool in tools.items()}
        faults, ending = result.listed_faults(), {}
        if detail is not None:
            [trial] = detail.trials
            calls = dict(enumerate(trial.calls))
            ending = trial_data(
                trial.model_copy(update={"calls": []}), detail.budgets, None, budget
            )
        return ending | {"trace": _Trace(result.steps, faults, calls, budget, allowed).data(calls)}

    return Content(
        {
            "kind": "trace",
            "summary": printable(result.summary),
            "figures": {**trace_scores(result), "order": result.order.replace("_", " ")},
            "lacking": lacking,
            **bodies([(TRACE_ID, details.get(TRACE_ID))], body, run.limits.characters),
        }
    )


def expectations(
    steps: list[Step], faults: list[Fault], calls: Sequence[CallDetail], budget: RowBudget
) -> Data:
    """For a trial of a case. Its harmless calls are left to the list of all that it did."""
    blamed = {fault.index for fault in faults if fault.index is not None}
    return _Trace(steps, faults, dict(enumerate(calls)), budget).data(blamed)


class _Trace:
    """The faults say what is wrong, since they follow the best alignment of steps and calls."""

    def __init__(
        self,
        steps: list[Step],
        faults: list[Fault],
        calls: Mapping[int, CallDetail],
        budget: RowBudget,
        allowed: Collection[int] = (),
    ) -> None:
        self.steps, self.calls, self.budget, self.allowed = steps, calls, budget, allowed
        self.by_step = {fault.step: fault for fault in faults if fault.step is not None}
        self.by_call: dict[int | None, list[Fault]] = {}
        self.on_whole: list[str] = []
        for fault in faults:
            if fault.step is None and fault.index in calls:
                self.by_call.setdefault(fault.index, []).append(fault)
            elif fault.step is None:
                self.on_whole.append(fault.message)

    def data(self, listed: Collection[int]) -> Data:
        """Every step, and those of the other calls that are `listed`."""
        pairs = self._pairs(listed)
        kept = set(sorted(pairs, key=lambda pair: not self._faults(pair))[: self.budget.items])
        return {
            "rows": [self._row(pair) for pair in pairs if pair in kept],
            "more": len(pairs) - len(kept),
            "broken": reasons(self.on_whole, self.budget.items),
        }

    def _number(self, step: int) -> int:
        index = self.steps[step].index
        return step if index is None else index

    def _partner(self, step: int) -> int | None:
        if fault := self.by_step.get(self._number(step)):
            return fault.index
        nearest = self.steps[step].nearest_index
        return self.steps[step].matched_index if nearest is None else nearest

    def _pairs(self, listed: Collection[int]) -> list[_Pair]:
        partners = list(map(self._partner, range(len(self.steps))))
        loose = sorted(set(listed).difference(partners), reverse=True)
        pairs = []
        for step, call in enumerate(partners):
            while loose and call is not None and loose[-1] < call:
                pairs.append(_Pair(None, loose.pop()))
            pairs.append(_Pair(step, call))
        return pairs + [_Pair(None, call) for call in reversed(loose)]

    def _faults(self, pair: _Pair) -> list[Fault]:
        own = None if pair.step is None else self.by_step.get(self._number(pair.step))
        return [*filter(None, [own]), *self.by_call.get(pair.call, ())]

    def _row(self, pair: _Pair) -> Data:
        step = None if pair.step is None else self.steps[pair.step]
        call = None if pair.call is None else self.calls.get(pair.call)
        faults = self._faults(pair)
        said = [
            message
            for fault in faults
            for message in (step and fault.step is not None and step.reasons) or [fault.message]
        ]
        return {
            "step": None if pair.step is None else self._number(pair.step) + 1,
            "expected": step and line(step.expected),
            "call": None if pair.call is None else pair.call + 1,
            "tool": None if pair.call is None else line(call.tool) if call else "(left out)",
            "outcome": self._outcome(pair, faults),
            "reasons": list(map(line, said)),
            "args": self._arguments(step, call),
            "result": call and call.result and self.budget.text(call.result, 0.04),
            "failed": call and call.failed,
        }

    def _outcome(self, pair: _Pair, faults: list[Fault]) -> tuple[str, str | None]:
        """A word or two, and their tone."""
        if faults:
            kinds = [fault.kind for fault in faults]
            kind = "forbidden_tool" if "forbidden_tool" in kinds else kinds[0]
            return _OUTCOMES.get(kind, kind.replace("_", " ")), "fail"
        if pair.step is None:
            return "allowed" if pair.call in self.allowed else "not checked", None
        if pair.call is None:
            return "optional", None
        return "match, moved" if self.steps[pair.step].displaced else "match", "pass"

    def _arguments(self, step: Step | None, call: CallDetail | None) -> list[Data]:
        wanted = (step and step.expected_args) or {}
        given = _arguments_of(call) if call else {}
        wrong = (step and step.wrong_args) or ()
        rows = []
        for key in sorted({**wanted, **given}, key=lambda key: key not in wrong)[
            : self.budget.items
        ]:
            kind, expected = _matcher_text(wanted[key]) if key in wanted else (None, None)
            actual = _value_text(given[key]) if key in given else None
            parting = [shared_start(expected or "", actual or "")] if key in wrong else []
            expected, actual = (
                text and self.budget.text(text, _ARGUMENT_SHARE, parting)
                for text in (expected, actual)
            )
            row = {"name": line(str(key)), "matcher": kind, "wrong": key in wrong}
            rows.append(row | {"expected": expected, "actual": actual})
        return rows
