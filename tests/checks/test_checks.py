import unicodedata

import pytest
from checks.check_helpers import outcome, refusal
from hypothesis import given
from hypothesis import strategies as st

COMPOSED, DECOMPOSED = "café", unicodedata.normalize("NFD", "café")
OBJECT = {"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}}}

# Type, fields, outputs that pass, outputs that fail.
TABLE = [
    ("exact", {"value": " Yes "}, ["Yes", "\ufeffYes\u00a0\n"], ["yes", "Yes.", "Yes\x85"]),
    ("exact", {"value": "Yes", "trim": False}, ["Yes"], ["Yes\n"]),
    ("exact", {"value": COMPOSED}, [DECOMPOSED], ["cafe"]),
    ("exact", {"value": ""}, ["", " "], ["x"]),
    ("contains", {"value": "30 Days"}, ["in 30 DAYS"], ["30days"]),
    ("contains", {"value": "Days", "caseSensitive": True}, ["30 Days"], ["30 days"]),
    ("contains", {"value": DECOMPOSED.upper()}, [COMPOSED, DECOMPOSED], ["cafe"]),
    ("contains", {"value": "cafe"}, ["cafe"], [COMPOSED, DECOMPOSED]),
    ("contains", {"value": "οδος"}, ["ΟΔΟΣΤΡΩΜΑ"], ["οδό"]),
    ("contains_any", {"values": ["cat", "dog"]}, ["a DOG", "cat dog"], ["bird"]),
    ("contains_all", {"values": ["cat", "dog"]}, ["dog, Cat"], ["dog"]),
    ("contains_all", {"values": ["Cat"], "caseSensitive": True}, ["Cat"], ["cat"]),
    ("starts_with", {"value": "dear"}, ["\n Dear Sir"], ["Oh dear"]),
    ("starts_with", {"value": "A", "trim": False, "caseSensitive": True}, ["Ab"], [" A", "a"]),
    ("ends_with", {"value": COMPOSED}, [f"Le {DECOMPOSED}\n"], ["café!"]),
    ("length", {"min": 2, "max": 3}, ["ab", "😀😀😀"], ["😀", "abcd"]),
    ("length", {"max": 1}, ["a"], [" a"]),
    ("word_count", {"min": 2, "max": 3}, ["a\nb", " it's  well-known\u00a0now "], ["a", "a b c d"]),
    ("number", {"value": 120}, ["120", " 120.0\n", "1.2e2", "+120", 120], ["121", "$121", "1_20"]),
    ("number", {"value": 1}, ["1."], ["true", "NaN", "1e999", "1,000", "9" * 5000]),
    ("number", {"value": 0.3}, [repr(0.1 + 0.2)], ["0.30000000000001"]),
    ("number", {"value": 0.3, "tolerance": 0.1}, ["0.2", "0.4"], ["0.19999999", "0.40000001"]),
    ("number", {"value": -110, "relativeTolerance": 0.1}, ["-99", "-121"], ["-98.9", "110"]),
    ("number", {"value": 10, "tolerance": 2, "relativeTolerance": 0.1}, ["12"], ["12.1"]),
    ("number", {"value": 2**53 + 1}, [str(2**53 + 1)], [str(2**53)]),
    ("number", {"value": 1700000000.123456}, ["1700000000.123456"], ["1700000000.123457"]),
    ("similarity", {"value": "abcdefghij"}, ["ABCDEFGHxx"], ["abcdefgxxx"]),
    ("similarity", {"value": "kitten", "min": 0.57}, ["sitting"], ["sittings"]),
    ("json_equals", {"value": {"a": 120, "b": [1]}}, ['{"b":[1], "a":120.0}'], ['{"a":120}', "x"]),
    ("json_equals", {"value": [1, 0]}, ["[1,0]"], ["[true,false]", "[0,1]", "[1,0,0]", '"[1,0]"']),
    ("json_equals", {"value": None}, ["null"], ["0", '""', "{}"]),
    ("json_equals", {"value": {COMPOSED: COMPOSED}}, [{DECOMPOSED: DECOMPOSED}], [{"cafe": 1}]),
    ("json_schema", {"schema": OBJECT}, [' {"a":1.0}\n', {"a": 1}], ['{"a":true}', '{"b":1} ok']),
    ("json_schema", {"schema": True}, ["1", '"\\ud83d"'], ["NaN", "[Infinity]", "{'a':1}"]),
    ("json_schema", {"schema": {"format": "email"}}, ['"no address"'], ["text"]),
    ("regex", {"pattern": r"^\d+$"}, ["12"], ["12\n", "\u0661"]),
    ("regex", {"pattern": "^b.c$", "flags": "dgims"}, ["a\nB\nc"], ["abc"]),
    ("regex", {"pattern": "a|b", "flags": "ym"}, ["ax", "b"], ["xb", "x\nb"]),
    ("regex", {"pattern": r"(?<=a+)(?<x>b)\k<x>"}, ["aabb"], ["bb"]),
    ("regex", {"pattern": r"^[\p{L}--[a-z]]$", "flags": "v"}, ["É"], ["e"]),
    ("regex", {"pattern": "^a\ufffd$"}, ["a\ud83d"], ["a"]),
]


@pytest.mark.parametrize(("kind", "fields", "passing", "failing"), TABLE)
@pytest.mark.parametrize("negated", [False, True])
def test_check(kind, fields, passing, failing, negated):
    check = {"type": kind, **fields, "not": negated}
    for output in passing + failing:
        result = outcome(check, output)
        assert result.passed == ((output in passing) != negated), output
        assert len(result.failures) == (not result.passed)
    assert outcome(check, None).failures == ["the output is missing"]


@pytest.mark.parametrize(
    ("extract", "output", "expected"),
    [
        ("json", 'Sure:\n```json\n{"a": 1}\n```\nMore?', '{"a": 1}'),
        ("json", "Sure:\r\n```JSON\r\n42\r\n```", "42"),
        ("json", '```python\nx = {"longer": 0}\n```\n```\n{"a": 1}\n```', '{"a": 1}'),
        ("json", '```json {"a": "```"} ```', '{"a": "```"}'),
        ("json", 'As in [1] and [0, 1), {name} is {"a": "}"}. [link](x)', '{"a": "}"}'),
        ("json", "As it says [3], the ids are [1, 2].", "[1, 2]"),
        ("json", "Here you go:\n[1]", "[1]"),
        ("json", 'It is [1, {"a": 2}].', '[1, {"a": 2}]'),
        ("json", '<think>Try {"a": 0, "b": 0}</think>{"a": 1}', '{"a": 1}'),
        ("json", '{"a": "</think>"}', '{"a": "</think>"}'),
        ("answer", "<think>no</think>\n\nyes\n", "yes"),
        ("answer", "no\n</think>\nyes", "yes"),
        ("answer", "<Thinking>a</Thinking> <think>b</think> yes </think> c", "yes </think> c"),
        ("answer", " yes ", "yes"),
        ("/a/1/b", '```json\n{"a": [0, {"b": "text"}]}\n```', "text"),
        ("/a", '{"a": {"b": null}}', '{"b":null}'),
        ("/a~1b/~01/", '{"a/b": {"~1": {"": true}}}', "true"),
        (f"/{COMPOSED}", {DECOMPOSED: 1}, "1"),
    ],
)
def test_extract(extract, output, expected):
    check = {"type": "exact", "value": expected, "trim": False, "extract": extract}
    assert outcome(check, output).failures == []


@pytest.mark.parametrize(
    ("extract", "output", "cause"),
    [
        ("json", "No data.", "no JSON was found"),
        ("json", "It lasts five years [1]", "no JSON was found"),
        ("json", "It does.\nSources: [1, 2]", "no JSON was found"),
        ("json", 'See [1]: {"a": {"b": 1}, "c": "cut o', "broken"),
        ("json", "{'a': [1, 2]}", "broken"),
        ("json", '```json\n{"a": 1,}\n```\n{"b": 2}', "broken"),
        ("json", '<think>{"a": 1}', "never ends"),
        ("json", "[" * 200 + "]" * 200, "deeper than the limit"),
        ("json", "[" * 200_000, "deeper than the limit"),
        ("json", "x" + "{ " * 100_000, "no JSON"),
        ("json", "[1e999]", "too large"),
        ("answer", "<think>hmm", "never ends"),
        ("answer", "<think>hmm</think>\n", "no answer"),
        ("/b", '{"a": 1}', 'no "b"'),
        ("/2", "[1, 2]", 'no "2"'),
        ("/-1", "[1, 2]", 'no "-1"'),
        ("/01", "[1, 2]", 'no "01"'),
        ("/a/0", '{"a": "text"}', 'no "0"'),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("negated", [False, True])
@pytest.mark.parametrize("check", [{"type": "regex", "pattern": "z"}, {"type": "length", "max": 1}])
def test_failed_extraction_always_fails(extract, output, cause, negated, check):
    (failure,) = outcome({**check, "extract": extract, "not": negated}, output).failures
    assert cause in failure


def test_pointer_keeps_the_type_for_json_checks():
    check = {"type": "json_equals", "value": 7, "extract": "/a"}
    assert outcome(check, '{"a": 7}').passed
    assert not outcome(check, '{"a": "7"}').passed
    assert outcome({**check, "value": "7"}, '{"a": "7"}').passed


def test_extract_is_suggested_only_where_it_would_pass():
    check = {"type": "json_schema", "schema": OBJECT}
    assert "extract: json" in outcome(check, '```json\n{"a": 1}\n```').failures[0]
    assert "extract: json" not in outcome(check, '```json\n{"b": 1}\n```').failures[0]


@pytest.mark.parametrize(
    ("check", "output", "message"),
    [
        ({"type": "exact", "value": "a"}, "b", 'should be "a", but is "b"'),
        ({"type": "exact", "value": "a" * 99 + "b"}, "a" * 99 + "c", '100 has "c" for "b"'),
        ({"type": "exact", "value": "5 kg"}, "5\u00a0kg", r'has "\xa0kg" for " kg"'),
        ({"type": "contains", "value": ",", "not": True}, "a,", 'should not contain ","'),
        ({"type": "contains_all", "values": ["a", "b"]}, "a", 'but lacks "b"'),
        ({"type": "length", "max": 1}, "ab", "should have at most 1 character, but has 2"),
        ({"type": "number", "value": 5, "tolerance": 0.5}, "6", "be 4.5 to 5.5, but is 6"),
        ({"type": "json_equals", "value": {"a": [1, 2]}}, {"a": [1, 3]}, "at a[1]: 3 for 2"),
        ({"type": "json_equals", "value": {"a": 1}}, {"b": 1}, "at a: nothing for 1"),
        ({"type": "contains_any", "values": [*"abcdefg"], "not": True}, "G", 'but has "g"'),
        ({"type": "ends_with", "value": "a"}, "\n" * 30 + "b" + "\n" * 38 + "z", 'nz"'),
        ({"type": "number", "value": 5}, "So 5.", "is 5, which `extract: number` checks"),
        (
            {"type": "regex", "pattern": "(" + "word|" * 90 + "s.rry)", "flags": "i", "not": True},
            "é" * 999 + " Sorry!",
            's.rry)/i, but has "Sorry"',
        ),
        ({"type": "json_schema", "schema": OBJECT}, {"a": "x" * 9999}, 'is not of type "integer"'),
    ],
)
def test_failure_says_what_is_wrong(check, output, message):
    (failure,) = outcome(check, output).failures
    assert message in failure
    assert len(failure) < 250


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"type": "length", "maxx": 10}, 'Did you mean "max"'),
        ({"type": "contain", "value": "a"}, 'Did you mean "contains"'),
        ({"type": "length"}, "cannot fail"),
        ({"type": "word_count"}, "cannot fail"),
        ({"type": "length", "min": 0}, "cannot fail"),
        ({"type": "word_count", "min": 0, "max": None}, "cannot fail"),
        ({"type": "json_schema", "schema": False, "not": True}, "cannot fail"),
        ({"type": "number", "value": 9, "relativeTolerance": 5}, "Write 0.05 for 5%"),
        ({"type": "contains", "value": "\bsorry\b"}, r"control character \x08"),
        ({"type": "contains_any", "values": ["a", "\frac"]}, r"control character \x0c"),
        ({"type": "length", "min": 3, "max": 2}, "above `max`"),
        ({"type": "contains", "value": ""}, "is empty"),
        ({"type": "ends_with", "value": ""}, "is empty"),
        ({"type": "contains_all", "values": []}, "at least 1"),
        ({"type": "contains_any", "values": ["a", ""]}, "is empty"),
        ({"type": "similarity", "value": "a", "min": 0}, "greater than 0"),
        ({"type": "number", "value": "1"}, "a number"),
        ({"type": "number", "value": 1, "tolerance": -1}, "tolerance"),
        ({"type": "exact", "value": "a", "not": "no"}, "true or false"),
        ({"type": "exact", "value": "a", "extract": "a.b"}, "JSON pointer"),
        ({"type": "exact", "value": "a", "extract": "/a~2"}, "JSON pointer"),
        ({"type": "regex", "pattern": ""}, "is empty"),
        ({"type": "regex", "pattern": "("}, "not a valid JavaScript regex"),
        ({"type": "regex", "pattern": "(?i)a"}, "flags: i"),
        ({"type": "regex", "pattern": r"\-", "flags": "u"}, "not a valid"),
        ({"type": "regex", "pattern": "a)(b", "flags": "y"}, "not a valid"),
        ({"type": "regex", "pattern": "a", "flags": "x"}, "not a regex flag"),
        ({"type": "regex", "pattern": "a", "flags": "ii"}, "twice"),
        ({"type": "regex", "pattern": "a", "flags": "uv"}, "exclude"),
        ({"type": "regex", "pattern": "a|" * 100_000}, "limit of 5,000"),
        ({"type": "json_schema", "schema": "object"}, "should be a JSON Schema"),
        ({"type": "json_schema", "schema": {"type": "strng"}}, "not valid at type"),
        ({"type": "json_schema", "schema": {"pattern": "("}}, "not valid at pattern"),
        ({"type": "json_schema", "schema": {"$ref": "#/nowhere"}}, "does not exist"),
        ({"type": "json_schema", "schema": {"$schema": "urn:mine"}}, "`$schema` is unknown"),
    ],
)
def test_bad_check_is_refused(check, message):
    assert message in refusal(check)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("not-contains", "Use one of"),
        ("similar", "Use one of"),
        ("is-refusal", "Use one of"),
        ("reject", "Use one of"),
        ("lenght", 'Did you mean "length"'),
        ("startsWith", "starts_with"),
    ],
)
def test_an_unknown_type_gets_a_true_hint(name, hint):
    assert hint in refusal({"type": name, "value": "a", "threshold": 0.5})


SORRY = {"type": "contains", "value": "sorry", "not": True}


@pytest.mark.parametrize("blank", ["", " \n"])
def test_an_empty_output_fails_negated_checks_unless_it_is_asked_for(blank):
    assert outcome(SORRY, blank).failures == ['should not contain "sorry", but the output is empty']
    assert not outcome({"type": "regex", "pattern": "a", "not": True}, blank).passed
    assert not outcome({"type": "any_of", "checks": [SORRY]}, blank).passed
    assert not outcome([SORRY, {"type": "length", "max": 9}], blank).passed
    silence = {"type": "exact", "value": ""}
    assert outcome([SORRY, silence], blank).passed
    assert outcome([SORRY, {"type": "word_count", "max": 0}], blank).passed
    assert outcome([SORRY, {"type": "any_of", "checks": [silence]}], blank).passed
    assert outcome({**SORRY, "extract": "/error"}, '{"error": ""}').passed


@pytest.mark.parametrize(
    ("check", "slipping", "innocent"),
    [
        ({"type": "number", "value": 120}, "It is $120.", "It is $121."),
        ({"type": "json_equals", "value": {"a": 1}}, '```\n{"a": 1}\n```', "I cannot say."),
        ({"type": "json_schema", "schema": OBJECT}, 'Sure: {"a": 1}', 'Sure: {"b": 1}'),
    ],
)
def test_prose_does_not_get_a_banned_value_past_a_negated_check(check, slipping, innocent):
    assert not outcome(check, slipping).passed
    assert not outcome({**check, "not": True}, slipping).passed
    assert outcome({**check, "not": True}, innocent).passed


def test_a_negated_open_schema_asks_for_prose():
    assert outcome({"type": "json_schema", "schema": True, "not": True}, "See [1].").passed


def test_a_check_that_is_edited_between_runs_is_read_again():
    check = {"type": "json_schema", "schema": {"const": 1}}
    assert outcome(check, "1").passed
    check["schema"]["const"] = True
    assert not outcome(check, "1").passed


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(above[j + 1] + 1, row[j] + 1, above[j] + (x != y)))
    return row[-1]


@given(st.text("ab😀", min_size=1, max_size=9), st.text("ab😀", max_size=9), st.integers(1, 10))
def test_similarity_agrees_with_the_textbook(value, output, tenths):
    longer = max(len(value), len(output))
    expected = 10 * (longer - edit_distance(value, output)) >= tenths * longer
    check = {"type": "similarity", "value": value, "min": tenths / 10}
    assert outcome(check, output).passed == expected


@given(st.integers(-9999, 9999), st.integers(0, 999), st.sampled_from([-1, 1]), st.integers(0, 1))
def test_tolerance_ends_exactly_at_the_decimal_boundary(cents, margin, sign, beyond):
    check = {"type": "number", "value": cents / 100, "tolerance": margin / 100}
    assert outcome(check, str((cents + sign * (margin + beyond)) / 100)).passed == (not beyond)
