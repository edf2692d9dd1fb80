"""A small classifier whose n-grams answer the easy texts."""

import json

import numpy as np
import pytest
from helpers import ROOT, in_node, keyword_texts, leaves, python_without_package, scores

import bfpf
from bfpf.inference.torch_backend import recording

PIPELINE = """
import json, sys, transformers as t
classify = t.pipeline("text-classification", sys.argv[1], trust_remote_code=True, top_k=None)
rows = classify(sys.argv[2:], batch_size=3)
print(json.dumps([[entry["score"] for entry in sorted(row, key=lambda entry: entry["label"])] for row in rows]))
"""
EASY, HARD = ["山山", "水水"], ["不山山", "水水没"]
TEXTS = [*EASY, *HARD, "今天", "山水", "今天的是" * 30 + "山", *keyword_texts("山水", 20, seed=3)]


@pytest.fixture(scope="module")
def gated(bert, tmp_path_factory):
    rows = [{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(keyword_texts("山水", 40, seed=0))]
    options = {"base": bert, "width": 16, "max_steps": 20, "unlabeled": keyword_texts("山水", 4000, seed=1)}
    return bfpf.train_classifier(rows, tmp_path_factory.mktemp("gated"), quick=True, **options)


def test_the_encoder_reads_only_the_hard_texts(gated):
    model = bfpf.load(gated)
    assert model.backend.model.config.ngram_margin is not None
    model.backend.model.config.ngram_margin = 0.01
    for texts, read in ((EASY, 0), (EASY + HARD, 2)):
        with recording([layer := model.backend.model.prompt.answers]) as calls:
            assert [result["label"] for result in model.predict(texts)][:2] == ["a", "b"]
        assert len(calls[layer][1]) - 1 == read  # The batch begins with an empty row.


def test_an_older_gate_leaves_a_short_negation_to_the_encoder_alone(gated):
    """Up to version 5 there was one table."""
    model = bfpf.load(gated)
    network, vocabulary = model.backend.model, model.backend.tokenizer.plain
    network.config.update({"gate_buckets": 0, "ngram_margin": 0.0})
    network.config.negation_tokens = list(map(vocabulary.token_to_id, "不没"))
    before = [result["score"] for result in model.predict(EASY + HARD)]
    network.prompt.ngrams.table.weight.data *= 2
    after = [result["score"] for result in model.predict(EASY + HARD)]
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, False, True, True]


def test_no_answer_depends_on_its_batch_or_on_what_runs_it(gated, tmp_path):
    expected = scores(gated, TEXTS)
    model = bfpf.load(gated)
    np.testing.assert_allclose([list(model.predict(text)["scores"].values()) for text in TEXTS], expected, atol=1e-5)
    piped = json.loads(python_without_package(PIPELINE, gated, *TEXTS, cwd=tmp_path))
    np.testing.assert_allclose(piped, expected, atol=1e-5)
    bfpf.export(gated, out := tmp_path / "export", float32=True)
    for count in (2, len(TEXTS)):
        np.testing.assert_allclose(scores(out, TEXTS[:count]), expected[:count], atol=1e-4)
    if (ROOT / "js/node_modules").is_dir():
        rows = [{"text": text} for text in TEXTS]
        assert leaves(json.loads(in_node(out, rows).stdout)) == pytest.approx(leaves(model.predict(rows)), abs=1e-3)
