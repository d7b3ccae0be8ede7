"""The table of sections: how each is run, and which scores are its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from evalsmith.base.section import Section
from evalsmith.base.tags import split_tag
from evalsmith.calls.results import AgentCasesResult, ToolCallResult
from evalsmith.calls.rules import is_agent_rate
from evalsmith.compare.results import ComparisonResult
from evalsmith.files.sources import Folder
from evalsmith.prompts.results import RegressionResult
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.settings import JudgeSettings

if TYPE_CHECKING:
    from evalsmith.retrieval.loader import Loader
    from evalsmith.suite.file import Suite


@dataclass
class Run:
    """What a section needs in order to run. Without settings, no judge is asked."""

    suite: "Suite"
    folder: Folder
    minimums: Mapping[str, float]
    drops: Mapping[str, float]
    judge_settings: JudgeSettings | None

    @cached_property
    def loader(self) -> "Loader":
        from evalsmith.retrieval.loader import Loader

        return Loader(self.folder)

    def max_drop(self, key: str, own: Mapping[str, float]) -> dict[str, float]:
        """A section's own drop limits, and those of the whole run that are about it."""
        return {**own, **{name: v for name, v in self.drops.items() if section_of(name) == key}}


class Kind(NamedTuple):
    """`run` gives None if the suite lacks the section, and `needs` says what it takes."""

    result: type[Section]
    run: Callable[[Run], Section | None]
    has_score: Callable[[str], bool]
    needs: str


def _retrieval(run: Run) -> Section | None:
    if (section := run.suite.retrieval) is None:
        return None
    from evalsmith.retrieval.evaluation import evaluate

    gates = [name for name in run.minimums if section_of(name) == "retrieval"]
    options = section.model_copy(update={"max_drop": run.max_drop("retrieval", section.max_drop)})
    files = section.qrels, section.run, section.baseline, section.queries
    compare = run.suite.compare
    return evaluate(run.loader, *files, options, compare.bootstrap if compare else None, gates)


def _comparison(run: Run) -> Section | None:
    if (section := run.suite.compare) is None:
        return None
    from evalsmith.retrieval.comparison import compare

    return compare(run.loader, section.qrels, section.configs, section.queries, section)


def _tool_calls(run: Run) -> Section | None:
    if not ((section := run.suite.agent) and section.trace):
        return None
    from evalsmith.calls.check_trace import check_trace

    expected = run.folder.optional(section.expected, "expected")
    return check_trace(run.folder.file(section.trace), expected, section)


def _agent_cases(run: Run) -> Section | None:
    if not ((section := run.suite.agent) and section.cases and section.traces):
        return None
    from evalsmith.calls.check_cases import check_cases

    options = section.model_copy(update={"max_drop": run.max_drop("agentCases", section.max_drop)})
    cases, traces = run.folder.file(section.cases), run.folder.file(section.traces)
    return check_cases(cases, traces, run.folder.optional(section.baseline, "baseline"), options)


def _prompts(run: Run) -> Section | None:
    if (section := run.suite.prompts) is None:
        return None
    from evalsmith.prompts.check_outputs import check_outputs

    options = section.model_copy(update={"max_drop": run.max_drop("regression", section.max_drop)})
    golden, candidate = run.folder.file(section.golden), run.folder.file(section.candidate)
    baseline = run.folder.optional(section.baseline, "baseline")
    return check_outputs(golden, baseline, candidate, options, run.judge_settings)


def _no_score(_metric: str) -> bool:
    return False


# By each section's key in the JSON report. A score that none claims is a retrieval metric.
SECTIONS = {
    "retrieval": Kind(
        RetrievalResult, _retrieval, _no_score, "a `retrieval` result with this metric"
    ),
    "comparison": Kind(ComparisonResult, _comparison, _no_score, "a `compare` section"),
    "toolCalls": Kind(
        ToolCallResult, _tool_calls, "tool_calls".__eq__, "`agent.trace` and `agent.expected`"
    ),
    "agentCases": Kind(
        AgentCasesResult,
        _agent_cases,
        is_agent_rate,
        "`agent.cases`, with that many trials of every case",
    ),
    "regression": Kind(
        RegressionResult, _prompts, "prompt_pass_rate".__eq__, "a `prompts` section"
    ),
}


def section_of(score_name: str) -> str:
    metric = split_tag(score_name).metric
    return next((key for key, kind in SECTIONS.items() if kind.has_score(metric)), "retrieval")


def spell_metric(metric: str) -> str:
    """Raises ValueError if no section has such a score."""
    if section_of(metric) != "retrieval":
        return metric
    return str(
        parse_metric(metric, ("tool_calls", "prompt_pass_rate", "agent_pass_rate", "pass^2"))
    )
