"""A kind of check is one file and one row of the table, for answers and arguments alike."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from checks.check_helpers import matcher_accepts, outcome

import evalsmith

KIND = """
from typing import Literal
from evalsmith.checks.check import Check

class Palindrome(Check):
    type: Literal["palindrome"]

    def demand(self):
        return "read the same backwards"

    def fault(self, answer):
        return None if answer.text == answer.text[::-1] else ""
"""
USE = """
import evalsmith

def verdicts(check, value):
    golden = [{"id": "c", "checks": [check]}]
    answer = evalsmith.detect_prompt_regression(golden, None, {"c": value}).per_case[0].candidate
    calls = [[{"tool": "t", "args": {"a": argument}}] for argument in (value, check)]
    print(answer.failures, evalsmith.check_tool_calls(*calls).steps[0].reasons)

verdicts({"type": "palindrome"}, "noon")
verdicts({"type": "palindrome"}, "moon")
inner = {"type": "palindrome", "not": True, "extract": "/b"}
verdicts({"type": "any_of", "checks": [inner]}, {"b": "moon"})
"""


def test_a_new_kind_works_for_answers_and_arguments(tmp_path):
    package = shutil.copytree(Path(evalsmith.__file__).parent, tmp_path / "evalsmith")
    (package / "checks/palindrome.py").write_text(KIND)
    [table] = [p for p in package.glob("checks/*.py") if "TypedCheck = (" in p.read_text("utf-8")]
    row = "from evalsmith.checks.palindrome import Palindrome\nTypedCheck = (Palindrome |"
    table.write_text(table.read_text("utf-8").replace("TypedCheck = (", row), "utf-8")
    run = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    wrong_argument = 'call 1: a should read the same backwards, not "moon"'
    assert run.stdout.splitlines() == [
        "[] []",
        str(["should read the same backwards"]) + " " + str([wrong_argument]),
        "[] []",
    ], run.stderr


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ({"type": "one_of", "values": ["yes", 3]}, [" yes\n", "3.0"], ["Yes", '"yes"', "yes 3"]),
        ({"type": "one_of", "values": ["yes"], "caseSensitive": False}, ["YES"], ["no"]),
        ({"type": "one_of", "values": [3], "extract": "/a"}, ['{"a": 3}'], ['{"a": "3"}']),
        ({"type": "subset", "value": {"a": [1]}}, ['{"a": [2, 1], "b": 0}'], ['{"a": [2]}', "a"]),
    ],
)
def test_an_answer_takes_one_of_and_subset(check, good, bad):
    assert [outcome(check, text).passed for text in good] == [True] * len(good)
    assert [outcome(check, text).passed for text in bad] == [False] * len(bad)


def test_absent_and_any_reach_into_an_argument():
    for kind, when_there in (("absent", False), ("any", True)):
        matcher = {"type": kind, "extract": "/force"}
        assert matcher_accepts(matcher, {"force": None}) == when_there
        assert matcher_accepts(matcher, {}) != when_there
