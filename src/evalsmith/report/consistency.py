"""Results that come back from a caller may have been edited on the way.

The verdict reads a few fields of each. A report must not say PASS above rows that say otherwise,
so a result is refused when those fields are kinder than the rest of it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from evalsmith.agent.results import AgentCasesResult, ToolCallResult
from evalsmith.base import Section, round_score
from evalsmith.errors import InputError
from evalsmith.prompts.results import RegressionResult
from evalsmith.report.outline import agent, changes, prompts
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.stats.mcnemar import LEVEL


def require_consistent(sections: Mapping[str, Section]) -> None:
    """`sections` go by their attribute in a suite's result."""
    for key, section in sections.items():
        for problem in _CONTRADICTIONS.get(key, lambda _: ())(section):
            raise InputError(f"{to_camel(key)}: {problem}. Give the result as it was returned.")


def _out_of_range(scores: Iterable[float]) -> Iterator[str]:
    if not all(0 <= score <= 1 + 1e-9 for score in scores):
        yield "a score is not between 0 and 1"


def _regressions_block(result: changes.Cases, listed: int) -> bool:
    worse = max(changes.total(result, "regressions"), listed)
    if result.fail_on != "conclusive":
        return worse > 0
    # A p-value that is reported as the level itself may have been just above it.
    return worse > changes.total(result, "improvements") and (result.p_value or 0) < LEVEL


def _retrieval(result: RetrievalResult) -> Iterator[str]:
    for scope in (result, *(result.slices or ())):
        yield from _out_of_range(scope.metrics.values())


def _trace(result: ToolCallResult) -> Iterator[str]:
    yield from _out_of_range([result.score])
    if result.passed and (round_score(result.score) < 1 or result.left_out("violations")):
        yield "`passed` is true, but some call failed"


def _agent_cases(result: AgentCasesResult) -> Iterator[str]:
    for scope in (result, *(result.tags or ())):
        yield from _out_of_range([scope.pass_rate, *scope.pass_hat_k.values()])
    cases = result.per_case
    if result.forbidden_cases < sum(case.forbidden for case in cases):
        yield "`forbiddenCases` is less than `perCase` shows"
    failed = sum(not case.passed for case in cases)
    if result.failed_cases < max(failed, not result.passed, round_score(result.pass_rate) < 1):
        yield "`failedCases` is less than the rest of the result shows"
    regressed = sum(agent.case_status(case) == "regressed" for case in cases)
    if not result.regressed and _regressions_block(result, regressed):
        yield "`regressed` is not true, but some cases regressed"


def _prompts(result: RegressionResult) -> Iterator[str]:
    yield from _out_of_range(scope.candidate_pass_rate for scope in (result, *(result.tags or ())))
    statuses = list(map(prompts.case_status, result.per_case))
    if result.verdict != "regressed" and _regressions_block(result, statuses.count("regressed")):
        yield f'`verdict` is "{result.verdict}", but some cases regressed'
    short = result.baseline_pass_rate is None and round_score(result.candidate_pass_rate) < 1
    if result.verdict == "pass" and (short or "failed" in statuses):
        yield '`verdict` is "pass", but some cases fail and there is no baseline'


_CONTRADICTIONS: dict[str, Callable[[Any], Iterable[str]]] = {
    "retrieval": _retrieval,
    "tool_calls": _trace,
    "agent_cases": _agent_cases,
    "regression": _prompts,
}
