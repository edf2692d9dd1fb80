"""Files in the shapes that annotation tools, spreadsheets and public corpora produce, through `bfpf inspect`."""

import gzip
import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, Value
from helpers import python, spans, write_rows

import bfpf
from bfpf.data.corpora.documents import documents
from bfpf.data.entities.lexicon import read_lexicon
from bfpf.data.options import ReadOptions
from bfpf.data.texts import read_texts

CASES = Path(__file__).with_name("cases")
TEXTS = ["屏幕很清楚", "三天就坏了", "客服回得很快", "包装是破的", "比想象中轻便", "一直不发货"]
SIX = [{"text": text, "label": ["好评", "差评"][number % 2]} for number, text in enumerate(TEXTS)]
TWO = [(0, 2, "人名"), (4, 6, "地名")]


def texts(source, **options):
    return [row.text for row in read_texts(source, ReadOptions(**options))]


def saved(folder, name, content, encoding="utf-8"):
    (folder / name).write_bytes(content.encode(encoding))
    return folder / name


def workbook(file, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file


def edit_sheet(file, change):
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/worksheets/sheet1.xml"] = change(parts["xl/worksheets/sheet1.xml"].decode()).encode()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file


def test_encodings(tmp_path):
    assert texts(CASES / "short-utf8.txt") == ["为什么iPhone"]
    rows = bfpf.inspect(CASES / "big5.csv")
    assert len(rows) == 4 and {row["label"] for row in rows} == {"好評", "差評"}
    assert texts(saved(tmp_path, "a.txt", "联通", "gbk"), encoding="gbk") == ["联通"]
    with pytest.raises(bfpf.InputError, match="not utf-8 throughout.*--encoding"):
        texts(tmp_path / "a.txt", encoding="utf-8")
    with pytest.raises(bfpf.InputError, match="--encoding 'rot13' is not known"):
        texts(tmp_path / "a.txt", encoding="rot13")


def test_words_that_look_like_tags_are_not_conll():
    assert texts(CASES / "not-conll.txt") == ["买了 S-Pen 很好用", "换了 E-ink 屏幕"]
    assert [row["label"] for row in bfpf.inspect(CASES / "coded-labels.tsv")] == ["S-退货", "B-发票"] * 10
    assert texts(CASES / "coded-labels.tsv")[:2] == ["第1个订单想退掉", "第1个订单要开票"]


@pytest.mark.parametrize("file", sorted(CASES.glob("six-*")), ids=lambda file: file.name)
def test_six_labelled_rows(file, caplog):
    assert bfpf.inspect(file) == SIX
    assert ("no header row" in caplog.text) == (file.name in ("six-label-first.csv", "six-no-header.txt"))
    assert texts(file) == TEXTS  # No label reaches prediction.


@pytest.mark.parametrize("header", ["text_a,text_b", "text1,text2", "query,title", "premise,hypothesis", "句子1,句子2"])
def test_pairs(tmp_path, header):
    expected = [
        {"text": "怎么改密码", "text_pair": pair, "label": n}
        for pair, n in (("密码如何修改", "1"), ("运费是多少", "0"))
    ]
    file = saved(tmp_path, "a.csv", f"{header},label\n怎么改密码,密码如何修改,1\n怎么改密码,运费是多少,0\n")
    assert bfpf.inspect(file) == bfpf.inspect(CASES / "pairs.tsv") == bfpf.inspect(CASES / "pairs.jsonl") == expected


def test_an_unread_text_column_is_named(caplog):
    bfpf.inspect([{**row, "回复": f"感谢您说{row['text']}", "渠道": "天猫旗舰店", "id": 1} for row in SIX])
    assert "the text in '回复' is not read" in caplog.text


def test_label_spellings(caplog):
    rows = bfpf.inspect(CASES / "label-spellings.csv")
    assert [row.get("label") for row in rows] == ["1", "0", "1.0", "0.0", "１", None]
    assert "'1', '1.0', '１' are likely twins" in caplog.text and "'0', '0.0' are likely twins" in caplog.text


def test_a_float_made_by_a_missing_value_is_a_whole_number(tmp_path):
    frame = pandas.DataFrame({"text": TEXTS[:3], "label": [1, None, 0]})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        assert [row.get("label") for row in bfpf.inspect(source)] == ["1", None, "0"]
    assert [row["label"] for row in bfpf.inspect(frame.assign(label=[1, 1.5, 2]))] == ["1.0", "1.5", "2.0"]


def test_a_stray_quotation_mark(tmp_path):
    assert len(bfpf.inspect(saved(tmp_path, "a.csv", 'text,label\n"第一行, 好\n第二行",好评\n'))) == 1
    with pytest.raises(bfpf.InputError, match="row 2: a cell holds lines that look like rows"):
        bfpf.inspect(CASES / "stray-quote.csv")


@pytest.mark.parametrize("file", [*sorted(CASES.glob("two-*")), CASES / "positions.conll"], ids=lambda file: file.name)
def test_two_entities(file):
    annotated = [row for row in bfpf.inspect(file, entities=True) if "entities" in row]
    assert [(row["text"], spans(row)) for row in annotated] == [("王芳搬到杭州了", TWO)]


def test_strings_are_tagged_wherever_they_occur_and_longest_first(tmp_path):
    file = saved(tmp_path, "a.csv", "编号,文本,地名,机构\n1,北京大学在北京，不在上海,北京；上海,北京大学\n2,没有,,\n")
    assert list(map(spans, bfpf.inspect(file, entities=True))) == [
        [(0, 4, "机构"), (5, 7, "地名"), (10, 12, "地名")],
        [],
    ]
    with pytest.raises(bfpf.InputError, match="a.csv, row 3: '李四' .* is not in the text"):
        bfpf.inspect(saved(tmp_path, "a.csv", "文本,人名\n王芳来了,王芳\n张三来了,张三、李四\n"), entities=True)


def test_empty_cells_at_the_end_of_a_sheet_are_not_annotated_yet(tmp_path):
    file = workbook(tmp_path / "a.xlsx", [["文本", "人名"], ["王芳来了", "王芳"], *([text] for text in TEXTS)])
    assert ["entities" in row for row in bfpf.inspect(file, entities=True)] == [True] + [False] * 6


def test_offsets_after_an_emoji():
    def entity(source, **options):
        return bfpf.inspect(source, entities=True, **options)[0]["entities"][0]["text"]

    bare = [{"text": "😀王芳来了", "label": [[2, 4, "人名"]]}]
    assert entity(CASES / "emoji-doccano.jsonl") == entity(bare, utf16_offsets=True) == "王芳"
    assert entity([{"text": "😀王芳来了", "entities": [[1, 3, "人名"]]}]) == "王芳"
    with pytest.raises(bfpf.InputError, match="row 1: .* follows an emoji.*--utf16-offsets"):
        entity(bare)


@pytest.mark.parametrize(("meaning", "annotated"), [(None, 1), ("unlabelled", 1), ("none", 6)])
def test_a_half_annotated_file(meaning, annotated):
    rows = bfpf.inspect(CASES / "half-annotated-doccano.jsonl", entities=True, empty_lists=meaning)
    assert ["entities" in row for row in rows] == [True] * annotated + [False] * (6 - annotated)


@pytest.mark.parametrize("label", [None, ["地名"], ""])
def test_an_entity_without_a_type(label):
    for source in (CASES / "null-type.jsonl", [{"text": "杭州", "entities": [[0, 2, label]]}]):
        with pytest.raises(bfpf.InputError, match="row 1: an entity has no usable type"):
            bfpf.inspect(source, entities=True)


def test_workbook_cells(tmp_path):
    rows = [["文本", "标签", "长度"], ["好_x000D_\n很好", "甲", "=LEN(A2)"], ["差", '=IF(1,"乙")']]
    file = workbook(tmp_path / "a.xlsx", rows)
    assert texts(file) == ["好\n很好", "差"]
    with pytest.raises(bfpf.InputError, match="row 3: the label is a formula with no stored value"):
        bfpf.inspect(file)
    edit_sheet(file, lambda xml: re.sub(r'<c r="B3">(<f>.*?</f>).*?</c>', r'<c r="B3" t="str">\1<v>乙</v></c>', xml))
    assert [row["label"] for row in bfpf.inspect(file)] == ["甲", "乙"]


@pytest.mark.parametrize("late_row", [False, True])
def test_formatting_far_past_the_data_is_not_parsed(tmp_path, late_row):
    styled = "".join(f'<row r="{n}"><c r="A{n}" s="0"/></row>' for n in range(3, 9000))
    ending = '<row r="9000"><c r="A9000"><v>7</v></c></row>' if late_row else '<row r="9000"><not xml'
    file = workbook(tmp_path / "a.xlsx", [["文本"], ["好"]])
    assert texts(edit_sheet(file, lambda xml: xml.replace("</sheetData>", f"{styled}{ending}</sheetData>"))) == [
        "好",
        *([""] * 8997 + ["7"]) * late_row,
    ]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("text,情感\n评论,类别\n很好,好评\n很差,差评\n", {"text": "评论", "label": "类别"}),
        ("内容,好评\n很差,差评\n很好,好评\n不行,差评\n", {"text": "内容", "label": "好评"}),
        ("屏幕很好,评论\n怎么退货,提问\n很快,评论\n多少钱,提问\n", {"text": "屏幕很好", "label": "评论"}),
    ],
)
def test_a_data_row_may_hold_a_headers_word(tmp_path, content, first):
    assert bfpf.inspect(saved(tmp_path, "a.csv", content))[0] == first


def test_an_unknown_header_is_not_taken_for_data(tmp_path):
    file = saved(tmp_path, "a.csv", "原话,结论\n" + "".join(f"{row['text']},{row['label']}\n" for row in SIX))
    with pytest.raises(bfpf.InputError, match="row 1: no text column among '原话', '结论'"):
        bfpf.inspect(file)
    assert bfpf.inspect(file, text_column="原话", label_column="结论") == SIX


def test_a_corpus_of_json_lines_needs_no_suffix(tmp_path):
    file = write_rows(tmp_path / "wiki_00", [{"id": 1, "text": "第一段\n第二段"}, {"id": 2, "text": "另一篇"}])
    assert list(map(list, documents([file], ReadOptions()))) == [["第一段", "第二段"], ["另一篇"]]


def test_datasets_and_pandas(tmp_path):
    features = Features({"text": Value("string"), "label": ClassLabel(names=["好评", "差评"])})
    dataset = Dataset.from_dict({"text": TEXTS[:3], "label": [0, 1, None]}, features)
    dataset.to_parquet(tmp_path / "a.parquet")
    splits = DatasetDict(test=dataset.select([0]), train=dataset)
    for source in (dataset, splits, tmp_path / "a.parquet"):
        assert bfpf.inspect(source) == [*SIX[:2], {"text": TEXTS[2]}]
    with pytest.raises(bfpf.InputError, match="the splits 'test', 'train'"):
        texts(splits)
    assert texts(dataset["text"]) == TEXTS[:3]
    assert texts(pandas.Series(["好", None, float("nan")])) == texts(pandas.Series(["好", None, None], dtype="string"))
    assert texts(pandas.Series(["好", float("nan")])) == ["好", ""]


def test_json_that_is_one_value(tmp_path):
    frame = pandas.DataFrame(SIX)
    indented = "\n".join(json.dumps(row, indent=2) for row in SIX)
    for content in (frame.to_json(), json.dumps(frame.to_dict("list")), json.dumps({"data": SIX}, indent=1), indented):
        assert bfpf.inspect(saved(tmp_path, "a.json", content)) == SIX


def test_gzip(tmp_path):
    packed = gzip.compress((CASES / "six-joined.csv").read_bytes())
    (tmp_path / "a.csv.gz").write_bytes(packed)
    assert bfpf.inspect(tmp_path / "a.csv.gz") == SIX
    (tmp_path / "a.csv.gz").write_bytes(packed[:-20])
    with pytest.raises(bfpf.InputError, match="not a whole gzip file"):
        bfpf.inspect(tmp_path / "a.csv.gz")


def test_a_word_vector_for_the_ideographic_space(tmp_path):
    lexicon = read_lexicon(saved(tmp_path, "vectors", "3 3\n\u3000 1 2 3\n北京 3 2 1\n\u3000 1 1 1\n"), 8)
    assert lexicon.words == ["\u3000", "北京", "\u3000"] and lexicon.vectors.shape == (3, 3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", "[" * 100_000, "row 1: the JSON is nested too deeply"),
        ("a.jsonl", '{"text": ' * 100_000, "row 1: the JSON is nested too deeply"),
        ("a.jsonl", '{"tokens": ["好", null], "tags": ["O", "O"]}', "row 1: `tokens` .* no null"),
        ("a.jsonl", '{"text": "好", "label": [[0, 1, "\\ud83d"]]}', "row 1: .* surrogate"),
        ("a.parquet", "text", "not a whole Parquet file"),
    ],
    ids=lambda value: value[:12],
)
def test_broken_files_get_a_message(run, tmp_path, name, content, message):
    code, printed, messages = run("inspect", saved(tmp_path, name, content), "--entities")
    assert (code, printed) == (2, []) and re.search(f"{name}.*{message}", messages)


def test_a_workbook_with_broken_xml_gets_a_message(tmp_path):
    with pytest.raises(bfpf.InputError, match="a.xlsx: not an xlsx workbook, or a damaged"):
        bfpf.inspect(edit_sheet(workbook(tmp_path / "a.xlsx", [["文本"], ["好"]]), lambda xml: xml[:-150]))


def test_the_summary_and_the_warnings_of_inspect_and_of_training(run, base, tmp_path):
    rows = [*SIX, {**SIX[0], "label": "差评"}, {"text": "长" * 9000, "label": "好评。"}]
    content = "编号,评论,类别\n" + "".join(f"{n},{row['text']},{row['label']}\n" for n, row in enumerate(rows))
    file = saved(tmp_path, "a.csv", content, "gbk")
    code, printed, summary = run("inspect", file)
    assert (code, printed) == (0, rows)
    for part in (
        "CSV, gb18030",
        "used: '评论', '类别'. Unused: '编号'",
        "4  差评",
        "twins",
        "row 2 and row 8",
        "row 9: will be cut",
    ):
        assert part in summary
    trained = run("train", "classifier", file, "--out", tmp_path / "out", "--base", base, "--quick", "--max-steps", 1)[
        2
    ]
    assert [trained.count(line) for line in summary.splitlines() if line.startswith("warning")] == [1, 1, 1]


def test_inspect_imports_no_heavy_library(tmp_path):
    code = "import sys, bfpf; bfpf.inspect(sys.argv[1]); print({'torch', 'sklearn', 'transformers'} & set(sys.modules))"
    assert python(code, CASES / "six-joined.csv", cwd=tmp_path) == "set()\n"


def test_control_characters_in_a_label_do_not_reach_the_terminal(run, tmp_path, capsys):
    file = write_rows(tmp_path / "a.jsonl", [{"text": "好", "label": "\x1b[2J\x9b甲"}])
    _, [row], messages = run("inspect", file)
    assert row["label"] == "\x1b[2J\x9b甲" and "甲" in messages and not {"\x1b", "\x9b"} & set(messages)


@pytest.mark.parametrize(
    ("name", "content", "flag"),
    [
        ("a.jsonl", '{"text":"甲","labels":["价格","油耗"]}\n{"text":"乙","labels":[]}\n{"text":"丙"}', False),
        ("a.csv", "text,label\n甲,价格、油耗\n乙,无\n丙,\n", True),
        ("a.csv", "text,label\n甲,\"['价格', '油耗']\"\n乙,[]\n丙,\n", True),
        ("a.csv", "id,text,价格,油耗\n7,甲,1,1\n8,乙,0,0\n9,丙,,\n", True),
    ],
)
def test_several_labels_a_text(tmp_path, name, content, flag):
    expected = [{"text": "甲", "labels": ["价格", "油耗"]}, {"text": "乙", "labels": []}, {"text": "丙"}]
    assert bfpf.inspect(saved(tmp_path, name, content), multi_label=flag) == expected


def test_several_labels_in_a_table_suggest_the_flag(tmp_path, caplog):
    bfpf.inspect(saved(tmp_path, "a.csv", "text,价格,油耗\n甲,1,1\n乙,0,1\n"))
    assert "pass --multi-label" in caplog.text
    with pytest.raises(bfpf.InputError, match="row 2: .* pass --multi-label"):
        bfpf.inspect(saved(tmp_path, "a.csv", "text,label\n甲,价格、油耗\n乙,油耗\n"))
    assert bfpf.inspect(saved(tmp_path, "a.csv", "text,label\n甲,物流、配送\n乙,油耗\n"))[0]["label"] == "物流、配送"


def test_a_title_or_a_text_that_ends_like_a_header_is_not_one(tmp_path):
    with pytest.raises(bfpf.InputError, match="row 2: no text column"):
        texts(workbook(tmp_path / "a.xlsx", [["十月反馈内容"], ["编号", "原话"], [1, "很好"]]))
    lines = ["不错的内容,没有分类", *TEXTS]
    assert texts(saved(tmp_path, "a.txt", "\n".join(lines))) == lines


def test_one_column_of_sentences_needs_no_header(tmp_path):
    lines = ["很好，下次还来。", *TEXTS]
    assert texts(workbook(tmp_path / "a.xlsx", [[line] for line in lines])) == lines
    assert texts(saved(tmp_path, "a.csv", "\n".join(lines))) == lines


def test_what_a_chat_model_puts_around_a_file_is_skipped(tmp_path):
    table = "".join(f"{row['text']},{row['label']}\n" for row in SIX)
    assert bfpf.inspect(saved(tmp_path, "a.csv", f"```csv\ntext,label\n{table}```")) == SIX
    assert bfpf.inspect(saved(tmp_path, "a.jsonl", "\n".join(["```", "// 六行", *map(json.dumps, SIX), "```"]))) == SIX


def test_each_file_of_a_run_may_have_its_own_columns_but_some_file_must_have_a_named_one(base, tmp_path):
    test = [{"原话": row["text"][::-1], "类别": row["label"]} for row in SIX]
    options = {"base": base, "eval": test, "text_column": "原话", "quick": True, "max_steps": 1}
    assert bfpf.load(bfpf.train_classifier(SIX, tmp_path, **options)).labels == ["好评", "差评"]
    with pytest.raises(bfpf.InputError, match="--label-column: no file has '类型'"):
        bfpf.train_classifier(SIX, tmp_path, label_column="类型", **options)
