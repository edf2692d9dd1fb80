"""The labelling page, in a real browser at a phone's width, by keyboard alone."""

import threading

import httpx2 as httpx
import openpyxl
import pytest
from helpers import REVIEWS, keyword_texts, write_rows
from playwright.sync_api import expect

import bfpf
from bfpf.distill.features.base import BaseFeatures
from bfpf.serving.annotate_app import create_app

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def served(serve, bert, tmp_path):
    rows = [{"text": text, "note": MARKUP} for text in dict.fromkeys(keyword_texts("好差", 80, seed=0))]
    with bfpf.Annotation(write_rows(tmp_path / "a.jsonl", rows), base=bert) as work:
        work.wait()
        yield work, serve(create_app(work, tmp_path / "out.xlsx", tmp_path / "model", "token"))


def test_from_a_raw_sheet_to_a_model(page, served, tmp_path):
    work, address = served

    def answer(count):
        for _ in range(count):
            expect(page.locator("#texts p")).to_have_count(1)
            before = work.status()["answered"]
            page.keyboard.press("1" if "好" in page.inner_text("#texts") else "2")
            expect(page.locator("#progress")).to_contain_text(f"{before + 1} of")

    page.goto(f"{address}/#token")
    expect(page.locator("#groups li").first).to_be_visible()
    page.fill("#new-label", f"好,{MARKUP}")
    page.keyboard.press("Enter")
    expect(page.locator("#known")).to_contain_text(MARKUP)
    page.press("[data-tab=label]", "Enter")
    answer(12)
    page.evaluate("dispatchEvent(new KeyboardEvent('keydown', {key: '1', isComposing: true}))")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#progress")).to_contain_text("11 of")
    expect(page.locator("#suggestion")).to_contain_text("Suggestion")
    page.press("[data-tab=audit]", "Enter")
    answer(5)
    expect(page.locator("#suggestion")).to_have_text("")
    expect(page.locator("#figure")).to_contain_text("from 5 audited rows")
    page.press("[data-tab=finish]", "Enter")
    page.press("#language", "Enter")
    page.press("#write", "Enter")
    expect(page.locator("#written")).to_contain_text("已写入")
    sources = [row[3] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets[0].values]
    assert sources.count("person") == 16 and sources.count("model") == len(sources) - 17
    page.press("#train", "Enter")
    expect(page.locator("#training")).to_contain_text("bfpf serve", timeout=300_000)
    assert bfpf.load(tmp_path / "model-int8").labels == [MARKUP, "好"]


def test_a_text_that_can_no_longer_be_answered_leaves_the_screen_at_once(page, served):
    work, address = served
    work.add_label("好")
    page.goto(f"{address}/#token")
    expect(page.locator("#texts p")).to_have_count(1)
    held = []
    page.route("**/step", lambda route: held.append(route))
    with page.expect_request("**/step"):
        page.press("[data-tab=audit]", "Enter")
    expect(page.locator("#texts")).to_have_text("Working…")
    page.keyboard.press("1")
    [route] = held
    route.continue_()
    expect(page.locator("#texts p")).to_have_count(1)
    assert work.status()["answered"] == 0


def test_only_its_own_page_may_call_it(served):
    (work, address), token = served, {"Authorization": "Bearer token"}
    step = {"action": "add", "labels": ["甲"]}
    for headers in (
        {},
        {"Authorization": "Bearer x"},
        {**token, "Host": "a.test"},
        {**token, "Origin": "http://a.test"},
    ):
        assert httpx.post(f"{address}/step", json=step, headers=headers).status_code == 403
    assert work.labels == [] and 'token"' not in httpx.get(address).text
    assert httpx.post(f"{address}/step", json=step, headers={**token, "Origin": address}).status_code == 200


def test_the_groups_follow_the_bases_features_as_they_come(page, serve, tmp_path, monkeypatch):
    monkeypatch.setattr("bfpf.storage.download._download", None)
    may_read, read = threading.Event(), BaseFeatures.of
    monkeypatch.setattr(BaseFeatures, "of", lambda self, texts: may_read.wait(60) and read(self, texts))
    with bfpf.Annotation([row["text"] for row in REVIEWS], base="bfpf") as work:
        page.goto(f"{serve(create_app(work, tmp_path / 'out.xlsx', tmp_path / 'model', 'token'))}/#token")
        expect(page.locator("#groups li").first).to_be_visible()
        before = page.locator("#groups button").all_text_contents()
        may_read.set()
        work.wait()
        after = [row["text"] for group in work.groups() for row in group["rows"]]
        assert after != before
        expect(page.locator("#groups button")).to_have_text(after)
