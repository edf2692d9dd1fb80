import json

import numpy as np
import pytest
import torch
from helpers import ENTITIES, REVIEWS, TEXTS, TOPICS, metrics, python_without_package, scores, spans
from sklearn.linear_model import Ridge
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

import bfpf
from bfpf.data.examples import Example
from bfpf.inference.batching import encode
from bfpf.inference.torch_backend import TorchBackend
from bfpf.narrowing import calibration
from bfpf.storage.models import open_model
from bfpf.tuning.linear import least_squares

POOL = [first["text"][:8] + second["text"][8:] for first in REVIEWS for second in REVIEWS[:12]]
SENTENCES = [first["text"] + second["text"] for first in ENTITIES for second in ENTITIES[:12]]


@pytest.fixture(scope="module")
def pruned(classifier, tmp_path_factory):
    out = tmp_path_factory.mktemp("pruned")
    bfpf.prune(classifier, POOL, out, width=16)
    return out


def test_a_classifier_keeps_its_answers_and_says_so(classifier, pruned):
    report = metrics(pruned)["pruning"]
    assert (report["before"]["width"], report["after"]["width"]) == (32, 16)
    assert sum(report["after"]["heads"]) < sum(report["before"]["heads"]) and report["agreement"] > 0.9
    unseen = [first["text"][:8] + second["text"][8:] for first in REVIEWS for second in REVIEWS[12:16]]
    assert (scores(pruned, unseen).argmax(1) == scores(classifier, unseen).argmax(1)).mean() > 0.85


def test_a_tagger_keeps_its_entities_through_export(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr("bfpf.narrowing.narrow._POOL_TOKENS", 100_000)  # Tags take longer to learn than labels.
    monkeypatch.setattr("bfpf.tuning.plans._NARROW_TOKENS", 600_000)
    assert bfpf.prune(tagger, [*SENTENCES, "한 😀\u200b", "\u200b"], tmp_path / "m", width=24)["agreement"] > 0.8
    assert bfpf.evaluate(tmp_path / "m", ENTITIES)["f1"] > 0.7
    bfpf.export(tmp_path / "m", tmp_path / "export", float32=True)
    first, second = (list(map(spans, bfpf.load(tmp_path / name).predict(SENTENCES[:30]))) for name in ("m", "export"))
    assert first == second


def test_the_narrowest_width_that_agrees_is_chosen(run, adapters, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(POOL[:100]), encoding="utf-8")
    code, [report], _ = run("prune", adapters[1], tmp_path / "a.txt", "--out", tmp_path / "m", "--agreement", 0.05)
    assert (code, report["after"]["width"]) == (0, 8)
    assert bfpf.load(tmp_path / "m").labels == bfpf.load(adapters[1]).labels


def test_no_character_becomes_unknown(pruned):
    rare = [character for row in TOPICS for character in row["text"] if character not in "".join(POOL)]
    assert len({tuple(row) for row in scores(pruned, rare)}) == len(set(rare)) > 5


def test_it_is_an_ordinary_checkpoint(pruned, tmp_path):
    code = """
import json, sys, transformers as t
model = t.AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
assert model.prompt_encoder().shape[1] == model.config.hidden_size == 16
rows = t.pipeline("text-classification", sys.argv[1], trust_remote_code=True, top_k=None)(json.loads(sys.argv[2]))
print(json.dumps([[own["score"] for own in sorted(row, key=lambda own: own["label"])] for row in rows]))
"""
    np.testing.assert_allclose(
        json.loads(python_without_package(code, pruned, json.dumps(TEXTS), cwd=tmp_path)), scores(pruned), atol=1e-5
    )
    model, tokenizer = (
        AutoModelForSequenceClassification.from_pretrained(pruned),
        AutoTokenizer.from_pretrained(pruned, trust_remote_code=True),
    )
    rows = [{**tokenizer(row["text"]), "label": n % 2} for n, row in enumerate(REVIEWS)]
    arguments = TrainingArguments(tmp_path / "tuned", max_steps=2, use_cpu=True, save_strategy="no")
    trainer = Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    assert 0 < np.abs(scores(tmp_path / "tuned") - scores(pruned)).max() < 0.2
    bfpf.export(pruned, tmp_path / "export", float32=True)
    np.testing.assert_allclose(scores(tmp_path / "export"), scores(pruned), atol=1e-4)


def test_what_cannot_be_pruned_says_why(base, classifier, tmp_path):
    (tmp_path / "words").write_text("北京", encoding="utf-8")
    heavy = bfpf.train_ner(ENTITIES, tmp_path / "heavy", base=base, lexicon=tmp_path / "words", max_steps=1)
    for model, texts, options, message in [
        (base, POOL, {}, "only classifiers and taggers"),
        (heavy, POOL, {}, "a lexicon or P-BERT"),
        (classifier, POOL[:10] * 30, {}, "too few"),
        (classifier, POOL, {"width": 32}, "from 8 to 31"),
        (classifier, POOL, {"agreement": 98}, "such as 0.98"),
    ]:
        with pytest.raises(bfpf.InputError, match=message):
            bfpf.prune(model, texts, tmp_path / "out", **options)
    with pytest.raises(bfpf.InputError, match="would replace"):
        bfpf.prune(classifier, POOL, classifier)
    assert not (tmp_path / "out").exists()


def test_parts_that_do_nothing_rank_last(classifier):
    _, model, tokenizer = open_model(classifier)
    with torch.no_grad():
        model.bert.encoder.layers[0].attention_output.dense.weight[:, 8:16] = 0
        model.bert.encoder.layers[1].output.dense.weight[:, 5] = 0
    rows = encode(TorchBackend(model, tokenizer).tokenizer, list(map(Example, POOL[:40])), 128)
    found = calibration.calibrate(model, rows, seed=0)
    assert (found.head_importance[0] == 0).tolist() == [False, True, False, False]
    assert (found.unit_importance[1] == 0).nonzero().tolist() == [[5]]


def test_least_squares_matches_scikit_learn():
    generator = torch.Generator().manual_seed(0)
    inputs, targets, weights = (torch.rand(shape, generator=generator) for shape in ((50, 6), (50, 3), (50,)))
    weight, bias = least_squares(inputs, targets, weights, ridge=0.1)
    centred = inputs - (weights @ inputs) / weights.sum()
    expected = Ridge(0.1 * (weights @ centred.square()).mean().item()).fit(
        inputs.numpy(), targets.numpy(), weights.numpy()
    )
    np.testing.assert_allclose(weight, expected.coef_, atol=1e-5)
    np.testing.assert_allclose(bias, expected.intercept_, atol=1e-5)
