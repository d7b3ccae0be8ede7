"""Write a file whole or not at all, and keep a spreadsheet from running a cell as a formula."""

import os
import re
from contextlib import suppress
from pathlib import Path

from evalsmith.errors import OutputError

# Without a byte-order mark, Excel reads UTF-8 in the machine's legacy code page.
BYTE_ORDER_MARK = "\ufeff"

# A formula starts with one of these signs, or its full-width form. Where the list separator is a
# semicolon, what follows one is a cell of its own.
_FORMULA = "['\\s\"]*[=+\\-@\uff1d\uff0b\uff0d\uff20]"
_UNGUARDED = re.compile(f"(^|;)(?={_FORMULA})")

# Replacing this with its two groups undoes `guarded`.
GUARD = f"(^|;)'({_FORMULA})"


def write_whole(path: Path, content: str | bytes) -> None:
    """Create the folder, write beside the target, then rename over it."""
    data = content.encode() if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".evalsmith-{os.urandom(6).hex()}.tmp")
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe, such as /dev/stdout, must not be replaced.
            path.write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written ({error.strerror}).") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def guarded(cell: str) -> str:
    return _UNGUARDED.sub(r"\1'", cell)
