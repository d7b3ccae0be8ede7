import gzip
import json
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write

import evalsmith
from evalsmith import DataFile
from evalsmith import detect_prompt_regression as detect

TEXTS = {"007": 'say "hi",\nthen go', "café": "1,5"}
GOLDEN = [{"id": key, "checks": [{"type": "exact", "value": text}]} for key, text in TEXTS.items()]
CSV = 'id,output\n007,"say ""hi"",\nthen go"\ncafé,"1,5"\n'


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def openai(case_id, body, status=200):
    response = {"status_code": status, "request_id": "r", "body": body}
    return {"id": "batch_req_1", "custom_id": case_id, "response": response, "error": None}


def chat(*texts):
    return {"choices": [{"message": {"role": "assistant", "content": text}} for text in texts]}


def responses(text):
    reasoning = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hmm"}]}
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"error": None, "output": [reasoning, message]}


def anthropic(case_id, text):
    halves = [{"type": "text", "text": half} for half in (text[:2], text[2:])]
    message = {"content": [{"type": "thinking", "thinking": "hmm"}, *halves]}
    return {"custom_id": case_id, "result": {"type": "succeeded", "message": message}}


ROWS = [{"id": key, "output": text, "latency": 1} for key, text in TEXTS.items()]
OUTPUT_FILES = {
    "mapping.json": TEXTS,
    "rows.json": ROWS,
    "rows.jsonl": lines(ROWS),
    "lines-by-another-name.txt": lines(ROWS),
    "other-names.jsonl": lines({"caseId": k, "response": text} for k, text in TEXTS.items()),
    "bom-crlf-blank.jsonl": "\ufeff" + lines(ROWS).replace("\n", "\r\n\r\n"),
    "mapping.yaml": '007: |\n  say "hi",\n  then go\ncafé: 1,5\n',
    "plain.csv": CSV,
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "accents.csv": unicodedata.normalize("NFD", CSV),
    "accents.json": {unicodedata.normalize("NFD", key): text for key, text in TEXTS.items()},
    "excel.CSV": '\ufeffRun 7;;\r\n\r\n Case ID ;Note;OUTPUT\r\n007;;"say ""hi"",\nthen go"\r\n'
    ";;\r\ncafé ;x;1,5\r\n",
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "tabs.tsv": 'output\tid\n"say ""hi"",\nthen go"\t007\n1,5\tcafé',
    "chat.jsonl": lines(openai(key, chat(text)) for key, text in TEXTS.items()),
    "responses.jsonl": lines(openai(key, responses(text)) for key, text in TEXTS.items()),
    "legacy.jsonl": lines(openai(key, {"choices": [{"text": t}]}) for key, t in TEXTS.items()),
    "anthropic.jsonl": lines(anthropic(key, text) for key, text in TEXTS.items()),
}


@pytest.mark.parametrize("name", OUTPUT_FILES)
def test_outputs_in_every_form(tmp_path, name):
    result = detect(GOLDEN, None, write(tmp_path / name, OUTPUT_FILES[name]))
    assert result.model_dump() == detect(GOLDEN, None, TEXTS).model_dump()
    assert result.verdict == "pass"


GOLDEN_FILES = {
    "list.json": GOLDEN,
    "windows.json": "\ufeff" + json.dumps(GOLDEN, indent=2).replace("\n", "\r\n"),
    "lines.jsonl": lines(GOLDEN) + "\n",
    "accents.json": unicodedata.normalize("NFD", json.dumps(GOLDEN, ensure_ascii=False)),
    "list.yml": """# cases
- id: 007
  checks: [{type: exact, value: "say \\"hi\\",\\nthen go"}]
- id: café
  checks:
    - type: exact
      value: 1,5
""",
}


@pytest.mark.parametrize("name", GOLDEN_FILES)
def test_golden_sets_in_every_form(tmp_path, name):
    result = detect(write(tmp_path / name, GOLDEN_FILES[name]), None, TEXTS)
    assert [(case.id, case.candidate.passed) for case in result.per_case] == [
        ("007", True),
        ("café", True),
    ]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", CSV.replace("id,output", "n,reply"), {"columns": {"id": "n", "output": "reply"}}),
        ("a.csv", CSV.removeprefix("id,output\n"), {"columns": ["id", "output"]}),
        ("a.txt", CSV, {"format": "csv"}),
        ("a.jsonl", lines(ROWS).replace("output", "reply"), {"columns": {"output": "reply"}}),
    ],
)
def test_format_and_columns(tmp_path, name, content, options):
    file = DataFile(path=str(write(tmp_path / name, content)), **options)
    assert detect(GOLDEN, None, file).verdict == "pass"


NOT_RUDE = [{"id": "a", "checks": [{"type": "contains", "value": "rude", "not": True}]}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,output\na,\n"),
        ("a.json", [{"id": "a", "output": None}]),
        ("a.json", [{"id": "a", "error": "timed out"}, {"id": "b", "output": "x"}]),
        ("a.json", [openai("a", {"error": {"message": "bad"}}, 400)]),
        ("a.json", [openai("a", chat(None))]),
        ("a.json", [openai("a", chat())]),
        ("a.json", [openai("a", {"output": [{"type": "function_call"}]})]),
        ("a.json", [{"custom_id": "a", "response": None, "error": {"code": "batch_expired"}}]),
        ("a.json", [{"custom_id": "a", "result": {"type": "errored", "error": {}}}]),
        ("a.json", [{"custom_id": "a", "result": {"type": "expired"}}]),
    ],
)
def test_a_request_without_text_is_a_missing_output(tmp_path, name, content):
    result = detect(NOT_RUDE, None, write(tmp_path / name, content))
    assert result.per_case[0].candidate.failures == ["the output is missing"]
    assert result.warnings[0].code == "missing_outputs"


@pytest.mark.parametrize(
    "rows",
    [
        [{"id": "a", "output": "rude"}, {"id": "a", "output": "kind"}],
        [{"id": "a", "output": ["rude", "kind"]}],
        [openai("a", chat("rude", "kind"))],
    ],
)
def test_repeats_are_samples(rows):
    output = detect(NOT_RUDE, None, rows).per_case[0].candidate
    assert (output.passed, output.samples, output.passes) == (False, 2, 1)


def test_an_object_is_checked_as_its_json():
    [output] = detect(NOT_RUDE, None, {"a": {"é": ["rude", None]}}).details(["a"])["a"].trials
    assert (output.passed, output.answer) == (False, '{"é":["rude",null]}')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,kind\n", "a.csv: no header"),
        ("a.csv", "id,output\na,kind, then rude\n", "a.csv:2: has 3 fields"),
        ("a.csv", 'id,output\na,"kind, th', "a.csv:2: is not valid CSV"),
        ("a.csv", "id,output\n,kind\n", "a.csv:2: the id is empty"),
        ("a.csv", "id,response,completion\na,b,c\n", "with `columns"),
        ("a.jsonl", '{"id": "a", "output": ""}\n{"output": ""}', "a.jsonl:2: a row has no id"),
        ("a.jsonl", '{"id": 1.5, "output": ""}', "a.jsonl:1: a case id should be text"),
        ("a.jsonl", '{"id": "a", "outptu": ""}', "no row has an output"),
        ("a.jsonl", '{"custom_id": "a", "body": {"messages": []}}', "no row has an output"),
        ("a.jsonl", lines([openai("a", {"data": []})]), "not of a chat"),
        ("a.json", '{"a": "rude", "a": "kind"}', "given twice"),
        ("a.json", '["kind"]', "row 1 should be"),
        ("a.json", '"kind"', "should be an object"),
    ],
)
def test_unreadable_outputs(tmp_path, name, content, message):
    with pytest.raises(evalsmith.InputError) as raised:
        detect(NOT_RUDE, None, write(tmp_path / name, content))
    assert message in str(raised.value)


def test_a_bad_check_is_placed_by_line(tmp_path):
    text = "- id: a\n  checks:\n    - type: length\n      maxx: 3\n"
    with pytest.raises(evalsmith.InputError, match=r'g\.yaml:4: .*Did you mean "max"'):
        detect(write(tmp_path / "g.yaml", text), None, {})


WORDS = """a id output checks type value values pattern flags schema min max not extract tags input
minPassRate custom_id response body choices message content result text status_code succeeded exact
regex contains_all length number similarity json_schema json_equals json answer /a $ref # items
\ud800 </think> ```json {"a":1}""".split()  # noqa: SIM905
words = st.sampled_from(WORDS)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=8,
)
CHECKS = [
    {"type": "regex", "pattern": "a"},
    {"type": "number", "value": 1},
    {"type": "exact", "value": "a", "extract": "/a"},
    {"type": "similarity", "value": "a"},
    {"type": "json_equals", "value": {"a": 1}},
    {"type": "json_schema", "schema": {"items": {"type": "string"}}},
]


def result_or_our_error(golden, candidate):
    with suppress(evalsmith.InputError):
        result = detect(golden, None, candidate)
        assert json.loads(result.model_dump_json())["cases"] == len(result.per_case) > 0


def replace_somewhere(data, value):
    """`value` with one part, at any depth, swapped for anything."""
    if not value or not isinstance(value, dict | list) or not data.draw(st.integers(0, 4)):
        return data.draw(values)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = replace_somewhere(data, copy[key])
    return copy


@settings(max_examples=settings().max_examples * 4)
@given(st.data(), st.sampled_from(CHECKS), values)
def test_fuzzed_golden_set(data, check, output):
    case = {"id": "a", "input": "q", "tags": ["t"], "checks": [check]}
    result_or_our_error([replace_somewhere(data, case)], {"a": output})


@settings(max_examples=settings().max_examples * 4)
@given(st.data())
def test_fuzzed_rows(data):
    rows = [openai("a", chat("x")), openai("a", responses("x")), anthropic("a", "xyz"), ROWS[0]]
    row = replace_somewhere(data, data.draw(st.sampled_from(rows)))
    result_or_our_error([{"id": "a", "checks": CHECKS}], [row])


@settings(max_examples=settings().max_examples * 4)
@given(st.sampled_from([*GOLDEN_FILES, *OUTPUT_FILES]), st.booleans(), st.data())
def test_damaged_files(tmp_path, name, as_golden, data):
    file = write(tmp_path / name, (GOLDEN_FILES | OUTPUT_FILES)[name])
    content = file.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    patch = data.draw(st.binary(max_size=2) | st.text('"\\,:;{}[]\n\r\t\0-&*', max_size=3))
    patch = patch if isinstance(patch, bytes) else patch.encode()
    file.write_bytes(content[:start] + patch + content[start + data.draw(st.integers(0, 40)) :])
    result_or_our_error(*((file, TEXTS) if as_golden else (GOLDEN, file)))
