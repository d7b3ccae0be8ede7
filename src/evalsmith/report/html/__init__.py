"""The HTML report, as an offline file or in a chat. Its script draws JSON, always as text."""

import gzip
import json
import re
from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template

from evalsmith.report.html.data import Data, Limits
from evalsmith.report.html.overview import page_data
from evalsmith.report.outline import heading
from evalsmith.report.terminal import render_table
from evalsmith.suite.results import SuiteResult
from evalsmith.text import printable
from evalsmith.version import __version__

# Where the page looks for its data in a tool result's `_meta`.
DATA_KEY = "evalsmith/page"

# In a chat, all sections share these. They shrink until the data fits.
_CHAT_LIMITS = Limits(
    rows=2000,
    scores=60_000,
    table_rows=400,
    opened_queries=300,
    opened_trials=1000,
    characters=500_000,
)
_TRIES = 3
_ASSETS = Path(__file__).with_name("assets")
_IMPORT = re.compile(r'^(?:import \{[^}]*\} from|@import) "([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile("^export ", re.MULTILINE)


def render_html(result: SuiteResult) -> str:
    return html_file(heading(result), page_data(result, Limits()), render_table(result))


def html_file(title: str, data: Data, plain: str) -> str:
    """`plain` is shown where scripts are blocked."""
    style, script = _style("file.css"), _script("file.js")
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return _template("file.html").substitute(
        title=escape(printable(title)),
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        # With no `<`, nothing in the data can end its element or open a comment.
        data=text.replace("<", r"\u003c"),
        plain=escape(plain),
    )


def _digest(text: str) -> str:
    return "sha256-" + b64encode(sha256(text.encode()).digest()).decode()


def empty_page() -> str:
    """The page for a chat. The host sets its security policy, and sends it `packed_data`."""
    return _template("app.html").substitute(
        style=_style("app.css"), script=_script("app.js"), version=__version__, key=DATA_KEY
    )


def packed_data(result: SuiteResult, characters: int) -> str | None:
    """The fullest data that fits, as gzipped JSON in base 64."""
    share = 1 / max(len(result.sections()), 1)
    # In the last resort, the gates, findings, warnings and tags are cut too.
    for shown in (*[result] * _TRIES, result.shortened(10, 80)):
        data = page_data(shown, Limits(*(max(int(most * share), 2) for most in _CHAT_LIMITS)))
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        packed = b64encode(gzip.compress(text.encode(), mtime=0)).decode()
        if len(packed) <= characters:
            return packed
        share *= 0.85 * characters / len(packed)
    return None


def _template(name: str) -> Template:
    return Template((_ASSETS / name).read_text(encoding="utf-8"))


def _style(entry: str) -> str:
    return _joined(_ASSETS / "styles" / entry, set())


def _script(entry: str) -> str:
    """The modules in one scope, with no build step. So their top-level names must be unique."""
    # Inside a strict block, a name that is declared twice is an error.
    return '"use strict";{\n' + _EXPORT.sub("", _joined(_ASSETS / "scripts" / entry, set())) + "}"


def _joined(file: Path, seen: set[Path]) -> str:
    """The file, with each import replaced by what it names unless that has come already."""
    if file in seen:
        return ""
    seen.add(file)
    source = file.read_text(encoding="utf-8")
    return _IMPORT.sub(lambda found: _joined(file.parent / found[1], seen), source)
