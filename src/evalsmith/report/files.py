"""Report files: never overwrite an input, and never leave an old report standing."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evalsmith.base.section import Finding
from evalsmith.errors import EvalsmithError, InputError
from evalsmith.files.writing import write_whole
from evalsmith.report import render
from evalsmith.suite.results import SuiteResult
from evalsmith.text import clip, printable

# How each of our reports begins, in every version.
_BEGINNINGS = {
    "json": r'\{\n  "formatVersion": "[\d.]+",\n  "version": '
    r'|\{\n  "passed": \w+,\n  "name": .*,\n  "reasons"',
    "markdown": "## (\N{WHITE HEAVY CHECK MARK} PASS|\N{CROSS MARK} FAIL): ",
    "junit": r'<\?xml .*\n<testsuites .*\n  <testsuite name="gates" ',
    "html": r"(?is)<!doctype html>.*?require-trusted-types-for.*?<title>(PASS|FAIL): ",
    "csv": "\ufeffsection,(config,)?id[,\n]",
    "table": r"(?s)Suite: .*?\n(  Failed: |\n(Gates|Retrieval|Comparison|Tool|Agent|Prompts))",
}


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over a suite or its data, or into a folder of traces."""
    read = {Path(os.path.realpath(path)) for path in inputs}
    for path in outputs:
        target = Path(os.path.realpath(path))
        if target in read:
            raise InputError(f"{path}: is one of the files being checked. Write to another.")
        if read.intersection(target.parents):
            raise InputError(f"{path}: is inside what is being checked. Write somewhere else.")


def withdraw_reports(paths: Iterable[Path], problem: str) -> None:
    """An earlier run's PASS must not stand for a run that reached no verdict.

    A file that is not one of our reports is never touched.
    """
    title = f"there is no verdict: {printable(clip(problem, 4000))}"
    explanation = "The run did not finish, so nothing was checked."
    finding = Finding(title=title, cause="unchecked", label="No verdict", explanation=explanation)
    result = SuiteResult(
        passed=False, name="no verdict", reasons=[title], findings=[finding], gates=[]
    )
    for path in filter(os.path.isfile, paths):
        with suppress(OSError, EvalsmithError):
            with path.open(encoding="utf-8", errors="replace") as file:
                start = file.read(8192)
            for format in (name for name, form in _BEGINNINGS.items() if re.match(form, start)):
                write_whole(path, render(result, format))
