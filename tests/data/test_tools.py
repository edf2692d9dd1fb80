"""Files that could be read in a wrong way without an error: each gives its right rows, or a refusal with the cause."""

import json
import random
from pathlib import Path

import openpyxl
import pytest
from helpers import REVIEWS, write_rows

import bfpf
from bfpf.data.entities.reading import read_tagged
from bfpf.data.options import ReadOptions
from bfpf.targets.labels import OneLabel
from bfpf.targets.reading import read_test

CASES = Path(__file__).with_name("cases")


def labels(source, **options):
    return [row.get("labels", row.get("label")) for row in bfpf.inspect(source, **options)]


def entities(source, **options):
    rows = bfpf.inspect(source, entities=True, **options)
    return [[own["text"] for own in row["entities"]] if "entities" in row else None for row in rows]


def saved(folder, content, name="a.csv"):
    (folder / name).write_text(content, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("reannotated.csv", {}, ["差评", "好评"]),
        ("default-review-header.csv", {}, [None] * 6),
        ("crawler-type-column.csv", {}, [None] * 6),
        ("hash-joined.csv", {"multi_label": True}, [["价格", "物流"], ["价格"], ["物流"]]),
        ("label-with-verdict.jsonl", {}, ["物流", "质量", None, None, "物流", "质量"]),
        ("argilla.jsonl", {"label_column": "label.responses"}, ["物流", "质量", None, "价格", "物流", "质量"]),
        ("one-nul.csv", {}, ["物流", "质量", "售后", "价格", "物流", "质量"]),
    ],
)
def test_labels(name, options, expected):
    assert labels(CASES / name, **options) == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hash-joined.csv", {}, "row 2: .*pass --multi-label"),
        ("rasa-nlu.yml", {}, ".yml files are not read"),
        ("short-header.csv", {}, "the header names 4 columns, and every row has 5 cells"),
        ("every-tag-b.anns", {"entities": True}, "every tag of an entity is B-"),
        ("doccano-crlf.jsonl", {"entities": True}, "CRLF"),
        ("minus-one.csv", {"sheet": "十月"}, "not a workbook"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(bfpf.InputError, match=f"{name}.*{message}"):
        bfpf.inspect(CASES / name, **options)


@pytest.mark.parametrize("key", ["updated_at", "id"])
def test_the_newest_annotation_wins_in_any_order_and_form(key):
    def stamp(age):
        return (
            {"updated_at": f"2026-0{age + 1}-01T00:00:00Z", "id": 20 - age} if key == "updated_at" else {"id": 8 + age}
        )

    for seed in range(6):
        ages = random.Random(seed).sample(range(3), 3)
        full = [{**stamp(age), "result": [{"value": {"choices": ["甲乙丙"[age]]}}]} for age in ages]
        short = [
            {**stamp(age), "annotation_id": stamp(age)["id"], "id": 1, "text": "好", "sentiment": "甲乙丙"[age]}
            for age in ages
        ]
        assert labels([{"data": {"text": "好"}, "annotations": full}]) == labels(short) == ["丙"]


@pytest.mark.parametrize("odd", ["此用户未填写评价内容", "该用户没有填写评论内容", "评价", "内容"])
@pytest.mark.parametrize("place", [1, 2, 4])
def test_no_review_is_taken_for_a_header(tmp_path, odd, place):
    lines = ["快递三天才到，太慢了", "外壳一摔就裂开了", "退款拖了半个月", "比别家贵了三十块"]
    lines.insert(place, odd)
    assert [row["text"] for row in bfpf.inspect(saved(tmp_path, "\n".join(lines)))] == lines


def test_which_column_is_the_label():
    row = {"评论内容": "好", "评论类型": "主评论", "情感": "正面"}
    assert labels([row]) == labels([{**row, "final_label": "负面"}]) == ["正面"]
    assert labels([{**row, "人工标注": "好评"}]) == labels([{**row, "标签": "好评"}]) == ["好评"]
    with pytest.raises(
        bfpf.InputError, match="'情感', '一级分类', '问题类型' could each.*--label-column '情感'.*all of them"
    ):
        labels([{**row, "一级分类": "物流", "问题类型": "太慢"}])


def test_a_sharp_in_a_name_divides_nothing():
    assert labels([{"text": "好", "label": "C#开发#招聘、#话题#"}], multi_label=True) == [["C#开发", "招聘", "#话题#"]]


def test_doccanos_untouched_rows():
    def doccano(*lists):
        return [{"id": n, "text": str(n), "label": own, "Comments": []} for n, own in enumerate(lists)]

    assert labels(doccano([], ["甲"], [], ["乙"])) == [None, "甲", None, "乙"]
    assert labels(doccano([], ["甲"]), multi_label=True) == [None, ["甲"]]
    several = doccano(["甲", "乙"], [])
    assert [labels(several, empty_lists=meaning)[1] for meaning in ("none", "unlabelled")] == [[], None]
    with pytest.raises(bfpf.InputError, match="row 2: .*--empty-lists"):
        labels(several, multi_label=True)


def test_a_gap_in_an_entity_sheet_is_not_annotated_wherever_it_is(tmp_path):
    def sheet(cells):
        return saved(tmp_path, "文本,人名\n" + "".join(f"王芳第{n}次来,{cell}\n" for n, cell in enumerate(cells)))

    worked = ["王芳", "王芳", "", "王芳"] * 5
    found = [["王芳"] if cell else [] for cell in worked]
    assert entities(sheet([*worked, *[""] * 179, "王芳"])) == [*found, *[None] * 179, ["王芳"]]
    assert entities(sheet([*[""] * 40, *worked, *[""] * 40, *worked])) == [*[None] * 40, *found] * 2
    assert entities(sheet([*worked, *["无"] * 179, "王芳"])).count(None) == 0
    generator = random.Random(0)
    sparse = [generator.choices(["王芳", ""], [1, 4], k=200) + ["王芳"] for _ in range(40)]
    assert sum(None in entities(sheet(cells)) for cells in sparse) <= 2


def test_spans_that_count_tokens_or_were_rejected():
    assert entities(CASES / "token-offsets.json") == [["林晓", "厦门"]]
    tokens = ["林晓", "去", "厦门"]
    assert entities([{"tokens": tokens, "entities": [[0, 0, "人名"], [2, 2, "地名"]]}]) == [["林晓", "厦门"]]
    assert entities([{"tokens": tokens, "entities": [[0, 2, "人名"], [3, 5, "地名"]]}]) == [["林晓", "厦门"]]
    spans = [{"start": 0, "end": 2, "label": "人名"}, {"start": 3, "end": 5, "label": "人名", "answer": "reject"}]
    rows = [{"text": "林晓去厦门", "spans": spans, "answer": answer} for answer in ("accept", "reject", "ignore")]
    assert entities(rows) == [["林晓"], None, None]


def test_a_discarded_response_does_not_count(tmp_path):
    row = {"text": "好", "q.responses": ["甲", "乙"], "q.responses.status": ["discarded", "submitted"]}
    assert labels(write_rows(tmp_path / "a.jsonl", [row]), label_column="q.responses") == ["乙"]


def test_a_number_is_one_label_however_it_is_written():
    test = read_test(CASES / "minus-one-test.csv", [OneLabel(labels=("-1", "0", "1"))], ReadOptions())
    assert test.answers[""] == [("-1",), ("0",), ("1",)]


def test_traditional_spellings_are_named_as_twins(caplog):
    bfpf.inspect(CASES / "traditional-twins.csv")
    assert "'质量', '質量' are likely twins" in caplog.text and "'售后', '售後' are likely twins" in caplog.text


@pytest.mark.parametrize("header", ["id, text, label\n", ""])
def test_a_space_after_each_comma(tmp_path, header):
    lines = "".join(f"{n}, {row['text']}, {row['label']}\n" for n, row in enumerate(REVIEWS))
    assert bfpf.inspect(saved(tmp_path, header + lines)) == REVIEWS


def test_sheet_picks_one_of_several(run, classifier, tmp_path):
    book = openpyxl.Workbook()
    for title, text in (("九月", "好"), ("十月", "差")):
        for row in (["文本", "标签"], [text, f"{text}评"]):
            (book[title] if title in book else book.create_sheet(title)).append(row)
    book.save(file := tmp_path / "a.xlsx")
    for words in ([], ["--sheet", "八月"]):
        code, _, message = run("inspect", file, *words)
        assert code == 2 and "'九月', '十月'" in message and "--sheet" in message
    assert run("inspect", file, "--sheet", "十月")[1] == [{"text": "差", "label": "差评"}]
    assert run("predict", classifier, file, "--sheet", "十月", "--out", tmp_path / "b.xlsx", "--final")[0] == 0
    written = openpyxl.load_workbook(tmp_path / "b.xlsx")
    assert (written["九月"].max_column, written["十月"]["F2"].value) == (2, "差评")


def test_a_teacher_files_nested_entities_keep_the_longest(tmp_path):
    row = {"text": "北京大学在北京", "entities": [[0, 2, "地名"], [0, 4, "机构"], [5, 7, "地名"]]}
    [example] = read_tagged(saved(tmp_path, json.dumps(row), "a.jsonl"), ReadOptions(), keeps_longest=True)
    assert example.spans == [(0, 4, "机构"), (5, 7, "地名")]
