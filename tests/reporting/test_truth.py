"""The report says only what is so. A model of keywords stands in where a test must know its mistakes."""

import csv
import random
import re
import time
from copy import copy
from datetime import date, datetime

import numpy as np
import openpyxl
import pytest
from helpers import ROOT

import bfpf
from bfpf.data.dates import read_days
from bfpf.data.examples import Example
from bfpf.inference.outputs import Outputs
from bfpf.reporting.markup import without_markup
from bfpf.serving.page_report import PageReport
from bfpf.storage.trained import example_hash

CASES = ROOT / "tests/data/exports"
CHARACTERS = "今天的是在了很一东西收到感觉还有这个那么我们买家店里时间已经"


def rows_of(name):
    return list(csv.DictReader((CASES / name).read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = [{"text": row["反馈内容"], "类别": row["类别"]} for row in rows_of("label-drift-old.csv")]
    return bfpf.load(bfpf.train_classifier(rows, tmp_path_factory.mktemp("model"), quick=True, max_steps=1))


def drawn(seed, share=0.5, count=400):
    """A text is of 质量 if it has 坏 or 裂, and otherwise of 物流."""
    generator, rows = random.Random(seed), []
    for _ in range(count):
        word = generator.choice("坏裂" if generator.random() < share else "慢迟")
        text = "".join(generator.choices(CHARACTERS, k=8)) + word
        rows.append({"text": text, "类别": "质量" if word in "坏裂" else "物流"})
    return rows


def bare(rows):
    return [{**row, "类别": ""} for row in rows]


def biased(model, examples=()):
    """It misses 裂, but for its examples, and takes any text with a hashtag for 价格."""
    known, model = {row["text"]: row["类别"] for row in examples}, copy(model)
    model.trained_on = {example_hash(Example(text)) for text in known}

    def outputs(rows):
        given = [
            known.get(row.text) or ("价格" if "#" in row.text else "质量" if "坏" in row.text else "物流")
            for row in rows
        ]
        # It is surest of its right answers.
        sure = [
            [(1 if "裂" in row.text else 5) * (label == own) for label in model.labels]
            for row, own in zip(rows, given, strict=True)
        ]
        return Outputs(rows, {"": np.array(sure, np.float32)})

    model.outputs = outputs
    return model


@pytest.fixture
def changes(monkeypatch):
    monkeypatch.setattr("bfpf.reporting.subject.new_groups", lambda old, new: [])

    def changed(model, old, new, **options):
        listed = bfpf.report(model, new, since=old, **options)["changes"]
        return {(change["label"], change["group"], change["new"] > change["old"]) for change in listed}

    return changed


GREW = {("质量", None, True), ("物流", None, False)}


@pytest.mark.parametrize("is_trained_on", [False, True])
def test_peoples_labels_are_not_compared_with_the_models(model, changes, is_trained_on):
    old = drawn(0)
    model = biased(model, old * is_trained_on)
    assert changes(model, old, bare(drawn(1))) == set()
    assert changes(model, old, bare(drawn(1, share=0.1))) == {("质量", None, False), ("物流", None, True)}


def test_peoples_labels_are_compared_when_both_sheets_have_them(model, monkeypatch):
    monkeypatch.setattr("bfpf.reporting.subject.new_groups", lambda old, new: [])
    old, new = drawn(0), drawn(1, share=0.8)
    change = next(own for own in bfpf.report(biased(model), new, since=old)["changes"] if own["label"] == "质量")
    shares = [np.mean([row["类别"] == "质量" for row in rows]) for rows in (old, new)]
    assert (change["basis"], change["old"], change["new"]) == ("people", *map(pytest.approx, shares))


def test_repeated_rows_are_no_evidence(model, changes):
    old, new = bare(drawn(0, count=100)), bare(drawn(1, count=100))
    assert changes(biased(model), old * 40, [*new[1:] * 40, *[{"text": "全坏了", "类别": ""}] * 1000]) == set()
    assert changes(biased(model), bare(drawn(0)) * 5, bare(drawn(1, share=0.95)) * 5) == GREW


def test_the_rest_of_many_groups_is_not_compared(model, changes):
    """The same shops, of which each sheet has others among its 40 largest."""

    def shops(larger):
        texts = [
            f"{row['text'][:-1]}{'坏慢'[number % 60 // 30]}" for number, row in enumerate(drawn(larger, count=600))
        ]
        rows = [{"text": text, "店": number % 60} for number, text in enumerate(texts)]
        return sorted(rows, key=lambda row: row["店"] // 30 != larger)

    assert changes(biased(model), shops(0), shops(1), by="店") == set()


@pytest.mark.parametrize("name", ["質量", "品质"])
def test_a_class_under_another_name_is_compared_with_itself(model, changes, name):
    new = [{**row, "类别": row["类别"].replace("质量", name)} for row in drawn(1)]
    assert changes(biased(model), drawn(0), new) == set()
    assert (name in bfpf.report(model, new)["shares"]) == (name == "品质")


def test_a_campaigns_hashtag_changes_nothing(model, changes):
    new = [{"text": f"#好礼# {row['text']}" if number % 3 else row["text"]} for number, row in enumerate(drawn(1))]
    assert changes(biased(model), bare(drawn(0)), new) == set()


def test_a_column_of_something_else_is_no_answer(model, tmp_path):
    report = bfpf.report(model, CASES / "foreign-label.csv", html=tmp_path / "a.html")
    assert report["shares"].keys() == set(model.labels) and "每一行都有" not in (tmp_path / "a.html").read_text("utf-8")
    out = bfpf.predict(model, CASES / "foreign-label.csv", tmp_path / "a.csv", final=True)
    assert {row["final_source"] for row in rows_of(out)} == {"model"}


@pytest.mark.parametrize(("open_rows", "says_so"), [(0, True), (1, False)])
def test_people_have_answered_every_row_only_if_they_have(model, bert, tmp_path, open_rows, says_so):
    """Every audited text is so common that it was sure to be drawn, and so says nothing of the other."""
    rows = [{"text": text} for text in ["坏了", "太慢"] * 500 + ["还行"] * open_rows]
    with bfpf.Annotation(rows, answers=tmp_path / "answers", base=bert) as work:
        for row in work.audit(2):
            work.answer(row["id"], "质量")
    report = bfpf.report(model, rows, reviewed=tmp_path / "answers", html=tmp_path / "a.html")
    assert report["columns"]["label"]["unanswered"] == open_rows
    assert ("answered every row" in (tmp_path / "a.html").read_text(encoding="utf-8")) == says_so


@pytest.mark.parametrize(
    ("new", "old", "rows"),
    [
        ("repeated.csv", "last-month.csv", 45),
        ("template.csv", "template-old.csv", 30),
        ("markup-words.csv", "last-month.csv", 30),
        ("markup-as-issue.csv", "last-month.csv", 0),
    ],
)
def test_the_issue_of_invoices_is_found_however_it_is_written(model, new, old, rows):
    groups = bfpf.report(model, CASES / new, since=CASES / old)["new_groups"]
    assert [(group["words"][0], group["rows"]) for group in groups] == [("发票", rows)] * bool(rows)
    assert not any(re.search("[a-z]|好礼|旗舰店", word) for group in groups for word in group["words"])


def test_a_burst_of_spam_is_named_and_rows_that_are_all_repeated_are_not(model):
    old, new = rows_of("last-month.csv"), [{"评论内容": row["反馈内容"]} for row in rows_of("label-drift.csv")]
    spam = [{"评论内容": f"加微信领取红包，暗号{number}"} for number in range(30)]
    assert [group["rows"] for group in bfpf.report(model, new + spam, since=old)["new_groups"]] == [30]
    assert bfpf.report(model, new * 12, since=old)["new_groups"] == []


def test_too_few_texts_are_not_searched_and_the_page_says_so(model, tmp_path):
    report = bfpf.report(model, drawn(0, count=29), since=drawn(1), html=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert not report["searched"] and "could not look" in page and "No group of texts" not in page


def test_the_page_offers_an_issue_until_it_is_a_class(bert):
    old = [{**row, "情感": "差评", "类别": "物流"} for row in rows_of("last-month.csv")]
    with bfpf.Annotation(rows_of("markup-words.csv"), targets=["类别", "情感"], since=old, base=bert) as work:
        report = PageReport(work)
        [issue] = report.make([], False)["groups"]
        work.answer_many(issue["ids"], {"情感": "差评"})
        assert [group["answered"] for group in report.make([], False)["groups"]] == [{"类别": 0, "情感": 30}]
        work.answer_many(issue["ids"], {"类别": "开票"})
        made = report.make([], False)
    assert made["groups"] == [] and "<h3>发票" in made["html"]


def test_corrected_rows_stand_beside_corrected_shares_and_quotes_are_right(model, bert, tmp_path):
    truth = {row["text"]: row["类别"] for row in drawn(0)}
    with bfpf.Annotation(list(truth), answers=tmp_path / "answers", base=bert) as work:
        audited = {row["text"]: work.answer(row["id"], truth[row["text"]]) for row in work.audit(60)}
    column = bfpf.report(biased(model), list(truth), reviewed=tmp_path / "answers")["columns"]["label"]
    assert all(share["rows"] == round(400 * share["share"]) for share in column["shares"].values())
    assert all(text in audited for texts in column["quotes"].values() for text in texts)
    quotes = bfpf.report(biased(model), list(truth))["columns"]["label"]["quotes"]
    assert {label: [truth[text] for text in texts] for label, texts in quotes.items()} == {
        label: [label] * 4 for label in ("物流", "质量")
    }


def test_a_part_of_a_week_is_marked_and_numbers_stay_whole_on_a_phone(model, page, tmp_path):
    rows = [{**row, "日期": f"2026-11-{4 + number % 19:02}"} for number, row in enumerate(rows_of("label-drift.csv"))]
    report = bfpf.report(model, rows, by="日期", html=tmp_path / "a.html", out=tmp_path / "a.xlsx")
    weeks = report["columns"]["label"]["by"]["日期"]
    assert {week: "partial" in part for week, part in weeks.items()} == {
        "2026-11-02": True,
        "2026-11-09": False,
        "2026-11-16": False,
    }
    assert {row[2] for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active.values if row[-1] is True} == {
        datetime(2026, 11, 2)
    }
    page.goto((tmp_path / "a.html").as_uri())
    assert "2026-11-02*" in page.inner_text("body")
    broken = """() => [...document.querySelectorAll("td, td small")].flatMap((cell) => [...cell.childNodes])
        .filter((node) => node.nodeType === Node.TEXT_NODE && /\\d/.test(node.data))
        .filter((node) => { const box = new Range(); box.selectNode(node); return box.getClientRects().length > 1; })
        .map((node) => node.data)"""
    assert page.evaluate(broken) == []


def test_hidden_rows_are_counted_and_named(model, tmp_path):
    report = bfpf.report(model, CASES / "filtered-rows.xlsx", html=tmp_path / "a.html")
    assert (report["rows"], report["hidden_rows"]) == (12, 6) and "6 行" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="sets the time zone")
@pytest.mark.parametrize(
    ("name", "zone", "months", "named"),
    [
        ("wrong-year.csv", "UTC0", {"2025-12": 24, "2026-01": 36}, None),
        ("relative-dates.csv", "UTC0", {f"{date.today().year - (date.today().month < 12)}-11": 57, "?": 3}, None),
        ("dates-as-categories.csv", "UTC0", {"2026-11": 60}, "UTC+08:00"),
        ("time-zone.csv", "CST-8", {"2026-11": 60}, "UTC+08:00"),
        ("time-zone.csv", "UTC0", {"2026-10": 1, "2026-11": 59}, "UTC+00:00"),
    ],
)
def test_rows_fall_in_their_months(model, monkeypatch, tmp_path, name, zone, months, named):
    header = next(iter(rows_of(name)[0]))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        report = bfpf.report(model, CASES / name, by=f"{header}:month", html=tmp_path / "a.html")
    time.tzset()
    assert {month: part["rows"] for month, part in report["columns"]["label"]["by"][header].items()} == months
    assert report["zones"].get(header) == named and (named or "") in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    "cell",
    [
        "3 Nov 2026",
        "November 3, 2026 11:04 PM",
        "03-Nov-26",
        "Tue Nov 03 2026 01:00:00 GMT+0800 (中国标准时间)",
        "26年11月3日 8点",
        "2026年11月3日 星期二 下午3:20",
        "46329",
    ],
)
def test_spellings_of_a_day(cell):
    assert read_days("日期", [cell], "a.csv").days == [date(2026, 11, 3)]


@pytest.mark.parametrize("cells", [["3/4/2026"], ["26/11/03"], ["2025年12月20日", "6月15日"]])
def test_an_ambiguous_date_is_refused(cells):
    with pytest.raises(bfpf.InputError, match="year"):
        read_days("日期", cells, "a.csv")


@pytest.mark.parametrize("cell", ["2.10.1", "1-5", "3/4", "46329", "4.5", "Mar", "2019款", "13800138000"])
def test_other_values_are_no_dates(cell):
    assert read_days("型号", [cell], "a.csv").days == [None]


def test_only_what_people_wrote_is_left():
    written = [row["text"] for row in drawn(0, count=40)]
    forms = [
        "【工单】编号：K{1}；渠道：电话；描述：{0}",
        "渠道：网页\n等级：会员\n内容：{0}",
        "（该条评论已经被删除）{0}",
        "#好礼# {0} @旗舰店 https://t.example/{1}",
        "尊敬的客服您好，{0}",
    ]
    for form in forms:
        texts = [form.format(text, number) for number, text in enumerate(written)]
        assert list(without_markup(map(Example, texts)).values()) == written
    plain = [*written, "用C#写的，第#3号", "优点：快（真的）", "#好礼#"]
    assert list(without_markup(map(Example, plain)).values()) == plain


def test_rows_with_one_text_are_counted_by_their_own_cells(model):
    rows = [{"text": "还行", "类别": label} for label in ["质量"] * 3 + ["物流"]]
    assert {label: share["rows"] for label, share in bfpf.report(model, rows)["shares"].items() if share["rows"]} == {
        "质量": 3,
        "物流": 1,
    }


@pytest.mark.parametrize(
    ("header", "cells"),
    [("配送时间", ["1-3日", "3-5日"]), ("时间段", ["10-12", "14-18"]), ("update_version", ["8.1.10", "8.2.11"])],
)
def test_ranges_and_versions_are_groups(model, header, cells):
    report = bfpf.report(model, [{"text": "很好", header: cell} for cell in cells], by=header)
    assert list(report["columns"]["label"]["by"][header]) == cells


def test_a_placeholder_is_no_date(model):
    cells = ["2026-11-03"] * 20 + ["0001-01-01 00:00:00", "9999-12-31"]
    report = bfpf.report(model, [{"text": "很好", "日期": cell} for cell in cells], by="日期")
    assert list(report["columns"]["label"]["by"]["日期"]) == ["2026-11-03", "?"]


def test_a_new_class_in_the_models_own_column_is_an_answer(model):
    rows = [{"text": "发票开不了", "类别": "发票"}, *bare(drawn(0, count=5))]
    assert bfpf.report(model, rows)["shares"]["发票"]["rows"] == 1
    assert "新客" in bfpf.report(model, CASES / "foreign-label.csv", label_column="标签")["shares"]
