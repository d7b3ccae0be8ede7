import pytest
from checks.check_helpers import outcome
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("First 3, then 4. The answer is 42.", "42"),
        ("#### 1,234,567.50", "1234567.50"),
        ("**$1,200**, in all", "1200"),
        ("₹12,34,567", "1234567"),
        ("CHF 1'234.5", "1234.5"),
        ("1\u202f234,5 €", "1234.5"),
        ("1.234,56 €", "1234.56"),
        ("1.234.567 Einwohner", "1234567"),
        (r"\boxed{\$70{,}000}", "70000"),
        (r"$9,\!500$", "9500"),
        ("USD500", "500"),
        ("Rs.500", "500"),
        ("is -5", "-5"),
        ("x=\u22125.5°C", "-5.5"),
        ("a loss of -$30", "-30"),
        ("$-30", "-30"),
        ("negative 7", "-7"),
        ("- 5", "5"),
        ("8-5", "5"),
        ("the answer—5", "5"),
        ("about .5", "0.5"),
        ("so...5", "5"),
        ("15%", "15"),
        ("the 3rd", "3"),
        ("1.5e3", "1500"),
        ("007", "7"),
        ("$1.2 million", "1200000"),
        ("$3M", "3000000"),
        ("40k users", "40000"),
        ("300K", "300"),
        ("5km", "5"),
        ("10-20", "20"),
        ("10\u201320 days", "20"),
        ("$10-$20", "20"),
        ("10%-20%", "20"),
        ("1.5-2.5", "2.5"),
        ("1,2,3", "3"),
        ("42, as of 2024-03-15.", "42"),
        ("42 on 3/15/2024 at 10:30", "42"),
        ("42 at 2024-03-15T10:30:00.5Z", "42"),
        ("42 at 9:00-17:00", "42"),
        ("42 (call 555-123-4567)", "42"),
        ("42 in v2 and 1.2.3, by GPT-4 for ORD-17", "42"),
        ("25 m^2 of CO2", "25"),
        ("25 m²", "25"),
        ("答えは\uff14\uff12です", "42"),
        ("答えは-5です", "-5"),
        ("<think>1 or 2</think>It is 3", "3"),
        ('{"total": 12.5}', "12.5"),
        ("5 years [2]", "5"),
        ("It is 5.[1][2, 3] [^4] [6](http://a/7)\n\nSources: [8], [9]", "5"),
        ("Not 5: the answer is [7]", "7"),
        ("Rating: [[7]]", "7"),
        ("a fee ($1,577)", "1577"),
        (r"\boxed{30^\circ}", "30"),
        (r"\boxed{5 \text{ pies}}", "5"),
    ],
)
def test_the_last_number(text, number):
    assert outcome({"type": "exact", "value": number, "extract": "number"}, text).failures == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("none", "no number"),
        ("I do not know [2].", "no number"),
        ("(1,577)", "not one plain number"),
        ("<think>5</think>Unknown", "no number"),
        ("on 2024-03-15", "no number"),
        *(
            (f"5, so {figures}.", "not one plain number")
            for figures in (
                *("3/4", "3 / 4", r"\frac{3}{4}", r"\frac34", r"\sqrt{2}", "2^10", "1e9999"),
                *(r"5 \times 10^{-3}", "10³", "2½", "½", "3:2", "3,14", "0,125", "1 000"),
                *(r"\boxed{2\pi}", "2 π", r"\pi/2", r"\boxed{2x}", "$(1,577)", r"\boxed{(1,577)}"),
            )
        ),
    ],
)
@pytest.mark.parametrize("negated", [False, True])
def test_what_is_not_one_number_fails_even_under_not(text, cause, negated):
    check = {"type": "number", "value": 5, "extract": "number", "not": negated}
    assert cause in outcome(check, text).failures[0]


@given(
    st.integers(-(10**12), 10**12),
    st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:+,.2f} kg", "({:.2f})"]),
    st.sampled_from(["", ".", ", I think", "\n", " on 2024-01-02."]),
)
def test_a_formatted_number_is_read_back(cents, style, ending):
    text = f"From 7 and 8 we get {style.format(cents / 100)}{ending}"
    assert outcome({"type": "number", "value": cents / 100, "extract": "number"}, text).passed
