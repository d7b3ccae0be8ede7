"""Read traces, expected calls and cases, and check them."""

from collections.abc import Iterator
from dataclasses import replace

from evalsmith.agent.cases import Case
from evalsmith.agent.expected import ExpectedCall, as_expected
from evalsmith.agent.judging import judge
from evalsmith.agent.notices import doubts_about, trace_notices
from evalsmith.agent.rates import summarise
from evalsmith.agent.results import AgentCasesResult, ToolCallResult
from evalsmith.agent.rules import CaseOptions, Rules
from evalsmith.agent.tallying import Tally
from evalsmith.agent.tool_names import vet_tool_names
from evalsmith.agent.trials import Attempt, prepare
from evalsmith.base import ResultWarning, parse
from evalsmith.base.bulk import collector_paused
from evalsmith.errors import InputError
from evalsmith.files.documents import Document, line_records, load
from evalsmith.files.sources import Source
from evalsmith.logs.reading import load_trace
from evalsmith.logs.trace import Call
from evalsmith.logs.trials import read_trials
from evalsmith.text import quote, sample

__all__ = ["Call", "as_expected", "check_cases", "check_trace", "list_calls"]


def list_calls(trace: Source) -> list[Call]:
    return load_trace(trace).calls


def check_trace(trace: Source, expected: Source, rules: Rules) -> ToolCallResult:
    steps = _load_list(expected, "tool").parse(list[ExpectedCall])
    recorded = load_trace(trace)
    called = {call.tool for call in recorded.calls}
    name_notices = vet_tool_names([rules], called, {step.tool for step in steps})
    [trial] = prepare([Attempt(recorded.calls, steps, rules, trace.label)])
    result = judge(trial)
    doubts = recorded.warnings | doubts_about(trial)
    if steps and not (result.steps or trial.indices or rules.limits_calls):
        doubts.add("nothing_checked")
    result.warnings = name_notices + trace_notices(doubts)
    return result


@collector_paused()
def check_cases(
    cases: Source, traces: Source, baseline: Source | None, options: CaseOptions
) -> AgentCasesResult:
    listed = _read_cases(cases)
    tally = _tally(listed, traces, options)
    name_notices = _vet_filters(tally, cases.label)
    before = None if baseline is None else _tally(listed, baseline, options)
    result = summarise(tally, before, options.fail_on)
    result.warnings[:0] = name_notices
    return result


def _load_list(source: Source, key: str) -> Document:
    """JSON Lines with one line looks like a lone object, which is known by `key`."""
    document = load(source)
    if isinstance(document.value, dict) and key in document.value:
        return replace(document, value=[document.value], line_of=None)
    return document


def _read_cases(source: Source) -> list[Case]:
    cases: dict[str, Case] = {}
    for place, case in _placed_cases(source):
        if cases.setdefault(case.id, case) is not case:
            raise InputError(
                f"{place}: the id {quote(case.id)} is given twice. Give each case its own; "
                "trials repeat an id in the traces."
            )
    if not cases:
        raise InputError(f"{source.label}: has no cases. Add at least one {{id, expected}}.")
    return list(cases.values())


def _placed_cases(source: Source) -> Iterator[tuple[str, Case]]:
    if lines := line_records(source, f"Reading {source.label}", log=False):
        return ((place, parse(Case, record, place)) for place, record in lines)
    document = _load_list(source, "id")
    return ((document.place((at,)), case) for at, case in enumerate(document.parse(list[Case])))


def _tally(cases: list[Case], traces: Source, options: CaseOptions) -> Tally:
    tally = Tally(cases, options)
    tally.count(read_trials(traces, tally.by_id), traces.label)
    return tally


def _vet_filters(tally: Tally, label: str) -> list[ResultWarning]:
    """Stop where the tool filters have, by a slip, switched the checking off."""
    cases = tally.by_id.values()
    rule_sets = {id(case.rules): case.rules for case in cases}.values()
    if not any(r.only_tools or r.ignore_tools or r.forbidden_tools for r in rule_sets):
        return []
    expected = {step.tool for case in cases for step in case.case.expected}
    notices = vet_tool_names(rule_sets, tally.called, expected)
    if expected and not any(
        rules.limits_calls
        or any(map(rules.checks, expected | tally.called if rules.forbids_extras else expected))
        for rules in rule_sets
    ):
        raise InputError(
            f"{label}: `onlyTools` and `ignoreTools` leave nothing to check in any case. The "
            f"expected tools are {sample(sorted(expected), 5)}."
        )
    return notices
