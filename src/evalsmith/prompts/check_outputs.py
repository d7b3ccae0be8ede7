"""Check a candidate's outputs against a golden set, and against the baseline's."""

from collections.abc import Sequence

from evalsmith import progress
from evalsmith.base.json_values import as_text
from evalsmith.base.results import p_text
from evalsmith.cases.case import collector_paused, read_cases
from evalsmith.cases.outcome import Outcome, Tally
from evalsmith.cases.summary import case_pass_rate, summarise
from evalsmith.cases.warnings import Side
from evalsmith.checks.marking import Marker
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.prompts.options import GoldenCase, PromptOptions
from evalsmith.prompts.outputs import MISSING, Output, read_outputs
from evalsmith.prompts.results import (
    MISSING_OUTPUT,
    OutputResult,
    PromptRow,
    RegressionResult,
)
from evalsmith.settings import JudgeSettings
from evalsmith.text import clip, count, printable, quote, sample

_CASES_AT_ONCE = 1000
_MOST_FAILURES = 20


class _Outputs(Side):
    """One side's outputs, and the first failing sample of each."""

    def __init__(self, cases: dict[str, GoldenCase], source: Source) -> None:
        self.outputs = read_outputs(source)
        strangers = {case_id: None for case_id in self.outputs if case_id not in cases}
        super().__init__(source.label, {case_id: Tally() for case_id in cases}, strangers)
        self.failing: dict[str, str] = {}

    def of(self, case_id: str) -> Output:
        return self.outputs.get(case_id, MISSING)

    def missing(self) -> list[str]:
        return [case_id for case_id, t in self.tallies.items() if t.errors or not t.trials]

    def require_some_output(self) -> None:
        self.require_some_trial("an output")
        if all(tally.trials == tally.errors for tally in self.tallies.values()):
            raise InputError(
                f"{self.label}: every output is null or empty, for cases such as "
                f"{sample(self.tallies)}. Record them again."
            )

    def result(self, case_id: str) -> OutputResult:
        tally, output = self.tallies[case_id], self.of(case_id)
        text = self.failing.get(case_id, output.first)
        if not output.is_list:
            failures = list(tally.reasons) if tally.trials else [MISSING_OUTPUT]
            return OutputResult(passed=tally.passed, failures=failures, text=text)
        commonest = sorted(tally.reasons.items(), key=lambda reason: -reason[1])
        samples = count(tally.trials, "sample")
        failures = [f"{n:,} of {samples}: {reason}" for reason, n in commonest[:_MOST_FAILURES]]
        if len(commonest) > _MOST_FAILURES:
            failures.append(f"and {count(len(commonest) - _MOST_FAILURES, 'other failure')}")
        counts = {"samples": tally.trials, "passes": tally.passes}
        return OutputResult(passed=tally.passed, failures=failures, text=text, **counts)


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
        listed = list(cases.values())
        for start in range(0, len(listed), _CASES_AT_ONCE):
            batch = listed[start : start + _CASES_AT_ONCE]
            _mark(batch, [now, before] if before else [now], options, golden.label)
            progress.report("Checking outputs", start + len(batch), len(listed))
        result = _result(cases, now, before, options)
    if judge is not None:
        old = before.outputs if before else {}
        judge.add_opinions(result, [(old.get(i, MISSING).first, now.of(i).first) for i in cases])
    result.summary = _summary(result)
    return result


def _mark(
    cases: Sequence[GoldenCase], sides: list[_Outputs], options: PromptOptions, label: str
) -> None:
    marker, marked = Marker(), []
    for case in cases:
        checks, where = case.checks + options.checks, f'{label}: case "{printable(clip(case.id))}"'
        if not checks:
            raise InputError(
                f"{label}: case {quote(case.id)} has no `checks`, and so cannot fail. Add one."
            )
        # A text that both sides or several samples share is checked once.
        texts = dict.fromkeys(text for side in sides for text in side.of(case.id).samples)
        marked.append({text: marker.mark(text, checks, where) for text in texts})
    marker.finish()
    for case, marks in zip(cases, marked, strict=True):
        for side in sides:
            for text in side.outputs[case.id].samples if case.id in side.outputs else ():
                failures = list(filter(None, marks[text]))
                side.tallies[case.id].add(failures, error=text is None, blank=not text)
                if failures and text is not None:
                    side.failing.setdefault(case.id, text)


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
        PromptRow(
            id=outcome.id,
            status=outcome.status,
            tags=outcome.tags,
            known_failure=outcome.known_failure,
            baseline=before and before.result(outcome.id),
            candidate=now.result(outcome.id),
            input=None if case.input is None else as_text(case.input),
        )
        for case, outcome in zip(cases.values(), summary.outcomes, strict=True)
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
        sentences.append(count(len(result.flaky), "case is flaky", "cases are flaky"))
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
