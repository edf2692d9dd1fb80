"""Emoji in a BERT that has none."""

import pytest
import torch
from transformers import BertConfig, BertForPreTraining, BertTokenizer

from bfpf.data.examples import Example
from bfpf.fitting.architecture import load_backbone
from bfpf.storage.checkpoints import load_base
from bfpf.teaching.features.deep import DeepFeatures


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """It can spell the names of 😍 (花痴), 🤮 (呕吐) and 👍 (拇指向上), and what 👍 means (真棒)."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"这是方面的内容花痴呕吐好拇指向上真棒"]
    folder, sizes = tmp_path_factory.mktemp("named"), {"hidden_size": 16, "num_attention_heads": 2}
    BertForPreTraining(BertConfig(vocab_size=len(tokens), num_hidden_layers=2, **sizes)).save_pretrained(folder)
    BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    return folder


def test_a_students_emoji_starts_from_its_name(named):
    for model, tokenizer in (load_base(named), load_backbone(named, None, 128)):
        encoded = tokenizer("好😍\ufe0f🤮", add_special_tokens=False, return_offsets_mapping=True)
        assert encoded.tokens() == ["好", "😍", "🤮"] and encoded["offset_mapping"][2] == (3, 4)
        embeddings = model.get_input_embeddings().weight
        name = tokenizer.convert_tokens_to_ids(list("花痴"))
        torch.testing.assert_close(embeddings[encoded["input_ids"][1]], embeddings[name].mean(0))


def test_a_teacher_reads_an_emoji_as_its_name(named):
    love, name, sick = torch.cat(
        DeepFeatures.open([named], False).of(list(map(Example, ["好😍", "好花痴", "好🤮"]))), 1
    )
    assert torch.allclose(love, name, atol=1e-3) and not torch.allclose(love, sick, atol=1e-3)


def test_an_emoji_whose_name_describes_a_picture_is_read_by_its_use(named):
    texts = list(map(Example, ["好👍", "好真棒", "好拇指向上"]))
    thumb, use, picture = torch.cat(DeepFeatures.open([named], False).of(texts), 1)
    assert torch.allclose(thumb, use, atol=1e-3) and not torch.allclose(thumb, picture, atol=1e-3)
