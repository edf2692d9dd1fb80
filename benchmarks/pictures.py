"""Makes the manual's pictures of the pages again, from a sample sheet. It needs Chromium and a Chinese font.

python benchmarks/pictures.py
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

ROOT = Path(__file__).parent.parent


def take(page: Page, address: str) -> None:
    expect.set_options(timeout=120_000)
    page.goto(address)
    page.set_input_files("#file", ROOT / "examples/data/takeaway.csv")
    expect(page.locator("#start")).to_have_text("开始标注")
    page.screenshot(path=ROOT / "docs/start.png", full_page=True, clip=_above(page, "#code"))
    page.click("#start")
    expect(page.locator("#texts mark").first).to_be_visible()
    page.screenshot(path=ROOT / "docs/annotate.png", clip={"x": 0, "y": 0, "width": 1100, "height": 640})
    page.click("[data-tab=report]")
    expect(page.frame_locator("#report").locator(".complaint").first).to_be_visible()
    report = page.context.new_page()
    report.set_content(page.locator("#report").get_attribute("srcdoc"))
    report.wait_for_timeout(2000)  # for the charts' animation
    report.screenshot(path=ROOT / "docs/report.png", full_page=True, clip=_above(report, ".complaint >> nth=3"))


def _above(page: Page, selector: str) -> dict[str, float]:
    return {"x": 0, "y": 0, "width": 1100, "height": page.locator(selector).bounding_box()["y"]}


def main() -> None:
    command = [sys.executable, "-m", "bfpf", "annotate", "--port", "0"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, encoding="utf-8")
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_context(locale="zh-CN", viewport={"width": 1100, "height": 800}).new_page()
            take(page, re.search(r"http\S+", server.stderr.readline())[0])
        finally:
            server.terminate()
            server.communicate()


if __name__ == "__main__":
    main()
