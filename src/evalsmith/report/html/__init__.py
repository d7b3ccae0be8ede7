"""The HTML report: one offline file whose script draws a block of JSON, always as text."""

import json
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib import import_module
from pathlib import Path
from string import Template

from pydantic.alias_generators import to_snake

from evalsmith.base.section import Finding, Gate, Section
from evalsmith.report.html.data import MOST_TABLE_ROWS, Data, blocks, bounds, label
from evalsmith.report.outline import (
    VIEWS,
    View,
    compared,
    gate_actual,
    gate_limit,
    gated_metrics,
    worst_gates,
)
from evalsmith.report.outline.blocks import shortened, verdict
from evalsmith.report.terminal import render_table
from evalsmith.suite.results import SuiteResult
from evalsmith.text import printable

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("base.css", "overview.css", "sections.css")
_SCRIPTS = ("dom.js", "tables.js", "retrieval.js", "diff.js", "trace.js", "cases.js", "page.js")


def render_html(result: SuiteResult) -> str:
    style, script = _read(*_STYLES), _read(*_SCRIPTS)
    data = json.dumps(_page(result), ensure_ascii=False, separators=(",", ":"))
    return Template(_read("page.html")).substitute(
        title=escape(f"{verdict(result.passed).text}: {label(result.name)}"),
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        # With no `<`, nothing in the data can end its element or open a comment. Half a
        # surrogate pair, which UTF-8 cannot hold, becomes its JSON escape.
        data=data.replace("<", r"\u003c").encode(errors="backslashreplace").decode(),
        plain=escape(render_table(result)),
    )


def _read(*files: str) -> str:
    return "\n".join((_ASSETS / file).read_text(encoding="utf-8") for file in files)


def _digest(text: str) -> str:
    return "sha256-" + b64encode(sha256(text.encode()).digest()).decode()


def _page(result: SuiteResult) -> Data:
    sections = [
        {
            "key": to_snake(key),
            "title": VIEWS[key].title,
            "passed": result.verdicts[key].passed,
            "notes": blocks(shortened(section)),
            **_content(VIEWS[key], section, result.gates),
        }
        for key, section in result.sections().items()
    ]
    # A drop points at this very change, so it comes first.
    drops = {gate.metric for gate in result.gates if gate.kind}
    return {
        "version": result.version,
        "name": label(result.name),
        "passed": result.passed,
        "held": [*result.held, *filter(None, [compared(result)])],
        "findings": list(map(_finding, sorted(result.findings, key=lambda f: f.gate not in drops))),
        "warnings": [printable(warning.message) for warning in result.warnings],
        "gates": list(map(_card, worst_gates(result.gates))),
        "sections": sorted(sections, key=lambda section: section["passed"] is not False),
    }


def _content(view: View, section: Section, gates: list[Gate]) -> Data:
    if view.page is None:
        return {"blocks": blocks(view.blocks(section, gated_metrics(gates), MOST_TABLE_ROWS))}
    module, function = view.page.split(".")
    content: Data = getattr(import_module(f"{__name__}.{module}"), function)(section, gates)
    return content


def _finding(finding: Finding) -> Data:
    return {
        "section": to_snake(finding.section),
        "title": printable(finding.title),
        "examplesTitle": finding.examples_title,
        "examples": [(label(e.id), printable(e.detail)) for e in finding.examples],
        "label": finding.label,
        "tone": finding.tone,
        "text": printable(finding.explanation),
    }


def _card(gate: Gate) -> Data:
    return {
        "name": label(gate.metric),
        "passed": gate.passed,
        "shown": gate_actual(gate),
        "needs": gate_limit(gate),
        "actual": gate.actual,
        "threshold": gate.threshold,
        "drop": gate.kind == "maxDrop",
        "interval": bounds(gate.interval),
    }
