"""The labelling page, in a real browser at a phone's width."""

import ast
import csv
import threading
from contextlib import ExitStack

import httpx2 as httpx
import openpyxl
import pytest
from helpers import ROOT, keyword_texts, write_rows
from playwright.sync_api import expect

import bfpf
from bfpf.serving.annotate_app import create_app
from bfpf.teaching.frozen import FrozenTeacher
from bfpf.training.options import Hyperparameters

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
    assert bfpf.load(tmp_path / "model").labels == [MARKUP, "好"]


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


TEXTS = [f"第{number}单的耳机{'很好' if number % 2 else '很差'}" for number in range(60)]


def answered(page, count):
    expect(page.locator("#progress")).to_contain_text(f"{count} of")


def test_two_quick_clicks_give_one_answer(page, opened):
    work = opened(TEXTS, "甲,乙")
    expect(page.locator("#texts p")).to_have_count(1)
    # The second click's time is given, so that the test does not depend on how soon the next text comes.
    click = """(time) => document.querySelector("#choices button").dispatchEvent(
        Object.defineProperty(new MouseEvent("click", { detail: 1 }), "timeStamp", { value: time }))"""
    for time, count in ((1000, 1), (1200, 1), (2000, 2)):
        page.evaluate(click, time)
        page.evaluate("steps")
        assert work.status()["answered"] == count


def test_undo_takes_back_the_last_step_of_any_tab_and_names_it(page, opened):
    work = opened(TEXTS, "甲,乙")
    expect(page.locator("#texts p")).to_have_count(1)
    page.keyboard.press("1")
    answered(page, 1)
    page.click("[data-tab=find]")
    page.fill("#new-label", "丙")
    page.keyboard.press("Enter")
    page.fill("#renamed", "乙")
    expect(page.locator("#renaming")).to_have_text("1 answers will be merged into “乙”.")
    page.keyboard.press("Enter")
    page.click("[data-tab=label]")
    for name, labels in (("renaming “甲” to “乙”", ["甲", "乙", "丙"]), ("adding “丙”", ["甲", "乙"])):
        expect(page.locator("#undo")).to_contain_text(name)
        page.click("#undo")
        expect(page.locator("#notice")).to_contain_text(name)
        assert work.labels == labels and work.status()["answered"] == 1
    page.route("**/status", lambda route: route.abort())
    work.answer(59, "乙")  # as in another window
    page.click("#undo")
    expect(page.locator("#error")).to_contain_text("another window")
    assert work.status()["answered"] == 2


def test_label_all_leaves_peoples_answers_unless_asked(page, opened):
    work = opened(TEXTS, "甲,乙")
    work.answer(0, "乙")
    page.click("[data-tab=table]")
    expect(page.locator("#bulk")).to_have_text("Label the 59 that nobody has answered")
    page.press("#bulk", "Enter")
    answered(page, 60)
    assert work.rows([0])[0]["answer"] == "乙"
    page.get_by_label("Also overwrite the 60 that people answered").check()
    page.press("#bulk", "Enter")
    expect(page.locator("#notice")).to_contain_text("1 texts")
    assert work.rows([0])[0]["answer"] == "甲"


def test_arrow_keys_in_a_drop_down_choose_nothing(page, opened, bert, tmp_path):
    for person in "甲乙":
        with bfpf.Annotation(TEXTS, person=person, answers=tmp_path / person, base=bert) as theirs:
            theirs.answer(1, person)
    work = opened(TEXTS, reviewed=[tmp_path / "甲", tmp_path / "乙"])
    for tab, count in (("table", 0), ("team", 1)):
        page.click(f"[data-tab={tab}]")
        for last in ("Tab", "Enter"):
            page.locator("#table-rows select" if tab == "table" else "#disputes select").first.focus()
            for key in ("ArrowDown", "ArrowDown", last):
                page.keyboard.press(key)
            page.evaluate("steps")
            assert work.status()["answered"] == count + (last == "Enter")
    assert [row["answer"] for row in work.rows([0, 1])] == ["乙", "乙"]


def test_the_key_for_the_rest_saves_what_its_button_says(page, opened):
    work = opened(TEXTS, "甲,其他")
    work.rename("其他", "杂项")
    expect(page.locator("#choices")).to_contain_text("杂项")
    page.keyboard.press("0")
    answered(page, 1)
    assert {label["name"]: label["count"] for label in work.status()["labels"]} == {"甲": 0, "杂项": 0, "其他": 1}


def test_typed_words_are_marked_from_any_column_and_can_be_removed(page, opened):
    work = opened(TEXTS, targets=["情感", "产品:entities"])
    work.add_label("好评", target="情感")
    work.answer_many(range(3), {"产品": []})
    page.click("[data-tab=label]")
    expect(page.locator("#texts p")).to_have_count(1)
    for _ in range(2):
        page.keyboard.press("/")
        page.keyboard.insert_text("耳机")
        page.keyboard.press("Enter")
        expect(page.locator("#texts mark")).to_have_text(["耳机"])
    expect(page.locator(".mention")).to_contain_text("Mark everywhere (changes 3 answers)")
    page.locator(".mention").get_by_text("Remove").click()
    expect(page.locator("#texts mark")).to_have_count(0)
    assert work.labels == ["好评"]


def test_another_models_labels_get_advice_that_applies(page, opened):
    opened(TEXTS, predictions=[{"text": text, "label": "甲"} for text in TEXTS[1:]])
    expect(page.locator("[data-tab=audit]")).to_have_attribute("aria-current", "true")
    expect(page.locator("#advice")).to_contain_text("audit about 60 more rows")
    page.click("[data-tab=finish]")
    expect(page.locator("#gaps")).to_contain_text("left 1 texts unlabelled")
    expect(page.locator("#few")).to_contain_text("nothing needs training")


def test_last_months_answers_are_enough_for_a_model_and_a_later_answer_makes_it_an_earlier_one(page, opened, tmp_path):
    work = opened(TEXTS[:30], since=[{"text": text, "label": text[-1]} for text in TEXTS[30:]])
    work.wait()
    page.click("[data-tab=finish]")
    expect(page.locator("#train")).to_have_attribute("aria-disabled", "false")
    expect(page.locator("#further")).to_be_hidden()
    page.click("#write")
    page.click("#train")
    expect(page.locator("#training")).to_contain_text("is saved")
    for place in ("#written", "#figure", "#training"):
        expect(page.locator(place)).to_contain_text(bfpf.load(tmp_path / "model").id)
    work.answer(0, TEXTS[0][-1])
    page.reload()
    page.click("[data-tab=finish]")
    expect(page.locator("#written")).to_contain_text("no longer has the latest answers")
    expect(page.locator("#training")).to_contain_text("no longer the page's")


def test_a_sheet_that_was_written_before_the_teacher_had_read_says_so(page, opened, monkeypatch):
    may_read, read = threading.Event(), FrozenTeacher.read
    monkeypatch.setattr(FrozenTeacher, "read", lambda self, texts: may_read.is_set() and read(self, texts))
    work = opened(TEXTS[:30], since=[{"text": text, "label": text[-1]} for text in TEXTS[30:]])
    page.click("[data-tab=finish]")
    page.click("#write")
    expect(page.locator("#written")).to_contain_text("Written to")
    may_read.set()
    work.wait()
    expect(page.locator("#written")).to_contain_text("has learned more since")


def test_tuning_shows_its_progress_can_be_stopped_and_gets_a_figure_of_its_own(page, opened, tmp_path, monkeypatch):
    work = opened(TEXTS, targets="产品:entities")
    for number in range(10):
        work.answer(number, [(0, 2)])
    for row in work.audit(20):
        work.answer(row["id"], [(0, 2)])
    page.click("[data-tab=finish]")
    with monkeypatch.context() as patch:
        patch.setattr(Hyperparameters, "steps", lambda *arguments: 10**6)
        page.click("#tune")
        expect(page.locator("#tuning")).to_contain_text("Tuning the teacher", timeout=60_000)
        page.click("#tune")
        expect(page.locator("#tuning")).to_contain_text("It was stopped")
    assert not list(tmp_path.glob("model*"))
    monkeypatch.setattr(Hyperparameters, "steps", lambda *arguments: 3)
    page.click("#tune")
    expect(page.locator("#tuning")).to_contain_text("is saved", timeout=120_000)
    own, pages = work.estimate_of(tmp_path / "model-tuned")["产品"], work.estimate()
    assert own["model"] == bfpf.load(tmp_path / "model-tuned").id != pages["model"]
    expect(page.locator("#tuning")).to_contain_text(f"{own['accuracy']:.0%}")


def test_every_tab_fits_a_phone_and_errors_are_in_chinese(page, opened):
    work = opened(TEXTS, targets=["很长很长的情感列名", "大类,小类:levels", "方面:several", "产品:entities"])
    for number, text in enumerate(TEXTS[:4]):
        answers = [text[-1] * 30, f"{'物流' * 9} > {text[-1] * 9}", ["价格" * 9], ["耳机"]]
        work.answer(number, dict(zip(work.work.answers.of, answers, strict=True)))
    page.click("#language")
    too_wide = """() => [...document.querySelectorAll("main *, aside *")]
        .filter((node) => node.getBoundingClientRect().right > innerWidth).map((node) => node.id || node.tagName)"""
    for tab in ("find", "label", "table", "team", "audit", "finish", "report"):
        page.evaluate("(name) => open(name)", tab)
        assert page.evaluate(too_wide) == [], tab
    page.goto(page.url.replace("#token", "#wrong"))
    expect(page.locator("#error")).to_contain_text("完整地址")


def test_each_error_that_the_page_can_show_is_in_chinese_too():
    """Those of the options are raised before it opens."""
    before_it_opens = {"__init__", "parse_part", "read_answers", "model_answers"}
    files = [*(ROOT / "bfpf/annotation").glob("*.py"), ROOT / "bfpf/serving/annotate_app.py"]
    files += [ROOT / "bfpf/reporting/grouping.py", ROOT / "bfpf/data/dates.py"]
    in_english = [
        f"{file.name}:{call.lineno}"
        for file in files
        for function in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(function, ast.FunctionDef) and function.name not in before_it_opens
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "InputError" and not call.keywords
    ]
    assert in_english == []


def test_a_sheet_that_cannot_be_written_is_explained_in_chinese(page, opened, tmp_path):
    opened(TEXTS, "甲,乙")
    (tmp_path / "out.xlsx").write_text("someone's own")
    page.click("#language")
    page.click("[data-tab=finish]")
    page.click("#write")
    expect(page.locator("#error")).to_contain_text("不是 BFPF 写出的")


def test_an_aspect_has_one_key_and_its_clause_is_lit(page, serve, tmp_path):
    with (ROOT / "examples/data/takeaway.csv").open(encoding="utf-8-sig") as file:
        rows = [{"text": row["评论"], "评价": row["评价"], "星级": row["星级"]} for row in csv.DictReader(file)][:100]
    rows.append({"text": "味道不错，就是等了一个小时", "评价": "", "星级": ""})
    with bfpf.Annotation(
        write_rows(tmp_path / "a.jsonl", rows), targets=["评价:aspects", "星级:rating"], quick=True
    ) as work:
        work.wait()
        page.goto(f"{serve(create_app(work, tmp_path / 'out.xlsx', tmp_path / 'model', 'token'))}/#token")
        expect(page.locator("#texts")).to_be_visible()
        page.evaluate("id => openRow(id)", work.search("味道不错，就是等了一个小时")[0]["id"])
        expect(page.locator("#texts mark")).to_have_text(["味道不错", "就是等了一个小时"])
        button = page.locator("#choices button[value=配送]")
        key = button.locator("kbd").inner_text()
        for shown, lit in (("配送:好", 2), ("配送", 1), ("配送:差", 2)):
            page.keyboard.press(key)
            expect(button).to_have_text(key + shown)
            expect(page.locator("#texts mark")).to_have_count(lit)
        for pressed in ("ArrowDown", "3", "Enter"):
            page.keyboard.press(pressed)
        expect(page.locator("#undo")).to_contain_text("味道不错")
        page.press("[data-tab=find]", "Enter")
        page.select_option("#old-label", "差")
        page.fill("#renamed", "负面")
        page.keyboard.press("Enter")
        expect(page.locator("#known")).to_contain_text("负面")
        header, *cells = openpyxl.load_workbook(work.write(tmp_path / "out.xlsx")).worksheets[0].values
        last = dict(zip(header, cells[-1], strict=True))
        assert (last["final_评价"], last["final_评价:配送"], last["final_星级"]) == ("口味:好、配送:负面", "负面", 3)
