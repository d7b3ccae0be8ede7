"""The JUnit report: a test for every gate, step and case."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalsmith.base.results import score_text
from evalsmith.report.outline import VIEWS
from evalsmith.report.terminal import render_table
from evalsmith.suite.results import Outcome, SuiteResult
from evalsmith.text import clip, printable

_MESSAGE_LENGTH = 500


def render_junit(result: SuiteResult) -> str:
    suites = {key: view.junit_suite for key, view in VIEWS.items()}
    every = [o._replace(section=suites.get(o.section, "gates")) for o in result.outcomes()]
    # Jenkins takes a file without a test for an error.
    every = every or [Outcome("gates", "; ".join(result.held))]
    root = Element("testsuites", _totals(result.name, every))
    # `gates` is there even when empty: it carries what is not a test, such as scores and warnings.
    always = ["gates"] if result.tool_calls is None else ["gates", "tool_calls"]
    for name in dict.fromkeys([*always, *(outcome.section for outcome in every)]):
        members = [outcome for outcome in every if outcome.section == name]
        suite = SubElement(root, "testsuite", _totals(name, members))
        suite.extend(map(_test_case, members))
    if properties := _properties(result):
        root[0].insert(0, holder := Element("properties"))
        for name, value in properties:
            SubElement(holder, "property", name=printable(name), value=printable(value))
    SubElement(root[0], "system-out").text = render_table(result)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(name: str, members: list[Outcome]) -> dict[str, str]:
    failures = sum(outcome.failure is not None for outcome in members)
    counts = {"tests": len(members), "failures": failures, "errors": 0}
    return {"name": printable(name)} | {key: str(value) for key, value in counts.items()}


def _test_case(outcome: Outcome) -> Element:
    case = Element("testcase", name=printable(outcome.name), classname=outcome.section)
    if outcome.failure is not None:
        text = printable(outcome.failure)
        SubElement(case, "failure", message=clip(text, _MESSAGE_LENGTH)).text = text
    elif outcome.note is not None:
        SubElement(case, "system-out").text = f"Does not fail the run: {printable(outcome.note)}"
    return case


def _properties(result: SuiteResult) -> list[tuple[str, str]]:
    metrics = {} if result.retrieval is None else result.retrieval.metrics
    return [
        *((metric, score_text(value)) for metric, value in metrics.items()),
        *((f"warning.{warning.code}", warning.message) for warning in result.warnings),
    ]
