"""Run each section of a suite, then decide."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evalsmith.base import parse
from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.files.sources import DataFile, File, Folder
from evalsmith.retrieval.options import MaxDrop
from evalsmith.settings import JudgeSettings
from evalsmith.suite.file import AgentSection, PromptsSection, Suite
from evalsmith.suite.gates import Gates, parse_gate
from evalsmith.suite.results import SuiteResult
from evalsmith.suite.verdict import decide


def read_suite(file: File) -> Suite:
    return load(replace(file, format="yaml")).parse(Suite)


def run(
    suite: Suite,
    folder: Folder,
    gates: Mapping[str, float] | None = None,
    max_drop: Mapping[str, float] | None = None,
    judge_settings: JudgeSettings | None = None,
) -> SuiteResult:
    """`gates` and `max_drop` override the suite's own. Without settings, no judge is asked."""
    minimums = (suite.gates or {}) | (parse(Gates, gates, "gates") if gates else {})
    drops = parse(MaxDrop, max_drop, "maxDrop") if max_drop else {}
    if drops and not suite.retrieval:
        raise InputError("a limit on a drop needs a `retrieval` section with a `baseline`.")
    # The quick sections go first, so that a bad pattern or schema is found before a long read.
    sections: dict[str, Any] = {}
    if suite.agent:
        sections |= _agent(suite.agent, folder)
    if suite.prompts:
        sections |= _prompts(suite.prompts, folder, judge_settings)
    if suite.retrieval or suite.compare:
        sections |= _retrieval(suite, folder, minimums, drops)
    return decide(suite.name, minimums, **sections)


def _file(folder: Folder, reference: DataFile | None) -> File | None:
    return folder.file(reference) if reference else None


def _agent(section: AgentSection, folder: Folder) -> dict[str, Any]:
    from evalsmith.agent.evaluate import check_cases, check_trace

    results: dict[str, Any] = {}
    if section.trace and section.expected:
        trace, expected = folder.file(section.trace), folder.file(section.expected)
        results["tool_calls"] = check_trace(trace, expected, section)
    if section.cases and section.traces:
        cases, traces = folder.file(section.cases), folder.file(section.traces)
        baseline = _file(folder, section.baseline)
        results["agent_cases"] = check_cases(cases, traces, baseline, section)
    return results


def _prompts(
    section: PromptsSection, folder: Folder, settings: JudgeSettings | None
) -> dict[str, Any]:
    from evalsmith.prompts.evaluate import detect_regression

    judge = None
    if settings and section.judge.enabled:
        from evalsmith.prompts.judge import Judge

        judge = Judge(settings, section.judge)
    golden, candidate = folder.file(section.golden), folder.file(section.candidate)
    baseline = _file(folder, section.baseline)
    return {"regression": detect_regression(golden, baseline, candidate, section, judge)}


def _retrieval(
    suite: Suite, folder: Folder, minimums: Mapping[str, float], drops: Mapping[str, float]
) -> dict[str, Any]:
    from evalsmith.retrieval.comparison import compare
    from evalsmith.retrieval.evaluation import evaluate
    from evalsmith.retrieval.loader import Loader

    loader = Loader(folder)
    results: dict[str, Any] = {}
    if section := suite.retrieval:
        gated = [gate.metric for gate in map(parse_gate, minimums) if gate.section == "retrieval"]
        options = section.model_copy(
            update={"metrics": section.metrics + gated, "max_drop": {**section.max_drop, **drops}}
        )
        results["retrieval"] = evaluate(
            loader, section.qrels, section.run, section.baseline, section.queries, options
        )
    if contest := suite.compare:
        results["comparison"] = compare(
            loader, contest.qrels, contest.configs, contest.queries, contest
        )
    return results
