"""The report in a chat: a page with no data, and a result's data to send to it."""

import gzip
import json
from base64 import b64encode

from evalsmith.report.html.bundle import script_of, style_of, template
from evalsmith.report.html.data import Limits
from evalsmith.report.html.overview import page_data
from evalsmith.suite.results import SuiteResult
from evalsmith.version import __version__

# Where the page looks for its data in a tool result's `_meta`.
DATA_KEY = "evalsmith/page"

# What all sections together may have at the first try.
_ROOM = Limits(
    rows=2000,
    scores=60_000,
    table_rows=400,
    opened_queries=300,
    opened_trials=1000,
    characters=500_000,
)
_TRIES = 3


def empty_page() -> str:
    """It has no policy of its own: the host sets one, and may add a script."""
    return template("app.html").substitute(
        style=style_of("app.css"), script=script_of("app.js"), version=__version__, key=DATA_KEY
    )


def packed_data(result: SuiteResult, characters: int) -> str | None:
    """The fullest data that fits, as gzipped JSON in base 64."""
    share = 1 / max(len(result.sections()), 1)
    # In the last resort, the gates, findings, warnings and tags are cut too.
    for shown in (*[result] * _TRIES, result.shortened(10, 80)):
        data = page_data(shown, Limits(*(max(int(most * share), 2) for most in _ROOM)))
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        packed = b64encode(gzip.compress(text.encode(), mtime=0)).decode()
        if len(packed) <= characters:
            return packed
        share *= 0.85 * characters / len(packed)
    return None
