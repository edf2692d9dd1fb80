"""The monthly report, on the sample sheets and the base in the package."""

import csv
from collections import Counter

import openpyxl
import pytest
from helpers import DATA
from playwright.sync_api import expect

import bfpf
from bfpf.serving.annotate_app import create_app

OLD, NEW = DATA / "october.csv", DATA / "november.csv"
MARKUP = "<img src=x onerror=alert(1)>"


def rows_of(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "model"
    return bfpf.load(bfpf.train_model(OLD, out, targets=["类别", "情感"], quick=True, max_steps=5))


def test_it_finds_what_grew_and_what_is_new_and_opens_offline(model, page, tmp_path):
    files = {"html": tmp_path / "a.html", "out": tmp_path / "a.xlsx"}
    rows = [{**row, "地区": row["地区"].replace("华北", MARKUP).replace("华南", "=1+1")} for row in rows_of(NEW)]
    report = bfpf.report(model, rows, by=["日期", "地区"], since=OLD, **files)
    counts = Counter(result["targets"]["类别"]["label"] for result in model.predict([row["反馈内容"] for row in rows]))
    assert {label: share["rows"] for label, share in report["columns"]["类别"]["shares"].items()} == counts
    assert report["periods"] == {"日期": "week"}
    [group] = report["new_groups"]
    assert 40 <= group["rows"] <= 48 and {"闪退", "登录"} <= set(group["words"])
    assert "物流" in [change["label"] for change in report["changes"]]
    page.goto(files["html"].as_uri())
    assert "原始计数" in (text := page.inner_text("body")) and MARKUP in text and page.locator("svg").count() >= 4
    cells = [cell for sheet in openpyxl.load_workbook(files["out"]) for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}


def test_two_halves_of_one_month_show_nothing(model):
    rows = rows_of(NEW)
    report = bfpf.report(model, rows[::2], by="地区", since=rows[1::2])
    assert report["new_groups"] == report["changes"] == []


def test_an_audit_corrects_a_biased_models_shares(model, bert, tmp_path):
    rows = rows_of(NEW)
    truth = {row["反馈内容"]: "物流" if "快递" in row["反馈内容"] else "其他" for row in rows}
    with bfpf.Annotation(NEW, targets="类别", answers=tmp_path / "answers", base=bert) as work:
        for row in work.audit(200):
            work.answer(row["id"], truth[row["text"]])
    columns = bfpf.report(model, NEW, by="地区", reviewed=tmp_path / "answers")["columns"]
    share, true_share = columns["类别"]["shares"]["物流"], list(truth.values()).count("物流") / len(rows)
    assert share["low"] < true_share < share["high"] < share["low"] + 0.15
    assert columns["情感"]["accuracy"]["reason"] == "no audit" and columns["情感"]["shares"]["好评"]["low"] is None


@pytest.mark.parametrize(
    "cell", ["2026/11/3", "2026年11月3日", "2026.11.03 14:20", "20261103", "2026-11-03T08:00:00", "２０２６－１１－３"]
)
def test_dates_are_read_as_sheets_spell_them(model, cell):
    rows = [{"反馈内容": "快递太慢", "日期": cell}, {"反馈内容": "很好", "日期": "2026-11-04"}]
    assert list(bfpf.report(model, rows, by="日期:day")["columns"]["类别"]["by"]["日期"]) == [
        "2026-11-03",
        "2026-11-04",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "门店"}, "no such column"), ({"by": "地区:week"}, "not a date"), ({"since": NEW}, "same")],
)
def test_what_cannot_be_reported_gets_a_message(model, options, message):
    with pytest.raises(bfpf.InputError, match=message):
        bfpf.report(model, NEW, **options)


def test_one_click_in_the_page_makes_a_new_issue_a_class(page, serve, bert, tmp_path):
    with bfpf.Annotation(NEW, targets="类别", since=OLD, answers=tmp_path / "answers", parent=bert) as work:
        work.wait()
        page.goto(f"{serve(create_app(work, tmp_path / 'out.xlsx', tmp_path / 'model', 'token'))}/#token")
        page.click("[data-tab=report]")
        page.fill("#issues input", "小程序", timeout=120_000)
        page.click("#issues button")
        expect(page.locator("#issues li")).to_have_count(0, timeout=120_000)
        expect(page.frame_locator("#report").locator("body")).to_contain_text("小程序")
        taught = Counter(work.work.for_training()["类别"].values())
    assert taught.pop(("小程序",)) >= 40 and taught.total() == 100
