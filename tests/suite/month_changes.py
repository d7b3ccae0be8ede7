"""What a team does to each starter in a month. Any two of these changes can be made together."""

import json
import shutil

from recorder.projects import edit
from ruamel.yaml import YAML
from support import write

SECTIONS = {"rag": "retrieval", "agent": "agent", "prompts": "prompts"}
LABELS = {"rag": "qrels", "agent": "cases", "prompts": "golden"}
CODE = {"rag": "search.py", "agent": "agent.py", "prompts": "triage.py"}


class Starter:
    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind

    def read(self, name):
        return YAML(typ="safe").load(self.folder / name)

    def code(self, old, new):
        edit(self.folder / CODE[self.kind], old, new)

    def document(self, name, old, new):
        edit(self.folder / "docs" / name, old, new)

    def suite(self, change):
        """`change` is given the whole suite and its main section."""
        suite = self.read("evalsmith.yaml")
        change(suite, suite[SECTIONS[self.kind]])
        write(self.folder / "evalsmith.yaml", json.dumps(suite, indent=2))

    def labels_file(self):
        return self.read("evalsmith.yaml")[SECTIONS[self.kind]][LABELS[self.kind]]

    def labels(self, change):
        """`change` is given the list of cases or queries."""
        rows = self.read(self.labels_file())
        change(rows)
        write(self.folder / self.labels_file(), json.dumps(rows, indent=2))

    def label(self, row_id, **fields):
        self.labels(lambda rows: next(row for row in rows if row["id"] == row_id).update(fields))

    def respell(self, old, new):
        """In the labels, and in the suite's own checks."""
        for name in (self.labels_file(), "evalsmith.yaml"):
            write(self.folder / name, json.dumps(self.read(name), indent=2).replace(old, new))


def code(old, new):
    return lambda starter: starter.code(old, new)


def code_and_labels(old, new, old_label=None, new_label=None):
    def change(starter):
        starter.code(old, new)
        starter.respell(old_label or old, new_label or new)

    return change


def label(row_id, **fields):
    return lambda starter: starter.label(row_id, **fields)


def add(*rows):
    return lambda starter: starter.labels(lambda old: old.extend(rows))


def remove(row_id):
    def change(rows):
        rows[:] = [row for row in rows if row["id"] != row_id]

    return lambda starter: starter.labels(change)


def options(**added):
    return lambda starter: starter.suite(lambda _, section: section.update(added))


def trials(number):
    return lambda starter: starter.suite(lambda _, own: own["record"].update(trials=number))


def contains(value):
    return {"type": "contains", "value": value}


def add_check(starter):
    check = {"type": "length", "max": 500}
    starter.labels(lambda rows: [row.setdefault("checks", []).insert(0, check) for row in rows])


def add_tags(starter):
    starter.labels(lambda rows: [row.setdefault("tags", []).append("smoke") for row in rows])


def rename_labels(starter):
    (starter.folder / starter.labels_file()).rename(starter.folder / "renamed.json.yaml")
    starter.suite(lambda _, own: own.update({LABELS[starter.kind]: "renamed.json.yaml"}))


def move_files(starter):
    moved = starter.folder / "evals"
    moved.mkdir()
    for path in list(starter.folder.iterdir()):
        if path.name not in (".git", ".github", "evals"):
            shutil.move(path, moved)
    starter.folder = moved


# These come last, in this order, because they move what the others edit.
ANY_STARTER = {
    "add a comment": code('"""A stand-in', '# Owned by the support team.\n"""A stand-in'),
    "add tags": add_tags,
    "reorder the labels": lambda starter: starter.labels(list.reverse),
    "rename the labels' file": rename_labels,
    "move the files": move_files,
}


def add_a_step(starter):
    starter.code("    if not order:\n", '    use("note_visit", {"ok": True})\n    if not order:\n')

    def expect(rows):
        for row in rows:
            if row["expected"]:
                row["expected"].insert(1, {"tool": "note_visit"})

    starter.labels(expect)


def rename_an_argument(starter):
    starter.code(", email=email[0]", ", address=email[0]")
    starter.respell('"email":', '"address":')


AGENT_CASES = [
    {
        "id": f"status-{name}",
        "input": f"Any news for {name}@example.com?",
        "expected": [{"tool": "find_order", "args": {"email": f"{name}@example.com"}}],
        "checks": [contains("delivered")],
    }
    for name in ("sam", "kim")
]
AGENT = {
    "add cases": add(*AGENT_CASES),
    "add a check": add_check,
    "reword a question": label("refund-too-late", input="Please refund kim@example.com"),
    "rename a case": label("refund", id="refund-in-time"),
    "remove a case": remove("unknown-customer"),
    "rename a tool": code_and_labels("find_order", "look_up_order"),
    "rename an argument": rename_an_argument,
    "reword an answer": code_and_labels("too old", "past the last day"),
    "change the data and its case": code_and_labels("A-17", "A-18"),
    "add a step": add_a_step,
    "forbid another tool": options(forbiddenTools=["delete_*", "wipe_*"]),
    "run more trials": trials(7),
}
REFUND = '    use("refund", {"ok": True}, order=order["order"])\n'
AGENT_REGRESSIONS = {
    "refund too late": code("REFUND_DAYS = 30", "REFUND_DAYS = 60"),
    "refund the wrong order": code('order=order["order"]', 'order="B-42"'),
    "refund twice": code(REFUND, REFUND * 2),
    "only say that it refunded": code(REFUND, ""),
    "call a forbidden tool": code(REFUND, REFUND + '    use("delete_order", None)\n'),
    "give the wrong status": code("was {order['status']}", "was lost"),
    "crash without an address": code("    if not email:\n", "    if not email[0]:\n"),
}


def add_a_field(starter):
    starter.code("json.dumps({", 'json.dumps({"language": "en", ')

    def expect(rows):
        for check in (check for row in rows for check in row["checks"]):
            if check["type"] == "json_equals":
                check["value"] = check["value"] | {"language": "en"}

    starter.labels(expect)


def ticket(row_id, text, team):
    check = {"type": "json_equals", "value": {"team": team, "urgent": False}}
    return {"id": row_id, "input": text, "checks": [check]}


PROMPTS = {
    "add cases": add(
        ticket("refund", "Can I get a refund?", "billing"),
        ticket("sign-in", "How do I sign in?", "account"),
    ),
    "add a check": add_check,
    "reword a question": label("double-charge", input="You charged my card twice."),
    "rename a case": label("lost-password", id="forgot-password"),
    "remove a case": remove("invoice-copy"),
    "rename a team": code_and_labels('"billing"', '"payments"'),
    "rename a field": code_and_labels('"urgent":', '"is_urgent":', '"urgent"', '"is_urgent"'),
    "add a field": add_a_field,
    "indent the answer": code("is_urgent})", "is_urgent}, indent=2)"),
    "teach it a word": code('"crash", ', '"crash", "timeout", '),
    "take more samples": trials(3),
}
PROMPT_REGRESSIONS = {
    "miss what is urgent": code('"twice", ', ""),
    "call everything urgent": code("is_urgent = any", "is_urgent = True or any"),
    "send a ticket to the wrong team": code('"password", ', ""),
    "wrap the JSON in prose": code("return json", 'return "Sure! " + json'),
    "crash on a ticket": code("    teams = [", '    assert "dashboard" not in text\n    teams = ['),
    "leave the team empty": code('else "support"', "else None"),
}


def edit_a_document(starter):
    starter.document("billing.md", "30 days", "45 days")
    starter.respell("30 days", "45 days")


def add_a_document(starter):
    write(starter.folder / "docs/api.md", "# API\n\nTokens are created under Settings.\n")
    query = {"query": "Where are tokens created?", "evidence": ["created under Settings"]}
    starter.labels(lambda rows: rows.append({"id": "tokens"} | query))


def rename_a_document(starter):
    (starter.folder / "docs/billing.md").rename(starter.folder / "docs/bills.md")


def add_a_paragraph(starter):
    starter.document("account.md", "\n\nOnly", "\n\nNames can be changed at any time.\n\nOnly")


RAG = {
    "edit a document and its label": edit_a_document,
    "add a document and a query": add_a_document,
    "add a paragraph": add_a_paragraph,
    "return more hits": code("TOP_K = 3", "TOP_K = 6"),
    "put the file's name in each passage": code("(path.name, ", "(path.name, path.stem + ': ' + "),
    "give each hit an id": code('{"doc": name, ', '{"id": name + text[-9:], "doc": name, '),
    "reword a question": label("invite", query="Who is allowed to invite teammates?"),
    "lengthen a quote": label("invoice-day", evidence=["Invoices are sent on the first day"]),
    "add a quote": lambda s: s.respell('PDF"', 'PDF", "from its menu"'),
    "rename a query": label("deleted-data", id="backups"),
    "remove a query": remove("export-formats"),
    "rename a document": rename_a_document,
    "reword the answers": code('return f"', 'return "From our help pages: " + f"'),
}
RAG_REGRESSIONS = {
    "lose a document": code('.glob("*.md")', '.glob("[ab]*.md")'),
    "lose a paragraph": code("    if paragraph.strip()", '    if "an owner" not in paragraph'),
    "lose the paragraph of a quote": code(".split(", '.replace("ask for a refund", "").split('),
    "rank the worst first": code("-len(words", "len(words"),
    "cut passages short": code('"text": text}', '"text": text[:30]}'),
    "fail on a question": code("    ranked =", '    assert "invoices" not in query\n    ranked ='),
    "stop citing": code(' [1]"', '"'),
    "answer from the wrong passage": code('f"{passages[0]', 'f"{passages[1]'),
}

HONEST = {"rag": RAG, "agent": AGENT, "prompts": PROMPTS}
HONEST = {kind: changes | ANY_STARTER for kind, changes in HONEST.items()}
REGRESSIONS = {"rag": RAG_REGRESSIONS, "agent": AGENT_REGRESSIONS, "prompts": PROMPT_REGRESSIONS}
