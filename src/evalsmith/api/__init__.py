"""The Python API. Data arguments take the data itself, a path, or a `DataFile`.

Options are the suite file's keys in snake_case. With `root`, paths are relative to that folder
and may not leave it. Bad input raises `InputError`.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from evalsmith.base import Input, parse
from evalsmith.files.sources import Folder

T = TypeVar("T", bound=Input)
Data: TypeAlias = Any
PathLike: TypeAlias = str | os.PathLike[str]


def folder_of(root: PathLike | None) -> Folder:
    return Folder() if root is None else Folder(Path(root), Path(root))


def plain(value: Any) -> Any:
    """Any sequence or mapping will do where a file would have a list or an object."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | range | set | frozenset):
        return [plain(item) if isinstance(item, tuple) else _from_numpy(item) for item in value]
    return _from_numpy(value)


def _from_numpy(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def options_of(shape: type[T], arguments: Mapping[str, Any]) -> T:
    """Those of a function's `arguments` that are options of `shape`. None means the default."""
    given = {name: arguments.get(name) for name in shape.model_fields}
    return parse(shape, {name: plain(v) for name, v in given.items() if v is not None}, "")
