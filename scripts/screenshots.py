"""Regenerate the manual's pictures of the HTML report, from failing runs of the example."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

import evalsmith

PROJECT = Path(__file__).resolve().parent.parent
IMAGES = PROJECT / "docs" / "images"
WIDTH = 1160
# A pull request that cuts the articles into smaller chunks and rewords the prompt.
SUITE = """
name: sprigwell-help-assistant
retrieval:
  qrels: datasets/rag/evidence.jsonl
  run: datasets/rag/runs/chunks-50.json
  baseline: datasets/rag/runs/chunks-150.json
  k: [1, 3, 5]
  maxDrop: {evidence_recall@3: 0.02}
agent:
  trace: datasets/agent/trace.json
  expected: datasets/agent/expected.json
prompts:
  golden: datasets/prompts/golden.json
  baseline: datasets/prompts/baseline.json
  candidate: datasets/prompts/candidate-regressed.json
gates: {mrr: 0.5, tool_calls: 1}
"""


def failing_report() -> str:
    with tempfile.TemporaryDirectory() as folder:
        suite = shutil.copytree(PROJECT / "examples", Path(folder, "examples")) / "evalsmith.yaml"
        suite.write_text(SUITE, encoding="utf-8")
        return evalsmith.run_suite(suite, format="html").report


def opened(browser: Browser, report: str, scheme: str) -> Page:
    page = browser.new_page(color_scheme=scheme, viewport={"width": WIDTH, "height": 800})
    page.set_content(report)
    return page


def save(page: Page, last: str, margin: int, name: str) -> None:
    """From the top of the screen to `margin` below the element `last`."""
    box = page.locator(last).first.bounding_box()
    page.set_viewport_size({"width": WIDTH, "height": round(box["y"] + box["height"]) + margin})
    page.screenshot(path=IMAGES / f"report-{name}.png")


def main() -> None:
    report = failing_report()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for scheme in ("light", "dark"):
            save(opened(browser, report, scheme), ".overview", 28, scheme)
        page = opened(browser, report, "light")
        page.locator(".examples a").first.click()
        page.evaluate(
            "scrollBy(0, document.querySelector('#queries').getBoundingClientRect().y - 64)"
        )
        save(page, ".cutoff", 120, "query")


if __name__ == "__main__":
    main()
