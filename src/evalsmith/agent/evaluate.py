"""The calls in a trace."""

from evalsmith.agent.expected import as_expected
from evalsmith.files.sources import Source
from evalsmith.logs.reading import load_trace
from evalsmith.logs.trace import Call

__all__ = ["as_expected", "list_calls"]


def list_calls(trace: Source) -> list[Call]:
    return load_trace(trace).calls
