"""Each fast path gives the plain path's result."""

import random
from unittest.mock import patch

import numpy as np
import pytest
from helpers import ENTITIES, REVIEWS, scores, spans

import bfpf
from bfpf.data.examples import Example
from bfpf.exporting.int8 import quantise
from bfpf.inference import onnx_backend, piecewise
from bfpf.inference.batching import collate, encode, plain_copy
from bfpf.inference.model import Model
from bfpf.inference.torch_backend import TorchBackend
from bfpf.storage.models import open_model
from tokenization_bfpf import BfpfTokenizer

PIECES = [
    *"北京天气龘，。“…Ａ１ éΣ한😀𠮷\u0301\u200b\u3000\n\0",
    "iPhone15",
    "[MASK]",
    "[SEP]",
    "##",
    "a" * 120,
    "👨‍👩‍👧",
]
POOL = [first["text"][:8] + second["text"][8:] for first in REVIEWS for second in REVIEWS[:4]]


@pytest.mark.parametrize("added", [[], ["北京"]])
@pytest.mark.parametrize("split_characters", [False, True])
def test_piecewise_tokens_and_offsets_are_the_tokenizers(bert, monkeypatch, split_characters, added):
    monkeypatch.setattr(piecewise, "_MOST_PIECES", 40)
    tokenizer = BfpfTokenizer.from_pretrained(bert, split_characters=split_characters)
    tokenizer.add_tokens(added)
    plain, generator = plain_copy(tokenizer.backend_tokenizer), random.Random(0)
    fast = piecewise.PiecewiseTokenizer(plain)
    for _ in range(500):
        text = "".join(generator.choices(PIECES, k=generator.randrange(12)))
        expected = plain.encode(text, add_special_tokens=False)
        assert (fast.ids(text), fast.offsets(text)) == (expected.ids, expected.offsets), text


def test_a_batch_is_the_tokenizers(bert):
    tokenizer, pairs = BfpfTokenizer.from_pretrained(bert), [("物流很快", "好"), ("", "北京 iphone"), ("好", " ")]
    fast = piecewise.PiecewiseTokenizer(plain_copy(tokenizer.backend_tokenizer))
    batch = collate(encode(fast, [Example(*pair) for pair in pairs], 128))
    assert {name: part.tolist() for name, part in batch.items()} == dict(tokenizer(pairs, padding=True))


@pytest.fixture(scope="module")
def pruned(classifier, tmp_path_factory):
    out = tmp_path_factory.mktemp("pruned")
    bfpf.prune(classifier, POOL, out, width=24)
    return out


def test_fixed_int8_scales_add_no_error_to_the_rounding_and_ignore_the_batch(pruned, tmp_path):
    with patch("bfpf.exporting.onnx.quantise", wraps=quantise) as spy:
        bfpf.export(pruned, tmp_path)
    rounded = Model(TorchBackend(spy.call_args.args[0], open_model(pruned).tokenizer))
    found, model = scores(tmp_path, POOL), bfpf.load(tmp_path)
    assert np.abs(found - [list(row["scores"].values()) for row in rounded.predict(POOL)]).mean() < 1e-3
    assert 0 < np.abs(found - scores(pruned, POOL)).mean() < 0.04
    assert np.abs(found - [list(model.predict(text)["scores"].values()) for text in POOL]).mean() < 1e-3


def test_batches_on_several_threads_keep_their_order(pruned, tmp_path, monkeypatch):
    bfpf.export(pruned, tmp_path)
    monkeypatch.setattr("bfpf.inference.predictor._CHUNK_ROWS", 100)
    monkeypatch.setattr(onnx_backend, "BATCH_TOKENS", 200)
    found = []
    for cores in (1, 3):
        monkeypatch.setattr(onnx_backend, "_cores", lambda cores=cores: cores)
        found.append(scores(tmp_path, POOL * 5))
    np.testing.assert_array_equal(*found)


def test_rows_decoded_together_get_the_entities_that_each_gets_alone(tagger, monkeypatch):
    monkeypatch.setattr("bfpf.inference.outputs._DECODE_TOKENS", 100)
    model, texts = bfpf.load(tagger), [row["text"] * (1 + number % 3 * 6) for number, row in enumerate(ENTITIES)]
    assert list(map(spans, model.predict(texts))) == [spans(model.predict(text)) for text in texts]
