"""Hold outputs to their checks."""

from collections import Counter

from evalsmith.checks.marking import Marks
from evalsmith.prompts.outputs import Output
from evalsmith.prompts.results import OutputResult
from evalsmith.text import count

_MOST_FAILURES = 20


def output_result(output: Output, marks: list[Marks], min_pass_rate: float) -> OutputResult:
    """`marks` has an entry per sample."""
    if not output.is_list:
        failures = [mark for mark in marks[0] if mark]
        return OutputResult(passed=not failures, failures=failures, text=output.samples[0])
    failed = [text for text, own in zip(output.samples, marks, strict=True) if any(own)]
    passes, samples = len(marks) - len(failed), count(len(marks), "sample")
    tally = Counter(mark for own in marks for mark in dict.fromkeys(own) if mark)
    failures = [f"{n:,} of {samples}: {mark}" for mark, n in tally.most_common(_MOST_FAILURES)]
    if len(tally) > _MOST_FAILURES:
        failures.append(f"and {count(len(tally) - _MOST_FAILURES, 'other failure')}")
    return OutputResult(
        passed=passes / len(marks) >= min_pass_rate,
        failures=failures,
        samples=len(marks),
        passes=passes,
        text=next((text for text in failed if text is not None), output.first),
    )
