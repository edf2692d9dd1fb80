import numpy as np
import pytest
from datasets import Dataset
from helpers import DATA, REVIEWS, TOPICS, metrics, scores
from huggingface_hub import ModelCard

import bfpf
from bfpf.evaluation.metrics import calibration_error

UNLABELED = DATA / "unlabeled.txt"


@pytest.fixture
def train(base, tmp_path):
    def run(data, **options):
        quick = not {"unlabeled", "parent"} & set(options)
        return bfpf.train_classifier(data, tmp_path / "out", **{"base": base, "quick": quick, **options})

    return run


def test_it_learns_its_examples(classifier):
    found = bfpf.evaluate(classifier, REVIEWS)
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


def test_calibration_error():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx((0.45 + 0.45) / 2)


def test_the_teacher_teaches_and_the_report_compares(train, caplog):
    pool = [f"{first['text'][:6]}{second['text'][-6:]}" for first in REVIEWS for second in REVIEWS[:12]]
    out = train(REVIEWS, unlabeled=pool, max_unlabeled=210, eval=DATA / "reviews_test.jsonl", max_steps=3)
    assert "Using 210 of the 384" in caplog.text and "teaches itself" not in caplog.text
    found = metrics(out)
    assert found["student"]["accuracy"] == bfpf.evaluate(out, DATA / "reviews_test.jsonl")["accuracy"]
    assert found["teacher"].keys() == found["tfidf"].keys() == found["student"].keys()
    assert f"{found['student']['accuracy']:.3f}" in ModelCard.load(out / "README.md").text
    assert (out / "confusion.png").exists()


def test_without_unlabelled_text_some_is_made(train, caplog):
    assert bfpf.load(train(TOPICS, quick=False, max_steps=2)).labels == ["体检", "体育", "电子竞技"]
    assert "texts made from yours" in caplog.text


def test_label_names_and_unlabelled_text_are_enough(train):
    model = bfpf.load(train(None, labels="好，差", unlabeled=UNLABELED, learning_rate=1e-7))
    assert {row["label"] for row in model.predict(UNLABELED)} == {"好", "差"}


def test_pairs(train):
    rows = [{"sentence1": "好", "sentence2": row["text"], "label": row["label"]} for row in TOPICS]
    model = bfpf.load(train(rows, quick=False, max_steps=2))
    first, second = model.predict([("好", "足球"), ("好", "医生")])
    assert first["text_pair"] == "足球" and first["scores"] != second["scores"]
    assert model.predict(("好", "足球"))["score"] == pytest.approx(first["score"], abs=1e-5)
    assert model.predict(("好" * 5000, "好" * 5000))["cut"] and "cut" not in first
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
    assert bfpf.evaluate(classifier, [{"text": "还行", "label": "中评"}])["accuracy"] == 0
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


def test_examples_in_the_eval_file_are_not_scored(train):
    wrong = {"text": REVIEWS[0]["text"] + "。", "label": "其他"}
    assert metrics(train(REVIEWS, eval=[*REVIEWS, wrong], max_steps=1))["student"]["accuracy"] == 0
