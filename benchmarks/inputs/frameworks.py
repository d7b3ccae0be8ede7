"""Each framework's recorded run, from the tests, as the trace of many cases."""

import gzip
import json
from functools import partial
from pathlib import Path

from .files import dump

RECORDINGS = Path(__file__).resolve().parents[2] / "tests" / "traces" / "recordings"
EXPECTED = json.loads((RECORDINGS / "expected.json").read_text())


def recorded(name, folder, scale):
    path, cases = RECORDINGS / name, range(round(1000 * scale))
    log = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    (folder / "traces").mkdir(exist_ok=True)
    for case in cases:
        (folder / "traces" / f"{case}{path.suffix}").write_bytes(log)
    expected = [{"tool": call["tool"], "args": call["args"]} for call in EXPECTED["calls"]]
    listed = dump(folder / "cases.jsonl", [{"id": case, "expected": expected} for case in cases])
    return {"agent": {"cases": listed, "traces": "traces", "order": "lax"}}


TRACE_FORMATS = {name: partial(recorded, name) for name in EXPECTED["mustRead"]}
