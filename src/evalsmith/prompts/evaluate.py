"""Check a candidate's outputs against a golden set, and against the baseline's."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from evalsmith import progress
from evalsmith.base.bulk import collector_paused
from evalsmith.checks.marking import Marker, Marks
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.prompts import notices
from evalsmith.prompts.golden import GoldenCase, read_golden
from evalsmith.prompts.options import PromptOptions
from evalsmith.prompts.outputs import MISSING, Output, read_outputs
from evalsmith.prompts.results import CaseResult, OutputResult, PromptTag, RegressionResult
from evalsmith.prompts.scoring import output_result
from evalsmith.stats.mcnemar import FailOn, mcnemar_p, regressions_block
from evalsmith.text import clip, printable

if TYPE_CHECKING:
    from evalsmith.prompts.judge import Judge

_CASES_AT_ONCE = 1000

Outputs = dict[str, Output]


def detect_regression(
    golden: Source,
    baseline: Source | None,
    candidate: Source,
    options: PromptOptions,
    judge: "Judge | None" = None,
) -> RegressionResult:
    """The verdict comes from the checks alone; `judge`, if given, adds its opinion."""
    result, before, after = _check(golden, baseline, candidate, options)
    if judge is not None:
        _add_opinions(result, before or {}, after, judge)
    result.summary = notices.summary(result)
    return result


@collector_paused()
def _check(
    golden: Source, baseline: Source | None, candidate: Source, options: PromptOptions
) -> tuple[RegressionResult, Outputs | None, Outputs]:
    cases = read_golden(golden, has_shared_checks=bool(options.checks))
    ids = [case.id for case in cases]
    before = None if baseline is None else read_outputs(baseline)
    if baseline is not None and before is not None:
        _require_some_output(ids, before, baseline)
    after = read_outputs(candidate)

    rows: list[CaseResult] = []
    for start in range(0, len(cases), _CASES_AT_ONCE):
        rows += _score(cases[start : start + _CASES_AT_ONCE], before, after, options, golden.label)
        progress.report("Checking outputs", len(rows), len(cases))
    result = _conclude(rows, options.fail_on)
    if result.verdict == "pass":
        # Missing outputs fail, but failures that the baseline shares or chance excuses do not.
        _require_some_output(ids, after, candidate)
    result.warnings = [
        *notices.missing_outputs("baseline", ids, before),
        *notices.missing_outputs("candidate", ids, after),
        *notices.cannot_fail(result),
    ]
    return result, before, after


def _require_some_output(ids: list[str], outputs: Outputs, source: Source) -> None:
    if all(outputs.get(case_id, MISSING).first is None for case_id in ids):
        raise InputError(f"{source.label}: {notices.no_output(ids, outputs)}")


def _score(
    cases: Sequence[GoldenCase],
    before: Outputs | None,
    after: Outputs,
    options: PromptOptions,
    label: str,
) -> list[CaseResult]:
    sides = (after,) if before is None else (after, before)
    marker = Marker()
    marked: list[tuple[list[Output], dict[str | None, Marks]]] = []
    for case in cases:
        checks, where = case.checks + options.checks, f'{label}: case "{printable(clip(case.id))}"'
        outputs = [side.get(case.id, MISSING) for side in sides]
        # A text that both sides or several samples share is checked once.
        texts = dict.fromkeys(text for output in outputs for text in output.samples)
        marked.append((outputs, {text: marker.mark(text, checks, where) for text in texts}))
    marker.finish()

    rows = []
    for case, (outputs, marks) in zip(cases, marked, strict=True):
        needed = case.min_pass_rate or options.min_pass_rate
        results = [
            output_result(output, [marks[text] for text in output.samples], needed)
            for output in outputs
        ]
        rows.append(
            CaseResult(
                id=case.id,
                tags=list(dict.fromkeys(case.tags)) if case.tags else None,
                candidate=results[0],
                baseline=None if before is None else results[1],
                input=case.input,
            )
        )
    return rows


def _conclude(rows: list[CaseResult], fail_on: FailOn) -> RegressionResult:
    changed = [row for row in rows if row.baseline and row.baseline.passed != row.candidate.passed]
    regressions = [row.id for row in changed if not row.candidate.passed]
    improvements = [row.id for row in changed if row.candidate.passed]
    failed = sum(not row.candidate.passed for row in rows)
    baseline_rate, candidate_rate = _pass_rates(rows)
    verdict: Literal["pass", "regressed", "failed"] = "pass"
    if baseline_rate is None and failed:
        verdict = "failed"
    elif regressions_block(len(regressions), len(improvements), fail_on):
        verdict = "regressed"
    return RegressionResult(
        verdict=verdict,
        cases=len(rows),
        failed_cases=failed,
        baseline_pass_rate=baseline_rate,
        candidate_pass_rate=candidate_rate,
        regressions=regressions,
        improvements=improvements,
        flaky=[row.id for row in rows if _is_mixed(row.candidate) or _is_mixed(row.baseline)],
        p_value=None if baseline_rate is None else mcnemar_p(len(regressions), len(improvements)),
        fail_on=fail_on,
        tags=_by_tag(rows) or None,
        per_case=rows,
        summary="",
    )


def _is_mixed(output: OutputResult | None) -> bool:
    return output is not None and output.passes not in (0, output.samples)


def _pass_rates(rows: list[CaseResult]) -> tuple[float | None, float]:
    before = [row.baseline.passed for row in rows if row.baseline]
    after = sum(row.candidate.passed for row in rows)
    return sum(before) / len(rows) if before else None, after / len(rows)


def _by_tag(rows: list[CaseResult]) -> list[PromptTag]:
    groups: defaultdict[str, list[CaseResult]] = defaultdict(list)
    for row in rows:
        for tag in row.tags or ():
            groups[tag].append(row)
    return [
        PromptTag(tag=tag, cases=len(group), baseline_pass_rate=old, candidate_pass_rate=new)
        for tag, group in sorted(groups.items())
        for old, new in [_pass_rates(group)]
    ]


def _add_opinions(
    result: RegressionResult, before: Outputs, after: Outputs, judge: "Judge"
) -> None:
    rows, contests = [], []
    for row in result.per_case:
        old, new = before.get(row.id, MISSING).first, after.get(row.id, MISSING).first
        if old is not None and new is not None:
            rows.append(row)
            contests.append((row.input, old, new))
    votes, result.judge = judge.compare(contests)
    for row, vote in zip(rows, votes, strict=True):
        row.judge = vote
    result.warnings += notices.judge_gaps(result.judge)
