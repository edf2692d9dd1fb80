"""`--small` and `--width`, and texts that are read in windows."""

import json
import runpy
from unittest.mock import patch

import numpy as np
import pytest
from helpers import ENTITIES, REVIEWS, ROOT, keyword_texts, python, python_without_package, scores, write_rows

import bfpf
from bfpf.exporting.int8 import quantise
from bfpf.inference.model import Model
from bfpf.inference.torch_backend import TorchBackend
from bfpf.storage.models import open_model
from tokenization_bfpf import BfpfTokenizer

PIPELINE = """
import json, sys, transformers as t
assert t.AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True).prompt_encoder().shape[1] == 24
classify = t.pipeline("text-classification", sys.argv[1], trust_remote_code=True, top_k=None)
rows = classify(json.loads(sys.argv[2]), batch_size=2)
print(json.dumps([[own["score"] for own in sorted(row, key=lambda own: own["label"])] for row in rows]))
"""
LONG = [f"{'今天的是在了很一' * count}{word}" for count in (3, 40, 100) for word in "山水"]


@pytest.fixture(scope="module")
def small(base, tmp_path_factory):
    texts = keyword_texts("山水", 300, seed=0)
    fillers = ["今天的是在了很一" * count for count in (0, 0, 0, 1, 3, 9, 40, 100)]
    rows = [{"text": fillers[n // 2 % 8] + text, "label": "ab"[n % 2]} for n, text in enumerate(texts)]
    options = {"base": base, "width": 24, "max_length": 1000, "max_steps": 300}
    return bfpf.train_classifier(None, tmp_path_factory.mktemp("small"), teacher=rows, **options)


def test_the_end_of_a_long_text_decides(small):
    first, second = scores(small, LONG)[:, 0].reshape(-1, 2).T
    assert (first > second + 0.1).all()


def test_the_stock_pipeline_and_the_exports_agree(small, tmp_path):
    texts = [*LONG, "", "山[SEP]"]
    found = json.loads(python_without_package(PIPELINE, small, json.dumps(texts), cwd=tmp_path))
    np.testing.assert_allclose(found, scores(small, texts), atol=1e-5)
    bfpf.export(small, tmp_path / "export", float32=True)
    np.testing.assert_allclose(scores(tmp_path / "export", texts), found, atol=1e-4)


def test_an_int8_export_gives_the_rounded_models_scores_and_reads_the_end(small, tmp_path):
    """Rounding moves a single score of so narrow a model by up to a quarter, so the reference is rounded too."""
    with patch("bfpf.exporting.onnx.quantise", wraps=quantise) as spy:
        bfpf.export(small, tmp_path)
    rounded, texts = Model(TorchBackend(spy.call_args.args[0], open_model(small).tokenizer)), [*LONG, "", "山[SEP]"]
    expected = [list(row["scores"].values()) for row in rounded.predict(texts)]
    np.testing.assert_allclose(scores(tmp_path, texts), expected, atol=0.02)
    assert np.abs(scores(tmp_path, texts) - scores(small, texts)).mean() < 0.1
    first, second = scores(tmp_path, LONG)[:, 0].reshape(-1, 2).T
    assert (first > second + 0.1).all()


@pytest.mark.long
def test_an_earlier_release_refuses_what_it_would_misread(small, released_code, tmp_path):
    code = "import sys, bfpf\ntry: bfpf.load(sys.argv[1])\nexcept bfpf.InputError as error: print(error)"
    assert "Upgrade bfpf" in python(code, small, cwd=tmp_path, PYTHONPATH=str(released_code("e6bc023")))


def test_an_adapter_trains_on_it(small, tmp_path):
    out = bfpf.train_classifier(REVIEWS, tmp_path, base=small, adapter=True, quick=True, max_steps=2)
    assert bfpf.load(out).labels == ["好评", "差评"]


@pytest.mark.parametrize("kind", ["pairs", "several", "tagger"])
def test_every_task_can_be_small_and_little_text_is_named(base, tmp_path, caplog, kind):
    rows = {
        "pairs": [{**row, "text_pair": "好"} for row in REVIEWS[:8]],
        "several": [{"text": row["text"], "labels": ["甲", "乙"][: n % 3]} for n, row in enumerate(REVIEWS[:9])],
        "tagger": ENTITIES[:4],
    }[kind]
    train = bfpf.train_ner if kind == "tagger" else bfpf.train_classifier
    model = bfpf.load(train(rows, tmp_path, base=base, small=True, max_steps=2))
    assert model.backend.model.config.hidden_size == 8 and len(model.predict(rows)) == len(rows)
    assert "too few for a small model" in caplog.text


def test_the_example_adds_a_class_and_keeps_the_others(small, tmp_path):
    example = runpy.run_path(ROOT / "examples/add_a_class.py")
    inputs = BfpfTokenizer.from_pretrained(small)(LONG[:2], padding=True, return_tensors="pt")
    kept = example["with_classes"](small, ["c", "a"]).eval()(**inputs).logits[:, :2].softmax(1)
    np.testing.assert_allclose(kept.detach(), scores(small, LONG[:2]), atol=1e-5)
    rows = [{"text": text, "label": "abc"[n % 3]} for n, text in enumerate(keyword_texts("山水京", 120, seed=1))]
    example["main"](str(small), str(write_rows(tmp_path / "a.jsonl", rows)), str(tmp_path / "m"))
    assert bfpf.evaluate(tmp_path / "m", rows)["accuracy"] > 0.8


def test_it_can_be_pruned_further(small, tmp_path):
    assert bfpf.prune(small, keyword_texts("山水", 60, seed=3), tmp_path, width=8)["agreement"] > 0.8
    assert scores(tmp_path, LONG[:2]).argmax(1).tolist() == [0, 1]


def test_the_table_reads_on_where_the_encoder_stops(base, tmp_path):
    filler = "今天的是在了很一" * 5
    rows = [{"text": filler + text, "label": "ab"[n % 2]} for n, text in enumerate(keyword_texts("山水", 500, seed=0))]
    out = bfpf.train_classifier(None, tmp_path / "m", teacher=rows, base=base, width=16, max_length=16, max_steps=5)
    texts = [filler + word for word in "山水"]
    first, second = scores(out, texts)[:, 0]
    assert first > second + 0.3
    bfpf.export(out, tmp_path / "export", float32=True)
    np.testing.assert_allclose(scores(tmp_path / "export", texts), scores(out, texts), atol=1e-4)
