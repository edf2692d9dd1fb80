"""The defaults on the package's base and on model-written data. Each floor is a few rows under what is measured.

No step here draws a random number, so only the CPU's arithmetic moves a score.
"""

import csv

import pytest
from helpers import DATA, REVIEWS, ROOT

import bfpf


def table(file):
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


OCTOBER = table(DATA / "october.csv")
LABELLED, POOL = [row for row in OCTOBER if row["类别"]], [row["反馈内容"] for row in OCTOBER if not row["类别"]]
CHECKS = [row for row in table(ROOT / "benchmarks/negation.csv") if row["kind"] == "plain"]


def test_sentiment_from_32_examples_carries_over_to_other_texts(tmp_path):
    assert bfpf.evaluate(bfpf.train_classifier(REVIEWS, tmp_path), CHECKS)["accuracy"] >= 0.87


@pytest.mark.parametrize(
    ("target", "metric", "floor"),
    [("类别", "accuracy", 0.895), ("情感", "accuracy", 0.91), ("产品:entities", "f1", 0.905)],
)
def test_a_fifth_of_the_answers_and_the_pool_give_the_others(target, metric, floor, tmp_path):
    scores = []
    for fold in range(3):
        examples, others = LABELLED[fold::5], [row for place, row in enumerate(LABELLED) if place % 5 != fold]
        model = bfpf.train_model(examples, tmp_path, targets=target, unlabeled=POOL, quick=True)
        [column] = bfpf.evaluate(model, others)["targets"].values()
        scores.append(column[metric])
    assert sum(scores) / 3 >= floor


def test_a_teachers_labels_are_learned(tmp_path):
    rows = [{"text": row["反馈内容"], "label": row["类别"]} for row in LABELLED]
    taught = bfpf.train_classifier(rows[:15], tmp_path, teacher=rows[15:60])
    assert bfpf.evaluate(taught, rows[60:])["accuracy"] >= 0.92
