import random
import unicodedata

import pytest
from transformers import BertTokenizer

from tokenization_bfpf import BfpfTokenizer


@pytest.mark.parametrize("text", ["我买了iPhone和AAA电池", "他说“很好”……——", "ＡＢＣ１２３"])
def test_no_unknown_tokens_where_bert_has_them(bert, base, text):
    assert "[UNK]" in BertTokenizer.from_pretrained(bert).tokenize(text)
    for folder in (bert, base):
        assert "[UNK]" not in BfpfTokenizer.from_pretrained(folder).tokenize(text)


def test_ids_are_berts(bert):
    pair = "物流很快，iphone 15很好。", "是[MASK]的"
    assert dict(BfpfTokenizer.from_pretrained(bert)(*pair)) == dict(BertTokenizer.from_pretrained(bert)(*pair))


def test_a_vocabulary_with_capitals_keeps_them(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nA\na\n")
    assert BfpfTokenizer.from_pretrained(tmp_path).tokenize("A a Ａ") == ["A", "a", "A"]


@pytest.mark.parametrize("split_characters", [False, True])
def test_offsets_point_into_the_text_as_given(bert, split_characters):
    tokenizer = BfpfTokenizer.from_pretrained(bert, split_characters=split_characters)
    noise = [
        "👨‍👩‍👧",
        "  ",
        "　",
        "σπδ",
        "𠮷",
        "\u200b",
        "\ufeff",
        "İ",
        "é",
        "e\u0301",
        "……",
        "ＡＢ",
        "iPhone15",
        "\n",
        "한",
    ]
    generator = random.Random(0)
    for _ in range(300):
        before, after = ("".join(generator.choices(noise, k=generator.randrange(6))) for _ in range(2))
        text = before + "张三" + after
        found = tokenizer(text, return_offsets_mapping=True, add_special_tokens=False)
        place = found.tokens().index("张")
        assert found.offset_mapping[place : place + 2] == [(len(before) + n, len(before) + n + 1) for n in (0, 1)]
        covered = {index for start, end in found.offset_mapping for index in range(start, end)}
        assert covered >= {index for index, mark in enumerate(text) if unicodedata.category(mark)[0] in "LNPS"}


def test_splitting_characters_survives_saving(bert, tmp_path):
    BfpfTokenizer.from_pretrained(bert, split_characters=True).save_pretrained(tmp_path)
    assert BfpfTokenizer.from_pretrained(tmp_path).tokenize("iPhone15") == list("iphone15")
