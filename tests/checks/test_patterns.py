"""A pattern matches as its author meant, or it is refused with the fix."""

import pytest
from checks.check_helpers import matcher_accepts, outcome, refusal
from hypothesis import given
from hypothesis import strategies as st
from regress import Regex, RegressError
from support import evalsmith as command
from support import write

import evalsmith
from evalsmith.base import parse
from evalsmith.checks.patterns import Pattern
from evalsmith.checks.searching import find_all

MISTAKES = [
    ("\bsorry\b", r"control character \x08"),
    ("(a)\1", r"control character \x01"),
    ("\u2029{L}", "single quotes"),
    ("/sorry/i", "add `flags: i`"),
    ("/a[/]b/gi", "add `flags: gi`"),
    (r"/^\d+$/", "Leave them out"),
    ("[[:digit:]]+", "no POSIX classes"),
    ("[^[:space:]]", "no POSIX classes"),
    ("a{1, 3}", "no space"),
    (r"\\d+", "a backslash and a letter"),
    (r"\\bsorry\\b", "a backslash and a letter"),
    (r"costs $\d+", r"\$ for the sign"),
    ("$(5|10)", r"\$ for the sign"),
    (r"$\s*\d", r"\$ for the sign"),
    ("2^10", r"\^ for the sign"),
    (r"a$\nb", "flags: m"),
    (r"\bcafé\b", "only ASCII"),
    (r"\b(sorry|извините)\b", "only ASCII"),
    (r"\b\p{Script=Greek}+", "only ASCII"),
    (r"\b\d+%\b", "only ASCII"),
    (r"\b\$5", "only ASCII"),
    ("[a-z]*", "every text"),
    ("sorry|", "every text"),
    (r"^\s*(yes|no)?", "every text"),
    ("(a||b)$", "every text"),
]
JAVASCRIPT_ONLY = [
    (r"\Asorry", "letter A"),
    (r"sorry\Z", "letter Z"),
    (r"\pL", "letter p"),
    (r"\p{Han}", "not a valid"),
    (r"\x{e9}", "letter x"),
    (r"C:\users", "letter u"),
    (r"[\uD800-\uDBFF][\uDC00-\uDFFF]", "half a character"),
    ("a{,3}", "lower bound"),
    (".*", "every text"),
    (r"^[\s\S]*$", "every text"),
]


@pytest.mark.parametrize(("pattern", "fix"), MISTAKES + JAVASCRIPT_ONLY)
def test_a_mistake_is_refused_wherever_a_pattern_goes(pattern, fix):
    regex = {"type": "regex", "pattern": pattern}
    assert fix in refusal(regex)
    assert fix in refusal({**regex, "not": True})
    with pytest.raises(evalsmith.InputError) as in_matcher:
        matcher_accepts(regex, "a")
    with pytest.raises(evalsmith.InputError) as in_rule:
        evalsmith.check_tool_calls([], [], failed_calls="ignore", error_pattern=pattern)
    assert fix in str(in_matcher.value)
    assert fix in str(in_rule.value)


@pytest.mark.parametrize(("pattern", "fix"), MISTAKES)
def test_a_mistake_is_refused_inside_a_schema(pattern, fix):
    message = refusal({"type": "json_schema", "schema": {"items": {"pattern": pattern}}})
    assert fix in message or 'is not a "regex"' in message


@pytest.mark.parametrize(
    ("pattern", "flags", "found_in", "not_in"),
    [
        (r"\p{Nd}", "", "year 1199", "p{Nd}"),
        (r"^\P{L}+$", "", "11", "a1"),
        (r"[\p{Script=Hiragana}]", "y", "の", "aの"),
        (r"{\"a\": \"[\p{Lu}\w-.]+\"}]", "", '{"a": "É-."}]', '{"a": "é"}]'),
        (r"\\p{2}", "", r"\pp", "p"),
        (r"\u{1F600}\ud83d\ude00", "", "😀😀", "😀"),
        ("/api/v1/", "", "GET /api/v1/users", "api/v1"),
        (r"\/admin/", "", "/admin/", "admin"),
        (r"https?://\S+/i", "", "http://a/i", "a"),
        (r"^.*$", "", "one line", "two\nlines"),
        (r"^a$\n^b", "m", "a\nb", "ab"),
        (r"(^|\s)\$\d+($|\.)", "", "a $5", "a$5"),
        (r"^(?!.*sorry)", "s", "fine", "so sorry"),
        (r"^\s*$|a", "", "a", "b"),
        (r"\b\(?\d{3}\)?\b", "", "(555)", "5555"),
        (r"\bAPI\bを", "", "APIを", "APIsを"),
        (r"\b[a-zà-ÿ]+\b", "", "été", "12"),
        (r"(?<!\p{L})café(?!\p{L})", "", "un café.", "cafés"),
        (r"\<b\>\-\ \:", "", "<b>- :", "b"),
        ("[\x00-\x08]\t\n", "", "\x08\t\n", "a"),
        (r"[\b]\033\cJ", "", "\b\x1b\n", "b"),
        (r"(a)(?<b>b)\2\k<b>", "", "abbb", "ab"),
        (r"\\boxed\{\d+\}", "", r"\boxed{1}", "1"),
        (r"\{1, 2\}[:,]", "", "{1, 2}:", "1"),
        (r"\[[^]*]", "", "[\n]", "["),
    ],
)
def test_an_ordinary_pattern_works(pattern, flags, found_in, not_in):
    regex = {"type": "regex", "pattern": pattern, "flags": flags}
    for text, is_found in ((found_in, True), (not_in, False)):
        assert outcome(regex, text).passed == is_found
        assert matcher_accepts(regex, text) == is_found
        if not pattern.endswith("\n"):
            assert outcome({**regex, "not": True}, text).passed != is_found


@pytest.mark.parametrize(
    ("pattern", "fix"), [("/sorry/", "Leave them out"), ("/users/id", r"\/"), ("sorry\n", "|-")]
)
def test_a_pattern_with_two_readings_is_refused_only_where_a_miss_would_pass(pattern, fix):
    regex = {"type": "regex", "pattern": pattern}
    assert outcome(regex, f"a{pattern}b").passed
    assert matcher_accepts(regex, pattern)
    assert fix in refusal({**regex, "not": True})
    assert fix in refusal({"type": "any_of", "checks": [regex], "not": True})


def test_double_quotes_in_yaml_are_named_with_their_line(tmp_path):
    golden = '- id: a\n  checks:\n    - {type: regex, pattern: "\\bsorry\\b", not: true}\n'
    write(tmp_path / "golden.yaml", golden)
    write(tmp_path / "outputs.json", {"a": "so sorry"})
    run = command("prompts", "golden.yaml", "outputs.json", cwd=tmp_path)
    assert run.returncode == 2
    assert "golden.yaml:3" in run.stderr
    assert "single quotes" in run.stderr


PIECES = [*"ab^$|*+?.-]{}", "(", "(?:", "(?!", ")", ")", "[a-]", r"[\w-.]", r"\-", r"\b", "{0,2}"]
TEXTS = ["", "a", "b", "ab", "-", ".", "a-]", "{}", "\n", "a\nb", "é"]


@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6), min_size=20))
def test_patterns_agree_with_the_engine(recipes):
    for pattern in map("".join, recipes):
        try:
            found = [Regex(pattern).find(text) is not None for text in TEXTS]
            parse(Pattern, {"pattern": pattern}, "")
        except RegressError:
            continue
        except evalsmith.InputError as error:
            assert "every text" not in str(error) or all(found), pattern
            continue
        # A property, which switches to the stricter syntax, leaves the rest as it was.
        with_property = rf"{pattern}|\p{{Script=Greek}}"
        try:
            parse(Pattern, {"pattern": with_property}, "")
        except evalsmith.InputError:
            assert "(?!" in pattern or r"\b" in pattern, pattern
            continue
        matches = find_all((with_property, "", text, "") for text in TEXTS)
        assert [match is not None for match in matches] == found, pattern
