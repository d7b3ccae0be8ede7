"""A result as the step's outputs and annotations."""

import json
from collections import defaultdict
from itertools import chain, zip_longest

from evalsmith.base.results import round_score
from evalsmith.suite.results import SuiteResult
from evalsmith.text import clip, count, printable

_SUBJECTS = {
    "gates": "Gate",
    "toolCalls": "Tool calls,",
    "agentCases": "Agent case",
    "regression": "Prompt case",
}


def outputs(result: SuiteResult) -> dict[str, str]:
    """An output that is left out is empty to the workflow."""
    values = {
        "verdict": "pass" if result.passed else "fail",
        "failed-gates": str(sum(not gate.passed for gate in result.gates)),
        "metrics": "{}",
    }
    if (retrieval := result.retrieval) is not None:
        metrics = {name: round_score(score) for name, score in retrieval.metrics.items()}
        values["metrics"] = json.dumps(metrics, separators=(",", ":"))
        if "mrr" in retrieval.metrics:
            values["mrr"] = _score(retrieval.metrics["mrr"])
    if result.tool_calls is not None:
        values["tool-calls"] = _score(result.tool_calls.score)
    if (prompts := result.regression) is not None:
        values["prompt-pass-rate"] = _score(prompts.candidate_pass_rate)
        values["prompt-regressions"] = str(len(prompts.regressions))
    if result.comparison is not None:
        values["winner"] = result.comparison.winner
    return values


def _score(value: float) -> str:
    return f"{round_score(value):g}"


def warnings(result: SuiteResult) -> list[str]:
    removed = result.against.lines(20) if result.against else []
    first = [f"This branch took away: {'; '.join(removed)}"] if removed else []
    return [*first, *(warning.message for warning in result.warnings)]


def failures(result: SuiteResult, most: int) -> list[str]:
    """A line per failure. Sections take turns, so that a long one cannot crowd out the others."""
    by_suite = defaultdict(list)
    for suite, name, failure, _ in result.outcomes():
        if failure:
            by_suite[suite].append(
                printable(f"{_SUBJECTS.get(suite, suite)} {clip(name, 200)}: {failure}")
            )
    lines = list(filter(None, chain.from_iterable(zip_longest(*by_suite.values()))))
    if len(lines) <= most:
        return lines
    rest = count(len(lines) - most + 1, "more failure")
    return [*lines[: most - 1], f"{rest}. The log and the reports list them."]
