"""Text checks see the answer. Pointers and JSON checks see the object that it came in."""

import pytest
from checks.check_helpers import outcome

CHAIN = {"context": [{"page_content": "Returns take 30 days."}], "answer": "I do not know."}
DAYS = {"type": "contains", "value": "30 days"}
HAS_CONTEXT = {"type": "json_schema", "schema": {"required": ["context"], "type": "object"}}


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        (DAYS, False),
        ({**DAYS, "not": True}, True),
        ({**DAYS, "extract": "json"}, False),
        ({"type": "number", "value": 30, "extract": "number"}, False),
        ({"type": "exact", "value": "I do not know."}, True),
        ({**DAYS, "extract": "/context/0/page_content"}, True),
        ({**DAYS, "extract": "/answer"}, False),
        (HAS_CONTEXT, True),
        ({**HAS_CONTEXT, "extract": "json"}, True),
        ({**HAS_CONTEXT, "extract": "answer"}, False),
        ({"type": "any_of", "checks": [DAYS, HAS_CONTEXT]}, True),
    ],
)
def test_what_a_check_sees_of_a_chains_result(check, passed):
    assert outcome(check, CHAIN).passed == passed


def test_a_pointer_reaches_into_an_mcp_result():
    result = {"content": [{"type": "text", "text": "Done."}], "structuredContent": {"order": "A-1"}}
    assert outcome({"type": "exact", "value": "A-1", "extract": "/order"}, result).passed
    assert outcome({"type": "exact", "value": "Done."}, result).passed
