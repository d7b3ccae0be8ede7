"""Cases in a sheet, and checks that take their values from each case."""

import csv
import datetime
import io
import json
import random

import openpyxl
import pytest
from support import evalsmith as command
from support import write

import evalsmith

EXACT = {"type": "exact", "value": "{{expected}}"}
ROWS = [
    ["id", "input", "expected", "tags"],
    ["007", 'Say "yes", please', "yes", "short, polite"],
    ["1.10", "Two\nlines", "2026-01-31", ""],
]
OUTPUTS = {"007": "yes", "1.10": "2026-01-31"}


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(rows, change=lambda book: None):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(data)
    return data.getvalue()


def run(folder, cases, outputs=OUTPUTS, checks=(EXACT,), name="cases.csv", **reference):
    write(folder / name, table(cases) if name == "cases.csv" and type(cases) is list else cases)
    write(folder / "outputs.json", outputs)
    golden = {"path": name, **reference}
    section = {"golden": golden, "candidate": "outputs.json", "checks": list(checks)}
    return evalsmith.run_suite(
        write(folder / "evalsmith.yaml", {"prompts": section})
    ).suite.regression


def inputs(result):
    return {
        i: case.input for i, case in result.details([row.id for row in result.per_case]).items()
    }


def with_notes(book):
    book.create_sheet("Read me", 0).append(["Fill in the next sheet."])


SAVED = {
    "plain.csv": table(ROWS),
    "tabs.tsv": table(ROWS, delimiter="\t"),
    "excel.csv": "\ufeffsep=;\r\n" + table([*ROWS, [""] * 4], delimiter=";"),
    "titled.csv": table(
        [["Cases, May", "", "", ""], [], ["ID", " Input", "Expected", "Tags"], *ROWS[1:]]
    ),
    "pandas.csv": table([[at or "", *row] for at, row in enumerate(ROWS)]),
    "pasted.csv": table([*ROWS[:2], ROWS[0], ROWS[2]]),
    "text.xlsx": workbook(ROWS),
    "dates.xlsx": workbook([*ROWS[:2], [*ROWS[2][:2], datetime.date(2026, 1, 31)]], with_notes),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_sheet_is_read_as_people_save_it(name, tmp_path):
    result = run(tmp_path, SAVED[name], name=name)
    assert result.passed
    assert inputs(result) == {row[0]: row[1] for row in ROWS[1:]}
    assert [row.tags for row in result.per_case] == [["short", "polite"], None]
    assert run(tmp_path, SAVED[name], OUTPUTS | {"007": "no"}, name=name).failed_cases == 1


def test_a_workbooks_numbers_and_merged_cells(tmp_path):
    rows = [["id", "input", "expected"], [1, "a", 0.1 + 0.2], [2, "b"], [3, "c", 12345678901.0]]
    saved = workbook(rows, lambda book: book.active.merge_cells("C2:C3"))
    assert run(tmp_path, saved, {1: "0.3", 2: "0.3", 3: "12345678901"}, name="a.xlsx").passed


def test_columns_that_no_check_uses_are_the_input(tmp_path):
    rows = [
        ["id", "order", "expected", "question", "knownFailure"],
        ["a", "007", "x", "Why?", "Bug"],
    ]
    result = run(tmp_path, rows, {"a": "x"})
    assert inputs(result) == {"a": {"order": "007", "question": "Why?"}}
    assert result.per_case[0].known_failure == "Bug"


def test_the_input_gives_an_id_that_outlasts_other_edits(tmp_path):
    long = "Why " * 30
    rows = [["input", "expected"], ["Hi", "x"], [long + "now?", "x"], [long + "then?", "x"]]
    ids = [row.id for row in run(tmp_path, rows, {"Hi": "x"}).per_case]
    edited = [["expected", "input"], *(["y", row[0]] for row in rows[:0:-1])]
    assert [row.id for row in run(tmp_path, edited, {"Hi": "x"}).per_case] == ids[::-1]
    assert (ids[0], len(set(ids))) == ("Hi", 3)


def test_columns_may_have_other_names(tmp_path):
    rows = [["No.", "Question", "expected"], ["a", "Why?", "x"]]
    result = run(tmp_path, rows, {"a": "x"}, columns={"id": "No.", "input": "Question"})
    assert inputs(result) == {"a": "Why?"}


@pytest.mark.parametrize(
    ("check", "cell", "value", "right", "wrong"),
    [
        ({"type": "exact", "value": "{{ v }}"}, "42", 42, "42", "42.0"),
        ({"type": "exact", "value": "{{v}}"}, "{{id}}", "{{id}}", "{{id}}", "a"),
        ({"type": "contains", "value": "Total: {{v}}."}, "5", 5, "Total: 5.", "Total: 50."),
        ({"type": "regex", "pattern": "^{{v}}$"}, "a.(c-d", "a.(c-d", "a.(c-d", "ab(c-d"),
        ({"type": "number", "value": "{{v}}", "tolerance": 0.1}, "1.5", 1.5, "1.55", "1.7"),
        ({"type": "word_count", "max": "{{v}}"}, "2", 2, "a b", "a b c"),
        ({"type": "contains_all", "values": "{{v}}"}, '["a", "b"]', ["a", "b"], "b a", "a"),
        ({"type": "contains_any", "values": ["{{v}}", "zz"]}, "7", 7, "7", "8"),
        ({"type": "json_equals", "value": "{{v}}"}, '{"n": 1}', {"n": 1}, '{"n":1}', '{"n":2}'),
        ({"type": "subset", "value": {"n": "{{v}}"}}, "007", "007", '{"n":"007"}', '{"n":7}'),
        ({"type": "any_of", "checks": [{"type": "number", "value": "{{v}}"}]}, "3", 3, "3", "4"),
    ],
)
def test_a_check_takes_a_value_from_each_case(check, cell, value, right, wrong, tmp_path):
    files = {
        "cases.csv": [["id", "v"], ["a", cell], ["b", cell]],
        "cases.jsonl": "\n".join(json.dumps({"id": i, "v": value}) for i in "ab"),
        "cases.yaml": [{"id": "a", "metadata": {"v": value}}, {"id": "b", "input": {"v": value}}],
    }
    for name, cases in files.items():
        result = run(tmp_path, cases, {"a": right, "b": wrong}, [check], name)
        assert [row.status for row in result.per_case] == ["passed", "failed"], name


def test_an_optional_check_skips_an_empty_cell(tmp_path):
    rows = [["id", "expected", "never"], ["a", "x", ""], ["b", "x", "x"]]
    never = {"type": "contains", "value": "{{never}}", "not": True, "optional": True}
    result = run(tmp_path, rows, {"a": "x", "b": "x"}, [EXACT, never])
    assert [row.status for row in result.per_case] == ["passed", "failed"]
    with pytest.raises(evalsmith.InputError, match='no case has a value for "never"'):
        run(tmp_path, [{"id": "a", "expected": "x"}], {"a": "x"}, [EXACT, never], "cases.json")


def test_an_agents_cases_may_be_a_sheet(tmp_path):
    rows = [["id", "input", "expected", "forbiddenTools"], ["a", "Hi", '[{"tool": "find"}]', "rm"]]
    cases = write(tmp_path / "cases.csv", table(rows))
    for tools, passed in ((["find"], True), ([], False), (["find", "rm"], False)):
        traces = [{"id": "a", "trace": [{"tool": tool} for tool in tools]}]
        assert evalsmith.check_agent_cases(cases, traces, extra_calls="allow").passed is passed


def test_evidence_may_be_a_sheet(tmp_path):
    quote = "Refunds are paid within 30 days of the return."
    rows = [["id", "question", "evidence"], ["007", "When?", quote], ["8", "Who?", "Ask Sam Lee."]]
    for name, saved in (("a.csv", table(rows)), ("a.xlsx", workbook(rows))):
        hits = {"007": [{"text": quote}], "8": [{"text": quote}]}
        result = evalsmith.evaluate_retrieval(
            write(tmp_path / name, saved), hits, metrics=["evidence_recall@1"]
        )
        assert result.metrics["evidence_recall@1"] == 0.5


def padded(book):
    book.active["A2"].number_format = "000"


def far(book):
    book.active["XFD1048576"] = "x"


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("a.csv", "id,input,expected\na,Hi,\n", r'a.csv:2: "expected" is empty.*optional'),
        ("a.xlsx", workbook([*ROWS, ["c", "Hi"]]), r'a.xlsx:4: "expected" is empty'),
        ("a.csv", "id,input,answer\na,Hi,x\n", 'names the column "expected".*"answer"'),
        ("a.csv", "id,expected,Expected\na,x,y\n", '"expected"'),
        ("a.csv", "id,input,expected\na,Hi, you,x\n", "4 fields where the header has 3"),
        ("a.csv", "input,expected\nHi,x\nHi,y\n", '"Hi" is given twice'),
        ("a.csv", "id,input,expected\n,Hi,x\n", "empty id"),
        ("a.csv", "id,input,expected\n", "no case"),
        ("a.xlsx", workbook(ROWS, padded), "leading zeros"),
        ("a.xlsx", workbook(ROWS, far), "over the limit"),
        ("a.xlsx", workbook(ROWS, lambda b: b.copy_worksheet(b.active)), "each hold a table"),
        ("a.xlsx", workbook(ROWS)[:900], "not a whole Excel workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_refused(name, saved, message, tmp_path):
    with pytest.raises(evalsmith.InputError, match=message):
        run(tmp_path, saved, name=name)


def test_an_ambiguous_number_is_refused(tmp_path):
    check = {"type": "number", "value": "{{n}}"}
    with pytest.raises(evalsmith.InputError, match=r'plain number such as 1234\.5, not "1,234"'):
        run(tmp_path, [["id", "n"], ["a", "1,234"]], checks=[check])


@pytest.mark.parametrize("name", ["plain.csv", "text.xlsx"])
def test_a_damaged_sheet_gives_a_result_or_our_own_error(name, tmp_path):
    rng, outcomes = random.Random(1), set()
    saved = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    for _ in range(150):
        damaged = bytearray(saved)
        damaged[rng.randrange(len(saved))] = rng.choice(b'\x00\x01\xff",;\n\t{a')
        try:
            outcomes.add(run(tmp_path, bytes(damaged), name=name).passed)
        except evalsmith.InputError:
            outcomes.add("refused")
    assert outcomes >= {True, "refused"}


def test_a_target_is_never_given_the_expected_answer(tmp_path):
    sheet = write(tmp_path / "cases.csv", "question,team\nWhy?,billing\n")
    write(
        tmp_path / "bot.py",
        "def ask(given):\n    return 'billing' if given == {'question': 'Why?'} else '?'\n",
    )
    section = {"golden": "cases.csv", "candidate": "recorded", "record": {"python": "bot:ask"}}
    section["checks"] = [{"type": "label", "value": "{{team}}"}]
    write(tmp_path / "evalsmith.yaml", {"prompts": section})
    assert [command(name, cwd=tmp_path).returncode for name in ("record", "run")] == [0, 0]
    with pytest.raises(evalsmith.InputError, match="no `input` column"):
        evalsmith.record(str, sheet, kind="prompts")


def test_a_cell_that_may_be_one_item_or_several_is_refused(tmp_path):
    check = {"type": "contains_any", "values": "{{banned}}", "not": True}
    with pytest.raises(evalsmith.InputError, match="one item or several"):
        run(tmp_path, [["id", "banned"], ["a", "sorry, unable"]], {"a": "sorry"}, [check])


@pytest.mark.parametrize("column", ["Banned (en)", "2024 ban", "What's banned?", "禁止"])
def test_any_header_can_be_named(column, tmp_path):
    check = {"type": "contains", "value": "{{" + column + "}}", "not": True}
    rows = [["id", "input", column], ["a", "Hi", "sorry"]]
    assert not run(tmp_path, rows, {"a": "So sorry"}, [check]).passed
    assert run(tmp_path, rows, {"a": "Hello"}, [check]).passed
