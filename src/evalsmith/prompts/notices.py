"""What a regression result says in words: its summary and its warnings."""

from collections.abc import Iterator, Mapping

from evalsmith.base import ResultWarning
from evalsmith.prompts.outputs import MISSING, Output
from evalsmith.prompts.results import JudgeTally, RegressionResult
from evalsmith.stats.mcnemar import regressions_block
from evalsmith.text import count, sample


def summary(result: RegressionResult) -> str:
    passing = result.cases - (result.failed_cases or 0)
    sentences = [f"The candidate passes {passing:,} of {count(result.cases, 'case')}"]
    if result.baseline_pass_rate is None:
        if failed := [row.id for row in result.per_case if not row.candidate.passed]:
            sentences.append(f"Failing: {sample(failed)}")
    else:
        sentences[0] += f", the baseline {_baseline_passes(result):,}"
        sentences.append(_changes(result))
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
    finding = "conclusively worse" if result.verdict == "regressed" else "not conclusively worse"
    return f"{changes}: {finding} (p = {result.p_value:.3g})"


def _baseline_passes(result: RegressionResult) -> int:
    return round((result.baseline_pass_rate or 0) * result.cases)


def no_output(ids: list[str], outputs: Mapping[str, Output]) -> str:
    if any(case_id in outputs for case_id in ids):
        return f"every output is null or empty, for cases such as {sample(ids)}. Record them again."
    theirs = f"its own are {sample(outputs)}" if outputs else "it has none"
    return (
        f"has an output for none of the cases. The golden set's ids are {sample(ids)}; {theirs}. "
        "Check that it is the right file."
    )


def missing_outputs(
    side: str, ids: list[str], outputs: Mapping[str, Output] | None
) -> Iterator[ResultWarning]:
    if outputs is None:
        return
    missing = [case_id for case_id in ids if None in outputs.get(case_id, MISSING).samples]
    if not missing:
        return
    effect = "can hide a regression" if side == "baseline" else "counts as a failure"
    message = (
        f"The {side} lacks an output for {len(missing):,} of {count(len(ids), 'case')} "
        f"({sample(missing)}), which {effect}."
    )
    known = set(ids)
    if strangers := [case_id for case_id in outputs if case_id not in known]:
        message += f" It has ids that match no case: {sample(strangers)}."
    yield ResultWarning(code="missing_outputs", message=message)


def cannot_fail(result: RegressionResult) -> Iterator[ResultWarning]:
    """A pass that no candidate could have missed."""
    if result.baseline_pass_rate is None:
        return
    passes = _baseline_passes(result)
    if not passes and not result.candidate_pass_rate:
        yield ResultWarning(
            code="nothing_passes",
            message="Every case fails on both sides, so none can regress. Look at the failures: "
            "the checks may not fit the outputs.",
        )
    elif result.fail_on == "conclusive" and not regressions_block(passes, 0, "conclusive"):
        yield ResultWarning(
            code="too_few_cases",
            message=f"The baseline passes only {count(passes, 'case')}, too few for any loss to "
            "be conclusive. Add cases, or use `failOn: any`.",
        )


def judge_gaps(tally: JudgeTally) -> Iterator[ResultWarning]:
    judged = tally.baseline + tally.candidate + tally.tie
    if not judged:
        yield ResultWarning(
            code="judge_skipped",
            message="The judge was not asked: no case has both a baseline and a candidate output.",
        )
    elif tally.unreadable:
        yield ResultWarning(
            code="judge_unreadable",
            message=f"The judge gave no readable answer for {tally.unreadable:,} of "
            f"{count(judged, 'case')}, which count as ties.",
        )
