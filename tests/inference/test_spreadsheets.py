"""From a half-labelled workbook to a labelled one."""

import csv
import datetime
import json
import zipfile

import openpyxl
import pytest
from helpers import ENTITIES, REVIEWS, TOPICS, keyword_texts, metrics, write_rows
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font, PatternFill

import bfpf

TEXTS = list(dict.fromkeys(keyword_texts("山水", 120, seed=0)))
TRUTH = {text: "甲" if "山" in text else "乙" for text in TEXTS}
COLUMNS = {"text_column": "原话", "label_column": "结论"}


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """Row 6 is mislabelled, row 44 is empty, and row 45 has no text."""
    workbook = openpyxl.Workbook()
    workbook.active.append(["说明", "=1+1"])
    sheet = workbook.create_sheet("反馈")
    for row in (["十月"], [], ["单号", "原话", "结论", "日期"]):
        sheet.append(row)
    for number, text in enumerate(TEXTS):
        if number == 40:
            sheet.append([])
            sheet.append(["110101199003070000"])
        label = {"甲": "乙", "乙": "甲"}[TRUTH[text]] if number == 2 else TRUTH[text]
        sheet.append([f"110101199003{number:06}", text, label if number < 40 else None, datetime.date(2026, 10, 1)])
    sheet.merge_cells("A1:D1")
    sheet["D3"].font, sheet["E4"].fill, sheet["H4"].font = (
        Font(bold=True),
        PatternFill("solid", "FFFF00"),
        Font(italic=True),
    )
    chart = BarChart()
    chart.add_data(Reference(sheet, 1, 4, 1, 6))
    sheet.add_chart(chart, "K1")
    file = tmp_path_factory.mktemp("book") / "反馈.xlsx"
    workbook.save(file)
    return file


@pytest.fixture(scope="module")
def model(book, base, tmp_path_factory):
    options = {"base": base, "max_steps": 60, "learning_rate": 5e-3, "eval": [{"text": "山", "label": "乙"}], **COLUMNS}
    return bfpf.train_classifier(book, tmp_path_factory.mktemp("model"), **options)


def test_unlabelled_rows_are_the_pool_and_wrong_test_rows_are_saved(model):
    assert (metrics(model)["examples"], metrics(model)["unlabeled"]) == (40, len(TEXTS) - 40)
    errors = json.loads((model / "errors.jsonl").read_text(encoding="utf-8"))
    assert errors == {"row": 1, "text": "山", "label": "乙", "predicted_label": "甲"}


def test_a_workbook_keeps_everything(run, model, book, tmp_path):
    assert run("predict", model, book, "--out", tmp_path / "out.xlsx")[:2] == (0, [])
    with zipfile.ZipFile(book) as before, zipfile.ZipFile(tmp_path / "out.xlsx") as after:
        assert before.namelist() == after.namelist()
        assert [name for name in before.namelist() if before.read(name) != after.read(name)] == [
            "xl/worksheets/sheet2.xml"
        ]
    old, new = (openpyxl.load_workbook(file)["反馈"] for file in (book, tmp_path / "out.xlsx"))
    for cell in (cell for row in old["A:D"] for cell in row):
        assert (cell.value, cell.number_format) == (new[cell.coordinate].value, new[cell.coordinate].number_format)
    assert [cell.value for cell in new[3][4:6]] == ["predicted_label", "predicted_score"] and new["E3"].font.b
    assert new["E4"].fill.fgColor.rgb == "00FFFF00" and new["H4"].font.i
    expected = {row["text"]: row["label"] for row in bfpf.load(model).predict(TEXTS)}
    assert all(row[4] == expected.get(row[1]) for row in new.iter_rows(min_row=4, values_only=True))
    bfpf.predict(model, tmp_path / "out.xlsx", tmp_path / "again.xlsx")
    assert openpyxl.load_workbook(tmp_path / "again.xlsx")["反馈"]["H3"].value == "predicted_label_2"


def test_a_csv_opens_in_excel_and_holds_no_formula(model, tmp_path):
    (tmp_path / "a.csv").write_bytes("标题\n\n数,原话\n-5,=1+1山\n\n007,\n".encode("gbk"))
    bfpf.predict(model, tmp_path / "a.csv", tmp_path / "out.csv", encoding="gbk")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row[:3] for row in csv.reader(file)]
    assert rows == [["标题"], [], ["数", "原话", "predicted_label"], ["-5", "'=1+1山", "甲"], [], ["007", "", ""]]


def test_json_lines_keep_their_types_in_any_format(model, tmp_path):
    lines = '{"id": 110101199003070000, "n": 1.50, "text": "=山\\u0001_x000D_"}\n{"text": " ", "more": [1]}\n'
    (tmp_path / "a.jsonl").write_text(lines, encoding="utf-8")
    first, second = (
        bfpf.predict(model, tmp_path / "a.jsonl", tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()
    )
    assert first.startswith(lines.partition("}")[0]) and json.loads(first)["predicted_label"] in "甲乙"
    assert json.loads(second) == {
        "text": " ",
        "more": [1],
        **dict.fromkeys(f"predicted_{key}" for key in ("label", "score", "scores", "model")),
    }
    sheet = openpyxl.load_workbook(bfpf.predict(model, tmp_path / "a.jsonl", tmp_path / "out.xlsx")).active
    assert [cell.value for cell in sheet[1]] == [
        "id",
        "n",
        "text",
        "more",
        "predicted_label",
        "predicted_score",
        "predicted_model",
    ]
    assert (sheet["A2"].value, sheet["B2"].value, sheet["C2"].data_type) == ("110101199003070000", 1.5, "s")


def test_entities_get_a_column_a_type(tagger, tmp_path):
    with bfpf.predict(tagger, [row["text"] for row in ENTITIES[:2]], tmp_path / "out.csv").open(
        encoding="utf-8-sig"
    ) as file:
        rows = list(csv.DictReader(file))
    assert rows[1] == {
        "text": ENTITIES[1]["text"],
        "predicted_人名": "李娜",
        "predicted_地名": "上海、广州",
        "predicted_机构": "",
        "predicted_model": bfpf.load(tagger).id,
    }


def test_the_input_is_never_overwritten_and_a_stopped_run_leaves_nothing(model, book, tmp_path, monkeypatch):
    for command in (bfpf.predict, bfpf.review):
        with pytest.raises(bfpf.InputError, match="never overwritten"):
            command(model, book, book)
        with pytest.raises(bfpf.InputError, match="ends in .xlsx"):
            command(model, book, tmp_path / "out.txt")
    with pytest.raises(bfpf.InputError, match="row 2001"):
        bfpf.predict(model, [{"text": "山"}] * 2000 + [{"text": []}], tmp_path / "out.jsonl")
    assert not list(tmp_path.iterdir())


def test_a_blank_text_gets_no_label(classifier):
    assert [row["label"] is None for row in bfpf.load(classifier).predict(["", " \n", "好"])] == [True, True, False]


def test_the_columns_are_remembered_by_every_form(model, book, base, tmp_path):
    adapter = bfpf.train_classifier(
        book, tmp_path / "adapter", base=base, adapter=True, quick=True, max_steps=1, **COLUMNS
    )
    bfpf.prune(model, book, tmp_path / "pruned", width=8)
    bfpf.export(tmp_path / "pruned", tmp_path / "export", eval=book)
    for folder in (adapter, tmp_path / "export"):
        loaded = bfpf.load(folder)
        assert bfpf.evaluate(loaded, book)["per_label"].keys() == {"甲", "乙"}
        assert loaded.predict([{"text": "山"}])[0]["text"] == "山"


def test_review(run, model, book, tmp_path):
    assert run("review", model, book, "--out", tmp_path / "out.xlsx", "--count", 5)[0] == 0
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert header[:7] == ("行号", "原因", "文本", "标签", "预测标签", "预测得分", "(单号)")
    assert rows[0][:5] == (6, "可能标错", TEXTS[2], "乙", "甲")
    sheet, upcoming = openpyxl.load_workbook(book)["反馈"], [row for row in rows if row[1] == "建议标注"]
    assert len({row[0] for row in upcoming}) == 5
    assert all((sheet.cell(row[0], 2).value, sheet.cell(row[0], 3).value) == (row[2], None) for row in upcoming)


def test_a_review_of_a_sheet_with_english_headers_is_in_english(classifier, tmp_path):
    bfpf.review(classifier, [*REVIEWS, {"text": "还行"}], tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[0] == "row,reason,text,label,predicted_label,predicted_score" and lines[-1].startswith("33,label next")


def test_review_lists_duplicates_that_disagree(classifier, tmp_path):
    file = write_rows(tmp_path / "a.jsonl", [*REVIEWS, {**REVIEWS[0], "label": "差评"}])
    assert [row["row"] for row in bfpf.review(classifier, file) if row["reason"] == "duplicates disagree"] == [1, 33]


def test_unfamiliar_texts_are_flagged_by_option(model, tmp_path):
    bfpf.export(model, tmp_path)
    for loaded in (bfpf.load(model), bfpf.load(tmp_path)):
        usual, strange = loaded.predict(["今天山很一的", TOPICS[0]["text"]], flag_unfamiliar=True)
        assert (usual["label"], usual["unfamiliar"], strange["label"], strange["unfamiliar"]) == (
            "甲",
            False,
            None,
            True,
        )
        assert loaded.predict(TOPICS[0]["text"])["label"] is not None


def test_the_most_labels_can_be_trained(base, tmp_path):
    bfpf.train_classifier(
        [{"text": f"{n}", "label": n} for n in range(1000)], tmp_path, base=base, quick=True, max_steps=1
    )
    assert len(bfpf.load(tmp_path).labels) == 1000
