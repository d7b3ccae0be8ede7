import json

import pytest
from report import pages, suites
from support import EXAMPLES

import evalsmith


@pytest.fixture(scope="session")
def everything_file(tmp_path_factory):
    return suites.save(tmp_path_factory.mktemp("everything"), suites.everything())


@pytest.fixture(scope="session")
def everything(everything_file):
    return evalsmith.run_suite(everything_file).suite


@pytest.fixture(scope="session")
def example():
    return evalsmith.run_suite(EXAMPLES / "evalsmith.yaml").suite


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    return evalsmith.run_suite(suites.save(folder, suites.worded(suites.HOSTILE))).suite


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    return evalsmith.run_suite(suites.save(folder, suites.large(10_000))).suite


@pytest.fixture(scope="module")
def browser(pytestconfig):
    if pytestconfig.getoption("quick"):
        pytest.skip("it starts a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield pages.launch(playwright)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report from a file. No page may request anything or write to the console."""
    opened, problems = [], []

    def open_page(html, address="", **options):
        file = tmp_path / f"report-{len(opened)}.html"
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(**options)
        opened.append(page)
        page.set_default_timeout(20_000)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        own = (file.as_uri(), "data:,")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.goto(file.as_uri() + address)
        return page

    yield open_page
    for page in opened:
        page.close()
    assert problems == []


@pytest.fixture(scope="session")
def everything_html(everything):
    return suites.report(everything, "html")


@pytest.fixture
def page(visit, everything_html):
    return visit(everything_html)


@pytest.fixture(scope="session")
def data(everything):
    return json.loads(suites.report(everything, "json"))


@pytest.fixture
def opened(visit):
    """The page of one section, with its row `a` opened by the address."""

    def open_page(**section):
        [key] = section
        name = {"retrieval": "queries", "regression": "prompt-cases"}.get(key, "agent-cases")
        page = visit(pages.html(**section), f"#{name}&{name}.open=a")
        page.wait_for_function("() => document.activeElement.name === 'open a'")
        return page

    return open_page
