import json
import random

import pytest
from datasets import ClassLabel, Dataset, Features, List, Value
from helpers import write_rows

from bfpf import InputError
from bfpf.data.entities.lexicon import read_lexicon
from bfpf.data.entities.reading import read_tagged
from bfpf.data.entities.tags import tag_names, to_spans, to_tag_ids
from bfpf.data.examples import Span, TaggedExample
from bfpf.data.options import ReadOptions
from bfpf.data.texts import read_texts
from bfpf.training.stages import fingerprint

TEXT = "张三丰去#京沪"
CLEAN = [TaggedExample(TEXT, [Span(0, 3, "PER"), Span(5, 6, "LOC"), Span(6, 7, "LOC")])]
SPANS = [{"start": start, "end": end, "label": label} for start, end, label in CLEAN[0].spans]
STUDIO = [{**span, "text": TEXT[span["start"] : span["end"]], "labels": [span["label"]]} for span in SPANS]


def read(folder, content, name="a.txt"):
    (folder / name).write_text(content, encoding="utf-8")
    return read_tagged(folder / name, ReadOptions())


def columns(tags, separator=" "):
    return "".join(f"{token}{separator}{tag}\n" for token, tag in zip(TEXT, tags.split(), strict=False))


@pytest.mark.parametrize(
    "content",
    [
        columns("B-PER I-PER I-PER O O B-LOC B-LOC"),
        columns("I-PER I-PER I-PER O O I-LOC B-LOC", "\t"),
        columns("B-PER I-PER E-PER O O S-LOC S-LOC", " \t"),
        columns("B-PER M-PER E-PER O O S-LOC S-LOC", "  "),
        columns("B-PER I-PER L-PER O O U-LOC U-LOC"),
        "-DOCSTART- O\n\n" + columns("B_PER I_PER I_PER O O B_LOC B_LOC", " n B-NP ") + "\n\n",
        "# text = 张三丰 O\n1\t张三\tB-PER\t-\n2\t丰\tI-PER\t-\n3\t去#\tO\t-\n4\t京\tB-LOC\t-\n5\t沪\tB-LOC\t-\n",
    ],
)
def test_conll_in_any_scheme(tmp_path, content):
    assert read(tmp_path, content) == CLEAN


@pytest.mark.parametrize(
    "row",
    [
        {"text": TEXT, "entities": SPANS[::-1] + SPANS[:1]},
        {"text": TEXT, "label": {"PER": {"张三丰": [[0, 2]]}, "LOC": {"京": [[5, 5]], "沪": [[6, 6]]}}},
        {"text": TEXT, "label": [list(span.values()) for span in SPANS]},
        {"text": TEXT, "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in CLEAN[0].spans]},
        {"data": {"text": TEXT}, "annotations": [{"result": [{"value": span} for span in STUDIO]}]},
        {"text": TEXT, "entities": [[float(start), f"{end}.0", label] for start, end, label in CLEAN[0].spans]},
        {"text": TEXT, "label": STUDIO},
        {"tokens": ["张三丰", "去#", "京", "沪"], "ner_tags": ["B-PER", "O", "B-LOC", "B-LOC"]},
    ],
)
def test_json_forms(tmp_path, row):
    assert read(tmp_path, json.dumps(row), "a.jsonl") == read(tmp_path, json.dumps([row]), "a.json") == CLEAN


def test_a_dataset_with_numbered_tags():
    features = Features(
        {"tokens": List(Value("string")), "ner_tags": List(ClassLabel(names=tag_names(["PER", "LOC"])))}
    )
    dataset = Dataset.from_list([{"tokens": list(TEXT), "ner_tags": [1, 2, 2, 0, 0, 3, 3]}], features)
    assert read_tagged(dataset, ReadOptions()) == CLEAN


def test_spaces_words_and_browser_offsets(tmp_path):
    assert read(tmp_path, "New B-LOC\nYork I-LOC\n很 O\n\na B-X\nb I-X\n  O\n　 O\n") == [
        TaggedExample("New York很", [Span(0, 8, "LOC")]),
        TaggedExample("ab 　", [Span(0, 2, "X")]),
    ]
    row = {"text": "😀张三 好", "label": [{"start": 2, "end": 5, "text": "张三 ", "labels": ["PER"]}]}
    assert read_tagged([row], ReadOptions())[0].spans == [Span(1, 3, "PER")]


def test_the_text_is_the_same_with_and_without_tags(tmp_path):
    (tmp_path / "a.conll").write_text(columns("B-PER E-LOC ? O O O O"), encoding="utf-8")
    (tmp_path / "b.conll").write_text("\n".join(TEXT), encoding="utf-8")
    assert [row.text for name in "ab" for row in read_texts(tmp_path / f"{name}.conll")] == [TEXT, TEXT]


@pytest.mark.parametrize("tags", ["O B-ORG M-ORG|M-ORG E-ORG O", "O B-ORG I-ORG|I-ORG I-ORG O"])
def test_an_entity_cut_between_sentences_counts_in_both(tmp_path, tags):
    examples = read(tmp_path, "\n".join(map(columns, tags.split("|"))), "a.conll")
    assert [example.spans for example in examples] == [[Span(1, 3, "ORG")], [Span(0, 2, "ORG")]]


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ("O B-LOC E-ORG", "row 3: E-ORG cannot follow B-LOC"),
        ("O B-LOC I-ORG", "row 3: I-ORG cannot follow B-LOC"),
        ("S-LOC B-LOC O", "row 3: O cannot follow B-LOC"),
        ("S-LOC B-LOC M-LOC O", "row 4: O cannot follow M-LOC"),
        ("O M-LOC E-LOC", "row 2: M-LOC cannot follow O"),
        ("S-LOC B-LOC", "row 2: the sentence's end"),
        ("O O X-LOC", "row 3: 'X-LOC' is not a tag"),
    ],
)
def test_bad_tags_name_the_row(tmp_path, tags, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, columns(tags), "a.conll")


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        ([[0, 3, "A"], [2, 4, "A"]], "overlap"),
        ([[5, 8, "A"]], "outside"),
        ([[2, 2, "A"]], "empty"),
        ([{"start": 1, "end": 3, "label": "A", "text": "张三"}], "exclusive"),
        ([[0, 1.5, "A"]], "whole numbers"),
        ([[0, float("inf"), "A"]], "whole numbers"),
        (["张三"], "not a list of spans"),
    ],
)
def test_bad_spans_name_the_row(tmp_path, entities, message):
    file = write_rows(tmp_path / "a.jsonl", [{"text": "好", "entities": []}, {"text": TEXT, "entities": entities}])
    with pytest.raises(InputError, match=f"a.jsonl, row 2: .*{message}"):
        read_tagged(file, ReadOptions())


def test_spans_survive_tags():
    generator, labels = random.Random(0), ["A", "B-2"]
    for _ in range(300):
        cuts = sorted(generator.sample(range(13), generator.randrange(2, 10)))
        pieces = zip(cuts, cuts[1:], strict=False)
        spans = [Span(start, end, generator.choice(labels)) for start, end in pieces if generator.random() < 0.6]
        ids = to_tag_ids([(place, place + 1) for place in range(12)], spans, labels)
        assert to_spans([tag_names(labels)[tag] for tag in ids], closed=False) == spans


@pytest.mark.parametrize(
    ("content", "types", "width"),
    [
        ("北京\n\n张三\n", ["", ""], 0),
        ("北京\t地名\r\n张三,人名\r\n", ["地名", "人名"], 0),
        ("北京，地名，已核对\n张三　人名\n", ["地名", "人名"], 0),
        ("北京 34 ns\n张三 5\n", ["ns", ""], 0),
        ("2 3\n北京 0.1 -2 3e-1 \n张三 1 2 3\n", ["", ""], 3),
    ],
)
def test_lexicons(tmp_path, content, types, width):
    (tmp_path / "words").write_text(content, encoding="utf-8")
    lexicon = read_lexicon(tmp_path / "words", 8)
    assert (lexicon.words, lexicon.types, lexicon.vectors.shape) == (["北京", "张三"], types, (2, width))


def test_a_lexicon_with_its_types_first_is_refused(tmp_path):
    (tmp_path / "words").write_text("地名,北京\n地名,上海\n人名,张三\n人名,李四\n", encoding="utf-8")
    with pytest.raises(InputError, match="Put the word first"):
        read_lexicon(tmp_path / "words", 8)


def test_other_vectors_make_another_lexicon(tmp_path):
    def stamp(last):
        lines = [f"词{n} 1 2 {last if n == 500 else 3}" for n in range(1000)]
        (tmp_path / "vectors.txt").write_text("\n".join(lines), encoding="utf-8")
        return fingerprint(read_lexicon(tmp_path / "vectors.txt", 8))

    assert stamp(3) == stamp(3) != stamp(4)
