"""A slip in `onlyTools` or `forbiddenTools` switches a check off without a sign."""

import re
from collections.abc import Iterable

from evalsmith.agent.rules import Rules
from evalsmith.base import ResultWarning
from evalsmith.base.spelling import edits
from evalsmith.errors import InputError
from evalsmith.text import fold, quote

_DIGITS = re.compile(r"\d+")
_NAMESPACE = re.compile(r".*(__|[./:])")


def vet_tool_names(
    rule_sets: Iterable[Rules], called: set[str], expected: set[str]
) -> list[ResultWarning]:
    """Refuse a name that is surely a slip, and warn of one that may be another tool's."""
    only: set[str] = set()
    forbidden: set[str] = set()
    ignored: set[str] = set()
    for rules in rule_sets:
        only.update(rules.only_tools or ())
        forbidden.update(rules.forbidden_tools or ())
        ignored.update(rules.ignore_tools or ())
    seen, listed = called | expected, only | ignored | forbidden
    notices = []
    for key, names, unmentioned in (
        ("onlyTools", only, seen - listed),
        ("forbiddenTools", forbidden, called - expected - listed),
    ):
        for name in sorted(names - seen):
            for tool in sorted(tool for tool in unmentioned if _resembles(name, tool)):
                message = (
                    f"{key}: {quote(name)} is never called or expected. Did you mean "
                    f"{quote(tool)}? If they are different tools, add {quote(tool)} to "
                    "`ignoreTools`."
                )
                # Here `onlyTools` would drop an expected call, which is too much to risk.
                if tool in expected or not _may_be_another_word(fold(name), fold(tool)):
                    raise InputError(message)
                notices.append(ResultWarning(code="similar_tool", message=message))
    return notices


def _resembles(written: str, tool: str) -> bool:
    """Whether `written` is `tool` in another style, less its namespace, or one letter off."""
    a, b = fold(written), fold(tool)
    if a in (b, fold(_NAMESPACE.sub("", tool, count=1))):
        return True
    # get_user and set_user, or search_v1 and search_v2, are different tools on purpose.
    deliberate = a[:1] != b[:1] or _DIGITS.findall(a) != _DIGITS.findall(b)
    return len(b) > 5 and not deliberate and edits(a, b) == 1


def _may_be_another_word(a: str, b: str) -> bool:
    """get_user and get_users, get_cart and get_card, get_plan and get_plant."""
    if len(a) == len(b):
        return sorted(a) != sorted(b)
    return a.replace("s", "") == b.replace("s", "") or a[:-1] == b or a == b[:-1]
