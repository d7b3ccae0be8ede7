"""Talk to GitHub's runner: the log, annotations, outputs and the job summary."""

import json
import secrets
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from evalsmith.errors import OutputError
from evalsmith.limits import MIB
from evalsmith.settings import variable
from evalsmith.text import clip, printable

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
