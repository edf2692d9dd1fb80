from dataclasses import replace

import numpy as np
import pytest
import torch
from datasets import Dataset
from helpers import DATA, REVIEWS, TOPICS, metrics, scores
from huggingface_hub import ModelCard
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import bfpf
from bfpf.classification import sampling, verbalizer
from bfpf.classification.recipe import RECIPE
from bfpf.classification.task import read_task
from bfpf.classification.train import train as train_task
from bfpf.data.examples import Example
from bfpf.data.options import ReadOptions
from bfpf.distill import losses
from bfpf.distill.pool import read_unlabelled
from bfpf.distill.teachers.base import teacher_checkpoint
from bfpf.evaluation.metrics import calibration_error
from bfpf.storage.checkpoints import load_base
from bfpf.training.options import Hyperparameters, ModelOptions
from bfpf.training.runs import open_run

UNLABELED = DATA / "unlabeled.txt"


@pytest.fixture
def train(base, tmp_path):
    def run(data, **options):
        quick = not {"unlabeled", "parent"} & set(options)
        return bfpf.train_classifier(data, tmp_path / "out", **{"base": base, "quick": quick, **options})

    return run


def test_it_learns_its_examples(classifier):
    found = bfpf.load(classifier).evaluate(REVIEWS)
    assert found["accuracy"] > 0.9 and found["macro_f1"] > 0.9
    assert found["per_label"]["好评"]["support"] == 16


@pytest.mark.parametrize("names", [("10", "2", "1"), ("alarm_set", "Positive", "007"), ("体育", "体检", "电子竞技")])
def test_label_names_come_back_as_typed(train, names):
    rows = [{"text": row["text"], "label": names[index // 3]} for index, row in enumerate(TOPICS)]
    results = bfpf.load(train(Dataset.from_list(rows), max_steps=60, learning_rate=3e-3)).predict(rows)
    assert [row["label"] for row in results] == [row["label"] for row in rows]
    for row in results:
        assert row["scores"][row["label"]] == row["score"] == max(row["scores"].values())
        assert len(set(row["scores"].values())) == 3 and sum(row["scores"].values()) == pytest.approx(1)


def test_label_words_of_any_length_start_level(base):
    model, tokenizer = load_base(base)
    vectors = verbalizer.word_vectors(model, tokenizer, ["好", "体育", "体检", "电子竞技"], masks=2)
    found = torch.randn(4000, 3, 32, generator=torch.Generator().manual_seed(0)) + 5 * vectors[0]
    weight, bias = verbalizer.from_words(found, vectors)
    wins = (found.flatten(1) @ weight.T + bias).argmax(1).bincount() / 4000
    assert wins.min() > 0.17 and wins.max() < 0.33


def test_closed_form_matches_scikit_learn():
    found = torch.randn(12, 2, 8, generator=torch.Generator().manual_seed(0))
    targets = torch.eye(3).repeat(4, 1)
    weight, bias, left_out = verbalizer.from_examples(found, targets, torch.zeros(3, 2, 8), 1.0, 2.0)
    centred = found - found.mean(0)
    inputs, wanted = (centred / centred.norm(dim=2).mean(0)[:, None]).flatten(1).numpy(), targets.numpy() - 1 / 3
    expected = Ridge(2.0).fit(inputs, wanted).predict(inputs)
    logits = (found.flatten(1) @ weight.T + bias).numpy()
    factor = logits.std() / expected.std()
    np.testing.assert_allclose(logits, factor * expected, atol=1e-4)
    expected = cross_val_predict(Ridge(2.0), inputs, wanted, cv=LeaveOneOut())
    np.testing.assert_allclose(left_out, factor * expected, atol=1e-4)


def test_a_skewed_pool_is_evened_out():
    targets = torch.eye(2)[[0] * 800 + [1] * 200]
    assert targets[sampling.resampled(targets, torch.tensor([0.5, 0.5]), 4, 0)].mean(0)[1] == pytest.approx(
        0.5, abs=0.03
    )


def test_ngrams_correct_the_teacher_only_where_words_tell_the_label():
    truth = torch.arange(200) % 2
    said = torch.where(torch.arange(200) % 13 == 0, 1 - truth, truth)
    logits = (torch.eye(2)[said] - 0.5) * torch.where(said == truth, 4.0, 1.0)[:, None]
    telling = [Example("好差"[label], None) for label in truth]
    assert sampling.denoised(telling, logits, 0.75).argmax(1).equal(truth)
    assert sampling.denoised([Example("好", None)] * 200, logits, 0.75).equal(logits)


def test_the_logit_loss_is_cross_entropy_for_examples_and_squared_error_for_the_rest():
    own, teacher = torch.randn(2, 1, 4, generator=torch.Generator().manual_seed(0))
    assert losses.logit_loss(teacher + 7, teacher.softmax(1)) < 1e-9
    squared = 2 * ((own - own.mean()) - (teacher - teacher.mean())).square().mean()
    both = losses.logit_loss(own.repeat(2, 1), torch.cat([torch.eye(4)[2:3], teacher.softmax(1)]))
    torch.testing.assert_close(both, (squared - own.log_softmax(1)[0, 2]) / 2)


@pytest.mark.parametrize("adapter", [False, True])
def test_with_much_text_and_many_labels_the_student_matches_the_teachers_logits(base, tmp_path, monkeypatch, adapter):
    seen, loss = [], losses.logit_loss
    monkeypatch.setattr(losses, "logit_loss", lambda *args: seen.append(loss(*args)) or seen[-1])
    task = read_task(TOPICS, read_unlabelled(UNLABELED, ReadOptions(), None, 0), None, ReadOptions())
    recipe = replace(RECIPE, student=replace(RECIPE.student, little_text=0))
    chosen = Hyperparameters(max_steps=40, learning_rate=2e-3)
    with open_run(tmp_path / "out", "classifier", adapter) as run:
        train_task(task, run, ModelOptions(base, adapter=adapter), chosen, [teacher_checkpoint(None, base)], recipe)
    assert len(seen) == 40 and sum(seen[-5:]) < sum(seen[:5]) / 2


def test_calibration_error():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx((0.45 + 0.45) / 2)


def test_the_teacher_teaches_and_the_report_compares(train, caplog):
    pool = [f"{first['text'][:6]}{second['text'][-6:]}" for first in REVIEWS for second in REVIEWS[:12]]
    out = train(REVIEWS, unlabeled=pool, max_unlabeled=210, eval=DATA / "reviews_test.jsonl", max_steps=3)
    assert "Using 210 of the 384" in caplog.text and "teaches itself" not in caplog.text
    found = metrics(out)
    assert found["child"]["accuracy"] == bfpf.load(out).evaluate(DATA / "reviews_test.jsonl")["accuracy"]
    assert found["parent"].keys() == found["tfidf"].keys() == found["child"].keys()
    assert f"{found['child']['accuracy']:.3f}" in ModelCard.load(out / "README.md").text
    assert (out / "confusion.png").exists()


def test_without_unlabelled_text_the_teacher_writes_some(train, caplog):
    assert bfpf.load(train(TOPICS, quick=False, max_steps=2)).labels == ["体检", "体育", "电子竞技"]
    assert "the teacher writes some" in caplog.text


def test_label_names_and_unlabelled_text_are_enough(train):
    model = bfpf.load(train(None, labels="好，差", unlabeled=UNLABELED, learning_rate=1e-7))
    assert {row["label"] for row in model.predict(UNLABELED)} == {"好", "差"}


def test_pairs(train, caplog):
    rows = [{"sentence1": "好", "sentence2": row["text"], "label": row["label"]} for row in TOPICS]
    model = bfpf.load(train(rows, quick=False, max_steps=2))
    first, second = model.predict([("好", "足球"), ("好", "医生")])
    assert first["text_pair"] == "足球" and first["scores"] != second["scores"]
    assert model.predict(("好", "足球"))["score"] == pytest.approx(first["score"], abs=1e-5)
    caplog.clear()
    model.predict([("好" * 5000, "好" * 5000)] * 50)
    assert caplog.text.count("cut to 128") == 1
    with pytest.raises(bfpf.InputError, match="row 1: this model reads pairs"):
        model.predict("好")


def test_many_uneven_classes(train, caplog):
    rows = [{"text": f"{n} {n * 7}", "label": n} for n in range(120)] + [{"text": "好", "label": 0}] * 50
    assert np.isfinite(found := scores(train(rows, max_steps=2))).all() and found.shape[1] == 120
    assert "Only one example of" in caplog.text


def test_rows_stay_in_place_and_apart(classifier):
    model, texts = bfpf.load(classifier), ["张三", "", " ", "好" * 400]
    rows = model.predict(texts)
    assert [row["text"] for row in rows] == texts
    assert model.predict("张三")["scores"] == pytest.approx(rows[0]["scores"], abs=1e-5)


def test_predict_reads_no_further_than_it_must(classifier):
    endless = iter(lambda: "好", None)
    assert next(bfpf.load(classifier).stream(endless))["text"] == "好"


def test_abstaining(classifier):
    model = bfpf.load(classifier)
    row = model.predict("还行")
    assert model.predict("还行", threshold=row["score"]) == row
    assert model.predict("还行", threshold=(1 + row["score"]) / 2) == {**row, "label": None}


def test_an_unseen_label_counts_as_wrong(classifier, caplog):
    assert bfpf.load(classifier).evaluate([{"text": "还行", "label": "中评"}])["accuracy"] == 0
    assert "'中评' not seen in training" in caplog.text


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TOPICS[:3], {}, "only the label '体育'"),
        ([], {}, "no labelled texts"),
        ([{**row, "text": " "} for row in TOPICS], {}, "no labelled texts"),
        (None, {"labels": ["好", "差"]}, "--unlabeled"),
        (None, {"labels": ["0", "1"], "unlabeled": ["好"]}, "need a word"),
        ([{"text": "好", "label": n} for n in range(1001)], {}, "limit is 1,000"),
        (TOPICS, {"template": "{text}"}, r"\[MASK\]"),
        (TOPICS, {"template": "[MASK]{txt}"}, "{txt} means nothing"),
        (TOPICS, {"template": "[MASK]{text}[unused17]"}, "slots run"),
        (TOPICS, {"label_words": {"sport": "体育"}}, "the labels are"),
        (TOPICS, {"unlabeled": [("好", "差")]}, "mixed"),
        (TOPICS, {"eval": "absent.csv"}, "no such file"),
        (TOPICS, {"batch_size": 0}, "--batch-size"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_opened(train, tmp_path, data, options, message):
    with pytest.raises(bfpf.InputError, match=message):
        train(data, base="no/such-model", **options)
    assert not list(tmp_path.iterdir())


def test_cards_and_plots_keep_labels_as_text_and_hold_no_texts_or_paths(train, tmp_path):
    names = ["$\\frac{$", "<b>`x`|</b>", "a\n---\n# b"]
    rows = [{"text": row["text"], "label": names[index % 3]} for index, row in enumerate(TOPICS)]
    out = train(rows, eval=rows, max_steps=1)
    card = ModelCard.load(out / "README.md")
    assert card.data.pipeline_tag == "text-classification"
    assert "- `` <b>`x`|</b> ``\n- ` a --- # b `" in card.text
    for file in (out / name for name in ("README.md", "config.json", "metrics.json", "tokenizer_config.json")):
        content = file.read_text(encoding="utf-8")
        assert str(tmp_path.parent) not in content and TOPICS[0]["text"] not in content
