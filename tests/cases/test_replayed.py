"""Cases that were wholly replayed are left out of the tests for chance."""

import pytest
from provider import Provider
from recorder.projects import edit, start_branch
from recorder.shop import Shop, case, model
from scipy.stats import fisher_exact

DAYS = [case("opening_hours", "day", f"day{n}") for n in range(8)]


def moody(request):
    """It forgets its answer half of the time, and always once an order is late."""
    if request.results and ("late" in request.results[-1] or request.random.random() < 0.5):
        return "I forget." if "late" in request.results[-1] or "day" in request.user[-1] else "A-17"
    return model(request)


@pytest.fixture
def shop(tmp_path):
    with Provider(moody) as provider:
        cases = [case("find_order", "order", "A-17"), *DAYS]
        shop = Shop(tmp_path / "shop", provider, cases=cases, trials=4)
        shop.record()
        start_branch(shop.folder)
        yield shop


def test_only_the_cases_that_the_change_reached_are_tested(shop):
    edit(shop.folder / "tools.py", "in 3 days", "late")
    shop.record()
    result = shop.run("--against", "main")["agentCases"]
    assert (result["reached"], result["broken"], result["passed"]) == (1, ["A-17"], False)
    assert [row.get("unchanged") for row in result["perCase"]] == [None] + [True] * 8
    assert result["pValue"] == pytest.approx(fisher_exact([[4, 0], [0, 4]]).pvalue, abs=1e-4)


def test_a_new_sample_is_tested_even_if_its_counts_are_equal(shop):
    shop.record("--afresh")
    assert shop.run("--against", "main")["agentCases"]["reached"] == 9


def test_a_replayed_case_that_fails_a_new_check_is_not_unchanged(shop):
    shop.configure({"checks": [{"type": "contains", "value": "thanks"}]})
    shop.record()
    result = shop.run("--against", "main")["agentCases"]
    assert ("A-17" in result["regressions"], result["passed"]) == (True, False)
