"""Sheets as platforms and people export them."""

import csv
import zipfile
from datetime import date

import openpyxl
import pytest
from helpers import REVIEWS, ROOT

import bfpf

CASES = ROOT / "tests/data/exports"


def saved(folder, content):
    (file := folder / "a.csv").write_text(content, encoding="utf-8")
    return file


@pytest.mark.parametrize(("name", "count"), [("second-text.csv", 20), ("follow-up.csv", 25)])
def test_a_row_whose_only_text_is_in_another_column_is_never_dropped(name, count):
    with pytest.raises(bfpf.InputError, match="--text-column 评论,追评 to join"):
        bfpf.inspect(CASES / name)
    rows = csv.DictReader((CASES / name).read_text(encoding="utf-8-sig").splitlines())
    expected = ["\n".join(filter(None, (row["评论"], row["追评"]))) for row in rows]
    assert [row["text"] for row in bfpf.inspect(CASES / name, text_column="评论，追评")] == expected
    assert len(expected) == count > len(bfpf.inspect(CASES / name, text_column="评论"))


def test_a_model_remembers_its_joined_columns(base, run, tmp_path):
    rows = [{"标题": row["text"][:3], "内容": row["text"][3:], "label": row["label"]} for row in REVIEWS]
    model = bfpf.train_classifier(rows, tmp_path / "m", text_column="标题,内容", base=base, quick=True, max_steps=1)
    bfpf.export(model, tmp_path / "export")
    for folder in (model, tmp_path / "export"):
        results = run("predict", folder, saved(tmp_path, "内容,标题\n太慢,物流\n,很好\n坏了,\n"))[1]
        assert [result["text"] for result in results] == ["物流\n太慢", "很好", "坏了"]
    assert run("predict", model, saved(tmp_path, "标题,正文\n物流,太慢\n"))[1][0]["text"] == "物流\n太慢"
    assert "no '正文'" in run("predict", model, saved(tmp_path, "标题,内容\n好,好\n"), "--text-column", "标题,正文")[2]


def test_a_header_may_hold_a_comma(tmp_path):
    assert bfpf.inspect(saved(tmp_path, '"好,坏",好,坏\n甲,乙,丙\n'), text_column="好,坏") == [{"text": "甲"}]


@pytest.mark.parametrize(
    ("name", "targets", "count"),
    [
        ("totals-row.xlsx", ["类别", "情感"], 12),
        ("second-header.csv", None, 10),
        ("two-row-header.xlsx", ["类别", "情感"], 10),
        ("empty-fill.xlsx", ["类别", "情感"], 12),
        ("filtered-rows.xlsx", ["类别", "情感"], 12),
    ],
)
def test_every_row_and_nothing_else_is_read(caplog, name, targets, count):
    rows = bfpf.inspect(CASES / name, targets=targets)
    assert len(rows) == count and all(len(row["text"]) > 5 for row in rows)
    assert {row.get("情感") for row in rows} <= {"好评", "差评", None} and "标签" not in {
        row.get("label") for row in rows
    }
    assert ("6 of its 12 rows are hidden" in caplog.text) == (name == "filtered-rows.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        "内容,类别\n很好,甲\n很差,乙\n合计,2\n\n",
        "地区,内容,类别\n华东,很好,甲\n华东 汇总,1,1\n华南,很差,乙\n总计：,共2条,2\n",
        "内容,类别\n很好,甲\n很差,乙\n本页小计,2\n总计（2条）,2\n制表人：张三,导出时间：2026-12-01\n",
        "编号,内容,人工标注,\n,,类别,备注\n1,很好,甲,\n2,很差,乙,\n",
        "内容,类别\ncontent,label\n很好,甲\n很差,乙\n",
    ],
)
def test_totals_and_second_headers_in_a_csv(tmp_path, content):
    assert bfpf.inspect(saved(tmp_path, content)) == [{"text": "很好", "label": "甲"}, {"text": "很差", "label": "乙"}]


def test_a_text_may_be_the_word_for_a_total(tmp_path):
    assert len(bfpf.inspect(saved(tmp_path, "text,label\n合计,1\n很差,0\n总计,\n"))) == 3
    assert len(bfpf.inspect(saved(tmp_path, "text,label\nfine,1\nI lost $40 in total,0\n"))) == 2


@pytest.mark.parametrize(("name", "cause"), [("yes-no-verdicts.csv", "category_name"), ("intents.md", "not read")])
def test_what_would_be_misread_is_refused(name, cause):
    with pytest.raises(bfpf.InputError, match=cause):
        bfpf.inspect(CASES / name)


@pytest.mark.parametrize("format_id", [27, 31, 36, 50, 58])
def test_chinese_date_formats_are_dates(classifier, tmp_path, format_id):
    book = openpyxl.Workbook()
    for row in (["日期", "内容"], [date(2026, 11, 1), "很好"]):
        book.active.append(row)
    book.active["A2"].number_format = "mm-dd-yy"
    book.save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as chinese:
        for name in plain.namelist():
            chinese.writestr(name, plain.read(name).replace(b'numFmtId="14"', b'numFmtId="%d"' % format_id))
    out = bfpf.predict(classifier, tmp_path / "a.xlsx", tmp_path / "a.csv")
    assert out.read_text(encoding="utf-8-sig").splitlines()[1].startswith("2026-11-01,")


def test_stars_are_numbers_in_a_workbook_and_ids_are_not(bert, tmp_path):
    sheet = saved(tmp_path, "编号,内容,星级\n007,很好,5\n008,很差,1\n9,很好很好,\n")
    for out in (tmp_path / "first.xlsx", tmp_path / "second.xlsx"):  # from a CSV, and then from a workbook
        with bfpf.Annotation(sheet, targets="星级", base=bert) as work:
            _, *rows = openpyxl.load_workbook(sheet := work.write(out)).active.values
        assert [(row[0], row[2], row[-3]) for row in rows[:2]] == [("007", 5, 5), ("008", 1, 1)] and rows[2][0] == "9"


@pytest.mark.parametrize(
    "content",
    [
        ",评论,类别\n0,,其他\n1,很好,甲\n2,很差,乙\n",
        "商品标题,评论,类别\n蓝牙耳机，黑色,,\n台灯,很好,甲\n台灯,很差,乙\n",
    ],
)
def test_an_empty_first_text_is_only_that(tmp_path, content):
    assert [row["label"] for row in bfpf.inspect(saved(tmp_path, content))] == ["甲", "乙"]
