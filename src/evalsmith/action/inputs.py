"""The Action's inputs, which action.yml hands over as INPUT_* variables."""

import os
from dataclasses import dataclass

from evalsmith.base import parse
from evalsmith.errors import InputError
from evalsmith.report import FORMATS, format_for
from evalsmith.settings import variable
from evalsmith.suite.file import Revision, parse_assignments
from evalsmith.text import quote, suggest


def text(name: str) -> str | None:
    return variable("INPUT_" + name.upper().replace("-", "_"))


def flag(name: str, *, default: bool) -> bool:
    value = (text(name) or str(default)).lower()
    if value not in ("true", "false"):
        raise InputError(f"{name}: should be true or false, not {quote(value)}.")
    return value == "true"


def config() -> str:
    return text("config") or "evalsmith.yaml"


def against() -> str | None:
    revision = text("against")
    return None if revision is None else str(parse(Revision, revision, "against"))


def assignments(name: str) -> dict[str, float]:
    return parse_assignments((text(name) or "").splitlines(), name)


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
    if path := text("report-file"):
        format = (text("report-format") or _format_by_name(path)).lower()
        if format not in FORMATS:
            raise InputError(
                f"report-format: {quote(format)} is unknown. {suggest(format, FORMATS)}"
            )
        files.append(ReportFile("report-file", path, format))
    if path := text("html-report"):
        files.append(ReportFile("html-report", path, "html"))
    if len({os.path.realpath(file.path) for file in files}) < len(files):
        raise InputError("report-file and html-report name the same file. Change one.")
    return files
