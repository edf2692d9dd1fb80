"""The page, in a real browser at a phone's width, by keyboard alone."""

import shutil

import pytest
from helpers import ENTITIES
from playwright.sync_api import expect, sync_playwright

import bfpf

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        opened, hosts, errors = browser.new_page(viewport={"width": 360, "height": 700}, locale="en"), set(), []
        opened.on("request", lambda request: hosts.add(request.url.split("/")[2].partition(":")[0]))
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert opened.evaluate("document.documentElement.scrollWidth") <= 360
        assert (hosts, errors, opened.locator("main img").count()) == ({"127.0.0.1"}, [], 0)
        browser.close()


def test_entities_are_highlighted_in_the_right_place_after_an_emoji(page, serve, tagger):
    model, text = bfpf.load(tagger), f"😀{ENTITIES[0]['text']}{MARKUP}"
    page.goto(serve(model))
    expect(page.locator("#about")).to_contain_text("Entity types")
    page.keyboard.insert_text(f"{text}\n\n{ENTITIES[1]['text']}")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#results li")).to_have_count(2)
    entities = model.predict(text)["entities"]
    for own in reversed(entities):
        text = text[: own["end"]] + own["label"] + text[own["end"] :]
    assert page.locator("#results li").first.text_content() == text
    assert page.locator("#results li").first.locator("mark").count() == len(entities) > 0


def test_the_key_pairs_several_labels_and_errors(page, serve, base, tmp_path):
    labels = [[MARKUP], ["乙" * 80], [MARKUP, "乙" * 80], []]
    rows = [{"text": "好", "text_pair": "山水北京"[n], "labels": own} for n, own in enumerate(labels)]
    model = bfpf.load(bfpf.train_classifier(rows, tmp_path, base=base, quick=True, max_steps=1))
    page.goto(serve(model, "secret"))
    expect(page.get_by_role("alert")).to_have_text("Enter the right API key.")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.insert_text("secret")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("好")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_text("Each line needs both texts.")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("北")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".score")).to_have_count(2)
    result = model.predict(("好", "北"))
    assert page.locator(".chosen span:first-child").all_text_contents() == result["labels"]
    assert page.locator(".score", has_text=MARKUP).text_content() == f"{MARKUP}{result['scores'][MARKUP]:.1%}"
    page.get_by_role("button", name="中文").click()
    expect(page.locator("#run")).to_contain_text("预测")
