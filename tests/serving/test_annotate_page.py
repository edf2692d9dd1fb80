"""The labelling page, in a real browser at a phone's width."""

import threading
from contextlib import ExitStack

import httpx2 as httpx
import openpyxl
import pytest
from helpers import REVIEWS, keyword_texts, write_rows
from playwright.sync_api import expect

import bfpf
from bfpf.serving.annotate_app import create_app
from bfpf.teacher.features.base import BaseFeatures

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
    expect(page.locator("#audit-figure")).to_contain_text("from 5 audited rows")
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


@pytest.fixture
def opened(page, serve, bert, tmp_path):
    """Opens the page on some texts, and returns their `Annotation`."""
    with ExitStack() as stack:

        def open_page(texts, *labels, **options):
            work = stack.enter_context(bfpf.Annotation(texts, *labels, base=bert, **options))
            work.wait()
            page.goto(f"{serve(create_app(work, tmp_path / 'out.xlsx', tmp_path / 'model', 'token'))}/#token")
            expect(page.locator("#progress")).to_contain_text("answered")
            return work

        yield open_page


def compose(page, spelling, text):
    """Types as a Chinese input method does, whose Enter ends the composition and must do nothing else."""
    session = page.context.new_cdp_session(page)
    session.send("Input.imeSetComposition", {"text": spelling, "selectionStart": 2, "selectionEnd": 2})
    session.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    session.send("Input.insertText", {"text": text})


def test_one_card_answers_every_kind_of_target(page, opened):
    texts = [f"😀第{number}单的耳机和手机很好" for number in range(30)]
    work = opened(texts, targets=["情感", "大类,小类:levels", "方面:several", "产品:entities"])
    for target, name in (("情感", "好评"), ("大类,小类", "质量 > 做工"), ("方面", "价格"), ("方面", "外观")):
        work.add_label(name, target=target)
    page.click("[data-tab=label]")
    expect(page.locator("#choices .target")).to_have_count(4)
    expect(page.locator("#choices")).to_contain_text("外观")
    text = page.inner_text("#texts p")
    for key in ("1", "1", "1", "2", "ArrowDown", "/"):
        page.keyboard.press(key)
    compose(page, "erji", "耳机")
    assert work.status()["answered"] == 0
    page.keyboard.press("Enter")
    expect(page.locator("#texts mark")).to_have_text(["耳机"])
    edges = """() => {
        const range = new Range(), node = document.querySelector("#texts p").lastChild;
        range.setStart(node, 1); range.setEnd(node, 3);
        const { left, right, top, bottom } = range.getBoundingClientRect();
        return [left + 1, right - 1, (top + bottom) / 2];
    }"""
    page.locator("#texts").scroll_into_view_if_needed()
    left, right, middle = page.evaluate(edges)
    page.mouse.move(left, middle)
    page.mouse.down()
    page.mouse.move(right, middle, steps=4)
    page.mouse.up()
    expect(page.locator("#texts mark")).to_have_text(["耳机", "手机"])
    page.locator(".mention").first.get_by_text("everywhere").click()
    expect(page.locator("#notice")).to_contain_text("30 texts")
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_contain_text("1 of")
    answers = {name: part["answer"] for name, part in work.search(text)[0]["targets"].items()}
    spans = [text[span["start"] : span["end"]] for span in answers.pop("产品")]
    assert spans == ["耳机", "手机"] and answers == {
        "情感": "好评",
        "大类,小类": "质量 > 做工",
        "方面": ["价格", "外观"],
    }
    assert "耳机" in [span["text"] for span in work.next()[0]["targets"]["产品"]["suggestion"]]


def test_the_table_filters_corrects_and_labels_in_bulk_and_classes_are_deleted(page, opened):
    texts = list(dict.fromkeys(keyword_texts("好差", 120, seed=0)))
    work, good = opened(texts, "甲,乙"), sum("好" in text for text in texts)
    page.dblclick("#choices button[value=其他]")
    expect(page.locator("#progress")).to_contain_text("1 of")
    page.click("#undo")
    expect(page.locator("#notice")).to_contain_text("was taken back")
    page.click("[data-tab=table]")
    page.focus("#filter-word")
    compose(page, "hao", "好")
    expect(page.locator("#bulk")).to_have_text(f"Label all {good}")
    page.click("#bulk")
    expect(page.locator("#progress")).to_contain_text(f"{good} of {len(texts)} texts are answered, 0 of them")
    expect(page.locator("#table-rows tr").first).to_contain_text("person")
    page.locator("#table-rows select").first.focus()
    page.locator("#table-rows select").first.select_option("乙")
    page.select_option("#filter-label", "乙")
    page.select_option("#filter-source", "person")
    expect(page.locator("#table-rows tr")).to_have_count(1)
    page.click("[data-tab=find]")
    page.fill("#word", "好")
    page.keyboard.press("Enter")
    expect(page.locator("#found .tag")).to_have_count(good)
    page.locator("#known li", has_text="甲").get_by_role("button").click()
    expect(page.locator("#progress")).to_contain_text("1 of")
    page.locator("[data-in=find] [data-undo]").click()
    expect(page.locator("#known")).to_contain_text(f"甲 ({good - 1})")
    page.locator("#known input").first.fill("夸奖")
    with page.expect_response("**/step"):
        page.keyboard.press("Tab")
    assert work.status()["labels"][0]["description"] == "夸奖"


def test_a_disagreement_is_shown_side_by_side_and_settled(page, opened, bert, tmp_path):
    texts = list(dict.fromkeys(keyword_texts("好差", 40, seed=0)))
    for person, last in (("一组", "甲"), ("二组", MARKUP)):
        with bfpf.Annotation(texts, person=person, answers=tmp_path / person, base=bert) as theirs:
            for number, label in enumerate(["甲", "乙", "甲", "乙", last]):
                theirs.answer(number, label)
    work = opened(texts, reviewed=[tmp_path / "一组", tmp_path / "二组"])
    expect(page.locator("#advice")).to_contain_text("settle 1")
    page.click("[data-tab=team]")
    # By hand, from the coincidence matrix: 1 - 9 × 2 / (10² - 5² - 4² - 1²).
    expect(page.locator("#agreement")).to_contain_text(f"{1 - 18 / 58:.2f}")
    expect(page.locator("#disputes button")).to_have_text(["一组甲", f"二组{MARKUP}"])
    page.locator("#disputes button").first.click()
    expect(page.locator("#disputes li")).to_have_count(0)
    assert work.rows([4])[0]["answer"] == "甲"
