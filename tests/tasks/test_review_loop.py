"""Labelling without the page: review, answer, train again, and write the final labels."""

import csv

import openpyxl
import pytest
from helpers import ENTITIES, REVIEWS, metrics

import bfpf


def test_an_answered_sheet_goes_back_into_review_training_and_the_result(run, classifier, base, tmp_path):
    data, sheet = tmp_path / "a.csv", tmp_path / "review.xlsx"
    rows = [[row["text"], row["label"], "=1"] for row in REVIEWS] + [[f"新的{n}", "", "=1"] for n in range(5)]
    rows.append([REVIEWS[0]["text"], "差评", ""])
    with data.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["评论", "情感", "内容类型"], *rows])
    options = ["--text-column", "评论", "--label-column", "情感"]
    assert run("review", classifier, data, "--out", sheet, "--count", 3, *options)[0] == 0
    book = openpyxl.load_workbook(sheet)
    assert next(book.active.values) == ("行号", "原因", "文本", "标签", "预测标签", "预测得分", "(内容类型)")
    assert str(book.active.data_validations.dataValidation[0].sqref).startswith("D2:")
    assert list(book["Choices"].values) == [("好评",), ("差评",)]
    book.save(sheet)
    with pytest.raises(bfpf.InputError, match="gives this text another label"):
        bfpf.review(classifier, data, reviewed=sheet)
    checked = {row[2].value for row in book.active.iter_rows(min_row=2)}
    for row in book.active.iter_rows(min_row=2):
        row[3].value = "差评"
    book.save(sheet)

    options += ["--reviewed", sheet]
    code, listed, _ = run("review", classifier, data, *options)
    assert code == 0 and listed and checked.isdisjoint(row["text"] for row in listed)
    training = ["--base", base, "--quick", "--max-steps", 1, "--out", tmp_path / "m"]
    assert run("train", "classifier", data, *training, *options)[0] == 0
    assert metrics(tmp_path / "m")["examples"] == 36
    assert run("predict", tmp_path / "m", data, "--out", tmp_path / "out.xlsx", "--reviewed", sheet)[0] == 0
    result, counts = (list(own.values)[1:] for own in openpyxl.load_workbook(tmp_path / "out.xlsx"))
    assert {row[-2:] for row in result if row[0] in checked} == {("差评", "person")}
    assert bfpf.load(tmp_path / "m").id in counts.pop()[0]
    assert [sum(row[column] for row in counts) for column in (1, 2, 3)] == [38, 36, 2]


def test_a_missed_entity_and_a_wrong_one_are_listed(tagger):
    first = ENTITIES[0]["entities"][0]
    rest = ENTITIES[0]["entities"][1:]
    rows = [*ENTITIES, ENTITIES[0], ENTITIES[0], {**ENTITIES[0], "entities": rest}]
    rows.append({**ENTITIES[0], "entities": [{**first, "label": "X"}, *rest]})
    found = {(row["row"], row["reason"], row["start"], row["predicted_label"]) for row in bfpf.review(tagger, rows)}
    assert {
        (23, "probably missed", first["start"], first["label"]),
        (24, "probably wrong", first["start"], first["label"]),
    } <= found
