import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalsmith.base import parse
from evalsmith.checks.check import Answer, locate
from evalsmith.checks.kinds import AnyCheck

BANNED = {"type": "contains", "value": "sorry", "not": True}
INTEGERS = {"type": "json_schema", "schema": {"properties": {"a": {"items": {"type": "integer"}}}}}


def spans(check, text):
    checks = parse(list[AnyCheck], [check], "")
    answer = Answer.of_text(text, checks, "")
    found = locate(answer, checks)
    assert {span.message for span in found} <= {checks[0].mark(answer).reason}
    return [(span.start, span.end) for span in found]


# The failing place stands between « and ».
@pytest.mark.parametrize(
    ("check", "marked"),
    [
        (BANNED, "So «SORRY»"),
        (BANNED, "😀 Straße e\u0301 «Sorry»"),
        ({**BANNED, "value": "café"}, "İ «CAFE\u0301» noir"),
        ({"type": "regex", "pattern": r"s\w+y", "not": True}, "😀é «sorry»!"),
        ({"type": "contains_any", "values": ["b", "a"], "not": True}, "x«a»c"),
        ({"type": "exact", "value": "one two three"}, "\n one «six» three "),
        ({"type": "exact", "value": "é b"}, "e\u0301 «c»"),
        ({"type": "exact", "value": "ab"}, "a«»"),
        ({"type": "exact", "value": "a", "not": True}, " «a» "),
        ({"type": "similarity", "value": "a cat sat"}, "A «doberman» sat"),
        ({"type": "starts_with", "value": "Dear"}, " «Hell»o"),
        ({"type": "ends_with", "value": "bye"}, "long " * 6000 + "«end»\n"),
        ({"type": "ends_with", "value": "bye", "not": True}, "ß «BYE»"),
        ({"type": "length", "max": 2}, "😀😀«😀a»"),
        ({"type": "word_count", "max": 2}, "a  b «c d» "),
        ({"type": "number", "value": 1, "extract": "number"}, "<think>1</think> «-$1,200»."),
        ({"type": "number", "value": 1, "extract": "number"}, "So «3/4»."),
        (INTEGERS, '{"b": [0], "a": [1, «{"c": "]"}», 3]}'),
        (INTEGERS, '{"a": [1 «2»]}'),
        (INTEGERS, '{"a": [1«,»'),
        ({**INTEGERS, "extract": "json"}, 'So:\n```json\n {"a": [«true»]}\n```'),
        ({**INTEGERS, "extract": "json"}, '<think>x</think> So {"a": «x»}'),
        ({**INTEGERS, "extract": "/x"}, 'So {"x": {"a" : [ 1.0e1 , «"2"» ]}}'),
        ({"type": "json_equals", "value": {"a": 1}}, '{"a": 1, "b": «2»}'),
        ({"type": "json_equals", "value": {"a": {"b": 1}}}, '{"a": «{}»}'),
        ({**BANNED, "extract": "answer"}, "<think>sorry</think>\n«sorry»"),
        ({**BANNED, "extract": "answer"}, "«<think>»hmm"),
        ({**BANNED, "extract": "/a"}, r'{"b": "sorry", "a": "\n\ud83d\ude00\"«s\u006frry»"}'),
        ({**BANNED, "extract": "/a"}, '{"a": [ 1, «"so sorry"» ]}'),
        ({**BANNED, "extract": "/a/b"}, '{"a": «{"c": 1}»}'),
        ({"type": "contains", "value": "z", "extract": "/a"}, '{"a": "x", "a": "«y»"}'),
        ({"type": "any_of", "checks": [{**BANNED, "not": False}], "not": True}, "so «sorry»"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else value["type"],
)
def test_the_failing_place(check, marked):
    text = marked.replace("«", "").replace("»", "")
    assert spans(check, text) == [(marked.index("«"), marked.index("»") - 1)]


@pytest.mark.parametrize(
    "check",
    [
        BANNED,
        {"type": "contains", "value": "z"},
        {"type": "regex", "pattern": "z"},
        {"type": "length", "min": 99},
        {"type": "json_schema", "schema": {"required": ["z"]}},
    ],
)
def test_a_pass_or_an_absence_has_no_place(check):
    assert spans(check, '{"a": 1}') == []


@pytest.mark.parametrize(
    "check",
    [
        BANNED,
        {"type": "contains_any", "values": ["so", "sorry"], "not": True},
        {"type": "regex", "pattern": "(?<![a-z])s.rry", "flags": "i", "not": True},
        {"type": "any_of", "checks": [{**BANNED, "not": False}], "not": True},
    ],
)
@pytest.mark.parametrize("extract", [None, "/a"])
def test_every_place_of_a_banned_word_is_given(check, extract):
    text = '{"a": "Sorry, ß sorry 😀 SORRY"}'
    found = spans({**check, "extract": extract}, text)
    assert [text[start:end] for start, end in found] == ["Sorry", "sorry", "SORRY"]
    assert len(spans(check, "sorry " * 500)) == 100


def test_no_function_is_called():
    checks = [pytest.fail, {"type": "any_of", "checks": [pytest.fail]}, BANNED]
    checks = parse(list[AnyCheck], checks, "")
    assert [span[:2] for span in locate(Answer.of_text("sorry", checks, ""), checks)] == [(0, 5)]


WORDS = st.text('aß😀e\u0301İ "\\\n1{', max_size=8)
KINDS = ("exact", "contains", "starts_with", "ends_with", "similarity", "json_equals")


@given(WORDS, WORDS, st.booleans(), st.sampled_from([None, "answer", "json", "number", "/k/0"]))
def test_every_place_lies_within_the_text(before, after, escaped, extract):
    document = json.dumps({"k": [f"{before}sorry{after}"]}, ensure_ascii=escaped, indent=1)
    ((start, end),) = spans({**BANNED, "extract": "/k/0"}, document) or [(0, 0)]
    assert document[start:end] == "sorry" or after.startswith("\u0301")
    for text in (document, before + after):
        for kind in KINDS:
            for negated in (False, True):
                check = {"type": kind, "value": "a" + before, "not": negated, "extract": extract}
                assert all(0 <= start <= end <= len(text) for start, end in spans(check, text))
