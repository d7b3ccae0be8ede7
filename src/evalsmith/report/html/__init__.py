"""The HTML report: one offline file whose script draws a block of JSON, always as text."""

import json
from base64 import b64encode
from hashlib import sha256
from html import escape

from evalsmith.report.html.bundle import script_of, style_of, template
from evalsmith.report.html.data import Limits
from evalsmith.report.html.overview import page_data
from evalsmith.report.outline import heading
from evalsmith.report.terminal import render_table
from evalsmith.suite.results import SuiteResult
from evalsmith.text import printable


def render_html(result: SuiteResult) -> str:
    style, script = style_of("file.css"), script_of("file.js")
    data = json.dumps(page_data(result, Limits()), ensure_ascii=False, separators=(",", ":"))
    return template("file.html").substitute(
        title=escape(printable(heading(result))),
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        # With no `<`, nothing in the data can end its element or open a comment.
        data=data.replace("<", r"\u003c"),
        plain=escape(render_table(result)),
    )


def _digest(text: str) -> str:
    return "sha256-" + b64encode(sha256(text.encode()).digest()).decode()
