"""No sample loses a label, and the run says what it used."""

import random
from collections import Counter

import pytest
from helpers import ENTITIES, REVIEWS

import bfpf
from bfpf.data.examples import Example
from bfpf.fitting.task import sample_answered
from bfpf.targets.base import Answered
from bfpf.targets.labels import OneLabel
from bfpf.tasks import train
from bfpf.teaching import files


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_has_every_row_of_a_rare_label_and_keeps_the_others_proportions(seed):
    generator = random.Random(seed)
    sizes = {"多": 6000, "少": 2000, **{str(label): generator.randint(1, 5) for label in range(20)}}
    rows = [Example(f"{seed} {label} {n}", label=label) for label, size in sizes.items() for n in range(size)]
    kept = Counter(
        row.label
        for row in sample_answered(Answered(rows, {"": [(row.label,) for row in rows]}), [OneLabel()], 1000).texts
    )
    assert kept.total() == 1000 and 2.2 < kept.pop("多") / kept.pop("少") < 3.8
    assert kept == {label: size for label, size in sizes.items() if size < 6}


@pytest.mark.parametrize("most", [None, 300])
def test_a_large_teacher_file_teaches_its_rare_label(base, tmp_path, monkeypatch, caplog, most):
    taught, teach = [], train.teach
    monkeypatch.setattr(files, "MOST_ROWS", 300)
    monkeypatch.setattr(
        train, "teach", lambda model, labelled: taught.extend(labelled.real.texts) or teach(model, labelled)
    )
    rare = [{"text": "山" * n, "label": "丙"} for n in (1, 2, 3)]
    rows = [{"text": str(n), "label": "甲乙"[n % 2]} for n in range(3000)] + rare
    bfpf.train_classifier(None, tmp_path, base=base, teacher=rows, max_steps=1, max_unlabeled=most)
    assert {row["text"] for row in rare} <= {row.text for row in taught}
    assert "Using 300 of the 3,003 texts of --teacher" in caplog.text


def test_a_teacher_file_may_have_a_very_long_text(base, tmp_path):
    long = "好" * 10_500
    options = {"base": base, "max_steps": 1}
    rows = [*REVIEWS, {"text": long, "label": "好评"}]
    assert bfpf.load(bfpf.train_classifier(None, tmp_path / "a", teacher=rows, max_length=64, **options)).labels
    rows = [*ENTITIES, {"text": f"张伟{long}张伟", "entities": {"人名": ["张伟"]}}]
    assert "人名" in bfpf.load(bfpf.train_ner(None, tmp_path / "b", teacher=rows, **options)).labels
