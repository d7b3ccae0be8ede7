"""Join the page's modules into one script and one style sheet, with no build step.

The modules share one scope afterwards, so a top-level name may be used in only one of them.
"""

import re
from pathlib import Path
from string import Template

_ASSETS = Path(__file__).with_name("assets")
_IMPORT = re.compile(r'^(?:import \{[^}]*\} from|@import) "([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile("^export ", re.MULTILINE)


def template(name: str) -> Template:
    return Template((_ASSETS / name).read_text(encoding="utf-8"))


def style_of(entry: str) -> str:
    return _joined(_ASSETS / "styles" / entry, set())


def script_of(entry: str) -> str:
    # Inside a strict block, a name that is declared twice is an error.
    return '"use strict";{\n' + _EXPORT.sub("", _joined(_ASSETS / "scripts" / entry, set())) + "}"


def _joined(file: Path, seen: set[Path]) -> str:
    """The file, with each import replaced by what it names unless that has come already."""
    if file in seen:
        return ""
    seen.add(file)
    source = file.read_text(encoding="utf-8")
    return _IMPORT.sub(lambda found: _joined(file.parent / found[1], seen), source)
