"""Check a set of agent cases, each over its trials."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import islice, zip_longest
from typing import Any

from evalsmith.base import ResultWarning
from evalsmith.base.json_values import json_equal
from evalsmith.base.section import Reread
from evalsmith.calls.check_trace import detail_of, failure_of
from evalsmith.calls.expected import AgentCase
from evalsmith.calls.results import AgentCasesResult, AgentRow, AgentTag, AgentTrial, Fault
from evalsmith.calls.rules import AgentOptions, Rules
from evalsmith.calls.trials import Trial, prepare
from evalsmith.calls.warnings import rule_warnings, trace_warnings, warning_codes
from evalsmith.cases.case import collector_paused, read_cases
from evalsmith.cases.outcome import Outcome, Tally
from evalsmith.cases.summary import pass_hat_k, summarise, trial_pass_rate
from evalsmith.cases.trial import CaseDetail
from evalsmith.cases.warnings import Side, about
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.text import clip, count, quote, sample
from evalsmith.traces.trace import Trace
from evalsmith.traces.trials import read_trials

# Trials whose regexes are searched together, and which are then let go.
_BATCH = 250
_MOST_REASONS = 20


@collector_paused()
def check_cases(
    cases: Source, traces: Source, baseline: Source | None, options: AgentOptions
) -> AgentCasesResult:
    listed = read_cases(cases, AgentCase)
    rules = {case.id: case.rules_over(options) for case in listed.values()}
    now = _Traces(listed, rules, traces)
    warnings = _warnings(now, cases.label)
    before = None if baseline is None else _Traces(listed, rules, baseline)
    summary = summarise(AgentCasesResult, listed, now, before, options)
    summary.fields["warnings"] += warnings
    tallies, most = list(now.tallies.values()), now.most_trials
    most_before = before.most_trials if before else 0
    fewest = min(tally.trials for tally in tallies if tally.trials)
    result = AgentCasesResult(
        **summary.fields,
        trials=sum(tally.trials for tally in tallies),
        pass_rate=trial_pass_rate(tallies, most),
        baseline_pass_rate=_baseline_rate(summary.outcomes, most_before) if before else None,
        pass_hat_k=pass_hat_k(tallies, fewest),
        forbidden_cases=sum(tally.forbidden for tally in tallies),
        has_forbidden_tools=any(each.forbidden_tools for each in rules.values()) or None,
        failures_by_tool=dict(now.by_tool.most_common()),
        failures_by_kind=dict(now.by_kind.most_common()),
        tags=[
            AgentTag(
                tag=tag,
                cases=len(group),
                pass_rate=trial_pass_rate([o.now for o in group], most),
                baseline_pass_rate=_baseline_rate(group, most_before) if before else None,
                pass_hat_k=pass_hat_k([o.now for o in group], fewest),
            )
            for tag, group in summary.by_tag.items()
        ]
        or None,
        per_case=[_row(o, now.failing_tools.get(o.id)) for o in summary.outcomes],
        reread=Reread(_details, cases, [traces, *filter(None, [baseline])], options),
    )
    result.summary = _summary(result)
    return result


def _baseline_rate(outcomes: list[Outcome], most_trials: int) -> float:
    return trial_pass_rate([outcome.before for outcome in outcomes if outcome.before], most_trials)


class _Traces(Side):
    """One side's traces, checked and counted."""

    def __init__(
        self, cases: dict[str, AgentCase], rules: dict[str, Rules], source: Source
    ) -> None:
        super().__init__(source.label, {case_id: Tally() for case_id in cases})
        self.cases, self.rules = cases, rules
        self.by_tool: Counter[str] = Counter()
        self.by_kind: Counter[str] = Counter()
        self.ids_by_warning: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.called: set[str] = set()
        self.failing_tools: defaultdict[str, dict[str, None]] = defaultdict(dict)
        trials = read_trials(source, cases)
        while batch := list(islice(trials, _BATCH)):
            self.strangers |= {case_id: None for case_id, trace in batch if trace is None}
            self._count([(case_id, trace) for case_id, trace in batch if trace is not None])
        self.require_some_trial("a trace")
        for tally in self.tallies.values():
            if not tally.trials:
                tally.reasons["no trace has this id"] = 1
                self.by_kind["no_trace"] += 1

    def _count(self, batch: list[tuple[str, Trace]]) -> None:
        for (case_id, trace), trial in zip(
            batch, _trials(batch, self.cases, self.rules, self.label), strict=True
        ):
            self.called.update([call.tool for call in trace.calls])
            self.usage.add(trace)
            for code in warning_codes(trial):
                self.ids_by_warning[code][case_id] = None
            if (failure := failure_of(trial)) is None:
                self.tallies[case_id].add([])
            else:
                self._fail(case_id, trace, failure.listed_faults())

    def _fail(self, case_id: str, trace: Trace, faults: list[Fault]) -> None:
        tally = self.tallies[case_id]
        if grave := [fault.message for fault in faults if fault.kind == "forbidden_tool"]:
            tally.forbidden, tally.reasons = True, dict.fromkeys(grave, 0) | tally.reasons
        self.by_kind.update(fault.kind for fault in faults)
        self.by_tool.update(fault.tool for fault in faults if fault.tool)
        self.failing_tools[case_id] |= {fault.tool: None for fault in faults if fault.tool}
        lacks_data = all(fault.kind == "not_recorded" for fault in faults)
        tally.add(
            [fault.message for fault in faults],
            error=bool(trace.error or trace.warnings or lacks_data),
            blank=not (trace.calls or trace.answer),
        )


def _trials(
    batch: list[tuple[str, Trace]], cases: dict[str, AgentCase], rules: dict[str, Rules], label: str
) -> list[Trial]:
    return prepare(
        [
            Trial(trace, cases[i].expected, rules[i], f'{label}: case "{clip(i)}"')
            for i, trace in batch
        ]
    )


def _details(
    result: AgentCasesResult,
    ids: Collection[str],
    cases: Source,
    sides: list[Source],
    options: AgentOptions,
) -> dict[str, CaseDetail]:
    if not (listed := result.reread_cases(ids, cases, AgentCase)):
        return {}
    rules = {case.id: case.rules_over(options) for case in listed.values()}
    found: list[dict[str, list[Any]]] = []
    for source in sides:
        batch = [(i, trace) for i, trace in read_trials(source, listed) if trace is not None]
        found.append({})
        for (case_id, _), trial in zip(
            batch, _trials(batch, listed, rules, source.label), strict=True
        ):
            found[-1].setdefault(case_id, []).append(detail_of(trial))
    now, before = found[0], found[1] if len(found) > 1 else None
    for case_id, trials in now.items() if before else ():
        good = next((old for old in (before or {}).get(case_id, ()) if old.passed), None)
        for trial_detail in trials if good else ():
            trial_detail.parts_at = _parting(trial_detail, good)
    return result.case_details({i: (case, rules[i]) for i, case in listed.items()}, now, before)


def _parting(trial: AgentTrial, other: Any) -> int | None:
    for at, (ours, theirs) in enumerate(zip_longest(trial.calls, other.calls)):
        if not (
            ours and theirs and ours.tool == theirs.tool and json_equal(ours.args, theirs.args)
        ):
            return at
    return None


def _warnings(now: _Traces, label: str) -> list[ResultWarning]:
    checked = [(now.rules[case.id], case.expected) for case in now.cases.values()]
    warnings = rule_warnings(checked, now.called)
    unchecked = now.ids_by_warning.get("nothing_checked", ())
    if any(rules.only_tools or rules.ignore_tools for rules, _ in checked):
        expected = {tool for _, steps in checked for step in steps or () for tool in step.tools}
        rule_sets = {id(rules): rules for rules, _ in checked}.values()
        if expected and not any(
            rules.limits_calls
            or any(map(rules.keeps, expected | now.called if rules.forbids_extras else expected))
            for rules in rule_sets
        ):
            raise InputError(
                f"{label}: `onlyTools` and `ignoreTools` leave nothing to check in any case. The "
                f"expected tools are {sample(sorted(expected), 5)}."
            )
    for case_id in (i for i in unchecked if now.cases[i].expected is None):
        raise InputError(
            f'{label}: case {quote(case_id)}: the key "expected" is missing. Give it, or `checks`.'
        )
    unseen = [
        i for i, tally in now.tallies.items() if not tally.trials and now.rules[i].forbidden_tools
    ]
    lack = "no trace, so a call to a forbidden tool cannot be ruled out"
    return [
        *warnings,
        *trace_warnings(now.ids_by_warning),
        *about("unchecked_ban", unseen, lack, blocking=True),
    ]


def _row(outcome: Outcome, failing_tools: Collection[str] | None) -> AgentRow:
    now, before, reasons = outcome.now, outcome.baseline, list(outcome.now.reasons)
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS:,} more"]
    return AgentRow(
        id=outcome.id,
        status=outcome.status,
        tags=outcome.tags,
        known_failure=outcome.known_failure,
        trials=now.trials,
        passes=now.passes,
        passed=now.passed,
        failures=reasons,
        forbidden=now.forbidden,
        baseline_trials=before and before.trials,
        baseline_passes=before and before.passes,
        baseline_passed=before and before.passed,
        failing_tools=list(failing_tools) if failing_tools else None,
    )


def _summary(result: AgentCasesResult) -> str:
    passed = result.cases - result.failed_cases
    parts = [
        f"{passed:,} of {count(result.cases, 'case')} passed, in {count(result.trials, 'trial')}"
    ]
    if result.flaky:
        parts.append(f"{len(result.flaky):,} flaky" + " on either side" * result.has_baseline)
    if result.forbidden_cases:
        parts.append(f"{result.forbidden_cases:,} called a forbidden tool")
    if result.has_baseline:
        parts.append(
            f"{count(result.total('regressions'), 'regression')} and "
            f"{count(result.total('improvements'), 'improvement')} against the baseline"
        )
    return "; ".join(parts) + "."
