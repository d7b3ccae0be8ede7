"""docs/warnings.md lists each warning's code, and no other."""

import ast
import re

from support import PROJECT

MAKERS = ("ResultWarning", "warning", "about")
# These build codes from a table, or from the word for what a trial leaves.
TABLES = ("warnings.py", "baseline_checks.py")
BUILT = {"missing_traces", "unknown_traces", "unknown_outputs"}


def literals(node):
    found = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return {text for text in found if isinstance(text, str) and re.fullmatch("[a-z_]*[a-z]", text)}


def codes_in(tree, name):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in MAKERS:
            given = [*node.args[:1], *(k.value for k in node.keywords if k.arg == "code")]
            yield from (
                code.value for code in given if getattr(code, "value", None) in literals(code)
            )
    if name in TABLES:
        yield from (text for text in literals(tree) if "_" in text)


def test_the_page_and_the_source_have_the_same_codes():
    sources = (PROJECT / "src" / "evalsmith").rglob("*.py")
    trees = [(ast.parse(path.read_bytes()), path.name) for path in sources]
    page = (PROJECT / "docs" / "warnings.md").read_text("utf-8")
    openings = " ".join(re.findall(r"^- (`[^:]+):", page, re.MULTILINE))
    listed = set(re.findall("`(.+?)`", openings))

    assert {code for tree in trees for code in codes_in(*tree)} | BUILT <= listed
    assert listed <= {text for tree, _ in trees for text in literals(tree)} | BUILT
