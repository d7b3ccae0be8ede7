"""Check a candidate's outputs against a golden set, and against the baseline's."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from evalsmith import progress
from evalsmith.base.json_values import as_text
from evalsmith.base.results import p_text
from evalsmith.base.section import Reread
from evalsmith.cases.case import collector_paused, read_cases
from evalsmith.cases.outcome import Outcome, Tally
from evalsmith.cases.summary import case_pass_rate, summarise
from evalsmith.cases.trial import CaseDetail, TrialDetail, TrialRules, overruns
from evalsmith.cases.warnings import Side
from evalsmith.checks.marking import Marker, Marks
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.prompts.options import GoldenCase, PromptOptions
from evalsmith.prompts.outputs import NO_OUTPUT, Output, read_outputs
from evalsmith.prompts.results import (
    MISSING_OUTPUT,
    RegressionResult,
)
from evalsmith.settings import JudgeSettings
from evalsmith.text import clip, count, printable, sample
from evalsmith.traces.trace import Trace

_CASES_AT_ONCE = 1000
_MOST_FAILURES = 20


class _Outputs(Side):
    """One side's outputs, and how their samples went."""

    def __init__(self, cases: dict[str, GoldenCase], source: Source) -> None:
        self.outputs = read_outputs(source)
        strangers = {case_id: None for case_id in self.outputs if case_id not in cases}
        super().__init__(source.label, {case_id: Tally() for case_id in cases}, strangers)

    def of(self, case_id: str) -> Output:
        return self.outputs.get(case_id, NO_OUTPUT)

    def missing(self) -> list[str]:
        absent = [case_id for case_id, t in self.tallies.items() if t.errors or not t.trials]
        return [
            i for i in absent if MISSING_OUTPUT in (self.tallies[i].reasons or [MISSING_OUTPUT])
        ]

    def require_some_output(self) -> None:
        self.require_some_trial("an output")
        if all(self.of(case_id).first is None for case_id in self.tallies):
            raise InputError(
                f"{self.label}: every output is null or empty, for cases such as "
                f"{sample(self.tallies)}. Record them again."
            )

    def result(self, case_id: str) -> dict[str, Any]:
        """The fields of an `OutputResult`."""
        tally, output = self.tallies[case_id], self.of(case_id)
        fields: dict[str, Any] = {"passed": tally.passed}
        if tally.errors:
            fields["error"] = next((trace.error for trace in output.samples if trace.error), None)
        if not output.is_list:
            return fields | {"failures": list(tally.reasons) if tally.trials else [MISSING_OUTPUT]}
        commonest = sorted(tally.reasons.items(), key=lambda reason: -reason[1])
        samples = count(tally.trials, "sample")
        failures = [f"{n:,} of {samples}: {reason}" for reason, n in commonest[:_MOST_FAILURES]]
        if len(commonest) > _MOST_FAILURES:
            failures.append(f"and {count(len(commonest) - _MOST_FAILURES, 'other failure')}")
        return fields | {"failures": failures, "samples": tally.trials, "passes": tally.passes}


class _Sample(NamedTuple):
    side: _Outputs
    case_id: str
    trace: Trace
    rules: TrialRules
    marks: Marks

    def failures(self) -> tuple[list[str], bool]:
        """Why it fails, and whether that is only for lack of an answer or a figure."""
        failures = list(filter(None, self.marks))
        if self.trace.answer is None or not self.rules.has_budget:
            return failures, self.trace.answer is None
        over = list(overruns(self.trace, self.rules))
        is_unknown = not failures and all(overrun.is_unknown for overrun in over)
        return failures + [overrun.message for overrun in over], is_unknown


def check_outputs(
    golden: Source,
    baseline: Source | None,
    candidate: Source,
    options: PromptOptions,
    judge_settings: JudgeSettings | None = None,
) -> RegressionResult:
    """The verdict comes from the checks alone. A judge, given its settings, adds its opinion."""
    judge = None
    if judge_settings and options.judge.enabled:
        from evalsmith.prompts.judge import Judge

        judge = Judge(judge_settings, options.judge)
    with collector_paused():
        cases = read_cases(golden, GoldenCase)
        before = None if baseline is None else _Outputs(cases, baseline)
        now = _Outputs(cases, candidate)
        for each in _samples(cases, [now, before] if before else [now], options, golden.label):
            failures, is_error = each.failures()
            each.side.tallies[each.case_id].add(
                failures, error=is_error, blank=not each.trace.answer
            )
            each.side.usage.add(each.trace)
        result = _result(cases, now, before, options)
    result.reread = Reread(_details, golden, [candidate, *filter(None, [baseline])], options)
    if judge is not None:
        judge.add_opinions(
            result,
            [
                (
                    None if case.input is None else as_text(case.input),
                    before.of(case.id).first if before else None,
                    now.of(case.id).first,
                )
                for case in cases.values()
            ],
        )
    result.summary = _summary(result)
    return result


def _samples(
    cases: dict[str, GoldenCase], sides: list[_Outputs], options: PromptOptions, label: str
) -> Iterator[_Sample]:
    """Every sample of `cases`, marked."""
    listed, has_shared_rules = list(cases.values()), options.checks or options.has_budget
    for start in range(0, len(listed), _CASES_AT_ONCE):
        marker, samples = Marker(), []
        for case in listed[start : start + _CASES_AT_ONCE]:
            rules: TrialRules = options.under(case) if has_shared_rules else case
            where = f'{label}: case "{printable(clip(case.id))}"'
            if not (rules.checks or rules.has_budget):
                raise InputError(f"{where} has no `checks`, and so cannot fail. Add one.")
            # A text that both sides or several samples share is checked once.
            marked: dict[str | None, Marks] = {}
            for side in sides:
                for trace in side.of(case.id).samples:
                    if (text := trace.answer) not in marked:
                        marked[text] = marker.mark(text, rules.checks, where)
                    samples.append(_Sample(side, case.id, trace, rules, marked[text]))
        marker.finish()
        yield from samples
        progress.report("Checking outputs", min(start + _CASES_AT_ONCE, len(listed)), len(listed))


def _details(
    result: RegressionResult,
    ids: Collection[str],
    golden: Source,
    sources: list[Source],
    options: PromptOptions,
) -> dict[str, CaseDetail]:
    if not (cases := result.reread_cases(ids, golden, GoldenCase)):
        return {}
    sides = [_Outputs(cases, source) for source in sources]
    now: dict[str, list[TrialDetail]] = {}
    before: dict[str, list[TrialDetail]] = {}
    for each in _samples(cases, sides, options, golden.label):
        trial = TrialDetail.graded(each.trace, each.rules, each.failures()[0])
        (now if each.side is sides[0] else before).setdefault(each.case_id, []).append(trial)
    ruled = {case.id: (case, options.under(case)) for case in cases.values()}
    return result.case_details(ruled, now, before if len(sides) > 1 else None)


def _result(
    cases: dict[str, GoldenCase], now: _Outputs, before: _Outputs | None, options: PromptOptions
) -> RegressionResult:
    if before:
        before.require_some_output()
    now.require_some_trial("an output")
    summary = summarise(RegressionResult, cases, now, before, options)

    def rates(outcomes: list[Outcome]) -> dict[str, float | None]:
        old = [outcome.before for outcome in outcomes if outcome.before]
        return {
            "baseline_pass_rate": case_pass_rate(old) if old else None,
            "candidate_pass_rate": case_pass_rate([o.now for o in outcomes]),
        }

    tags = [{"tag": t, "cases": len(group)} | rates(group) for t, group in summary.by_tag.items()]
    rows = [
        {
            "id": outcome.id,
            "status": outcome.status,
            "tags": outcome.tags,
            "known_failure": outcome.known_failure,
            "baseline": before and before.result(outcome.id),
            "candidate": now.result(outcome.id),
        }
        for outcome in summary.outcomes
    ]
    own = {"fail_on": options.fail_on, "tags": tags or None, "per_case": rows}
    return RegressionResult(**summary.fields | rates(summary.outcomes) | own)


def _summary(result: RegressionResult) -> str:
    passing = result.cases - result.failed_cases
    sentences = [f"The candidate passes {passing:,} of {count(result.cases, 'case')}"]
    if result.baseline_pass_rate is not None:
        sentences[0] += f", the baseline {round(result.baseline_pass_rate * result.cases):,}"
        sentences.append(_changes(result))
    elif failed := [row.id for row in result.per_case if not row.candidate.passed]:
        sentences.append(f"Failing: {sample(failed)}")
    if result.flaky:
        flaky = count(len(result.flaky), "case is flaky", "cases are flaky")
        sentences.append(flaky + " on either side" * result.has_baseline)
    if judge := result.judge:
        sentences.append(
            f"The judge prefers the candidate in {judge.candidate:,} and the baseline in "
            f"{judge.baseline:,}, with {count(judge.tie, 'tie')}"
        )
    return ". ".join(sentences) + "."


def _changes(result: RegressionResult) -> str:
    improvements = count(len(result.improvements), "improvement")
    if not result.regressions:
        return f"No regressions, {improvements}"
    regressions = count(len(result.regressions), "regression")
    changes = f"{regressions} ({sample(result.regressions)}), {improvements}"
    if result.fail_on == "any":
        return changes
    finding = "conclusively worse" if result.regressed else "not conclusively worse"
    return f"{changes}: {finding} ({p_text(result.p_value or 0)})"
