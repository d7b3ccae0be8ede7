"""Check a set of agent cases, each over its trials."""

from collections import Counter, defaultdict
from itertools import islice

from evalsmith.agent.check_trace import failure_of
from evalsmith.agent.expected import AgentCase
from evalsmith.agent.results import AgentCasesResult, AgentRow, AgentTag, ToolCallResult
from evalsmith.agent.rules import AgentOptions, Rules
from evalsmith.agent.tool_names import check_tool_names
from evalsmith.agent.trials import Attempt, prepare
from evalsmith.agent.warnings import trace_warnings, warning_codes
from evalsmith.base import ResultWarning
from evalsmith.cases.case import collector_paused, read_cases
from evalsmith.cases.outcome import Outcome, Tally
from evalsmith.cases.summary import pass_hat_k, summarise, trial_pass_rate
from evalsmith.cases.warnings import Side, about
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.logs.trace import Trace
from evalsmith.logs.trials import read_trials
from evalsmith.text import clip, count, sample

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
    fewest = min(tally.trials for tally in tallies if tally.trials)
    by_tag = {tag: [outcome.now for outcome in group] for tag, group in summary.by_tag.items()}
    result = AgentCasesResult(
        **summary.fields,
        trials=sum(tally.trials for tally in tallies),
        pass_rate=trial_pass_rate(tallies, most),
        baseline_pass_rate=before
        and trial_pass_rate([*before.tallies.values()], before.most_trials),
        pass_hat_k=pass_hat_k(tallies, fewest),
        forbidden_cases=sum(tally.forbidden for tally in tallies),
        has_forbidden_tools=any(each.forbidden_tools for each in rules.values()) or None,
        failures_by_tool=dict(now.by_tool.most_common()),
        failures_by_kind=dict(now.by_kind.most_common()),
        tags=[
            AgentTag(
                tag=tag,
                cases=len(group),
                pass_rate=trial_pass_rate(group, most),
                pass_hat_k=pass_hat_k(group, fewest),
            )
            for tag, group in by_tag.items()
        ]
        or None,
        per_case=[_row(o, now.first_failures.get(o.id)) for o in summary.outcomes],
    )
    result.summary = _summary(result)
    return result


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
        self.first_failures: dict[str, ToolCallResult] = {}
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
        attempts = [
            Attempt(trace, self.cases[i].expected, self.rules[i], f'{self.label}: case "{clip(i)}"')
            for i, trace in batch
        ]
        for (case_id, trace), trial in zip(batch, prepare(attempts), strict=True):
            self.called.update([call.tool for call in trace.calls])
            for code in warning_codes(trial):
                self.ids_by_warning[code][case_id] = None
            failure = failure_of(trial)
            self.tallies[case_id].add(
                [] if failure is None else self._reasons(case_id, failure),
                error=bool(trace.error or trace.warnings),
                blank=not (trace.calls or trace.answer),
            )

    def _reasons(self, case_id: str, result: ToolCallResult) -> list[str]:
        """A trial with a forbidden call is the one to show, and that reason comes first."""
        tally = self.tallies[case_id]
        grave = [v.message for v in result.violations if v.kind == "forbidden_tool"]
        if case_id not in self.first_failures or (grave and not tally.forbidden):
            self.first_failures[case_id] = result
        if grave:
            tally.forbidden, tally.reasons = True, dict.fromkeys(grave, 0) | tally.reasons
        faults = list(result.faults())
        self.by_kind.update(kind for kind, _, _ in faults)
        self.by_tool.update(tool for _, tool, _ in faults if tool)
        return [reason for _, _, reason in faults]


def _warnings(now: _Traces, label: str) -> list[ResultWarning]:
    rule_sets = {id(rules): rules for rules in now.rules.values()}.values()
    unseen = [
        i for i, tally in now.tallies.items() if not tally.trials and now.rules[i].forbidden_tools
    ]
    lack = "no trace, so a call to a forbidden tool cannot be ruled out"
    warnings = trace_warnings(now.ids_by_warning, rule_sets)
    warnings += about("unchecked_ban", unseen, lack, blocking=True)
    if not any(r.only_tools or r.ignore_tools or r.forbidden_tools for r in rule_sets):
        return warnings
    expected = {step.tool for case in now.cases.values() for step in case.expected}
    warnings[:0] = check_tool_names(rule_sets, now.called, expected)
    if expected and not any(
        rules.limits_calls
        or any(map(rules.checks, expected | now.called if rules.forbids_extras else expected))
        for rules in rule_sets
    ):
        raise InputError(
            f"{label}: `onlyTools` and `ignoreTools` leave nothing to check in any case. The "
            f"expected tools are {sample(sorted(expected), 5)}."
        )
    return warnings


def _row(outcome: Outcome, first_failure: ToolCallResult | None) -> AgentRow:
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
        first_failure=first_failure,
    )


def _summary(result: AgentCasesResult) -> str:
    passed = result.cases - result.failed_cases
    parts = [
        f"{passed:,} of {count(result.cases, 'case')} passed, in {count(result.trials, 'trial')}"
    ]
    if result.flaky:
        parts.append(f"{len(result.flaky):,} flaky")
    if result.forbidden_cases:
        parts.append(f"{result.forbidden_cases:,} called a forbidden tool")
    if result.has_baseline:
        parts.append(
            f"{count(result.total('regressions'), 'regression')} and "
            f"{count(result.total('improvements'), 'improvement')} against the baseline"
        )
    return "; ".join(parts) + "."
