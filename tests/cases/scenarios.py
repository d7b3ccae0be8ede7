"""A scenario as agent or prompt cases. A trial is + (passes), - (fails) or ! (crashes)."""

import pytest

import evalsmith

RIGHT = [{"type": "exact", "value": "yes"}]


def agent_data(now, before=None, cases=None):
    def rows(side):
        return [
            {"id": case, "error": "timed out", "trace": None}
            if mark == "!"
            else {"id": case, "trace": [{"tool": "yes" if mark == "+" else "no"}]}
            for case, marks in side.items()
            for mark in marks
        ]

    listed = [{"id": i, "expected": [{"tool": "yes"}], **own} for i, own in _cases(now, cases)]
    return {"cases": listed, "traces": rows(now), "baseline": before and rows(before)}


def prompt_data(now, before=None, cases=None):
    def rows(side):
        return [
            {"id": case, "error": "timed out"}
            if mark == "!"
            else {"id": case, "output": "yes" if mark == "+" else "no"}
            for case, marks in side.items()
            for mark in marks
        ]

    golden = [{"id": i, "checks": RIGHT, **own} for i, own in _cases(now, cases)]
    return {"golden": golden, "candidate": rows(now), "baseline": before and rows(before)}


def _cases(now, own):
    return ({case: {} for case in now} | (own or {})).items()


def as_agent(now, before=None, cases=None, **options):
    return evalsmith.check_agent_cases(**agent_data(now, before, cases), **options)


def as_prompts(now, before=None, cases=None, **options):
    return evalsmith.detect_prompt_regression(**prompt_data(now, before, cases), **options)


both_kinds = pytest.mark.parametrize("check", [as_agent, as_prompts])


def many(number, marks, prefix="c"):
    return {f"{prefix}{n}": marks for n in range(number)}


def statuses(result):
    return {row.id: row.status for row in result.per_case}


def report(result, gates=None, format="table"):
    key = "agent_cases" if isinstance(result, evalsmith.AgentCasesResult) else "regression"
    return evalsmith.generate_report(**{key: result}, gates=gates, format=format)


def words(result, gates=None):
    return " ".join(report(result, gates).content.split())


def rate_of(result):
    return (
        "agent_pass_rate" if isinstance(result, evalsmith.AgentCasesResult) else "prompt_pass_rate"
    )
