"""Talk to GitHub's runner: the inputs, the log, annotations, outputs and the job summary."""

import json
import os
import secrets
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from evalsmith.base import parse
from evalsmith.errors import InputError, OutputError
from evalsmith.limits import MIB
from evalsmith.report import FORMATS, format_for
from evalsmith.settings import variable
from evalsmith.suite.file import Revision, parse_assignments
from evalsmith.text import clip, printable, quote, suggest

# GitHub's limits for one step. It drops a larger summary whole.
ANNOTATIONS = 10
ANNOTATION_CHARACTERS = 4096
SUMMARY_BYTES = MIB - 1


def event() -> dict[str, Any]:
    """What started the workflow."""
    path = variable("GITHUB_EVENT_PATH")
    return dict(json.loads(Path(path).read_bytes())) if path else {}


def log(text: str) -> None:
    """Print text in which the runner obeys no command."""
    token = secrets.token_hex(16)
    _print(f"::stop-commands::{token}\n{text.rstrip()}\n::{token}::")


def annotate(level: Literal["error", "warning"], message: str) -> None:
    # GitHub counts UTF-16 units, of which a character may take two.
    lines = clip("\n".join(map(printable, message.split("\n"))), ANNOTATION_CHARACTERS // 2)
    _print(f"::{level} title=evalsmith::" + lines.replace("%", "%25").replace("\n", "%0A"))


def set_outputs(outputs: Mapping[str, str]) -> None:
    # No value can guess the end mark, so none can add an output of its own.
    end = secrets.token_hex(16)
    _append("GITHUB_OUTPUT", "".join(f"{k}<<{end}\n{v}\n{end}\n" for k, v in outputs.items()))


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def _print(lines: str) -> None:
    sys.stdout.buffer.write(f"{lines}\n".encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def _append(name: str, text: str) -> None:
    if path := variable(name):
        try:
            with Path(path).open("ab") as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            raise OutputError(f"{name}: cannot be written ({error.strerror}).") from None


def text_input(name: str) -> str | None:
    """action.yml hands each input over as a variable."""
    return variable("INPUT_" + name.upper().replace("-", "_"))


def flag_input(name: str, *, default: bool) -> bool:
    value = (text_input(name) or str(default)).lower()
    if value not in ("true", "false"):
        raise InputError(f"{name}: should be true or false, not {quote(value)}.")
    return value == "true"


def config() -> str:
    return text_input("config") or "evalsmith.yaml"


def against() -> str | None:
    revision = text_input("against")
    return None if revision is None else str(parse(Revision, revision, "against"))


def assignments(name: str) -> dict[str, float]:
    return parse_assignments((text_input(name) or "").splitlines(), name)


@dataclass(frozen=True)
class ReportFile:
    """`name` is the input that asks for the report, and the output that gives its path."""

    name: str
    path: str
    format: str


def _format_by_name(path: str) -> str:
    try:
        return format_for(path)
    except InputError:
        return "markdown"


def report_files() -> list[ReportFile]:
    files = []
    if path := text_input("report-file"):
        format = (text_input("report-format") or _format_by_name(path)).lower()
        if format not in FORMATS:
            raise InputError(
                f"report-format: {quote(format)} is unknown. {suggest(format, FORMATS)}"
            )
        files.append(ReportFile("report-file", path, format))
    if path := text_input("html-report"):
        files.append(ReportFile("html-report", path, "html"))
    if len({os.path.realpath(file.path) for file in files}) < len(files):
        raise InputError("report-file and html-report name the same file. Change one.")
    return files
