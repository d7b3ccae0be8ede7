"""`python -m inputs NAME SCALE FOLDER` writes a suite and its data."""

import sys
from pathlib import Path

from . import INPUTS, TRACE_FORMATS
from .files import dump

name, scale, folder = sys.argv[1], float(sys.argv[2]), Path(sys.argv[3])
folder.mkdir(parents=True, exist_ok=True)
dump(folder / "evalsmith.yaml", (INPUTS | TRACE_FORMATS)[name](folder, scale))
