"""Every job runs with its model on another device than the CPU."""

import numpy as np
import pytest
import torch
from helpers import DATA, ENTITIES, REVIEWS, keyword_texts, scores
from simulated_gpu import GPU, simulated_gpu

import bfpf

POOL = keyword_texts("好差", 320, seed=0)
SEVERAL = [{"text": row["text"], "labels": ["甲", "乙"][: n % 3]} for n, row in enumerate(REVIEWS)]


@pytest.fixture(autouse=True)
def gpu(base, classifier, tagger, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("there is a real GPU, on which all the other tests run")
    with simulated_gpu(monkeypatch):
        yield


def test_planted_mistakes_are_caught(classifier, monkeypatch):
    with pytest.raises(TypeError, match="to numpy"):
        (2 * torch.ones(3).to(GPU)).numpy()
    model = bfpf.load(classifier)
    assert model.backend.model.device == GPU
    monkeypatch.setattr(
        "bfpf.inference.torch_backend.tensors",
        lambda batch, _: {name: torch.from_numpy(own) for name, own in batch.items()},
    )
    with pytest.raises(RuntimeError, match="same device"):
        model.predict("好")


def test_pretraining(bert, tmp_path):
    assert bfpf.load(bfpf.pretrain(DATA / "corpus.txt", tmp_path, base=bert, max_steps=2)).predict("[MASK]好")["masks"]


def test_a_base_from_a_teacher_and_a_quick_classifier_on_it(bert, tmp_path):
    base = bfpf.pretrain([f"{text}。{text}。" for text in POOL[:40]], tmp_path / "base", teacher=bert, max_steps=2)
    model = bfpf.train_classifier(REVIEWS, tmp_path / "m", base=base, quick=True, max_steps=2)
    assert np.isfinite(scores(model)).all()


@pytest.mark.parametrize("kind", ["small", "several", "adapter", "file", "model", "windows"])
def test_classifiers(base, classifier, tmp_path, kind):
    options = {
        "small": {"width": 16, "unlabeled": POOL, "max_unlabeled": 320},
        "several": {"data": SEVERAL, "unlabeled": POOL, "max_unlabeled": 30},
        "adapter": {"adapter": True, "unlabeled": POOL, "max_unlabeled": 30},
        "file": {"teacher": [{"text": text, "label": "好评"} for text in POOL[:30]]},
        "model": {"teacher": classifier, "unlabeled": POOL, "max_unlabeled": 30},
        "windows": {"max_length": 600, "quick": True},
    }[kind]
    model = bfpf.train_classifier(out=tmp_path / "m", base=base, max_steps=2, **{"data": REVIEWS, **options})
    assert np.isfinite(scores(model, ["好" * 500, "差"])).all()


@pytest.mark.parametrize("kind", ["small", "adapter", "pcbert", "model"])
def test_taggers(base, tagger, tmp_path, kind):
    (tmp_path / "words").write_text("北京", encoding="utf-8")
    options = {
        "small": {"width": 16, "unlabeled": POOL, "max_unlabeled": 30, "data": ENTITIES[:2]},
        "adapter": {"adapter": True},
        "pcbert": {"source": ENTITIES[:3], "lexicon": tmp_path / "words", "data": ENTITIES[:2]},
        "model": {"teacher": tagger, "unlabeled": POOL, "max_unlabeled": 30},
    }[kind]
    model = bfpf.train_ner(out=tmp_path / "m", base=base, max_steps=2, **{"data": ENTITIES, **options})
    assert bfpf.load(model).predict("张伟在北京" * 50)["text"]


def test_pruning_and_export(classifier, tmp_path):
    assert bfpf.prune(classifier, POOL[:60], tmp_path / "m", width=16)["after"]["width"] == 16
    assert bfpf.export(tmp_path / "m", tmp_path / "e", float32=True)["agreement"] == 1


def test_annotation(bert):
    with bfpf.Annotation(keyword_texts("山水", 30, seed=9), base=bert) as work:
        work.wait()
        assert work.status()["features"] == work.status()["texts"] and not work.status()["failure"]


def test_the_closed_form_with_its_gate_and_its_entities(tmp_path):
    rows = [{**row, "情感": REVIEWS[n]["label"]} for n, row in enumerate(ENTITIES)]
    tagged = bfpf.train_model(rows, tmp_path / "a", targets=["情感", "entities:entities"], quick=True)
    assert bfpf.load(tagged).predict(ENTITIES[0]["text"])["targets"]["entities"]["entities"]
    with bfpf.Annotation(texts := keyword_texts("好差", 3000, seed=0), quick=True) as work:
        for number in range(20):
            work.answer(number, "甲乙"["差" in texts[number]])
        assert bfpf.load(work.train(tmp_path / "b")).backend.model.config.ngram_margin is not None


def test_no_kernel_is_fetched_from_the_hub(classifier):
    assert not bfpf.load(classifier).backend.model.use_kernels
