"""The page's data on a trace: each expected call beside the actual one."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evalsmith.calls.check_trace import TRACE_ID
from evalsmith.calls.results import Fault, Step, ToolCallResult
from evalsmith.cases.trial import CallDetail, CaseDetail
from evalsmith.report.html.data import Content, Data, Run, line
from evalsmith.report.html.texts import Room, bodies, read_again
from evalsmith.report.html.trials import ARGUMENT_SHARE, arguments_of, reasons, trial_data
from evalsmith.report.html.values import matcher_text, value_text
from evalsmith.report.outline.trace import trace_scores
from evalsmith.text import printable, shared_start

_OUTCOMES = {"missing_call": "missing", "extra_call": "not expected", "forbidden_tool": "forbidden"}


class _Pair(NamedTuple):
    """Indices of an expected step and of a call; either may stand alone."""

    step: int | None
    call: int | None


def single_trace(result: ToolCallResult, run: Run) -> Content:
    details, lacking = read_again(result, [TRACE_ID], lambda _: True)
    tools = dict(enumerate(result.calls)) | {call.index: call.tool for call in result.unexpected}
    allowed = {call.index for call in result.unexpected}

    def body(detail: CaseDetail | None, room: Room) -> Data:
        calls = {at: CallDetail(tool=tool, group=0) for at, tool in tools.items()}
        faults, ending = result.listed_faults(), {}
        if detail is not None:
            [trial] = detail.trials
            calls = dict(enumerate(trial.calls))
            ending = trial_data(trial.model_copy(update={"calls": []}), detail.budgets, None, room)
        return ending | {"trace": _Trace(result.steps, faults, calls, room, allowed).data(calls)}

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
    steps: list[Step], faults: list[Fault], calls: Sequence[CallDetail], room: Room
) -> Data:
    """For a trial of a case. Its harmless calls are left to the list of all that it did."""
    blamed = {fault.index for fault in faults if fault.index is not None}
    return _Trace(steps, faults, dict(enumerate(calls)), room).data(blamed)


class _Trace:
    """The faults say what is wrong, since they follow the best alignment of steps and calls."""

    def __init__(
        self,
        steps: list[Step],
        faults: list[Fault],
        calls: Mapping[int, CallDetail],
        room: Room,
        allowed: Collection[int] = (),
    ) -> None:
        self.steps, self.calls, self.room, self.allowed = steps, calls, room, allowed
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
        kept = set(sorted(pairs, key=lambda pair: not self._faults(pair))[: self.room.items])
        return {
            "rows": [self._row(pair) for pair in pairs if pair in kept],
            "more": len(pairs) - len(kept),
            "broken": reasons(self.on_whole, self.room.items),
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
            "result": call and call.result and self.room.text(call.result, 0.04),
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
        given = arguments_of(call) if call else {}
        wrong = (step and step.wrong_args) or ()
        rows = []
        for key in sorted({**wanted, **given}, key=lambda key: key not in wrong)[: self.room.items]:
            kind, expected = matcher_text(wanted[key]) if key in wanted else (None, None)
            actual = value_text(given[key]) if key in given else None
            parting = [shared_start(expected or "", actual or "")] if key in wrong else []
            expected, actual = (
                text and self.room.text(text, ARGUMENT_SHARE, parting)
                for text in (expected, actual)
            )
            row = {"name": line(str(key)), "matcher": kind, "wrong": key in wrong}
            rows.append(row | {"expected": expected, "actual": actual})
        return rows
