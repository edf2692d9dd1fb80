import json
import random

import numpy as np
import pytest
from helpers import metrics, python_without_package, scores
from sklearn.metrics import f1_score

import bfpf
from bfpf.evaluation.metrics import answer_scores
from bfpf.targets.labels import SeveralLabels

LABELS = ["北京", "物流", "质量"]
LEARN = {"max_steps": 150, "learning_rate": 3e-3}


def rows(count, seed):
    generator, found = random.Random(seed), []
    for _ in range(count):
        labels = [label for label in LABELS if generator.random() < 0.4]
        words = [*labels, *generator.choices("今天的是在了很一", k=4)]
        found.append({"text": "".join(generator.sample(words, len(words))), "labels": labels})
    return found


@pytest.fixture(scope="module")
def model(base, tmp_path_factory):
    data = rows(30, seed=0) + [{"text": row["text"]} for row in rows(300, seed=1)]
    return bfpf.train_classifier(data, tmp_path_factory.mktemp("multi"), base=base, eval=rows(60, seed=2), **LEARN)


def test_lists_of_labels_train_a_multi_label_model(model):
    found = metrics(model)
    assert min(found[name]["micro_f1"] for name in ("student", "teacher")) > 0.9
    assert bfpf.evaluate(model, rows(60, seed=2))["macro_f1"] == pytest.approx(found["student"]["macro_f1"])
    both, neither, blank = bfpf.load(model).predict(["今天物流很质量的", "今天是的", ""])
    assert (set(both["labels"]), neither["labels"], blank["labels"]) == ({"物流", "质量"}, [], None)


def test_the_stock_pipeline_gives_the_same_scores_for_a_model_and_an_adapter(model, base, tmp_path):
    adapter = bfpf.train_classifier(rows(30, 0), tmp_path / "a", base=base, adapter=True, quick=True, max_steps=5)
    code = """
import json, sys, transformers as t
for folder in sys.argv[1:]:
    [row] = t.pipeline("text-classification", folder, trust_remote_code=True, top_k=None)(["物流质量"])
    print(json.dumps([own["score"] for own in sorted(row, key=lambda own: own["label"])]))
"""
    for line, folder in zip(
        python_without_package(code, model, adapter, cwd=tmp_path).splitlines(), (model, adapter), strict=True
    ):
        np.testing.assert_allclose([json.loads(line)], scores(folder, ["物流质量"]), atol=1e-5)
        assert "labels" in bfpf.load(folder).predict("物流")


def test_it_is_pruned_and_exported_and_teaches(model, base, tmp_path):
    bfpf.prune(model, rows(300, seed=3), tmp_path / "pruned", width=16)
    bfpf.export(tmp_path / "pruned", tmp_path / "export")
    assert bfpf.evaluate(tmp_path / "export", rows(60, seed=2))["micro_f1"] > 0.85
    for options in ({"teacher": model, "unlabeled": rows(200, 4)}, {"teacher": rows(200, 4)}):
        student = bfpf.train_classifier(None, tmp_path / "student", base=base, **options, **LEARN)
        assert bfpf.evaluate(student, rows(60, seed=2))["micro_f1"] > 0.85


def test_review_finds_a_missing_label(model):
    data = rows(60, seed=5)
    place = next(n for n, row in enumerate(data) if len(row["labels"]) == 2)
    data[place]["labels"].pop()
    assert bfpf.review(model, data)[0]["row"] == place + 1


def test_scores_match_scikit_learn():
    gold, probabilities = np.random.default_rng(0).random((2, 50, 3))
    target = SeveralLabels().with_labels(LABELS)
    found = answer_scores(target, target.answers(gold - 0.6), target.answers(probabilities - 0.5))
    for average in ("micro", "macro"):
        assert found[f"{average}_f1"] == pytest.approx(f1_score(gold > 0.6, probabilities >= 0.5, average=average))
