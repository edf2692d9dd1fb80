"""Random examples, written in each format by other code than the reader's, come back as they were."""

import csv
import gzip
import json
import random

import openpyxl
import pandas
import pytest
from helpers import spans, write_rows

import bfpf

PIECES = [*"物流很快质量差，。", "😀", "𠮷", "iPhone", "007", "NA", '"', ",", ";", "'", "\\", "[", "#", " ", "\n", "\t"]
TYPES = ["人名", "LOC", "PER.NAM"]


def random_text(generator, pieces):
    return "很" + "".join(generator.choices(pieces, k=generator.randrange(12))) + "好"


def write_table(file, rows, delimiter, encoding):
    with file.open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([list(rows[0]), *(row.values() for row in rows)])


def write_sheet(file, rows):
    book = openpyxl.Workbook()
    for row in [list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append(row)
    book.save(file)


def studio(text, values):
    return {"data": {"text": text}, "annotations": [{"result": [{"value": value} for value in values]}]}


LABELLED = {
    "a.jsonl": write_rows,
    "a.json": lambda file, rows: file.write_text(json.dumps(rows, indent=1)),
    "a.jsonl.gz": lambda file, rows: file.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode())),
    "a.csv": lambda file, rows: write_table(file, rows, ",", "utf-8-sig"),
    "gbk.csv": lambda file, rows: write_table(file, rows, ";", "gb18030"),
    "a.tsv": lambda file, rows: write_table(file, rows, "\t", "utf-16"),
    "a.xlsx": write_sheet,
    "a.parquet": lambda file, rows: pandas.DataFrame(rows).to_parquet(file),
    "studio.json": lambda file, rows: write_rows(file, [studio(r["text"], [{"choices": [r["label"]]}]) for r in rows]),
    "fasttext.txt": lambda file, rows: file.write_text(
        "".join(f"__label__{row['label']} {row['text']}\n" for row in rows), encoding="utf-8"
    ),
}


@pytest.mark.parametrize("name", LABELLED)
def test_labelled_texts(tmp_path, name):
    pieces = PIECES[:-2] if name == "fasttext.txt" else PIECES[:-1] if name == "a.tsv" else PIECES
    for seed in range(15):
        generator = random.Random(seed)
        labels = ["好评", "007", "NA", "1.50", "S-退货"]
        rows = [{"text": random_text(generator, pieces), "label": generator.choice(labels)} for _ in range(12)]
        LABELLED[name](tmp_path / name, rows)
        assert bfpf.inspect(tmp_path / name) == rows, seed


def utf16(text, place):
    return len(text[:place].encode("utf-16-le")) // 2


def conll(text, found):
    tags = ["O"] * len(text)
    for start, end, label in found:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return "".join(f"{character}\t{tag}\n" for character, tag in zip(text, tags, strict=True))


def inline(text, found):
    for start, end, label in reversed(found):
        text = f"{text[:start]}[{text[start:end]}]({label}){text[end:]}"
    return text


TAGGED = {
    "doccano.jsonl": lambda text, found: {
        "id": 1,
        "text": text,
        "label": [[utf16(text, a), utf16(text, b), c] for a, b, c in found],
    },
    "spans.jsonl": lambda text, found: {"text": text, "entities": found},
    "inclusive.jsonl": lambda text, found: {
        "text": text,
        "entities": [{"start_idx": a, "end_idx": b - 1, "type": c, "entity": text[a:b]} for a, b, c in found],
    },
    "studio.jsonl": lambda text, found: studio(
        text, [{"start": utf16(text, a), "end": utf16(text, b), "text": text[a:b], "labels": [c]} for a, b, c in found]
    ),
    "a.conll": conll,
    "inline.txt": inline,
}


@pytest.mark.parametrize("name", TAGGED)
def test_entities(tmp_path, name):
    for seed in range(15):
        generator, examples = random.Random(seed), []
        for _ in range(8):
            text = random_text(generator, [*"物流很快，。😀𠮷a7"])
            cuts = sorted(generator.sample(range(len(text) + 1), generator.randrange(2, len(text) + 1)))
            pieces = zip(cuts, cuts[1:], strict=False)
            examples.append((text, [(a, b, generator.choice(TYPES)) for a, b in pieces if generator.random() < 0.6]))
        rows = [TAGGED[name](*example) for example in examples]
        lines = [row if isinstance(row, str) else json.dumps(row) for row in rows]
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        found = bfpf.inspect(tmp_path / name, entities=True)
        assert [(row["text"], spans(row)) for row in found] == examples, seed
        assert bfpf.inspect(found, entities=True) == found
