"""Offline, deterministic evaluation of retrievers, agents and prompts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalsmith.errors import EvalsmithError, InputError, JudgeError, RecordError
from evalsmith.version import __version__

if TYPE_CHECKING:
    from evalsmith.answers.results import AnswersResult
    from evalsmith.api.sections import (
        check_agent_cases,
        check_labels,
        check_tool_calls,
        compare_configs,
        detect_prompt_regression,
        evaluate_retrieval,
        read_trace,
    )
    from evalsmith.api.suites import (
        Explanation,
        Report,
        SuiteRun,
        explain,
        generate_report,
        history,
        run_suite,
    )
    from evalsmith.cases.agents import AgentCasesResult
    from evalsmith.cases.prompts import RegressionResult
    from evalsmith.cases.single_trace import ToolCallResult
    from evalsmith.compare.results import ComparisonResult
    from evalsmith.files.sources import DataFile
    from evalsmith.recorder.in_process import record
    from evalsmith.retrieval.detail_models import LabelCheck
    from evalsmith.retrieval.results import RetrievalResult
    from evalsmith.settings import JudgeSettings
    from evalsmith.suite.history import History
    from evalsmith.suite.results import SuiteResult

__all__ = [
    "AgentCasesResult",
    "AnswersResult",
    "ComparisonResult",
    "DataFile",
    "EvalsmithError",
    "Explanation",
    "History",
    "InputError",
    "JudgeError",
    "JudgeSettings",
    "LabelCheck",
    "RecordError",
    "RegressionResult",
    "Report",
    "RetrievalResult",
    "SuiteResult",
    "SuiteRun",
    "ToolCallResult",
    "__version__",
    "check_agent_cases",
    "check_labels",
    "check_tool_calls",
    "compare_configs",
    "detect_prompt_regression",
    "evaluate_retrieval",
    "explain",
    "generate_report",
    "history",
    "read_trace",
    "record",
    "run_suite",
]

# A name comes from the first of these that has it.
_HOMES = ("api.sections", "api.suites", "files.sources", "recorder.in_process")


def __getattr__(name: str) -> Any:
    """Load the API on first use, so that `evalsmith --help` starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'evalsmith' has no attribute {name!r}")
    homes = (import_module(f"evalsmith.{home}") for home in _HOMES)
    return next(getattr(home, name) for home in homes if hasattr(home, name))


def __dir__() -> list[str]:
    return __all__
