"""Which Python runs the user's function. evalsmith may live in an environment of its own."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evalsmith.errors import InputError
from evalsmith.settings import variable
from evalsmith.text import quote

# pipx and `uv tool` leave these in the environments that they make for one command.
_TOOL_RECEIPTS = ("pipx_metadata.json", "uv-receipt.toml")


class Interpreter(NamedTuple):
    path: str
    reason: str

    def __str__(self) -> str:
        return f"{self.path} ({self.reason})"


def find_interpreter(named: str | None, folder: Path) -> Interpreter:
    """`named` is a program, a path to one or a virtual environment, from `folder`."""
    if named is None:
        return next(_candidates(folder))
    path = _python_in(folder / named) or find_program(named, folder)
    if path is None:
        raise InputError(f"the Python interpreter {quote(named, 200)} was not found.")
    return Interpreter(path, "as named")


def find_program(name: str, folder: Path) -> str | None:
    """A name with a slash is a path from `folder`. Links stay: they make a virtual environment."""
    is_path = "/" in name or os.sep in name
    found = shutil.which(str(folder.absolute() / Path(name).expanduser()) if is_path else name)
    return str(Path(found).absolute()) if found else None


def _candidates(folder: Path) -> Iterator[Interpreter]:
    is_base = variable("CONDA_DEFAULT_ENV") == "base"
    active = variable("VIRTUAL_ENV") or (None if is_base else variable("CONDA_PREFIX"))
    is_ours = active is not None and Path(active).resolve() == Path(sys.prefix).resolve()
    # The user may have activated evalsmith's environment only to get the command.
    if active and not is_ours and (python := _python_in(Path(active))):
        yield Interpreter(python, "the active environment")
    for place in (*_project_folders(folder.resolve()), *_project_folders(Path.cwd())):
        for environment in (place / ".venv", place / "venv"):
            if python := _python_in(environment):
                yield Interpreter(python, f"the project's {environment.name}")
    if any(Path(sys.prefix, name).exists() for name in _TOOL_RECEIPTS):
        for name in ("python", "python3")[:: 1 if os.name == "nt" else -1]:
            if python := find_program(name, folder):
                yield Interpreter(python, "the first on PATH")
    yield Interpreter(sys.executable, "evalsmith's own")


def _project_folders(folder: Path) -> list[Path]:
    """`folder`, and those above it as far as the top of its project."""
    upwards = [folder, *folder.parents]
    for marker in (".git", "pyproject.toml"):
        for height, place in enumerate(upwards):
            if (place / marker).exists():
                return upwards[: height + 1]
    return [folder]


def _python_in(environment: Path) -> str | None:
    names = ("Scripts/python.exe", "python.exe") if os.name == "nt" else ("bin/python",)
    paths = (environment.absolute() / name for name in names)
    return next((str(path) for path in paths if path.is_file()), None)
