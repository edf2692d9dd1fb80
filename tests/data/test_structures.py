"""A reader uses each cell, column and annotation, or names it in a warning."""

import csv
import datetime
import json
import random
import zipfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from helpers import spans, write_rows

import bfpf
from bfpf.data.labels.scored import read_scored
from bfpf.data.options import ReadOptions
from bfpf.data.writing.records import write_records
from bfpf.targets.labels import OneLabel
from bfpf.targets.reading import read_test

CASES = Path(__file__).with_name("cases")


def labels(source, **options):
    return [row.get("labels", row.get("label")) for row in bfpf.inspect(source, **options)]


def entities(source):
    return [[(own["text"], own["label"]) for own in row["entities"]] for row in bfpf.inspect(source, entities=True)]


def table(folder, rows):
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "a.csv"


def sheet(folder, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.mark.parametrize(
    ("name", "several", "expected", "message"),
    [
        ("one-hot.jsonl", True, [["0", "1"], ["2"], []], "named by its position"),
        ("list-cell.csv", True, [["价格", "油耗"], ["空间"]], None),
        ("list-cell.csv", False, [["价格", "油耗"], ["空间"]], None),
        ("survey-bar.csv", True, [["口味", "价格"], ["价格"]], None),
        ("other-yes-no.csv", True, [["价格", "油耗"], ["价格"], []], "'已回复' is filled in unlike"),
        ("merged-labels.xlsx", False, ["物流", "物流", "质量", "质量", None], None),
        ("taxonomy-same-leaf.json", False, ["物流/其他", "售后/其他"], None),
        ("taxonomy-short.json", False, ["太慢", "破损"], None),
        ("utc.jsonl", False, ["物流", "质量"], None),
    ],
)
def test_labels(name, several, expected, message, caplog):
    assert labels(CASES / name, multi_label=several) == expected
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [message in warning for warning in warnings] == [True] * bool(message)


@pytest.mark.parametrize("several", [True, False])
@pytest.mark.parametrize(
    "printed",
    [
        *(str, json.dumps, lambda names: str(tuple(names)), lambda names: str(np.array(names))),
        *(lambda names: repr(np.array(names)), lambda names: repr(np.array(names, dtype=object))),
        *(lambda names: str(list(np.array(names))), lambda names: str(dict.fromkeys(names, 1))),
        lambda names: f"[{', '.join(names)}]",
        lambda names: f"c({json.dumps(names, ensure_ascii=False)[1:-1]})",
    ],
)
def test_a_printed_list_is_a_list(tmp_path, printed, several):
    lists = [["价格", "fuel use"], ["空间"], [f"第{number}类" for number in range(30)]]
    file = table(tmp_path, [["text", "label"], *([f"文本{n}", printed(own)] for n, own in enumerate(lists))])
    assert labels(file, multi_label=several) == lists


@pytest.mark.parametrize("name", ["[其他]", "(0, 10]", "(无)", "{x}", "A(1)", "c(语言)"])
def test_a_name_with_brackets_is_a_name(name):
    assert labels([{"text": "好", "label": name}]) == [name]


@pytest.mark.parametrize(
    "label", [{"name": "价格"}, '{"name": "价格"}', "['价格', '油", [["价格"]], "[['价格']]", [0.2, 0.8], "[0 1 ... 0]"]
)
def test_another_structure_is_refused(label):
    with pytest.raises(bfpf.InputError):
        labels([{"text": "好", "label": label}], multi_label=True)


def test_lists_of_class_numbers_are_not_positions():
    assert labels([{"text": "好", "label": own} for own in ([0, 1], [2], [1])]) == [["0", "1"], ["2"], ["1"]]
    assert labels([{"text": "好", "label": np.array(own)} for own in ([0.0, 1.0], [1.0, 0.0])]) == ["1", "0"]


def test_label_columns_can_be_named():
    found = labels(CASES / "other-yes-no.csv", multi_label=True, label_column="油耗,已回复")
    assert found == [["油耗", "已回复"], [], ["已回复"]]


def test_a_short_taxonomy_as_csv_and_a_test_file_with_one_of_two_like_leaves(tmp_path):
    rows = json.loads((CASES / "taxonomy-short.json").read_text(encoding="utf-8"))
    cells = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in rows]
    assert labels(table(tmp_path, [list(rows[0]), *cells])) == ["太慢", "破损"]
    first = json.loads((CASES / "taxonomy-same-leaf.json").read_text(encoding="utf-8"))[:1]
    assert read_test(first, [OneLabel(labels=("物流/其他", "售后/其他"))], ReadOptions()).answers[""] == [
        ("物流/其他",)
    ]


def test_several_questions_and_further_label_columns_are_named(caplog):
    answers = [{"from_name": name, "value": {"choices": [own]}} for name, own in (("情感", "好评"), ("话题", "物流"))]
    task = {"data": {"text": "好"}, "annotations": [{"result": answers}]}
    with pytest.raises(bfpf.InputError, match="row 1: the questions '情感', '话题' .* --label-column"):
        labels([task])
    assert labels([task], label_column="话题") == ["物流"]
    assert labels([{"text": "好", "标签": "甲", "标签2": "乙"}]) == ["甲"] and "'标签2' are not read" in caplog.text


def edited(file, name, change):
    with zipfile.ZipFile(file) as archive:
        parts = {own: archive.read(own).decode() for own in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for own, content in parts.items():
            archive.writestr(own, change(content) if name in own else content)
    return file


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("xl/", "schemas.openxmlformats.org/officeDocument/2006/", "purl.oclc.org/ooxml/officeDocument/"),
        ("styles", "</fills>", "<fill></fills>"),
    ],
)
def test_a_workbook_that_cannot_be_read_says_to_save_it_again(tmp_path, part, old, new):
    file = edited(sheet(tmp_path, [["text", "label"], ["好", "甲"]]), part, lambda xml: xml.replace(old, new))
    with pytest.raises(bfpf.InputError, match="again as an ordinary"):
        bfpf.inspect(file)


def test_a_teachers_file_gets_the_examples_warnings(caplog):
    read_scored([{"text": "好", "label": "甲"}, {"text": "好", "label": "乙"}], ReadOptions())
    assert "duplicates whose labels disagree" in caplog.text
    with pytest.raises(bfpf.InputError, match="probabilities"):
        read_scored([{"text": "好", "scores": {"甲": 1e308, "乙": 1e308}}], ReadOptions())


@pytest.mark.parametrize("option", ["--label-column", "--text-column"])
def test_a_column_option_given_twice(run, option):
    code, _, message = run("inspect", CASES / "other-yes-no.csv", option, "价格", f"{option}=油耗")
    assert code == 2 and "more than once" in message


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    file = table(tmp_path, [["十月\n反馈"], ["text", "label"], ["好\n很好", "甲"], [], ["差", "乙"]])
    assert [row.row for row in read_test(file, [OneLabel(labels=("甲", "乙"))], ReadOptions()).texts] == [3, 5]


@pytest.mark.parametrize(
    ("name", "expected", "message"),
    [
        ("csv-crlf-offsets.csv", [[("王芳", "人名")]], None),
        ("span-white-space.json", [[("星河  科技", "机构")]], None),
        ("per-region.json", [[("杭州", "地名")]], "'code' are not entities"),
        ("uie-relations.jsonl", [[("王芳", "人名"), ("星河科技", "机构")]], "relation"),
        ("token-space.conll", [[("New York", "LOC")]], None),
        (
            "nested-columns.csv",
            [[("星河", "品牌"), ("星河冰箱", "产品")], [("远山", "品牌"), ("远山空调", "产品")]],
            None,
        ),
        ("digits.csv", [[("5", "金额")]], None),
    ],
)
def test_entities(name, expected, message, caplog):
    assert entities(CASES / name) == expected
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [message in warning for warning in warnings] == [True] * bool(message)


def test_a_string_is_not_found_inside_a_longer_number_or_word():
    row = {"text": "5元，3.5折，5.5米，iPhone5，Pro，Product", "entities": {"X": ["5", "Pro"]}}
    assert spans(bfpf.inspect([row], entities=True)[0]) == [(0, 1, "X"), (19, 20, "X"), (21, 24, "X")]


def test_real_dates_are_found_as_the_text_spells_them(tmp_path, caplog):
    spellings, day = ["2024年7月26日", "2024-07-26", "2024/7/26", "7月26号"], datetime.datetime(2024, 7, 26)
    rows = [[f"我在{own}下单", day, datetime.datetime(2025, 1, 2)] for own in spellings]
    assert entities(sheet(tmp_path, [["内容", "日期", "提交"], *rows])) == [[(own, "日期")] for own in spellings]
    assert "most cells of '提交' are not in their texts" in caplog.text


@pytest.mark.parametrize(("filled", "is_refused"), [(range(36, 40), True), (range(4), True), (range(3, 40, 10), False)])
def test_a_type_that_is_filled_in_at_one_end_only(tmp_path, filled, is_refused):
    rows = [[f"王芳{n}去杭州", "王芳", "杭州" * (n in filled)] for n in range(40)]
    with pytest.raises(bfpf.InputError, match="'地名' is filled in only") if is_refused else nullcontext():
        assert len(entities(table(tmp_path, [["内容", "人名", "地名"], *rows]))) == 40
    assert (
        len(entities(table(tmp_path, [["内容", "人名", "地名"], *([*row[:2], row[2] or "无"] for row in rows)]))) == 40
    )


PIECES = [*"物流好，", "😀", "\r\n", "\n", "\r", " ", "\t", "　", "'", '"', "=", "+", "-", "@", "_x000D_", "1", ","]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_what_was_written_reads_back(tmp_path, suffix):
    for seed in range(20):
        generator = random.Random(seed)
        texts = ["".join(generator.choices(PIECES, k=generator.randrange(6))) + "好" for _ in range(12)]
        rows = [{"text": text, "label": generator.choice(["+", "-", "=", "'+", "-1", "@甲"])} for text in texts]
        write_records(tmp_path / f"a{suffix}", rows)
        assert bfpf.inspect(tmp_path / f"a{suffix}") == rows

        marked = [{"text": text, "entities": [[len(text) - 1, len(text), "X"]]} for text in texts]
        write_records(tmp_path / f"a{suffix}", marked)
        assert entities(tmp_path / f"a{suffix}") == [[("好", "X")]] * 12


def test_spans_with_their_text_settle_how_line_ends_were_counted(tmp_path):
    row = {"text": "收件人\r\n王芳", "entities": [{"start": 4, "end": 6, "text": "王芳", "label": "人名"}]}
    assert entities(write_rows(tmp_path / "a.jsonl", [row])) == [[("王芳", "人名")]]
