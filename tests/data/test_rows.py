import json
import random

import openpyxl
import pandas
import pytest
from datasets import Dataset

from bfpf import InputError
from bfpf.data.labels.reading import read_labelled
from bfpf.data.labels.words import read_label_words
from bfpf.data.options import ReadOptions
from bfpf.data.texts import read_texts, sample_texts

CLEAN = [("物流很快，包装也很结实", "好评"), ("NA", "007"), ("null", "1.50"), ('他说"不好", 真的', "NA")]
CSV = 'text,label\n物流很快，包装也很结实,好评\nNA,007\nnull,1.50\n"他说""不好"", 真的",NA\n'
TSV = "label\ttext\n" + "".join(f"{label}\t{text}\n" for text, label in CLEAN)
ROWS = [{"text": text, "label": label} for text, label in CLEAN]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(source, **columns):
    return [(row.text, row.label) for row in read_labelled(source, ReadOptions(**columns)).rows]


def saved(folder, name, content, encoding="utf-8"):
    (folder / name).write_bytes(content.encode(encoding))
    return folder / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", "sep=;\n" + CSV.replace(",", ";").replace("; 真", ", 真")),
        ("a.csv", "评论\n,\n" + CSV.replace("NA,007", ",\n\nNA,007")),
        ("a.csv", CSV.replace("text,label", " Review ,类别,")),
        ("a.csv", CSV.replace("好评\n", " 好评 \ntext,label\n")),
        ("a.tsv", TSV),
        ("a.txt", TSV),
        ("a.jsonl", LINES + "\n"),
        ("a.json", LINES.replace('"1.50"', "1.50").replace('"text"', '"Sentence"')),
        ("a.json", json.dumps(ROWS, ensure_ascii=False, indent=2)),
        ("no suffix", LINES),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content, encoding):
    assert read(saved(tmp_path, name, content, encoding)) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_a_file_longer_than_the_encoding_sample(tmp_path, encoding):
    generator = random.Random(0)
    texts = ["".join(generator.choices("上海的物流很快a，", k=generator.randrange(1, 40))) for _ in range(12_000)]
    assert [row.text for row in read_texts(saved(tmp_path, "a.txt", "\n".join(texts), encoding))] == texts


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["说明"])
    sheet = book.create_sheet()
    for row in (["十月的评论"], [], ["文本", "标签"], ["NA", 7], [], [12, 1.0], ["好", "007"]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [("NA", "007"), ("12", "1"), ("好", "007")]


def test_rows_in_memory():
    assert read(ROWS) == read(Dataset.from_list(ROWS)) == read(pandas.DataFrame(ROWS)) == CLEAN


def test_quotation_marks_in_a_typed_tsv_are_text(tmp_path):
    file = saved(tmp_path, "a.tsv", 'text\tlabel\n"好"他说\t1\n"没写完\t0\n')
    assert read(file) == [('"好"他说', "1"), ('"没写完', "0")]


@pytest.mark.parametrize("texts", [["血型 O"], ["给我发 e-mail", "查一下 e-mail"]])
def test_short_plain_text_is_not_taken_for_conll(tmp_path, texts):
    assert [row.text for row in read_texts(saved(tmp_path, "a.txt", "\n".join(texts)))] == texts


def test_named_columns(tmp_path):
    file = saved(tmp_path, "a.csv", "text,标题,星级\n甲,乙,5\n")
    assert read(file, text="标题", label="星级") == [("乙", "5")]


def test_plain_text_keeps_blank_lines_and_odd_separators(tmp_path):
    texts = ["[哈哈]好", "", "  ", "甲\u2028乙", "007"]
    assert [row.text for row in read_texts(saved(tmp_path, "a.txt", "\n".join(texts) + "\n"))] == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "好,1\n差,0\n", "row 1: no text column"),
        ("a.csv", "text,label\n好,1\n好,很好,1\n", "row 3: 3 cells"),
        ("a.csv", 'text,label\n好,1\n"好,1\n差,0\n', "row 3: a quotation mark"),
        ("a.csv", "内容,评论,label\n好,好,1\n", "--text-column"),
        ("a.csv", "text,label,label\n好,0,1\n", "--label-column"),
        ("a.jsonl", '{"text": "好", "label": 1}\n{"text": "差"', "row 2: not valid JSON"),
        ("a.jsonl", '{"text": "好", "label": [[1], 2]}', "row 1: the label is a list"),
        ("a.jsonl", '{"text": "\\ud83d", "label": 1}', "row 1: .* surrogate"),
        ("a.txt", "好" * 1_000_001, "line 1: over 1,000,000"),
        ("a.xlsx", "text,label", "not an xlsx"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    "content",
    ['{"0": "差", "a b": "好"}', "0\t差\r\na b\t好\r\n", "标签,词\n0，差\n\na b: 好", '"0","差",备注\n"a b","好",'],
)
def test_label_words(tmp_path, content):
    assert read_label_words(saved(tmp_path, "words", content)) == {"0": "差", "a b": "好"}


def test_a_title_among_label_words_is_not_taken_for_a_label(tmp_path):
    with pytest.raises(InputError, match="row 1: '词表' has no word"):
        read_label_words(saved(tmp_path, "words", "词表\n0\t差\n"))


def test_a_pool_is_drawn_from_the_whole_file():
    rows, count = sample_texts([str(number) for number in range(1000)] + [" "], ReadOptions(), 100)
    assert (len(rows), count) == (100, 1000)
    assert 30 < sum(int(row.text) >= 500 for row in rows) < 70
