"""A shop's support agent as a project that replays its model, and that model's script."""

import gzip
import json
import os
import re
import subprocess
from pathlib import Path

from recorder.projects import ENVIRONMENT
from support import BIN, write

AGENTS = Path(__file__).parent / "agents"
SYSTEM = "You help the customers of a small shop."
TOOLS = f'''SYSTEM = "{SYSTEM}"


def find_order(order: str) -> str:
    """Where an order is."""
    return f"{{order}} arrives in 3 days"


# The two tools are apart, so that branches can change one each.


def opening_hours(day: str) -> str:
    """When the shop is open."""
    return f"{{day}} from 9 to 5"
'''


def model(request):
    """It calls the tool that the last question needs, and then says the result in its own way."""
    if len(request.results) >= len(request.user):
        return f"{request.random.choice(['Well', 'So', 'Right', 'Good'])}: {request.results[-1]}"
    subject = request.user[-1].split()[-1]
    if "order" in request.user[-1]:
        return [("find_order", {"order": subject})]
    return [("opening_hours", {"day": subject})]


def case(tool, name, subject):
    question = "Where is order" if tool == "find_order" else "Are you open on"
    return {
        "id": subject,
        "input": f"{question} {subject}",
        "expected": [{"tool": tool, "args": {name: subject}}],
        "checks": [{"type": "contains", "value": subject}],
    }


CASES = [
    case("find_order", "order", "A-17"),
    case("find_order", "order", "B-42"),
    case("opening_hours", "day", "Monday"),
]


class Shop:
    def __init__(self, folder, provider, agent="plain.py", cases=CASES, **record):
        self.folder, self.provider, self.rules = folder, provider, {}
        target = {} if "command" in record else {"python": "agent:run"}
        self.options = target | {"replay": True, "trials": 2, "concurrency": 2} | record
        write(folder / f"agent{Path(agent).suffix}", (AGENTS / agent).read_text())
        write(folder / "tools.py", TOOLS)
        write(folder / "cases.json", cases)
        write(folder / ".gitignore", "__pycache__\nnode_modules\n*.log\n")
        self.configure()

    def configure(self, rules=None, **record):
        self.options |= record
        self.rules |= rules or {}
        files = {"cases": "cases.json", "traces": "recorded/traces", "failOn": "conclusive"}
        section = files | self.rules | {"record": self.options}
        write(self.folder / "evalsmith.yaml", {"agent": section})

    def command(self, *arguments, env=None, has_key=True):
        """None of the developer's own keys or addresses reach the agent."""
        given = self.provider.environment if has_key else self.provider.addresses
        basics = {"PATH": os.environ["PATH"], "HOME": str(self.folder.parent)}
        return subprocess.run(
            [BIN / "evalsmith", *arguments],
            cwd=self.folder,
            env=basics | ENVIRONMENT | given | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=3000,
        )

    def record(self, *options, **settings):
        """How many requests reached the provider."""
        before = len(self.provider.requests)
        done = self.command("record", *options, **settings)
        self.said = done.stdout + done.stderr
        assert done.returncode == 0, self.said
        return len(self.provider.requests) - before

    def run(self, *options):
        done = self.command("run", "--format", "json", *options, has_key=False)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def rows(self):
        files = sorted((self.folder / "recorded/traces").glob("*.json"))
        return [row for file in files for row in json.loads(file.read_text())]

    def recorded(self):
        """The text of every file that `record` wrote."""
        files = [path for path in (self.folder / "recorded").rglob("*") if path.is_file()]
        return {
            path.relative_to(self.folder).as_posix(): (
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            ).decode()
            for path in files
        }

    def replies(self):
        return {name: text for name, text in self.recorded().items() if "/replies/" in name}

    def reply_ids(self):
        return set(re.findall(r"reply_\d+_\d+", "".join(self.replies().values())))


def calls_in(row):
    return [call for part in row.get("turns", [row]) for call in part["calls"]]
