"""What the user had stays whole in the file that `predict --out` writes."""

import csv
import json
import sys

import openpyxl
import pytest
from helpers import write_rows
from openpyxl.worksheet.table import Table

import bfpf


@pytest.fixture(scope="module")
def model(classifier):
    return bfpf.load(classifier)


@pytest.fixture
def predicted(model, tmp_path):
    def run(change, title=False, out="out.xlsx"):
        book = openpyxl.Workbook()
        for row in [*([["十月"]] * title), ["编号", "内容"], [1, "很好"], [2, "很差"]]:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "in.xlsx")
        result = bfpf.predict(model, tmp_path / "in.xlsx", tmp_path / out)
        return openpyxl.load_workbook(result).active if out.endswith("xlsx") else result

    return run


def test_a_note_beside_the_table_is_kept(predicted):
    with predicted(lambda sheet: sheet.cell(3, 4, "待查"), out="out.csv").open(encoding="utf-8-sig") as file:
        assert [row["column 4"] for row in csv.DictReader(file)] == ["", "待查"]


def test_a_key_of_a_later_row_is_kept(model, tmp_path):
    source = write_rows(tmp_path / "a.jsonl", [{"text": "好"}, {"text": "差", "predicted_label": "旧"}])
    first, second = map(json.loads, bfpf.predict(model, source, tmp_path / "b.jsonl").read_bytes().splitlines())
    assert second["predicted_label"] == "旧" and "predicted_label_2" in first.keys() & second.keys()


def test_a_filter_takes_in_the_new_columns(predicted):
    assert predicted(lambda sheet: setattr(sheet.auto_filter, "ref", "A1:B3")).auto_filter.ref == "A1:E3"


@pytest.mark.parametrize(("note", "end"), [(None, "E3"), ("待查", "F3")])
def test_a_table_takes_in_the_new_columns(predicted, note, end):
    def change(sheet):
        sheet.add_table(Table(displayName="反馈", ref="A1:B3"))
        sheet["C3"] = note

    sheet = predicted(change)
    table = sheet.tables["反馈"]
    assert table.ref == table.autoFilter.ref == f"A1:{end}"
    assert table.column_names == [cell.value for cell in sheet[1]] and sheet["C3"].value in (note, "好评", "差评")


def test_the_new_columns_are_not_hidden(predicted):
    sheet = predicted(lambda sheet: sheet.column_dimensions.group("C", "XFD", hidden=True))
    assert [(own.min, own.max) for own in sheet.column_dimensions.values() if own.hidden] == [(6, 16384)]


def test_a_title_merged_over_the_whole_row(predicted):
    assert predicted(lambda sheet: sheet.merged_cells.add("A1:XFD1"), title=True)["C2"].value == "predicted_label"


@pytest.mark.skipif(sys.platform == "win32", reason="sets modes and links")
def test_a_private_output_stays_private_and_bad_names_get_messages(model, tmp_path):
    bfpf.predict(model, ["好"], tmp_path / "a.csv").chmod(0o600)
    assert bfpf.predict(model, ["差"], tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600
    (tmp_path / "loop.csv").symlink_to(tmp_path / "loop.csv")
    for name, message in (("loop.csv", "symbolic links"), ("a" * 247 + ".csv", "too long")):
        with pytest.raises(bfpf.InputError, match=message):
            bfpf.predict(model, ["好"], tmp_path / name)


def test_too_many_columns_for_a_workbook(model, tmp_path):
    with pytest.raises(bfpf.InputError, match="16,384 columns"):
        bfpf.predict(model, [{"text": "好", **dict.fromkeys(map(str, range(16_384)), 1)}], tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())
