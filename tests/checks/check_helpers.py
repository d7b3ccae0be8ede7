"""One check and one output, through the Python API."""

import pytest

import evalsmith


def outcome(check, output):
    checks = check if isinstance(check, list) else [check]
    golden = [{"id": "c", "input": "q", "checks": checks}]
    return evalsmith.detect_prompt_regression(golden, None, {"c": output}).per_case[0].candidate


def matcher_accepts(matcher, value):
    call = {"tool": "t", "args": {"a": value}}
    return evalsmith.check_tool_calls([call], [{"tool": "t", "args": {"a": matcher}}]).passed


def refusal(check):
    with pytest.raises(evalsmith.InputError) as raised:
        outcome(check, "any text")
    assert "checks[0]" in str(raised.value)
    return str(raised.value)
