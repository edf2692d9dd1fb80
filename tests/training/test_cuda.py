"""Skipped without a GPU. With one, the fixtures themselves are trained on it."""

import numpy as np
import pytest
import torch
from helpers import DATA, ENTITIES, REVIEWS, TEXTS, scores
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

import bfpf
from tokenization_bfpf import BfpfTokenizer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_the_gpu_scores_like_the_cpu(classifier):
    assert bfpf.load(classifier).backend.model.device.type == "cuda"
    inputs = BfpfTokenizer.from_pretrained(classifier)(TEXTS, padding=True, return_tensors="pt")
    expected = AutoModelForSequenceClassification.from_pretrained(classifier)(**inputs).logits.softmax(-1)
    np.testing.assert_allclose(scores(classifier), expected.detach(), atol=0.05)


def test_the_crf_stays_in_float32_under_autocast(tagger):
    model = AutoModelForTokenClassification.from_pretrained(tagger).cuda().train()
    inputs = BfpfTokenizer.from_pretrained(tagger)("张伟在北京", return_tensors="pt").to("cuda")
    with torch.autocast("cuda", torch.bfloat16):
        output = model(**inputs, labels=torch.zeros_like(inputs.input_ids))
    assert output.loss.dtype == output.logits.dtype == torch.float32 and output.loss.isfinite()


def test_pcbert_teaches(base, tmp_path):
    options = {"source": ENTITIES, "unlabeled": DATA / "unlabeled.txt", "learning_rate": 3e-3, "max_steps": 100}
    assert bfpf.evaluate(bfpf.load(bfpf.train_ner(ENTITIES, tmp_path, base=base, **options)), ENTITIES)["f1"] > 0.7


def test_compiled_training_gives_the_plain_result(base, tmp_path):
    plain, compiled = (
        scores(bfpf.train_classifier(REVIEWS, tmp_path / str(flag), base=base, quick=True, compile=flag))
        for flag in (False, True)
    )
    np.testing.assert_allclose(compiled, plain, atol=0.05)
