"""A slip in `onlyTools`, `forbiddenTools` or `before` would switch a check off without a sign."""

import re
from collections.abc import Iterable

from evalsmith.base import ResultWarning
from evalsmith.calls.rules import Rules, is_listed
from evalsmith.errors import InputError
from evalsmith.text import fold, is_slip, quote

_DIGITS = re.compile(r"\d+")
_NAMESPACE = re.compile(r"^.*(__|[./:])(?=.)")


def check_tool_names(
    rule_sets: Iterable[Rules], called: set[str], expected: set[str]
) -> list[ResultWarning]:
    """Refuse a name that is surely a slip. One that may be another tool's stops the PASS."""
    only: set[str] = set()
    forbidden: set[str] = set()
    ignored: set[str] = set()
    ordered: set[str] = set()
    for rules in rule_sets:
        only.update(rules.only_tools or ())
        forbidden.update(rules.forbidden_tools or ())
        ordered.update(name for chain in rules.before or () for names in chain for name in names)
        ignored.update(rules.ignore_tools or ())
    seen, known = called | expected, {name for name in ignored if "*" not in name}
    warnings = []
    for key, names, tools in (
        ("onlyTools", only, seen - forbidden),
        ("before", ordered, seen - forbidden),
        ("forbiddenTools", forbidden, {t for t in called - only if not is_listed(t, expected)}),
    ):
        unmentioned = sorted(t for t in tools - known if not is_listed(t, names))
        for name in sorted(names - seen):
            for tool in (tool for tool in unmentioned if _resembles(name, tool)):
                message = (
                    f"{key}: {quote(name)} does not match the tool {quote(tool)}. Did you mean "
                    f"{quote(tool)}? If they are different tools, add {quote(tool)} to "
                    "`ignoreTools`."
                )
                # Here `onlyTools` would drop an expected call, which is too much to risk.
                if tool in expected or not _may_be_another_word(fold(name), fold(tool)):
                    raise InputError(message)
                warnings.append(ResultWarning(code="similar_tool", message=message, blocking=True))
    return warnings


def _resembles(written: str, tool: str) -> bool:
    """Whether `written` is `tool` in another style or namespace, among others, or a letter off."""
    bare = _NAMESPACE.sub("", tool)
    pairs = [(word, tool) for word in (written, *re.split(r"[\s,;]+", written))]
    pairs += [(written, bare), (_NAMESPACE.sub("", written), tool)]
    return any(_is_near(fold(name), fold(other)) for name, other in pairs if name.strip("*"))


def _is_near(name: str, tool: str) -> bool:
    # search_v1 and search_v2 are different tools on purpose.
    deliberate = _DIGITS.findall(name) != _DIGITS.findall(tool)
    return is_listed(tool, [name]) or (len(tool) > 5 and not deliberate and is_slip(name, tool))


def _may_be_another_word(a: str, b: str) -> bool:
    """get_user and get_users, get_cart and get_card, get_plan and get_plant."""
    if len(a) == len(b):
        return sorted(a) != sorted(b)
    return a.replace("s", "") == b.replace("s", "") or a[:-1] == b or a == b[:-1]
