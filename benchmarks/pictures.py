"""Makes the manual's pictures of the pages again, from a sample sheet. It needs Chromium and a Chinese font.

python benchmarks/pictures.py
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

import bfpf

ROOT = Path(__file__).parent.parent
SHEET = ROOT / "examples/data/takeaway.csv"


def take(page: Page, address: str) -> None:
    expect.set_options(timeout=120_000)
    page.goto(address)
    page.set_input_files("#file", SHEET)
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


def take_server(page: Page, address: str) -> None:
    page.goto(address)
    page.locator("textarea").first.fill("味道不错，就是等了一个小时\n分量太少了，汤还洒了一袋子")
    page.locator("#run").click()
    expect(page.locator("#results > *")).to_have_count(2)
    page.screenshot(path=ROOT / "docs/serve.png", full_page=True)


def _above(page: Page, selector: str) -> dict[str, float]:
    return {"x": 0, "y": 0, "width": 1100, "height": page.locator(selector).bounding_box()["y"]}


@contextmanager
def served(folder: str, *arguments: object) -> Iterator[str]:
    """The address of a command's page."""
    command = [sys.executable, "-m", "bfpf", *map(str, arguments), "--port", "0"]
    server = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, encoding="utf-8")
    try:
        yield next(found[0] for line in server.stderr if (found := re.search(r"http\S+", line)))
    finally:
        server.terminate()
        server.communicate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(locale="zh-CN", viewport={"width": 1100, "height": 800}).new_page()
        with served(folder, "annotate") as address:
            take(page, address)
        model = bfpf.train_model(SHEET, Path(folder, "model"), targets=["评价:aspects", "星级:rating"])
        page.set_viewport_size({"width": 900, "height": 400})
        with served(folder, "serve", model) as address:
            take_server(page, address)


if __name__ == "__main__":
    main()
