"""The last number in a text, as people and models write numbers."""

import re
from decimal import MAX_PREC, Context, Decimal

from evalsmith.checks.values import Range

# Typographic minus signs, points, slashes and apostrophes. One for one, so that positions stay.
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\uff0d\uff0e\u2044\u2019", "---./'")
# The thousands separators, with LaTeX's first.
_SEPARATOR = r"(?:\{,\}|,\\!|\\,|[,'\u00a0\u2009\u202f])"
_FRACTION_SIGN = "[¼-¾⅐-⅞]"
_JOINERS = (
    _SEPARATOR,
    r"[.:]| ?/ ?|\^[{(]?-?|[eE][-+]?",
    # The hyphens of a date or a telephone number. A single hyphen makes a range of two numbers.
    r"-(?=\d++-\d)|(?<=-\d)-|(?<=-\d\d)[-T]|(?<=-\d{3})-",
    # 1 000 may be one number or two.
    r"(?<!\d{4}) (?=\d{3}(?!\d))",
)
# Digits with whatever joins them into one thing: a number, a date, a fraction or a list.
_FIGURES = re.compile(rf"(?:(?<![\w.])\.)?\d++(?:(?:{'|'.join(_JOINERS)})\d++)*+|{_FRACTION_SIGN}")

_WHOLE = rf"[1-9]\d{{0,2}}(?:{_SEPARATOR}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|\d*+"
_WITH_POINT = re.compile(rf"(?:{_WHOLE})(?:\.\d++)?(?:[eE][-+]?\d{{1,3}})?")
_CONTINENTAL = re.compile(r"[1-9]\d{0,2}(?:[.\u00a0\u2009\u202f]\d{3})++(?:,\d++)?")
_LIST = re.compile(r"(?:[\d.]++,){2,}+(?P<last>[1-9]\d*+(?:\.\d++)?|0(?:\.\d++)?)")
_DATE_TIME_OR_VERSION = re.compile(
    r"\d++(?:-\d++){2}.*|\d++/\d++/\d++|\d\d?:\d\d(?![\d.]).*|\d++(?:\.\d++){2,}+"
)

# What makes digits part of a name or a unit, as in E12, GPT-4 and m^2.
_NAME_BEFORE = re.compile(r"[A-Za-z](?:-|_\{?|\}?\^\{?-?)?\Z")
_NO_NAME_BEFORE = re.compile(r"(?:\b(?:USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|Rs)|\dx|\\[a-z]++-?)\Z")
_SIGN_BEFORE = re.compile(
    r"(?P<minus>(?<![A-Za-z\d%)$€£°-])-|(?<=\\approx)-|\b[Nn]egative )?"
    r"(?:(?P<currency>(?:[A-Z]{1,2}|\\)?[$€£¥₹₩₽]) ?(?P<late_minus>-)?)?\Z"
)
_FORMULA_BEFORE = re.compile(
    r"(?:\\[dt]?frac(?:\{.{1,30}\}\{)?|\\sqrt\{?|√|(?:π|\\pi) ?[/+-]? ?|\^[{(]?-?)\Z"
)
_FORMULA_AFTER = re.compile(
    r"[²³¹⁰⁴-⁹⁻]|[a-z]\}"
    r"|(?: |\\,|\\cdot|\\times)*+(?:[π√]|\\(?:pi|sqrt|[dt]?frac|ln|log|sin|cos|tan)(?![a-z]))"
)
# Accountants write a loss as $(1,577), and mathematicians a point as (1,577).
_BRACKET_BEFORE = re.compile(r"(?:[$€£¥₹₩₽{] ?|\A)\([$€£¥₹₩₽]?\Z")
_SCALE_AFTER = re.compile(
    r" (?:[Tt]housand|[Mm]illion|[Bb]illion|[Tt]rillion)\b|(?:k|bn|(?P<money>[KMBm]))\b"
)
_ZEROS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_ZEROS |= {"k": 3, "m": 6, "b": 9, "bn": 9}

_EXACT = Context(prec=MAX_PREC, Emax=MAX_PREC)
_NEARBY = 48


def last_number(text: str) -> tuple[str | None, Range] | None:
    """The number in plain form and its place, or None if there is none.

    The form is None where the last figures are a fraction, part of a formula, or have two readings.
    """
    text = text if text.isascii() else text.translate(_PLAIN_SIGNS)
    for figures in reversed(list(_FIGURES.finditer(text))):
        start, end = figures.span()
        before = text[max(start - _NEARBY, 0) : start]
        if _NAME_BEFORE.search(before) and not _NO_NAME_BEFORE.search(before):
            continue
        value = _value(figures[0])
        if value is None and _DATE_TIME_OR_VERSION.fullmatch(figures[0]):
            continue
        if value is None and (listed := _LIST.fullmatch(figures[0])):
            value, start, before = Decimal(listed["last"]), end - len(listed["last"]), ""
        is_formula = _FORMULA_BEFORE.search(before) or _FORMULA_AFTER.match(text, end)
        if (
            value is None
            or is_formula
            or (text[end : end + 1] == ")" and _BRACKET_BEFORE.search(before))
        ):
            return None, (start, end)
        sign = _SIGN_BEFORE.search(before)
        assert sign, "every part of the pattern is optional"
        scale = _SCALE_AFTER.match(text, end)
        # 5K is a temperature and 5m a length, unless they are money.
        if scale and (sign["currency"] or not scale["money"]):
            value, end = _EXACT.scaleb(value, _ZEROS[scale[0].strip().lower()]), scale.end()
        minus = "-" if sign["minus"] or sign["late_minus"] else ""
        return f"{minus}{value:f}", (start - len(sign[0]), end)
    return None


def _value(figures: str) -> Decimal | None:
    if _WITH_POINT.fullmatch(figures):
        return Decimal(re.sub(_SEPARATOR, "", figures))
    if _CONTINENTAL.fullmatch(figures):
        return Decimal(re.sub(r"[^\d,]", "", figures).replace(",", "."))
    return None
