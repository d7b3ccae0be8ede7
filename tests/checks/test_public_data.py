import json
import re
from collections import Counter

import pytest
from support import DATA, needs_data

import evalsmith
from evalsmith import detect_prompt_regression as detect

pytestmark = needs_data

SUITE = DATA / "prompts" / "json-schema-test-suite" / "tests"
IFEVAL = DATA / "prompts" / "ifeval"


def test_original_example():
    folder = DATA / "original-example" / "datasets" / "prompts"
    golden, baseline = folder / "golden.json", folder / "baseline.json"
    better = detect(golden, baseline, folder / "candidate.json")
    assert (better.baseline_pass_rate, better.candidate_pass_rate) == (5 / 6, 1)
    assert (better.verdict, better.improvements) == ("pass", ["refund-policy-summary"])
    assert better.warnings == []
    worse = detect(golden, baseline, folder / "candidate-regressed.json")
    assert worse.regressions == ["classify-intent", "due-date-format"]


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        ("draft7", {"agree": 882, "remote": 23, "ignored rule": 22}),
        ("draft2020-12", {"agree": 1233, "remote": 49, "ignored rule": 17}),
    ],
)
def test_json_schema_suite(draft, expected):
    counts = Counter()
    for file in sorted((SUITE / draft).glob("*.json")):
        for group in json.loads(file.read_bytes()):
            checks = [{"type": "json_schema", "schema": group["schema"]}]
            outputs = {n: json.dumps(test["data"]) for n, test in enumerate(group["tests"])}
            try:
                result = detect([{"id": n} for n in outputs], None, outputs, checks=checks)
            except evalsmith.InputError as error:
                is_ignored = re.search("checks nothing|accepts every value", str(error))
                # The suite's remote documents all live at this address.
                assert is_ignored or "localhost:1234" in json.dumps(group["schema"]), error
                counts["ignored rule" if is_ignored else "remote"] += len(outputs)
                continue
            passed = [case.candidate.passed for case in result.per_case]
            assert passed == [test["valid"] for test in group["tests"]], group["description"]
            counts["agree"] += len(outputs)
    assert counts == expected


def literal(text):
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


def checks_for(instruction, arguments):
    match instruction.rpartition(":")[2]:
        case "no_comma":
            return [{"type": "contains", "value": ",", "not": True}]
        case "existence":
            return [{"type": "contains_all", "values": arguments["keywords"]}]
        case "forbidden_words":
            words = "|".join(map(literal, arguments["forbidden_words"]))
            return [{"type": "regex", "pattern": rf"\b({words})\b", "flags": "i", "not": True}]
        case "end_checker":
            # The reference lets closing quotation marks follow the phrase.
            ending = literal(arguments["end_phrase"].strip())
            return [{"type": "regex", "pattern": rf'{ending}"*\s*$', "flags": "i"}]
        case "json_format":
            # The reference allows a fence around the JSON, but no prose.
            return [
                {"type": "json_schema", "schema": True, "extract": "json"},
                {"type": "regex", "pattern": r"^\s*(```|[{[])[^]*(```|[}\]])\s*$"},
            ]
        case "title":
            return [{"type": "regex", "pattern": r"<<[^\n]+>>"}]
        case "quotation":
            return [{"type": "starts_with", "value": '"'}, {"type": "ends_with", "value": '"'}]
    return []


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize(
    "model", ["gpt-4o-2024-08-06", "gpt-4o-mini-2024-07-18", "claude-3-5-sonnet-20240620"]
)
def test_ifeval(model):
    golden, outputs, reference = [], {}, {}
    answers = read_lines(IFEVAL / f"en_{model}.eval_results_strict.jsonl")
    for task, answer in zip(read_lines(IFEVAL / "en_input_data.jsonl"), answers, strict=True):
        assert task["instruction_id_list"] == answer["instruction_id_list"]
        for n, instruction in enumerate(task["instruction_id_list"]):
            if checks := checks_for(instruction, task["kwargs"][n]):
                case_id = f"{task['key']}/{n}/{instruction.rpartition(':')[2]}"
                golden.append({"id": case_id, "input": task["prompt"], "checks": checks})
                outputs[case_id] = answer["response"]
                reference[case_id] = answer["follow_instruction_list"][n]
    result = detect(golden, None, outputs)
    assert result.cases == 275
    assert {case.id: case.candidate.passed for case in result.per_case} == reference
    assert set(reference.values()) == {True, False}
    for case in result.per_case:
        if case.id.endswith("forbidden_words") and not case.candidate.passed:
            (failure,) = case.candidate.failures
            assert failure.rpartition(", but has ")[2].strip('"') in outputs[case.id]
