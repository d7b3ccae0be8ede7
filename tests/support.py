"""Helpers that tests share."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

PROJECT = Path(__file__).parent.parent
EXAMPLES = PROJECT / "examples"
DATA = PROJECT.parent / "shared" / "data"
BIN = Path(sysconfig.get_path("scripts"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are absent")


def evalsmith(*arguments, cwd=None, env=None, timeout=120):
    """Run the installed command."""
    return subprocess.run(
        [BIN / "evalsmith", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
    )


def write(path, content):
    """Write bytes or text as they are and anything else as JSON; return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
