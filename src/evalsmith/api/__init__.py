"""The Python API. Data arguments take the data itself, a path, or a `DataFile`.

Options are the suite file's keys in snake_case. With `root`, paths are relative to that folder
and may not leave it. Bad input raises `InputError`.
"""

from evalsmith.api.cases import (
    check_agent_cases,
    check_tool_calls,
    detect_prompt_regression,
    read_trace,
)
from evalsmith.api.retrieval import check_labels, compare_configs, evaluate_retrieval
from evalsmith.api.suites import (
    Explanation,
    Report,
    SuiteRun,
    apply_gates,
    check_suite,
    explain,
    generate_report,
    run_suite,
)

__all__ = [
    "Explanation",
    "Report",
    "SuiteRun",
    "apply_gates",
    "check_agent_cases",
    "check_labels",
    "check_suite",
    "check_tool_calls",
    "compare_configs",
    "detect_prompt_regression",
    "evaluate_retrieval",
    "explain",
    "generate_report",
    "read_trace",
    "run_suite",
]
