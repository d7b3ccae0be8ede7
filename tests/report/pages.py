"""Real browsers, and ways to read a page in one."""

import os
import shutil

from report import suites

import evalsmith

IS_FIREFOX = os.environ.get("EVALSMITH_TEST_BROWSER") == "firefox"
PHONE = {"width": 390, "height": 740}
# Playwright starts Chromium without its background traffic. A stock Firefox has to be told.
QUIET_FIREFOX = {
    "app.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}


def launch(playwright):
    if not IS_FIREFOX:
        return playwright.chromium.launch(executable_path=shutil.which("chromium"))
    program = shutil.which("firefox") or shutil.which("firefox-esr")
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=program, firefox_user_prefs=QUIET_FIREFOX
    )


def html(**sections):
    return evalsmith.generate_report(**sections, format="html").content


def texts(scope, selector):
    return scope.locator(selector).all_text_contents()


def ids(scope):
    """Those of the rows that a list shows."""
    return texts(scope, ".opener")


def cells(table):
    """The rows of a list, by each cell's first line."""
    return table.locator(".scroll > table > tbody > [tabindex]").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.firstChild?.textContent))"
    )


def panel(page, title):
    return page.locator(".panel").filter(has=page.get_by_role("heading", name=title))


def chip(scope):
    return texts(scope, ".chip[aria-pressed=true]")[0]


def open_row(scope, row_id):
    scope.get_by_role("button", name=row_id, exact=True).click()
    return scope.locator("[data-row]:has([aria-expanded=true]) + .opened").last


def open_everything(page):
    page.evaluate("""async () => {
        const all = (selector) => [...document.querySelectorAll(selector)];
        for (const each of all("[name='show all']")) each.click();
        for (const each of all(".opener[aria-expanded=false]")) each.click();
        while (all("details:not([open]), details > summary:only-child").length) {
            for (const each of all("details")) each.open = true;
            await new Promise((resolve) => setTimeout(resolve));
        }
        for (const each of all(".fold")) each.click();
    }""")


def go_back(page):
    """Playwright's own `go_back` does not return from Firefox's cache of pages."""
    before = page.url
    page.evaluate("setTimeout(() => history.back())")
    for _ in range(200):
        page.wait_for_timeout(25)
        try:
            if page.evaluate("document.querySelector('h1') && location.href") not in (before, None):
                return
        except Exception as error:
            if "navigat" not in str(error) and "context" not in str(error):
                raise
    raise AssertionError("Back led nowhere")


def is_in_view(locator):
    return locator.evaluate("""(node) => {
        const { left, top, width, height } = node.getClientRects()[0];
        return node.contains(document.elementFromPoint(left + width / 2, top + height / 2));
    }""")


def overflowing(page):
    """The text of whatever is wider than the room that it has."""
    return page.locator("html, .panel, .scroll, .body, .sheet").evaluate_all("""(all) => all
        .filter((node) => node.scrollWidth > node.clientWidth + 1)
        .map((node) => node.innerText.slice(0, 80))""")


def prompts(checks, baseline, candidate, **case):
    """The result for one prompt case, whose id is `a`."""
    golden = [{"id": "a", "checks": checks, **case}]
    return evalsmith.detect_prompt_regression(
        golden, baseline and {"a": baseline}, {"a": candidate}
    )


def agent(expected, baseline, trials, rules=None, **case):
    """The result for one agent case, whose id is `a`. A trial is a trace or a whole row."""

    def rows(side):
        return side and [{"id": "a", **(t if isinstance(t, dict) else {"trace": t})} for t in side]

    cases = [{"id": "a", "expected": suites.expectations(expected), **case}]
    return evalsmith.check_agent_cases(cases, rows(trials), baseline=rows(baseline), **rules or {})


def call(tool, result=None, **args):
    return {"tool": tool, "args": args} | ({"result": result} if result else {})
